//! From a question in English to a symptom. Whatever is not recognised is kept as `unplaced`, and never ignored.

mod choosing;
mod clauses;
mod declined;
mod ends;
mod names;
mod readings;
mod services;
mod tagging;
mod tokens;
mod traffic;
mod vocabulary;

use std::collections::HashSet;
use std::hash::Hash;

use linesman_core::Inventory;
use linesman_core::symptom::{Aspect, Complaint, Flow, Place, Routing, Subject, Symptom};
use linesman_core::text::shorten;

pub use self::declined::Declined;
use self::ends::{Role, mentions_in};
pub use self::names::place_named;
pub use self::readings::{Meaning, Readings, is_unclear};
use self::tokens::{Kind, Token, says};
use self::vocabulary::*;

/// Subjects that have no procedure of their own, so that only facts can be given about them.
const ONLY_FACTS: [Aspect; 8] = {
    use Aspect::*;
    [Changes, Intent, Records, Traffic, Optics, Hardware, Tunnels, Services]
};

const ORDERS: &str = "shut restart reboot reload bounce clear reset block allow permit remove replace upgrade add put \
    delete configure create disable enable";

/// `named` are inventory names or selectors that were given beside the question.
pub fn understand(question: &str, named: &[String], inventory: &Inventory) -> Result<Symptom, Declined> {
    let names = names::Names::of(inventory);
    let mut all = tokens::tokens_of(question, &names);
    tagging::tag(&mut all, &names);
    clauses::excuse_asides(&mut all);
    if is_an_order(question, inventory) {
        return Err(declined::order());
    }
    let (mut tokens, mut working) = traffic::apart_from_what_works(&all);
    let (mut nodes, unmatched) = selected(named, inventory);
    let of_kind = |kind: Kind| distinct(all.iter().filter(|token| token.kind == kind).map(|token| token.text.clone()));
    let vlan_of = |token: &Token| if let Kind::Vlan(vlan) = token.kind { Some(vlan) } else { None };
    let has_node = !nodes.is_empty() || all.iter().any(|token| token.place().and_then(Place::node).is_some());
    let mut symptom = Symptom {
        complaint: clauses::complaint_in(&tokens),
        time: clauses::time_in(&tokens),
        aspects: clauses::aspects_in(&tokens),
        interfaces: if has_node { of_kind(Kind::Interface) } else { Vec::new() },
        vrf: of_kind(Kind::Vrf).into_iter().next(),
        vlans: distinct(all.iter().filter_map(vlan_of)),
        ..Symptom::default()
    };
    let service = services::subject_in(&mut tokens, &all, symptom.complaint, &names);
    symptom.subject = service.unwrap_or_else(|| subject_of(&tokens, &all, &symptom, &nodes));
    match &mut symptom.subject {
        Subject::Flow(flow) => {
            (*flow, symptom.contrast) = traffic::flows_in(&mut tokens, &mut working);
            let lacks_an_end = mentions_in(&tokens).iter().any(|mention| mention.place.is_none());
            take_ends(flow, &mut nodes, lacks_an_end);
            if matches!(flow.to, Some(Place::Prefix(_)))
                && says(&tokens, "missing")
                && !symptom.aspects.contains(&Aspect::Routing)
            {
                symptom.aspects.push(Aspect::Routing);
            }
        }
        Subject::Service { at: at @ None, .. } if nodes.len() == 1 => *at = nodes.pop().map(Place::Node),
        Subject::Session { peer: Some(peer), .. } => {
            let names_peer = |token: &&mut Token| token.place().and_then(Place::address) == Some(*peer);
            tokens.iter_mut().filter(names_peer).for_each(|token| token.is_placed = true);
        }
        _ => {}
    }
    tokens.append(&mut working);
    settle(&tokens, &mut symptom, inventory);
    let ends = Vec::from_iter(symptom.flow().into_iter().flat_map(|flow| flow.from.iter().chain(&flow.to)).cloned());
    nodes.retain(|node| !ends.iter().any(|end| end.node() == Some(node)));
    services::refine(&mut symptom, &all, &names);
    symptom.devices = distinct(symptom.devices.into_iter().chain(nodes));
    symptom.unplaced = distinct(symptom.unplaced.iter().chain(&unmatched).map(|text| shorten(text, 60).into_owned()));
    // "Is r1 secure?" asks for something that no search for faults can answer.
    if symptom.subject == Subject::Device
        && (!symptom.unplaced.is_empty() || says(&all, "log counter"))
        && unmatched.is_empty()
        && !asks_of_health(&symptom, &all)
    {
        symptom.subject = Subject::Query;
    }
    let is_a_flow = symptom.flow().is_some_and(|flow| flow.from.is_some() && flow.to.is_some());
    let may_mislead =
        !matches!(symptom.subject, Subject::Query | Subject::Session { peer: Some(_), .. } | Subject::Service { .. });
    if may_mislead
        && !asks_of_health(&symptom, &all)
        && crate::plain::facts::asks_what_is_there(question, inventory, is_a_flow)
    {
        return Err(declined::decline(&all, &symptom.unplaced, true, inventory));
    }
    match is_usable(&symptom, &all, !unmatched.is_empty()) {
        true => Ok(symptom),
        false => {
            let is_english =
                symptom.unplaced.is_empty() || says(&all, ASKING) || says(&all, FACTS) || says(&all, AUXILIARIES);
            Err(declined::decline(&all, &symptom.unplaced, symptom.subject == Subject::Query && is_english, inventory))
        }
    }
}

