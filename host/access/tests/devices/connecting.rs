//! Algorithms, host keys, authentication, jump hosts and channels.

use std::time::Duration;

use linesman_access::ssh::known_hosts::{self, KnownHosts};
use linesman_access::ssh::{Connection, Endpoint, HostKey, Login, OpenError, scan_host_key};
use linesman_access::terminal::{End, LoginError, Secret};
use linesman_core::Outcome;
use linesman_core::description::TerminalRules;
use linesman_core::description::terminal::SessionMode;
use linesman_sim::{Account, Algorithms, Device, Method, PASSWORD, Step, USERNAME};
use tokio::io::AsyncWriteExt;

use crate::support::*;

fn challenging(rounds: &[&[&str]]) -> Device {
    let challenges = rounds.iter().map(|round| round.iter().map(|question| question.to_string()).collect()).collect();
    Device {
        account: Account { methods: vec![Method::KeyboardInteractive], challenges, ..Account::default() },
        ..router("row")
    }
}

fn jump_host() -> Device {
    Device { forwards: true, ..router("") }.with_login("hop", "hop secret")
}

fn hop_login() -> Login {
    Login::with_password("hop", "hop secret")
}

#[tokio::test]
async fn nist_curves_and_aes_128_gcm_need_no_opt_in() {
    let algorithms =
        Algorithms { key_exchange: vec!["ecdh-sha2-nistp256"], ciphers: vec!["aes128-gcm@openssh.com"], macs: vec![] };
    expect(Device { algorithms, ..router("row") }, "row").await;
}

#[tokio::test]
async fn old_algorithms_need_the_setting_that_the_error_names() {
    let offers = [
        (
            "diffie-hellman-group14-sha1",
            Algorithms { key_exchange: vec!["diffie-hellman-group14-sha1"], ..Algorithms::default() },
        ),
        ("aes128-cbc", Algorithms { ciphers: vec!["aes128-cbc"], ..Algorithms::default() }),
        ("hmac-sha1", Algorithms { ciphers: vec!["aes128-ctr"], macs: vec!["hmac-sha1"], ..Algorithms::default() }),
    ];
    for (name, algorithms) in offers {
        let (device, error) = fail("cisco_ios", Device { algorithms, ..router("row") }).await;
        let message = error.to_string();
        assert!(message.contains(&format!("the device offers {name}; Linesman offers ")), "{message}");
        assert!(message.contains("`old_algorithms = true`"), "{message}");
        let opted_in = Endpoint { old_algorithms: true, ..endpoint(&device) };
        Client::open(&opted_in, gate("cisco_ios"), &login(), None).await.unwrap().expect("row").await;
    }
}

#[tokio::test]
async fn a_changed_host_key_gets_no_password() {
    let device = router("row").start().await.unwrap();
    let mut pinned = endpoint(&device);
    device.change_host_key();
    let new_key: HostKey = device.host_key().parse().unwrap();
    let error = Connection::open(&pinned, &login(), None, None).await.err().unwrap();
    assert_eq!(error, OpenError::HostKeyMismatch { presented: new_key.clone() });
    assert_eq!(scan_host_key(&pinned, None).await.unwrap(), new_key);
    assert_closed(&device).await;
    assert_eq!((device.log().passwords().len(), device.log().logins()), (0, 0));

    pinned.pins.push(new_key);
    Client::open(&pinned, gate("cisco_ios"), &login(), None).await.unwrap().expect("row").await;
}

#[tokio::test]
async fn a_wrong_password_is_sent_once_though_two_methods_take_it() {
    let (device, error) = fail_as("cisco_ios", router(""), &Login::with_password(USERNAME, "wrong")).await;
    assert_eq!((error.refused(), device.log().passwords()), (Some(Secret::Ssh), vec!["wrong".into()]));
}

#[tokio::test]
async fn keyboard_interactive_rounds_are_answered() {
    let (device, _) = expect(challenging(&[&[], &["Username: ", "TACACS password for noc: "], &[]]), "row").await;
    assert_eq!(device.log().passwords(), [USERNAME, PASSWORD]);
}

#[tokio::test]
async fn the_password_goes_once_and_only_to_a_password_challenge() {
    let code = LoginError::Question { asked: "One-time password:".into() };
    let cases: [(&[&[&str]], LoginError, usize); 3] = [
        (&[&["Password: "], &["Password: "]], LoginError::Refused(Secret::Ssh), 1),
        (&[&["Password: "], &["New password: "]], LoginError::PasswordExpired, 1),
        (&[&["One-time password: "]], code, 0),
    ];
    for (rounds, expected, sent) in cases {
        let (device, error) = fail("arista_eos", challenging(rounds)).await;
        assert_eq!((error, device.log().passwords().len()), (expected.into(), sent));
    }
}

#[tokio::test]
async fn a_device_that_takes_only_keys_gets_no_password() {
    let account = Account { methods: vec![Method::PublicKey], ..Account::default() };
    let (device, error) = fail("cisco_ios", Device { account, ..router("") }).await;
    assert_eq!((error, device.log().passwords().len()), (OpenError::NoUsableMethod { offered: "publickey".into() }, 0));
}

#[tokio::test]
async fn a_slow_aaa_server_is_not_a_wrong_password() {
    let slow = |delay| Device { account: Account { delay, ..Account::default() }, ..router("row") };
    expect(slow(Duration::from_secs(2)), "row").await;

    let device = slow(10 * MINUTE).start().await.unwrap();
    let impatient = Endpoint { login_timeout: Duration::from_millis(300), ..endpoint(&device) };
    let error = Connection::open(&impatient, &login(), None, None).await.err().unwrap();
    assert_eq!((&error, error.refused(), error.outcome()), (&OpenError::AuthTimedOut, None, Outcome::Timeout));
    assert_closed(&device).await;
}

