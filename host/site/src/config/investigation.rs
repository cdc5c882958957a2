//! `[investigation]`: how cases are run.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::values;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Investigation {
    /// How many devices may join a case beyond those named and their neighbours, before the operator must agree.
    pub widenings: usize,
    /// How old the evidence for a verdict may be.
    #[serde(deserialize_with = "values::duration")]
    pub fresh_for: Duration,
    /// A lead that has no device tools, with workers that do.
    pub delegate: bool,
    /// Whether the classifier model gives its opinion of `unclear` replies.
    pub judge_unclear: bool,
    /// Whether the classifier model picks the passages that stand for a long reply.
    pub anchors: bool,
    /// Tool calls that add nothing, within one minute, that stop a case.
    #[serde(deserialize_with = "values::count")]
    pub runaway_calls: usize,
    pub disabled_tools: Vec<String>,
    /// Prompts, tool descriptions and playbook settings, in place of the embedded ones.
    pub harness: Option<PathBuf>,
    /// Not a setting: the site's folder of staged and promoted bundles, which come before `harness`.
    #[serde(skip)]
    pub rollout: Option<PathBuf>,
    /// Not a setting: the file in which `model check` keeps what it found.
    #[serde(skip)]
    pub model_checks: Option<PathBuf>,
    /// Not a setting: whether `[sources]` names any.
    #[serde(skip)]
    pub has_sources: bool,
}

impl Default for Investigation {
    fn default() -> Self {
        Self {
            widenings: 40,
            fresh_for: Duration::from_secs(900),
            delegate: false,
            judge_unclear: false,
            anchors: false,
            runaway_calls: 100,
            disabled_tools: Vec::new(),
            harness: None,
            rollout: None,
            model_checks: None,
            has_sources: false,
        }
    }
}
