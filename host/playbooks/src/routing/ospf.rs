//! Whether the two ends of a link agree on OSPF, and why a route does not cross it if they do.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use linesman_core::FaultKind;
use linesman_core::location::Stage;
use linesman_core::symptom::Routing;

use super::bgp_peer::{bgp_peers, is_internal, peer_node};
use super::policy::{Use, apply_prefix_list};
use super::{daemon_down, igp, read_protocol, settings_of};
use crate::Observation;
use crate::cause::{Blame, Cause, End, all_shown_by};
use crate::explain::{examine_mask, examine_mtu, failures};
use crate::journey::{Course, Exchange, Journey, follow};
use crate::map::{Endpoint, Link, Side};
use crate::measure::examine_carriage;
use crate::model::{Depth, Kind, Packet, Position};
use crate::reading::Fact;
use crate::scene::Scene;

const ALL_ROUTERS: [IpAddr; 2] =
    [IpAddr::V4(Ipv4Addr::new(224, 0, 0, 5)), IpAddr::V6(Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 5))];

/// The values that neighbours must share: the row's name for each, its kind of fault, and a noun for sentences.
const SHARED: &[(&str, FaultKind, &str)] = &[
    ("area", FaultKind::OspfAreaMismatch, "area"),
    ("hello_seconds", FaultKind::OspfTimerMismatch, "hello interval"),
    ("dead_seconds", FaultKind::OspfTimerMismatch, "dead interval"),
    ("area_type", FaultKind::OspfStubMismatch, "area type"),
    ("authentication", FaultKind::OspfAuthMismatch, "authentication"),
    ("network_type", FaultKind::OspfNetworkTypeMismatch, "network type"),
];

/// One end of a link, with what its router says of OSPF.
struct Speaker {
    side: Side,
    interface: Fact,
    is_passive: bool,
    others: Vec<Fact>,
    neighbors: Vec<Fact>,
}

impl Speaker {
    fn neighbor(&self, other: &Speaker) -> Option<&Fact> {
        let is_other = |neighbor: &&Fact| match (neighbor.text("address"), other.interface.text("address")) {
            (Some(seen), Some(real)) => seen == real,
            _ => other.interface.text("router_id").is_none_or(|id| neighbor.is("router_id", id)),
        };
        self.neighbors.iter().filter(|neighbor| neighbor.is("interface", &self.side.interface)).find(is_other)
    }

    /// Whether an adjacency with a third router shows that this end's value is the agreed one.
    fn is_vouched_for(&self, other: &Speaker, value: &str) -> bool {
        let same_area = |name: &str| {
            self.others.iter().any(|own| own.is("interface", name) && own.text("area") == self.interface.text("area"))
        };
        self.neighbors.iter().any(|neighbor| {
            let on = neighbor.word("interface");
            neighbor.is("state", "full")
                && neighbor.text("router_id") != other.interface.text("router_id")
                && (on == self.side.interface || (value == "area_type" && same_area(&on)))
        })
    }

    /// The value on its other interfaces. Only one with a neighbour says anything of timers and the like.
    fn usual(&self, value: &str) -> Vec<String> {
        let works = |name: &str| {
            self.neighbors.iter().any(|neighbor| neighbor.is("interface", name) && neighbor.is("state", "full"))
        };
        let comparable = |other: &&Fact| value == "area" || (value != "area_type" && works(&other.word("interface")));
        self.others.iter().filter(comparable).map(|other| other.word(value)).collect()
    }

    fn shows(&self, value: &str, noun: &str) -> Option<Observation> {
        self.interface
            .shows(&[value, "area"], format!("The OSPF {noun} of {} is {}.", self.side, self.interface.word(value)))
    }
}

