//! Writes that are made all together or not at all.

use serde::Serialize;

use crate::{Entry, Origin, Sealed, StoreError, Table};

#[derive(Debug)]
#[must_use]
pub struct Batch<E = Entry> {
    pub(crate) entries: Vec<E>,
    pub(crate) edits: Edits,
}

#[derive(Debug, Default)]
pub(crate) struct Edits {
    /// Table, key, and what becomes of it.
    pub values: Vec<(String, String, Edit)>,
    /// The second of each pair was made from the first.
    pub derivations: Vec<(Origin, Origin)>,
    /// The records among them lose their bodies, and every value that was made from any of them goes.
    pub erased: Vec<Origin>,
    /// A value could not be written as JSON, so the batch is refused.
    pub failure: Option<StoreError>,
}

#[derive(Debug)]
pub(crate) enum Edit {
    Remove,
    Put { format: u8, json: Vec<u8>, keeping: Keeping },
}

#[derive(Debug)]
pub(crate) enum Keeping {
    Clear,
    Sealed(Vec<Origin>),
    /// With the origins that it has, and only if it is still there.
    AsBefore,
}

impl Default for Batch {
    fn default() -> Self {
        Self::of(Vec::new())
    }
}

impl<E> Batch<E> {
    pub(crate) fn of(entries: Vec<E>) -> Self {
        Self { entries, edits: Edits::default() }
    }
}

impl Batch {
    pub fn append(mut self, entry: Entry) -> Self {
        self.entries.push(entry);
        self
    }

    pub fn put<T: Serialize>(self, table: Table<T>, key: &str, value: &T) -> Self {
        self.keep(table, key, value, Keeping::Clear)
    }

    /// The value goes when any of its origins is erased.
    pub fn seal<T: Serialize>(self, table: Table<T, Sealed>, key: &str, value: &T, origins: &[Origin]) -> Self {
        self.keep(table, key, value, Keeping::Sealed(origins.to_vec()))
    }

    /// Replaces a sealed value, unless it has gone meanwhile.
    pub fn update<T: Serialize>(self, table: Table<T, Sealed>, key: &str, value: &T) -> Self {
        self.keep(table, key, value, Keeping::AsBefore)
    }

    pub fn remove<T, Kind>(mut self, table: Table<T, Kind>, key: &str) -> Self {
        self.edits.values.push((table.name.to_owned(), key.to_owned(), Edit::Remove));
        self
    }

    /// Notes that erasing `from` on request must erase `made` too.
    pub fn derive(mut self, from: impl Into<Origin>, made: impl Into<Origin>) -> Self {
        self.edits.derivations.push((from.into(), made.into()));
        self
    }

    pub fn is_empty(&self) -> bool {
        let Edits { values, derivations, erased, failure } = &self.edits;
        self.entries.is_empty() && values.is_empty() && derivations.is_empty() && erased.is_empty() && failure.is_none()
    }

    fn keep<T: Serialize, Kind>(mut self, table: Table<T, Kind>, key: &str, value: &T, keeping: Keeping) -> Self {
        match serde_json::to_vec(value) {
            Ok(json) => {
                let edit = Edit::Put { format: table.format, json, keeping };
                self.edits.values.push((table.name.to_owned(), key.to_owned(), edit));
            }
            Err(error) => self.edits.failure = Some(StoreError::Database(format!("{key} in {}: {error}", table.name))),
        }
        self
    }
}
