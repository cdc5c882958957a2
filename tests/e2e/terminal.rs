//! What `device record` and `device check` show of a terminal.

use std::path::Path;

use linesman_sim::{Answers, Device, Pager, Step};

use crate::support::{FAST, Ran, TestSite, ios_answers, linesman};

async fn replay(cases: &Path) -> Ran {
    let profile = concat!(env!("CARGO_MANIFEST_DIR"), "/../../platform-profiles/cisco_ios");
    Ran::of(&mut linesman(&["plugin", "test", profile, "--cases", cases.to_str().unwrap()])).await
}

#[tokio::test]
async fn a_transcript_holds_the_bytes_but_no_secret_and_replays_as_a_test() {
    let configuration = "hostname r1\n!\ninterface Gi0/1\n description uplink\n\
                         snmp-server community Tr0ub\x1b[mador RO\n!\nend";
    let answers = Answers::new()
        .with("show running-config", configuration)
        .with("show version", [Step::text("Cisco IOS Software"), Step::HangUp]);
    let device = Device { pager: Some(Pager::every(2)), ..Device::new("r1#", answers) }.start().await.unwrap();
    let site = TestSite::of(&[("r1", "cisco_ios", &device)], FAST).await;
    let cases = site.dir().join("cases");
    let file = cases.join("report.toml");
    let record = ["device", "record", "r1", "show running-config | include snmp", "show version", "--out"];
    let record = [&record[..], &[file.to_str().unwrap()]].concat();
    site.run(&record).await.expect(0);

    let transcript = std::fs::read_to_string(&file).unwrap();
    assert!(transcript.contains(r" --More-- \x08") && transcript.contains("disconnected"), "{transcript}");
    assert!(!transcript.contains("Tr0ub") && !transcript.contains("ador"), "{transcript}");
    assert!(replay(&cases).await.expect(0).stdout.contains("2 of 2 cases passed"));

    site.run(&record).await.expect(2);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), transcript);

    // A report says what should have happened, and then fails until the fault is mended.
    std::fs::write(&file, transcript.replacen("description uplink", "description downlink", 1)).unwrap();
    assert!(replay(&cases).await.expect(1).stdout.contains("description downlink"));
}

#[tokio::test]
async fn a_refused_command_is_neither_sent_nor_saved() {
    let device = Device::new("r1#", Answers::new()).start().await.unwrap();
    let site = TestSite::of(&[("r1", "cisco_ios", &device)], FAST).await;
    let file = site.dir().join("report.toml");
    let ran = site.run(&["device", "record", "r1", "reload", "--out", file.to_str().unwrap()]).await.expect(1);
    assert!(ran.stdout.contains("not saved") && !file.exists() && device.log().commands().is_empty());
}

#[tokio::test]
async fn a_check_warns_of_rejected_setup_commands() {
    let device = Device::new("r1#", ios_answers()).start().await.unwrap();
    let site = TestSite::of(&[("r1", "cisco_ios", &device)], FAST).await;
    let prompt_status = async || site.run(&["device", "check", "--json"]).await.expect(0).json()[0]["steps"][3].clone();
    assert_eq!(prompt_status().await["status"], "ok");
    device.reconfigure(|device| device.setup_rejection = Some("Command authorization failed.".into()));
    assert_eq!(prompt_status().await["detail"], "r1#, but the setup commands were rejected");
}
