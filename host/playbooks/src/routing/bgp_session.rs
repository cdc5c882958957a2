//! Why a BGP session is down, from both of its ends.

use linesman_core::{Confidence, FaultKind};

use super::bgp_peer::{Session, last_reset, state_of};
use super::bgp_settings::examine_passwords;
use crate::carriage::Packet;
use crate::cause::{Blame, Cause};
use crate::endpoint::Endpoint;
use crate::fix;
use crate::flow::Flow;
use crate::scene::Scene;

use crate::reading::Fact;

impl Scene<'_> {
    pub async fn examine_session(&mut self, peer: &Fact) -> Vec<Cause> {
        let key = format!("session {} {}", peer.node, peer.word("neighbor"));
        if let Some(causes) = self.verdicts.get(&key) {
            return causes.clone();
        }
        let far = self.far_view(peer).await;
        let keys: Vec<String> = [key]
            .into_iter()
            .chain(far.iter().map(|far| format!("session {} {}", far.node, far.word("neighbor"))))
            .collect();
        self.verdicts.extend(keys.iter().map(|key| (key.clone(), Vec::new())));
        let causes = match far {
            Some(far) => self.examine_both_ends(&Session { near: peer.clone(), far }).await,
            None => self.examine_one_end(peer).await,
        };
        if !peer.is("state", "established") {
            self.note(state_of(peer));
        }
        self.verdicts.extend(keys.into_iter().map(|key| (key, causes.clone())));
        causes
    }

    async fn examine_one_end(&mut self, peer: &Fact) -> Vec<Cause> {
        let (node, neighbor) = (&peer.node, peer.word("neighbor"));
        if peer.is("state", "established") {
            return Vec::new();
        }
        if let Some(cause) = self_inflicted(peer) {
            return vec![cause];
        }
        if let Some(link) = self.session_link(peer) {
            let state = self.examine_links(&[link]).await;
            if !state.is_empty() {
                return state;
            }
        }
        let Some(far) = self.peer_node(peer) else { return Vec::new() };
        if let Some(cause) = self.daemon_down(&far, "bgp", format!("{node} has a session to it")).await {
            return vec![cause.shown_by(state_of(peer))];
        }
        let theirs = self.read_protocol(&far, "bgp", "bgp").await;
        if !theirs.is_complete() {
            self.admit_unread(&far);
            let refused = peer.is("reset_cause", "bad-as").then(|| {
                let culprit = if peer.is("reset_by", "local") { node } else { &far };
                let summary =
                    format!("The session between {node} and {far} is refused for a wrong AS. {far} could not be read.");
                let cause = Cause::new(
                    culprit,
                    FaultKind::BgpAsMismatch,
                    summary,
                    format!("Compare the remote AS on {node} and {far}."),
                );
                cause.shown_by(last_reset(peer)).sure_if(false)
            });
            return refused.into_iter().collect();
        }
        let own = self
            .session_link(peer)
            .and_then(|link| self.map.port_at(&link.near))
            .map(|port| port.address().to_string());
        let own = own
            .or(peer.text("local_address").or(peer.text("local_router_id")).map(str::to_owned))
            .unwrap_or(node.clone());
        let summary =
            format!("{far} has no BGP neighbour for {node} ({own}), which is trying to reach it at {neighbor}.");
        let cause = Cause::new(
            &far,
            FaultKind::BgpNeighborMissing,
            summary,
            format!("Configure the neighbour {own} on {far}."),
        );
        let cause =
            cause.shown_by(theirs.lacks(&own, format!("{far} has no neighbour {own}."))).shown_by(state_of(peer));
        // A neighbour at an address that nobody has may be a typing error there, or an address that changed here.
        let stray =
            theirs.facts().into_iter().find(|view| !view.is("state", "established") && self.peer_node(view).is_none());
        vec![cause.sure_if(stray.is_none()).shown_by(stray.as_ref().and_then(state_of))]
    }

    async fn examine_both_ends(&mut self, session: &Session) -> Vec<Cause> {
        let mut causes = self.examine_families(session);
        if session.near.is("state", "established") && session.far.is("state", "established") {
            return causes;
        }
        causes.extend([&session.near, &session.far].into_iter().filter_map(self_inflicted));
        for (peer, far) in session.ends() {
            causes.extend(self.examine_as(peer, far).await);
        }
        if !causes.is_empty() {
            let states = session.states();
            if let Some(link) = self.session_link(&session.near) {
                self.examine_links(std::slice::from_ref(&link)).await;
                self.rule_out_links(&[link], &format!("between {}", session.names())).await;
            }
            return causes.into_iter().map(|cause| cause.shown_by(states.iter().take(1).cloned())).collect();
        }
        if session
            .ends()
            .iter()
            .all(|(peer, far)| peer.integer("remote_as").is_some() && self.own_as_in(far).integer("local_as").is_some())
        {
            let expected = format!("{} expects the AS that {} has.", session.near.node, session.far.node);
            self.rule_out(
                format!("A wrong AS between {}", session.names()),
                session.near.shows(&["remote_as"], expected),
            );
        }

        let (causes, carries) = self.examine_transport(session).await;
        if !causes.is_empty() {
            return causes.into_iter().map(|cause| cause.shown_by(state_of(&session.near))).collect();
        }
        self.read_both(&session.near.node, &session.far.node, "routing_config", "to compare the session's settings")
            .await;
        let settings =
            [self.settings_of(&session.near.node, "bgp").await, self.settings_of(&session.far.node, "bgp").await];
        let mut causes = self.examine_neighbor_addresses(session, &settings);
        if causes.is_empty() {
            causes = self.examine_ttl(session, &settings);
        }
        if causes.is_empty() {
            causes = self.filters_on_session(session).await;
        }
        if causes.is_empty() {
            causes = examine_passwords(session, &settings, carries);
        }
        if causes.is_empty() {
            causes = self.unexplained_session(session);
        }
        causes.into_iter().map(|cause| cause.shown_by(state_of(&session.near))).collect()
    }

    /// Faults under the session, and whether packets are known to pass between its ends.
    async fn examine_transport(&mut self, session: &Session) -> (Vec<Cause>, bool) {
        if let Some(link) = self.session_link(&session.near) {
            let (mut causes, probe) = self.examine_carriage(&link).await;
            if causes.is_empty()
                && !self
                    .map
                    .port_at(&link.near)
                    .is_some_and(|port| self.map.members(port).iter().any(|m| m.node == link.far.node))
            {
                causes = self.examine_addresses(&link).await;
            }
            let carries = probe.as_ref().is_some_and(|probe| probe.is_clean());
            if carries {
                self.rule_out(
                    format!("A dead link between {}", session.names()),
                    probe.and_then(|probe| probe.observed()),
                );
            }
            return (causes, carries);
        }
        let (Some(from), Some(to)) = (session.far.address("neighbor"), session.near.address("neighbor")) else {
            return (Vec::new(), false);
        };
        let flow = Flow::new(Endpoint::at(from, &self.map), Endpoint::at(to, &self.map));
        if self.try_flow(&flow).await.is_clean() {
            return (Vec::new(), true);
        }
        (self.trace(&flow).await.causes, false)
    }

    async fn filters_on_session(&mut self, session: &Session) -> Vec<Cause> {
        let address = |peer: &Fact| peer.address("neighbor").or(peer.address("remote_address"));
        let (Some(near), Some(far)) = (address(&session.far), address(&session.near)) else { return Vec::new() };
        let (calls, answers) = (Packet::connection("tcp", near, far, 179), Packet::connection("tcp", far, near, 179));
        let link = self.session_link(&session.near).or_else(|| {
            self.map.links_of(&session.near.node).into_iter().find(|link| link.far.node == session.far.node)
        });
        let ends = [
            (session.near.node.as_str(), link.as_ref().map(|link| link.near.interface.as_str())),
            (session.far.node.as_str(), link.as_ref().map(|link| link.far.interface.as_str())),
        ];
        let packets = [calls.0, calls.1, answers.0, answers.1];
        let mut causes = self.filters_between(ends, &packets).await;
        let between = self.map.shortest_links(&session.near.node, std::slice::from_ref(&session.far.node));
        for node in between.iter().map(|link| &link.far.node).filter(|node| **node != session.far.node) {
            for packet in &packets {
                causes.extend(self.filter_causes(node, crate::carriage::Role::Forwards(None, None), packet).await);
            }
        }
        causes
    }

    fn unexplained_session(&mut self, session: &Session) -> Vec<Cause> {
        let twins = session.near.text("local_router_id").is_some()
            && session.near.text("local_router_id") == session.far.text("local_router_id");
        let (summary, evidence) = if twins {
            let ids = [&session.near, &session.far].map(|end| {
                end.shows(
                    &["local_router_id"],
                    format!("{} has the router id {}.", end.node, end.word("local_router_id")),
                )
            });
            (
                format!("{} use the same BGP router id, so their session is refused.", session.names()),
                ids.into_iter().flatten().collect(),
            )
        } else {
            let summary = format!(
                "The BGP session between {} is down, and nothing that could be read shows why.",
                session.names()
            );
            (summary, session.states().into_iter().chain(last_reset(&session.near)).collect::<Vec<_>>())
        };
        let next =
            format!("Read the BGP logs of {}, and check for filters on TCP port 179 between them.", session.names());
        let cause = Cause::new(&session.near.node, FaultKind::Other, summary, next).shown_by(evidence);
        if twins {
            return cause.shared_with(&session.far.node, Blame::Either);
        }
        self.in_doubt = true;
        self.asides.push(cause.at_most(Confidence::Low));
        Vec::new()
    }
}

/// A session that its own end holds down.
fn self_inflicted(peer: &Fact) -> Option<Cause> {
    let (node, neighbor) = (&peer.node, peer.word("neighbor"));
    if peer.flag("shutdown") {
        let summary = format!("The BGP neighbour {neighbor} is shut down on {node}.");
        let next = format!("Find out why {neighbor} was shut on {node}, and enable it.");
        let shown = peer.shows(&["shutdown", "state"], summary.clone());
        return Some(
            Cause::new(node, FaultKind::BgpNeighborShutdown, summary, next)
                .shown_by(shown)
                .fixed_by(fix::enable_neighbor(peer)),
        );
    }
    let limit =
        peer.integer("prefix_limit").filter(|_| peer.is("reset_cause", "prefix-limit") && peer.is("state", "idle"))?;
    let summary =
        format!("{node} closed its session with {neighbor}, which sent more prefixes than its limit of {limit}.");
    let next = format!("Check what {neighbor} announces; then raise the limit on {node} and clear the session.");
    let shown = peer.shows(&["prefix_limit"], format!("The prefix limit of {node} for {neighbor} is {limit}."));
    Some(Cause::new(node, FaultKind::BgpPrefixLimit, summary, next).shown_by(shown).shown_by(last_reset(peer)))
}