#[tokio::test]
async fn a_port_that_is_silent_or_not_ssh_is_unreachable() {
    let device = Device { handshake_delay: 10 * MINUTE, ..router("") }.start().await.unwrap();
    let silent = Endpoint { connect_timeout: Duration::from_millis(300), ..endpoint(&device) };
    assert!(matches!(scan_host_key(&silent, None).await, Err(OpenError::Unreachable(_))));

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let other = Endpoint::new("127.0.0.1", listener.local_addr().unwrap().port(), vec![]);
    let serve = async { listener.accept().await.unwrap().0.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").await };
    assert!(matches!(tokio::join!(scan_host_key(&other, None), serve).0, Err(OpenError::Unreachable(_))));
}

#[tokio::test]
#[ignore = "needs IPv6 on loopback"]
async fn ipv6_works() {
    expect(Device { ipv6: true, ..router("row") }, "row").await;
}

#[tokio::test]
async fn devices_share_a_chain_of_jump_hosts() {
    let (outer, inner) = (jump_host().start().await.unwrap(), jump_host().start().await.unwrap());
    let first = Connection::open(&endpoint(&outer), &hop_login(), None, None).await.unwrap();
    let second = Connection::open(&endpoint(&inner), &hop_login(), None, Some(&first)).await.unwrap();
    // Nobody reads this device's log lines, which must not hold up its neighbour.
    let chatter = Step::AfterPrompt(format!("\r\n{LOG_LINE}").repeat(400).into());
    let noisy = Device { split: linesman_sim::Split::Every(64), ..router([chatter]) }.start().await.unwrap();
    let quiet = router(table(2000)).start().await.unwrap();
    let mut idle = Client::open(&endpoint(&noisy), gate("cisco_ios"), &login(), Some(&second)).await.unwrap();
    idle.run(COMMAND).await;
    let mut busy = Client::open(&endpoint(&quiet), gate("cisco_ios"), &login(), Some(&second)).await.unwrap();
    busy.expect(&table(2000)).await;
    assert_eq!((outer.log().connections(), inner.log().connections()), (1, 1));
    assert_eq!(inner.log().passwords(), ["hop secret"]);

    drop(idle);
    assert_closed(&noisy).await;
    busy.expect(&table(2000)).await;
    drop(outer);
    assert_eq!(busy.run(COMMAND).await.end, End::Disconnected);
    assert_eq!(scan_host_key(&endpoint(&quiet), Some(&second)).await, Err(OpenError::JumpLost));
}

#[tokio::test]
async fn a_jump_host_that_will_not_forward_says_so() {
    let (jump, device) = (router("").start().await.unwrap(), router("").start().await.unwrap());
    let via = Connection::open(&endpoint(&jump), &login(), None, None).await.unwrap();
    let error = scan_host_key(&endpoint(&device), Some(&via)).await.unwrap_err();
    assert!(error.to_string().contains("does not allow forwarding"), "{error}");
}

#[tokio::test]
async fn a_device_with_one_exec_for_each_connection_works_in_a_terminal() {
    expect(Device { exec_channels: 1, ..router("row") }, "row").await;
}

#[tokio::test]
async fn exec_mode_is_whole_only_with_an_exit_status() {
    let open = async |device: Device| {
        let device = device.start().await.unwrap();
        let gate = gate_with(TerminalRules { mode: SessionMode::Exec, ..TerminalRules::default() });
        (Client::open(&endpoint(&device), gate, &login(), None).await.unwrap(), device)
    };
    let (mut client, _device) = open(Device { exec_channels: 2, accepts_shell: false, ..router(table(3)) }).await;
    client.expect(&table(3)).await;
    let third = client.run(COMMAND).await;
    assert_eq!((third.end, third.entered), (End::Disconnected, false));

    let (mut client, _device) = open(router([Step::text("one"), Step::HangUp])).await;
    let cut = client.run(COMMAND).await;
    assert_eq!((cut.end, cut.text.as_str()), (End::Disconnected, "one"));
}

#[tokio::test]
async fn known_hosts_files_give_each_host_its_keys() {
    let mut keys: Vec<HostKey> = Vec::new();
    for _ in 0..3 {
        keys.push(router("").start().await.unwrap().host_key().parse().unwrap());
    }
    let [one, two, revoked] = keys.try_into().unwrap();
    let text = format!(
        "# comment\n\nR1.example,2001:db8::1 {one} a comment\r\n{}\n*.example,!r2.example {two}\nr1.example {revoked}\n\
         @revoked * {revoked}\n@cert-authority * {one}\nr3 ssh-ed25519 damaged\n|1|damaged {one}\n",
        known_hosts::line("r2.example", 2222, &one)
    );
    let known = KnownHosts::parse(&text);
    assert_eq!(known.keys_for("r1.EXAMPLE", 22), [one.clone(), two]);
    assert_eq!(known.keys_for("2001:db8::1", 22), known.keys_for("r2.example", 2222));
    assert_eq!(known.keys_for("r2.example", 2222), [one]);
    assert_eq!(known.keys_for("r2.example", 22), []);
    assert_eq!(known.skipped.iter().map(|(line, _)| *line).collect::<Vec<_>>(), [8, 9, 10]);
}
