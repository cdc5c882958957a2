//! Records, as callers write and read them.

use jiff::Timestamp;
use linesman_core::{CaseId, Check, Digest, EvidenceId, Outcome, Redacted, Request, StateKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Origin;

/// A record to append.
#[derive(Debug, Clone)]
pub struct Entry {
    pub header: Header,
    /// The bytes as they arrived, secrets included. Nothing but an audit reads them back.
    pub raw: Vec<u8>,
    /// The redacted text, which is all that parsers, planners and bundles get.
    pub text: Redacted,
}

impl Entry {
    /// A record that has no other form than its text.
    pub fn of_text(header: Header, text: Redacted) -> Self {
        Self { header, raw: Vec::new(), text }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    pub id: EvidenceId,
    #[serde(flatten)]
    pub header: Header,
    /// Empty in listings, and when the body is erased.
    pub text: String,
    /// The body is gone, or its key is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub erased: bool,
}

/// Its JSON is stored and signed as written, so fields may be added but never renamed. It holds no secret. `reason`,
/// `detail` and `notes` are erased with the body.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Header {
    pub kind: RecordKind,
    /// What answered: `ssh`, `model`, or `host` for Linesman's own statements.
    pub source: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    /// As it was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The line that the gate made of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sent: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The command failed, and that leaves nothing unknown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub passed_over: bool,
    /// When Linesman got it.
    pub collected_at: Timestamp,
    /// When it was true, which for a live reply is the same.
    pub observed_at: Timestamp,
    pub state: StateKind,
    /// The reply is a device's configuration, which a site may keep from remote models.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub configuration: bool,
    pub requester: String,
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub case: Option<CaseId>,
    /// The record that announced the command before it was sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub intent: Option<EvidenceId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plugin: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<Digest>,
    /// The records and cases whose text it may repeat, besides its own case.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub derived_from: Vec<Origin>,
    /// For an erasure on request: the first and last record of each run that it took.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub erases: Vec<[EvidenceId; 2]>,
}

impl Header {
    /// A header about the present moment.
    pub fn now(kind: RecordKind, source: &str, request: &Request) -> Self {
        let now = Timestamp::now();
        Self {
            kind,
            source: source.to_owned(),
            device: None,
            command: None,
            sent: None,
            outcome: None,
            detail: None,
            notes: Vec::new(),
            passed_over: false,
            collected_at: now,
            observed_at: now,
            state: StateKind::Current,
            configuration: false,
            requester: request.requester.clone(),
            reason: request.reason.clone(),
            case: request.case,
            intent: None,
            plugin: None,
            policy: None,
            derived_from: Vec::new(),
            erases: Vec::new(),
        }
    }

    /// What its asker is handed of a check or a query. A query about no device stands under its source's name.
    pub fn into_check(self, evidence: EvidenceId, output: String) -> Check {
        let Self { source, device, command, sent, outcome, detail, notes, passed_over, collected_at, .. } = self;
        let (device, outcome) = (device.unwrap_or(source), outcome.unwrap_or(Outcome::Refused));
        let bare = Check::bare(device, command.unwrap_or_default(), outcome, evidence, collected_at);
        Check { output, sent, detail, notes, passed_over, ..bare }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RecordKind {
    /// Commands that are about to be sent.
    Intent,
    /// A command and what came of it, a refusal included.
    Check,
    ModelCall,
    Report,
    /// Something that an operator or the host did, such as pinning a key.
    Event,
    /// A question to another source, and what came of it.
    Query,
    /// A step of a change: its proposal, an approval, a line that was sent, its outcome.
    Change,
    /// What a monitoring system said.
    Alert,
}

impl RecordKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Intent => "intent",
            Self::Check => "check",
            Self::ModelCall => "model-call",
            Self::Report => "report",
            Self::Event => "event",
            Self::Query => "query",
            Self::Change => "change",
            Self::Alert => "alert",
        }
    }
}
