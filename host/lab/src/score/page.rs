//! The results as one HTML page, with no script and nothing to fetch.

use linesman_core::Confidence;
use minijinja::{Environment, Value, context};

use super::summary::promised;
use super::{Score, Summary};
use crate::LabError;

pub(crate) const STYLE: &str = include_str!("page.css");
const COMMAND_BINS: usize = 12;

pub fn page(summary: &Summary, scores: &[Score]) -> Result<String, LabError> {
    let levels = [("low", Confidence::Low), ("medium", Confidence::Medium), ("high", Confidence::High)];
    let calibration = levels.map(|(word, level)| {
        let measure = summary.measures.iter().find(|measure| measure.name == format!("calibration_{word}"));
        context! { word, promised => promised(level), measure }
    });

    let bin_width = (summary.most_commands + 1).div_ceil(COMMAND_BINS).next_multiple_of(5);
    let mut bins = [0; COMMAND_BINS];
    scores.iter().for_each(|score| bins[score.commands / bin_width] += 1);

    let mut runs: Vec<&Score> = scores.iter().collect();
    runs.sort_by_key(|score| (score.upheld, score.right, &score.scenario, score.seed));
    let runs: Vec<Value> =
        runs.iter().map(|it| context! { result => it.result(), ..Value::from_serialize(it) }).collect();

    // The name's ending turns on escaping, which keeps a planner's words as text.
    let variables = context! { style => STYLE, summary, calibration, bins, bin_width, runs };
    let rendered = Environment::new().render_named_str("page.html", include_str!("page.html"), variables);
    rendered.map_err(|error| LabError::data("the results page", error))
}
