//! The keys by which a site or a hub is known, and the invitation that carries a site's.

use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rcgen::PublicKeyData;
use ring::rand::{SecureRandom, SystemRandom};
use ring::signature::{Ed25519KeyPair, KeyPair};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::FleetError;
use crate::seat::Seat;

pub const FORMAT: u32 = 1;
/// How often a client's certificate is renewed.
pub const RENEWAL: std::time::Duration = std::time::Duration::from_secs(24 * 3600);
const IDENTITY: &str = "identity.json";

/// The private half of an Ed25519 key.
#[derive(Clone, Serialize, Deserialize)]
pub struct Seed(#[serde(with = "hex")] pub [u8; 32]);

impl Seed {
    pub fn pair(&self) -> Result<Ed25519KeyPair, FleetError> {
        Ed25519KeyPair::from_seed_unchecked(&self.0).map_err(|_| FleetError::Failed("a fleet key is damaged".into()))
    }

    pub fn public(&self) -> Result<[u8; 32], FleetError> {
        let mut public = [0; 32];
        public.copy_from_slice(self.pair()?.public_key().as_ref());
        Ok(public)
    }
}

pub fn random<const N: usize>() -> Result<[u8; N], FleetError> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).map_err(|_| FleetError::Failed("the system gave no random bytes".into()))?;
    Ok(bytes)
}

/// What one end of a TLS connection needs, in PEM.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Tls {
    /// Vouches for the NATS servers.
    pub authority: String,
    pub certificate: String,
    pub key: String,
}

/// All that a site needs to join. It holds private keys.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Invitation {
    pub(crate) format: u32,
    pub site: String,
    pub servers: Vec<String>,
    #[schemars(with = "u32")]
    pub(crate) seat: Seat,
    #[serde(with = "hex")]
    #[schemars(with = "String")]
    pub(crate) hub_key: [u8; 32],
    #[schemars(with = "String")]
    pub(crate) site_key: Seed,
    pub(crate) tls: Tls,
}

impl Invitation {
    pub fn read(path: &Path) -> Result<Self, FleetError> {
        let wrong = |why: String| FleetError::Invalid(format!("{}: {why}", path.display()));
        let text = linesman_site::text::read(path).map_err(|error| wrong(error.to_string()))?;
        let invitation: Self = parse(&text, "a whole invitation; `linesman fleet enrol` makes one").map_err(wrong)?;
        rcgen::KeyPair::from_pem(&invitation.tls.key).map_err(|_| wrong("its key is damaged; copy it again".into()))?;
        Ok(invitation)
    }

    /// Only its owner can read the file.
    pub fn write(&self, path: &Path) -> Result<(), FleetError> {
        write_private(path, serde_json::to_string_pretty(self)? + "\n")
    }

    /// Gives the site in `dir` these keys, in place of any that it had.
    pub fn install(&self, dir: &Path) -> Result<(), FleetError> {
        let folder = KeyFolder::of_link(dir);
        let Self { site, seat, hub_key, site_key, .. } = self.clone();
        let before = folder.identity::<SiteIdentity>("").ok();
        let joined_at = before.as_ref().filter(|it| it.hub_key == hub_key).map_or(Timestamp::now(), |it| it.joined_at);
        let machine = before.map_or_else(|| random::<16>().map(hex::encode), |before| Ok(before.machine))?;
        let identity = SiteIdentity { format: FORMAT, site, seat, hub_key, site_key, machine, joined_at };
        folder.save(&self.tls, &identity)
    }
}

#[derive(Serialize, Deserialize)]
pub struct SiteIdentity {
    format: u32,
    pub site: String,
    pub seat: Seat,
    #[serde(with = "hex")]
    pub hub_key: [u8; 32],
    pub site_key: Seed,
    /// Made on joining. The hub keeps to the first that it hears, so that one invitation serves one box.
    pub machine: String,
    /// When it first joined this hub. A site that joined without noting it has sent all its reports.
    #[serde(default)]
    pub joined_at: Timestamp,
}

pub struct KeyFolder(PathBuf);

impl KeyFolder {
    pub fn of_link(site: &Path) -> Self {
        Self(site.join("keys/fleet"))
    }

    pub fn of_hub(site: &Path) -> Self {
        Self(site.join("keys/hub"))
    }

    pub fn authority(&self) -> PathBuf {
        self.0.join("authority.pem")
    }

    pub fn certificate(&self) -> PathBuf {
        self.0.join("certificate.pem")
    }

    pub fn key(&self) -> PathBuf {
        self.0.join("key.pem")
    }

    /// The public half of the TLS key.
    pub fn public_key(&self) -> Result<Vec<u8>, FleetError> {
        let pem = fs::read_to_string(self.key()).map_err(FleetError::at(&self.key()))?;
        Ok(rcgen::KeyPair::from_pem(&pem)?.der_bytes().to_vec())
    }

    pub fn is_filled(&self) -> bool {
        self.0.join(IDENTITY).exists()
    }

    /// The identity comes last, since it marks the folder as whole.
    pub fn save(&self, tls: &Tls, identity: &impl Serialize) -> Result<(), FleetError> {
        write_private(&self.authority(), &tls.authority)?;
        write_private(&self.certificate(), &tls.certificate)?;
        write_private(&self.key(), &tls.key)?;
        write_private(&self.0.join(IDENTITY), serde_json::to_string_pretty(identity)? + "\n")
    }

    pub fn identity<T: DeserializeOwned>(&self, remedy: &str) -> Result<T, FleetError> {
        let path = self.0.join(IDENTITY);
        let wrong = |why: String| FleetError::Invalid(format!("{}: {why}", path.display()));
        let text = fs::read_to_string(&path).map_err(|error| wrong(format!("{error}; {remedy}")))?;
        parse(&text, "whole; restore it from a backup").map_err(wrong)
    }
}

/// Its errors quote nothing, since the text holds keys.
fn parse<T: DeserializeOwned>(text: &str, expected: &str) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Label {
        format: u32,
    }
    if serde_json::from_str::<Label>(text).is_ok_and(|label| label.format > FORMAT) {
        return Err("this file is for a newer release of Linesman; upgrade to read it".into());
    }
    serde_json::from_str(text).map_err(|_| format!("this is not {expected}"))
}

/// The file appears whole or not at all, and is on the disk before anything depends on it.
pub fn write_private(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), FleetError> {
    let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let draft = path.with_added_extension("new");
    let write = || {
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        // One left by a crash, or by someone else, may have another mode.
        let _ = fs::remove_file(&draft);
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
        file.write_all(contents.as_ref())?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        File::open(dir)?.sync_all()
    };
    write().map_err(FleetError::at(path))
}
