//! The limits on connections, logins and commands: for the site, each group, each jump host and each device.
//!
//! Turns are always taken from the narrowest limit to the widest, so that two waiters cannot block each other.

mod fair;
mod rate;
mod usage;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use linesman_core::Device;
use linesman_site::config::SharedLimits;
use linesman_site::{DeviceSettings, Site};

pub use self::fair::{Flow, Slot, Slots};
use self::rate::Rate;
pub use self::rate::{Pass, spend};
pub use self::usage::{LimitUse, Load};

pub struct Limits {
    site: Arc<Site>,
    logins_at_once: Slots,
    /// By a name such as `group:core`.
    scopes: Mutex<HashMap<String, Arc<Scope>>>,
    /// What the last owner left resting, by the name of the rate.
    inherited: BTreeMap<String, Vec<Timestamp>>,
}

struct Scope {
    sessions: Option<Slots>,
    logins: Option<Rate>,
    commands: Option<Rate>,
}

/// All the limits that hold for one host, narrowest first.
pub struct Applying {
    scopes: Vec<Arc<Scope>>,
    logins_at_once: Slots,
}

impl Limits {
    pub fn new(site: Arc<Site>) -> Self {
        // The file only keeps two owners from each spending a burst in one second, so a missing one is no error.
        let inherited = std::fs::read(pace_file(&site)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let logins_at_once = Slots::new(site.config.limits.logins_at_once);
        Self { site, logins_at_once, scopes: Mutex::default(), inherited: inherited.unwrap_or_default() }
    }

    pub fn of_device(&self, device: &Device, settings: &DeviceSettings) -> Applying {
        // Rows for the contexts of one box press on the same box.
        let name = match device.context {
            Some(_) => format!("{}:{}:{}", settings.jump.as_deref().unwrap_or_default(), device.host, device.port),
            None => device.name.clone(),
        };
        let config = &self.site.config;
        let own = SharedLimits {
            sessions: Some(settings.limits.sessions),
            logins_per_second: None,
            commands_per_second: Some(settings.limits.commands_per_second),
        };
        let groups = config.groups.iter().filter(|group| settings.groups.contains(&group.name));
        let groups = groups.map(|group| self.scope(format!("group:{}", group.name), group.shared_limits()));
        let jumps = settings.jump.iter().flat_map(|last| config.jump_chain(last).into_iter().rev());
        let jumps = jumps.map(|(name, jump)| self.scope(format!("jump:{name}"), jump.shared_limits()));
        self.applying([self.scope(format!("device:{name}"), own)].into_iter().chain(groups).chain(jumps))
    }

    /// For logging in to a jump host itself.
    pub fn of_site(&self) -> Applying {
        self.applying([].into_iter())
    }

    /// Tells the next owner what was spent lately.
    pub fn hand_over(&self) {
        let now = Timestamp::now();
        let mut resting = self.inherited.clone();
        resting.retain(|_, times| times.last().is_some_and(|last| *last > now));
        for (name, scope) in self.scopes.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            for (kind, rate) in [("logins", &scope.logins), ("commands", &scope.commands)] {
                let left = rate.iter().flat_map(Rate::rests_left);
                let times: Vec<_> = left.filter_map(|left| now.checked_add(left).ok()).collect();
                if !times.is_empty() {
                    resting.insert(format!("{name} {kind}"), times);
                }
            }
        }
        if resting == self.inherited {
            return;
        }
        let written = serde_json::to_vec(&resting).map_err(Into::into);
        if let Err(error) = written.and_then(|bytes| std::fs::write(pace_file(&self.site), bytes)) {
            tracing::debug!(%error, "the recent pace was not saved");
        }
    }

    fn applying(&self, narrower: impl Iterator<Item = Arc<Scope>>) -> Applying {
        let limits = &self.site.config.limits;
        let whole = SharedLimits {
            sessions: Some(limits.sessions),
            logins_per_second: Some(limits.logins_per_second),
            commands_per_second: Some(limits.commands_per_second),
        };
        let scopes = narrower.chain([self.scope("site".to_owned(), whole)]).collect();
        Applying { scopes, logins_at_once: self.logins_at_once.clone() }
    }

    fn scope(&self, name: String, limits: SharedLimits) -> Arc<Scope> {
        let mut scopes = self.scopes.lock().unwrap_or_else(PoisonError::into_inner);
        let new = |name: &String| {
            Arc::new(Scope {
                sessions: limits.sessions.map(Slots::new),
                logins: limits.logins_per_second.map(|limit| self.rate(&format!("{name} logins"), limit)),
                commands: limits.commands_per_second.map(|limit| self.rate(&format!("{name} commands"), limit)),
            })
        };
        scopes.entry(name).or_insert_with_key(new).clone()
    }

    fn rate(&self, name: &str, per_second: f64) -> Rate {
        let (rate, now) = (Rate::new(per_second), Timestamp::now());
        let left = self.inherited.get(name).into_iter().flatten().map(|ready_at| ready_at.duration_since(now));
        let left: Vec<Duration> = left.filter(SignedDuration::is_positive).map(SignedDuration::unsigned_abs).collect();
        rate.carry_on_resting(&left);
        rate
    }
}

impl Applying {
    /// Room for one open connection. The first slot is the host's own.
    pub async fn connection(&self, flow: Flow) -> Vec<Slot> {
        let mut taken = Vec::new();
        for slots in self.scopes.iter().filter_map(|scope| scope.sessions.as_ref()) {
            taken.push(slots.take(flow).await);
        }
        taken
    }

    /// The slot is held until the login has ended.
    pub async fn login(&self, flow: Flow) -> (Slot, Vec<Pass>) {
        let at_once = self.logins_at_once.take(flow).await;
        (at_once, self.passes(flow, |scope| scope.logins.as_ref()).await)
    }

    pub async fn command(&self, flow: Flow) -> Vec<Pass> {
        self.passes(flow, |scope| scope.commands.as_ref()).await
    }

    async fn passes(&self, flow: Flow, rate_of: fn(&Scope) -> Option<&Rate>) -> Vec<Pass> {
        let mut passes = Vec::new();
        for scope in &self.scopes {
            if let Some(rate) = rate_of(scope) {
                passes.push(rate.wait(flow).await);
            }
        }
        passes
    }
}

fn pace_file(site: &Site) -> PathBuf {
    site.dir.join("state/pace.json")
}
