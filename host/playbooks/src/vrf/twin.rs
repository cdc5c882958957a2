//! A device against those that should be set up like it: VNIs and route targets.

use linesman_core::FaultKind;
use linesman_core::location::Stage;
use linesman_core::symptom::Aspect;

use crate::Observation;
use crate::cause::{Blame, Cause, End};
use crate::reading::Fact;
use crate::scene::{Scene, distinct, listed};

/// Two twins outvote a device, and a third stands in for one that does not answer.
const TWINS: usize = 3;

/// Compares the first node with the others, or with its twins if there are no others.
pub async fn audit_twins(scene: &mut Scene<'_>, nodes: &[String]) -> Vec<Cause> {
    let group = if nodes.len() > 1 { nodes.to_vec() } else { with_twins(scene, nodes).await };
    let asked = &nodes[..nodes.len().min(1)];
    if group.len() < 2 {
        scene.gap(None, format!("No twin of {} is known.", listed(asked)), Some("Name its peer too.".to_owned()));
    }
    let mut vrfs = Vec::new();
    for node in &group {
        if !scene.offers(node, "vrfs").await {
            scene.gap(Some(node), format!("The platform of {node} has no parser for VRFs."), None);
        }
        vrfs.extend(scene.table(node, "vrfs").await);
    }
    let mut causes = compare_vnis(scene, &group, asked, &|_| true).await;
    for name in distinct(vrfs.iter().filter_map(|vrf| vrf.text("name"))) {
        let edges: Vec<Fact> = vrfs.iter().filter(|vrf| vrf.is("name", name)).cloned().collect();
        causes.extend(compare_targets(scene, &edges, asked));
    }
    scene.looked_at(format!("the route targets of {}", listed(&group)));
    group.iter().for_each(|node| scene.admit_unread(node));
    causes
}

/// Adds nodes of the same role, or named alike but for their digits; those of the same site first.
pub async fn with_twins(scene: &Scene<'_>, nodes: &[String]) -> Vec<String> {
    let inventory = scene.bench.inventory();
    let Some(own) = nodes.first().and_then(|node| inventory.rows_of(node).next()) else { return Vec::new() };
    let letters = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
    let mut alike: Vec<_> = (inventory.devices().iter())
        .filter(|row| (own.role.is_some() && row.role == own.role) || letters(row.node()) == letters(own.node()))
        .filter(|row| !nodes.iter().any(|node| node == row.node()))
        .collect();
    alike.sort_by_key(|row| row.site != own.site);
    let alike = distinct(alike.into_iter().take(scene.settings.survey_nodes).map(|row| row.node().to_owned()));
    nodes.iter().cloned().chain(scene.offering(&alike, "vnis").await.into_iter().take(TWINS)).collect()
}

/// Compares the VNIs of `asked` with those of the rest of `group`, for each VLAN and VRF that `matters`.
pub async fn compare_vnis(
    scene: &mut Scene<'_>,
    group: &[String],
    asked: &[String],
    matters: &(dyn Fn(&Fact) -> bool + Sync),
) -> Vec<Cause> {
    let readings = scene.read_all(group, "vnis", "to compare its VNIs with its peers'").await;
    let rows = scene.tables(group, "vnis").await;
    if rows.is_empty() && !scene.symptom.has(Aspect::Overlay) {
        // A device with no VXLAN may not know the command at all.
        scene.unread.retain(|(_, operation)| operation != "vnis");
        return Vec::new();
    }
    scene.looked_at(format!("the VNIs of {}", listed(group)));
    group.iter().for_each(|node| scene.admit_unread(node));
    let mut causes = Vec::new();
    for segment in distinct(rows.iter().filter(|row| matters(row)).filter_map(segment_of)) {
        let mapped: Vec<&Fact> = rows.iter().filter(|row| segment_of(row).as_ref() == Some(&segment)).collect();
        let unmapped = readings.iter().filter(|it| it.has_answer() && mapped.iter().all(|row| row.node != it.node));
        for reading in unmapped.filter(|reading| asked.contains(&reading.node)) {
            let (node, other) = (&reading.node, &mapped[0].node);
            scene.note(mapping(mapped[0]));
            scene.gap(Some(node), format!("{node} lists no VNI for {segment}, though {other} has one."), None);
        }
        let found = mapped.iter().filter(|own| asked.contains(&own.node)).find_map(|own| {
            let other = mapped.iter().find(|other| other.integer("vni") != own.integer("vni"))?;
            Some(different_vnis(&segment, [own, other], &mapped))
        });
        match found {
            Some(found) => causes.extend(found),
            None if mapped.len() > 1 => {
                scene.rule_out(format!("The VNIs of {segment} differ"), mapped.into_iter().filter_map(mapping));
            }
            None => {}
        }
    }
    causes
}

