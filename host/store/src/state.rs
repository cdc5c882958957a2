//! Typed tables, for the state that is kept beside the log.

use redb::ReadableTable;
use std::marker::PhantomData;
use std::ops::Bound;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::disk::guarded;
use crate::envelope::Envelope;
use crate::tables::STATE;
use crate::{Batch, Origin, Store, StoreError};

/// Its values hold no text from a record.
pub enum Plain {}

/// Each value has a key of its own, which goes when the value is removed or one of its origins is erased.
pub enum Sealed {}

/// Values of one type, as JSON, in the order of their keys.
pub struct Table<T, Kind = Plain> {
    pub(crate) name: &'static str,
    pub(crate) format: u8,
    holds: PhantomData<fn() -> (T, Kind)>,
}

impl<T, Kind> Clone for Table<T, Kind> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, Kind> Copy for Table<T, Kind> {}

impl<T, Kind> Table<T, Kind> {
    /// Raise `format` when an earlier release would misread a value. It then refuses to.
    pub const fn new(name: &'static str, format: u8) -> Self {
        Self { name, format, holds: PhantomData }
    }
}

/// A number as a key, or a part of one, that sorts as the number does.
pub fn number_key(number: u64) -> String {
    format!("{number:020}")
}

impl Store {
    pub fn load<T: DeserializeOwned, Kind>(&self, table: Table<T, Kind>, key: &str) -> Result<Option<T>, StoreError> {
        guarded(|| match self.read()?.open_table(STATE)?.get((table.name, key))? {
            Some(stored) => self.decode(table, key, stored.value()),
            None => Ok(None),
        })
    }

    pub fn has<T, Kind>(&self, table: Table<T, Kind>, key: &str) -> Result<bool, StoreError> {
        guarded(|| Ok(self.read()?.open_table(STATE)?.get((table.name, key))?.is_some()))
    }

    /// The keys that start with `prefix`, in order, with their values.
    pub fn scan<T: DeserializeOwned, Kind>(
        &self,
        table: Table<T, Kind>,
        prefix: &str,
    ) -> Result<Vec<(String, T)>, StoreError> {
        self.page(table, prefix, None, false, usize::MAX)
    }

    /// Like [`Self::scan`], without the keys.
    pub fn values<T: DeserializeOwned, Kind>(&self, table: Table<T, Kind>, prefix: &str) -> Result<Vec<T>, StoreError> {
        Ok(self.scan(table, prefix)?.into_iter().map(|(_, value)| value).collect())
    }

    /// Like [`Self::scan`], in either order, for at most `limit` that come after the key `after` in that order.
    pub fn page<T: DeserializeOwned, Kind>(
        &self,
        table: Table<T, Kind>,
        prefix: &str,
        after: Option<&str>,
        descending: bool,
        limit: usize,
    ) -> Result<Vec<(String, T)>, StoreError> {
        guarded(|| {
            let (state, name, end) = (self.read()?.open_table(STATE)?, table.name, format!("{prefix}{}", char::MAX));
            let (mut low, mut high) = (Bound::Included((name, prefix)), Bound::Excluded((name, end.as_str())));
            if let Some(after) = after.map(|after| after.clamp(prefix, &end)) {
                *(if descending { &mut high } else { &mut low }) = Bound::Excluded((name, after));
            }
            let (mut range, mut found) = (state.range((low, high))?, Vec::new());
            while found.len() < limit
                && let Some(item) = if descending { range.next_back() } else { range.next() }
            {
                let (key, stored) = item?;
                let key = key.value().1;
                found.extend(self.decode(table, key, stored.value())?.map(|value| (key.to_owned(), value)));
            }
            Ok(found)
        })
    }

    /// Hands `visit` each value under a prefix, after a key, until it answers false.
    pub fn walk<T: DeserializeOwned, Kind, Error: From<StoreError>>(
        &self,
        (table, prefix): (Table<T, Kind>, &str),
        mut after: Option<String>,
        descending: bool,
        mut visit: impl FnMut(&str, T) -> Result<bool, Error>,
    ) -> Result<(), Error> {
        loop {
            for (key, value) in self.page(table, prefix, after.take().as_deref(), descending, 64)? {
                if !visit(&key, value)? {
                    return Ok(());
                }
                after = Some(key);
            }
            if after.is_none() {
                return Ok(());
            }
        }
    }

    /// Returns once it is durable.
    pub fn put<T: Serialize>(
        &self,
        table: Table<T>,
        key: &str,
        value: &T,
    ) -> impl Future<Output = Result<(), StoreError>> + use<'_, T> {
        self.apply(Batch::default().put(table, key, value))
    }

    pub fn seal<T: Serialize>(
        &self,
        table: Table<T, Sealed>,
        key: &str,
        value: &T,
        origins: &[Origin],
    ) -> impl Future<Output = Result<(), StoreError>> + use<'_, T> {
        self.apply(Batch::default().seal(table, key, value, origins))
    }

    pub async fn remove<T, Kind>(&self, table: Table<T, Kind>, key: &str) -> Result<(), StoreError> {
        self.apply(Batch::default().remove(table, key)).await
    }

    /// None if its key is lost.
    fn decode<T: DeserializeOwned, Kind>(
        &self,
        table: Table<T, Kind>,
        key: &str,
        stored: &[u8],
    ) -> Result<Option<T>, StoreError> {
        let envelope = Envelope::parse((table.name, key), stored)?;
        if envelope.format > table.format {
            let (found, known) = (envelope.format.into(), table.format.into());
            return Err(StoreError::NewerFormat { what: table.name, found, known });
        }
        let unreadable = |error| StoreError::Database(format!("{key} in {} cannot be read: {error}", table.name));
        envelope.open(&self.keys().of_state)?.map(|json| serde_json::from_slice(&json).map_err(unreadable)).transpose()
    }
}
