//! Installed plugins, grants, classification and redaction.
//!
//! Internal to Linesman, with no stable API.

mod abridge;
pub mod cases;
mod catalog;
mod declaration;
mod draft;
mod error;
mod files;
pub mod package;
mod pieces;
mod platform;
pub mod profile;
mod publisher;
mod reading;
pub mod redact;
mod registry;
pub mod requests;
mod shipped;
mod source;
mod step;
mod stored;
mod supervisor;

use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use linesman_sandbox::Sandbox;

pub use catalog::Catalog;
pub use declaration::{Declaration, Kind};
pub use draft::Draft;
pub use error::{CallError, Error, Mistake};
pub use linesman_sandbox::{Limits, Parsed, Problem, serve_as_compiler};
pub use package::{Manifest, Package};
pub use platform::{Classified, Platform};
pub use profile::Profile;
pub use publisher::{PublicKey, SigningKey};
pub use reading::Reading;
pub use redact::Redactor;
pub use registry::{ChangeGrant, Grant, Installed, Registry, Trusted};
pub use source::{Packing, Source};
pub use step::{Sign, Step, Way};

/// The shipped platforms, and what a site has installed. Cheap to clone.
#[derive(Clone)]
pub struct Platforms {
    sandbox: Sandbox,
    registry: Option<Registry>,
    draft: Option<Arc<Draft>>,
    current: Arc<Mutex<Snapshot>>,
}

struct Snapshot {
    /// The registry's index as it was when the catalog was made.
    index: Option<Vec<u8>>,
    catalog: Arc<Catalog>,
}

impl Platforms {
    /// Compiles nothing. Without `cache`, compiled code is kept in `$LINESMAN_CACHE`, else in the user's cache folder,
    /// else in the site.
    pub fn open(site: Option<&Path>, cache: Option<&Path>) -> Result<Self, Error> {
        Self::with_limits(site, cache, Limits::default())
    }

    pub fn with_limits(site: Option<&Path>, cache: Option<&Path>, limits: Limits) -> Result<Self, Error> {
        let folders = cache.map_or_else(|| cache_folders(site), |folder| vec![folder.to_owned()]);
        let sandbox = Sandbox::new(folders, limits).map_err(|error| Error::unusable("runtime", error))?;
        Self::assemble(sandbox, site.map(Registry::of_site), None)
    }

    /// The same, with a draft in place of any plugin of its name. Nothing is installed.
    pub fn with_draft(&self, draft: Arc<Draft>) -> Result<Self, Error> {
        self.catalog().check_names(&draft)?;
        Self::assemble(self.sandbox.clone(), self.registry.clone(), Some(draft))
    }

    /// The plugins as they are now. An install, a removal or a rollback shows in the next call, from any process.
    pub fn catalog(&self) -> Arc<Catalog> {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        let changed =
            self.registry.as_ref().is_some_and(|registry| registry.read().ok().as_ref() != Some(&current.index));
        if changed {
            match Snapshot::take(&self.sandbox, self.registry.as_ref(), self.draft.as_ref()) {
                Ok(snapshot) => *current = snapshot,
                Err(error) => tracing::warn!("keeping the plugins that are loaded: {error}"),
            }
        }
        Arc::clone(&current.catalog)
    }

    /// Runs a package in the sandbox to learn what it declares, and has it check its own data.
    pub async fn examine(&self, package: Package) -> Result<Draft, Vec<Problem>> {
        Draft::examine(package, &self.sandbox).await
    }

    /// What a component that has not been packed yet declares.
    pub(crate) async fn declaration_of(&self, code: Arc<[u8]>, data: Arc<[u8]>) -> Result<Declaration, Problem> {
        let plugin = self.sandbox.load(code, data).await.map_err(|error| declaration::problem(&[], error))?;
        Declaration::of(&plugin).await
    }

    fn assemble(sandbox: Sandbox, registry: Option<Registry>, draft: Option<Arc<Draft>>) -> Result<Self, Error> {
        let snapshot = Snapshot::take(&sandbox, registry.as_ref(), draft.as_ref())?;
        Ok(Self { sandbox, registry, draft, current: Arc::new(Mutex::new(snapshot)) })
    }
}

impl Snapshot {
    fn take(sandbox: &Sandbox, registry: Option<&Registry>, draft: Option<&Arc<Draft>>) -> Result<Self, Error> {
        let index = registry.map(Registry::read).transpose()?.flatten();
        let installed = registry.map(|registry| registry.parse(index.as_deref()).map(|plugins| (registry, plugins)));
        Ok(Self { catalog: Arc::new(Catalog::new(sandbox.clone(), installed.transpose()?, draft)), index })
    }
}

fn cache_folders(site: Option<&Path>) -> Vec<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    if let Some(folder) = variable("LINESMAN_CACHE") {
        return vec![folder];
    }
    let user = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    let user = user.filter(|folder| folder.is_absolute()).map(|folder| folder.join("linesman"));
    user.into_iter().chain(site.map(|site| site.join("state/cache"))).collect()
}
