//! Why two routers do not learn each other's EVPN or VPN routes, and why a VRF lacks a route.

use std::net::IpAddr;

use linesman_core::location::Stage;
use linesman_core::{FaultKind, Operation};

use super::twin::unmatched_targets;
use crate::cause::{Blame, Cause, End, doubted, rivals};
use crate::explain::{examine_attachment, examine_links, failures, route_by_hand};
use crate::journey::{Branch, Course, fetch, travel};
use crate::map::{Link, Port, Side};
use crate::model::{Depth, Kind, Packet, Position};
use crate::reading::Fact;
use crate::routing::{bgp_peers, examine_session, peer_node};
use crate::scene::{Ask, Plane, Scene, distinct};
use crate::tables::Vni;

/// The settings without which a router sends or takes no such routes, and whether each is the sender's.
const NEEDED: [(&str, bool); 8] = [
    ("advertise-all-vni", true),
    ("advertise", true),
    ("redistribute", true),
    ("export-vpn", true),
    ("label-export", true),
    ("route-target-export", true),
    ("import-vpn", false),
    ("route-target-import", false),
];
const MAX_RELAYS: usize = 4;

/// The first VTEP sends nothing that the second would take.
pub async fn explain_unjoined(scene: &mut Scene<'_>, [near, far]: &[Vni; 2]) -> Vec<Cause> {
    let [own, other] = [near, far].map(|vni| Side::new(&vni.fact.node, &vni.interface));
    for (value, kind, called) in
        [("vni", FaultKind::VniMismatch, "VNI"), ("port", FaultKind::TunnelEndpoint, "UDP port")]
    {
        let of = |vni: &Vni| if value == "vni" { vni.vni } else { vni.port.into() };
        if of(near) == of(far) {
            continue;
        }
        let mut witnesses = Vec::new();
        for node in other_vteps(scene, [&own.node, &other.node]).await {
            witnesses.extend(fetch(scene, "to compare its VNIs", |it| it.tables.vnis(&node)).await.iter().map(of));
        }
        let blame = End::odd_one(&of(near), &of(far), &witnesses).map_or(Blame::Either, |end| {
            Blame::Sure(end, format!("Other VTEPs agree with {}.", end.of(&other, &own).node))
        });
        let summary = format!("{own} has the {called} {}, and {other} has {} for the same segment.", of(near), of(far));
        let shown = [near, far].map(|it| {
            it.fact.shows(&[value, "vni"], format!("{} {} has the {called} {}.", it.fact.node, it.interface, of(it)))
        });
        let cause = Cause::of_port(&own, kind, summary, format!("Give both the same {called}."));
        return cause.at(Stage::Link).shown_by(shown.into_iter().flatten()).shared_across(&other, blame);
    }
    for vni in [near, far] {
        let node = &vni.fact.node;
        if let Some(source) = vni.source.filter(|it| !scene.map.owns(node, *it)) {
            let summary =
                format!("{node} {} has the source {source}, which is on no interface of {node}.", vni.interface);
            let cause = Cause::new(
                node,
                FaultKind::TunnelEndpoint,
                summary.clone(),
                format!("Correct the VTEP address of {node}."),
            );
            return vec![cause.at(Stage::Link).on(&vni.interface).shown_by(vni.fact.shows(&["source"], summary))];
        }
    }
    let peers = fetch(scene, "to see its VTEPs", |it| it.tables.vxlan_peers(&own.node)).await;
    let summary = format!("{} does not have {} among its peers for VNI {}.", own.node, other.node, near.vni);
    let lacks = far.source.and_then(|address| peers.reading.lacks(address, summary.clone()));
    let listed = peers
        .iter()
        .filter(|it| it.serves(near))
        .filter_map(|it| it.fact.shows(&["address"], format!("{own} floods to {}.", it.address)));
    let mapped = far.fact.shows(&["vni"], format!("{other} has VNI {}.", far.vni));
    let shown: Vec<_> = lacks.into_iter().chain(listed).chain(mapped).collect();
    let missing = Cause::of_port(
        &own,
        FaultKind::VtepMissing,
        summary,
        format!("Find out why {} does not flood to {}.", own.node, other.node),
    );
    let missing = missing.at(Stage::Link).shown_by(shown.clone());
    if !has_family(scene, &own.node, "evpn").await && !has_family(scene, &other.node, "evpn").await {
        return vec![missing];
    }
    let scope = |setting: &Fact| {
        setting.text("vrf").is_none_or(|it| it == "default")
            && setting.number("vni").is_none_or(|vni: u32| vni == near.vni)
    };
    let causes =
        examine_exchange(scene, [&other.node, &own.node], far.source.zip(near.source), "evpn", [&scope, &scope]).await;
    match causes.is_empty() {
        true => missing.shared_across(&other, Blame::Either),
        false => causes.into_iter().map(|cause| cause.shown_by(shown.clone())).collect(),
    }
}

