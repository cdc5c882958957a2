//! The database's file. After a failed write redb takes no more until it is opened again, which this does.

use std::sync::{PoisonError, RwLock};

use redb::{Database, ReadTransaction, ReadableDatabase, WriteTransaction};

use crate::StoreError;

/// The operating system caches the file too; redb's own default is 1 GiB.
pub(crate) const CACHE_BYTES: usize = 4 << 20;

pub(crate) type Opener = Box<dyn Fn() -> Result<Database, StoreError> + Send + Sync>;

pub(crate) struct Disk {
    open: Opener,
    /// Absent between a failure and the next opening that works.
    database: RwLock<Option<Database>>,
}

impl Disk {
    pub fn new(open: Opener) -> Result<Self, StoreError> {
        Ok(Self { database: RwLock::new(Some(open()?)), open })
    }

    pub fn read(&self) -> Result<ReadTransaction, StoreError> {
        self.with(|database| Ok(database.begin_read()?))
    }

    pub fn write(&self) -> Result<WriteTransaction, StoreError> {
        self.with(begin_durable)
    }

    /// The next use opens it again.
    pub fn shut(&self) {
        self.database.write().unwrap_or_else(PoisonError::into_inner).take();
    }

    fn with<T>(&self, begin: impl FnOnce(&Database) -> Result<T, StoreError>) -> Result<T, StoreError> {
        if let Some(database) = &*self.database.read().unwrap_or_else(PoisonError::into_inner) {
            return begin(database);
        }
        let mut database = self.database.write().unwrap_or_else(PoisonError::into_inner);
        let opened = database.take().map_or_else(&self.open, Ok)?;
        begin(database.insert(opened))
    }
}

pub(crate) fn begin_durable(database: &Database) -> Result<WriteTransaction, StoreError> {
    let mut write = database.begin_write()?;
    // Devices choose the bytes that we store, so a commit must not rest on a checksum that they could collide.
    write.set_two_phase_commit(true);
    write.set_quick_repair(true);
    Ok(write)
}

#[cfg(test)]
mod tests;
