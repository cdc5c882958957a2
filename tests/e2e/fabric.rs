//! `path` and `locate` on a synthetic capture of an EVPN fabric.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use crate::captures::site_of;
use crate::support::TestSite;

const CAPTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/fabric/nxos.jsonl");

fn devices(lists: &[&Value]) -> String {
    let items = lists.iter().flat_map(|list| list.as_array().unwrap());
    let names: BTreeSet<&str> = items.map(|it| it["device"].as_str().unwrap()).collect();
    Vec::from_iter(names).join(" ")
}

async fn crossed(site: &TestSite, source: &str, destination: &str) -> String {
    let answer = site.run(&["path", source, destination, "--json"]).await.expect(0).json().remove(0);
    devices(&[&answer["forward"]["hops"], &answer["forward"]["ends"]])
}

#[tokio::test]
async fn paths_cross_both_leaves_of_each_pair_and_the_underlay_between_them() {
    let site = site_of(Path::new(CAPTURE)).await;
    assert_eq!(crossed(&site, "10.60.30.11", "10.60.30.21").await, "app1 app2 lf1 lf2 lf3 lf4 sp1 sp2");
    assert_eq!(crossed(&site, "web1", "db2").await, "db2 lf1 lf2 lf3 lf4 sp1 sp2 web1");
    assert_eq!(crossed(&site, "10.60.30.11", "10.60.30.1").await, "app1 lf1 lf2", "the nearest anycast gateways");

    let found = site.run(&["locate", "10.60.30.21", "--json"]).await.expect(0).json().remove(0);
    assert_eq!((&found["device"], devices(&[&found["others"]])), (&"lf3".into(), "lf4".to_owned()));
}
