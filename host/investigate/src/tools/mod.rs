//! The tools, and the one way in which any planner calls them.

mod answer;
mod arguments;
mod call;
mod change;
mod delegate;
mod devices;
mod evidence;
mod query;
mod reasoning;
mod registry;
mod seat;
mod sweeps;
mod verdict;

use std::time::Duration;

use jiff::Timestamp;
use linesman_core::Digest;
use linesman_core::change::Kind;
use linesman_core::text::{did_you_mean, shorten};
use linesman_model::ToolSpec;
use linesman_playbooks::SWEEPS;
use linesman_site::config::Investigation;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::Instant;

use self::answer::{Answer, Refusal, Said};
use self::arguments::Arguments;
use self::call::Call;
pub(crate) use self::registry::PROPOSE_CHANGE;
use self::registry::{RUN_PLAYBOOKS, Risk, TOOLS, Tool};
pub(crate) use self::seat::{Part, Seat};
use crate::case::Case;
use crate::case::checks::age;
use crate::harness::ToolText;
use crate::lock::lock;
use crate::{CaseError, Event, Harness};

/// Lets a check that meets the case's deadline be recorded as a timeout before its call is dropped.
const GRACE: Duration = Duration::from_secs(5);

/// What a planner gets back.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolReply {
    pub text: String,
    pub failed: bool,
}

/// A tool as it is offered.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OfferedTool {
    #[serde(flatten)]
    pub spec: ToolSpec,
    pub version: u32,
    /// `reads-case`, `changes-case`, `reads-devices` or `proposes-change`.
    pub risk: String,
}

pub(crate) fn named(name: &str) -> Option<&'static Tool> {
    TOOLS.iter().find(|tool| tool.name == name)
}

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    TOOLS.iter().map(|tool| tool.name)
}

fn available(settings: &Investigation, seat: &Seat) -> impl Iterator<Item = &'static Tool> {
    TOOLS.iter().filter(|tool| {
        tool.parts.contains(&seat.part)
            // The site's own model either follows the playbooks, or was asked to do without them.
            && (tool.name != RUN_PLAYBOOKS || seat.is_outside())
            && (tool.in_small_context || (tool.name == "query" && settings.has_sources) || !seat.window.is_small())
            && !settings.disabled_tools.iter().any(|name| name == tool.name)
    })
}

pub(crate) fn offer(harness: &Harness, settings: &Investigation, seat: &Seat) -> Vec<OfferedTool> {
    let offered = |tool: &Tool| {
        let text = text_of(harness, tool);
        let parameters = arguments::schema(tool.parameters, &text, seat.window.is_small());
        let risk = match tool.risk {
            Risk::ReadsCase => "reads-case",
            Risk::ChangesCase => "changes-case",
            Risk::ReadsDevices => "reads-devices",
            Risk::ProposesChange => "proposes-change",
        };
        let spec = ToolSpec { name: tool.name.to_owned(), description: text.description, parameters };
        OfferedTool { spec, version: tool.version, risk: risk.to_owned() }
    };
    available(settings, seat).map(offered).collect()
}

/// The tools in words, for a model that is not sent their schemas.
pub(crate) fn manual(case: &Case, seat: &Seat) -> String {
    let entry = |tool: &Tool| {
        let text = text_of(&case.harness, tool);
        let signature = arguments::signature(tool.parameters, Some(&text), seat.window.is_small());
        format!("\n{} {signature}\n  {}", tool.name, text.description)
    };
    available(&case.shared.settings, seat).map(entry).collect()
}

fn text_of(harness: &Harness, tool: &Tool) -> ToolText {
    let mut text = harness.tools.get(tool.name).cloned().unwrap_or_default();
    if tool.name == "sweep" {
        text.description.extend(SWEEPS.iter().map(|sweep| format!("\n{}: {}", sweep.name, sweep.description)));
    }
    if tool.name == PROPOSE_CHANGE {
        text.description.extend(Kind::ALL.map(|kind| format!("\n{} {}", kind.name(), kind.signature())));
    }
    text
}

