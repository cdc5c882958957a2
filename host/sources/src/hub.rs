//! A site's sources, and the way of a query: route, intent, source, redaction, record.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use jiff::SignedDuration;
use linesman_access::{Access, Reader};
use linesman_core::source::DEVICE;
use linesman_core::text::{one_line, shorten};
use linesman_core::{
    Check, CitedRow, Collection, Coverage, Device, EvidenceId, Halt, Inventory, Network, Operation, Outcome,
    PlatformFacts, Query, Redact, Redacted, Request, Route, Row, StateKind, Topic, Window,
};
use linesman_site::{SecretSource, Site, config};
use linesman_store::{Entry, Header, RecordKind, Store};
use secrecy::SecretString;

use crate::answer::{Failure, Sheet};
use crate::diff::Ignored;
use crate::received::{Inbox, Medium};
use crate::{Lines, flows, intent, knowledge, lines, mcp, metrics, snapshots, snmp};

/// Each source has shorter deadlines of its own; this bounds one that pages on and on.
const LONGEST_QUERY: Duration = Duration::from_secs(300);
const HEADER_CHARS: usize = 1000;

#[derive(Clone)]
pub struct Sources(pub(crate) Arc<Hub>);

pub(crate) struct Hub {
    pub site: Arc<Site>,
    pub store: Store,
    pub access: Access,
    pub syslog: Lines,
    pub traps: Lines,
    pub flows: Arc<Inbox>,
    pub turns: snapshots::Turns,
    pub ignored: Ignored,
}

/// The devices and the sources, as one case or command uses them.
pub(crate) struct Reach {
    pub hub: Arc<Hub>,
    pub reader: Reader,
}

/// One query, as a source gets it.
pub(crate) struct Asked<'a> {
    pub hub: &'a Arc<Hub>,
    pub reader: &'a Reader,
    pub query: &'a Query,
    pub device: Option<&'a Device>,
    pub window: Window,
    pub request: &'a Request,
    pub redact: Redact,
}

impl Sources {
    pub fn new(site: Arc<Site>, store: Store, access: Access) -> Self {
        let [syslog, traps] = [Medium::Syslog, Medium::Traps].map(|medium| Lines::of(&site.dir, medium));
        let flows = Inbox::of(&site.dir, Medium::Flows);
        let ignored = Ignored::new(site.config.sources.snapshots.as_ref().map_or(&[], |settings| &settings.ignore));
        Self(Arc::new(Hub { site, store, access, syslog, traps, flows, ignored, turns: snapshots::Turns::default() }))
    }

    pub fn network(&self) -> Arc<dyn Network> {
        Arc::new(self.reach())
    }

    pub fn syslog(&self) -> &Lines {
        &self.0.syslog
    }

    pub fn traps(&self) -> &Lines {
        &self.0.traps
    }

    /// A query outside any case. Returns what each source said, until one answered.
    pub async fn query(&self, query: &Query, request: &Request) -> Result<Vec<Collection>, Halt> {
        use linesman_core::Sources as _;
        let (reach, mut answers) = (self.reach(), Vec::<Collection>::new());
        for route in reach.routes(query) {
            let operation =
                if query.about == Topic::Logs { "logs" } else { query.name.as_deref().unwrap_or("interfaces") };
            let answer = match query.device.as_deref().filter(|_| route.source == DEVICE) {
                Some(device) => {
                    let reason = format!("{} (asked of the device: {})", request.reason, route.why);
                    reach.collect(device, &Operation::new(operation), &Request { reason, ..request.clone() }).await?
                }
                None => reach.ask(&route, query, request).await?,
            };
            let is_answered = answer.checks.iter().any(|check| check.outcome.succeeded());
            answers.push(answer);
            if is_answered {
                break;
            }
        }
        Ok(answers)
    }

    pub(crate) fn reach(&self) -> Reach {
        Reach { hub: self.0.clone(), reader: self.0.access.reader() }
    }
}

impl Hub {
    pub fn settings(&self) -> &config::Sources {
        &self.site.config.sources
    }

