//! Which harness bundle a site's new cases get. It is kept as files in the site's `harness` folder, which only the
//! `harness` commands write: no tool and no API route reaches it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use jiff::Timestamp;
use linesman_core::{CaseId, Digest};
use serde::{Deserialize, Serialize};

use crate::shared::Shared;
use crate::{CaseError, Harness};

const FORMAT: u32 = 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Rollout {
    #[serde(skip)]
    folder: PathBuf,
    format: u32,
    /// Versions, oldest first. The last one serves; with none, the site's own bundle or the embedded one does.
    pub promoted: Vec<String>,
    pub staged: Option<Staged>,
    /// For each candidate whose last comparison held, the digest of the bundle that it held against.
    held: BTreeMap<String, Digest>,
    pub history: Vec<Change>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Staged {
    pub version: String,
    pub percent: u8,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Change {
    pub at: Timestamp,
    pub by: String,
    pub what: String,
}

impl Rollout {
    pub fn load(folder: &Path) -> Result<Self, CaseError> {
        let path = folder.join("rollout.json");
        let rollout = match fs::read(&path) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| unusable(&path, error))?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Self::default(),
            Err(error) => return Err(unusable(&path, error)),
        };
        if rollout.format > FORMAT {
            return Err(unusable(&path, "it was written by a newer release of Linesman; upgrade to use it"));
        }
        Ok(Self { folder: folder.to_owned(), format: FORMAT, ..rollout })
    }

    /// A staged version gets its share evenly, by case number.
    pub(crate) fn version_for(&self, case: CaseId) -> Option<&String> {
        let is_its_turn = |staged: &&Staged| case.0 % 100 * u64::from(staged.percent) % 100 < u64::from(staged.percent);
        self.staged.as_ref().filter(is_its_turn).map(|staged| &staged.version).or(self.promoted.last())
    }

    /// The bundle that serves every case that is not a staged one's. `own` is the one that site.toml names.
    pub fn serving(&self, own: Option<&Path>) -> Result<Harness, CaseError> {
        match self.promoted.last() {
            Some(version) => Harness::load(&Self::file(&self.folder, version)),
            None => Ok(own.map(Harness::load).transpose()?.unwrap_or_default()),
        }
    }

    fn file(folder: &Path, version: &str) -> PathBuf {
        folder.join(format!("versions/{version}.toml"))
    }

    /// What a bundle needs before it is worth comparing.
    pub fn check_candidate(&self, candidate: &Harness, serving: &Harness) -> Result<(), CaseError> {
        let version = &candidate.version;
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
        let earlier = Harness::load(&Self::file(&self.folder, version)).ok();
        let problem = if !(1..=64).contains(&version.len()) || !version.chars().all(is_plain) {
            "its `version` must be up to 64 letters, digits, dots, dashes and underscores".to_owned()
        } else if candidate.reason.as_deref().is_none_or(|reason| reason.trim().is_empty()) {
            "it needs a `reason`: what went wrong, and why this helps".to_owned()
        } else if *version == serving.version || earlier.is_some_and(|earlier| earlier != *candidate) {
            format!("the version {version:?} is taken, and traces must tell bundles apart; give it a new one")
        } else {
            return Ok(());
        };
        Err(CaseError::Invalid(format!("this bundle cannot be a candidate: {problem}")))
    }

    /// A comparison that fails withdraws an earlier one that held, and ends the candidate's staging.
    pub fn compared(&mut self, candidate: &Harness, serving: &Harness, held: bool, by: &str) -> Result<(), CaseError> {
        self.held.remove(&candidate.digest().to_string());
        self.held.extend(held.then(|| (candidate.digest().to_string(), serving.digest())));
        self.staged.take_if(|staged| !held && staged.version == candidate.version);
        let result = if held { "held" } else { "did not hold" };
        self.save(by, format!("compared {} with {}: it {result}", candidate.version, serving.version))
    }

    /// Fails unless exactly this candidate held against exactly the bundle that now serves.
    pub fn check_held(&self, candidate: &Harness, serving: &Harness) -> Result<(), CaseError> {
        self.check_candidate(candidate, serving)?;
        if self.held.get(&candidate.digest().to_string()) == Some(&serving.digest()) {
            return Ok(());
        }
        Err(CaseError::Conflict(format!(
            "{} as it is now has not held against {} on every scenario; run `linesman harness compare` on it first",
            candidate.version, serving.version
        )))
    }

    pub fn stage(&mut self, candidate: &Harness, serving: &Harness, percent: u8, by: &str) -> Result<(), CaseError> {
        self.admit(candidate, serving)?;
        self.staged = Some(Staged { version: candidate.version.clone(), percent });
        self.save(by, format!("staged {} for {percent}% of cases", candidate.version))
    }

    pub fn promote(&mut self, candidate: &Harness, serving: &Harness, by: &str) -> Result<(), CaseError> {
        self.admit(candidate, serving)?;
        // Whatever was staged held against a bundle that no longer serves.
        self.staged = None;
        self.promoted.push(candidate.version.clone());
        self.save(by, format!("promoted {}: {}", candidate.version, candidate.reason.as_deref().unwrap_or_default()))
    }

    /// Ends the staging if there is one, and otherwise undoes the last promotion. Returns the version withdrawn.
    pub fn roll_back(&mut self, by: &str) -> Result<String, CaseError> {
        let version = self.staged.take().map(|staged| staged.version).or_else(|| self.promoted.pop());
        let version = version.ok_or_else(|| CaseError::Conflict("nothing is staged or promoted".to_owned()))?;
        self.save(by, format!("rolled back {version}")).map(|()| version)
    }

    /// A version's file outlives its rollback, since cases that began with it go on with it.
    fn admit(&self, candidate: &Harness, serving: &Harness) -> Result<(), CaseError> {
        self.check_held(candidate, serving)?;
        replace(&Self::file(&self.folder, &candidate.version), &candidate.to_toml())
    }

    fn save(&mut self, by: &str, what: String) -> Result<(), CaseError> {
        self.history.push(Change { at: Timestamp::now(), by: by.to_owned(), what });
        replace(&self.folder.join("rollout.json"), &serde_json::to_string_pretty(self)?)
    }
}

