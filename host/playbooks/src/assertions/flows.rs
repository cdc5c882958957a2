//! That a flow passes or is blocked, by the forwarding model.

use std::net::IpAddr;

use ipnet::IpNet;
use linesman_core::FaultKind;
use linesman_core::assertion::{FlowDemand, Standing, Traffic};
use linesman_core::location::{Direction, Stage};
use linesman_core::symptom::{self, Complaint, Place, Protocol, Subject, Symptom};

use super::classes::{Class, numbers};
use super::{Finding, Tally};
use crate::explain::{examine_large, sentence};
use crate::journey::{Branch, Course, Exchange, Journey, fetch, follow, travel};
use crate::map::{Side, is_link_local};
use crate::model::{Depth, Fate, Kind, Mend, Packet, Position, Unknown, Why};
use crate::plain::placement::place;
use crate::scene::{Scene, distinct, listed};
use crate::tables::Chance;

/// Beyond so many, the rest of a prefix is unknown.
const MOST_CLASSES: usize = 5000;

/// What becomes of one exchange.
#[derive(Debug, Clone)]
enum Fortune {
    Passes,
    /// The node, and why.
    Stopped(String, String),
    /// Some of its packets are.
    Thinned(String, String),
    Unclear(String, String),
}

/// Returns what to say if it passes.
pub(super) async fn judge(scene: &mut Scene<'_>, demand: FlowDemand, traffic: &Traffic, tally: &mut Tally) -> String {
    let mut classes = match classes_of(scene, demand, traffic).await {
        Ok(classes) => classes,
        Err(finding) => {
            tally.evidence.extend(finding.devices.iter().flat_map(|it| scene.map.ports_of(it)).map(|it| it.evidence()));
            tally.findings.push(*finding);
            return String::new();
        }
    };
    let (mut tried, mut judged, mut passing) = (0, 0, String::new());
    while let Some(class) = classes.pop() {
        if let Some(parts) = class.split_by_subnets(scene) {
            classes.extend(parts.into_iter().rev());
            continue;
        }
        let [from, to] = [&class.from, &class.to].map(|range| class.address(*range.start()));
        let is_left_out =
            |place: &Place, address| matches!(place, Place::Prefix(it) if is_no_host(scene, *it, address));
        if from == to || is_left_out(&traffic.from, from) || is_left_out(&traffic.to, to) {
            continue;
        }
        tried += 1;
        if tried > MOST_CLASSES {
            let why = format!("The devices treat it in over {MOST_CLASSES} ways; assert smaller prefixes.");
            tally.findings.push(Finding::new(Standing::Unknown, None, why));
            break;
        }
        let port = class.ports.as_ref().map(|ports| *ports.start() as u16);
        let packet = Packet::new(class.kind, from, to);
        let packet = Packet { destination_port: port, size: traffic.size.unwrap_or(packet.size), ..packet };
        let course = match course_of(scene, traffic, packet, Depth::All).await {
            Ok(course) => course,
            Err(why) => {
                tally.findings.push(Finding::new(Standing::Unknown, None, why));
                continue;
            }
        };
        let journey = travel(scene, &course).await;
        match class.split_by_tables(scene, &journey).await {
            Ok(Some(parts)) => {
                classes.extend(parts.into_iter().rev());
                continue;
            }
            Ok(None) => {}
            Err(node) => {
                let why = format!("The routes of {node} could not be read whole, and may divide the prefix.");
                tally.findings.push(Finding::unknown(&node, why));
            }
        }
        judged += 1;
        cite(scene, &course, &journey, tally);
        match verdict(scene, demand, traffic, &course, &journey).await {
            Ok(said) => passing = said,
            Err(finding) if finding.result == Standing::Fail => {
                let mut finding = *finding;
                let mut symptom = finding.symptom.take().unwrap_or_else(|| symptom_of(demand, traffic, &course.packet));
                let passes = |it: &Exchange| matches!(fortune(scene, demand, it), Fortune::Passes);
                if demand != FlowDemand::Blocked
                    && journey.exchanges.iter().any(passes)
                    && !journey.exchanges.iter().all(passes)
                {
                    finding.summary += " Another equal-cost path works, so only some traffic is lost.";
                    symptom.complaint = Complaint::Partial;
                }
                tally.findings.push(finding.about(symptom));
                break;
            }
            Err(finding) => tally.findings.push(*finding),
        }
    }
    match (judged, demand) {
        (0 | 1, _) => passing,
        (_, FlowDemand::Blocked) => {
            format!("Each of {judged} kinds of packet that the devices tell apart is stopped. One of them: {passing}")
        }
        _ => format!("Each of {judged} kinds of packet that the devices tell apart gets there and back."),
    }
}

