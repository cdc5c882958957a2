//! `linesman eval --questions`.

use std::path::Path;

use linesman_core::text::one_line;
use linesman_lab::eval::Evaluator;
use linesman_lab::eval::questions::{Counts, Grade, Questions};
use serde_json::json;

use crate::exit::{DONE, Exit};
use crate::output::{BAD, DOUBTFUL, FAINT, json_line, paint, table};

pub async fn score(file: &Path, evaluator: &Evaluator, json: bool) -> Exit {
    let (questions, mut scores) = (Questions::read(file)?, Vec::new());
    for labelled in &questions.list {
        let scored = evaluator.question(&questions, labelled).await?;
        let question = one_line(&labelled.question);
        match scored.result {
            _ if json => json_line(&scored)?,
            Grade::Understood => {}
            Grade::Declined => say!("{}  {question}", paint(DOUBTFUL, "declined     "))?,
            Grade::Misunderstood => {
                let read_as = serde_json::to_string(&scored.read_as)?;
                say!("{}  {question}\n    {}", paint(BAD, "misunderstood"), paint(FAINT, one_line(&read_as)))?;
            }
        }
        scores.push(scored);
    }
    let (parser, together) =
        (Counts::of(scores.iter().map(|it| it.parser_result)), Counts::of(scores.iter().map(|it| it.result)));
    let mut times = Vec::from_iter(scores.iter().filter_map(|it| it.latency_ms));
    times.sort_unstable();
    let (calls, median) = (times.len(), times.get(times.len() / 2));
    if json {
        json_line(
            &json!({"questions": scores.len(), "parser": parser, "with_model": together, "model_calls": calls, "median_ms": median}),
        )?;
        return DONE;
    }
    let row = |(name, it): (&str, Counts)| {
        [name.to_owned(), it.understood.to_string(), it.declined.to_string(), it.misunderstood.to_string()]
    };
    say!()?;
    let rows = [("the parser", parser)].into_iter().chain(median.map(|_| ("with the model", together)));
    table(["READ BY", "UNDERSTOOD", "DECLINED", "MISUNDERSTOOD"], rows.map(row))?;
    if let Some(median) = median {
        say!(
            "\nThe model was asked {calls} of {}, and took a median of {:.1} s.",
            scores.len(),
            *median as f64 / 1000.0
        )?;
    }
    DONE
}
