//! A running lab: real FRR, Linux and OpenSSH in namespaces.

mod build;
mod doors;
mod generated;
mod probe;
mod remote;
mod spaces;

use std::collections::BTreeSet;
use std::path::Path;

use futures::future::try_join_all;
use linesman_core::Device;

use self::doors::{Doors, Entrance, Shell};
pub use self::generated::GeneratedLab;
pub use self::remote::Remote;
use self::spaces::{Keeper, Spaces, WIRES, fed};
use crate::scenario::{Probe, Shows, Step};
use crate::site::SitePlan;
use crate::{LabError, Scenario, Topology};

/// A scenario that is running and has shown its symptom. Dropping it ends the lab.
pub struct Lab {
    pub scenario: &'static Scenario,
    pub topology: Topology,
    pub question: String,
    doors: Doors,
    keeper: Keeper,
}

pub(crate) fn prompt(device: &Device) -> String {
    let node = device.node();
    if device.platform == "frr" { format!("{node}# ") } else { format!("root@{node}:/# ") }
}

/// How much of the machine a lab's nodes can reach.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Isolation {
    /// They see its files, so that people can use their own scripts.
    Open,
    /// They see only its programs and /etc, read-only, and so cannot read a scenario's file.
    Sealed,
    /// For commands that pass no gate. Even in a user namespace, root may write some of the kernel's global settings.
    SealedAndNeverRoot,
}

impl Lab {
    /// Starts the network, proves that it works, breaks it, and proves the symptom.
    pub async fn start(
        scenario: &'static Scenario,
        seed: u64,
        progress: &(dyn Fn(&str) + Sync),
    ) -> Result<Self, LabError> {
        Self::start_with(Isolation::Open, scenario, seed, progress).await
    }

    pub async fn start_with(
        isolation: Isolation,
        scenario: &'static Scenario,
        seed: u64,
        progress: &(dyn Fn(&str) + Sync),
    ) -> Result<Self, LabError> {
        let topology = Topology::draw(scenario.topology_name(), seed)?;
        let question = scenario.question(&topology)?;
        let mut tapped = BTreeSet::new();
        for step in &scenario.steps {
            if let Step::Cable { cable, .. } = step {
                tapped.insert(topology.cable(cable)?);
            }
        }

        progress(&format!("starting {} nodes", topology.nodes.len()));
        let keeper = Keeper::start(isolation).await?;
        build::build(&keeper.spaces, &topology, &tapped).await?;
        let entrances = topology.nodes.iter().map(|node| Entrance {
            node: &node.name,
            site: &node.site,
            role: &node.role,
            shells: if node.is_router() { vec![Shell::Vtysh, Shell::Root] } else { vec![Shell::Root] },
            is_reachable: !scenario.unreachable.contains(&node.handle),
        });
        let doors = Doors::open(&keeper.spaces, entrances)?;
        let lab = Self { scenario, topology, question, doors, keeper };

        progress("waiting for routing to converge");
        lab.prove(&lab.baseline()).await?;
        if !scenario.steps.is_empty() {
            progress("playing the scenario, and proving it with traffic");
            for step in &scenario.steps {
                lab.play(step).await?;
            }
            lab.prove(&scenario.proof()).await?;
        }
        Ok(lab)
    }

    /// What passes in a healthy lab: the scenario's own traffic, and pings from one host to every other node.
    fn baseline(&self) -> Vec<Probe> {
        let own = self.scenario.proof().into_iter().map(|probe| Probe { shows: Shows::Passes, seconds: None, ..probe });
        let addressed = self.topology.nodes.iter().filter(|node| node.address.is_some());
        own.chain(addressed.map(|node| Probe { to: Some(node.handle.clone()), ..Probe::default() })).collect()
    }

    async fn prove(&self, probes: &[Probe]) -> Result<(), LabError> {
        let wait = |probe| probe::wait_for(self.spaces(), &self.topology, probe);
        // The first alone, so that a network that is still converging is not probed from all sides.
        try_join_all(probes.iter().take(1).map(wait)).await?;
        try_join_all(probes.iter().skip(1).map(wait)).await.map(drop)
    }

    async fn play(&self, step: &Step) -> Result<(), LabError> {
        let (node, script) = match step {
            Step::Until { until } => return self.prove(std::slice::from_ref(until)).await,
            Step::Configure { on, configure } => (Some(self.topology.node(on)?), fed("vtysh -f /dev/stdin", configure)),
            Step::Shell { on, shell } => (Some(self.topology.node(on)?), shell.clone()),
            Step::Cable { cable, shell } => {
                let [a, b] = build::halves(self.topology.cable(cable)?);
                (None, format!("A={a} B={b}\n{shell}"))
            }
        };
        let script = self.topology.render(&script, node)?;
        self.spaces().script(Some(node.map_or(WIRES, |node| &node.name)), &script).await
    }

    /// What a site needs to reach this lab. Nothing in it names the scenario.
    pub async fn site_plan(&self) -> Result<SitePlan, LabError> {
        self.doors.site_plan(self.spaces(), self.topology.links(), self.scenario.deny.clone()).await
    }

    pub fn devices(&self) -> &[Device] {
        &self.doors.devices
    }

    pub fn is_reachable(&self, device: &Device) -> bool {
        self.topology.node_named(device.node()).is_some_and(|node| !self.scenario.unreachable.contains(&node.handle))
    }

    /// Runs a line on a row's CLI or shell with no gate, and returns all that it printed in its time.
    pub async fn run_unchecked(&self, device: &Device, line: &str) -> Result<String, LabError> {
        let program = if device.platform == "frr" { "vtysh" } else { "bash" };
        let line = shlex::try_quote(line).map_err(|error| LabError::Usage(error.to_string()))?;
        // Through a file, so that a job left in the background holds up nothing.
        let script = format!("out=$(mktemp); timeout -k 1 30 {program} -c {line} >$out 2>&1; head -c 4M $out; rm $out");
        let output = self.spaces().output(Some(device.node()), &format!("ulimit -f 8192\n{script}")).await?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// The routing software and its release.
    pub async fn software(&self) -> Result<String, LabError> {
        self.spaces().software().await
    }

    fn remote(&self) -> Remote {
        Remote::new(self.spaces().clone(), &self.doors.devices, [])
    }

    /// Writes the site, and with it the file by which `lab exec` finds this lab.
    pub async fn write_site(&self, folder: &Path) -> Result<(), LabError> {
        self.site_plan().await?.write(folder)?;
        self.remote().save(folder)
    }

    /// Returns once every process of the lab has gone.
    pub async fn stop(self) {
        drop(self.doors);
        self.keeper.stop().await;
    }

    /// Resolves if something else kills the lab.
    pub async fn ended(&mut self) {
        self.keeper.ended().await;
    }

    fn spaces(&self) -> &Spaces {
        &self.keeper.spaces
    }
}
