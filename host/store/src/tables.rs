//! The tables of the database, and one consistent view of the log in them.

use linesman_core::{Digest, EvidenceId};
use redb::{ReadOnlyTable, ReadTransaction, ReadableTable, TableDefinition, WriteTransaction};

use crate::error::invalid;
use crate::keys::Keys;
use crate::merkle::Subtree;
use crate::seal::{Body, Head, Unlocked};
use crate::{Header, Origin, StoreError};

/// The version of the tables and of the bytes in them.
pub const FORMAT: u32 = 2;
pub const FORMAT_KEY: &str = "format";
pub const CHECKPOINT_KEY: &str = "checkpoint";

pub const META: TableDefinition<&str, &str> = TableDefinition::new("meta");
pub const HEADS: TableDefinition<u64, &[u8]> = TableDefinition::new("heads");
pub const BODIES: TableDefinition<u64, &[u8]> = TableDefinition::new("bodies");
pub const NODES: TableDefinition<Subtree, &[u8; 32]> = TableDefinition::new("nodes");
/// (case, record).
pub const BY_CASE: TableDefinition<(u64, u64), ()> = TableDefinition::new("by-case");
/// (the caller's table, key).
pub const STATE: TableDefinition<(&str, &str), &[u8]> = TableDefinition::new("state");
pub const COUNTERS: TableDefinition<&str, u64> = TableDefinition::new("counters");
/// The counter of the bytes that all bodies take.
pub const BODY_BYTES: &str = "body-bytes";
/// (an origin's code, table, key): the values that go when it is erased.
pub const DEPENDENTS: TableDefinition<(u64, &str, &str), ()> = TableDefinition::new("dependents");
/// The codes of an origin, and of a record or case that was made from it.
pub const DERIVATIONS: TableDefinition<(u64, u64), ()> = TableDefinition::new("derivations");
/// For each keyring, the last key that was drawn and those that are still to be destroyed.
pub const KEYRINGS: TableDefinition<(&str, &str), &[u8]> = TableDefinition::new("keyrings");

/// Makes those that are missing, and marks the database with the present format.
pub fn make(write: &WriteTransaction) -> Result<(), StoreError> {
    write.open_table(META)?.insert(FORMAT_KEY, &*FORMAT.to_string())?;
    write.open_table(HEADS)?;
    write.open_table(BODIES)?;
    write.open_table(NODES)?;
    write.open_table(BY_CASE)?;
    write.open_table(COUNTERS)?;
    write.open_table(STATE)?;
    write.open_table(DEPENDENTS)?;
    write.open_table(DERIVATIONS)?;
    write.open_table(KEYRINGS)?;
    Ok(())
}

pub struct Snapshot {
    /// Signed, and written in the same commit as the last record.
    pub checkpoint: String,
    pub heads: ReadOnlyTable<u64, &'static [u8]>,
    pub bodies: ReadOnlyTable<u64, &'static [u8]>,
    nodes: ReadOnlyTable<Subtree, &'static [u8; 32]>,
    by_case: ReadOnlyTable<(u64, u64), ()>,
    pub read: ReadTransaction,
}

impl Snapshot {
    pub fn of(read: ReadTransaction) -> Result<Self, StoreError> {
        let checkpoint = read.open_table(META)?.get(CHECKPOINT_KEY)?.map(|note| note.value().to_owned());
        Ok(Self {
            checkpoint: checkpoint.ok_or_else(|| invalid("the log has no checkpoint"))?,
            heads: read.open_table(HEADS)?,
            bodies: read.open_table(BODIES)?,
            nodes: read.open_table(NODES)?,
            by_case: read.open_table(BY_CASE)?,
            read,
        })
    }

    pub fn last_id(&self) -> Result<u64, StoreError> {
        Ok(self.heads.last()?.map_or(0, |(id, _)| id.value()))
    }

    pub fn head(&self, id: EvidenceId) -> Result<Head, StoreError> {
        let stored = self.heads.get(id.0)?.ok_or(StoreError::NoSuchRecord(id))?;
        Head::from_bytes(stored.value()).ok_or_else(|| invalid(format!("the header of {id} is damaged")))
    }

    /// Without its remarks.
    pub fn header(&self, id: EvidenceId) -> Result<Header, StoreError> {
        header_of(id, &self.head(id)?)
    }

    pub fn body(&self, id: EvidenceId, head: &Head, keys: &Keys) -> Result<Option<Body>, StoreError> {
        self.unlock(id, head, keys, |unlocked| unlocked.open())
    }

    /// None if the body is erased, or its key is lost.
    pub fn unlock<T>(
        &self,
        id: EvidenceId,
        head: &Head,
        keys: &Keys,
        read: impl FnOnce(Unlocked) -> Result<T, StoreError>,
    ) -> Result<Option<T>, StoreError> {
        let Some(stored) = self.bodies.get(id.0)? else { return Ok(None) };
        Unlocked::new(head, stored.value(), keys).and_then(|it| it.map(read).transpose()).map_err(|error| match error {
            StoreError::Invalid(why) => invalid(format!("{id}: {why}")),
            other => other,
        })
    }

    pub fn derivations(&self, from: Origin) -> Result<Vec<Origin>, StoreError> {
        let (table, code) = (self.read.open_table(DERIVATIONS)?, from.code());
        table.range((code, 0)..=(code, u64::MAX))?.map(|item| Ok(Origin::of_code(item?.0.value().1))).collect()
    }

    pub fn has_body(&self, id: EvidenceId) -> Result<bool, StoreError> {
        Ok(self.bodies.get(id.0)?.is_some())
    }

    pub fn node(&self, subtree: Subtree) -> Result<Digest, StoreError> {
        let stored = self.nodes.get(subtree)?.ok_or_else(|| invalid("a node of the tree is missing"))?;
        Ok(Digest(*stored.value()))
    }

    pub fn ids_of_case(&self, case: u64) -> Result<Vec<u64>, StoreError> {
        self.by_case.range((case, 0)..=(case, u64::MAX))?.map(|item| Ok(item?.0.value().1)).collect()
    }
}

pub fn header_of(id: EvidenceId, head: &Head) -> Result<Header, StoreError> {
    serde_json::from_str(&head.json).map_err(|error| invalid(format!("the header of {id} is damaged: {error}")))
}
