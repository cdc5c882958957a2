//! assertions.toml, and `[assertions]` in site.toml. docs/how-to/assertions.md gives both.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use linesman_core::assertion::{Assertion, Audit, ConfigLine, Demand, Every, FlowDemand, Traffic};
use linesman_core::flow_fields::{check_packet, family};
use linesman_core::symptom::{Place, Protocol};
use linesman_core::table::{self, Condition};
use linesman_core::{Inventory, Operation};
use serde::Deserialize;

use super::mistake::{Document, Mistake};
use super::values;
use crate::{SiteError, text};

pub const ASSERTIONS_FILE: &str = "assertions.toml";

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Assertions {
    /// Whether the service checks them.
    pub scheduled: bool,
    #[serde(deserialize_with = "values::duration")]
    pub every: Duration,
    /// Whether it runs the built-in audit too.
    pub audit: bool,
}

impl Default for Assertions {
    fn default() -> Self {
        Self { scheduled: true, every: Duration::from_secs(600), audit: false }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    assert: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    reaches: Option<Flow>,
    blocked: Option<Flow>,
    routed: Option<Flow>,
    redundant: Option<Flow>,
    every: Option<Rows>,
    config: Option<Line>,
    audit: Option<Audit>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Flow {
    from: String,
    to: String,
    protocol: Option<String>,
    port: Option<u16>,
    size: Option<u32>,
    vrf: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rows {
    table: String,
    #[serde(default, deserialize_with = "values::lines")]
    devices: Vec<String>,
    #[serde(default, rename = "where", deserialize_with = "values::lines")]
    among: Vec<String>,
    #[serde(default, deserialize_with = "values::lines")]
    holds: Vec<String>,
    at_least: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    #[serde(default, deserialize_with = "values::lines")]
    devices: Vec<String>,
    has: Option<String>,
    lacks: Option<String>,
    under: Option<String>,
}

/// A key within one demand, and what is wrong with it.
type Wrong = (&'static str, String);

/// None if the site has no such file.
pub fn load_assertions(dir: &Path, inventory: &Inventory) -> Result<Option<Vec<Assertion>>, SiteError> {
    let file = dir.join(ASSERTIONS_FILE);
    if file.symlink_metadata().is_err() {
        return Ok(None);
    }
    parse_assertions(&file, &text::read_site_file(&file)?, inventory).map(Some)
}

pub fn parse_assertions(file: &Path, text: &str, inventory: &Inventory) -> Result<Vec<Assertion>, SiteError> {
    let (document, mut names) = (Document::parse(file, text)?.naming_words(), HashSet::new());
    let assertion = |(index, entry): (usize, Entry)| {
        let wrong = |keys: &[&str], message: String| {
            document.locate(Mistake::new(&[&["assert", &index.to_string()], keys].concat(), message))
        };
        let name = entry.name.trim().to_owned();
        if name.is_empty() || name.len() > 100 || name.contains(char::is_control) || name == "suggest" {
            return Err(wrong(&["name"], "must be one line of up to 100 characters, and not \"suggest\"".into()));
        } else if !names.insert(name.to_lowercase()) {
            return Err(wrong(&["name"], format!("an earlier assertion is named {name:?} too")));
        }
        let flow = |demand, flow: Option<Flow>| Some(flow?.traffic(inventory).map(|it| Demand::Flow(demand, it)));
        let given = [
            ("reaches", flow(FlowDemand::Reaches, entry.reaches)),
            ("blocked", flow(FlowDemand::Blocked, entry.blocked)),
            ("routed", flow(FlowDemand::Routed, entry.routed)),
            ("redundant", flow(FlowDemand::Redundant, entry.redundant)),
            ("every", entry.every.map(|rows| rows.every(inventory))),
            ("config", entry.config.map(|line| line.config(inventory))),
            ("audit", entry.audit.map(|audit| Ok(Demand::Audit(audit)))),
        ];
        let mut given = given.into_iter().filter_map(|(key, demand)| Some((key, demand?)));
        match (given.next(), given.next()) {
            (Some((_, Ok(demand))), None) => Ok(Assertion { name, demand }),
            (Some((key, Err((within, message)))), None) => Err(wrong(&[key, within], message)),
            (Some((first, _)), Some((key, _))) => {
                Err(wrong(&[key], format!("this assertion has `{first}` too; give each an [[assert]] of its own")))
            }
            _ => Err(wrong(&[], "needs one of reaches, blocked, routed, redundant, every, config and audit".into())),
        }
    };
    document.deserialize::<File>()?.assert.into_iter().enumerate().map(assertion).collect()
}

impl Flow {
    fn traffic(self, inventory: &Inventory) -> Result<Traffic, Wrong> {
        let place = |key, text: &str| {
            let node = |name: &str| {
                let found = inventory.row_or_node(name).map(|row| row.node().to_owned());
                found.map_err(|error| (key, format!("must be an address, a prefix or a device, and {error}")))
            };
            match Place::from(text.trim().to_owned()) {
                Place::Prefix(prefix) => Ok(Place::Prefix(prefix.trunc())),
                Place::Address(address) => Ok(Place::Address(address)),
                Place::NodeAt(name, address) => Ok(Place::NodeAt(node(&name)?, address)),
                Place::Node(_) | Place::Site(_) | Place::Name(_) => node(text.trim()).map(Place::Node),
            }
        };
        let (from, to) = (place("from", &self.from)?, place("to", &self.to)?);
        family(Some(&from), Some(&to)).map_err(|why| ("to", why))?;
        let all = [Protocol::Tcp, Protocol::Udp, Protocol::Icmp];
        let named = |word: String| {
            let known = all.into_iter().find(|it| it.as_str().eq_ignore_ascii_case(word.trim()));
            known.ok_or_else(|| ("protocol", table::no_such("there is no protocol", &word, all.map(Protocol::as_str))))
        };
        let protocol = self.protocol.map(named).transpose()?.or(self.port.map(|_| Protocol::Tcp));
        check_packet(protocol, self.port, None).map_err(|why| ("port", why))?;
        check_packet(None, None, self.size).map_err(|why| ("size", why))?;
        Ok(Traffic { from, to, protocol, port: self.port, size: self.size, vrf: self.vrf.filter(|it| it != "default") })
    }
}

impl Rows {
    fn every(self, inventory: &Inventory) -> Result<Demand, Wrong> {
        let mut words = self.table.split_whitespace();
        let name = words.next().unwrap_or_default().to_lowercase();
        let listings = table::schemas().iter().filter(|schema| !schema.arguments.contains(&"destination"));
        let listings = Vec::from_iter(listings.map(|schema| schema.operation));
        if !listings.contains(&name.as_str()) {
            return Err(("table", table::no_such("there is no table", &name, listings)));
        }
        let arguments = words.map(|word| word.split_once('=').unwrap_or((word, "")));
        let operation = arguments.fold(Operation::new(&name), |it, (argument, value)| it.with(argument, value));
        table::check_arguments(&operation).map_err(|why| ("table", why))?;
        let conditions = |key, written: &[String]| {
            written
                .iter()
                .map(|it| Condition::parse(it, &name).map_err(|why| (key, why)))
                .collect::<Result<Vec<_>, _>>()
        };
        let (among, holds) = (conditions("where", &self.among)?, conditions("holds", &self.holds)?);
        if holds.is_empty() && self.at_least.is_none_or(|count| count == 0) {
            return Err(("holds", "say what must hold of each row, or give `at_least`".into()));
        }
        let (devices, at_least) = (devices(self.devices, inventory)?, self.at_least.unwrap_or(1));
        Ok(Demand::Every(Every { table: operation, devices, among, holds, at_least }))
    }
}

impl Line {
    fn config(self, inventory: &Inventory) -> Result<Demand, Wrong> {
        let (words, is_wanted) = match (self.has, self.lacks) {
            (Some(words), None) if !words.trim().is_empty() => (words, true),
            (None, Some(words)) if !words.trim().is_empty() => (words, false),
            (None, Some(_)) => return Err(("lacks", "give the words of a line".into())),
            _ => return Err(("has", "give the words of a line in either `has` or `lacks`".into())),
        };
        Ok(Demand::Config(ConfigLine {
            devices: devices(self.devices, inventory)?,
            words,
            under: self.under,
            is_wanted,
        }))
    }
}

fn devices(written: Vec<String>, inventory: &Inventory) -> Result<Vec<String>, Wrong> {
    let selectors = Vec::from_iter(written.iter().flat_map(|it| it.split(',')).map(|it| it.trim().to_owned()));
    inventory.select(&selectors).map_err(|error| ("devices", error.to_string()))?;
    Ok(selectors)
}
