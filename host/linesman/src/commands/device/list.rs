//! `linesman device list`.

use clap::Args;
use linesman_core::Device;
use linesman_server::Client;
use linesman_server::routes::devices::DEVICES;

use crate::context::Context;
use crate::exit::{DONE, Exit};
use crate::output::{json_line, table};

#[derive(Args)]
pub struct List {
    /// Names, globs, or site:, role:, tag: and platform: selectors [default: every device]
    #[arg(value_delimiter = ',', value_name = "DEVICE")]
    devices: Vec<String>,
    /// List the links of these devices instead
    #[arg(long)]
    links: bool,
    /// Print a JSON object for each
    #[arg(long)]
    json: bool,
}

impl List {
    pub async fn run(self, context: &Context) -> Exit {
        if context.is_remote() && !self.links {
            let matching = [("matching", Some(self.devices.join(",")).filter(|list| !list.is_empty()))];
            let list = async |client: &Client| Ok(client.first::<Device>(usize::MAX, DEVICES, &matching).await?);
            return self.print(context.with_client(list).await?.iter().collect());
        }
        let (site, _) = context.load_site()?;
        let inventory = &site.inventory;
        let devices = if self.devices.is_empty() {
            inventory.devices().iter().collect()
        } else {
            inventory.select(&self.devices)?
        };
        if devices.is_empty() {
            note!(
                "There are no devices yet. Add them to {}, or run `linesman device import FILE`.",
                site.config.inventory.display()
            );
        } else if self.links {
            let chosen: std::collections::HashSet<&str> = devices.iter().map(|device| device.name.as_str()).collect();
            let mut links =
                inventory.links().iter().filter(|it| [&it.a, &it.b].iter().any(|end| chosen.contains(&*end.device)));
            if self.json {
                links.try_for_each(json_line)?;
            } else {
                let cells =
                    links.cloned().map(|it| [Some(it.a.device), it.a.interface, Some(it.b.device), it.b.interface]);
                table(
                    ["DEVICE", "INTERFACE", "PEER", "INTERFACE"],
                    cells.map(|row| row.map(Option::unwrap_or_default)),
                )?;
            }
        } else {
            return self.print(devices);
        }
        DONE
    }

    fn print(&self, devices: Vec<&Device>) -> Exit {
        if self.json {
            return devices.iter().try_for_each(json_line).and(DONE);
        }
        if devices.iter().all(|device| device.ways.is_empty()) {
            let rows = devices.into_iter().map(cells);
            return table(["NAME", "HOST", "PORT", "PLATFORM", "SITE", "ROLE", "TAGS"], rows).and(DONE);
        }
        let with_ways = |device: &Device| {
            let [name, host, port, platform, site, role, tags] = cells(device);
            let ways = Vec::from_iter(device.ways_in().iter().map(ToString::to_string)).join(" ");
            [name, host, port, platform, site, role, tags, ways]
        };
        let headings = ["NAME", "HOST", "PORT", "PLATFORM", "SITE", "ROLE", "TAGS", "WAYS"];
        table(headings, devices.into_iter().map(with_ways)).and(DONE)
    }
}

fn cells(device: &Device) -> [String; 7] {
    let Device { name, host, port, platform, site, role, tags, .. } = device.clone();
    [name, host, port.to_string(), platform, site.unwrap_or_default(), role.unwrap_or_default(), tags.join(" ")]
}
