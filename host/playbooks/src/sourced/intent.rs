//! What should be, against what is. Each is a record of its own, and neither replaces the other.

use linesman_core::interface::same_interface;
use linesman_core::location::Stage;
use linesman_core::{FaultKind, Query, Topic};

use super::{ends_of, is_named, query};
use crate::cause::Cause;
use crate::explain::state_of;
use crate::flow::Trace;
use crate::map::Side;
use crate::reading::Fact;
use crate::scene::{Scene, listed};

pub(super) async fn compare_with_intent(scene: &mut Scene<'_>, nodes: &[String], trace: &mut Trace) {
    let (mut compared, mut found) = (Vec::new(), Vec::new());
    let bench = scene.bench;
    for node in nodes.iter().filter(|node| bench.has_source(Topic::Intent, Some(node))) {
        let intent =
            query(scene, node, Query::new(Topic::Intent, None), "to learn what its interfaces should be").await;
        let intended: Vec<Fact> = intent.rows().into_iter().filter(|row| row.kind == "intended_interface").collect();
        if intended.is_empty() {
            continue;
        }
        let actual = scene.read(node, "interfaces", "to compare its interfaces with the intent").await;
        compared.extend(actual.has_answer().then_some(node));
        for is in actual.rows() {
            let name = is.word("name");
            let Some(should) = intended.iter().find(|row| same_interface(&row.word("interface"), &name)) else {
                continue;
            };
            let side = Side { node: node.clone(), interface: name };
            found.extend(weigh_admin_state(scene, &side, should, &is, trace));
            weigh_mtu(scene, &side, should, &is, trace);
        }
    }
    if !compared.is_empty() {
        scene.looked_at(format!("the state and MTU of the interfaces of {} against the intent", listed(&compared)));
    }
    // With a symptom between two places, a port that nothing ties to their path is not its cause.
    let is_between = scene.symptom.flow().is_some_and(|flow| flow.from.is_some() && flow.to.is_some());
    for cause in found {
        let is_cause = !(is_between || trace.failing) || cause.interface.iter().any(|it| is_named(&scene.symptom, it));
        if is_cause { &mut trace.causes } else { &mut scene.asides }.push(cause);
    }
}

fn weigh_admin_state(scene: &Scene<'_>, side: &Side, should: &Fact, is: &Fact, trace: &mut Trace) -> Option<Cause> {
    let (wanted, actual) = (should.text("admin")?, is.text("admin")?);
    let meant = should.line_shows(&["admin"], format!("{side} should be {wanted}, by the intent."))?;
    let blamed = trace.causes.iter_mut().find(|it| it.kind == FaultKind::InterfaceShutdown && it.is_on(side));
    if wanted == actual {
        let cause = blamed.filter(|_| wanted == "down")?;
        cause.summary += " The intent has it shut too.";
        cause.next_step = format!("Ask why {side} is meant to be shut before you enable it.");
        cause.grounds.doubted = true;
        cause.evidence.push(meant);
        return None;
    }
    let seen = state_of(is)?;
    scene.bench.contrast("admin state", [&meant, &seen]);
    if let Some(cause) = blamed {
        cause.summary += " By the intent it should be up.";
        cause.evidence.insert(0, meant);
        return None;
    }
    let summary = format!("{side} is shut down, and by the intent it should be up.");
    let next = format!("Find out why {side} was shut; then enable it, or correct the intent.");
    let cause = Cause::of_port(side, FaultKind::InterfaceShutdown, summary, next).at(Stage::Port);
    (actual == "down").then(|| cause.shown_by([meant, seen]).stated_if(true))
}

/// The intent tells which of two ends is wrong.
fn weigh_mtu(scene: &Scene<'_>, side: &Side, should: &Fact, is: &Fact, trace: &mut Trace) {
    let Some((wanted, actual)) = should.integer("mtu").zip(is.integer("mtu")).filter(|(a, b)| a != b) else {
        return;
    };
    let meant = should.line_shows(&["mtu"], format!("The MTU of {side} should be {wanted}, by the intent."));
    let Some((meant, seen)) = meant.zip(is.shows(&["mtu"], format!("The MTU of {side} is {actual}."))) else {
        return;
    };
    // Some platforms count the Ethernet header and tags, and a site's records may too.
    if (wanted - actual).abs() <= 22 {
        return;
    }
    scene.bench.contrast("mtu", [&meant, &seen]);
    let ends = ends_of(&scene.map, side);
    let blamed = |it: &&mut Cause| it.kind == FaultKind::MtuMismatch && ends.iter().any(|end| it.is_on(end));
    for cause in trace.causes.iter_mut().filter(blamed) {
        cause.summary += &format!(" By the intent, {side} should have {wanted}.");
        cause.evidence.push(meant.clone());
    }
}
