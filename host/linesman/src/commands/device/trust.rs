//! `linesman device trust`.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args};
use linesman_access::{Host, KeyStatus, Sighting};
use linesman_core::text::{counted, one_line};
use linesman_server::Client;
use linesman_server::routes::devices::{HOST_KEYS, HostAndKey, Pin, SCAN, Scan};

use crate::commands::run::selectors;
use crate::context::Context;
use crate::exit::{Exit, done_if, usage};
use crate::output::{BAD, DOUBTFUL, GOOD, confirm, paint};

#[derive(Args)]
#[command(group(ArgGroup::new("which").required(true).args(["devices", "all"])))]
pub struct Trust {
    /// Names, globs, site:NAME, role:NAME or tag:NAME
    #[arg(value_name = "DEV")]
    devices: Vec<String>,
    /// Every device and jump host that has no pin yet
    #[arg(long)]
    all: bool,
    /// Take the keys from an OpenSSH known_hosts file, and connect to nothing
    #[arg(long, value_name = "FILE")]
    known_hosts: Option<PathBuf>,
    /// Pin a changed key in place of the old one
    #[arg(long, conflicts_with = "add")]
    replace: bool,
    /// Pin a changed key beside the old one, for an address that fails over
    #[arg(long)]
    add: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

impl Trust {
    pub async fn run(self, context: &Context) -> Exit {
        let read = |path: &PathBuf| {
            linesman_site::text::read(path).map_err(|error| usage(format!("cannot read {}: {error}", path.display())))
        };
        let scan = Scan {
            devices: if self.all { Vec::new() } else { selectors(&self.devices) },
            skip_pinned: self.all && !self.replace && !self.add,
            known_hosts: self.known_hosts.as_ref().map(read).transpose()?,
        };
        context.with_client(async |client| self.pin_in_rounds(client, &scan).await).await
    }

    /// What lies behind a jump host can be seen only once its key is pinned, so each hop takes a round.
    async fn pin_in_rounds(&self, client: &Client, scan: &Scan) -> Exit {
        let (mut settled, mut pinned, mut already) = (HashSet::new(), 0, 0);
        loop {
            let (mut sightings, mut wanted, mut left) =
                (client.stream::<Sighting>(SCAN, scan).await?, Vec::new(), Vec::new());
            while let Some(sighting) = sightings.next().await? {
                match sighting.status {
                    KeyStatus::Pinned => already += usize::from(settled.insert(sighting.host)),
                    KeyStatus::New => wanted.push(sighting),
                    KeyStatus::Changed if self.replace || self.add => wanted.push(sighting),
                    _ => left.push(sighting),
                }
            }
            wanted.iter().try_for_each(print)?;
            let opens_a_way = wanted.iter().any(|sighting| matches!(sighting.host, Host::Jump(_)));
            if !wanted.is_empty() {
                if !self.yes && !confirm(&format!("Pin the keys of {}?", counted(wanted.len(), "host")))? {
                    note!("These keys were not pinned.");
                    return done_if(false);
                }
                let keys = wanted.iter().flat_map(|Sighting { host, keys, .. }| {
                    keys.iter().map(|seen| HostAndKey { host: host.clone(), key: seen.key.clone() })
                });
                client.post::<()>(HOST_KEYS, &Pin { keys: keys.collect(), replace: self.replace }).await?;
                pinned += wanted.len();
                settled.extend(wanted.into_iter().map(|sighting| sighting.host));
            }
            if left.is_empty() || !opens_a_way {
                left.iter().try_for_each(print)?;
                say!("{pinned} pinned now, {already} pinned before, {} not pinned.", left.len())?;
                return done_if(left.is_empty());
            }
        }
    }
}

fn print(Sighting { host, address, status, keys, detail }: &Sighting) -> Result<()> {
    let keys = keys.iter().map(|seen| &*seen.fingerprint).collect::<Vec<_>>().join(" ");
    let what = match status {
        KeyStatus::New | KeyStatus::Pinned => paint(GOOD, keys),
        KeyStatus::Changed => {
            format!("{} {keys} is not the pinned key; only --replace or --add pins it", paint(DOUBTFUL, "changed:"))
        }
        KeyStatus::Waiting | KeyStatus::Failed => {
            format!("{} {}", paint(BAD, "no key:"), one_line(detail.as_deref().unwrap_or_default()))
        }
    };
    say!("{}  {}  {what}", one_line(&host.to_string()), one_line(address))
}
