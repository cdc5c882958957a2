//! Which names may be looked up, and where. A name is free text, and reaches whoever serves its domain.

use std::net::IpAddr;

use linesman_core::Policy;
use linesman_core::dns_name::is_within;

use super::Refusal;

/// The public DNS delegates none of these, so no stranger's server is ever the one that answers for them.
const PRIVATE_DOMAINS: [&str; 8] = ["corp", "example", "home", "home.arpa", "internal", "invalid", "local", "test"];

pub fn check(servers: &[IpAddr], names: &[String], policy: &Policy) -> Result<(), Refusal> {
    let domains = || PRIVATE_DOMAINS.into_iter().chain(policy.domains.iter().map(String::as_str));
    if let Some(name) = names.iter().find(|name| !domains().any(|domain| is_within(name, domain))) {
        return Err(Refusal::because(format!(
            "{name} is in no domain of this site, and a look-up would carry it out (probes.domains in site.toml)"
        )));
    }
    let is_named = |server: &IpAddr| policy.resolvers.iter().any(|prefix| prefix.contains(server));
    match servers.iter().find(|server| !is_private(**server) && !is_named(server)) {
        Some(server) => Err(Refusal::because(format!(
            "{server} is no private address, and no resolver of this site (probes.resolvers in site.toml)"
        ))),
        None => Ok(()),
    }
}

fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => {
            let is_shared = matches!(address.octets(), [100, 64..128, ..]);
            address.is_private() || address.is_loopback() || is_shared
        }
        IpAddr::V6(address) => address.is_unique_local() || address.is_loopback(),
    }
}
