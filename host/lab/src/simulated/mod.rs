//! Scenarios on simulated switches and routers, for what the live lab cannot build. They need no root and no recording.

mod plots;

use std::net::Ipv4Addr;
use std::sync::LazyLock;

use linesman_core::Device;
use linesman_sim::network::RunningNetwork;
use tempfile::TempDir;

use self::plots::{PLOTS, Plot};
use crate::scenario::{Expectation, Truth};
use crate::site::{Login, SitePlan};
use crate::{LabError, Scenario};

/// One draw of a scenario, listening on loopback.
pub(crate) struct Simulation {
    pub question: String,
    pub truth: Truth,
    pub devices: Vec<Device>,
    pub site: TempDir,
    _network: RunningNetwork,
}

/// Each fault, and its twin: the same network and the same question, with nothing broken.
pub fn scenarios() -> &'static [Scenario] {
    static ALL: LazyLock<Vec<Scenario>> = LazyLock::new(|| {
        let pair = |plot: &Plot| {
            [Scenario::simulated(name_of(plot, true), Some(plot.kind)), Scenario::simulated(name_of(plot, false), None)]
        };
        PLOTS.iter().flat_map(pair).collect()
    });
    &ALL
}

fn name_of(plot: &Plot, is_broken: bool) -> String {
    format!("sim-{}{}", plot.name, if is_broken { "" } else { "-twin" })
}

impl Simulation {
    pub async fn start(scenario: &Scenario, seed: u64) -> Result<Self, LabError> {
        let is_broken = scenario.expectation() == Expectation::Fault;
        let plot = PLOTS.iter().find(|plot| name_of(plot, is_broken) == scenario.name);
        let plot = plot.ok_or_else(|| LabError::data(&scenario.name, "it is not a simulated scenario"))?;
        let drawn = plot.draw(seed, is_broken).map_err(|error| LabError::data(&scenario.name, error))?;
        let network = drawn.network.start().await.map_err(LabError::io("serve a simulated network on loopback"))?;

        let host = Ipv4Addr::LOCALHOST.to_string();
        let rows = network.devices().map(|(name, platform, server)| {
            let (name, host, platform) = (name.to_owned(), host.clone(), platform.to_owned());
            (Device { name, host, port: server.port(), platform, ..Device::default() }, server.host_key())
        });
        // No cables are listed, so a planner must learn them from the devices.
        let plan = SitePlan {
            devices: rows.collect(),
            links: Vec::new(),
            username: linesman_sim::USERNAME.to_owned(),
            login: Login::Recording(linesman_sim::PASSWORD.to_owned()),
            deny: Vec::new(),
        };
        let site = crate::site::temporary_folder()?;
        plan.write(site.path())?;
        let devices: Vec<Device> = plan.devices.into_iter().map(|(row, _)| row).collect();
        let truth = Truth {
            expect: scenario.expectation(),
            faults: is_broken.then_some(drawn.truth).into_iter().collect(),
            relevant: devices.iter().map(|row| row.name.clone()).collect(),
        };
        Ok(Self { question: drawn.question, truth, devices, site, _network: network })
    }
}
