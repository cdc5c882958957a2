//! HSRP and VRRP: one router, and no more, should be active for each address.

use linesman_core::FaultKind;
use linesman_core::location::Stage;

use super::{Reach, cables_at, vlan_of};
use crate::Observation;
use crate::cause::{Blame, Cause, End};
use crate::map::Side;
use crate::reading::Fact;
use crate::scene::{Scene, distinct};

pub(super) async fn examine_gateways(scene: &mut Scene<'_>, reach: &Reach) -> Vec<Cause> {
    if !reach.ports.is_empty() && reach.vlans.is_empty() {
        return Vec::new();
    }
    let groups = gateway_groups(scene, reach).await;
    let matters = |group: &&Fact| vlan_of(&group.word("interface")).is_none_or(|vlan| reach.has_vlan(vlan));
    let mut causes = Vec::new();
    for address in distinct(groups.iter().filter(matters).filter_map(|group| group.address("address"))) {
        let members: Vec<&Fact> = groups.iter().filter(|it| it.address("address") == Some(address)).collect();
        let active: Vec<&Fact> = members.iter().copied().filter(|it| it.is("state", "active")).collect();
        match active[..] {
            // Every router of an anycast gateway forwards, and none is elected.
            [] if members.iter().any(|it| it.is("state", "anycast")) => {}
            [] => scene.gap(None, format!("No router that was read is active for the gateway {address}."), None),
            [_] => scene
                .rule_out(format!("Two routers are active for {address}"), members.into_iter().filter_map(state_of)),
            [first, ref others @ ..] => {
                for second in others {
                    if share_a_segment(scene, first, second).await {
                        causes.extend(both_active(first, second, &groups));
                    }
                }
            }
        }
    }
    causes
}

/// A gateway's partner need not lie on the way to the root, but is most often cabled to it.
async fn gateway_groups(scene: &mut Scene<'_>, reach: &Reach) -> Vec<Fact> {
    let (mut nodes, mut groups, mut next) = (reach.nodes.clone(), Vec::new(), 0);
    while let Some(node) = nodes.get(next).cloned() {
        next += 1;
        if !scene.map.ports_of(&node).any(|port| vlan_of(&port.interface).is_some_and(|it| reach.has_vlan(it))) {
            continue;
        }
        let own = scene.table(&node, "gateways").await;
        if !own.is_empty() && reach.nodes.contains(&node) {
            let beside = distinct(cables_at(scene, &node).await.into_iter().map(|cable| cable.far.node));
            let beside: Vec<String> = beside.into_iter().take(scene.settings.survey_nodes).collect();
            crate::map::learn_addresses(scene, &beside).await;
            nodes = distinct(nodes.into_iter().chain(beside));
        }
        scene.admit_unread(&node);
        groups.extend(own);
    }
    groups
}

/// One address may serve two VRFs or two VLANs, each with an active router of its own.
async fn share_a_segment(scene: &mut Scene<'_>, first: &Fact, second: &Fact) -> bool {
    let mut segments = Vec::new();
    for group in [first, second] {
        let port = Side::of(group);
        let addresses = scene.read(&group.node, "addresses", "to see its VRFs").await.rows();
        let own = addresses.iter().find(|address| port.has(address));
        segments
            .push((vlan_of::<i64>(&port.interface), own.and_then(|it| it.text("vrf")).unwrap_or("default").to_owned()));
    }
    first.node != second.node && segments[0] == segments[1]
}

fn both_active(first: &Fact, second: &Fact, groups: &[Fact]) -> Vec<Cause> {
    let (near, far, address) = (Side::of(first), Side::of(second), first.word("address"));
    let differing = ["protocol", "group"].into_iter().find(|name| first.values.get(*name) != second.values.get(*name));
    let (why, next) = match differing {
        Some(name) => (
            format!("Their {name}s differ: {} and {}.", first.word(name), second.word(name)),
            format!("Put {near} and {far} in the same {name}."),
        ),
        None => (
            "They are in one group, so they do not hear or do not accept each other.".to_owned(),
            format!("Check that the VLAN passes between {near} and {far}, and compare versions and authentication."),
        ),
    };
    let numbered =
        |group: &Fact| group.shows(&["group"], format!("{} is in group {}.", Side::of(group), group.word("group")));
    let summary = format!("{near} and {far} are both active for the gateway {address}. {why}");
    let cause = Cause::of_port(&near, FaultKind::DualActiveGateway, summary, next)
        .at(Stage::Neighbor)
        .shown_by([first, second].into_iter().filter_map(state_of))
        .shown_by([first, second].into_iter().filter(|_| differing == Some("group")).filter_map(numbered));
    let follows_vlan = |group: &Fact| group.integer("group") == vlan_of(&group.word("interface"));
    let others: Vec<&Fact> = groups.iter().filter(|group| !group.is("address", &address)).collect();
    let is_custom = !others.is_empty() && others.iter().all(|group| follows_vlan(group));
    let blame = End::lacking(follows_vlan(first), follows_vlan(second)).filter(|_| is_custom).map(|end| {
        Blame::Likely(end, format!("Every group but that of {} is numbered after its VLAN.", end.of(&near, &far)))
    });
    cause.shared_across(&far, blame.unwrap_or(Blame::Either))
}

fn state_of(group: &Fact) -> Option<Observation> {
    group.shows(&["state"], format!("{} is {} for {}.", Side::of(group), group.word("state"), group.word("address")))
}
