//! Routes, and the policy rules that choose a table of them.

use std::cmp::Reverse;
use std::net::IpAddr;

use ipnet::IpNet;

use super::FromRow;
use super::conditions::{Field, Test};
use super::objects::Objects;
use crate::reading::Fact;

/// One next hop of one prefix.
#[derive(Debug, Clone)]
pub struct Route {
    pub prefix: IpNet,
    pub protocol: String,
    pub table: String,
    pub gateway: Option<IpAddr>,
    pub interface: Option<String>,
    pub source: Option<IpAddr>,
    pub mtu: Option<u32>,
    pub discards: bool,
    /// It ends the search of its table with no result.
    pub throws: bool,
    pub selected: bool,
    pub usable: bool,
    pub distance: i64,
    metric: i64,
    pub fact: Fact,
}

impl Route {
    /// The way that a rule of policy routing gives a packet for this address.
    pub fn by_policy(rule: &Fact, destination: IpAddr) -> Self {
        let (source, mtu, discards, throws, distance, metric) = Default::default();
        Self {
            prefix: destination.into(),
            protocol: "policy".into(),
            table: "main".into(),
            gateway: rule.address("next_hop"),
            interface: rule.text("to_interface").map(str::to_owned),
            selected: true,
            usable: true,
            fact: rule.clone(),
            source,
            mtu,
            discards,
            throws,
            distance,
            metric,
        }
    }

    /// The labels that it puts on a packet, outermost first.
    pub fn labels(&self) -> Vec<u32> {
        // EVPN carries its VNI in the field for a label.
        if self.fact.integer("vni").is_some() {
            return Vec::new();
        }
        super::overlays::labels_in(&self.fact, if self.protocol == "mpls" { "out_labels" } else { "labels" })
    }

    /// The way that a label gives a packet for this address.
    pub fn by_label(entry: &Fact, destination: IpAddr) -> Self {
        let interface = entry.text("interface").map(str::to_owned);
        Self { protocol: "mpls".into(), interface, ..Self::by_policy(entry, destination) }
    }

    /// Whether a person wrote it, and no protocol learned it.
    pub fn is_by_hand(&self) -> bool {
        matches!(self.protocol.as_str(), "static" | "kernel" | "policy")
    }

    pub fn is_learned(&self) -> bool {
        !self.is_by_hand() && !matches!(self.protocol.as_str(), "connected" | "local")
    }

    /// As it would be if it had won.
    #[must_use]
    pub fn revived(self) -> Self {
        Self { selected: true, usable: !self.fact.flag("recursive"), ..self }
    }

    pub fn length(&self) -> u8 {
        self.prefix.prefix_len()
    }

    pub fn is_default(&self) -> bool {
        self.length() == 0
    }
}

impl FromRow for Route {
    fn from_row(fact: Fact) -> Option<Self> {
        let discards = fact.flag("discard");
        Some(Self {
            prefix: fact.prefix("prefix")?,
            protocol: fact.text("protocol").unwrap_or_default().to_owned(),
            table: if fact.values.contains_key("table") { fact.word("table") } else { "main".to_owned() },
            gateway: fact.address("next_hop").filter(|address| !address.is_unspecified()),
            interface: fact.text("interface").map(str::to_owned),
            source: fact.address("source"),
            mtu: fact.number("mtu"),
            discards,
            throws: fact.flag("throw"),
            selected: fact.boolean("selected") != Some(false),
            usable: discards || (fact.boolean("installed") != Some(false) && !fact.flag("recursive")),
            distance: fact.integer("distance").unwrap_or(0),
            metric: fact.integer("metric").unwrap_or(0),
            fact,
        })
    }
}

/// The next hops that these routes give an address.
pub fn best<'a>(routes: impl IntoIterator<Item = &'a Route>, address: IpAddr) -> Vec<Route> {
    let mut routes: Vec<&Route> = routes.into_iter().filter(|route| route.prefix.contains(&address)).collect();
    // A next hop on a dead link is passed over, where one that is recursive only waits to be resolved.
    routes.retain(|route| route.usable || !route.fact.flag("link_down"));
    let rank = |route: &Route| (Reverse(route.length()), !route.usable, route.distance, route.metric);
    let first = routes.iter().map(|route| rank(route)).min();
    routes.into_iter().filter(|route| Some(rank(route)) == first).cloned().collect()
}

#[derive(Debug, Clone)]
pub struct PolicyRule {
    pub priority: i64,
    pub tests: Vec<Test>,
    pub inverted: bool,
    pub action: PolicyAction,
    /// A route whose prefix is no longer than this does not count.
    pub suppress_length: Option<u8>,
    pub fact: Fact,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PolicyAction {
    Lookup(String),
    Discard,
    Goto(i64),
    Nothing,
}

impl FromRow for PolicyRule {
    fn from_row(fact: Fact) -> Option<Self> {
        let action = match (fact.text("action"), fact.integer("goto")) {
            (Some("discard"), _) => PolicyAction::Discard,
            (_, Some(priority)) => PolicyAction::Goto(priority),
            _ if fact.values.contains_key("table") => PolicyAction::Lookup(fact.word("table")),
            // The rule that leads to a VRF's own table names none, and is not for the default VRF.
            _ if fact.text("action") == Some("lookup") => return None,
            _ => PolicyAction::Nothing,
        };
        let inverted = fact.flag("inverted");
        let mut tests = Field::tests_in(&fact, &Objects::default());
        tests.extend(fact.list("other").iter().any(|word| !(inverted && word == "not")).then(Test::unknown));
        let (priority, suppress_length) = (fact.integer("priority")?, fact.number("suppress_length"));
        Some(Self { priority, tests, inverted, action, suppress_length, fact })
    }
}

/// A packet mark, and the bits of it that count.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mark {
    pub value: u32,
    pub mask: u32,
}

impl Mark {
    pub fn parse(text: &str) -> Option<Self> {
        let number = |text: &str| match text.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16).ok(),
            None => text.parse().ok(),
        };
        let (value, mask) = text.split_once('/').unwrap_or((text, "0xffffffff"));
        Some(Self { value: number(value)?, mask: number(mask)? })
    }
}
