//! The MCP tools for the network's state. Each is one route of the API, and needs no case.

use schemars::{JsonSchema, schema_for};
use serde_json::{Value, json};

use crate::routes::state::{self, Asking, Comparing, NewBaseline};

pub(crate) struct StateTool {
    pub name: &'static str,
    pub description: &'static str,
    pub path: &'static str,
    pub schema: fn() -> Value,
    pub risk: &'static str,
}

pub(crate) const STATE_TOOLS: [StateTool; 5] = [
    StateTool {
        name: "ask_state",
        description: "Reads a table across devices with conditions, finds a host's port or follows a path: now, or `at` a \
                      time or baseline.",
        path: state::ASK,
        schema: schema::<Asking>,
        risk: "reads-devices",
    },
    StateTool {
        name: "take_baseline",
        description: "Stores the devices' tables and configurations under a name.",
        path: state::BASELINES,
        schema: schema::<NewBaseline>,
        risk: "changes-case",
    },
    StateTool {
        name: "compare_baseline",
        description: "Lists the rows that differ between a baseline and the present, or another, and what was not compared.",
        path: state::COMPARE,
        schema: schema::<Comparing>,
        risk: "reads-devices",
    },
    StateTool {
        name: "check_assertions",
        description: "Checks the site's assertions, or the built-in audit. Each is pass, fail or unknown, with evidence.",
        path: state::CHECK,
        schema: schema::<linesman_state::Checking>,
        risk: "reads-devices",
    },
    StateTool {
        name: "suggest_assertions",
        description: "Drafts the text of assertions.toml from the flows that work now. It writes no file.",
        path: state::SUGGEST,
        schema: || json!({"type": "object", "properties": {}, "additionalProperties": false}),
        risk: "reads-devices",
    },
];

fn schema<T: JsonSchema>() -> Value {
    schema_for!(T).to_value()
}
