//! `linesman doctor`: is this site ready? It contacts no device and no model.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use clap::Args;
use linesman_access::StepStatus::{Failed, Ok as Passed, Unknown, Warning};
use linesman_access::gate::Gate;
use linesman_access::{CredentialState, CredentialStatus, Sighting, Step, StopSwitch};
use linesman_core::Device;
use linesman_core::text::{counted, shorten};
use linesman_platforms::Platforms;
use linesman_server::routes::Items;
use linesman_server::routes::devices::{CREDENTIALS, SCAN, Scan};
use linesman_server::routes::evidence::{VERIFY, Verify};
use linesman_server::{Attachment, Client};
use linesman_site::{SecretSource, Site};
use linesman_store::Verified;

use super::device::print_step;
use crate::context::{Context, attached_to};
use crate::exit::{Exit, done_if};
use crate::output::json_line;

const ROOMY_BYTES: u64 = 1 << 30;

#[derive(Args)]
pub struct Doctor {
    /// Print a line of JSON for each check
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub async fn run(self, context: &Context) -> Exit {
        let platforms = context.platforms()?;
        let site = Site::load(context.local_site_dir()?, &*platforms.catalog())?;
        let mut steps = vec![inventory(&site)];
        steps.extend(site.warnings.iter().map(|warning| Step::new("files", Warning, warning.to_string())));
        steps.extend([plugins(&site, &platforms).await, permissions(&site), disk(&site.dir), stop_switch(&site.dir)]);
        steps.extend(telnet(&site));
        steps.push(planner(&site));
        let missing = missing_credentials(&site);
        let owned = async |attachment: &Attachment| {
            let client = attachment.client();
            let Items::<CredentialStatus> { items } = client.get(CREDENTIALS).await?;
            Ok(items
                .iter()
                .map(credential)
                .chain(missing)
                .chain([host_keys(client).await?, evidence(client).await])
                .collect())
        };
        steps.extend(attached_to(site, platforms, owned).await.unwrap_or_else(|error| {
            vec![
                Step::new("store", Failed, format!("{error:#}"))
                    .remedy("check state/ and keys/, or restore them from a backup"),
            ]
        }));

        steps.iter().try_for_each(|step| if self.json { json_line(step) } else { print_step(step) })?;
        let ready = steps.iter().all(|step| step.status != Failed);
        if ready {
            note!("The site is ready. `linesman device check` tries each device.");
        }
        done_if(ready)
    }
}

fn inventory(site: &Site) -> Step {
    match (site.inventory.devices().len(), site.inventory.links().len()) {
        (0, _) => Step::new("inventory", Failed, "it lists no device")
            .remedy(format!("add rows to {}, or run `linesman device import`", site.config.inventory.display())),
        (devices, links) => {
            Step::new("inventory", Passed, format!("{}, {}", counted(devices, "device"), counted(links, "link")))
        }
    }
}

async fn plugins(site: &Site, platforms: &Platforms) -> Step {
    let used: BTreeSet<&str> = site.inventory.devices().iter().map(|device| &*device.platform).collect();
    let catalog = platforms.catalog();
    for name in &used {
        let usable = catalog.load(name).await.map_err(|error| error.to_string()).and_then(|platform| {
            Gate::new(platform.description(), &site.config.policy).map(drop).map_err(|error| error.to_string())
        });
        if let Err(why) = usable {
            return Step::new("plugins", Failed, why).remedy("check [policy] in site.toml, and `linesman plugin list`");
        }
    }
    Step::new(
        "plugins",
        Passed,
        if used.is_empty() { "none in use".to_owned() } else { Vec::from_iter(used).join(", ") },
    )
}

fn permissions(site: &Site) -> Step {
    let sources = site.config.credentials.values().flat_map(|it| [&it.password, &it.key, &it.passphrase, &it.enable]);
    let files = sources
        .filter_map(|source| if let Some(SecretSource::File(path)) = source { Some(path.clone()) } else { None });
    let mut private = ["keys", "state"].map(|name| site.dir.join(name)).into_iter().chain(files);
    match private.find(|path| path.metadata().is_ok_and(|file| file.permissions().mode() & 0o007 != 0)) {
        None => Step::new("permissions", Passed, "keys, state and secret files are closed to other users"),
        Some(path) => Step::new("permissions", Warning, format!("{} is open to every user", path.display()))
            .remedy(format!("chmod o-rwx {}", path.display())),
    }
}

