//! Compiled components on disk, keyed on their code alone.
//!
//! An entry is native code, so it is loaded only from a file that nobody else could have written. The cache is a
//! convenience: whatever goes wrong with it, the component is compiled again.

use std::fs::{self, DirBuilder, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use linesman_core::Digest;
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::{Limits, LoadError, compiler};

/// Upgrades leave old entries behind, so only the newest are kept.
const MAX_BYTES: u64 = 512 << 20;

pub(crate) struct Cache {
    candidates: Vec<PathBuf>,
    folder: OnceLock<Option<PathBuf>>,
}

impl Cache {
    pub(crate) fn new(candidates: Vec<PathBuf>) -> Self {
        Self { candidates, folder: OnceLock::new() }
    }

    pub(crate) fn component(
        &self,
        engine: &Engine,
        digest: Digest,
        code: &[u8],
        limits: &Limits,
    ) -> Result<Component, LoadError> {
        let compile = || {
            tracing::debug!(code = %digest.short(), bytes = code.len(), "compiling a plugin");
            let compiled = compiler::compile(engine, code, limits)?;
            let component = load(engine, &compiled).map_err(|error| LoadError::Invalid(format!("{error:#}")))?;
            Ok((component, compiled))
        };
        let Some(folder) = self.folder() else { return compile().map(|(component, _)| component) };
        let entry = Entry::new(folder, engine, digest);
        if let Some(component) = entry.read(engine) {
            return Ok(component);
        }
        // Processes that start together wait for the first, rather than all compiling.
        let lock_path = entry.path.with_extension("lock");
        let _lock = File::create(&lock_path).and_then(|file| file.lock().map(|()| file));
        let component = entry.read(engine).map(Ok).unwrap_or_else(|| {
            let (component, compiled) = compile()?;
            if let Err(error) = entry.write(&compiled).and_then(|()| prune(folder)) {
                tracing::warn!(%error, folder = %folder.display(), "cannot keep a compiled plugin");
            }
            Ok(component)
        });
        fs::remove_file(lock_path).ok();
        component
    }

    fn folder(&self) -> Option<&Path> {
        let choose = || {
            let chosen = self.candidates.iter().find(|folder| {
                let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
                made.is_ok()
                    && fs::metadata(folder).is_ok_and(|metadata| is_only_ours(&metadata))
                    && rustix::fs::access(*folder, rustix::fs::Access::WRITE_OK).is_ok()
            });
            if chosen.is_none() && !self.candidates.is_empty() {
                let tried = &self.candidates;
                tracing::warn!(?tried, "no cache folder that only this user can write: plugins compile at each start");
            }
            chosen.cloned()
        };
        self.folder.get_or_init(choose).as_deref()
    }
}

/// A file that holds a checksum and then the compiled code.
struct Entry {
    path: PathBuf,
    key: String,
}

impl Entry {
    fn new(folder: &Path, engine: &Engine, code: Digest) -> Self {
        let mut compiler = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut compiler);
        let key = format!("{code}-{:016x}", compiler.finish());
        Self { path: folder.join(&key).with_extension("compiled"), key }
    }

    /// Covers the key, so that an entry under another's name fails as a damaged one does.
    fn checksum(&self, compiled: &[u8]) -> [u8; 32] {
        Digest::of_parts(&[self.key.as_bytes(), compiled]).0
    }

    fn read(&self, engine: &Engine) -> Option<Component> {
        let mut file = File::open(&self.path).ok()?;
        file.metadata().ok().filter(is_only_ours)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let (checksum, compiled) = bytes.split_first_chunk()?;
        if *checksum != self.checksum(compiled) {
            return None;
        }
        load(engine, compiled).ok()
    }

    fn write(&self, compiled: &[u8]) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(self.path.parent().unwrap_or(&self.path))?;
        file.write_all(&self.checksum(compiled))?;
        file.write_all(compiled)?;
        file.persist(&self.path)?;
        Ok(())
    }
}

fn load(engine: &Engine, compiled: &[u8]) -> wasmtime::Result<Component> {
    // SAFETY: these bytes came from our own compiler, straight or by a file that only this user could write and whose
    // checksum holds. wasmtime itself refuses what another version or configuration compiled.
    #[allow(unsafe_code)]
    unsafe {
        Component::deserialize(engine, compiled)
    }
}

fn is_only_ours(metadata: &Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

fn prune(folder: &Path) -> io::Result<()> {
    let paths = fs::read_dir(folder)?.filter_map(|entry| Some(entry.ok()?.path()));
    let mut entries: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "compiled"))
        .filter_map(|path| {
            let metadata = fs::metadata(&path).ok()?;
            Some((metadata.modified().ok()?, metadata.len(), path))
        })
        .collect();
    entries.sort();
    let mut kept = 0;
    for (_, bytes, path) in entries.iter().rev() {
        kept += bytes;
        if kept > MAX_BYTES {
            // Another process may be pruning too.
            fs::remove_file(path).ok();
        }
    }
    Ok(())
}
