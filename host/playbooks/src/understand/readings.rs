//! Everything that a question could mean, given only the names and numbers in it. A model chooses one reading, so it
//! can add no name and drop none.

use linesman_core::symptom::{Complaint, Flow, Place, Protocol, Routing, Service, Subject, Symptom};
use linesman_core::text::{parse_mac, shorten};
use linesman_core::{Inventory, Operation};

use super::names::Names;
use super::tokens::{Kind, Token, tokens_of};
use super::{distinct, protocols_in, selected, tagging};
use crate::plain::Plain;

/// Each table's words in a reading, its operation, and the words that ask for it. Of two that are asked for, as in
/// "interface counters", the earlier is meant.
pub(super) const TABLES: [(&str, &str, &str); 14] = [
    ("counters", "counters", "counter statistics stats"),
    ("MAC table", "mac", "mac"),
    ("ARP table", "arp", "arp"),
    ("NTP status", "ntp", "ntp sync synchronize synchronise synchronization clock"),
    ("VLANs", "vlans", "vlan"),
    ("logs", "logs", "log"),
    ("CPU, memory and temperature", "health", "cpu memory mem ram temperature temp"),
    ("BGP peers", "bgp", "bgp"),
    ("OSPF neighbours", "ospf", "ospf"),
    ("LLDP neighbours", "neighbors", "lldp cdp neighbor neighbour"),
    ("routes", "routes", "route routing"),
    ("versions, models and uptime", "facts", "version model uptime firmware software os release serial"),
    ("IP addresses", "addresses", "address ip"),
    ("interfaces", "interfaces", "interface port int"),
];
pub(super) const OFF_TOPIC: &str = "Not about the network";
/// What a reading says between the two ends of a flow.
const COMPLAINTS: [(&str, Complaint); 4] = [
    ("cannot reach", Complaint::Down),
    ("loses packets to", Complaint::Partial),
    ("is slow to reach", Complaint::Slow),
    ("may or may not reach", Complaint::None),
];

#[derive(Debug, Clone, PartialEq)]
pub enum Meaning {
    Symptom(Symptom),
    Plain(Plain),
}

#[derive(Debug, Clone)]
pub struct Readings {
    /// The question, with a short label such as `DEV1` in place of each name.
    pub question: String,
    /// Each reading as a sentence. Those with no meaning are the ways to say that nothing can be investigated.
    pub choices: Vec<(String, Option<Meaning>)>,
    labels: Vec<(String, String)>,
    pub(super) tokens: Vec<Token>,
}

/// Whether the parser may have missed the point of the question that gave this symptom.
pub fn is_unclear(symptom: &Symptom) -> bool {
    let is_whole = match &symptom.subject {
        Subject::Query => return true,
        Subject::Flow(flow) => flow.from.is_some() && flow.to.is_some(),
        Subject::Session { .. } | Subject::Service { .. } | Subject::Interface => true,
        Subject::Device | Subject::Audit => false,
    };
    !is_whole && !symptom.unplaced.is_empty()
}

/// What a question names, whatever its language.
struct Named {
    /// With their labels.
    places: Vec<(String, Place)>,
    macs: Vec<(String, String)>,
    port: Option<(Option<Protocol>, u16)>,
    size: Option<u32>,
    routing: Option<Routing>,
    /// The fields that every reading shares. Its `unplaced` are the names that stand for nothing known.
    shared: Symptom,
}

