//! `linesman path`.

use anyhow::Result;
use clap::Args;
use linesman_core::Verdict;
use linesman_core::text::one_line;
use linesman_investigate::plain::{Direction, Hop, Outcome, Paths, Plain};
use serde_json::json;

use super::At;
use crate::commands::flow::Packet;
use crate::context::Context;
use crate::exit::{Exit, done_if};
use crate::output::{BAD, DOUBTFUL, GOOD, STRONG, json_line, paint, table};

#[derive(Args)]
pub struct Path {
    /// An address or a device
    source: String,
    /// An address or a device
    destination: String,
    /// The VRF that both are in [default: the default one]
    #[arg(long)]
    vrf: Option<String>,
    #[command(flatten)]
    packet: Packet,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    at: At,
}

impl Path {
    pub async fn run(self, context: &Context) -> Exit {
        let Packet { protocol, port, size } = self.packet;
        let plain =
            Plain::Path { source: self.source, destination: self.destination, vrf: self.vrf, protocol, port, size };
        let (answered, Paths { forward, reverse, summary }) = self.at.ask(context, plain).await?;
        if self.json {
            json_line(&json!({
                "forward": forward,
                "reverse": reverse,
                "summary": summary,
                "understood": answered.understood,
                "notes": answered.notes(&summary),
                "case": answered.case,
                "verdict": answered.verdict,
            }))?;
        } else {
            forward.iter().try_for_each(|way| print("To", way))?;
            reverse.iter().try_for_each(|way| print("Back to", way))?;
            if reverse.is_none() || answered.verdict != Verdict::Answered {
                say!("{}", one_line(&summary))?;
            }
            answered.print_notes(&summary)?;
        }
        done_if(answered.verdict == Verdict::Answered)
    }
}

fn print(title: &str, way: &Direction) -> Result<()> {
    say!("{}", paint(STRONG, format_args!("{title} {}", way.destination)))?;
    let row = |hop: &Hop| {
        let shares = way.hops.iter().filter(|other| (&other.device, &other.vrf) == (&hop.device, &hop.vrf)).count();
        let route = match (hop.protocol.as_deref().unwrap_or_default(), hop.vlan, &hop.tunnel) {
            ("bridge", Some(vlan), _) => format!("bridged in VLAN {vlan}"),
            ("bridge", None, _) => "bridged".to_owned(),
            (protocol, _, Some(tunnel)) => format!("{} {protocol}, under {tunnel}", hop.prefix),
            (protocol, ..) => format!("{} {protocol}", hop.prefix),
        };
        [
            format!("{}{}", hop.hop, if shares > 1 && hop.vlan.is_none() { " equal cost" } else { "" }),
            hop.device.clone(),
            hop.vrf.clone(),
            route,
            hop.interface.clone().unwrap_or_default(),
            hop.next_hop.map(|address| address.to_string()).unwrap_or_default(),
            hop.next_device.clone().unwrap_or_default(),
            hop.evidence.to_string(),
        ]
    };
    if !way.hops.is_empty() {
        table(["HOP", "DEVICE", "VRF", "ROUTE", "OUT", "NEXT HOP", "TO", "EVIDENCE"], way.hops.iter().map(row))?;
    }
    for end in &way.ends {
        let style = match end.outcome {
            Outcome::Arrives | Outcome::Attached => GOOD,
            Outcome::LeavesInventory | Outcome::Unknown => DOUBTFUL,
            _ => BAD,
        };
        say!("{}", paint(style, one_line(&end.summary)))?;
    }
    say!()
}
