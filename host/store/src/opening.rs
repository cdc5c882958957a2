//! Finding a site's database in a state to be opened: begun if the site never had one, and in the present format.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use redb::{Database, DatabaseError, ReadTransaction, ReadableDatabase, ReadableTable, StorageError};

use crate::disk::{CACHE_BYTES, begin_durable, guarded};
use crate::keys::{Keys, make_private_dir, sync_dir, write_secret};
use crate::merkle::Frontier;
use crate::tables::{self, FORMAT, FORMAT_KEY, META};
use crate::{PublicKey, Store, StoreError, migration, writer};

pub(crate) const DATABASE: &str = "state/store.redb";
/// Says that the signing key has a log. A second log under that key would give out the same ids again.
const BEGUN: &str = "keys/log-begun";
/// All that belongs to one log.
const OF_A_LOG: [&str; 7] =
    [DATABASE, BEGUN, "keys/days", "keys/state", "keys/successions", "keys/evidence.pub", "keys/evidence.key"];

impl Store {
    /// Makes the keys of a new site. It never replaces a key.
    pub fn create(site: &Path) -> Result<(), StoreError> {
        if Keys::exist(site) {
            return Err(StoreError::BadKey(format!("{} already has a site's keys", site.display())));
        }
        Keys::generate(site)?;
        make_private_dir(&site.join("state"))
    }

    /// Opens the store, and makes it, with keys, for a site that has never had one.
    pub fn open(site: &Path) -> Result<Self, StoreError> {
        let path = site.join(DATABASE);
        // The first format left no mark but the keys of its bodies.
        let has_had_log = site.join(BEGUN).exists() || site.join("keys/days").exists();
        if !Keys::exist(site) && !path.exists() && !has_had_log {
            Self::create(site)?;
        }
        make_private_dir(&site.join("state"))?;
        let (format, keys) = (guarded(|| format_at(&path))?, Keys::load(site)?);
        match format {
            None if has_had_log => {
                let how = if path.exists() { "is empty" } else { "is missing" };
                return Err(StoreError::Unusable(format!("{how}, though this site has recorded evidence")));
            }
            None => begin(&Database::create(&path).map_err(unopened(&path))?, &keys)?,
            Some(found) if found > FORMAT => {
                return Err(StoreError::NewerFormat { what: "the store", found, known: FORMAT });
            }
            Some(FORMAT) => {}
            Some(_) => guarded(|| migration::from_first_format(&path, &keys))?,
        }
        if !site.join(BEGUN).exists() {
            sync_dir(&site.join("state"))?;
            write_secret(&site.join(BEGUN), b"")?;
        }
        let open = move || Database::builder().set_cache_size(CACHE_BYTES).open(&path).map_err(unopened(&path));
        Self::open_with(site, keys, Box::new(open))
    }

    /// Sets the log and its keys aside, and makes a key for a new one. The store must be closed.
    pub fn start_anew(site: &Path) -> Result<(PublicKey, PathBuf), StoreError> {
        let aside = site.join(format!("old-log-{}", Timestamp::now().strftime("%Y%m%dT%H%M%SZ")));
        for name in OF_A_LOG.into_iter().filter(|name| site.join(name).exists()) {
            let place = aside.join(name);
            make_private_dir(place.parent().unwrap_or(&aside))?;
            fs::rename(site.join(name), &place).map_err(StoreError::at(&site.join(name)))?;
        }
        Keys::generate(site)?;
        Ok((Self::open(site)?.public_key().clone(), aside))
    }
}

pub(crate) fn begin(database: &Database, keys: &Keys) -> Result<(), StoreError> {
    let write = begin_durable(database)?;
    tables::make(&write)?;
    writer::sign_head(&write, &Frontier::default(), keys)?;
    Ok(write.commit()?)
}

/// None if there is no database, or one with no tables.
fn format_at(path: &Path) -> Result<Option<u32>, StoreError> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Ok(file) if file.len() == 0 => return Ok(None),
        found => _ = found.map_err(StoreError::at(path))?,
    }
    // Opening it to write would change the file, so that is only for one that needs repair.
    match Database::builder().set_cache_size(CACHE_BYTES).open_read_only(path) {
        Ok(untouched) => format_in(&untouched.begin_read()?),
        Err(_) => {
            let repaired = Database::builder().set_cache_size(CACHE_BYTES).open(path).map_err(unopened(path))?;
            format_in(&repaired.begin_read()?)
        }
    }
}

fn format_in(read: &ReadTransaction) -> Result<Option<u32>, StoreError> {
    if read.list_tables()?.next().is_none() {
        return Ok(None);
    }
    let found = read.open_table(META)?.get(FORMAT_KEY)?.and_then(|format| format.value().parse().ok());
    found.map(Some).ok_or_else(|| StoreError::Unusable("does not say which format it has".into()))
}

fn unopened(path: &Path) -> impl Fn(DatabaseError) -> StoreError {
    move |error| match error {
        DatabaseError::Storage(StorageError::Io(cause))
            if !matches!(cause.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof) =>
        {
            StoreError::at(path)(cause)
        }
        DatabaseError::DatabaseAlreadyOpen => StoreError::File { path: path.to_owned(), cause: error.to_string() },
        error => StoreError::Unusable(format!("is damaged ({error})")),
    }
}
