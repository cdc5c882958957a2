//! `linesman egress`.

use std::collections::BTreeSet;
use std::net::IpAddr;

use anyhow::Result;
use clap::{Args, ValueEnum};
use linesman_core::text::one_line;
use linesman_site::config::{Endpoint, Reach};

use crate::context::Context;
use crate::exit::{DONE, Exit, done_if, usage};
use crate::output::{json_line, table};

#[derive(Args)]
pub struct Egress {
    #[arg(long, default_value = "table")]
    format: Format,
    /// Print a line of JSON for each endpoint
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// For nftables, the user that the service runs as
    #[arg(long, default_value = "linesman", value_name = "NAME")]
    user: String,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    /// Rules that let the service's user reach these and nothing else. Names are resolved now
    #[value(alias = "nft")]
    Nftables,
    Json,
}

impl Egress {
    pub async fn run(self, context: &Context) -> Exit {
        let mut endpoints = context.load_site()?.0.endpoints()?;
        if endpoints.iter().any(|it| it.reach == Reach::Dial && it.host.parse::<IpAddr>().is_err()) {
            endpoints.extend(name_servers());
        }
        match if self.json { Format::Json } else { self.format } {
            Format::Json => endpoints.iter().try_for_each(json_line)?,
            Format::Nftables => return nftables(&endpoints, &self.user).await,
            Format::Table => {
                let row = |Endpoint { reach, purpose, protocol, host, port }| {
                    let port = port.map(|port| format!("{protocol}/{port}")).unwrap_or_default();
                    [format!("{reach:?}").to_lowercase(), host, port, purpose]
                };
                table(["DOES", "WHERE", "PORT", "FOR"], endpoints.into_iter().map(row))?;
            }
        }
        DONE
    }
}

fn name_servers() -> Vec<Endpoint> {
    let settings = std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default();
    let servers = settings.lines().filter_map(|line| line.strip_prefix("nameserver")?.split_whitespace().next());
    servers
        .map(|server| Endpoint::dial("resolving names", server, 53))
        .flat_map(|it| [it.clone(), it.by_udp()])
        .collect()
}

async fn nftables(endpoints: &[Endpoint], user: &str) -> Exit {
    if user.is_empty() || !user.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) {
        return Err(usage("--user takes the name or the number of a user"));
    }
    let (mut allowed, mut all_resolved) = ([BTreeSet::new(), BTreeSet::new()], true);
    for Endpoint { reach, protocol, host, port, .. } in endpoints {
        match (reach, port) {
            (Reach::Dial, Some(port)) => match tokio::net::lookup_host((host.as_str(), *port)).await {
                Ok(found) => found.for_each(|it| {
                    _ = allowed[usize::from(it.is_ipv6())].insert(format!("{} . {protocol} . {port}", it.ip()))
                }),
                Err(error) => {
                    all_resolved = false;
                    note!("{} is left out, since it cannot be resolved: {error}", one_line(host));
                }
            },
            (Reach::Run, _) => note!("These rules also bind {}, which may need some of its own.", one_line(host)),
            _ => {}
        }
    }
    print_rules(&allowed, user)?;
    done_if(all_resolved)
}

fn print_rules([four, six]: &[BTreeSet<String>; 2], user: &str) -> Result<()> {
    let user = if user.parse::<u32>().is_ok() { user.to_owned() } else { format!("{user:?}") };
    say!(
        "# Made by `linesman egress`. Load it with `nft -f`, and make it again when the site or its addresses change."
    )?;
    say!("table inet linesman\ndelete table inet linesman\ntable inet linesman {{")?;
    for (family, elements) in [("ipv4", four), ("ipv6", six)] {
        say!("    set {family}_endpoints {{\n        type {family}_addr . inet_proto . inet_service")?;
        if !elements.is_empty() {
            let lines: String = elements.iter().map(|element| format!("            {element},\n")).collect();
            say!("        elements = {{\n{lines}        }}")?;
        }
        say!("    }}")?;
    }
    say!(
        "    chain output {{\n        type filter hook output priority filter;\n        meta skuid {user} jump service\n    }}"
    )?;
    say!("    chain service {{\n        ct direction reply accept")?;
    say!("        ip daddr . meta l4proto . th dport @ipv4_endpoints accept")?;
    say!("        ip6 daddr . meta l4proto . th dport @ipv6_endpoints accept")?;
    say!("        counter reject\n    }}\n}}")
}
