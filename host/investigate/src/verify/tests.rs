//! Every reply here is synthetic, written in the shape of the platform that it is named after.

use proptest::prelude::*;

use super::*;

fn source(number: u64, text: &str) -> Source<'_> {
    Source { evidence: EvidenceId(number), device: "r1", command: "show it", outcome: Outcome::Data, text }
}

fn claim(quote: &str, subject: &str, value: &str) -> Quote {
    Quote { evidence: EvidenceId(1), quote: quote.into(), subject: subject.into(), value: value.into() }
}

/// Quotes the whole reply, which gives a false claim its best chance.
#[track_caller]
fn check(text: &str, true_claims: &[(&str, &str)], false_claims: &[(&str, &str)]) {
    for (subject, value) in true_claims {
        let result = quoted(&claim(text, subject, value), source(1, text));
        assert!(result.is_ok(), "{subject} = {value} should verify: {result:?}");
    }
    for (subject, value) in false_claims {
        let result = quoted(&claim(text, subject, value), source(1, text));
        assert!(result.is_err(), "{subject} = {value} should not verify: {result:?}");
    }
}

const BRIEF: &str = "\
Interface              IP-Address      OK? Method Status                Protocol
GigabitEthernet0/1     192.0.2.1       YES manual up                    up
GigabitEthernet0/10    192.0.2.10      YES manual administratively down down
";

#[test]
fn table_rows_are_never_joined() {
    check(BRIEF, &[("Gi0/1", "up"), ("Gi0/10", "administratively down")], &[("Gi0/1", "down"), ("192.0.2.10", "up")]);
    let right_aligned = "\
          Mac Address Table
Vlan    Mac Address       Type        Ports
----    -----------       --------    -----
 All    0100.0ccc.cccc    STATIC      CPU
 100    0200.0000.0001    DYNAMIC     Gi1/0/1
  20    0200.0000.0002    DYNAMIC     Gi1/0/2
   3    0200.0000.0003    DYNAMIC     Po1
 All    0100.0ccc.cccd    STATIC      CPU
   4    0200.0000.0004    DYNAMIC     Po2
";
    check(
        right_aligned,
        &[("02:00:00:00:00:02", "GigabitEthernet1/0/2"), ("Po1", "3")],
        &[("0200.0000.0001", "Gi1/0/2"), ("0200.0000.0003", "20"), ("Gi1/0/2", "Po1"), ("0200.0000.0004", "CPU")],
    );
    let flagged = "\
Status codes: s suppressed, d damped, * valid, > best
     Network          Next Hop            Metric LocPrf Weight Path
 *>  10.1.0.0/24      192.0.2.1                0             0 65001 i
 *                    192.0.2.5                0             0 65005 i
     10.2.0.0/24      192.0.2.2                0             0 65002 i
 *>i10.3.0.0/24       192.0.2.3                0    100      0 65003 i
";
    check(
        flagged,
        &[("10.1.0.0/24", "192.0.2.5"), ("10.3.0.0/24", "65003")],
        &[("10.1.0.0/24", "65002"), ("10.2.0.0/24", "damped"), ("192.0.2.1", "65005"), ("10.2.0.0/24", "65005")],
    );
    let summary =
        "Neighbor    AS    Up/Down   State\n 192.0.2.1  65001 01:00:00  7\n 192.0.2.2  65002 never     Idle\n";
    check(summary, &[("192.0.2.2", "Idle")], &[("192.0.2.1", "Down"), ("192.0.2.1", "Idle")]);
    check(
        "Port    State    Role\nWAN     Up       Edge\nLAN     Down     Core\n",
        &[("LAN", "down")],
        &[("WAN", "down")],
    );
}

#[test]
fn what_merely_stands_further_right_is_not_part_of_a_row() {
    let tables = "192.0.2.1   192.0.2.9   0x8001\n\n      Summary links (Area 0.0.0.2)\n";
    check(tables, &[], &[("192.0.2.1", "0.0.0.2")]);
    let routes = "Gateway of last resort is 192.0.2.1\n\n  10.1.0.0/24 via 192.0.2.5\n";
    check(routes, &[("10.1.0.0/24", "192.0.2.5")], &[("10.1.0.0/24", "192.0.2.1")]);
    check(
        "port    up/down    vlan\n-----------------------\n Gi0/1  up   10\n",
        &[("Gi0/1", "up")],
        &[("Gi0/1", "down")],
    );
    check("ospfd: running\n bgpd: stopped\n", &[], &[("ospfd", "stopped")]);
    let peer = "Neighbor is 192.0.2.1,  remote AS 1,  external\n  State Idle\n\n  For family IPv4\n    Limit 100\n";
    check(peer, &[("192.0.2.1", "100")], &[]);
}

