//! A generated network that is running: proved, changed in one place, and then judged by its traffic.

mod boot;
mod demand;
mod traffic;

use std::fmt;
use std::path::Path;
use std::time::Duration;

use linesman_core::Device;
use tokio::time::{Instant, sleep};

use self::traffic::{Passed, Traffic};
use super::doors::{Doors, Entrance, Shell};
use super::spaces::{Keeper, Spaces, require};
use super::{Isolation, Remote};
use crate::LabError;
use crate::generated::mutation::{self, HANDLE};
use crate::generated::packets::{Fate, Packet};
use crate::generated::question::{self, Question};
use crate::generated::{Health, InventoryStyle, Kind, Mutation, Network, Node};
use crate::site::SitePlan;

const PROGRAMS: &[&str] = &["keepalived", "iptables-nft", "iptables-legacy", "nc", "sysctl"];
/// Enough to see one broken path in four, 99 times in 100. A verdict takes two such rounds.
const TRIES: u32 = 16;
const PAUSE: Duration = Duration::from_millis(400);
/// Longer than any protocol here waits between two steps.
const QUIET: Duration = Duration::from_millis(2200);
/// Longer than any protocol here takes to find a neighbour again, once it has missed it.
const RECOVERY: Duration = Duration::from_millis(2500);
const CONVERGENCE_DEADLINE: Duration = Duration::from_secs(120);
/// So long after the change was noticed, routes that still change are taken to flap, and traffic alone decides.
const SETTLING: Duration = Duration::from_millis(18500);

/// Dropping it ends the lab.
pub struct GeneratedLab {
    pub network: Network,
    pub mutation: Mutation,
    pub question: Question,
    healths: Vec<Health>,
    traffic: Traffic,
    doors: Doors,
    keeper: Keeper,
}

impl GeneratedLab {
    pub async fn start(
        isolation: Isolation,
        network: Network,
        progress: &(dyn Fn(&str) + Sync),
    ) -> Result<Self, LabError> {
        let mut lab = Self::unchanged(isolation, network, progress).await?;
        progress("changing one thing, and waiting for traffic to settle");
        lab.change(lab.mutation.clone()).await?;
        progress("traffic has settled");
        Ok(lab)
    }

    /// With every flow working, and its mutation drawn but not applied.
    pub(crate) async fn unchanged(
        isolation: Isolation,
        network: Network,
        progress: &(dyn Fn(&str) + Sync),
    ) -> Result<Self, LabError> {
        require(&[PROGRAMS, network.design.programs].concat())?;
        progress(&format!("starting {} nodes", network.nodes.len()));
        let keeper = Keeper::start(isolation).await?;
        let spaces = &keeper.spaces;
        boot::try_kernel(spaces, network.design).await?;
        boot::boot(spaces, &network).await?;
        let mut traffic = Traffic::start(spaces, &network).await?;

        progress("waiting for routing to converge");
        converge(&mut traffic, &network).await?;
        if let Some(asked) = &network.demand {
            demand::prove(spaces, &network, asked).await?;
        }
        for (_, Mutation { node, command, .. }) in &network.offers {
            tracing::debug!(node, command, "a change that the design offers");
        }
        let (mutation, healths) = (mutation::draw(&network), vec![Health::Works; network.flows.len()]);
        let listed = network.nodes.iter().filter(|node| network.inventory.holds(node));
        let doors = Doors::open(spaces, listed.map(|node| entrance(node, network.inventory)))?;
        Ok(Self { question: question::ask(&network, &healths), network, mutation, healths, traffic, doors, keeper })
    }

    /// Returns what became of each flow.
    pub(crate) async fn change(&mut self, mutation: Mutation) -> Result<Vec<Health>, LabError> {
        self.mutation = apply(&self.keeper.spaces, mutation).await?;
        boot::forget(&self.keeper.spaces, &self.network).await?;
        self.healths = settle(&mut self.traffic, &self.network).await?;
        self.question = question::ask(&self.network, &self.healths);
        if let (network @ Network { demand: Some(asked), .. }, spaces) = (&self.network, &self.keeper.spaces) {
            // A new lease would undo a change to the client itself.
            if network.nodes[asked.client].name != self.mutation.node {
                demand::renew(spaces, network, asked).await?;
            }
            self.question = asked.ask(network, demand::outcome(spaces, network, asked).await?);
        }
        Ok(self.healths.clone())
    }

    /// Whether the flow that was asked about has since broken, or mended.
    pub async fn has_moved(&mut self) -> Result<bool, LabError> {
        if let Some(asked) = &self.network.demand {
            let outcome = demand::outcome(&self.keeper.spaces, &self.network, asked).await?;
            return Ok(outcome.health.is_broken() != self.question.health.is_broken());
        }
        let asked = std::slice::from_ref(&self.network.flows[self.question.flow]);
        let passed = self.traffic.try_flows(&self.network, asked, 2 * TRIES).await?;
        Ok(passed.iter().any(|it| it.health().is_broken() != self.question.health.is_broken()))
    }

    pub(crate) async fn send(&mut self, packet: &Packet) -> Result<Option<Fate>, LabError> {
        self.traffic.send(&self.network, packet).await
    }

    /// What a site needs to reach this lab. Nothing in it tells of the change.
    pub async fn site_plan(&self) -> Result<SitePlan, LabError> {
        self.doors.site_plan(&self.keeper.spaces, self.network.links(), Vec::new()).await
    }

    pub(crate) fn devices(&self) -> &[Device] {
        &self.doors.devices
    }

    pub(crate) async fn software(&self) -> Result<String, LabError> {
        self.keeper.spaces.software().await
    }

