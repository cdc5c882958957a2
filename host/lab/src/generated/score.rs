//! Scores runs on generated networks, where the truth is only which node was changed and whether a flow broke.

use std::collections::BTreeMap;

use linesman_core::{Confidence, Verdict};
use minijinja::{Environment, Value, context};
use serde::{Deserialize, Serialize};

pub use super::packets::{Agreement, Compared};
use super::{Design, Health, InventoryStyle, Mutation};
use crate::LabError;
use crate::score::trajectory::{Claimed, Spent};
use crate::score::{Measure, STYLE, Summary, promised};

/// One run. Its JSON is a line of `eval --generated --json`.
#[derive(Debug, Clone, Serialize)]
pub struct Run {
    pub scenario: &'static str,
    pub seed: u64,
    #[serde(flatten)]
    pub truth: Truth,
    #[serde(flatten)]
    pub answer: Answer,
    #[serde(flatten)]
    pub marks: Marks,
    pub result: &'static str,
    /// For a replay, the result of the run that was recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recorded_result: Option<String>,
    pub packets: Vec<Compared>,
    /// What the playbooks reported alone, if a model went on from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first: Option<FirstAnswer>,
}

#[derive(Debug, Clone, Serialize)]
pub struct FirstAnswer {
    #[serde(flatten)]
    pub answer: Answer,
    /// `better`, `worse` or `same`: how the last verdict compares with this one.
    pub change: &'static str,
}

/// What a model did for the runs that the playbooks did not settle.
#[derive(Debug, Clone, Serialize)]
pub struct ModelTally {
    pub asked: usize,
    pub better: usize,
    pub worse: usize,
    /// Over those runs.
    pub median_ms_to_first_report: u64,
    pub median_ms_to_last_report: u64,
    pub calls_before_first_report: u64,
}

/// What a recording keeps of the live run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Recorded {
    pub truth: Truth,
    pub result: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Truth {
    pub design: Design,
    pub inventory: InventoryStyle,
    pub nodes: usize,
    pub features: Vec<String>,
    pub mutation: Mutation,
    pub in_inventory: bool,
    /// The node is in the inventory, but none of its rows can read what was changed.
    pub hidden: bool,
    pub flow: String,
    pub health: Health,
    /// The flow did not stay as it was, so the run is not scored.
    pub moved: bool,
    pub question: String,
}

#[derive(Debug, Clone, Serialize)]
pub struct Answer {
    pub planner: String,
    pub verdict: Verdict,
    pub causes: Vec<Claimed>,
    pub gaps: Vec<String>,
    pub commands: usize,
    pub time_ms: u64,
    /// The lines that a model picked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pointed: Vec<String>,
    #[serde(flatten)]
    pub spent: Spent,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Marks {
    pub right: bool,
    pub found: bool,
    /// Found, with no other node named at medium or high.
    pub found_alone: bool,
    pub false_alarm: bool,
    pub false_all_clear: bool,
    pub confident_wrong: bool,
}

impl Marks {
    pub(super) fn of(changed: &str, is_broken: bool, verdict: Verdict, causes: &[Claimed]) -> Self {
        let surest = |on_changed: bool| {
            let named = causes.iter().filter(|cause| cause.device.eq_ignore_ascii_case(changed) == on_changed);
            named.map(|cause| cause.confidence).max()
        };
        let (own, other, medium) = (surest(true), surest(false), Some(Confidence::Medium));
        let found = is_broken && verdict == Verdict::Fault && own >= medium && own >= other;
        Self {
            right: if is_broken { found } else { verdict == Verdict::Healthy },
            found,
            found_alone: found && other < medium,
            false_alarm: !is_broken && verdict == Verdict::Fault,
            false_all_clear: is_broken && verdict == Verdict::Healthy,
            confident_wrong: other == Some(Confidence::High),
        }
    }
}

impl Run {
    pub(crate) fn new(seed: u64, truth: Truth, answer: Answer, packets: Vec<Compared>) -> Self {
        let marks = Marks::of(&truth.mutation.node, truth.health.is_broken(), answer.verdict, &answer.causes);
        let marks = if truth.moved { Marks::default() } else { marks };
        let result = match marks {
            _ if truth.moved => "truth moved",
            Marks { confident_wrong: true, .. } => "confidently wrong",
            Marks { false_alarm: true, .. } => "false alarm",
            Marks { false_all_clear: true, .. } => "false all-clear",
            Marks { right: true, .. } => "right",
            _ if truth.health.is_broken() && !truth.in_inventory => "left out",
            _ if answer.verdict == Verdict::Unresolved => "unresolved",
            _ => "wrong",
        };
        Self { scenario: super::NAME, seed, truth, answer, marks, result, recorded_result: None, packets, first: None }
    }

