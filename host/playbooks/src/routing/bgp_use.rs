//! Why a BGP route that has arrived is of no use: its next hop, or a community that discards it.

use linesman_core::FaultKind;
use linesman_core::location::Stage;

use super::bgp_peer::{bgp_peers, far_view, is_internal};
use super::bgp_route::specific_paths;
use super::missing::chase;
use super::policy::{Use, apply_policy, apply_route_map};
use super::{daemon_down, settings_of};
use crate::cause::{Cause, all_shown_by};
use crate::journey::Branch;
use crate::map::Endpoint;
use crate::reading::Fact;
use crate::scene::Scene;

/// The route arrived, and is not used.
pub(super) async fn examine_received(
    scene: &mut Scene<'_>,
    path: &Fact,
    receiver: &Fact,
    sender: Option<&Fact>,
    to: &Endpoint,
) -> Vec<Cause> {
    let (node, prefix) = (&path.node, path.word("prefix"));
    let Some(next_hop) = path
        .address("next_hop")
        .filter(|_| path.boolean("next_hop_reachable") == Some(false) || path.boolean("valid") == Some(false))
    else {
        return examine_installation(scene, node, "bgp", to).await;
    };
    let shown =
        path.shows(&["next_hop"], format!("{node} has {prefix} with the next hop {next_hop}, which it cannot reach."));
    if let Some(cause) = daemon_down(scene, node, "rib", "it is a router".to_owned()).await {
        return vec![cause.shown_by(shown)];
    }
    if let Some(clause) = find_setter(scene, node, to, &|clause| clause.address("set_next_hop") == Some(next_hop)).await
    {
        let (culprit, name) = (&clause.node, clause.word("name"));
        let summary = format!(
            "The route map {name} on {culprit} gives {prefix} the next hop {next_hop}, which {node} cannot reach."
        );
        let set = clause.shows(&["set_next_hop"], format!("The route map {name} sets the next hop {next_hop}."));
        return vec![
            Cause::new(
                culprit,
                FaultKind::BgpNextHop,
                summary,
                format!("Correct the next hop in {name} on {culprit}."),
            )
            .shown_by(set)
            .shown_by(shown),
        ];
    }
    let mut border = None;
    for router in sender
        .map(|sender| sender.node.clone())
        .into_iter()
        .chain(scene.map.gateways(next_hop).iter().map(|port| port.node.clone()))
        .collect::<Vec<_>>()
    {
        if router != *node && border.is_none() {
            let peers = bgp_peers(scene, &router).await;
            border =
                peers.into_iter().find(|peer| peer.address("neighbor") == Some(next_hop) && !is_internal(scene, peer));
        }
    }
    if let Some(border) = border {
        let culprit = &border.node;
        let summary = format!(
            "{culprit} passes {prefix} on with its external neighbour {next_hop} as next hop, which {node} cannot reach."
        );
        let next =
            format!("Set next-hop-scene on {culprit}, or carry the subnet of {next_hop} in the interior protocol.");
        let external = border.shows(&["remote_as"], format!("{next_hop} is an external neighbour of {culprit}."));
        // Where next-hop-self is set after all, or the subnet is announced, something else has failed.
        let is_set = match sender.filter(|it| it.node == *culprit) {
            Some(sender) => settings_of(scene, culprit, "bgp").await.for_peer("next-hop-self", sender).is_some(),
            None => false,
        };
        let cause = Cause::new(culprit, FaultKind::BgpNextHop, summary, next).at(Stage::Advertisement);
        return vec![cause.shown_by(external).shown_by(shown).doubted_if(is_set)];
    }
    // The next hop is a router's own address, so the fault is in whatever should carry that.
    if scene.map.has_home(next_hop) {
        let ipv6 = std::mem::replace(&mut scene.map.ipv6, next_hop.is_ipv6());
        let back = receiver.address("local_address").unwrap_or(next_hop);
        let causes = chase(scene, std::slice::from_ref(node), &Endpoint::at(next_hop, &scene.map), back).await;
        scene.map.ipv6 = ipv6;
        if !causes.is_empty() {
            return all_shown_by(causes, shown);
        }
    }
    let summary = format!("{node} cannot use {prefix}, because it cannot reach the next hop {next_hop}.");
    vec![
        Cause::new(node, FaultKind::BgpNextHop, summary, format!("Find why {node} has no route to {next_hop}."))
            .shown_by(shown)
            .doubted_if(true),
    ]
}

/// A route that a protocol has chosen, and that a filter keeps out of the routing table.
pub(super) async fn examine_installation(
    scene: &mut Scene<'_>,
    node: &str,
    protocol: &str,
    to: &Endpoint,
) -> Vec<Cause> {
    let settings = settings_of(scene, node, protocol).await;
    let mut causes = Vec::new();
    for filter in settings.named("install-filter") {
        let at = Use { node, place: "on its way into the routing table".to_owned() };
        let dropped = apply_route_map(scene, &at, &filter.word("value"), to.prefix).await.dropped;
        causes.extend(dropped.map(|cause| {
            cause
                .at(Stage::Installation)
                .shown_by(filter.shows(&["value"], format!("{node} filters the {protocol} routes that it installs.")))
        }));
    }
    causes
}

