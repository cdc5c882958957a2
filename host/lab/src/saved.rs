//! A site's own scenarios: real cases, saved as recordings with the truth that an operator gave.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use jiff::Timestamp;
use linesman_access::terminal::{Dialect, PromptKind};
use linesman_core::text::split_quoted;
use linesman_core::{Device, Inventory, Outcome, Rejection, Report};
use linesman_platforms::Platforms;
use linesman_store::Record;

use crate::recording::{FORMAT, RecordedDevice, replies_in};
use crate::scenario::{Expectation, Fault, Truth};
use crate::{LabError, Recording, Scenario};

/// Within a site.
pub const FOLDER: &str = "scenarios";
const PREFIX: &str = "saved-";

/// The log keeps no prompts, so a saved device gets the first of these that its platform takes for one.
const PROMPTS: &[&str] = &[
    "saved#",
    "noc@saved>",
    "noc@saved:~$ ",
    "<saved>",
    "saved # ",
    "[noc@saved] > ",
    "RP/0/RP0/CPU0:saved#",
    "A:saved#",
    "saved>",
];

/// The scenarios that a site has saved, which live as long as the process.
pub fn scenarios(site: &Path) -> Result<Vec<&'static Scenario>, LabError> {
    let files = std::fs::read_dir(site.join(FOLDER)).into_iter().flatten().flatten().map(|entry| entry.path());
    let files: BTreeSet<_> = files.filter(|path| path.to_string_lossy().ends_with(".json.gz")).collect();
    files.into_iter().map(|path| Ok(&*Box::leak(Box::new(Scenario::saved(&Recording::read(&path)?, path))))).collect()
}

pub struct SavedCase<'a> {
    pub name: &'a str,
    pub report: &'a Report,
    /// The records of its checks, with their text.
    pub records: Vec<Record>,
    /// What was really wrong; nothing, if the network was healthy.
    pub faults: Vec<Fault>,
}

impl SavedCase<'_> {
    /// Returns the scenario's name. The recording holds the nodes that the case asked and their neighbours.
    pub async fn save(self, site: &Path, inventory: &Inventory, platforms: &Platforms) -> Result<String, LabError> {
        let Self { name, report, records, faults } = self;
        let name = format!("{PREFIX}{}", name.trim_start_matches(PREFIX));
        if name.len() > 80 || name == PREFIX || !name.chars().all(|it| it.is_ascii_alphanumeric() || it == '-') {
            return Err(LabError::Usage("a scenario's name is up to 70 letters, digits and dashes".to_owned()));
        }
        if site.join(FOLDER).join(format!("{name}.json.gz")).exists() {
            return Err(LabError::Usage(format!("{name} is already saved; choose another name, or delete its file")));
        }
        let replies = replies_in(records.into_iter().filter_map(|record| unwrapped(record, inventory)).collect());
        if replies.is_empty() {
            return Err(LabError::Usage(format!("no device answered in {}, so there is nothing to replay", report.id)));
        }

        let node_of = |device: &str| inventory.get(device).map(|row| row.node().to_owned());
        let mut relevant: BTreeSet<String> = report.checks.iter().filter_map(|check| node_of(&check.device)).collect();
        relevant.extend(faults.iter().flat_map(|fault| fault.nodes.clone()));
        let is_relevant =
            |device: &str| node_of(device).is_some_and(|node| relevant.contains(&node)) || relevant.contains(device);
        let links: Vec<_> = inventory
            .links()
            .iter()
            .filter(|it| is_relevant(&it.a.device) || is_relevant(&it.b.device))
            .cloned()
            .collect();
        let ends: BTreeSet<&str> =
            links.iter().flat_map(|link| [link.a.device.as_str(), link.b.device.as_str()]).collect();

        let (mut devices, mut logins) = (Vec::new(), BTreeMap::new());
        for row in inventory
            .devices()
            .iter()
            .filter(|it| is_relevant(&it.name) || ends.contains(it.node()) || ends.contains(it.name.as_str()))
        {
            if !logins.contains_key(&row.platform) {
                logins.insert(&row.platform, login_of(platforms, &row.platform).await?);
            }
            let (prompt, username_suffix) = logins[&row.platform].clone();
            let outcomes: Vec<Outcome> =
                report.checks.iter().filter(|it| it.device == row.name).map(|it| it.outcome).collect();
            let was_out_of_reach = !outcomes.is_empty()
                && !replies.values().any(|by_device| by_device.contains_key(&row.name))
                && outcomes.iter().any(|outcome| *outcome != Outcome::Refused);
            // With no address, nothing that reads this file can dial the real device.
            let row = Device { host: "127.0.0.1".to_owned(), port: 0, credential: None, jump: None, ..row.clone() };
            let row = Device { through: None, ..row };
            devices.push(RecordedDevice { row, prompt: (!was_out_of_reach).then_some(prompt), username_suffix });
        }

        let expect = if faults.is_empty() { Expectation::Healthy } else { Expectation::Fault };
        let recording = Recording {
            #[cfg(feature = "live")]
            generated: None,
            format: FORMAT,
            scenario: name.clone(),
            seed: 0,
            recorded_at: report.checks.first().map_or_else(Timestamp::now, |check| check.collected_at),
            software: "a site's own devices".to_owned(),
            question: report.question.clone(),
            named: report
                .scope
                .iter()
                .filter(|it| it.joined == linesman_core::report::Joined::Named)
                .map(|it| it.device.clone())
                .filter(|it| is_relevant(it))
                .collect(),
            truth: Truth { expect, faults, relevant: relevant.into_iter().collect() },
            links,
            deny: Vec::new(),
            devices,
            replies,
        };
        recording.save(&site.join(FOLDER)).map(|()| name)
    }
}

/// A prompt, and what the platform adds to a user's name.
async fn login_of(platforms: &Platforms, platform: &str) -> Result<(String, String), LabError> {
    let loaded = platforms.catalog().load(platform).await.map_err(LabError::failed)?;
    let rules = &loaded.description().terminal;
    let dialect = Dialect::compile(rules).map_err(LabError::failed)?;
    let prompt =
        PROMPTS.iter().find(|prompt| matches!(dialect.prompt_kind(prompt.trim_end()), Some(PromptKind::Command)));
    let prompt =
        prompt.ok_or_else(|| LabError::Failed(format!("cannot imitate a prompt of the platform {platform}")))?;
    Ok((prompt.to_string(), rules.username_suffix.clone()))
}

/// An implied row is replayed with a login of its own. What its wrapper could not run stays unrecorded, and so denied.
fn unwrapped(mut record: Record, inventory: &Inventory) -> Option<Record> {
    let header = &mut record.header;
    if header.device.as_ref().and_then(|name| inventory.get(name)).is_some_and(|row| row.through.is_some()) {
        if header.outcome.and_then(|outcome| Rejection::of(outcome, header.detail.as_deref()))
            == Some(Rejection::Denied)
        {
            return None;
        }
        header.sent = header.sent.as_deref().and_then(split_quoted).map(|(_, command)| command.to_owned());
    }
    Some(record)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn every_shipped_platform_takes_one_of_the_prompts() {
        let platforms = Platforms::open(None, None).unwrap();
        for platform in platforms.catalog().names() {
            login_of(&platforms, platform).await.unwrap();
        }
    }
}
