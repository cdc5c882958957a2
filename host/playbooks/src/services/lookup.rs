//! Asking a name server from a device, and reading what a server's own settings say of a name.

use std::net::IpAddr;

use linesman_core::Operation;
use linesman_core::dns_name::is_within;

use super::{addresses_in, of_kind};
use crate::Observation;
use crate::reading::{Fact, Reading};
use crate::scene::{Ask, Scene, listed};
use crate::tables::family;

/// Aliases may point at aliases, but not for ever.
const MAX_ALIASES: usize = 8;
/// A busy machine is slow now and then, so a slow answer counts only if these further ones are slow too.
const FURTHER_SAMPLES: usize = 2;

/// A device that sends look-ups.
#[derive(Debug, Clone)]
pub struct Asker {
    pub node: String,
    /// The address to send from, where the device stands in for a host.
    pub source: Option<IpAddr>,
}

#[derive(Debug, Clone)]
pub struct Answer {
    pub server: IpAddr,
    pub addresses: Vec<IpAddr>,
    pub row: Fact,
}

/// Absent if the device cannot ask, or may not.
pub async fn look_up(scene: &mut Scene<'_>, asker: &Asker, name: &str, server: IpAddr) -> Option<Answer> {
    let mut operation = Operation::new("name_lookup").with("name", name).with("server", server.to_string());
    if let Some(source) = asker.source {
        operation = operation.with("source", source.to_string());
    }
    if scene.symptom.flow().is_some_and(|flow| flow.ipv6) {
        operation = operation.with("family", family(true));
    }
    let answer = |reading: Reading| {
        let row = reading.facts().into_iter().next()?;
        Some(Answer { server, addresses: addresses_in(&row), row })
    };
    let ask = Ask::new(&asker.node, operation);
    let mut best = answer(scene.ask(ask.clone(), "to look up the name").await)?;
    for sample in 0..FURTHER_SAMPLES {
        if best.is_slow(scene) || (best.is_silent() && sample == 0) {
            let again = answer(scene.ask(ask.clone().afresh(), "to see whether that was chance").await);
            best = again.filter(|again| again.time() < best.time()).unwrap_or(best);
        }
    }
    Some(best)
}

impl Answer {
    pub fn is_silent(&self) -> bool {
        self.row.is("status", "silent")
    }

    /// Whether a host would take it as final, and ask no other resolver.
    pub fn is_final(&self) -> bool {
        self.row.is("status", "answered") || self.row.is("status", "no-such-name")
    }

    pub fn time(&self) -> i64 {
        self.row.integer("time_ms").unwrap_or(i64::MAX)
    }

    pub fn is_slow(&self, scene: &Scene<'_>) -> bool {
        !self.is_silent() && self.time() >= scene.settings.slow_lookup_ms
    }

    pub fn observed(&self) -> Option<Observation> {
        let (server, name) = (self.server, self.row.word("name"));
        let said = match self.row.text("status") {
            _ if !self.addresses.is_empty() => {
                format!("gives {} in {} ms", listed(self.row.list("addresses")), self.row.word("time_ms"))
            }
            Some("silent") => "does not answer".to_owned(),
            Some("refused") => "refuses".to_owned(),
            Some("failed") => "fails".to_owned(),
            _ => "has no address for it".to_owned(),
        };
        self.row.shows(&["addresses", "status"], format!("Asked for {name} from {}, {server} {said}.", self.row.node))
    }
}

/// The rows that lead from a name to its addresses, the name's own first.
pub fn records_for(configuration: &Reading, name: &str) -> Vec<Fact> {
    let (records, mut name, mut chain) = (of_kind(configuration, "dns_record"), name.to_owned(), Vec::new());
    while chain.len() < MAX_ALIASES {
        let fits = |row: &&Fact| {
            let fits =
                |own: &String| own.eq_ignore_ascii_case(&name) || (row.flag("wildcard") && is_within(&name, own));
            row.list("names").iter().any(fits)
        };
        let Some(record) = records.iter().filter(fits).min_by_key(|row| row.flag("wildcard")) else { break };
        chain.push(record.clone());
        let Some(target) = record.text("alias_of") else { break };
        target.clone_into(&mut name);
    }
    chain
}

/// The forwarders of the longest domain that holds the name. One with no address keeps the name to the server itself.
pub fn forwarders_for(configuration: &Reading, name: &str) -> Vec<Fact> {
    let fit = |row: &Fact| match row.list("domains") {
        [] => Some(0),
        domains => domains.iter().filter(|domain| is_within(name, domain)).map(String::len).max(),
    };
    let forwarders = of_kind(configuration, "dns_forwarder");
    let best = forwarders.iter().filter_map(fit).max();
    forwarders.into_iter().filter(|row| best.is_some() && fit(row) == best).collect()
}
