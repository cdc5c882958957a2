//! Why a route does not cross a BGP session that is up.

use ipnet::IpNet;
use linesman_core::location::Stage;
use linesman_core::{FaultKind, Operation};

use super::bgp_peer::{bgp_peers, far_view, is_internal, own_as, state_of};
use super::bgp_session::examine_calls;
use super::bgp_use::{examine_installation, examine_received, find_setter, learned_from};
use super::missing::{chase, routes_to};
use super::policy::{Use, apply_policy, apply_route_map, policy_name};
use super::{examine_session, runs, settings_of};
use crate::Observation;
use crate::cause::{Cause, all_shown_by, doubted};
use crate::explain::examine_mask;
use crate::map::Endpoint;
use crate::reading::{Fact, Reading};
use crate::scene::{Ask, Scene};
use crate::tables::family;

const NOT_PASSED_ON: [&str; 3] = ["no-export", "no-advertise", "local-as"];

pub(super) async fn bgp_paths(scene: &mut Scene<'_>, node: &str, address: std::net::IpAddr) -> Reading {
    if !runs(scene, node, "bgp").await {
        return Reading { node: node.to_owned(), collection: None };
    }
    let operation = Operation::new("bgp_routes").with("address", address.to_string());
    scene.ask(Ask::new(node, operation), &format!("to see its BGP paths to {address}")).await
}

/// The node's paths for the longest prefix that covers the address, the best first. A default counts only if it is the route in question.
pub(super) async fn specific_paths(scene: &mut Scene<'_>, node: &str, to: &Endpoint) -> Vec<Fact> {
    let mut paths = bgp_paths(scene, node, to.address).await.facts();
    let length = |path: &Fact| path.prefix("prefix").filter(|it| it.contains(&to.address)).map(|it| it.prefix_len());
    let longest = paths.iter().filter_map(length).max().filter(|length| *length > 0 || to.prefix.prefix_len() == 0);
    paths.retain(|path| longest.is_some() && length(path) == longest);
    paths.sort_by_key(|path| !path.flag("best"));
    paths
}

/// `None` if the router has the route in BGP, or that cannot be read. Otherwise why it does not.
pub(super) async fn bgp_offer(scene: &mut Scene<'_>, holder: &str, to: &Endpoint) -> Option<Vec<Cause>> {
    let path = specific_paths(scene, holder, to).await.into_iter().next();
    let route = routes_to(scene, holder, to.address).await.into_iter().next();
    // A summary that it only passes on does not stand for a subnet of its own.
    let is_for_it = |path: &&Fact| {
        path.flag("local")
            || route.as_ref().is_none_or(|it| path.prefix("prefix").is_some_and(|own| own.prefix_len() >= it.length()))
    };
    let is_usable =
        path.as_ref().filter(is_for_it).is_some_and(|path| path.boolean("best") != Some(false) || path.flag("valid"));
    if is_usable || !bgp_paths(scene, holder, to.address).await.is_complete() {
        return None;
    }
    let causes = examine_origin(scene, holder, path, to).await;
    Some(causes.into_iter().map(|cause| Cause { stage: cause.stage.or(Some(Stage::Origination)), ..cause }).collect())
}

