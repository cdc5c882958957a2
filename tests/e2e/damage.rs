//! A site whose keys or store were lost or damaged.

use std::fs;

use crate::custody::used_site;
use crate::support::VERSION;

const READ: [&str; 3] = ["run", "r1", "show version"];

#[tokio::test]
async fn a_lost_key_costs_only_what_it_sealed() {
    for folder in ["keys/days", "keys/state"] {
        let (_r1, site) = used_site("").await;
        let kept = site.dir().join("kept");
        fs::rename(site.dir().join(folder), &kept).unwrap();
        site.run(&READ).await.expect(0);
        site.run(&["investigate", "Is r1 well?"]).await.expect(0);
        let verify = async || site.run(&["evidence", "verify", "--json"]).await.expect(0).json().remove(0);
        assert!(verify().await["lost"].as_u64() > Some(0), "{folder}");
        site.run(&["evidence", "export", "--out", "bundle"]).await.expect(0);
        site.run(&["evidence", "verify", "bundle"]).await.expect(0);
        assert!(fs::read_to_string(site.dir().join("bundle")).unwrap().contains(VERSION.lines().next().unwrap()));
        site.run(&["backup", "--out", "site.tar"]).await.expect(0);
        site.run(&["restore", "site.tar", "copy"]).await.expect(0);

        for file in fs::read_dir(kept).unwrap().map(Result::unwrap) {
            fs::rename(file.path(), site.dir().join(folder).join(file.file_name())).unwrap();
        }
        assert_eq!(verify().await["lost"], 0, "{folder}");
        site.run(&["case", "report", "case-1"]).await.expect(0);
    }
}

#[tokio::test]
async fn a_missing_or_empty_store_is_refused_until_a_new_log_is_asked_for() {
    for is_missing in [true, false] {
        let (r1, site) = used_site("").await;
        let (store, sent) = (site.dir().join("state/store.redb"), r1.log().commands().len());
        let key = site.run(&["evidence", "key"]).await.expect(0).stdout;
        if is_missing { fs::remove_file(store) } else { fs::write(store, "") }.unwrap();
        for command in [&READ[..], &["evidence", "verify"], &["backup", "--out", "site.tar"], &READ] {
            let said = site.run(command).await.expect(1).stderr;
            assert!(said.contains("linesman restore") && said.contains("evidence new-log"), "{said}");
        }
        assert_eq!(r1.log().commands().len(), sent);
        assert_ne!(site.run(&["evidence", "new-log", "--yes"]).await.expect(0).stdout, key);
        site.run(&READ).await.expect(0);
        site.run(&["evidence", "verify"]).await.expect(0);
        site.run(&["evidence", "verify", "--key", key.trim()]).await.expect(1);
    }
}

#[tokio::test]
async fn damaged_pages_are_named_and_no_backup_is_written_that_would_not_restore() {
    const PAGE: usize = 4096;
    let (_r1, site) = used_site("").await;
    let whole = fs::read(site.dir().join("state/store.redb")).unwrap();
    let used: Vec<usize> = (0..whole.len() / PAGE).filter(|page| whole[page * PAGE] != 0).collect();
    let (mut random, mut noticed) = (fastrand::Rng::with_seed(5), 0);
    for round in 0..12 {
        let mut damaged = whole.clone();
        for _ in 0..=round {
            let page = &mut damaged[used[random.usize(..used.len())] * PAGE..][..PAGE];
            // With its first byte left, a page is still taken for one of its kind.
            random.fill(&mut page[round % 2..]);
        }
        for command in [&["doctor"][..], &["evidence", "verify"], &READ, &["backup", "--out", "site.tar"]] {
            site.write("state/store.redb", &damaged);
            let ran = site.run(command).await;
            assert!(
                matches!(ran.code, Some(0 | 1)) && !ran.stderr.contains("panicked"),
                "{round} {command:?}: {ran:?}"
            );
            noticed += usize::from(ran.stderr.contains("damaged"));
            assert!(command[0] != "backup" || site.dir().join("site.tar").exists() == (ran.code == Some(0)));
        }
        if site.dir().join("site.tar").exists() {
            site.run(&["restore", "site.tar", "copy"]).await.expect(0);
            fs::remove_dir_all(site.dir().join("copy")).unwrap();
            fs::remove_file(site.dir().join("site.tar")).unwrap();
        }
    }
    assert!(noticed > 0);
}

/// Which page holds redb's own list of free pages differs from run to run, so each nearly empty leaf is damaged in turn.
#[tokio::test]
async fn no_damaged_page_ends_the_process_without_a_word() {
    const PAGE: usize = 4096;
    let (_r1, site) = used_site("").await;
    let whole = fs::read(site.dir().join("state/store.redb")).unwrap();
    let mut random = fastrand::Rng::with_seed(5);
    let is_sparse_leaf = |page: &[u8]| page[0] == 1 && page.iter().filter(|byte| **byte != 0).count() < PAGE / 16;
    for (page, _) in whole.chunks(PAGE).enumerate().filter(|(_, page)| is_sparse_leaf(page)) {
        let mut damaged = whole.clone();
        random.fill(&mut damaged[page * PAGE..][1..PAGE]);
        site.write("state/store.redb", &damaged);
        let ran = site.run(&["backup", "--out", &format!("{page}.tar")]).await;
        assert!(ran.code == Some(0) || ran.code == Some(1) && ran.stderr.contains("error: "), "{page}: {ran:?}");
    }
}