async fn other_vteps(scene: &mut Scene<'_>, pair: [&String; 2]) -> Vec<String> {
    let others = scene.map.surveyed.iter().filter(|node| !pair.contains(node) && scene.map.joins_subnets(node));
    scene.offering(&Vec::from_iter(others.take(scene.settings.survey_nodes).cloned()), "vnis").await
}

fn carries(peer: &Fact, family: &str) -> bool {
    peer.list("families").iter().any(|own| own.contains(family))
}

async fn has_family(scene: &mut Scene<'_>, node: &str, family: &str) -> bool {
    bgp_peers(scene, node).await.iter().any(|peer| carries(peer, family))
}

type Scope<'a> = &'a (dyn Fn(&Fact) -> bool + Sync);

/// Routes of `family` do not get from the first router to the second. `ends` are their addresses in the underlay.
async fn examine_exchange(
    scene: &mut Scene<'_>,
    pair: [&String; 2],
    ends: Option<(IpAddr, IpAddr)>,
    family: &str,
    scopes: [Scope<'_>; 2],
) -> Vec<Cause> {
    if let Some((from, to)) = ends {
        let course = Course::new(Position::sender(pair[0]), Packet::new(Kind::Ping, from, to), Depth::Routes);
        let journey = travel(scene, &course).await;
        let causes = failures(scene, &course, &journey).await;
        if !causes.is_empty() {
            return causes;
        }
    }
    let causes = compare_settings(scene, pair, scopes).await;
    let causes = if causes.is_empty() { examine_sessions(scene, pair, family).await } else { causes };
    if causes.is_empty() { examine_reflectors(scene, pair, family).await } else { causes }
}

/// An internal neighbour of both passes routes between them only if one is its client.
async fn examine_reflectors(scene: &mut Scene<'_>, pair: [&String; 2], family: &str) -> Vec<Cause> {
    let own = bgp_peers(scene, pair[1]).await;
    let relays = distinct(own.iter().filter(|peer| carries(peer, family)).filter_map(|peer| peer_node(scene, peer)));
    let mut causes = Vec::new();
    for relay in relays.iter().take(MAX_RELAYS) {
        let mut views = bgp_peers(scene, relay).await;
        views.retain(|view| peer_node(scene, view).is_some_and(|node| pair.contains(&&node)));
        let are_internal = views.len() > 1
            && views
                .iter()
                .all(|it| it.integer("local_as").is_some() && it.integer("local_as") == it.integer("remote_as"));
        let settings = scene.read(relay, "routing_config", "to see whether it reflects routes").await;
        let is_client = |setting: &Fact| {
            setting.is("name", "route-reflector-client")
                && setting.text("family").is_some_and(|own| own.contains(family))
                && views.iter().any(|it| [it.text("neighbor"), it.text("group")].contains(&setting.text("neighbor")))
        };
        if !are_internal || !settings.is_complete() || settings.facts().iter().any(is_client) {
            return Vec::new();
        }
        let summary = format!(
            "{relay} has internal sessions with {} and {}, and neither is its route-reflector client for {}.",
            pair[0],
            pair[1],
            family.to_uppercase()
        );
        let shown = views.iter().filter_map(|it| {
            it.shows(&["remote_as"], format!("{relay} has {} as an internal neighbour.", it.word("neighbor")))
        });
        let cause = Cause::new(
            relay,
            FaultKind::VpnRouteMissing,
            summary,
            format!("Make them clients of {relay} in that family."),
        );
        causes.push(cause.at(Stage::Advertisement).shown_by(shown));
    }
    doubted(causes)
}

/// Two routers that trade routes have the same settings for it, so what only one has, the other lacks.
async fn compare_settings(scene: &mut Scene<'_>, pair: [&String; 2], scopes: [Scope<'_>; 2]) -> Vec<Cause> {
    let readings =
        scene.read_both(pair[0], pair[1], "routing_config", "to compare what each exports and imports").await;
    if !readings.iter().all(|it| it.is_complete()) {
        return Vec::new();
    }
    let [sender, receiver] = [0, 1].map(|end| {
        Vec::from_iter(readings[end].rows().into_iter().filter(|it| it.is("protocol", "bgp") && scopes[end](it)))
    });
    let named =
        |settings: &[Fact], name: &str| Vec::from_iter(settings.iter().filter(|it| it.is("name", name)).cloned());
    let written = |setting: &Fact| {
        setting.shows(
            &["value", "name"],
            format!("{} has `{} {}`.", setting.node, setting.word("name"), setting.word("value")),
        )
    };
    let [exported, imported] = [named(&sender, "route-target-export"), named(&receiver, "route-target-import")];
    let targets = |settings: &[Fact]| {
        Vec::from_iter(
            settings.iter().flat_map(|it| it.word("value").split(' ').map(str::to_owned).collect::<Vec<_>>()),
        )
    };
    let (sent, taken) = (targets(&exported), targets(&imported));
    let are_automatic = sent.is_empty() && taken.is_empty();
    if !are_automatic && !sent.iter().any(|it| taken.contains(it)) {
        let usual =
            [targets(&named(&sender, "route-target-import")), targets(&named(&receiver, "route-target-export"))]
                .concat();
        let is_usual = |own: &[String]| own.iter().any(|it| usual.contains(it)) || (own.is_empty() && usual.is_empty());
        let blame = End::lacking(is_usual(&sent), is_usual(&taken)).map_or(Blame::Either, |end| {
            Blame::Likely(end, "The targets of the other direction differ from its.".to_owned())
        });
        let or_own = |own: &[String]| if own.is_empty() { "no configured target".to_owned() } else { own.join(", ") };
        let summary =
            format!("{} exports with {}, and {} imports {}.", pair[0], or_own(&sent), pair[1], or_own(&taken));
        let cause =
            Cause::new(pair[0], FaultKind::RouteTargetMismatch, summary, "Make the two route targets meet.".to_owned());
        return cause
            .at(Stage::Advertisement)
            .shown_by(exported.iter().chain(&imported).filter_map(written))
            .shared_with(pair[1], blame);
    }
    for (name, is_senders) in NEEDED {
        let ends = [(pair[0], &sender, &receiver), (pair[1], &receiver, &sender)];
        let is_needed = |end: usize| name == "advertise-all-vni" || is_senders == (end == 0);
        for (_, (node, own, other)) in ends.into_iter().enumerate().filter(|(end, _)| is_needed(*end)) {
            if let Some(theirs) = named(other, name).first().filter(|_| named(own, name).is_empty()) {
                let summary = format!("{node} lacks the BGP setting `{name}`, which {} has.", theirs.node);
                let cause = Cause::new(
                    node,
                    FaultKind::VpnRouteMissing,
                    summary,
                    format!("Compare the BGP settings of {} and {}.", pair[0], pair[1]),
                );
                return doubted(vec![cause.at(Stage::Advertisement).shown_by(written(theirs))]);
            }
        }
    }
    Vec::new()
}

