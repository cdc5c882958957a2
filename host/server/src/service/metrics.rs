//! What `/metrics` tells Prometheus.

use std::sync::atomic::AtomicI64;
use std::time::Duration;

use axum::http::Method;
use linesman_core::assertion::Standing;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::{Owner, Problem};

type Labels = Vec<(&'static str, String)>;

pub(crate) struct Metrics {
    requests: Family<Labels, Counter>,
    latency: Histogram,
    pub cases_ended: Family<Labels, Counter>,
    pub reloads: Family<Labels, Counter>,
}

impl Metrics {
    pub fn new() -> Self {
        let latency = Histogram::new(exponential_buckets(0.001, 4.0, 8));
        Self { requests: Family::default(), latency, cases_ended: Family::default(), reloads: Family::default() }
    }

    pub fn count_request(&self, route: &str, method: &Method, status: u16, took: Duration) {
        let labels = vec![("route", route.to_owned()), ("method", method.to_string()), ("status", status.to_string())];
        self.requests.get_or_create(&labels).inc();
        self.latency.observe(took.as_secs_f64());
    }

    pub fn text(&self, owner: &Owner) -> Result<String, Problem> {
        let mut registry = Registry::with_prefix("linesman");
        registry.register("http_requests", "Requests answered", self.requests.clone());
        registry.register("http_request_seconds", "Time to the start of an answer", self.latency.clone());
        registry.register("cases_ended", "Cases that ended, by verdict", self.cases_ended.clone());
        registry.register("reloads", "Reloads, by result", self.reloads.clone());
        let (backlog, limits) = (owner.alerts.backlog()?, owner.access.limits_in_use());
        let sessions = limits.first().and_then(|site| site.sessions);
        let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks();
        for (name, help, value) in [
            ("cases_running", "Cases at work or waiting for their turn", owner.scheduler.count() as i64),
            ("alert_groups_waiting", "Groups of alerts with no report yet", backlog.groups as i64),
            ("messages_pending", "Messages not yet delivered", backlog.messages as i64),
            ("device_sessions", "Connections to devices", sessions.map_or(0, |load| load.used as i64)),
            ("device_sessions_waiting", "Checks that wait for one", sessions.map_or(0, |load| load.waiting as i64)),
            ("evidence_records", "Records in the log", owner.store.record_count()? as i64),
            ("evidence_body_bytes", "What their bodies take", owner.store.body_bytes()? as i64),
            ("disk_full", "1 while a full disk stops device traffic", owner.store.room().is_err().into()),
            ("stopped", "1 while the stop switch is on", owner.access.reader().halted().is_some().into()),
            ("tasks", "Tasks of the runtime", tasks as i64),
        ] {
            let gauge = Gauge::<i64, AtomicI64>::default();
            gauge.set(value);
            registry.register(name, help, gauge);
        }
        let asserted = crate::locked(&owner.asserted).clone();
        let (results, single) = (Family::<Labels, Gauge>::default(), |value: i64| {
            let gauge = Gauge::<i64, AtomicI64>::default();
            gauge.set(value);
            gauge
        });
        registry.register(
            "assertions_error",
            "1 if the latest check could not be made",
            single(asserted.is_err().into()),
        );
        for checked in asserted.iter().flatten() {
            registry.register(
                "assertions_checked_seconds",
                "When they were last checked",
                single(checked.checked_at.as_second()),
            );
            for (judgement, result) in checked
                .items
                .iter()
                .flat_map(|it| [Standing::Pass, Standing::Fail, Standing::Unknown].map(|result| (it, result)))
            {
                // The encoder escapes nothing.
                let name = judgement.name.replace('\\', "\\\\").replace('"', "\\\"");
                results
                    .get_or_create(&vec![("name", name), ("result", result.to_string())])
                    .set((judgement.result == result).into());
            }
        }
        registry.register("assertion", "1 for the result that each assertion has", results);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).map_err(Problem::internal)?;
        Ok(text)
    }
}
