//! Tests that drive the built binary as its users do. A module for each topic; one binary, since linking is slow.
#![cfg(test)]

mod support;

mod bounds;
mod breakers;
mod captures;
mod cases;
mod changes;
mod contexts;
mod custody;
mod damage;
mod erasure;
mod eval;
mod evidence;
mod fabric;
mod fleet;
mod frozen;
mod harness;
mod hostile_plugins;
mod jumps;
#[cfg(feature = "lab")]
mod lab;
mod large_tables;
mod limits;
mod logins;
mod many_devices;
mod map;
mod misleading;
mod one_row;
mod other_ways;
mod plugins;
mod policy;
mod probes;
mod project;
mod run;
mod service;
mod site;
mod sources;
mod state;
mod switching;
mod symptoms;
mod templates;
mod terminal;
#[cfg(feature = "lab")]
mod tutorial;
mod vendor_filters;
mod vendors;
mod ways;
