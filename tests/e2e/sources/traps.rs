//! Traps and informs, as net-snmp's tools send them.

use std::os::unix::fs::PermissionsExt;

use tokio::net::UdpSocket;
use tokio::process::Command;

use super::{ask, expect, once_it_shows};
use crate::support::TestSite;
use crate::support::servers::{eventually, free_port};

pub const LINK_DOWN: &str = "1.3.6.1.6.3.1.1.5.3";
const CIPHERS: [(&str, &str, &str); 4] = [
    ("sha", "aes", "-a SHA -x AES"),
    ("md5", "des", "-a MD5 -x DES"),
    ("sha256", "aes256", "-a SHA-256 -x AES-256"),
    ("sha", "aes256", "-a SHA -x AES-256-C"),
];

/// `[sources.traps]` with the community `c0mmunity`. `more` are further keys.
pub fn receiver(site: &TestSite, port: u16, more: &str) -> String {
    for (name, secret) in [("community", "c0mmunity"), ("auth", "auth-secret"), ("privacy", "privacy-secret")] {
        std::fs::set_permissions(site.write(name, secret), PermissionsExt::from_mode(0o600)).unwrap();
    }
    format!(
        "[sources.traps]\nudp = '127.0.0.1:{port}'\n{more}\n[[sources.traps.accounts]]\ncommunity = {{ file = 'community' }}\n"
    )
}

/// Whether the tool succeeded, which for an inform means that it was answered.
pub async fn notify(site: &TestSite, tool_and_options: &str, port: u16, trap: &str) -> bool {
    let mut words = tool_and_options.split(' ');
    let mut command = Command::new(words.next().unwrap());
    command.env("MIBS", "").env("SNMP_PERSISTENT_DIR", site.dir().join("net-snmp")).args(words);
    command.arg(format!("127.0.0.1:{port}")).args(trap.split(' ')).output().await.unwrap().status.success()
}

fn link(name: &str) -> String {
    format!("100 {LINK_DOWN} 1.3.6.1.2.1.2.2.1.1.7 i 7 1.3.6.1.2.1.31.1.1.1.1.7 s {name}")
}

#[tokio::test]
#[ignore = "needs net-snmp's tools"]
async fn traps_and_informs_of_each_version_are_stored_and_answered() {
    let (site, port) = (super::site(""), free_port());
    let user = |(number, (auth, privacy, _)): (usize, &(&str, &str, &str))| {
        format!(
            "[[sources.traps.accounts]]\nusername = 'u{number}'\nauth = '{auth}'\nauth_password = {{ file = 'auth' }}\n\
             privacy = '{privacy}'\nprivacy_password = {{ file = 'privacy' }}\n"
        )
    };
    site.configure(&(receiver(&site, port, "") + &CIPHERS.iter().enumerate().map(user).collect::<String>()));
    let _service = site.serve().await;
    let secured = |(number, (.., options)): (usize, &(&str, &str, &str))| {
        format!("-v3 -l authPriv -u u{number} -A auth-secret -X privacy-secret {options}")
    };
    let senders = ["-v2c -c c0mmunity".to_owned()].into_iter().chain(CIPHERS.iter().enumerate().map(secured));
    for (number, options) in senders.enumerate() {
        for (slot, tool) in ["snmptrap", "snmpinform"].into_iter().enumerate() {
            let name = format!("Gi{slot}/{number}");
            assert!(notify(&site, &format!("{tool} {options}"), port, &link(&name)).await, "{tool} {options}");
            let line =
                once_it_shows(&site, &["traps", &name], &format!("| linkDown: interface {name} is down (ifIndex 7)"))
                    .await;
            assert!(line.contains(" r1 count=1 |"), "{line}");
        }
    }
    let peer = "1.3.6.1.2.1.15.3.1";
    for (options, trap, line) in [
        (
            "-v1",
            "1.3.6.1.4.1.8072 127.0.0.1 3 0 100 1.3.6.1.2.1.2.2.1.1.9 i 9".to_owned(),
            "linkUp: interface ifIndex.9 is up",
        ),
        (
            "-v2c",
            "1200 1.3.6.1.6.3.1.1.5.1".to_owned(),
            "coldStart: the device or its SNMP agent started (uptime 12 s)",
        ),
        (
            "-v2c",
            format!("1 1.3.6.1.2.1.15.0.2 {peer}.14.192.0.2.9 x 0400 {peer}.2.192.0.2.9 i 1"),
            "BGP peer 192.0.2.9 is down (last error 4/0, state idle)",
        ),
        (
            "-v2c",
            "1 1.3.6.1.4.1.8072.9 1.3.6.1.4.1.8072.1 s a\nb:c0mmunity".to_owned(),
            "trap 1.3.6.1.4.1.8072.9 1.3.6.1.4.1.8072.1=a",
        ),
    ] {
        assert!(notify(&site, &format!("snmptrap {options} -c c0mmunity"), port, &trap).await);
        assert!(!once_it_shows(&site, &["traps"], line).await.contains("c0mmunity"));
    }
    let checked = site.run(&["source", "check"]).await.expect(0).stdout;
    assert!(checked.contains("14 traps stored, from 1 device; the engine ID"), "{checked}");
}