/// The sessions of both routers, from both ends.
async fn examine_sessions(scene: &mut Scene<'_>, pair: [&String; 2], family: &str) -> Vec<Cause> {
    let mut causes = Vec::new();
    for node in pair {
        let (mut works, mut found) = (false, Vec::new());
        for peer in bgp_peers(scene, node).await.into_iter().take(2 * MAX_RELAYS) {
            let far = peer_node(scene, &peer);
            let mut views = match &far {
                Some(far) => bgp_peers(scene, far).await,
                None => Vec::new(),
            };
            views.retain(|view| peer_node(scene, view).as_ref() == Some(node));
            let [here, there] = [carries(&peer, family), views.iter().any(|view| carries(view, family))];
            if !peer.is("state", "established") && (here || there) {
                found.extend(examine_session(scene, &peer).await);
            } else if let Some(view) = views.first().filter(|_| here != there) {
                let (lacking, having) = if here { (view, &peer) } else { (&peer, view) };
                let summary = format!(
                    "{} has not activated the {} family for {}, which has.",
                    lacking.node,
                    family.to_uppercase(),
                    having.node
                );
                let shown = [lacking, having].map(|it| {
                    it.shows(
                        &["families", "neighbor"],
                        format!("{} has {} for {}.", it.node, it.list("families").join(", "), it.word("neighbor")),
                    )
                });
                let cause = Cause::new(
                    &lacking.node,
                    FaultKind::BgpAddressFamily,
                    summary,
                    format!("Activate the family on {}.", lacking.node),
                );
                found.push(cause.at(Stage::Session).shown_by(shown.into_iter().flatten()));
            } else {
                works |= here;
            }
        }
        // One good session is enough to carry the routes.
        causes.extend(found.into_iter().map(|cause| if works { cause.unlikely() } else { cause }));
    }
    rivals(causes)
}

