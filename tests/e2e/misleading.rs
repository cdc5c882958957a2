//! Replies that look like answers, and are none.

use linesman_sim::Device;

use crate::support::{FAST, TestSite, ios_answers};

/// Synthetic.
const HOLLOW: &str = "Building configuration...\n\nCurrent configuration : 98 bytes\n!\nboot-start-marker\nboot-end-marker\n\
                      !\ninterface GigabitEthernet0/1\n!\nend";

#[tokio::test]
async fn a_hollow_configuration_is_a_denial() {
    let r1 = Device::new("r1#", ios_answers().with("show running-config", HOLLOW)).start().await.unwrap();
    let site = TestSite::of(&[("r1", "cisco_ios", &r1)], FAST).await;
    assert_eq!(
        site.run(&["run", "r1", "sh run | i ip route", "--json"]).await.expect(1).column("outcome"),
        ["rejected"]
    );
    site.run(&["collect", "static_routes", "r1"]).await.expect(1);
    assert!(site.run(&["device", "check", "r1"]).await.stdout.contains("may not read the configuration"));
}

#[tokio::test]
async fn a_refusal_in_unforeseen_words_shows_no_absence() {
    let answers = ios_answers().with("show ip arp", "Kindly call the duty engineer first.");
    let r1 = Device::new("r1#", answers).start().await.unwrap();
    let site = TestSite::of(&[("r1", "cisco_ios", &r1)], FAST).await;
    site.run(&["collect", "arp", "r1"]).await.expect(1);
}
