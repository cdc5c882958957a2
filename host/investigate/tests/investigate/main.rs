//! Cases over a real store, with devices in memory and a scripted model behind an OpenAI-compatible URL.
#![cfg(test)]

mod support;

mod after_playbooks;
mod bounds;
mod brakes;
mod context;
mod delegation;
mod durability;
mod misbehaving;
mod reasoning;
mod reports;
mod review;
mod rows;
mod small_jobs;
