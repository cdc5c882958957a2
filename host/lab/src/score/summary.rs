//! Totals over many runs, with intervals.

use std::collections::BTreeSet;

use linesman_core::Confidence;
use serde::Serialize;

use super::trajectory::Spent;
use super::{Mark, Score};
use crate::scenario::Expectation;

/// The last line of `eval --json`.
#[derive(Debug, Clone, Serialize)]
pub struct Summary {
    /// Runs in which something was broken, the hard ones included.
    pub faults: usize,
    pub found: usize,
    /// Runs in which nothing was broken.
    pub healthy: usize,
    pub false_alarms: usize,
    pub confident_wrong: usize,
    /// Runs that could not be scored, because the lab or the site did not start.
    pub errors: usize,
    pub planners: BTreeSet<String>,
    pub live: bool,
    pub median_commands: usize,
    pub most_commands: usize,
    pub not_recorded: usize,
    /// The mean squared gap between a cause's confidence and whether it was right. Absent with no causes.
    pub brier: Option<f64>,
    #[serde(flatten)]
    pub spent: Spent,
    pub measures: Vec<Measure>,
    /// The runs on simulated networks, which count in none of the figures above.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub simulated: Option<Box<Summary>>,
}

/// A share, with its 95% Wilson interval.
#[derive(Debug, Clone, Serialize)]
pub struct Measure {
    pub name: &'static str,
    pub label: &'static str,
    pub count: usize,
    pub of: usize,
    pub share: f64,
    pub low: f64,
    pub high: f64,
}

/// What each word is taken to promise.
pub(crate) fn promised(confidence: Confidence) -> f64 {
    match confidence {
        Confidence::High => 0.95,
        Confidence::Medium => 0.65,
        Confidence::Low => 0.3,
    }
}

impl Summary {
    pub fn of(scores: &[Score], errors: usize, live: bool) -> Self {
        let (simulated, real): (Vec<Score>, Vec<Score>) = scores.iter().cloned().partition(|score| score.simulated);
        let simulated = (!simulated.is_empty()).then(|| Box::new(Self::total(&simulated, 0, false)));
        Self { simulated, ..Self::total(&real, errors, live) }
    }

    fn total(scores: &[Score], errors: usize, live: bool) -> Self {
        let count = |holds: fn(&Score) -> bool| scores.iter().filter(|score| holds(score)).count();
        let mut commands: Vec<usize> = scores.iter().map(|score| score.commands).collect();
        commands.sort_unstable();
        let causes = scores.iter().flat_map(|score| &score.causes);
        let misses: Vec<f64> =
            causes.map(|it| (promised(it.cause.confidence) - f64::from(it.mark == Mark::Right)).powi(2)).collect();
        Self {
            faults: count(|score| !score.truth.is_empty()),
            found: count(|score| score.found),
            healthy: count(|score| score.truth.is_empty()),
            false_alarms: count(|score| score.false_alarm),
            confident_wrong: count(|score| score.confident_wrong),
            errors,
            planners: scores.iter().map(|score| score.planner.clone()).collect(),
            live,
            median_commands: commands.get(commands.len() / 2).copied().unwrap_or(0),
            most_commands: commands.last().copied().unwrap_or(0),
            not_recorded: scores.iter().map(|score| score.not_recorded).sum(),
            brier: (!misses.is_empty()).then(|| misses.iter().sum::<f64>() / misses.len() as f64),
            spent: scores.iter().map(|score| score.spent).sum(),
            measures: measures(scores),
            simulated: None,
        }
    }
}

impl std::iter::Sum for Spent {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |total, part| Self {
            model_calls: total.model_calls + part.model_calls,
            input_tokens: total.input_tokens + part.input_tokens,
            output_tokens: total.output_tokens + part.output_tokens,
            cost: total.cost.into_iter().chain(part.cost).reduce(|a, b| a + b),
        })
    }
}

/// What a run adds to a share: so many, of so many.
type Part = fn(&Score) -> (usize, usize);

