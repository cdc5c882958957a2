//! A whole site as one tar file, which ends with the digest of every file before it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use linesman_core::Digest;
use redb::{Database, Key, ReadTransaction, ReadableTable, TableDefinition, Value};
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

use crate::disk::{CACHE_BYTES, begin_durable, guarded};
use crate::error::invalid;
use crate::keys::{make_private_dir, sync_dir};
use crate::opening::DATABASE;
use crate::{Store, StoreError, Verified, tables};

const FORMAT: u32 = 1;
const MANIFEST: &str = "linesman-backup.json";
/// Made again when needed, or of no use to another process.
const LEFT_OUT: [&str; 6] =
    [DATABASE, "state/cache", "state/copies", "state/lab.json", "state/owner.lock", "lost+found"];

#[derive(Serialize, Deserialize)]
struct Manifest {
    linesman_backup: u32,
    files: BTreeMap<PathBuf, Digest>,
}

impl Store {
    /// Writes the store, as it is at one moment, to a new file. Writing to the store goes on meanwhile.
    pub fn copy_to(&self, path: &Path) -> Result<(), StoreError> {
        guarded(|| {
            let (from, to) = (self.read()?, Database::builder().set_cache_size(CACHE_BYTES).create(path)?);
            copy(&from, &to, tables::META)?;
            copy(&from, &to, tables::HEADS)?;
            copy(&from, &to, tables::BODIES)?;
            copy(&from, &to, tables::NODES)?;
            copy(&from, &to, tables::BY_CASE)?;
            copy(&from, &to, tables::COUNTERS)?;
            copy(&from, &to, tables::DEPENDENTS)?;
            copy(&from, &to, tables::DERIVATIONS)?;
            copy(&from, &to, tables::KEYRINGS)?;
            copy(&from, &to, tables::STATE)
        })
    }
}

pub(crate) fn copy<K: Key, V: Value>(
    from: &ReadTransaction,
    to: &Database,
    table: TableDefinition<K, V>,
) -> Result<(), StoreError> {
    let write = begin_durable(to)?;
    {
        let (from, mut to) = (from.open_table(table)?, write.open_table(table)?);
        for item in from.iter()? {
            let (key, value) = item?;
            to.insert(key.value(), value.value())?;
        }
    }
    Ok(write.commit()?)
}

/// Hashes what passes through.
struct Hashing<R>(R, Context);

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.update(&buffer[..count]);
        Ok(count)
    }
}

impl<R> Hashing<R> {
    fn digest(self) -> Digest {
        Digest(self.1.finish().as_ref().try_into().unwrap_or_default())
    }
}

/// Writes the site's folder, with `store` as its store. `skip` is the backup itself, should it lie in that folder.
pub fn write(site: &Path, store: &Path, skip: &[PathBuf], out: impl Write) -> Result<(), StoreError> {
    let (mut archive, mut files) = (tar::Builder::new(out), BTreeMap::new());
    let (mut sources, mut folders) = (vec![(PathBuf::from(DATABASE), store.to_owned())], vec![PathBuf::new()]);
    let mut entered = BTreeSet::new();
    while let Some(folder) = folders.pop() {
        // A folder such as keys/ may be a link to another disk, and a link may lead in a circle.
        if !entered.insert(site.join(&folder).canonicalize().map_err(StoreError::at(&site.join(&folder)))?) {
            continue;
        }
        for entry in fs::read_dir(site.join(&folder)).map_err(StoreError::at(&site.join(&folder)))? {
            let entry = entry.map_err(StoreError::at(site))?;
            let (name, path) = (folder.join(entry.file_name()), entry.path());
            if LEFT_OUT.iter().any(|left_out| name == Path::new(left_out))
                || path.canonicalize().is_ok_and(|it| skip.contains(&it))
            {
                continue;
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) || (path.is_dir() && is_the_sites_own(&name)) {
                folders.push(name);
            } else if path.is_file() {
                sources.push((name, path));
            }
        }
    }
    for (name, path) in sources {
        let mut add = || {
            let (file, mut header) = (File::open(&path)?, tar::Header::new_gnu());
            header.set_metadata(&file.metadata()?);
            // A file of syslog lines may grow meanwhile.
            let mut file = Hashing(file.take(header.size()?), Context::new(&SHA256));
            archive.append_data(&mut header, &name, &mut file)?;
            Ok::<_, io::Error>(file.digest())
        };
        match add() {
            Err(error) if error.kind() == io::ErrorKind::NotFound && path != store => {}
            added => drop(files.insert(name, added.map_err(StoreError::at(&path))?)),
        }
    }
    let end = || {
        let (manifest, mut header) =
            (serde_json::to_vec(&Manifest { linesman_backup: FORMAT, files })?, tar::Header::new_gnu());
        header.set_size(manifest.len() as u64);
        header.set_mode(0o600);
        archive.append_data(&mut header, MANIFEST, &manifest[..])?;
        archive.into_inner()?.flush()
    };
    end().map_err(StoreError::at(Path::new("the backup")))
}

/// A link to any other folder, such as a repository of configurations, is left to its owner's backups.
fn is_the_sites_own(name: &Path) -> bool {
    ["keys", "state", "plugins"].iter().any(|folder| name.starts_with(folder))
}

/// Checks every file.
fn unpack(backup: impl Read, site: &Path) -> Result<(), StoreError> {
    let foreign = |_| invalid("this is not a Linesman backup, or it is damaged");
    let (mut archive, mut files, mut manifest) = (tar::Archive::new(backup), BTreeMap::new(), None::<Manifest>);
    for entry in archive.entries().map_err(foreign)? {
        let entry = entry.map_err(foreign)?;
        let (name, mode) = (entry.path().map_err(foreign)?.into_owned(), entry.header().mode().map_err(foreign)?);
        if !entry.header().entry_type().is_file() || name.components().any(|part| !matches!(part, Component::Normal(_)))
        {
            return Err(invalid(format!("the backup holds {name:?}, which is no plain file within a site")));
        }
        if name == Path::new(MANIFEST) {
            manifest = serde_json::from_reader(entry).ok();
            continue;
        }
        let (path, mut entry) = (site.join(&name), Hashing(entry, Context::new(&SHA256)));
        let folder = path.parent().unwrap_or(site);
        make_private_dir(folder)?;
        let mut save = || {
            let mut file = File::options().write(true).create_new(true).mode(mode & 0o755).open(&path)?;
            io::copy(&mut entry, &mut file)?;
            file.sync_all()
        };
        save().map_err(StoreError::at(&name))?;
        sync_dir(folder)?;
        files.insert(name, entry.digest());
    }
    let Manifest { linesman_backup: found, files: listed } =
        manifest.ok_or_else(|| invalid("the backup is cut short"))?;
    if found > FORMAT {
        return Err(StoreError::NewerFormat { what: "the backup", found, known: FORMAT });
    }
    match listed.keys().chain(files.keys()).find(|name| listed.get(*name) != files.get(*name)) {
        Some(name) => Err(invalid(format!("{} is not as it was backed up", name.display()))),
        None => Ok(()),
    }
}

/// Unpacks a backup in an empty folder, and verifies its log. None if the backup holds no key to verify it with.
pub fn restore(backup: impl Read, site: &Path) -> Result<Option<Verified>, StoreError> {
    unpack(backup, site)?;
    site.join("keys/evidence.key").exists().then(|| Store::open(site)?.verify(None, &[])).transpose()
}
