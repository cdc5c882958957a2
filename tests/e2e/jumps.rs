//! Devices behind jump hosts.

use linesman_sim::{Answers, Device, Running};

use crate::support::{FAST, TestSite, ios};

async fn bastion() -> Running {
    let mut device = Device::new("$ ", Answers::new()).with_login("hop", "Hop-secret");
    device.forwards = true;
    device.start().await.unwrap()
}

/// Three devices behind `inner`, which is behind `outer`.
async fn behind(outer: &Running, inner: &Running) -> (TestSite, Vec<Running>) {
    let devices = vec![ios("r0").await, ios("r1").await, ios("r2").await];
    let row = |(number, device): (usize, &Running)| format!("r{number},127.0.0.1,{},ios,inner\n", device.port());
    let rows: String = devices.iter().enumerate().map(row).collect();
    let settings = format!(
        "{FAST}[credentials.hop]\nusername = \"hop\"\npassword = {{ file = \"hop\" }}\n\
         [jumps.outer]\nhost = \"127.0.0.1\"\nport = {}\ncredential = \"hop\"\n\
         [jumps.inner]\nhost = \"127.0.0.1\"\nport = {}\ncredential = \"hop\"\nvia = \"outer\"\nsessions = 2\n",
        outer.port(),
        inner.port()
    );
    let site = TestSite::unpinned(&format!("name,host,port,platform,jump\n{rows}"), &settings);
    site.write("hop", "Hop-secret");
    site.run(&["device", "trust", "--all", "--yes"]).await.expect(0);
    assert!(devices.iter().all(|device| device.log().passwords().is_empty()));
    (site, devices)
}

#[tokio::test]
async fn a_chain_shares_one_connection_to_each_hop() {
    let (outer, inner) = (bastion().await, bastion().await);
    let (site, devices) = behind(&outer, &inner).await;
    let before = [&outer, &inner].map(|hop| hop.log().connections());
    site.run(&["run", "*", "show version", "show clock"]).await.expect(0);
    for (hop, before) in [&outer, &inner].into_iter().zip(before) {
        assert_eq!(hop.log().connections() - before, 1);
        assert!(hop.log().passwords().iter().all(|password| password == "Hop-secret"));
        assert!(hop.log().eventually(|log| log.open_connections() == 0).await);
    }
    assert!(devices.iter().all(|device| device.log().passwords() == ["secret"]));
}

#[tokio::test]
async fn a_failed_jump_host_is_tried_and_explained_once() {
    let (outer, inner) = (bastion().await, bastion().await);
    let (site, _devices) = behind(&outer, &inner).await;
    let before = outer.log().passwords().len();
    site.write("hop", "wrong");
    let ran = site.run(&["run", "*", "show version", "show clock"]).await.expect(1);
    assert_eq!((ran.stdout.matches("unreachable").count(), ran.stdout.matches("jump host outer").count()), (6, 1));
    site.run(&["run", "*", "show version"]).await.expect(1);
    assert_eq!(outer.log().passwords().len() - before, 1);

    let standings = site.run(&["credential", "list", "--json"]).await.expect(0);
    assert_eq!(standings.column("state"), ["unproven", "blocked"], "the devices' own credential is untouched");
}
