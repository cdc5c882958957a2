//! Telnet is used only where the site names it, and never with the password of SSH.

use std::os::unix::fs::PermissionsExt;

use linesman_sim::PASSWORD;

use super::serial_device::SerialDevice;
use super::{PLANT_PASSWORD, allow_telnet, expect, show_version};
use crate::support::servers::Server;
use crate::support::{FAST, TestSite};

async fn telnetd(device: &SerialDevice) -> Server {
    device.line.lock().unwrap().greets = true;
    let login = format!("#!/bin/sh\nexec socat -,rawer {}\n", device.address());
    let arguments = ["TCP-LISTEN:{port},bind=127.0.0.1,reuseaddr,fork", "EXEC:telnetd -h -E {dir}/login,nofork"];
    let server = Server::spawn("socat", &[("login", &login)], &arguments);
    std::fs::set_permissions(server.dir().join("login"), PermissionsExt::from_mode(0o700)).unwrap();
    server.bound().await
}

#[tokio::test]
#[ignore = "needs telnetd and socat"]
async fn blocking_ssh_yields_only_the_password_that_was_named_for_telnet() {
    let device = SerialDevice::start("r1", PLANT_PASSWORD).await;
    let server = telnetd(&device).await;
    let row = format!("r1,127.0.0.1,1,cisco_ios,ssh telnet://127.0.0.1:{}", server.port);
    let site = TestSite::unpinned(&format!("name,host,port,platform,ways\n{row}\n"), FAST);
    expect(&show_version(&site, "r1").await, "unreachable", "telnet_credential");
    assert!(!site.run(&["egress"]).await.expect(0).stdout.contains("Telnet"));

    site.configure(&format!("{FAST}{}", allow_telnet(&site)));
    site.write("plant-password", PASSWORD);
    expect(&show_version(&site, "r1").await, "auth-failed", "same password");
    assert_eq!(device.received(), "");

    site.write("plant-password", PLANT_PASSWORD);
    let check = show_version(&site, "r1").await;
    expect(&check, "data", "Version 15.9(3)M");
    assert_eq!(check["detour"]["answered"]["by"], "telnet", "{check}");
    assert!(!device.received().contains(PASSWORD));
    assert!(site.run(&["egress"]).await.expect(0).stdout.contains("device r1, by Telnet, in clear"));
    assert!(site.run(&["doctor"]).await.stdout.contains("a password crosses the network in clear to r1"));
    expect(&site.run(&["run", "r1", "reload", "--json"]).await.json()[0], "refused", "");
}

#[tokio::test]
#[ignore = "needs telnetd and socat"]
async fn a_refused_telnet_password_opens_the_breaker() {
    let device = SerialDevice::start("r1", "another").await;
    let server = telnetd(&device).await;
    let site =
        TestSite::unpinned(&format!("name,host,platform\nr1,telnet://127.0.0.1:{},cisco_ios\n", server.port), "");
    site.configure(&format!("{FAST}{}", allow_telnet(&site)));
    for _ in 0..4 {
        expect(&show_version(&site, "r1").await, "auth-failed", "");
    }
    assert!((1..4).contains(&device.received().matches(PLANT_PASSWORD).count()), "{:?}", device.received());
}
