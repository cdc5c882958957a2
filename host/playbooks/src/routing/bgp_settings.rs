//! The settings that the two ends of a BGP session must agree on.

use linesman_core::FaultKind;

use super::bgp_peer::{Session, bgp_peers, far_view, is_internal, last_reset, own_as_in, session_link, state_of};
use super::{Settings, settings_of};
use crate::cause::{Blame, Cause, End};
use crate::fix;
use crate::reading::Fact;
use crate::scene::Scene;

pub(super) fn examine_families(scene: &Scene<'_>, session: &Session) -> Vec<Cause> {
    let (family, name) =
        if scene.map.ipv6 { ("ipv6-unicast", "IPv6 unicast") } else { ("ipv4-unicast", "IPv4 unicast") };
    let has = |peer: &Fact| peer.list("families").iter().any(|active| active == family);
    let Some(end) = End::lacking(has(&session.near), has(&session.far)) else { return Vec::new() };
    let (without, with) = (end.of(&session.near, &session.far), end.of(&session.far, &session.near));
    let told = without.is("reset_cause", "no-family");
    let platform = |peer: &Fact| scene.bench.inventory().get(peer.device()).map(|row| &row.platform);
    let would_list = told
        || (platform(without) == platform(with)
            && without.text("state") != Some("established")
            && with.text("state") != Some("established"));
    // Many platforms list no families while a session is down, and some never do.
    let has_routes =
        without.list("families").is_empty() && without.integer("prefixes_received").is_some_and(|count| count > 0);
    if has_routes || (without.list("families").is_empty() && !would_list) {
        return Vec::new();
    }
    let (node, neighbor) = (&without.node, without.word("neighbor"));
    let summary = format!("{name} is not active on {node} for its neighbour {} ({neighbor}).", with.node);
    let cause =
        Cause::new(node, FaultKind::BgpAddressFamily, summary, format!("Activate {name} for {neighbor} on {node}."));
    let active = with.shows(&["families"], format!("{} has {name} active for {node}.", with.node));
    vec![cause.shown_by(last_reset(without).filter(|_| told).or(state_of(without))).shown_by(active)]
}