#[test]
fn a_row_keeps_its_wrapped_lines() {
    let vlans = "\
VLAN Name       Status    Ports
---- ---------- --------- ----------------
10   staff      active    Gi1/0/1, Gi1/0/2
                          Gi1/0/3
20   guests     active    Gi1/0/4
";
    check(vlans, &[("Gi1/0/3", "10"), ("staff", "Gi1/0/3")], &[("Gi1/0/3", "20"), ("10", "Gi1/0/4")]);
    let neighbours = "\
Device ID        Local Intrfce     Holdtme    Platform  Port ID
a-very-long-name.example.net
                 Gig 0/1           150        C9300     Gig 0/24
sw3              Gig 0/2           150        C9200     Gig 0/23
";
    check(neighbours, &[("a-very-long-name.example.net", "Gi0/1")], &[("sw3", "Gi0/1")]);
    let routes = "\
Codes: C - connected, S - static, O - OSPF
      10.0.0.0/8 is variably subnetted, 2 subnets, 2 masks
O        10.3.0.0/24 [110/20] via 192.0.2.1, 00:01:02, GigabitEthernet0/1
                     [110/20] via 192.0.2.5, 00:01:02, GigabitEthernet0/2
      172.16.0.0/24 is subnetted, 1 subnets
";
    check(
        routes,
        &[("10.3.0.0/24", "Gi0/2")],
        &[("192.0.2.1", "Gi0/2"), ("172.16.0.0/24", "Gi0/1"), ("10.0.0.0/8", "static")],
    );
}

#[test]
fn a_stanza_keeps_its_headings_but_its_statements_stay_apart() {
    let interfaces = "\
GigabitEthernet0/1 is up, line protocol is up
  Hardware is iGbE, address is 0200.0000.0001 (bia 0200.0000.0001)
  Internet address is 192.0.2.1/30
  MTU 1500 bytes, BW 1000000 Kbit/sec
     17 input errors, 12 CRC, 0 frame
GigabitEthernet0/2 is down, line protocol is down
  MTU 9000 bytes, BW 1000000 Kbit/sec
";
    check(
        interfaces,
        &[("Gi0/1", "12 CRC"), ("Gi0/2", "9000"), ("192.0.2.1", "1500"), ("192.0.2.1", "Gi0/1")],
        &[("Gi0/1", "9000"), ("Gi0/2", "12"), ("192.0.2.1", "down")],
    );
    let configuration = "\
router bgp 65000
 neighbor 192.0.2.1 remote-as 65001
 neighbor 192.0.2.2 remote-as 65002
!
interface Gi0/1
 no shutdown
!
ip access-list extended EDGE
 permit ip host 192.0.2.9 any
 deny ip any any
";
    check(
        configuration,
        &[("192.0.2.2", "65002"), ("Gi0/1", "no shutdown"), ("EDGE", "deny ip any any")],
        &[("192.0.2.1", "65002"), ("Gi0/1", "shutdown"), ("192.0.2.9", "deny")],
    );
}

#[test]
fn titles_and_records_head_lines_of_their_own_indentation() {
    let ping = "--- 192.0.2.9 ping statistics ---\n5 packets transmitted, 0 received, 100% packet loss\n";
    check(ping, &[("192.0.2.9", "100%")], &[]);
    let ping =
        "Sending 5, 100-byte ICMP Echos to 192.0.2.9, timeout is 2 seconds:\n.....\nSuccess rate is 0 percent (0/5)";
    check(ping, &[("192.0.2.9", "0 percent")], &[]);
    let vrfs = "VRF red:\nS>* 10.1.0.0/24 via 192.0.2.1\nS>* 10.3.0.0/24 blackhole\n\nVRF blue:\nS>* 10.2.0.0/24 via 192.0.2.2\n";
    check(vrfs, &[("10.2.0.0/24", "blue")], &[("10.2.0.0/24", "red"), ("10.1.0.0/24", "blackhole")]);
    let ports =
        "Name: Gi1/0/1\nSwitchport: Enabled\nAccess Mode VLAN: 10 (staff)\nName: Gi1/0/2\nAccess Mode VLAN: 20\n";
    check(ports, &[("Gi1/0/1", "10"), ("Gi1/0/2", "20")], &[("Gi1/0/1", "20"), ("Gi1/0/2", "10")]);
    let nexus = "Ethernet1/1 is up\nadmin state is up,\n  MTU 9216 bytes\nEthernet1/2 is down\nadmin state is down,\n  MTU 1500 bytes\n";
    check(nexus, &[("Eth1/1", "9216"), ("Eth1/2", "1500")], &[("Eth1/1", "1500"), ("Eth1/2", "up")]);
    check("bgpd: running\nospfd: stopped\n", &[("ospfd", "stopped")], &[("bgpd", "stopped"), ("ospfd", "running")]);
    check("eth0 is up\nuplink is down\n", &[], &[("eth0", "down"), ("uplink", "up")]);
    let log = "Log Buffer (8192 bytes):\n%LINK-3-UPDOWN: Interface Gi0/1, changed state to up\n%BGP-5-ADJCHANGE: neighbor 192.0.2.1 Down\n";
    check(log, &[("192.0.2.1", "down")], &[("Gi0/1", "down")]);
}

