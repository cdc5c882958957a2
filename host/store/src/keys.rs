//! The key files of a site.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use ring::rand::{SecureRandom, SystemRandom};

use crate::checkpoint::SigningKey;
use crate::keyring::Keyring;
use crate::{PublicKey, StoreError, rotation};

const PUBLIC: &str = "keys/evidence.pub";
const SUCCESSIONS: &str = "keys/successions";
const FINGERPRINTING: &str = "keys/fingerprint.key";

pub(crate) struct Keys {
    pub signing: SigningKey,
    pub successions: Vec<String>,
    /// Every public key that the log has had, the present one last.
    pub lineage: Vec<PublicKey>,
    /// It outlasts a rotation, which must not close a breaker.
    pub fingerprinting: Vec<u8>,
    pub of_records: Keyring,
    /// Apart, so that losing the keys of records costs no case.
    pub of_state: Keyring,
}

impl Keys {
    pub fn generate(site: &Path) -> Result<(), StoreError> {
        let name = format!("linesman/{}", hex::encode(random::<6>()?));
        let (text, public) = new_key(&name)?;
        write_secret(&site.join(PUBLIC), format!("{public}\n").as_bytes())?;
        write_secret(&own_path(site), text.as_bytes())
    }

    pub fn load(site: &Path) -> Result<Self, StoreError> {
        let path = signing_path(site);
        let text = fs::read_to_string(&path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => StoreError::BadKey(format!(
                "{} is missing; restore it, or if systemd holds the key, start the service",
                path.display()
            )),
            _ => StoreError::at(&path)(error),
        })?;
        let signing = SigningKey::decode(&text)
            .ok_or_else(|| StoreError::BadKey(format!("{} is damaged; restore it from a backup", path.display())))?;
        let (successions, lineage) = up_to(&signing.public, site)?;
        let path = site.join(FINGERPRINTING);
        if !path.exists() {
            write_secret(&path, &random::<32>()?)?;
        }
        let fingerprinting = fs::read(&path).map_err(StoreError::at(&path))?;
        Ok(Self {
            signing,
            successions,
            lineage,
            fingerprinting,
            of_records: Keyring { folder: site.join("keys/days") },
            of_state: Keyring { folder: site.join("keys/state") },
        })
    }

    /// Also where only the service can read the private key.
    pub fn public(site: &Path) -> Result<Vec<PublicKey>, StoreError> {
        match fs::read_to_string(site.join(PUBLIC)) {
            Ok(text) if !Self::exist(site) => Ok(up_to(&text.parse()?, site)?.1),
            _ => Ok(Self::load(site)?.lineage),
        }
    }

    /// The succession is written first, and counts only once its key is in place.
    pub fn rotate(site: &Path) -> Result<PublicKey, StoreError> {
        let Self { signing, mut successions, .. } = Self::load(site)?;
        let (text, public) = new_key(signing.public.name())?;
        successions.push(rotation::succession(&signing, &public));
        write_secret(&site.join(SUCCESSIONS), (successions.join("\n") + "\n").as_bytes())?;
        write_secret(&own_path(site), text.as_bytes())?;
        write_secret(&site.join(PUBLIC), format!("{public}\n").as_bytes())?;
        Ok(public)
    }

    pub fn exist(site: &Path) -> bool {
        signing_path(site).exists()
    }

    /// Each with its name in the database.
    pub fn rings(&self) -> [(&'static str, &Keyring); 2] {
        [("records", &self.of_records), ("state", &self.of_state)]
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

fn new_key(name: &str) -> Result<(String, PublicKey), StoreError> {
    let text = SigningKey::encode(name, &random()?).ok_or_else(no_randomness)?;
    let public = SigningKey::decode(&text).ok_or_else(no_randomness)?.public;
    Ok((text, public))
}

/// The successions that lead to a key, and their keys.
fn up_to(key: &PublicKey, site: &Path) -> Result<(Vec<String>, Vec<PublicKey>), StoreError> {
    let path = site.join(SUCCESSIONS);
    let mut successions: Vec<String> = match fs::read_to_string(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        read => read.map_err(StoreError::at(&path))?.lines().map(str::to_owned).collect(),
    };
    let mut lineage = rotation::lineage(&successions)?;
    let earlier = lineage.iter().position(|known| known == key).unwrap_or(0);
    successions.truncate(earlier);
    lineage.truncate(earlier);
    lineage.push(key.clone());
    Ok((successions, lineage))
}

fn own_path(site: &Path) -> PathBuf {
    site.join("keys/evidence.key")
}

/// The site's own file, or else the credential that systemd gives its service.
fn signing_path(site: &Path) -> PathBuf {
    let given =
        std::env::var_os("CREDENTIALS_DIRECTORY").map(|folder| Path::new(&folder).join("linesman.evidence-key"));
    given.filter(|given| given.exists() && !own_path(site).exists()).unwrap_or_else(|| own_path(site))
}

/// The file appears whole or not at all, and is on the disk before anything depends on it.
pub(crate) fn write_secret(path: &Path, bytes: &[u8]) -> Result<(), StoreError> {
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
