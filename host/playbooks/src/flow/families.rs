//! Which of IPv4 and IPv6 a question is about. Hosts that have both prefer IPv6, whatever the asker had in mind.

use linesman_core::location::Stage;
use linesman_core::symptom::{self, Complaint, Place};

use super::ends::examine_pairs;
use super::{Flow, Trace};
use crate::cause::Cause;
use crate::map::{Endpoint, endpoints_of};
use crate::measure::{Delivery, try_flow};
use crate::scene::Scene;

pub async fn examine_flows(scene: &mut Scene<'_>, asked: &symptom::Flow) -> Trace {
    let (inventory, places) = (scene.bench.inventory(), Vec::from_iter(asked.from.iter().chain(&asked.to)));
    let names_ipv6 = |place: &&Place| {
        place.address().is_some_and(|it| it.is_ipv6()) || matches!(place, Place::Prefix(it) if it.addr().is_ipv6())
    };
    let has = |ipv6| places.iter().any(|place| !endpoints_of(place, &scene.map, inventory, ipv6).is_empty());
    let ipv6 = asked.ipv6 || places.iter().any(names_ipv6) || (!has(false) && has(true));
    let trace = examine_pairs(scene, asked, ipv6).await;
    if ipv6 || trace.failing || !trace.causes.is_empty() || !fails_over_ipv6(scene, asked).await {
        return trace;
    }
    // That was ruled out for IPv4 alone.
    let ruled_out = std::mem::take(&mut scene.ruled_out);
    let mut second = examine_pairs(scene, asked, true).await;
    // Many firewalls, read or unread, are meant to let a service through over IPv4 only.
    let is_filtered = second.causes.iter().all(|cause| cause.stage == Some(Stage::Filter) || cause.is_only_located());
    if let Some(cause) = second.causes.first().filter(|_| is_filtered && scene.symptom.complaint == Complaint::None) {
        let summary = format!("Only IPv4 gets through. {}", cause.summary);
        scene.caveat(
            Some(&cause.node),
            summary,
            Some("If IPv6 is meant too, ask again with its addresses.".to_owned()),
        );
        scene.ruled_out = ruled_out;
        return trace;
    }
    let only_there = |cause: Cause| Cause {
        summary: format!("{} The same traffic works over IPv4.", cause.summary),
        ..cause.doubted_if(true)
    };
    second.causes = second.causes.into_iter().map(only_there).collect();
    if is_filtered || scene.symptom.complaint == Complaint::None {
        scene.asides.append(&mut second.causes);
    }
    if second.causes.is_empty() {
        let summary = "This works over IPv4 and fails over IPv6, and the question does not say which is meant.";
        scene.gap(None, summary.to_owned(), Some("Ask again with the two addresses.".to_owned()));
    }
    Trace { symptom: [second.symptom, trace.symptom].concat(), failing: false, ..second }
}

/// Whether both ends are hosts with IPv6 addresses too, between which a probe is lost.
async fn fails_over_ipv6(scene: &mut Scene<'_>, asked: &symptom::Flow) -> bool {
    let host_at = |place: &Option<Place>| -> Option<Endpoint> {
        let place = place.as_ref().filter(|place| matches!(place, Place::Node(_) | Place::Site(_)))?;
        endpoints_of(place, &scene.map, scene.bench.inventory(), true).into_iter().find(|end| !end.guessed)
    };
    let Some((from, to)) = host_at(&asked.from).zip(host_at(&asked.to)) else { return false };
    let flow = Flow { from, to, protocol: asked.protocol, port: asked.port, size: asked.size, stands_for_hosts: false };
    scene.map.ipv6 = true;
    let trial = try_flow(scene, &flow).await;
    scene.map.ipv6 = false;
    // A client that is refused turns to IPv4 at once.
    trial.own(&flow).is_some_and(|probe| matches!(probe.delivery, Delivery::None | Delivery::Some))
}
