//! Series as Prometheus sends them, and the few lines that stand for each.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::answer::{Line, stamp};

const INTERFACE_LABELS: [&str; 4] = ["ifName", "interface", "device", "ifDescr"];
/// A series that changes more often is told by its shifts of level.
const MOST_STEPS: usize = 12;
const MOST_SHIFTS: u32 = 2;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Series {
    pub labels: BTreeMap<String, String>,
    /// Seconds since 1970, and the value as Prometheus wrote it.
    pub samples: Vec<(i64, String)>,
}

/// The series in a reply to a range query, for plots.
pub fn series_in(reply: &[u8]) -> Vec<Series> {
    serde_json::from_slice(reply).map(|reply| Series::all(&reply)).unwrap_or_default()
}

impl Series {
    pub(super) fn all(reply: &Value) -> Vec<Self> {
        let sample = |pair: &Value| Some((pair[0].as_f64()? as i64, pair[1].as_str()?.to_owned()));
        let series = |result: &Value| Self {
            labels: serde_json::from_value(result["metric"].clone()).unwrap_or_default(),
            samples: result["values"].as_array().into_iter().flatten().filter_map(sample).collect(),
        };
        reply["data"]["result"].as_array().into_iter().flatten().map(series).collect()
    }

    pub fn interface(&self) -> Option<&str> {
        INTERFACE_LABELS.iter().find_map(|label| self.labels.get(*label)).map(String::as_str)
    }

    fn number(&self, index: usize) -> f64 {
        self.samples[index].1.parse().unwrap_or(f64::NAN)
    }

    fn time(&self, index: usize) -> Timestamp {
        Timestamp::from_second(self.samples[index].0).unwrap_or_default()
    }

    fn steps(&self) -> Vec<usize> {
        (1..self.samples.len()).filter(|&index| self.samples[index].1 != self.samples[index - 1].1).collect()
    }

    /// Whether it ever changes, and its peak: what puts a series before others when not all can be shown.
    pub(super) fn interest(&self) -> (bool, f64) {
        (!self.steps().is_empty(), (0..self.samples.len()).map(|index| self.number(index)).fold(0.0, f64::max))
    }

    /// Every value in them is one that Prometheus sent.
    pub(super) fn lines(&self, name: &str, step_seconds: i64) -> Vec<Line> {
        let Some(last) = self.samples.len().checked_sub(1) else { return Vec::new() };
        let about = |line: Line| line.field("name", name).optional("interface", self.interface());
        let numeric = || (0..=last).filter(|&index| !self.number(index).is_nan());
        let by_value = |a: &usize, b: &usize| self.number(*a).total_cmp(&self.number(*b));
        let (least, most) = (numeric().min_by(by_value), numeric().rev().max_by(by_value));
        let value = |index: usize| &self.samples[index].1;
        let is_shown = |label: &str| !INTERFACE_LABELS.contains(&label) && !["__name__", "job"].contains(&label);
        let labels = self.labels.iter().filter(|(label, _)| is_shown(label));
        let labels: Vec<String> = labels.map(|(label, value)| format!("{label}:{value}")).collect();
        let summary = about(Line::new("series").word("kind", "series"))
            .field("first", value(0))
            .field("last", value(last))
            .optional("min", least.map(value))
            .optional("max", most.map(value))
            .optional("max_at", most.filter(|_| least.map(value) != most.map(value)).map(|at| stamp(self.time(at))))
            .field("from", stamp(self.time(0)))
            .field("to", stamp(self.time(last)))
            .optional("labels", Some(labels.join(",")));

        let change = |kind: &'static str, index: usize| {
            let line = about(Line::new(kind).time(self.time(index)).word("kind", kind));
            (index, line.field("from", value(index - 1)).field("to", value(index)))
        };
        let steps = self.steps();
        let is_two_valued = steps.iter().all(|&index| [least, most].contains(&Some(index)) || self.is_extreme(index));
        let mut events: Vec<(usize, Line)> = if steps.len() <= MOST_STEPS || is_two_valued {
            let kept =
                steps.iter().enumerate().filter(|(n, _)| *n < MOST_STEPS / 2 || steps.len() - n <= MOST_STEPS / 2);
            kept.map(|(_, &index)| change("step", index)).collect()
        } else {
            let numbers: Vec<f64> = (0..=last).map(|index| self.number(index)).collect();
            shifts(&numbers, MOST_SHIFTS).into_iter().map(|index| change("shift", index)).collect()
        };
        let holes = (1..=last).filter(|&index| self.samples[index].0 - self.samples[index - 1].0 > step_seconds);
        events.extend(holes.take(MOST_STEPS).map(|index| {
            let line = about(Line::new("hole").time(self.time(index - 1)).word("kind", "no-samples"));
            (index, line.field("until", stamp(self.time(index))))
        }));
        events.sort_by_key(|(index, _)| *index);
        let summary = summary.count("changes", Some(steps.len()));
        [summary].into_iter().chain(events.into_iter().map(|(_, line)| line)).collect()
    }

    fn is_extreme(&self, index: usize) -> bool {
        ["0", "1"].contains(&self.samples[index].1.as_str())
    }
}

/// Where the mean moves by more than three times the spread on either side, by splitting in two and again.
fn shifts(values: &[f64], depth: u32) -> Vec<usize> {
    if depth == 0 || values.len() < 6 || values.iter().any(|value| !value.is_finite()) {
        return Vec::new();
    }
    let (count, total) = (values.len() as f64, values.iter().sum::<f64>());
    let mut sum = 0.0;
    let splits = values[..values.len() - 1].iter().enumerate().map(|(index, value)| {
        sum += value;
        let (left, right) = (index as f64 + 1.0, count - index as f64 - 1.0);
        let apart = sum / left - (total - sum) / right;
        (index + 1, apart.abs(), apart * apart * left * right / count)
    });
    let Some((at, apart, explained)) = splits.max_by(|a, b| a.2.total_cmp(&b.2)) else { return Vec::new() };
    let scatter: f64 = values.iter().map(|value| (value - total / count).powi(2)).sum();
    let spread = ((scatter - explained).max(0.0) / count).sqrt();
    let later = shifts(&values[at..], depth - 1).into_iter().map(|index| index + at);
    let within: Vec<usize> = shifts(&values[..at], depth - 1).into_iter().chain(later).collect();
    // A dip and its recovery hide each other at first, and show once the series is split at one of them.
    let is_shift = apart > 3.0 * spread || !within.is_empty();
    let mut found: Vec<usize> = within.into_iter().chain(is_shift.then_some(at)).collect();
    found.sort_unstable();
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dip_is_found_in_noise_and_noise_alone_is_not() {
        let mut random = fastrand::Rng::with_seed(8);
        let noise: Vec<f64> = (0..300).map(|_| 100.0 + random.f64() * 10.0).collect();
        assert_eq!(shifts(&noise, MOST_SHIFTS), Vec::<usize>::new());
        let dipped =
            noise.iter().enumerate().map(|(at, value)| value - if (120..160).contains(&at) { 90.0 } else { 0.0 });
        assert_eq!(shifts(&dipped.collect::<Vec<_>>(), MOST_SHIFTS), [120, 160]);
    }
}
