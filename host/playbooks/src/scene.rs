//! The state of one investigation: whom it asked, what they said, and what it could not learn.

use std::collections::{BTreeSet, HashMap};

use futures::future::join_all;
use linesman_core::report::Gap;
use linesman_core::symptom::Symptom;
use linesman_core::{Coverage, Detour, Halt, Operation, Outcome};

use crate::cause::Cause;
use crate::flow::Passage;
use crate::map::{Map, Side};
use crate::reading::{Fact, Reading};
use crate::tables::Tables;
use crate::{Bench, Freshness, Observation, Settings};

/// Reads that a probe which passes can stand in for, or that only say where to look.
const OPTIONAL: [&str; 15] = [
    "filters",
    "route_rules",
    "stack_settings",
    "bridge_ports",
    "sockets",
    "shapers",
    "neighbors",
    "connect",
    "traceroute",
    "route_lookup",
    "mac",
    "vxlan_peers",
    "tunnels",
    "ipsec",
    "mpls_labels",
];

/// Which of a node's inventory rows to ask, when it has both a routing CLI and a system shell.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Plane {
    /// The row nearest to the packets, and failing that any other.
    Forwarding,
    /// Only the row that runs the routing protocols.
    Routing,
}

/// One thing to ask of one node.
#[derive(Debug, Clone)]
pub struct Ask {
    pub node: String,
    pub operation: Operation,
    pub plane: Plane,
    pub freshness: Freshness,
}

impl Ask {
    pub fn new(node: &str, operation: Operation) -> Self {
        Self { node: node.to_owned(), operation, plane: Plane::Forwarding, freshness: Freshness::Reuse }
    }

    #[must_use]
    pub fn afresh(self) -> Self {
        Self { freshness: Freshness::Resample, ..self }
    }

    pub fn key(&self) -> String {
        format!("{} {:?} {}", self.node, self.plane, self.operation)
    }
}

/// An explanation that the evidence contradicts.
#[derive(Debug, Clone)]
pub struct RuledOut {
    pub statement: String,
    pub evidence: Vec<Observation>,
}

/// Procedures run one after another and ask several nodes at a time, so the same answers give the same result.
pub struct Scene<'a> {
    pub bench: &'a dyn Bench,
    pub settings: &'a Settings,
    pub symptom: Symptom,
    pub tables: Tables,
    pub map: Map,
    /// Facts that tell the story but prove no cause.
    pub notes: Vec<Observation>,
    pub ruled_out: Vec<RuledOut>,
    /// Anomalies that nothing ties to the symptom.
    pub asides: Vec<Cause>,
    pub gaps: Vec<Gap>,
    /// Whether a gap stands in the way of calling the network healthy.
    pub in_doubt: bool,
    pub examined: Vec<String>,
    /// Each node that drops the flow, and what else the same drop affects.
    pub affected: Vec<(String, String)>,
    /// The causes found on each link, session and route so far. One that is being examined has none, which ends recursion.
    pub explained: HashMap<String, Vec<Cause>>,
    /// Nodes, and the operations that they could not answer.
    pub unread: BTreeSet<(String, String)>,
    /// How many tunnels the packet that is being followed is inside.
    pub tunnel_depth: u8,
    /// Whether a flow was followed through a switch, a VRF or a tunnel.
    pub looked_beneath: bool,
    /// The flows that were followed.
    pub passages: Vec<Passage>,
    /// Each node that answered only by a later way.
    pub detours: Vec<(String, Detour)>,
    /// For a question that asks for facts.
    pub answer: Option<String>,
    /// Traffic after this may be the probes of this diagnosis.
    pub began: jiff::Timestamp,
    unreachable_rows: BTreeSet<String>,
}

#[derive(Default)]
struct Attempt {
    collection: Option<std::sync::Arc<linesman_core::Collection>>,
    offered: bool,
    unreachable_rows: Vec<String>,
    halt: Option<Halt>,
}

impl<'a> Scene<'a> {
    pub fn new(bench: &'a dyn Bench, settings: &'a Settings, symptom: Symptom) -> Self {
        Self {
            bench,
            settings,
            symptom,
            map: Map::default(),
            notes: Vec::new(),
            ruled_out: Vec::new(),
            asides: Vec::new(),
            gaps: Vec::new(),
            in_doubt: false,
            examined: Vec::new(),
            affected: Vec::new(),
            explained: HashMap::new(),
            unread: BTreeSet::new(),
            tunnel_depth: 0,
            looked_beneath: false,
            passages: Vec::new(),
            detours: Vec::new(),
            answer: None,
            began: jiff::Timestamp::now(),
            tables: Tables::default(),
            unreachable_rows: BTreeSet::new(),
        }
    }

