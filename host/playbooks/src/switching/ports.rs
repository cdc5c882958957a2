//! Ports that a switch has disabled or left out of their LAG.

use linesman_core::FaultKind;
use linesman_core::location::Stage;
use linesman_core::symptom::Complaint;

use super::reach::{Reach, bundle_of, cables_at, row_at};
use super::trunks::allows;
use crate::Observation;
use crate::cause::{Blame, Cause};
use crate::explain::state_of;
use crate::map::Side;
use crate::reading::Fact;
use crate::scene::{Scene, distinct};

/// How trouble on a port bears on the symptom. Most switches have some dead port that explains nothing.
#[derive(Clone, Copy, PartialEq)]
enum Bearing {
    Named,
    OnTheWay,
    Aside,
}

pub(super) async fn examine_ports(scene: &mut Scene<'_>, reach: &Reach) -> Vec<Cause> {
    scene.read_all(&reach.nodes, "disabled_ports", "to see whether it disabled a port").await;
    let (mut causes, disabled) = (Vec::new(), scene.tables(&reach.nodes, "disabled_ports").await);
    for port in &disabled {
        let (side, reason) = (Side::of(port), port.word("reason"));
        let summary = format!("{} disabled {} after an error: {reason}.", side.node, side.interface);
        let next = format!("Remove what set off {reason} on {side}, then shut and enable the port.");
        let shown = port.shows(&["reason"], format!("{side} is error-disabled, for {reason}."));
        let cause = Cause::of_port(&side, FaultKind::PortErrorDisabled, summary, next).at(Stage::Port).shown_by(shown);
        match bearing_of(scene, reach, &side).await {
            Bearing::Aside => scene.asides.push(cause),
            bearing => causes.push(cause.stated_if(bearing == Bearing::Named)),
        }
    }
    // The far end of a disabled port is dark too.
    let is_explained = !causes.is_empty();
    for side in ports_that_should_work(scene, reach).await {
        if disabled.iter().any(|port| side.has(port)) {
            continue;
        }
        let found = crate::explain::examine_lone_interface(scene, &side).await;
        if reach.names(&side) && found.is_empty() {
            let up = scene.interface(&side).await.as_ref().and_then(state_of);
            scene.rule_out(format!("{side} is down"), up);
        }
        if !is_explained {
            causes.extend(found.into_iter().map(|cause| cause.doubted_if(!reach.ports.contains(&side))));
        }
    }
    causes
}

async fn bearing_of(scene: &mut Scene<'_>, reach: &Reach, port: &Side) -> Bearing {
    let bundle = bundle_of(scene, port).await;
    if reach.names(port) || reach.names(&bundle) {
        return Bearing::Named;
    }
    let carries = |row: Fact| match row.is("mode", "trunk") {
        true => reach.vlans.iter().any(|&vlan| allows(&row, vlan)),
        false => row.integer("access_vlan").is_some_and(|vlan| reach.has_vlan(vlan)),
    };
    let is_on_the_way = reach.crosses(&bundle)
        || (reach.ports.is_empty()
            && reach.sources().contains(&port.node)
            && (reach.vlans.is_empty() || row_at(scene, &bundle, "switchports").await.is_none_or(carries)));
    if is_on_the_way { Bearing::OnTheWay } else { Bearing::Aside }
}

/// The named ports, LAG members that are down on the way, and the trunks of a named switch that has none up.
async fn ports_that_should_work(scene: &mut Scene<'_>, reach: &Reach) -> Vec<Side> {
    let mut ports = reach.ports.clone();
    for node in &reach.nodes {
        let members = scene.table(node, "lag").await;
        let is_cut_off = reach.named.contains(node) && reach.ports.is_empty() && reach.links_at(node).is_empty();
        let matters = |lag: Side| is_cut_off || reach.crosses(&lag) || reach.names(&lag);
        ports.extend(members.iter().filter(|it| it.is("state", "down") && matters(lag_of(it))).map(Side::of));
        if is_cut_off {
            let all = scene.table(node, "switchports").await;
            ports.extend(all.iter().filter(|it| it.is("mode", "trunk")).map(Side::of));
            let summary = format!("{node} sees no other switch of the inventory, so its uplinks were not compared.");
            scene.gap(Some(node), summary, Some("Turn on LLDP, or list its cables in links.csv.".to_owned()));
        }
    }
    distinct(ports)
}

pub(super) async fn examine_lags(scene: &mut Scene<'_>, reach: &Reach) -> Vec<Cause> {
    let (mut causes, mut bundled, mut done) = (Vec::new(), Vec::new(), Vec::new());
    for member in scene.tables(&reach.nodes, "lag").await {
        let (side, lag, is_crossed) = (Side::of(&member), member.word("lag"), reach.crosses(&lag_of(&member)));
        if member.is("state", "bundled") && is_crossed {
            bundled.extend(membership(&member));
        }
        if !is_left_out(&member) || done.contains(&side) {
            continue;
        }
        let cable = cables_at(scene, &side.node).await.into_iter().find(|it| it.near.is(&side));
        let far = match cable.filter(|cable| reach.nodes.contains(&cable.far.node)) {
            Some(cable) => row_at(scene, &cable.far, "lag").await,
            None => None,
        };
        let bearing = bearing_of(scene, reach, &side).await;
        let summary = format!("{side} is {}, so {lag} runs without it.", member.word("state"));
        let next = format!("Compare the LACP mode, speed and VLANs of {side} with its far end and with {lag}.");
        let cause = Cause::of_port(&side, FaultKind::LagMemberSuspended, summary, next)
            .at(Stage::Link)
            .shown_by([&member].into_iter().chain(&far).filter_map(membership))
            .stated_if(bearing == Bearing::Named || (is_crossed && scene.symptom.complaint == Complaint::Slow));
        let far = far.filter(is_left_out).as_ref().map(Side::of);
        let found = cause.shared_across(&far, Blame::Either);
        if bearing == Bearing::Aside { &mut scene.asides } else { &mut causes }.extend(found);
        done.extend(far);
    }
    let which = if causes.is_empty() { "A" } else { "Another" };
    scene.rule_out(format!("{which} LAG member that is not bundled"), bundled.into_iter().take(2));
    causes
}

fn lag_of(member: &Fact) -> Side {
    Side::new(&member.node, &member.word("lag"))
}

fn is_left_out(member: &Fact) -> bool {
    member.is("state", "suspended") || member.is("state", "individual")
}

fn membership(member: &Fact) -> Option<Observation> {
    member.shows(&["state"], format!("{} is {} in {}.", Side::of(member), member.word("state"), member.word("lag")))
}
