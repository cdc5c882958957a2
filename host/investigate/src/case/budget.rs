//! What a case and a day may spend.

use std::time::Duration;

use linesman_core::Halt;
use linesman_core::report::Usage;
use linesman_playbooks::plain::Plain;
use linesman_site::config::Budgets;
use schemars::JsonSchema;
use serde::Serialize;
use tokio::time::Instant;

use super::Case;
use crate::lock::lock;
use crate::shared::Shared;

fn tokens(usage: &Usage) -> u64 {
    usage.input_tokens.saturating_add(usage.output_tokens)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Resource {
    Time,
    Steps,
    Tokens,
    Money,
    Commands,
    Devices,
}

impl Resource {
    const ALL: [Self; 6] = [Self::Time, Self::Steps, Self::Tokens, Self::Money, Self::Commands, Self::Devices];

    /// Its key in site.toml, and its unit.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Time => ("time", "seconds"),
            Self::Steps => ("steps", "model calls"),
            Self::Tokens => ("tokens", "tokens"),
            Self::Money => ("money", "in money"),
            Self::Commands => ("commands", "commands"),
            Self::Devices => ("devices", "devices"),
        }
    }

    fn of(self, usage: &Usage) -> f64 {
        match self {
            Self::Time => usage.time_ms as f64 / 1000.0,
            Self::Steps => usage.model_calls as f64,
            Self::Tokens => tokens(usage) as f64,
            Self::Money => usage.cost,
            Self::Commands => usage.commands as f64,
            Self::Devices => usage.devices as f64,
        }
    }

    /// For a case, and for a day.
    fn limits(self, Budgets { case, day, .. }: &Budgets) -> (Option<f64>, Option<f64>) {
        let count = |limit: usize| limit as f64;
        match self {
            Self::Time => (Some(case.time.as_secs_f64()), day.time.map(|time| time.as_secs_f64())),
            Self::Steps => (Some(count(case.steps)), day.steps.map(count)),
            Self::Tokens => (Some(count(case.tokens)), day.tokens.map(count)),
            Self::Money => (case.money, day.money),
            Self::Commands => (Some(count(case.commands)), day.commands.map(count)),
            Self::Devices => (Some(count(case.devices)), day.devices.map(count)),
        }
    }
}

/// One budget of site.toml, and what this UTC day has spent of it. Time is in seconds.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct BudgetUse {
    pub name: &'static str,
    pub spent_today: f64,
    pub per_day: Option<f64>,
    pub per_case: Option<f64>,
}

impl Shared {
    pub fn budgets_in_use(&self) -> Vec<BudgetUse> {
        let (_, today) = self.today.update(|_| {});
        let of = |resource: Resource| {
            let (per_case, per_day) = resource.limits(&self.budgets);
            BudgetUse { name: resource.names().0, spent_today: resource.of(&today.all), per_day, per_case }
        };
        Resource::ALL.map(of).into()
    }
}

/// One limit, and how much of it is gone.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Gauge {
    pub resource: Resource,
    period: &'static str,
    used: f64,
    limit: f64,
}

impl Gauge {
    pub fn is_nearly_spent(&self) -> bool {
        self.used >= 0.8 * self.limit
    }

    pub fn left(&self) -> f64 {
        (self.limit - self.used).max(0.0)
    }

    pub fn describe_left(&self) -> String {
        let places = if self.resource == Resource::Money { 2 } else { 0 };
        let period = if self.period == "day" { " today" } else { "" };
        format!("{:.places$} {}{period}", self.left(), self.resource.names().1)
    }

    fn describe_spent(&self) -> String {
        let (Self { period, limit, .. }, (key, unit)) = (self, self.resource.names());
        format!("the {period}'s budget of {limit} {unit} is spent (budgets.{period}.{key} in site.toml)")
    }
}

impl Case {
    pub fn spend(&self, change: impl Fn(&mut Usage)) {
        change(&mut self.state().work.usage);
        let is_unattended = self.is_unattended();
        self.shared.today.update(|spent| {
            let before = tokens(&spent.all);
            change(&mut spent.all);
            if is_unattended {
                spent.unattended_tokens = spent.unattended_tokens.saturating_add(tokens(&spent.all) - before);
            }
        });
    }

    /// Whether an alert opened it, and nobody has asked a further question.
    pub fn is_unattended(&self) -> bool {
        let state = self.state();
        state.work.acting.as_ref().unwrap_or(&state.requester) == crate::ALERTS
    }

    /// Why no model may work on it, if so.
    pub fn is_left_to_playbooks(&self) -> Option<String> {
        let (limit, (_, today)) = (self.shared.budgets.unattended.tokens, self.shared.today.update(|_| {}));
        (self.is_unattended() && today.unattended_tokens >= limit as u64)
            .then(|| format!("alerts have spent the day's {limit} tokens (budgets.unattended.tokens in site.toml)"))
    }

    pub(super) fn charge_time(&self) {
        let now = Instant::now();
        let since = std::mem::replace(&mut *lock(&self.charged_to), now);
        let elapsed = u64::try_from((now - since).as_millis()).unwrap_or(u64::MAX);
        self.spend(|usage| usage.time_ms = usage.time_ms.saturating_add(elapsed));
    }

    /// Time in a model's queue is not the case's doing.
    pub fn forgive(&self, waited: Duration) {
        let mut charged_to = lock(&self.charged_to);
        *charged_to = (*charged_to + waited).min(Instant::now());
    }

    pub fn gauges(&self) -> Vec<Gauge> {
        self.charge_time();
        let (_, today) = self.shared.today.update(|_| {});
        let state = self.state();
        let gauges = |resource: Resource| {
            let (of_case, of_day) = resource.limits(&self.shared.budgets);
            let used = resource.of(&state.work.usage) - resource.of(&state.work.round.usage_before);
            // The operator chose each device that is collected from.
            let is_chosen = matches!(state.work.round.plain, Some(Plain::Collect { .. }))
                && matches!(resource, Resource::Devices | Resource::Commands);
            let of_case = of_case.filter(|_| !is_chosen).map(|limit| Gauge { resource, period: "case", used, limit });
            of_case.into_iter().chain(of_day.map(|limit| Gauge {
                resource,
                period: "day",
                used: resource.of(&today.all),
                limit,
            }))
        };
        Resource::ALL.into_iter().flat_map(gauges).collect()
    }

    /// No deadline within a case is later than this.
    pub fn time_left(&self) -> Duration {
        let left = self.gauges().into_iter().filter(|gauge| gauge.resource == Resource::Time).map(|gauge| gauge.left());
        Duration::try_from_secs_f64(left.fold(f64::MAX, f64::min)).unwrap_or(Duration::MAX)
    }

    /// Stops the case if any of these is spent.
    pub fn afford(&self, resources: &[Resource]) -> Result<(), Halt> {
        let spent = self.gauges().into_iter().find(|gauge| resources.contains(&gauge.resource) && gauge.left() <= 0.0);
        match spent {
            Some(gauge) => Err(self.stop(gauge.describe_spent())),
            None => Ok(()),
        }
    }

    /// From here on the planner gets no further turn, and the host writes the report.
    pub fn stop(&self, why: String) -> Halt {
        self.state().work.round.stopped.get_or_insert_with(|| why.clone());
        Halt::Stopped(why)
    }
}
