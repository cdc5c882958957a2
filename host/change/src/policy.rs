//! The risk policy: what no site can allow, then the site's rules, then the shipped ones.

use jiff::Timestamp;
use linesman_core::change::{Management, Plan, Radius};
use linesman_core::{Device, Digest};
use linesman_site::Config;
use linesman_site::config::{ChangeRule, Ruling, picks};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    /// `allow`, `hold` or `refuse`.
    #[schemars(with = "String")]
    pub ruling: Ruling,
    pub approvers: usize,
    pub reason: String,
    pub policy: Digest,
    pub role: Option<String>,
    /// The maintenance window that was open for the device.
    pub window: Option<String>,
    pub out_of_band: bool,
}

/// In the order in which they are tried.
pub fn rules_in_force(config: &Config) -> Vec<ChangeRule> {
    #[derive(Deserialize)]
    struct Shipped {
        rules: Vec<ChangeRule>,
    }
    let shipped: Shipped = toml::from_str(include_str!("rules.toml")).expect("a constant that every test loads");
    config.changes.rules.iter().cloned().chain(shipped.rules).collect()
}

pub(crate) fn decide(config: &Config, device: &Device, plan: &Plan) -> Decision {
    let window = config.maintenance_for(device, Timestamp::now()).map(|(window, _)| window.name.clone());
    let (out_of_band, rules) = (picks(&config.changes.out_of_band, device), rules_in_force(config));
    let matches = |rule: &&ChangeRule| {
        (rule.devices.is_empty() || picks(&rule.devices, device))
            && (rule.operations.is_empty() || rule.operations.contains(&plan.edit.apply.name))
            && rule.radius.is_none_or(|radius| radius == plan.radius)
            && rule.in_window.is_none_or(|wanted| wanted == window.is_some())
            && rule.out_of_band.is_none_or(|wanted| wanted == out_of_band)
    };
    let refuse = |why: String| (Ruling::Refuse, 0, why);
    let (ruling, approvers, reason) = match (&plan.management, rules.iter().find(matches)) {
        _ if plan.radius == Radius::Unbounded => refuse(format!("Its effect is unbounded. {}", plan.scope)),
        (Management::Cut(why), _) => refuse(format!("It would cut the management path. {why}")),
        (Management::Unknown(why), _) if !out_of_band => {
            refuse(format!("It might cut the management path, and changes.out_of_band does not name the device. {why}"))
        }
        (_, Some(rule)) => (rule.decision, rule.approvers, format!("{}.", rule.reason.trim_end_matches('.'))),
        (_, None) => refuse("No rule allows it.".to_owned()),
    };
    let policy = Digest::of(serde_json::json!([config.changes, rules]).to_string());
    Decision { ruling, approvers, reason, policy, role: device.role.clone(), window, out_of_band }
}
