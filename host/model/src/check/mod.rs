//! Tests whether a model can do Linesman's work, with prompts that hold nothing of the site's.

mod context;

use linesman_core::Redacted;
use serde::Serialize;
use serde_json::json;

use crate::{ChatReply, ChatRequest, ErrorKind, Message, Model, Priority, Stop, ToolCalls, ToolResult, ToolSpec};

/// Enough to think a little, and little enough that a model that rambles ends the check.
const PROBE_TOKENS: usize = 2048;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct CheckResult {
    /// `reach`, `context`, `tools` or `schemas`.
    pub check: &'static str,
    pub status: CheckStatus,
    /// What was seen and, unless it passed, what to change.
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Passed,
    /// Investigations can run, but something is unproven or could be better.
    Warning,
    Failed,
    Skipped,
}

type Verdict = (CheckStatus, String);

impl Model {
    /// Runs each check and reports it as it ends. With `fill`, it also sends a prompt as large as the context allows.
    pub async fn check(&self, fill: bool, mut report: impl FnMut(CheckResult)) {
        let mut report = |check, (status, detail): Verdict| report(CheckResult { check, status, detail });
        let reach = self.check_reach().await;
        let reached = reach.0 != CheckStatus::Failed;
        report("reach", reach);
        let not_reached = || (CheckStatus::Skipped, "the model was not reached".to_owned());
        report("context", if reached { context::check(self, fill).await } else { not_reached() });
        report("tools", if reached { self.check_tools().await } else { not_reached() });
        report("schemas", if reached { self.check_schemas().await } else { not_reached() });
    }

    fn probe(&self, question: &str) -> ChatRequest {
        ChatRequest {
            system: "You help a network engineer. Be brief.".into(),
            messages: vec![Message::User(Redacted::composed(question.into()))],
            max_tokens: Some(self.endpoint().output_tokens().min(PROBE_TOKENS)),
            ..ChatRequest::default()
        }
    }

    async fn check_reach(&self) -> Verdict {
        let request = ChatRequest { max_tokens: Some(16), ..self.probe("Reply with the word ready.") };
        match self.send(&request, Priority::Person).await {
            Err(error) => (CheckStatus::Failed, error.message),
            Ok(reply) if reply.usage.estimated => (
                CheckStatus::Warning,
                "it answered without token counts, so budgets and costs will be estimates".into(),
            ),
            Ok(reply) => (CheckStatus::Passed, format!("answered in {:.1} s", reply.latency.as_secs_f64())),
        }
    }

    async fn check_tools(&self) -> Verdict {
        if self.tool_calls() == ToolCalls::Schema {
            return (CheckStatus::Skipped, r#"not used, since tool_calls is "schema""#.into());
        }
        let failed = |seen: &str| (CheckStatus::Failed, format!(r#"{seen}; or set tool_calls = "schema""#));
        let mut request = self.probe("Use the tool to read the state of interface eth1 on device r1.");
        request.tools = vec![ToolSpec {
            name: "read_interface".into(),
            description: "Reads the state of one interface of one device.".into(),
            parameters: json!({
                "type": "object",
                "properties": {"device": {"type": "string"}, "interface": {"type": "string"}},
                "required": ["device", "interface"],
            }),
        }];
        let reply = match self.send(&request, Priority::Person).await {
            Ok(reply) => reply,
            Err(error) => return (CheckStatus::Failed, error.message),
        };
        let Some(call) = reply.calls.first() else { return failed(why_no_call(&reply)) };
        let arguments = call.parsed_arguments().map(serde_json::Value::Object).unwrap_or_default();
        if call.name != "read_interface" || arguments["device"] != "r1" || arguments["interface"] != "eth1" {
            return failed("it called a tool, but with the wrong name or arguments; choose a more capable model");
        }
        let result = ToolResult { call_id: call.id.clone(), content: "eth1 is down".into(), is_error: false };
        request.messages.extend([reply.message(), Message::ToolResults(vec![result])]);
        match self.send(&request, Priority::Person).await {
            Err(error) => failed(&format!("it called the tool, but the result was refused: {}", error.message)),
            Ok(_) if self.quirks().tools_need_reasoning_off => (
                CheckStatus::Warning,
                r#"on this route it calls tools only with reasoning off; to have both, set provider = "openai""#.into(),
            ),
            Ok(_) => (CheckStatus::Passed, "it called a tool and took the result".into()),
        }
    }

    /// The prompt does not show the schema, so only a server that enforces it can pass.
    async fn check_schemas(&self) -> Verdict {
        let schema = json!({
            "type": "object",
            "properties": {"link_state": {"type": "string", "enum": ["link-up", "link-down"]}},
            "required": ["link_state"],
            "additionalProperties": false,
        });
        let probe = self.probe("The cable of eth1 is unplugged. What is the state of its link?");
        let request = ChatRequest { schema: Some(schema), schema_is_explained: true, ..probe };
        let problem = match self.send(&request, Priority::Person).await {
            Ok(reply) => match reply.json().unwrap_or_default()["link_state"].as_str() {
                Some("link-up" | "link-down") => return (CheckStatus::Passed, "the reply kept to a schema".into()),
                _ if reply.stop == Stop::Length => CUT_OFF.into(),
                _ => "the server does not enforce schemas; upgrade it, or choose a model with structured output".into(),
            },
            Err(error) if error.kind == ErrorKind::Misconfigured => format!("a schema was refused: {}", error.message),
            Err(error) => return (CheckStatus::Failed, error.message),
        };
        match self.tool_calls() {
            ToolCalls::Schema => (CheckStatus::Failed, problem),
            ToolCalls::Native => {
                (CheckStatus::Warning, format!("{problem}. Planning needs no schema, but classifying does"))
            }
        }
    }
}

const CUT_OFF: &str = "the reply was cut off; raise max_output_tokens, or lower reasoning_effort";

fn why_no_call(reply: &ChatReply) -> &'static str {
    match reply.stop {
        Stop::Length if reply.text.trim().is_empty() => CUT_OFF,
        _ if reply.text.contains("read_interface") => {
            "it wrote the call as text; give the server the tool-call parser or chat template of this model"
        }
        _ => "it called no tool, so the model or its chat template has no tool calls; choose one that has",
    }
}