impl Readings {
    /// `beside` are the selectors that were given with the question.
    pub fn of(question: &str, beside: &[String], inventory: &Inventory) -> Self {
        let names = Names::of(inventory);
        let mut tokens = tokens_of(question, &names);
        tagging::tag(&mut tokens, &names);
        let mut labels = Vec::new();
        let mut named = Named::among(&tokens, &names, &mut labels);
        if named.places.is_empty() {
            named.shared.devices = selected(beside, inventory).0;
        }
        let mut choices = Vec::new();
        named.offer_flows(&mut choices);
        named.offer_faults(&mut choices);
        named.offer_facts(inventory, &mut choices);
        choices.retain(|(_, meaning)| !matches!(meaning, Meaning::Plain(plain) if plain.check(inventory).is_err()));
        // These words are the same in any language.
        let says = |words: &str| tokens.iter().any(|token| token.is_spelt(words));
        choices.retain(|(_, meaning)| match meaning {
            Meaning::Symptom(Symptom { subject: Subject::Session { .. }, .. }) if named.routing.is_some() => true,
            Meaning::Plain(Plain::Collect { operation, .. }) if named.routing.is_some() => {
                named.routing.map(Routing::as_str) == Some(&operation.name)
            }
            _ if named.routing.is_some() => false,
            Meaning::Symptom(it) if !it.interfaces.is_empty() && !named.nodes().is_empty() => {
                it.subject == Subject::Interface
            }
            Meaning::Symptom(Symptom { subject: Subject::Flow(_), .. }) | Meaning::Plain(Plain::Path { .. }) => {
                !says("dhcp")
            }
            _ => named.port.is_none(),
        });
        let refusals = ["Change something", OFF_TOPIC].map(|words| (words.to_owned(), None));
        let choices = choices.into_iter().map(|(words, meaning)| (words, Some(meaning))).chain(refusals).collect();
        labels.sort_by_key(|(_, written)| std::cmp::Reverse(written.len()));
        let question =
            labels.iter().fold(question.to_owned(), |text, (label, written)| replaced(&text, written, label));
        Self { question, choices, labels, tokens }
    }

    /// Whether the text has the label of each place in the question.
    pub(super) fn keeps_the_names(&self, text: &str) -> bool {
        self.labels
            .iter()
            .all(|(label, _)| label.starts_with("PORT") || !self.question.contains(label) || text.contains(label))
    }

    /// The text with the question's own names in place of the labels.
    pub(super) fn unmasked(&self, text: &str) -> String {
        self.labels.iter().fold(text.to_owned(), |text, (label, written)| replaced(&text, label, written))
    }
}

/// Only where `word` is not a part of a longer name.
fn replaced(text: &str, word: &str, by: &str) -> String {
    let (mut result, mut from) = (String::new(), 0);
    for (at, _) in text.match_indices(word) {
        let joins = |c: Option<char>| c.is_some_and(|c| c.is_ascii_alphanumeric() || c == '-');
        if !joins(text[..at].chars().next_back()) && !joins(text[at + word.len()..].chars().next()) {
            result += &text[from..at];
            result += by;
            from = at + word.len();
        }
    }
    result + &text[from..]
}

impl Named {
    fn among(tokens: &[Token], names: &Names, labels: &mut Vec<(String, String)>) -> Self {
        let routing = protocols_in(tokens).first().copied();
        let mut named =
            Self { places: Vec::new(), macs: Vec::new(), port: None, size: None, routing, shared: Symptom::default() };
        let mut label = |sort: &str, written: &str| {
            let known = labels.iter().filter(|(label, _)| label.starts_with(sort)).map(|(_, it)| it.to_lowercase());
            let known = distinct(known.chain([written.to_lowercase()]));
            let label = format!("{sort}{}", known.iter().take_while(|it| **it != written.to_lowercase()).count() + 1);
            labels.push((label.clone(), written.to_owned()));
            label
        };
        for token in tokens {
            match &token.kind {
                _ if parse_mac(&token.text).is_some() => {
                    named.macs.push((label("MAC", &token.text), token.text.clone()))
                }
                Kind::Place(place) => {
                    let sort = match place {
                        Place::Node(_) | Place::NodeAt(..) => "DEV",
                        Place::Site(_) => "SITE",
                        Place::Address(_) => "IP",
                        Place::Prefix(_) => "NET",
                        Place::Name(_) => "NAME",
                    };
                    let label = label(sort, &token.text);
                    if !named.places.iter().any(|(_, known)| known == place) {
                        named.places.push((label, place.clone()));
                    }
                }
                Kind::Interface if token.word.contains(char::is_numeric) => {
                    label("PORT", &token.text);
                    named.shared.interfaces.push(token.text.clone());
                }
                &Kind::Port(protocol, port) if named.port.is_none_or(|(_, known)| known == port) => {
                    named.port = Some((protocol, port))
                }
                &Kind::Size(size) => named.size = Some(size),
                &Kind::Vlan(vlan) => named.shared.vlans.push(vlan),
                Kind::Vrf => named.shared.vrf = Some(token.text.clone()),
                Kind::Port(..) => named.shared.unplaced.push(token.text.clone()),
                Kind::Stray
                    if token.word.contains(|c: char| c.is_ascii_digit()) || names.resembles_a_node(&token.text) =>
                {
                    named.shared.unplaced.push(shorten(&token.text, 60).into_owned());
                }
                _ => {}
            }
        }
        named
    }

