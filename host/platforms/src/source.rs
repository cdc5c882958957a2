//! What an author makes a plugin from: a profile, a folder of TextFSM templates, or a component.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::package::read_bounded;
use crate::profile::MAIN_FILE;
use crate::{Draft, Error, Manifest, Mistake, Package, Platforms, Problem, Profile, files, shipped};

pub enum Source {
    Profile(Profile),
    Templates(PathBuf, BTreeMap<String, String>),
    /// A component that has not been packed.
    Component(PathBuf, Arc<[u8]>),
    Packed(PathBuf, Package),
}

/// What a source that does not describe itself is packed with.
#[derive(Debug, Clone, Default)]
pub struct Packing {
    pub name: Option<String>,
    pub version: Option<String>,
    /// A file for the component's `configure`.
    pub data: Option<PathBuf>,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self, Error> {
        if path.ends_with(MAIN_FILE) {
            return Profile::read(path.parent().unwrap_or(Path::new(""))).map(Self::Profile);
        }
        if path.join(MAIN_FILE).exists() {
            return Profile::read(path).map(Self::Profile);
        }
        if path.is_dir() {
            return Ok(Self::Templates(path.to_owned(), templates(path)?));
        }
        match Package::read_if_packed(path)? {
            Ok(package) => Ok(Self::Packed(path.to_owned(), package)),
            Err(code) => Ok(Self::Component(path.to_owned(), code)),
        }
    }

    /// A shipped platform, by its own name.
    pub fn shipped(name: &str) -> Option<Result<Self, Error>> {
        Some(Profile::shipped(shipped::platforms().find(|platform| *platform == name)?).map(Self::Profile))
    }

    /// Packs it in memory and examines the result.
    pub async fn draft(&self, platforms: &Platforms, packing: &Packing) -> Result<Draft, Error> {
        let manifest = |name: &str, version: &str| {
            Manifest::new(packing.name.as_deref().unwrap_or(name), packing.version.as_deref().unwrap_or(version))
                .map_err(Error::Usage)
        };
        let is_named = packing.name.is_some() || packing.version.is_some();
        let package = match self {
            Self::Profile(_) | Self::Packed(..) if is_named => {
                return Err(Error::Usage("this plugin has its own name and version".into()));
            }
            Self::Component(path, code) => {
                let data: Arc<[u8]> = packing.data.as_deref().map(read_bounded).transpose()?.unwrap_or_default().into();
                let declared = platforms.declaration_of(Arc::clone(code), Arc::clone(&data)).await;
                let described = declared.and_then(|it| it.description()).map_err(|problem| self.locate(&[problem]))?;
                let manifest = match described {
                    Some(description) => manifest(&description.platform, &description.version)?,
                    None => manifest(&path.file_stem().unwrap_or_default().to_string_lossy(), "1.0.0")?,
                };
                Package::new(manifest, Arc::clone(code), data)
            }
            _ if packing.data.is_some() => {
                return Err(Error::Usage("--data is for a component that is not packed yet".into()));
            }
            Self::Profile(profile) => Package::of_profile(profile)?,
            Self::Templates(_, templates) => {
                let data = serde_json::to_vec(templates).expect("templates are plain data");
                Package::new(manifest("textfsm", "1.0.0")?, shipped::TEXTFSM.into(), data.into())
            }
            Self::Packed(_, package) => package.clone(),
        };
        platforms.examine(package).await.map_err(|problems| self.locate(&problems))
    }

    /// Names the file, and the line where the source has lines.
    pub fn locate(&self, problems: &[Problem]) -> Error {
        let in_template = |folder: &Path, problem: &Problem| {
            let [file, line] = &problem.path[..] else { return None };
            let file = folder.join(file).display().to_string();
            Some(Mistake { file, line: line.parse().ok()?, message: problem.message.clone() })
        };
        let in_whole = |path| Error::file(path, problems.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"));
        match self {
            Self::Profile(profile) => Error::Mistakes(problems.iter().map(|problem| profile.locate(problem)).collect()),
            Self::Templates(folder, _) => {
                let mistakes = problems.iter().map(|problem| in_template(folder, problem)).collect::<Option<_>>();
                mistakes.map_or_else(|| in_whole(folder), Error::Mistakes)
            }
            Self::Component(path, _) | Self::Packed(path, _) => in_whole(path),
        }
    }
}

fn templates(folder: &Path) -> Result<BTreeMap<String, String>, Error> {
    let mut templates = BTreeMap::new();
    for path in files::list(folder)? {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name == "index" || [".textfsm", ".template"].iter().any(|ending| name.ends_with(ending)) {
            templates.insert(name.into_owned(), files::read_text(&path)?);
        }
    }
    if templates.keys().all(|name| name == "index") {
        return Err(Error::file(folder, format!("this folder has neither a {MAIN_FILE} nor any .textfsm templates")));
    }
    Ok(templates)
}
