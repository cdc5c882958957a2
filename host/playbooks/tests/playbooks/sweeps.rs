//! Sweeps give a model facts, and say what a valid request looks like.

use linesman_playbooks::{SweepArguments, sweep};

use crate::bench::Net;

async fn statements(net: &Net, name: &str, arguments: SweepArguments) -> Vec<String> {
    let swept = sweep(net, name, &arguments).await.unwrap();
    assert!(!swept.examined.is_empty());
    swept.observations.into_iter().map(|observation| observation.statement).collect()
}

fn path(source: &str, destination: &str) -> SweepArguments {
    SweepArguments { source: Some(source.into()), destination: Some(destination.into()), ..SweepArguments::default() }
}

#[tokio::test]
async fn the_path_and_routing_sweeps_return_both_ends_of_a_disagreement() {
    let mut net = Net::two_sites();
    net.session_down().edit("r1", "bgp", "remote_as=65002", "remote_as=65099");
    for (name, arguments) in [("path", path("site:A", "10.2.0.0/24")), ("routing", SweepArguments::default())] {
        let found = statements(&net, name, arguments).await;
        for fact in ["r1 expects AS 65099 of 10.0.0.2.", "r2 is in AS 65002."] {
            assert!(found.iter().any(|statement| statement == fact), "{name}: {found:?}");
        }
    }
}

#[tokio::test]
async fn the_links_sweep_probes_each_link() {
    let mut net = Net::two_sites();
    net.answers("r1-sh", "10.0.0.2", 40);
    let found =
        statements(&net, "links", SweepArguments { devices: vec!["r2".into()], ..SweepArguments::default() }).await;
    assert!(found.contains(&"20% of 50 pings from r1 to 10.0.0.2 were lost.".to_owned()), "{found:?}");
}

#[tokio::test]
async fn the_counters_sweep_lists_only_what_rises() {
    let mut net = Net::two_sites();
    net.set("r1-sh", "counters", "interface=wan0 crc_errors=5 rx_drops=700");
    net.then("r1-sh", "counters", "interface=wan0 crc_errors=9 rx_drops=700");
    assert_eq!(
        statements(&net, "counters", SweepArguments::default()).await,
        ["The crc errors of r1 wan0 are rising."]
    );
}

#[tokio::test]
async fn a_bad_request_says_what_a_good_one_is_and_asks_no_device() {
    let net = Net::two_sites();
    for (name, arguments, advice) in [
        ("trace", SweepArguments::default(), "path, links, routing, counters, switching, twin, changes and unusual"),
        ("twin", SweepArguments::default(), "needs `devices`"),
        ("path", SweepArguments::default(), "needs `source`"),
        ("path", path("h1", "hh2"), "did you mean \"h2\""),
        ("links", SweepArguments { devices: vec!["edge".into()], ..SweepArguments::default() }, "no device"),
    ] {
        let error = sweep(&net, name, &arguments).await.unwrap_err().to_string();
        assert!(error.contains(advice), "{error}");
    }
    assert!(net.asked.lock().unwrap().is_empty());
}
