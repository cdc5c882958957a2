//! `linesman eval --live --generated N --score`.

use clap::ValueEnum;
use linesman_core::text::one_line;
use linesman_lab::eval::Evaluator;
use linesman_lab::eval::state::{Foreseen, Watched};
use linesman_lab::generated::{NAME, Network};
use serde_json::json;

use super::Runs;
use crate::exit::{Exit, done_if};
use crate::output::{json_line, print_fields};

#[derive(Clone, Copy, ValueEnum)]
pub enum Scored {
    /// Baselines and suggested assertions, against the network's mutation
    Assertions,
    /// What is predicted of a change, against what traffic then does
    Predictions,
}

impl Scored {
    pub async fn score(
        self,
        seeds: Vec<u64>,
        draw: impl Fn(u64) -> Network,
        evaluator: &Evaluator,
        runs: &Runs,
    ) -> Exit {
        let identify = |seed| (NAME, Some(seed));
        let (totals, errors) = match self {
            Self::Assertions => {
                let show = |it: &Watched| match runs.json {
                    true => json_line(it),
                    false => say!(
                        "seed {:<8} {:<7} {} of {} failed  {}: {}",
                        it.seed,
                        if it.broken { "broken" } else { "working" },
                        it.failed.len(),
                        it.assertions,
                        it.mutation.node,
                        one_line(&it.mutation.command)
                    ),
                };
                let (all, errors) =
                    runs.each_of(seeds, identify, async |seed| evaluator.watched(draw(seed)).await, show).await?;
                let count = |is: fn(&&Watched) -> bool| all.iter().filter(is).count();
                let totals = json!({
                    "runs": all.len(),
                    "untouched_diff_empty": count(|it| it.untouched.is_empty()),
                    "visible": count(|it| it.visible),
                    "visible_named": count(|it| it.visible && it.named_the_node),
                    "broken": count(|it| it.broken),
                    "broken_caught": count(|it| it.broken && !it.failed.is_empty()),
                    "harmless": count(|it| !it.broken),
                    "harmless_failed": count(|it| !it.broken && !it.failed.is_empty()),
                });
                (totals, errors)
            }
            Self::Predictions => {
                let show = |it: &Foreseen| match runs.json {
                    true => json_line(it),
                    false => say!(
                        "seed {:<8} {} wrong, {} unknown  {}: {}",
                        it.seed,
                        it.wrong.len(),
                        it.unknown.len(),
                        it.node,
                        it.change
                    ),
                };
                let (all, errors) =
                    runs.each_of(seeds, identify, async |seed| evaluator.foreseen(draw(seed)).await, show).await?;
                let count = |is: fn(&&Foreseen) -> bool| all.iter().filter(is).count();
                let totals = json!({
                    "runs": all.len(),
                    "decided": count(|it| it.unknown.is_empty()),
                    "wrong": count(|it| !it.wrong.is_empty()),
                    "broke_a_flow": count(|it| it.broken > 0),
                });
                (totals, errors)
            }
        };
        if runs.json {
            json_line(&totals)?
        } else {
            print_fields(&totals)?
        }
        done_if(errors == 0)
    }
}