    pub async fn read(&mut self, node: &str, operation: &str, reason: &str) -> Reading {
        self.ask(Ask::new(node, Operation::new(operation)), reason).await
    }

    pub async fn read_both(&mut self, first: &str, second: &str, operation: &str, reason: &str) -> [Reading; 2] {
        self.read_all(&[first.to_owned(), second.to_owned()], operation, reason).await;
        [self.read(first, operation, reason).await, self.read(second, operation, reason).await]
    }

    pub async fn read_all(&mut self, nodes: &[String], operation: &str, reason: &str) -> Vec<Reading> {
        self.ask_all(nodes.iter().map(|node| Ask::new(node, Operation::new(operation))).collect(), reason).await
    }

    pub async fn ask(&mut self, ask: Ask, reason: &str) -> Reading {
        let nothing = Reading { node: ask.node.clone(), collection: None };
        self.ask_all(vec![ask], reason).await.pop().unwrap_or(nothing)
    }

    /// Asks concurrently, and answers in the order asked.
    pub async fn ask_all(&mut self, asks: Vec<Ask>, reason: &str) -> Vec<Reading> {
        let mut distinct = BTreeSet::new();
        let wanted: Vec<&Ask> = (asks.iter())
            .filter(|ask| ask.freshness == Freshness::Resample || self.tables.reading(ask).is_none())
            .filter(|ask| distinct.insert(ask.key()))
            .collect();
        let attempts: Vec<_> = wanted.iter().map(|ask| self.attempt(ask, reason)).collect();
        let attempts = join_all(attempts).await;
        for (ask, attempt) in wanted.into_iter().zip(attempts) {
            self.record(ask, attempt);
        }
        asks.iter().filter_map(|ask| self.tables.reading(ask).cloned()).collect()
    }

    pub async fn interface(&mut self, side: &Side) -> Option<Fact> {
        self.read(&side.node, "interfaces", "to see the state of its links").await.find("name", &side.interface)
    }

    pub fn all_nodes(&self) -> Vec<String> {
        let mut seen = BTreeSet::new();
        let nodes = self.bench.inventory().devices().iter().map(|device| device.node());
        nodes.filter(|node| seen.insert(*node)).map(str::to_owned).collect()
    }

    /// Whether any row of the node gives rows for the operation.
    pub async fn offers(&self, node: &str, operation: &str) -> bool {
        !self.rows_for(node, operation, Plane::Forwarding).await.is_empty()
    }

    pub async fn runs_routing(&self, row: &str) -> bool {
        self.bench.has_rows(row, "bgp").await || self.bench.has_rows(row, "ospf").await
    }

    /// Whether the node's forwarding table can be read apart from its routing table.
    pub async fn has_two_tables(&self, node: &str) -> bool {
        let routing = self.rows_for(node, "routes", Plane::Routing).await.len();
        routing > 0 && self.rows_for(node, "routes", Plane::Forwarding).await.len() > routing
    }

    pub fn note(&mut self, observation: Option<Observation>) {
        self.notes.extend(observation);
    }

    pub fn rule_out(&mut self, statement: String, evidence: impl IntoIterator<Item = Observation>) {
        if !self.ruled_out.iter().any(|known| known.statement == statement) {
            self.ruled_out.push(RuledOut { statement, evidence: evidence.into_iter().collect() });
        }
    }

    pub fn looked_at(&mut self, what: String) {
        if !self.examined.contains(&what) {
            self.examined.push(what);
        }
    }

    /// Records something unknown, which bars the verdict `healthy`.
    pub fn gap(&mut self, node: Option<&str>, summary: String, remedy: Option<String>) {
        self.in_doubt = true;
        self.caveat(node, summary, remedy);
    }

