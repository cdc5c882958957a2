//! Access lists and policies, which apply where they are bound, as chains at hooks.

use super::conditions::{Field, Span, Test};
use super::filters::{Action, Chain, Hook, Rule};
use crate::reading::Fact;

/// Adds a chain for each hook and priority that has bindings. It takes in the rules that name the same themselves.
pub fn bind(chains: &mut Vec<Chain>, mut bindings: Vec<&Fact>) {
    for chain in chains.iter_mut().filter(|chain| chain.hook.is_some()) {
        let stateful = chain.rules.iter().chain(&chain.policy).find(|rule| rule.fact.flag("stateful"));
        let passage = stateful.map(|rule| Rule::plain(&rule.fact, vec![known_connection()], Action::Accept));
        chain.rules.splice(..0, passage);
    }
    let place = |binding: &Fact| (binding.word("hook"), binding.integer("priority").unwrap_or(0));
    bindings.sort_by_key(|binding| (place(binding), binding.integer("sequence")));
    for group in bindings.chunk_by(|a, b| place(a) == place(b)) {
        let (hook, priority) = place(group[0]);
        let (mut rules, mut endings) = (Vec::new(), Vec::new());
        for binding in group {
            let rule = |more: Option<Test>, action| Rule::plain(binding, scope(binding).chain(more).collect(), action);
            let name = binding.word("chain");
            let is_defined = chains.iter().filter(|list| list.is_list(&name, binding.text("table"))).any(|list| {
                list.rules.iter().any(|rule| version(&rule.fact).zip(version(binding)).is_none_or(|(a, b)| a == b))
            });
            let ending = binding.text(if is_defined { "otherwise" } else { "if_missing" });
            if binding.flag("stateful") && (is_defined || ending.is_some()) {
                rules.push(rule(Some(known_connection()), Action::Accept));
            }
            rules.extend(is_defined.then(|| rule(None, Action::Jump(name))));
            endings.extend(ending.map(|word| rule(None, if word == "accept" { Action::Accept } else { Action::Drop })));
        }
        rules.extend(endings);
        // A hook that this release does not know may be anywhere.
        let known = Hook::named(&hook);
        rules.iter_mut().for_each(|rule| rule.tests.extend(known.is_none().then(Test::unknown)));
        let mut chain = Chain { rules, priority, ..Chain::new(known.or(Some(Hook::Forward))) };
        for own in chains.extract_if(.., |own| (own.hook, own.priority) == (chain.hook, priority)).collect::<Vec<_>>() {
            chain.rules.extend(own.rules.into_iter().chain(own.policy));
        }
        chains.push(chain);
    }
}

/// The test that a row's `family` makes.
pub fn version(row: &Fact) -> Option<Test> {
    let version = match row.text("family")? {
        "ip" | "ipv4" => 4,
        "ip6" | "ipv6" => 6,
        _ => return None,
    };
    Some(Test::of(Field::IpVersion, [Span::Numbers(version..=version)]))
}

fn scope(binding: &Fact) -> impl Iterator<Item = Test> {
    let ports = [(Field::InInterface, "in_interface"), (Field::OutInterface, "out_interface")].into_iter();
    let ports = ports.filter_map(|(field, name)| Some(Test::of(field, [Span::Port(binding.text(name)?.to_owned())])));
    let forwarded = binding.flag("transit_only").then(|| Test::of(Field::InInterface, [Span::Word("*".into())]));
    ports.chain(forwarded).chain(version(binding))
}

fn known_connection() -> Test {
    Test::of(Field::State, ["established", "related"].map(|word| Span::Word(word.into())))
}
