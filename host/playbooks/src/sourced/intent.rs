//! What should be, against what is. Each is a record of its own, and neither replaces the other.

use linesman_core::text::same_interface;
use linesman_core::{FaultKind, Query, Topic};

use crate::carriage::state_of;
use crate::cause::Cause;
use crate::flow::Trace;
use crate::map::Side;
use crate::scene::{Scene, listed};

use crate::reading::Fact;

impl Scene<'_> {
    pub(super) async fn compare_with_intent(&mut self, nodes: &[String], trace: &mut Trace) {
        let (mut compared, mut found) = (Vec::new(), Vec::new());
        let mut nodes = nodes.to_vec();
        nodes.retain(|node| self.bench.has_source(Topic::Intent, Some(node)));
        for node in &nodes {
            let intent = self.query(node, Query::new(Topic::Intent, None), "to learn what its ports should be").await;
            let intended: Vec<Fact> =
                intent.rows().into_iter().filter(|row| row.kind == "intended_interface").collect();
            if intended.is_empty() {
                continue;
            }
            let actual = self.read(node, "interfaces", "to compare its ports with the intent").await;
            compared.extend(actual.has_answer().then_some(node));
            for is in actual.rows() {
                let name = is.word("name");
                let Some(should) = intended.iter().find(|row| same_interface(&row.word("interface"), &name)) else {
                    continue;
                };
                let side = Side { node: node.clone(), interface: name };
                found.extend(self.weigh_admin_state(&side, should, &is, trace));
                self.weigh_mtu(&side, should, &is, trace);
            }
        }
        if !compared.is_empty() {
            self.looked_at(format!("the state and MTU of the ports of {} against the intent", listed(&compared)));
        }
        // With a symptom between two places, a port that nothing ties to their path is not its cause.
        let is_about_devices = self.question.places.len() < 2 && !trace.failing;
        for (side, cause) in found {
            let is_cause = is_about_devices || self.is_named(&side.interface);
            if is_cause { &mut trace.causes } else { &mut self.asides }.push(cause);
        }
    }

    fn weigh_admin_state(&self, side: &Side, should: &Fact, is: &Fact, trace: &mut Trace) -> Option<(Side, Cause)> {
        let (wanted, actual) = (should.text("admin")?, is.text("admin")?);
        let meant = should.line_shows(&["admin"], format!("{side} should be {wanted}, by the intent."))?;
        let blamed = |cause: &&mut Cause| {
            cause.kind == FaultKind::InterfaceShutdown && cause.node == side.node && mentions(&cause.summary, side)
        };
        let blamed = trace.causes.iter_mut().find(blamed);
        if wanted == actual {
            let cause = blamed.filter(|_| wanted == "down")?;
            cause.summary += " The intent has it shut too.";
            cause.next_step = format!("Ask why {side} is meant to be shut before you enable it.");
            cause.grounds.doubted = true;
            cause.evidence.push(meant);
            return None;
        }
        let seen = state_of(is)?;
        self.bench.contrast("admin state", [&meant, &seen]);
        if let Some(cause) = blamed {
            cause.summary += " By the intent it should be up.";
            cause.evidence.insert(0, meant);
            return None;
        }
        let summary = format!("{side} is shut down, and by the intent it should be up.");
        let next = format!("Find out why {side} was shut; then enable it, or correct the intent.");
        let cause = Cause::new(&side.node, FaultKind::InterfaceShutdown, summary, next).shown_by([meant, seen]);
        (actual == "down").then(|| (side.clone(), cause))
    }

    /// The intent tells which of two ends is wrong.
    fn weigh_mtu(&self, side: &Side, should: &Fact, is: &Fact, trace: &mut Trace) {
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
        self.bench.contrast("mtu", [&meant, &seen]);
        let blamed = |cause: &&mut Cause| cause.kind == FaultKind::MtuMismatch && mentions(&cause.summary, side);
        for cause in trace.causes.iter_mut().filter(blamed) {
            cause.summary += &format!(" By the intent, {side} should have {wanted}.");
            cause.evidence.push(meant.clone());
        }
    }
}

/// Whether a sentence names this interface, and not one whose name merely starts alike.
pub(super) fn mentions(sentence: &str, side: &Side) -> bool {
    let name = side.to_string();
    sentence.match_indices(&name).any(|(at, _)| {
        let rest = sentence[at + name.len()..].trim_start_matches(['.', ',', ':']);
        !rest.starts_with(|c: char| c.is_alphanumeric() || c == '/')
    })
}
