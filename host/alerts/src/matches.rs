//! Log lines that matched a rule, until they are raised as alerts.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use linesman_site::Site;
use tokio::sync::Notify;

use crate::incoming::{Incoming, Posting, from_syslog};

/// Enough to show that it flaps. A storm then takes room for each problem, and not for each line.
const KEPT_OF_A_SERIES: usize = 16;

#[derive(Default)]
pub struct Matches {
    waiting: Mutex<Waiting>,
    arrived: Notify,
}

#[derive(Default)]
struct Waiting {
    alerts: Vec<Incoming>,
    /// How many each series has, and where its last one is.
    series: HashMap<String, (usize, usize)>,
}

impl Matches {
    pub fn offer(&self, site: &Site, node: &str, line: &str) {
        let Some(alert) = from_syslog(&site.config.alerts.syslog, &site.inventory, node, line) else { return };
        let Waiting { alerts, series } = &mut *self.waiting();
        let (count, last) = series.entry(alert.series.clone()).or_default();
        if *count == KEPT_OF_A_SERIES {
            alerts[*last] = alert;
        } else {
            (*count, *last) = (*count + 1, alerts.len());
            alerts.push(alert);
        }
        self.arrived.notify_one();
    }

    /// Waits until there is one.
    pub async fn take(&self) -> Posting {
        loop {
            let alerts = std::mem::take(&mut *self.waiting()).alerts;
            if !alerts.is_empty() {
                return Posting::of_syslog(alerts);
            }
            self.arrived.notified().await;
        }
    }

    fn waiting(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
