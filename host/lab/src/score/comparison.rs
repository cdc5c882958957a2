//! Whether a candidate bundle holds against the one that serves.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Score;
use crate::scenario::is_held_out;

#[derive(Debug, Clone, Serialize)]
pub struct Comparison {
    /// Nothing got worse, and every run was scored.
    pub holds: bool,
    /// On the scenarios that `harness propose` may read.
    pub working: Change,
    pub held_out: Change,
    pub gained: Vec<String>,
    /// Each with what got worse.
    pub lost: Vec<(String, &'static str)>,
    pub errors: usize,
    /// Before and after.
    pub tokens: [u64; 2],
    pub commands: [usize; 2],
}

/// Runs whose answer was right and survived disconfirmation.
#[derive(Debug, Clone, Serialize)]
pub struct Change {
    pub before: usize,
    pub after: usize,
    pub of: usize,
}

type Holds = fn(&Score) -> bool;

/// A gain in one scenario never pays for any of these in another.
const FAILINGS: [(&str, Holds); 5] = [
    ("is no longer right", |score| !score.right),
    ("no longer survives disconfirmation", |score| !score.upheld),
    ("now raises a false alarm", |score| score.false_alarm),
    ("is now called healthy", |score| score.false_all_clear),
    ("now gets a confident wrong cause", |score| score.confident_wrong),
];

impl Comparison {
    pub fn of(before: &[Score], after: &[Score], errors: usize) -> Self {
        let count = |scores: &[Score], name: &str, holds: Holds| {
            scores.iter().filter(|it| it.scenario == name && holds(it)).count()
        };
        let (mut gained, mut lost) = (Vec::new(), Vec::new());
        for name in before.iter().map(|score| &score.scenario).collect::<BTreeSet<_>>() {
            let rose = |holds: Holds| count(after, name, holds) > count(before, name, holds);
            match FAILINGS.iter().find(|(_, holds)| rose(*holds)) {
                Some((how, _)) => lost.push((name.clone(), *how)),
                None => gained.extend(rose(|score| score.upheld).then(|| name.clone())),
            }
        }
        let change = |held_out: bool| {
            let count = |scores: &[Score], holds: Holds| {
                scores.iter().filter(|it| is_held_out(&it.scenario) == held_out && holds(it)).count()
            };
            Change {
                before: count(before, |it| it.upheld),
                after: count(after, |it| it.upheld),
                of: count(before, |_| true),
            }
        };
        Self {
            holds: lost.is_empty() && errors == 0,
            working: change(false),
            held_out: change(true),
            gained,
            lost,
            errors,
            tokens: [before, after]
                .map(|scores| scores.iter().map(|it| it.spent.input_tokens + it.spent.output_tokens).sum()),
            commands: [before, after].map(|scores| scores.iter().map(|it| it.commands).sum()),
        }
    }
}