/// An order is never carried out, so it must not look as if it had been.
pub(crate) fn is_an_order(question: &str, inventory: &Inventory) -> bool {
    let names = names::Names::of(inventory);
    let first = tokens::tokens_of(question, &names).into_iter().find(|token| !token.is(COURTESIES));
    first.is_some_and(|first| names.node(&first.text).is_none() && ORDERS.split(' ').any(|order| order == first.word))
}

/// The nodes that the selectors pick, and the selectors that pick none.
fn selected(named: &[String], inventory: &Inventory) -> (Vec<String>, Vec<String>) {
    let (mut nodes, mut unmatched) = (Vec::new(), Vec::new());
    for selector in named {
        match inventory.select(&[selector]) {
            Ok(devices) => nodes.extend(devices.iter().map(|device| device.node().to_owned())),
            Err(_) => unmatched.push(selector.clone()),
        }
    }
    (distinct(nodes), unmatched)
}

/// One or two nodes that were named beside the question are the ends that it lacks, the source first.
fn take_ends(flow: &mut Flow, nodes: &mut Vec<String>, names_another: bool) {
    nodes.retain(|node| !flow.from.iter().chain(&flow.to).any(|end| end.node() == Some(node)));
    if nodes.len() <= 2 {
        let mut ends = nodes.iter().cloned().map(Place::Node);
        flow.from = flow.from.take().or_else(|| ends.next());
        flow.to = flow.to.take().or_else(|| ends.next().filter(|_| !names_another));
    }
}

/// The kind of subject. A flow's fields are filled in afterwards.
fn subject_of(tokens: &[Token], all: &[Token], symptom: &Symptom, nodes: &[String]) -> Subject {
    let mentions = mentions_in(all);
    let places = Vec::from_iter(mentions.iter().filter_map(|mention| mention.place.as_ref()));
    let ends = mentions.iter().filter(|mention| mention.role != Some(Role::OnTheWay)).count() + nodes.len().min(2);
    let is_directed = mentions.iter().any(|mention| mention.is_governed && mention.role != Some(Role::OnTheWay));
    let has_port = all.iter().any(|token| matches!(token.kind, Kind::Port(..)));
    let has_prefix = places.iter().any(|place| matches!(place, Place::Prefix(_)));
    let only_nodes = places.iter().all(|place| matches!(place, Place::Node(_)));
    let complains = symptom.complaint != Complaint::None;
    let reaches = says(all, REACHING)
        || says(all, RECEIVING)
        || (complains && says(tokens, "network access") && says(tokens, "no lost"));
    let carries = reaches || has_port || says(all, TRAFFIC);
    let routes = has_prefix || (says(tokens, ROUTES) && is_directed && !says(tokens, SESSIONS));

    let opens_asking = tokens
        .iter()
        .find(|token| !token.is(COURTESIES) && !token.is("can could you tell me ,"))
        .is_some_and(|token| token.is(ASKING));
    let asks_how_it_is = says(tokens, HEALTH)
        || says(tokens, WORKING)
        || says(tokens, "wrong broken problem issue fault fail block stop");
    let is_of_flow = ends > 1 && (carries || complains || says(tokens, "path"));
    let is_general = tokens.iter().all(|token| !token.is(THINGS) || token.is("network"))
        && (says(tokens, "how") || says(tokens, DOWN));
    let wants_facts = (says(tokens, FACTS) && !complains && !is_of_flow)
        || (opens_asking && !asks_how_it_is && !is_of_flow && !reaches && !is_general);
    let has_no_procedure = symptom.aspects.iter().any(|aspect| ONLY_FACTS.contains(aspect));
    let is_about_session = says(tokens, SESSIONS)
        && !says(tokens, REACHING)
        && !has_port
        && !routes
        && !says(tokens, "unreachable reachable traffic loss");
    let is_local = !symptom.interfaces.is_empty() || !symptom.vlans.is_empty();
    let is_flow = match ends {
        0 => complains && has_port,
        1 if is_local => !only_nodes && symptom.interfaces.is_empty() && reaches,
        1 => reaches || has_port || !only_nodes || (is_directed && (carries || says(tokens, SLOW))),
        _ if only_nodes && !is_directed && says(tokens, RECEIVING) && says(tokens, "and") => false,
        _ if is_local && only_nodes => carries && (is_directed || symptom.vlans.is_empty()),
        _ => {
            carries
                || is_directed
                || !only_nodes
                || (says(tokens, "not") && !says(tokens, "and or ,") && nodes.is_empty())
        }
    };
    let is_traffic = is_flow && (is_of_flow || (complains && (reaches || has_port)));
    if (has_no_procedure && !is_traffic && !(is_about_session && complains)) || (wants_facts && says(tokens, FACTS)) {
        Subject::Query
    } else if is_about_session {
        let protocol = if let [only] = protocols_in(tokens)[..] { Some(only) } else { None };
        Subject::Session { protocol, peer: tokens.iter().rev().find_map(|token| token.place()?.address()) }
    } else if wants_facts || (symptom.has(Aspect::FrameErrors) && ends == 0 && !is_local) {
        Subject::Query
    } else if is_flow {
        Subject::Flow(Flow::default())
    } else if !symptom.interfaces.is_empty() {
        Subject::Interface
    } else if !places.is_empty() || !nodes.is_empty() || is_local {
        Subject::Device
    } else {
        Subject::Audit
    }
}

