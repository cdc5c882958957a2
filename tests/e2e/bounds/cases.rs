//! Tool calls that ask for more than a case gives.

use linesman_sim::network::{Network, Vendor};
use serde_json::{Value, json};

use super::confined;
use crate::support::{FAST, TestSite, fleet, plain_ios};

async fn call(site: &TestSite, tool: &str, arguments: Value) -> String {
    confined(site, &["case", "call", "case-1", tool, &arguments.to_string()]).await.stdout
}

#[tokio::test]
async fn a_collect_on_too_many_devices_reaches_none() {
    let (site, _, devices) = fleet(33, FAST, plain_ios).await;
    site.run(&["case", "open", "Ports?"]).await.expect(0);
    let said = call(&site, "collect", json!({"devices": ["r*"], "operation": "interfaces", "reason": "a test"})).await;
    assert!(said.contains("that is 33 devices; name at most 32"), "{said}");
    assert!(devices.iter().all(|device| device.log().connections() == 0));
}

#[tokio::test]
async fn a_fourth_proposal_is_refused() {
    let network = Network::one_site([Vendor::Ios; 2]).start().await.unwrap();
    let site = TestSite::of(&Vec::from_iter(network.devices()), FAST).await;
    site.run(&["case", "open", "Is edge-a labelled?"]).await.expect(0);
    let read = json!({"device": "edge-a", "command": "show interfaces GigabitEthernet0/1", "reason": "a test"});
    let said = call(&site, "run_command", read).await;
    let evidence = said.split_whitespace().find(|word| word.starts_with("ev-")).unwrap();
    let quote = "GigabitEthernet0/1 is up";
    let finding = json!({"statement": quote, "evidence": evidence, "quote": quote, "subject": "Gi0/1", "value": "up"});
    assert!(call(&site, "record_finding", finding).await.contains("F1: verified"), "{said}");
    for (number, words) in ["chg-1", "chg-2", "chg-3", "3 proposals at most"].into_iter().enumerate() {
        let wish = json!({
            "device": "edge-a",
            "operation": "interface-description",
            "arguments": ["interface=Gi0/1", format!("description=label-{number}")],
            "reason": "a test",
            "findings": ["F1"],
        });
        let said = call(&site, "propose_change", wish).await;
        assert!(said.contains(words), "{said}");
    }
}
