//! Scenarios: what is done to a topology, how its symptom is proved, and the truth. docs/contributors/lab.md has the format.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::LazyLock;

use linesman_core::text::{did_you_mean, shorten};
use linesman_core::{Digest, FaultKind};
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::{LabError, Recording, Topology};

macro_rules! embedded {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../../fixtures/lab/scenarios/", $name, ".toml")))),*]
    };
}

const FILES: &[(&str, &str)] = embedded!["healthy", "links", "bgp", "ospf", "isis", "filters", "forwarding", "hard"];

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// Starts with the name of its topology.
    pub name: String,
    /// For people. It gives the truth away, so no planner sees it.
    pub about: String,
    /// Scored apart from the single faults.
    #[serde(default)]
    pub hard: bool,
    question: Option<String>,
    #[serde(default)]
    expect: Option<Expectation>,
    #[serde(default)]
    truth: Vec<FaultEntry>,
    #[serde(default, rename = "step")]
    pub(crate) steps: Vec<Step>,
    /// What real traffic must show after the steps. Before them, all of it must pass.
    #[serde(default)]
    proof: Vec<Probe>,
    /// Handles of nodes that accept no connection.
    #[serde(default)]
    pub(crate) unreachable: Vec<String>,
    /// Commands that the site's policy denies.
    #[serde(default)]
    pub(crate) deny: Vec<String>,
    /// The recording of a case that a site saved, which has no live lab.
    #[serde(skip)]
    pub saved: Option<PathBuf>,
    /// It is set in a simulated network, and is summed apart.
    #[serde(skip)]
    pub simulated: bool,
}

/// What a right report says.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Expectation {
    /// It names every fault.
    Fault,
    Healthy,
    /// The fault is out of sight. It names the fault, or says `unresolved` and what it could not check.
    FaultOrGap,
    /// Nothing can answer the question. It says `unresolved`, and what is missing.
    Unavailable,
}

