//! Looking back over stored cases: running one again with no devices, and counting where cases go wrong.

mod decision;
mod recorded;
mod stats;

use std::sync::Arc;

use linesman_core::{CaseId, Network, Redact, Redacted, Report, Request};
use linesman_model::{Models, ToolCall};
use linesman_store::{Entry, Header, RecordKind, Store};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::recorded::Recorded;
pub use self::stats::{Stats, ToolStats, Trouble};
use crate::case::archive::Archive;
use crate::shared::Shared;
use crate::{Asker, CaseError, Cases, Event, Harness, NewCase, Pace, Planner, TraceEntry};

/// What to replay, and what to change.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Replay {
    /// The number in the trace of one model call. Absent: the whole case.
    pub step: Option<u64>,
    /// A bundle, as TOML.
    pub harness: Option<String>,
    /// A model's name in site.toml.
    pub model: Option<String>,
    /// The title of a block of the facts to leave out of that call.
    pub without: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    pub before: Course,
    pub after: Course,
    /// What the replay asked that the case never had.
    pub not_recorded: Vec<String>,
}

/// What a planner did.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Course {
    /// A line for each call or check, then for the verdict and each cause.
    pub lines: Vec<String>,
    pub tokens: u64,
}

impl Cases {
    /// Contacts no device, and changes nothing in the case.
    pub async fn replay(&self, id: CaseId, replay: Replay, requester: &str) -> Result<Comparison, CaseError> {
        let bad_bundle = |why| CaseError::Invalid(format!("the bundle cannot be used: {why}"));
        let harness = replay.harness.as_deref().map(Harness::parse).transpose().map_err(bad_bundle)?;
        let models = match &replay.model {
            Some(name) => self.0.models.only(name).map_err(CaseError::Invalid)?,
            None => self.0.models.clone(),
        };
        if replay.without.is_some() && replay.step.is_none() {
            return Err(CaseError::Invalid("a block can be left out of one step only; name it with --step".into()));
        }
        let (state, trace) = (self.0.archive.load(id)?, self.0.archive.trace(id)?);
        if replay.step.is_none() && state.questions() > 1 {
            let why = "was asked again, so its report is no answer to its first question; replay one step with --step";
            return Err(CaseError::Invalid(format!("{id} {why}")));
        }
        let dir = tempfile::tempdir()
            .map_err(|error| CaseError::Conflict(format!("no temporary folder for the replay: {error}")))?;
        let recorded = Arc::new(Recorded::new(&self.0, &state, Store::open(dir.path())?)?);
        let scratch = self.scratch(&recorded, harness.clone(), models);
        let has_model = !scratch.0.models.for_role(linesman_model::Role::Planner).is_empty();
        let planner = match state.planner {
            _ if state.work.assisted && replay.model.is_none() => None,
            Planner::Playbooks if replay.model.is_none() => Some(Planner::Playbooks),
            _ => has_model.then_some(Planner::Model),
        };
        let (delegate, understanding) = (Some(state.work.delegate), &state.work.round.understanding);
        let new = NewCase {
            propose: Some(false),
            question: state.question.clone(),
            devices: state.devices.clone(),
            planner,
            delegate,
            window: state.work.window,
            plain: state.work.round.plain.clone(),
            flow: Default::default(),
        };
        let asker = Asker {
            name: requester.to_owned(),
            groups: state.work.groups.clone(),
            symptom: understanding.symptom.clone().filter(|_| understanding.is_given),
            raised_at: state.work.round.raised_at,
            pace: Pace::Instant,
        };
        let copy = scratch.open(new, asker).await?;

        let courses = match replay.step {
            Some(step) => decision::replay(&scratch, copy, &state, &trace, (step, &replay)).await,
            None => scratch
                .run(copy, None)
                .await
                .and_then(|report| Ok((course(&trace, &self.report(id)?), course(&scratch.trace(copy)?, &report)))),
        };
        self.record_model_calls(id, &scratch.trace(copy)?, requester).await?;
        let (before, after) = courses?;
        Ok(Comparison { before, after, not_recorded: recorded.missed() })
    }

    /// Cases of their own, in a store that is thrown away, so that no replayed reply can pass as evidence.
    fn scratch(&self, recorded: &Arc<Recorded>, harness: Option<Harness>, models: Models) -> Self {
        let network = recorded.clone();
        Self(
            Arc::new(Shared {
                proposer: None,
                playbooks_propose: false,
                archive: Archive(recorded.store.clone()),
                budgets: self.0.budgets.clone(),
                settings: self.0.settings.clone(),
                groups: self.0.groups.clone(),
                watchers: Default::default(),
                harness: harness.map_or_else(|| self.0.harness.clone(), Arc::new),
                policy: self.0.policy,
                models,
                today: self.0.today.clone(),
                network: Box::new(move || network.clone() as Arc<dyn Network>),
                redact: Redact::new(str::to_owned),
            }),
            Arc::default(),
        )
    }

    /// What left the box is on the site's record, though it belongs to no case.
    async fn record_model_calls(&self, id: CaseId, trace: &[TraceEntry], requester: &str) -> Result<(), CaseError> {
        let request =
            Request { requester: requester.to_owned(), reason: format!("a replay of {id}"), ..Request::default() };
        for entry in trace {
            if let Event::Model(call) = &entry.event {
                let text = serde_json::to_string(&crate::ModelCall { evidence: None, ..(**call).clone() })?;
                self.0
                    .archive
                    .0
                    .append_one(Entry::of_text(
                        Header::now(RecordKind::ModelCall, "model", &request),
                        Redacted::composed(text),
                    ))
                    .await?;
            }
        }
        self.0.today.save(&self.0.archive).await
    }
}

fn course(trace: &[TraceEntry], report: &Report) -> Course {
    // Playbooks ask devices at once, so the order of their checks means nothing.
    let mut checks: Vec<String> = (trace.iter().filter(|entry| entry.actor == "playbooks"))
        .filter_map(|entry| match &entry.event {
            Event::Check { check, .. } => Some(format!("check {}: {}", check.device, check.command)),
            _ => None,
        })
        .collect();
    checks.sort();
    let calls = trace.iter().filter_map(|entry| match &entry.event {
        Event::Tool { name, arguments, .. } => {
            Some(call_line(&ToolCall { id: String::new(), name: name.clone(), arguments: arguments.to_string() }))
        }
        _ => None,
    });
    let causes = report.causes.iter().map(|it| format!("cause {}: {}, {}", it.device, it.kind, it.confidence.as_str()));
    let verdict = format!("verdict {}, by {}", report.verdict.as_str(), report.planner);
    let tokens = report.usage.input_tokens.saturating_add(report.usage.output_tokens);
    Course { lines: calls.chain(checks).chain([verdict]).chain(causes).collect(), tokens }
}

/// Without what differs between any two runs: evidence ids, and the wording of a reason.
fn call_line(call: &ToolCall) -> String {
    let Ok(mut arguments) = call.parsed_arguments() else { return format!("{} {}", call.name, call.arguments) };
    arguments.retain(|name, _| name != "reason" && name != "evidence");
    format!("{} {}", call.name, serde_json::Value::Object(arguments))
}
