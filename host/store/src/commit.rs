//! One commit, as it is put together: records, sealed values, and the keys that they take and give up.

use std::collections::BTreeSet;

use redb::{ReadableTable, Table, WriteTransaction};

use crate::batch::{Edit, Edits, Keeping};
use crate::envelope::{Envelope, Place};
use crate::keyring::{Key, KeyId, Keyring};
use crate::keys::Keys;
use crate::merkle::{Frontier, Subtree};
use crate::seal::{self, Packed};
use crate::tables::{BODIES, BODY_BYTES, BY_CASE, COUNTERS, DEPENDENTS, DERIVATIONS, HEADS, KEYRINGS, NODES, STATE};
use crate::{Batch, Origin, StoreError};

pub(crate) struct Commit<'a> {
    write: &'a WriteTransaction,
    tree: Frontier,
    /// Opened by the first job that needs it.
    log: Option<Log<'a>>,
    /// By how many bytes the bodies grow.
    growth: i64,
    of_records: Drawer<'a>,
    of_state: Drawer<'a>,
}

struct Log<'a> {
    heads: Table<'a, u64, &'static [u8]>,
    bodies: Table<'a, u64, &'static [u8]>,
    nodes: Table<'a, Subtree, &'static [u8; 32]>,
}

/// One commit's dealings with a keyring.
struct Drawer<'a> {
    name: &'static str,
    keys: &'a Keyring,
    last: Option<KeyId>,
    doomed: Vec<KeyId>,
}

impl Drawer<'_> {
    fn draw(&mut self, write: &WriteTransaction) -> Result<(KeyId, Key), StoreError> {
        if self.last.is_none() {
            let stored = write.open_table(KEYRINGS)?;
            self.last = stored.get((self.name, "last"))?.and_then(|last| Some(KeyId::split(last.value())?.0));
        }
        self.keys.next(self.last).inspect(|(id, _)| self.last = Some(*id))
    }

    /// The doomed keys are listed in the commit, so that a crash before they are destroyed only delays that.
    fn close(self, write: &WriteTransaction) -> Result<bool, StoreError> {
        if let Some(last) = self.last {
            write.open_table(KEYRINGS)?.insert((self.name, "last"), &*last.to_bytes())?;
        }
        if !self.doomed.is_empty() {
            let mut stored = write.open_table(KEYRINGS)?;
            let mut doomed = stored.get((self.name, "doomed"))?.map(|ids| ids.value().to_vec()).unwrap_or_default();
            doomed.extend(self.doomed.iter().flat_map(|id| id.to_bytes()));
            stored.insert((self.name, "doomed"), &*doomed)?;
        }
        Ok(!self.doomed.is_empty())
    }
}

/// Destroys the keys that earlier commits gave up, and strikes them from the list.
pub(crate) fn destroy_doomed(write: &WriteTransaction, keys: &Keys) -> Result<(), StoreError> {
    let mut stored = write.open_table(KEYRINGS)?;
    for (name, keys) in keys.rings() {
        if let Some(ids) = stored.remove((name, "doomed"))? {
            let ids = ids.value().chunks(KeyId::BYTES).filter_map(|id| Some(KeyId::split(id)?.0));
            keys.destroy(&mut ids.collect::<Vec<_>>())?;
        }
    }
    Ok(())
}

impl<'a> Commit<'a> {
    pub fn new(write: &'a WriteTransaction, keys: &'a Keys, tree: Frontier) -> Self {
        let [of_records, of_state] =
            keys.rings().map(|(name, keys)| Drawer { name, keys, last: None, doomed: Vec::new() });
        Self { write, tree, log: None, growth: 0, of_records, of_state }
    }

    pub fn count(&mut self, counter: &str, step: i64) -> Result<u64, StoreError> {
        let mut counters = self.write.open_table(COUNTERS)?;
        let next = counters.get(counter)?.map_or(0, |last| last.value()).saturating_add_signed(step);
        counters.insert(counter, next)?;
        Ok(next)
    }

