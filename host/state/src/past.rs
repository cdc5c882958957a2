//! Plain questions and the map, answered from snapshots. No case is opened.

use std::sync::Arc;

use jiff::{Timestamp, Zoned};
use linesman_core::table::{Role, column, kept_operations};
use linesman_core::{Inventory, Request, Verdict, Window};
use linesman_playbooks::assertions;
use linesman_playbooks::plain::{Findings, Plain};
use linesman_playbooks::topology::{self, Topology};
use linesman_sources::Moment;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::shelf::Shelf;
use crate::{State, StateError};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Past<T> {
    pub verdict: Verdict,
    /// What the same question gives as the result of a case.
    pub result: T,
    /// The answer in words.
    pub answer: Option<String>,
    pub notes: Vec<String>,
    /// When the oldest and the newest of the tables were last found to hold.
    pub seen: [Timestamp; 2],
}

impl State {
    /// A baseline's name, or else a time.
    pub(crate) async fn shelf_at(&self, at: &str, visible: Arc<Inventory>) -> Result<Shelf, StateError> {
        let moment = match (self.sources.baseline(at)?, Window::between(at, None, &Zoned::now())) {
            (Ok(baseline), _) => Moment::Baseline(baseline),
            _ if at.eq_ignore_ascii_case("now") || at.eq_ignore_ascii_case("latest") => Moment::Latest,
            (_, Ok(window)) => Moment::Time(window.since),
            (Err(unknown), Err(_)) => {
                let forms = "such as 2h or 2026-03-01T09:00";
                return Err(StateError::Invalid(format!("{at:?} is no time in the past, {forms}; and {unknown}")));
            }
        };
        Ok(Shelf::open(&self.sources, visible, moment).await?)
    }

    /// With no `at`, the devices are read now.
    pub async fn ask(
        &self,
        plain: &Plain,
        at: Option<&str>,
        visible: Arc<Inventory>,
        request: &Request,
    ) -> Result<Past<Findings>, StateError> {
        plain.check(&visible).map_err(StateError::Invalid)?;
        let mut shelf = match at {
            Some(at) => {
                is_kept(plain).map_err(StateError::Invalid)?;
                self.shelf_at(at, visible).await?
            }
            None => self.live_shelf(visible, &[], None, request).await?,
        };
        if let (Some(renewing), Plain::Collect { operation, .. }) = (&mut shelf.renewing, plain) {
            renewing.as_they_are.push(operation.name.clone());
        }
        let (diagnosis, result) = plain.answer(&shelf, &assertions::settings()).await;
        let seen = match at {
            Some(at) => shelf.seen().ok_or_else(|| none_at(at))?,
            None => [Timestamp::now(); 2],
        };
        let mut notes = Vec::from_iter(diagnosis.gaps.into_iter().map(|gap| gap.summary));
        let answer = diagnosis.answer.or_else(|| (!notes.is_empty()).then(|| notes.remove(0)));
        Ok(Past { verdict: diagnosis.verdict, result, answer, notes, seen })
    }

    /// Stores the map that the latest snapshots show.
    pub async fn renew_map(&self) -> Result<(), StateError> {
        let shelf = Shelf::open(&self.sources, self.site.inventory.clone(), Moment::Latest).await?;
        let selectors = self.site.config.sources.snapshots.as_ref().map_or(&[][..], |it| &it.devices);
        let stored = linesman_investigate::maps::discover_on(&self.store, &shelf, selectors, |_| {}).await;
        stored.map(drop).map_err(|error| StateError::Invalid(error.to_string()))
    }

    pub async fn map_at(&self, at: &str) -> Result<Topology, StateError> {
        let inventory = &self.site.inventory;
        let (shelf, mut devices) = (self.shelf_at(at, inventory.clone()).await?, Vec::new());
        for row in inventory.devices().iter().filter(|row| inventory.rows_of(row.node()).next() == Some(row)) {
            devices.push(topology::survey(&shelf, row.node(), None).await);
        }
        let [_, newest] = shelf.seen().ok_or_else(|| none_at(at))?;
        devices.iter_mut().filter_map(|device| device.read_at.as_mut()).for_each(|read_at| *read_at = newest);
        Ok(Topology { discovered_at: newest, ..Topology::assemble(inventory, devices) })
    }
}

fn none_at(at: &str) -> StateError {
    StateError::Invalid(format!(
        "no snapshot at {at:?} holds what this needs; `linesman baseline take NAME` stores the present"
    ))
}

fn is_kept(plain: &Plain) -> Result<(), String> {
    let Plain::Collect { operation, selection, .. } = plain else { return Ok(()) };
    if !kept_operations().contains(&operation.name.as_str()) {
        return Err(format!("snapshots do not hold `{}`; they hold {}", operation.name, kept_operations().join(", ")));
    }
    let conditions = selection.parse(&operation.name)?;
    let mut names = conditions.iter().flat_map(|it| it.columns()).chain(selection.named_columns());
    match names.find(|name| column(&operation.name, name).is_some_and(|it| it.role == Role::Moving)) {
        Some(name) => Err(format!("`{name}` is a timer or a counter, which snapshots do not hold")),
        None => Ok(()),
    }
}
