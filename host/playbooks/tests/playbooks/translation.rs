//! Whoever rewrote or steered a packet is the cause when undoing that mends the flow.

use linesman_core::location::Stage;
use linesman_playbooks::Settings;
use linesman_playbooks::plain::{Findings, Outcome, Plain};

use crate::bench::{LOSS, Net};

const SOURCE_NAT: &str = "chain=out hook=postrouting priority=100";

async fn first_cause(net: &Net, question: &str) -> (String, Option<Stage>) {
    let cause = net.diagnose(question).await.suspects.remove(0);
    (cause.node, cause.stage)
}

#[tokio::test]
async fn a_source_nat_to_an_address_with_no_route_back_is_the_cause() {
    let mut net = Net::two_sites();
    net.filters("r1-sh", &[&format!("{SOURCE_NAT} action=snat to_address=203.0.113.7")]).answers("h1", "10.2.0.9", 0);
    assert_eq!(first_cause(&net, LOSS).await, ("r1".into(), Some(Stage::SourceNat)));
}

#[tokio::test]
async fn behind_a_masquerade_nobody_needs_a_route_back_until_its_rule_is_gone() {
    let mut net = Net::two_sites();
    net.edit("r2", "routes", "prefix=10.1.0.0/24", "prefix=192.0.2.0/24");
    let policy = format!("{SOURCE_NAT} policy=true action=accept");
    net.filters("r1-sh", &[&policy, &format!("{SOURCE_NAT} action=masquerade out_interface=wan0")]);
    let diagnosis = net.diagnose(LOSS).await;
    assert_eq!(
        (diagnosis.verdict.as_str(), diagnosis.theories.iter().all(|it| it.supporting.is_empty())),
        ("healthy", true)
    );

    net.filters("r1-sh", &[&policy]).answers("h1", "10.2.0.9", 0);
    assert_eq!(first_cause(&net, LOSS).await, ("r1".into(), Some(Stage::SourceNat)));
}

#[tokio::test]
async fn the_way_back_from_a_closed_port_passes_through_the_masquerade() {
    let mut net = Net::two_sites();
    net.edit("r2", "routes", "prefix=10.1.0.0/24", "prefix=192.0.2.0/24").set("h2", "sockets", "");
    net.filters("r1-sh", &[&format!("{SOURCE_NAT} action=masquerade out_interface=wan0")]);
    let (source, destination) = ("h1".to_owned(), "h2".to_owned());
    let path = Plain::Path { source, destination, vrf: None, protocol: None, port: Some(81), size: None };
    let (_, Findings::Paths(paths)) = path.answer(&net, &Settings::default()).await else { panic!("not a path") };
    let ends = Vec::from_iter(paths.reverse.unwrap().ends.into_iter().map(|end| (end.outcome, end.device)));
    assert_eq!(ends, [(Outcome::Arrives, "h1".to_owned())]);
}

#[tokio::test]
async fn a_destination_nat_is_followed_to_the_real_server() {
    let mut net = Net::two_sites();
    let rule =
        "chain=in hook=prerouting priority=-100 action=dnat destination=10.2.0.1 to_address=10.2.0.9 to_port=8443";
    net.filters("r2-sh", &[rule]).set("h2", "sockets", "protocol=tcp address=0.0.0.0 port=8443 state=listen");
    let question = "h1 cannot reach 10.2.0.1 on 443";
    assert_eq!(net.finds(question).await, ["healthy"]);

    net.set("h2", "sockets", "").set("h1", "connect 10.2.0.1", "sent=10 received=10 refused=true");
    assert_eq!(net.finds(question).await, ["r2 other medium", "h2 service-down medium"]);
}

#[tokio::test]
async fn a_policy_rule_that_leads_to_a_dead_end_is_the_cause() {
    let mut net = Net::two_sites();
    net.set(
        "r1-sh",
        "route_rules",
        "priority=100 source=10.1.0.0/24 action=lookup table=7\npriority=32766 action=lookup table=main",
    );
    assert_eq!(net.finds(LOSS).await, ["healthy"], "an empty table is passed over");
    net.edit("r1", "routes", "lan0\n", "lan0\nprefix=0.0.0.0/0 protocol=kernel discard=true table=7\n");
    assert_eq!(first_cause(net.answers("h1", "10.2.0.9", 0), LOSS).await, ("r1".into(), Some(Stage::PolicyRule)));
}
