//! `linesman case replay` and `linesman case stats`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use linesman_core::CaseId;
use linesman_core::text::{counted, one_line, shorten};
use linesman_investigate::{Comparison, Stats};
use linesman_server::Client;
use linesman_server::routes::cases;
use similar::{Algorithm, ChangeTag, capture_diff_slices};

use crate::exit::usage;
use crate::output::{BAD, FAINT, GOOD, STRONG, json_line, paint, table};

#[derive(Args)]
pub struct Replay {
    id: CaseId,
    /// Replay only the model call that has this number in `case trace`
    #[arg(long, value_name = "N")]
    step: Option<u64>,
    /// Use this bundle of prompts, tool descriptions and playbook settings
    #[arg(long, value_name = "FILE")]
    harness: Option<PathBuf>,
    /// Use this model of site.toml
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Leave one block of the facts out of that call, such as Hypotheses
    #[arg(long, value_name = "BLOCK", requires = "step")]
    without: Option<String>,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

impl Replay {
    pub async fn run(self, client: &Client) -> Result<()> {
        let read = |path: PathBuf| {
            linesman_site::text::read(&path).map_err(|error| usage(format!("{}: {error}", path.display())))
        };
        let harness = self.harness.map(read).transpose()?;
        let replay =
            linesman_investigate::Replay { step: self.step, harness, model: self.model, without: self.without };
        let comparison: Comparison = client.post(&cases::path(self.id, "replay"), &replay).await?;
        if self.json {
            return json_line(&comparison);
        }
        let Comparison { before, after, not_recorded } = comparison;
        for operation in capture_diff_slices(Algorithm::Myers, &before.lines, &after.lines) {
            for change in operation.iter_changes(&before.lines, &after.lines) {
                let (mark, style) = match change.tag() {
                    ChangeTag::Equal => (' ', FAINT),
                    ChangeTag::Delete => ('-', BAD),
                    ChangeTag::Insert => ('+', GOOD),
                };
                say!("{}", paint(style, format_args!("{mark} {}", one_line(&shorten(&change.value(), 400)))))?;
            }
        }
        let summary =
            if before.lines == after.lines { "The replay did the same." } else { "- the case, + the replay." };
        say!("\n{} Tokens: {} then, {} now.", paint(STRONG, summary), before.tokens, after.tokens)?;
        if !not_recorded.is_empty() {
            say!(
                "The replay asked for {} that the case never made, and so may differ:",
                counted(not_recorded.len(), "check")
            )?;
        }
        not_recorded.iter().try_for_each(|asked| say!("  {}", one_line(asked)))
    }
}

pub async fn stats(client: &Client, json: bool) -> Result<()> {
    let stats: Stats = client.get(cases::STATS).await?;
    if json {
        return json_line(&stats);
    }
    let listed = |counts: &std::collections::BTreeMap<String, u64>| {
        let mut counts: Vec<_> = counts.iter().collect();
        counts.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        let more = if counts.len() > 20 { ", and more with --json" } else { "" };
        counts.iter().take(20).map(|(name, count)| format!("{name} ({count})")).collect::<Vec<_>>().join(", ") + more
    };
    say!("Cases: {}", if stats.verdicts.is_empty() { "none".to_owned() } else { listed(&stats.verdicts) })?;
    if !stats.tools.is_empty() {
        say!()?;
        let rows =
            stats.tools.iter().map(|(name, tool)| [name.clone(), tool.calls.to_string(), listed(&tool.failures)]);
        table(["TOOL", "CALLS", "FAILURES"], rows)?;
    }
    if !stats.empty_searches.is_empty() {
        say!("\nSearches that found nothing: {}", one_line(&listed(&stats.empty_searches)))?;
    }
    if !stats.troubles.is_empty() {
        say!()?;
        let rows = stats
            .troubles
            .iter()
            .map(|it| [it.case.to_string(), it.step.to_string(), shorten(&it.what, 90).into_owned()]);
        table(["UNRESOLVED", "STEP", "FIRST FAILURE"], rows)?;
    }
    Ok(())
}
