//! A site whose devices can tell nothing, so that its cases end at once.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use linesman_alerts::incoming::Posting;
use linesman_alerts::{Alert, AlertFilter, Alerts, Message, Receipt, Sender, Setup, Source};
use linesman_core::{CaseId, Check, Collection, Halt, Inventory, Network, Operation, PlatformFacts, Redact, Request};
use linesman_investigate::Cases;
use linesman_model::Models;
use linesman_site::{PlatformName, Site};
use linesman_store::Store;
use serde_json::{Value, json};
use tempfile::TempDir;

pub const CHANNEL: &str = "[channels.noc]\nkind = 'webhook'\nurl = 'http://127.0.0.1:1/never-dialled'\n";

struct Mute(Arc<Inventory>);

#[async_trait]
impl Network for Mute {
    fn inventory(&self) -> &Arc<Inventory> {
        &self.0
    }

    async fn platform(&self, _: &str) -> Result<Arc<PlatformFacts>, Halt> {
        Ok(Arc::default())
    }

    async fn run(&self, _: &str, _: &str, _: &Request) -> Result<Check, Halt> {
        Err(Halt::Stopped("mute".into()))
    }

    async fn collect(&self, _: &str, _: &Operation, _: &Request) -> Result<Collection, Halt> {
        Err(Halt::Stopped("mute".into()))
    }
}

/// r1 to r9 are a chain. s1 to s50 have no known link.
pub struct Desk {
    pub alerts: Alerts,
    pub cases: Cases,
    pub site: Arc<Site>,
    pub store: Store,
    pub now: Timestamp,
    pub dir: TempDir,
}

impl Desk {
    pub fn new(settings: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let names = (1..=9).map(|n| format!("r{n}")).chain((1..=50).map(|n| format!("s{n}")));
        let rows: String = names.map(|name| format!("{name},{name}.invalid,test\n")).collect();
        let links: String = (1..9).map(|n| format!("r{n},r{}\n", n + 1)).collect();
        std::fs::write(dir.path().join("inventory.csv"), format!("name,host,platform\n{rows}")).unwrap();
        std::fs::write(dir.path().join("links.csv"), format!("a_device,b_device\n{links}")).unwrap();
        Self::on(Store::open(dir.path()).unwrap(), dir, settings, Timestamp::now())
    }

    /// As after a restart, or a reload.
    pub fn reopened(self, settings: &str) -> Self {
        Self::on(self.store, self.dir, settings, self.now)
    }

    fn on(store: Store, dir: TempDir, settings: &str, now: Timestamp) -> Self {
        std::fs::write(dir.path().join("site.toml"), settings).unwrap();
        let platforms = vec![PlatformName { name: "test".into(), aliases: Vec::new() }];
        let site = Arc::new(Site::load(dir.path(), &platforms).unwrap());
        let inventory = site.inventory.clone();
        let cases = Cases::new(linesman_investigate::Setup {
            config: &site.config,
            store: store.clone(),
            models: Models::new(&site.config),
            network: Box::new(move || Arc::new(Mute(inventory.clone()))),
            redact: Redact::new(str::to_owned),
        })
        .unwrap();
        let alerts = Alerts::new(Setup {
            site: site.clone(),
            store: store.clone(),
            cases: cases.clone(),
            console: "https://linesman.example/".parse().ok(),
            redact: Redact::new(|text| text.replace("hunter2", "<redacted>")),
        });
        Self { alerts, cases, site, store, now, dir }
    }

    pub async fn take(&self, posting: Posting) -> Receipt {
        self.alerts.receive(posting, Sender { name: "token:am".into(), devices: None }, self.now).await.unwrap()
    }

    pub async fn post_as(&self, source: Source, body: Value) -> Receipt {
        self.take(Posting::parse(source, body.to_string().as_bytes()).unwrap()).await
    }

    pub async fn post(&self, alerts: impl IntoIterator<Item = Value>) -> Receipt {
        let body = json!({"version": "4", "status": "firing", "alerts": Vec::from_iter(alerts)});
        self.post_as(Source::Alertmanager, body).await
    }

    /// Lets time pass, and gives the cases that would start.
    pub async fn after(&mut self, seconds: u64) -> Vec<CaseId> {
        self.now += Duration::from_secs(seconds);
        self.alerts.advance(self.now, &[], self.site.config.alerts.cases_at_once).await.unwrap()
    }

    pub async fn work(&self, case: CaseId) {
        self.alerts.conclude(&self.cases.run(case, None).await.unwrap(), self.now).await.unwrap();
    }

    /// Lets time pass, and runs every case that is due.
    pub async fn settle(&mut self, seconds: u64) {
        let mut next = self.after(seconds).await;
        while let Some(&case) = next.first() {
            self.work(case).await;
            next = self.after(0).await;
        }
    }

    /// Oldest first.
    pub fn all(&self) -> Vec<Alert> {
        self.alerts.list(&AlertFilter::default(), (None, 9999), |_| true).unwrap().into_iter().rev().collect()
    }

    /// The number of each alert's case, or 0.
    pub fn cases_of_alerts(&self) -> Vec<u64> {
        self.all().iter().map(|alert| alert.case.map_or(0, |case| case.0)).collect()
    }

    pub fn messages(&self) -> Vec<Message> {
        self.alerts.outbox().list(None, None, 9999).unwrap().into_iter().rev().collect()
    }

    pub fn titles(&self) -> Vec<String> {
        self.messages().into_iter().map(|message| message.title).collect()
    }
}

/// As Alertmanager writes one.
pub fn firing(name: &str, instance: &str) -> Value {
    json!({"status": "firing", "labels": {"alertname": name, "instance": instance}, "annotations": {},
        "startsAt": "2026-01-05T10:00:00.123Z", "endsAt": "0001-01-01T00:00:00Z", "fingerprint": "0f1e2d3c4b5a6978"})
}

pub fn resolved(name: &str, instance: &str) -> Value {
    with(with(firing(name, instance), "status", "resolved"), "endsAt", "2026-01-05T10:07:00Z")
}

pub fn with(mut alert: Value, path: &str, value: &str) -> Value {
    *path.split('.').fold(&mut alert, |part, key| &mut part[key]) = value.into();
    alert
}
