//! Asks about a flow in plain English. A question says what its asker could see, and nothing of the cause.

use super::{Family, Flow, Health, Network};
use crate::draw::Draw;

const CONNECTION_DOWN: &[&str] = &[
    "{a} cannot reach {b} on port {port}{v}",
    "{a} can't connect to {b} on TCP {port}{v}.",
    "Why can't {a} reach {b} on {port}{v}?",
    "Connections from {a} to {b} port {port}{v} fail.",
    "{b} is unreachable from {a} on tcp/{port}{v}",
    "The service on {b:port} does not answer {a}{v}.",
    "Users on {a} report that they cannot get to {b} on port {port}{v}.",
    "tcp/{port} from {a} to {b}{v} is not working, please investigate",
];
const CONNECTION_PARTIAL: &[&str] = &[
    "Some connections from {a} to {b} on port {port}{v} fail.",
    "{a} reaches {b} on TCP {port}{v} only some of the time.",
    "Intermittent failures from {a} to {b:port}{v}",
];
const CONNECTION_LARGE: &[&str] = &[
    "{a} connects to {b} on port {port}{v}, but large transfers hang.",
    "Small requests from {a} to {b} on TCP {port}{v} work, and big ones stall.",
];
const CONNECTION_NEUTRAL: &[&str] = &[
    "Can {a} reach {b} on {port}{v}?",
    "can {a} connect to {b} on tcp port {port}{v}",
    "Is {b} reachable from {a} on port {port}{v}?",
    "Is anything wrong with the service on {b:port} for {a}{v}?",
    "Check TCP {port} from {a} to {b}{v}.",
    "Does traffic from {a} get through to {b} on tcp/{port}{v}?",
];
const CONNECTION_NEUTRAL_LARGE: &[&str] = &[
    "Do large transfers from {a} to {b} on port {port}{v} work?",
    "Can {a} reach {b} on TCP {port}{v} with full-size packets?",
];
const PING_DOWN: &[&str] = &[
    "{a} cannot reach {b}{v}",
    "{a} can't ping {b}{v}.",
    "Why can't {a} reach {b}{v}?",
    "Pings from {a} to {b}{v} get no answer.",
    "{b} is unreachable from {a}{v}.",
    "No connectivity from {a} to {b}{v}",
    "{b} does not answer pings from {a}{v}, what is wrong?",
];
const PING_PARTIAL: &[&str] =
    &["{a} sees packet loss to {b}{v}.", "Some pings from {a} to {b}{v} are lost.", "Ping from {a} to {b}{v} is flaky"];
const PING_LARGE: &[&str] = &[
    "Large pings from {a} to {b}{v} are lost, but small ones work.",
    "{a} can ping {b}{v}, but not with {size} byte packets.",
];
const PING_NEUTRAL: &[&str] = &[
    "Can {a} reach {b}{v}?",
    "can {a} ping {b}{v}",
    "Is {b} reachable from {a}{v}?",
    "Check connectivity from {a} to {b}{v}.",
    "Do pings from {a} get to {b}{v}?",
];
const PING_NEUTRAL_LARGE: &[&str] =
    &["Can {a} ping {b}{v} with {size} byte packets?", "Do large packets get from {a} to {b}{v}?"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Question {
    /// Its place among the network's flows.
    pub flow: usize,
    pub health: Health,
    pub text: String,
}

/// Asks about a broken flow if there is one. `healths` has an entry for each of the network's flows.
pub(crate) fn ask(network: &Network, healths: &[Health]) -> Question {
    let mut draw = Draw::new(network.seed ^ 0x61_736b_6564);
    let any_broke = healths.iter().any(|health| health.is_broken());
    let candidates: Vec<usize> = (0..healths.len()).filter(|&it| healths[it].is_broken() == any_broke).collect();
    let (complains, imagined) =
        (draw.chance(50), *draw.weighted(&[(8, Health::Down), (1, Health::Partial), (1, Health::LargePacketsLost)]));
    let index = *draw.pick(&candidates);
    let (flow, health) = (&network.flows[index], healths[index]);
    // Where Linesman cannot test from the source, it has only the asker's word, which must then be true.
    let complains = if network.inventory.holds(&network.nodes[flow.source]) { complains } else { any_broke };
    let wordings = match (flow.to.port.is_some(), complains, if any_broke { health } else { imagined }) {
        (true, true, Health::Partial) => CONNECTION_PARTIAL,
        (true, true, Health::LargePacketsLost) => CONNECTION_LARGE,
        (true, true, _) => CONNECTION_DOWN,
        (true, false, Health::LargePacketsLost) => CONNECTION_NEUTRAL_LARGE,
        (true, false, _) => CONNECTION_NEUTRAL,
        (false, true, Health::Partial) => PING_PARTIAL,
        (false, true, Health::LargePacketsLost) => PING_LARGE,
        (false, true, _) => PING_DOWN,
        (false, false, Health::LargePacketsLost) => PING_NEUTRAL_LARGE,
        (false, false, _) => PING_NEUTRAL,
    };
    Question { flow: index, health, text: filled(draw.pick::<&str>(wordings), network, flow) }
}

fn filled(wording: &str, network: &Network, flow: &Flow) -> String {
    let name =
        |node: usize| Some(&network.nodes[node]).filter(|it| network.inventory.holds(it)).map(|it| it.name.clone());
    let (source, destination) = (name(flow.source), name(flow.destination).filter(|_| !flow.is_redirected()));
    let is_v6 = flow.family() == Family::V6;
    let version = if is_v6 && source.is_some() && destination.is_some() { " over IPv6" } else { "" };
    let (address, port) = (flow.to.address, flow.to.port.unwrap_or_default());
    let endpoint = destination.as_ref().map(|name| format!("{name}:{port}"));
    wording
        .replace("{a}", &source.unwrap_or(flow.from.to_string()))
        .replace("{b}", &destination.unwrap_or(address.to_string()))
        .replace("{b:port}", &endpoint.unwrap_or(std::net::SocketAddr::new(address, port).to_string()))
        .replace("{port}", &port.to_string())
        .replace("{size}", &network.least_mtu().to_string())
        .replace("{v}", version)
}
