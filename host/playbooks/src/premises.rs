//! What a question takes for granted. Where that is not so, an answer about something else must not pass for its own.

use linesman_core::Operation;
use linesman_core::text::{abbreviates, shorten};

use crate::question::Place;
use crate::scene::{Ask, Plane, Scene, listed};

/// Its words in a question, its operation, and its name.
const PROTOCOLS: [(&str, &str, &str); 3] =
    [("bgp", "bgp", "BGP"), ("ospf", "ospf", "OSPF"), ("is-is|isis", "isis", "IS-IS")];

impl Scene<'_> {
    /// Whether the question's destination and interfaces exist. Each that does not becomes a gap.
    pub async fn has_its_subject(&mut self, places: &[Place]) -> bool {
        let before = self.gaps.len();
        if let Some(name) = self.question.unplaced_destination.clone().filter(|_| self.question.places.len() < 2) {
            let summary = format!("{name:?} is no device, site or address, so the traffic to it was not followed.");
            self.gap(None, summary, Some("Name the destination by its address.".to_owned()));
        }
        self.admit_absent_interfaces(&Vec::from_iter(places.iter().filter_map(Place::node))).await;
        self.gaps.len() == before
    }

    /// A word that differs from an interface of these nodes only by its number.
    async fn admit_absent_interfaces(&mut self, nodes: &[&str]) {
        let numbered = |word: &&String| word.starts_with(char::is_alphabetic) && word.ends_with(char::is_numeric);
        let words = self.question.words.iter().filter(numbered).filter(|word| !word.starts_with("vlan"));
        let words: Vec<String> = words.cloned().collect();
        let mut names = Vec::new();
        for node in nodes.iter().filter(|_| !words.is_empty()) {
            let reading = self.read(node, "interfaces", "to find the interface that the question names").await;
            if !reading.is_complete() {
                return;
            }
            names.extend(reading.rows().iter().map(|interface| interface.word("name")));
        }
        let renumbered = |name: &str| format!("{}0", name.split(char::is_numeric).next().unwrap_or_default());
        for word in words.iter().filter(|word| !names.iter().any(|name| abbreviates(word, name))) {
            if names.iter().any(|name| abbreviates(&renumbered(word), &renumbered(name))) {
                let summary = format!("There is no interface {:?} on {}.", shorten(word, 60), listed(nodes));
                self.gap(None, summary, Some(format!("`linesman collect interfaces {}` lists them.", nodes[0])));
            }
        }
    }

    /// For a case that found no fault, which is no answer if the question asked for something else.
    pub async fn admit_unanswered(&mut self, places: &[Place]) {
        if self.question.asks_for_facts() && !self.in_doubt {
            let summary = "The playbooks look for faults, and this question asks for something else.".to_owned();
            self.gap(None, summary, Some("Use `linesman collect` or `linesman run`, or configure a model.".to_owned()));
        }
        let named = Vec::from_iter(PROTOCOLS.into_iter().filter(|(words, ..)| self.question.says(words)));
        let names = Vec::from_iter(named.iter().map(|(.., name)| *name)).join(" or ");
        'nodes: for node in places.iter().filter_map(Place::node) {
            if named.is_empty() || !self.map.is_router(node) {
                continue;
            }
            for (_, operation, _) in &named {
                let ask = Ask { plane: Plane::Routing, ..Ask::new(node, Operation::new(*operation)) };
                let reading = self.ask(ask, "to see whether it runs the protocol that the question names").await;
                if !reading.rows().is_empty() || !(reading.is_complete() || reading.is_switched_off()) {
                    continue 'nodes;
                }
            }
            let summary = format!("The question is about {names}, and {node} has no {names} neighbour at all.");
            self.gap(Some(node), summary, Some(format!("Check whether {node} is meant to run {names}.")));
        }
    }
}