impl Shared {
    /// Read afresh, so that a promotion or a rollback needs no restart.
    pub fn rollout(&self) -> Result<Rollout, CaseError> {
        self.settings.rollout.as_deref().map_or_else(|| Ok(Rollout::default()), Rollout::load)
    }

    pub fn harness_named(&self, version: Option<&str>) -> Result<Arc<Harness>, CaseError> {
        match self.settings.rollout.as_deref().zip(version) {
            Some((folder, version)) => Harness::load(&Rollout::file(folder, version)).map(Arc::new),
            None => Ok(self.harness.clone()),
        }
    }
}

/// A case that opens meanwhile sees the old file or the new one, whole.
fn replace(path: &Path, text: &str) -> Result<(), CaseError> {
    let draft = path.with_extension(format!("{}.new", std::process::id()));
    let write = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(&draft, text)?;
        fs::File::open(&draft)?.sync_all()?;
        fs::rename(&draft, path)
    };
    write().map_err(|error| unusable(path, error))
}

fn unusable(path: &Path, why: impl std::fmt::Display) -> CaseError {
    CaseError::Invalid(format!("{}: {why}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bundle(version: &str, prompt: &str) -> Harness {
        Harness::parse(&format!("version = {version:?}\nreason = 'why'\nprompts.no_call = {prompt:?}")).unwrap()
    }

    #[test]
    fn only_the_very_bundle_that_held_against_the_one_serving_can_be_promoted() {
        let folder = tempfile::tempdir().unwrap();
        let (mut rollout, embedded) = (Rollout::load(folder.path()).unwrap(), Harness::default());
        let [first, second] = ["2", "3"].map(|version| bundle(version, version));
        assert!(rollout.promote(&first, &embedded, "me").is_err());
        rollout.compared(&first, &embedded, true, "me").unwrap();
        rollout.compared(&second, &embedded, true, "me").unwrap();
        assert!(rollout.promote(&bundle("2", "edited since"), &embedded, "me").is_err());
        rollout.promote(&first, &embedded, "me").unwrap();

        let mut rollout = Rollout::load(folder.path()).unwrap();
        assert_eq!(rollout.serving(None).unwrap(), first);
        assert!(rollout.promote(&second, &first, "me").is_err());
        assert_eq!(rollout.roll_back("me").unwrap(), "2");
        assert_eq!(rollout.serving(None).unwrap(), embedded);
        assert!(rollout.roll_back("me").is_err());
        assert!(rollout.check_candidate(&bundle("2", "another"), &embedded).is_err());
    }

    #[test]
    fn a_staged_bundle_gets_its_share_until_a_comparison_fails() {
        let folder = tempfile::tempdir().unwrap();
        let (mut rollout, embedded, candidate) =
            (Rollout::load(folder.path()).unwrap(), Harness::default(), bundle("2", ""));
        let served = |rollout: &Rollout| (1..=100).filter(|case| rollout.version_for(CaseId(*case)).is_some()).count();
        rollout.compared(&candidate, &embedded, true, "me").unwrap();
        for percent in [1, 10, 33, 99] {
            rollout.stage(&candidate, &embedded, percent, "me").unwrap();
            assert_eq!(served(&rollout), usize::from(percent));
        }
        rollout.compared(&candidate, &embedded, false, "me").unwrap();
        assert_eq!(served(&rollout), 0);
    }

    #[test]
    fn a_candidate_needs_a_reason_and_a_plain_version_and_a_newer_rollout_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let rollout = Rollout::load(folder.path()).unwrap();
        for candidate in [Harness { reason: None, ..bundle("2", "") }, bundle("../x", ""), bundle("1", "")] {
            assert!(rollout.check_candidate(&candidate, &Harness::default()).is_err(), "{}", candidate.version);
        }
        fs::write(folder.path().join("rollout.json"), r#"{"format": 2}"#).unwrap();
        assert!(Rollout::load(folder.path()).unwrap_err().to_string().contains("newer release"));
    }
}
