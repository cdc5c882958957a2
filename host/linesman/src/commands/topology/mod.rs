//! `linesman topology`.

use anyhow::Result;
use clap::{Args, ValueEnum};
use linesman_investigate::picture;
use linesman_investigate::topology::{Cable, CableEnd, Inference, Topology as Map};
use linesman_server::routes::map;

use crate::context::Context;
use crate::exit::{DONE, Exit};
use crate::output::{STRONG, json_line, paint, table};

#[derive(Args)]
pub struct Topology {
    #[arg(long, default_value = "table")]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Map the snapshots of that time or baseline
    #[arg(long, value_name = "TIME|BASELINE")]
    at: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
    Dot,
    Svg,
}

impl Topology {
    pub async fn run(self, context: &Context) -> Exit {
        let map: Map = context
            .with_client(async |client| Ok(client.query(map::MAP, &map::When { at: self.at.clone() }).await?))
            .await?;
        match if self.json { Format::Json } else { self.format } {
            Format::Table => print_tables(&map)?,
            Format::Json => json_line(&map)?,
            Format::Dot => say!("{}", picture::dot(&map))?,
            Format::Svg => say!("{}", picture::svg(&map))?,
        }
        DONE
    }
}

fn print_tables(map: &Map) -> Result<()> {
    say!("{}", paint(STRONG, format_args!("This is {}.", map.title())))?;
    section(
        ["DEVICE", "PORT", "LAG", "NEIGHBOUR", "PORT", "LAG", "SHOWN BY", "EVIDENCE"],
        map.links.iter().map(link_row),
    )?;
    print_unknown(map)?;
    let peerings = map.devices.iter().flat_map(|device| device.peerings.iter().map(move |it| (&device.name, it)));
    let peerings = peerings.map(|(device, peering)| {
        let (peer, state) = (peering.device.clone().unwrap_or_default(), peering.state.clone().unwrap_or_default());
        [device.clone(), peering.protocol.clone(), peering.vrf.clone(), peering.neighbor.clone(), peer, state]
    });
    section(["DEVICE", "PEERING", "VRF", "ADDRESS", "PEER", "STATE"], peerings)?;
    let mut addresses: Vec<_> =
        map.devices.iter().flat_map(|device| device.addresses.iter().map(move |it| (&device.name, it))).collect();
    addresses.sort_by_key(|(_, own)| (&own.vrf, own.address.trunc(), own.address));
    let addresses = addresses.into_iter().map(|(device, own)| {
        let (subnet, address) = (own.address.trunc().to_string(), own.address.addr().to_string());
        [own.vrf.clone(), subnet, address, device.clone(), own.interface.clone()]
    });
    section(["VRF", "SUBNET", "ADDRESS", "DEVICE", "INTERFACE"], addresses)?;
    let unread = map.devices.iter().filter(|device| !device.unread.is_empty()).map(|device| {
        let read_at = device.read_at.map_or("never".to_owned(), |at| at.strftime("%Y-%m-%d %H:%M UTC").to_string());
        [device.name.clone(), read_at, device.unread.join("; ")]
    });
    section(["NOT READ IN FULL", "LAST ANSWERED", "WHY"], unread)
}

pub fn print_unknown(map: &Map) -> Result<()> {
    let row = |Cable { a, b, .. }: &Cable| [b.device.clone(), port(b), a.device.clone(), port(a)];
    section(["NOT IN THE INVENTORY", "PORT", "SEEN BY", "PORT"], map.unknown_neighbors.iter().map(row))
}

fn link_row(Cable { a, b, evidence, inferred_from }: &Cable) -> [String; 8] {
    let lag = |end: &CableEnd| end.lag.clone().unwrap_or_default();
    let shown_by = match inferred_from {
        None => "neighbours",
        Some(Inference::Subnet) => "subnet",
        Some(Inference::Peering) => "peering",
    };
    let evidence = evidence.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
    [a.device.clone(), port(a), lag(a), b.device.clone(), port(b), lag(b), shown_by.to_owned(), evidence]
}

fn port(end: &CableEnd) -> String {
    end.interface.clone().unwrap_or_default()
}

fn section<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Result<()> {
    let mut rows = rows.peekable();
    if rows.peek().is_none() {
        return Ok(());
    }
    say!()?;
    table(headings, rows)
}
