//! Enrolling and removing sites, and keeping them apart.

use std::os::unix::fs::PermissionsExt;

use async_nats::{ConnectOptions, Event};
use tokio::sync::mpsc;

use super::rig::{Rig, close_a_case, empty_site, join, link_until};
use crate::support::TestSite;

fn with_keys_of(site: &TestSite) -> ConnectOptions {
    let keys = site.dir().join("keys/fleet");
    let options = ConnectOptions::new().add_root_certificates(keys.join("authority.pem"));
    options.add_client_certificate(keys.join("certificate.pem"), keys.join("key.pem"))
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn one_site_cannot_read_or_speak_for_another() {
    let mut rig = Rig::start(1).await;
    let (oslo, lima) = (rig.site("oslo", &[], "").await, rig.site("lima", &[], "").await);
    let (errors, mut refusals) = mpsc::unbounded_channel();
    let options = with_keys_of(&lima).event_callback(move |event| {
        if let Event::ServerError(error) = event {
            let _ = errors.send(error.to_string().to_lowercase());
        }
        std::future::ready(())
    });
    let address = rig.nats[0].address.clone();
    let as_lima = options.connect(&address).await.unwrap();
    let mut is_refused = async |subject: &str| {
        let refusal =
            tokio::time::timeout(std::time::Duration::from_secs(120), refusals.recv()).await.unwrap().unwrap();
        assert!(refusal.contains("permissions violation") && refusal.contains(&subject.to_lowercase()), "{refusal}");
    };
    for subject in
        ["linesman.site.1.hub", "linesman.site.*.hub", "linesman.letter.1", "linesman.hello.1", "linesman.hub.>", ">"]
    {
        let _subscription = as_lima.subscribe(subject).await.unwrap();
        is_refused(subject).await;
    }
    for subject in ["linesman.letter.1", "linesman.hello.1", "linesman.site.1.hub", "$JS.API.STREAM.MSG.GET.LINESMAN"] {
        as_lima.publish(subject, "{}".into()).await.unwrap();
        is_refused(subject).await;
    }
    let without_keys = ConnectOptions::new().add_root_certificates(lima.dir().join("keys/fleet/authority.pem"));
    assert!(without_keys.connect(&address).await.is_err());
    assert!(ConnectOptions::new().connect(&address).await.is_err());

    // Servers whose permissions are wrong: lima can now send on oslo's subjects, but cannot sign for it.
    let seats = rig.nats[0].folder.join("seats.conf");
    let text = std::fs::read_to_string(&seats).unwrap();
    std::fs::write(&seats, text.replace("\"linesman.letter.2\"", "\"linesman.>\"").replace("site.2.>", ">")).unwrap();
    rig.nats[0].reload().await;
    let identity = std::fs::read_to_string(lima.dir().join("keys/fleet/identity.json")).unwrap();
    lima.write("keys/fleet/identity.json", identity.replace("\"seat\": 2", "\"seat\": 1"));
    close_a_case(&lima, "from lima").await;
    let _lima = lima.serve().await;
    link_until(&lima, "lima is ignored", |link| {
        link["trouble"].as_str().is_some_and(|it| it.contains("does not answer"))
    })
    .await;
    close_a_case(&oslo, "from oslo").await;
    let _oslo = oslo.serve().await;
    assert_eq!(rig.delivered("oslo", &oslo, 1).await, ["from oslo"]);
    assert_eq!(rig.listed("lima").await["state"], "invited");
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn an_invitation_serves_one_box_until_it_is_replaced_or_removed() {
    let mut rig = Rig::start(1).await;
    let (invitation, first, second) = (rig.invite("oslo").await, empty_site(), empty_site());
    assert_eq!(std::fs::metadata(&invitation).unwrap().permissions().mode() & 0o777, 0o600);
    join(&first, &invitation, "").await;
    join(&second, &invitation, "").await;
    let _first = first.serve().await;
    rig.online("oslo").await;
    close_a_case(&second, "from the second box").await;
    let service = second.serve().await;
    link_until(&second, "it is refused", |link| link["trouble"].as_str().is_some_and(|it| it.contains("another box")))
        .await;
    assert_eq!(rig.listed("oslo").await["reports"], 0);
    service.terminate().await;

    // The second box takes over. Its log is not the one that the hub knew.
    rig.hub.run(&["fleet", "enrol", "oslo", "--replace"]).await.expect(0);
    assert!(second.run(&["fleet", "join", &invitation]).await.expect(0).stderr.contains("NATS accepts"));
    let _second = second.serve().await;
    assert_eq!(rig.delivered("oslo", &second, 1).await, ["from the second box"]);
    assert!(rig.listed("oslo").await["alarm"]["why"].as_str().unwrap().contains("a new log"));

    rig.hub.run(&["fleet", "remove", "oslo"]).await.expect(0);
    assert_eq!(rig.hub.run(&["fleet", "list", "--json"]).await.expect(0).stdout, "");
    assert_eq!(rig.hub.run(&["fleet", "cases", "oslo", "--json"]).await.expect(0).json().len(), 1);
    rig.nats[0].reload().await;
    for site in [&first, &second] {
        assert!(with_keys_of(site).connect(&rig.nats[0].address).await.is_err());
    }
}

#[tokio::test]
async fn mistakes_in_setting_up_are_named_and_change_nothing() {
    let (rig, site) = (Rig::stopped(1).await, empty_site());
    let settings = || std::fs::read(site.dir().join("site.toml")).unwrap();
    let (before, invitation) = (settings(), rig.invite("oslo").await);
    let text = std::fs::read_to_string(&invitation).unwrap();
    site.write("cut", &text[..text.len() / 2]);
    site.write("newer", text.replace("\"format\": 1", "\"format\": 2"));
    for (at, arguments, code, words) in [
        (&site, &["list"][..], 2, "not a hub"),
        (&site, &["status"], 2, "in no fleet"),
        (&site, &["init", "127.0.0.1:1", "127.0.0.1:2"], 2, "a cluster of two"),
        (&site, &["init", "not a host"], 2, "neither an IP address"),
        (&site, &["join", "cut"], 2, "not a whole invitation"),
        (&site, &["join", "newer"], 2, "newer release"),
        (&site, &["join", &invitation, "--requests", "approver"], 2, "invalid value"),
        (&rig.hub, &["init", "127.0.0.1:1"], 2, "a hub already"),
        (&rig.hub, &["enrol", "lima", "OSLO"], 1, "enrolled already"),
        (&rig.hub, &["enrol", "../x"], 2, "cannot name a site"),
        (&rig.hub, &["enrol", "a,b,c,d,e"], 1, "4 seats free"),
        (&rig.hub, &["cases", "olso"], 1, "did you mean \"oslo\""),
    ] {
        let ran = at.run(&[&["fleet"], arguments].concat()).await.expect(code);
        assert!(ran.stderr.contains(words), "{arguments:?}: {}", ran.stderr);
    }
    assert_eq!(settings(), before);
    assert_eq!(rig.hub.run(&["fleet", "list", "--json"]).await.expect(0).column("name"), ["oslo"]);

    // Both files as Notepad would save them.
    let notepad = |text: &str| -> Vec<u8> {
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    site.write("saved", notepad(&text));
    site.write("site.toml", notepad(str::from_utf8(&before).unwrap()));
    assert!(site.run(&["fleet", "join", "saved"]).await.expect(0).stderr.contains("Reports will wait here"));
    assert!(site.run(&["egress"]).await.expect(0).stdout.contains("fleet link"));
    site.configure("[fleet]\nservers = \"127.0.0.1:1\"\nrequests = \"admin\"\n");
    assert!(site.run(&["fleet", "status"]).await.expect(2).stderr.contains("operator"));
}