/// What keeps the adjacency down, unless neither end means to have one.
pub(super) async fn examine_ospf(scene: &mut Scene<'_>, link: &Link) -> Option<Vec<Cause>> {
    let (near, far) = match (ospf_speaker(scene, &link.near).await, ospf_speaker(scene, &link.far).await) {
        (Some(near), Some(far)) if !(near.is_passive && far.is_passive) => (near, far),
        (Some(only), None) => return examine_one_speaker(scene, &only, &link.far).await,
        (None, Some(only)) => return examine_one_speaker(scene, &only, &link.near).await,
        _ => return None,
    };
    let (node, other) = (&link.near.node, &link.far.node);
    let neighbor = near.neighbor(&far).cloned();
    let is_up = |neighbor: &Fact| neighbor.is("state", "full") || neighbor.is("state", "2-way");
    let full = neighbor.as_ref().is_some_and(is_up) && far.neighbor(&near).is_none_or(is_up);
    let state = match &neighbor {
        Some(it) => it.shows(&["state"], format!("The OSPF adjacency of {node} with {other} is {}.", it.word("state"))),
        None => {
            let statement = format!("{node} has no OSPF neighbour on {}.", link.near.interface);
            read_protocol(scene, node, Routing::Ospf, "ospf").await.lacks(&link.near.interface, statement)
        }
    };
    let mut causes = compare_speakers(scene, &near, &far);
    if causes.is_empty() && full {
        scene.rule_out(format!("The OSPF adjacency between {node} and {other}"), state);
        return Some(causes);
    }
    if causes.is_empty() {
        let areas = [near.shows("area", "area"), far.shows("area", "area")];
        scene.rule_out(
            format!("OSPF areas or timers that differ between {node} and {other}"),
            areas.into_iter().flatten(),
        );
        causes = examine_stuck_adjacency(scene, link, &near, &far).await;
    }
    scene.note(state.clone());
    Some(all_shown_by(causes, state))
}

async fn ospf_speaker(scene: &mut Scene<'_>, side: &Side) -> Option<Speaker> {
    let interfaces = read_protocol(scene, &side.node, Routing::Ospf, "ospf_interfaces").await.facts();
    let (here, others): (Vec<Fact>, Vec<Fact>) =
        interfaces.into_iter().partition(|fact| fact.is("interface", &side.interface));
    let interface = here.into_iter().next()?;
    let neighbors = read_protocol(scene, &side.node, Routing::Ospf, "ospf").await.facts();
    let is_set = scene.map.ipv6
        && settings_of(scene, &side.node, "ospf").await.named("passive").any(|it| it.is("interface", &side.interface));
    Some(Speaker { side: side.clone(), is_passive: interface.flag("passive") || is_set, interface, others, neighbors })
}

async fn examine_one_speaker(scene: &mut Scene<'_>, only: &Speaker, mute: &Side) -> Option<Vec<Cause>> {
    let has_session = bgp_peers(scene, &only.side.node)
        .await
        .iter()
        .any(|peer| !is_internal(scene, peer) && peer_node(scene, peer).as_ref() == Some(&mute.node));
    if only.is_passive || has_session {
        return None;
    }
    let expects =
        only.interface.shows(&["area"], format!("{} runs OSPF, in area {}.", only.side, only.interface.word("area")));
    if let Some(cause) =
        daemon_down(scene, &mute.node, "ospf", format!("{} runs OSPF towards it", only.side.node)).await
    {
        return Some(vec![cause.shown_by(expects)]);
    }
    let theirs = read_protocol(scene, &mute.node, Routing::Ospf, "ospf_interfaces").await;
    if !theirs.is_complete() {
        scene.admit_unread(&mute.node);
        return None;
    }
    let address = scene.map.port_at(mute).map_or(mute.interface.clone(), |port| port.address().to_string());
    let summary = format!("{mute} does not run OSPF, though {} at the other end does.", only.side);
    let cause = Cause::new(
        &mute.node,
        FaultKind::OspfNotEnabled,
        summary,
        format!("Enable OSPF on {mute}, in area {}.", only.interface.word("area")),
    );
    let lacks = theirs
        .lacks(&mute.interface, format!("{mute} is not in OSPF."))
        .or_else(|| theirs.lacks(address, format!("{mute} is not in OSPF.")));
    Some(vec![cause.shown_by(lacks).shown_by(expects).doubted_if(theirs.facts().is_empty())])
}

