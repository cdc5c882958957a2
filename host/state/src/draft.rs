//! Suggested assertions, as the text of assertions.toml.

use linesman_core::assertion::{Demand, Traffic};
use linesman_playbooks::assertions::Suggestions;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const HEADING: &str =
    "# Drafted by `linesman assert suggest` from what worked then. Keep what must hold, and add what must be
# blocked. Sessions, links and health are covered by `linesman assert --audit`.
";

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Draft {
    pub text: String,
    pub assertions: usize,
    /// Pairs of hosts and subnets that there was no room for.
    pub left_out: usize,
    /// The devices that did not give their addresses.
    pub unread: Vec<String>,
}

impl Draft {
    pub(crate) fn of(Suggestions { assertions, left_out, silent }: &Suggestions) -> Self {
        let mut text = HEADING.to_owned();
        for assertion in assertions {
            let (key, fields) = match &assertion.demand {
                Demand::Flow(demand, traffic) => (format!("{demand:?}").to_lowercase(), flow(traffic)),
                Demand::Every(every) => {
                    let among = Vec::from_iter(every.among.iter().map(ToString::to_string));
                    let fields = [
                        ("table", every.table.to_string().into()),
                        ("devices", every.devices.clone().into()),
                        ("where", among.into()),
                    ];
                    (
                        "every".to_owned(),
                        fields.into_iter().chain([("at_least", (every.at_least as i64).into())]).collect(),
                    )
                }
                Demand::Config(_) | Demand::Audit(_) => continue,
            };
            let fields = Vec::from_iter(fields.iter().map(|(name, value)| format!("{name} = {value}")));
            text += &format!(
                "\n[[assert]]\nname = {}\n{key} = {{ {} }}\n",
                toml::Value::from(&*assertion.name),
                fields.join(", ")
            );
        }
        Self { text, assertions: assertions.len(), left_out: *left_out, unread: silent.clone() }
    }
}

fn flow(Traffic { from, to, protocol, port, size, vrf }: &Traffic) -> Vec<(&'static str, toml::Value)> {
    let fields = [
        ("from", Some(from.to_string().into())),
        ("to", Some(to.to_string().into())),
        ("protocol", protocol.map(|it| it.as_str().into())),
        ("port", port.map(|it| i64::from(it).into())),
        ("size", size.map(Into::into)),
        ("vrf", vrf.clone().map(Into::into)),
    ];
    fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
