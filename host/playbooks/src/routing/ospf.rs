//! Whether the two ends of a link agree on OSPF, and why a route does not cross it if they do.

use std::net::{IpAddr, Ipv4Addr};

use linesman_core::{Confidence, FaultKind};

use super::Findings;
use super::policy::Use;
use crate::Observation;
use crate::carriage::Packet;
use crate::cause::{Blame, Cause, End};
use crate::endpoint::Endpoint;
use crate::map::{Link, Side};
use crate::reading::Fact;
use crate::scene::Scene;

const ALL_ROUTERS: IpAddr = IpAddr::V4(Ipv4Addr::new(224, 0, 0, 5));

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
    others: Vec<Fact>,
    neighbors: Vec<Fact>,
}

impl Speaker {
    fn neighbor(&self, other: &Speaker) -> Option<&Fact> {
        let is_other = |neighbor: &&Fact| match (neighbor.text("address"), other.interface.text("address")) {
            (Some(seen), Some(real)) => seen == real,
            _ => neighbor.text("router_id") == other.interface.text("router_id"),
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

impl Scene<'_> {
    /// With `to`, the near end lacks a route that the far end has.
    pub(super) async fn examine_ospf(&mut self, link: &Link, to: Option<&Endpoint>) -> Findings {
        let (near, far) = match (self.ospf_speaker(&link.near).await, self.ospf_speaker(&link.far).await) {
            (Some(near), Some(far)) => (near, far),
            (Some(only), None) => return self.examine_one_speaker(&only, &link.far).await,
            (None, Some(only)) => return self.examine_one_speaker(&only, &link.near).await,
            (None, None) => return Findings::default(),
        };
        let neighbor = near.neighbor(&far).cloned();
        let full =
            neighbor.as_ref().is_some_and(|neighbor| neighbor.is("state", "full") || neighbor.is("state", "2-way"));
        let state = match &neighbor {
            Some(neighbor) => neighbor.shows(
                &["state"],
                format!(
                    "The OSPF adjacency of {} with {} is {}.",
                    link.near.node,
                    link.far.node,
                    neighbor.word("state")
                ),
            ),
            None => {
                let statement = format!("{} has no OSPF neighbour on {}.", link.near.node, link.near.interface);
                self.read_protocol(&link.near.node, "ospf", "ospf")
                    .await
                    .lacks(far.interface.word("address"), statement)
            }
        };
        let mut causes = self.compare_speakers(&near, &far);
        if near.interface.flag("passive") && far.interface.flag("passive") {
            return Findings::default();
        }
        if causes.is_empty() && !full {
            self.rule_out(
                format!("OSPF areas or timers that differ between {} and {}", link.near.node, link.far.node),
                [near.shows("area", "area"), far.shows("area", "area")].into_iter().flatten(),
            );
            causes = self.examine_stuck_adjacency(link, &near, &far).await;
        }
        if !causes.is_empty() || !full {
            self.note(state.clone());
            return causes.into_iter().map(|cause| cause.shown_by(state.clone())).collect::<Vec<_>>().into();
        }
        self.rule_out(format!("The OSPF adjacency between {} and {}", link.near.node, link.far.node), state);
        match to {
            Some(to) => self.examine_ospf_route(&near, &far, to).await,
            None => Findings::default(),
        }
    }

    async fn ospf_speaker(&mut self, side: &Side) -> Option<Speaker> {
        let interfaces = self.read_protocol(&side.node, "ospf", "ospf_interfaces").await.facts();
        let (here, others): (Vec<Fact>, Vec<Fact>) =
            interfaces.into_iter().partition(|fact| fact.is("interface", &side.interface));
        let interface = here.into_iter().next()?;
        let neighbors = self.read_protocol(&side.node, "ospf", "ospf").await.facts();
        Some(Speaker { side: side.clone(), interface, others, neighbors })
    }

    async fn examine_one_speaker(&mut self, only: &Speaker, mute: &Side) -> Findings {
        let has_session = self
            .bgp_peers(&only.side.node)
            .await
            .iter()
            .any(|peer| !self.is_internal(peer) && self.peer_node(peer).as_ref() == Some(&mute.node));
        if only.interface.flag("passive") || has_session {
            return Findings::default();
        }
        let expects = only
            .interface
            .shows(&["area"], format!("{} runs OSPF, in area {}.", only.side, only.interface.word("area")));
        if let Some(cause) =
            self.daemon_down(&mute.node, "ospf", format!("{} runs OSPF towards it", only.side.node)).await
        {
            return vec![cause.shown_by(expects)].into();
        }
        let theirs = self.read_protocol(&mute.node, "ospf", "ospf_interfaces").await;
        if !theirs.is_complete() {
            self.admit_unread(&mute.node);
            return Findings::default();
        }
        let address = self.map.port_at(mute).map_or(mute.interface.clone(), |port| port.address().to_string());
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
        vec![cause.shown_by(lacks).shown_by(expects).sure_if(!theirs.facts().is_empty())].into()
    }

    fn compare_speakers(&self, near: &Speaker, far: &Speaker) -> Vec<Cause> {
        if let Some(end) = End::lacking(!near.interface.flag("passive"), !far.interface.flag("passive")) {
            let (passive, active) = (end.of(near, far), end.of(far, near));
            let summary =
                format!("{} is passive in OSPF, so {} gets no neighbour there.", passive.side, active.side.node);
            let cause = Cause::new(
                &passive.side.node,
                FaultKind::OspfPassiveInterface,
                summary,
                format!("Make {} active in OSPF.", passive.side),
            );
            let shown = passive.interface.shows(&["passive"], format!("{} is passive.", passive.side));
            return vec![cause.shown_by(shown).shown_by(active.shows("hello_seconds", "hello interval"))];
        }
        let mut causes = self.duplicate_router_id(&near.interface, &far.interface);
        for (value, kind, noun) in SHARED {
            let (first, second) = (near.interface.word(value), far.interface.word(value));
            let unknown = *value != "authentication" && (first == "none" || second == "none");
            let follows = causes.iter().any(|cause| {
                cause.kind == *kind || (cause.kind == FaultKind::OspfAreaMismatch && *value == "area_type")
            });
            if first == second || unknown || follows {
                continue;
            }
            let witnesses = [near.usual(value), far.usual(value)].concat();
            let vouched = End::lacking(near.is_vouched_for(far, value), far.is_vouched_for(near, value));
            let blame = match (vouched, End::odd_one(&first, &second, &witnesses)) {
                (Some(end), _) => {
                    Blame::Sure(end, format!("{} agrees with its other neighbours there.", end.of(far, near).side.node))
                }
                (_, Some(end)) => {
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
                cause
                    .shown_by(near.shows(value, noun))
                    .shown_by(far.shows(value, noun))
                    .shared_with(&far.side.node, blame),
            );
        }
        causes
    }

    fn duplicate_router_id(&self, first: &Fact, second: &Fact) -> Vec<Cause> {
        let Some(id) = first.address("router_id").filter(|id| second.address("router_id") == Some(*id)) else {
            return Vec::new();
        };
        let blame = match End::lacking(self.map.owns(&first.node, id), self.map.owns(&second.node, id)) {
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
    async fn examine_stuck_adjacency(&mut self, link: &Link, near: &Speaker, far: &Speaker) -> Vec<Cause> {
        let exchanging = [near.neighbor(far), far.neighbor(near)]
            .into_iter()
            .flatten()
            .any(|n| ["exstart", "exchange", "loading"].iter().any(|state| n.is("state", state)));
        let mut causes = if exchanging { self.examine_mtu(link, &[]).await } else { Vec::new() };
        let ports = (self.map.port_at(&link.near).cloned(), self.map.port_at(&link.far).cloned());
        if let (true, (Some(first), Some(second))) = (causes.is_empty(), ports) {
            let (a, b) = (first.address(), second.address());
            let packets =
                [(a, ALL_ROUTERS), (b, ALL_ROUTERS), (a, b), (b, a)].map(|(from, to)| Packet::new("ospf", from, to));
            let ends = [&link.near, &link.far].map(|side| (side.node.as_str(), Some(side.interface.as_str())));
            causes = self.filters_between(ends, &packets).await;
            if causes.is_empty() && !near.interface.is("network_type", "point-to-point") {
                causes = self.examine_mask(&first).await;
            }
        }
        if causes.is_empty() {
            causes = self.examine_carriage(link).await.0;
        }
        if causes.is_empty() {
            causes = self.examine_mtu(link, &[]).await.into_iter().map(|cause| cause.sure_if(false)).collect();
        }
        if !causes.is_empty() {
            return causes;
        }
        let mut shown: Vec<Observation> = Vec::new();
        for speaker in [near, far] {
            let settings = self.settings_of(&speaker.side.node, "ospf").await;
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
        let (kind, summary) = match shown.len() {
            0 => (
                FaultKind::Other,
                format!("OSPF does not come up between {link}, and nothing that could be read shows why."),
            ),
            1 => (FaultKind::OspfAuthMismatch, format!("Only one of {link} uses OSPF authentication.")),
            _ => (
                FaultKind::OspfAuthMismatch,
                format!("The OSPF keys of {link} probably differ: all other settings agree."),
            ),
        };
        let cause = Cause::new(
            &link.near.node,
            kind,
            summary,
            format!("Compare the OSPF keys of {link}, and read their logs."),
        )
        .shown_by(shown);
        if kind == FaultKind::Other {
            self.in_doubt = true;
            self.asides.push(cause.at_most(Confidence::Low));
            return Vec::new();
        }
        cause.shared_with(&link.far.node, Blame::Either)
    }

    /// The adjacency is up, and the route does not cross it.
    async fn examine_ospf_route(&mut self, near: &Speaker, far: &Speaker, to: &Endpoint) -> Findings {
        let (holder, prefix) = (&far.side.node, to.prefix);
        let settings = self.settings_of(holder, "ospf").await;
        if let Some(range) = settings.covering("area-range", to.address).filter(|range| range.flag("hidden")) {
            let summary = format!(
                "The range {} of area {} on {holder} is not advertised, which hides {prefix}.",
                range.word("value"),
                range.word("area")
            );
            let cause = Cause::new(
                holder,
                FaultKind::OspfAreaRange,
                summary.clone(),
                format!("Advertise or remove that range on {holder}."),
            );
            return vec![cause.shown_by(range.shows(&["hidden", "value"], summary))].into();
        }
        for filter in settings.named("area-filter") {
            let (name, at) = (
                filter.word("value"),
                Use { node: holder, place: format!("at the border of area {}", filter.word("area")) },
            );
            if self
                .read(holder, "prefix_lists", "to see whether it filters the route")
                .await
                .find("name", &name)
                .is_some()
                && let Some(cause) = self.apply_prefix_list(&at, &name, prefix).await
            {
                return vec![
                    cause.shown_by(filter.shows(&["value"], format!("{holder} filters an area with {name}."))),
                ]
                .into();
            }
        }
        let attached = self.map.ports_of(holder).find(|port| port.net.contains(&to.address)).cloned();
        let in_ospf = |name: &str| far.others.iter().chain([&far.interface]).any(|other| other.is("interface", name));
        if let Some(port) = attached.filter(|port| !in_ospf(&port.interface)) {
            let connected = settings.named("redistribute").find(|setting| setting.is("value", "connected"));
            if let Some(name) = connected.and_then(|setting| setting.text("route_map")) {
                let at = Use { node: holder, place: "on its way into OSPF".to_owned() };
                return self
                    .apply_route_map(&at, name, prefix)
                    .await
                    .dropped
                    .map(|cause| Findings::omission("ospf", cause))
                    .unwrap_or_default();
            }
            if connected.is_none() {
                let interfaces = self.read_protocol(holder, "ospf", "ospf_interfaces").await;
                let summary =
                    format!("{}, which has {prefix}, is not in OSPF, so that subnet is not announced.", port.side());
                let cause = Cause::new(
                    holder,
                    FaultKind::OspfNotEnabled,
                    summary,
                    format!("Add {} to OSPF, as a passive interface.", port.side()),
                );
                let lacks = interfaces.lacks(port.address(), format!("{} is not in OSPF.", port.side()));
                return Findings::omission(
                    "ospf",
                    cause.shown_by(lacks).shown_by(port.observed()).sure_if(interfaces.is_complete()),
                );
            }
        }
        let mut causes = self.examine_installation(&near.side.node, "ospf", to).await;
        if causes.is_empty() {
            causes = self.duplicate_router_ids().await;
        }
        causes.into()
    }

    /// Routers that are not neighbours form their adjacencies with the same id, and overwrite each other's routes.
    async fn duplicate_router_ids(&mut self) -> Vec<Cause> {
        let mut speakers: Vec<Fact> = Vec::new();
        for router in self.map.routers() {
            let Some(own) = self.read_protocol(&router, "ospf", "ospf_interfaces").await.facts().into_iter().next()
            else {
                continue;
            };
            if let Some(twin) = speakers.iter().find(|other| other.text("router_id") == own.text("router_id")) {
                return self.duplicate_router_id(twin, &own);
            }
            speakers.push(own);
        }
        Vec::new()
    }
}