    /// A row by its own name, or the first of a node's.
    pub fn device<'a>(&'a self, name: &str) -> Option<&'a Device> {
        let inventory = &self.site.inventory;
        inventory.get(name).or_else(|| inventory.devices().iter().find(|row| row.node().eq_ignore_ascii_case(name)))
    }

    /// From then on it is hidden wherever it turns up.
    pub async fn secret(&self, source: &SecretSource) -> Result<SecretString, Failure> {
        let source = source.clone();
        let secret = tokio::task::spawn_blocking(move || source.read_line()).await?.map_err(Failure::refused)?;
        self.access.credentials().remember(&secret);
        Ok(secret)
    }
}

impl Reach {
    pub async fn asked<'a>(&'a self, query: &'a Query, request: &'a Request) -> Result<Asked<'a>, Halt> {
        let device = query.device.as_deref().map(|name| self.hub.site.inventory.row_or_node(name)).transpose()?;
        let usual = SignedDuration::from_hours(if query.about == Topic::Changes { 24 } else { 1 });
        let window = query.window.unwrap_or_else(|| Window::last(usual));
        let redact = self.reader.redactor(device).await;
        Ok(Asked { hub: &self.hub, reader: &self.reader, query, device, window, request, redact })
    }
}

impl<'a> Asked<'a> {
    pub fn sheet(&self, state: StateKind) -> Sheet {
        Sheet::new(state, self.redact.clone())
    }

    pub fn device(&self) -> Result<&'a Device, Failure> {
        self.device.ok_or_else(|| Failure::refused(format!("a query about {} needs a device", self.query.about)))
    }

    pub fn needs(&self, source: &str) -> Result<(), Failure> {
        configured(self.hub.settings().is_configured(source).then_some(&()), source).copied()
    }

    pub fn only_arguments(&self, known: &[&str]) -> Result<(), Failure> {
        match self.query.arguments.keys().find(|name| !known.contains(&name.as_str())) {
            Some(name) => {
                let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
                Err(Failure::refused(format!("there is no argument {:?}; this takes {known}", shorten(name, 40))))
            }
            None => Ok(()),
        }
    }

    /// Makes it durable that something is about to leave the box. If that cannot be written, nothing may.
    pub async fn announce(&self, plan: &str) -> Result<(), Failure> {
        let device = self.device.map(|device| device.name.clone());
        let header = Header { device, ..Header::now(RecordKind::Intent, "host", self.request) };
        self.hub.store.append_one(Entry::of_text(header, self.redact.apply(plan))).await?;
        Ok(())
    }

    async fn answer(&self, source: &str) -> Result<Sheet, Failure> {
        let known = config::Sources::of_topic(self.query.about);
        if !known.contains(&source) {
            return Err(Failure::refused(format!("for {}, the sources are {}", self.query.about, known.join(", "))));
        }
        match (source, self.query.about) {
            ("syslog", _) => lines::answer(self, &self.hub.syslog).await,
            ("traps", _) => lines::answer(self, &self.hub.traps).await,
            ("flows", _) => flows::answer(self).await,
            ("prometheus", _) => metrics::answer(self).await,
            ("snmp", _) => snmp::answer(self).await,
            ("git", Topic::Changes) => intent::archive::changes(self).await,
            (_, Topic::Intent) => intent::answer(self, source).await,
            ("snapshots", _) => snapshots::answer(self).await,
            ("knowledge", _) => knowledge::answer(self).await,
            ("mcp", _) => mcp::answer(self).await,
            _ => Err(Failure::refused("asking the device needs its name")),
        }
    }

    async fn record(
        &self,
        route: &Route,
        answer: Result<Sheet, Failure>,
        started: Instant,
    ) -> Result<Collection, Halt> {
        let clean = |text: &str| one_line(&shorten(&self.redact.part(text), HEADER_CHARS)).into_owned();
        let (outcome, detail, sheet) = match answer {
            Ok(sheet) => {
                let outcome = if sheet.text.is_empty() { Outcome::Empty } else { Outcome::Data };
                (outcome, Some(sheet.shortfalls.join("; ")).filter(|all| !all.is_empty()), sheet)
            }
            Err(Failure { outcome, detail }) => (outcome, Some(detail), self.sheet(StateKind::Historical)),
        };
        let command = clean(&Query { window: Some(self.window), ..self.query.clone() }.to_string());
        let why = format!("asked of {}: {}", route.source, route.why);
        let notes: Vec<String> = [&why].into_iter().chain(&sheet.notes).map(|note| clean(note)).collect();
        let now = Header::now(RecordKind::Query, &clean(&route.source), self.request);
        let header = Header {
            device: self.device.map(|device| device.name.clone()),
            command: Some(command),
            outcome: Some(outcome),
            detail: detail.as_deref().map(clean),
            notes,
            observed_at: sheet.observed_at.unwrap_or(now.collected_at),
            state: sheet.state,
            configuration: sheet.is_configuration,
            derived_from: sheet.derived_from,
            ..now
        };
        let entry = Entry { header: header.clone(), raw: sheet.raw, text: Redacted::composed(sheet.text.clone()) };
        let evidence: EvidenceId =
            self.hub.store.append_one(entry).await.map_err(|error| Halt::Log(error.to_string()))?;
        let coverage = match header.detail.clone() {
            Some(why) if outcome.succeeded() => Coverage::Partial(why),
            Some(why) => Coverage::Failed(why),
            None => Coverage::Complete,
        };
        let check =
            Check { elapsed_ms: started.elapsed().as_millis() as u64, ..header.into_check(evidence, sheet.text) };
        Ok(Collection {
            operation: Operation::new(self.query.about.as_str()),
            rows: sheet.rows.into_iter().map(|row| CitedRow { evidence, row }).collect(),
            device: check.device.clone(),
            checks: vec![check],
            coverage,
        })
    }
}