/// A prefix stands for its hosts, and not for the routers' own addresses or a subnet's first and last.
fn is_no_host(scene: &Scene<'_>, prefix: IpNet, address: IpAddr) -> bool {
    let is_edge = |net: IpNet| {
        net.max_prefix_len() - net.prefix_len() > 1
            && (address == net.network() || (address == net.broadcast() && address.is_ipv4()))
    };
    let is_gateway = |port: &&crate::map::Port| port.is_lan() && scene.map.joins_subnets(&port.node);
    prefix.prefix_len() < prefix.max_prefix_len()
        && (scene.map.every_port().any(|port| is_edge(port.net))
            || scene.map.owners_in_any_vrf(address).iter().any(is_gateway))
}

/// The addresses that each end stands for.
pub(super) async fn ends_of(scene: &mut Scene<'_>, traffic: &Traffic) -> Result<[IpNet; 2], Box<Finding>> {
    let is_ipv6 = linesman_core::flow_fields::family(Some(&traffic.from), Some(&traffic.to)) == Ok(Some(true));
    scene.map.ipv6 = is_ipv6;
    let mut ends = [IpNet::default(); 2];
    for (end, given) in ends.iter_mut().zip([&traffic.from, &traffic.to]) {
        *end = match given {
            Place::Prefix(prefix) => *prefix,
            Place::Address(address) => (*address).into(),
            Place::Node(node) | Place::NodeAt(node, _) if scene.map.silent.contains(node) => {
                return Err(Finding::unknown(node, format!("The addresses of {node} could not be read.")).into());
            }
            Place::NodeAt(node, address) => {
                if scene.map.owners_in_any_vrf(*address).iter().all(|port| port.node != *node) {
                    let flow = symptom::Flow {
                        from: Some(traffic.from.clone()),
                        to: Some(traffic.to.clone()),
                        ..Default::default()
                    };
                    let symptom =
                        Symptom { subject: Subject::Flow(flow), complaint: Complaint::Down, ..Symptom::default() };
                    return Err(Finding::fail(node, format!("{node} does not have the address {address}."))
                        .about(symptom)
                        .into());
                }
                (*address).into()
            }
            Place::Node(node) | Place::Site(node) | Place::Name(node) => {
                let placed = place(scene, node, traffic.vrf.as_deref(), is_ipv6, None).await;
                let address = placed.and_then(|(_, it)| {
                    (it.is_ipv6() == is_ipv6).then_some(it).ok_or(format!("{node} has no address of that family."))
                });
                address.map_err(|why| Finding::unknown(node, why))?.into()
            }
        };
    }
    Ok(ends)
}

/// With no protocol, `blocked` means every one, and the others a ping.
async fn classes_of(scene: &mut Scene<'_>, demand: FlowDemand, traffic: &Traffic) -> Result<Vec<Class>, Box<Finding>> {
    let [from, to] = ends_of(scene, traffic).await?;
    let kinds = match traffic.protocol {
        None if demand == FlowDemand::Blocked => vec![Kind::Udp, Kind::Tcp, Kind::Ping],
        Some(Protocol::Tcp) => vec![Kind::Tcp],
        Some(Protocol::Udp) => vec![Kind::Udp],
        _ => vec![Kind::Ping],
    };
    let ports = traffic.port.map_or(1..=65535, |port| port.into()..=port.into());
    let class = |kind| Class {
        from: numbers(from),
        to: numbers(to),
        kind,
        ports: (kind != Kind::Ping).then(|| ports.clone()),
        is_ipv6: to.addr().is_ipv6(),
    };
    Ok(kinds.into_iter().map(class).collect())
}

