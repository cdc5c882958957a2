//! The stored alerts and groups, and one change to them, which is written whole or not at all.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use jiff::Timestamp;
use linesman_core::{AlertId, CaseId};
use linesman_site::config;
use linesman_store::{Batch, Origin, Sealed, Store, Table, number_key as key};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, MutexGuard};

use crate::group::{Group, has_passed};
use crate::{Alert, AlertError, State, Status};

pub(crate) const ALERTS: Table<Filed, Sealed> = Table::new("alerts", 1);
/// Indexes, in which a key ends with an alert's number. They are sealed so that they go when it is erased.
pub(crate) const BY_CASE: Table<(), Sealed> = Table::new("alerts-by-case", 1);
const BY_SERIES: Table<(), Sealed> = Table::new("alerts-by-series", 1);
const HELD: Table<String, Sealed> = Table::new("alerts-held", 1);
const GROUPS: Table<Group, Sealed> = Table::new("alert-groups", 1);
const RESTING_GROUPS: Table<Group, Sealed> = Table::new("alert-groups-at-rest", 1);
const TALLY: Table<Tally> = Table::new("alert-tally", 1);

/// A delivery can be late by this many occurrences of one problem and still be known for a duplicate.
const OCCURRENCES: usize = 16;
const MOST_CASES_OF_A_STORM: usize = 3;
const STORM_SPAN: Duration = Duration::from_secs(60);

/// For the process, since a reload leaves two owners on one store for a moment.
static TURN: Mutex<()> = Mutex::const_new(());

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Filed {
    pub series: String,
    pub group: Option<u64>,
    pub alert: Alert,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Tally {
    alerts: u64,
    groups: u64,
    /// When the latest alerts joined a group: as many as make a storm.
    arrivals: VecDeque<Timestamp>,
    storm_at: Option<Timestamp>,
}

/// One is open at a time.
pub(crate) struct Book<'a> {
    store: &'a Store,
    settings: &'a config::Alerts,
    pub now: Timestamp,
    pub groups: BTreeMap<u64, Group>,
    tally: Tally,
    as_stored: (BTreeMap<u64, Group>, Tally),
    changed: BTreeMap<AlertId, Filed>,
    _turn: MutexGuard<'static, ()>,
}

pub(crate) fn live_groups(store: &Store) -> Result<BTreeMap<u64, Group>, AlertError> {
    Ok(store.values(GROUPS, "")?.into_iter().map(|group| (group.number, group)).collect())
}

impl<'a> Book<'a> {
    pub async fn open(store: &'a Store, settings: &'a config::Alerts, now: Timestamp) -> Result<Self, AlertError> {
        let _turn = TURN.lock().await;
        let (groups, tally) = (live_groups(store)?, store.load(TALLY, "")?.unwrap_or_default());
        let as_stored = (groups.clone(), tally.clone());
        Ok(Self { store, settings, now, groups, tally, as_stored, changed: BTreeMap::new(), _turn })
    }

    pub fn next_id(&mut self) -> AlertId {
        self.tally.alerts += 1;
        AlertId(self.tally.alerts)
    }

    /// Absent once it is too old to keep.
    pub fn get(&self, id: AlertId) -> Result<Option<Filed>, AlertError> {
        self.changed.get(&id).map_or_else(|| Ok(self.store.load(ALERTS, &key(id.0))?), |filed| Ok(Some(filed.clone())))
    }

    pub fn put(&mut self, filed: Filed) {
        self.changed.insert(filed.alert.id, filed);
    }

    pub fn alerts_of(&self, group: &Group) -> Result<Vec<Filed>, AlertError> {
        group.alerts.iter().filter_map(|id| self.get(*id).transpose()).collect()
    }

    /// The latest stored alerts of a series, oldest first.
    pub fn occurrences(&self, series: &str) -> Result<Vec<AlertId>, AlertError> {
        let latest = self.store.page(BY_SERIES, &format!("{series}/"), None, true, OCCURRENCES)?;
        Ok(latest.iter().rev().map(|(key, _)| AlertId(number_in(key))).collect())
    }

    /// The alerts that fire within a maintenance window, by node.
    pub fn held(&self) -> Result<BTreeMap<String, Vec<AlertId>>, AlertError> {
        let mut held = BTreeMap::<String, Vec<AlertId>>::new();
        for (key, node) in self.store.scan(HELD, "")? {
            held.entry(node).or_default().push(AlertId(number_in(&key)));
        }
        Ok(held)
    }

