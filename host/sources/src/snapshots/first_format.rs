//! Moves the snapshots of the first format into the present one. They held a node's configuration, and a few columns of
//! four tables as lines of text.

use jiff::Timestamp;
use linesman_core::table::{CONFIGURATION, schemas_of};
use linesman_core::{CitedRow, Coverage, Digest, EvidenceId, Outcome, Row, Value};
use linesman_store::{Batch, Sealed, StoreError, Table};
use serde::Deserialize;

use super::columns::Columns;
use super::history::{CONTENTS, Content, EARLIER, LATEST, Reply, Version, key};
use crate::hub::Hub;

/// By `node/part`.
const HISTORIES: Table<History> = Table::new("snapshots", 1);
const LINES: Table<String, Sealed> = Table::new("snapshot-lines", 1);

#[derive(Deserialize)]
struct History {
    versions: Vec<First>,
}

#[derive(Deserialize)]
struct First {
    first_seen: Timestamp,
    last_seen: Timestamp,
    digest: Digest,
    evidence: Vec<EvidenceId>,
}

impl Hub {
    /// One commit for each history, so that it can stop anywhere.
    pub(super) async fn migrate_snapshots(&self) -> Result<(), StoreError> {
        let _turn = self.turns.store.lock().await;
        while let Some((name, history)) = self.store.page(HISTORIES, "", None, false, 1)?.pop() {
            self.store.apply(self.migrated(&name, history)?).await?;
        }
        Ok(())
    }

    fn migrated(&self, name: &str, History { versions }: History) -> Result<Batch, StoreError> {
        let (node, part) = name.rsplit_once('/').unwrap_or_default();
        let cited = versions.last().and_then(|last| last.evidence.first());
        let row = cited.map(|id| self.store.header(*id)).transpose()?.and_then(|it| it.device).unwrap_or(node.into());
        let (mut batch, mut latest, mut added) = (Batch::default().remove(HISTORIES, name), self.latest(&row)?, 0);
        for First { first_seen, last_seen, digest, evidence } in versions {
            let old_key = format!("{name}/{first_seen}");
            let (lines, mut replies, mut is_erased) = (self.store.load(LINES, &old_key)?, Vec::new(), false);
            for id in &evidence {
                let record = self.store.get(*id)?;
                let (command, outcome) = (record.header.command.unwrap_or_default(), record.header.outcome);
                replies.push(Reply {
                    passed_over: false,
                    command,
                    outcome: outcome.unwrap_or(Outcome::Data),
                    detail: None,
                    marks: Vec::new(),
                });
                is_erased |= record.erased;
            }
            let (number, bytes) = (evidence.first().map_or(0, |id| id.0), self.store.bytes_of(&evidence)?);
            let (since, until, digest) = (first_seen, last_seen, self.store.fingerprint(&digest));
            let version = Version { number, since, until, digest, evidence, recorded_at: until, bytes, is_whole: true };
            if !is_erased && (lines.is_some() || part == CONFIGURATION) {
                let rows =
                    Vec::from_iter(lines.iter().flat_map(|it| it.lines()).filter_map(|it| row_of(part, it, number)));
                let (rows, only) =
                    (Columns::pack(&rows, &version.evidence), columns_of(part).iter().map(|it| (*it).into()));
                let content = Content { coverage: Coverage::Complete, replies, rows, only: Some(only.collect()) };
                batch = batch.seal(CONTENTS, &key(&row, part, number), &content, &version.origins());
            }
            if let Some(earlier) = latest.insert(part.to_owned(), version) {
                batch = batch.put(EARLIER, &key(&row, part, earlier.number), &earlier);
            }
            (batch, added) = (batch.remove(LINES, &old_key), added + bytes);
        }
        self.count_room(batch.put(LATEST, &row, &latest), added)
    }
}

fn columns_of(part: &str) -> &'static [&'static str] {
    match part {
        "interfaces" => &["name", "admin", "oper", "mtu"],
        "bgp" => &["neighbor", "vrf", "state"],
        "ospf" => &["router_id", "interface", "state"],
        "neighbors" => &["interface", "remote_name", "remote_interface"],
        _ => &["under", "line"],
    }
}

/// From `name swp1, admin up, oper up, mtu 1500`.
fn row_of(part: &str, line: &str, evidence: u64) -> Option<CitedRow> {
    let value = |(name, text): (&str, &str)| {
        (name.to_owned(), text.parse().ok().filter(|_| name == "mtu").map_or(text.into(), Value::Integer))
    };
    let values = line.split(", ").filter_map(|it| it.split_once(' ')).map(value).collect();
    let row =
        Row { kind: schemas_of(part).first()?.kind.to_owned(), values, span: 0..0, value_spans: Default::default() };
    Some(CitedRow { evidence: EvidenceId(evidence), row })
}
