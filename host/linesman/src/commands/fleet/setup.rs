//! Making a hub, and enrolling, joining and removing sites.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use clap::{Args, ValueEnum};
use linesman_core::text::{counted, one_line};
use linesman_fleet::Invitation;
use linesman_fleet::hub::{Hub, SiteStatus};
use linesman_fleet::link::Link;
use linesman_server::Client;
use linesman_server::routes::Items;
use linesman_server::routes::fleet::{self, Acceptance, Enrolment, ServerFolders};
use linesman_site::config::NatsServer;
use linesman_site::{Config, SITE_FILE};

use super::super::run::selectors;
use crate::context::Context;
use crate::exit::{DONE, Exit, usage};
use crate::output::{DOUBTFUL, paint};

#[derive(Args)]
pub struct Init {
    /// Each NATS server, by the name or address at which sites reach it: one, or three for a cluster
    #[arg(required = true, value_name = "HOST[:PORT]")]
    servers: Vec<String>,
    /// How many enrolments the servers get permissions for
    #[arg(long, value_name = "N", default_value_t = 1000)]
    seats: usize,
}

#[derive(Args)]
pub struct Enrol {
    #[arg(required = true, value_name = "SITE")]
    names: Vec<String>,
    /// Where to write each SITE.invitation
    #[arg(long, value_name = "DIR", default_value = ".")]
    out: PathBuf,
    /// Give a site that is enrolled new keys, and end those that it has
    #[arg(long)]
    replace: bool,
}

