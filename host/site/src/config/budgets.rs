//! `[budgets]`: what investigations may spend.

use std::time::Duration;

use serde::Deserialize;

use super::values;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budgets {
    pub case: CaseBudget,
    pub day: DayBudget,
    pub unattended: UnattendedBudget,
}

/// For the cases that alerts open in one UTC day. Once it is spent, playbooks plan them.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UnattendedBudget {
    #[serde(deserialize_with = "values::count")]
    pub tokens: usize,
}

impl Default for UnattendedBudget {
    fn default() -> Self {
        Self { tokens: 1_000_000 }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CaseBudget {
    #[serde(deserialize_with = "values::duration")]
    pub time: Duration,
    /// Calls to a model.
    #[serde(deserialize_with = "values::count")]
    pub steps: usize,
    #[serde(deserialize_with = "values::count")]
    pub tokens: usize,
    /// In the currency of the models' prices.
    #[serde(deserialize_with = "values::money")]
    pub money: Option<f64>,
    #[serde(deserialize_with = "values::count")]
    pub commands: usize,
    #[serde(deserialize_with = "values::count")]
    pub devices: usize,
}

impl Default for CaseBudget {
    fn default() -> Self {
        Self { time: Duration::from_secs(900), steps: 40, tokens: 1_000_000, money: None, commands: 2000, devices: 200 }
    }
}

/// For all the cases of one UTC day together. Absent: no limit.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DayBudget {
    #[serde(deserialize_with = "values::duration")]
    pub time: Option<Duration>,
    #[serde(deserialize_with = "values::count")]
    pub steps: Option<usize>,
    #[serde(deserialize_with = "values::count")]
    pub tokens: Option<usize>,
    #[serde(deserialize_with = "values::money")]
    pub money: Option<f64>,
    #[serde(deserialize_with = "values::count")]
    pub commands: Option<usize>,
    #[serde(deserialize_with = "values::count")]
    pub devices: Option<usize>,
}