    /// Wakes it if it is at rest.
    pub fn group(&mut self, number: u64) -> Result<Option<&mut Group>, AlertError> {
        Ok(match self.groups.entry(number) {
            Entry::Occupied(live) => Some(live.into_mut()),
            Entry::Vacant(place) => self.store.load(RESTING_GROUPS, &key(number))?.map(|group| place.insert(group)),
        })
    }

    /// Puts an alert in the group of its device or of one that is `near` it, or else in a new group.
    pub fn join(&mut self, mut filed: Filed, near: &BTreeSet<&str>) -> Result<(), AlertError> {
        let own = |group: &Group| match &filed.alert.device {
            Some(node) => group.nodes.contains(node),
            None => group.nodes.is_empty(),
        };
        let is_related = |group: &&Group| own(group) || group.nodes.iter().any(|node| near.contains(node.as_str()));
        let mut related: Vec<&Group> = self.open_groups().filter(is_related).collect();
        related.sort_by_key(|group| (!own(group), group.is_gathering()));
        let bridged = related.iter().skip(1).filter(|group| group.is_gathering()).map(|group| group.number).collect();
        let number = related.first().map(|group| group.number).unwrap_or_else(|| {
            self.tally.groups += 1;
            self.tally.groups
        });
        let group = self.groups.entry(number).or_insert_with(|| Group::new(number, self.now));
        group.add(&filed.alert, self.now);
        (filed.group, filed.alert.case, filed.alert.state) = (Some(number), group.case, State::Grouped);
        filed.alert.unexamined = group.case.is_some();
        self.put(filed);
        self.count_arrival();
        self.merge(bridged, number)?;
        self.contain_storm()
    }

    fn open_groups(&self) -> impl Iterator<Item = &Group> {
        self.groups.values().filter(|group| group.takes_alerts(self.settings.window, self.now))
    }

    fn count_arrival(&mut self) {
        let arrivals = &mut self.tally.arrivals;
        arrivals.push_back(self.now);
        while arrivals.len() > self.settings.storm
            || arrivals.front().is_some_and(|at| has_passed(STORM_SPAN, *at, self.now))
        {
            arrivals.pop_front();
        }
        if arrivals.len() == self.settings.storm {
            self.tally.storm_at = Some(self.now);
        }
    }

    /// In a storm the third group takes whatever would make a fourth, since no map shows every way to share a failure.
    fn contain_storm(&mut self) -> Result<(), AlertError> {
        let is_on = self.tally.storm_at.is_some_and(|at| !has_passed(self.settings.window, at, self.now));
        let open: Vec<&Group> = self.open_groups().filter(|_| is_on).collect();
        let storm = open.iter().find(|group| group.is_storm).map(|group| group.number);
        let mut gathering: Vec<u64> = open.iter().filter(|it| it.is_gathering()).map(|it| it.number).collect();
        if open.len() > MOST_CASES_OF_A_STORM {
            self.pool(gathering, storm)
        } else if open.len() == MOST_CASES_OF_A_STORM && storm.is_none() {
            self.pool(gathering.pop().into_iter().collect(), None)
        } else {
            Ok(())
        }
    }

    /// Leaves one group to wait for room in the queue.
    pub fn pool_gathering(&mut self) -> Result<(), AlertError> {
        let gathering: Vec<u64> = self.open_groups().filter(|it| it.is_gathering()).map(|it| it.number).collect();
        if gathering.len() > 1 { self.pool(gathering, None) } else { Ok(()) }
    }

    fn pool(&mut self, mut numbers: Vec<u64>, into: Option<u64>) -> Result<(), AlertError> {
        let Some(into) = into.or(numbers.first().copied()) else { return Ok(()) };
        numbers.retain(|number| *number != into);
        self.groups.entry(into).and_modify(|group| group.is_storm = true);
        self.merge(numbers, into)
    }

    fn merge(&mut self, numbers: Vec<u64>, into: u64) -> Result<(), AlertError> {
        for number in numbers {
            let Some(merged) = self.groups.remove(&number) else { continue };
            for mut filed in self.alerts_of(&merged)? {
                if let Some(group) = self.groups.get_mut(&into) {
                    group.add(&filed.alert, merged.last_at);
                    group.first_at = group.first_at.min(merged.first_at);
                    group.is_storm |= merged.is_storm;
                    (filed.group, filed.alert.case) = (Some(into), group.case);
                    filed.alert.unexamined = group.case.is_some();
                }
                self.put(filed);
            }
        }
        Ok(())
    }