    /// Names what a node that matters did not answer. A stage of the forwarding model is named by the flow instead.
    pub fn admit_unread(&mut self, node: &str) {
        let is_needed = |(who, operation): &&(String, String)| who == node && !OPTIONAL.contains(&operation.as_str());
        let unread: Vec<String> = self.unread.iter().filter(is_needed).map(|(_, it)| it.replace('_', " ")).collect();
        let (summary, remedy) = if self.map.unparsed.contains(node) {
            let remedy = format!("Read {node} with `linesman run`, or configure a model, which needs no parsers.");
            (
                format!(
                    "{node} could not be examined: its platform has no parser for `addresses`, which a path needs."
                ),
                remedy,
            )
        } else if self.map.silent.contains(node) {
            let remedy =
                format!("Restore access to {node} (`linesman device check {node}`), or examine it from its console.");
            (format!("{node} could not be examined, and the fault may be there."), remedy)
        } else if !unread.is_empty() {
            (
                format!("Could not read {} on {node}.", listed(&unread)),
                format!("Allow those reads on {node}, or make them by hand."),
            )
        } else {
            return;
        };
        self.gaps.retain(|gap| gap.device.as_deref() != Some(node) || gap.remedy.as_ref() != Some(&remedy));
        self.gap(Some(node), summary, Some(remedy));
    }

    /// Records something unknown that the verdict does not rest on.
    pub fn caveat(&mut self, node: Option<&str>, summary: String, remedy: Option<String>) {
        if !self.gaps.iter().any(|gap| gap.summary == summary) {
            self.gaps.push(Gap { summary, device: node.map(str::to_owned), remedy, ..Gap::default() });
        }
    }

    async fn rows_for(&self, node: &str, operation: &str, plane: Plane) -> Vec<String> {
        let names: Vec<String> = self.bench.inventory().rows_of(node).map(|row| row.name.clone()).collect();
        let mut rows = Vec::new();
        for name in names {
            let routing = self.runs_routing(&name).await;
            if (routing || plane == Plane::Forwarding) && self.bench.has_rows(&name, operation).await {
                rows.push((routing, name));
            }
        }
        rows.sort_by_key(|(routing, _)| *routing);
        rows.into_iter().map(|(_, name)| name).collect()
    }

    async fn attempt(&self, ask: &Ask, reason: &str) -> Attempt {
        let mut attempt = Attempt::default();
        for row in self.rows_for(&ask.node, &ask.operation.name, ask.plane).await {
            attempt.offered = true;
            // A capture gives the same numbers each time, which would pass for counters that stand still.
            let is_a_sample =
                ask.freshness == Freshness::Resample && ["counters", "shapers"].contains(&&*ask.operation.name);
            let is_captured = self.bench.inventory().get(&row).is_some_and(|row| row.capture().is_some());
            if self.unreachable_rows.contains(&row) || is_a_sample && is_captured {
                continue;
            }
            match self.bench.collect(&row, &ask.operation, reason, ask.freshness).await {
                Ok(collection) if matches!(collection.coverage, Coverage::Complete | Coverage::Partial(_)) => {
                    attempt.collection = Some(collection);
                    break;
                }
                Ok(collection) => {
                    let no_session = [Outcome::Unreachable, Outcome::AuthFailed, Outcome::HostKeyMismatch];
                    if collection.checks.iter().any(|check| no_session.contains(&check.outcome)) {
                        attempt.unreachable_rows.push(row);
                    }
                    attempt.collection = Some(collection);
                }
                Err(halt) => attempt.halt = Some(halt),
            }
        }
        attempt
    }

    fn record(&mut self, ask: &Ask, attempt: Attempt) {
        self.unreachable_rows.extend(attempt.unreachable_rows);
        let answered = attempt.collection.iter().flat_map(|it| &it.checks).filter(|check| check.outcome.succeeded());
        if let Some(detour) = { answered }.find_map(|check| check.detour.as_deref())
            && self.detours.iter().all(|(node, _)| *node != ask.node)
        {
            self.detours.push((ask.node.clone(), detour.clone()));
        }
        let reading = Reading { node: ask.node.clone(), collection: attempt.collection };
        if attempt.offered && !reading.has_answer() && !reading.is_switched_off() {
            self.unread.insert((ask.node.clone(), ask.operation.name.clone()));
            // The gate let it through, so it is the stop switch that held it back.
            let mut checks = reading.collection.iter().flat_map(|collection| &collection.checks);
            let held_back = checks.find(|check| check.outcome == Outcome::Refused && check.sent.is_some());
            if let Some(why) = held_back.and_then(|check| check.detail.as_ref()) {
                self.caveat(None, "Some checks were not sent.".to_owned(), Some(format!("Ask again later: {why}.")));
            }
            if let Some(halt) = attempt.halt {
                self.caveat(None, format!("Some checks were not made: {halt}"), None);
            }
        }
        self.tables.insert(ask, reading);
    }
}

/// `a`, `a and b`, `a, b and c`.
pub fn listed(items: &[impl AsRef<str>]) -> String {
    let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// The items in their first order, each once.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}
