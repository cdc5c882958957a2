//! The stored versions of each table, and reading one back.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::OnceLock;

use ipnet::IpNet;
use jiff::Timestamp;
use linesman_core::table::{CONFIGURATION, Condition, Narrowing, config_lines};
use linesman_core::{Check, CitedRow, Collection, Coverage, Digest, EvidenceId, Halt, Operation, Outcome, Value};
use linesman_store::{Origin, Sealed, StoreError, Table, number_key};
use serde::{Deserialize, Serialize};

use super::baselines::Baseline;
use super::columns::{Columns, Unpacked};
use super::unusable;
use crate::Sources;
use crate::hub::Hub;

/// For each inventory row, the latest version of each part.
pub(super) const LATEST: Table<Parts> = Table::new("state-latest", 1);
/// The versions that later ones have followed.
pub(super) const EARLIER: Table<Version> = Table::new("state-earlier", 1);
/// Erased with the replies that showed it.
pub(super) const CONTENTS: Table<Content, Sealed> = Table::new("state-contents", 1);

/// By part: an operation with its arguments, such as `routes family=ipv6`.
pub(super) type Parts = BTreeMap<String, Version>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Version {
    /// Of the first record of the snapshot that found it, which orders versions whatever the clock said.
    pub number: u64,
    pub since: Timestamp,
    /// When it was last found to hold.
    pub until: Timestamp,
    /// Keyed, so that it tells nothing of an erased table.
    pub digest: Digest,
    pub evidence: Vec<EvidenceId>,
    pub recorded_at: Timestamp,
    /// Of its content and its replies.
    pub bytes: u64,
    pub is_whole: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Content {
    pub coverage: Coverage,
    pub replies: Vec<Reply>,
    /// Empty for a configuration, whose text stays in the evidence log alone.
    pub rows: Columns,
    /// The only columns that were kept, if not all were.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub only: Option<Vec<String>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Reply {
    pub command: String,
    pub outcome: Outcome,
    pub detail: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub passed_over: bool,
    /// Where each secret stands in the text, and its mark.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<(usize, String)>,
}

/// Which snapshots are meant.
#[derive(Debug, Clone)]
pub enum Moment {
    Latest,
    Time(Timestamp),
    Baseline(Baseline),
}

/// A stored table.
#[derive(Debug)]
pub struct Recalled {
    pub seen_at: Timestamp,
    /// With no rows, unless it is a configuration.
    whole: Collection,
    rows: Unpacked,
    /// Of each row, for the many look-ups of one address.
    prefixes: OnceLock<Vec<Option<IpNet>>>,
    pub(super) only: Option<Vec<String>>,
}

pub(super) fn key(row: &str, part: &str, number: u64) -> String {
    format!("{row}\n{part}\n{}", number_key(number))
}

impl Version {
    pub fn origins(&self) -> Vec<Origin> {
        self.evidence.iter().map(|id| Origin::Record(*id)).collect()
    }
}

impl Recalled {
    pub fn coverage(&self) -> &Coverage {
        &self.whole.coverage
    }

    pub fn is_whole(&self) -> bool {
        self.whole.is_whole()
    }

    pub fn evidence(&self) -> Vec<EvidenceId> {
        self.whole.checks.iter().map(|check| check.evidence).collect()
    }

    /// A table that was read without a VRF speaks for another only if it names it.
    pub fn may_cover(&self, operation: &Operation) -> bool {
        let vrf = operation.arguments.get("vrf").filter(|vrf| vrf.to_string() != "default");
        vrf.is_none_or(|vrf| (0..self.rows.count).any(|row| self.rows.value(row, "vrf") == Some(vrf)))
    }

    pub fn has_ipv6(&self) -> bool {
        (0..self.rows.count)
            .any(|row| matches!(self.rows.value(row, "prefix"), Some(Value::Text(it)) if it.contains(':')))
    }

    /// The rows that the operation's arguments pick, and that may meet the conditions.
    pub fn collection(&self, operation: &Operation, conditions: &[Condition]) -> Collection {
        let narrowing = Narrowing::of(operation);
        let is_own = |it: &&Condition| it.columns().all(|name| !linesman_core::table::COMMON.contains(&name));
        let conditions = Vec::from_iter(conditions.iter().filter(is_own));
        let vrf = operation.arguments.get("vrf");
        let parse =
            |row| if let Value::Text(prefix) = self.rows.value(row, "prefix")? { prefix.parse().ok() } else { None };
        let address = operation.arguments.get("address").and_then(|it| it.to_string().parse::<IpAddr>().ok());
        let covering =
            address.map(|address| (address, self.prefixes.get_or_init(|| (0..self.rows.count).map(parse).collect())));
        let keeps = |row: usize| {
            if covering.is_some_and(|(address, prefixes)| prefixes[row].is_some_and(|it| !it.contains(&address))) {
                return false;
            }
            let value_of = |name: &str| self.rows.value(row, name);
            let is_in_vrf = vrf.zip(value_of("vrf")).is_none_or(|(asked, own)| asked == own);
            is_in_vrf && narrowing.keeps(value_of) && conditions.iter().all(|it| it.keeps(value_of))
        };
        let mut collection = Collection { operation: operation.clone(), ..self.whole.clone() };
        collection.rows.extend(self.rows.rows(&self.evidence(), keeps));
        collection
    }

    pub(super) fn rows(&self) -> Vec<CitedRow> {
        self.collection(&Operation::new(&self.whole.operation.name), &[]).rows
    }
}

impl Sources {
    /// One part of one inventory row. The error says why it is not to be had.
    pub fn recall(&self, row: &str, part: &str, moment: &Moment) -> Result<Result<Recalled, String>, Halt> {
        let hub = &self.0;
        let version = match moment {
            Moment::Latest => hub.latest(row).map_err(unusable)?.remove(part),
            Moment::Baseline(baseline) => {
                let number = baseline.versions.get(row).and_then(|parts| parts.get(part));
                number.map(|number| hub.version(row, part, *number)).transpose().map_err(unusable)?.flatten()
            }
            Moment::Time(time) => {
                let versions = hub.versions(row, part).map_err(unusable)?;
                versions.into_iter().rfind(|version| version.since.min(version.until) <= *time)
            }
        };
        let Some(version) = version else { return Ok(Err(format!("no snapshot of that time holds its {part}"))) };
        let Some(mut recalled) = hub.open(row, part, &version).map_err(unusable)? else {
            return Ok(Err(format!("the snapshot of its {part} is erased")));
        };
        match moment {
            Moment::Latest => {}
            Moment::Time(time) => recalled.seen_at = recalled.seen_at.min(*time),
            Moment::Baseline(baseline) => recalled.seen_at = baseline.taken_at,
        }
        Ok(Ok(recalled))
    }

    /// Must come before the first [`Self::recall`].
    pub async fn open_snapshots(&self) -> Result<(), Halt> {
        self.0.migrate_snapshots().await.map_err(unusable)
    }
}

impl Hub {
    pub(super) fn latest(&self, row: &str) -> Result<Parts, StoreError> {
        Ok(self.store.load(LATEST, row)?.unwrap_or_default())
    }

    /// Oldest first.
    pub(super) fn versions(&self, row: &str, part: &str) -> Result<Vec<Version>, StoreError> {
        let mut versions = self.store.values(EARLIER, &format!("{row}\n{part}\n"))?;
        versions.extend(self.latest(row)?.remove(part));
        Ok(versions)
    }

    pub(super) fn version(&self, row: &str, part: &str, number: u64) -> Result<Option<Version>, StoreError> {
        match self.latest(row)?.remove(part).filter(|latest| latest.number == number) {
            None => self.store.load(EARLIER, &key(row, part, number)),
            latest => Ok(latest),
        }
    }

    /// None if it is erased.
    pub(super) fn open(&self, row: &str, part: &str, version: &Version) -> Result<Option<Recalled>, StoreError> {
        let Some(Content { coverage, replies, rows, only }) =
            self.store.load(CONTENTS, &key(row, part, version.number))?
        else {
            return Ok(None);
        };
        let operation = Operation::new(part.split(' ').next().unwrap_or(part));
        let mut whole =
            Collection { device: row.to_owned(), operation, checks: Vec::new(), rows: Vec::new(), coverage };
        for (Reply { command, outcome, detail, passed_over, marks }, &evidence) in
            replies.into_iter().zip(&version.evidence)
        {
            if part == CONFIGURATION && outcome.succeeded() {
                whole.rows.extend(self.marked_lines(evidence, &self.store.get(evidence)?.text, &marks));
            }
            let bare = Check::bare(row.to_owned(), command, outcome, evidence, version.recorded_at);
            whole.checks.push(Check { detail, passed_over, ..bare });
        }
        Ok(Some(Recalled { seen_at: version.until, whole, rows: rows.unpack(), prefixes: OnceLock::new(), only }))
    }

    /// The lines of a configuration that mean something, each with the marks of its secrets.
    pub(super) fn marked_lines(&self, evidence: EvidenceId, text: &str, marks: &[(usize, String)]) -> Vec<CitedRow> {
        let mark = |mut row: linesman_core::Row| {
            let own = &marks[marks.partition_point(|(at, _)| *at < row.span.start)..];
            let own = Vec::from_iter(own.iter().take_while(|(at, _)| *at < row.span.end).map(|(_, mark)| mark.clone()));
            row.values.extend((!own.is_empty()).then(|| ("secrets".to_owned(), Value::List(own))));
            for name in ["line", "under"] {
                let Some(steady) = row.text(name).map(|line| self.ignored.steady(line)) else { continue };
                row.values.insert(name.to_owned(), steady.into());
            }
            CitedRow { evidence, row }
        };
        let line_of =
            |row: &linesman_core::Row| &text[text[..row.span.start].rfind('\n').map_or(0, |at| at + 1)..row.span.end];
        config_lines(text).into_iter().filter(|row| !self.ignored.has(line_of(row))).map(mark).collect()
    }
}
