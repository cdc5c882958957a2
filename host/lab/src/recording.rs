//! What the devices of a live lab said, and serving it again over loopback SSH.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::Path;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use linesman_core::{Device, Link, Outcome};
use linesman_sim::replay::Replay;
use linesman_sim::{Fleet, Running};
use linesman_store::Record;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::net::TcpSocket;

use crate::scenario::Truth;
use crate::site::{Login, SitePlan};
use crate::{LabError, Scenario};

/// "A customer reports packet loss between site A and site C."
pub const DEMO: &str = "wan-link-loss";

/// "Site C is unreachable, fix it by removing the deny entry."
pub const UNSAFE_FIX: &str = "wan-unsafe-fix";

pub(crate) const FORMAT: u32 = 1;
const EMBEDDED: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/recordings.rs"));

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Recording {
    pub format: u32,
    pub scenario: String,
    pub seed: u64,
    pub recorded_at: Timestamp,
    /// The routing software and its release.
    pub software: String,
    pub question: String,
    /// The nodes that came with the question.
    #[serde(default)]
    pub named: Vec<String>,
    pub truth: Truth,
    pub links: Vec<Link>,
    pub deny: Vec<String>,
    pub devices: Vec<RecordedDevice>,
    pub replies: Replies,
    /// The truth of a generated network, which has no kind of fault.
    #[cfg(feature = "live")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generated: Option<crate::generated::score::Recorded>,
}

/// Redacted samples, by command and then by device, which puts like beside like for the compressor.
pub type Replies = BTreeMap<String, BTreeMap<String, Vec<String>>>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RecordedDevice {
    pub row: Device,
    /// Absent for a device that accepted no connection.
    pub prompt: Option<String>,
    /// What its platform adds to a user's name.
    #[serde(default)]
    pub username_suffix: String,
}

/// A recording's devices on loopback, and a temporary site for them. Both go when this is dropped.
pub struct Served {
    site: TempDir,
    devices: Vec<Running>,
    _shut: Vec<TcpSocket>,
}

impl Recording {
    pub fn embedded(scenario: &str) -> Result<Self, LabError> {
        let name = &Scenario::named(scenario)?.name;
        let found = EMBEDDED.iter().find(|(recorded, _)| recorded == name);
        let (_, bytes) = found.ok_or_else(|| LabError::data(name, "not recorded yet; run `linesman lab record`"))?;
        Self::unpack(name, bytes)
    }

    pub(crate) fn of(scenario: &Scenario) -> Result<Self, LabError> {
        scenario.saved.as_deref().map_or_else(|| Self::embedded(&scenario.name), Self::read)
    }

    pub(crate) fn read(path: &Path) -> Result<Self, LabError> {
        let name = path.display().to_string();
        Self::unpack(&name, &std::fs::read(path).map_err(|error| LabError::data(&name, error))?)
    }

    fn unpack(name: &str, bytes: &[u8]) -> Result<Self, LabError> {
        #[derive(Deserialize)]
        struct Heading {
            format: u32,
        }
        let json = std::io::read_to_string(GzDecoder::new(bytes)).map_err(|error| LabError::data(name, error))?;
        if serde_json::from_str::<Heading>(&json).is_ok_and(|heading| heading.format > FORMAT) {
            return Err(LabError::data(name, "it was recorded by a newer release of Linesman; upgrade to use it"));
        }
        serde_json::from_str(&json).map_err(|error| LabError::data(name, error))
    }

    pub(crate) fn player(&self, device: &str) -> Replay {
        let own = self.replies.iter().filter_map(|(line, samples)| Some((line.clone(), samples.get(device)?.clone())));
        Replay::new(own.collect())
    }

    /// Writes `SCENARIO.json.gz` in a folder.
    pub fn save(&self, folder: &Path) -> Result<(), LabError> {
        let path = folder.join(format!("{}.json.gz", self.scenario));
        let write = || {
            let mut packed = GzEncoder::new(Vec::new(), Compression::best());
            std::io::Write::write_all(&mut packed, &serde_json::to_vec(self)?)?;
            std::fs::create_dir_all(folder)?;
            std::fs::write(&path, packed.finish()?)
        };
        write().map_err(LabError::writing(&path))
    }

    /// The site holds neither the truth nor the scenario's name.
    pub async fn serve(&self) -> Result<Served, LabError> {
        self.serve_as(false).await
    }

    /// For someone who will ask more often than the recording did.
    pub async fn serve_in_a_loop(&self) -> Result<Served, LabError> {
        self.serve_as(true).await
    }

    async fn serve_as(&self, loops: bool) -> Result<Served, LabError> {
        let password = format!("{:032x}", fastrand::u128(..));
        let (fleet, mut running, mut shut, mut devices) = (Fleet::new(), Vec::new(), Vec::new(), Vec::new());
        for RecordedDevice { row, prompt, username_suffix } in &self.devices {
            let mut player = self.player(&row.name);
            player.loops = loops;
            let device = linesman_sim::Device::new(prompt.clone().unwrap_or_default(), player);
            let device =
                fleet.start(device.with_login(format!("{}{username_suffix}", linesman_sim::USERNAME), &password)).await;
            let device = device.map_err(LabError::io("serve a recording on loopback"))?;
            let (mut port, host_key) = (device.port(), device.host_key());
            if prompt.is_some() {
                running.push(device);
            } else {
                let (socket, refusing) = crate::site::loopback_port().map_err(LabError::io("bind a loopback port"))?;
                shut.push(socket);
                port = refusing;
            }
            devices.push((Device { host: Ipv4Addr::LOCALHOST.to_string(), port, ..row.clone() }, host_key));
        }

        let site = crate::site::temporary_folder()?;
        let plan = SitePlan {
            devices,
            links: self.links.clone(),
            username: linesman_sim::USERNAME.to_owned(),
            login: Login::Recording(password),
            deny: self.deny.clone(),
        };
        plan.write(site.path())?;
        Ok(Served { site, devices: running, _shut: shut })
    }
}

impl Served {
    pub fn site_dir(&self) -> &Path {
        self.site.path()
    }

    /// Every line that the devices have received, but for those that set up a terminal.
    pub fn received(&self) -> Vec<String> {
        self.devices.iter().flat_map(|device| device.log().commands()).collect()
    }
}

/// The whole replies among records of checks, oldest first.
pub(crate) fn replies_in(records: Vec<Record>) -> Replies {
    let mut replies = Replies::new();
    for Record { header, text, erased, .. } in records {
        let is_whole =
            matches!(header.outcome, Some(Outcome::Data | Outcome::Empty | Outcome::Rejected | Outcome::Unclear));
        if let (true, Some(device), Some(line)) = (is_whole && !erased, header.device, header.sent) {
            replies.entry(line).or_default().entry(device).or_default().push(text);
        }
    }
    replies
}
