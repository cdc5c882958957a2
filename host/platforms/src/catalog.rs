//! The plugins of a site at one moment. A case keeps its catalog, so it finishes on the versions that it began with.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, OnceLock};

use linesman_core::Digest;
use linesman_core::description::commands::InnerPlatform;
use linesman_sandbox::Sandbox;
use linesman_site::{DoubleName, PlatformIndex, PlatformName, PlatformNames};
use tokio::sync::OnceCell;

use crate::supervisor::Supervisor;
use crate::{Declaration, Draft, Error, Grant, Installed, Kind, Package, Platform, Profile, Registry, shipped};

pub struct Catalog {
    sandbox: Sandbox,
    platforms: BTreeMap<String, Entry>,
    /// Parser and classifier plugins, which serve every platform.
    helpers: BTreeMap<String, Entry>,
    spellings: OnceLock<PlatformIndex>,
}

struct Entry {
    source: Source,
    opened: OnceCell<(Helper, Declaration)>,
    platform: OnceCell<Arc<Platform>>,
}

enum Source {
    Shipped(&'static str),
    /// The file is held open, so it outlasts its removal from the site.
    Installed(Box<Grant>, io::Result<File>, Registry),
    Draft(Arc<Draft>),
}

/// A plugin's code, and what it was granted to do.
#[derive(Clone)]
pub(crate) struct Helper {
    pub(crate) code: Arc<Supervisor>,
    pub(crate) digest: Digest,
    pub(crate) classifies: bool,
    pub(crate) parses: bool,
}

impl Catalog {
    pub(crate) fn new(
        sandbox: Sandbox,
        installed: Option<(&Registry, BTreeMap<String, Installed>)>,
        draft: Option<&Arc<Draft>>,
    ) -> Self {
        let (platforms, helpers, spellings) = Default::default();
        let mut catalog = Self { sandbox, platforms, helpers, spellings };
        shipped::platforms().for_each(|name| catalog.add(name, Kind::Platform, Source::Shipped(name)));
        if let Some((registry, installed)) = installed {
            for (name, Installed { grant, .. }) in installed {
                let (kind, file) = (grant.declaration.kind(), File::open(registry.file(grant.digest)));
                catalog.add(&name, kind, Source::Installed(Box::new(grant), file, registry.clone()));
            }
        }
        if let Some(draft) = draft {
            catalog.add(draft.name(), draft.declaration.kind(), Source::Draft(Arc::clone(draft)));
        }
        catalog
    }

    fn add(&mut self, name: &str, kind: Kind, source: Source) {
        let entries = if kind == Kind::Platform { &mut self.platforms } else { &mut self.helpers };
        entries.insert(name.to_owned(), Entry { source, opened: OnceCell::new(), platform: OnceCell::new() });
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.platforms.keys().map(String::as_str)
    }

    /// The platform that a name or an alias stands for, whatever its case, spaces and hyphens. Compiles nothing.
    pub fn resolve(&self, typed: &str) -> Option<&str> {
        self.platforms.get_key_value(typed).map(|(name, _)| name.as_str()).or_else(|| self.spellings().get(typed))
    }

    /// Like [`Self::resolve`], with an error that suggests the nearest platform.
    pub fn require(&self, typed: &str) -> Result<&str, Error> {
        self.resolve(typed).map_or_else(|| self.spellings().require(typed), Ok).map_err(Error::Usage)
    }

    pub async fn load(&self, typed: &str) -> Result<Arc<Platform>, Error> {
        let name = self.require(typed)?;
        let entry = &self.platforms[name];
        // Boxed, since every command passes here and only the first needs room for this.
        entry.platform.get_or_try_init(|| Box::pin(self.assemble(name, entry))).await.cloned()
    }

    /// Refuses a plugin that would take over the devices of another platform by claiming one of its names.
    pub fn check_names(&self, draft: &Draft) -> Result<(), Error> {
        let name = draft.name();
        let is_platform = draft.declaration.kind() == Kind::Platform;
        if !is_platform && self.platforms.contains_key(name) || is_platform && self.helpers.contains_key(name) {
            return Err(Error::Refused(format!("a plugin of another kind is already named {name}")));
        }
        for claimed in draft.declaration.aliases().iter().map(String::as_str).chain(is_platform.then_some(name)) {
            if let Some(owner) = self.resolve(claimed).filter(|owner| *owner != name) {
                return Err(Error::Refused(format!("{name} claims the name {claimed:?}, which belongs to {owner}")));
            }
        }
        Ok(())
    }

    pub fn spellings(&self) -> &PlatformIndex {
        self.spellings.get_or_init(|| PlatformIndex::new(self))
    }