    /// Writes the site, and with it the file by which `lab exec` finds this lab.
    pub async fn write_site(&self, folder: &Path) -> Result<(), LabError> {
        self.site_plan().await?.write(folder)?;
        let nodes = self.network.nodes.iter().map(|node| node.name.as_str());
        Remote::new(self.keeper.spaces.clone(), &self.doors.devices, nodes).save(folder)
    }

    /// Returns once every process of the lab has gone.
    pub async fn stop(self) {
        drop((self.doors, self.traffic));
        self.keeper.stop().await;
    }

    /// Resolves if something else kills the lab.
    pub async fn ended(&mut self) {
        self.keeper.ended().await;
    }
}

fn entrance(node: &Node, inventory: InventoryStyle) -> Entrance<'_> {
    let shell = match inventory {
        InventoryStyle::WithHosts | InventoryStyle::RoutersOnly => Some(Shell::Root),
        InventoryStyle::OrdinaryUser => Some(Shell::OrdinaryUser),
        InventoryStyle::VtyshOnly => None,
    };
    let shells = (node.kind == Kind::Router).then_some(Shell::Vtysh).into_iter().chain(shell).collect();
    Entrance { node: &node.name, site: node.place, role: node.role, shells, is_reachable: true }
}

/// Waits until the routes are still and every flow passes on every path.
async fn converge(traffic: &mut Traffic, network: &Network) -> Result<(), LabError> {
    let (start, mut changed) = (Instant::now(), Instant::now());
    loop {
        sleep(PAUSE).await;
        if traffic.routes_changed().await? {
            changed = Instant::now();
        }
        let is_late = start.elapsed() > CONVERGENCE_DEADLINE;
        if changed.elapsed() < QUIET && !is_late {
            continue;
        }
        let passed = traffic.try_flows(network, &network.flows, TRIES).await?;
        let mut healths = network.flows.iter().zip(passed.into_iter().map(Passed::health));
        let problem = match healths.find(|(_, health)| health.is_broken()) {
            None if changed.elapsed() >= QUIET => return Ok(()),
            None => "its routes keep changing".to_owned(),
            Some((flow, health)) => format!("{} {}", flow.describe(network), health.words()),
        };
        if is_late {
            return Err(LabError::Failed(format!("the network did not converge before it was changed: {problem}")));
        }
    }
}

/// Returns the mutation with the command that really ran.
async fn apply(spaces: &Spaces, mut mutation: Mutation) -> Result<Mutation, LabError> {
    if let Some((chain, index)) = &mutation.rule {
        let listing = spaces.output(Some(&mutation.node), &format!("nft -a list chain {chain}")).await?.stdout;
        let listing = String::from_utf8_lossy(&listing);
        let rules = listing.lines().filter(|line| line.starts_with("\t\t"));
        let handle = rules.filter_map(|line| Some(line.rsplit_once("# handle ")?.1)).nth(*index);
        let handle = handle.ok_or_else(|| LabError::Failed(format!("{chain} on {} lacks a rule", mutation.node)))?;
        mutation.command = mutation.command.replace(HANDLE, handle);
    }
    // `set -e` alone would overlook a failure on the left of `&&`.
    let ran = spaces.script(Some(&mutation.node), &format!("{} || exit", mutation.command)).await;
    ran.map_err(|error| LabError::Failed(format!("{}: {error}", mutation.command)))?;
    Ok(mutation)
}

/// What became of each flow, once the routes are still and two rounds of traffic agree on which are broken.
async fn settle(traffic: &mut Traffic, network: &Network) -> Result<Vec<Health>, LabError> {
    let (start, mut changed) = (Instant::now(), Instant::now());
    let noticing = Duration::from_secs(network.dead_seconds.into()) + RECOVERY;
    let (deadline, mut last) = (noticing + SETTLING, None::<Vec<Passed>>);
    if network.nodes.iter().any(|node| !node.forgets.is_empty()) {
        // What was forgotten is learned again only from traffic, whose first packets may be lost.
        traffic.try_flows(network, &network.flows, 1).await?;
    }
    loop {
        sleep(PAUSE).await;
        if traffic.routes_changed().await? && start.elapsed() < deadline {
            (changed, last) = (Instant::now(), None);
        }
        if start.elapsed() < noticing || changed.elapsed() < QUIET {
            continue;
        }
        let round = traffic.try_flows(network, &network.flows, TRIES).await?;
        if let Some(last) = last.replace(round.clone()) {
            let pairs = || last.iter().zip(&round);
            let agree = pairs().all(|(a, b)| a.health().is_broken() == b.health().is_broken());
            if agree || start.elapsed() > deadline {
                return Ok(pairs().map(|(a, b)| a.and(*b).health()).collect());
            }
        }
    }
}

/// All that a person needs in order to debug a run.
impl fmt::Display for GeneratedLab {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { network, mutation, question, .. } = self;
        writeln!(f, "ready: {} nodes. A question to try: {}\n", network.nodes.len(), question.text)?;
        writeln!(f, "Changed on {}: {}", mutation.node, mutation.command)?;
        mutation.was.iter().try_for_each(|was| writeln!(f, "It was: {was}"))?;
        for (flow, health) in network.flows.iter().zip(&self.healths) {
            writeln!(f, "  {} {}", flow.describe(network), health.words())?;
        }
        if let Some(asked) = &network.demand {
            writeln!(f, "  {} {}", asked.description, question.health.words())?;
        }
        write!(f, "Design: {}\nInventory: {}\n{network}", network.design.word, network.inventory.word())
    }
}
