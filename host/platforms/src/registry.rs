//! A site's installed plugins: plugins/installed.json holds the grants, and plugins/files/ the files by digest.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use linesman_core::Digest;
use linesman_core::text::did_you_mean;
use linesman_site::Config;
use linesman_site::config::Publisher;
use serde::{Deserialize, Serialize};

use crate::{Declaration, Error, Package, PublicKey, files, stored};

const FORMAT: u32 = 1;
const MAX_EARLIER: usize = 5;

#[derive(Debug, Clone)]
pub struct Registry {
    site: PathBuf,
    folder: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Installed {
    pub grant: Grant,
    /// What a rollback returns to, oldest first.
    #[serde(default)]
    pub earlier: Vec<Grant>,
}

/// An operator's consent to one exact file and to what it declared.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub digest: Digest,
    pub version: String,
    /// The site's name for the signer.
    pub publisher: String,
    pub key: String,
    pub granted_at: Timestamp,
    pub granted_by: String,
    pub declaration: Declaration,
    /// Absent: its changes, if it declares any, are never rendered. No other file inherits this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<ChangeGrant>,
    /// Why its code is no longer called.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set_aside: Option<String>,
}

impl Grant {
    pub fn is_signed_by_one_of(&self, publishers: &[Publisher]) -> bool {
        publishers.iter().any(|trusted| trusted.key.trim() == self.key)
    }
}

/// An operator's consent to the changes that a file declares.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChangeGrant {
    pub granted_at: Timestamp,
    pub granted_by: String,
}

/// A package that one of the site's publishers signed. Only such a package can be installed.
pub struct Trusted {
    package: Package,
    publisher: String,
    key: PublicKey,
}

impl Trusted {
    pub fn check(package: Package, publishers: &[Publisher]) -> Result<Self, Error> {
        let name = &package.manifest().name;
        let Some(key) = package.signer() else {
            return Err(Error::Refused(format!(
                "{name} is not signed; its author signs it with `linesman plugin sign`"
            )));
        };
        for publisher in publishers {
            let wrong = |why| Error::Usage(format!("site.toml, the publisher {:?}: {why}", publisher.name));
            publisher.key.parse::<PublicKey>().map_err(wrong)?;
        }
        match publishers.iter().find(|trusted| trusted.key.parse() == Ok(key)) {
            Some(publisher) => Ok(Self { package, publisher: publisher.name.clone(), key }),
            None => Err(Error::Refused(format!(
                "{name} is signed by a key that this site does not trust. If its publisher confirms this key, add it \
                 to site.toml:\n\n    [[plugins.publishers]]\n    name = \"their name\"\n    key = \"{key}\""
            ))),
        }
    }

    pub fn package(&self) -> &Package {
        &self.package
    }

    pub fn publisher(&self) -> &str {
        &self.publisher
    }
}

#[derive(Serialize, Deserialize)]
struct Index {
    format: u32,
    plugins: BTreeMap<String, Installed>,
}

impl Registry {
    pub fn of_site(site: &Path) -> Self {
        Self { site: site.to_owned(), folder: site.join("plugins") }
    }

    pub fn list(&self) -> Result<BTreeMap<String, Installed>, Error> {
        self.parse(self.read()?.as_deref())
    }

    /// Why a plugin may no longer run, if it may not.
    pub fn distrust(&self, grant: &Grant) -> Option<String> {
        match Config::load(&self.site) {
            Ok(config) if grant.is_signed_by_one_of(&config.plugins.publishers) => None,
            Ok(_) => Some(format!(
                "its publisher, {}, is no longer trusted; put the key back in site.toml, or remove the plugin",
                grant.publisher
            )),
            Err(error) => Some(format!("whether its publisher is trusted is not known: {error}")),
        }
    }

    /// Installing the current file again renews its grant, which ends a set-aside.
    pub fn install(&self, trusted: &Trusted, declaration: Declaration, granted_by: &str) -> Result<(), Error> {
        let Trusted { package, publisher, key } = trusted;
        let grant = Grant {
            digest: package.digest(),
            version: package.manifest().version.clone(),
            publisher: publisher.clone(),
            key: key.to_string(),
            granted_at: Timestamp::now(),
            granted_by: granted_by.to_owned(),
            declaration,
            changes: None,
            set_aside: None,
        };
        self.update(|plugins| {
            package.write(&self.file(grant.digest))?;
            let name = package.manifest().name.clone();
            let mut earlier =
                plugins.remove(&name).map_or_else(Vec::new, |old| [old.earlier, vec![old.grant]].concat());
            earlier.retain(|old| old.digest != grant.digest);
            earlier.drain(..earlier.len().saturating_sub(MAX_EARLIER));
            plugins.insert(name, Installed { grant, earlier });
            Ok(())
        })
    }

