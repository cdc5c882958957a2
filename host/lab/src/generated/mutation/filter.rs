//! Deletes, alters or inserts one rule or set element of nft or iptables.

use super::{Aim, Change, HANDLE};
use crate::generated::filter::{Action, Chain, Match, Rule, Tool};
use crate::generated::{Family, Kind};

enum Edit {
    Delete,
    Replace(Rule),
    InsertBefore(Rule),
}

pub(super) fn change(aim: &mut Aim<'_>) -> Option<Change> {
    if aim.node.kind == Kind::Switch {
        return Some(on_bridge(aim).into());
    }
    let (ruleset, family) = (&aim.node.ruleset, aim.family);
    let chains = ruleset.chains.iter().filter(|chain| chain.family.is_none_or(|own| own == family));
    let places = chains.flat_map(|chain| (0..chain.rules.len()).map(move |index| (chain, index)));
    let places: Vec<_> = places.filter(|(chain, index)| chain.rules[*index].suits(family)).collect();
    if places.is_empty() || aim.draw.chance(15) {
        return Some(at_a_hook(aim).into());
    }
    if !ruleset.sets.is_empty() && aim.draw.chance(25) {
        return Some(in_a_set(aim).into());
    }
    let (chain, index) = *aim.draw.pick(&places);
    let edit = match aim.draw.number(0..10) {
        0..4 => Edit::Delete,
        4..8 => Edit::Replace(altered(aim, &chain.rules[index])?),
        _ => Edit::InsertBefore(new_rule(aim, chain)),
    };
    Some(spelled(ruleset.tool, chain, index, &edit))
}

fn spelled(tool: Tool, chain: &Chain, index: usize, edit: &Edit) -> Change {
    let old = Some(&chain.rules[index]).filter(|_| !matches!(edit, Edit::InsertBefore(_)));
    if tool == Tool::Nft {
        let (verb, new) = match edit {
            Edit::Delete => ("delete", String::new()),
            Edit::Replace(rule) => ("replace", format!(" {}", rule.for_nft())),
            Edit::InsertBefore(rule) => ("insert", format!(" {}", rule.for_nft())),
        };
        let command = format!("nft '{verb} rule {} handle {HANDLE}{new}'", chain.path());
        return Change { command, was: old.map(Rule::for_nft), rule: Some((chain.path(), index)) };
    }
    let (flag, new) = match edit {
        Edit::Delete => ("-D", String::new()),
        Edit::Replace(rule) => ("-R", format!(" {}", rule.for_iptables())),
        Edit::InsertBefore(rule) => ("-I", format!(" {}", rule.for_iptables())),
    };
    let program = tool.program(chain.family.unwrap_or(Family::V4));
    let command = format!("{program} -t {} {flag} {} {}{new}", chain.table, chain.name.to_uppercase(), index + 1);
    Change { command, was: old.map(Rule::for_iptables), rule: None }
}

/// A new first rule on a hook, whose chain is made if the node has none.
fn at_a_hook(aim: &mut Aim<'_>) -> String {
    let (ruleset, family) = (&aim.node.ruleset, aim.family);
    let is_router = u32::from(aim.node.kind == Kind::Router);
    let translates = u32::from(family == Family::V4) * is_router;
    let hooks = [
        (12 * is_router, ("filter", "forward")),
        (2, ("filter", "input")),
        (1, ("filter", "output")),
        (2 * translates, ("nat", "postrouting")),
        (translates, ("nat", "prerouting")),
    ];
    let (table, name) = *aim.draw.weighted(&hooks);
    let chain = Chain::new(table, name, (table == "nat").then_some(family));
    let rule = new_rule(aim, &chain);
    if ruleset.tool != Tool::Nft {
        return format!(
            "{} -t {table} -I {} {}",
            ruleset.tool.program(family),
            name.to_uppercase(),
            rule.for_iptables()
        );
    }
    let exists = ruleset.chains.iter().any(|it| it.path() == chain.path());
    let declaration = if exists { String::new() } else { chain.declaration() + "; " };
    format!("nft '{declaration}insert rule {} {}'", chain.path(), rule.for_nft())
}

