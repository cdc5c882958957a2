//! Why a route does not cross a BGP session that is up.

use std::net::IpAddr;

use ipnet::IpNet;
use linesman_core::{Confidence, FaultKind, Operation};

use super::Findings;
use super::bgp_peer::state_of;
use super::bgp_use::learned_from;
use super::policy::Use;
use crate::cause::Cause;
use crate::endpoint::Endpoint;
use crate::reading::{Fact, Reading};
use crate::scene::{Ask, Scene};
use crate::walk::length_of;

const NOT_PASSED_ON: [&str; 3] = ["no-export", "no-advertise", "local-as"];

impl Scene<'_> {
    pub(super) async fn bgp_paths(&mut self, node: &str, address: IpAddr) -> Reading {
        if !self.runs(node, "bgp").await {
            return Reading { node: node.to_owned(), collection: None };
        }
        let operation = Operation::new("bgp_routes").with("address", address.to_string());
        self.ask(Ask::new(node, operation), &format!("to see its BGP paths to {address}")).await
    }

    /// The node's paths for the longest prefix, other than a default, that covers the address. The best is first.
    pub(super) async fn specific_paths(&mut self, node: &str, address: IpAddr) -> Vec<Fact> {
        let mut paths = self.bgp_paths(node, address).await.facts();
        paths.retain(|path| {
            length_of(path) > 0 && path.prefix("prefix").is_some_and(|prefix| prefix.contains(&address))
        });
        let longest = paths.iter().map(length_of).max();
        paths.retain(|path| Some(length_of(path)) == longest);
        paths.sort_by_key(|path| !path.flag("best"));
        paths
    }

    /// `peer` is either end's view of a session between `holder` and a router that lacks the route.
    pub(super) async fn examine_bgp_crossing(&mut self, peer: &Fact, holder: &str, to: &Endpoint) -> Findings {
        let causes = self.examine_session(peer).await;
        if !causes.is_empty() || !peer.is("state", "established") {
            return causes.into();
        }
        let other = self.far_view(peer).await;
        let (sender, receiver) =
            if peer.node == holder { (Some(peer.clone()), other) } else { (other, Some(peer.clone())) };
        if let Some(receiver) = &receiver {
            self.rule_out(format!("The BGP session between {} and {holder}", receiver.node), state_of(receiver));
        }

        let offered = self.specific_paths(holder, to.address).await.into_iter().next();
        let usable = offered.as_ref().filter(|path| path.boolean("best") != Some(false) || path.flag("valid"));
        if usable.is_none() && self.bgp_paths(holder, to.address).await.is_complete() {
            return self.examine_origin(holder, offered, to).await;
        }
        let prefix = usable.and_then(|path| path.prefix("prefix")).unwrap_or(to.prefix);
        let has = usable.and_then(|path| path.shows(&["best", "next_hop"], format!("{holder} has {prefix} in BGP.")));
        if let Some(has) = has.clone() {
            self.rule_out(format!("{holder} not having {prefix} to announce"), [has]);
        }

        let mut received = Vec::new();
        if let Some(receiver) = &receiver {
            received = self.specific_paths(&receiver.node, to.address).await;
            received.retain(|path| path.prefix("prefix") == Some(prefix) && !path.flag("local"));
        }
        if let (Some(receiver), Some(path)) = (&receiver, received.first()) {
            return self.examine_received(path, receiver, sender.as_ref(), to).await.into();
        }
        let causes = self.examine_policies(sender.as_ref(), receiver.as_ref(), prefix).await;
        if let (true, Some(sender), Some(path)) = (causes.is_empty(), &sender, usable) {
            return self.examine_withholding(sender, receiver.as_ref(), path, to).await;
        }
        causes.into()
    }

    async fn examine_origin(&mut self, holder: &str, invalid: Option<Fact>, to: &Endpoint) -> Findings {
        let settings = self.settings_of(holder, "bgp").await;
        let prefix = to.prefix;
        if let Some(network) =
            settings.covering("network", to.address).filter(|network| network.prefix("value") != Some(prefix))
        {
            if let Some(gateway) = self.map.gateways(to.address).into_iter().find(|port| port.node == holder).cloned() {
                let mask = self.examine_mask(&gateway).await;
                if !mask.is_empty() {
                    return mask.into();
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
            return Findings::omission("bgp", cause.shown_by(shown).shown_by(invalid).sure_if(false));
        }
        let through_map = settings.named("redistribute").chain(settings.covering("network", to.address));
        for name in through_map.filter_map(|setting| setting.text("route_map")) {
            let at = Use { node: holder, place: "on its way into BGP".to_owned() };
            if let Some(cause) = self.apply_route_map(&at, name, prefix).await.dropped {
                return Findings::omission("bgp", cause);
            }
        }
        let lacks =
            self.bgp_paths(holder, to.address).await.lacks(prefix, format!("{holder} has no BGP path for {prefix}."));
        let attached =
            self.map.gateways(to.address).into_iter().find(|port| port.node == holder).and_then(|port| port.observed());
        let summary = format!("{holder} can reach {prefix}, but does not announce it in BGP.");
        let next = format!("Announce {prefix} on {holder}, with a network statement or by redistribution.");
        let sure = attached.is_some() && settings.covering("network", to.address).is_none();
        Findings::omission(
            "bgp",
            Cause::new(holder, FaultKind::BgpMissingAdvertisement, summary, next)
                .shown_by(lacks)
                .shown_by(attached)
                .sure_if(sure),
        )
    }

    async fn examine_policies(&mut self, sender: Option<&Fact>, receiver: Option<&Fact>, prefix: IpNet) -> Vec<Cause> {
        let mut causes = Vec::new();
        for (peer, direction) in [(sender, "out"), (receiver, "in")] {
            let Some(peer) = peer else { continue };
            let other = format!("other_filter_{direction}");
            let unread = peer.text(&other).map(|name| {
                let summary = format!(
                    "{} applies the filter {name} to its neighbour {}, which may drop {prefix}.",
                    peer.node,
                    peer.word("neighbor")
                );
                let shown = peer.shows(&[&other], format!("{} applies the filter {name}.", peer.node));
                Cause::new(
                    &peer.node,
                    FaultKind::RouteMap,
                    summary,
                    format!("Read the filter {name} on {}.", peer.node),
                )
                .shown_by(shown)
                .sure_if(false)
            });
            causes.extend(self.apply_policy(peer, direction, prefix).await.dropped.or(unread));
        }
        let Some(sender) = sender.filter(|_| causes.iter().any(|cause| cause.confidence() < Confidence::High)) else {
            return causes;
        };
        // What is sent tells a doubtful outbound policy from a doubtful inbound one.
        match self.advertises(sender, prefix).await {
            Some((true, shown)) => {
                causes.retain(|cause| cause.node != sender.node);
                causes.into_iter().map(|cause| cause.shown_by(shown.clone())).collect()
            }
            Some((false, shown)) => {
                causes.retain(|cause| cause.node == sender.node || cause.confidence() == Confidence::High);
                causes.into_iter().map(|cause| cause.shown_by(shown.clone())).collect()
            }
            None => causes,
        }
    }

    async fn advertises(&mut self, sender: &Fact, prefix: IpNet) -> Option<(bool, Option<crate::Observation>)> {
        let (node, neighbor) = (&sender.node, sender.word("neighbor"));
        let ask = Ask::new(node, Operation::new("bgp_advertised").with("neighbor", neighbor.as_str()));
        let sent = self.ask(ask, "to see what it announces to its neighbour").await;
        match sent.facts().into_iter().find(|route| route.prefix("prefix") == Some(prefix)) {
            Some(route) => {
                Some((true, route.shows(&["next_hop"], format!("{node} announces {prefix} to {neighbor}."))))
            }
            None => sent
                .is_complete()
                .then(|| (false, sent.lacks(prefix, format!("{node} does not announce {prefix} to {neighbor}.")))),
        }
    }

    /// BGP's own reasons not to pass a route on: a community, or the rule against relaying internal routes.
    async fn examine_withholding(
        &mut self,
        sender: &Fact,
        receiver: Option<&Fact>,
        path: &Fact,
        to: &Endpoint,
    ) -> Findings {
        let (node, prefix) = (&sender.node, path.word("prefix"));

        let community = path
            .list("communities")
            .iter()
            .find(|community| NOT_PASSED_ON.contains(&community.to_lowercase().as_str()));
        if let Some(community) = community.filter(|community| !self.is_internal(sender) || *community == "no-advertise")
        {
            let shown = path.shows(&["communities"], format!("On {node}, {prefix} carries the community {community}."));
            let setter = self
                .find_setter(node, to, &|clause| {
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
            return vec![cause.shown_by(set).shown_by(shown).sure_if(setter.is_some())].into();
        }
        let source = self.bgp_peers(node).await.into_iter().find(|peer| learned_from(path, peer));
        let settings = self.settings_of(node, "bgp").await;
        let reflects = |peer: &Fact| settings.for_peer("route-reflector-client", peer).is_some();
        if let (Some(source), Some(receiver)) =
            (source.filter(|source| self.is_internal(source) && self.is_internal(sender)), receiver)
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
            return Findings::omission("bgp", cause.sure_if(false));
        }
        Findings::default()
    }
}