#[derive(Args)]
pub struct Join {
    /// The invitation that `fleet enrol` wrote
    file: PathBuf,
    /// Take requests from the hub, in this role [default: only report]
    #[arg(long, value_name = "ROLE")]
    requests: Option<Role>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Role {
    /// The hub may read redacted evidence
    Viewer,
    /// The hub may also open cases
    Operator,
}

impl Init {
    pub async fn run(self, context: &Context) -> Exit {
        let dir = context.local_site_dir()?;
        if Config::load(dir)?.hub.is_some() {
            return Err(usage("this site is a hub already; edit [hub] in site.toml, and run `linesman fleet nats`"));
        }
        let parse = |typed: &String| typed.parse::<NatsServer>().map(|server| server.to_string()).map_err(usage);
        let servers = selectors(&self.servers).iter().map(parse).collect::<Result<Vec<_>>>()?;
        let section = format!("[hub]\nservers = {servers:?}\nseats = {}\n", self.seats);
        check(&section)?;
        Hub::create(dir)?;
        append(dir, &section)?;
        note!("This site is now a hub. Back up keys/hub/: without it, every site must be enrolled again.");
        let folders = context.with_client(write_folders).await;
        print_folders(&folders.context("reload `linesman serve`, and then run `linesman fleet nats`")?)?;
        note!("Copy each folder to its server, and there run in it: nats-server -c nats.conf");
        note!("Then run `linesman serve` here, and `linesman fleet enrol SITE` for each site.");
        DONE
    }
}

impl Enrol {
    pub async fn run(self, context: &Context) -> Exit {
        // An invitation is given once, so first make sure that it can be kept.
        let writable = std::fs::create_dir_all(&self.out).and_then(|()| tempfile::tempfile_in(&self.out));
        writable.map_err(|error| usage(format!("cannot write in {}: {error}", self.out.display())))?;
        let enrolment = Enrolment { names: selectors(&self.names), replace: self.replace };
        let invitations = context
            .with_client(async |client| {
                let Items::<Invitation> { items } = client.post(fleet::SITES, &enrolment).await?;
                for invitation in &items {
                    let path = self.out.join(format!("{}.invitation", invitation.site.replace('/', "-")));
                    invitation.write(&path).context("enrol the site again, with --replace")?;
                    say!("{}", one_line(&path.display().to_string()))?;
                }
                if self.replace {
                    retire_seats(client).await?;
                }
                Ok(items)
            })
            .await?;
        note!("Enrolled {}. An invitation holds private keys.", counted(invitations.len(), "site"));
        note!("Take each to its site, and there run: linesman fleet join FILE");
        DONE
    }
}

impl Join {
    pub async fn run(self, context: &Context) -> Exit {
        let (dir, invitation) = (context.local_site_dir()?, Invitation::read(&self.file)?);
        let role = self.requests.and_then(|role| role.to_possible_value()).map(|role| role.get_name().to_owned());
        let opt_in = match &role {
            Some(role) => format!("requests = {role:?}"),
            None => "# requests = \"operator\"                    # or \"viewer\"; absent: only report".to_owned(),
        };
        let section = format!("[fleet]\nservers = {:?}\n{opt_in}\n", invitation.servers);
        let invited = check(&section)?.fleet.context("the invitation names no server")?;
        let settings = match Config::load(dir)?.fleet {
            Some(kept) if kept.servers != invited.servers || (role.is_some() && kept.requests != invited.requests) => {
                return Err(usage(format!(
                    "site.toml has a [fleet] that differs; remove it, or make it say:\n{section}"
                )));
            }
            Some(kept) => invitation.install(dir).map(|()| kept)?,
            None => {
                invitation.install(dir)?;
                append(dir, &section)?;
                invited
            }
        };
        let does = match settings.requests {
            Some(role) => format!("takes the hub's requests as {}", role.as_str()),
            None => "takes no requests".to_owned(),
        };
        say!(
            "Joined as {}. From now on this site sends its reports and checkpoints, and {does}.",
            one_line(&invitation.site)
        )?;
        match Link::probe(dir, &settings).await {
            Ok(()) => note!("NATS accepts this site's keys."),
            Err(error) => {
                note!("{} {}. Reports will wait here.", paint(DOUBTFUL, "warning:"), one_line(&error.to_string()))
            }
        }
        note!("Delete the invitation, and start or reload `linesman serve`.");
        DONE
    }
}

pub async fn nats(context: &Context) -> Exit {
    print_folders(&context.with_client(write_folders).await?)?;
    note!("Copy each folder to its server. A reload (SIGHUP) takes in new seats; other changes need a restart.");
    DONE
}

pub async fn remove(context: &Context, name: &str) -> Exit {
    let remove = async |client: &Client| {
        let site: SiteStatus = client.delete(&fleet::site_path(name)).await?;
        say!("Removed {}. The hub takes nothing more from it, and tells it to leave.", site.name)?;
        retire_seats(client).await
    };
    context.with_client(remove).await?;
    DONE
}

pub async fn accept(context: &Context, name: &str, reason: String) -> Exit {
    let (path, acceptance) = (format!("{}/accept", fleet::site_path(name)), Acceptance { reason });
    let site: SiteStatus = context.with_client(async |client| Ok(client.post(&path, &acceptance).await?)).await?;
    say!("The evidence log of {} is accepted as it now is.", site.name)?;
    DONE
}

async fn write_folders(client: &Client) -> Result<ServerFolders> {
    Ok(client.post(fleet::SERVERS, &()).await?)
}

async fn retire_seats(client: &Client) -> Result<()> {
    let ServerFolders { folders, .. } = write_folders(client).await?;
    note!(
        "NATS refuses the old keys within 90 days. For that to hold now, copy each seats.conf to its server and reload that (SIGHUP):"
    );
    folders.iter().for_each(|folder| note!("  {}", one_line(&folder.join("seats.conf").display().to_string())));
    Ok(())
}

fn print_folders(written: &ServerFolders) -> Result<()> {
    note!("Wrote a folder for each NATS server, with {}:", counted(written.seats, "seat"));
    written.folders.iter().try_for_each(|folder| say!("{}", one_line(&folder.display().to_string())))
}

/// Reads a section as site.toml would, before anything is changed.
fn check(section: &str) -> Result<Config> {
    Config::parse(section, Path::new(".")).map_err(|error| usage(error.message))
}

/// Adds a section to site.toml, which keeps its owner, its mode and, if it is UTF-8, every byte.
fn append(dir: &Path, section: &str) -> Result<()> {
    let path = dir.join(SITE_FILE);
    let add = || {
        let bytes = std::fs::read(&path)?;
        match str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0')) {
            Some(text) => {
                let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
                let mut file = std::fs::File::options().append(true).open(&path)?;
                file.write_all(format!("\n{section}").replace('\n', line_end).as_bytes())?;
                file.sync_all()
            }
            None => std::fs::write(&path, format!("{}\n{section}", linesman_site::text::decode(&bytes))),
        }
    };
    add().with_context(|| format!("cannot write {}; add this to it:\n{section}", path.display()))
}
