//! The evidence log from the command line: crashes, bundles and keys.

use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::{FAST, Ran, VERSION, fleet, linesman, plain_ios};

#[tokio::test]
async fn kill_9_loses_no_record_whose_result_was_printed() {
    let (site, fleet, _devices) = fleet(4, FAST, plain_ios).await;
    let mut printed = Vec::new();
    for lines_before_the_kill in [1, 17, 60] {
        let mut child = site.command(&["run", "*", "--json"]).args(["show version"; 500]).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut count = 0;
        while let Some(line) = lines.next_line().await.unwrap() {
            printed.push(serde_json::from_str::<serde_json::Value>(&line).unwrap()["evidence"].clone());
            count += 1;
            if count == lines_before_the_kill {
                child.kill().await.unwrap();
            }
        }
        assert!((lines_before_the_kill..2000).contains(&count));
    }

    site.run(&["evidence", "verify"]).await.expect(0);
    let records = site.run(&["evidence", "list", "--json"]).await.expect(0).json();
    let record = |id| records.iter().find(|record| record["id"] == id).unwrap();
    for id in &printed {
        assert_eq!(record(id.clone())["outcome"], "data");
        assert_eq!(record(record(id.clone())["intent"].clone())["kind"], "intent");
    }
    let last = site.run(&["evidence", "show", printed.last().unwrap().as_str().unwrap()]).await.expect(0);
    assert!(last.stdout.contains(VERSION));
    assert!(fleet.log().commands().len() >= printed.len());
}

#[tokio::test]
async fn a_bundle_verifies_with_only_the_public_key() {
    let (site, _, _devices) = fleet(1, FAST, plain_ios).await;
    site.run(&["run", "r0", "show version"]).await.expect(0);
    site.run(&["evidence", "export", "--out", "all.bundle"]).await.expect(0);
    let key = site.run(&["evidence", "key"]).await.expect(0).stdout;
    let bundle = std::fs::read_to_string(site.dir().join("all.bundle")).unwrap();

    let elsewhere = tempfile::tempdir().unwrap();
    let verify = async |contents: &str, key: &[&str]| {
        std::fs::write(elsewhere.path().join("copy"), contents).unwrap();
        Ran::of(linesman(&["evidence", "verify", "copy"]).args(key).current_dir(elsewhere.path())).await
    };
    assert!(verify(&bundle, &["--key", &key]).await.expect(0).stdout.contains("Signed by the key given"));
    assert!(verify(&bundle, &[]).await.expect(0).stdout.contains("signer was not checked"));
    verify(&bundle.replace("3 weeks", "4 weeks"), &["--key", &key]).await.expect(1);
    verify(&bundle, &["--key", "nonsense"]).await.expect(2);

    let other = elsewhere.path().join("other").display().to_string();
    Ran::of(&mut linesman(&["init", &other])).await.expect(0);
    let other_key = Ran::of(&mut linesman(&["--site", &other, "evidence", "key"])).await.expect(0).stdout;
    verify(&bundle, &["--key", &other_key]).await.expect(1);

    site.run(&["evidence", "export", "--case", "case-9", "--out", "all.bundle"]).await.expect(1);
    assert_eq!(std::fs::read_to_string(site.dir().join("all.bundle")).unwrap(), bundle);
}

#[tokio::test]
async fn nothing_is_sent_when_the_log_cannot_be_written() {
    let (site, fleet, _devices) = fleet(1, FAST, plain_ios).await;
    site.run(&["evidence", "list"]).await.expect(0);
    // No record can be sealed, since the day's key has nowhere to go.
    site.write("keys/days", "not a folder");
    let ran = site.run(&["run", "r0", "show version", "--json"]).await.expect(1);
    assert!(ran.stderr.contains("the evidence log cannot be written") && ran.stdout.is_empty(), "{ran:?}");
    assert_eq!(fleet.log().connections(), 0);
}
