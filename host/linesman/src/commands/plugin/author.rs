//! Making, signing and looking into plugins. None of this needs a site.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use clap::Args;
use linesman_core::ability::lacks;
use linesman_core::text::{counted, one_line};
use linesman_platforms::package::check_name;
use linesman_platforms::{Package, Packing, Platforms, Registry, SigningKey, Source, Trusted};
use linesman_site::Config;
use serde_json::json;

use super::{Vetted, requests};
use crate::context::Context;
use crate::exit::{DONE, Exit, usage};
use crate::output::json_line;

#[derive(Args)]
pub struct New {
    /// The folder to make. Its name is the platform's, such as acme_os
    folder: PathBuf,
    /// Start from a shipped platform, and write only what differs
    #[arg(long, value_name = "PLATFORM")]
    extends: Option<String>,
}

impl New {
    pub fn run(self) -> Exit {
        let name = self.folder.file_name().unwrap_or_default().to_string_lossy();
        check_name(&name).map_err(usage)?;
        if fs::read_dir(&self.folder).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(usage(format!("{} is not empty", self.folder.display())));
        }
        let (profile, cases) = match &self.extends {
            None => (include_str!("templates/profile.toml").to_owned(), include_str!("templates/cases.toml")),
            Some(parent) => {
                let catalog = Platforms::open(None, None)?.catalog();
                let profile = include_str!("templates/extension.toml").replace("PARENT", catalog.require(parent)?);
                (profile, include_str!("templates/extension-cases.toml"))
            }
        };
        fs::create_dir_all(self.folder.join("cases"))
            .and_then(|()| fs::write(self.folder.join("profile.toml"), profile.replace("NAME", &name)))
            .and_then(|()| fs::write(self.folder.join("cases/first.toml"), cases))
            .with_context(|| format!("cannot write in {}", self.folder.display()))?;
        say!("Made {0}. Edit {0}/profile.toml, then run `linesman plugin test {0}`.", self.folder.display())?;
        DONE
    }
}

#[derive(Args)]
pub struct Pack {
    /// A profile's folder, a folder of TextFSM templates, or a component that you built
    source: PathBuf,
    /// Where to write the plugin [default: NAME-VERSION.wasm]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    packing: PackingOptions,
}

#[derive(Args)]
pub struct PackingOptions {
    /// The name of a parser or classifier plugin [default: textfsm, or the component's file name]
    #[arg(long)]
    name: Option<String>,
    /// The version of a parser or classifier plugin [default: 1.0.0]
    #[arg(long)]
    version: Option<String>,
    /// A file that the component is given when it starts
    #[arg(long, value_name = "FILE")]
    data: Option<PathBuf>,
}

impl PackingOptions {
    pub(super) async fn vet(self, source: &Path, platforms: &Platforms) -> Result<Vetted> {
        let Self { name, version, data } = self;
        Vetted::of(&Source::read(source)?, platforms, &Packing { name, version, data }).await
    }
}

impl Pack {
    pub async fn run(self) -> Exit {
        let platforms = Platforms::open(None, None)?;
        let vetted = self.packing.vet(&self.source, &platforms).await?;
        platforms.catalog().check_names(&vetted.draft)?;
        vetted.warn();
        let package = &vetted.draft.package;
        let out =
            self.out.unwrap_or_else(|| format!("{}-{}.wasm", vetted.draft.name(), package.manifest().version).into());
        package.write(&out)?;
        say!("Packed {0}. Sign it with `linesman plugin sign {0} --key KEY`.", out.display())?;
        DONE
    }
}

#[derive(Args)]
pub struct Keygen {
    /// The new file for the private key
    file: PathBuf,
}

impl Keygen {
    pub fn run(self) -> Exit {
        let key = SigningKey::create(&self.file)?;
        note!("Keep {} secret. Sites that trust you put this public key in their site.toml:", self.file.display());
        say!("{}", key.public())?;
        DONE
    }
}

#[derive(Args)]
pub struct Sign {
    /// A packed plugin. It is signed in place
    file: PathBuf,
    /// The private key: from `plugin keygen`, or any Ed25519 key in PEM
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
}

impl Sign {
    pub fn run(self) -> Exit {
        let key = SigningKey::read(&self.key)?;
        Package::read(&self.file)?.signed_by(&key).write(&self.file)?;
        say!("Signed {} as {}", self.file.display(), key.public())?;
        DONE
    }
}

#[derive(Args)]
pub struct Inspect {
    /// A plugin's file or folder, or the name of an installed or shipped one
    plugin: PathBuf,
    /// Print one line of JSON, with the whole description
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub async fn run(self, context: &Context) -> Exit {
        let platforms = context.platforms()?;
        let vetted = Vetted::of(&self.source(context, &platforms)?, &platforms, &Packing::default()).await?;
        let (package, kind) = (&vetted.draft.package, vetted.draft.declaration.kind());
        let config = context.optional_site_dir().map(Config::load).transpose()?;
        let trusted = config.and_then(|config| Trusted::check(package.clone(), &config.plugins.publishers).ok());
        let (key, publisher) = (package.signer().map(|key| key.to_string()), trusted.as_ref().map(Trusted::publisher));
        if self.json {
            json_line(&json!({
                "name": vetted.draft.name(), "version": package.manifest().version, "kind": kind,
                "digest": package.digest(), "key": key, "publisher": publisher,
                "overruled": vetted.overruled(), "description": vetted.draft.description,
                "abilities": vetted.draft.description.as_ref().map(|it| BTreeMap::from_iter(lacks(&it.parsed_operations).map(|(name, lacks)| (name, json!({ "lacks": lacks }))))),
            }))?;
            return DONE;
        }
        requests::print_heading(&vetted.draft)?;
        match (key, publisher) {
            (Some(key), Some(publisher)) => say!("Signed by {} ({key})", one_line(publisher))?,
            (Some(key), None) => say!("Signed by {key}, which is not among a site's publishers here")?,
            (None, _) => say!("Not signed")?,
        }
        say!("Size: {}", counted(package.size(), "byte"))?;
        requests::print_all(&vetted.draft)?;
        vetted.warn();
        DONE
    }

    fn source(&self, context: &Context, platforms: &Platforms) -> Result<Source> {
        let (typed, catalog) = (self.plugin.to_string_lossy(), platforms.catalog());
        if self.plugin.exists() {
            return Ok(Source::read(&self.plugin)?);
        }
        let name = catalog.resolve(&typed).unwrap_or(&typed);
        if let Some(registry) = context.optional_site_dir().map(Registry::of_site)
            && let Some(installed) = registry.list()?.get(name)
        {
            return Ok(Source::read(&registry.file(installed.grant.digest))?);
        }
        Ok(Source::shipped(name).ok_or_else(|| usage(format!("{typed:?} is no file, folder or plugin here")))??)
    }
}