fn compare_speakers(scene: &Scene<'_>, near: &Speaker, far: &Speaker) -> Vec<Cause> {
    if let Some(end) = End::lacking(!near.is_passive, !far.is_passive) {
        let (passive, active) = (end.of(near, far), end.of(far, near));
        let summary = format!("{} is passive in OSPF, so {} gets no neighbour there.", passive.side, active.side.node);
        let cause = Cause::new(
            &passive.side.node,
            FaultKind::OspfPassiveInterface,
            summary,
            format!("Make {} active in OSPF.", passive.side),
        );
        let shown = passive.interface.shows(&["passive"], format!("{} is passive.", passive.side));
        return vec![cause.shown_by(shown).shown_by(active.shows("hello_seconds", "hello interval"))];
    }
    let mut causes = duplicate_router_id(scene, &near.interface, &far.interface);
    for (value, kind, noun) in SHARED {
        let (first, second) = (near.interface.word(value), far.interface.word(value));
        let unknown = *value != "authentication" && (first == "none" || second == "none");
        let follows = causes
            .iter()
            .any(|cause| cause.kind == *kind || (cause.kind == FaultKind::OspfAreaMismatch && *value == "area_type"));
        if first == second || unknown || follows {
            continue;
        }
        let witnesses = [near.usual(value), far.usual(value)].concat();
        let vouched = End::lacking(near.is_vouched_for(far, value), far.is_vouched_for(near, value));
        let blame = match (vouched, End::odd_one(&first, &second, &witnesses)) {
            (Some(end), _) => {
                Blame::Sure(end, format!("{} agrees with its other neighbours there.", end.of(far, near).side.node))
            }
            (_, Some(end)) if *value != "area" => {
                Blame::Likely(end, format!("Their other interfaces use {}.", end.of(&second, &first)))
            }
            _ => Blame::Either,
        };
        let summary = format!("The OSPF {noun} is {first} on {} and {second} on {}.", near.side, far.side);
        let cause = Cause::new(
            &near.side.node,
            *kind,
            summary,
            format!("Give {} and {} the same OSPF {noun}.", near.side, far.side),
        );
        causes.extend(
            cause.shown_by(near.shows(value, noun)).shown_by(far.shows(value, noun)).shared_with(&far.side.node, blame),
        );
    }
    causes
}

fn duplicate_router_id(scene: &Scene<'_>, first: &Fact, second: &Fact) -> Vec<Cause> {
    let Some(id) = first.address("router_id").filter(|id| second.address("router_id") == Some(*id)) else {
        return Vec::new();
    };
    let blame = match End::lacking(scene.map.owns(&first.node, id), scene.map.owns(&second.node, id)) {
        Some(end) => Blame::Sure(end, format!("It is an address of {}.", end.of(second, first).node)),
        None => Blame::Either,
    };
    let summary = format!("{} and {} both use the OSPF router id {id}.", first.node, second.node);
    let shown =
        [first, second].map(|fact| fact.shows(&["router_id"], format!("{} has the router id {id}.", fact.node)));
    let cause = Cause::new(
        &first.node,
        FaultKind::OspfDuplicateRouterId,
        summary,
        "Give each router an id of its own, and restart its OSPF process.".to_owned(),
    );
    cause.shown_by(shown.into_iter().flatten()).shared_with(&second.node, blame)
}

