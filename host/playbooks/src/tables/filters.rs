//! Packet filters and address translation, as chains of typed rules.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use super::routes::Mark;
use crate::reading::{Fact, parse_prefix};

#[derive(Debug, Default)]
pub struct Ruleset {
    pub chains: Vec<Chain>,
}

#[derive(Debug)]
pub struct Chain {
    pub family: Option<String>,
    table: String,
    name: String,
    /// Absent for a chain that is only jumped to.
    pub hook: Option<Hook>,
    pub priority: i64,
    pub rules: Vec<Rule>,
    pub policy: Option<Rule>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hook {
    Ingress,
    Prerouting,
    Input,
    Forward,
    Output,
    Postrouting,
    Egress,
}

#[derive(Debug, Clone)]
pub struct Rule {
    pub tests: Vec<Test>,
    pub action: Action,
    pub chance: Chance,
    pub set_mark: Option<Mark>,
    /// It changes the packet in a way that is not modelled.
    pub alters: bool,
    pub fact: Fact,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    Accept,
    Drop,
    Return,
    Jump(String),
    Goto(String),
    /// With no address, that of the interface which the packet leaves by.
    SourceNat(Option<IpAddr>),
    DestinationNat(Option<IpAddr>, Option<u16>),
    /// To the node itself.
    Redirect(Option<u16>),
    Untrack,
    Continue,
    Unknown,
}

/// Which of the packets that pass a rule's tests it takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Chance {
    All,
    Random,
    UnderRate,
    OverRate,
}

/// One field of a packet against a list, of which any item will do.
#[derive(Debug, Clone)]
pub struct Test {
    pub field: Field,
    pub items: Vec<Span>,
    pub negated: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Source,
    Destination,
    SourcePort,
    DestinationPort,
    Protocol,
    IcmpType,
    IcmpCode,
    InInterface,
    OutInterface,
    State,
    Mark,
    IpVersion,
    Opens,
    LongerThan,
    DestinationType,
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Span {
    Addresses(RangeInclusive<IpAddr>),
    Numbers(RangeInclusive<u32>),
    Mark(Mark),
    Word(String),
    Unknown,
}

/// Each field, with the values of a row that test it and those that test its opposite.
const FIELDS: &[(Field, &[&str], &str)] = &[
    (Field::Source, &["source"], "not_source"),
    (Field::Destination, &["destination"], "not_destination"),
    (Field::SourcePort, &["source_port"], "not_source_port"),
    (Field::DestinationPort, &["destination_port"], "not_destination_port"),
    (Field::Protocol, &["protocols", "protocol"], "not_protocols"),
    (Field::IcmpType, &["icmp_types", "icmp_type"], "not_icmp_types"),
    (Field::IcmpCode, &["icmp_code"], ""),
    (Field::InInterface, &["in_interfaces", "in_interface"], "not_in_interfaces"),
    (Field::OutInterface, &["out_interfaces", "out_interface"], "not_out_interfaces"),
    (Field::State, &["states"], "not_states"),
    (Field::Mark, &["mark"], "not_mark"),
    (Field::IpVersion, &["ip_version"], ""),
    (Field::LongerThan, &["longer_than"], ""),
    (Field::DestinationType, &["destination_type"], ""),
];

impl Test {
    pub fn unknown() -> Self {
        Self { field: Field::Unknown, items: vec![Span::Unknown], negated: false }
    }
}

impl Field {
    /// `members_of` gives those of a named set.
    pub fn tests_in(fact: &Fact, members_of: &dyn Fn(&str) -> Option<Vec<String>>) -> Vec<Test> {
        let mut tests = Vec::new();
        for &(field, names, opposite) in FIELDS {
            for (name, negated) in names.iter().map(|name| (*name, false)).chain([(opposite, true)]) {
                let Some(written) = fact.values.get(name).map(ToString::to_string) else { continue };
                let mut items = Vec::new();
                for item in written.split(',').map(|item| item.trim_matches([' ', '"'])).filter(|it| !it.is_empty()) {
                    match item.strip_prefix('@').map(members_of) {
                        Some(Some(members)) => items.extend(members.iter().map(|member| field.span(member))),
                        Some(None) => items.push(Span::Unknown),
                        None => items.push(field.span(item)),
                    }
                }
                tests.push(Test { field, items, negated });
            }
        }
        for (name, negated) in [("syn", false), ("not_syn", true)] {
            tests.extend(fact.flag(name).then(|| Test { field: Self::Opens, items: vec![Span::Unknown], negated }));
        }
        tests
    }

