//! The key files of a site. They live outside the database, so that destroying one is final.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use ring::aead::{CHACHA20_POLY1305, LessSafeKey, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};

use crate::StoreError;
use crate::checkpoint::SigningKey;

pub(crate) struct Keys {
    pub signing: SigningKey,
    days: PathBuf,
    loaded: Mutex<HashMap<String, Arc<LessSafeKey>>>,
}

impl Keys {
    pub fn generate(site: &Path) -> Result<(), StoreError> {
        let name = format!("linesman/{}", hex::encode(random::<6>()?));
        let text = SigningKey::encode(&name, &random()?).ok_or_else(no_randomness)?;
        write_secret(&signing_path(site), text.as_bytes())
    }

    pub fn load(site: &Path) -> Result<Self, StoreError> {
        let path = signing_path(site);
        let text = fs::read_to_string(&path).map_err(StoreError::at(&path))?;
        let signing = SigningKey::decode(&text)
            .ok_or_else(|| StoreError::BadKey(format!("{} is damaged; restore it from a backup", path.display())))?;
        Ok(Self { signing, days: site.join("keys/days"), loaded: Mutex::default() })
    }

    pub fn exist(site: &Path) -> bool {
        signing_path(site).exists()
    }

    /// The key for one day's bodies, or none if it was destroyed.
    pub fn of_day(&self, day: &str) -> Result<Option<Arc<LessSafeKey>>, StoreError> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(key) = loaded.get(day) {
            return Ok(Some(key.clone()));
        }
        let path = self.day_path(day);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.map_err(StoreError::at(&path))?,
        };
        let key = UnboundKey::new(&CHACHA20_POLY1305, &bytes)
            .map_err(|_| StoreError::BadKey(format!("{} is damaged; restore it from a backup", path.display())))?;
        Ok(Some(loaded.entry(day.to_owned()).or_insert(Arc::new(LessSafeKey::new(key))).clone()))
    }

    pub fn of_day_or_new(&self, day: &str) -> Result<Arc<LessSafeKey>, StoreError> {
        if let Some(key) = self.of_day(day)? {
            return Ok(key);
        }
        write_secret(&self.day_path(day), &random::<32>()?)?;
        self.of_day(day)?.ok_or_else(|| StoreError::BadKey(format!("the key for {day} vanished as it was made")))
    }

    fn day_path(&self, day: &str) -> PathBuf {
        self.days.join(format!("{day}.key"))
    }
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N], StoreError> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).map_err(|_| no_randomness())?;
    Ok(bytes)
}

pub(crate) fn make_private_dir(dir: &Path) -> Result<(), StoreError> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(StoreError::at(dir))
}

/// Makes a new entry in `dir` survive a power cut, and `dir` itself, which may be new too.
pub(crate) fn sync_dir(dir: &Path) -> Result<(), StoreError> {
    [dir, &dir.join("..")].iter().try_for_each(|dir| File::open(dir)?.sync_all()).map_err(StoreError::at(dir))
}

fn no_randomness() -> StoreError {
    StoreError::BadKey("the system gave no random bytes".to_owned())
}

fn signing_path(site: &Path) -> PathBuf {
    site.join("keys/evidence.key")
}

/// The file appears whole or not at all, and is on the disk before anything depends on it.
fn write_secret(path: &Path, bytes: &[u8]) -> Result<(), StoreError> {
    let dir = path.parent().unwrap_or(Path::new("."));
    make_private_dir(dir)?;
    let draft = path.with_extension("new");
    let write = || {
        let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(&draft, path)
    };
    write().map_err(StoreError::at(path))?;
    sync_dir(dir)
}