#[tokio::test]
#[ignore = "needs net-snmp's tools"]
async fn what_is_forged_replayed_or_malformed_is_counted_and_never_stored() {
    let (site, port) =
        (TestSite::unpinned("name,host,platform\nr1,127.0.0.1,cisco_ios\nr2,127.0.0.2,cisco_ios\n", ""), free_port());
    let user = "devices = ['r1']\n[[sources.traps.accounts]]\nusername = 'noc'\nauth_password = { file = 'auth' }\n";
    site.configure(&(receiver(&site, port, "") + user));
    let _service = site.serve().await;
    let signed = "snmptrap -v3 -e 0x8000000001020304 -u noc -a SHA -l authNoPriv -A";
    assert!(notify(&site, &format!("{signed} auth-secret -Z 5,9000"), port, &link("real")).await);
    once_it_shows(&site, &["traps"], "real").await;
    for options in [
        "snmptrap -v2c -c public".to_owned(),
        "snmptrap -v3 -e 0x8000000001020304 -u noc -l noAuthNoPriv".to_owned(),
        format!("{signed} wrong-secret"),
        format!("{signed} auth-secret -Z 5,100"),
        "snmptrap -v2c -c c0mmunity --clientaddr=127.0.0.2".to_owned(),
        "snmptrap -v2c -c c0mmunity --clientaddr=127.0.0.3".to_owned(),
    ] {
        notify(&site, &options, port, &link("false")).await;
    }
    notify(&site, "snmptrap -v2c -c c0mmunity", port, &format!("{} 1.3.6.1.6.3.18.1.3.0 a 127.0.0.2", link("false")))
        .await;
    assert!(!notify(&site, "snmpinform -v2c -c public -r 0", port, &link("false")).await);
    UdpSocket::bind("127.0.0.1:0").await.unwrap().send_to(b"\x30\x82\xff\xff\x02", ("127.0.0.1", port)).await.unwrap();

    let words = once_it_shows(&site, &["traps"], "1 trap from 127.0.0.1 dropped as malformed").await;
    assert!(
        words.contains("4 traps from 127.0.0.1 dropped for a wrong community") && words.contains("as replayed"),
        "{words}"
    );
    let checked = site.run(&["source", "check"]).await.expect(0).stdout;
    for counted in [
        "1 trap stored",
        " and others dropped for a wrong community",
        "1 trap from 127.0.0.3 dropped, since",
        "1 trap from 127.0.0.1 dropped as forged",
    ] {
        assert!(checked.contains(counted), "{checked}");
    }
    expect(ask(&site, &["traps", "false"]).await, "empty", &[]);
}

#[tokio::test]
#[ignore = "needs net-snmp's tools"]
async fn a_link_trap_raises_an_alert_and_its_opposite_resolves_it() {
    let (site, port) = (super::site(""), free_port());
    site.configure(&receiver(&site, port, "alerts = ['link']"));
    let (token, service) = (site.token("viewer").await, site.serve().await);
    for (trap, status) in
        [(link("Gi0/1"), "firing"), (link("Gi0/1").replace(LINK_DOWN, "1.3.6.1.6.3.1.1.5.4"), "resolved")]
    {
        notify(&site, "snmptrap -v2c -c c0mmunity", port, "1 1.3.6.1.6.3.1.1.5.1").await;
        notify(&site, "snmptrap -v2c -c c0mmunity", port, &trap).await;
        let listed = async || {
            Some(service.items("/api/v1/alerts", &token).await).filter(|it| it.iter().any(|it| it["status"] == status))
        };
        let alerts = eventually(status, listed).await;
        assert!(
            alerts.len() == 1 && alerts[0]["source"] == "traps" && alerts[0]["labels"]["interface"] == "Gi0/1",
            "{alerts:?}"
        );
    }
}