/// `peer` is either end's view of a session between `holder`, which has the route in BGP, and a router that lacks it.
pub(super) async fn examine_bgp_crossing(
    scene: &mut Scene<'_>,
    peer: &Fact,
    holder: &str,
    to: &Endpoint,
) -> Vec<Cause> {
    let mut faults = examine_session(scene, peer).await;
    let (sender, receiver) = ends_of(scene, peer, holder).await;
    let path = specific_paths(scene, holder, to).await.into_iter().next();
    let prefix = path.as_ref().and_then(|path| path.prefix("prefix")).unwrap_or(to.prefix);
    if !faults.is_empty() || !peer.is("state", "established") {
        // A policy that is aimed at the route would still drop it once the session is mended.
        let hidden = examine_policies(scene, sender.as_ref(), receiver.as_ref(), prefix, false).await;
        faults.extend(hidden.into_iter().filter(|cause| !cause.grounds.doubted).map(Cause::hidden));
        return faults;
    }
    if let Some(receiver) = &receiver {
        scene.rule_out(format!("The BGP session between {} and {holder}", receiver.node), state_of(receiver));
    }
    let has =
        path.as_ref().and_then(|path| path.shows(&["best", "next_hop"], format!("{holder} has {prefix} in BGP.")));
    scene.rule_out(format!("{holder} not having {prefix} to announce"), has.clone());
    if let Some(receiver) = &receiver {
        let received = specific_paths(scene, &receiver.node, to).await;
        if let Some(path) = received.iter().find(|path| path.prefix("prefix") == Some(prefix) && !path.flag("local")) {
            let causes = examine_received(scene, path, receiver, sender.as_ref(), to).await;
            let summary = format!("{} has {prefix} in BGP, and does not use it.", receiver.node);
            let unused = Cause::new(
                &receiver.node,
                FaultKind::Other,
                summary.clone(),
                format!("Check the distance and the table map of BGP on {}.", receiver.node),
            );
            return if causes.is_empty() {
                vec![unused.at(Stage::Installation).shown_by(path.shows(&["next_hop"], summary)).doubted_if(true)]
            } else {
                causes
            };
        }
    }
    let mut causes = examine_policies(scene, sender.as_ref(), receiver.as_ref(), prefix, true).await;
    if let (true, Some(sender), Some(path)) = (causes.is_empty(), &sender, &path) {
        causes = examine_withholding(scene, sender, receiver.as_ref(), path, to).await;
        // A session stays established until its hold time ends, though its ends no longer reach each other.
        if let Some(receiver) = receiver.as_ref().filter(|_| causes.is_empty()) {
            causes = doubted(examine_calls(scene, sender, receiver).await);
        }
        if causes.is_empty() {
            causes = locate(scene, sender, receiver.as_ref(), path, to).await;
        }
    }
    all_shown_by(causes, has)
}

/// A router that is not offered a subnet may be meant to reach it by a default route or a summary. Gives what stops that.
pub(super) async fn examine_wider_route(scene: &mut Scene<'_>, peer: &Fact, holder: &str, to: &Endpoint) -> Vec<Cause> {
    let (sender, receiver) = ends_of(scene, peer, holder).await;
    let settings = settings_of(scene, holder, "bgp").await;
    let sends_default = sender.as_ref().is_some_and(|it| settings.for_peer("default-originate", it).is_some());
    let paths = bgp_paths(scene, holder, to.address).await.facts();
    let held = paths.iter().filter(|path| path.flag("best")).filter_map(|path| path.prefix("prefix"));
    let held = held.filter(|it| it.contains(&to.address) && it.prefix_len() < to.prefix.prefix_len()).min();
    let default = IpNet::new(to.address, 0).ok().map(|it| it.trunc()).filter(|_| sends_default);
    let Some(wider) = default.or(held) else { return Vec::new() };
    let mut causes = examine_session(scene, peer).await;
    if causes.is_empty() {
        // A default route that is made for one neighbour passes no outbound policy.
        let sender = sender.filter(|_| !sends_default);
        causes = examine_policies(scene, sender.as_ref(), receiver.as_ref(), wider, false).await;
    }
    if let Some(receiver) = receiver.filter(|_| causes.is_empty()) {
        causes = examine_installation(scene, &receiver.node, "bgp", &Endpoint { prefix: wider, ..to.clone() }).await;
    }
    causes
}

pub(super) async fn is_announced(scene: &mut Scene<'_>, peer: &Fact, holder: &str, prefix: IpNet) -> bool {
    let (Some(sender), _) = ends_of(scene, peer, holder).await else { return false };
    advertises(scene, &sender, prefix).await.is_some_and(|(sent, _)| sent)
}

/// The views of a session from the end that has the route, and from the other.
async fn ends_of(scene: &mut Scene<'_>, peer: &Fact, holder: &str) -> (Option<Fact>, Option<Fact>) {
    let other = far_view(scene, peer).await;
    if peer.node == holder { (Some(peer.clone()), other) } else { (other, Some(peer.clone())) }
}

