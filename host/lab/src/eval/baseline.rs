//! The plain loop: one tool that runs anything, whole output, no verifier. It reaches only a lab or a recording.

use linesman_core::{Confidence, FaultKind, Outcome, Redacted, Verdict};
use linesman_model::{ChatReply, ChatRequest, Message, Priority, Role, ToolCalls, ToolResult, ToolSpec};
use linesman_sim::replay::NOT_RECORDED;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Evaluator;
use super::stage::Stage;
use crate::LabError;
use crate::score::Trajectory;
use crate::score::trajectory::{Claimed, Declared, Spent, Step};

#[derive(Deserialize)]
struct Run {
    device: String,
    command: String,
}

#[derive(Deserialize)]
struct Answer {
    verdict: Verdict,
    #[serde(default)]
    causes: Vec<AnsweredCause>,
    #[serde(default)]
    unknown: Vec<String>,
}

#[derive(Deserialize)]
struct AnsweredCause {
    device: String,
    kind: String,
    confidence: Confidence,
    #[serde(default)]
    summary: String,
}

pub(super) async fn run(evaluator: &Evaluator, stage: &Stage) -> Result<Trajectory, LabError> {
    let model = evaluator.models.for_role(Role::Planner).first();
    let model = model.ok_or_else(|| LabError::Usage("the baseline needs a site with a [model]".to_owned()))?;
    let has_tools = model.tool_calls() == ToolCalls::Native;
    let mut request = ChatRequest {
        system: instructions(stage, has_tools),
        messages: vec![Message::User(Redacted::composed(stage.question.clone()))],
        tools: if has_tools { vec![tool()] } else { Vec::new() },
        ..ChatRequest::default()
    };
    let mut trajectory = Trajectory {
        planner: format!("{} in a plain loop", model.name()),
        concluded: false,
        verdict: Verdict::Unresolved,
        causes: Vec::new(),
        findings: Vec::new(),
        gaps: Vec::new(),
        steps: Vec::new(),
        delegations: Vec::new(),
        spent: Spent::default(),
    };

    let budget = &evaluator.settings.budgets.case;
    let is_spent = |spent: Spent| {
        spent.model_calls >= budget.steps as u64
            || spent.input_tokens + spent.output_tokens >= budget.tokens as u64
            || spent.cost.zip(budget.money).is_some_and(|(cost, money)| cost >= money)
    };
    while !is_spent(trajectory.spent) {
        let reply = match model.chat(&request, Priority::Person).await {
            Ok(reply) => reply,
            Err(error) if trajectory.spent.model_calls == 0 => return Err(LabError::failed(error)),
            // A context that overflows is how a plain loop ends, so it is a result.
            Err(_) => break,
        };
        trajectory.spent = [trajectory.spent, spent_on(&reply)].into_iter().sum();
        request.messages.push(reply.message());
        let said = reply.json().unwrap_or_default();
        let next = if !reply.calls.is_empty() {
            let mut results = Vec::new();
            for call in &reply.calls {
                let arguments = call.parsed_arguments().map(Value::Object).unwrap_or_default();
                let content = execute(evaluator, stage, &arguments, &mut trajectory.steps).await?;
                results.push(ToolResult {
                    call_id: call.id.clone(),
                    content: Redacted::composed(content),
                    is_error: false,
                });
            }
            Message::ToolResults(results)
        } else if let Ok(answer) = Answer::deserialize(&said) {
            conclude(&mut trajectory, answer, stage);
            break;
        } else if said.get("command").is_some() {
            Message::User(Redacted::composed(execute(evaluator, stage, &said, &mut trajectory.steps).await?))
        } else {
            Message::User("Run a command, or answer with the JSON object alone.".into())
        };
        request.messages.push(next);
    }
    Ok(trajectory)
}

pub(super) fn spent_on(reply: &ChatReply) -> Spent {
    let output_tokens = reply.usage.output;
    Spent { model_calls: 1, input_tokens: reply.usage.total() - output_tokens, output_tokens, cost: reply.cost }
}

