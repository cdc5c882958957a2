//! The playbooks' procedures as tools for a model. They return facts and no verdict.

use futures::future::BoxFuture;
use linesman_core::report::Gap;
use linesman_core::symptom::{Complaint, Flow, Place, Protocol, Subject, Symptom};
use linesman_core::text::{did_you_mean, shorten};
use linesman_core::{Device, Inventory};
use serde::Deserialize;

use crate::audit::{audit_links, audit_routing, links_in_use};
use crate::conclusion::Ledger;
use crate::measure::rising_counters;
use crate::planner::{examine_traffic, orient};
use crate::scene::{Scene, distinct, listed};
use crate::unusual::unusual;
use crate::{Bench, Observation, Settings, place_named, sourced, switching, vrf};

/// The most nodes on which one sweep looks for what is unusual.
const UNUSUAL_NODES: usize = 8;

#[derive(Debug, Clone, Copy)]
pub struct Sweep {
    pub name: &'static str,
    /// For a model: what it does and which arguments it needs.
    pub description: &'static str,
}

pub const SWEEPS: &[Sweep] = &[
    Sweep {
        name: "path",
        description: "Probes from `source` to `destination`, walks the route both ways and examines any break. \
                      `port` adds that service's filters. Start here for loss or no reachability.",
    },
    Sweep { name: "links", description: "Compares both ends of each link of `devices`: state, MTU, addresses, loss." },
    Sweep { name: "routing", description: "Compares both ends of each BGP, OSPF and IS-IS adjacency of `devices`." },
    Sweep { name: "counters", description: "Lists the error and drop counters of `devices` that rise." },
    Sweep {
        name: "switching",
        description: "Trunks, ports, LAGs, HSRP, spanning tree and CRC errors, from `devices` to the root.",
    },
    Sweep { name: "twin", description: "Compares VNIs and route targets of `devices` with their peers'." },
    Sweep { name: "changes", description: "What changed on `devices` within the window." },
    Sweep { name: "unusual", description: "Rules and settings of `devices` unlike the default, peers or a snapshot." },
];

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct SweepArguments {
    /// Names or selectors. None means every device in scope.
    pub devices: Vec<String>,
    /// A device, a site, an address or a prefix.
    pub source: Option<String>,
    /// A device, a site, an address or a prefix.
    pub destination: Option<String>,
    pub port: Option<u16>,
    pub protocol: Option<Protocol>,
    pub size: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Swept {
    pub observations: Vec<Observation>,
    pub gaps: Vec<Gap>,
    /// What was looked at, which is all that an empty list of observations speaks for.
    pub examined: Vec<String>,
    /// Where the model or the probes put the loss of a path's traffic.
    pub locations: Vec<String>,
    /// What stands out on each node that was asked about, or on which a loss is located. The most unusual come first.
    pub unusual: Vec<(String, Vec<Observation>)>,
}

/// What was wrong with the request, and what a valid one looks like.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SweepError(String);

pub fn sweep<'a>(
    bench: &'a dyn Bench,
    name: &'a str,
    arguments: &'a SweepArguments,
) -> BoxFuture<'a, Result<Swept, SweepError>> {
    Box::pin(run(bench, name, arguments))
}