/// Nothing that could be judged drops the route, so all that is known is on which side of the session it is lost.
async fn locate(
    scene: &mut Scene<'_>,
    sender: &Fact,
    receiver: Option<&Fact>,
    path: &Fact,
    to: &Endpoint,
) -> Vec<Cause> {
    let Some(prefix) = path.prefix("prefix") else { return Vec::new() };
    let (node, neighbor) = (&sender.node, receiver.map_or(sender.word("neighbor"), |it| it.node.clone()));
    let Some((sent, shown)) = advertises(scene, sender, prefix).await else { return Vec::new() };
    let cause = |node: &str, stage, summary| {
        let cause = Cause::new(node, FaultKind::Other, summary, format!("Read the BGP settings and log of {node}."));
        cause.at(stage).shown_by(shown.clone()).doubted_if(true)
    };
    let mut causes = match receiver.filter(|_| sent) {
        Some(receiver) => vec![
            cause(
                &receiver.node,
                Stage::Acceptance,
                format!("{node} announces {prefix} to {neighbor}, which does not take it."),
            )
            .shown_by(state_of(receiver)),
        ],
        None if sent => return Vec::new(),
        None => vec![cause(
            node,
            Stage::Advertisement,
            format!("{node} has {prefix} in BGP, and does not announce it to {neighbor}."),
        )],
    };
    // A router refuses a route whose path holds its own AS, and one that its own cluster has reflected.
    let theirs = own_as(scene, &neighbor).await.or(sender.integer("remote_as")).map(|number| number.to_string());
    let loops = |clause: &Fact| {
        clause
            .list("set_other")
            .iter()
            .any(|set| set.starts_with("as-path") && set.split(' ').any(|word| Some(word) == theirs.as_deref()))
    };
    let own = apply_policy(scene, sender, "out", prefix).await.clauses.into_iter().find(|clause| loops(clause));
    if let Some(clause) = own.or(find_setter(scene, node, to, &loops).await) {
        let summary = format!(
            "The route map {} on {} puts the AS of {neighbor} into the path of {prefix}, so {neighbor} refuses it.",
            clause.word("name"),
            clause.node
        );
        let shown = clause.shows(&["set_other"], summary.clone());
        causes = vec![Cause {
            kind: FaultKind::RouteMap,
            ..cause(&clause.node, Stage::Advertisement, summary).shown_by(shown)
        }];
    } else if sent && is_internal(scene, sender) {
        causes.push(cause(
            node,
            Stage::Advertisement,
            format!("{neighbor} refuses {prefix} from {node}, as it would if their router or cluster ids clashed."),
        ));
    }
    causes
}

/// Why a neighbour outside the inventory may not be told of a subnet of ours.
pub async fn examine_announcement(scene: &mut Scene<'_>, peer: &Fact, from: &Endpoint) -> Vec<Cause> {
    let node = &peer.node;
    let advertised = ask_advertised(scene, peer, from.address.is_ipv6()).await;
    let covers = |route: &Fact| route.prefix("prefix").is_some_and(|prefix| prefix.contains(&from.address));
    if peer.is("state", "established") && (!advertised.is_complete() || advertised.facts().iter().any(covers)) {
        return Vec::new();
    }
    let mut causes = match bgp_offer(scene, node, from).await {
        None => examine_bgp_crossing(scene, peer, node, from).await,
        Some(omission) => omission,
    };
    if routes_to(scene, node, from.address).await.iter().all(|route| route.is_default() || route.discards) {
        causes.extend(chase(scene, std::slice::from_ref(node), from, from.address).await);
    }
    causes
}

/// Why a route that a neighbour outside the inventory may be meant to announce has not come from it.
pub(super) async fn examine_outside_peer(scene: &mut Scene<'_>, peer: &Fact, to: &Endpoint) -> Vec<Cause> {
    if !peer.is("state", "established") {
        let is_retired = peer.integer("drops") == Some(0)
            && bgp_peers(scene, &peer.node)
                .await
                .iter()
                .any(|it| it.is("state", "established") && !is_internal(scene, it));
        let causes = doubted(examine_session(scene, peer).await);
        return if is_retired { causes.into_iter().map(Cause::unlikely).collect() } else { causes };
    }
    let everything = IpNet::new(to.address, 0).map_or(to.prefix, |it| it.trunc());
    let paths = specific_paths(scene, &peer.node, &Endpoint { prefix: everything, ..to.clone() }).await;
    if let Some(path) = paths.iter().find(|path| learned_from(path, peer)) {
        let prefix = path.prefix("prefix").unwrap_or(to.prefix);
        return doubted(examine_received(scene, path, peer, None, &Endpoint { prefix, ..to.clone() }).await);
    }
    // What it announces is not known, so a policy counts if it drops a default route or the usual prefix for the address.
    let usual = IpNet::new(to.address, if to.address.is_ipv6() { 48 } else { 24 }).map_or(to.prefix, |it| it.trunc());
    let mut causes = Vec::new();
    for prefix in [usual, everything] {
        causes.extend(examine_policies(scene, None, Some(peer), prefix, false).await);
    }
    causes.sort_by_key(|cause| cause.grounds.doubted);
    causes.truncate(1);
    doubted(causes)
}

