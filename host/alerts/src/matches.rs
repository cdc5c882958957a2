//! Log lines and traps that call for an alert, until they are raised as alerts.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use linesman_site::Site;
use linesman_site::config::{Priority, Sources, TrapKind};
use tokio::sync::Notify;

use crate::incoming::{Incoming, Posting, from_syslog, of_line};
use crate::{Source, Status};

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
        from_syslog(&site.config.alerts.syslog, &site.inventory, node, line)
            .into_iter()
            .for_each(|alert| self.add(alert));
    }

    /// `subject` is the label and the name of the interface or the neighbour.
    pub fn offer_trap(
        &self,
        site: &Site,
        (node, line): (&str, &str),
        (kind, is_recovery): (TrapKind, bool),
        subject: Option<(&str, String)>,
    ) {
        let Some(settings) = site.config.sources.traps.as_ref().filter(|it| it.alerts.contains(&kind)) else { return };
        let status = if is_recovery { Status::Resolved } else { Status::Firing };
        let (name, status) = match kind {
            TrapKind::Link => ("LinkDown", status),
            TrapKind::Bgp => ("BGPSessionDown", status),
            TrapKind::Restart => ("DeviceRestarted", Status::Event),
        };
        if site.inventory.rows_of(node).any(|row| Sources::holds(&settings.alert_devices, row)) {
            let labels = subject.map(|(label, value)| (label.to_owned(), value)).into_iter().collect();
            self.add(of_line((name, status, Priority::Normal), labels, node, line));
        }
    }

    fn add(&self, alert: Incoming) {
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
    pub async fn take(&self, source: Source) -> Posting {
        loop {
            let alerts = std::mem::take(&mut *self.waiting()).alerts;
            if !alerts.is_empty() {
                return Posting::of_lines(source, alerts);
            }
            self.arrived.notified().await;
        }
    }

    fn waiting(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
