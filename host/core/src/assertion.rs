//! What must hold of the network, and whether it does. docs/how-to/assertions.md gives the file's form.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::symptom::{Place, Protocol, Symptom};
use crate::table::Condition;
use crate::{EvidenceId, Operation};

#[derive(Debug, Clone, PartialEq)]
pub struct Assertion {
    pub name: String,
    pub demand: Demand,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Demand {
    Flow(FlowDemand, Traffic),
    Every(Every),
    Config(ConfigLine),
    Audit(Audit),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FlowDemand {
    Reaches,
    Blocked,
    /// As `Reaches`, taking filters and policy rules that cannot be read to let it through.
    Routed,
    Redundant,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Traffic {
    pub from: Place,
    pub to: Place,
    pub protocol: Option<Protocol>,
    pub port: Option<u16>,
    pub size: Option<u32>,
    pub vrf: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Every {
    pub table: Operation,
    /// Selectors. None: every device.
    pub devices: Vec<String>,
    /// Which rows are meant.
    pub among: Vec<Condition>,
    pub holds: Vec<Condition>,
    /// How many such rows there must be, on all the devices together.
    pub at_least: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ConfigLine {
    pub devices: Vec<String>,
    pub words: String,
    pub under: Option<String>,
    pub is_wanted: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Audit {
    Sessions,
    Links,
    Duplicates,
    Errors,
    Routing,
    Health,
}

impl Audit {
    /// The checks that need no file.
    pub fn all() -> Vec<Assertion> {
        let all = [Self::Sessions, Self::Links, Self::Duplicates, Self::Errors, Self::Routing, Self::Health];
        let named =
            |audit: Self| Assertion { name: format!("audit-{audit:?}").to_lowercase(), demand: Demand::Audit(audit) };
        all.map(named).into()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    Pass,
    /// It could not be checked.
    Unknown,
    Fail,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Judgement {
    pub name: String,
    pub result: Standing,
    pub summary: String,
    pub evidence: Vec<EvidenceId>,
    /// The nodes at which it fails, or could not be checked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<String>,
    /// What an investigation of a failure starts from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symptom: Option<Symptom>,
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pass => "pass",
            Self::Unknown => "unknown",
            Self::Fail => "fail",
        })
    }
}

impl fmt::Display for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {}", self.from, self.to)?;
        self.protocol.iter().try_for_each(|protocol| write!(f, ", {}", protocol.as_str()))?;
        self.port.iter().try_for_each(|port| write!(f, " {port}"))?;
        self.size.iter().try_for_each(|size| write!(f, ", {size} bytes"))?;
        self.vrf.iter().try_for_each(|vrf| write!(f, ", in VRF {vrf}"))
    }
}

/// What the forwarding model says that a change would do.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Prediction {
    /// What it would mend or break, and what cannot be told.
    pub effects: Vec<Effect>,
    /// How many flows and assertions would stay as they are.
    pub unchanged: usize,
    /// What the prediction leaves out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Effect {
    pub name: String,
    pub about: About,
    pub before: Standing,
    pub after: Standing,
    /// Only some of the flow would fail: one of its equal-cost paths, or the connections that have not learned of a narrow link.
    #[serde(default)]
    pub in_part: bool,
    pub summary: String,
    pub evidence: Vec<EvidenceId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum About {
    /// One of assertions.toml.
    Assertion,
    /// Traffic between two known hosts or subnets.
    Flow,
    /// The way by which Linesman reaches a device.
    Management,
}

impl Effect {
    /// `breaks`, `mends` or `unknown`.
    pub fn verb(&self) -> &'static str {
        match self.after {
            Standing::Fail => "breaks",
            Standing::Pass => "mends",
            Standing::Unknown => "unknown",
        }
    }
}

impl Prediction {
    /// The names of the assertions that an approver must acknowledge.
    pub fn broken_assertions(&self) -> Vec<&str> {
        let broken = self.effects.iter().filter(|it| it.about == About::Assertion && it.after == Standing::Fail);
        broken.map(|it| it.name.as_str()).collect()
    }

    pub fn in_brief(&self) -> String {
        let count = |after| self.effects.iter().filter(|it| it.after == after).count();
        let [breaks, mends, unknown] = [Standing::Fail, Standing::Pass, Standing::Unknown].map(count);
        match self.effects.len() + self.unchanged {
            0 => "No flow or assertion was followed.".to_owned(),
            all => format!(
                "Of {all} flows and assertions, it breaks {breaks} and mends {mends}; for {unknown} that is unknown."
            ),
        }
    }
}
