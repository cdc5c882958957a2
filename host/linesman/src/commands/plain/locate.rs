//! `linesman locate`.

use clap::Args;
use linesman_core::text::one_line;
use linesman_investigate::plain::{Located, Plain};
use serde_json::json;

use super::At;
use crate::context::Context;
use crate::exit::{Exit, done_if};
use crate::output::{STRONG, json_line, paint, table};

#[derive(Args)]
pub struct Locate {
    /// A MAC address in any notation, or an IP address
    #[arg(value_name = "MAC|IP")]
    target: String,
    /// The VRF of an IP address [default: any]
    #[arg(long)]
    vrf: Option<String>,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    at: At,
}

impl Locate {
    pub async fn run(self, context: &Context) -> Exit {
        let (answered, located) =
            self.at.ask::<Located>(context, Plain::Locate { target: self.target, vrf: self.vrf }).await?;
        let first = located.locations.first();
        if self.json {
            let port = first.map(|location| &location.port);
            json_line(&json!({
                "device": port.map(|port| &port.device),
                "interface": port.map(|port| &port.interface),
                "vlan": port.and_then(|port| port.vlan),
                "mac": port.map(|port| &port.mac).or(located.mac.as_ref()),
                "evidence": port.map(|port| port.evidence),
                "found": first.is_some(),
                "neighbor": first.and_then(|location| location.neighbor.as_ref()),
                "own": first.is_some_and(|location| location.own),
                "others": located.locations.get(1..).unwrap_or_default(),
                "trail": located.trail,
                "unasked": located.unasked,
                "summary": located.summary,
                "notes": answered.notes(&located.summary),
                "case": answered.case,
                "verdict": answered.verdict,
            }))?;
            return done_if(first.is_some());
        }
        say!("{}", paint(STRONG, one_line(&located.summary)))?;
        // The way there is of interest only when it led nowhere. Its ports are uplinks.
        let ports = match first {
            Some(_) => located.locations.iter().map(|location| &location.port).collect(),
            None => Vec::from_iter(&located.trail),
        };
        if !ports.is_empty() {
            let rows = ports.into_iter().map(|port| {
                let vlan = port.vlan.map(|vlan| vlan.to_string()).unwrap_or_default();
                [port.device.clone(), port.interface.clone(), vlan, port.mac.clone(), port.evidence.to_string()]
            });
            say!()?;
            table([if first.is_some() { "DEVICE" } else { "SEEN ON" }, "INTERFACE", "VLAN", "MAC", "EVIDENCE"], rows)?;
        }
        if first.is_none() && !located.unasked.is_empty() {
            say!()?;
            table(["NOT ASKED", "WHY"], located.unasked.iter().map(|it| [it.device.clone(), it.why.clone()]))?;
        }
        answered.print_notes(&located.summary)?;
        done_if(first.is_some())
    }
}