    /// Returns the id of the first record.
    pub fn apply(&mut self, Batch { entries, edits }: Batch<Packed>) -> Result<u64, StoreError> {
        let (first, Edits { values, mut derivations, erased, .. }) = (self.tree.size() + 1, edits);
        for (table, key, edit) in values {
            self.edit((&table, &key), edit)?;
        }
        for origin in erased {
            self.erase(origin)?;
        }
        for entry in entries {
            let id = self.tree.size() + 1;
            if let Some(case) = entry.case {
                self.write.open_table(BY_CASE)?.insert((case.0, id), ())?;
            }
            derivations
                .extend(entry.derived_from.iter().map(|from| (*from, Origin::Record(linesman_core::EvidenceId(id)))));
            self.keep_body(id, |key| entry.seal(key))?;
            let grown = self.tree.push(entry.leaf_hash);
            let Log { heads, nodes, .. } = self.log()?;
            heads.insert(id, &*entry.head.to_bytes())?;
            for (subtree, hash) in grown {
                nodes.insert(subtree, &hash.0)?;
            }
        }
        for (from, made) in derivations {
            self.write.open_table(DERIVATIONS)?.insert((from.code(), made.code()), ())?;
        }
        Ok(first)
    }

    /// Stores what `seal` makes with a new key.
    pub fn keep_body(
        &mut self,
        id: u64,
        seal: impl FnOnce(&(KeyId, Key)) -> Result<Vec<u8>, StoreError>,
    ) -> Result<(), StoreError> {
        let body = seal(&self.of_records.draw(self.write)?)?;
        self.growth += body.len() as i64;
        self.log()?.bodies.insert(id, &*body)?;
        Ok(())
    }

    /// Returns the tree, and whether any key is to be destroyed once the commit is durable.
    pub fn finish(mut self) -> Result<(Frontier, bool), StoreError> {
        if self.growth != 0 {
            self.count(BODY_BYTES, self.growth)?;
        }
        Ok((self.tree, self.of_records.close(self.write)? | self.of_state.close(self.write)?))
    }

    fn log(&mut self) -> Result<&mut Log<'a>, StoreError> {
        Ok(match &mut self.log {
            Some(log) => log,
            unopened => unopened.insert(Log {
                heads: self.write.open_table(HEADS)?,
                bodies: self.write.open_table(BODIES)?,
                nodes: self.write.open_table(NODES)?,
            }),
        })
    }

    fn erase(&mut self, origin: Origin) -> Result<(), StoreError> {
        if let Origin::Record(id) = origin {
            let removed = self.log()?.bodies.remove(id.0)?.map(|body| (body.value().len(), seal::key_of(body.value())));
            if let Some((bytes, key)) = removed {
                self.growth -= bytes as i64;
                self.of_records.doomed.extend(key);
            }
        }
        let (code, mut places) = (origin.code(), Vec::new());
        for item in self.write.open_table(DEPENDENTS)?.range((code, "", "")..(code + 1, "", ""))? {
            let (place, _) = item?;
            let (_, table, key) = place.value();
            places.push((table.to_owned(), key.to_owned()));
        }
        places.iter().try_for_each(|(table, key)| self.edit((table, key), Edit::Remove))
    }

    fn edit(&mut self, place: Place, edit: Edit) -> Result<(), StoreError> {
        let mut state = self.write.open_table(STATE)?;
        let before = state
            .get(place)?
            .map(|stored| Envelope::parse(place, stored.value()).map(|it| (it.key, it.origins())).unwrap_or_default());
        let (exists, (mut old_key, old_origins)) = (before.is_some(), before.unwrap_or_default());
        let mut origins = BTreeSet::new();
        match edit {
            Edit::Remove => drop(state.remove(place)?),
            Edit::Put { keeping: Keeping::AsBefore, .. } if !exists => {}
            Edit::Put { format, json, keeping: Keeping::Clear } => {
                state.insert(place, &*Envelope::clear(format, &json))?;
            }
            Edit::Put { format, json, keeping } => {
                origins = match keeping {
                    Keeping::Sealed(origins) => origins.into_iter().map(Origin::code).collect(),
                    _ => old_origins.clone(),
                };
                // Earlier versions linger in free pages, so the key is kept only while it answers to all their origins.
                let kept = match old_key.take_if(|_| old_origins.is_subset(&origins)) {
                    Some(id) => self.of_state.keys.get(id)?.map(|key| (id, key)),
                    None => None,
                };
                let key = kept.map_or_else(|| self.of_state.draw(self.write), Ok)?;
                state.insert(place, &*Envelope::sealed(place, format, &key, &origins, &json)?)?;
            }
        }
        self.of_state.doomed.extend(old_key);
        if origins != old_origins {
            let mut dependents = self.write.open_table(DEPENDENTS)?;
            for code in old_origins.difference(&origins) {
                dependents.remove((*code, place.0, place.1))?;
            }
            for code in origins.difference(&old_origins) {
                dependents.insert((*code, place.0, place.1), ())?;
            }
        }
        Ok(())
    }
}
