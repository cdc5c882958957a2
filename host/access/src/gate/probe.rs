//! Telling the commands that send packets from those that only read, and where the packets go.

use std::net::IpAddr;

use linesman_core::Policy;

use super::grammar::Match;
use super::{Refusal, host_rules, join, lookup};

#[derive(Debug, Clone)]
pub enum Probe {
    /// More than one only where a shape leaves open which of its words is the target.
    To(Vec<IpAddr>),
    /// It asks these servers, or else the device's own, about these names.
    LookUp(Vec<IpAddr>, Vec<String>),
    /// Its rule takes any word as the target, so it may be a name. This is the whole command.
    Untyped(String),
}

impl Probe {
    pub fn of(found: &Match) -> Option<Self> {
        let words = || found.words.iter().map(|word| word.text.as_str());
        let keywords = || found.words.iter().filter(|word| word.declared).map(|word| word.text.as_str());
        let by_verb = host_rules::has_probe_verb(words());
        let is_lookup = keywords().any(host_rules::is_read_verb);
        let targets = found.addresses.iter().filter(|address| by_verb || (address.is_unicast && !is_lookup));
        match targets.map(|target| target.address.to_canonical()).collect::<Vec<_>>() {
            targets if !found.names.is_empty() => Some(Self::LookUp(targets, found.names.clone())),
            targets if targets.is_empty() => by_verb.then(|| Self::Untyped(join(&found.words))),
            targets => Some(Self::To(targets)),
        }
    }

    /// What it is counted against.
    pub fn targets(&self) -> Vec<String> {
        match self {
            Self::LookUp(servers, _) if servers.is_empty() => vec!["the device's own resolver".to_owned()],
            Self::To(addresses) | Self::LookUp(addresses, _) => addresses.iter().map(IpAddr::to_string).collect(),
            Self::Untyped(command) => vec![format!("the target of `{command}`")],
        }
    }

    pub fn check(&self, policy: &Policy) -> Result<(), Refusal> {
        if let Self::LookUp(servers, names) = self {
            lookup::check(servers, names, policy)?;
        }
        let why = match self {
            Self::To(addresses) | Self::LookUp(addresses, _) => addresses.iter().find_map(|address| {
                let prefix = policy.unprobed.iter().find(|prefix| prefix.contains(address))?;
                Some(format!("{address} is in {prefix}, which this site excludes from probing"))
            }),
            Self::Untyped(_) => (!policy.unprobed.is_empty()).then(|| {
                "this site excludes prefixes from probing, so a probe's target must be an address, and never a name"
                    .into()
            }),
        };
        why.map_or(Ok(()), |why| Err(Refusal::because(format!("{why} (probes.exclude in site.toml)"))))
    }
}
