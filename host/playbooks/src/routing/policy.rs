//! What prefix lists and route maps do with a route.

use ipnet::IpNet;
use linesman_core::FaultKind;
use linesman_core::location::Stage;

use super::bgp_peer::peer_node;
use super::policy_conditions;
use crate::cause::Cause;
use crate::fix;
use crate::reading::{Fact, Reading};
use crate::scene::Scene;
use crate::tables::family;

/// What a route map does with a prefix.
#[derive(Debug, Default)]
pub struct Passage {
    /// Why it is dropped, if it may be.
    pub dropped: Option<Cause>,
    /// The clauses that may let it through, and so change it.
    pub clauses: Vec<Fact>,
}

/// Where a policy applies, for sentences: "from 10.0.0.2", "into its routing table".
pub struct Use<'a> {
    pub node: &'a str,
    pub place: String,
}

/// What one direction of a session's policy does with a prefix. `direction` is `in` or `out`.
pub(super) async fn apply_policy(scene: &mut Scene<'_>, peer: &Fact, direction: &str, prefix: IpNet) -> Passage {
    let neighbor = peer_node(scene, peer).unwrap_or(peer.word("neighbor"));
    let place = format!("{} {neighbor}", if direction == "in" { "from" } else { "towards" });
    let at = Use { node: &peer.node, place };
    let (list, map) = (policy_name("prefix_list", direction, prefix), policy_name("route_map", direction, prefix));
    let stage = if direction == "in" { Stage::Acceptance } else { Stage::Advertisement };
    let applied = |value: &str, noun: &str| {
        peer.shows(&[value], format!("{} applies the {noun} {} {}.", at.node, peer.word(value), at.place))
    };
    let missing = policy_name("policy_missing", direction, prefix);
    if peer.flag(&missing) {
        let summary = format!("{} has no policy {}, and so drops every route.", at.node, at.place);
        let shown = peer.shows(&[&missing], summary.clone());
        let cause =
            Cause::new(at.node, FaultKind::RouteMap, summary, format!("Give {} a policy {}.", at.node, at.place));
        return Passage { dropped: Some(cause.at(stage).shown_by(shown)), ..Passage::default() };
    }
    if let Some(name) = peer.text(&list)
        && let Some(cause) = apply_prefix_list(scene, &at, name, prefix).await
    {
        let cause = cause.at(stage).shown_by(applied(&list, "prefix list")).refreshing(&peer.word("neighbor"));
        return Passage { dropped: Some(cause), ..Passage::default() };
    }
    let Some(name) = peer.text(&map) else { return Passage::default() };
    // A route that is refused is in no table here, and its sender may have changed it on the way.
    let holder = (direction == "out").then_some(at.node);
    let passage = apply_entries(scene, &at, name, prefix, holder).await;
    Passage {
        dropped: passage
            .dropped
            .map(|cause| cause.at(stage).shown_by(applied(&map, "route map")).refreshing(&peer.word("neighbor"))),
        ..passage
    }
}

pub(super) async fn apply_prefix_list(scene: &mut Scene<'_>, at: &Use<'_>, name: &str, prefix: IpNet) -> Option<Cause> {
    let lists = scene.read(at.node, "prefix_lists", "to see whether it filters the route").await;
    let entries = entries_of(&lists, name, prefix);
    let (node, place) = (at.node, &at.place);
    let next = format!("Permit {prefix} in the prefix list {name} on {node}, unless it is meant to be dropped.");
    match entries.iter().find(|entry| entry_matches(entry, prefix)) {
        Some(entry) if entry.is("action", "deny") => {
            let sequence = entry.word("sequence");
            let summary = format!("The prefix list {name} on {node} drops {prefix} {place}, at entry {sequence}.");
            let shown =
                entry.shows(&["action"], format!("Entry {sequence} of {name} denies {}.", entry.word("prefix")));
            let aimed = entries.len() == 1 || entry.prefix("prefix").is_some_and(|denied| denied.prefix_len() > 0);
            // Removing the entry helps only if a later one then lets the route through.
            let then = entries.iter().filter(|entry| entry_matches(entry, prefix)).nth(1);
            let fix = then.filter(|then| aimed && then.is("action", "permit")).map(|_| fix::remove_entry(entry));
            Some(
                Cause::new(node, FaultKind::PrefixList, summary, next).shown_by(shown).doubted_if(!aimed).fixed_by(fix),
            )
        }
        None if lists.is_complete() => {
            let why = if entries.is_empty() { "it does not exist" } else { "no entry permits it" };
            let summary = format!("The prefix list {name} on {node} drops {prefix} {place}: {why}.");
            let shown = entries.iter().take(3).filter_map(|entry| {
                entry.shows(
                    &["prefix"],
                    format!("Entry {} of {name} is for {}.", entry.word("sequence"), entry.word("prefix")),
                )
            });
            Some(Cause::new(node, FaultKind::PrefixList, summary, next).shown_by(shown).doubted_if(true))
        }
        _ => None,
    }
}

pub(super) async fn apply_route_map(scene: &mut Scene<'_>, at: &Use<'_>, name: &str, prefix: IpNet) -> Passage {
    apply_entries(scene, at, name, prefix, None).await
}

