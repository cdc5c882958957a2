//! The addresses, ports and services of a filter rule, in the one form that rows use.

use std::net::{IpAddr, Ipv4Addr};

use crate::types;

/// The names that routers and firewalls print in place of a port's number.
const PORTS: &str = "echo 7 discard 9 daytime 13 chargen 19 ftp-data 20 ftp 21 ssh 22 telnet 23 smtp 25 time 37 \
    nameserver 42 whois 43 tacacs 49 domain 53 dns 53 tacacs-ds 65 bootps 67 dhcp 67 bootpc 68 tftp 69 gopher 70 \
    finger 79 www 80 http 80 kerberos-sec 88 hostname 101 pop2 109 pop3 110 sunrpc 111 ident 113 nntp 119 ntp 123 \
    msrpc 135 netbios-ns 137 netbios-dgm 138 netbios-ss 139 netbios-ssn 139 imap 143 imap4 143 snmp 161 snmptrap 162 \
    xdmcp 177 bgp 179 irc 194 dnsix 195 ldap 389 mobile-ip 434 mobileip-agent 434 mobilip-mn 435 https 443 snpp 444 \
    microsoft-ds 445 pim-auto-rp 496 isakmp 500 biff 512 exec 512 login 513 who 513 cmd 514 rsh 514 syslog 514 \
    lpd 515 printer 515 talk 517 ntalk 518 rip 520 timed 525 uucp 540 klogin 543 kshell 544 dhcpv6-client 546 \
    dhcpv6-server 547 rtsp 554 ldaps 636 msdp 639 ldp 646 socks 1080 lotusnotes 1352 citrix-ica 1494 sqlnet 1521 \
    h323 1720 pptp 1723 radacct 1813 nfs 2049 nfsd 2049 cvspserver 2401 ctiqbe 2748 cifs 3020 drip 3949 \
    non500-isakmp 4500 vxlan 4789 sip 5060 aol 5190 pcanywhere-data 5631 pcanywhere-status 5632";

/// `inverted` says that a mask has ones where the address may differ.
pub fn hosts(text: &str, inverted: bool) -> String {
    let words: Vec<&str> = text.split([' ', '/', '-']).filter(|word| !word.is_empty()).collect();
    let known = match words[..] {
        ["any" | "all"] => Some("any".into()),
        ["any4"] | ["any", "ipv4"] => Some("0.0.0.0/0".into()),
        ["any6"] | ["any", "ipv6"] => Some("::/0".into()),
        ["range", low, high] => range(low, high),
        [low, high] if text.contains('-') => range(low, high),
        ["host", address] | [address] => types::network(address),
        [address, mask] | ["subnet", address, mask] => match mask.parse::<Ipv4Addr>() {
            Ok(mask) => masked(address, if inverted { !mask } else { mask }),
            Err(_) => types::network(&format!("{address}/{mask}")),
        },
        _ => None,
    };
    known.unwrap_or_else(|| text.into())
}

fn range(low: &str, high: &str) -> Option<String> {
    Some(format!("{}-{}", low.parse::<IpAddr>().ok()?, high.parse::<IpAddr>().ok()?))
}

fn masked(address: &str, mask: Ipv4Addr) -> Option<String> {
    let network = address.parse::<Ipv4Addr>().ok()? & mask;
    types::network(&format!("{network}/{mask}")).or_else(|| Some(format!("{network}/{mask}")))
}

/// Numbers and ranges, with commas between them.
pub fn ports(text: &str) -> String {
    let words: Vec<&str> = text.split([' ', ',']).filter(|word| !word.is_empty()).collect();
    let between = |low: Option<u16>, high: Option<u16>| Some(format!("{}-{}", low?, high?));
    let above = |word| between(port(word)?.checked_add(1), Some(u16::MAX));
    let below = |word| between(Some(0), port(word)?.checked_sub(1));
    let one = |word: &&str| {
        let at_a_dash = |(at, _)| between(port(&word[..at]), port(&word[at + 1..]));
        port(word).map(|port| port.to_string()).or_else(|| word.match_indices('-').find_map(at_a_dash))
    };
    let items = match words[..] {
        ["range", low, high] => between(port(low), port(high)).map(|span| vec![span]),
        ["gt", word] => above(word).map(|span| vec![span]),
        ["lt", word] => below(word).map(|span| vec![span]),
        ["neq", word] => port(word).map(|_| below(word).into_iter().chain(above(word)).collect()),
        ["eq", ref listed @ ..] | ref listed => listed.iter().map(one).collect(),
    };
    items.map_or_else(|| text.into(), |items: Vec<String>| items.join(","))
}

fn port(word: &str) -> Option<u16> {
    let mut known = PORTS.split(' ').skip_while(|name| *name != word);
    word.parse().ok().or_else(|| known.nth(1)?.parse().ok())
}

/// One item for each protocol and span of ports, with commas between them.
pub fn service(text: &str) -> String {
    if text.starts_with('@') || text.matches('/').count() > 2 {
        return text.into();
    }
    let mut parts = text.split('/').map(str::trim);
    let mut items: Vec<String> = match parts.next().unwrap_or_default().to_ascii_lowercase() {
        both if both == "tcp-udp" => vec!["tcp".into(), "udp".into()],
        protocol => vec![protocol],
    };
    let has_ports = items.iter().all(|protocol| matches!(protocol.as_str(), "tcp" | "udp" | "sctp" | "6" | "17"));
    for part in parts {
        let spans = match part {
            "" if has_ports => "0-65535".into(),
            _ if has_ports => ports(part),
            "" => continue,
            _ => part.into(),
        };
        items = items.iter().flat_map(|item| spans.split(',').map(move |span| format!("{item}/{span}"))).collect();
    }
    items.join(",")
}

#[test]
fn reads_what_filters_print() {
    for (found, wanted) in [
        (hosts("host 10.0.0.1", true), "10.0.0.1/32"),
        (hosts("10.1.0.0 0.0.255.255", true), "10.1.0.0/16"),
        (hosts("10.1.0.0 255.255.0.0", false), "10.1.0.0/16"),
        (hosts("10.7.0.1 0.255.0.0", true), "10.0.0.1/255.0.255.255"),
        (hosts("10.0.0.1-10.0.0.9", false), "10.0.0.1-10.0.0.9"),
        (hosts("2001:DB8::/32", true), "2001:db8::/32"),
        (hosts("@web-servers", false), "@web-servers"),
        (ports("eq www 443"), "80,443"),
        (ports("range ftp-data ftp"), "20-21"),
        (ports("ftp-data-ftp"), "20-21"),
        (ports("neq ssh"), "0-21,23-65535"),
        (ports("eq www frobnicate"), "eq www frobnicate"),
        (service("tcp-udp/eq domain"), "tcp/53,udp/53"),
        (service("icmp/echo"), "icmp/echo"),
        (service("TCP/443/gt 1023"), "tcp/443/1024-65535"),
    ] {
        assert_eq!(found, wanted);
    }
}
