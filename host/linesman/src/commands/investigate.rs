//! `linesman investigate`, and what every command that runs a case or prints a report shares.

use anyhow::{Context as _, Result};
use clap::{Args, ValueEnum};
use linesman_core::text::{one_line, shorten};
use linesman_core::{CaseId, Report};
use linesman_investigate::report::{self, Detail};
use linesman_investigate::{CaseSummary, Event, NewCase, Planner, TraceEntry};
use linesman_server::Client;
use linesman_server::routes::cases::{self, Update};

use super::flow::FlowFlags;
use super::run::selectors;
use crate::context::Context;
use crate::exit::{DONE, Exit};
use crate::output::{DOUBTFUL, FAINT, json_line, paint, paint_outcome};

#[derive(Args)]
pub struct Investigate {
    /// The symptom or the question, in quotes
    #[arg(required_unless_present_any = ["from", "to"])]
    question: Option<String>,
    /// A device to start at, besides those that the question names
    #[arg(long = "device", value_name = "DEV")]
    devices: Vec<String>,
    /// Who plans [default: the site's model, or playbooks if it has none]
    #[arg(long)]
    planner: Option<PlannerChoice>,
    /// Have the model lead workers, each with a context of its own
    #[arg(long)]
    delegate: bool,
    /// Have playbooks propose no fix, which spares the reads that planning one takes
    #[arg(long)]
    no_propose: bool,
    #[command(flatten)]
    when: super::source::When,
    #[command(flatten)]
    output: ReportOutput,
    #[command(flatten)]
    flow: FlowFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum PlannerChoice {
    Playbooks,
    Model,
}

#[derive(Args, Default)]
pub struct ReportOutput {
    /// Print the report as one line of JSON
    #[arg(long, conflicts_with = "format")]
    pub json: bool,
    /// The report's form [default: text]
    #[arg(long)]
    pub format: Option<Format>,
    /// Include every finding, the timeline, the scope and the checks
    #[arg(long)]
    pub full: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Markdown,
    Json,
    Html,
}

impl Investigate {
    pub async fn run(self, context: &Context) -> Exit {
        let planner = self.planner.map(|choice| match choice {
            PlannerChoice::Playbooks => Planner::Playbooks,
            PlannerChoice::Model => Planner::Model,
        });
        let (question, flow) = (self.question.unwrap_or_default(), self.flow.into());
        let (devices, delegate) = (selectors(&self.devices), self.delegate.then_some(true));
        let (propose, window) = (self.no_propose.then_some(false), self.when.window()?);
        let new = NewCase { question, flow, devices, planner, delegate, propose, window, ..NewCase::default() };
        context
            .with_client(async |client| {
                let case: CaseSummary = client.post(cases::CASES, &new).await?;
                self.output.print(&follow(client, case.id).await?)
            })
            .await
    }
}

impl ReportOutput {
    pub fn print(&self, report: &Report) -> Exit {
        let detail = if self.full { Detail::Full } else { Detail::Brief };
        match self.format.unwrap_or(if self.json { Format::Json } else { Format::Text }) {
            Format::Json => json_line(report)?,
            Format::Text => say!("{}", report::text(report, detail).trim_end())?,
            Format::Markdown => say!("{}", report::markdown(report, detail).trim_end())?,
            Format::Html => say!("{}", report::html(report))?,
        }
        DONE
    }
}

/// Runs a case, and shows each check as it happens.
pub async fn follow(client: &Client, id: CaseId) -> Result<Report> {
    let mut updates = client.stream::<Update>(&cases::path(id, "run"), &()).await?;
    loop {
        match updates.next().await?.with_context(|| format!("{id} gave no report; try `linesman case resume {id}`"))? {
            Update::Progress(entry) => show_progress(&entry),
            Update::Report(report) => {
                note!();
                return Ok(*report);
            }
        }
    }
}

pub fn show_progress(entry: &TraceEntry) {
    match &entry.event {
        Event::Start { planner, .. } => note!("{}", paint(FAINT, format_args!("{}: planner: {planner}", entry.case))),
        Event::Check { check, reused: false, .. } => {
            let asked = format!("{}: {}", one_line(&check.device), one_line(&shorten(&check.command, 80)));
            note!(
                "  {} {asked}  {}",
                paint(FAINT, format_args!("{:<7}", check.evidence)),
                paint_outcome(check.outcome)
            );
        }
        Event::Note { text } => note!("  {}", paint(DOUBTFUL, one_line(text))),
        _ => {}
    }
}
