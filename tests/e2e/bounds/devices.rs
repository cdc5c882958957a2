//! `linesman run`, when it is asked for too much and when a device says too much.

use linesman_sim::{Answers, Device, Step};

use super::{confined, refused};
use crate::support::{FAST, fleet, ios_answers, plain_ios};

#[tokio::test]
async fn a_command_or_a_request_that_is_too_long_is_never_sent() {
    let (site, _, devices) = fleet(1, FAST, plain_ios).await;
    for (commands, words) in [
        (vec![format!("show {}", "x".repeat(996))], "1000 characters"),
        (vec![format!("show interfaces{}", " ab".repeat(76))], "240 characters"),
        ([vec!["show clock".to_owned()], vec!["x".repeat(100_000); 11]].concat(), "1048576 bytes"),
    ] {
        let arguments: Vec<&str> = ["run", "r0"].into_iter().chain(commands.iter().map(String::as_str)).collect();
        let mut ran = confined(&site, &arguments).await;
        ran.stdout = ran.stdout.replace("xx", "");
        refused(ran, words);
    }
    assert_eq!(devices[0].log().connections(), 0);
}

#[tokio::test]
async fn a_device_that_says_too_much_is_cut_off() {
    let (endless, cut) = (|line: &str| Step::Endless(line.repeat(100)), "cut at 100000 bytes");
    let cases = [
        (vec![], endless("B 10.0.0.0/8 via 192.0.2.1\n"), "truncated", cut),
        (vec![], Step::raw("x".repeat(200_000)), "truncated", cut),
        // Each of these short lines is drawn a thousand columns wide.
        (vec![], endless("\x1b[1000Cx\n"), "truncated", cut),
        (vec![endless("Authorised use only\n")], Step::Stall, "timeout", "over 1048576 bytes before its first prompt"),
    ];
    let device = |number: usize| {
        let (greeting, reply, ..) = cases[number].clone();
        Device { greeting, ..Device::new("r#", ios_answers().with("show ip route", [reply])) }
    };
    let settings = format!("{FAST}max_reply_size = 100000\nlogin_timeout = '5m'");
    let (site, _, _devices) = fleet(cases.len(), &settings, device).await;
    for (number, (.., outcome, words)) in cases.iter().enumerate() {
        let ran = confined(&site, &["run", &format!("r{number}"), "show ip route", "--json"]).await.expect(1);
        let detail = ran.column("detail").remove(0);
        assert!(ran.column("outcome") == [*outcome] && detail.contains(words), "r{number}: {detail}");
        assert!(ran.column("output")[0].len() < 10 << 20);
    }
}

#[tokio::test]
async fn cursor_movements_take_little_more_memory_than_their_bytes() {
    let moves = Step::raw("\x1b[999Cx\r\n".repeat(1_200_000));
    let device = |_| Device::new("r#", ios_answers().with("show ip route", [moves.clone()]));
    let (site, _, _devices) = fleet(1, &FAST.replace("60s", "10m"), device).await;
    let ran = confined(&site, &["run", "r0", "show ip route", "--json"]).await.expect(0);
    let output = ran.column("output").remove(0);
    assert!(output.len() < 30 << 20 && output.lines().count() == 1_200_000);
}

#[tokio::test]
async fn a_prompt_that_is_too_long_fails_the_login() {
    let device = |_| Device::new(format!("{}#", "r".repeat(2048)), ios_answers());
    let (site, _, devices) = fleet(1, &format!("{FAST}login_timeout = '2s'"), device).await;
    refused(confined(&site, &["run", "r0", "show clock"]).await, "prompt");
    assert!(!devices[0].log().commands().contains(&"show clock".to_owned()));
}

#[tokio::test]
async fn a_listing_of_contexts_without_end_is_cut_off() {
    let answers = Answers::new()
        .with("config global", [Step::SetPrompt("fw (global) # ".into())])
        .with("get system vdom-property", [Step::Endless("== [ dmz ]\nname: dmz\n".repeat(100))]);
    let (site, _, devices) = fleet(1, FAST, |_| Device::new("fw # ", answers.clone())).await;
    let inventory = format!("name,host,port,platform,context\nfw,127.0.0.1,{},fortinet,dmz\n", devices[0].port());
    site.write("inventory.csv", inventory);
    refused(confined(&site, &["run", "fw", "get system arp"]).await, "1048576 bytes");
}
