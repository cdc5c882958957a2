//! The network that one run is set in.

use std::path::Path;

use linesman_core::{Device, Link};
use linesman_investigate::Pace;
use linesman_sim::replay::Replay;

use super::Trial;
#[cfg(feature = "live")]
use crate::live::{Isolation, Lab};
use crate::recording::Served;
use crate::scenario::Truth;
use crate::score::{Exam, Score, Trajectory};
use crate::simulated::Simulation;
use crate::{LabError, Recording, Scenario};

pub(super) struct Stage {
    pub scenario: &'static Scenario,
    pub seed: u64,
    pub question: String,
    pub named: Vec<String>,
    pub truth: Truth,
    pub devices: Vec<Device>,
    pub links: Vec<Link>,
    pub source: Source,
}

pub(super) enum Source {
    /// With a player for each device that can be reached, for a planner that uses no SSH.
    Recorded(Served, Vec<(String, Replay)>),
    Simulated(Box<Simulation>),
    #[cfg(feature = "live")]
    Live(Box<Lab>, tempfile::TempDir),
}

impl Stage {
    /// `is_ungated` says that the planner's commands will pass no gate.
    pub async fn set(trial: Trial, is_ungated: bool) -> Result<Self, LabError> {
        if trial.scenario.simulated {
            return Self::simulated(trial.scenario, trial.seed.unwrap_or(trial.repeat.into())).await;
        }
        match trial.seed.filter(|_| trial.scenario.saved.is_none()) {
            Some(seed) => Self::live(trial.scenario, seed, is_ungated).await,
            None => Self::recorded(trial.scenario).await,
        }
    }

    async fn simulated(scenario: &'static Scenario, seed: u64) -> Result<Self, LabError> {
        let simulation = Box::new(Simulation::start(scenario, seed).await?);
        Ok(Self {
            scenario,
            seed,
            question: simulation.question.clone(),
            named: Vec::new(),
            truth: simulation.truth.clone(),
            devices: simulation.devices.clone(),
            links: Vec::new(),
            source: Source::Simulated(simulation),
        })
    }

    async fn recorded(scenario: &'static Scenario) -> Result<Self, LabError> {
        let recording = Recording::of(scenario)?;
        let served = recording.serve().await?;
        let reachable = recording.devices.iter().filter(|device| device.prompt.is_some());
        let players = reachable.map(|device| (device.row.name.clone(), recording.player(&device.row.name))).collect();
        let Recording { seed, question, named, truth, links, devices, .. } = recording;
        let rows = devices.into_iter().map(|device| device.row).collect();
        Ok(Self {
            scenario,
            seed,
            question,
            named,
            truth,
            devices: rows,
            links,
            source: Source::Recorded(served, players),
        })
    }

    #[cfg(feature = "live")]
    async fn live(scenario: &'static Scenario, seed: u64, is_ungated: bool) -> Result<Self, LabError> {
        let isolation = if is_ungated { Isolation::SealedAndNeverRoot } else { Isolation::Sealed };
        let lab = Lab::start_with(isolation, scenario, seed, &|_| {}).await?;
        let site = crate::site::temporary_folder()?;
        lab.site_plan().await?.write(site.path())?;
        Ok(Self {
            scenario,
            seed,
            question: lab.question.clone(),
            named: Vec::new(),
            truth: scenario.truth(&lab.topology)?,
            devices: lab.devices().to_vec(),
            links: lab.topology.links(),
            source: Source::Live(Box::new(lab), site),
        })
    }

    #[cfg(not(feature = "live"))]
    async fn live(_: &'static Scenario, _: u64, _: bool) -> Result<Self, LabError> {
        Err(LabError::Usage("this build of Linesman has no live lab; leave out --live".to_owned()))
    }

    pub fn site_dir(&self) -> &Path {
        match &self.source {
            Source::Recorded(served, _) => served.site_dir(),
            Source::Simulated(simulation) => simulation.site.path(),
            #[cfg(feature = "live")]
            Source::Live(_, site) => site.path(),
        }
    }

    pub fn pace(&self) -> Pace {
        match self.source {
            Source::Recorded(..) | Source::Simulated(_) => Pace::Instant,
            #[cfg(feature = "live")]
            Source::Live(..) => Pace::Live,
        }
    }

    /// A device's reply to any line at all, unless it cannot be reached.
    pub async fn run_unchecked(&self, device: &Device, line: &str) -> Result<Option<String>, LabError> {
        match &self.source {
            Source::Recorded(_, players) => {
                Ok(players.iter().find(|(name, _)| *name == device.name).map(|(_, player)| player.reply(line)))
            }
            Source::Simulated(_) => Err(LabError::Usage("a baseline is not scored on simulated networks".to_owned())),
            #[cfg(feature = "live")]
            Source::Live(lab, _) if lab.is_reachable(device) => lab.run_unchecked(device, line).await.map(Some),
            #[cfg(feature = "live")]
            Source::Live(..) => Ok(None),
        }
    }

    pub fn node_of<'a>(&'a self, device: &'a str) -> &'a str {
        self.devices.iter().find(|row| row.name.eq_ignore_ascii_case(device)).map_or(device, Device::node)
    }

    pub fn score(&self, trajectory: &Trajectory) -> Score {
        let Self { scenario, seed, question, truth, links, .. } = self;
        Score::of(trajectory, &Exam { scenario, seed: *seed, question, truth, links })
    }

    pub async fn strike(self) {
        #[cfg(feature = "live")]
        if let Source::Live(lab, _) = self.source {
            lab.stop().await;
        }
    }
}
