//! Both ends of each trunk: the VLANs that they allow, and the one that they leave untagged.

use linesman_core::FaultKind;
use linesman_core::location::Stage;

use super::{Reach, row_at, vlan_of};
use crate::Observation;
use crate::cause::{Blame, Cause, End};
use crate::map::{Link, Side};
use crate::reading::Fact;
use crate::scene::{Scene, distinct, listed};

const VLANS: std::ops::RangeInclusive<i64> = 1..=4094;

async fn ends_of(scene: &mut Scene<'_>, link: &Link) -> [Option<Fact>; 2] {
    [row_at(scene, &link.near, "trunks").await, row_at(scene, &link.far, "trunks").await]
}

pub(super) async fn examine_trunks(scene: &mut Scene<'_>, reach: &Reach) -> Vec<Cause> {
    scene.read_all(&reach.nodes, "trunks", "to compare both ends of its trunks").await;
    let (mut causes, mut allowing, mut natives) = (Vec::new(), Vec::new(), Vec::new());
    for link in &reach.links {
        let (near, far) = match ends_of(scene, link).await {
            [Some(near), Some(far)] => (near, far),
            [None, None] => continue,
            _ => {
                let summary = format!("Only one of {link} shows as a trunk, so they were not compared.");
                scene.gap(None, summary, Some("Compare the modes of the two ports.".to_owned()));
                continue;
            }
        };
        let native = compare_natives(scene, reach, link, [&near, &far]).await;
        let mut missing = Vec::from_iter(lacking_vlans(scene, reach, &near, &far).await);
        missing.extend(lacking_vlans(scene, reach, &far, &near).await);
        if missing.is_empty() && reach.vlans.iter().all(|&vlan| allows(&near, vlan) && allows(&far, vlan)) {
            allowing.extend([&near, &far].into_iter().filter_map(allowed));
        }
        if near.integer("native_vlan") == far.integer("native_vlan") {
            natives.extend([&near, &far].into_iter().filter_map(untagged));
        }
        // Some platforms list the native VLAN among the allowed ones, so a wrong one shows there too.
        causes.extend(if native.is_empty() { missing } else { native });
    }
    for (kind, what, evidence) in [
        (FaultKind::VlanNotOnTrunk, "A VLAN missing from", allowing),
        (FaultKind::NativeVlanMismatch, "A native VLAN mismatch on", natives),
    ] {
        let which = if causes.iter().any(|cause| cause.kind == kind) { "another" } else { "a" };
        scene.rule_out(format!("{what} {which} trunk on the way"), evidence.into_iter().take(2));
    }
    if causes.is_empty() {
        admit_stranded_vlans(scene, reach).await;
    }
    causes
}

/// The VLANs that `far` allows and `near` does not. Pruning at one end is usual, so both switches must use them.
async fn lacking_vlans(scene: &mut Scene<'_>, reach: &Reach, near: &Fact, far: &Fact) -> Option<Cause> {
    let mut lacking = Vec::new();
    for vlan in VLANS.filter(|&vlan| reach.has_vlan(vlan) && allows(far, vlan) && !allows(near, vlan)) {
        let is_asked = |end: &Fact| !reach.vlans.is_empty() && reach.named.contains(&end.node);
        let is_native = [near, far].iter().any(|end| end.integer("native_vlan") == Some(vlan));
        if reach.vlans.is_empty() && (is_native || !forwards(far, vlan)) {
            continue;
        }
        if (is_asked(near) || uses(scene, near, vlan).await) && (is_asked(far) || uses(scene, far, vlan).await) {
            lacking.push(vlan.to_string());
        }
    }
    if lacking.is_empty() {
        return None;
    }
    let (side, other, vlans) = (Side::of(near), Side::of(far), listed(&lacking));
    let summary = format!("The trunk {side} does not allow VLAN {vlans}, though its far end, {other}, does.");
    let next = format!("Add VLAN {vlans} to those allowed on {side}, keeping the ones that it has.");
    let cause = Cause::of_port(&side, FaultKind::VlanNotOnTrunk, summary, next).at(Stage::Port);
    let is_only_way = !reach.vlans.is_empty() && !reach.named.is_empty() && !has_detour(scene, reach, near, far).await;
    Some(cause.shown_by(allowed(near)).shown_by(allowed(far)).stated_if(is_only_way))
}

/// Whether the switch has the VLAN on anything but this trunk.
async fn uses(scene: &mut Scene<'_>, trunk: &Fact, vlan: i64) -> bool {
    let is_other = |other: &&Fact| other.text("interface") != trunk.text("interface");
    scene.map.ports_of(&trunk.node).any(|port| vlan_of(&port.interface) == Some(vlan))
        || scene.table(&trunk.node, "trunks").await.iter().filter(is_other).any(|other| forwards(other, vlan))
        || (scene.table(&trunk.node, "switchports").await.iter())
            .any(|port| port.is("mode", "access") && port.integer("access_vlan") == Some(vlan))
}

