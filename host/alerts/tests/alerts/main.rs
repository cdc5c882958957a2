//! Alerts on a clock that the tests move, with real cases and a real store. All bodies are synthetic.
#![cfg(test)]

mod grouping;
mod intake;
mod outbox;
mod queue;
mod support;
mod symptoms;
