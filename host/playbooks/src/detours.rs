//! That a device answers only by a later way is itself a finding.

use linesman_core::symptom::{Place, Subject};
use linesman_core::{Claim, Detour, FaultKind, Quote, Way};

use crate::Observation;
use crate::cause::Cause;
use crate::flow::Trace;
use crate::scene::Scene;

pub fn account_for(scene: &mut Scene<'_>, trace: &mut Trace) {
    let (places, is_unexplained) = (scene.symptom.places(), trace.causes.is_empty() && !trace.failing);
    for (node, Detour { answered, evidence, first_try }) in std::mem::take(&mut scene.detours) {
        let how = match &answered {
            Way::Console { server, line, .. } => format!("on its console, line {line} of {server}"),
            other => format!("at {other}"),
        };
        let statement = format!("{node} does not answer at its usual address, and answers {how}.");
        let subject = first_try.split(' ').nth(1).unwrap_or(&node).to_owned();
        let quote = Quote { evidence, quote: first_try, subject, value: "unreachable".to_owned() };
        let observation = Observation { statement: statement.clone(), claim: Claim::Quoted(quote) };
        trace.symptom.push(observation.clone());

        let rows = || scene.bench.inventory().rows_of(&node);
        let is_it = |place: &Place| {
            place.node() == Some(&node)
                || place.address().is_some_and(|it| rows().any(|row| row.host == it.to_string()))
        };
        let is_asked = match &scene.symptom.subject {
            Subject::Audit => true,
            Subject::Device => places.iter().any(is_it),
            // As in "r1 is unreachable".
            Subject::Flow(flow) => flow.from.is_none() && flow.to.as_ref().is_some_and(is_it),
            _ => false,
        };
        let next = format!("Check the management interface of {node}, its route and filters, and its SSH server.");
        if is_asked && is_unexplained {
            let cause = Cause::new(&node, FaultKind::ManagementUnreachable, statement, next);
            trace.causes.push(cause.shown_by([observation]));
        } else {
            scene.caveat(Some(&node), statement, Some(next));
        }
    }
}
