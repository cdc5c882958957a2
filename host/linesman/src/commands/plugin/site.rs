//! Installing and withdrawing plugins. These change only the site's plugins/ folder, which a running owner watches.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use clap::Args;
use linesman_access::gate::WriteGate;
use linesman_core::Digest;
use linesman_core::text::{counted, one_line};
use linesman_platforms::{Catalog, Draft, Grant, Kind, Package, Packing, Registry, Source, Trusted};
use linesman_server::Caller;
use linesman_site::{Config, Site};
use serde::Serialize;

use super::{Vetted, requests};
use crate::context::Context;
use crate::exit::{DONE, Exit};
use crate::output::{STRONG, confirm, json_line, paint, table};

#[derive(Args)]
pub struct Install {
    /// A signed plugin
    file: PathBuf,
    /// Grant what it asks for without being asked
    #[arg(long)]
    yes: bool,
}

impl Install {
    pub async fn run(self, context: &Context) -> Exit {
        // The inventory is not read: it may well name the platform that is about to be installed.
        let config = Config::load(context.local_site_dir()?)?;
        // The signature comes first, so that a stranger's code is not even compiled.
        let trusted = Trusted::check(Package::read(&self.file)?, &config.plugins.publishers)?;
        let (platforms, registry) = (context.platforms()?, Registry::of_site(context.site_dir()));
        let source = Source::Packed(self.file, trusted.package().clone());
        let vetted = Vetted::of(&source, &platforms, &Packing::default()).await?;
        let (draft, catalog) = (&vetted.draft, platforms.catalog());
        catalog.check_names(draft)?;

        requests::print_heading(draft)?;
        say!("Signed by {}", one_line(trusted.publisher()))?;
        let current = registry.list()?.remove(draft.name()).map(|installed| installed.grant);
        print_requests(draft, &trusted, current.as_ref(), &catalog).await?;
        say!()?;
        vetted.warn();
        if !self.yes && !confirm("Grant this?")? {
            bail!("nothing was installed");
        }
        registry.install(&trusted, draft.declaration.clone(), &Caller::this_user().name)?;
        say!("Installed {}. Open cases finish on the version that they began with.", draft.name())?;
        if matches!(draft.declaration.changes(), Ok(Some(_))) {
            say!(
                "It also declares changes, which are not granted: see `linesman plugin grant-changes {}`.",
                draft.name()
            )?;
        }
        DONE
    }
}

#[derive(Args)]
pub struct GrantChanges {
    #[command(flatten)]
    plugin: Named,
    /// Grant them without being asked
    #[arg(long)]
    yes: bool,
    /// Take the grant back
    #[arg(long, conflicts_with = "yes")]
    withdraw: bool,
}

impl GrantChanges {
    pub fn run(self, context: &Context) -> Exit {
        let (registry, name) = (Registry::of_site(context.local_site_dir()?), &self.plugin.name);
        let grant = registry.grant_of(name)?;
        if self.withdraw {
            registry.grant_changes(grant.digest, None)?;
            return say!("The changes of {name} are not granted.").and(DONE);
        }
        let changes = grant.declaration.changes().map_err(|problem| anyhow!("{name}: {problem}"))?;
        let Some(changes) = changes else { bail!("{name} declares no changes") };
        WriteGate::new(&changes)?;
        say!("{} ({}) asks to send these lines, in approved changes:", paint(STRONG, name), grant.digest.short())?;
        for (purpose, lines) in changes.lines() {
            say!("  {}:", one_line(&purpose))?;
            lines.iter().try_for_each(|line| say!("    {}", one_line(line)))?;
        }
        if !self.yes && !confirm("Grant this?")? {
            bail!("nothing was granted");
        }
        registry.grant_changes(grant.digest, Some(&Caller::this_user().name))?;
        say!("Granted, for this file alone.").and(DONE)
    }
}

async fn print_requests(draft: &Draft, trusted: &Trusted, current: Option<&Grant>, catalog: &Catalog) -> Result<()> {
    if let Some(grant) = current.filter(|grant| grant.key.parse().ok() != trusted.package().signer()) {
        say!("The installed version was signed with another key, by {}", one_line(&grant.publisher))?;
    }
    let (before, heading) = match current {
        Some(grant) => (grant.declaration.description().ok().flatten(), format!("Changes since {}:", grant.version)),
        None if catalog.resolve(draft.name()).is_some() => {
            let shipped = catalog.load(draft.name()).await?;
            (Some(shipped.description().clone()), "It replaces the shipped platform, with these changes:".into())
        }
        None => (None, String::new()),
    };
    let Some(before) = before else { return requests::print_all(draft) };
    say!("\n{}", paint(STRONG, one_line(&heading)))?;
    requests::print_changes(&before, draft)
}

