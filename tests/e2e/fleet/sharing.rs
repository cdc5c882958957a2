//! What a hub gets from a site, and for how long.

use super::rig::{Rig, close_a_case, join, link_until};
use crate::support::servers::eventually;
use crate::support::{FAST, TestSite, ios};

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_hub_gets_only_reports_from_after_joining_about_the_shared_groups() {
    let (rig, shared, private) = (Rig::start(1).await, ios("r1").await, ios("r2").await);
    let devices = [("r1", "cisco_ios", &shared), ("r2", "cisco_ios", &private)];
    let site = TestSite::of(&devices, &format!("{FAST}[[groups]]\nname = 'wan'\ndevices = ['r1']\n")).await;
    site.run(&["collect", "facts", "r1"]).await.expect(0);
    join(&site, &rig.invite("oslo").await, "groups = ['wan']\n").await;
    let _service = site.serve().await;
    close_a_case(&site, "What of r2?").await;
    for devices in ["r2", "r1,r2", "r1"] {
        site.run(&["collect", "facts", devices]).await.expect(0);
    }
    rig.delivered("oslo", &site, 1).await;
    assert_eq!(rig.hub.run(&["fleet", "cases", "--json"]).await.column("id"), ["case-5"]);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn what_a_site_erases_goes_from_the_hub() {
    let rig = Rig::start(1).await;
    let site = rig.site("oslo", &[], "").await;
    let _service = site.serve().await;
    for question in ["zq-erased", "kept"] {
        close_a_case(&site, question).await;
    }
    assert_eq!(rig.delivered("oslo", &site, 2).await, ["zq-erased", "kept"]);
    site.run(&["evidence", "erase", "--case", "case-1", "--reason", "a test", "--yes"]).await.expect(0);
    eventually("the hub has let it go", async || {
        (rig.hub.run(&["fleet", "cases", "--json"]).await.column("question") == ["kept"]).then_some(())
    })
    .await;
    rig.hub.run(&["backup", "--out", "hub.tar"]).await.expect(0);
    assert!(!String::from_utf8_lossy(&std::fs::read(rig.hub.dir().join("hub.tar")).unwrap()).contains("zq-erased"));
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_removed_site_connects_no_more() {
    let rig = Rig::start(1).await;
    let site = rig.site("oslo", &[], "").await;
    let service = site.serve().await;
    rig.online("oslo").await;
    rig.hub.run(&["fleet", "remove", "oslo"]).await.expect(0);
    let has_left = |link: &serde_json::Value| {
        link["connected"] == false && link["trouble"].as_str().is_some_and(|it| it.contains("removed this site"))
    };
    link_until(&site, "it leaves", has_left).await;
    service.terminate().await;
    let _service = site.serve().await;
    link_until(&site, "it stays away", has_left).await;
}
