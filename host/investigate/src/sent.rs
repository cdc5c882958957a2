//! What is sent to open a case or to go on with one, and what is sent back of it. These types are part of the API.

use jiff::Timestamp;
use linesman_core::report::{CaseStatus, Cause};
use linesman_core::{CaseId, ChangeId, FlowFields, Verdict, Window};
use linesman_playbooks::plain::Plain;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::case::stored::Planner;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NewCase {
    /// It may be left out if `from` and `to` are given.
    pub question: String,
    /// These come before what the question says.
    #[serde(flatten)]
    pub flow: FlowFields,
    /// Selectors of the devices to start at.
    pub devices: Vec<String>,
    /// Absent: playbooks, and then the site's model if they do not settle it.
    pub planner: Option<Planner>,
    /// Absent: as the site says.
    pub delegate: Option<bool>,
    /// Whether playbooks propose the fix for a cause. Absent: as the site says.
    pub propose: Option<bool>,
    /// The question in an exact form, which playbooks answer.
    pub plain: Option<Plain>,
    /// The stretch of time that it is about. Absent: what the question says, if anything.
    pub window: Option<Window>,
}

/// An operator's answer, or a further question.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Reply {
    pub text: String,
    /// Selectors of devices that the case may now ask too.
    #[serde(default)]
    pub devices: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CaseSummary {
    pub id: CaseId,
    pub status: CaseStatus,
    pub revision: u64,
    /// Its first question, which is its title.
    pub question: String,
    /// The further question that `verdict` and `causes` answer, if it has had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub latest_question: Option<String>,
    pub planner: Planner,
    pub requester: String,
    /// On every line of the service's log that the case causes.
    #[serde(default)]
    pub trace_id: String,
    /// The devices in its scope.
    #[serde(default)]
    pub scope: Vec<String>,
    /// It may ask only the devices of these groups. With none, it may ask any.
    #[serde(default)]
    pub groups: Vec<String>,
    pub opened_at: Timestamp,
    pub updated_at: Timestamp,
    /// Absent until the case has ended.
    pub verdict: Option<Verdict>,
    #[serde(default)]
    pub causes: Vec<Cause>,
    /// What came of each question before the latest, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<EarlierAnswer>,
    /// The changes that were proposed in answer to the latest question.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<ChangeId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EarlierAnswer {
    pub question: String,
    pub verdict: Verdict,
    pub causes: Vec<Cause>,
}