    /// Makes every change so far durable.
    pub async fn save(&mut self) -> Result<(), AlertError> {
        let window = self.settings.window;
        let resting: Vec<_> = self.groups.extract_if(.., |_, group| group.is_at_rest(window, self.now)).collect();
        let (groups, tally) = &self.as_stored;
        if self.changed.is_empty() && resting.is_empty() && (groups, tally) == (&self.groups, &self.tally) {
            return Ok(());
        }
        let origin_of = |group: &Group| Vec::from_iter(group.case.map(Origin::Case));
        let mut batch = Batch::default().put(TALLY, "", &self.tally);
        for number in groups.keys().filter(|number| !self.groups.contains_key(number)) {
            batch = batch.remove(GROUPS, &key(*number));
        }
        for (number, group) in self.groups.iter().filter(|(number, group)| groups.get(number) != Some(group)) {
            batch = batch.seal(GROUPS, &key(*number), group, &origin_of(group)).remove(RESTING_GROUPS, &key(*number));
        }
        for (number, group) in resting.iter().filter(|(_, group)| !group.firing.is_empty()) {
            batch = batch.seal(RESTING_GROUPS, &key(*number), group, &origin_of(group));
        }
        for filed in self.changed.values() {
            let Alert { id, state, status, device, evidence, case, .. } = &filed.alert;
            let delivery = Vec::from_iter(evidence.map(Origin::Record));
            batch = batch.seal(ALERTS, &key(id.0), filed, &delivery);
            batch = index_keys(filed).fold(batch, |batch, (table, key)| batch.seal(table, &key, &(), &delivery));
            if let Some((delivery, case)) = evidence.zip(*case) {
                batch = batch.derive(delivery, case);
            }
            batch = match (state, status, device) {
                (State::Maintenance, Status::Firing, Some(node)) => batch.seal(HELD, &key(id.0), node, &delivery),
                _ => batch.remove(HELD, &key(id.0)),
            };
        }
        self.store.commit(batch).await?;
        self.changed.clear();
        self.as_stored = (self.groups.clone(), self.tally.clone());
        Ok(())
    }

    /// Removes some of what nobody has spoken of for `keep`, and says whether more may be left.
    pub async fn prune(&self) -> Result<bool, AlertError> {
        const AT_ONCE: usize = 500;
        let is_old = |at: Timestamp| self.now > at && has_passed(self.settings.keep, at, self.now);
        let (mut alerts, mut groups) = (Vec::new(), Vec::new());
        self.store.walk((ALERTS, ""), None, false, |_, filed| {
            let goes_on = is_old(filed.alert.received_at);
            if is_old(filed.alert.last_seen_at) && filed.group.is_none_or(|it| !self.groups.contains_key(&it)) {
                alerts.push(filed);
            }
            Ok::<_, AlertError>(goes_on && alerts.len() < AT_ONCE)
        })?;
        self.store.walk((RESTING_GROUPS, ""), None, false, |_, group| {
            if is_old(group.last_at) && self.alerts_of(&group)?.is_empty() {
                groups.push(group.number);
            }
            Ok::<_, AlertError>(is_old(group.first_at))
        })?;
        let mut batch = groups.iter().fold(Batch::default(), |batch, it| batch.remove(RESTING_GROUPS, &key(*it)));
        for filed in &alerts {
            batch = index_keys(filed).fold(batch, |batch, (table, key)| batch.remove(table, &key));
            batch = batch.remove(ALERTS, &key(filed.alert.id.0)).remove(HELD, &key(filed.alert.id.0));
        }
        self.store.apply(batch).await?;
        Ok(alerts.len() >= AT_ONCE)
    }
}

/// The number that ends a key.
pub(crate) fn number_in(key: &str) -> u64 {
    key.rsplit('/').next().and_then(|digits| digits.parse().ok()).unwrap_or_default()
}

pub(crate) fn case_prefix(case: CaseId) -> String {
    format!("{}/", key(case.0))
}

fn index_keys(filed: &Filed) -> impl Iterator<Item = (Table<(), Sealed>, String)> {
    let number = key(filed.alert.id.0);
    let by_case = filed.alert.case.map(|case| (BY_CASE, case_prefix(case) + &number));
    by_case.into_iter().chain([(BY_SERIES, format!("{}/{number}", filed.series))])
}