/// A route map that gave a route on the packet's way the next hop by which it goes astray.
pub(super) async fn examine_set_next_hop(scene: &mut Scene<'_>, branch: &Branch, to: &Endpoint) -> Vec<Cause> {
    for step in
        branch.steps.iter().rev().filter(|step| step.route.as_ref().is_some_and(|route| route.protocol == "bgp"))
    {
        let Some(clause) =
            find_setter(scene, &step.at.node, to, &|clause| clause.address("set_next_hop").is_some()).await
        else {
            continue;
        };
        let (culprit, name, next) = (&clause.node, clause.word("name"), clause.word("set_next_hop"));
        let summary = format!(
            "The route map {name} on {culprit} gives {} the next hop {next}, by which it does not arrive.",
            to.prefix
        );
        let cause = Cause::new(
            culprit,
            FaultKind::BgpNextHop,
            summary.clone(),
            format!("Correct the next hop in {name} on {culprit}."),
        );
        return vec![
            cause.at(Stage::Advertisement).shown_by(clause.shows(&["set_next_hop"], summary)).doubted_if(true),
        ];
    }
    Vec::new()
}

/// A BGP route that discards: somebody tagged it to.
pub(super) async fn examine_bgp_discard(scene: &mut Scene<'_>, route: &Fact, to: &Endpoint) -> Vec<Cause> {
    let (node, prefix) = (&route.node, route.word("prefix"));
    let Some(path) = specific_paths(scene, node, to).await.into_iter().next() else { return Vec::new() };
    let discards = |community: &&String| community.eq_ignore_ascii_case("blackhole") || community.ends_with(":666");
    let tags = path.list("communities");
    let Some(tag) = tags.iter().find(discards).or(tags.first()) else {
        let clause = find_setter(scene, node, to, &|clause| clause.text("set_next_hop").is_some()).await;
        let culprit = clause.as_ref().map_or(node, |clause| &clause.node);
        let summary = format!(
            "The BGP route of {node} to {prefix} has the next hop {}, which is discarded.",
            path.word("next_hop")
        );
        let cause = Cause::new(
            culprit,
            FaultKind::BgpNextHop,
            summary.clone(),
            format!("Check the next hop of {prefix}, and the route to it on {node}."),
        );
        return vec![cause.shown_by(path.shows(&["next_hop"], summary)).doubted_if(true)];
    };
    let same = |set: &String| set.eq_ignore_ascii_case(tag) || (discards(&set) && discards(&tag));
    let setter = find_setter(scene, node, to, &|clause| clause.list("set_community").iter().any(same)).await;
    let culprit = setter.as_ref().map_or(node, |clause| &clause.node);
    let summary = match &setter {
        Some(clause) => format!(
            "The route map {} on {culprit} tags {prefix} with {tag}, so {node} discards its traffic.",
            clause.word("name")
        ),
        None => format!("{node} discards {prefix}, which arrives with the community {tag}."),
    };
    let set =
        setter.as_ref().and_then(|clause| clause.shows(&["set_community"], format!("{culprit} sets that community.")));
    let cause = Cause::new(
        culprit,
        FaultKind::BgpBlackholeCommunity,
        summary,
        format!("Remove the community from {prefix}, unless it is under attack."),
    );
    let carried = path.shows(&["communities"], format!("On {node}, {prefix} carries the community {tag}."));
    vec![cause.shown_by(set).shown_by(carried).doubted_if(!(setter.is_some() && discards(&tag)))]
}

/// Goes back along a route's sessions to the route-map clause that changed it in some way.
pub(super) async fn find_setter(
    scene: &mut Scene<'_>,
    start: &str,
    to: &Endpoint,
    sets: &(dyn Fn(&Fact) -> bool + Sync),
) -> Option<Fact> {
    let mut node = start.to_owned();
    for _ in 0..scene.settings.max_hops {
        let path = specific_paths(scene, &node, to).await.into_iter().next()?;
        let prefix = path.prefix("prefix")?;
        let Some(peer) = bgp_peers(scene, &node).await.into_iter().find(|peer| learned_from(&path, peer)) else {
            let settings = settings_of(scene, &node, "bgp").await;
            let origin = settings.covering("network", to.address).into_iter().chain(settings.named("redistribute"));
            let name = origin.filter_map(|setting| setting.text("route_map")).next()?;
            return apply_route_map(scene, &Use { node: &node, place: String::new() }, name, prefix)
                .await
                .clauses
                .into_iter()
                .find(sets);
        };
        let far = far_view(scene, &peer).await;
        for (end, direction) in [(Some(&peer), "in"), (far.as_ref(), "out")] {
            if let Some(clause) = apply_policy(scene, end?, direction, prefix).await.clauses.into_iter().find(sets) {
                return Some(clause);
            }
        }
        node = far?.node;
    }
    None
}

pub(super) fn learned_from(path: &Fact, peer: &Fact) -> bool {
    path.text("peer").is_some_and(|source| peer.is("neighbor", source) || peer.is("remote_address", source))
        || path.text("peer_interface").is_some_and(|name| peer.is("neighbor", name))
}
