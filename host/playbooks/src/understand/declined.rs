//! The answer to a question that gives no symptom.

use linesman_core::Inventory;
use linesman_core::text::{did_you_mean, one_line, shorten};

use super::distinct;
use super::tokens::{Kind, Token};

/// Words, and the operation whose rows hold the facts about them.
const OPERATIONS: &[(&str, &str)] = &[
    ("port interface link", "interfaces"),
    ("route prefix", "routes"),
    ("arp", "arp"),
    ("mac", "mac"),
    ("lldp cdp", "neighbors"),
];

/// Why a question gives no symptom. Nothing is sent for it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Declined {
    pub why: String,
    /// The nearest questions and commands that can be answered.
    pub instead: Vec<String>,
}

pub fn decline(tokens: &[Token], unplaced: &[String], asks_for_facts: bool, inventory: &Inventory) -> Declined {
    let nodes = || inventory.devices().iter().map(|device| device.node());
    let named = tokens.iter().filter_map(|token| token.place()?.node());
    let examples = distinct(named.chain(nodes().take(20)).chain(["DEVICE", "ADDRESS"]));
    let (first, second) = (examples[0], examples[1]);
    let stray = tokens.iter().find(|token| token.kind == Kind::Stray && token.word.starts_with(char::is_alphabetic));
    let quoted = |text: &str| format!("\"{}\"", one_line(&shorten(text, 60)));
    let why = match (stray, unplaced) {
        _ if tokens.is_empty() => "The question is empty.".to_owned(),
        _ if asks_for_facts => "The playbooks look for faults, and this question asks for facts.".to_owned(),
        (Some(stray), _) => {
            let hint = did_you_mean(&stray.text, nodes());
            let stop = if hint.is_empty() { "." } else { "" };
            format!("The inventory has no device or site {}{hint}{stop}", quoted(&stray.text))
        }
        (None, []) => "The question names no device, site, address or symptom.".to_owned(),
        (None, words) => {
            let words = Vec::from_iter(words.iter().take(5).map(|word| quoted(word)));
            format!("The playbooks read English questions about a network, and could not place {}.", words.join(", "))
        }
    };
    let ask = |question: String| format!("linesman investigate \"{question}\"");
    let operation = OPERATIONS.iter().find(|(words, _)| tokens.iter().any(|token| token.is(words)));
    let instead = match asks_for_facts {
        true => [
            format!("linesman collect {} '*'", operation.map_or("facts", |(_, operation)| operation)),
            format!("linesman run {first} 'COMMAND'"),
            ask(format!("Is {first} healthy?")),
        ],
        false => [
            ask(format!("Can {first} reach {second}?")),
            ask(format!("Is {first} healthy?")),
            ask("Is anything wrong?".into()),
        ],
    };
    Declined { why, instead: instead.into() }
}

pub fn order() -> Declined {
    let why = "This reads as an order to change something, and an investigation only reads.".to_owned();
    Declined {
        why,
        instead: vec!["linesman change operations".to_owned(), "linesman change propose --help".to_owned()],
    }
}