    /// Compares the run with the playbooks' own answer. It is worse if it is so in any one respect.
    #[must_use]
    pub(crate) fn after(self, first: Option<Answer>) -> Self {
        let merits = |answer: &Answer| {
            let marks =
                Marks::of(&self.truth.mutation.node, self.truth.health.is_broken(), answer.verdict, &answer.causes);
            let blames_others_only = answer.verdict == Verdict::Fault && !marks.found;
            [
                marks.right,
                marks.found_alone,
                !marks.false_alarm,
                !marks.false_all_clear,
                !marks.confident_wrong,
                !blames_others_only,
            ]
        };
        let first = first.map(|answer| {
            let pairs = || merits(&answer).into_iter().zip(merits(&self.answer));
            let change = match (pairs().any(|(was, is)| was && !is), pairs().any(|(was, is)| is && !was)) {
                (true, _) => "worse",
                (false, true) => "better",
                (false, false) => "same",
            };
            FirstAnswer { answer, change }
        });
        Self { first, ..self }
    }
}

impl ModelTally {
    fn of(runs: &[Run]) -> Option<Self> {
        let pairs = Vec::from_iter(
            runs.iter().filter(|run| !run.truth.moved).filter_map(|run| Some((run.first.as_ref()?, &run.answer))),
        );
        let median = |mut times: Vec<u64>| {
            times.sort_unstable();
            times.get(times.len() / 2).copied()
        };
        let count = |change| pairs.iter().filter(|(first, _)| first.change == change).count();
        Some(Self {
            asked: pairs.len(),
            better: count("better"),
            worse: count("worse"),
            median_ms_to_first_report: median(pairs.iter().map(|(first, _)| first.answer.time_ms).collect())?,
            median_ms_to_last_report: median(pairs.iter().map(|(_, last)| last.time_ms).collect())?,
            calls_before_first_report: pairs.iter().map(|(first, _)| first.answer.spent.model_calls).sum(),
        })
    }
}

/// The figures that a summary of scenarios has too, for one style of inventory.
#[derive(Debug, Clone, Serialize)]
pub struct Basics {
    pub faults: usize,
    pub found: usize,
    pub healthy: usize,
    pub false_alarms: usize,
    pub confident_wrong: usize,
    pub median_commands: usize,
}

#[derive(Debug, Clone, Serialize)]
pub struct Extras {
    /// The faults whose changed node is in the inventory, and the others.
    pub in_inventory: usize,
    pub left_out: usize,
    pub found_alone: usize,
    /// The faults in the inventory whose change no row can read, and how many of them were found.
    pub hidden: usize,
    pub hidden_found: usize,
    pub broken_called_healthy: usize,
    pub healthy_called_healthy: usize,
    pub moved: usize,
}

#[derive(Debug, Clone, Serialize)]
pub struct Tally {
    #[serde(flatten)]
    pub basics: Basics,
    #[serde(flatten)]
    pub extras: Extras,
}

#[derive(Debug, Clone, Serialize)]
pub struct PacketTally {
    pub agrees: usize,
    pub unknown: usize,
    pub opposite: usize,
}

/// The last line of `eval --generated --json`.
#[derive(Debug, Clone, Serialize)]
pub struct Totals {
    #[serde(flatten)]
    pub summary: Summary,
    #[serde(flatten)]
    pub extras: Extras,
    pub by_inventory: BTreeMap<InventoryStyle, Tally>,
    pub packets: PacketTally,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after_playbooks: Option<ModelTally>,
}

impl Tally {
    pub fn of<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Self {
        let (moved, runs): (Vec<&Run>, Vec<&Run>) = runs.into_iter().partition(|run| run.truth.moved);
        let count = |holds: fn(&Run) -> bool| runs.iter().filter(|run| holds(run)).count();
        let mut commands: Vec<usize> = runs.iter().map(|run| run.answer.commands).collect();
        commands.sort_unstable();
        let basics = Basics {
            faults: count(|run| run.truth.health.is_broken()),
            found: count(|run| run.marks.found && run.truth.in_inventory),
            healthy: count(|run| !run.truth.health.is_broken()),
            false_alarms: count(|run| run.marks.false_alarm),
            confident_wrong: count(|run| run.marks.confident_wrong),
            median_commands: commands.get(commands.len() / 2).copied().unwrap_or(0),
        };
        let extras = Extras {
            in_inventory: count(|run| run.truth.health.is_broken() && run.truth.in_inventory),
            left_out: count(|run| run.truth.health.is_broken() && !run.truth.in_inventory),
            found_alone: count(|run| run.marks.found_alone && run.truth.in_inventory),
            hidden: count(|run| run.truth.health.is_broken() && run.truth.hidden),
            hidden_found: count(|run| run.marks.found && run.truth.hidden),
            broken_called_healthy: count(|run| run.marks.false_all_clear),
            healthy_called_healthy: count(|run| run.marks.right && !run.truth.health.is_broken()),
            moved: moved.len(),
        };
        Self { basics, extras }
    }

