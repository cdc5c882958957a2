//! A wrong password must not lock the shared account.

use std::time::Duration;

use linesman_sim::{Device, Enable, Fleet, Step};

use crate::support::{FAST, Ran, TestSite, fleet, plain_ios};

async fn run_all(site: &TestSite, password: &str) -> Ran {
    Ran::of(site.command(&["run", "*", "show version", "show clock", "--json"]).env("NOC_PASSWORD", password)).await
}

fn tries(fleet: &Fleet, password: &str) -> usize {
    fleet.log().passwords().iter().filter(|tried| *tried == password).count()
}

#[tokio::test]
async fn a_wrong_password_is_tried_once_for_the_fleet_and_across_restarts() {
    let (site, fleet, _devices) = fleet(12, FAST, plain_ios).await;
    for _ in 0..2 {
        let ran = run_all(&site, "Wr0ng-one").await.expect(1);
        assert_eq!(ran.column("outcome"), ["auth-failed"; 24]);
        assert!(!ran.stdout.contains("Wr0ng-one") && ran.stdout.contains("linesman credential reset default"));
    }
    assert_eq!(tries(&fleet, "Wr0ng-one"), 1);

    let listed = Ran::of(site.command(&["credential", "list", "--json"]).env("NOC_PASSWORD", "Wr0ng-one")).await;
    assert_eq!(listed.column("state"), ["blocked"]);
    site.run(&["credential", "reset", "default"]).await.expect(0);
    run_all(&site, "Wr0ng-one").await.expect(1);
    assert_eq!(tries(&fleet, "Wr0ng-one"), 2);

    run_all(&site, "secret").await.expect(0);
}

#[tokio::test]
async fn a_device_that_lets_anyone_in_does_not_prove_a_password() {
    let (site, fleet, devices) = fleet(6, FAST, plain_ios).await;
    devices[0].reconfigure(|device| device.account.methods.clear());
    Ran::of(site.command(&["run", "r0", "show version"]).env("NOC_PASSWORD", "Wr0ng-one")).await.expect(0);
    run_all(&site, "Wr0ng-one").await.expect(1);
    assert_eq!(tries(&fleet, "Wr0ng-one"), 1);
}

#[tokio::test]
async fn one_odd_device_is_set_aside_and_a_changed_account_is_tried_twice() {
    let (site, fleet, devices) = fleet(8, FAST, plain_ios).await;
    site.run(&["run", "r0", "show version"]).await.expect(0);
    devices[3].reconfigure(|device| device.account.password = "local-only".into());
    for _ in 0..2 {
        let lines = run_all(&site, "secret").await.expect(1).json();
        assert!(
            lines.iter().all(|line| line["outcome"] == if line["device"] == "r3" { "auth-failed" } else { "data" })
        );
    }
    assert_eq!(devices[3].log().passwords().len(), 1);

    let before = tries(&fleet, "secret");
    devices.iter().for_each(|device| device.reconfigure(|device| device.account.password = "rotated".into()));
    assert_eq!(run_all(&site, "secret").await.column("outcome"), ["auth-failed"; 16]);
    assert_eq!(tries(&fleet, "secret") - before, 2);
}

#[tokio::test]
async fn a_slow_aaa_server_is_not_a_wrong_password() {
    let (site, _, devices) = fleet(1, "[limits]\nlogin_timeout = \"1s\"", plain_ios).await;
    devices[0].reconfigure(|device| device.account.delay = Duration::from_secs(3600));
    assert_eq!(run_all(&site, "secret").await.column("outcome"), ["timeout"; 2]);
    assert_eq!(devices[0].log().connections(), 1);

    devices[0].reconfigure(|device| device.account.delay = Duration::from_millis(1500));
    site.configure(FAST);
    run_all(&site, "secret").await.expect(0);
}

#[tokio::test]
async fn a_wrong_enable_secret_is_tried_once_too() {
    let unprivileged = |number| {
        let mut device = plain_ios(number);
        device.enable =
            Some(Enable { question: "Password: ".into(), secret: "right".into(), prompt: device.prompt.clone() });
        device.prompt = format!("r{number}>");
        device
    };
    let (site, fleet, _devices) = fleet(5, &format!("enable = {{ file = \"enable\" }}\n{FAST}"), unprivileged).await;
    site.write("enable", "mistyped\n");
    assert_eq!(run_all(&site, "secret").await.column("outcome"), ["auth-failed"; 10]);
    assert_eq!(fleet.log().replies(), ["mistyped"]);
    site.write("enable", "right\r\n");
    run_all(&site, "secret").await.expect(0);
}

#[tokio::test]
async fn silent_devices_do_not_hold_up_an_unproven_credential() {
    let silent = |number| {
        let mut device = plain_ios(number);
        device.handshake_delay = Duration::from_secs(if number < 2 { 3600 } else { 0 });
        device
    };
    let (site, fleet, _devices) = fleet(3, "[limits]\nconnect_timeout = \"1h\"", silent).await;
    let _running = site.command(&["run", "*", "show version"]).spawn().unwrap();
    assert!(fleet.log().eventually(|log| log.commands() == ["show version"]).await);
}

#[tokio::test]
async fn a_proven_password_that_stops_working_fails_three_times_at_most() {
    let slow_to_refuse = |device: &mut Device| {
        device.account.password = "rotated".into();
        device.account.delay = Duration::from_secs(2);
    };
    let expired =
        |device: &mut Device| device.greeting = vec![Step::Ask("Your password has expired.\r\nNew password: ".into())];
    for change in [slow_to_refuse as fn(&mut Device), expired] {
        let (site, fleet, devices) = fleet(30, FAST, plain_ios).await;
        let _service = site.serve().await;
        site.run(&["run", "r0", "show version"]).await.expect(0);
        devices.iter().for_each(|device| device.reconfigure(change));
        run_all(&site, "secret").await.expect(1);
        assert!((3..=4).contains(&tries(&fleet, "secret")), "{}", tries(&fleet, "secret"));
    }
}

#[tokio::test]
async fn logins_that_need_no_enable_secret_do_not_vouch_for_it() {
    let mixed = |number| {
        let mut device = plain_ios(number);
        if number % 3 == 2 {
            let prompt = std::mem::replace(&mut device.prompt, format!("r{number}>"));
            device.enable = Some(Enable { question: "Password: ".into(), secret: "right".into(), prompt });
        }
        device
    };
    let (site, fleet, _devices) = fleet(36, &format!("enable = {{ file = 'enable' }}\n{FAST}"), mixed).await;
    site.write("enable", "mistyped");
    site.run(&["run", "r0", "show version"]).await.expect(0);
    run_all(&site, "secret").await.expect(1);
    assert!((2..=3).contains(&fleet.log().replies().len()), "{:?}", fleet.log().replies());
}
