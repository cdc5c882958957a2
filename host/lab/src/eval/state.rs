//! Puts baselines, suggested assertions and predictions through a generated network, with its traffic as the judge.

use std::net::IpAddr;
use std::time::Duration;

use ipnet::IpNet;
use linesman_core::Request;
use linesman_core::assertion::{About, Judgement, Standing};
use linesman_core::symptom::{Place, Protocol};
use linesman_site::config::ASSERTIONS_FILE;
use linesman_sources::{Comparison, Sources};
use linesman_state::{Checking, State};
use serde::Serialize;

use super::Evaluator;
use super::session::{REQUESTER, Session};
use crate::LabError;
use crate::generated::packets::{Fate, Packet};
use crate::generated::{Health, InventoryStyle, Kind, Mutation, Network, changes};
use crate::live::{GeneratedLab, Isolation};

/// Long enough for timers and counters to move.
const UNTOUCHED_FOR: Duration = Duration::from_secs(3);

#[derive(Debug, Serialize)]
pub struct Watched {
    pub seed: u64,
    pub inventory: InventoryStyle,
    pub mutation: Mutation,
    /// Whether a row of the inventory can show the mutation.
    pub visible: bool,
    /// What the diff had to say before anything was touched.
    pub untouched: Vec<String>,
    pub named_the_node: bool,
    pub assertions: usize,
    /// Whether one of the network's own flows broke, or the kernel loses the packet of an assertion that failed.
    pub broken: bool,
    pub failed: Vec<String>,
    pub unknown: usize,
}

#[derive(Debug, Serialize)]
pub struct Foreseen {
    pub seed: u64,
    pub node: String,
    pub change: String,
    pub flows: usize,
    pub broken: usize,
    /// Why a flow's fate was not predicted.
    pub unknown: Vec<String>,
    /// The flows whose fate was another than predicted.
    pub wrong: Vec<String>,
}

struct Rig {
    lab: GeneratedLab,
    session: Session,
    sources: Sources,
    state: State,
    request: Request,
    _folder: tempfile::TempDir,
}

impl Evaluator {
    /// Takes a baseline and drafts assertions, applies the network's mutation, and sees what they make of it.
    pub async fn watched(&self, network: Network) -> Result<Watched, LabError> {
        let mut rig = self.rig(network).await?;
        let watched = rig.watch().await;
        rig.end().await;
        watched
    }

    /// Predicts what a drawn change does to the network's flows, and then makes it.
    pub async fn foreseen(&self, network: Network) -> Result<Foreseen, LabError> {
        let mut rig = self.rig(network).await?;
        let foreseen = rig.foresee().await;
        rig.end().await;
        foreseen
    }

    async fn rig(&self, network: Network) -> Result<Rig, LabError> {
        let lab = GeneratedLab::unchanged(Isolation::Sealed, network, &|step| tracing::debug!(step)).await?;
        let folder = crate::site::temporary_folder()?;
        lab.site_plan().await?.write(folder.path())?;
        let session = Session::open(self, folder.path())?;
        let sources = Sources::new(session.site.clone(), session.store.clone(), session.access.clone());
        let state = State::new(session.site.clone(), session.store.clone(), sources.clone());
        let request = Request { requester: REQUESTER.to_owned(), ..Request::default() };
        Ok(Rig { lab, session, sources, state, request, _folder: folder })
    }
}

impl Rig {
    async fn end(self) {
        self.session.close().await;
        self.lab.stop().await;
    }

    fn assert(&self, text: &str) -> Result<(), LabError> {
        let file = self.session.site.dir.join(ASSERTIONS_FILE);
        std::fs::write(&file, text).map_err(LabError::writing(&file))
    }

    async fn diff(&self) -> Result<Comparison, LabError> {
        let baseline = self.sources.baseline("before").map_err(LabError::failed)?.map_err(LabError::Failed)?;
        self.sources
            .compare_baseline(&baseline, None, &self.session.site.inventory, &self.request)
            .await
            .map_err(LabError::failed)
    }

    async fn check(&self) -> Result<Vec<Judgement>, LabError> {
        let checked = self.state.check(&Checking::default(), self.session.site.inventory.clone(), &self.request).await;
        Ok(checked.map_err(LabError::failed)?.items)
    }