/// Compares one VRF on the `asked` routers with the same on the others, in both directions.
pub(super) fn compare_targets(scene: &mut Scene<'_>, edges: &[Fact], asked: &[String]) -> Vec<Cause> {
    let mut causes = Vec::new();
    for own in edges.iter().filter(|edge| asked.contains(&edge.node)) {
        for other in edges.iter().filter(|other| other.node != own.node) {
            let found = [unmatched_targets(own, other, edges), unmatched_targets(other, own, edges)].concat();
            let name = own.word("name");
            if [own, other].iter().any(|edge| targets(edge, "import").and(targets(edge, "export")).is_none()) {
                let summary = format!("The route targets of VRF {name} are not all listed, so they were not compared.");
                scene.gap(None, summary, Some("Read the VRF's import and export policies.".to_owned()));
            } else if found.is_empty() {
                let evidence = [listing(own, "export"), listing(other, "import")].into_iter().flatten();
                let theory = format!("The route targets of VRF {name} keep {} from {}", own.node, other.node);
                scene.rule_out(theory, evidence);
            }
            // With no route known to be missing, this may be the design: spokes do not import from each other.
            causes.extend(found.into_iter().map(|cause| cause.doubted_if(true)));
        }
    }
    causes
}

pub(super) fn different_vnis(segment: &str, [own, other]: [&Fact; 2], all: &[&Fact]) -> Vec<Cause> {
    let witnesses: Vec<&Fact> = all.iter().copied().filter(|it| it.node != own.node && it.node != other.node).collect();
    let votes: Vec<_> = witnesses.iter().map(|witness| witness.integer("vni")).collect();
    let blame = End::odd_one(&own.integer("vni"), &other.integer("vni"), &votes).map_or(Blame::Either, |end| {
        Blame::Sure(end, format!("No other peer agrees with {}.", end.of(own, other).node))
    });
    let [(near, vni), (far, other_vni)] = [own, other].map(|end| (&end.node, end.word("vni")));
    let summary = format!("{near} maps {segment} to VNI {vni}, and {far} to VNI {other_vni}.");
    let next = format!("Give {segment} the same VNI on {near} and {far}.");
    let cause = Cause::new(near, FaultKind::VniMismatch, summary, next).at(Stage::Forwarding).stated_if(true);
    cause.shown_by([own, other].into_iter().chain(witnesses).filter_map(mapping)).shared_with(far, blame)
}

/// The cause, if `receiver` imports nothing that `sender` exports.
pub(super) fn unmatched_targets(sender: &Fact, receiver: &Fact, edges: &[Fact]) -> Vec<Cause> {
    let (Some(sent), Some(taken)) = (targets(sender, "export"), targets(receiver, "import")) else { return Vec::new() };
    if sent.iter().any(|target| taken.contains(target)) {
        return Vec::new();
    }
    // The targets of the other direction, and of other routers, show what the VRF's own are.
    let others = edges.iter().filter(|edge| edge.node != sender.node && edge.node != receiver.node);
    let elsewhere = others.flat_map(|edge| [edge.list("import_targets"), edge.list("export_targets")]);
    let back = sender.list("import_targets").iter().filter(|it| receiver.list("export_targets").contains(it));
    let usual: Vec<&String> = back.chain(elsewhere.flatten()).collect();
    let is_usual = |targets: &[String]| targets.iter().any(|target| usual.contains(&target));
    let blame = End::lacking(is_usual(sent), is_usual(taken)).map_or(Blame::Either, |end| {
        Blame::Sure(end, format!("The rest of the VRF agrees with {}.", end.of(receiver, sender).node))
    });
    let (name, from, to, sent, taken) =
        (sender.word("name"), &sender.node, &receiver.node, listed(sent), listed(taken));
    let summary = format!("In VRF {name}, {from} exports {sent} and {to} imports {taken}, so no route crosses.");
    let next = format!("Make the export targets of {from} and the import targets of {to} meet in VRF {name}.");
    let cause = Cause::new(from, FaultKind::RouteTargetMismatch, summary, next);
    let cause = cause.shown_by(listing(sender, "export")).shown_by(listing(receiver, "import"));
    // An export policy may add targets of its own.
    let causes = cause.stated_if(sender.text("export_map").is_none()).shared_with(to, blame).into_iter();
    causes.map(|it| if it.node == *to { it.at(Stage::Acceptance) } else { it.at(Stage::Advertisement) }).collect()
}

/// Absent when a policy or the device itself chooses them.
fn targets<'a>(vrf: &'a Fact, direction: &str) -> Option<&'a [String]> {
    let targets = vrf.list(&format!("{direction}_targets"));
    (!targets.is_empty() && targets.iter().all(|target| target.contains(':'))).then_some(targets)
}

fn listing(vrf: &Fact, direction: &str) -> Option<Observation> {
    let statement =
        format!("{} {direction}s {} in VRF {}.", vrf.node, listed(targets(vrf, direction)?), vrf.word("name"));
    vrf.shows(&[&format!("{direction}_targets")], statement)
}

fn segment_of(vni: &Fact) -> Option<String> {
    let vrf = vni.text("vrf").filter(|vrf| *vrf != "default").map(|vrf| format!("VRF {vrf}"));
    vni.integer("vlan").map(|vlan| format!("VLAN {vlan}")).or(vrf)
}

fn mapping(vni: &Fact) -> Option<Observation> {
    vni.shows(&["vni"], format!("{} maps {} to VNI {}.", vni.node, segment_of(vni)?, vni.word("vni")))
}