async fn apply_entries(
    scene: &mut Scene<'_>,
    at: &Use<'_>,
    name: &str,
    prefix: IpNet,
    holder: Option<&str>,
) -> Passage {
    let maps = scene.read(at.node, "route_maps", "to see whether it filters the route").await;
    let (node, place) = (at.node, &at.place);
    let next = format!("Let {prefix} through the route map {name} on {node}, unless it is meant to be dropped.");
    let mut passage = Passage::default();
    let mut denying_list = None;
    let mut holder = holder;
    for (place_in_map, clause) in (1..).zip(entries_of(&maps, name, prefix)) {
        let mut matched_by = None;
        if let Some(list) = clause.text("match_prefix_list") {
            let lists = scene.read(node, "prefix_lists", "to see which routes a route map matches").await;
            matched_by = entries_of(&lists, list, prefix).into_iter().find(|entry| entry_matches(entry, prefix));
            match &matched_by {
                Some(entry) if entry.is("action", "permit") => {}
                None if !lists.is_complete() => return passage,
                other => {
                    if other.is_some() && clause.is("action", "permit") && denying_list.is_none() {
                        denying_list = apply_prefix_list(scene, at, list, prefix).await;
                    }
                    continue;
                }
            }
        }
        let holds = policy_conditions::hold(scene, &clause, prefix, holder).await;
        if holds == Some(false) {
            continue;
        }
        if clause.text("action").is_none() {
            // It may change the attributes that later entries test.
            holder = None;
            passage.clauses.push(clause);
            continue;
        }
        let (certain, sequence) = (holds.is_some(), label(&clause, place_in_map));
        if clause.is("action", "deny") {
            let drops = if certain { "drops" } else { "may drop" };
            let summary = format!("The route map {name} on {node} {drops} {prefix} {place}, at clause {sequence}.");
            let entry = matched_by.as_ref().and_then(|entry| {
                entry.shows(&["prefix"], format!("Its prefix list {} matches {prefix}.", entry.word("name")))
            });
            let aimed = matched_by.is_some()
                || is_aimed(&clause)
                || entries_of(&maps, name, prefix).iter().all(|other| other.is("action", "deny"));
            let cause = Cause::new(node, FaultKind::RouteMap, summary, next.clone())
                .shown_by(clause.shows(&["action"], format!("Clause {sequence} of {name} denies.")))
                .shown_by(entry)
                .doubted_if(!(certain && aimed && passage.clauses.is_empty()));
            passage.dropped = passage
                .dropped
                .or(denying_list.take().filter(|_| !aimed).map(|cause| cause.doubted_if(true)))
                .or(Some(cause));
        } else {
            passage.clauses.push(clause);
        }
        if certain {
            return passage;
        }
    }
    let permits_the_rest = entries_of(&maps, name, prefix).iter().any(|entry| entry.is("otherwise", "permit"));
    if maps.is_complete() && passage.dropped.is_none() && !permits_the_rest {
        let clauses = entries_of(&maps, name, prefix);
        let why = match (clauses.is_empty(), passage.clauses.is_empty()) {
            (true, _) => format!("drops {prefix} {place}: it does not exist"),
            (_, true) => format!("drops {prefix} {place}: no clause permits it"),
            _ => format!("may drop {prefix} {place}: no clause is sure to permit it"),
        };
        let shown = (1..=3).zip(&clauses).filter_map(|(place_in_map, clause)| {
            clause.shows(
                &["match_prefix_list", "match_prefixes", "match_as_path", "match_community", "match_other"],
                format!("Clause {} of {name} is for other routes.", label(clause, place_in_map)),
            )
        });
        let cause = Cause::new(node, FaultKind::RouteMap, format!("The route map {name} on {node} {why}."), next)
            .shown_by(shown);
        passage.dropped = Some(denying_list.unwrap_or(cause).doubted_if(true));
    }
    passage
}

fn label(clause: &Fact, place_in_map: usize) -> String {
    let own = ["term", "sequence"].into_iter().find(|name| clause.values.contains_key(*name));
    own.map_or(place_in_map.to_string(), |name| clause.word(name))
}

fn is_aimed(clause: &Fact) -> bool {
    ["match_prefixes", "match_as_path", "match_community"].iter().any(|name| clause.values.contains_key(*name))
}

/// The value of a peer's row that names a policy, for this prefix's family.
pub(super) fn policy_name(kind: &str, direction: &str, prefix: IpNet) -> String {
    format!("{kind}_{direction}{}", if prefix.addr().is_ipv6() { "6" } else { "" })
}

fn entries_of(reading: &Reading, name: &str, prefix: IpNet) -> Vec<Fact> {
    let mut entries: Vec<Fact> = reading.facts().into_iter().filter(|entry| entry.is("name", name)).collect();
    entries.retain(|entry| entry.text("family").is_none_or(|own| own == family(prefix.addr().is_ipv6())));
    entries.sort_by_key(|entry| entry.integer("sequence"));
    entries
}

fn entry_matches(entry: &Fact, prefix: IpNet) -> bool {
    entry.prefix("prefix").is_some_and(|listed| is_within(listed, (entry.integer("ge"), entry.integer("le")), prefix))
}

pub(super) fn is_within(listed: IpNet, bounds: (Option<i64>, Option<i64>), prefix: IpNet) -> bool {
    let (own, longest) = (i64::from(listed.prefix_len()), i64::from(listed.max_prefix_len()));
    let lengths = match bounds {
        (None, None) => own..=own,
        (ge, le) => ge.unwrap_or(own)..=le.unwrap_or(longest),
    };
    listed.contains(&prefix) && lengths.contains(&i64::from(prefix.prefix_len()))
}