pub(super) async fn course_of(
    scene: &mut Scene<'_>,
    traffic: &Traffic,
    packet: Packet,
    depth: Depth,
) -> Result<Course, String> {
    let source = traffic.from.node().map_or(packet.source.to_string(), str::to_owned);
    let (starts, _) = place(scene, &source, traffic.vrf.as_deref(), packet.is_ipv6(), Some(packet.destination)).await?;
    let mut course = Course { starts, ..Course::new(Position::sender(""), packet, depth) }.mended(Mend::Listening);
    // A device sends from the address of the interface that the traffic leaves by.
    if matches!(traffic.from, Place::Node(_)) {
        let first = follow(scene, &Course { depth: Depth::Routes, ..course.clone() }).await.into_iter().next();
        if let Some((step, out)) = first.as_ref().and_then(|it| it.steps.first()).and_then(|it| Some((it, it.out()?))) {
            let own = scene.map.ports_in(&out.node, &step.at.vrf).filter(|port| port.side().is_at(&out));
            let own = own.map(|port| port.address()).find(|it| it.is_ipv6() == packet.is_ipv6() && !is_link_local(*it));
            course.packet.source = step.route.as_ref().and_then(|route| route.source).or(own).unwrap_or(packet.source);
        }
    }
    Ok(course)
}

pub(super) fn cite(scene: &Scene<'_>, course: &Course, journey: &Journey, tally: &mut Tally) {
    tally.evidence.extend(journey.steps().filter_map(|step| Some(step.route.as_ref()?.fact.evidence())));
    tally.evidence.extend(journey.branches().filter_map(|(branch, _)| branch.drop()).flat_map(|it| it.why.evidence()));
    let footprint = &mut tally.footprint;
    for step in journey.steps() {
        let into = step.at.interface.clone().map(|interface| Side { node: step.at.node.clone(), interface });
        let cables = step.link().into_iter().flat_map(|link| scene.map.cables_under(&link));
        footprint.ports.extend(cables.flat_map(|it| [it.near, it.far]).chain(into).chain(step.out()));
        footprint.addresses.extend([
            step.arrived.source,
            step.arrived.destination,
            step.left.destination,
            step.next_address(),
        ]);
        footprint.addresses.extend(step.route.as_ref().and_then(|route| route.gateway));
        footprint.routes.extend(step.route.as_ref().map(|route| (step.at.node.clone(), route.protocol.clone())));
        let of_a_router = step.route.as_ref().filter(|_| scene.map.joins_subnets(&step.at.node));
        footprint.prefixes.extend(of_a_router.map(|route| route.prefix));
    }
    let ways = journey.exchanges.iter().filter(|it| it.request.gets_through()).map(|it| it.request.nodes());
    footprint.ends.extend(ways.filter_map(|nodes| Some((nodes.first()?.clone(), nodes.last()?.clone()))));
    footprint.is_stopped_by_routing |= journey.branches().any(|(branch, _)| {
        branch.strays(&scene.map)
            || branch.drop().is_some_and(|it| matches!(it.why.stage(), Stage::Route | Stage::Port))
    });
    for node in journey.nodes() {
        tally.evidence.extend(scene.map.ports_of(&node).take(1).map(|port| port.evidence()));
        let filters =
            scene.tables.filters(&node, course.packet.is_ipv6()).ok().filter(|_| course.depth > Depth::Routes);
        tally.evidence.extend(filters.iter().flat_map(|it| it.reading.evidence()));
    }
}

