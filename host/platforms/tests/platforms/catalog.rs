use std::fs;
use std::sync::Arc;

use linesman_core::{Operation, Outcome};
use linesman_platforms::{Catalog, Draft, Packing, Platforms, Registry, SigningKey, Source, Trusted};
use linesman_site::config::Publisher;
use tempfile::TempDir;

use crate::{draft, folder_of, identity, repository};

struct Site {
    dir: TempDir,
    key: SigningKey,
    publishers: [Publisher; 1],
    registry: Registry,
    platforms: Platforms,
}

impl Site {
    fn new() -> Self {
        let dir = folder_of(&[]);
        let key = SigningKey::create(&dir.path().join("key")).unwrap();
        let publishers = [Publisher { name: "acme".into(), key: key.public().to_string() }];
        let trust = format!("[[plugins.publishers]]\nname = 'acme'\nkey = '{}'\n", key.public());
        fs::write(dir.path().join("site.toml"), trust).unwrap();
        let platforms = Platforms::open(Some(dir.path()), None).unwrap();
        Self { registry: Registry::of_site(dir.path()), dir, key, publishers, platforms }
    }

    async fn install(&self, platform: &str, version: &str) {
        self.grant(acme(platform, version, "").await);
    }

    /// Installs a component of plugins/dist with this data.
    async fn install_component(&self, name: &str, data: &str) {
        fs::write(self.dir.path().join("data"), data).unwrap();
        let packing = Packing { name: None, version: None, data: Some(self.dir.path().join("data")) };
        let source = Source::read(&repository(&format!("plugins/dist/{name}.wasm"))).unwrap();
        self.grant(source.draft(&self.platforms, &packing).await.unwrap());
    }

    fn grant(&self, Draft { package, declaration, .. }: Draft) {
        let trusted = Trusted::check(package.signed_by(&self.key), &self.publishers).unwrap();
        self.registry.install(&trusted, declaration, "tester").unwrap();
    }
}

async fn acme(platform: &str, version: &str, more: &str) -> Draft {
    let rules = format!("[terminal]\n[commands]\n[operations]\nclock = 'show clock v{version}'\n");
    draft(folder_of(&[("profile.toml", &(identity(platform, version) + more + &rules))]).path()).await.unwrap()
}

async fn clock(catalog: &Arc<Catalog>, platform: &str) -> String {
    catalog.load(platform).await.unwrap().render(&Operation::new("clock"), None).await.unwrap().concat()
}