/// Why a packet's last router has no route for it in its VRF, or one that takes it astray.
pub async fn explain_in_vrf(scene: &mut Scene<'_>, branch: &Branch) -> Vec<Cause> {
    let Some(last) = branch.steps.iter().rfind(|step| step.at.vrf != "default") else { return Vec::new() };
    let (node, vrf, to) = (&last.at.node, &last.at.vrf, last.left.destination);
    if let Some(route) = last.route.as_ref().filter(|it| it.is_by_hand() && !it.is_default()) {
        return vec![route_by_hand(last, route, branch)];
    }
    let stray = examine_stray_port(scene, branch, to).await;
    if !stray.is_empty() {
        return stray;
    }
    let map = &scene.map;
    let attached =
        map.every_port().filter(|it| it.net.contains(&to) && it.is_routable() && map.joins_subnets(&it.node));
    let Some(home) = attached.min_by_key(|it| (it.vrf != *vrf, it.node != *node)).cloned() else {
        let host = map.owners(to).first().map(|port| (*port).clone());
        return match host {
            Some(host) => examine_attachment(scene, &host).await,
            None => Vec::new(),
        };
    };
    if let Some(link) = scene.map.link_at(&home.side()) {
        let causes = examine_links(scene, &[link]).await;
        if !causes.is_empty() {
            return causes;
        }
    }
    let (prefix, there) = (home.subnet(), &home.vrf);
    let held = home.observed();
    let lacks = format!("{node} has no route to {prefix} in VRF {vrf}");
    if home.node == *node {
        let summary = format!("{lacks}. That subnet is on {} in VRF {there}, and nothing leaks it.", home.interface);
        let next = format!("Leak {prefix} into VRF {vrf}, or check which VRF the two interfaces should be in.");
        return vec![Cause::new(node, FaultKind::VpnRouteMissing, summary, next).at(Stage::Route).shown_by(held)];
    }
    let pair = [&home.node, node];
    let mut causes = compare_vrfs(scene, [(&home.node, there), (node, vrf)]).await;
    if causes.is_empty() {
        let family = if has_family(scene, node, "evpn").await || has_family(scene, &home.node, "evpn").await {
            "evpn"
        } else {
            "vpn"
        };
        let loopback = |node| {
            scene
                .map
                .ports_of(node)
                .find(|it| it.is_single() && it.is_routable() && it.address().is_ipv4())
                .map(Port::address)
        };
        let ends = loopback(&home.node).zip(loopback(node));
        let scope = |vrf: &String, it: &Fact| it.is("vrf", vrf) || it.is("name", "advertise-all-vni");
        causes = examine_exchange(scene, pair, ends, family, [&|it| scope(there, it), &|it| scope(vrf, it)]).await;
    }
    if causes.iter().all(|cause| cause.grounds.unlikely) {
        let summary = format!("{lacks}, though {} has it in VRF {there}.", home.node);
        let next = format!("Follow {prefix} from the BGP table of {} to that of {node}.", home.node);
        let cause = Cause::new(node, FaultKind::VpnRouteMissing, summary, next).at(Stage::Acceptance);
        let is_learned = has_learned(scene, node, vrf, to).await;
        causes.extend(if is_learned { doubted(vec![cause]) } else { cause.shared_with(&home.node, Blame::Either) });
    }
    causes.into_iter().map(|cause| cause.shown_by(held.clone())).collect()
}