/// Runs one call as a planner wrote it. Its effects are durable before its result is returned.
pub(crate) async fn call(
    case: &Case,
    seat: &Seat,
    name: &str,
    written: &str,
    room: usize,
) -> Result<ToolReply, CaseError> {
    let began = Instant::now();
    let parsed = serde_json::from_str::<Value>(if written.trim().is_empty() { "{}" } else { written });
    let extent = || {
        let state = case.state();
        (state.checks.len(), state.work.findings_made)
    };
    let before = extent();
    let mut said = match attempt(case, seat, name, &parsed, room).await {
        Ok(said) => said,
        Err(Refusal::Told(sort, why)) => {
            Said { text: format!("error: {why}"), failure: Some(sort.into()), ..Said::default() }
        }
        Err(Refusal::Broken(error)) => return Err(error),
    };
    if extent() == before {
        watch_for_runaway(case);
    }
    let name = shorten(name, 64).into_owned();
    if let Some(sort) = &said.failure {
        let count = count_failure(case, format!("{} {} {sort}", seat.name, named(&name).map_or("", |tool| tool.name)));
        if count >= 3 {
            said.text +=
                &format!("\nThis is failure {count} of its sort ({sort}). Do something else, or report it as a gap.");
        }
    }
    if !is_over(case, seat) && case.gauges().iter().any(|gauge| gauge.is_nearly_spent()) {
        said.text += &format!("\n{}", case.harness.prompts.finish_now);
    }
    let reply = ToolReply { text: said.text, failed: said.failure.is_some() };
    let event = Event::Tool {
        name,
        arguments: parsed.unwrap_or_else(|_| written.into()),
        result: reply.text.clone(),
        failed: reply.failed,
        failure: said.failure,
        unmatched: said.unmatched,
        left_out: said.left_out,
        elapsed_ms: began.elapsed().as_millis().try_into().unwrap_or(u64::MAX),
    };
    tokio::try_join!(case.save(), case.trace(&seat.name, event))?;
    Ok(reply)
}

/// Whether this seat's planner gets no further turn.
pub(crate) fn is_over(case: &Case, seat: &Seat) -> bool {
    let finished = lock(&seat.work).summary.is_some();
    let work = &case.state().work;
    finished || work.round.conclusion.is_some() || work.round.stopped.is_some() || work.awaiting.is_some()
}

async fn attempt(case: &Case, seat: &Seat, name: &str, parsed: &serde_json::Result<Value>, room: usize) -> Answer {
    let available: Vec<&Tool> = available(&case.shared.settings, seat).collect();
    let Some(tool) = available.iter().find(|tool| tool.name == name) else {
        let names: Vec<&str> = available.iter().map(|tool| tool.name).collect();
        let why = format!("you have no tool {:?}. The tools are {}", shorten(name, 64), names.join(", "));
        return Err(Refusal::Told("unknown tool", why + &did_you_mean(name, names)));
    };
    let checked = parsed.as_ref().map_err(|error| format!("the arguments are not valid JSON: {error}"));
    let arguments = checked.and_then(|given| Arguments::check(tool.parameters, given)).map_err(|why| {
        let signature = arguments::signature(tool.parameters, None, seat.window.is_small());
        Refusal::Told("bad arguments", format!("{why}. Nothing was done. {name} takes {signature}"))
    })?;
    let identity = format!("{} {name} {}", seat.name, Digest::of(arguments.identity()).short());
    let failed = case.state().work.round.failures.get(&identity).copied().unwrap_or(0);
    if tool.attempts.is_some_and(|attempts| failed >= attempts) {
        return Err(Refusal::Told(
            "repeat",
            format!("this very call has failed {failed} times, and was not run again"),
        ));
    }
    let deadline = tool.timeout.min(case.time_left().saturating_add(GRACE));
    let call = Call { case, seat, arguments, room };
    let late = |_| Err(Refusal::Told("timeout", format!("{name} did not finish in {} s", deadline.as_secs())));
    let answer = tokio::time::timeout(deadline, (tool.run)(&call)).await.unwrap_or_else(late);
    if tool.attempts.is_some() && !answer.as_ref().is_ok_and(|said| said.failure.is_none()) {
        count_failure(case, identity);
    }
    answer
}

fn count_failure(case: &Case, key: String) -> u32 {
    let mut state = case.state();
    let count = state.work.round.failures.entry(key).or_default();
    *count += 1;
    *count
}

fn watch_for_runaway(case: &Case) {
    let count = {
        let idle = &mut case.state().work.round.idle_calls;
        idle.retain(|&at| age(at) < Duration::from_secs(60));
        idle.push(Timestamp::now());
        idle.len()
    };
    if count >= case.shared.settings.runaway_calls {
        case.stop(format!("it made {count} calls that added nothing within a minute"));
    }
}
