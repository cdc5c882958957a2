//! The symptom that an alert's labels give.

use serde_json::Value;

use crate::support::{Desk, firing, with};

/// `NAME INSTANCE label=value ...`, with a summary that must not be read.
fn alert(line: &str) -> Value {
    let mut words = line.split(' ');
    let bare = firing(words.next().unwrap(), words.next().unwrap());
    let bare = with(bare, "annotations.summary", "What is the path from s7 to s8 on port 9?");
    words
        .filter_map(|label| label.split_once('='))
        .fold(bare, |alert, (name, value)| with(alert, &format!("labels.{name}"), value))
}

async fn understood(lines: &[&str]) -> String {
    let mut desk = Desk::new("[alerts]\nunmatched = 'investigate'");
    desk.post(lines.iter().map(|line| alert(line))).await;
    let cases = desk.after(3).await;
    assert_eq!(cases.len(), 1);
    desk.work(cases[0]).await;
    let report = desk.cases.report(cases[0]).unwrap();
    assert!(report.scope.iter().all(|entry| entry.device != "s7"), "{:?}", report.scope);
    report.understood_as.unwrap()
}

#[tokio::test]
async fn labels_give_the_symptom() {
    for (line, words) in [
        ("InterfaceDown r1:9116 ifName=Gi0/1 module=if_mib", "the state of Gi0/1 on r1, reported down"),
        ("LinkDown r1:9100 device=eth2", "the state of eth2 on r1, reported down"),
        ("PortFlapping r1 port=7", "the state of 7 on r1, reported down, on and off"),
        (
            "NetworkReceiveErrs r1 device=eth0",
            "the state of eth0 on r1, reported as failing in part, about frame errors",
        ),
        ("BGPSessionDown r1 peer=192.0.2.2 vrf=red", "the BGP session with 192.0.2.2 on r1 in VRF red, reported down"),
        ("PeerLost r1 bgpPeerRemoteAddr=192.0.2.2", "the BGP session with 192.0.2.2 on r1, reported down"),
        ("OSPFv3NeighborLost r1 neighbor=r2", "the OSPF sessions of r1 and r2, reported down"),
        ("IS-IS_adjacency r1", "the IS-IS sessions of r1, reported down"),
        ("DeviceDown r1:9116", "the state of r1, reported down"),
        ("PortDown r2 snmp_target=r1 ifDescr=Gi0/7", "the state of Gi0/7 on r1, reported down"),
        ("PortDown r2:9273 host=r2 agent_host=r1 ifName=e1", "the state of e1 on r1, reported down"),
        ("LinkDown r2:9804 source=r1:57400 interface_name=e1", "the state of e1 on r1, reported down"),
        ("Down r2 snmp_target=gone", "a check of everything in scope, reported down; not recognised: \"gone\""),
        ("Down r2:9116 job=snmp target=192.0.2.77", "traffic to 192.0.2.77, reported down"),
        ("Down r2:9273 host=r2 hostname=r1", "the state of r1, reported down"),
        ("Down r2:9090 exported_instance=r1", "the state of r1, reported down"),
        ("HighCPU r1", "the state of r1, about hardware"),
        ("DiskFull r1 device=sda", "the state of r1"),
        ("ProbeFailed https://r1/health job=blackbox", "TCP to r1 on port 443, reported down"),
        ("EndpointDown r1:8443 module=tcp_connect source=r3", "TCP from r3 to r1 on port 8443, reported down"),
        ("ProbeSlow r1:9115 target=192.0.2.7 module=icmp", "ICMP from r1 to 192.0.2.7, reported slow"),
        ("ProbeFailed 192.0.2.7 module=dns_udp", "UDP to 192.0.2.7 on port 53, reported down"),
        ("TargetDown 192.0.2.7:9100", "traffic to 192.0.2.7, reported down"),
        ("RouteMissing r1 prefix=10.2.0.0/24", "traffic from r1 to 10.2.0.0/24, reported down, about routing"),
        (
            "ProbeFailed r1 target=https://shop.example/",
            "the state of r1, reported down; not recognised: \"shop.example\"",
        ),
        ("Down nowhere", "a check of everything in scope, reported down; not recognised: \"nowhere\""),
    ] {
        assert_eq!(understood(&[line]).await, words, "{line}");
    }
}

#[tokio::test]
async fn a_group_has_one_symptom_that_drops_no_alert() {
    for (lines, words) in [
        (
            ["LinkDown r1 ifName=e1", "LinkDown r2 ifName=e2"],
            "the state of r1 and r2 (with e1 and e2 among them), reported down",
        ),
        (["BGPDown r1 peer=192.0.2.2", "BGPDown r2 peer=192.0.2.1"], "the BGP sessions of r1 and r2, reported down"),
        (
            ["LinkDown r1 ifName=e1", "BGPDown r2"],
            "the state of r1 and r2 (with e1 among them), reported down, about routing",
        ),
        (["LinkDown r1 ifName=e1", "ProbeFailed r2:22"], "TCP to r2 on port 22, with e1 on r1, reported down"),
        (
            ["ProbeFailed r1:22", "ProbeFailed r1:80"],
            "TCP to r1 on port 22, reported down; not recognised: \"TCP to r1 on port 80\"",
        ),
    ] {
        assert_eq!(understood(&lines).await, words, "{lines:?}");
    }
}

#[tokio::test]
async fn a_probe_of_an_end_host_opens_a_case_by_default() {
    let mut desk = Desk::new("");
    let receipt =
        desk.post(["EndpointDown 198.51.100.7:443 job=blackbox", "TargetDown 198.51.100.8:9100"].map(alert)).await;
    let cases = desk.after(3).await;
    assert_eq!((receipt.unmatched, cases.len()), (1, 1));
    desk.work(cases[0]).await;
    let understood = desk.cases.report(cases[0]).unwrap().understood_as.unwrap();
    assert_eq!(understood, "TCP to 198.51.100.7 on port 443, reported down");
}
