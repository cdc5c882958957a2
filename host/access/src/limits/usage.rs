//! How much of each limit is in use now.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Limits, Rate, Slots};
use crate::lock::locked;

/// The limits of the site, or of a group, jump host or device. One that is absent is not limited there.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LimitUse {
    /// `site`, `group:NAME`, `jump:NAME` or `device:NAME`.
    pub scope: String,
    pub sessions: Option<Load>,
    pub logins_per_second: Option<Load>,
    pub commands_per_second: Option<Load>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Load {
    pub limit: f64,
    pub used: f64,
    /// How many wait for a turn.
    pub waiting: usize,
}

impl Limits {
    /// The site first, then its groups and jump hosts, and last the devices that are in use.
    pub fn in_use(&self) -> Vec<LimitUse> {
        let config = &self.site.config;
        self.of_site();
        config.groups.iter().for_each(|group| drop(self.scope(format!("group:{}", group.name), group.shared_limits())));
        config.jumps.iter().for_each(|(name, jump)| drop(self.scope(format!("jump:{name}"), jump.shared_limits())));
        let mut uses: Vec<LimitUse> = (locked(&self.scopes).iter())
            .map(|(name, scope)| LimitUse {
                scope: name.clone(),
                sessions: scope.sessions.as_ref().map(of_slots),
                logins_per_second: scope.logins.as_ref().map(of_rate),
                commands_per_second: scope.commands.as_ref().map(of_rate),
            })
            .collect();
        let is_device = |it: &LimitUse| it.scope.starts_with("device:");
        uses.retain(|it| !is_device(it) || it.sessions.is_some_and(|load| load.used > 0.0));
        uses.sort_by_key(|it| (it.scope != "site", is_device(it), it.scope.clone()));
        uses
    }
}

fn of_slots(slots: &Slots) -> Load {
    let (used, waiting) = slots.load();
    Load { limit: slots.count() as f64, used: used as f64, waiting }
}

fn of_rate(rate: &Rate) -> Load {
    let (used, waiting) = rate.load();
    Load { limit: rate.per_second(), used, waiting }
}
