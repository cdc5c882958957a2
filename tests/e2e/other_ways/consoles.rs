//! Serial lines, in each state that one is found in.

use std::os::unix::fs::PermissionsExt;

use futures::future::join_all;
use linesman_sim::PASSWORD;

use super::serial_device::SerialDevice;
use super::{PLANT_PASSWORD, allow_telnet, expect, ser2net, show_version};
use crate::support::servers::{Server, eventually};
use crate::support::{FAST, Ran, TestSite, ios};

/// r1, with SSH on `port` and then a console.
fn site(port: u16, line: u16) -> TestSite {
    let row = format!("r1,127.0.0.1,{port},cisco_ios,ssh console:ts1:{line}");
    let site = TestSite::unpinned(&format!("name,host,port,platform,ways\n{row}\n"), "");
    site.configure(&format!("{FAST}{}", allow_telnet(&site)));
    site
}

#[tokio::test]
#[ignore = "needs ser2net and socat"]
async fn a_device_that_ssh_does_not_reach_answers_on_its_console_and_is_logged_out() {
    let device = SerialDevice::start("r1", PLANT_PASSWORD).await;
    let [server, _line] = ser2net(&device.address(), &[]).await;
    let site = site(1, server.port);
    let check = show_version(&site, "r1").await;
    expect(&check, "data", "Version 15.9(3)M");
    assert_eq!(check["detour"]["answered"]["by"], "console", "{check}");
    let record = site.run(&["evidence", "show", check["evidence"].as_str().unwrap(), "--json"]).await.expect(0).stdout;
    assert!(record.contains(r#""source":"console""#), "{record}");
    assert!(device.is_logged_out() && device.received().starts_with("\x0cplant"), "{:?}", device.received());
    assert!(!device.received().contains(PASSWORD));

    let report = site.run(&["investigate", "r1 is unreachable", "--json"]).await.expect(0).json().remove(0);
    assert_eq!(report["causes"][0]["kind"], "management-unreachable", "{report}");
    let checked = site.run(&["device", "check", "r1"]).await.expect(1).stdout;
    assert!(checked.contains(&format!("console:ts1:{}", server.port)), "{checked}");
    site.run(&["evidence", "verify"]).await.expect(0);
}

#[tokio::test]
#[ignore = "needs ser2net and socat"]
async fn a_line_that_someone_left_gets_nothing_but_the_redraw_key() {
    let left = async |(prompt, typed, told): (&str, &str, &str)| {
        let device = SerialDevice::start("r1", PLANT_PASSWORD).await;
        device.line.lock().map(|mut line| (line.prompt, line.typed) = (prompt.into(), typed.into())).unwrap();
        let [server, _line] = ser2net(&device.address(), &[]).await;
        expect(&show_version(&site(1, server.port), "r1").await, "unreachable", told);
        assert_eq!(device.received(), "\x0c", "{prompt}{typed}");
    };
    let states = [
        ("r1(config-if)#", "", "configuration mode"),
        ("r1(config)#", "no router bgp 65000", "configuration mode"),
        ("r1#", "reload", "someone's session"),
        ("r1#", "", "someone's session"),
        ("r1#", "reload Username: ", "no Enter was sent"),
        ("Proceed with reload? [confirm]", "", "waits for an answer"),
        ("Username: ", "admin", "No Enter was sent"),
        ("Password: ", "", "Enter was sent"),
        (" --More-- ", "", "pager"),
        ("rommon 1 > ", "", "boot loader"),
        ("", "", "prints log lines"),
    ];
    join_all(states.map(left)).await;
}

#[tokio::test]
#[ignore = "needs ser2net and socat"]
async fn a_line_that_leads_to_another_device_gets_no_command() {
    let device = SerialDevice::start("r10", PLANT_PASSWORD).await;
    let [server, _line] = ser2net(&device.address(), &[]).await;
    expect(&show_version(&site(1, server.port), "r1").await, "unreachable", "which is not r1");
    eventually("it is logged out", async || device.is_logged_out().then_some(())).await;
    assert_eq!(device.line.lock().unwrap().commands, ["exit"]);
}

#[tokio::test]
#[ignore = "needs ser2net and socat"]
async fn a_refused_credential_a_changed_key_and_scheduled_work_never_fall_through() {
    let (device, r1, other) = (SerialDevice::start("r1", PLANT_PASSWORD).await, ios("r1").await, ios("r1").await);
    let [server, _line] = ser2net(&device.address(), &[]).await;
    let site = site(r1.port(), server.port);
    site.run(&["device", "trust", "r1", "--yes"]).await.expect(0);
    let mut wrong = site.command(&["run", "r1", "show version", "--json"]);
    expect(&Ran::of(wrong.env("NOC_PASSWORD", "wrong")).await.json()[0], "auth-failed", "");
    site.write(
        "state/known_hosts",
        other.known_hosts_line().replace(&other.port().to_string(), &r1.port().to_string()),
    );
    expect(&show_version(&site, "r1").await, "host-key-mismatch", "");

    let site = self::site(1, server.port);
    site.configure(&format!("{FAST}{}[sources.snapshots]\n", allow_telnet(&site)));
    let service = site.serve().await;
    eventually("the snapshot fails", async || service.log().contains("no whole snapshot").then_some(())).await;
    assert_eq!(device.received(), "");
}

#[tokio::test]
#[ignore = "needs OpenSSH and socat"]
async fn a_line_behind_an_ssh_server_is_pinned_and_has_an_account_of_its_own() {
    let (device, site) = (SerialDevice::start("r1", PASSWORD).await, TestSite::empty());
    let (dir, user) = (site.dir().display(), std::process::Command::new("id").arg("-un").output().unwrap().stdout);
    for key in ["host", "user"] {
        let mut keygen = std::process::Command::new("ssh-keygen");
        assert!(
            keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(site.dir().join(key)).status().unwrap().success()
        );
    }
    // As root, sshd insists on this folder, which its service would have made.
    let _ = std::fs::create_dir_all("/run/sshd");
    let config = format!(
        "ListenAddress 127.0.0.1:{{port}}\nHostKey {dir}/host\nAuthorizedKeysFile {dir}/user.pub\nUsePAM no\nStrictModes no\n\
         PidFile none\nPrintMotd no\nPrintLastLog no\nForceCommand exec socat -,rawer {}\n",
        device.address()
    );
    let server =
        Server::spawn("/usr/sbin/sshd", &[("config", &config)], &["-D", "-e", "-f", "{dir}/config"]).bound().await;
    std::fs::set_permissions(site.dir().join("user"), PermissionsExt::from_mode(0o600)).unwrap();
    site.write(
        "inventory.csv",
        format!("name,host,platform,ways\nr1,127.0.0.1,cisco_ios,console:ts1:{}\n", server.port),
    );
    site.configure(&format!(
        "{FAST}[credentials.ts]\nusername = {:?}\nkey = {{ file = 'user' }}\n[consoles.ts1]\nhost = '127.0.0.1'\ncredential = 'ts'\n",
        String::from_utf8(user).unwrap().trim()
    ));
    expect(&show_version(&site, "r1").await, "host-key-mismatch", "device trust");
    site.run(&["device", "trust", "r1", "--yes"]).await.expect(0);
    expect(&show_version(&site, "r1").await, "data", "Version 15.9(3)M");
    assert!(device.is_logged_out());
}

#[tokio::test]
#[ignore = "needs ser2net and socat"]
async fn someone_who_joins_the_session_keeps_what_they_typed() {
    let device = SerialDevice::start("r1", PLANT_PASSWORD).await;
    device.line.lock().unwrap().intruder = "reload ".into();
    let [server, _line] = ser2net(&device.address(), &[]).await;
    let check = show_version(&site(1, server.port), "r1").await;
    assert!(check["outcome"] != "data" && check["detail"].as_str().unwrap().contains("r1#reload"), "{check}");
    assert!(device.received().trim_end().ends_with("show version"), "{:?}", device.received());
    assert_eq!(device.line.lock().unwrap().typed, "reload ");
}

#[tokio::test]
async fn a_greeting_that_the_server_replays_is_not_believed() {
    use tokio::io::{AsyncWriteExt, copy_bidirectional};
    use tokio::net::{TcpListener, TcpStream};
    let replayed = async |greeting: &'static str| {
        let (device, server) =
            (SerialDevice::start("r1", PLANT_PASSWORD).await, TcpListener::bind("127.0.0.1:0").await.unwrap());
        device.line.lock().map(|mut line| (line.prompt, line.typed) = ("r1#".into(), "reload".into())).unwrap();
        let (site, port) = (site(1, server.local_addr().unwrap().port()), device.port);
        tokio::spawn(async move {
            let (mut client, _) = server.accept().await.unwrap();
            client.write_all(greeting.as_bytes()).await.unwrap();
            copy_bidirectional(&mut client, &mut TcpStream::connect(("127.0.0.1", port)).await.unwrap()).await
        });
        expect(&show_version(&site, "r1").await, "unreachable", "someone's session");
        assert_eq!(device.received(), "\x0c");
    };
    join_all(["Press RETURN to get started.\r\n", "Username: "].map(replayed)).await;
}

#[tokio::test]
#[ignore = "needs ser2net and socat"]
async fn a_dead_line_is_reported_as_silent() {
    let [server, line] = ser2net("EXEC:dd of=typed bs=1", &[]).await;
    expect(&show_version(&site(1, server.port), "r1").await, "unreachable", "showed nothing");
    assert_eq!(std::fs::read(line.dir().join("typed")).unwrap(), b"\x0c");
}