fn protocols_in(tokens: &[Token]) -> Vec<Routing> {
    let spelt = [("bgp ebgp ibgp", Routing::Bgp), ("ospf ospfv2 ospfv3", Routing::Ospf), ("is-is isis", Routing::Isis)];
    spelt.into_iter().filter(|(words, _)| says(tokens, words)).map(|(_, protocol)| protocol).collect()
}

/// Gives the nodes that are left to `devices`, and all else that is left to `unplaced`.
fn settle(tokens: &[Token], symptom: &mut Symptom, inventory: &Inventory) {
    let has_node = tokens.iter().any(|token| token.place().and_then(Place::node).is_some());
    let has_no_end = symptom.flow().is_some_and(|flow| flow.from.is_none() && flow.to.is_none());
    let lacks_an_end = symptom.flow().is_some_and(|flow| flow.from.is_none() || flow.to.is_none());
    if lacks_an_end || symptom.subject == Subject::Audit {
        symptom.unplaced.extend(ends::unnamed_boxes(tokens).map(|token| token.text.clone()));
    }
    if symptom.flow().is_some() {
        symptom.unplaced.extend(ends::further_things(tokens).map(|token| token.text.clone()));
    }
    for token in tokens.iter().filter(|token| !token.is_placed || (has_no_end && matches!(token.kind, Kind::Port(..))))
    {
        match &token.kind {
            Kind::Word | Kind::Vlan(_) => {}
            Kind::Interface if !symptom.interfaces.is_empty() => {}
            Kind::Vrf if symptom.vrf.as_ref() == Some(&token.text) => {}
            Kind::Place(Place::Node(node)) => symptom.devices.push(node.clone()),
            // Beside a device, a site only says where that is.
            Kind::Place(Place::Site(_)) if has_node && symptom.flow().is_none() => {}
            Kind::Place(Place::Site(site)) => {
                let there = inventory.devices().iter().filter(|device| device.site.as_ref() == Some(site));
                symptom.devices.extend(there.map(|device| device.node().to_owned()));
            }
            _ => symptom.unplaced.push(token.text.clone()),
        }
    }
}

fn asks_of_health(symptom: &Symptom, tokens: &[Token]) -> bool {
    symptom.complaint != Complaint::None
        || [DOWN, PARTIAL, SLOW, WORKING, HEALTH, "check audit verify"].iter().any(|list| says(tokens, list))
}

fn is_usable(symptom: &Symptom, tokens: &[Token], has_unmatched_selector: bool) -> bool {
    let count = |kind: Kind| tokens.iter().filter(|token| token.kind == kind && !token.is(JOINTS)).count();
    let is_foreign =
        count(Kind::Unknown) > count(Kind::Word).max(1) && !says(tokens, REACHING) && !says(tokens, RECEIVING);
    let names_something = !symptom.places().is_empty() || !symptom.vlans.is_empty();
    let complains = symptom.complaint != Complaint::None;
    !is_foreign
        && match symptom.subject {
            Subject::Query => names_something || !symptom.aspects.is_empty(),
            Subject::Audit => {
                asks_of_health(symptom, tokens) && (symptom.unplaced.is_empty() || has_unmatched_selector)
            }
            Subject::Flow(_) => names_something || complains,
            _ => true,
        }
}

/// In linear time, since a selector may pick thousands of nodes.
fn distinct<T: Clone + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}