#[test]
fn json_objects_are_never_joined_however_they_are_laid_out() {
    let peers = serde_json::json!({"default": {"routerId": "192.0.2.100", "as": 65000, "peers": {
        "192.0.2.1": {"remoteAs": 65001, "state": "Established", "shutdown": false, "timers": {"hold": 9}},
        "192.0.2.2": {"remoteAs": 65002, "state": "Idle"},
    }}});
    let links = serde_json::json!([
        {"ifname": "eth0", "flags": ["UP"], "mtu": 1500, "stats": {"rx": {"dropped": 7}}, "addr": [{"local": "192.0.2.1"}]},
        {"ifname": "eth1", "flags": ["NO-CARRIER"], "mtu": 1400, "stats": {"rx": {"dropped": 0}}},
    ]);
    for lay_out in [serde_json::to_string, serde_json::to_string_pretty] {
        check(
            &lay_out(&peers).unwrap(),
            &[("192.0.2.2", "Idle"), ("192.0.2.1", "9"), ("192.0.2.1", "default"), ("192.0.2.2", r#""state":"Idle""#)],
            &[("192.0.2.1", "Idle"), ("192.0.2.1", "65000"), ("192.0.2.100", "Idle"), ("192.0.2.1", "shutdown")],
        );
        check(
            &lay_out(&links).unwrap(),
            &[("eth1", "NO-CARRIER"), ("eth0", "7"), ("192.0.2.1", "eth0")],
            &[("eth0", "1400"), ("eth1", "7"), ("eth1", "UP"), ("192.0.2.1", "eth1")],
        );
    }
    let wrapped = r#"{"peer": [{"peer-address": [{"data": "192.0.2.1+179"}], "peer-state": [{"data": "Established"}]},
        {"peer-address": [{"data": "192.0.2.2"}], "peer-state": [{"data": "Active", "attributes": {"format": "x"}}]}]}"#;
    check(wrapped, &[("192.0.2.1", "Established"), ("192.0.2.2", "Active")], &[("192.0.2.1", "Active")]);
    check(r#"{"eth0":"up","eth1":"down"}"#, &[("eth1", "down")], &[("eth0", "down")]);
    check(r#"[["eth0","up"],["eth1","down"]]"#, &[("eth1", "down")], &[("eth0", "down")]);
    check(r#"{"output":"eth0 up\neth1 down"}"#, &[("eth1", "down")], &[("eth0", "down")]);
    check(r#"{"10.3.0.0\/24":[{"via":"192.0.2.1"}]}"#, &[("192.0.2.1", "192.0.2.1")], &[]);
    let damaged = r#"warning: old format [{"name":"a","key":<hidden>,"state":"up"},{"name":"b","state":"down"}"#;
    check(damaged, &[("b", "down")], &[("a", "down")]);
}

#[test]
fn the_quote_is_literal_and_stands_in_the_block() {
    let doubt = quoted(&claim("GigabitEthernet0/1 192.0.2.1 YES", "Gi0/1", "up"), source(1, BRIEF)).unwrap_err();
    assert!(doubt.why.contains("not in ev-1"));
    assert_eq!(doubt.nearest.as_deref(), BRIEF.lines().nth(1));
    assert!(quoted(&claim("administratively down", "Gi0/1", "up"), source(1, BRIEF)).is_err());
    for (quote, subject, value) in [("", "Gi0/1", "up"), ("up", "", "up"), ("up", "Gi0/1", " ")] {
        assert!(quoted(&claim(quote, subject, value), source(1, BRIEF)).is_err());
    }
}

#[test]
fn a_failed_check_proves_nothing() {
    for outcome in [Outcome::Rejected, Outcome::Unclear, Outcome::Truncated, Outcome::Timeout] {
        let failed = Source { outcome, ..source(1, BRIEF) };
        assert!(quoted(&claim("up", "Gi0/1", "up"), failed).is_err());
        assert!(absent("Gi0/7", &[failed], &Extent::default()).is_err());
    }
}

#[test]
fn absence_needs_a_whole_reply_from_every_device_and_vrf() {
    let extent = |devices: &[&str], vrfs: &[&str]| Extent {
        devices: devices.iter().map(|&name| name.into()).collect(),
        vrfs: vrfs.iter().map(|&name| name.into()).collect(),
    };
    let asked = |command| [Source { command, ..source(1, BRIEF) }];
    assert!(absent("Gi0/7", &asked("show it"), &extent(&["r1"], &["default"])).is_ok());
    assert!(absent("Gi0/10", &asked("show it"), &extent(&["r1"], &[])).is_err());
    assert!(absent("Gi0/7", &asked("show it"), &extent(&["r1", "r2"], &[])).is_err());
    assert!(absent("Gi0/7", &asked("show it"), &extent(&["r1"], &["red"])).is_err());
    assert!(absent("Gi0/7", &asked("show it vrf all"), &extent(&["r1"], &["red"])).is_ok());
    assert!(absent("Gi0/10", &asked("show it | include 192.0.2.1 "), &extent(&["r1"], &[])).is_err());
    assert!(absent("Gi0/7", &asked("show it Gi0/1"), &extent(&["r1"], &[])).is_err());
    assert!(absent("15", &[source(1, "allowed 10-20")], &Extent::default()).is_err());
    assert!(absent("Gi0/7", &[source(1, "Kindly call the duty engineer first.")], &Extent::default()).is_err());
}

#[test]
fn a_lookup_of_something_else_proves_no_absence_and_spoils_none() {
    let empty = |device, command| Source { device, command, outcome: Outcome::Empty, ..source(1, "") };
    let (own, other) = ("show ip route 10.2.0.1", "show ip route 0.0.0.0 0.0.0.0");
    let is_proved = |sources: &[Source]| absent("10.2.0.1", sources, &Extent::default()).is_ok();
    assert!(is_proved(&[empty("r1", own), empty("r1", other)]));
    assert!(!is_proved(&[empty("r1", other)]));
    assert!(!is_proved(&[empty("r1", own), empty("r2", other)]));
}

#[test]
fn an_address_family_belongs_to_the_vrf_before_it() {
    let vrf = |name: &str, target: &str| {
        format!(
            "VRF {name} (VRF Id = 2); default RD <not set>\n  Interfaces:\n    Gi0/1\n\
             Address family ipv4 unicast (Table ID = 0x2):\n  Import VPN route-target communities\n    RT:{target}\n"
        )
    };
    for gap in ["", "\n"] {
        let text = [vrf("red", "64500:1"), vrf("blue", "64500:2")].join(gap);
        check(&text, &[("red", "64500:1"), ("blue", "64500:2")], &[("red", "64500:2"), ("blue", "64500:1")]);
    }
}

#[test]
fn a_delta_is_of_one_counter_read_twice() {
    let (old, new) = ("eth0 is up\n  12 errors, 40 drops", "eth0 is up\n  19 errors, 45 drops");
    let rise = |from: &str, to: &str, order: [u64; 2]| {
        let (before, after) = (claim(old, "eth0", from), claim(new, "eth0", to));
        delta((&before, source(order[0], old)), (&after, source(order[1], new))).map(|proof| proof.rise)
    };
    assert_eq!(rise("12", "19", [1, 2]), Ok(Some(7)));
    assert!(rise("12", "45", [1, 2]).unwrap_err().why.contains("different fields"));
    assert!(rise("12", "19", [2, 2]).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn no_text_panics_it(text in r#"([\[\]{}":,\\/ \n\t.\-]|é|1|10\.0\.0\.1|Gi|up|"a":){0,60}"#) {
        let _ = quoted(&claim(&text, "10.0.0.1", "up"), source(1, &text));
        let _ = quoted(&claim(&text, &text, &text), source(1, &text));
    }

    #[test]
    fn no_alignment_joins_generated_rows(vlans in prop::collection::vec(1u32..4000, 2..8), flags in any::<u8>(), right in any::<bool>()) {
        let row = |(n, vlan): (usize, &u32)| {
            let flag = if flags >> n & 1 == 1 { '*' } else { ' ' };
            let vlan = if right { format!("{vlan:>5}") } else { format!("{vlan:<5}") };
            format!("{flag} {vlan}   0200.0000.000{n}   Gi1/0/{n}\n")
        };
        let table = format!("VLAN   MAC   Port\n{}", vlans.iter().enumerate().map(row).collect::<String>());
        for (a, b) in (0..vlans.len()).flat_map(|a| (0..vlans.len()).map(move |b| (a, b))) {
            let joined = claim(&table, &format!("0200.0000.000{a}"), &format!("Gi1/0/{b}"));
            prop_assert_eq!(quoted(&joined, source(1, &table)).is_ok(), a == b, "{}", table);
        }
    }
}

#[test]
fn a_claim_about_xml_must_hold_within_one_element() {
    let xml = "<response status=\"success\"><result><entry name=\"ae1\"><state>up</state><mtu>1500</mtu><idle/></entry>\
               <entry name=\"ae2\"><state>down</state><mtu>9000</mtu></entry></result></response>";
    check(xml, &[("ae1", "up"), ("ae2", "9000")], &[("ae1", "down"), ("ae2", "1500")]);
}
