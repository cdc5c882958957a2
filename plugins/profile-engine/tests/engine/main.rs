//! The profile format, from TOML as an author writes it to commands and rows.

#![cfg(test)]

mod clauses;
mod json;
mod layouts;
mod lines;
mod mistakes;
mod render;
mod saved;

use linesman_plugin::{Context, Operation, Parsed, Platform, Plugin, Problem, Reply};
use linesman_profile_engine::Engine;

fn load(profile: &str) -> Result<Engine, Problem> {
    let document: toml::Table = toml::from_str(profile).expect("the test's profile is TOML");
    Engine::new(&serde_json::to_vec(&document).expect("TOML fits in JSON"))
}

fn engine(profile: &str) -> Engine {
    let engine = load(profile).expect("the test's profile loads");
    assert_eq!(engine.check(), []);
    engine
}

/// `routes vrf=red`.
fn operation(text: &str) -> Operation {
    let mut words = text.split(' ');
    let operation = Operation::new(words.next().unwrap_or_default());
    words
        .filter_map(|word| word.split_once('='))
        .fold(operation, |operation, (name, value)| operation.with(name, value))
}

fn parse(engine: &Engine, asked: &str, text: &str) -> Parsed {
    let (operation, context) = (operation(asked), Context::default());
    let commands = engine.render(&operation, &context).expect("the operation renders");
    let parsed = engine.parse(&operation, Reply::new(&commands[0], text), &context).expect("the reply is parsed");
    let spans = parsed.rows.iter().flat_map(|row| row.value_spans.values().chain([&row.span]));
    for span in spans.chain(&parsed.not_understood) {
        assert!(text.get(span.clone()).is_some(), "{span:?} is not in {text:?}");
    }
    parsed
}

/// Each row as `name=value ...`.
fn table(parsed: &Parsed) -> Vec<String> {
    let cells = parsed.rows.iter().map(|row| row.values.iter().map(|(name, value)| format!("{name}={value}")));
    cells.map(|cells| cells.collect::<Vec<_>>().join(" ")).collect()
}

fn not_understood<'a>(parsed: &Parsed, text: &'a str) -> Vec<&'a str> {
    parsed.not_understood.iter().map(|span| &text[span.clone()]).collect()
}
