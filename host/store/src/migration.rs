//! Bringing a store of format 1 to the present format.
//!
//! Format 1 sealed a whole day's bodies with one key, and kept state in the clear, each crate in a form of its own. The
//! store is written anew, so that none of that stays in free pages, and takes the old one's place only when it is whole.

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use linesman_core::{CaseId, EvidenceId};
use redb::{Database, ReadTransaction, ReadableDatabase, ReadableTable, WriteTransaction};
use serde_json::{Value, json};

use crate::backup::copy;
use crate::batch::{Edit, Edits, Keeping};
use crate::commit::Commit;
use crate::disk::{CACHE_BYTES, begin_durable};
use crate::error::invalid;
use crate::keyring::Key;
use crate::keys::{Keys, sync_dir};
use crate::merkle::Frontier;
use crate::seal::{self, Head};
use crate::tables::{self, BODIES, HEADS, STATE};
use crate::{Batch, Origin, StoreError};

const DAY_LEN: usize = "2000-01-01".len();
/// Bounds the memory of a commit.
const BYTES_AT_ONCE: usize = 16 << 20;

pub(crate) fn from_first_format(path: &Path, keys: &Keys) -> Result<(), StoreError> {
    tracing::warn!("the store is being rewritten in a newer format, which happens once");
    let draft = path.with_extension("new");
    // One that an earlier try left holds nothing that the store lacks.
    let _ = fs::remove_file(&draft);
    rewrite(path, &draft, keys).inspect_err(|_| drop(fs::remove_file(&draft)))?;
    fs::set_permissions(&draft, fs::metadata(path).map_err(StoreError::at(path))?.permissions())
        .and_then(|()| fs::rename(&draft, path))
        .map_err(StoreError::at(path))?;
    sync_dir(path.parent().unwrap_or(path))?;
    let files = fs::read_dir(&keys.of_records.folder).into_iter().flatten().flatten().map(|entry| entry.path());
    for file in files.filter(|file| file.extension().is_some_and(|it| it == "key")) {
        fs::remove_file(&file).map_err(StoreError::at(&file))?;
    }
    Ok(())
}

/// The packed body in one that was stored under its day's key, if that key is there.
pub(crate) fn open_first_body(head: &Head, stored: &[u8], keys: &Keys) -> Result<Option<Vec<u8>>, StoreError> {
    let Some((day, sealed)) = stored.split_at_checked(DAY_LEN) else { return Ok(None) };
    let Some(day) = str::from_utf8(day).ok().and_then(|day| day.parse::<jiff::civil::Date>().ok()) else {
        return Err(invalid("its body is not the one that was recorded"));
    };
    let path = keys.of_records.folder.join(format!("{day}.key"));
    match fs::read(&path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        // A key that was lost may have been replaced by another of the same name.
        key => {
            Ok(Key::new(&key.map_err(StoreError::at(&path))?).and_then(|key| key.open(&head.leaf().hash().0, sealed)))
        }
    }
}

fn rewrite(path: &Path, draft: &Path, keys: &Keys) -> Result<(), StoreError> {
    let old = Database::builder().set_cache_size(CACHE_BYTES).open(path)?;
    let (from, to) = (old.begin_read()?, Database::builder().set_cache_size(CACHE_BYTES).create(draft)?);
    copy(&from, &to, tables::META)?;
    copy(&from, &to, HEADS)?;
    copy(&from, &to, tables::NODES)?;
    copy(&from, &to, tables::BY_CASE)?;
    copy(&from, &to, tables::COUNTERS)?;
    reseal_bodies(&from, &to, keys)?;
    let state = from.open_table(STATE)?;
    in_commits(&to, keys, state.iter()?, |commit, item| {
        let (place, bytes) = item?;
        let ((table, key), bytes) = (place.value(), bytes.value());
        commit.apply(Batch { entries: Vec::new(), edits: converted(table, key, bytes) }).map(|_| bytes.len())
    })?;
    let write = begin_durable(&to)?;
    tables::make(&write)?;
    Ok(write.commit()?)
}

fn reseal_bodies(from: &ReadTransaction, to: &Database, keys: &Keys) -> Result<(), StoreError> {
    let (heads, bodies) = (from.open_table(HEADS)?, from.open_table(BODIES)?);
    in_commits(to, keys, bodies.iter()?, |commit, item| {
        let (id, stored) = item?;
        let (id, stored) = (id.value(), stored.value());
        let head = heads.get(id)?.and_then(|head| Head::from_bytes(head.value()));
        let head = head.ok_or_else(|| invalid(format!("the header of {} is damaged", EvidenceId(id))))?;
        commit.keep_body(id, |key| match open_first_body(&head, stored, keys) {
            Ok(Some(packed)) => seal::seal(key, &head.leaf().hash(), &[], &packed),
            // It stays as it is, should its key be found again.
            Ok(None) | Err(StoreError::Invalid(_)) => Ok(stored.to_vec()),
            Err(error) => Err(error),
        })?;
        Ok(stored.len())
    })
}

