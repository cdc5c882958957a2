//! `[changes]`: whether Linesman may write at all, with which account, and the risk policy.

use std::time::Duration;

use ipnet::IpNet;
use linesman_core::change::{Kind, Radius};
use serde::{Deserialize, Serialize};

use super::{Config, DEFAULT, Mistake, unknown_name, values};

/// Logging in again and confirming take time too.
const TIME_TO_CONFIRM: Duration = Duration::from_secs(60);
/// The longest that every platform's timer takes.
const LONGEST_TIMER: Duration = Duration::from_secs(2 * 3600);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Changes {
    pub enabled: bool,
    /// A key of `credentials` that nothing reads with.
    pub credential: Option<String>,
    /// The site has one operator, who may approve their own proposals.
    pub one_operator: bool,
    pub playbooks_propose: bool,
    #[serde(deserialize_with = "values::duration")]
    pub approval_lasts: Duration,
    /// How long the post-checks have to come true.
    #[serde(deserialize_with = "values::duration")]
    pub settle: Duration,
    #[serde(deserialize_with = "values::duration")]
    pub rollback_timer: Duration,
    #[serde(deserialize_with = "values::count")]
    pub per_hour: usize,
    #[serde(deserialize_with = "values::count")]
    pub per_hour_per_device: usize,
    /// Selectors of the devices that have a console or another way in.
    #[serde(deserialize_with = "values::lines")]
    pub out_of_band: Vec<String>,
    /// Addresses that devices are managed from, as the devices see them. Absent: this box's own, or the jump host's.
    #[serde(deserialize_with = "values::lines")]
    pub managed_from: Vec<String>,
    /// The first that matches decides. The shipped rules follow these.
    pub rules: Vec<ChangeRule>,
}

impl Default for Changes {
    fn default() -> Self {
        Self {
            enabled: false,
            credential: None,
            one_operator: false,
            playbooks_propose: true,
            approval_lasts: Duration::from_secs(3600),
            settle: Duration::from_secs(90),
            rollback_timer: Duration::from_secs(300),
            per_hour: 20,
            per_hour_per_device: 4,
            out_of_band: Vec::new(),
            managed_from: Vec::new(),
            rules: Vec::new(),
        }
    }
}

/// A condition that is absent matches every change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChangeRule {
    /// Selectors, such as `role:core`.
    #[serde(default, deserialize_with = "values::lines")]
    pub devices: Vec<String>,
    #[serde(default, deserialize_with = "values::lines")]
    pub operations: Vec<String>,
    pub radius: Option<Radius>,
    /// Whether a maintenance window is open for the device.
    pub in_window: Option<bool>,
    pub out_of_band: Option<bool>,
    #[serde(default)]
    pub decision: Ruling,
    #[serde(default = "one", deserialize_with = "values::count")]
    pub approvers: usize,
    #[serde(deserialize_with = "values::line")]
    pub reason: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ruling {
    #[default]
    Allow,
    /// It may be approved, but is not applied while the rule matches.
    Hold,
    Refuse,
}

fn one() -> usize {
    1
}

pub(super) fn settle(config: &mut Config) -> Result<(), Mistake> {
    let wrong = |key: &str, message: &str| Err(Mistake::new(&["changes", key], message));
    let changes = &config.changes;
    match changes.credential.as_deref() {
        None if changes.enabled => {
            return wrong(
                "enabled",
                "changes need an account of their own; add `credential`, naming a [credentials.NAME]",
            );
        }
        None => {}
        Some(name) if !config.credentials.contains_key(name) => {
            return wrong("credential", &unknown_name("credential", name, config.credentials.keys()));
        }
        Some(name)
            if name == DEFAULT || config.groups.iter().any(|group| group.credential.as_deref() == Some(name)) =>
        {
            return wrong("credential", "investigations log in with this one; give changes a credential of their own");
        }
        Some(_) => {}
    }
    if changes.rollback_timer < changes.settle + TIME_TO_CONFIRM || changes.rollback_timer > LONGEST_TIMER {
        return wrong("rollback_timer", "must be at least a minute longer than `settle`, and two hours at most");
    }
    let is_place = |text: &&String| text.parse::<IpNet>().is_ok() || text.parse::<std::net::IpAddr>().is_ok();
    if let Some(text) = changes.managed_from.iter().find(|text| !is_place(text)) {
        return wrong("managed_from", &format!("{text:?} is neither an address nor a prefix"));
    }
    for (index, rule) in config.changes.rules.iter_mut().enumerate() {
        let wrong = |key: &str, message: &str| Mistake::new(&["changes", "rules", &index.to_string(), key], message);
        for operation in &mut rule.operations {
            *operation = Kind::named(operation).map_err(|why| wrong("operations", &why))?.name().to_owned();
        }
        if rule.approvers > 2 {
            return Err(wrong("approvers", "must be 1 or 2"));
        }
        if rule.radius == Some(Radius::Unbounded) {
            return Err(wrong("radius", "unbounded changes are always refused, so no rule applies to them"));
        }
    }
    Ok(())
}
