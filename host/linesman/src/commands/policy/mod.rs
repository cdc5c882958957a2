//! `linesman policy`: what the gate would send. It contacts no device and needs no site.

mod check;
mod export;

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use clap::Subcommand;
use linesman_access::gate::Gate;
use linesman_core::text::nearest;
use linesman_platforms::{Catalog, Platform};
use linesman_site::{SITE_FILE, Site, SiteError};

use crate::context::Context;
use crate::exit::{Exit, usage};

#[derive(Subcommand)]
pub enum Policy {
    /// Say whether a command would be sent, and why
    Check(check::Check),

    /// List everything that Linesman can send, login steps included
    Export(export::Export),
}

impl Policy {
    pub async fn run(self, context: &Context) -> Exit {
        let gates = Gates::of(context)?;
        match self {
            Self::Check(command) => command.run(&gates).await,
            Self::Export(command) => command.run(&gates).await,
        }
    }
}

/// Finds a mistake in the site's `[policy]` before any command depends on it.
pub fn validate(dir: &Path, policy: &linesman_core::Policy) -> Result<(), SiteError> {
    let Err(error) = Gate::check_policy(policy) else { return Ok(()) };
    let file = dir.join(SITE_FILE);
    let text = linesman_site::text::read(&file).unwrap_or_default();
    let quoted = |line: &str| ['"', '\''].iter().any(|mark| line.contains(&format!("{mark}{}{mark}", error.text)));
    let message = format!("{error}; remove or correct it");
    Err(match text.lines().position(|line| quoted(line) && !line.trim_start().starts_with('#')) {
        Some(index) => SiteError::at(&file, index + 1, message),
        None => SiteError::new(&file, message),
    })
}

/// The platforms, with the site's policy if there is a site.
struct Gates {
    catalog: Arc<Catalog>,
    site: Option<Site>,
}

impl Gates {
    fn of(context: &Context) -> Result<Self> {
        if context.optional_site_dir().is_none() {
            return Ok(Self { catalog: context.platforms()?.catalog(), site: None });
        }
        let (site, platforms) = context.load_site()?;
        Ok(Self { catalog: platforms.catalog(), site: Some(site) })
    }

    async fn load(&self, platform: &str) -> Result<(Arc<Platform>, Gate)> {
        let known = self.catalog.resolve(platform).is_some();
        let platform =
            self.catalog.load(platform).await.map_err(|error| if known { error.into() } else { usage(error) })?;
        let no_policy = linesman_core::Policy::default();
        let gate =
            Gate::new(platform.description(), self.site.as_ref().map_or(&no_policy, |site| &site.config.policy))?;
        Ok((platform, gate))
    }

    /// A device of the site goes before a platform of the same name.
    fn platform_of<'a>(&'a self, name: &'a str) -> Result<&'a str> {
        let like_a_platform = self.catalog.resolve(name).or_else(|| nearest(name, self.catalog.names())).is_some();
        match self.site.as_ref().map(|site| site.inventory.require(name)) {
            Some(Ok(device)) => Ok(&device.platform),
            Some(Err(unknown)) if !like_a_platform => Err(unknown.into()),
            _ => Ok(name),
        }
    }
}
