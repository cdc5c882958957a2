//! 500 devices, a fifth of them misbehaving.

use std::time::Duration;

use linesman_sim::{Answer, Answers, Device, Echo, Pager, Split, Step};

use crate::support::fleet;

const DEVICES: usize = 500;
const COMMANDS: [&str; 3] = ["show version", "show ip route", "show ip interface brief"];
const SECOND: Duration = Duration::from_secs(1);

/// Different for each device and command, so that a shifted or borrowed reply shows.
fn truth(number: usize, command: usize) -> String {
    (0..8).map(|line| format!("Vlan{number}  10.{command}.{line}.1  up  up\n")).collect()
}

/// The device, and the outcome of each command where it is not `data`.
fn device(number: usize) -> (Device, [&'static str; 3]) {
    let prompt = format!("r{number}#");
    let with_route = |answer: Answer| {
        let sound =
            (0..3).fold(Answers::new(), |answers, command| answers.with(COMMANDS[command], truth(number, command)));
        Device::new(&prompt, sound.with(COMMANDS[1], answer))
    };
    let route = truth(number, 1);
    let (head, tail) = route.split_at(route.len() / 2);
    let (mut device, mut outcomes) = (with_route(route.clone().into()), ["data"; 3]);
    if !number.is_multiple_of(5) {
        return (device, outcomes);
    }
    let pause = Step::Pause(Duration::from_millis(300));
    match number / 5 % 12 {
        0 => device.pager = Some(Pager::every(3)),
        1 => device.split = Split::Random(number as u64),
        2 => device.echo = Echo::Scrolled(12),
        3 => device.greeting = vec![Step::text("########\n# core #\n########")],
        4 => device = with_route([Step::text(head), pause, Step::text(tail)].into()),
        5 => {
            let log_line = Step::text("\n*Dec 25 03:14:07.001: %LINK-3-UPDOWN: Interface Gi0/1, changed state to down");
            device = with_route([Step::text(head), log_line, Step::text(tail)].into());
        }
        6 => (device, outcomes[1]) = (with_route([Step::text(head), Step::HangUp].into()), "disconnected"),
        7 => (device, outcomes[1]) = (with_route([Step::Endless(route.clone())].into()), "truncated"),
        8 => (device, outcomes[1]) = (with_route("Command authorization failed.".into()), "rejected"),
        9 => (device, outcomes[1]) = (with_route([Step::text(head), Step::Stall].into()), "timeout"),
        10 => (device.accepts_shell, outcomes) = (false, ["unreachable"; 3]),
        _ => outcomes = ["host-key-mismatch"; 3],
    }
    (device, outcomes)
}

#[tokio::test(flavor = "multi_thread")]
async fn five_hundred_devices_give_no_wrong_result_and_see_no_limit_exceeded() {
    let limits = "[limits]\nsessions = 32\nlogins_per_second = 40\ncommands_per_second = 100\n\
                  commands_per_second_per_device = 2\nconnect_timeout = \"2m\"\nlogin_timeout = \"2m\"\n\
                  command_timeout = \"30s\"\nmax_reply_size = 30000";
    let (site, fleet, devices) = fleet(DEVICES, limits, |number| device(number).0).await;
    let rekeyed = |number: &usize| device(*number).1[0] == "host-key-mismatch";
    (0..DEVICES).filter(rekeyed).for_each(|number| devices[number].change_host_key());

    let lines = site.run(&[&["run", "*", "--json"][..], &COMMANDS].concat()).await.expect(1).json();
    assert_eq!(lines.len(), DEVICES * COMMANDS.len());
    for (number, running) in devices.iter().enumerate() {
        let name = format!("r{number}");
        for (command, line) in lines.iter().filter(|line| line["device"] == name.as_str()).enumerate() {
            assert_eq!(line["outcome"], device(number).1[command], "{line}");
            if line["outcome"] == "data" {
                let rows: Vec<_> = line["output"].as_str().unwrap().lines().filter(|row| !row.is_empty()).collect();
                assert_eq!(rows, truth(number, command).lines().collect::<Vec<_>>(), "{line}");
            }
        }
        assert!(running.log().peak_connections() <= 1 && running.log().peak_commands(SECOND) <= 2, "{name}");
    }
    let log = fleet.log();
    let peaks = (log.peak_connections(), log.peak_logins(SECOND), log.peak_commands(SECOND));
    assert!(peaks.0 <= 32 && peaks.1 <= 40 && peaks.2 <= 100, "{peaks:?}");
    site.run(&["evidence", "verify"]).await.expect(0);
}
