//! `linesman capture`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::Args;
use linesman_core::table::kept_operations;
use linesman_core::text::{counted, one_line};
use linesman_core::{Check, Device, Operation, Outcome, Rejection};
use linesman_platforms::{Catalog, Platform, Step};
use linesman_server::Client;
use linesman_server::routes::commands;
use linesman_site::captures::SavedReply;

use super::run::selectors;
use crate::context::Context;
use crate::exit::{DONE, Exit, done_if, usage};
use crate::output::{DOUBTFUL, paint};

/// What a snapshot leaves out, and someone who reads a capture wants.
const BESIDES: [&str; 5] = ["routing_config", "counters", "health", "filter_hits", "logs"];

#[derive(Args)]
pub struct Capture {
    /// Names, globs, site:NAME, role:NAME or tag:NAME, joined by commas [default: all]
    #[arg(value_name = "DEV[,DEV...]")]
    devices: Option<String>,
    /// The new file of JSON lines
    #[arg(short, long, value_name = "FILE", required_unless_present = "commands")]
    out: Option<PathBuf>,
    /// Only print what to type on a device of this platform, with the terminal's log on. Needs no site
    #[arg(long, value_name = "PLATFORM", conflicts_with_all = ["out", "devices"])]
    commands: Option<String>,
}

impl Capture {
    pub async fn run(self, context: &Context) -> Exit {
        let Some(path) = &self.out else {
            let lines = to_type(&context.platforms()?.catalog(), &self.commands.unwrap_or_default()).await?;
            return lines.iter().try_for_each(|line| say!("{line}")).and(DONE);
        };
        let (site, platforms) = context.load_site()?;
        let wanted = selectors(&[self.devices.unwrap_or_else(|| "*".into())]);
        let mut alike = BTreeMap::<_, Vec<&Device>>::new();
        for device in site.inventory.select(&wanted)? {
            if device.capture().is_some() {
                return Err(usage(format!("{} is a capture already; its file is in captures/", device.name)));
            }
            alike.entry((&device.platform, &device.version)).or_default().push(device);
        }
        let file = File::options().write(true).create_new(true).mode(0o600).open(path);
        let file = file.map_err(|error| usage(format!("cannot make {}: {error}", path.display())))?;
        let mut taking = Taking { out: BufWriter::new(file), saved: 0, missed: BTreeMap::new() };
        let catalog = platforms.catalog();
        context
            .with_progress(async |client| {
                for ((platform, _), devices) in alike {
                    taking.devices(client, &*catalog.load(platform).await?, &devices).await?;
                }
                Ok(())
            })
            .await?;
        taking.out.flush().with_context(|| format!("cannot write {}", path.display()))?;
        for (device, why) in &taking.missed {
            note!("{} {}: {}", paint(DOUBTFUL, "incomplete:"), one_line(device), one_line(why));
        }
        let replies = counted(taking.saved, "command");
        say!(
            "Saved the replies to {replies} in {0}. Use them with `linesman init DIR --captures {0}`.",
            path.display()
        )?;
        done_if(taking.missed.is_empty())
    }
}

struct Taking {
    out: BufWriter<File>,
    saved: usize,
    /// The first command of each device that got no whole reply.
    missed: BTreeMap<String, String>,
}

/// What a device's replies call for next.
#[derive(Default)]
struct Pending {
    commands: BTreeSet<String>,
    sent: BTreeSet<String>,
}

impl Taking {
    /// The devices are of one platform and release. Each round sends what the last one's replies call for.
    async fn devices(&mut self, client: &Client, platform: &Platform, devices: &[&Device]) -> Result<()> {
        let release = devices.first().and_then(|device| device.version.as_deref());
        let (usual, vrfs) = (steps(platform, release, &[]).await, Operation::new("vrfs"));
        let listing_vrfs = platform.steps(&vrfs, release).await.unwrap_or_default();
        let start = |device: &&Device| {
            (device.name.clone(), Pending { commands: always_sent(&usual).cloned().collect(), ..Pending::default() })
        };
        let mut pending: BTreeMap<String, Pending> = devices.iter().map(start).collect();
        loop {
            let mut rounds = BTreeMap::<_, Vec<String>>::new();
            for (name, Pending { commands, sent, .. }) in &mut pending {
                let new = Vec::from_iter(std::mem::take(commands).into_iter().filter(|it| sent.insert(it.clone())));
                rounds.entry(new).or_default().push(name.clone());
            }
            rounds.remove(&Vec::new());
            if rounds.is_empty() {
                return Ok(());
            }
            for (commands, names) in rounds {
                let request = commands::Run { devices: names, commands, reason: "to save a capture".into() };
                let mut checks = client.stream::<Check>(commands::COMMANDS, &request).await?;
                while let Some(check) = checks.next().await? {
                    let next = pending.entry(check.device.clone()).or_default();
                    next.commands.extend(usual.iter().filter_map(|step| called_for(step, &check)).cloned());
                    if listing_vrfs.iter().flat_map(Step::commands).any(|command| *command == check.command) {
                        let rows =
                            platform.read(&vrfs, (&check.command, &check.output, check.outcome), release).await.rows;
                        let names = Vec::from_iter(rows.iter().filter_map(|row| row.text("name")).map(str::to_owned));
                        next.commands.extend(always_sent(&steps(platform, release, &names).await).cloned());
                    }
                    self.save(devices.iter().find(|device| device.name == check.device).copied(), check)?;
                }
            }
        }
    }