async fn verdict(
    scene: &mut Scene<'_>,
    demand: FlowDemand,
    traffic: &Traffic,
    course: &Course,
    journey: &Journey,
) -> Result<String, Box<Finding>> {
    let packet = course.packet;
    let mut fortunes = journey.exchanges.iter().map(|exchange| (exchange, fortune(scene, demand, exchange)));
    let (mut doubt, mut stop) = (None, None);
    let way = |exchange: &Exchange| listed(&exchange.request.nodes());
    for (exchange, fortune) in &mut fortunes {
        match (fortune, demand) {
            (Fortune::Unclear(node, why), _) => doubt = doubt.or(Some(Finding::unknown(&node, why))),
            (Fortune::Passes | Fortune::Thinned(..), FlowDemand::Blocked) => {
                let nodes = exchange.request.nodes();
                let last_router = nodes.iter().rfind(|node| scene.map.joins_subnets(node)).or(nodes.last());
                let why = format!("Nothing stops {packet}: it goes through {}.", way(exchange));
                return Err(Finding::new(Standing::Fail, last_router.map(String::as_str), why).into());
            }
            (Fortune::Stopped(_, why), FlowDemand::Blocked) => stop = Some(why),
            (Fortune::Stopped(node, why) | Fortune::Thinned(node, why), _) => {
                return Err(Finding::fail(&node, why).into());
            }
            (Fortune::Passes, _) => {}
        }
    }
    if demand != FlowDemand::Blocked && packet.kind == Kind::Tcp && traffic.size.is_none() && doubt.is_none() {
        let causes = examine_large(scene, course, journey, false).await;
        if let Some(cause) = causes.first() {
            let why = format!("A connection opens, and its full-size packets are lost. {}", cause.summary);
            let mut symptom = symptom_of(demand, traffic, &packet);
            // An end that has just been told of the narrow link asks for smaller packets for a while.
            if cause.kind == FaultKind::MtuMismatch {
                symptom.complaint = Complaint::Partial;
            }
            return Err(Finding::fail(&cause.node, why).about(symptom).into());
        }
    }
    let (None, Some(first)) = (&doubt, journey.exchanges.first()) else {
        return Err(doubt
            .unwrap_or(Finding::new(Standing::Unknown, None, format!("{packet} could not be followed.")))
            .into());
    };
    if let Some(why) = stop {
        return Ok(why);
    }
    let mut said = format!("It gets there and back, through {}.", way(first));
    let unread = journey.steps().flat_map(|step| &step.unknown).filter(|it| it.stage == Stage::Filter);
    let unread = distinct(unread.map(|it| it.node.clone()));
    said.extend((!unread.is_empty()).then(|| format!(" The filters of {} were not read.", listed(&unread))));
    let last = first.request.steps.last();
    match (&first.request.fate, last.and_then(|it| Some((it, it.left.destination_port?)))) {
        (Fate::Leaves, _) => said += " Beyond that it leaves the inventory.",
        (Fate::Delivered, Some((last, port))) => {
            let sockets = fetch(scene, "to see whether it listens", |it| it.tables.sockets(&last.at.node)).await;
            if sockets.is_whole() && sockets.iter().all(|it| it.port != port || !it.serves(last.left.destination)) {
                said += &format!(" Nothing listens on port {port} of {}.", last.at.node);
            }
        }
        _ => {}
    }
    Ok(said)
}