    /// Returns the grant that was withdrawn.
    pub fn remove(&self, name: &str) -> Result<Grant, Error> {
        self.update(|plugins| plugins.remove(name).map(|old| old.grant).ok_or_else(|| not_installed(name, plugins)))
    }

    /// Returns to the version before, under its own grant, if the site still trusts its signer.
    pub fn roll_back(&self, name: &str, publishers: &[Publisher]) -> Result<Grant, Error> {
        self.update(|plugins| {
            let unknown = not_installed(name, plugins);
            let installed = plugins.get_mut(name).ok_or(unknown)?;
            let grant = installed.earlier.pop().ok_or_else(|| {
                Error::Refused(format!("{name} has no earlier version; `linesman plugin remove {name}` takes it out"))
            })?;
            let package = Package::read(&self.file(grant.digest))?;
            Trusted::check(package, publishers)?;
            installed.grant = Grant { set_aside: None, ..grant };
            Ok(installed.grant.clone())
        })
    }

    pub fn grant_of(&self, name: &str) -> Result<Grant, Error> {
        let mut plugins = self.list()?;
        plugins.remove(name).map(|installed| installed.grant).ok_or_else(|| not_installed(name, &plugins))
    }

    /// Grants the changes of the file that the operator was shown, or with no name withdraws them.
    pub fn grant_changes(&self, digest: Digest, granted_by: Option<&str>) -> Result<(), Error> {
        self.update(|plugins| {
            let installed = plugins.values_mut().find(|installed| installed.grant.digest == digest);
            let installed = installed.ok_or_else(|| Error::Refused("the plugin was replaced meanwhile".into()))?;
            installed.grant.changes =
                granted_by.map(|by| ChangeGrant { granted_at: Timestamp::now(), granted_by: by.to_owned() });
            Ok(())
        })
    }

    pub(crate) fn set_aside(&self, digest: Digest, why: &str) -> Result<(), Error> {
        self.update(|plugins| {
            let current = plugins.values_mut().filter(|installed| installed.grant.digest == digest);
            current.for_each(|installed| installed.grant.set_aside = Some(why.to_owned()));
            Ok(())
        })
    }

    pub fn file(&self, digest: Digest) -> PathBuf {
        self.folder.join("files").join(format!("{digest}.wasm"))
    }

    pub(crate) fn read(&self) -> Result<Option<Vec<u8>>, Error> {
        match fs::read(self.index()) {
            Ok(bytes) => Ok(Some(bytes)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::file(&self.index(), error)),
        }
    }

    pub(crate) fn parse(&self, bytes: Option<&[u8]>) -> Result<BTreeMap<String, Installed>, Error> {
        let Some(bytes) = bytes else { return Ok(BTreeMap::new()) };
        Ok(stored::parse::<Index>(bytes, FORMAT).map_err(|why| Error::file(&self.index(), why))?.plugins)
    }

    fn index(&self) -> PathBuf {
        self.folder.join("installed.json")
    }

    fn update<T>(&self, change: impl FnOnce(&mut BTreeMap<String, Installed>) -> Result<T, Error>) -> Result<T, Error> {
        let lock = fs::create_dir_all(&self.folder).and_then(|()| File::open(&self.folder));
        let _lock =
            lock.and_then(|lock| lock.lock().map(|()| lock)).map_err(|error| Error::file(&self.folder, error))?;
        let mut index = Index { format: FORMAT, plugins: self.list()? };
        let before = digests(&index.plugins);
        let result = change(&mut index.plugins)?;
        files::replace(&self.index(), &serde_json::to_vec_pretty(&index).expect("grants are plain data"))?;
        let after = digests(&index.plugins);
        for unused in before.into_iter().filter(|digest| !after.contains(digest)) {
            // A file left behind has no grant, so it is never loaded.
            fs::remove_file(self.file(unused)).ok();
        }
        Ok(result)
    }
}

fn digests(plugins: &BTreeMap<String, Installed>) -> Vec<Digest> {
    plugins.values().flat_map(|plugin| plugin.earlier.iter().chain([&plugin.grant])).map(|grant| grant.digest).collect()
}

fn not_installed(name: &str, plugins: &BTreeMap<String, Installed>) -> Error {
    if crate::shipped::platforms().any(|platform| platform == name) {
        return Error::Refused(format!("{name} is part of Linesman, and no plugin has been installed over it"));
    }
    let suggestion = did_you_mean(name, plugins.keys().map(String::as_str));
    Error::Usage(format!("no plugin named {name:?} is installed{suggestion}"))
}
