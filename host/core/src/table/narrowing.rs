//! An operation's arguments, applied to rows that were read without them.

use ipnet::IpNet;

use super::condition::net;
use super::{Condition, column, schemas_of};
use crate::{Operation, Value};

pub struct Narrowing {
    conditions: Vec<Condition>,
    /// Of a route: the address that it must cover.
    covers: Option<IpNet>,
}

impl Narrowing {
    /// The arguments of a probe or a lookup say what to do, and narrow nothing.
    pub fn of(operation: &Operation) -> Self {
        let name = operation.name.as_str();
        let is_listing = schemas_of(name).first().is_some_and(|it| !it.arguments.contains(&"destination"));
        let has_prefixes = column(name, "prefix").is_some();
        let condition = |(argument, value): (&String, &Value)| {
            let column_name = match (name, argument.as_str()) {
                ("interfaces", "interface") | ("vrfs", "vrf") => "name",
                // A platform that reads one VRF at a time may leave it out of its rows.
                (_, "family" | "vrf") | ("spanning_tree", _) => return None,
                (_, argument) => column(name, argument)?.name,
            };
            Condition::parse(&format!("{column_name}={value}"), name).ok()
        };
        Self {
            conditions: operation.arguments.iter().filter(|_| is_listing).filter_map(condition).collect(),
            covers: operation.arguments.get("address").filter(|_| has_prefixes).and_then(|it| net(&it.to_string())),
        }
    }

    pub fn keeps<'a>(&self, value_of: impl Fn(&str) -> Option<&'a Value> + Copy) -> bool {
        let covers = |address: IpNet| match value_of("prefix") {
            Some(Value::Text(prefix)) => net(prefix).is_none_or(|prefix| prefix.contains(&address)),
            _ => true,
        };
        self.covers.is_none_or(covers) && self.conditions.iter().all(|it| it.truth(value_of) != super::Truth::No)
    }
}