async fn run(bench: &dyn Bench, name: &str, arguments: &SweepArguments) -> Result<Swept, SweepError> {
    let names: Vec<&str> = SWEEPS.iter().map(|sweep| sweep.name).collect();
    if !names.contains(&name) {
        return Err(SweepError(format!(
            "there is no sweep {:?}; the sweeps are {}",
            shorten(name, 40),
            listed(&names)
        )));
    }
    let inventory = bench.inventory();
    let devices = inventory.select(&arguments.devices).map_err(|error| SweepError(error.to_string()))?;
    let nodes = distinct(devices.iter().map(|device| device.node().to_owned()));
    if name == "twin" && nodes.is_empty() {
        return Err(SweepError("the sweep \"twin\" needs `devices`: the suspect, then any healthy peers".to_owned()));
    }
    if name == "unusual" && !(1..=UNUSUAL_NODES).contains(&nodes.len()) {
        return Err(SweepError(format!("the sweep \"unusual\" needs 1 to {UNUSUAL_NODES} `devices`")));
    }
    let mut symptom = Symptom { devices: nodes.clone(), ..Symptom::default() };
    if name == "path" {
        let from = Some(place_of("source", arguments.source.as_deref(), inventory)?);
        let to = Some(place_of("destination", arguments.destination.as_deref(), inventory)?);
        let protocol = arguments.protocol.or(arguments.port.map(|_| Protocol::Tcp));
        symptom.subject =
            Subject::Flow(Flow { from, to, protocol, port: arguments.port, size: arguments.size, ipv6: false });
        symptom.complaint = Complaint::Down;
    }
    if name == "unusual" {
        let [from, to] = [&arguments.source, &arguments.destination].map(|end| place_named(end.as_deref()?, inventory));
        symptom.subject = Subject::Flow(Flow { from, to, ..Flow::default() });
    }
    let settings = Settings::default();
    let scene = &mut Scene::new(bench, &settings, symptom.clone());
    let mut ledger = Ledger::default();
    if name == "changes" {
        let nodes = if nodes.is_empty() { scene.all_nodes() } else { nodes };
        if nodes.len() > settings.survey_nodes {
            return Err(SweepError(format!("the sweep \"changes\" takes at most {} `devices`", settings.survey_nodes)));
        }
        let observations = sourced::list_changes(scene, &nodes).await;
        return Ok(Swept {
            observations,
            gaps: scene.gaps.clone(),
            examined: scene.examined.clone(),
            ..Swept::default()
        });
    }
    let (named, _) = orient(scene).await;
    let nodes = if nodes.is_empty() { scene.map.surveyed.clone() } else { nodes };
    let causes = match (name, symptom.flow()) {
        ("unusual", _) => Vec::new(),
        (_, Some(flow)) => {
            let trace = examine_traffic(scene, flow, &named).await;
            ledger.enter(trace.symptom);
            trace.causes
        }
        ("links", _) => {
            let links = links_in_use(scene, &nodes).await;
            audit_links(scene, &links).await
        }
        ("switching", _) => switching::audit(scene, &nodes).await,
        ("twin", _) => vrf::audit_twins(scene, &nodes).await,
        ("routing", _) => {
            let routers: Vec<String> = nodes.iter().filter(|node| scene.map.is_router(node)).cloned().collect();
            audit_routing(scene, &routers, None, &|_| true).await
        }
        _ => {
            ledger.enter(rising_counters(scene, &nodes).await.into_iter().filter_map(|rise| rise.observation));
            scene.looked_at(format!("the error and drop counters of {}, read twice", listed(&nodes)));
            Vec::new()
        }
    };
    nodes.iter().filter(|_| name != "path").for_each(|node| scene.admit_unread(node));
    let located = Vec::from_iter(causes.iter().filter(|cause| name == "path" && !cause.grounds.unlikely));
    let locations = located.iter().map(|cause| cause.location()).collect();
    let mut standing_out = Vec::new();
    let places = if name == "unusual" { nodes } else { distinct(located.iter().map(|cause| cause.node.clone())) };
    for node in places.into_iter().take(UNUSUAL_NODES) {
        let observations = unusual(scene, &node).await;
        standing_out.push((node, observations));
    }
    ledger.enter(causes.into_iter().chain(scene.asides.drain(..)).flat_map(|cause| cause.evidence));
    ledger.enter(scene.notes.drain(..).chain(scene.ruled_out.drain(..).flat_map(|theory| theory.evidence)));
    Ok(Swept {
        observations: ledger.0,
        gaps: scene.gaps.clone(),
        examined: scene.examined.clone(),
        locations,
        unusual: standing_out,
    })
}

fn place_of(argument: &str, text: Option<&str>, inventory: &Inventory) -> Result<Place, SweepError> {
    let valid = "a device, a site, an address such as 10.0.0.1, or a prefix";
    let text = text.ok_or_else(|| SweepError(format!("the sweep \"path\" needs `{argument}`: {valid}")))?;
    place_named(text, inventory).ok_or_else(|| {
        let hint = did_you_mean(text, inventory.devices().iter().map(Device::node));
        SweepError(format!("`{argument}` must be {valid}, and {:?} is none of those{hint}", shorten(text, 60)))
    })
}
