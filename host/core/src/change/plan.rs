//! A plan, and the approval that is bound to it. Both are signed as JSON, so fields are only ever added.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Expectation;
use crate::{ChangeId, Device, Digest, Operation};

/// All that follows from a proposal and the state that was read. The same state always gives the same plan.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub change: ChangeId,
    pub device: String,
    /// Where the inventory says that the device is.
    pub address: String,
    #[schemars(with = "String")]
    pub plugin: Digest,
    /// The result, in words.
    pub expected: String,
    pub radius: Radius,
    /// What it affects, and why it has that radius.
    pub scope: String,
    pub management: Management,
    /// The facts that it rests on.
    pub state: Vec<String>,
    /// They hold now, and again after a rollback.
    pub pre_checks: Vec<Expectation>,
    /// They show that the device took the change.
    pub effect: Vec<Expectation>,
    /// They show that the change does its work.
    pub post_checks: Vec<Expectation>,
    /// Post-checks that must fail beforehand.
    pub symptom: Vec<Expectation>,
    pub saving: Saving,
    pub edit: Edit,
    pub scripts: Vec<Script>,
}

impl Plan {
    /// Where a row of the inventory leads. A plan holds only for that.
    pub fn address_of(device: &Device) -> String {
        let context = device.context.as_ref().map(|context| format!(", context {context}")).unwrap_or_default();
        format!("{} port {}{context}", device.host, device.port)
    }

    pub fn digest(&self) -> Digest {
        digest_of(self)
    }

    pub fn state_digest(&self) -> Digest {
        digest_of(&self.state)
    }

    pub fn script(&self, stage: Stage) -> Option<&Script> {
        self.scripts.iter().find(|script| script.stage == stage)
    }
}

fn digest_of(value: &impl Serialize) -> Digest {
    Digest::of(serde_json::to_vec(value).expect("a plan is plain data"))
}

/// How much a mistake could affect.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Radius {
    None,
    Bounded,
    Unbounded,
}

impl fmt::Display for Radius {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::None => "none",
            Self::Bounded => "bounded",
            Self::Unbounded => "unbounded",
        })
    }
}

/// What a change would do to Linesman's own way to the device.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "path", content = "why", rename_all = "kebab-case")]
pub enum Management {
    Clear(String),
    Cut(String),
    Unknown(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Saving {
    /// A restart loses the change.
    No,
    AfterChecks,
    /// The platform keeps whatever is in effect.
    Always,
    /// It changes no configuration.
    Needless,
}

/// The operations that a plan's scripts are made of, with every argument filled in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Edit {
    pub apply: Operation,
    pub undo: Option<Operation>,
    /// Follows either, outside configuration.
    pub afterwards: Option<Operation>,
    /// Present when the device's own timed rollback is used.
    pub timer_minutes: Option<u64>,
    pub save: bool,
}

/// The lines of one session. No script is ever sent twice.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Script {
    pub stage: Stage,
    pub lines: Vec<String>,
    /// Sent in place of the rest, if the device rejects one of `lines[configuring]`.
    pub abandon: Vec<String>,
    pub configuring: std::ops::Range<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    Apply,
    /// Stops the device's timer, and keeps the change.
    Confirm,
    Save,
    /// Has the device's timer roll back now.
    Revert,
    Undo,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Apply => "apply",
            Self::Confirm => "confirm",
            Self::Save => "save",
            Self::Revert => "revert",
            Self::Undo => "undo",
        })
    }
}

/// One person's consent to one plan, signed with the site's key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    pub change: ChangeId,
    pub device: String,
    #[schemars(with = "String")]
    pub plan: Digest,
    #[schemars(with = "String")]
    pub state: Digest,
    #[schemars(with = "String")]
    pub policy: Digest,
    pub approver: String,
    /// For someone who signed in through a directory: their DN, or their issuer and subject.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub directory_id: Option<String>,
    /// How many approvers the policy demanded.
    pub needed: usize,
    pub approved_at: Timestamp,
    pub expires_at: Timestamp,
    pub signature: String,
}

impl Approval {
    /// What the site's key is asked to sign for.
    pub const PURPOSE: &str = "approval/1";

    /// The text that `signature` covers.
    pub fn statement(&self) -> String {
        let Self { change, device, plan, state, policy, approver, needed, approved_at, expires_at, .. } = self;
        let known_as = self.directory_id.as_ref().map(|id| format!("directory {id:?}\n")).unwrap_or_default();
        format!(
            "change {change}\ndevice {device}\nplan {plan}\nstate {state}\npolicy {policy}\napprover {approver}\n\
             needed {needed}\napproved {approved_at}\nexpires {expires_at}\n{known_as}"
        )
    }

    /// Whether two names, such as `token:ana`, `user:Ana` and `oidc:ana@example.net`, may be one person.
    pub fn same_person(first: &str, second: &str) -> bool {
        let bare = |name: &str| name.split_once(':').map_or(name, |(_, bare)| bare).to_lowercase();
        let (first, second) = (bare(first), bare(second));
        let is_at_a_domain = |long: &str, short: &str| long.split_once('@').is_some_and(|(name, _)| name == short);
        first == second || is_at_a_domain(&first, &second) || is_at_a_domain(&second, &first)
    }
}