async fn examine_origin(scene: &mut Scene<'_>, holder: &str, invalid: Option<Fact>, to: &Endpoint) -> Vec<Cause> {
    let settings = settings_of(scene, holder, "bgp").await;
    let prefix = to.prefix;
    if let Some(network) =
        settings.covering("network", to.address).filter(|network| network.prefix("value") != Some(prefix))
    {
        if let Some(gateway) = scene.map.gateways(to.address).into_iter().find(|port| port.node == holder).cloned() {
            let mask = examine_mask(scene, &gateway).await;
            if !mask.is_empty() {
                return mask;
            }
        }
        let summary = format!(
            "{holder} is set to announce {}, but has no route for exactly that; its route is {prefix}.",
            network.word("value")
        );
        let cause = Cause::new(
            holder,
            FaultKind::BgpMissingAdvertisement,
            summary,
            format!("Make the network statement and the route agree on {holder}."),
        );
        let shown =
            network.shows(&["value"], format!("{holder} has a network statement for {}.", network.word("value")));
        let invalid = invalid
            .and_then(|path| path.shows(&["valid"], format!("Its path for {} is not valid.", path.word("prefix"))));
        return vec![cause.shown_by(shown).shown_by(invalid).doubted_if(true)];
    }
    let through_map = settings.named("redistribute").chain(settings.covering("network", to.address));
    for name in through_map.filter_map(|setting| setting.text("route_map")) {
        let at = Use { node: holder, place: "on its way into BGP".to_owned() };
        if let Some(cause) = apply_route_map(scene, &at, name, prefix).await.dropped {
            return vec![cause];
        }
    }
    let lacks =
        bgp_paths(scene, holder, to.address).await.lacks(prefix, format!("{holder} has no BGP path for {prefix}."));
    let attached =
        scene.map.gateways(to.address).into_iter().find(|port| port.node == holder).and_then(|port| port.observed());
    let summary = format!("{holder} can reach {prefix}, but does not announce it in BGP.");
    let next = format!("Announce {prefix} on {holder}, with a network statement or by redistribution.");
    let sure = attached.is_some() && settings.covering("network", to.address).is_none();
    let route = routes_to(scene, holder, to.address).await.into_iter().next().filter(|_| attached.is_none());
    let route = route.and_then(|it| {
        it.fact.shows(&["protocol", "prefix"], format!("{holder} has a {} route to {}.", it.protocol, it.prefix))
    });
    let cause = Cause::new(holder, FaultKind::BgpMissingAdvertisement, summary, next);
    vec![cause.shown_by(lacks).shown_by(attached).shown_by(route).doubted_if(!sure)]
}

async fn examine_policies(
    scene: &mut Scene<'_>,
    sender: Option<&Fact>,
    receiver: Option<&Fact>,
    prefix: IpNet,
    is_up: bool,
) -> Vec<Cause> {
    let mut causes = Vec::new();
    for (peer, direction) in [(sender, "out"), (receiver, "in")] {
        let Some(peer) = peer else { continue };
        let other = policy_name("other_filter", direction, prefix);
        let is_read = |name: &&str| peer.is(&policy_name("route_map", direction, prefix), name);
        let unread = peer.text(&other).filter(|name| !is_read(name)).map(|name| {
            let summary = format!(
                "{} applies the filter {name} to its neighbour {}, which may drop {prefix}.",
                peer.node,
                peer.word("neighbor")
            );
            let shown = peer.shows(&[&other], format!("{} applies the filter {name}.", peer.node));
            Cause::new(&peer.node, FaultKind::RouteMap, summary, format!("Read the filter {name} on {}.", peer.node))
                .shown_by(shown)
                .doubted_if(true)
        });
        causes.extend(apply_policy(scene, peer, direction, prefix).await.dropped.or(unread));
    }
    let Some(sender) = sender.filter(|_| is_up && causes.iter().any(|cause| cause.grounds.doubted)) else {
        return causes;
    };
    // What is sent tells a doubtful outbound policy from a doubtful inbound one.
    match advertises(scene, sender, prefix).await {
        Some((true, shown)) => {
            causes.retain(|cause| cause.node != sender.node);
            causes.into_iter().map(|cause| cause.shown_by(shown.clone())).collect()
        }
        Some((false, shown)) => {
            causes.retain(|cause| cause.node == sender.node || !cause.grounds.doubted);
            causes.into_iter().map(|cause| cause.shown_by(shown.clone())).collect()
        }
        None => causes,
    }
}

