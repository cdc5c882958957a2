//! `linesman case`.

use anyhow::{Context as _, Result};
use clap::{Args, Subcommand};
use linesman_core::source::Closure;
use linesman_core::text::{one_line, printable, shorten};
use linesman_core::{CaseId, FaultKind};
use linesman_investigate::{
    Briefing, CaseSummary, Closing, Event, NewCase, OfferedTool, Planner, Reply, ToolReply, TraceEntry,
};
use linesman_server::Client;

use linesman_server::routes::cases::{self, ToolCall};

use super::case_review;
use super::flow::FlowFlags;
use super::investigate::{ReportOutput, waiting};
use super::run::selectors;
use crate::context::Context;
use crate::exit::{DONE, Exit};
use crate::output::{FAINT, STRONG, json_line, paint, table};

#[derive(Subcommand)]
pub enum Case {
    /// List the cases
    List {
        /// Print a line of JSON for each case
        #[arg(long)]
        json: bool,
    },
    /// Print a case's report, or what it knows so far
    Report(Chosen),
    /// Print everything that a case knows
    Show(Chosen),
    /// Go on with a case whose process stopped
    Resume(Reported),
    /// Stop a case, and print its report
    Cancel(Reported),
    /// Answer the question that a case waits on, and go on with it
    Answer(Replied),
    /// Ask a further question in a case that has ended
    Ask(Replied),
    /// Record what the true cause was, for later cases to find
    Close {
        id: CaseId,
        /// In your own words
        #[arg(long, value_name = "TEXT")]
        cause: String,
        /// Where it was
        #[arg(long, value_name = "DEV")]
        device: Option<String>,
        /// A kind of fault, as reports name them
        #[arg(long, value_parser = kind)]
        kind: Option<FaultKind>,
    },
    /// Open a case for an outside planner, and print its instructions and tools
    Open {
        /// The symptom or the question, in quotes
        #[arg(required_unless_present_any = ["from", "to"])]
        question: Option<String>,
        /// A device to start at, besides those that the question names
        #[arg(long = "device", value_name = "DEV")]
        devices: Vec<String>,
        #[command(flatten)]
        when: super::source::When,
        /// Print one line of JSON, with each tool's schema
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        flow: FlowFlags,
    },
    /// Print a case's instructions and facts, as a planner that takes it up would get them
    Facts {
        id: CaseId,
        /// Print one line of JSON, with each tool's schema
        #[arg(long)]
        json: bool,
    },
    /// Make one tool call as an outside planner, and print its result
    Call {
        id: CaseId,
        tool: String,
        /// The arguments, or - to read them from standard input
        #[arg(value_name = "JSON", default_value = "{}", allow_hyphen_values = true)]
        arguments: String,
    },
    /// Save a case as a scenario for `eval`, with what was really wrong
    Save(super::case_save::Save),
    /// Run a stored case or one of its decisions again, with no devices, and show the difference
    Replay(case_review::Replay),
    /// Show failures by tool, searches that found nothing, and where cases went wrong
    Stats {
        /// Print one line of JSON
        #[arg(long)]
        json: bool,
    },
    /// Print what happened in a case, step by step
    Trace {
        id: CaseId,
        /// Print a line of JSON for each step, with whole prompts and replies
        #[arg(long)]
        json: bool,
    },
}

#[derive(Args)]
pub struct Reported {
    id: CaseId,
    #[command(flatten)]
    output: ReportOutput,
}

#[derive(Args)]
pub struct Chosen {
    #[command(flatten)]
    reported: Reported,
    /// Which of the case's questions, counted from 1 [default: the latest]
    #[arg(long, value_name = "N")]
    question: Option<usize>,
}

#[derive(Args)]
pub struct Replied {
    id: CaseId,
    /// In quotes
    text: String,
    /// A device that the case may now ask too
    #[arg(long = "device", value_name = "DEV")]
    devices: Vec<String>,
    #[command(flatten)]
    output: ReportOutput,
}

impl Case {
    pub async fn run(mut self, context: &Context) -> Exit {
        if let Self::Call { arguments, .. } = &mut self
            && arguments == "-"
        {
            let bytes = linesman_site::text::read_bounded(std::io::stdin()).context("cannot read the arguments")?;
            *arguments = linesman_site::text::decode(&bytes);
        }
        context.with_client(async |client| self.run_as(context, client).await).await
    }

    async fn run_as(self, context: &Context, client: &Client) -> Exit {
        match self {
            Self::List { json } => list(client.all(cases::CASES).await?.into_iter().rev().collect(), json)?,
            Self::Report(chosen) => return chosen.print(client, false).await,
            Self::Show(chosen) => return chosen.print(client, true).await,
            Self::Resume(Reported { id, output }) => return output.follow(client, id).await,
            Self::Cancel(Reported { id, output }) => {
                return output.print(&client.post(&cases::path(id, "cancel"), &()).await?);
            }
            Self::Answer(replied) => return replied.send(client, "answer").await,
            Self::Ask(replied) => return replied.send(client, "ask").await,
            Self::Close { id, cause, device, kind } => {
                client.post::<Closure>(&cases::path(id, "close"), &Closing { cause, device, kind }).await?;
                say!("{id} is closed. Later cases can find its cause.")?;
            }
            Self::Open { question, devices, when, json, flow } => {
                let new = NewCase {
                    window: when.window()?,
                    question: question.unwrap_or_default(),
                    flow: flow.into(),
                    devices: selectors(&devices),
                    planner: Some(Planner::Outside),
                    ..NewCase::default()
                };
                brief(client, client.post::<CaseSummary>(cases::CASES, &new).await?.id, json).await?;
            }
            Self::Save(save) => return save.run(context, client).await,
            Self::Facts { id, json } => brief(client, id, json).await?,
            Self::Call { id, tool, arguments } => {
                let call = ToolCall { tool, arguments: arguments.into() };
                let reply: ToolReply = client.post(&cases::path(id, "calls"), &call).await?;
                say!("{}", printable(&reply.text))?;
            }
            Self::Replay(replay) => replay.run(client).await?,
            Self::Stats { json } => case_review::stats(client, json).await?,
            Self::Trace { id, json } => {
                let entries: Vec<TraceEntry> = client.all(&cases::path(id, "trace")).await?;
                entries.iter().try_for_each(|entry| if json { json_line(entry) } else { print_entry(entry) })?;
            }
        }
        DONE
    }
}

