//! The database's file. After a failed write redb takes no more until it is opened again, which this does.

use std::cell::Cell;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Once, PoisonError, RwLock};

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
        let database = self.database.write().unwrap_or_else(PoisonError::into_inner).take();
        // Closing writes too, and whoever met the damage has reported it.
        let _ = guarded(|| Ok(database.map(drop)));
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

impl Drop for Disk {
    fn drop(&mut self) {
        self.shut();
    }
}

/// redb trusts the pages that it reads, and panics on a damaged one. Here that becomes an error, with nothing printed.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T, StoreError>) -> Result<T, StoreError> {
    thread_local!(static GUARD: Cell<Guard> = const { Cell::new(Guard::Off) });
    static QUIETENED: Once = Once::new();
    if !std::thread::panicking() {
        QUIETENED.call_once(|| {
            let report = panic::take_hook();
            panic::set_hook(Box::new(move |panic| match GUARD.get() {
                Guard::Off => report(panic),
                Guard::On => {
                    GUARD.set(Guard::Unwinding);
                    tracing::debug!("the store gave up: {panic}");
                }
                // redb reads its list of free pages again as it unwinds. Rust would abort without naming the cause.
                Guard::Unwinding => {
                    let _ = writeln!(std::io::stderr(), "error: {}", damaged());
                    std::process::exit(1);
                }
            }));
        });
    }
    let outer = GUARD.replace(Guard::On);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    GUARD.set(outer);
    result.unwrap_or_else(|_| Err(damaged()))
}

#[derive(Clone, Copy)]
enum Guard {
    Off,
    On,
    Unwinding,
}

fn damaged() -> StoreError {
    StoreError::Unusable("has a damaged page".into())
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
