//! Writing a backup, encrypted or not, and reading one.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use age::{DecryptError, Decryptor, Encryptor, Identity, IdentityFile};
use linesman_site::Recipients;
use linesman_store::{StoreError, Verified, backup};
use tempfile::{NamedTempFile, TempDir, TempPath};

use crate::Owner;

const COPIES: &str = "state/copies";
const AGE_BEGINS: &[u8] = b"age-encryption.org/";

pub type Key = Box<dyn Identity + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    /// What was asked for cannot work.
    #[error("{0}")]
    Usage(String),
    #[error("no backup was written, since it would not restore: {0}")]
    Unsound(Box<BackupError>),
    #[error("the backup cannot be decrypted: {0}")]
    Decrypt(#[from] DecryptError),
    #[error("the backup cannot be encrypted: {0}")]
    Encrypt(#[from] age::EncryptError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Owner {
    /// The store as it is now, in a file within the site. This blocks.
    pub(crate) fn copy_store(&self) -> Result<TempPath, BackupError> {
        let folder = std::path::absolute(self.site.dir.join(COPIES))?;
        std::fs::create_dir_all(&folder)?;
        let file = NamedTempFile::new_in(&folder)?;
        // A backup is checked by restoring it, which verifies nothing if it lacks the key.
        if !self.site.dir.join("keys/evidence.key").exists() {
            self.store.verify(None, &[])?;
        }
        self.store.copy_to(file.path())?;
        Ok(file.into_temp_path())
    }
}

/// Fills `draft`, and restores from it as a test. `skip` are other backups, should they lie within the site.
pub fn write(
    (site, store): (&Path, TempPath),
    draft: &NamedTempFile,
    skip: &[&Path],
    recipients: Option<&Recipients>,
) -> Result<(), BackupError> {
    let skipped: Vec<PathBuf> = skip.iter().chain([&draft.path()]).filter_map(|it| it.canonicalize().ok()).collect();
    let (file, mut own_key) = (BufWriter::new(draft.as_file()), None);
    match recipients.map(Recipients::and_one_more) {
        Some((keys, own)) => {
            let mut sealed = Encryptor::with_recipients(keys.iter().map(AsRef::as_ref))?.wrap_output(file)?;
            backup::write(site, &store, &skipped, &mut sealed)?;
            sealed.finish()?.flush()?;
            own_key = Some(own);
        }
        None => backup::write(site, &store, &skipped, file)?,
    }
    drop(store);
    let rehearsal = TempDir::new_in(site.join(COPIES))?;
    restore(draft.reopen()?, own_key.as_slice(), rehearsal.path()).map_err(|why| BackupError::Unsound(why.into()))?;
    Ok(draft.as_file().sync_all()?)
}

/// Into an empty folder. None if the backup holds no key to verify its log with.
pub fn restore(file: File, keys: &[Key], site: &Path) -> Result<Option<Verified>, BackupError> {
    let mut file = BufReader::new(file);
    if !file.fill_buf()?.starts_with(AGE_BEGINS) {
        return Ok(backup::restore(file, site)?);
    }
    if keys.is_empty() {
        return Err(BackupError::Usage(
            "this backup is encrypted; name the file of its age key with --identity".into(),
        ));
    }
    let plain = Decryptor::new_buffered(file)?.decrypt(keys.iter().map(|key| key.as_ref() as &dyn Identity))?;
    Ok(backup::restore(plain, site)?)
}

/// The private keys in a file that `age-keygen` wrote.
pub fn keys_in(path: &Path) -> Result<Vec<Key>, BackupError> {
    let wrong =
        |why: io::Error| BackupError::Usage(format!("{} holds no age key that can be read: {why}", path.display()));
    let text = linesman_site::text::read(path).map_err(wrong)?;
    let lines = Vec::from_iter(text.lines().map(str::trim)).join("\n");
    let keys = IdentityFile::from_buffer(lines.as_bytes()).map_err(wrong)?.into_identities()?;
    if keys.is_empty() { Err(wrong(io::Error::other("it has no line AGE-SECRET-KEY-…"))) } else { Ok(keys) }
}
