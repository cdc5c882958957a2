//! Whether a site is ready to reach its devices. Nothing here contacts one.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use linesman_core::Device;
use linesman_core::text::{counted, shorten};
use linesman_platforms::Platforms;
use linesman_site::{SecretSource, Site};

use crate::StepStatus::{Failed, Ok as Passed, Unknown, Warning};
use crate::gate::Gate;
use crate::{CredentialState, CredentialStatus, Step, StopSwitch};

const ROOMY_BYTES: u64 = 1 << 30;

/// What can be told from the site's files alone.
pub async fn of_site(site: &Site, platforms: &Platforms) -> Vec<Step> {
    let mut steps = vec![inventory(site)];
    steps.extend(site.warnings.iter().map(|warning| Step::new("files", Warning, warning.to_string())));
    steps.extend([plugins(site, platforms).await, permissions(site), disk(&site.dir), stop_switch(&site.dir)]);
    steps.extend(telnet(site));
    steps.push(planner(site));
    steps
}

fn inventory(site: &Site) -> Step {
    match (site.inventory.devices().len(), site.inventory.links().len()) {
        (0, _) => Step::new("inventory", Failed, "it lists no device")
            .remedy(format!("add devices to {}, or run `linesman device import`", site.config.inventory.display())),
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

pub fn missing_credentials(site: &Site) -> Option<Step> {
    let devices = site.inventory.devices().iter().filter(|device| device.capture().is_none());
    let missing = devices.flat_map(|device| site.credentials_of(device)).find_map(|name| site.credential(&name).err());
    missing.map(|error| Step::new("credential", Failed, error.to_string()))
}

pub fn credential(CredentialStatus { name, standing, problem, .. }: &CredentialStatus) -> Step {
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