fn fortune(scene: &Scene<'_>, demand: FlowDemand, exchange: &Exchange) -> Fortune {
    let is_blocked = demand == FlowDemand::Blocked;
    let (mut unread, mut thinned) = (Vec::<&Unknown>::new(), None);
    for (branch, direction) in exchange.branches() {
        // A datagram that arrives has done its work, whatever becomes of an answer.
        if is_blocked
            && direction == Direction::Reverse
            && branch.steps.first().is_some_and(|it| it.arrived.kind == Kind::Udp)
        {
            break;
        }
        let Some(last) = branch.steps.last() else { continue };
        let unknown = branch.steps.iter().flat_map(|step| &step.unknown);
        let is_let_off = |it: &Unknown| demand == FlowDemand::Routed && it.rule.is_none() && it.stage != Stage::Route;
        unread.extend(unknown.filter(|it| it.stage != Stage::Delivery && !is_let_off(it)));
        let random = branch.steps.iter().flat_map(|step| &step.hazards).find(|it| it.rule.chance == Chance::Random);
        thinned = thinned.or(random.map(|it| (it.rule.fact.node.clone(), it.packet)));
        let (node, why) = match &branch.fate {
            Fate::Lost(why) => return Fortune::Unclear(last.at.node.clone(), why.clone()),
            Fate::Dropped(drop) => match &drop.why {
                // A next hop is asked for all the time, and a host only when something is sent to it.
                Why::Unresolved(next, Some(_)) if *next == drop.packet.destination => {
                    return Fortune::Unclear(drop.node.clone(), format!("{} That may have passed.", sentence(drop)));
                }
                Why::IgnoresPing(_) | Why::TooBig(..) | Why::Oversize(..) if is_blocked => break,
                _ => (drop.node.clone(), sentence(drop)),
            },
            _ if let Some(silent) = may_hide(scene, branch) => {
                let why = format!("{} may be on {silent}, which could not be read.", last.next_address());
                return Fortune::Unclear(silent, why);
            }
            _ if branch.strays(&scene.map) => {
                let why =
                    format!("{} sends {} out of the inventory, though its subnet is inside.", last.at.node, last.left);
                if is_blocked {
                    return Fortune::Unclear(last.at.node.clone(), why);
                }
                (last.at.node.clone(), why)
            }
            _ => continue,
        };
        // What could not be read may have translated or steered the packet, so that it never comes to this.
        let is_routing = branch.drop().is_none_or(|drop| drop.why.stage() == Stage::Route);
        let needs_translation =
            is_routing && (direction == Direction::Reverse || !scene.map.has_home(last.left.destination));
        let may_divert = |it: &&&Unknown| {
            let is_past_it =
                it.node == node && matches!(branch.drop().map(|it| &it.why), Some(Why::Rule(..))) && it.rule.is_none();
            let could = it.rule.is_some() || (scene.map.joins_subnets(&it.node) && (is_blocked || needs_translation));
            could && !is_past_it && it.stage != Stage::SourceCheck
        };
        let is_discarded = matches!(branch.drop().map(|it| &it.why), Some(Why::Discard(route)) if !route.is_default());
        return match unread.iter().find(may_divert).filter(|it| is_blocked || it.rule.is_some() || !is_discarded) {
            Some(unknown) => {
                Fortune::Unclear(unknown.node.clone(), format!("{} If it changes nothing: {why}", doubt(unknown)))
            }
            None => Fortune::Stopped(node, why),
        };
    }
    match (thinned, unread.first()) {
        (Some((node, packet)), _) if !is_blocked => {
            Fortune::Thinned(node.clone(), format!("{node} drops a random share of {packet}."))
        }
        (_, Some(unknown)) => {
            Fortune::Unclear(unknown.node.clone(), format!("{} All else lets it through.", doubt(unknown)))
        }
        _ => Fortune::Passes,
    }
}

fn doubt(Unknown { node, stage, rule }: &Unknown) -> String {
    match rule {
        Some(rule) => format!("A {} rule of {node} could not be judged ({}).", stage.name(), rule.evidence()),
        None => format!("The {} stage of {node} could not be read.", stage.name()),
    }
}

/// A node that did not give its addresses, and may have the one at which the branch ends.
fn may_hide(scene: &Scene<'_>, branch: &Branch) -> Option<String> {
    let address = branch.steps.last()?.next_address();
    let may_have = |node: &&String| {
        let known = scene.bench.topology().and_then(|map| map.device(node)).filter(|it| !it.addresses.is_empty());
        let is_host = !scene.map.is_router(node) && !scene.map.unparsed.contains(*node);
        known.map_or(is_host || matches!(branch.fate, Fate::Leaves), |it| {
            it.addresses.iter().any(|own| own.address.addr() == address)
        })
    };
    scene.map.silent.iter().find(may_have).filter(|_| !matches!(branch.fate, Fate::Delivered)).cloned()
}

/// That a flow passes which should not is left unplaced, so that no investigation calls it healthy.
fn symptom_of(demand: FlowDemand, traffic: &Traffic, packet: &Packet) -> Symptom {
    let protocol = match packet.kind {
        Kind::Tcp => Some(Protocol::Tcp),
        Kind::Udp => Some(Protocol::Udp),
        _ => traffic.protocol.or((demand == FlowDemand::Blocked).then_some(Protocol::Icmp)),
    };
    let (from, to) = (Some(Place::Address(packet.source)), Some(Place::Address(packet.destination)));
    let flow = symptom::Flow { from, to, protocol, port: packet.destination_port, size: traffic.size, ipv6: false };
    let mut symptom = Symptom { subject: Subject::Flow(flow), vrf: traffic.vrf.clone(), ..Symptom::default() };
    match demand {
        FlowDemand::Blocked => symptom.unplaced.push("that it should be blocked".to_owned()),
        _ => symptom.complaint = Complaint::Down,
    }
    symptom
}
