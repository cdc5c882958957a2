//! Firewalls with contexts. The devices are synthetic.

use linesman_sim::{Answer, Answers, Device, Running, Step};

use crate::support::{FAST, TestSite};

const ARP: &str =
    "Address           Age(min)   Hardware Addr      Interface\n10.9.0.7          0          02:00:00:00:09:07 port3";

fn moves_to(prompt: &str) -> Answer {
    [Step::SetPrompt(prompt.into())].into()
}

/// It lists the VDOMs root, dmz and guest, and the account may not enter guest.
async fn fortigate() -> Running {
    let listing: String = ["root", "dmz", "guest"].map(|name| format!("== [ {name} ]\nname: {name}\n")).concat();
    let answers = Answers::new()
        .with("config global", moves_to("fw (global) # "))
        .with("get system vdom-property", listing)
        .with("end", moves_to("fw # "))
        .with("config vdom", moves_to("fw (vdom) # "))
        .with("edit dmz", [Step::text("current vf=dmz:2"), Step::SetPrompt("fw (dmz) # ".into())])
        .with("get system arp", ARP);
    Device::new("fw # ", answers.otherwise("Command fail. Return code -37")).start().await.unwrap()
}

async fn site_of(device: &Running, platform: &str, contexts: &[&str]) -> TestSite {
    let row = |context: &&str| format!("fw-{context},127.0.0.1,{},{platform},{context}\n", device.port());
    let site = TestSite::unpinned(
        &format!("name,host,port,platform,context\n{}", contexts.iter().map(row).collect::<String>()),
        FAST,
    );
    site.run(&["device", "trust", "--all", "--yes"]).await.expect(0);
    site
}

#[tokio::test]
async fn only_a_vdom_that_the_device_listed_is_entered() {
    let device = fortigate().await;
    let site = site_of(&device, "fortinet", &["dmz", "dmx", "guest"]).await;
    let lines = site.run(&["run", "*", "get system arp", "--json"]).await.expect(1).json();
    let of = |name: &str| lines.iter().find(|line| line["device"] == name).unwrap();
    assert_eq!(of("fw-dmz")["output"], ARP);
    assert!(
        of("fw-dmx")["detail"].as_str().unwrap().contains(r#"does not list the context "dmx"; did you mean "dmz""#)
    );
    assert!(of("fw-guest")["detail"].as_str().unwrap().contains("does not show that the device entered"));

    let commands = device.log().commands();
    assert!(!commands.iter().any(|line| line.contains("dmx")), "{commands:?}");
    assert_eq!(commands.iter().filter(|line| *line == "get system arp").count(), 1);
    assert!(commands.windows(4).any(|run| run == ["config vdom", "edit dmz", "get system arp", "end"]), "{commands:?}");
    assert_eq!(device.log().peak_connections(), 1, "the contexts of one box share its limits");
}

#[tokio::test]
async fn an_asa_is_read_in_its_context() {
    let listing = "Context Name      Class      Interfaces           Mode         URL\n\
                   *admin            default    Management0/0        Routed       disk0:/admin.cfg\n \
                   shop             default    GigabitEthernet0/1   Routed       disk0:/shop.cfg\n\n\
                   Total active Security Contexts: 2";
    let answers = Answers::new()
        .with("changeto system", moves_to("asa# "))
        .with("show context", listing)
        .with("changeto context shop", moves_to("asa/shop# "))
        .with("show arp", "\tinside 10.9.0.7 0200.0000.0907 12");
    let device = Device::new("asa/admin# ", answers).start().await.unwrap();
    site_of(&device, "cisco_asa", &["shop"]).await.run(&["run", "fw-shop", "show arp"]).await.expect(0);
    let steps = ["changeto system", "show context", "changeto context shop", "show arp", "changeto system"];
    assert_eq!(device.log().commands(), steps);
}
