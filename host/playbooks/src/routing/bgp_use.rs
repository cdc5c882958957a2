//! Why a BGP route that has arrived is of no use: its next hop, or a community that discards it.

use linesman_core::{Confidence, FaultKind};

use super::policy::Use;
use crate::cause::Cause;
use crate::endpoint::Endpoint;
use crate::flow::Flow;
use crate::reading::Fact;
use crate::scene::Scene;

impl Scene<'_> {
    /// The route arrived, and is not used.
    pub(super) async fn examine_received(
        &mut self,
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
            return self.examine_installation(node, "bgp", to).await;
        };
        let shown = path
            .shows(&["next_hop"], format!("{node} has {prefix} with the next hop {next_hop}, which it cannot reach."));
        if let Some(cause) = self.daemon_down(node, "rib", "it is a router".to_owned()).await {
            return vec![cause.shown_by(shown)];
        }
        if let Some(clause) =
            self.find_setter(node, to, &|clause| clause.address("set_next_hop") == Some(next_hop)).await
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
            .chain(self.map.gateways(next_hop).iter().map(|port| port.node.clone()))
            .collect::<Vec<_>>()
        {
            if router != *node && border.is_none() {
                let peers = self.bgp_peers(&router).await;
                border = peers
                    .into_iter()
                    .find(|peer| peer.address("neighbor") == Some(next_hop) && !self.is_internal(peer));
            }
        }
        if let Some(border) = border {
            let culprit = &border.node;
            let summary = format!(
                "{culprit} passes {prefix} on with its external neighbour {next_hop} as next hop, which {node} cannot reach."
            );
            let next =
                format!("Set next-hop-self on {culprit}, or carry the subnet of {next_hop} in the interior protocol.");
            let external = border.shows(&["remote_as"], format!("{next_hop} is an external neighbour of {culprit}."));
            return vec![Cause::new(culprit, FaultKind::BgpNextHop, summary, next).shown_by(external).shown_by(shown)];
        }
        // The next hop is a router's own address, so the fault is in whatever should carry that.
        let own = receiver.address("local_address").filter(|own| self.map.owns(node, *own));
        if let Some(own) = own.filter(|_| !self.map.owners(next_hop).is_empty()) {
            let causes =
                self.trace(&Flow::new(Endpoint::at(own, &self.map), Endpoint::at(next_hop, &self.map))).await.causes;
            if !causes.is_empty() {
                return causes;
            }
        }
        let summary = format!("{node} cannot use {prefix}, because it cannot reach the next hop {next_hop}.");
        vec![
            Cause::new(node, FaultKind::BgpNextHop, summary, format!("Find why {node} has no route to {next_hop}."))
                .shown_by(shown)
                .at_most(Confidence::Low),
        ]
    }

    /// A route that a protocol has chosen, and that a filter keeps out of the routing table.
    pub(super) async fn examine_installation(&mut self, node: &str, protocol: &str, to: &Endpoint) -> Vec<Cause> {
        let settings = self.settings_of(node, protocol).await;
        let mut causes = Vec::new();
        for filter in settings.named("install-filter") {
            let at = Use { node, place: "on its way into the routing table".to_owned() };
            let dropped = self.apply_route_map(&at, &filter.word("value"), to.prefix).await.dropped;
            causes.extend(dropped.map(|cause| {
                cause.shown_by(
                    filter.shows(&["value"], format!("{node} filters the {protocol} routes that it installs.")),
                )
            }));
        }
        causes
    }

    /// A BGP route that discards: somebody tagged it to.
    pub(super) async fn examine_bgp_discard(&mut self, route: &Fact, to: &Endpoint) -> Vec<Cause> {
        let (node, prefix) = (&route.node, route.word("prefix"));
        let Some(path) = self.specific_paths(node, to.address).await.into_iter().next() else { return Vec::new() };
        let discards = |community: &&String| community.eq_ignore_ascii_case("blackhole") || community.ends_with(":666");
        let tags = path.list("communities");
        let Some(tag) = tags.iter().find(discards).or(tags.first()) else {
            let clause = self.find_setter(node, to, &|clause| clause.text("set_next_hop").is_some()).await;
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
            return vec![cause.shown_by(path.shows(&["next_hop"], summary)).sure_if(false)];
        };
        let same = |set: &String| set.eq_ignore_ascii_case(tag) || (discards(&set) && discards(&tag));
        let setter = self.find_setter(node, to, &|clause| clause.list("set_community").iter().any(same)).await;
        let culprit = setter.as_ref().map_or(node, |clause| &clause.node);
        let summary = match &setter {
            Some(clause) => format!(
                "The route map {} on {culprit} tags {prefix} with {tag}, so {node} discards its traffic.",
                clause.word("name")
            ),
            None => format!("{node} discards {prefix}, which arrives with the community {tag}."),
        };
        let set = setter
            .as_ref()
            .and_then(|clause| clause.shows(&["set_community"], format!("{culprit} sets that community.")));
        let cause = Cause::new(
            culprit,
            FaultKind::BgpBlackholeCommunity,
            summary,
            format!("Remove the community from {prefix}, unless it is under attack."),
        );
        let carried = path.shows(&["communities"], format!("On {node}, {prefix} carries the community {tag}."));
        vec![cause.shown_by(set).shown_by(carried).sure_if(setter.is_some() && discards(&tag))]
    }

    /// Goes back along a route's sessions to the route-map clause that changed it in some way.
    pub(super) async fn find_setter(
        &mut self,
        start: &str,
        to: &Endpoint,
        sets: &(dyn Fn(&Fact) -> bool + Sync),
    ) -> Option<Fact> {
        let mut node = start.to_owned();
        for _ in 0..self.settings.max_hops {
            let path = self.specific_paths(&node, to.address).await.into_iter().next()?;
            let prefix = path.prefix("prefix")?;
            let Some(peer) = self.bgp_peers(&node).await.into_iter().find(|peer| learned_from(&path, peer)) else {
                let settings = self.settings_of(&node, "bgp").await;
                let origin = settings.covering("network", to.address).into_iter().chain(settings.named("redistribute"));
                let name = origin.filter_map(|setting| setting.text("route_map")).next()?;
                return self
                    .apply_route_map(&Use { node: &node, place: String::new() }, name, prefix)
                    .await
                    .clauses
                    .into_iter()
                    .find(sets);
            };
            let far = self.far_view(&peer).await;
            for (end, direction) in [(Some(&peer), "in"), (far.as_ref(), "out")] {
                if let Some(clause) = self.apply_policy(end?, direction, prefix).await.clauses.into_iter().find(sets) {
                    return Some(clause);
                }
            }
            node = far?.node;
        }
        None
    }
}

pub(super) fn learned_from(path: &Fact, peer: &Fact) -> bool {
    path.text("peer").is_some_and(|source| peer.is("neighbor", source) || peer.is("remote_address", source))
}
