//! The procedures on small networks held in memory. All replies here are synthetic.
#![cfg(test)]

mod bench;
mod beneath;
mod filters;
mod honesty;
mod large;
mod links;
mod routing;
mod services;
mod slowness;
mod sweeps;
mod switching;
mod translation;
mod unseen;
