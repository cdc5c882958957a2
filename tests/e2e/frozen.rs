//! What earlier releases stored. Never make these fixtures again.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::support::TestSite;

fn frozen(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/frozen").join(name)
}

/// The backup is restored in its folder `old`.
async fn restored(backup: &str) -> TestSite {
    let (site, mut packed) =
        (TestSite::unpinned("", ""), flate2::read::GzDecoder::new(File::open(frozen(backup)).unwrap()));
    std::io::copy(&mut packed, &mut File::create(site.dir().join("backup.tar")).unwrap()).unwrap();
    site.run(&["restore", "backup.tar", "old"]).await.expect(0);
    site
}

/// Fields may be added, and none lost or changed.
fn assert_keeps(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().for_each(|(name, then)| assert_keeps(&now[name], then, &format!("{place}.{name}")));
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_keeps(now, then, place));
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

#[tokio::test]
async fn what_the_first_release_stored_opens_whole() {
    let (frozen, site) = (frozen("site-1"), restored("site-1/backup.tar.gz").await);
    let old = async |arguments: &[&str]| site.run(&[&["--site", "old"], arguments].concat()).await.expect(0);
    let [bundle, key, settings] =
        ["case.bundle", "key", "site.toml"].map(|name| frozen.join(name).display().to_string());
    old(&["evidence", "verify", "--key", &key]).await;
    old(&["evidence", "verify", &bundle, "--key", &key]).await;
    assert_eq!(old(&["case", "report", "case-1", "--json"]).await.json()[0]["causes"][0]["kind"], "prefix-list");
    for list in [
        "case trace case-1",
        "change list",
        "alert list",
        "outbox list",
        "token list",
        "user list",
        "evidence hold list",
        "topology",
    ] {
        assert!(
            !old(&[&list.split(' ').collect::<Vec<_>>()[..], &["--json"]].concat()).await.json().is_empty(),
            "{list}"
        );
    }
    linesman_site::Config::parse(&std::fs::read_to_string(settings).unwrap(), &frozen).unwrap();
}

#[tokio::test]
async fn a_store_of_the_first_format_says_all_that_it_said() {
    for name in ["site", "hub"] {
        let site = restored(&format!("store-1/{name}.tar.gz")).await;
        let said: Map<String, Value> =
            serde_json::from_slice(&fs::read(frozen(&format!("store-1/{name}.json"))).unwrap()).unwrap();
        for (command, then) in said {
            let arguments: Vec<&str> =
                ["--site", "old"].into_iter().chain(command.split(' ')).chain(["--json"]).collect();
            assert_keeps(&site.run(&arguments).await.expect(0).json().into(), &then, &command);
        }
        let verified = site.run(&["--site", "old", "evidence", "verify", "--json"]).await.expect(0).json().remove(0);
        assert_eq!([&verified["erased"], &verified["lost"]], [0, 0]);
    }
}

#[tokio::test]
async fn the_snapshots_of_the_first_format_can_be_asked() {
    let site = restored("store-1/site.tar.gz").await;
    let ask = async |table| {
        site.run(&["--site", "old", "collect", table, "*", "--at", "latest", "--json"]).await.expect(0).json()
    };
    let ports = ask("interfaces").await;
    assert_eq!(
        ports[1]["values"],
        serde_json::json!({"name": "GigabitEthernet0/2", "admin": "down", "oper": "down", "mtu": 1500})
    );
    assert!(ask("configuration").await.iter().any(|row| row["values"]["line"] == "hostname core-a"));
}

#[tokio::test]
async fn an_erasure_reaches_what_the_first_format_kept_in_the_clear() {
    let site = restored("store-1/site.tar.gz").await;
    let old = async |arguments: &[&str]| site.run(&[&["--site", "old"], arguments].concat()).await.expect(0);
    let alert = old(&["alert", "list", "--json"]).await.json().remove(0);
    assert_eq!(alert["name"], "zq-alert");
    old(&["evidence", "erase", alert["evidence"].as_str().unwrap(), "--reason", "a test", "--yes"]).await;
    for list in ["alert", "case", "outbox"] {
        assert!(!old(&[list, "list", "--json"]).await.stdout.contains("zq-alert"), "{list}");
    }
    old(&["evidence", "export", "--out", "bundle"]).await;
    for line in fs::read_to_string(site.dir().join("bundle")).unwrap().lines() {
        // Such a record's header was signed whole, and stays.
        assert!(!serde_json::from_str::<Value>(line).unwrap()["text"].to_string().contains("zq-alert"), "{line}");
    }
    old(&["change", "show", "chg-1"]).await;
}
