//! From a proposal to a plan, by reading the device. It knows rows and operations, and no vendor.

mod bgp;
mod interface;
pub(crate) mod kernel;
pub(crate) mod management;
mod prefix_list;
mod route;
mod sessions;

use ipnet::IpNet;
use linesman_access::TimerState;
use linesman_core::change::{Edit, Expectation, Kind, Plan, Proposal, Radius, Saving};
use linesman_core::{ChangeId, Device, Halt, Operation, Row, row_names};
use linesman_site::Site;

use self::management::Threat;
use crate::survey::{Obstacle, Survey};

/// The part of a plan that depends on the kind of change.
struct Sketch {
    apply: Operation,
    undo: Option<Operation>,
    afterwards: Option<Operation>,
    expected: String,
    reach: (Radius, String),
    threat: Option<Threat>,
    state: Vec<String>,
    pre_checks: Vec<Expectation>,
    effect: Vec<Expectation>,
    post_checks: Vec<Expectation>,
}

/// One change on one device.
struct Asked<'a> {
    device: &'a Device,
    /// The row of its node that shows the routing protocols.
    router: &'a Device,
    is_kernel: bool,
    kind: Kind,
    operation: &'a Operation,
}

pub(crate) async fn plan(
    survey: &mut Survey,
    site: &Site,
    id: ChangeId,
    proposal: &Proposal,
) -> Result<Plan, Obstacle> {
    use Kind::*;
    let device = site.inventory.require(&proposal.device).map_err(Halt::from)?;
    let platform = survey.reader.plugin_of(device).await?;
    let rules = platform.changes().map_err(|why| Obstacle::Impossible(why.to_owned()))?;
    let kind = Kind::named(&proposal.operation.name).map_err(Obstacle::Impossible)?;
    if !rules.operations.contains_key(kind.name()) {
        return impossible(format!("the platform {} has no lines for {}", device.platform, kind.name()));
    }
    let saving = match proposal.save {
        _ if !kind.configures() => Saving::Needless,
        _ if rules.always_saved => Saving::Always,
        true if rules.save.is_empty() => {
            return impossible(format!(
                "the platform {} has no lines to save, so a change lasts until {} restarts; propose it without saving",
                device.platform, device.name
            ));
        }
        true => Saving::AfterChecks,
        false => Saving::No,
    };
    for check in proposal.symptom.iter().chain(&proposal.checks) {
        let mut names = check.values.keys().chain(check.operation.arguments.keys());
        if let Some((name, meant)) = names.find_map(|name| Some((name, row_names::meant_by(name)?))) {
            return impossible(format!("`{check}` cannot be checked: there is no {name:?}; did you mean {meant:?}?"));
        }
        if !survey.gives_rows(&check.device, &check.operation.name).await? {
            return impossible(format!("`{check}` cannot be checked: that platform has no parser for the operation"));
        }
    }

    let is_kernel = survey.gives_rows(&device.name, kernel::ROUTES).await?;
    let asked = Asked {
        device,
        router: router_of(survey, site, device).await?,
        is_kernel,
        kind,
        operation: &proposal.operation,
    };
    let sketch = match kind {
        InterfaceEnable | InterfaceDisable | InterfaceMtu | InterfaceDescription => {
            interface::sketch(survey, &asked).await
        }
        StaticRouteAdd | StaticRouteRemove => route::sketch(survey, &asked).await,
        PrefixListAdd | PrefixListRemove => prefix_list::sketch(survey, &asked).await,
        NeighborEnable | NeighborDisable | NeighborRemoteAs | NeighborSoftReset => bgp::sketch(survey, &asked).await,
    }?;
    let Sketch { apply, undo, afterwards, expected, reach, threat, state, pre_checks, effect, post_checks } = sketch;
    let management = management::weigh(survey, site, device, threat).await?;
    let timer_minutes = match if kind.configures() { survey.timer(device).await? } else { TimerState::Absent } {
        TimerState::Running => {
            return Err(Obstacle::Unread(format!("another change on {} is waiting to be confirmed", device.name)));
        }
        TimerState::Idle => Some(site.config.changes.rollback_timer.as_secs().div_ceil(60)),
        TimerState::Absent => None,
        TimerState::Unknown => {
            return Err(Obstacle::Unread(format!("{} did not say whether it has a rollback timer", device.name)));
        }
    };
    let edit = Edit { apply, undo, afterwards, timer_minutes, save: saving == Saving::AfterChecks };
    Ok(Plan {
        change: id,
        device: device.name.clone(),
        address: Plan::address_of(device),
        plugin: platform.digest(),
        expected,
        radius: reach.0,
        scope: reach.1,
        management,
        state,
        pre_checks,
        effect,
        post_checks: [post_checks, proposal.checks.clone()].concat(),
        symptom: proposal.symptom.clone(),
        saving,
        scripts: survey.reader.scripts(device, id, &edit).await.map_err(Obstacle::Impossible)?,
        edit,
    })
}

