//! Why a BGP session is down, from both of its ends.

use linesman_core::FaultKind;
use linesman_core::location::Stage;
use linesman_core::symptom::Routing;

use super::bgp_peer::{Session, far_view, is_internal, last_reset, own_as_in, peer_node, session_link, state_of};
use super::bgp_settings::{examine_as, examine_families, examine_neighbor_addresses, examine_passwords, examine_ttl};
use super::{daemon_down, examine_link, read_protocol, settings_of};
use crate::cause::{Blame, Cause, all_shown_by, doubted};
use crate::explain::{examine_links, examine_mtu, examine_port, failures, rule_out_links};
use crate::fix;
use crate::journey::{Course, travel};
use crate::map::{Link, Side};
use crate::measure::examine_carriage;
use crate::model::{Depth, Packet, Position, Why};
use crate::reading::Fact;
use crate::scene::Scene;

const BGP_PORT: u16 = 179;

pub async fn examine_session(scene: &mut Scene<'_>, peer: &Fact) -> Vec<Cause> {
    let ipv6 = scene.map.ipv6;
    let key_of = |end: &Fact| format!("session {} {} {ipv6}", end.node, end.word("neighbor"));
    let key = key_of(peer);
    if let Some(causes) = scene.explained.get(&key) {
        return causes.clone();
    }
    let far = far_view(scene, peer).await;
    let keys: Vec<String> = [key].into_iter().chain(far.iter().map(key_of)).collect();
    scene.explained.extend(keys.iter().map(|key| (key.clone(), Vec::new())));
    let causes = match far {
        Some(far) => examine_both_ends(scene, &Session { near: peer.clone(), far }).await,
        None => examine_one_end(scene, peer).await,
    };
    let causes: Vec<Cause> =
        causes.into_iter().map(|cause| Cause { stage: cause.stage.or(Some(Stage::Session)), ..cause }).collect();
    if !peer.is("state", "established") {
        scene.note(state_of(peer));
    }
    scene.explained.extend(keys.into_iter().map(|key| (key, causes.clone())));
    causes
}

async fn examine_one_end(scene: &mut Scene<'_>, peer: &Fact) -> Vec<Cause> {
    let (node, neighbor) = (&peer.node, peer.word("neighbor"));
    if peer.is("state", "established") {
        return Vec::new();
    }
    if let Some(cause) = self_inflicted(peer) {
        return vec![cause];
    }
    if let Some(link) = session_link(scene, peer) {
        let state = examine_link(scene, &link).await;
        if !state.is_empty() {
            return state;
        }
    }
    let Some(far) = peer_node(scene, peer) else { return examine_outside(scene, peer).await };
    if let Some(cause) = daemon_down(scene, &far, "bgp", format!("{node} has a session to it")).await {
        return vec![cause.shown_by(state_of(peer))];
    }
    let theirs = read_protocol(scene, &far, Routing::Bgp, "bgp").await;
    if !theirs.is_complete() {
        scene.admit_unread(&far);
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
            cause.shown_by(last_reset(peer)).doubted_if(true)
        });
        return refused.into_iter().collect();
    }
    let own =
        session_link(scene, peer).and_then(|link| scene.map.port_at(&link.near)).map(|port| port.address().to_string());
    let own =
        own.or(peer.text("local_address").or(peer.text("local_router_id")).map(str::to_owned)).unwrap_or(node.clone());
    let summary = format!("{far} has no BGP neighbour for {node} ({own}), which is trying to reach it at {neighbor}.");
    let cause =
        Cause::new(&far, FaultKind::BgpNeighborMissing, summary, format!("Configure the neighbour {own} on {far}."));
    let cause = cause.shown_by(theirs.lacks(&own, format!("{far} has no neighbour {own}."))).shown_by(state_of(peer));
    // A neighbour at an address that nobody has may be a typing error there, or an address that changed here.
    let stray =
        theirs.facts().into_iter().find(|view| !view.is("state", "established") && peer_node(scene, view).is_none());
    let mut causes = vec![cause.doubted_if(stray.is_some()).shown_by(stray.as_ref().and_then(state_of))];
    if let Some(stray) = stray.filter(|it| {
        it.address("neighbor").is_some_and(|it| scene.map.owners(it).is_empty()) && it.integer("drops") > Some(0)
    }) {
        let summary = format!(
            "{far} had a session with {}, which no device has now. It may have been an address of {node}.",
            stray.word("neighbor")
        );
        causes.push(
            Cause::new(node, FaultKind::WrongAddress, summary, format!("Check the addresses of {node}."))
                .shown_by(state_of(&stray))
                .shown_by(state_of(peer)),
        );
    }
    causes
}