    fn measures(&self) -> Vec<Measure> {
        let Self { basics: all, extras: more } = self;
        let shares = [
            ("device", "Changed node named, of those in the inventory", all.found, more.in_inventory),
            ("alone", "Changed node named alone", more.found_alone, more.in_inventory),
            ("hidden", "Changed node named, where no table shows the change", more.hidden_found, more.hidden),
            ("healthy", "Healthy networks called healthy", more.healthy_called_healthy, all.healthy),
            ("false_alarms", "False alarms", all.false_alarms, all.healthy),
            ("false_all_clears", "Faulty networks called healthy", more.broken_called_healthy, all.faults),
            ("confident_wrong", "Wrong cause at high confidence", all.confident_wrong, all.faults + all.healthy),
        ];
        shares.into_iter().filter_map(|(name, label, count, of)| Measure::sampled(name, label, count, of, of)).collect()
    }
}

impl Totals {
    pub fn of(runs: &[Run], errors: usize) -> Self {
        let tally = Tally::of(runs);
        let Basics { faults, found, healthy, false_alarms, confident_wrong, median_commands } = tally.basics;
        let scored = || runs.iter().filter(|run| !run.truth.moved);
        let miss = |run: &Run, cause: &Claimed| {
            let is_right = run.truth.health.is_broken() && cause.device == run.truth.mutation.node;
            (promised(cause.confidence) - f64::from(is_right)).powi(2)
        };
        let misses: Vec<f64> = scored().flat_map(|run| run.answer.causes.iter().map(move |it| miss(run, it))).collect();
        let summary = Summary {
            faults,
            found,
            healthy,
            false_alarms,
            confident_wrong,
            errors,
            planners: runs.iter().map(|run| run.answer.planner.clone()).collect(),
            live: runs.iter().all(|run| run.recorded_result.is_none()),
            median_commands,
            most_commands: scored().map(|run| run.answer.commands).max().unwrap_or(0),
            not_recorded: 0,
            brier: (!misses.is_empty()).then(|| misses.iter().sum::<f64>() / misses.len() as f64),
            spent: runs.iter().map(|run| run.answer.spent).sum(),
            measures: tally.measures(),
            simulated: None,
        };
        let of_style = |style| (style, Tally::of(runs.iter().filter(|run| run.truth.inventory == style)));
        let packets = |wanted| runs.iter().flat_map(|run| &run.packets).filter(|it| it.agreement == wanted).count();
        let [agrees, unknown, opposite] = [Agreement::Agrees, Agreement::Unknown, Agreement::Opposite].map(packets);
        Self {
            summary,
            extras: tally.extras,
            by_inventory: InventoryStyle::ALL.map(of_style).into(),
            packets: PacketTally { agrees, unknown, opposite },
            after_playbooks: ModelTally::of(runs),
        }
    }

    /// The results as one HTML page, with no script and nothing to fetch.
    pub fn page(&self, runs: &[Run]) -> Result<String, LabError> {
        let mut runs: Vec<&Run> = runs.iter().collect();
        runs.sort_by_key(|run| (run.result == "right", run.seed));
        let doubted = |run: &Run| {
            let packets = run.packets.iter().filter(|it| it.agreement != Agreement::Agrees);
            Vec::from_iter(packets.map(|it| context! { agreement => it.agreement, text => it.to_string() }))
        };
        let runs = runs.iter().map(|run| context! { doubted => doubted(run), ..Value::from_serialize(run) });
        // The name's ending turns on escaping, which keeps a planner's words as text.
        let variables = context! { style => STYLE, totals => self, runs => Vec::from_iter(runs) };
        let rendered = Environment::new().render_named_str("page.html", include_str!("page.html"), variables);
        rendered.map_err(|error| LabError::data("the results page", error))
    }
}
