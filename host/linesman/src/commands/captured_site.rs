//! The devices of `init --captures`: each named, of a known platform, and redacted.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::Result;
use linesman_core::text::{counted, one_line, shorten, split_quoted};
use linesman_core::{CAPTURE_SCHEME, Device};
use linesman_platforms::{Catalog, Platforms};
use linesman_site::captures::{Capture, SavedReply, gather};

use crate::exit::usage;
use crate::output::{DOUBTFUL, columns, paint};

/// A device says what it is near the top of a reply.
const IDENTIFYING_CHARS: usize = 2000;

pub struct CapturedSite(Vec<(Device, Capture)>);

impl CapturedSite {
    /// `chosen` holds the platforms that the operator named.
    pub async fn read(path: &Path, chosen: &[String]) -> Result<Self> {
        let (gathered, catalog) = (gather(path)?, Platforms::open(None, None)?.catalog());
        gathered.passed_over.iter().for_each(|why| note!("{} {why}", paint(DOUBTFUL, "passed over:")));
        let mut groups = BTreeMap::<_, Vec<SavedReply>>::new();
        for reply in gathered.replies {
            groups.entry((reply.device.trim().to_lowercase(), reply.platform.clone())).or_default().push(reply);
        }
        let mut known = BTreeMap::<_, (Option<String>, Vec<SavedReply>)>::new();
        for ((name, stated), replies) in groups {
            let typed = platform_of(&catalog, (&name, &stated), &replies, chosen).await?;
            let double = double_name(&catalog, &typed, &replies).await?;
            let (spelling, all) = known.entry((name, catalog.require(&typed)?.to_owned())).or_default();
            *spelling = spelling.take().or(double);
            all.extend(replies);
        }
        let (mut devices, mut taken) = (Vec::<(Device, Capture)>::new(), HashSet::new());
        for ((_, platform), (spelling, mut replies)) in known {
            let node = replies[0].device.trim().replace(|c: char| !c.is_alphanumeric() && !"._-".contains(c), "-");
            let node = node.trim_start_matches(['.', '-']);
            if node.is_empty() || node.len() > 100 {
                return Err(usage(format!("{:?} cannot name a device", shorten(&replies[0].device, 40))));
            }
            // A box with a router's command line and a shell is two rows of one node.
            let is_second = devices.iter().any(|(device, _)| device.name.eq_ignore_ascii_case(node));
            let name = if is_second { format!("{node}-{platform}") } else { node.to_owned() };
            let plain = name.replace(|c: char| !c.is_ascii(), "_");
            let files = std::iter::once(plain.clone()).chain((2..).map(|number| format!("{plain}-{number}")));
            let file = { files }.find(|file| taken.insert(file.to_lowercase())).unwrap_or_default();
            let redactor = catalog.load(&platform).await?.redactor(&[])?;
            for reply in &mut replies {
                (reply.command, reply.output) = (redactor.redact(&reply.command), redactor.redact(&reply.output));
                reply.platform.clone_from(&platform);
            }
            let device = Device {
                node: replies[0].node.clone().or(is_second.then(|| node.to_owned())),
                version: replies[0].version.clone(),
                host: format!("{CAPTURE_SCHEME}{file}"),
                name,
                platform: spelling.unwrap_or(platform),
                ..Device::default()
            };
            devices.push((device, Capture::of(replies)));
        }
        Ok(Self(devices))
    }

    pub fn write(&self, site: &Path) -> Result<()> {
        let mut inventory = csv::Writer::from_path(site.join("inventory.csv"))?;
        inventory.write_record(["name", "host", "platform", "node", "version"])?;
        for (device, capture) in &self.0 {
            capture.write(site, device.capture().unwrap_or_default())?;
            // These come from a file of someone else's, and a spreadsheet would run a cell that starts like a formula.
            let label = |text: &Option<String>| {
                text.as_deref().unwrap_or_default().trim_start_matches(|c: char| !c.is_alphanumeric()).to_owned()
            };
            let Device { name, host, platform, .. } = device;
            inventory.write_record([name, host, platform, &label(&device.node), &label(&device.version)])?;
        }
        Ok(inventory.flush()?)
    }

    pub fn print(&self) -> Result<()> {
        let row = |(device, capture): &(Device, Capture)| {
            vec![device.name.clone(), device.platform.clone(), capture.describe()]
        };
        say!(
            "\nIts {} cannot be logged in to, and answer as they did when they were captured.\n",
            counted(self.0.len(), "device")
        )?;
        columns(["DEVICE", "PLATFORM", "REPLIES"].map(String::from).into(), self.0.iter().map(row).collect())?;
        for (device, capture) in &self.0 {
            for SavedReply { command, .. } in capture.replies.iter().filter(|reply| reply.cut_short) {
                let why = format!("{}: no prompt ends the reply to `{command}`, so it is not used", device.name);
                note!("{} {}", paint(DOUBTFUL, "cut short:"), one_line(&why));
            }
        }
        Ok(())
    }
}

/// The name that also reaches the platform's inner one, if it was given or a reply came from there.
async fn double_name(catalog: &Catalog, typed: &str, replies: &[SavedReply]) -> Result<Option<String>> {
    let platform = catalog.load(typed).await?;
    let mut inner = platform.description().commands.wrappers.iter().filter_map(|wrapper| wrapper.inner.as_ref());
    let used = inner.find(|inner| replies.iter().any(|reply| inner.command_in(&reply.command).is_some()));
    let given = catalog.spellings().double(typed).map(|double| &double.alias);
    Ok(given.or(used.and_then(|inner| inner.aliases.first())).cloned())
}

/// As it was spelt.
async fn platform_of(
    catalog: &Catalog,
    (device, stated): (&str, &str),
    replies: &[SavedReply],
    chosen: &[String],
) -> Result<String> {
    let own = chosen.iter().filter_map(|it| it.split_once('=')).find(|(name, _)| name.eq_ignore_ascii_case(device));
    if let Some(platform) = own.map(|(_, platform)| platform).or(Some(stated).filter(|it| !it.is_empty())) {
        catalog.require(platform).map_err(|error| usage(format!("{}: {error}", one_line(device))))?;
        return Ok(platform.to_owned());
    }
    // Other replies, such as those about neighbours, name the platforms of other devices.
    let is_about_itself = |word: &str| word.starts_with("ver") || ["system", "resource", "uname"].contains(&word);
    let telling = replies.iter().filter(|reply| reply.command.split([' ', '/']).any(is_about_itself));
    // A quoted command tells of a program on the device.
    let telling = telling.filter(|reply| split_quoted(&reply.command).is_none());
    let text = String::from_iter(telling.map(|reply| format!("{}\n", shorten(&reply.output, IDENTIFYING_CHARS))));
    let mut fitting = Vec::new();
    for name in catalog.names() {
        fitting.extend(catalog.load(name).await?.is_identified_by(&text).then_some(name));
    }
    match (&fitting[..], chosen.iter().find(|it| !it.contains('='))) {
        ([platform], _) => Ok((*platform).to_owned()),
        (_, Some(platform)) => Ok(platform.clone()),
        _ => Err(usage(format!(
            "the replies of {0} do not show which platform it is; add --platform {0}=PLATFORM, or --platform PLATFORM \
             for all such devices",
            one_line(device)
        ))),
    }
}
