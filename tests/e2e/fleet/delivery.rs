//! Reports and checkpoints: through outages, crashes and restored backups.

use super::rig::{Rig, Snapshot, close_a_case, link_until};

#[tokio::test]
#[ignore = "needs nats-server"]
async fn reports_queue_through_every_outage_and_arrive_once() {
    let mut rig = Rig::stopped(1).await;
    let site = rig.site("oslo", &[], "").await;
    close_a_case(&site, "before the service").await;
    let service = site.serve().await;
    close_a_case(&site, "before NATS").await;
    let link = link_until(&site, "both wait", |link| link["queued"].as_u64() >= Some(4)).await;
    assert_eq!(link["connected"], false);
    assert!(site.run(&["fleet", "status"]).await.expect(1).stdout.contains("cannot connect to"));
    service.kill().await;

    let _service = site.serve().await;
    rig.nats[0].start().await;
    rig.start_hub().await;
    assert_eq!(rig.delivered("oslo", &site, 2).await, ["before the service", "before NATS"]);

    // JetStream takes this one for a hub that is away, and then loses its disk.
    rig.stop_hub().await;
    close_a_case(&site, "lost by NATS").await;
    let data = rig.nats[0].folder.join("data");
    let silent =
        |link: &serde_json::Value| link["trouble"].as_str().is_some_and(|it| it.contains("hub does not answer"));
    link_until(&site, "the hub is missed", |link| silent(link) && link["queued"].as_u64() >= Some(2)).await;
    rig.nats[0].kill().await;
    std::fs::remove_dir_all(data).unwrap();
    rig.nats[0].start().await;
    rig.start_hub().await;
    assert_eq!(rig.delivered("oslo", &site, 3).await, ["before the service", "before NATS", "lost by NATS"]);

    let listed = rig.listed("oslo").await;
    assert_eq!((listed["reports"].as_u64(), listed["alarm"].is_null()), (Some(3), true));
    let at_site = site.run(&["evidence", "verify", "--json"]).await.expect(0).json().remove(0);
    assert_eq!(listed["checkpoint"]["records"], at_site["records"]);
    assert_eq!(rig.hub.run(&["fleet", "cases", "--limit", "1", "--json"]).await.column("question"), ["lost by NATS"]);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_cluster_delivers_while_a_server_is_dead() {
    let mut rig = Rig::start(3).await;
    let site = rig.site("oslo", &[], "").await;
    let _service = site.serve().await;
    close_a_case(&site, "with three").await;
    rig.delivered("oslo", &site, 1).await;
    rig.nats[0].kill().await;
    close_a_case(&site, "with two").await;
    assert_eq!(rig.delivered("oslo", &site, 2).await, ["with three", "with two"]);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn the_hub_notices_a_restored_or_forked_log() {
    let rig = Rig::start(1).await;
    let site = rig.site("oslo", &[], "").await;
    close_a_case(&site, "first").await;
    let backup = Snapshot::of(&site).await;
    close_a_case(&site, "second").await;
    let service = site.serve().await;
    rig.delivered("oslo", &site, 2).await;
    service.terminate().await;
    let seen = rig.hub.run(&["fleet", "checkpoint", "oslo"]).await.expect(0).stdout;

    // The log is longer than the hub saw it, but its past is another.
    backup.restore(&site).await;
    for question in ["other second", "third", "fourth", "fifth"] {
        close_a_case(&site, question).await;
    }
    let service = site.serve().await;
    let questions = rig.delivered("oslo", &site, 6).await;
    assert_eq!(questions, ["first", "second", "other second", "third", "fourth", "fifth"]);
    let listed = rig.hub.run(&["fleet", "list"]).await.expect(1);
    assert!(listed.stdout.contains("IN DOUBT") && listed.stderr.contains("the log has forked"), "{listed:?}");
    assert_eq!(rig.hub.run(&["fleet", "checkpoint", "oslo"]).await.expect(0).stdout, seen);
    rig.hub.run(&["fleet", "accept", "oslo", "--reason", "restored after a disk failed"]).await.expect(0);
    close_a_case(&site, "sixth").await;
    rig.delivered("oslo", &site, 7).await;
    rig.hub.run(&["fleet", "list"]).await.expect(0);
    service.terminate().await;

    backup.restore(&site).await;
    let _service = site.serve().await;
    let listed = rig.until("oslo", "the alarm", |site| site["alarm"].is_object()).await;
    assert!(listed["alarm"]["why"].as_str().unwrap().contains("went back"), "{listed}");
    let reasons = rig.hub.run(&["evidence", "list", "--json"]).await.expect(0).column("reason");
    assert_eq!(reasons.iter().filter(|reason| *reason == "a checkpoint was not consistent").count(), 2);
    assert!(reasons.contains(&"restored after a disk failed".to_owned()));
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_restored_hub_and_a_rotated_key_lose_nothing_and_raise_no_alarm() {
    let mut rig = Rig::start(1).await;
    let site = rig.site("oslo", &[], "").await;
    let service = site.serve().await;
    close_a_case(&site, "first").await;
    rig.delivered("oslo", &site, 1).await;
    rig.stop_hub().await;
    let backup = Snapshot::of(&rig.hub).await;
    rig.start_hub().await;
    close_a_case(&site, "second").await;
    rig.delivered("oslo", &site, 2).await;
    rig.stop_hub().await;
    service.terminate().await;

    backup.restore(&rig.hub).await;
    site.run(&["evidence", "rotate-key"]).await.expect(0);
    rig.start_hub().await;
    let _service = site.serve().await;
    assert_eq!(rig.delivered("oslo", &site, 2).await, ["first", "second"]);
    let listed = rig.listed("oslo").await;
    assert!(listed["alarm"].is_null(), "{listed}");
    assert_eq!(listed["checkpoint"]["key"], site.run(&["evidence", "key"]).await.stdout.trim());
}
