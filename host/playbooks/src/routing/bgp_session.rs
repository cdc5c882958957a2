//! Why a BGP session is down or keeps resetting, from both of its ends.

use linesman_core::{Confidence, FaultKind};

use super::Settings;
use crate::Observation;
use crate::carriage::Packet;
use crate::cause::{Blame, Cause, End};
use crate::endpoint::Endpoint;
use crate::flow::Flow;
use crate::inquiry::Inquiry;
use crate::map::{Link, Side};
use crate::reading::Fact;

/// Both ends' views of one session.
struct Session {
    near: Fact,
    far: Fact,
}

impl Session {
    fn ends(&self) -> [(&Fact, &Fact); 2] {
        [(&self.near, &self.far), (&self.far, &self.near)]
    }

    fn states(&self) -> Vec<Observation> {
        [&self.near, &self.far].into_iter().filter_map(state_of).collect()
    }

    fn names(&self) -> String {
        format!("{} and {}", self.near.node, self.far.node)
    }
}

impl Inquiry<'_> {
    pub async fn bgp_peers(&mut self, node: &str) -> Vec<Fact> {
        self.read_protocol(node, "bgp", "bgp").await.facts()
    }

    pub(super) async fn own_as(&mut self, node: &str) -> Option<i64> {
        self.bgp_peers(node).await.iter().find_map(|peer| peer.integer("local_as"))
    }

    /// The node at the far end of a session.
    pub fn peer_node(&self, peer: &Fact) -> Option<String> {
        let address = peer.address("neighbor").or(peer.address("remote_address"));
        let owner = address.and_then(|address| {
            self.map
                .owners(address)
                .into_iter()
                .filter(|port| port.node != peer.node)
                .min_by_key(|port| !self.map.is_router(&port.node))
        });
        let own_side = match address.filter(|_| peer.address("neighbor").is_some()) {
            Some(address) => {
                self.map.ports_of(&peer.node).find(|port| port.net.contains(&address)).map(|port| port.side())
            }
            None => Some(Side { node: peer.node.clone(), interface: peer.word("neighbor") }),
        };
        let cabled = own_side
            .and_then(|side| self.map.across(&side))
            .map(|side| side.node)
            .filter(|node| self.map.is_router(node));
        let named = peer.text("remote_name").and_then(|name| self.bench.inventory().rows_of(name).next());
        owner.map(|port| port.node.clone()).or(cabled).or(named.map(|row| row.node().to_owned()))
    }

    /// The far end's view of the same session.
    pub(super) async fn far_view(&mut self, peer: &Fact) -> Option<Fact> {
        let far = self.peer_node(peer)?;
        let mut views = self.bgp_peers(&far).await;
        views.retain(|view| self.peer_node(view).as_ref() == Some(&peer.node));
        let link = self.session_link(peer);
        views
            .into_iter()
            .min_by_key(|view| (self.session_link(view) != link, view.text("neighbor") != peer.text("local_address")))
    }

    /// The link that a session between neighbours runs on.
    fn session_link(&self, peer: &Fact) -> Option<Link> {
        let far = self.peer_node(peer)?;
        let carries = |link: &Link| match peer.address("neighbor") {
            Some(address) => {
                self.map.ports_of(&peer.node).any(|port| port.side() == link.near && port.net.contains(&address))
            }
            None => peer.is("neighbor", &link.near.interface),
        };
        self.map.links_of(&peer.node).into_iter().find(|link| link.far.node == far && carries(link))
    }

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
        let mut causes = self.examine_families(session).await;
        if session.near.is("state", "established") && session.far.is("state", "established") {
            return causes;
        }
        causes.extend([&session.near, &session.far].into_iter().filter_map(self_inflicted));
        for (peer, far) in session.ends() {
            causes.extend(self.examine_as(peer, far).await);
        }
        if !causes.is_empty() {
            let states = session.states();
            return causes.into_iter().map(|cause| cause.shown_by(states.iter().take(1).cloned())).collect();
        }
        let expected = format!("{} expects the AS that {} has.", session.near.node, session.far.node);
        self.rule_out(format!("A wrong AS between {}", session.names()), session.near.shows(&["remote_as"], expected));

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

    async fn examine_families(&mut self, session: &Session) -> Vec<Cause> {
        let family = "ipv4-unicast";
        let has = |peer: &Fact| peer.list("families").iter().any(|active| active == family);
        let Some(end) = End::lacking(has(&session.near), has(&session.far)) else { return Vec::new() };
        let (without, with) = (end.of(&session.near, &session.far), end.of(&session.far, &session.near));
        // Some platforms list only what was negotiated, or nothing while the session is down.
        let lists_own = !with.is("state", "established")
            || self.bgp_peers(&without.node).await.iter().any(|peer| !peer.list("families").is_empty());
        let told = [without, with].iter().any(|peer| peer.is("reset_cause", "no-family"));
        let sure = told || with.is("state", "established") || self.bgp_peers(&without.node).await.iter().any(has);
        if !lists_own && without.integer("prefixes_received").is_some() {
            return Vec::new();
        }
        let (node, neighbor) = (&without.node, without.word("neighbor"));
        let summary = format!("IPv4 unicast is not active on {node} for its neighbour {} ({neighbor}).", with.node);
        let cause = Cause::new(
            node,
            FaultKind::BgpAddressFamily,
            summary,
            format!("Activate IPv4 unicast for {neighbor} on {node}."),
        );
        let active = with.shows(&["families"], format!("{} has IPv4 unicast active for {node}.", with.node));
        vec![cause.shown_by(last_reset(without).filter(|_| told).or(state_of(without))).shown_by(active).sure_if(sure)]
    }

    /// `peer` expects an AS of `far`.
    async fn examine_as(&mut self, peer: &Fact, far: &Fact) -> Vec<Cause> {
        let (Some(expected), Some(real)) = (peer.integer("remote_as"), far.integer("local_as")) else {
            return Vec::new();
        };
        if expected == real {
            return Vec::new();
        }
        let mut theirs = self.bgp_peers(&far.node).await;
        theirs.retain(|other| other.text("neighbor") != far.text("neighbor"));
        let vouched =
            theirs.iter().any(|other| other.is("state", "established") && other.integer("local_as") == Some(real));
        let mut others_expect = Vec::new();
        for other in theirs.iter().filter(|_| !vouched).take(3) {
            others_expect.extend(self.far_view(other).await.and_then(|view| view.integer("remote_as")));
        }
        let overridden = !vouched && self.settings_of(&far.node, "bgp").await.for_peer("local-as", far).is_some();
        let blame = match End::odd_one(&expected, &real, &others_expect) {
            _ if vouched => {
                Blame::Sure(End::First, format!("The other sessions of {} are up with AS {real}.", far.node))
            }
            Some(End::Second) => Blame::Sure(End::Second, format!("Its other peers expect AS {expected} too.")),
            _ if overridden => Blame::Likely(End::Second, format!("{} sets a local AS for this neighbour.", far.node)),
            _ => Blame::Likely(End::First, String::new()),
        };
        let (node, neighbor) = (&peer.node, peer.word("neighbor"));
        let summary = format!("{node} expects AS {expected} of {} ({neighbor}), which is in AS {real}.", far.node);
        let next = match blame {
            Blame::Sure(End::Second, _) | Blame::Likely(End::Second, _) => {
                format!("Put {} back into AS {expected}.", far.node)
            }
            _ => format!("Set the remote AS of {neighbor} to {real} on {node}."),
        };
        Cause::new(node, FaultKind::BgpAsMismatch, summary, next)
            .shown_by(peer.shows(&["remote_as"], format!("{node} expects AS {expected} of {neighbor}.")))
            .shown_by(far.shows(&["local_as"], format!("{} is in AS {real}.", far.node)))
            .shown_by([peer, far].into_iter().find(|end| end.is("reset_cause", "bad-as")).and_then(last_reset))
            .shared_with(&far.node, blame)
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

    /// An end that calls an address which its peer does not have, or does not send from.
    fn examine_neighbor_addresses(&self, session: &Session, settings: &[Settings; 2]) -> Vec<Cause> {
        let mut causes = Vec::new();
        for ((peer, far), theirs) in session.ends().into_iter().zip(settings.iter().rev()) {
            let Some(address) = peer.address("neighbor") else { continue };
            let (node, real) = (&peer.node, self.session_link(peer).and_then(|link| self.map.port_at(&link.far)));
            if let Some(real) = real.filter(|_| !self.map.owns(&far.node, address)) {
                let summary =
                    format!("{node} calls its neighbour at {address}, but {} is at {}.", far.node, real.address());
                let next = format!("Correct the neighbour's address on {node}, or the address of {}.", real.side());
                let cause = Cause::new(node, FaultKind::BgpNeighborMissing, summary, next)
                    .shown_by(state_of(peer))
                    .shown_by(real.observed());
                causes.push(
                    Cause { node: far.node.clone(), kind: FaultKind::WrongAddress, ..cause.clone() }
                        .at_most(Confidence::Low),
                );
                causes.push(cause.sure_if(false));
            } else if real.is_none() && theirs.reading.is_complete() && theirs.for_peer("update-source", far).is_none()
            {
                let summary = format!(
                    "{node} expects {} to call from {address}, and {} sets no source for the session.",
                    far.node, far.node
                );
                let cause = Cause::new(
                    &far.node,
                    FaultKind::BgpNeighborMissing,
                    summary,
                    format!("Set the session's update source on {}.", far.node),
                );
                causes.push(cause.shown_by(state_of(far)).sure_if(false));
            }
        }
        causes
    }

    fn examine_ttl(&self, session: &Session, settings: &[Settings; 2]) -> Vec<Cause> {
        let guard = |peer: &Fact, settings: &Settings| {
            let statement = format!("{} demands TTL security of {}.", peer.node, peer.word("neighbor"));
            let own =
                peer.integer("ttl_security_hops").and_then(|_| peer.shows(&["ttl_security_hops"], statement.clone()));
            own.or_else(|| settings.for_peer("ttl-security", peer)?.shows(&["name"], statement))
        };
        let guards = [guard(&session.near, &settings[0]), guard(&session.far, &settings[1])];
        if let Some(end) = End::lacking(guards[0].is_none(), guards[1].is_none()) {
            let (strict, lax) = (end.of(&session.near, &session.far), end.of(&session.far, &session.near));
            let summary = format!(
                "{} demands TTL security on its session with {}, which does not use it.",
                strict.node, lax.node
            );
            let next = format!("Set TTL security on both {}, or on neither.", session.names());
            let cause =
                Cause::new(&session.near.node, FaultKind::BgpTtl, summary, next).shown_by(guards.into_iter().flatten());
            return cause.shown_by(state_of(lax)).shared_with(&session.far.node, Blame::Either);
        }
        let external = session.near.integer("local_as") != session.near.integer("remote_as");
        let distant = external && guards[0].is_none() && self.session_link(&session.near).is_none();
        let short = |(peer, settings): &(&Fact, &Settings)| {
            peer.integer("multihop").is_none_or(|hops| hops < 2) && settings.for_peer("ebgp-multihop", peer).is_none()
        };
        let ends = [&session.near, &session.far].into_iter().zip(settings).filter(|end| distant && short(end));
        let cause = |(peer, _): (&Fact, &Settings)| {
            let (node, neighbor) = (&peer.node, peer.word("neighbor"));
            let summary = format!(
                "The external neighbour {neighbor} is not on a subnet of {node}, which allows it only one hop."
            );
            Cause::new(node, FaultKind::BgpTtl, summary, format!("Allow multihop for {neighbor} on {node}."))
                .shown_by(state_of(peer))
                .sure_if(false)
        };
        ends.map(cause).collect()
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

    /// Sessions that are up, but young and often dropped.
    pub async fn resetting_sessions(
        &mut self,
        routers: &[String],
        matters: impl Fn(&str) -> bool + Send,
    ) -> Vec<Cause> {
        self.read_all(routers, "daemons", "to see which routing protocols it runs").await;
        let mut speakers = Vec::new();
        for router in routers {
            if self.runs(router, "bgp").await {
                speakers.push(router.clone());
            }
        }
        let (mut causes, mut pairs) = (Vec::new(), Vec::new());
        for peer in self
            .read_all(&speakers, "bgp", "to see whether its sessions are steady")
            .await
            .iter()
            .flat_map(|reading| reading.facts())
        {
            let far = self.peer_node(&peer).unwrap_or(peer.word("neighbor"));
            let young = peer.integer("uptime_seconds").is_none_or(|uptime| uptime < self.settings.recent_seconds);
            let drops = peer.integer("drops").unwrap_or(0);
            if !matters(&far)
                || !young
                || drops < self.settings.session_drops
                || pairs.contains(&(far.clone(), peer.node.clone()))
            {
                continue;
            }
            pairs.push((peer.node.clone(), far.clone()));
            let view = self.far_view(&peer).await;
            causes.extend(resets(&peer, view.as_ref(), &far, drops));
        }
        causes
    }
}

fn resets(peer: &Fact, view: Option<&Fact>, far: &str, drops: i64) -> Vec<Cause> {
    let node = &peer.node;
    let age = peer.integer("uptime_seconds").map(|uptime| format!(", last {uptime} s ago")).unwrap_or_default();
    let limited = [Some(peer), view]
        .into_iter()
        .flatten()
        .find(|end| end.is("reset_cause", "prefix-limit") && end.integer("prefix_limit").is_some());
    if let Some(end) = limited {
        let summary =
            format!("{} keeps resetting its session with {} at its prefix limit.", end.node, end.word("neighbor"));
        let cause = Cause::new(
            &end.node,
            FaultKind::BgpPrefixLimit,
            summary,
            format!("Raise the limit on {}, or have the peer send less.", end.node),
        );
        return vec![cause.shown_by(last_reset(end)).sure_if(false)];
    }
    let summary = format!("The BGP session between {node} and {far} keeps resetting: {drops} times{age}.");
    let next = format!("Read the logs of {node} and {far} around the resets; look for a job that clears the session.");
    let cause = Cause::new(node, FaultKind::BgpSessionFlapping, summary, next)
        .shown_by(peer.shows(
            &["drops"],
            format!("The session of {node} with {} has dropped {drops} times.", peer.word("neighbor")),
        ))
        .shown_by(last_reset(peer))
        .shown_by(view.and_then(last_reset));
    let Some(view) = view else { return vec![cause.sure_if(false)] };
    let by_hand = |end: &Fact, other: &Fact| {
        (end.is("reset_cause", "admin") && !end.is("reset_by", "peer"))
            || (other.is("reset_cause", "admin") && other.is("reset_by", "peer"))
    };
    let blame = match End::lacking(!by_hand(peer, view), !by_hand(view, peer)) {
        Some(end) => Blame::Likely(end, format!("The last reset was ordered on {}.", end.of(node.as_str(), far))),
        None => Blame::Either,
    };
    cause.shared_with(far, blame)
}

/// A session that its own end holds down.
fn self_inflicted(peer: &Fact) -> Option<Cause> {
    let (node, neighbor) = (&peer.node, peer.word("neighbor"));
    if peer.flag("shutdown") {
        let summary = format!("The BGP neighbour {neighbor} is shut down on {node}.");
        let next = format!("Find out why {neighbor} was shut on {node}, and enable it.");
        let shown = peer.shows(&["shutdown", "state"], summary.clone());
        return Some(Cause::new(node, FaultKind::BgpNeighborShutdown, summary, next).shown_by(shown));
    }
    let limit =
        peer.integer("prefix_limit").filter(|_| peer.is("reset_cause", "prefix-limit") && peer.is("state", "idle"))?;
    let summary =
        format!("{node} closed its session with {neighbor}, which sent more prefixes than its limit of {limit}.");
    let next = format!("Check what {neighbor} announces; then raise the limit on {node} and clear the session.");
    let shown = peer.shows(&["prefix_limit"], format!("The prefix limit of {node} for {neighbor} is {limit}."));
    Some(Cause::new(node, FaultKind::BgpPrefixLimit, summary, next).shown_by(shown).shown_by(last_reset(peer)))
}

/// Passwords are redacted, so two that are both set can only be suspected, once all else is ruled out.
fn examine_passwords(session: &Session, settings: &[Settings; 2], carries: bool) -> Vec<Cause> {
    let set = [settings[0].for_peer("password", &session.near), settings[1].for_peer("password", &session.far)];
    let shown = set.iter().flatten().filter_map(|setting| {
        setting.shows(&["name"], format!("{} has a password for {}.", setting.node, setting.word("neighbor")))
    });
    let summary = match set {
        _ if !settings.iter().all(|settings| settings.reading.is_complete()) => return Vec::new(),
        [None, None] => return Vec::new(),
        [Some(_), Some(_)] => {
            let link = if carries { "packets pass between them and " } else { "" };
            format!("The BGP passwords of {} probably differ: {link}all other settings agree.", session.names())
        }
        [Some(only), None] | [None, Some(only)] => {
            format!("Of {}, only {} has a password for their BGP session.", session.names(), only.node)
        }
    };
    let cause = Cause::new(
        &session.near.node,
        FaultKind::BgpAuthMismatch,
        summary,
        format!("Set the same password on {}.", session.names()),
    );
    cause.shown_by(shown).shared_with(&session.far.node, Blame::Either)
}

pub fn state_of(peer: &Fact) -> Option<Observation> {
    peer.shows(
        &["state"],
        format!("The BGP session of {} with {} is {}.", peer.node, peer.word("neighbor"), peer.word("state")),
    )
}

fn last_reset(peer: &Fact) -> Option<Observation> {
    let reason = peer.text("last_reset")?;
    peer.shows(
        &["last_reset"],
        format!("The session of {} with {} last ended with \"{reason}\".", peer.node, peer.word("neighbor")),
    )
}