    fn nodes(&self) -> Vec<String> {
        let named = self.places.iter().filter_map(|(_, place)| place.node().map(str::to_owned));
        named.chain(self.shared.devices.iter().cloned()).collect()
    }

    /// The symptom, with all that it does not hold as `devices` or as `unplaced`.
    fn symptom(&self, subject: Subject, complaint: Complaint) -> Symptom {
        let mut symptom = Symptom { subject, complaint, ..self.shared.clone() };
        let mut held = symptom.places();
        match &symptom.subject {
            Subject::Session { peer, .. } => held.extend(peer.map(Place::Address)),
            Subject::Service { name, .. } => held.extend(name.clone().map(Place::Name)),
            _ => {}
        }
        for (_, place) in self.places.iter().filter(|(_, place)| !held.contains(place)) {
            match place.node() {
                Some(node) => symptom.devices.push(node.to_owned()),
                None => symptom.unplaced.push(place.to_string()),
            }
        }
        symptom.unplaced.extend(self.macs.iter().map(|(_, mac)| mac.clone()));
        if symptom.flow().is_none() {
            symptom.unplaced.extend(self.port.map(|(_, port)| port.to_string()));
        }
        symptom
    }

    fn offer_flows(&self, choices: &mut Vec<(String, Meaning)>) {
        let ends = Vec::from_iter(self.places.iter().take(4).map(Some));
        let pairs = match ends[..] {
            [only] => vec![(only, None), (None, only)],
            _ => Vec::from_iter(
                ends.iter().flat_map(|&from| ends.iter().map(move |&to| (from, to))).filter(|(a, b)| a != b),
            ),
        };
        // A number that the question does not call a port in English may still be one.
        let numbers = self.shared.unplaced.iter().filter_map(|word| word.parse::<u16>().ok().filter(|it| *it > 0));
        let numbers =
            Vec::from_iter([None].into_iter().chain(numbers.filter(|_| self.port.is_none()).take(3).map(Some)));
        for ((from, to), (words, complaint)) in pairs.into_iter().flat_map(|pair| COMPLAINTS.map(|it| (pair, it))) {
            let end = |end: Option<&'_ (String, Place)>| end.map_or("anything".to_owned(), |(label, _)| label.clone());
            let sender = from.map_or("Everyone", |(label, _)| label);
            for number in &numbers {
                let port = self.port.or(number.map(|number| (None, number)));
                let flow = Flow {
                    from: from.map(|it| it.1.clone()),
                    to: to.map(|it| it.1.clone()),
                    protocol: port.map(|(protocol, _)| protocol.unwrap_or(Protocol::Tcp)),
                    port: port.map(|(_, port)| port),
                    size: self.size,
                    ipv6: false,
                };
                let mut symptom = self.symptom(Subject::Flow(flow), complaint);
                symptom.unplaced.retain(|word| number.is_none() || word.parse().ok() != *number);
                let on = number.map(|number| format!(" on port {number}")).unwrap_or_default();
                choices.push((format!("{sender} {words} {}{on}", end(to)), Meaning::Symptom(symptom)));
            }
        }
    }