async fn examine_both_ends(scene: &mut Scene<'_>, session: &Session) -> Vec<Cause> {
    let mut causes = examine_families(scene, session);
    if session.near.is("state", "established") && session.far.is("state", "established") {
        return causes;
    }
    causes.extend([&session.near, &session.far].into_iter().filter_map(self_inflicted));
    for (peer, far) in session.ends() {
        causes.extend(examine_as(scene, peer, far).await);
    }
    if !causes.is_empty() {
        let states = session.states();
        if let Some(link) = session_link(scene, &session.near) {
            examine_links(scene, std::slice::from_ref(&link)).await;
            rule_out_links(scene, &[link], &format!("between {}", session.names())).await;
        }
        return causes.into_iter().map(|cause| cause.shown_by(states.iter().take(1).cloned())).collect();
    }
    if session
        .ends()
        .iter()
        .all(|(peer, far)| peer.integer("remote_as").is_some() && own_as_in(scene, far).integer("local_as").is_some())
    {
        let expected = format!("{} expects the AS that {} has.", session.near.node, session.far.node);
        scene.rule_out(format!("A wrong AS between {}", session.names()), session.near.shows(&["remote_as"], expected));
    }

    let (causes, carries) = examine_transport(scene, session).await;
    if !causes.is_empty() {
        return causes.into_iter().map(|cause| cause.shown_by(state_of(&session.near))).collect();
    }
    scene.read_both(&session.near.node, &session.far.node, "routing_config", "to compare the session's settings").await;
    let settings =
        [settings_of(scene, &session.near.node, "bgp").await, settings_of(scene, &session.far.node, "bgp").await];
    let mut causes = examine_neighbor_addresses(scene, session, &settings);
    if causes.is_empty() {
        causes = examine_ttl(scene, session, &settings);
    }

    if causes.is_empty() {
        causes = examine_passwords(session, &settings, carries);
    }
    if causes.is_empty() {
        causes = unexplained_session(session);
    }
    causes.into_iter().map(|cause| cause.shown_by(state_of(&session.near))).collect()
}

/// A session with a router that is not in the inventory, as every provider's is. Only this end can be examined.
async fn examine_outside(scene: &mut Scene<'_>, peer: &Fact) -> Vec<Cause> {
    let (node, neighbor, address) = (&peer.node, peer.word("neighbor"), peer.address("neighbor"));
    let attached =
        scene.map.ports_of(node).find(|port| address.is_some_and(|it| port.net.contains(&it))).map(|port| port.side());
    let side = attached.or(address.is_none().then(|| Side { node: node.clone(), interface: neighbor.clone() }));
    let mut causes = match &side {
        Some(side) => examine_port(scene, side).await,
        None => Vec::new(),
    };
    let cause =
        |kind, summary, next| Cause::new(node, kind, summary, next).shown_by(state_of(peer)).shown_by(last_reset(peer));
    if causes.is_empty() && peer.is("reset_cause", "bad-as") {
        let summary = match peer.is("reset_by", "peer") {
            true => format!("{neighbor} refuses the AS {} of {node}.", own_as_in(scene, peer).word("local_as")),
            false => format!("{node} expects AS {} of {neighbor}, which has another.", peer.word("remote_as")),
        };
        causes.push(
            cause(FaultKind::BgpAsMismatch, summary, format!("Agree both AS numbers with whoever runs {neighbor}."))
                .doubted_if(true),
        );
    }
    if causes.is_empty() && side.is_none() && !is_internal(scene, peer) && !may_be_distant(scene, peer).await {
        let summary = format!("{node} has no address in the subnet of its external BGP neighbour {neighbor}.");
        let next = format!("On {node}, check the neighbour's address, and that of the interface which faces it.");
        causes.push(cause(FaultKind::WrongAddress, summary, next).doubted_if(true));
    }
    if causes.is_empty() {
        causes = doubted(examine_call(scene, peer, None).await.unwrap_or_default());
    }
    if causes.is_empty() {
        let settings = settings_of(scene, node, "bgp").await;
        let name = match (settings.for_peer("password", peer), settings.for_peer("ttl-security", peer)) {
            (Some(_), _) => " It has a password, which could not be compared.",
            (_, Some(_)) => " It demands TTL security, which the neighbour may not use.",
            _ => "",
        };
        let why = match peer.text("last_reset").filter(|_| peer.is("reset_by", "peer")) {
            Some(reason) => format!("The neighbour ended it, with \"{reason}\", so look there first."),
            None => format!("Nothing on {node} shows why.{name}"),
        };
        let summary = format!(
            "The BGP session of {node} with {neighbor} is down, and that neighbour is not in the inventory. {why}"
        );
        causes.push(
            cause(
                FaultKind::Other,
                summary,
                format!("Ask whoever runs {neighbor} for the state and settings of their end."),
            )
            .doubted_if(true),
        );
    }
    all_shown_by(causes, state_of(peer))
}

