//! How the network stands, by what is stored: alerts, assertions, cases and contacts. It reads no device.

mod contacts;
pub(crate) mod health;

use std::collections::{BTreeMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use linesman_alerts::{Alert, AlertFilter, Status};
use linesman_core::assertion::Standing;
use linesman_core::change::ChangeStatus;
use linesman_core::report::Cause;
use linesman_core::{CaseId, Verdict};
use linesman_investigate::CaseSummary;
use linesman_state::{Spell, Tracked};
use schemars::JsonSchema;
use serde::Serialize;

use self::contacts::Contact;
pub(crate) use self::contacts::Contacts;
use crate::{Caller, Owner, Problem};

const CASES_READ: usize = 200;
const ALERTS_READ: usize = 5000;
const SPELLS_READ: usize = 10;
/// A fault that nothing has spoken of for longer is left to the list of cases.
const FAULT_IS_NEWS: SignedDuration = SignedDuration::from_hours(24);

/// All of it is within the caller's groups.
pub(crate) struct Situation {
    pub nodes: Vec<Node>,
    /// The latest, newest first.
    pub cases: Vec<CaseSummary>,
    pub faults: Vec<Fault>,
    pub firing: Vec<Alert>,
    /// The present spell of each assertion that has been checked.
    pub assertions: Vec<Spell>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Node {
    pub name: String,
    pub site: Option<String>,
    pub role: Option<String>,
    /// Its inventory rows.
    pub rows: Vec<String>,
    /// The latest of a row that failed, or else the latest. Absent if none is among the newest records.
    pub contact: Option<Contact>,
    /// The names of the alerts that fire on it.
    pub alerts: Vec<String>,
    /// The names of the assertions that fail at it.
    pub failing: Vec<String>,
    /// The faults found on it that nothing says have ended.
    pub faults: Vec<Fault>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Fault {
    pub case: CaseId,
    pub found_at: Timestamp,
    #[serde(flatten)]
    pub cause: Cause,
    pub since_then: SinceThen,
}

/// What is known of a fault after it was found. Linesman does not look again unasked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SinceThen {
    Nothing,
    AlertsFire,
    AlertsResolved,
    ChangeApplied,
    /// The same question has been asked again, and found no fault.
    FoundHealthy,
}

impl Situation {
    /// This blocks.
    pub fn of(owner: &Owner, caller: &Caller) -> Result<Self, Problem> {
        let cases = owner.cases.page(None, CASES_READ, |_| true)?;
        let cases = Vec::from_iter(cases.into_iter().filter(|case| caller.sees_case(&owner.site, case)));
        let wanted = AlertFilter { status: Some(Status::Firing), ..AlertFilter::default() };
        let firing = owner.alerts.list(&wanted, (None, ALERTS_READ), |alert| caller.sees_alert(&owner.site, alert))?;
        // A mistake in assertions.toml shows in the box's health, and must not hide the rest.
        let tracked = owner.state.tracked(&caller.inventory(&owner.site), SPELLS_READ).unwrap_or_default();
        let assertions = Vec::from_iter(tracked.into_iter().filter_map(Tracked::standing));
        let faults = faults(owner, &cases, &firing)?;
        let mut situation = Self { nodes: Vec::new(), cases, faults, firing, assertions };
        situation.nodes = situation.nodes(owner, caller)?;
        Ok(situation)
    }

    fn nodes(&self, owner: &Owner, caller: &Caller) -> Result<Vec<Node>, Problem> {
        let (inventory, mut contacts) = (caller.inventory(&owner.site), owner.contacts.by_row(&owner.store)?);
        let mut nodes = BTreeMap::<&str, Node>::new();
        for row in inventory.devices() {
            let node = nodes.entry(row.node()).or_insert_with(|| Node { name: row.node().into(), ..Node::default() });
            (node.site, node.role) = (node.site.take().or(row.site.clone()), node.role.take().or(row.role.clone()));
            node.rows.push(row.name.clone());
            let both = node.contact.take().into_iter().chain(contacts.remove(&row.name));
            node.contact = both.max_by_key(|contact| (contact.failure.is_some(), contact.evidence));
        }
        let mut on = |name: &str, mark: &dyn Fn(&mut Node)| nodes.get_mut(name).into_iter().for_each(mark);
        for alert in &self.firing {
            on(alert.device.as_deref().unwrap_or_default(), &|node| node.alerts.push(alert.name.clone()));
        }
        for Spell { judgement, .. } in self.assertions.iter().filter(|it| it.judgement.result == Standing::Fail) {
            judgement.devices.iter().for_each(|name| on(name, &|node| node.failing.push(judgement.name.clone())));
        }
        for fault in self.faults.iter().filter(|it| matches!(it.since_then, SinceThen::Nothing | SinceThen::AlertsFire))
        {
            on(&fault.cause.device, &|node| node.faults.push(fault.clone()));
        }
        Ok(nodes.into_values().collect())
    }
}

/// Each once, from the latest case that found it.
fn faults(owner: &Owner, cases: &[CaseSummary], firing: &[Alert]) -> Result<Vec<Fault>, Problem> {
    let mut cases = Vec::from_iter(cases);
    cases.sort_by_key(|case| std::cmp::Reverse(case.updated_at));
    let (mut faults, mut told, mut healthy) = (Vec::new(), HashSet::new(), HashSet::new());
    for case in cases {
        let latest = case.latest_question.as_ref().unwrap_or(&case.question);
        let earlier = case.earlier.iter().rev().map(|it| (&it.question, Some(it.verdict), &it.causes));
        let fires = firing.iter().any(|alert| alert.case == Some(case.id));
        let is_news = fires || Timestamp::now().duration_since(case.updated_at) < FAULT_IS_NEWS;
        let mut is_well_again = false;
        for (question, verdict, causes) in [(latest, case.verdict, &case.causes)].into_iter().chain(earlier) {
            if verdict == Some(Verdict::Healthy) {
                healthy.insert(question);
                // Each further question of an alerts' case is about all of its alerts.
                is_well_again |= case.requester == linesman_investigate::ALERTS;
            }
            for cause in causes.iter().filter(|it| is_news && told.insert((&it.device, it.kind, &it.interface))) {
                let since_then = match fires {
                    _ if is_well_again || healthy.contains(question) => SinceThen::FoundHealthy,
                    true => SinceThen::AlertsFire,
                    false => ended_by(owner, case, cause)?,
                };
                faults.push(Fault { case: case.id, found_at: case.opened_at, cause: cause.clone(), since_then });
            }
        }
    }
    Ok(faults)
}

fn ended_by(owner: &Owner, case: &CaseSummary, cause: &Cause) -> Result<SinceThen, Problem> {
    let is_on_it = |row: &str| owner.site.inventory.get(row).is_some_and(|row| row.node() == cause.device);
    let mut changes = case.changes.iter().filter_map(|id| owner.changes.get(*id).ok());
    let resolved = AlertFilter { case: Some(case.id), status: Some(Status::Resolved), ..AlertFilter::default() };
    Ok(if changes.any(|change| change.status == ChangeStatus::Applied && is_on_it(&change.proposal.device)) {
        SinceThen::ChangeApplied
    } else if owner.alerts.list(&resolved, (None, 1), |_| true)?.is_empty() {
        SinceThen::Nothing
    } else {
        SinceThen::AlertsResolved
    })
}
