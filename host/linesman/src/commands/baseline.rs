//! `linesman baseline`.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::Subcommand;
use linesman_core::text::{counted, one_line, shorten};
use linesman_server::routes::Items;
use linesman_server::routes::state::{self, BaselineSummary, Comparing, NewBaseline};
use linesman_server::segment;
use linesman_sources::{Change, Comparison, Difference, Snapshot};

use super::run::selectors;
use crate::context::Context;
use crate::exit::{DONE, Exit, done_if};
use crate::output::{BAD, DOUBTFUL, FAINT, GOOD, STRONG, json_line, paint, table};

/// Of one table of one device. JSON has them all.
const SHOWN_ROWS: usize = 40;

#[derive(Subcommand)]
pub enum Baseline {
    /// Read the devices' tables and configurations, and keep them under a name
    Take {
        name: String,
        /// Names, globs or selectors [default: all]
        #[arg(value_name = "DEV[,DEV...]")]
        devices: Vec<String>,
        /// Take the place of a baseline that has this name
        #[arg(long)]
        replace: bool,
        /// Print a line of JSON for each device
        #[arg(long)]
        json: bool,
    },
    /// Show what differs from a baseline, now or in another. Exits 0 only if nothing does
    Diff {
        name: String,
        other: Option<String>,
        /// Print a line of JSON for each row that differs
        #[arg(long)]
        json: bool,
    },
    /// List the baselines, oldest first
    List {
        #[arg(long)]
        json: bool,
    },
    /// Remove a baseline. Its evidence stays in the log
    Remove { name: String },
}

impl Baseline {
    pub async fn run(self, context: &Context) -> Exit {
        context
            .with_progress(async |client| match self {
                Self::Take { name, devices, replace, json } => {
                    let new = NewBaseline { name, devices: selectors(&devices), replace };
                    taken(&new.name, &client.post::<Items<Snapshot>>(state::BASELINES, &new).await?.items, json)
                }
                Self::Diff { name, other, json } => {
                    compared(&client.post(state::COMPARE, &Comparing { name, other }).await?, json)
                }
                Self::List { json } => {
                    let Items::<BaselineSummary> { items } = client.get(state::BASELINES).await?;
                    let row = |it: &BaselineSummary| {
                        [
                            it.name.clone(),
                            format!("{:.0}", it.taken_at),
                            it.taken_by.clone(),
                            shorten(&it.devices.join(" "), 60).into(),
                        ]
                    };
                    match &items[..] {
                        _ if json => items.iter().try_for_each(json_line)?,
                        [] => note!("There is no baseline. `linesman baseline take NAME` takes one."),
                        _ => table(["NAME", "TAKEN", "BY", "DEVICES"], items.iter().map(row))?,
                    }
                    DONE
                }
                Self::Remove { name } => {
                    let removed: BaselineSummary =
                        client.delete(&format!("{}/{}", state::BASELINES, segment(&name))).await?;
                    say!("Removed the baseline {}.", removed.name).and(DONE)
                }
            })
            .await
    }
}

fn taken(name: &str, snapshots: &[Snapshot], json: bool) -> Exit {
    let has_answered = |it: &Snapshot| it.failed.is_empty() && !it.read.is_empty();
    match (snapshots.iter().filter(|it| !it.read.is_empty()).count(), json) {
        (_, true) => snapshots.iter().try_for_each(json_line)?,
        (0, _) => say!("No device gave a table, so nothing was stored.")?,
        (devices, _) => say!("Stored the baseline {}, of {}.", one_line(name), counted(devices, "device"))?,
    }
    let failures = snapshots.iter().flat_map(|it| it.failed.iter().map(|why| (it.device.as_str(), why.clone())));
    by_reason("Did not answer", failures);
    by_reason(
        "Stored without one table",
        snapshots.iter().flat_map(|it| it.left_out.iter().map(|why| (it.device.as_str(), why.clone()))),
    );
    done_if(snapshots.iter().all(has_answered))
}

fn compared(comparison: &Comparison, json: bool) -> Exit {
    if json {
        comparison.differences.iter().try_for_each(json_line)?;
    } else {
        comparison.differences.chunk_by(|a, b| (&a.via, &a.table) == (&b.via, &b.table)).try_for_each(print_table)?;
    }
    for (title, is_held) in [("NOT READ AGAIN", true), ("Not compared", false)] {
        let skipped = comparison.not_compared.iter().filter(|it| it.is_held == is_held);
        let told = |table: &Option<String>, why: &String| {
            table.as_ref().map_or(why.clone(), |table| format!("{table}: {why}"))
        };
        by_reason(title, skipped.map(|it| (it.device.as_str(), told(&it.table, &it.why))));
    }
    let differences = match comparison.differences.len() {
        0 => "No difference".to_owned(),
        count => counted(count, "difference"),
    };
    let result = format!(
        "{differences} in {}. Timers, counters and ageing entries are not compared.",
        counted(comparison.compared, "table")
    );
    if json {
        note!("{result}")
    } else {
        say!("{result}")?
    }
    done_if(comparison.is_clean())
}

fn print_table(differences: &[Difference]) -> Result<()> {
    let Difference { via, table, evidence, .. } = &differences[0];
    let evidence = Vec::from_iter(evidence.iter().map(ToString::to_string)).join(" ");
    say!("{}  {}  {}", paint(STRONG, one_line(via)), one_line(table), paint(FAINT, evidence))?;
    let mut section = None;
    for Difference { change, summary, values, .. } in differences.iter().take(SHOWN_ROWS) {
        let under = values.get("under").map(ToString::to_string);
        if let Some(under) = under.as_ref().filter(|_| under != section) {
            say!("    {}", paint(FAINT, one_line(under)))?;
        }
        let (style, sign) = match change {
            Change::Added => (GOOD, '+'),
            Change::Removed => (BAD, '-'),
            Change::Changed => (DOUBTFUL, '~'),
        };
        say!(
            "  {}",
            paint(style, format_args!("{sign} {}{}", if under.is_some() { "  " } else { "" }, one_line(summary)))
        )?;
        section = under;
    }
    if differences.len() > SHOWN_ROWS {
        say!("  and {} more, which --json lists", differences.len() - SHOWN_ROWS)?;
    }
    say!()
}

/// One line for each reason, with its devices.
fn by_reason<'a>(title: &str, items: impl Iterator<Item = (&'a str, String)>) {
    let mut reasons = BTreeMap::<String, Vec<&str>>::new();
    items.for_each(|(device, why)| reasons.entry(why).or_default().push(device));
    for (why, devices) in reasons {
        note!(
            "{} {}: {}",
            paint(DOUBTFUL, format_args!("{title}:")),
            one_line(&shorten(&devices.join(", "), 200)),
            one_line(&shorten(&why, 300))
        );
    }
}