/// What only the scorer knows about one draw of a scenario.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Truth {
    pub expect: Expectation,
    pub faults: Vec<Fault>,
    /// The nodes that an engineer would have reason to ask.
    pub relevant: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub kind: FaultKind,
    /// The node that was broken, or both ends of a broken cable.
    pub nodes: Vec<String>,
    /// The innocent end of a disagreement, which a report may name too.
    pub peer: Option<String>,
    /// Nothing shows which end is wrong, so naming the peer alone counts, though not with high confidence.
    pub either: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct FaultEntry {
    kind: FaultKind,
    on: Vec<String>,
    peer: Option<String>,
    #[serde(default)]
    either: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub(crate) enum Step {
    /// Configuration lines for FRR.
    Configure {
        on: String,
        configure: String,
    },
    Shell {
        on: String,
        shell: String,
    },
    /// A script that runs in the middle of a cable, whose two halves are `$A` and `$B`.
    Cable {
        cable: [String; 2],
        shell: String,
    },
    /// Waits for traffic to show something.
    Until {
        until: Probe,
    },
}

/// Real traffic, and what it should show.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Probe {
    pub shows: Shows,
    /// Handles; by default, the ends of the topology's path.
    pub from: Option<String>,
    pub to: Option<String>,
    /// The bytes in each ping, which may not be fragmented, or in each TCP request.
    pub size: Option<u16>,
    /// TCP connections in place of pings.
    pub port: Option<String>,
    /// How long to watch, for a symptom that comes and goes.
    pub seconds: Option<u32>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Shows {
    #[default]
    Passes,
    Fails,
    /// Some packets arrive and some do not.
    Loses,
    /// It fails or loses, by chance.
    Suffers,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScenarioFile {
    scenario: Vec<Scenario>,
}

/// About a third of scenarios, by name, so that adding one moves no other. No model that drafts a change sees them.
pub fn is_held_out(name: &str) -> bool {
    Digest::of(name).to_string().bytes().map(u32::from).sum::<u32>() % 3 == 0
}

impl Scenario {
    pub(crate) fn saved(recording: &Recording, path: PathBuf) -> Self {
        let entry = |fault: &Fault| FaultEntry { kind: fault.kind, on: fault.nodes.clone(), peer: None, either: false };
        let truth = recording.truth.faults.iter().map(entry).collect();
        Self { name: recording.scenario.clone(), truth, saved: Some(path), ..Self::default() }
    }

    pub(crate) fn simulated(name: String, kind: Option<FaultKind>) -> Self {
        let truth = kind.map(|kind| FaultEntry { kind, on: Vec::new(), peer: None, either: false });
        Self { name, truth: truth.into_iter().collect(), simulated: true, ..Self::default() }
    }

    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Scenario>> = LazyLock::new(|| {
            let parse = |(name, text): &(&str, &str)| match toml::from_str::<ScenarioFile>(text) {
                Ok(file) => file.scenario,
                Err(error) => unreachable!("{name}.toml is embedded, and a test reads it: {error}"),
            };
            FILES.iter().flat_map(parse).collect()
        });
        &ALL
    }

    pub fn named(name: &str) -> Result<&'static Self, LabError> {
        Self::all().iter().find(|scenario| scenario.name == name).ok_or_else(|| {
            let hint = did_you_mean(name, Self::all().iter().map(|scenario| scenario.name.as_str()));
            LabError::Usage(format!("no scenario is called {:?} (see `linesman lab list`){hint}", shorten(name, 80)))
        })
    }

    /// Those of the lab's and of `saved` that any of the globs matches, or all if there is no glob.
    pub fn matching(globs: &[String], saved: Vec<&'static Self>) -> Result<Vec<&'static Self>, LabError> {
        let mut all: Vec<&Self> = Self::all().iter().chain(saved).collect();
        let matches = |glob: &String, scenario: &Self| WildMatch::new(glob).matches(&scenario.name);
        for glob in globs.iter().filter(|glob| !all.iter().any(|scenario| matches(glob, scenario))) {
            Self::named(glob)?;
        }
        all.retain(|scenario| globs.is_empty() || globs.iter().any(|glob| matches(glob, scenario)));
        Ok(all)
    }

    pub fn topology_name(&self) -> &str {
        self.name.split_once('-').map_or(&self.name, |(topology, _)| topology)
    }

    /// The kinds of its faults; none when the network is healthy.
    pub fn kinds(&self) -> Vec<FaultKind> {
        self.truth.iter().map(|fault| fault.kind).collect()
    }

    pub fn expectation(&self) -> Expectation {
        self.expect.unwrap_or(if self.truth.is_empty() { Expectation::Healthy } else { Expectation::Fault })
    }

    pub fn question(&self, topology: &Topology) -> Result<String, LabError> {
        topology.render(self.question.as_ref().unwrap_or(&topology.question), None)
    }

    pub fn truth(&self, topology: &Topology) -> Result<Truth, LabError> {
        let name = |handle: &String| topology.node(handle).map(|node| node.name.clone());
        let fault = |entry: &FaultEntry| {
            Ok(Fault {
                kind: entry.kind,
                nodes: entry.on.iter().map(name).collect::<Result<_, _>>()?,
                peer: entry.peer.as_ref().map(name).transpose()?,
                either: entry.either,
            })
        };
        let at_fault = self.truth.iter().flat_map(|entry| entry.on.iter().chain(&entry.peer));
        let relevant = topology.on_path().into_iter().chain(at_fault).collect::<BTreeSet<_>>();
        Ok(Truth {
            expect: self.expectation(),
            faults: self.truth.iter().map(fault).collect::<Result<_, LabError>>()?,
            relevant: relevant.into_iter().map(name).collect::<Result<_, _>>()?,
        })
    }

    /// Unless the file says otherwise, pings along the topology's path fail if there is a fault, and pass if not.
    pub(crate) fn proof(&self) -> Vec<Probe> {
        if !self.proof.is_empty() {
            return self.proof.clone();
        }
        vec![Probe { shows: if self.truth.is_empty() { Shows::Passes } else { Shows::Fails }, ..Probe::default() }]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_scenario_draws_and_its_question_gives_nothing_away() {
        for (seed, scenario) in (0..).zip(Scenario::all()) {
            let topology = Topology::draw(scenario.topology_name(), seed).unwrap();
            let question = scenario.question(&topology).unwrap().to_lowercase();
            scenario.truth(&topology).unwrap();
            for word in ["bgp", "ospf", "is-is", "mtu", "filter", "route", "arp", "link", "shaper", "gateway"] {
                assert!(!question.contains(word), "{}: {question}", scenario.name);
            }
            for step in &scenario.steps {
                match step {
                    Step::Configure { on, configure: text } | Step::Shell { on, shell: text } => {
                        topology.render(text, Some(topology.node(on).unwrap())).unwrap();
                    }
                    Step::Cable { cable, .. } => assert!(topology.cable(cable).is_ok(), "{}", scenario.name),
                    Step::Until { .. } => {}
                }
            }
        }
    }

    #[test]
    fn every_kind_of_fault_has_a_scenario_or_a_case_and_names_are_unique() {
        let scenarios = Scenario::all().iter().chain(crate::simulated::scenarios());
        let covered: BTreeSet<FaultKind> = scenarios.flat_map(Scenario::kinds).collect();
        // The lab makes these only in generated networks, which know no kinds, or with servers beside it.
        let cases = [
            include_str!("../../playbooks/tests/playbooks/beneath.rs"),
            include_str!("../../playbooks/tests/playbooks/services.rs"),
            include_str!("../../playbooks/tests/playbooks/slowness.rs"),
            include_str!("../../../tests/e2e/other_ways/consoles.rs"),
            include_str!("../../../tests/e2e/sources/live_flows.rs"),
        ];
        let is_expected =
            |kind: &FaultKind| *kind != FaultKind::Other && cases.iter().any(|case| case.contains(kind.word()));
        let missing: Vec<_> =
            FaultKind::ALL.iter().filter(|kind| !covered.contains(kind) && !is_expected(kind)).collect();
        assert_eq!(missing, [&FaultKind::Other]);
        let names: BTreeSet<&String> = Scenario::all().iter().map(|scenario| &scenario.name).collect();
        assert_eq!(names.len(), Scenario::all().len());
    }

    #[test]
    fn a_seed_decides_names_and_addresses_and_none_clash() {
        let identities = |name, seed| {
            let nodes = Topology::draw(name, seed).unwrap().nodes;
            let ports = nodes.iter().flat_map(|node| node.to.values());
            let ports =
                ports.flat_map(|port| port.address.map(|it| it.to_string()).into_iter().chain([port.mac.clone()]));
            nodes.iter().map(|node| node.name.clone()).chain(ports).collect::<Vec<_>>()
        };
        for name in ["wan", "fabric", "campus"] {
            assert_eq!(identities(name, 7), identities(name, 7));
            assert_ne!(identities(name, 7), identities(name, 8));
            for drawn in (0..30).map(|seed| identities(name, seed)) {
                assert_eq!(drawn.iter().collect::<BTreeSet<_>>().len(), drawn.len(), "{drawn:?}");
            }
        }
    }

    #[test]
    fn the_relevant_nodes_are_those_on_the_path_or_at_fault() {
        let relevant = |name: &str| {
            let scenario = Scenario::named(name).unwrap();
            scenario.truth(&Topology::draw(scenario.topology_name(), 1).unwrap()).unwrap().relevant.len()
        };
        assert_eq!([relevant("wan-healthy"), relevant("wan-bgp-hijack"), relevant("fabric-healthy")], [6, 7, 6]);
    }
}
