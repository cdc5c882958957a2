//! Hosts and ports in canonical form.

use std::net::{IpAddr, Ipv6Addr};

pub(crate) const SSH_PORT: u16 = 22;
pub(crate) const TELNET_PORT: u16 = 23;

/// A host without prefix length or brackets, and its port: the one written with it, or else `port`.
/// A message never repeats the text, which in a shifted row may be a password.
pub(crate) fn parse(text: &str, port: Option<u16>) -> Result<(String, Option<u16>), String> {
    let text = text.trim();
    let text = text.strip_prefix("ssh://").map_or(text, |rest| rest.trim_end_matches('/'));
    let (host, own_port) = match text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((host, "")) => (host, None),
        Some((host, rest)) => (host, Some(rest.strip_prefix(':').unwrap_or(rest))),
        None => match text.split_once(':') {
            Some((host, port)) if !port.contains(':') => (host, Some(port)),
            _ => (text, None),
        },
    };
    let host = canonical_host(host)?;
    match (own_port.map(parse_port).transpose()?, port) {
        (Some(own), Some(port)) if own != port => {
            Err(format!("the host has port {own} but the port is {port}; keep one"))
        }
        (own, port) => Ok((host, own.or(port))),
    }
}

fn canonical_host(text: &str) -> Result<String, String> {
    let unmasked = text.split_once('/').filter(|(_, mask)| is_mask(mask.trim())).map_or(text, |(ip, _)| ip.trim());
    if let Ok(ip) = unmasked.parse::<IpAddr>() {
        if ip.is_unspecified() || ip.is_multicast() {
            return Err(format!("the host {ip} is not the address of one device; write its management address"));
        }
        return Ok(ip.to_string());
    }
    let is_label = |label: &str| {
        let plain = label.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
        plain && (1..=63).contains(&label.len()) && !label.starts_with('-')
    };
    if let Some((ip, zone)) = unmasked.split_once('%')
        && let Ok(ip) = ip.parse::<Ipv6Addr>()
        && zone.split('.').all(is_label)
    {
        return Ok(format!("{ip}%{zone}"));
    }
    let name = text.strip_suffix('.').unwrap_or(text);
    // A resolver would read 10.1.1 as 10.1.0.1, and 010.1.1.1 as 8.1.1.1.
    if unmasked.rsplit('.').next().is_some_and(|last| !last.is_empty() && last.bytes().all(|b| b.is_ascii_digit())) {
        return Err(
            "the host is not a valid IPv4 address; write four numbers from 0 to 255, with no leading zeros".into()
        );
    }
    if name.len() > 253 || !name.split('.').all(is_label) {
        return Err(
            "the host is neither an IP address nor a DNS name; write one, such as 192.0.2.1 or r1.example.net".into()
        );
    }
    Ok(name.to_ascii_lowercase())
}

fn is_mask(text: &str) -> bool {
    text.parse::<u8>().is_ok_and(|length| length <= 128) || text.parse::<std::net::Ipv4Addr>().is_ok()
}

/// A port, also as a spreadsheet formats a number: `22.0`, `2,222`.
pub(crate) fn parse_port(text: &str) -> Result<u16, String> {
    let groups: Vec<&str> = text.trim().split(['.', ',', ' ', '\'', '\u{a0}', '\u{202f}']).collect();
    let groups = match groups.as_slice() {
        [whole @ .., "0" | "00"] if !whole.is_empty() => whole,
        all => all,
    };
    let digits = match groups {
        [whole] => (*whole).to_owned(),
        // 22.000 could be either port.
        [thousands, units] if units.len() == 3 && *units != "000" => format!("{thousands}{units}"),
        _ => String::new(),
    };
    let port = digits.parse().ok().filter(|&port| port != 0);
    port.ok_or_else(|| "the port must be a plain number from 1 to 65535; leave it out for 22".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_take_one_form() {
        for (typed, host, port) in [
            ("192.0.2.1/24", "192.0.2.1", None),
            ("192.0.2.1 / 255.255.255.0", "192.0.2.1", None),
            ("192.0.2.1:2222", "192.0.2.1", Some(2222)),
            ("2001:DB8:0::1/64", "2001:db8::1", None),
            ("[2001:db8::1]:830", "2001:db8::1", Some(830)),
            ("FE80::1%eth0.5", "fe80::1%eth0.5", None),
            ("ssh://R1.Example.NET.:22/", "r1.example.net", Some(22)),
        ] {
            assert_eq!(parse(typed, None), Ok((host.to_owned(), port)), "{typed}");
        }
    }

    #[test]
    fn a_host_that_a_resolver_would_misread_is_refused() {
        for typed in
            ["010.0.2.1", "192.0.2", "192.0.2.300", "192002001", "0.0.0.0", "a b", "-oX", "noc@r1", "r1/24", ""]
        {
            assert!(parse(typed, None).is_err(), "{typed}");
        }
        assert!(parse("r1:22", Some(2222)).is_err());
    }

    #[test]
    fn ports_survive_a_spreadsheet() {
        let read =
            ["22", "22.0", "22,00", "2,222", "2.222,00", "22.000", "22.5", "0", "70000"].map(|t| parse_port(t).ok());
        assert_eq!(read, [Some(22), Some(22), Some(22), Some(2222), Some(2222), None, None, None, None]);
    }
}