/// Whether other trunks that forward the symptom's VLANs join the two switches.
async fn has_detour(scene: &mut Scene<'_>, reach: &Reach, near: &Fact, far: &Fact) -> bool {
    let (mut reached, mut next) = (vec![near.node.clone()], 0);
    while let Some(node) = reached.get(next).cloned() {
        for link in reach.links_at(&node) {
            let ends = ends_of(scene, &link).await;
            let carries = |end: &Fact| reach.vlans.iter().all(|&vlan| forwards(end, vlan));
            if ends.iter().all(|end| end.as_ref().is_some_and(carries)) && !reached.contains(&link.far.node) {
                reached.push(link.far.node);
            }
        }
        next += 1;
    }
    reached.contains(&far.node)
}

async fn compare_natives(scene: &mut Scene<'_>, reach: &Reach, link: &Link, ends: [&Fact; 2]) -> Vec<Cause> {
    let [Some(near), Some(far)] = ends.map(|end| end.integer("native_vlan")) else { return Vec::new() };
    if near == far {
        return Vec::new();
    }
    let mut others = scene.tables(&reach.nodes, "trunks").await;
    others.retain(|trunk| ends.iter().all(|end| Side::of(end) != Side::of(trunk)));
    let witnesses: Vec<i64> = others.iter().filter_map(|trunk| trunk.integer("native_vlan")).collect();
    let blame = End::odd_one(&near, &far, &witnesses).map_or(Blame::Either, |end| {
        let why = format!("No other trunk here has {} as its native VLAN.", end.of(near, far));
        let is_unanimous = witnesses.len() > 1 && distinct(&witnesses).len() == 1;
        if is_unanimous { Blame::Sure(end, why) } else { Blame::Likely(end, why) }
    });
    let summary = format!("The native VLAN is {near} on {} and {far} on {}.", link.near, link.far);
    let next = format!("Give {link} the same native VLAN.");
    let cause = Cause::of_port(&link.near, FaultKind::NativeVlanMismatch, summary, next).at(Stage::Port);
    let cause = cause.shown_by(ends.into_iter().filter_map(untagged)).stated_if(!reach.vlans.is_empty());
    let causes = cause.shared_across(&link.far, blame);
    if reach.has_vlan(near) || reach.has_vlan(far) {
        return causes;
    }
    scene.asides.extend(causes);
    Vec::new()
}

/// Trunks whose ends agree may still not carry the VLAN anywhere.
async fn admit_stranded_vlans(scene: &mut Scene<'_>, reach: &Reach) {
    for &vlan in &reach.vlans {
        let mut is_anywhere = false;
        for node in &reach.nodes {
            let trunks = scene.table(node, "trunks").await;
            let is_active = |row: &Fact| row.integer("vlan") == Some(vlan) && row.is("state", "active");
            let is_forwarded = trunks.iter().any(|trunk| forwards(trunk, vlan));
            let exists = is_forwarded || scene.table(node, "vlans").await.iter().any(is_active);
            is_anywhere |= exists;
            let is_expected = reach.named.contains(node) || trunks.iter().any(|trunk| allows(trunk, vlan));
            let remedy = Some(format!("Check whether {node} should carry VLAN {vlan}."));
            if !exists && is_expected {
                scene.gap(Some(node), format!("VLAN {vlan} was not seen to be active on {node}."), remedy);
            } else if !is_forwarded && !trunks.is_empty() && reach.named.contains(node) {
                scene.gap(Some(node), format!("No trunk of {node} was seen to forward VLAN {vlan}."), remedy);
            }
        }
        if !is_anywhere {
            scene.gap(None, format!("No switch that was read has VLAN {vlan}."), None);
        }
    }
}

/// Whether a list of numbers and ranges holds the VLAN.
fn holds(list: &[String], vlan: i64) -> bool {
    list.iter().any(|item| {
        let (low, high) = item.split_once('-').unwrap_or((item, item));
        low.trim().parse().is_ok_and(|low: i64| low <= vlan) && high.trim().parse().is_ok_and(|high: i64| vlan <= high)
    })
}

pub(super) fn allows(trunk: &Fact, vlan: i64) -> bool {
    holds(trunk.list("allowed_vlans"), vlan)
}

fn forwards(trunk: &Fact, vlan: i64) -> bool {
    holds(trunk.list("forwarding_vlans"), vlan)
}

fn allowed(trunk: &Fact) -> Option<Observation> {
    let vlans = match trunk.list("allowed_vlans") {
        [] => "no VLAN".to_owned(),
        vlans => format!("VLANs {}", vlans.join(",")),
    };
    trunk.shows(&["allowed_vlans"], format!("{} allows {vlans}.", Side::of(trunk)))
}

fn untagged(trunk: &Fact) -> Option<Observation> {
    let vlan = trunk.integer("native_vlan")?;
    trunk.shows(&["native_vlan"], format!("The native VLAN of {} is {vlan}.", Side::of(trunk)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_holds_its_numbers_and_all_of_its_ranges() {
        let list = ["1", "20-30", "none"].map(String::from);
        assert_eq!(
            [1, 2, 10, 20, 25, 30, 31].map(|it| holds(&list, it)),
            [true, false, false, true, true, true, false]
        );
    }
}