    async fn assemble(&self, name: &str, entry: &Entry) -> Result<Arc<Platform>, Error> {
        let (own, declaration) = self.open(name, entry).await?;
        let description = declaration.description().map_err(|problem| Error::unusable(name, problem))?;
        let description = description.ok_or_else(|| Error::unusable(name, "it is not a platform"))?;
        let mut helpers = Vec::new();
        for (name, entry) in &self.helpers {
            match self.open(name, entry).await {
                Ok((helper, _)) => helpers.push(helper.clone()),
                Err(error) => tracing::warn!("{error}"),
            }
        }
        let is_granted = match &entry.source {
            Source::Shipped(_) => true,
            Source::Installed(grant, ..) => grant.changes.is_some(),
            Source::Draft(_) => false,
        };
        let changes = match declaration.changes() {
            Ok(Some(rules)) if is_granted => Ok(rules),
            Ok(Some(_)) => {
                Err(format!("the changes of {name} are not granted; see `linesman plugin grant-changes {name}`"))
            }
            Ok(None) => Err(format!("the platform {name} has no changes")),
            Err(problem) => Err(format!("the changes of {name} cannot be used: {problem}")),
        };
        Ok(Arc::new(Platform::new(description, changes, own.clone(), helpers, self.sandbox.clone())))
    }

    async fn open<'a>(&self, name: &str, entry: &'a Entry) -> Result<&'a (Helper, Declaration), Error> {
        let supervise = |package: &Package| Supervisor::new(name, &self.sandbox, package.parts());
        let open = async {
            let (code, digest, declaration) = match &entry.source {
                Source::Shipped(platform) => {
                    // The engine loads on another thread while the profile is read. Holding it keeps it loaded.
                    let engine = self.sandbox.load(Arc::clone(&shipped::PROFILE_ENGINE), Arc::default());
                    let read = async { Profile::shipped(platform).and_then(|it| Ok((Package::of_profile(&it)?, it))) };
                    let (_engine, read) = tokio::join!(biased; engine, read);
                    let (package, profile) = read?;
                    let code = supervise(&package);
                    let plugin = code.plugin().await.map_err(|error| Error::unusable(name, error))?;
                    let declaration = Declaration::of(plugin).await.map_err(|problem| profile.locate(&problem))?;
                    plugin.rest();
                    (code, package.digest(), declaration)
                }
                Source::Installed(grant, file, registry) => {
                    if let Some(why) = registry.distrust(grant) {
                        return Err(Error::unusable(name, why));
                    }
                    let package = read_granted(file, grant).map_err(|why| {
                        let path = registry.file(grant.digest);
                        Error::unusable(name, format!("{}: {why}; install it again", path.display()))
                    })?;
                    (supervise(&package).under_grant(grant, registry.clone()), grant.digest, grant.declaration.clone())
                }
                Source::Draft(draft) => (supervise(&draft.package), draft.package.digest(), draft.declaration.clone()),
            };
            let Declaration { classifies, parses, .. } = declaration;
            Ok((Helper { code: Arc::new(code), digest, classifies, parses }, declaration))
        };
        entry.opened.get_or_try_init(|| open).await
    }
}

impl PlatformNames for Catalog {
    fn platform_names(&self) -> Vec<PlatformName> {
        let names = self.platforms.iter().map(|(name, entry)| {
            // An inventory that names a shipped platform by an alias keeps working when a plugin replaces it.
            let shipped = shipped::platforms().find(|shipped| shipped == name);
            let mut aliases = shipped.and_then(|name| Profile::shipped_aliases(name).ok()).unwrap_or_default();
            match &entry.source {
                Source::Shipped(_) => {}
                Source::Installed(grant, ..) => aliases.extend(grant.declaration.aliases()),
                Source::Draft(draft) => aliases.extend(draft.declaration.aliases()),
            }
            PlatformName { name: name.clone(), aliases }
        });
        names.collect()
    }

    fn double_names(&self) -> Vec<DoubleName> {
        let mut names = Vec::new();
        for (outer, entry) in &self.platforms {
            let document = match &entry.source {
                Source::Shipped(name) => Profile::shipped_with_inner(name),
                Source::Installed(grant, ..) => grant.declaration.document().cloned(),
                Source::Draft(draft) => draft.declaration.document().cloned(),
            };
            let wrappers = document.iter().filter_map(|it| it["commands"]["wrappers"].as_array()).flatten();
            let inner = wrappers.filter_map(|it| serde_json::from_value::<InnerPlatform>(it["inner"].clone()).ok());
            for InnerPlatform { platform, aliases, .. } in inner.filter(|it| self.platforms.contains_key(&it.platform))
            {
                let name = |alias| DoubleName { alias, outer: outer.clone(), inner: platform.clone() };
                names.extend(aliases.into_iter().map(name));
            }
        }
        names
    }
}

fn read_granted(file: &io::Result<File>, grant: &Grant) -> Result<Package, String> {
    let file = file.as_ref().map_err(io::Error::to_string)?;
    let mut bytes = vec![0; file.metadata().map_err(|error| error.to_string())?.len() as usize];
    file.read_exact_at(&mut bytes, 0).map_err(|error| error.to_string())?;
    if Digest::of(&bytes) != grant.digest {
        return Err("this is not the file that was granted".into());
    }
    Package::from_bytes(bytes)
}
