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
use crate::output::{DOUBTFUL, FAINT, STRONG, json_line, paint, paint_outcome};

#[derive(Args)]
pub struct Investigate {
    /// The symptom or the question, in quotes
    #[arg(required_unless_present_any = ["from", "to"])]
    question: Option<String>,
    /// A device to start at, besides those that the question names
    #[arg(long = "device", value_name = "DEV")]
    devices: Vec<String>,
    /// Who plans [default: playbooks, then the site's model if they do not settle it]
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
                self.output.follow(client, case.id).await
            })
            .await
    }
}

impl ReportOutput {
    pub fn print(&self, report: &Report) -> Exit {
        let detail = if self.full { Detail::Full } else { Detail::Brief };
        match self.form() {
            Format::Json => json_line(report)?,
            Format::Text => say!("{}", report::text(report, detail).trim_end())?,
            Format::Markdown => say!("{}", report::markdown(report, detail).trim_end())?,
            Format::Html => say!("{}", report::html(report))?,
        }
        DONE
    }

    /// Runs a case and prints its report. A person gets the playbooks' at once, and a program gets only the last.
    pub async fn follow(&self, client: &Client, id: CaseId) -> Exit {
        let (is_text, mut printed) = (matches!(self.form(), Format::Text), None::<Report>);
        let first = |first: &Report| {
            match is_text {
                true => drop(self.print(first)?),
                false => note!("\n{}", report::text(first, Detail::Brief)),
            }
            printed = Some(first.clone());
            Ok(())
        };
        let last = follow_with(client, id, first).await?;
        match printed {
            Some(first) if is_text && says_the_same(&first, &last) => {
                last.notes
                    .iter()
                    .filter(|it| !first.notes.contains(it))
                    .try_for_each(|it| say!("Note: {}", one_line(it)))?;
                say!("The verdict above stands. In full: linesman case report {id}")?;
                DONE
            }
            _ => self.print(&last),
        }
    }

    fn form(&self) -> Format {
        self.format.unwrap_or(if self.json { Format::Json } else { Format::Text })
    }
}

fn says_the_same(first: &Report, last: &Report) -> bool {
    let gist =
        |it: &Report| (it.verdict, it.causes.clone(), it.understood.clone(), it.gaps.len(), it.next_step.clone());
    gist(first) == gist(last)
        && last.status.is_finished()
        && last.pointed.is_empty()
        && last.explanation.is_none()
        && first.changes == last.changes
}

/// Runs a case, and shows each check as it happens.
pub async fn follow(client: &Client, id: CaseId) -> Result<Report> {
    follow_with(client, id, |_| Ok(())).await
}

async fn follow_with(client: &Client, id: CaseId, mut first: impl FnMut(&Report) -> Result<()>) -> Result<Report> {
    let mut updates = client.stream::<Update>(&cases::path(id, "run"), &()).await?;
    loop {
        match updates.next().await?.with_context(|| format!("{id} gave no report; try `linesman case resume {id}`"))? {
            Update::Progress(entry) => {
                if let Event::FirstReport { report, .. } = &entry.event {
                    note!();
                    first(report)?;
                }
                show_progress(&entry);
            }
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
        Event::FirstReport { next, .. } => note!("\n{}", paint(STRONG, one_line(next))),
        Event::Waiting { model, seconds, tokens_written } => {
            note!("  {}", paint(FAINT, one_line(&waiting(model, *seconds, *tokens_written))));
        }
        Event::Tool { name, .. } => {
            note!("  {}", paint(FAINT, format_args!("{} called {}", entry.actor, one_line(name))))
        }
        _ => {}
    }
}

pub fn waiting(model: &str, seconds: u64, tokens_written: usize) -> String {
    match tokens_written {
        0 => format!("{model} is still reading, after {seconds} s"),
        tokens => format!("{model} has written {tokens} tokens, after {seconds} s"),
    }
}