fn disk(dir: &Path) -> Step {
    match rustix::fs::statvfs(dir).map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize)) {
        Err(error) => Step::new("disk", Unknown, error.to_string()),
        Ok(free) if free >= ROOMY_BYTES => Step::new("disk", Passed, format!("{} GiB free", free >> 30)),
        Ok(free) => Step::new("disk", Warning, format!("{} MiB free", free >> 20))
            .remedy("make room: nothing is sent while evidence cannot be written"),
    }
}

fn stop_switch(dir: &Path) -> Step {
    match StopSwitch::of(dir).engaged() {
        None => Step::new("stop-switch", Passed, "off"),
        Some(note) => Step::new("stop-switch", Failed, note).remedy("run `linesman start`"),
    }
}

fn planner(site: &Site) -> Step {
    match &site.config.model {
        None => Step::new("planner", Passed, "playbooks, since no model is configured"),
        Some(model) => Step::new("planner", Unknown, format!("model {}; `linesman model check` tests it", model.name)),
    }
}

fn telnet(site: &Site) -> Vec<Step> {
    let rows = site.inventory.devices().iter().filter(|row| row.through.is_none());
    let in_clear = rows.filter(|row| row.ways.iter().any(|way| site.config.is_in_clear(way)));
    let (allowed, barred): (Vec<_>, Vec<_>) =
        in_clear.partition(|row| site.settings_for(row).telnet_credential.is_some());
    let names =
        |rows: &[&Device]| shorten(&Vec::from_iter(rows.iter().map(|it| &*it.name)).join(", "), 200).into_owned();
    let warning =
        Step::new("telnet", Warning, format!("a password crosses the network in clear to {}", names(&allowed)));
    let failure = Step::new("telnet", Failed, format!("it is a way to {}, and is not allowed", names(&barred)));
    let warning =
        warning.remedy("keep that account read-only and that network closed, and use SSH where a device has it");
    let failure = failure.remedy("put them in a group that has a `telnet_credential` in site.toml");
    [(allowed, warning), (barred, failure)]
        .into_iter()
        .filter(|(rows, _)| !rows.is_empty())
        .map(|(_, step)| step)
        .collect()
}

fn missing_credentials(site: &Site) -> Option<Step> {
    let devices = site.inventory.devices().iter().filter(|device| device.capture().is_none());
    let missing = devices.flat_map(|device| site.credentials_of(device)).find_map(|name| site.credential(&name).err());
    missing.map(|error| Step::new("credential", Failed, error.to_string()))
}

fn credential(CredentialStatus { name, standing, problem, .. }: &CredentialStatus) -> Step {
    let state = format!("{name:?} is {}", standing.state.as_str());
    match (problem, standing.refusals()) {
        (Some(problem), _) => Step::new("credential", Failed, problem),
        (None, None) => Step::new("credential", Passed, state),
        (None, Some(refusals)) => {
            let status = if standing.state == CredentialState::Blocked { Failed } else { Warning };
            Step::new("credential", status, format!("{state}, {refusals}"))
                .remedy(format!("correct the secret, or run `linesman credential reset {name}`"))
        }
    }
}

async fn host_keys(client: &Client) -> Result<Step> {
    // An empty known_hosts file as the source keeps the scan off the network.
    let scan = Scan { devices: Vec::new(), skip_pinned: true, known_hosts: Some(String::new()) };
    let (mut sightings, mut unpinned) = (client.stream::<Sighting>(SCAN, &scan).await?, 0);
    while let Some(sighting) = sightings.next().await? {
        unpinned += usize::from(sighting.keys.is_empty());
    }
    Ok(match unpinned {
        0 => Step::new("host-keys", Passed, "none is missing"),
        _ => Step::new("host-keys", Failed, format!("no pin for {}", counted(unpinned, "host")))
            .remedy("run `linesman device trust --all`"),
    })
}

async fn evidence(client: &Client) -> Step {
    match client.post::<Verified>(VERIFY, &Verify { key: None, checkpoints: Vec::new() }).await {
        Ok(verified) => {
            Step::new("evidence", Passed, format!("{} verified", counted(verified.records as usize, "record")))
        }
        Err(error) => {
            Step::new("evidence", Failed, error.to_string()).remedy("keep a copy of state/ and keys/ for inspection")
        }
    }
}
