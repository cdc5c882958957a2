//! Which commands are probes, and the prefixes that a site keeps them from.

use super::*;

const SHELL: &str = "[commands]\nfamilies = ['ping vrf', 'show ping']\nshapes = [\
    'ping [-s <unicast> | -c <1..5>]... <unicast> [-c <1..5>]', 'traceroute [-T] [-p <1..65535>] <unicast>', \
    'knock (<unicast> | address=<unicast>)', 'tracert <word> [source <unicast>]', 'ip route get <unicast>']";

fn excluding(prefixes: &[&str]) -> Gate {
    let unprobed = prefixes.iter().map(|prefix| prefix.parse().unwrap()).collect();
    Gate::new(&described(SHELL), &Policy { unprobed, ..Policy::default() }).unwrap()
}

#[test]
fn no_probe_goes_to_an_excluded_prefix_however_it_is_written() {
    let gate = excluding(&["192.0.2.0/24", "2001:db8:1::/48"]);
    for request in [
        "ping 192.0.2.9",
        "ping -s 198.51.100.1 192.0.2.255 -c 1",
        "ping ::ffff:192.0.2.9",
        "ping 2001:DB8:1:0::9 | include loss",
        "traceroute -T -p 502 192.0.2.9",
        "knock address=192.0.2.9",
    ] {
        assert!(decision(&gate, request).contains("which this site excludes from probing"), "{request}");
    }
    for request in ["ping 192.0.3.9", "ping -s 192.0.2.1 198.51.100.1", "ip route get 192.0.2.9", "show ping 192.0.2.9"]
    {
        assert_eq!(decision(&gate, request), request);
    }
}

#[test]
fn a_name_is_a_target_only_while_nothing_is_excluded() {
    for request in ["tracert plc1", "tracert plc1 source 198.51.100.1", "tracert 3221225993", "ping vrf red plc1"] {
        assert!(decision(&excluding(&["192.0.2.0/24"]), request).contains("never a name"), "{request}");
        assert_eq!(decision(&excluding(&[]), request), request);
    }
}

#[test]
fn a_probe_is_counted_against_its_target_and_not_its_source() {
    let targets = |request| excluding(&[]).authorize(request).unwrap().probe_targets();
    assert_eq!(targets("ping -s 198.51.100.1 ::ffff:192.0.2.9"), ["192.0.2.9"]);
    assert_eq!(targets("ip route get 192.0.2.9"), [""; 0]);
}
