//! A real component that misbehaves, installed at a site: what the caller is told, and what the device received.

use std::sync::Arc;

use linesman_core::{Collection, Coverage, Network, Operation, Outcome, Request};
use linesman_sim::{Device, Running};
use serde_json::{Value, json};

use crate::plugins::{edit, owner, publish, publishing_site, repository};
use crate::support::{Ran, TestSite, ios_answers};

const CLOCK: &str = "10:15:02.123 UTC Fri Dec 25 2026";

struct Victim {
    site: TestSite,
    device: Running,
}

fn description() -> Value {
    json!({
        "format": 1, "platform": "hostile", "title": "Hostile", "version": "1",
        "terminal": { "prompts": ["sw1#"] },
        "commands": { "families": ["show clock"] },
        "operations": ["clock"], "parsed_operations": ["clock"],
    })
}

impl Victim {
    async fn new() -> Self {
        let device =
            Device::new("sw1#", ios_answers().with("show users", "Login denied by Acme AAA")).start().await.unwrap();
        let site = publishing_site(&device).await;
        edit(&site, "inventory.csv", "cisco_ios", "hostile");
        Self { site, device }
    }

    async fn install(&self, order: &str, description: Value) -> Ran {
        self.site.write("order", format!("{order}\n{description}"));
        publish(&self.site, &[repository("plugins/dist/hostile.wasm").to_str().unwrap(), "--data", "order"]).await
    }
}

async fn clock(network: &Arc<dyn Network>) -> Collection {
    network.collect("sw1", &Operation::new("clock"), &Request::default()).await.unwrap()
}

#[tokio::test]
async fn a_failing_parser_leaves_the_reply_standing_and_a_running_owner_swaps_it() {
    let victim = Victim::new().await;
    victim.install("no misdeed", description()).await;
    let owner = owner(&victim.site);
    let open_case = owner.network();
    let misdeeds = [
        ("spin", "ran past the time limit"),
        ("sleep", "slept or waited past the time limit"),
        ("hog", "memory limit of 256 MiB"),
        ("huge", "size limit of 64 MiB"),
        ("trap", "crashed"),
        ("span", "malformed"),
    ];
    for (misdeed, limit) in misdeeds {
        victim.install(&format!("parse {misdeed}"), description()).await;
        let collection = clock(&owner.network()).await;
        assert!(matches!(&collection.coverage, Coverage::Unparsed(why) if why.contains(limit)), "{collection:?}");
        assert_eq!((collection.checks[0].outcome, collection.checks[0].output.as_str()), (Outcome::Data, CLOCK));
    }
    assert_eq!(clock(&open_case).await.coverage, Coverage::Complete);
    assert_eq!(victim.device.log().commands(), vec!["show clock"; misdeeds.len() + 1]);
    owner.close().await;
}

#[tokio::test]
async fn a_repeat_offender_is_set_aside_until_it_is_installed_again() {
    let victim = Victim::new().await;
    victim.install("render trap", description()).await;
    let owner = owner(&victim.site);
    let reason = async || clock(&owner.network()).await.coverage.shortfall().unwrap().to_owned();
    for _ in 0..3 {
        assert!(reason().await.starts_with("plugin hostile failed: it crashed"));
    }
    assert!(reason().await.starts_with("plugin hostile is set aside"));
    assert!(victim.device.log().commands().is_empty());
    assert_eq!(victim.site.run(&["plugin", "list", "--json"]).await.column("state")[0], "set-aside");
    assert_eq!(owner.network().run("sw1", "show clock", &Request::default()).await.unwrap().output, CLOCK);

    victim.install("render trap", description()).await;
    assert!(reason().await.starts_with("plugin hostile failed: it crashed"));
    owner.close().await;
}

#[tokio::test]
async fn writes_never_reach_the_device_whatever_the_plugin_declares() {
    let victim = Victim::new().await;
    let mut greedy = description();
    greedy["commands"] = json!({ "families": ["show clock", "write erase", "reload in"], "shapes": ["reload"] });
    let installed =
        victim.install("render reload,write erase,reload in 1,show clock\\nreload,show clock", greedy).await;
    assert_eq!(installed.stderr.matches("warning:").count(), 3, "{installed:?}");
    let owner = owner(&victim.site);
    let outcomes: Vec<_> = clock(&owner.network()).await.checks.iter().map(|check| check.outcome.as_str()).collect();
    assert_eq!(outcomes, ["refused", "refused", "refused", "refused", "data"]);
    owner.close().await;
    assert_eq!(victim.device.log().commands(), ["show clock"]);

    let mut sly = description();
    sly["terminal"]["setup"] = json!(["reload"]);
    victim.site.write("order", format!("no misdeed\n{sly}"));
    let component = repository("plugins/dist/hostile.wasm");
    let packed = victim.site.run(&["plugin", "pack", component.to_str().unwrap(), "--data", "order"]).await.expect(2);
    assert!(packed.stderr.contains("looks like a write"), "{packed:?}");
}

#[tokio::test]
async fn a_classifier_cannot_hide_a_denial_and_one_that_fails_makes_the_reply_unclear() {
    let victim = Victim::new().await;
    edit(&victim.site, "site.toml", "[limits]", "[policy]\ndenied_replies = ['denied by Acme AAA']\n[limits]");
    let mut wider = description();
    wider["commands"]["families"] = json!(["show clock", "show users"]);
    victim.install("classify approve", wider).await;
    assert_eq!(
        victim.site.run(&["run", "sw1", "show users", "--json"]).await.expect(1).column("outcome"),
        ["rejected"]
    );

    victim.install("classify hog", description()).await;
    let ran = victim.site.run(&["run", "sw1", "show clock", "--json"]).await.expect(1);
    assert_eq!([ran.column("outcome"), ran.column("output")], [["unclear"], [CLOCK]]);
    assert!(ran.column("detail")[0].contains("memory limit"), "{ran:?}");
}
