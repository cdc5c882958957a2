//! A change, for people to read. The lines stand alone, so that they can be copied and applied by hand.

use linesman_change::{Change, Step};
use linesman_core::assertion::{About, Effect, Standing};
use linesman_core::change::{ChangeStatus, Expectation, Management, Plan, Saving, Stage};
use linesman_core::text::{counted, one_line};

use crate::output::{BAD, DOUBTFUL, FAINT, GOOD, STRONG, paint};

const SHOWN_EFFECTS: usize = 20;

pub fn heading(change: &Change) -> String {
    let style = match change.status {
        ChangeStatus::Applied | ChangeStatus::Approved => GOOD,
        ChangeStatus::Proposed | ChangeStatus::Applying | ChangeStatus::Stale | ChangeStatus::RolledBack => DOUBTFUL,
        _ => BAD,
    };
    let title = format!("{} on {}: {}", change.id, change.proposal.device, change.proposal.operation);
    let status = paint(style, change.status.as_str().to_uppercase());
    format!("{status}  {}\n  {}", paint(STRONG, one_line(&title)), one_line(&change.detail))
}

pub fn step(step: &Step) -> String {
    let when = paint(FAINT, format_args!("{} {:<7}", step.at.strftime("%H:%M:%S"), step.record));
    format!("  {when} {}", one_line(&step.text))
}

pub fn whole(change: &Change) -> String {
    let mut page = Page(heading(change) + "\n");
    let case = change.case.map(|case| format!(", in {case}")).unwrap_or_default();
    page.fact("Proposer", format!("{}{case}", change.proposer));
    page.fact("Reason", &change.proposal.reason);
    page.fact("Evidence", joined(&change.proposal.evidence));
    if let Some(plan) = &change.plan {
        page.fact("Result", &plan.expected);
        page.fact("Scope", format!("{}. {}", plan.radius, plan.scope));
        let (Management::Clear(why) | Management::Cut(why) | Management::Unknown(why)) = &plan.management;
        page.fact("Management", why);
        change
            .prediction
            .iter()
            .for_each(|it| page.fact("Predicted", [vec![it.in_brief()], it.notes.clone()].concat().join(" ")));
        page.fact("Saving", saving(plan));
        page.fact("Rollback", rollback(plan));
        for decision in change.decision.iter().filter(|decision| decision.approvers > 0) {
            let approvers = counted(decision.approvers, "approver");
            page.fact("Policy", format!("{approvers}. {} ({})", decision.reason, decision.policy.short()));
        }
        page.fact("Digest", plan.digest().short());
        let effects = change.prediction.iter().flat_map(|it| &it.effects);
        let effect = |it: &Effect| {
            let what = match it.about {
                About::Assertion => "the assertion ",
                About::Flow | About::Management => "",
            };
            format!("{:<7} {what}{}: {}", it.verb(), it.name, it.summary)
        };
        let mut effects = Vec::from_iter(effects.map(effect));
        let more = effects.split_off(effects.len().min(SHOWN_EFFECTS)).len();
        effects.extend((more > 0).then(|| format!("and {more} more, which --json lists")));
        page.section("What it would do", &effects);
        for script in &plan.scripts {
            let title = match script.stage {
                Stage::Apply => "Lines to send",
                Stage::Confirm => "To keep the change, once its checks hold",
                Stage::Revert => "To roll back while the timer runs",
                Stage::Undo => "Lines that undo it",
                Stage::Save => "To save, once its checks hold",
            };
            page.section(title, &script.lines);
        }
        let abandon = plan.script(Stage::Apply).map(|script| &script.abandon[..]).unwrap_or_default();
        page.section("In place of the rest, if a line is rejected", abandon);
        page.section("State that was read", &plan.state);
        page.section("Pre-checks", &plan.pre_checks);
        page.section("Post-checks", &plan.effect.iter().chain(&plan.post_checks).collect::<Vec<&Expectation>>());
        page.section("The symptom, which must then be gone", &plan.symptom);
    }
    let doubtful = change.assertions.iter().filter(|it| it.result != Standing::Pass);
    page.section(
        "Assertions that did not pass afterwards",
        &Vec::from_iter(doubtful.map(|it| format!("{:<7} {}: {}", it.result, it.name, it.summary))),
    );
    page.0 += &format!("\n\n{}", paint(STRONG, "History (UTC)"));
    for it in &change.history {
        let evidence = if it.evidence.is_empty() { String::new() } else { format!("; {}", joined(&it.evidence)) };
        page.0 += &format!("\n{} {}", step(it), paint(FAINT, format_args!("({}{evidence})", one_line(&it.by))));
    }
    page.0
}

fn saving(plan: &Plan) -> &'static str {
    match plan.saving {
        Saving::No => "No: a restart loses the change. On a platform that can save, propose it with --save to keep it.",
        Saving::AfterChecks => "Yes, once the checks hold. That also saves any other unsaved configuration.",
        Saving::Always => "Yes: this platform keeps whatever is in effect.",
        Saving::Needless => "It changes no configuration.",
    }
}

fn rollback(plan: &Plan) -> String {
    match (plan.edit.timer_minutes, &plan.edit.undo) {
        (Some(minutes), _) => {
            format!("If a check fails, and by the device's own timer after {minutes} min unconfirmed.")
        }
        (None, Some(_)) => "If a check fails, so long as the device can be reached: it offers no timer.".to_owned(),
        (None, None) => "There is nothing to undo.".to_owned(),
    }
}

fn joined(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

struct Page(String);

impl Page {
    fn fact(&mut self, label: &str, value: impl AsRef<str>) {
        if !value.as_ref().is_empty() {
            self.0 += &format!("\n{} {}", paint(FAINT, format_args!("{label:<11}")), one_line(value.as_ref()));
        }
    }

    fn section(&mut self, title: &str, lines: &[impl ToString]) {
        if !lines.is_empty() {
            self.0 += &format!("\n\n{}", paint(STRONG, title));
            lines.iter().for_each(|line| self.0 += &format!("\n    {}", one_line(&line.to_string())));
        }
    }
}
