//! A site's alerts: setting them up, and reading them.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use linesman_access::StopSwitch;
use linesman_core::{AlertId, CaseId, Redact};
use linesman_investigate::{Cases, maps};
use linesman_site::Site;
use linesman_store::{Store, number_key};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::atlas::Atlas;
use crate::book::{ALERTS, BY_CASE, Book, case_prefix, live_groups, number_in};
use crate::group::Stage;
use crate::{Alert, AlertError, Outbox, State, Status};

/// A large map takes long to read, and a storm would read it for each alert.
const MAP_IS_FRESH: Duration = Duration::from_secs(30);

pub struct Setup {
    pub site: Arc<Site>,
    pub store: Store,
    pub cases: Cases,
    /// Where people reach the console, for links in messages.
    pub console: Option<Url>,
    /// Takes the secrets out of outside text.
    pub redact: Redact,
}

#[derive(Clone)]
pub struct Alerts(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub site: Arc<Site>,
    pub store: Store,
    pub cases: Cases,
    pub outbox: Outbox,
    pub redact: Redact,
    atlas: Mutex<Option<(Instant, Arc<Atlas>)>>,
}

/// Which alerts to list. All that is given must hold.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct AlertFilter {
    pub case: Option<CaseId>,
    pub device: Option<String>,
    pub status: Option<Status>,
    pub state: Option<State>,
}

/// What is still to be done.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Backlog {
    /// Groups whose case has yet to give its report.
    pub groups: usize,
    pub messages: usize,
}

impl Alerts {
    pub fn new(Setup { site, store, cases, console, redact }: Setup) -> Self {
        let outbox = Outbox::new(site.clone(), store.clone(), console);
        Self(Arc::new(Shared { site, store, cases, outbox, redact, atlas: Mutex::default() }))
    }

    pub fn outbox(&self) -> &Outbox {
        &self.0.outbox
    }

    pub fn get(&self, id: AlertId) -> Result<Option<Alert>, AlertError> {
        Ok(self.0.store.load(ALERTS, &number_key(id.0))?.map(|filed| filed.alert))
    }

    /// Newest first: at most `limit` that are older than `before`, and that the caller may see.
    pub fn list(
        &self,
        filter: &AlertFilter,
        (before, limit): (Option<AlertId>, usize),
        is_visible: impl Fn(&Alert) -> bool,
    ) -> Result<Vec<Alert>, AlertError> {
        let node = filter.device.as_deref().map(|name| self.0.site.inventory.get(name).map_or(name, |row| row.node()));
        let is_wanted = |alert: &Alert| {
            node.is_none_or(|node| alert.device.as_ref().is_some_and(|its| its.eq_ignore_ascii_case(node)))
                && filter.status.is_none_or(|status| status == alert.status)
                && filter.state.is_none_or(|state| state == alert.state)
                && is_visible(alert)
        };
        let (store, mut found) = (&self.0.store, Vec::new());
        let mut take = |alert: Option<Alert>| {
            found.extend(alert.filter(is_wanted));
            Ok::<_, AlertError>(found.len() < limit)
        };
        let before = before.map(|id| number_key(id.0));
        match filter.case.map(case_prefix) {
            Some(prefix) => {
                let before = before.map(|key| prefix.clone() + &key);
                store.walk((BY_CASE, &prefix), before, true, |key, ()| take(self.get(AlertId(number_in(key)))?))?;
            }
            None => store.walk((ALERTS, ""), before, true, |_, filed| take(Some(filed.alert)))?,
        }
        Ok(found)
    }

    pub fn backlog(&self) -> Result<Backlog, AlertError> {
        let groups = live_groups(&self.0.store)?.into_values().filter(|it| !matches!(it.stage, Stage::Reported(_)));
        Ok(Backlog { groups: groups.count(), messages: self.0.outbox.pending()? })
    }
}

impl Shared {
    pub async fn book(&self, now: Timestamp) -> Result<Book<'_>, AlertError> {
        Book::open(&self.store, &self.site.config.alerts, now).await
    }

    /// While it is, a case could only say that it checked nothing.
    pub fn is_stopped(&self) -> bool {
        StopSwitch::of(&self.site.dir).engaged().is_some()
    }

    /// Alerts do without a map that cannot be read.
    pub fn atlas(&self) -> Arc<Atlas> {
        let mut cached = self.atlas.lock().unwrap_or_else(PoisonError::into_inner);
        cached.take_if(|(read_at, _)| read_at.elapsed() > MAP_IS_FRESH);
        let read = || {
            let map = maps::load(&self.store).inspect_err(|error| tracing::warn!("{error}")).ok().flatten();
            (Instant::now(), Arc::new(Atlas::new(self.site.inventory.clone(), map)))
        };
        cached.get_or_insert_with(read).1.clone()
    }
}
