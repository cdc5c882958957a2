//! Writes that are made all together or not at all.

use crate::Entry;

#[derive(Debug)]
#[must_use]
pub struct Batch<E = Entry> {
    pub(crate) entries: Vec<E>,
    /// Table, key and value. No value removes the key.
    pub(crate) values: Vec<(String, String, Option<Vec<u8>>)>,
    /// Records whose bodies go.
    pub(crate) erased: Vec<u64>,
}

impl Default for Batch {
    fn default() -> Self {
        Self::of(Vec::new())
    }
}

impl<E> Batch<E> {
    pub(crate) fn of(entries: Vec<E>) -> Self {
        Self { entries, values: Vec::new(), erased: Vec::new() }
    }
}

impl Batch {
    pub fn append(mut self, entry: Entry) -> Self {
        self.entries.push(entry);
        self
    }

    /// For state that is not evidence.
    pub fn put(mut self, table: &str, key: &str, value: Vec<u8>) -> Self {
        self.values.push((table.to_owned(), key.to_owned(), Some(value)));
        self
    }

    pub fn remove(mut self, table: &str, key: &str) -> Self {
        self.values.push((table.to_owned(), key.to_owned(), None));
        self
    }
}
