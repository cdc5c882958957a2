//! Examining nodes for their own sake, when the question names no traffic to follow.

use linesman_core::text::counted;
use linesman_core::{Confidence, FaultKind};

use crate::cause::{Cause, capped};
use crate::map::{Link, Side};
use crate::scene::{Scene, distinct, listed};

impl Scene<'_> {
    /// The links of these nodes that something uses: those with an address and a neighbour.
    pub fn links_in_use(&self, nodes: &[String]) -> Vec<Link> {
        let at_layer_3 = nodes.iter().flat_map(|node| self.map.links_of(node));
        let routed =
            at_layer_3.filter(|link| self.map.is_router(&link.near.node) || self.map.is_router(&link.far.node));
        let switches = nodes.iter().filter(|node| self.map.links_of(node).is_empty());
        distinct(routed.chain(switches.flat_map(|node| self.map.cables_of(node))))
    }

    /// State, MTU and loss of each link.
    pub async fn audit_links(&mut self, links: &[Link]) -> Vec<Cause> {
        self.examine_links(links).await;
        self.rule_out_links(links, "among those examined").await;
        self.probe_ahead(links).await;
        let mut causes = Vec::new();
        for link in links {
            let mut found = self.examine_carriage(link).await.0;
            if found.is_empty() {
                found = capped(self.examine_mtu(link, &[]).await, Confidence::Medium);
            }
            if self.is_host_switched_off(&found) {
                self.asides.extend(found.into_iter().take(1));
            } else {
                causes.extend(found);
            }
        }
        if !links.is_empty() {
            self.looked_at(format!("the state, MTU and loss of {}", counted(links.len(), "link")));
        }
        causes
    }

    /// A dark port between a switch and a host that nobody asked about is no fault of the network.
    fn is_host_switched_off(&self, causes: &[Cause]) -> bool {
        let named = |node: &str| self.question.places.iter().any(|place| place.node() == Some(node));
        let is_unnamed_host = |node: &str| !named(node) && self.map.cables_of(node).len() == 1;
        causes.iter().all(|cause| cause.kind == FaultKind::LinkDown && !self.map.is_router(&cause.node))
            && causes.iter().any(|cause| is_unnamed_host(&cause.node))
    }

    /// The adjacencies and sessions of `routers`, with those neighbours that `matter`.
    pub async fn audit_routing(&mut self, routers: &[String], matters: &(dyn Fn(&str) -> bool + Sync)) -> Vec<Cause> {
        let links = routers.iter().flat_map(|router| self.map.links_of(router));
        let links: Vec<Link> =
            distinct(links.filter(|link| self.map.is_router(&link.far.node) && matters(&link.far.node)));
        let nodes = distinct(routers.iter().cloned().chain(links.iter().map(|link| link.far.node.clone())));
        self.read_all(&nodes, "daemons", "to see which routing protocols it runs").await;
        let mut causes = Vec::new();
        for link in &links {
            causes.extend(self.examine_igp(link, None).await.causes);
        }
        for node in &nodes {
            for peer in self.bgp_peers(node).await {
                let far = self.peer_node(&peer);
                let named = self.question.words.iter().any(|word| peer.is("neighbor", word));
                let concerns = if routers.contains(node) {
                    far.as_deref().is_none_or(matters)
                } else {
                    far.as_ref().is_some_and(|far| routers.contains(far))
                };
                if !concerns {
                    continue;
                }
                let found = self.examine_session(&peer).await;
                if far.is_some() || named {
                    causes.extend(found);
                } else if !peer.is("state", "established") {
                    // Its far end is not ours to see, and it may be retired or not yet in use.
                    self.in_doubt |= !peer.flag("shutdown") && peer.integer("drops") != Some(0);
                    let summary = format!(
                        "The BGP neighbour {} of {node} is {}, and is no device of the inventory.",
                        peer.word("neighbor"),
                        peer.word("state")
                    );
                    let down = Cause::new(
                        node,
                        FaultKind::Other,
                        summary.clone(),
                        "Ask whoever runs that neighbour.".to_owned(),
                    );
                    self.asides
                        .push(found.into_iter().next().unwrap_or(down.shown_by(peer.shows(&["state"], summary))));
                }
            }
        }
        if causes.is_empty() {
            causes = self.resetting_sessions(routers, matters).await;
        }
        if !routers.is_empty() {
            self.looked_at(format!("the BGP, OSPF and IS-IS neighbours of {}", listed(routers)));
        }
        causes
    }

    /// One interface that the question names, whether or not anything is known of its far end.
    pub async fn audit_interface(&mut self, side: &Side) -> Vec<Cause> {
        let mut links: Vec<Link> =
            self.map.links_of(&side.node).into_iter().filter(|link| link.near == *side).collect();
        if links.is_empty() {
            links.extend(self.map.across(side).map(|far| Link { near: side.clone(), far }));
        }
        let mut causes =
            if links.is_empty() { self.examine_lone_interface(side).await } else { self.audit_links(&links).await };
        for link in &links {
            if causes.is_empty() && self.map.is_router(&link.near.node) && self.map.is_router(&link.far.node) {
                causes = self.audit_routing(std::slice::from_ref(&side.node), &|node| node == link.far.node).await;
            }
            if causes.is_empty() && self.question.is_past_or_recurring() {
                causes = self.past_flaps(link).await;
            }
        }
        if causes.is_empty() {
            causes = self.shapers_on(&links, None).await;
        }
        if causes.is_empty() {
            causes = self.examine_errors(&links).await;
        }
        self.looked_at(side.to_string());
        causes
    }

    /// A host that answers, is cabled to a router, and has no address for that cable.
    pub async fn audit_unaddressed(&mut self, node: &str) -> Vec<Cause> {
        let mut causes = Vec::new();
        let cables = self.map.cables_of(node);
        if let [cable] = cables.as_slice()
            && !self.map.is_router(node)
            && self.map.port_at(&cable.near).is_none()
        {
            for far in self.routers_cabled_to(&cable.near) {
                causes.extend(self.examine_addresses(&Link { near: cable.near.clone(), far }).await);
            }
        }
        causes
    }
}
