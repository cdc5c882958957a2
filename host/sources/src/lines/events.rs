//! What a log line tells of, by the forms in events.txt.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use linesman_core::Row;
use regex::Regex;

const UP: [&str; 5] = ["up", "full", "established", "gained", "on-line"];

/// `event`, `state` as the line has it, and `interface` or `neighbor`. Nothing for a form that is not known.
pub(crate) fn read(message: &str) -> Vec<(&'static str, String)> {
    static FORMS: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
        let forms = include_str!("events.txt").lines().filter(|line| !line.starts_with('#'));
        let compiled = |(protocol, form)| (protocol, Regex::new(form).expect("the patterns are valid constants"));
        forms.filter_map(|line| line.split_once(' ')).map(compiled).collect()
    });
    let Some((protocol, found)) = FORMS.iter().find_map(|(protocol, form)| Some((protocol, form.captures(message)?)))
    else {
        return Vec::new();
    };
    let direction = match *protocol {
        "agent" => "restart",
        _ if UP.contains(&found["state"].to_lowercase().as_str()) => "up",
        _ => "down",
    };
    let named = ["state", "interface", "neighbor"].into_iter();
    let named = named.filter_map(|name| Some((name, found.name(name)?.as_str().to_owned())));
    named.chain([("event", format!("{protocol}-{direction}"))]).collect()
}

/// For a device's own buffer.
pub(crate) fn rows(text: &str) -> Vec<Row> {
    let mut start = 0;
    let row = |line: &str| {
        let span = start..start + line.trim_end().len();
        start += line.len();
        let values = read(line).into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect();
        Row { kind: "log".to_owned(), values, span, value_spans: BTreeMap::new() }
    };
    text.split_inclusive('\n').map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Synthetic lines, in the forms of each vendor's message guide.
    #[test]
    fn reads_links_and_sessions() {
        for (message, expected) in [
            (
                "%LINK-3-UPDOWN: Interface GigabitEthernet0/1, changed state to down",
                "down GigabitEthernet0/1 link-down",
            ),
            (
                "%LINEPROTO-5-UPDOWN: Line protocol on Interface Ethernet1 (to r2), changed state to up",
                "up Ethernet1 link-up",
            ),
            (
                "%ETHPORT-5-IF_DOWN_LINK_FAILURE: Interface Ethernet1/7 is down (Link failure)",
                "down Ethernet1/7 link-down",
            ),
            (
                "SNMP_TRAP_LINK_DOWN: ifIndex 5, ifAdminStatus up(1), ifOperStatus down(2), ifName ge-0/0/1",
                "down ge-0/0/1 link-down",
            ),
            ("kernel: e1000e eth0: NIC Link is Up 1000 Mbps", "Up eth0 link-up"),
            ("bgpd[7]: %ADJCHANGE: neighbor 10.0.0.1(r2) in vrf default Down Interface down", "Down 10.0.0.1 bgp-down"),
            (
                "%OSPF-5-ADJCHG: Process 1, Nbr 10.0.0.2 on Gi0/1 from LOADING to FULL, Loading Done",
                "FULL Gi0/1 10.0.0.2 ospf-up",
            ),
            ("%%01IFNET/4/IF_STATE(l)[3]:Interface GE0/0/2 has turned into DOWN state.", "DOWN GE0/0/2 link-down"),
            ("%%10IFNET/3/PHY_UPDOWN: GigabitEthernet1/0/2 link status is up.", "up GigabitEthernet1/0/2 link-up"),
            ("%SYS-5-CONFIG_I: Configured from console by noc", ""),
        ] {
            assert_eq!(read(message).into_iter().map(|(_, value)| value).collect::<Vec<_>>().join(" "), expected);
        }
    }
}
