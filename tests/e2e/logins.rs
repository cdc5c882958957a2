//! What devices ask on the way in.

use linesman_sim::{Answers, Device, Enable, PASSWORD, Step, USERNAME};

use crate::support::{FAST, TestSite, plain_ios};

#[tokio::test]
async fn consent_to_a_banner_is_given_before_the_password() {
    let mut device = Device::new("noc@fw1> ", Answers::new().with("show clock", "Mon Jan  5 10:00:00 UTC 2026"));
    let consent = "Authorised use only.\nDo you accept and acknowledge the statement above ? (yes/no) : ";
    device.account.challenges = vec![vec![consent.into()], vec!["Password: ".into()]];
    let device = device.start().await.unwrap();
    TestSite::of(&[("fw1", "paloalto_panos", &device)], FAST).await.run(&["run", "fw1", "show clock"]).await.expect(0);
    assert_eq!(device.log().passwords(), ["yes", PASSWORD]);
}

#[tokio::test]
async fn enable_may_ask_for_the_name_first() {
    let mut device = Device::new("sw1> ", Answers::new().with("show time", "Mon Jan  5 10:00:00 2026"));
    device.enable =
        Some(Enable { question: "Username: \nPassword: ".into(), secret: "right".into(), prompt: "sw1# ".into() });
    let device = device.start().await.unwrap();
    let site =
        TestSite::of(&[("sw1", "hp_procurve", &device)], &format!("enable = {{ file = 'enable' }}\n{FAST}")).await;
    site.write("enable", "right");
    site.run(&["run", "sw1", "show time"]).await.expect(0);
    assert_eq!(device.log().replies(), [USERNAME, "right"]);
}

#[tokio::test]
async fn a_key_is_pressed_however_it_is_asked_for() {
    for gate in ["Hit any key to proceed...", "-- Press <SPACE> to continue --", "Please press [Enter] to continue: "] {
        let mut device = plain_ios(1);
        device.greeting = vec![Step::AskKey(gate.into())];
        let device = device.start().await.unwrap();
        TestSite::of(&[("r1", "cisco_nxos", &device)], FAST).await.run(&["run", "r1", "show version"]).await.expect(0);
    }
}
