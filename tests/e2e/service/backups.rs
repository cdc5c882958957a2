//! Encrypted backups, judged by the age program itself.

use std::path::PathBuf;

use tokio::process::Command;

use crate::support::servers::eventually;
use crate::support::{FAST, Ran, TestSite, ios};

/// Writes a private key to a file beside the site, and returns its public half.
async fn key_pair(vault: &TestSite, name: &str) -> String {
    let pair =
        Ran::of(Command::new("age-keygen").stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped()))
            .await
            .expect(0)
            .stdout;
    vault.write(name, &pair);
    pair.lines().find_map(|line| line.strip_prefix("# public key: ")).unwrap().to_owned()
}

fn backups_in(site: &TestSite) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(site.dir().join("backups")).into_iter().flatten();
    let mut found =
        Vec::from_iter(entries.map(|it| it.unwrap().path()).filter(|it| it.extension().is_some_and(|it| it == "age")));
    found.sort();
    found
}

#[tokio::test]
#[ignore = "needs age"]
async fn scheduled_backups_are_encrypted_pruned_and_restore_only_with_the_key() {
    let (r1, vault) = (ios("r1").await, TestSite::empty());
    let (recipient, _other) = (key_pair(&vault, "key").await, key_pair(&vault, "other-key").await);
    let settings = format!("{FAST}[backups]\nfolder = 'backups'\nrecipients = '{recipient}'\nevery = '1s'\nkeep = 2\n");
    let site = TestSite::of(&[("r1", "cisco_ios", &r1)], &settings).await;
    site.run(&["run", "r1", "show version"]).await.expect(0);
    std::fs::create_dir(site.dir().join("backups")).unwrap();
    let foreign = site.write("backups/linesman-0000-20200101T000000Z.tar.age", "another site's");
    let (token, service) = (site.token("viewer").await, site.serve().await);
    let own = || Vec::from_iter(backups_in(&site).into_iter().filter(|it| *it != foreign));
    let first = eventually("a backup", async || own().first().cloned()).await;
    eventually("the first is pruned", async || (!first.exists()).then_some(())).await;
    let health = service.get("/api/v1/overview", &token).await.expect(200).text;
    assert!(health.contains("restored in a test"), "{health}");
    service.terminate().await;
    assert!(foreign.exists() && own().len() == 2);

    let latest = own().pop().unwrap().display().to_string();
    assert!(!String::from_utf8_lossy(&std::fs::read(&latest).unwrap()).contains("evidence.key"));
    assert!(vault.run(&["restore", &latest, "none"]).await.expect(2).stderr.contains("--identity"));
    vault.run(&["restore", &latest, "wrong", "--identity", "other-key"]).await.expect(1);
    let whole = std::fs::read(&latest).unwrap();
    vault.write("cut.age", &whole[..whole.len() / 2]);
    vault.run(&["restore", "cut.age", "cut", "--identity", "key"]).await.expect(1);
    assert_eq!(std::fs::read_dir(vault.dir().join("cut")).unwrap().count(), 0);
    vault.run(&["restore", &latest, "new", "--identity", "key"]).await.expect(0);
    assert!(
        vault.run(&["--site", "new", "evidence", "list", "--json"]).await.expect(0).stdout.contains("show version")
    );
    assert!(!vault.dir().join("new/backups").exists());

    site.run(&["backup", "--out", &vault.dir().join("by-hand").display().to_string()]).await.expect(0);
    let opened =
        Command::new("age").args(["-d", "-i", "key", "-o", "plain.tar", "by-hand"]).current_dir(vault.dir()).status();
    assert!(opened.await.unwrap().success());
    vault.run(&["restore", "plain.tar", "by-age"]).await.expect(0);
}

#[tokio::test]
async fn a_backup_that_fails_is_told_and_a_private_key_is_refused_unrepeated() {
    const RECIPIENT: &str = "age1qyqszqgpqyqszqgpqyqszqgpqyqszqgpqyqszqgpqyqszqgpqyqs3290gq";
    let channel = "[channels.noc]\nkind = 'webhook'\nurl = 'http://127.0.0.1:1/'\n";
    let settings = format!("{channel}[backups]\nfolder = 'inventory.csv/backups'\nrecipients = ['{RECIPIENT}']\n");
    let site = TestSite::unpinned("name,host,platform\n", &settings);
    let (token, service) = (site.token("viewer").await, site.serve().await);
    let message = eventually("a message", async || service.items("/api/v1/outbox", &token).await.pop()).await;
    assert_eq!(message["event"], "backup");
    assert_eq!(service.get("/api/v1/overview", &token).await.json()["health"][0]["name"], "Backups");
    let refused = site.run(&["backup", "--out", "b", "--recipient", "AGE-SECRET-KEY-1PASTED"]).await.expect(2);
    assert!(refused.stderr.contains("public keys") && !refused.stderr.contains("PASTED"), "{refused:?}");
}