    async fn watch(&mut self) -> Result<Watched, LabError> {
        let inventory = self.session.site.inventory.clone();
        self.sources
            .take_baseline("before", &Vec::from_iter(inventory.devices()), &self.request)
            .await
            .map_err(LabError::failed)?;
        let draft = self.state.suggest(inventory, &self.request).await.map_err(LabError::failed)?;
        self.assert(&draft.text)?;
        tokio::time::sleep(UNTOUCHED_FOR).await;
        let Comparison { differences, not_compared, .. } = self.diff().await?;
        let differences = differences.iter().map(|it| format!("{} {}: {}", it.via, it.table, it.summary));
        let untouched = differences.chain(not_compared.into_iter().filter(|it| it.is_held).map(|it| it.why)).collect();

        let healths = self.lab.change(self.lab.mutation.clone()).await?;
        let (after, judgements) =
            (self.diff().await?, if draft.assertions > 0 { self.check().await? } else { Vec::new() });
        let failed = Vec::from_iter(judgements.iter().filter(|it| it.result == Standing::Fail));
        let mut broken = healths.iter().any(|health| health.is_broken());
        for packet in Vec::from_iter(failed.iter().filter_map(|it| packet_of(&self.lab.network, it))) {
            broken = broken || !matches!(self.lab.send(&packet).await?, Some(Fate::Answered | Fate::Unclaimed));
        }
        let GeneratedLab { network, mutation, .. } = &self.lab;
        let is_held = network.nodes.iter().any(|node| node.name == mutation.node && network.inventory.holds(node));
        Ok(Watched {
            seed: network.seed,
            inventory: network.inventory,
            mutation: mutation.clone(),
            visible: is_held && !mutation.is_hidden_from(network.inventory),
            untouched,
            named_the_node: after.differences.iter().any(|it| it.device == mutation.node),
            assertions: draft.assertions,
            broken,
            failed: failed.iter().map(|it| format!("{}: {}", it.name, it.summary)).collect(),
            unknown: judgements.iter().filter(|it| it.result == Standing::Unknown).count(),
        })
    }

    async fn foresee(&mut self) -> Result<Foreseen, LabError> {
        let network = &self.lab.network;
        let assertion = |(at, flow): (usize, &crate::generated::Flow)| {
            let port = flow.to.port.map(|port| format!(", port = {port}")).unwrap_or_default();
            format!(
                "[[assert]]\nname = \"{at}\"\nreaches = {{ from = \"{}\", to = \"{}\"{port} }}\n",
                flow.from, flow.to.address
            )
        };
        self.assert(&String::from_iter(network.flows.iter().enumerate().map(assertion)))?;
        let ((change, mutation), before) = (changes::draw(network), self.check().await?);
        let prediction =
            self.state.predict(&mutation.node, &change, &[], &self.request).await.map_err(LabError::failed)?;
        let (node, healths) = (mutation.node.clone(), self.lab.change(mutation).await?);
        let (network, mut unknown, mut wrong) = (&self.lab.network, Vec::new(), Vec::new());
        for ((flow, health), before) in network.flows.iter().zip(&healths).zip(&before) {
            let effect = prediction.effects.iter().find(|it| it.about == About::Assertion && it.name == before.name);
            let (said, summary) = effect.map_or((before.result, &before.summary), |it| (it.after, &it.summary));
            // The assertion for a ping is about a small one.
            let is_broken = health.is_broken() && (flow.to.port.is_some() || *health != Health::LargePacketsLost);
            // The lab's few tries may miss the part that fails, which neither confirms the prediction nor refutes it.
            if said == Standing::Unknown || (!is_broken && effect.is_some_and(|it| it.in_part)) {
                unknown.push(summary.clone());
            } else if (said == Standing::Fail) != is_broken {
                wrong.push(format!(
                    "{} {}, and was predicted as {said}: {summary}",
                    flow.describe(network),
                    health.words()
                ));
            }
        }
        unknown.dedup();
        let broken = healths.iter().filter(|health| health.is_broken()).count();
        Ok(Foreseen {
            seed: network.seed,
            node,
            change: change.to_string(),
            flows: healths.len(),
            broken,
            unknown,
            wrong,
        })
    }
}

/// The packet that an assertion failed on, if a node of the lab has its source.
fn packet_of(network: &Network, judgement: &Judgement) -> Option<Packet> {
    let flow = judgement.symptom.as_ref()?.flow()?;
    let [source, destination] = [&flow.from, &flow.to].map(|end| end.as_ref().and_then(Place::address));
    // An assertion about a subnet fails on an address of it that no node need have.
    let host_beside = |address: IpAddr| {
        let hosts = network.nodes.iter().filter(|node| node.kind == Kind::Host).flat_map(|node| &node.ports);
        let beside = hosts.flat_map(|port| &port.addresses).filter(|own| own.contains(&address)).map(IpNet::addr);
        beside.min_by_key(|it| *it != address).unwrap_or(address)
    };
    let [source, destination] = [source, destination].map(|end| end.map(host_beside));
    let has_it = |port: &crate::generated::network::Port| port.addresses.iter().any(|own| Some(own.addr()) == source);
    let (sender, protocol) =
        (network.nodes.iter().position(|node| node.ports.iter().any(has_it))?, flow.protocol.unwrap_or(Protocol::Icmp));
    Some(Packet {
        sender,
        source: source?,
        destination: destination?,
        protocol: protocol.as_str(),
        port: flow.port,
        size: flow.size,
    })
}