fn on_bridge(aim: &mut Aim<'_>) -> String {
    let chain = "add table bridge filter; add chain bridge filter forward { type filter hook forward priority 0; }";
    let matches = [Match::In(aim.port().name.clone()), Match::To(aim.prefix()), Match::ToPorts(vec![aim.tcp_port()])];
    let rule = Rule { matches: vec![aim.draw.pick(&matches).clone()], action: Action::Drop };
    format!("nft '{chain}; add rule bridge filter forward {}'", rule.for_nft())
}

fn in_a_set(aim: &mut Aim<'_>) -> String {
    let set = aim.draw.pick(&aim.node.ruleset.sets);
    let element = *aim.draw.pick(&set.elements);
    let delete = format!("delete element inet filter {} {{ {element} }}", set.name);
    let add = format!("add element inet filter {} {{ {} }}", set.name, aim.other_prefix(element));
    if aim.draw.chance(50) { format!("nft '{delete}'") } else { format!("nft '{delete}; {add}'") }
}

fn new_rule(aim: &mut Aim<'_>, chain: &Chain) -> Rule {
    let port = aim.port().name.clone();
    let side = if matches!(chain.name, "output" | "postrouting") { Match::Out(port) } else { Match::In(port) };
    let places = [(3, Some(Match::From(aim.prefix()))), (3, Some(Match::To(aim.prefix()))), (3, Some(side)), (3, None)];
    let services = [
        (6, Some(Match::ToPorts(vec![aim.tcp_port()]))),
        (1, Some(Match::FromPort(aim.tcp_port()))),
        (1, Some(Match::Icmp(aim.family))),
        (1, Some(Match::Echo(aim.family))),
        (1, Some(Match::Protocol(aim.draw.pick::<&str>(&["tcp", "udp", "89", "112"])))),
        (1, Some(Match::State("new"))),
        (1, Some(Match::LongerThan(aim.draw.number(600..1300)))),
        (u32::from(chain.name == "forward"), Some(Match::OneIn(2))),
        (6, None),
    ];
    let matches = [aim.draw.weighted(&places), aim.draw.weighted(&services)].into_iter().flatten().cloned().collect();
    let action = match chain.name {
        "postrouting" => {
            let stray = Action::Snat(aim.stray_address());
            aim.draw.weighted(&[(3, stray), (1, Action::Masquerade)]).clone()
        }
        "prerouting" => Action::Dnat(aim.stray_address(), None),
        _ => aim
            .draw
            .weighted(&[(12, Action::Drop), (4, Action::Reject), (1, Action::Accept), (1, Action::Return)])
            .clone(),
    };
    Rule { matches, action }
}

/// The rule with another value in one match, or in its action.
fn altered(aim: &mut Aim<'_>, rule: &Rule) -> Option<Rule> {
    let mut rule = rule.clone();
    let index = aim.draw.index(rule.matches.len() + 1);
    match rule.matches.get_mut(index) {
        Some(Match::In(port) | Match::Out(port) | Match::NotIn(port) | Match::NotOut(port)) => {
            *port = Some(aim.port().name.clone()).filter(|other| other != port)?;
        }
        Some(Match::From(prefix) | Match::To(prefix)) => *prefix = aim.other_prefix(*prefix),
        Some(Match::ToPorts(ports)) => ports[0] += 1,
        Some(Match::State(states)) => *states = aim.draw.pick::<&str>(&["related", "new", "established"]),
        Some(Match::PerSecond(rate)) => *rate = aim.other_number(*rate),
        Some(_) => return None,
        None => {
            rule.action = match rule.action {
                Action::Accept | Action::Jump(_) => {
                    aim.draw.pick(&[Action::Drop, Action::Reject, Action::Return]).clone()
                }
                Action::Drop | Action::Reject | Action::Return => Action::Accept,
                Action::Masquerade | Action::Snat(_) => Action::Snat(aim.stray_address()),
                Action::Dnat(address, Some(port)) if aim.draw.chance(50) => Action::Dnat(address, Some(port + 1)),
                Action::Dnat(address, port) => Action::Dnat(aim.other_address(address), port),
            };
        }
    }
    Some(rule)
}
