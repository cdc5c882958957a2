//! `linesman device import`.

use std::path::PathBuf;

use anyhow::Context as _;
use clap::{Args, ValueEnum};
use linesman_core::Device;
use linesman_core::text::{counted, one_line};
use linesman_server::routes::Items;
use linesman_server::routes::sources::NETBOX_DEVICES;
use linesman_site::PlatformIndex;
use linesman_site::import::{self, Format, Options};
use linesman_site::inventory::{Change, Merge};
use serde::Serialize;

use crate::context::Context;
use crate::exit::{Exit, done_if, usage};
use crate::output::{DOUBTFUL, json_line, paint, table};

#[derive(Args)]
pub struct Import {
    /// The other tool's inventory: a file or its folder
    #[arg(required_unless_present = "from")]
    path: Option<PathBuf>,
    /// Which tool wrote it [default: told from the file]
    #[arg(long, alias = "format", value_name = "TOOL")]
    from: Option<Tool>,
    /// The platform of devices for which it names none
    #[arg(long)]
    platform: Option<String>,
    /// Translate one of its platform names; may be repeated
    #[arg(long, value_name = "THEIRS=OURS", value_parser = pair)]
    map: Vec<(String, String)>,
    /// The fields of an Oxidized router.db, such as name,ip,model,username,password
    #[arg(long, value_delimiter = ',')]
    columns: Vec<String>,
    /// Give devices that are already listed its host, port and platform
    #[arg(long)]
    update: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print a JSON object for each row
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Tool {
    Ansible,
    Nornir,
    Oxidized,
    Containerlab,
    /// Its CSV export, or with no PATH the one in site.toml
    Netbox,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(theirs, ours)| (theirs.into(), ours.into())).ok_or("write THEIRS=OURS")
}

#[derive(Serialize)]
struct Line<'a> {
    row: &'a str,
    result: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    device: Option<&'a Device>,
}

impl Import {
    pub async fn run(mut self, context: &Context) -> Exit {
        let (site, platforms) = context.load_site()?;
        if let Some((Tool::Netbox, netbox)) = self.from.zip(site.config.sources.netbox.as_ref()) {
            self.map.extend(netbox.platforms.clone());
        }
        let platforms = PlatformIndex::new(&*platforms.catalog());
        for name in self.map.iter().map(|(_, ours)| ours).chain(&self.platform) {
            platforms.require(name).map_err(usage)?;
        }
        let format = self.from.map(|tool| match tool {
            Tool::Ansible => Format::Ansible,
            Tool::Nornir => Format::Nornir,
            Tool::Oxidized => Format::Oxidized,
            Tool::Containerlab => Format::Containerlab,
            Tool::Netbox => Format::Csv,
        });
        let options = Options { format, platform: self.platform, platform_map: self.map, columns: self.columns };
        let found = match (&self.path, self.from) {
            (None, Some(Tool::Netbox)) => {
                let Items { items } =
                    context.with_client(async |client| Ok(client.post(NETBOX_DEVICES, &()).await?)).await?;
                import::from_list(items, &options, &platforms)
            }
            (Some(path), _) => import::read(path, &options, &platforms)?,
            (None, _) => return Err(usage("name the other tool's inventory: a file or its folder")),
        };
        let merge = Merge::plan(&site, &found.devices, self.update, &platforms)?;
        let file = site.config.inventory.display().to_string();
        if !self.dry_run {
            merge.save().with_context(|| format!("cannot write {file}"))?;
        }

        let skipped = found.skipped.iter().map(|it| Line {
            row: &it.row,
            result: "skipped",
            reason: Some(&it.reason),
            device: None,
        });
        let lines: Vec<Line> = found.devices.iter().zip(&merge.changes).map(Line::of).chain(skipped).collect();
        if self.json {
            lines.iter().try_for_each(json_line)?;
        } else if !lines.is_empty() {
            table(["ROW", "RESULT", "DETAIL"], lines.iter().map(Line::cells))?;
        }
        found.notes.iter().for_each(|text| note!("{} {}", paint(DOUBTFUL, "note:"), one_line(text)));
        let count = |result| format!("{} {result}", lines.iter().filter(|line| line.result == result).count());
        let counts = ["added", "updated", "unchanged", "skipped"].map(count).join(", ");
        let place = if self.dry_run { "Dry run".into() } else { one_line(&file) };
        note!("{place}: {}: {counts}. No account or password was copied.", counted(lines.len(), "row"));
        if lines.is_empty() {
            note!("If this is another tool's file, name the tool with --from.");
        }
        done_if(lines.iter().any(|line| line.reason.is_none()))
    }
}

impl<'a> Line<'a> {
    fn of((device, change): (&'a Device, &Change)) -> Self {
        let (result, reason) = match change {
            Change::Added => ("added", None),
            Change::Updated => ("updated", None),
            Change::Unchanged => ("unchanged", None),
            Change::Differs => {
                ("skipped", Some("it is listed with another host, port or platform; --update replaces those"))
            }
        };
        Self { row: &device.name, result, reason, device: Some(device) }
    }

    fn cells(&self) -> [String; 3] {
        let reached = self.device.map(|device| {
            let by = if device.ways.is_empty() { "" } else { " by Telnet" };
            format!("{} port {}{by}, {}", device.host, device.port, device.platform)
        });
        [self.row.into(), self.result.into(), self.reason.map(str::to_owned).or(reached).unwrap_or_default()]
    }
}
