//! What happened in a case, step by step. The JSON is stored and public: it only ever grows.

use jiff::Timestamp;
use linesman_core::report::{CaseStatus, CheckSummary, ScopeEntry};
use linesman_core::{CaseId, Digest, EvidenceId, Operation, Report};
use linesman_model::{Message, ToolCall, ToolSpec};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TraceEntry {
    pub case: CaseId,
    /// Counted from one.
    pub n: u64,
    pub at: Timestamp,
    /// `host`, `playbooks`, `planner`, `lead`, `worker-N`, `classifier` or `outside`.
    pub actor: String,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event {
    /// A planner starts or resumes.
    Start {
        planner: String,
        versions: Versions,
    },
    Status {
        status: CaseStatus,
    },
    Scope(ScopeEntry),
    Check {
        #[serde(flatten)]
        check: CheckSummary,
        reason: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        operation: Option<Operation>,
        /// It was answered from evidence, and nothing was sent.
        reused: bool,
        elapsed_ms: u64,
    },
    /// A model's conversation starts afresh from the facts.
    Pass {
        pass: u64,
        why: String,
        left_out: Vec<String>,
    },
    Model(Box<ModelCall>),
    Tool {
        name: String,
        arguments: Value,
        result: String,
        failed: bool,
        /// Which sort of failure.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        failure: Option<String>,
        /// The terms of a search that matched nothing.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        unmatched: Vec<String>,
        left_out: Vec<String>,
        elapsed_ms: u64,
    },
    Note {
        text: String,
    },
    /// The playbooks have concluded without settling the case. `next` says who goes on.
    FirstReport {
        report: Box<Report>,
        next: String,
    },
    /// A slow call is still under way. Until the model has written something, it is reading the prompt.
    Waiting {
        model: String,
        seconds: u64,
        tokens_written: usize,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Versions {
    pub linesman: String,
    pub harness: String,
    pub harness_digest: Digest,
    /// `run_command@1` and so on.
    pub tools: Vec<String>,
    /// Of the site's command policy. Each check's record also holds the digests of its plugin and its gate.
    pub policy: Digest,
}

/// One request to a model and what came of it. Within a pass a conversation only grows, so each call holds only
/// what it added: its whole prompt is that of the actor's calls since the last one that has a `system`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModelCall {
    pub model: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ToolSpec>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
    pub messages: Vec<Message>,
    /// The body of the reply as the server sent it.
    pub raw: String,
    pub text: String,
    pub calls: Vec<ToolCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cost: f64,
    pub latency_ms: u64,
    /// Its record in the evidence log.
    pub evidence: Option<EvidenceId>,
}
