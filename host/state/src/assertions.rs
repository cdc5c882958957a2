//! Checking a site's assertions, and predicting what a change would do to them.

use std::net::IpAddr;
use std::sync::Arc;

use jiff::Timestamp;
use linesman_core::assertion::{About, Assertion, Audit, Demand, FlowDemand, Judgement, Prediction, Traffic};
use linesman_core::symptom::{Place, Protocol};
use linesman_core::table::{Role, column, no_such};
use linesman_core::{Inventory, Operation, Request};
use linesman_playbooks::assertions::{self, Judge};
use linesman_playbooks::topology::Topology;
use linesman_site::config::{ASSERTIONS_FILE, load_assertions};
use linesman_sources::Moment;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::shelf::{Renewing, Shelf};
use crate::{Draft, State, StateError};

/// In a larger inventory, a prediction reads only the device that changes, and takes the rest from snapshots.
const READ_FOR_A_PREDICTION: usize = 64;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Checking {
    /// None: all of assertions.toml, or the built-in audit if there is no such file.
    pub names: Vec<String>,
    /// Run the built-in audit too.
    pub audit: bool,
    /// A baseline or a time, whose snapshots are judged in place of the network.
    pub at: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Checked {
    pub items: Vec<Judgement>,
    pub checked_at: Timestamp,
}

impl State {
    /// The file is read anew each time, so an edit needs no reload.
    pub fn assertions(&self) -> Result<Option<Vec<Assertion>>, StateError> {
        Ok(load_assertions(&self.site.dir, &self.site.inventory)?)
    }

    pub async fn check(
        &self,
        asked: &Checking,
        visible: Arc<Inventory>,
        request: &Request,
    ) -> Result<Checked, StateError> {
        let (chosen, sees_all) = (self.chosen(asked, &visible)?, !visible.is_part());
        let shelf = match &asked.at {
            Some(at) => self.shelf_at(at, visible).await?,
            None => self.live_shelf(visible, &chosen, None, request).await?,
        };
        let (settings, mut items) = (assertions::settings(), Vec::new());
        let mut judge = Judge::new(&shelf, &settings);
        for assertion in &chosen {
            items.push(judge.judge(assertion).await);
            tokio::task::yield_now().await;
        }
        let checked = Checked { items, checked_at: Timestamp::now() };
        if sees_all && asked.at.is_none() {
            self.note(&checked).await?;
        }
        Ok(checked)
    }

    pub async fn suggest(&self, visible: Arc<Inventory>, request: &Request) -> Result<Draft, StateError> {
        let (mut shelf, settings) = (self.live_shelf(visible, &[], None, request).await?, assertions::settings());
        shelf.renewing.iter_mut().for_each(|it| it.follows_flows = true);
        Ok(Draft::of(&assertions::suggest(&mut Judge::new(&shelf, &settings)).await))
    }

    /// `managed_from` are the addresses from which the device is reached.
    pub async fn predict(
        &self,
        device: &str,
        change: &Operation,
        managed_from: &[IpAddr],
        request: &Request,
    ) -> Result<Prediction, StateError> {
        let (own, inventory) = (self.assertions()?.unwrap_or_default(), self.site.inventory.clone());
        let row = inventory.require(device).map_err(linesman_core::Halt::from)?;
        let only = (inventory.devices().len() > READ_FOR_A_PREDICTION).then(|| row.node().to_owned());
        let mut shelf = self.live_shelf(inventory.clone(), &own, only.clone(), request).await?;
        shelf.renewing.iter_mut().for_each(|it| it.follows_flows = true);
        let mut asked = Vec::from_iter(own.into_iter().map(|it| (About::Assertion, it)));
        for (from, to) in managed_from.iter().filter_map(|from| Some((*from, row.host.parse::<IpAddr>().ok()?))) {
            let (protocol, port) = (Some(Protocol::Tcp), Some(row.port));
            let traffic =
                Traffic { from: Place::Address(from), to: Place::Address(to), protocol, port, size: None, vrf: None };
            let demand = Demand::Flow(FlowDemand::Routed, traffic);
            let way = Assertion { name: format!("the way from {from} to {}", row.name), demand };
            asked.extend((from.is_ipv6() == to.is_ipv6()).then_some((About::Management, way)));
        }
        let settings = assertions::settings();
        let mut prediction = assertions::predict(&mut Judge::new(&shelf, &settings), device, change, asked).await;
        if let Some([oldest, _]) = shelf.seen().filter(|_| only.is_some()) {
            prediction
                .notes
                .push(format!("The other devices are as their snapshots show them, the oldest of {oldest:.0}."));
        }
        Ok(prediction)
    }

    /// To someone who sees a part of the site, the assertions about the rest do not exist.
    fn chosen(&self, asked: &Checking, visible: &Inventory) -> Result<Vec<Assertion>, StateError> {
        let own = self.assertions()?;
        let is_audited = asked.audit || own.is_none();
        let mut all = own.unwrap_or_default();
        all.retain(|assertion| !visible.is_part() || is_within(assertion, visible));
        if asked.names.is_empty() {
            all.extend(Audit::all().into_iter().filter(|_| is_audited));
            let empty = || {
                StateError::Invalid(match visible.is_part() {
                    true => "no assertion is about your groups' devices alone".to_owned(),
                    false => format!("{ASSERTIONS_FILE} holds no assertion; `linesman assert suggest` drafts some"),
                })
            };
            return Some(all).filter(|all| !all.is_empty()).ok_or_else(empty);
        }
        all.extend(Audit::all());
        let named = |name: &String| {
            let found = all.iter().find(|it| it.name.eq_ignore_ascii_case(name)).cloned();
            found.ok_or_else(|| {
                StateError::Invalid(no_such("there is no assertion", name, all.iter().map(|it| &*it.name)))
            })
        };
        asked.names.iter().map(named).chain(Audit::all().into_iter().filter(|_| asked.audit).map(Ok)).collect()
    }

    pub(crate) async fn live_shelf(
        &self,
        visible: Arc<Inventory>,
        assertions: &[Assertion],
        only: Option<String>,
        request: &Request,
    ) -> Result<Shelf, StateError> {
        let moving = |assertion: &Assertion| {
            let Demand::Every(every) = &assertion.demand else { return None };
            let mut names = every.among.iter().chain(&every.holds).flat_map(|it| it.columns());
            let is_moving = |name| column(&every.table.name, name).is_some_and(|it| it.role == Role::Moving);
            // A snapshot does not hold a neighbour's passing state either.
            (names.any(is_moving) || every.table.name == "arp").then(|| every.table.name.clone())
        };
        let follows_flows = assertions.iter().any(|it| matches!(it.demand, Demand::Flow(..)));
        let mut shelf = Shelf::open(&self.sources, visible.clone(), Moment::Latest).await?;
        let own_part = |map: Topology| match visible.is_part() {
            false => map,
            true => map.only(|node| visible.rows_of(node).next().is_some()),
        };
        shelf.topology = linesman_investigate::maps::load(&self.store).ok().flatten().map(own_part);
        let as_they_are = assertions.iter().filter_map(moving).collect();
        shelf.renewing = Some(Renewing { request: request.clone(), only, follows_flows, as_they_are });
        Ok(shelf)
    }
}

/// A flow speaks for the whole inventory, so someone who sees a part of it can judge only tables and configurations.
pub(crate) fn is_within(assertion: &Assertion, visible: &Inventory) -> bool {
    match &assertion.demand {
        Demand::Flow(..) => false,
        Demand::Every(linesman_core::assertion::Every { devices, .. })
        | Demand::Config(linesman_core::assertion::ConfigLine { devices, .. }) => visible.select(devices).is_ok(),
        Demand::Audit(_) => true,
    }
}