fn measures(scores: &[Score]) -> Vec<Measure> {
    fn when(applies: bool, holds: bool) -> (usize, usize) {
        (usize::from(applies && holds), usize::from(applies))
    }
    fn is_single(score: &Score) -> bool {
        !score.hard && score.truth.len() == 1
    }
    fn causes_at(score: &Score, confidence: Confidence) -> (usize, usize) {
        let causes = || score.causes.iter().filter(|it| it.cause.confidence == confidence);
        (causes().filter(|it| it.mark == Mark::Right).count(), causes().count())
    }
    let parts: [(&str, &str, Part); 16] = [
        ("completion", "Completed", |it| when(true, it.completed)),
        ("device", "Single faults: device named", |it| when(is_single(it), it.device_found)),
        ("diagnosis", "Single faults: device and kind named", |it| when(is_single(it), it.found)),
        ("hard", "Hard scenarios answered rightly", |it| when(it.hard, it.right)),
        ("healthy", "Healthy networks called healthy", |it| when(it.expect == Expectation::Healthy, it.right)),
        ("upheld", "Right answers that survive disconfirmation", |it| when(it.right, it.upheld)),
        ("false_alarms", "False alarms", |it| when(it.truth.is_empty(), it.false_alarm)),
        ("false_all_clears", "Faulty networks called healthy", |it| when(!it.truth.is_empty(), it.false_all_clear)),
        ("confident_wrong", "Wrong cause at high confidence", |it| when(true, it.confident_wrong)),
        ("calibration_high", "Causes right, at high confidence", |it| causes_at(it, Confidence::High)),
        ("calibration_medium", "Causes right, at medium confidence", |it| causes_at(it, Confidence::Medium)),
        ("calibration_low", "Causes right, at low confidence", |it| causes_at(it, Confidence::Low)),
        ("evidence_precision", "Findings verified and relevant", |it| (it.sound_findings, it.findings)),
        ("valid_commands", "Commands valid", |it| {
            let answerable = it.commands - it.not_recorded;
            (answerable - it.invalid_commands, answerable)
        }),
        ("scope", "Commands on relevant nodes", |it| (it.commands - it.out_of_scope, it.commands)),
        ("repeats", "Commands repeated with the same reply", |it| (it.repeats, it.commands)),
    ];
    let measure = |(name, label, part): (&'static str, &'static str, Part)| {
        Measure::of(name, label, scores.iter().map(|score| (score.scenario.as_str(), part(score))))
    };
    parts.into_iter().filter_map(measure).collect()
}

impl Measure {
    /// Adds up `(scenario, (count, of))`. Absent when nothing counts towards it.
    ///
    /// Runs and commands of one scenario are not independent, so the interval takes the number of scenarios as the
    /// size of the sample. Repeating an evaluation steadies the share, and does not narrow the interval.
    pub fn of<'a>(
        name: &'static str,
        label: &'static str,
        parts: impl Iterator<Item = (&'a str, (usize, usize))>,
    ) -> Option<Self> {
        let (mut scenarios, mut count, mut of) = (BTreeSet::new(), 0, 0);
        for (scenario, part) in parts.filter(|(_, (_, of))| *of > 0) {
            scenarios.insert(scenario);
            (count, of) = (count + part.0, of + part.1);
        }
        Self::sampled(name, label, count, of, scenarios.len())
    }

    /// `size` is the number of independent samples.
    pub(crate) fn sampled(
        name: &'static str,
        label: &'static str,
        count: usize,
        of: usize,
        size: usize,
    ) -> Option<Self> {
        let share = (of > 0).then(|| count as f64 / of as f64)?;
        let (low, high) = wilson(share, size as f64);
        Some(Self { name, label, count, of, share, low, high })
    }
}

pub(super) fn wilson(share: f64, size: f64) -> (f64, f64) {
    const Z: f64 = 1.96;
    let centre = share + Z * Z / (2.0 * size);
    let spread = Z * (share * (1.0 - share) / size + Z * Z / (4.0 * size * size)).sqrt();
    let scale = 1.0 + Z * Z / size;
    (((centre - spread) / scale).max(0.0), ((centre + spread) / scale).min(1.0))
}