/// `peer` expects an AS of `far`.
pub(super) async fn examine_as(scene: &mut Scene<'_>, peer: &Fact, far: &Fact) -> Vec<Cause> {
    let (Some(expected), Some(real)) = (peer.integer("remote_as"), own_as_in(scene, far).integer("local_as")) else {
        return Vec::new();
    };
    if expected == real {
        return Vec::new();
    }
    let mut theirs = bgp_peers(scene, &far.node).await;
    theirs.retain(|other| other.text("neighbor") != far.text("neighbor"));
    let vouched = theirs
        .iter()
        .any(|other| other.is("state", "established") && own_as_in(scene, other).integer("local_as") == Some(real));
    let mut others_expect = Vec::new();
    for other in theirs.iter().filter(|_| !vouched).take(3) {
        others_expect.extend(far_view(scene, other).await.and_then(|view| view.integer("remote_as")));
    }
    let overridden = settings_of(scene, &far.node, "bgp").await.for_peer("local-as", far).is_some();
    let blame = match End::odd_one(&expected, &real, &others_expect) {
        _ if vouched && !overridden => {
            Blame::Sure(End::First, format!("The other sessions of {} are up with AS {real}.", far.node))
        }
        Some(End::Second) => Blame::Sure(End::Second, format!("Its other peers expect AS {expected} too.")),
        _ if overridden => Blame::Likely(End::Second, format!("{} sets a local AS for this neighbour.", far.node)),
        _ if own_as_in(scene, peer).integer("local_as") != far.integer("remote_as") => Blame::Either,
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
        .fixed_by(fix::set_remote_as(peer, real))
        .shown_by(peer.shows(&["remote_as"], format!("{node} expects AS {expected} of {neighbor}.")))
        .shown_by(own_as_in(scene, far).shows(&["local_as"], format!("{} is in AS {real}.", far.node)))
        .shown_by([peer, far].into_iter().find(|end| end.is("reset_cause", "bad-as")).and_then(last_reset))
        .shared_with(&far.node, blame)
}

/// An end that calls an address which its peer does not have, or does not send from.
pub(super) fn examine_neighbor_addresses(scene: &Scene<'_>, session: &Session, settings: &[Settings; 2]) -> Vec<Cause> {
    let mut causes = Vec::new();
    for ((peer, far), theirs) in session.ends().into_iter().zip(settings.iter().rev()) {
        let Some(address) = peer.address("neighbor") else { continue };
        let (node, real) = (&peer.node, session_link(scene, peer).and_then(|link| scene.map.port_at(&link.far)));
        if let Some(real) = real.filter(|_| !scene.map.owns(&far.node, address)) {
            let summary =
                format!("{node} calls its neighbour at {address}, but {} is at {}.", far.node, real.address());
            let next = format!("Correct the neighbour's address on {node}, or the address of {}.", real.side());
            let cause = Cause::new(node, FaultKind::BgpNeighborMissing, summary, next)
                .shown_by(state_of(peer))
                .shown_by(real.observed());
            causes.push(Cause { node: far.node.clone(), kind: FaultKind::WrongAddress, ..cause.clone() }.unlikely());
            causes.push(cause.doubted_if(true));
        } else if let Some(source) = theirs.for_peer("update-source", far).filter(|it| !is_source(scene, it, address)) {
            let summary = format!(
                "{node} expects {} to call from {address}, and it calls from {}.",
                far.node,
                source.word("value")
            );
            let cause = Cause::new(
                &far.node,
                FaultKind::BgpNeighborMissing,
                summary.clone(),
                format!("Correct the session's update source on {}.", far.node),
            );
            causes.push(cause.shown_by(source.shows(&["value"], summary)).doubted_if(true));
        } else if real.is_none() && theirs.reading.is_complete() && theirs.for_peer("update-source", far).is_none() {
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
            causes.push(cause.shown_by(state_of(far)).doubted_if(true));
        }
    }
    causes
}

pub(super) fn examine_ttl(scene: &Scene<'_>, session: &Session, settings: &[Settings; 2]) -> Vec<Cause> {
    let guard = |peer: &Fact, settings: &Settings| {
        let statement = format!("{} demands TTL security of {}.", peer.node, peer.word("neighbor"));
        let own = peer.integer("ttl_security_hops").and_then(|_| peer.shows(&["ttl_security_hops"], statement.clone()));
        own.or_else(|| settings.for_peer("ttl-security", peer)?.shows(&["name"], statement))
    };
    let guards = [guard(&session.near, &settings[0]), guard(&session.far, &settings[1])];
    if let Some(end) = End::lacking(guards[0].is_none(), guards[1].is_none()) {
        let (strict, lax) = (end.of(&session.near, &session.far), end.of(&session.far, &session.near));
        let summary =
            format!("{} demands TTL security on its session with {}, which does not use it.", strict.node, lax.node);
        let next = format!("Set TTL security on both {}, or on neither.", session.names());
        let cause =
            Cause::new(&session.near.node, FaultKind::BgpTtl, summary, next).shown_by(guards.into_iter().flatten());
        return cause.shown_by(state_of(lax)).shared_with(&session.far.node, Blame::Either);
    }
    let external = !is_internal(scene, &session.near);
    let distant = external && guards[0].is_none() && session_link(scene, &session.near).is_none();
    let short = |(peer, settings): &(&Fact, &Settings)| {
        peer.integer("multihop").is_none_or(|hops| hops < 2) && settings.for_peer("ebgp-multihop", peer).is_none()
    };
    let ends = [&session.near, &session.far].into_iter().zip(settings).filter(|end| distant && short(end));
    let cause = |(peer, _): (&Fact, &Settings)| {
        let (node, neighbor) = (&peer.node, peer.word("neighbor"));
        let summary =
            format!("The external neighbour {neighbor} is not on a subnet of {node}, which allows it only one hop.");
        Cause::new(node, FaultKind::BgpTtl, summary, format!("Allow multihop for {neighbor} on {node}."))
            .shown_by(state_of(peer))
            .doubted_if(true)
    };
    ends.map(cause).collect()
}

/// Passwords are redacted, so two that are both set can only be suspected, once all else is ruled out.
pub(super) fn examine_passwords(session: &Session, settings: &[Settings; 2], carries: bool) -> Vec<Cause> {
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

fn is_source(scene: &Scene<'_>, setting: &Fact, address: std::net::IpAddr) -> bool {
    let is_named = |port: &crate::map::Port| setting.text("value").is_none_or(|name| port.side().is_at_port(name));
    setting.address("value") == Some(address)
        || scene.map.ports_of(&setting.node).any(|port| port.address() == address && is_named(port))
}