/// A shell shows no BGP, though a change in it can end every session of the routing suite beside it.
async fn router_of<'a>(survey: &Survey, site: &'a Site, device: &'a Device) -> Result<&'a Device, Halt> {
    for row in [device].into_iter().chain(site.inventory.rows_of(device.node())) {
        if survey.gives_rows(&row.name, "bgp").await? {
            return Ok(row);
        }
    }
    Ok(device)
}

impl Asked<'_> {
    /// Empty if it was not given.
    fn word(&self, name: &str) -> String {
        self.operation.arguments.get(name).map(ToString::to_string).unwrap_or_default()
    }

    fn vrf(&self) -> String {
        self.operation.arguments.get("vrf").map_or("default".to_owned(), ToString::to_string)
    }

    /// With those of the asked arguments that were given.
    fn passing(&self, mut operation: Operation, names: &[&str]) -> Operation {
        let given = names.iter().filter_map(|name| self.operation.arguments.get_key_value(*name));
        operation.arguments.extend(given.map(|(name, value)| (name.clone(), value.clone())));
        operation
    }

    fn expect(&self, read: &Operation) -> Expectation {
        Expectation::new(&self.device.name, read.clone())
    }

    /// Whether the row has each of these arguments that was given.
    fn picks(&self, row: &Row, names: &[&str]) -> bool {
        names.iter().all(|name| self.word(name).is_empty() || self.word(name) == word(row, name))
    }
}

fn impossible<T>(why: String) -> Result<T, Obstacle> {
    Err(Obstacle::Impossible(why))
}

/// Empty if the row has no such value.
fn word(row: &Row, name: &str) -> String {
    row.values.get(name).map(ToString::to_string).unwrap_or_default()
}

fn vrf_of(row: &Row) -> &str {
    row.text("vrf").unwrap_or("default")
}

fn prefix_of(text: &str) -> Option<IpNet> {
    text.parse().ok().or_else(|| text.parse::<std::net::IpAddr>().ok().map(IpNet::from))
}

fn subnet_of(address: &Row) -> Option<IpNet> {
    prefix_of(&format!("{}/{}", word(address, "address"), word(address, "length")))
}

/// Whether an interface is that port, or a unit of it.
fn is_on(interface: &str, port: &str) -> bool {
    interface.strip_prefix(port).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// One fact of a plan's state.
fn fact(row: &Row, names: &[&str]) -> String {
    let values = names.iter().filter_map(|name| Some(format!(" {name}={}", row.values.get(*name)?)));
    format!("{}{}", row.kind, values.collect::<String>())
}

/// With those of the row's values that it has, but for flags that are not set.
fn taking(mut operation: Operation, row: &Row, names: &[&str]) -> Operation {
    let found = names.iter().filter_map(|name| row.values.get_key_value(*name));
    let found = found.filter(|(_, value)| **value != false.into());
    operation.arguments.extend(found.map(|(name, value)| (name.clone(), value.clone())));
    operation
}

/// Whether a prefix covers so much that nobody can say what depends on it.
fn is_vast(prefix: IpNet) -> bool {
    prefix.prefix_len() < if prefix.addr().is_ipv4() { 8 } else { 16 }
}
