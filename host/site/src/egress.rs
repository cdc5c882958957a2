//! Firewall rules that let the service reach a site's endpoints, and nothing else.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, ToSocketAddrs};

use crate::config::{Endpoint, Reach};

/// The endpoints, and this machine's name servers if any is given by name.
pub fn with_name_servers(mut endpoints: Vec<Endpoint>) -> Vec<Endpoint> {
    if endpoints.iter().any(|it| it.reach == Reach::Dial && it.host.parse::<IpAddr>().is_err()) {
        endpoints.extend(name_servers());
    }
    endpoints
}

fn name_servers() -> Vec<Endpoint> {
    let settings = std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default();
    let servers = settings.lines().filter_map(|line| line.strip_prefix("nameserver")?.split_whitespace().next());
    servers
        .map(|server| Endpoint::dial("resolving names", server, 53))
        .flat_map(|it| [it.clone(), it.by_udp()])
        .collect()
}

pub struct Ruleset {
    pub text: String,
    /// The hosts that are left out.
    pub unresolved: Vec<(String, io::Error)>,
}

/// Absent if `user` is neither the name nor the number of a user. It blocks, to resolve names.
pub fn nftables(endpoints: &[Endpoint], user: &str) -> Option<Ruleset> {
    if user.is_empty() || !user.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) {
        return None;
    }
    let (mut allowed, mut unresolved) = ([BTreeSet::new(), BTreeSet::new()], Vec::new());
    for Endpoint { protocol, host, port, .. } in endpoints.iter().filter(|it| it.reach == Reach::Dial) {
        let Some(port) = port else { continue };
        match (host.as_str(), *port).to_socket_addrs() {
            Ok(found) => found.for_each(|it| {
                allowed[usize::from(it.is_ipv6())].insert(format!("            {} . {protocol} . {port},\n", it.ip()));
            }),
            Err(error) => unresolved.push((host.clone(), error)),
        }
    }
    let set = |(family, elements): (&str, BTreeSet<String>)| {
        let lines = String::from_iter(elements);
        let elements = if lines.is_empty() { lines } else { format!("        elements = {{\n{lines}        }}\n") };
        format!(
            "    set {family}_endpoints {{\n        type {family}_addr . inet_proto . inet_service\n{elements}    }}\n"
        )
    };
    let sets = String::from_iter(["ipv4", "ipv6"].into_iter().zip(allowed).map(set));
    let user = if user.parse::<u32>().is_ok() { user.to_owned() } else { format!("\"{user}\"") };
    let text = format!(
        "# Made by `linesman egress`. Load it with `nft -f`, and make it again when the site or its addresses change.
table inet linesman
delete table inet linesman
table inet linesman {{
{sets}    chain output {{
        type filter hook output priority filter;
        meta skuid {user} jump service
    }}
    chain service {{
        ct direction reply accept
        ip daddr . meta l4proto . th dport @ipv4_endpoints accept
        ip6 daddr . meta l4proto . th dport @ipv6_endpoints accept
        counter reject
    }}
}}
"
    );
    Some(Ruleset { text, unresolved })
}