    fn offer_faults(&self, choices: &mut Vec<(String, Meaning)>) {
        let mut offer = |words: &str, subject, complaint| {
            choices.push((words.to_owned(), Meaning::Symptom(self.symptom(subject, complaint))));
        };
        let (nodes, places) = (self.nodes(), || self.places.iter().map(|(_, place)| place));
        let peer = places().find_map(Place::address);
        offer("A routing session has trouble", Subject::Session { protocol: self.routing, peer }, Complaint::Down);
        if !nodes.is_empty() && !self.shared.interfaces.is_empty() {
            offer("An interface has trouble", Subject::Interface, Complaint::Down);
        } else if !nodes.is_empty() && places().all(|place| place.node().is_some()) {
            offer("The device may be unwell", Subject::Device, Complaint::None);
        } else if self.places.is_empty() {
            offer("Is anything broken?", Subject::Audit, Complaint::None);
        }
        let name = places().find_map(|place| if let Place::Name(name) = place { Some(name.clone()) } else { None });
        let hosts = Vec::from_iter(places().filter(|place| !matches!(place, Place::Name(_))));
        if hosts.len() <= 1 {
            let at = hosts.first().copied().cloned();
            offer(
                "Hosts get no IP address",
                Subject::Service { service: Service::Dhcp, at: at.clone(), name: None },
                Complaint::Down,
            );
            offer("Names do not resolve", Subject::Service { service: Service::Dns, at, name }, Complaint::Down);
        }
    }

    /// A table cannot show that a name was left out, so one is offered only if it takes in all of them.
    fn offer_facts(&self, inventory: &Inventory, choices: &mut Vec<(String, Meaning)>) {
        let Symptom { unplaced, interfaces, vlans, vrf, .. } = &self.shared;
        if !unplaced.is_empty() || !interfaces.is_empty() || !vlans.is_empty() {
            return;
        }
        let mut offer = |words: String, plain| choices.push((words, Meaning::Plain(plain)));
        match (&self.places[..], &self.macs[..]) {
            ([], [(label, target)]) => offer(
                format!("Find the switch port of {label}"),
                Plain::Locate { target: target.clone(), vrf: vrf.clone() },
            ),
            ([(label, Place::Address(address))], []) => {
                offer(
                    format!("Find the switch port of {label}"),
                    Plain::Locate { target: address.to_string(), vrf: vrf.clone() },
                );
            }
            ([first, second], []) => {
                for (from, to) in [(first, second), (second, first)] {
                    let (protocol, port) = self.port.map_or((None, None), |(protocol, port)| (protocol, Some(port)));
                    let (source, destination) = (from.1.to_string(), to.1.to_string());
                    let path = Plain::Path { source, destination, vrf: vrf.clone(), protocol, port, size: self.size };
                    offer(format!("Show the path from {} to {}", from.0, to.0), path);
                }
            }
            _ => {}
        }
        let selects = |(_, place): &(String, Place)| matches!(place, Place::Node(_) | Place::Site(_));
        if self.places.iter().all(selects) && self.macs.is_empty() && vrf.is_none() {
            let sites =
                self.places.iter().filter(|(_, place)| place.node().is_none()).map(|(_, site)| site.clone().into());
            let nodes = self.nodes();
            let rows = nodes.iter().flat_map(|node| inventory.rows_of(node)).map(|row| row.name.clone());
            let devices =
                Some(Vec::from_iter(rows.chain(sites))).filter(|it| !it.is_empty()).unwrap_or(vec!["*".to_owned()]);
            for (words, operation, _) in TABLES {
                let (operation, devices) = (Operation::new(operation), devices.clone());
                offer(
                    format!("Show the {words}"),
                    Plain::Collect { operation, devices, selection: Default::default(), otherwise: Vec::new() },
                );
            }
        }
    }
}
