//! The terminal and SSH against simulated devices and real servers.
#![cfg(test)]

mod replies;
mod support;
