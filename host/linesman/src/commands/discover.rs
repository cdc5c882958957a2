//! `linesman discover`.

use anyhow::Context as _;
use clap::Args;
use linesman_core::text::{counted, one_line};
use linesman_server::routes::devices::Selection;
use linesman_server::routes::map::{self, Discovered};

use super::run::selectors;
use super::topology::print_unknown;
use crate::context::Context;
use crate::exit::{Exit, done_if};
use crate::output::{FAINT, json_line, paint, table};

#[derive(Args)]
pub struct Discover {
    /// Read only these again: names, globs, site:NAME, role:NAME or tag:NAME [default: all]
    #[arg(value_name = "DEV[,DEV...]")]
    devices: Vec<String>,
    /// Print the map as one line of JSON
    #[arg(long)]
    json: bool,
}

impl Discover {
    pub async fn run(self, context: &Context) -> Exit {
        let asked = Selection { devices: selectors(&self.devices) };
        let mut unread = Vec::new();
        let map = context
            .with_progress(async |client| {
                let mut updates = client.stream::<Discovered>(map::DISCOVER, &asked).await?;
                loop {
                    match updates.next().await?.context("the discovery gave no map")? {
                        Discovered::Map(map) => return Ok(map),
                        Discovered::Device(device) => {
                            let state = if device.unread.is_empty() { "read" } else { "not read in full" };
                            note!("  {}  {}", one_line(&device.name), paint(FAINT, state));
                            unread.extend(device.unread.iter().map(|why| [device.name.clone(), why.clone()]));
                        }
                    }
                }
            })
            .await?;
        let is_whole = unread.is_empty();
        if self.json {
            json_line(&map)?;
            return done_if(is_whole);
        }
        let devices = map.devices.iter().filter(|device| device.read_at.is_some()).count();
        let (devices, links) = (counted(devices, "device"), counted(map.links.len(), "link"));
        say!("Stored {}: {devices} and {links}. `linesman topology` prints it.", map.title())?;
        print_unknown(&map)?;
        if !is_whole {
            unread.sort();
            say!()?;
            table(["NOT READ", "WHY"], unread)?;
        }
        done_if(is_whole)
    }
}