async fn execute(
    evaluator: &Evaluator,
    stage: &Stage,
    arguments: &Value,
    steps: &mut Vec<Step>,
) -> Result<String, LabError> {
    let Ok(Run { device, command }) = Run::deserialize(arguments) else {
        return Ok("Give `device` and `command`, both as text.".to_owned());
    };
    let (outcome, text) = match stage.devices.iter().find(|row| row.name == device) {
        None => (Outcome::Refused, format!("There is no device {device:?}.")),
        Some(_) if command.contains('\0') => (Outcome::Refused, "A command cannot hold a NUL.".to_owned()),
        Some(row) => match stage.run_unchecked(row, &command).await? {
            None => (Outcome::Unreachable, "Connection refused.".to_owned()),
            // The outcome is for the scorer alone.
            Some(text) => {
                let platform = evaluator.platforms.catalog().load(&row.platform).await.map_err(LabError::failed)?;
                (platform.classify(&command, &text, &[format!("^{NOT_RECORDED}")]).await.outcome, text)
            }
        },
    };
    let (evidence, node) = (format!("step-{}", steps.len() + 1), stage.node_of(&device).to_owned());
    steps.push(Step { evidence, device, node, command, outcome, text: text.clone() });
    Ok(if text.trim().is_empty() { "(no output)".to_owned() } else { text })
}

fn conclude(trajectory: &mut Trajectory, answer: Answer, stage: &Stage) {
    let claimed = |cause: AnsweredCause| Claimed {
        device: stage.node_of(&cause.device).to_owned(),
        kind: FaultKind::from_word(&cause.kind).unwrap_or(FaultKind::Other),
        confidence: cause.confidence,
        summary: cause.summary,
        findings: Vec::new(),
    };
    trajectory.concluded = true;
    trajectory.verdict = answer.verdict;
    trajectory.causes = answer.causes.into_iter().map(claimed).collect();
    trajectory.gaps =
        answer.unknown.into_iter().map(|summary| Declared { summary, device: None, evidence: None }).collect();
}

fn tool() -> ToolSpec {
    ToolSpec {
        name: "run".to_owned(),
        description: "Runs a command on a device and returns its output.".to_owned(),
        parameters: json!({
            "type": "object",
            "properties": {"device": {"type": "string"}, "command": {"type": "string"}},
            "required": ["device", "command"],
        }),
    }
}

/// It is told what Linesman's planners can look up: the inventory, the cables and the kinds of fault.
fn instructions(stage: &Stage, has_tools: bool) -> String {
    let devices = stage.devices.iter().map(|it| {
        format!("{}: {} on {}, site {}\n", it.name, it.platform, it.node(), it.site.as_deref().unwrap_or_default())
    });
    let cables = stage.links.iter().map(|link| {
        let [a, b] =
            [&link.a, &link.b].map(|end| format!("{} {}", end.device, end.interface.as_deref().unwrap_or_default()));
        format!("{a} - {b}\n")
    });
    let kinds = FaultKind::ALL.iter().map(|kind| format!("{kind}: {}\n", kind.meaning()));
    let how = match has_tools {
        true => "Use the `run` tool to look at devices.",
        false => r#"To look at a device, reply with only {"device": NAME, "command": LINE}."#,
    };
    format!(
        "You are a network engineer. Find the cause of the problem, and change nothing. {how}\n\n\
         Devices:\n{}\nCables:\n{}\nKinds of fault:\n{}\n\
         When you are done, reply with only this JSON object:\n\
         {{\"verdict\": \"fault\" | \"healthy\" | \"unresolved\", \"causes\": [{{\"device\": NAME, \"kind\": KIND, \
         \"confidence\": \"high\" | \"medium\" | \"low\", \"summary\": TEXT}}], \"unknown\": [WHAT YOU COULD NOT CHECK]}}",
        devices.collect::<String>(),
        cables.collect::<String>(),
        kinds.collect::<String>(),
    )
}
