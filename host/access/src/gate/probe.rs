//! Telling the commands that send packets from those that only read, and where the packets go.

use std::net::IpAddr;

use linesman_core::Policy;

use super::grammar::Match;
use super::{Refusal, host_rules, join};

#[derive(Debug, Clone)]
pub enum Probe {
    /// More than one only where a shape leaves open which of its words is the target.
    To(Vec<IpAddr>),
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
            targets if targets.is_empty() => by_verb.then(|| Self::Untyped(join(&found.words))),
            targets => Some(Self::To(targets)),
        }
    }

    /// What it is counted against.
    pub fn targets(&self) -> Vec<String> {
        match self {
            Self::To(addresses) => addresses.iter().map(IpAddr::to_string).collect(),
            Self::Untyped(command) => vec![format!("the target of `{command}`")],
        }
    }

    pub fn check(&self, policy: &Policy) -> Result<(), Refusal> {
        let why = match self {
            Self::To(addresses) => addresses.iter().find_map(|address| {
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
