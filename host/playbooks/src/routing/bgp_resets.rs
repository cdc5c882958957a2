//! BGP sessions that are up when one looks, and keep resetting.

use linesman_core::FaultKind;
use linesman_core::location::Stage;

use super::bgp_peer::{bgp_peers, far_view, last_reset, peer_node};
use crate::cause::{Blame, Cause, End};
use crate::reading::Fact;
use crate::scene::Scene;

/// Sessions that are up, but young and often dropped.
pub async fn resetting_sessions(
    scene: &mut Scene<'_>,
    routers: &[String],
    matters: impl Fn(&str) -> bool + Send,
) -> Vec<Cause> {
    let mut peers = Vec::new();
    for router in routers {
        peers.extend(bgp_peers(scene, router).await);
    }
    let (mut causes, mut pairs) = (Vec::new(), Vec::new());
    for peer in peers {
        let far = peer_node(scene, &peer).unwrap_or(peer.word("neighbor"));
        let young = peer.integer("uptime_seconds").is_none_or(|uptime| uptime < scene.settings.recent_seconds);
        let drops = peer.integer("drops").unwrap_or(0);
        if !matters(&far)
            || !young
            || drops < scene.settings.session_drops
            || pairs.contains(&(far.clone(), peer.node.clone()))
        {
            continue;
        }
        pairs.push((peer.node.clone(), far.clone()));
        let view = far_view(scene, &peer).await;
        causes.extend(resets(&peer, view.as_ref(), &far, drops));
    }
    causes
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
        return vec![cause.shown_by(last_reset(end)).doubted_if(true)];
    }
    let summary = format!("The BGP session between {node} and {far} keeps resetting: {drops} times{age}.");
    let next = format!("Read the logs of {node} and {far} around the resets; look for a job that clears the session.");
    let cause = Cause::new(node, FaultKind::BgpSessionFlapping, summary, next)
        .at(Stage::Session)
        .shown_by(peer.shows(
            &["drops"],
            format!("The session of {node} with {} has dropped {drops} times.", peer.word("neighbor")),
        ))
        .shown_by(last_reset(peer))
        .shown_by(view.and_then(last_reset));
    let Some(view) = view else { return vec![cause.doubted_if(true)] };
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