async fn advertises(scene: &mut Scene<'_>, sender: &Fact, prefix: IpNet) -> Option<(bool, Option<Observation>)> {
    let (node, neighbor) = (&sender.node, sender.word("neighbor"));
    let sent = ask_advertised(scene, sender, prefix.addr().is_ipv6()).await;
    match sent.facts().into_iter().find(|route| route.prefix("prefix") == Some(prefix)) {
        Some(route) => Some((true, route.shows(&["next_hop"], format!("{node} announces {prefix} to {neighbor}.")))),
        None => sent
            .is_complete()
            .then(|| (false, sent.lacks(prefix, format!("{node} does not announce {prefix} to {neighbor}.")))),
    }
}

/// BGP's own reasons not to pass a route on: a community, or the rule against relaying internal routes.
async fn examine_withholding(
    scene: &mut Scene<'_>,
    sender: &Fact,
    receiver: Option<&Fact>,
    path: &Fact,
    to: &Endpoint,
) -> Vec<Cause> {
    let (node, prefix) = (&sender.node, path.word("prefix"));

    let community =
        path.list("communities").iter().find(|community| NOT_PASSED_ON.contains(&community.to_lowercase().as_str()));
    if let Some(community) = community.filter(|community| !is_internal(scene, sender) || *community == "no-advertise") {
        let shown = path.shows(&["communities"], format!("On {node}, {prefix} carries the community {community}."));
        let setter = find_setter(scene, node, to, &|clause| {
            clause.list("set_community").iter().any(|set| set.eq_ignore_ascii_case(community))
        })
        .await;
        let culprit = setter.as_ref().map_or(node, |clause| &clause.node);
        let summary = format!("{prefix} is tagged {community}, so {node} does not pass it on.");
        let cause = Cause::new(
            culprit,
            FaultKind::RouteMap,
            summary,
            format!("Stop tagging {prefix} with {community} on {culprit}."),
        );
        let set = setter.as_ref().and_then(|clause| {
            clause.shows(&["set_community"], format!("The route map {} on {culprit} sets it.", clause.word("name")))
        });
        return vec![cause.shown_by(set).shown_by(shown).doubted_if(setter.is_none())];
    }
    let source = bgp_peers(scene, node).await.into_iter().find(|peer| learned_from(path, peer));
    let settings = settings_of(scene, node, "bgp").await;
    let reflects = |peer: &Fact| settings.for_peer("route-reflector-client", peer).is_some();
    if let (Some(source), Some(receiver)) =
        (source.filter(|source| is_internal(scene, source) && is_internal(scene, sender)), receiver)
        && !reflects(&source)
        && !reflects(sender)
    {
        let summary = format!(
            "{node} learned {prefix} from an internal peer and is no route reflector for {}, which has no other source.",
            receiver.node
        );
        let next = format!("Make {} a reflector client of {node}, or complete the internal mesh.", receiver.node);
        let shown = path.shows(&["peer"], format!("{node} learned {prefix} from {}.", source.word("neighbor")));
        let cause = Cause::new(node, FaultKind::BgpMissingAdvertisement, summary, next).shown_by(shown);
        return vec![cause.at(Stage::Advertisement).doubted_if(true)];
    }
    Vec::new()
}

async fn ask_advertised(scene: &mut Scene<'_>, sender: &Fact, ipv6: bool) -> Reading {
    let mut operation = Operation::new("bgp_advertised").with("neighbor", sender.word("neighbor"));
    if sender.address("neighbor").is_none_or(|it| it.is_ipv6() != ipv6) {
        operation = operation.with("family", family(ipv6));
    }
    scene.ask(Ask::new(&sender.node, operation), "to see what it announces to its neighbour").await
}