#[derive(Args)]
pub struct Named {
    /// As `plugin list` shows it
    name: String,
}

impl Named {
    pub fn roll_back(self, context: &Context) -> Exit {
        let config = Config::load(context.local_site_dir()?)?;
        let grant = Registry::of_site(context.site_dir()).roll_back(&self.name, &config.plugins.publishers)?;
        say!("{} is back at {} ({}).", self.name, one_line(&grant.version), grant.digest.short())?;
        DONE
    }
}

#[derive(Args)]
pub struct Remove {
    #[command(flatten)]
    plugin: Named,
    /// Remove it although the inventory has devices that need it
    #[arg(long)]
    force: bool,
}

impl Remove {
    pub fn run(self, context: &Context) -> Exit {
        let (dir, name) = (context.local_site_dir()?, &self.plugin.name);
        let is_shipped = Source::shipped(name).is_some();
        if !(self.force || is_shipped)
            && let Ok(site) = Site::load(dir, &*context.platforms()?.catalog())
        {
            let users = site.inventory.devices().iter().filter(|device| device.platform == *name).count();
            if users > 0 {
                let users = counted(users, "device");
                bail!(
                    "the inventory has {users} of platform {name}, and would not load; change it first, or add --force"
                );
            }
        }
        let grant = Registry::of_site(dir).remove(name)?;
        let after = if is_shipped { " The shipped platform is in use again." } else { "" };
        say!("Removed {name} {}.{after}", one_line(&grant.version))?;
        DONE
    }
}

#[derive(Args)]
pub struct List {
    /// Print a line of JSON for each plugin
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listed {
    name: String,
    kind: Kind,
    version: String,
    /// Absent for a shipped platform.
    publisher: Option<String>,
    digest: Digest,
    /// `shipped`, `installed`, `set-aside`, or `publisher-untrusted`.
    state: &'static str,
    detail: Option<String>,
    /// The versions that a rollback returns to, next first.
    earlier: Vec<String>,
}

impl List {
    pub fn run(self, context: &Context) -> Exit {
        context.require_local()?;
        let mut plugins = Vec::new();
        if let Some(dir) = context.optional_site_dir() {
            let publishers = Config::load(dir)?.plugins.publishers;
            for (name, installed) in Registry::of_site(dir).list()? {
                let is_trusted = installed.grant.is_signed_by_one_of(&publishers);
                let Grant { version, publisher, digest, declaration, set_aside, .. } = installed.grant;
                let state = match set_aside {
                    Some(_) => "set-aside",
                    None if is_trusted => "installed",
                    None => "publisher-untrusted",
                };
                let earlier = installed.earlier.into_iter().rev().map(|grant| grant.version).collect();
                let (kind, publisher) = (declaration.kind(), Some(publisher));
                plugins.push(Listed { name, kind, version, publisher, digest, state, detail: set_aside, earlier });
            }
        }
        for package in Package::shipped()? {
            let (name, version) = (package.manifest().name.clone(), package.manifest().version.clone());
            if plugins.iter().all(|plugin| plugin.name != name) {
                let ((publisher, detail, earlier), digest) = (Default::default(), package.digest());
                plugins.push(Listed {
                    name,
                    kind: Kind::Platform,
                    version,
                    publisher,
                    digest,
                    state: "shipped",
                    detail,
                    earlier,
                });
            }
        }
        if self.json {
            return plugins.iter().try_for_each(json_line).and(DONE);
        }
        let rows = plugins.into_iter().map(|it| {
            let state = it.detail.map_or_else(|| it.state.to_owned(), |why| format!("{}: {why}", it.state));
            [it.name, it.kind.as_str().into(), it.version, it.publisher.unwrap_or("-".into()), it.digest.short(), state]
        });
        table(["NAME", "KIND", "VERSION", "PUBLISHER", "DIGEST", "STATE"], rows).and(DONE)
    }
}
