//! Whether what must hold of the network does. Nothing here sends a probe.

mod audit;
mod classes;
mod flows;
mod links;
mod peering;
mod predict;
mod redundancy;
mod reroute;
mod rows;
mod suggest;
mod supposed;
mod unrest;

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;
use linesman_core::EvidenceId;
use linesman_core::assertion::{Assertion, Demand, FlowDemand, Judgement, Standing};
use linesman_core::symptom::Symptom;
use linesman_core::text::shorten;

pub use self::predict::predict;
pub use self::suggest::{Suggestions, suggest};
use crate::map::{Side, survey};
use crate::scene::{Scene, distinct};
use crate::{Bench, Settings};

/// The tables that the forwarding model reads, besides addresses.
pub const FORWARDING_TABLES: [&str; 12] = [
    "interfaces",
    "neighbors",
    "routes",
    "route_rules",
    "filters",
    "forwarding",
    "stack_settings",
    "arp",
    "mac",
    "bridge_ports",
    "gateways",
    "sockets",
];
const TOLD_FINDINGS: usize = 5;

/// What one part of an assertion comes to.
#[derive(Debug, Clone)]
struct Finding {
    result: Standing,
    summary: String,
    devices: Vec<String>,
    symptom: Option<Symptom>,
}

/// The findings that stand against an assertion, and all that was read for it.
#[derive(Debug, Default)]
struct Tally {
    findings: Vec<Finding>,
    evidence: BTreeSet<EvidenceId>,
    footprint: Footprint,
}

/// What the packets of a flow touch.
#[derive(Debug, Default)]
struct Footprint {
    /// The ports that they enter or leave by.
    ports: BTreeSet<Side>,
    /// Those that they have on the way, and those of their next hops.
    addresses: BTreeSet<IpAddr>,
    /// Each node, with the protocol of the route that it uses.
    routes: BTreeSet<(String, String)>,
    /// The prefixes of the routes that routers use.
    prefixes: BTreeSet<IpNet>,
    /// The first and last node of each request.
    ends: BTreeSet<(String, String)>,
    is_stopped_by_routing: bool,
}

/// Judges many assertions on one reading of the network.
pub struct Judge<'a> {
    scene: Scene<'a>,
}

/// An assertion speaks for the whole inventory, so all of it is mapped.
pub fn settings() -> Settings {
    Settings { survey_nodes: usize::MAX, ..Settings::default() }
}

impl<'a> Judge<'a> {
    pub fn new(bench: &'a dyn Bench, settings: &'a Settings) -> Self {
        Self { scene: Scene::new(bench, settings, Symptom::default()) }
    }

    pub async fn judge(&mut self, assertion: &Assertion) -> Judgement {
        self.trace(assertion).await.0
    }

    async fn trace(&mut self, Assertion { name, demand }: &Assertion) -> (Judgement, Footprint) {
        let mut tally = Tally::default();
        let passing = match demand {
            Demand::Flow(demand, traffic) => {
                self.map().await;
                match demand {
                    FlowDemand::Redundant => redundancy::judge(&mut self.scene, traffic, &mut tally).await,
                    demand => flows::judge(&mut self.scene, *demand, traffic, &mut tally).await,
                }
            }
            Demand::Every(every) => rows::every(self.scene.bench, every, &mut tally).await,
            Demand::Config(line) => rows::config(self.scene.bench, line, &mut tally).await,
            Demand::Audit(check) => {
                self.map().await;
                audit::judge(&mut self.scene, *check, &mut tally).await
            }
        };
        let footprint = std::mem::take(&mut tally.footprint);
        (tally.judgement(name, passing), footprint)
    }

    async fn map(&mut self) {
        if self.scene.map.surveyed.is_empty() {
            survey(&mut self.scene, &[]).await;
        }
    }
}

impl Finding {
    fn new(result: Standing, node: Option<&str>, summary: String) -> Self {
        Self { result, summary, devices: node.map(str::to_owned).into_iter().collect(), symptom: None }
    }

    fn fail(node: &str, summary: String) -> Self {
        Self::new(Standing::Fail, Some(node), summary)
    }

    fn unknown(node: &str, summary: String) -> Self {
        Self::new(Standing::Unknown, Some(node), summary)
    }

    fn about(self, symptom: Symptom) -> Self {
        Self { symptom: Some(symptom), ..self }
    }
}

impl Tally {
    /// The worst finding decides. What rests on no evidence does not pass.
    fn judgement(mut self, name: &str, passing: String) -> Judgement {
        if self.findings.is_empty() && self.evidence.is_empty() {
            self.findings.push(Finding::new(Standing::Unknown, None, "No device gave anything to judge it by.".into()));
        }
        let result = self.findings.iter().map(|it| it.result).max().unwrap_or(Standing::Pass);
        self.findings.retain(|it| it.result == result);
        let mut seen = BTreeSet::new();
        let mut told =
            Vec::from_iter(self.findings.iter().map(|it| it.summary.clone()).filter(|it| seen.insert(it.clone())));
        let more = told.split_off(told.len().min(TOLD_FINDINGS)).len();
        told.extend((more > 0).then(|| format!("There are {more} more.")));
        Judgement {
            name: name.to_owned(),
            result,
            summary: if told.is_empty() { passing } else { shorten(&told.join(" "), 2000).into_owned() },
            evidence: self.evidence.into_iter().collect(),
            devices: distinct(self.findings.iter().flat_map(|it| it.devices.clone())),
            symptom: self.findings.into_iter().find_map(|it| it.symptom).filter(|_| result == Standing::Fail),
        }
    }
}
