//! Limits and the stop switch, as the devices see them.

use std::time::Duration;

use futures::future::join_all;
use linesman_sim::{Device, EventKind, Step};

use crate::support::{FAST, Ran, fleet, ios_answers, plain_ios};

const SECOND: Duration = Duration::from_secs(1);

#[tokio::test]
async fn limits_hold_across_processes_that_overlap_or_follow() {
    let limits =
        "[limits]\nsessions = 3\nlogins_per_second = 6\ncommands_per_second = 12\ncommands_per_second_per_device = 2";
    let (site, fleet, devices) = fleet(6, limits, plain_ios).await;
    let run = async || site.run(&["run", "*", "show version", "show clock", "--json"]).await.expect(0);
    let mut runs = join_all([run(), run(), run()]).await;
    runs.push(run().await);
    assert!(runs.iter().all(|ran| ran.column("outcome") == ["data"; 12]));

    assert!(fleet.log().peak_connections() <= 3);
    assert!(fleet.log().peak_logins(SECOND) <= 6);
    assert!(fleet.log().peak_commands(SECOND) <= 12);
    for device in &devices {
        assert_eq!((device.log().commands().len(), device.log().peak_connections()), (8, 1));
        assert!(device.log().peak_commands(SECOND) <= 2);
    }
}

#[tokio::test]
async fn a_group_has_limits_of_its_own() {
    let group = format!("{FAST}[[groups]]\nname = \"old\"\ndevices = [\"r*\"]\nsessions = 1\ncommands_per_second = 3");
    let (site, fleet, _devices) = fleet(4, &group, plain_ios).await;
    site.run(&["run", "*", "show version", "show clock"]).await.expect(0);
    assert_eq!((fleet.log().peak_connections(), fleet.log().logins()), (1, 4));
    assert!(fleet.log().peak_commands(SECOND) <= 3);
}

#[tokio::test]
async fn a_long_run_shares_its_only_session_with_a_short_one() {
    let (site, fleet, _devices) = fleet(2, "[limits]\nsessions = 1", plain_ios).await;
    let mut long =
        site.command(&["run", "r0"]).args(["show clock"; 2000]).stdout(std::process::Stdio::null()).spawn().unwrap();
    assert!(fleet.log().eventually(|log| !log.commands().is_empty()).await);
    site.run(&["run", "r1", "show version"]).await.expect(0);
    assert!(fleet.log().commands().len() < 2000 && long.try_wait().unwrap().is_none());
    assert_eq!(fleet.log().peak_connections(), 1);
}

#[tokio::test]
async fn stop_closes_every_connection_and_holds_until_start() {
    let stalls =
        |_| Device::new("r#", ios_answers().with("show ip route", [Step::text("Codes: L - local"), Step::Stall]));
    let (site, fleet, _devices) = fleet(3, "[limits]\ncommand_timeout = \"10m\"", stalls).await;
    let running = site.command(&["run", "*", "show ip route", "show version", "--json"]).spawn().unwrap();
    assert!(fleet.log().eventually(|log| log.commands().len() == 3).await);
    site.run(&["stop", "--reason", "change freeze"]).await.expect(0);

    let mut outcomes = Ran::ended(running).await.expect(1).column("outcome");
    outcomes.sort();
    assert_eq!(outcomes, [["disconnected"; 3], ["refused"; 3]].concat());
    assert!(fleet.log().eventually(|log| log.open_connections() == 0).await);

    let refused = site.run(&["run", "r0", "show version", "--json"]).await.expect(1);
    assert!(refused.column("detail")[0].contains("change freeze"));
    site.run(&["device", "trust", "r0", "--replace", "--yes"]).await.expect(1);
    site.run(&["device", "check", "r0"]).await.expect(1);
    assert_eq!((fleet.log().connections(), fleet.log().commands().len()), (3, 3));

    site.run(&["start"]).await.expect(0);
    site.run(&["run", "r0", "show version"]).await.expect(0);
}

/// A guest is killed while its device is in one phase. With one session for the site, the next command shows that the
/// slot came back.
#[tokio::test]
async fn cancelling_in_each_phase_frees_the_slot_and_closes_the_connection() {
    const NEVER: Duration = Duration::from_secs(3600);
    type Phase = (fn(&mut Device), fn(&EventKind) -> bool);
    let phases: [Phase; 6] = [
        (|device| device.handshake_delay = NEVER, |event| *event == EventKind::Connected),
        (|device| device.account.delay = NEVER, |event| matches!(event, EventKind::Password(_))),
        (|device| device.greeting = vec![Step::Stall], |event| matches!(event, EventKind::LoggedIn { .. })),
        (
            |device| device.echo = linesman_sim::Echo::Delayed(NEVER),
            |event| matches!(event, EventKind::Bytes(bytes) if bytes.starts_with(b"show")),
        ),
        (
            |device| {
                device.cli = std::sync::Arc::new(ios_answers().with("show version", [Step::text("Cisco"), Step::Stall]))
            },
            |event| matches!(event, EventKind::Command(_)),
        ),
        (
            |device| {
                device.pager = Some(linesman_sim::Pager::every(2));
                device.cli =
                    std::sync::Arc::new(ios_answers().with("show version", [Step::text("a\nb\nc\nd\ne"), Step::Stall]));
            },
            |event| matches!(event, EventKind::Command(_)),
        ),
    ];
    let settings = "[limits]\nsessions = 2\nconnect_timeout = \"1h\"\nlogin_timeout = \"1h\"\ncommand_timeout = \"1h\"";
    let (site, _, devices) = fleet(phases.len() + 2, settings, plain_ios).await;

    // The owner stalls on a device of its own, which leaves one session for the guests.
    let (anchor, sound) = (phases.len(), phases.len() + 1);
    devices[anchor].reconfigure(phases[4].0);
    let _owner = site.command(&["run", &format!("r{anchor}"), "show version"]).spawn().unwrap();
    assert!(devices[anchor].log().eventually(|log| !log.commands().is_empty()).await);

    for (number, (stall, reached)) in phases.into_iter().enumerate() {
        devices[number].reconfigure(stall);
        let log = devices[number].log();
        let mut guest = site.command(&["run", &format!("r{number}"), "show version"]).spawn().unwrap();
        assert!(log.eventually(|log| log.events().iter().any(|event| reached(&event.kind))).await, "phase {number}");
        guest.kill().await.unwrap();
        assert!(log.eventually(|log| log.open_connections() == 0).await, "phase {number}");
        site.run(&["run", &format!("r{sound}"), "show version"]).await.expect(0);
    }
    let cut = site.run(&["evidence", "list", "--device", "r4", "--json"]).await.expect(0);
    assert_eq!(
        cut.column("outcome").last().unwrap(),
        "disconnected",
        "a sent command is recorded although nobody waits"
    );
}