fn kind(typed: &str) -> Result<FaultKind, String> {
    let (typed, words) = (typed.trim().to_lowercase(), || FaultKind::ALL.iter().map(|kind| kind.word()));
    let unknown = || format!("that is no kind of fault{}", linesman_core::text::did_you_mean(&typed, words()));
    FaultKind::ALL.iter().copied().find(|kind| kind.word() == typed).ok_or_else(unknown)
}

impl Chosen {
    async fn print(self, client: &Client, whole: bool) -> Exit {
        let Reported { id, output } = self.reported;
        let which = self.question.map(|number| format!("?question={number}")).unwrap_or_default();
        ReportOutput { full: output.full || whole, ..output }
            .print(&client.get(&(cases::path(id, "report") + &which)).await?)
    }
}

impl Replied {
    async fn send(self, client: &Client, part: &str) -> Exit {
        let reply = Reply { text: self.text, devices: selectors(&self.devices) };
        client.post::<CaseSummary>(&cases::path(self.id, part), &reply).await?;
        self.output.follow(client, self.id).await
    }
}

async fn brief(client: &Client, id: CaseId, json: bool) -> Result<()> {
    let briefing: Briefing = client.get(&cases::path(id, "briefing")).await?;
    if json {
        return json_line(&briefing);
    }
    say!("{id}\n\n{}\nCall a tool with: linesman case call {id} TOOL JSON", printable(&briefing.instructions))?;
    briefing.tools.iter().try_for_each(|OfferedTool { spec, .. }| {
        say!("\n{}\n{}\n{}", paint(STRONG, &spec.name), printable(&spec.description), paint(FAINT, &spec.parameters))
    })
}

fn list(cases: Vec<CaseSummary>, json: bool) -> Result<()> {
    if json {
        return cases.iter().try_for_each(json_line);
    }
    let row = |case: &CaseSummary| {
        [
            case.id.to_string(),
            case.opened_at.strftime("%Y-%m-%d %H:%M").to_string(),
            case.status.as_str().to_owned(),
            {
                let (first, latest) = (case.earlier.first(), case.verdict.map_or("", |verdict| verdict.as_str()));
                match case.latest_question.as_ref().map(|_| first.map(|it| it.verdict.as_str())) {
                    Some(Some(first)) => format!("{first}, then: {latest}"),
                    Some(None) => format!("then: {latest}"),
                    None => latest.to_owned(),
                }
            },
            match &case.latest_question {
                Some(latest) => format!("{} (then: {})", shorten(&case.question, 60), shorten(latest, 40)),
                None => shorten(&case.question, 60).into_owned(),
            },
        ]
    };
    table(["CASE", "OPENED (UTC)", "STATUS", "VERDICT", "QUESTION"], cases.iter().map(row))
}

fn print_entry(entry: &TraceEntry) -> Result<()> {
    let listed = |left_out: &[String]| left_out.iter().map(|what| format!("left out: {what}\n")).collect::<String>();
    let (headline, body) = match &entry.event {
        Event::Start { planner, versions } => {
            let (harness, policy) = (versions.harness_digest.short(), versions.policy.short());
            (
                format!("starts {planner}: harness {} ({harness}), policy {policy}", versions.harness),
                versions.tools.join(" "),
            )
        }
        Event::Status { status } => (format!("status {}", status.as_str()), String::new()),
        Event::Scope(joined) => (format!("scope {}: {}", joined.device, joined.why), String::new()),
        Event::Check { check, reason, reused, .. } => {
            let reused = if *reused { ", reused" } else { "" };
            (
                format!("{} {}: {} ({}{reused}): {reason}", check.evidence, check.device, check.command, check.outcome),
                String::new(),
            )
        }
        Event::Pass { pass, why, left_out } => (format!("pass {pass}: {why}"), listed(left_out)),
        Event::Model(call) => {
            let (input, output) = (call.input_tokens, call.output_tokens);
            let cost = if call.cost > 0.0 { format!(", cost {:.4}", call.cost) } else { String::new() };
            let headline =
                format!("model {}: {input} tokens in, {output} out, {} ms{cost}", call.model, call.latency_ms);
            (headline, call.error.clone().unwrap_or_default())
        }
        Event::Tool { name, arguments, result, left_out, .. } => {
            let opening: String = result.lines().take(3).map(|line| format!("{}\n", shorten(line, 160))).collect();
            (format!("{name} {}", shorten(&arguments.to_string(), 300)), opening + &listed(left_out))
        }
        Event::Note { text } => (text.clone(), String::new()),
        Event::FirstReport { report, next } => {
            (format!("first report: {}. {next}", report.verdict.as_str()), String::new())
        }
        Event::Waiting { model, seconds, tokens_written } => (waiting(model, *seconds, *tokens_written), String::new()),
    };
    let when = paint(FAINT, format_args!("{:>4} {}", entry.n, entry.at.strftime("%H:%M:%S")));
    say!("{when} {:<10} {}", entry.actor, one_line(&headline))?;
    body.lines().try_for_each(|line| say!("{:25}{}", "", paint(FAINT, printable(line))))
}
