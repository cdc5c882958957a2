//! The log as its callers see it, and as someone with write access to its file might leave it.
#![cfg(test)]

use std::path::Path;

use linesman_core::{CaseId, EvidenceId, Redacted, Request};
use linesman_store::{Entry, Filter, Header, RecordKind, Store, StoreError, Table, bundle};
use redb::{Database, ReadableTable, TableDefinition};
use tempfile::TempDir;

const HEADS: TableDefinition<u64, &[u8]> = TableDefinition::new("heads");
const BODIES: TableDefinition<u64, &[u8]> = TableDefinition::new("bodies");

fn entry(number: u64) -> Entry {
    let request = Request { case: number.is_multiple_of(2).then_some(CaseId(1)), ..Request::default() };
    let header = Header { device: Some(format!("r{number}")), ..Header::now(RecordKind::Check, "ssh", &request) };
    Entry {
        header,
        raw: format!("password hunter{number}\r\n").into(),
        text: Redacted::composed(format!("password <hidden> é{number}")),
    }
}

async fn filled(records: u64) -> (TempDir, Store) {
    let site = TempDir::new().unwrap();
    let store = Store::open(site.path()).unwrap();
    store.append((1..=records).map(entry).collect()).await.unwrap();
    (site, store)
}

fn exported(store: &Store, case: Option<CaseId>) -> Vec<u8> {
    let mut bytes = Vec::new();
    store.export(case, &mut bytes).unwrap();
    bytes
}

fn edit(site: &Path, change: impl FnOnce(&redb::WriteTransaction)) {
    let database = Database::open(site.join("state/store.redb")).unwrap();
    let write = database.begin_write().unwrap();
    change(&write);
    write.commit().unwrap();
}

#[tokio::test]
async fn records_from_many_tasks_survive_reopening() {
    let (site, store) = filled(0).await;
    let tasks: Vec<_> = (1..=40)
        .map(|number| {
            let store = store.clone();
            tokio::spawn(async move { (number, store.append_one(entry(number)).await.unwrap()) })
        })
        .collect();
    let mut written = Vec::new();
    for task in tasks {
        written.push(task.await.unwrap());
    }
    drop(store);

    let store = Store::open(site.path()).unwrap();
    for (number, id) in written {
        assert_eq!(store.get(id).unwrap().text, *entry(number).text);
        assert_eq!(store.unredacted(id).unwrap().unwrap(), entry(number).raw);
    }
    assert_eq!(store.append_one(entry(41)).await.unwrap(), EvidenceId(41));
    assert_eq!(store.verify(None, &[]).unwrap().records, 41);
}

#[tokio::test]
async fn lists_the_newest_that_match() {
    let (_site, store) = filled(9).await;
    let ids = |filter: Filter| store.list(&filter).unwrap().iter().map(|record| record.id.0).collect::<Vec<_>>();
    assert_eq!(ids(Filter { limit: Some(2), ..Filter::default() }), [8, 9]);
    assert_eq!(ids(Filter { case: Some(CaseId(1)), before: Some(EvidenceId(8)), ..Filter::default() }), [2, 4, 6]);
    assert_eq!(ids(Filter { device: Some("R3".into()), ..Filter::default() }), [3]);
    assert!(matches!(store.get(EvidenceId(0)), Err(StoreError::NoSuchRecord(_))));
}

#[tokio::test]
async fn raw_bytes_are_neither_in_the_file_nor_in_a_bundle() {
    let (site, store) = filled(3).await;
    let file = std::fs::read(site.path().join("state/store.redb")).unwrap();
    for bytes in [file, exported(&store, None)] {
        assert!(!bytes.windows(6).any(|window| window == b"hunter"));
    }
}

#[tokio::test]
async fn a_bundle_fails_if_any_byte_changes() {
    let (_site, store) = filled(3).await;
    let key = Some(store.public_key());
    for (case, records) in [(None, 3), (Some(CaseId(1)), 1)] {
        let bytes = exported(&store, case);
        let verified = bundle::verify(&mut &bytes[..], key, &[]).unwrap();
        assert_eq!((verified.records, verified.signer_checked), (records, true));
        assert!(!bundle::verify(&mut &bytes[..], None, &[]).unwrap().signer_checked);
        for at in 0..bytes.len() {
            for flip in [0x01, 0x20] {
                let mut changed = bytes.clone();
                changed[at] ^= flip;
                assert!(bundle::verify(&mut &changed[..], None, &[]).is_err(), "byte {at}");
            }
            assert!(bundle::verify(&mut &bytes[..at], key, &[]).is_err(), "cut at {at}");
        }
        assert!(bundle::verify(&mut &[&bytes[..], b"\n"].concat()[..], key, &[]).is_err());
    }
}