    fn span(self, text: &str) -> Span {
        let text = text.trim_matches([' ', '"']);
        let (low, high) = text.split_once('-').unwrap_or((text, text));
        let numbers = || Some(Span::Numbers(low.parse().ok()?..=high.parse().ok()?));
        let span = match self {
            Self::Source | Self::Destination => match parse_prefix(text) {
                Some(prefix) => Some(Span::Addresses(prefix.network()..=prefix.broadcast())),
                None => low.parse().ok().zip(high.parse().ok()).map(|(low, high)| Span::Addresses(low..=high)),
            },
            Self::SourcePort | Self::DestinationPort | Self::IpVersion | Self::LongerThan => numbers(),
            Self::Protocol | Self::IcmpType | Self::IcmpCode => numbers().or(Some(Span::Word(text.to_lowercase()))),
            Self::Mark => Mark::parse(text).map(Span::Mark),
            Self::InInterface | Self::OutInterface => Some(Span::Word(text.to_owned())),
            _ => Some(Span::Word(text.to_lowercase())),
        };
        span.unwrap_or(Span::Unknown)
    }
}

impl Ruleset {
    pub fn parse(rows: &[Fact]) -> Self {
        let mut chains: Vec<Chain> = Vec::new();
        let (sets, rules): (Vec<&Fact>, Vec<&Fact>) = rows.iter().partition(|row| row.kind == "filter_set");
        for fact in rules.into_iter().filter(|rule| !rule.flag("dormant")) {
            let (family, table, name) =
                (fact.text("family").map(str::to_owned), fact.word("table"), fact.word("chain"));
            let members_of = |name: &str| {
                let is_meant = |set: &&&Fact| {
                    set.is("name", name) && set.word("table") == table && set.text("family") == fact.text("family")
                };
                sets.iter().find(is_meant).filter(|set| !set.flag("dynamic")).map(|set| set.list("members").to_vec())
            };
            let rule = Rule::parse(fact, &members_of);
            let known = chains.iter().rposition(|it| (&it.family, &it.table, &it.name) == (&family, &table, &name));
            let index = known.unwrap_or(chains.len());
            if known.is_none() {
                let priority = ["priority", "priority_offset"].iter().filter_map(|name| fact.integer(name)).sum();
                let hook = fact.text("hook").and_then(Hook::named);
                chains.push(Chain { family, table, name, hook, priority, rules: Vec::new(), policy: None });
            }
            match fact.flag("policy") {
                true => chains[index].policy = Some(rule),
                false => chains[index].rules.push(rule),
            }
        }
        chains.sort_by_key(|chain| chain.priority);
        Self { chains }
    }

    /// The chain of that name in the same table. One with no rules has no rows.
    pub fn beside(&self, chain: &Chain, name: &str) -> Option<&Chain> {
        self.chains.iter().find(|it| it.name == name && it.table == chain.table && it.family == chain.family)
    }

    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.chains.iter().flat_map(|chain| &chain.rules)
    }

    /// Whether what it does with a packet depends on the packets before.
    pub fn is_stateful(&self) -> bool {
        self.rules().any(|rule| rule.translates() || rule.tests(Field::State))
    }

    /// A row of the chain that is there to translate addresses at this hook, even if it has no rule left.
    pub fn translator(&self, hook: Hook) -> Option<&Fact> {
        let usual = if hook == Hook::Postrouting { 100 } else { -100 };
        let translates = |chain: &&Chain| chain.priority == usual || chain.rules.iter().any(Rule::translates);
        let chain = self.chains.iter().filter(|chain| chain.hook == Some(hook)).find(translates)?;
        chain.rules.iter().find(|rule| rule.translates()).or(chain.policy.as_ref()).map(|rule| &rule.fact)
    }
}

impl Rule {
    fn parse(fact: &Fact, members_of: &dyn Fn(&str) -> Option<Vec<String>>) -> Self {
        let (address, port) = (fact.address("to_address"), fact.word("to_port").parse().ok());
        let is_plain = |name: &str, read: bool| read || !fact.values.contains_key(name);
        let action = match fact.text("action") {
            None => Action::Continue,
            Some("accept") => Action::Accept,
            Some("drop") => Action::Drop,
            Some("return") => Action::Return,
            Some("jump") if fact.flag("goto") => Action::Goto(fact.word("target")),
            Some("jump") => Action::Jump(fact.word("target")),
            Some("notrack") => Action::Untrack,
            Some("masquerade") => Action::SourceNat(None),
            // Any address of a pool is as good a guess as another.
            Some("snat") => match fact.word("to_address").split(['-', '/']).next().and_then(|it| it.parse().ok()) {
                Some(first) => Action::SourceNat(Some(first)),
                None => Action::Unknown,
            },
            _ if !is_plain("to_address", address.is_some()) || !is_plain("to_port", port.is_some()) => Action::Unknown,
            Some("dnat") if address.is_some() || port.is_some() => Action::DestinationNat(address, port),
            Some("redirect") => Action::Redirect(port),
            Some(_) => Action::Unknown,
        };
        let chance = match () {
            () if fact.flag("random") => Chance::Random,
            () if fact.flag("rate_over") => Chance::OverRate,
            () if fact.flag("rate_limited") => Chance::UnderRate,
            () => Chance::All,
        };
        let mut tests = Field::tests_in(fact, members_of);
        tests.extend((!fact.list("other").is_empty()).then(Test::unknown));
        let set_mark = Mark::parse(&fact.word("set_mark"));
        let alters = !fact.list("other_actions").is_empty() || !is_plain("set_mark", set_mark.is_some());
        Self { tests, action, chance, set_mark, alters, fact: fact.clone() }
    }

    pub fn tests(&self, field: Field) -> bool {
        self.tests.iter().any(|test| test.field == field)
    }

    pub fn translates(&self) -> bool {
        matches!(self.action, Action::SourceNat(_) | Action::DestinationNat(..) | Action::Redirect(_))
    }

    /// Whether it picks some traffic out, where a default action or a last `drop` takes whatever is left.
    pub fn is_aimed(&self) -> bool {
        let picks = |test: &Test| {
            !test.negated
                && !matches!(test.field, Field::State | Field::IpVersion | Field::InInterface | Field::OutInterface)
        };
        !self.fact.flag("policy") && self.tests.iter().any(picks)
    }
}

impl Hook {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "ingress" => Self::Ingress,
            "prerouting" => Self::Prerouting,
            "input" => Self::Input,
            "forward" => Self::Forward,
            "output" => Self::Output,
            "postrouting" => Self::Postrouting,
            "egress" => Self::Egress,
            _ => return None,
        })
    }
}