/// The settings agree, and the adjacency is not up.
async fn examine_stuck_adjacency(scene: &mut Scene<'_>, link: &Link, near: &Speaker, far: &Speaker) -> Vec<Cause> {
    let exchanging = [near.neighbor(far), far.neighbor(near)]
        .into_iter()
        .flatten()
        .any(|n| ["exstart", "exchange", "loading"].iter().any(|state| n.is("state", state)));
    let mut causes = if exchanging { examine_mtu(scene, link).await } else { Vec::new() };
    for (link, own, other) in [(link.clone(), near, far), (link.reversed(), far, near)] {
        let address = |it: &Speaker| it.interface.address("address").or(it.interface.address("router_id"));
        let Some(source) = address(own).filter(|it| it.is_ipv6() == scene.map.ipv6) else { continue };
        for to in [Some(ALL_ROUTERS[usize::from(source.is_ipv6())]), address(other).filter(|_| exchanging)]
            .into_iter()
            .flatten()
        {
            let start = Position::sender(&link.near.node);
            let course = Course {
                link: Some(link.clone()),
                ..Course::new(start, Packet::new(Kind::Ospf, source, to), Depth::All)
            };
            let exchanges =
                follow(scene, &course).await.into_iter().map(|request| Exchange { request, reply: None, later: None });
            if causes.is_empty() {
                causes = failures(scene, &course, &Journey { exchanges: exchanges.collect() }).await;
            }
        }
    }
    if let Some(port) = scene.map.port_at(&link.near).filter(|_| causes.is_empty() && !scene.map.ipv6).cloned() {
        causes = crate::cause::doubted(examine_mask(scene, &port).await);
    }
    if causes.is_empty() {
        causes = examine_carriage(scene, link).await.0;
    }
    if causes.is_empty() {
        causes = examine_mtu(scene, link).await.into_iter().map(|cause| cause.doubted_if(true)).collect();
    }
    if !causes.is_empty() {
        return causes;
    }
    let mut shown: Vec<Observation> = Vec::new();
    for speaker in [near, far] {
        let settings = settings_of(scene, &speaker.side.node, "ospf").await;
        let applies = |setting: &&Fact| {
            setting.is("interface", &speaker.side.interface)
                || (setting.text("area").is_some() && setting.text("area") == speaker.interface.text("area"))
        };
        let set = settings
            .named("authentication")
            .find(applies)
            .and_then(|setting| setting.shows(&["name"], format!("{} uses OSPF authentication.", speaker.side)));
        shown.extend(set.or_else(|| {
            speaker.interface.text("authentication").and_then(|_| speaker.shows("authentication", "authentication"))
        }));
    }
    let summary = match shown.len() {
        0 => {
            return igp::unexplained(
                Routing::Ospf,
                link,
                [near, far].into_iter().filter_map(|it| it.shows("area", "area")),
            );
        }
        1 => format!("Only one of {link} uses OSPF authentication."),
        _ => format!("The OSPF keys of {link} probably differ: all other settings agree."),
    };
    let next = format!("Compare the OSPF keys of {link}, and read their logs.");
    Cause::new(&link.near.node, FaultKind::OspfAuthMismatch, summary, next).shown_by(shown).across(link, Blame::Either)
}

/// The adjacency is up, and a route that `holder` has does not cross it.
pub(super) async fn examine_ospf_route(scene: &mut Scene<'_>, holder: &str, to: &Endpoint) -> Vec<Cause> {
    let (settings, prefix) = (settings_of(scene, holder, "ospf").await, to.prefix);
    if let Some(range) = settings.covering("area-range", to.address).filter(|range| range.flag("hidden")) {
        let (value, area) = (range.word("value"), range.word("area"));
        let summary = format!("The range {value} of area {area} on {holder} is not advertised, which hides {prefix}.");
        let cause = Cause::new(
            holder,
            FaultKind::OspfAreaRange,
            summary.clone(),
            format!("Advertise or remove that range on {holder}."),
        );
        return vec![cause.at(Stage::Advertisement).shown_by(range.shows(&["hidden", "value"], summary))];
    }
    for filter in settings.named("area-filter") {
        let (name, at) = (
            filter.word("value"),
            Use { node: holder, place: format!("at the border of area {}", filter.word("area")) },
        );
        if scene.read(holder, "prefix_lists", "to see whether it filters the route").await.find("name", &name).is_some()
            && let Some(cause) = apply_prefix_list(scene, &at, &name, prefix).await
        {
            let shown = filter.shows(&["value"], format!("{holder} filters an area with {name}."));
            return vec![cause.at(Stage::Advertisement).shown_by(shown)];
        }
    }
    duplicate_router_ids(scene).await
}

/// Routers that are not neighbours form their adjacencies with the same id, and overwrite each other's routes.
async fn duplicate_router_ids(scene: &mut Scene<'_>) -> Vec<Cause> {
    let mut speakers: Vec<Fact> = Vec::new();
    for router in scene.map.routers() {
        let Some(own) =
            read_protocol(scene, &router, Routing::Ospf, "ospf_interfaces").await.facts().into_iter().next()
        else {
            continue;
        };
        if let Some(twin) = speakers.iter().find(|other| other.text("router_id") == own.text("router_id")) {
            return duplicate_router_id(scene, twin, &own);
        }
        speakers.push(own);
    }
    Vec::new()
}