#[tokio::test]
async fn nothing_verifies_under_another_key() {
    let ((_a, store), (_b, other)) = (filled(2).await, filled(0).await);
    let error = bundle::verify(&mut &exported(&store, None)[..], Some(other.public_key()), &[]).unwrap_err();
    assert!(error.to_string().contains("another signer"), "{error}");
    assert!(store.verify(Some(other.public_key()), &[]).is_err());
}

#[tokio::test]
async fn an_edited_header_or_swapped_body_is_found() {
    let (site, store) = filled(4).await;
    drop(store);
    edit(site.path(), |write| {
        let mut heads = write.open_table(HEADS).unwrap();
        let mut head = heads.get(3).unwrap().unwrap().value().to_vec();
        let at = head.windows(4).position(|window| window == b"\"r3\"").unwrap();
        head[at + 2] = b'9';
        heads.insert(3, &*head).unwrap();
        let mut bodies = write.open_table(BODIES).unwrap();
        let first = bodies.get(1).unwrap().unwrap().value().to_vec();
        bodies.insert(4, &*first).unwrap();
    });
    let store = Store::open(site.path()).unwrap();
    assert!(store.verify(None, &[]).unwrap_err().to_string().contains("ev-3"));
    assert!(matches!(store.get(EvidenceId(3)), Err(StoreError::Invalid(_))));
    assert!(matches!(store.get(EvidenceId(4)), Err(StoreError::Invalid(_))));
}

#[tokio::test]
async fn a_log_without_its_last_record_is_not_signed_afresh() {
    let (site, store) = filled(4).await;
    drop(store);
    edit(site.path(), |write| drop(write.open_table(HEADS).unwrap().remove(4).unwrap()));
    assert!(matches!(Store::open(site.path()), Err(StoreError::Invalid(_))));
}

#[tokio::test]
async fn destroying_a_days_key_erases_bodies_and_breaks_no_proof() {
    let (site, store) = filled(4).await;
    drop(store);
    std::fs::remove_dir_all(site.path().join("keys/days")).unwrap();
    let store = Store::open(site.path()).unwrap();
    assert!(store.get(EvidenceId(2)).unwrap().erased);
    assert_eq!(store.verify(None, &[]).unwrap().erased, 4);
    let bytes = exported(&store, Some(CaseId(1)));
    assert_eq!(bundle::verify(&mut &bytes[..], Some(store.public_key()), &[]).unwrap().erased, 2);
}

#[tokio::test]
async fn a_newer_format_is_refused() {
    let (site, store) = filled(1).await;
    drop(store);
    let meta = TableDefinition::<&str, &str>::new("meta");
    edit(site.path(), |write| drop(write.open_table(meta).unwrap().insert("format", "3").unwrap()));
    assert!(matches!(Store::open(site.path()), Err(StoreError::NewerFormat { found: 3, .. })));
    let newer = br#"{"linesman_bundle":2}"#;
    assert!(matches!(bundle::verify(&mut &newer[..], None, &[]), Err(StoreError::NewerFormat { found: 2, .. })));
}

#[tokio::test]
async fn state_is_kept_apart_by_table() {
    let (_site, store) = filled(0).await;
    let [a, b] = ["a", "b"].map(|name| Table::<String>::new(name, 1));
    for (table, key) in [(a, "x1"), (a, "x2"), (a, "y"), (b, "x3")] {
        store.put(table, key, &key.to_owned()).await.unwrap();
    }
    store.remove(a, "x2").await.unwrap();
    assert_eq!(store.scan(a, "x").unwrap(), [("x1".to_owned(), "x1".to_owned())]);
    assert_eq!(store.load(b, "x3").unwrap().unwrap(), "x3");
    store.put(Table::new("b", 2), "x4", &4).await.unwrap();
    assert!(matches!(store.load(b, "x4"), Err(StoreError::NewerFormat { found: 2, known: 1, .. })));
    assert_eq!((store.next_number("a").await.unwrap(), store.next_number("a").await.unwrap()), (1, 2));
    store.close();
    assert!(matches!(store.append_one(entry(1)).await, Err(StoreError::Closed)));
}
