//! Packet filters and address translation, as chains of typed rules.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;

use super::FromRow;
use super::bindings::{bind, version};
use super::conditions::{Field, Span, Test};
use super::objects::{Objects, Zone};
use super::routes::Mark;
use super::translation::Translation;
use crate::reading::Fact;

#[derive(Debug, Default)]
pub struct Ruleset {
    pub chains: Vec<Chain>,
    zones: Vec<Zone>,
}

#[derive(Debug)]
pub struct Chain {
    pub family: Option<String>,
    pub(super) table: String,
    pub(super) name: String,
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
    /// A translation keeps the host's part of the address within this prefix.
    pub onto: Option<IpNet>,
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
    /// A translation to the same address, which only keeps later rules from translating.
    Exempt,
    /// Policy routing.
    Steer,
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

impl Ruleset {
    pub fn parse(rows: &[Fact]) -> Self {
        let mut chains: Vec<Chain> = Vec::new();
        let objects = Objects::of(rows);
        // An access list or a policy is one list, whichever families its rules are for.
        let is_of_lists = rows.iter().any(|row| {
            ["filter_binding", "filter_zone"].contains(&row.kind.as_str())
                || row.kind == "filter_rule" && ["name", "sequence"].iter().any(|it| row.values.contains_key(*it))
        });
        for fact in rows.iter().filter(|rule| rule.kind == "filter_rule" && !rule.flag("dormant")) {
            let family = fact.text("family").filter(|_| !is_of_lists).map(str::to_owned);
            let (table, name, hook) = (fact.word("table"), fact.word("chain"), fact.text("hook").and_then(Hook::named));
            let mut rule = Rule::parse(fact, &objects);
            rule.tests.extend(version(fact).filter(|_| is_of_lists));
            let is_same = |it: &Chain| (&it.family, &it.table, &it.name) == (&family, &table, &name);
            let known = chains.iter().rposition(|it| is_same(it) && (!is_of_lists || it.hook == hook));
            let index = known.unwrap_or(chains.len());
            if known.is_none() {
                let priority = ["priority", "priority_offset"].iter().filter_map(|name| fact.integer(name)).sum();
                chains.push(Chain { family, table, name, priority, ..Chain::new(hook) });
            }
            match fact.flag("policy") {
                // A firewall may have several default rules, each for some traffic.
                true if is_of_lists => {
                    let earlier = chains[index].policy.replace(rule);
                    chains[index].rules.extend(earlier);
                }
                true => chains[index].policy = Some(rule),
                false => chains[index].rules.push(rule),
            }
        }
        for Chain { rules, .. } in &mut chains {
            let is_numbered = rules.iter().all(|it| it.fact.flag("policy") || it.fact.integer("sequence").is_some());
            rules.sort_by_key(|it| (it.fact.flag("policy"), it.fact.integer("sequence").filter(|_| is_numbered)));
        }
        bind(&mut chains, rows.iter().filter(|row| row.kind == "filter_binding").collect());
        chains.sort_by_key(|chain| chain.priority);
        Self { chains, zones: objects.zones }
    }

    /// Whether it is of access lists and policies, and not of a kernel's tables.
    pub fn is_of_lists(&self) -> bool {
        self.chains.iter().all(|chain| chain.family.is_none())
    }

    /// The interfaces that lists are bound to at this hook.
    pub fn bound_ports(&self, hook: Hook) -> BTreeSet<&str> {
        let rules = self.chains.iter().filter(|chain| chain.hook == Some(hook)).flat_map(|chain| &chain.rules);
        let bindings = rules.map(|rule| &rule.fact).filter(|fact| fact.kind == "filter_binding");
        bindings.filter_map(|binding| binding.text("in_interface").or(binding.text("out_interface"))).collect()
    }

    pub fn zone_of(&self, interface: &str) -> Option<&str> {
        self.zones.iter().find(|zone| zone.has(interface)).map(|zone| zone.name.as_str())
    }

    /// The list that a rule jumps to, or asks.
    pub fn list(&self, name: &str, table: Option<&str>) -> Option<&Chain> {
        self.chains.iter().find(|chain| chain.is_list(name, table))
    }

    /// Whether a rule that comes before the choice of route asks which way the packet would leave.
    pub fn looks_ahead(&self) -> bool {
        let early = self.chains.iter().filter(|chain| chain.hook == Some(Hook::Prerouting) && chain.family.is_none());
        early.flat_map(|chain| &chain.rules).any(|rule| rule.tests(Field::OutInterface) || rule.tests(Field::Crossing))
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

impl Chain {
    pub(super) fn new(hook: Option<Hook>) -> Self {
        let (family, table, name, priority, rules, policy) = Default::default();
        Self { family, table, name, hook, priority, rules, policy }
    }

    pub(super) fn is_list(&self, name: &str, table: Option<&str>) -> bool {
        self.hook.is_none() && self.name == name && table.is_none_or(|table| self.table == table)
    }
}

impl FromRow for Rule {
    fn from_row(fact: Fact) -> Option<Self> {
        Some(Self::parse(&fact, &Objects::default()))
    }
}

impl Rule {
    pub(super) fn plain(fact: &Fact, tests: Vec<Test>, action: Action) -> Self {
        Self { tests, action, chance: Chance::All, set_mark: None, alters: false, onto: None, fact: fact.clone() }
    }

    fn parse(fact: &Fact, objects: &Objects) -> Self {
        let Translation { address, first, port, onto, is_identity } = Translation::of(fact, objects);
        let is_plain = |name: &str, read: bool| read || !fact.values.contains_key(name);
        let action = match fact.text("action") {
            None => Action::Continue,
            Some("accept") => Action::Accept,
            Some("drop") => Action::Drop,
            Some("return") => Action::Return,
            Some("jump") if fact.flag("goto") => Action::Goto(fact.word("target")),
            Some("jump") => Action::Jump(fact.word("target")),
            Some("steer") => Action::Steer,
            Some("snat" | "dnat") if is_identity && !fact.values.contains_key("to_port") => Action::Exempt,
            Some("notrack") => Action::Untrack,
            Some("masquerade") => Action::SourceNat(None),
            // Any address of a pool is as good a guess as another.
            Some("snat") => first.map_or(Action::Unknown, |first| Action::SourceNat(Some(first))),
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
        let mut tests = Field::tests_in(fact, objects);
        tests.extend((!fact.list("other").is_empty()).then(Test::unknown));
        let set_mark = Mark::parse(&fact.word("set_mark"));
        let alters = !fact.list("other_actions").is_empty() || !is_plain("set_mark", set_mark.is_some());
        Self { tests, action, chance, set_mark, alters, onto, fact: fact.clone() }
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
                && !matches!(
                    test.field,
                    Field::State | Field::IpVersion | Field::InInterface | Field::OutInterface | Field::Crossing
                )
                && test.items != [Span::Any]
        };
        !self.fact.flag("policy") && self.tests.iter().any(picks)
    }
}

impl Hook {
    pub(super) fn named(name: &str) -> Option<Self> {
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