    fn save(&mut self, device: Option<&Device>, check: Check) -> Result<()> {
        let is_whole = check.outcome.succeeded() || matches!(check.outcome, Outcome::Rejected | Outcome::Unclear);
        // In the capture the row stands alone, and its platform would take its wrapper's failure for its own reply.
        let is_denied = check.rejection() == Some(Rejection::Denied);
        let Some(device) = device.filter(|device| is_whole && !(is_denied && device.through.is_some())) else {
            let why = format!("`{}` ended as {}: {}", check.command, check.outcome, check.detail.unwrap_or_default());
            self.missed.entry(check.device).or_insert(why);
            return Ok(());
        };
        let Device { platform, node, version, .. } = device.clone();
        let Check { device, command, output, collected_at, .. } = check;
        let captured_at = Some(collected_at);
        let reply = SavedReply { device, platform, node, version, command, output, captured_at, ..Default::default() };
        self.saved += 1;
        Ok(writeln!(self.out, "{}", serde_json::json!(reply))?)
    }
}

/// The platform's setup and reads, and those of an inner platform that its name implies.
async fn to_type(catalog: &Catalog, name: &str) -> Result<Vec<String>> {
    let platform = catalog.load(name).await?;
    let mut lines = platform.description().terminal.setup.clone();
    lines.extend(always_sent(&steps(&platform, None, &[]).await).cloned());
    let implied = catalog.spellings().double(name).map(|double| &double.inner);
    let mut inner = platform.description().commands.wrappers.iter().filter_map(|wrapper| wrapper.inner.as_ref());
    if let Some(inner) = inner.find(|inner| Some(&inner.platform) == implied)
        && let Some(program) = inner.ways.first()
    {
        let steps = steps(&*catalog.load(&inner.platform).await?, None, &[]).await;
        lines.extend(always_sent(&steps).map(|command| format!("{program} '{command}'")));
    }
    Ok(lines)
}

fn always_sent(steps: &[Step]) -> impl Iterator<Item = &String> {
    steps.iter().filter(|step| step.only_if.is_none()).map(|step| &step.command)
}

/// The step's command that this reply calls for: its further way, or the step itself.
fn called_for<'a>(step: &'a Step, check: &Check) -> Option<&'a String> {
    match step.commands().position(|command| *command == check.command) {
        Some(tried) => {
            let mut further = step.otherwise[tried..].iter().filter(|_| !check.outcome.succeeded());
            further.find(|way| way.after.is_in(&check.output)).map(|way| &way.command)
        }
        None => step.only_if.as_ref().filter(|sign| sign.is_in(&check.output)).map(|_| &step.command),
    }
}

/// Those that read every table, and the tables of these VRFs.
async fn steps(platform: &Platform, release: Option<&str>, vrfs: &[String]) -> Vec<Step> {
    let mut operations = Vec::new();
    for name in kept_operations().into_iter().chain(BESIDES) {
        let arguments =
            linesman_core::table::schemas_of(name).first().map(|it| it.arguments.clone()).unwrap_or_default();
        operations.push(Operation::new(name));
        operations.extend(arguments.contains(&"family").then(|| Operation::new(name).with("family", "ipv6")));
        let is_by_vrf = ["routes", "arp", "bgp"].contains(&name);
        operations.extend(vrfs.iter().filter(|_| is_by_vrf).map(|vrf| Operation::new(name).with("vrf", vrf.as_str())));
    }
    let mut steps = Vec::<Step>::new();
    for operation in operations {
        for step in platform.steps(&operation, release).await.unwrap_or_default() {
            steps.extend(steps.iter().all(|known| known.command != step.command).then_some(step));
        }
    }
    steps
}