/// An external neighbour must be on an attached subnet, unless the session is set to cross routers.
async fn may_be_distant(scene: &mut Scene<'_>, peer: &Fact) -> bool {
    let settings = settings_of(scene, &peer.node, "bgp").await;
    peer.integer("multihop").is_some()
        || !settings.reading.is_complete()
        || ["ebgp-multihop", "ttl-security", "update-source"].iter().any(|it| settings.for_peer(it, peer).is_some())
}

/// What stops the connection that one end opens to the other, if anything does.
async fn examine_call(scene: &mut Scene<'_>, peer: &Fact, far: Option<&Fact>) -> Option<Vec<Cause>> {
    let address = |peer: &Fact| peer.address("neighbor").or(peer.address("remote_address"));
    let to = address(peer)?;
    let attached = || Some(scene.map.ports_of(&peer.node).find(|port| port.net.contains(&to))?.address());
    let from =
        far.and_then(address).or(peer.address("local_address")).or_else(attached).or(peer.address("local_router_id"));
    let from = from.filter(|from| from.is_ipv6() == to.is_ipv6())?;
    let link: Option<Link> = session_link(scene, peer).filter(|_| peer.address("neighbor").is_none());
    let course =
        Course { link, ..Course::new(Position::sender(&peer.node), Packet::tcp(from, to, BGP_PORT), Depth::All) };
    let ipv6 = std::mem::replace(&mut scene.map.ipv6, to.is_ipv6());
    let journey = travel(scene, &course).await;
    let is_stopped = |it: &crate::journey::Exchange| {
        it.branches()
            .any(|(way, _)| way.fails(&scene.map) && !way.drop().is_some_and(|it| matches!(it.why, Why::NoListener(_))))
    };
    let causes =
        if journey.exchanges.iter().all(is_stopped) { Some(failures(scene, &course, &journey).await) } else { None };
    scene.map.ipv6 = ipv6;
    causes
}

/// Either end may open the connection, so a fault must stop both.
pub(super) async fn examine_calls(scene: &mut Scene<'_>, near: &Fact, far: &Fact) -> Vec<Cause> {
    let Some(first) = examine_call(scene, near, Some(far)).await else { return Vec::new() };
    let Some(second) = examine_call(scene, far, Some(near)).await else { return Vec::new() };
    crate::cause::rivals([first, second].concat())
}

/// Faults under the session, which is a flow of its own, and whether packets are known to pass between its ends.
async fn examine_transport(scene: &mut Scene<'_>, session: &Session) -> (Vec<Cause>, bool) {
    let link = session_link(scene, &session.near);
    let mut causes = Vec::new();
    if let Some(link) = &link {
        causes = examine_link(scene, link).await;
    }
    if causes.is_empty() {
        causes = examine_calls(scene, &session.near, &session.far).await;
    }
    let Some(link) = link.filter(|_| causes.is_empty()) else { return (causes, false) };
    let (mut causes, probe) = examine_carriage(scene, &link).await;
    if causes.is_empty() && [&session.near, &session.far].iter().any(|end| end.is("reset_cause", "hold-timer")) {
        causes = doubted(examine_mtu(scene, &link).await);
    }
    scene.rule_out(
        format!("A dead link between {}", session.names()),
        probe.as_ref().and_then(|probe| probe.observed()),
    );
    (causes, probe.is_some())
}

fn unexplained_session(session: &Session) -> Vec<Cause> {
    let twins = session.near.text("local_router_id").is_some()
        && session.near.text("local_router_id") == session.far.text("local_router_id");
    let (summary, evidence) = if twins {
        let ids = [&session.near, &session.far].map(|end| {
            end.shows(&["local_router_id"], format!("{} has the router id {}.", end.node, end.word("local_router_id")))
        });
        (
            format!("{} use the same BGP router id, so their session is refused.", session.names()),
            ids.into_iter().flatten().collect(),
        )
    } else {
        let summary =
            format!("The BGP session between {} is down, and nothing that could be read shows why.", session.names());
        (summary, session.states().into_iter().chain(last_reset(&session.near)).collect::<Vec<_>>())
    };
    let next = format!("Read the BGP logs of {}, and check for filters on TCP port 179 between them.", session.names());
    let cause = Cause::new(&session.near.node, FaultKind::Other, summary, next).shown_by(evidence);
    cause.shared_with(&session.far.node, Blame::Either)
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