/// `add` says how many bytes it added.
fn in_commits<T>(
    to: &Database,
    keys: &Keys,
    items: impl Iterator<Item = T>,
    mut add: impl FnMut(&mut Commit, T) -> Result<usize, StoreError>,
) -> Result<(), StoreError> {
    let mut items = items.peekable();
    while items.peek().is_some() {
        let write: WriteTransaction = begin_durable(to)?;
        let (mut commit, mut bytes) = (Commit::new(&write, keys, Frontier::default()), 0);
        while let Some(item) = items.next_if(|_| bytes < BYTES_AT_ONCE) {
            bytes += add(&mut commit, item)? + 256;
        }
        commit.finish()?;
        write.commit()?;
    }
    Ok(())
}

fn converted(table: &str, key: &str, bytes: &[u8]) -> Edits {
    let (mut edits, mut value) = (Edits::default(), value_of(table, bytes));
    let mut put = |table: &str, key: &str, value: &Value, keeping| {
        let edit = Edit::Put { format: 1, json: value.to_string().into_bytes(), keeping };
        edits.values.push((table.to_owned(), key.to_owned(), edit));
    };
    let record = |id: &Value| id.as_str()?.parse().ok().map(Origin::Record);
    let case = |id: &Value| id.as_str()?.parse().ok().map(Origin::Case);
    let mut derivations = Vec::new();
    let origins = match table {
        "cases" | "case-traces" | "case-collections" | "case-results" | "case-reports" | "case-closures" => {
            Some(key.get(..20).and_then(|id| id.parse().ok()).map(|id| Origin::Case(CaseId(id))).into_iter().collect())
        }
        "alerts" => {
            let delivery = record(&value["alert"]["evidence"]);
            derivations.extend(delivery.zip(case(&value["alert"]["case"])));
            Some(delivery.into_iter().collect())
        }
        "alert-groups" | "alert-groups-at-rest" => Some(case(&value["case"]).into_iter().collect()),
        "outbox" => Some(vec![case(&value["case"]).unwrap_or(Origin::Anything)]),
        "outbox-reports" => Some(case(&value["id"]).into_iter().collect()),
        "changes" => {
            let steps: Vec<Origin> = items(&value["history"]).filter_map(|step| record(&step["record"])).collect();
            for cited in Origin::cited_in(&value) {
                derivations.extend(steps.iter().filter(|step| cited < **step).map(|step| (cited, *step)));
            }
            Some(steps)
        }
        "map" => Some([Origin::cited_in(&value), vec![Origin::Anything]].concat()),
        "fleet-outbox" => Some(record(&value["whole"]["outcome"]["record"]["id"]).into_iter().collect()),
        "hub-arrivals" | "hub-cases" | "hub-reports" | "hub-answers" => Some(Vec::new()),
        "netbox-copies" | "snmp-counters" => Some(vec![Origin::Anything]),
        "hub-sites" => {
            take(&mut value, "last_case");
            None
        }
        "idempotency-keys" => {
            if let Some(answer) = take(&mut value, "answer") {
                put("idempotency-answers", key, &answer, Keeping::Sealed(vec![Origin::Anything]));
            }
            None
        }
        "snapshots" => {
            for version in value.get_mut("versions").and_then(Value::as_array_mut).into_iter().flatten() {
                if let Some(lines) = take(version, "lines").filter(|_| !key.ends_with("/configuration")) {
                    let key = format!("{key}/{}", version["first_seen"].as_str().unwrap_or_default());
                    put("snapshot-lines", &key, &lines, Keeping::Sealed(Origin::cited_in(version)));
                }
            }
            None
        }
        _ => None,
    };
    put(table, key, &value, origins.map_or(Keeping::Clear, Keeping::Sealed));
    Edits { derivations, ..edits }
}

fn value_of(table: &str, bytes: &[u8]) -> Value {
    let text = || json!(String::from_utf8_lossy(bytes));
    // What is not JSON is kept as text, and is as unreadable to its owner as it was.
    let parsed = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).unwrap_or_else(|_| text());
    match table {
        _ if bytes.is_empty() => Value::Null,
        "alerts-held" | "outbox-by-id" | "source-runs" => text(),
        "hub-reports" => json!(BASE64_STANDARD.encode(bytes)),
        _ if table.starts_with("fleet-") || table.starts_with("hub-") => parsed(&bytes[1..]),
        _ if table.starts_with("alert") || table.starts_with("outbox") => {
            take(&mut parsed(bytes), "value").unwrap_or_else(text)
        }
        _ => parsed(bytes),
    }
}

fn take(object: &mut Value, name: &str) -> Option<Value> {
    object.as_object_mut()?.remove(name).filter(|value| !value.is_null())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