#[test]
fn names_resolve_with_nothing_compiled() {
    let cache = folder_of(&[]);
    let catalog = Platforms::open(None, Some(cache.path())).unwrap().catalog();
    for (typed, name) in [("Cisco IOS", "cisco_ios"), ("cisco-xe", "cisco_ios"), ("JUNOS", "juniper_junos")] {
        assert_eq!(catalog.resolve(typed), Some(name));
    }
    assert!(catalog.require("cisco_iso").unwrap_err().to_string().contains("did you mean \"cisco_ios\"?"));
    assert_eq!(fs::read_dir(cache.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_snapshot_keeps_its_version_through_upgrade_rollback_and_removal() {
    let site = Site::new();
    site.install("acme", "1").await;
    let first = site.platforms.catalog();
    assert!(Arc::ptr_eq(&first, &site.platforms.catalog()));
    site.install("acme", "2").await;
    let second = site.platforms.catalog();
    assert!(site.registry.roll_back("acme", &[]).is_err(), "its signer is no longer trusted");
    site.registry.roll_back("acme", &site.publishers).unwrap();
    assert_eq!(clock(&site.platforms.catalog(), "acme").await, "show clock v1");
    assert!(site.registry.roll_back("acme", &site.publishers).is_err());
    site.registry.remove("acme").unwrap();

    assert!(site.platforms.catalog().load("acme").await.is_err());
    assert_eq!(fs::read_dir(site.dir.path().join("plugins/files")).unwrap().count(), 0);
    assert_eq!(clock(&first, "acme").await, "show clock v1");
    assert_eq!(clock(&second, "acme").await, "show clock v2");
}

#[tokio::test]
async fn a_plugin_replaces_a_shipped_platform_only_under_its_own_name() {
    let site = Site::new();
    for thief in [acme("acme", "1", "aliases = ['Cisco IOS']\n").await, acme("junos", "1", "").await] {
        assert!(site.platforms.catalog().check_names(&thief).unwrap_err().to_string().contains("belongs to"));
    }
    let shipped = site.platforms.catalog().load("ios").await.unwrap().digest();
    site.install("cisco_ios", "9").await;
    assert_eq!(clock(&site.platforms.catalog(), "ios").await, "show clock v9");
    site.registry.remove("cisco_ios").unwrap();
    assert_eq!(site.platforms.catalog().load("ios").await.unwrap().digest(), shipped);
}

#[tokio::test]
async fn a_grant_covers_one_exact_file() {
    let site = Site::new();
    site.install("acme", "1").await;
    let granted = site.registry.file(site.registry.list().unwrap()["acme"].grant.digest);
    acme("acme", "1", "notes = ['other']\n").await.package.signed_by(&site.key).write(&granted).unwrap();
    let error = site.platforms.catalog().load("acme").await.err().unwrap().to_string();
    assert!(error.contains("not the file that was granted"), "{error}");
    site.install("acme", "1").await;
    assert_eq!(clock(&site.platforms.catalog(), "acme").await, "show clock v1");
}

#[tokio::test]
async fn a_newer_index_is_refused_untouched_and_a_running_owner_carries_on() {
    let site = Site::new();
    site.install("acme", "1").await;
    site.platforms.catalog();
    let (index, newer) = (site.dir.path().join("plugins/installed.json"), r#"{"format": 2, "plugins": []}"#);
    fs::write(&index, newer).unwrap();
    assert!(Platforms::open(Some(site.dir.path()), None).err().unwrap().to_string().contains("upgrade Linesman"));
    assert!(site.registry.remove("acme").is_err());
    assert_eq!(fs::read_to_string(index).unwrap(), newer);
    assert_eq!(clock(&site.platforms.catalog(), "acme").await, "show clock v1");
}

#[tokio::test]
async fn an_installed_classifier_decides_only_what_is_unclear() {
    let site = Site::new();
    site.grant(acme("acme", "1", "replies = { unclear = ['^Hmm'], empty = ['^Zilch'] }\n").await);
    let outcome =
        async |text| site.platforms.catalog().load("acme").await.unwrap().classify("show x", text, &[]).await.outcome;
    assert_eq!(outcome("Hmm").await, Outcome::Unclear);
    site.install_component("classifier", r#"{"replies": {"rejected": ["^Hmm", "^Zilch"]}, "site": []}"#).await;
    assert_eq!((outcome("Hmm").await, outcome("Zilch").await), (Outcome::Rejected, Outcome::Empty));
}

#[tokio::test]
async fn calls_that_wait_their_turn_end_when_the_plugin_is_set_aside() {
    let site = Site::new();
    let description = r#"{"format": 1, "platform": "sleepy", "title": "", "version": "1", "terminal": {},
        "commands": {}, "operations": ["clock"]}"#;
    site.install_component("hostile", &format!("render sleep\n{description}")).await;
    let platform = site.platforms.catalog().load("sleepy").await.unwrap();
    let mut calls = tokio::task::JoinSet::new();
    for platform in std::iter::repeat_n(platform, 50) {
        calls.spawn(async move { platform.render(&Operation::new("clock"), None).await.unwrap_err().to_string() });
    }
    let errors = calls.join_all().await;
    assert_eq!(errors.iter().filter(|error| !error.contains("is set aside")).count(), 3, "{errors:?}");
}

/// If this fails, a released contract or format is broken. Never rebuild the fixture to make it pass.
#[tokio::test]
async fn the_frozen_plugins_still_load() {
    let site = repository("fixtures/plugins/v1");
    let catalog = Platforms::open(Some(&site), None).unwrap().catalog();
    let interfaces = Operation::new("interfaces");
    for (name, command, text, rejection) in [
        ("bitswitch_os", "show ports", "Port  Flags\np1    0x01\n", "ERROR: no such port"),
        ("frozen_os", "show interfaces", "Interface  Admin  Link\np1  up  down\n", "% Invalid interface"),
    ] {
        let platform = catalog.load(name).await.unwrap();
        assert_eq!(platform.render(&interfaces, None).await.unwrap(), [command]);
        let parsed = platform.parse(&interfaces, command, text, None).await.unwrap();
        assert_eq!((parsed.rows[0].text("oper"), parsed.shortfall(text)), (Some("down"), None));
        assert_eq!(&text[parsed.rows[0].value_spans["name"].clone()], "p1");
        assert_eq!(platform.classify(command, rejection, &[]).await.outcome, Outcome::Rejected);
    }
    let registry = Registry::of_site(&site);
    for installed in registry.list().unwrap().into_values() {
        let draft = draft(&registry.file(installed.grant.digest)).await.unwrap();
        assert_eq!(draft.package.signer().unwrap().to_string(), installed.grant.key);
    }
}