/// Whether the routing table has a route that the forwarding table lacks.
async fn has_learned(scene: &mut Scene<'_>, node: &str, vrf: &str, to: IpAddr) -> bool {
    let table = fetch(scene, "to see its routing table", |it| it.tables.routes(node, vrf, to, Plane::Routing)).await;
    table.iter().any(|route| route.is_learned() && !route.is_default() && route.prefix.contains(&to))
}

/// The router's port to an end of the flow, if it has lost its address or its VRF.
async fn examine_stray_port(scene: &mut Scene<'_>, branch: &Branch, to: IpAddr) -> Vec<Cause> {
    let map = &scene.map;
    let hosts = map.owners(to).into_iter().filter(|it| !map.joins_subnets(&it.node));
    let cables: Vec<Link> =
        hosts.filter_map(|host| Some(Link { far: map.across(&host.side())?, near: host.side() })).collect();
    let vrf =
        branch.steps.iter().rfind(|step| step.at.vrf != "default").map(|step| step.at.vrf.clone()).unwrap_or_default();
    let mut causes = Vec::new();
    for cable in cables.iter().filter(|it| scene.map.is_router(&it.far.node)).collect::<Vec<_>>() {
        causes.extend(examine_links(scene, std::slice::from_ref(cable)).await);
        let Some(row) = scene.interface(&cable.far).await else { continue };
        let is_in_vrf = row.text("master").is_none() || row.text("master") == row.text("vrf");
        let is_attached =
            scene.map.every_port_of(&cable.far.node).any(|it| it.side() == cable.far && it.net.contains(&to));
        let has_vrf = scene.map.ports_in(&cable.far.node, &vrf).next().is_some();
        let (side, next) = (&cable.far, format!("Check the VRF and address of {}.", cable.far));
        let cause = if is_in_vrf && !is_attached {
            Cause::of_port(
                side,
                FaultKind::WrongAddress,
                format!("{side}, which leads to {}, has no address on its subnet.", cable.near.node),
                next,
            )
        } else if is_attached && scene.map.vrf_at(side) == "default" && (has_vrf || cables.len() == 1) {
            Cause::of_port(
                side,
                FaultKind::VpnRouteMissing,
                format!("{side}, which leads to {}, is in no VRF, and the traffic is in VRF {vrf}.", cable.near.node),
                next,
            )
        } else {
            continue;
        };
        causes.push(
            cause
                .at(Stage::Port)
                .shown_by(row.shows(&["name"], format!("{side} is the interface that faces {}.", cable.near.node)))
                .doubted_if(true),
        );
    }
    causes
}

/// Route targets, and the layer-3 VNI, of a VRF on two routers.
async fn compare_vrfs(scene: &mut Scene<'_>, ends: [(&String, &String); 2]) -> Vec<Cause> {
    let (mut rows, mut vnis) = (Vec::new(), Vec::new());
    for (node, vrf) in ends {
        let routing = |operation| Ask { plane: Plane::Routing, ..Ask::new(node, Operation::new(operation)) };
        rows.extend(
            scene
                .ask(routing("vrfs"), "to see its route targets")
                .await
                .rows()
                .into_iter()
                .find(|it| it.is("name", vrf)),
        );
        vnis.extend(
            scene.ask(routing("vnis"), "to see its VNIs").await.rows().into_iter().find(|it| it.is("vrf", vrf)),
        );
    }
    let distinct_vnis = distinct(vnis.iter().filter_map(|it| it.integer("vni")));
    if let ([first, second], 2) = (&vnis[..], distinct_vnis.len()) {
        return super::twin::different_vnis(&format!("VRF {}", ends[1].1), [first, second], &[]);
    }
    match &rows[..] {
        [sender, receiver] => unmatched_targets(sender, receiver, &rows),
        _ => Vec::new(),
    }
}
