//! `linesman egress`.

use clap::{Args, ValueEnum};
use linesman_core::text::one_line;
use linesman_site::config::{Endpoint, Reach};
use linesman_site::egress;

use crate::context::Context;
use crate::exit::{DONE, Exit, done_if, usage};
use crate::output::{json_line, table, write_bytes};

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
    pub fn run(self, context: &Context) -> Exit {
        let endpoints = egress::with_name_servers(context.load_site()?.0.endpoints()?);
        match if self.json { Format::Json } else { self.format } {
            Format::Json => endpoints.iter().try_for_each(json_line)?,
            Format::Nftables => return nftables(&endpoints, &self.user),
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

fn nftables(endpoints: &[Endpoint], user: &str) -> Exit {
    let rules =
        egress::nftables(endpoints, user).ok_or_else(|| usage("--user takes the name or the number of a user"))?;
    for (host, error) in &rules.unresolved {
        note!("{} is left out, since it cannot be resolved: {error}", one_line(host));
    }
    for program in endpoints.iter().filter(|it| it.reach == Reach::Run) {
        note!("These rules also bind {}, which may need some of its own.", one_line(&program.host));
    }
    write_bytes(rules.text.as_bytes())?;
    done_if(rules.unresolved.is_empty())
}