/// The section of a source, or the gap that its absence is.
pub(crate) fn configured<'a, T>(section: Option<&'a T>, name: &str) -> Result<&'a T, Failure> {
    section.ok_or_else(|| Failure::refused(format!("not configured; add [sources.{name}] to site.toml")))
}

#[async_trait]
impl linesman_core::Sources for Reach {
    fn menu(&self) -> Vec<String> {
        self.hub.menu()
    }

    fn has(&self, topic: Topic, device: Option<&str>) -> bool {
        self.hub.has(topic, device.and_then(|name| self.hub.device(name)))
    }

    fn routes(&self, query: &Query) -> Vec<Route> {
        self.hub.routes(query)
    }

    async fn ask(&self, route: &Route, query: &Query, request: &Request) -> Result<Collection, Halt> {
        let (started, asked) = (Instant::now(), self.asked(query, request).await?);
        let deadline = request.time_left.unwrap_or(LONGEST_QUERY).min(LONGEST_QUERY);
        let late = |_| Err(Failure::new(Outcome::Timeout, format!("no whole answer within {} s", deadline.as_secs())));
        let answer = tokio::time::timeout(deadline, Box::pin(asked.answer(&route.source))).await.unwrap_or_else(late);
        asked.record(route, answer, started).await
    }

    fn log_rows(&self, text: &str) -> Vec<Row> {
        lines::events::rows(text)
    }
}

#[async_trait]
impl Network for Reach {
    fn inventory(&self) -> &Arc<Inventory> {
        self.reader.inventory()
    }

    async fn platform(&self, device: &str) -> Result<Arc<PlatformFacts>, Halt> {
        self.reader.platform(device).await
    }

    async fn run(&self, device: &str, command: &str, request: &Request) -> Result<Check, Halt> {
        self.reader.run(device, command, request).await
    }

    async fn collect(&self, device: &str, operation: &Operation, request: &Request) -> Result<Collection, Halt> {
        self.reader.collect(device, operation, request).await
    }

    fn sources(&self) -> Option<&dyn linesman_core::Sources> {
        Some(self)
    }
}
