//! The main procedure: reproduce the symptom, walk the path both ways, and examine what lies on it.

use futures::FutureExt;
use futures::future::BoxFuture;
use linesman_core::{Confidence, FaultKind};

use crate::Observation;
use crate::cause::{Cause, capped};
use crate::endpoint::Endpoint;
use crate::map::Link;
use crate::probe::{Delivery, Probe, Shot};
use crate::question::Service;
use crate::scene::{Scene, distinct, listed};
use crate::walk::{Break, Hop, Walk};

/// Faults that make a sound link fail a probe.
const LOSSY: [FaultKind; 4] =
    [FaultKind::RateLimit, FaultKind::LinkLoss, FaultKind::DuplicateIp, FaultKind::DuplicateMac];

/// Traffic between two endpoints.
#[derive(Debug, Clone)]
pub struct Flow {
    pub from: Endpoint,
    pub to: Endpoint,
    pub service: Option<Service>,
}

/// How a flow's probes fared.
#[derive(Debug, Clone, Default)]
pub struct Trial {
    pub small: Option<Probe>,
    /// Sent only when every small packet arrived.
    pub large: Option<Probe>,
}

/// A flow, how it fared, and where it runs or should run.
pub struct Path {
    pub flow: Flow,
    pub trial: Trial,
    pub forward: Walk,
    pub back: Walk,
    /// The links that the routes use, and where the routes fail, those of the shortest way.
    pub links: Vec<Link>,
    /// The links of the shortest way, from the source on, if the routes fail.
    pub intended: Vec<Link>,
}

#[derive(Debug, Default)]
pub struct Trace {
    pub causes: Vec<Cause>,
    /// What shows the symptom, or that it is absent.
    pub symptom: Vec<Observation>,
    /// Whether probes or routes showed something wrong.
    pub failing: bool,
    pub probed: bool,
}

impl Flow {
    pub fn new(from: Endpoint, to: Endpoint) -> Self {
        Self { from, to, service: None }
    }

    pub fn reversed(&self) -> Self {
        Self { from: self.to.clone(), to: self.from.clone(), service: self.service }
    }
}

impl Trial {
    pub fn is_clean(&self) -> bool {
        self.small.as_ref().is_some_and(Probe::is_clean) && self.large.as_ref().is_none_or(Probe::is_clean)
    }

    pub fn fails(&self) -> bool {
        self.small.is_some() && !self.is_clean()
    }

    pub fn loses_some(&self) -> bool {
        [&self.small, &self.large].into_iter().flatten().any(|probe| probe.delivery == Delivery::Some)
    }

    pub fn small_delivery(&self) -> Option<Delivery> {
        self.small.as_ref().map(|probe| probe.delivery)
    }

    fn observed(&self) -> Vec<Observation> {
        [&self.small, &self.large].into_iter().flatten().filter_map(Probe::observed).collect()
    }
}

impl Path {
    pub fn is_routed(&self) -> bool {
        self.forward.arrives() && self.back.arrives()
    }

    pub fn nodes(&self) -> Vec<String> {
        let ends = self.links.iter().flat_map(|link| [link.near.node.clone(), link.far.node.clone()]);
        distinct(self.flow.from.port.iter().map(|port| port.node.clone()).chain(ends))
    }

    pub fn branches(&self) -> bool {
        self.forward.branches() || self.back.branches()
    }
}

impl Scene<'_> {
    pub async fn try_flow(&mut self, flow: &Flow) -> Trial {
        let mut trial = Trial::default();
        for flow in [flow.clone(), flow.reversed()] {
            let Some(sender) = flow.from.sender(&self.map) else { continue };
            let source = (self.map.ports_of(&sender.node).filter(|port| port.is_routable()).count() > 1)
                .then(|| sender.address());
            let shot =
                Shot { node: sender.node.clone(), source, destination: flow.to.address, size: None, long: false };
            trial.small = self.probe(shot.clone(), "to reproduce the symptom").await;
            if trial.is_clean() {
                let shot = Shot { size: Some(self.settings.full_size), ..shot };
                trial.large = self.probe(shot, "to see whether full-size packets pass").await;
            }
            if trial.small.is_some() {
                break;
            }
        }
        trial
    }

    /// Boxed, because a BGP session on the path is a flow of its own.
    pub fn trace<'s>(&'s mut self, flow: &'s Flow) -> BoxFuture<'s, Trace> {
        async move {
            let key =
                format!("flow {} {}", flow.from.address.min(flow.to.address), flow.from.address.max(flow.to.address));
            if let Some(causes) = self.verdicts.get(&key) {
                return Trace { causes: causes.clone(), ..Trace::default() };
            }
            self.verdicts.insert(key.clone(), Vec::new());
            let path = self.path_of(flow).await;
            self.bench.followed(crate::Followed::of_flow(&path));
            let causes = self.examine_path(&path).await;
            self.verdicts.insert(key, causes.clone());
            let mut symptom = path.trial.observed();
            if symptom.is_empty() {
                let walks = [(&path.forward, &flow.to), (&path.back, &flow.from)];
                symptom = walks.iter().filter_map(|(walk, to)| walk.observed(to)).collect();
            }
            let broken =
                |walk: &Walk| walk.breaks.iter().any(|end| !matches!(end, Break::Unread(_) | Break::Leaves(_)));
            let failing =
                path.trial.fails() || (!path.trial.is_clean() && (broken(&path.forward) || broken(&path.back)));
            Trace { causes, symptom, failing, probed: path.trial.small.is_some() }
        }
        .boxed()
    }

    async fn path_of(&mut self, flow: &Flow) -> Path {
        let trial = self.try_flow(flow).await;
        let forward = self.walk_flow(flow).await;
        let back = self.walk_flow(&flow.reversed()).await;
        let used = |walk: &Walk| walk.hops.iter().filter_map(Hop::link).collect::<Vec<_>>();
        let mut intended = Vec::new();
        if !(forward.arrives() && back.arrives())
            && let Some(sender) = flow.from.sender(&self.map)
        {
            intended = self.map.shortest_links(&sender.node, &flow.to.homes(&self.map));
        }
        // A walk that goes astray crosses links that have nothing to do with this traffic.
        let sound = [&forward, &back].into_iter().filter(|walk| walk.arrives() || intended.is_empty());
        let links = distinct(intended.iter().cloned().chain(sound.flat_map(used)));
        let path = Path { flow: flow.clone(), trial, forward, back, links, intended };
        let (from, to) = (flow.from.name(), flow.to.name());
        let between: Vec<String> = path.nodes().into_iter().filter(|node| *node != from && *node != to).collect();
        let through = if between.is_empty() { String::new() } else { format!(", through {}", listed(&between)) };
        self.looked_at(format!("the path from {from} to {to} and back{through}"));
        path
    }

    async fn walk_flow(&mut self, flow: &Flow) -> Walk {
        match flow.from.sender(&self.map).map(|port| port.node.clone()) {
            Some(node) => self.walk(&node, &flow.to).await,
            None => Walk::default(),
        }
    }

    async fn examine_path(&mut self, path: &Path) -> Vec<Cause> {
        let flow = &path.flow;
        let mut causes = Vec::new();
        for (walk, flow) in [(&path.forward, flow.clone()), (&path.back, flow.reversed())] {
            let found = self.explain_walk(walk, &flow, &path.trial).await;
            // The probes got through, so at most some branch is broken.
            causes.extend(if path.trial.is_clean() { capped(found, Confidence::Medium) } else { found });
        }
        if path.is_routed() && !path.forward.hops.is_empty() {
            let hops = [
                path.forward.hops.iter().find(|hop| self.map.is_router(&hop.from.node)),
                path.back.hops.iter().find(|hop| self.map.is_router(&hop.from.node)),
            ];
            let evidence: Vec<Observation> = hops.into_iter().flatten().filter_map(Hop::observed).collect();
            self.rule_out(
                format!("A missing or wrong route between {} and {}", flow.from.name(), flow.to.name()),
                evidence,
            );
        }

        if !causes.is_empty() && !path.trial.is_clean() {
            causes.extend(self.examine_hidden(path).await);
        }
        let mut carriage = self.examine_links(&path.links).await;
        self.rule_out_links(&path.links, &format!("between {} and {}", flow.from.name(), flow.to.name())).await;
        carriage.extend(self.examine_duplicates(path).await);
        carriage.extend(self.examine_filters(path).await);
        if path.is_routed() {
            carriage.extend(self.examine_shapers(path).await);
        }
        // A link that fails a probe is itself to blame only when nothing on its ends explains the loss.
        let explained = carriage.iter().any(|cause| LOSSY.contains(&cause.kind));
        if !explained && (!path.trial.is_clean() || path.branches()) {
            carriage.extend(self.probe_links(path).await);
        }
        causes.extend(carriage);

        if path.trial.small_delivery() != Some(Delivery::All) || path.branches() {
            causes.extend(self.examine_forwarding(path).await);
        }
        if causes.is_empty() {
            causes = self.examine_overrides(path).await;
        }
        if causes.is_empty() {
            causes = self.examine_service(path).await;
        }
        if causes.is_empty() {
            causes = self.examine_history(path).await;
        }
        self.admit_blind_spots(path, causes.is_empty());
        without_consequences(causes)
    }

    fn admit_blind_spots(&mut self, path: &Path, unexplained: bool) {
        for node in distinct(path.nodes().into_iter().chain(path.forward.nodes()).chain(path.back.nodes())) {
            self.admit_unread(&node);
        }
        for end in path.forward.breaks.iter().chain(&path.back.breaks).filter(|_| unexplained) {
            match end {
                Break::Leaves(hop) => {
                    let silent: Vec<&String> = self.map.silent.iter().collect();
                    let perhaps = if silent.is_empty() {
                        String::new()
                    } else {
                        format!(" It may be on {}, which did not answer.", listed(&silent))
                    };
                    let summary = format!(
                        "Beyond {} the path goes to {}, which no device that answered has.{perhaps}",
                        hop.from, hop.next
                    );
                    let remedy =
                        Some(format!("Add the device at {} to the inventory, or examine it by hand.", hop.next));
                    if path.trial.is_clean() {
                        self.caveat(Some(&hop.from.node), summary, remedy);
                    } else {
                        self.gap(Some(&hop.from.node), summary, remedy);
                    }
                }
                Break::Unread(node) if !self.map.silent.contains(node) => {
                    self.gap(Some(node), format!("The path could not be followed beyond {node}."), None);
                }
                _ => {}
            }
        }
    }

    /// Names what a node that matters did not answer.
    pub fn admit_unread(&mut self, node: &str) {
        let unread =
            self.unread.iter().filter(|(who, _)| who == node).map(|(_, operation)| operation.replace('_', " "));
        let unread: Vec<String> = unread.collect();
        self.gaps.retain(|gap| gap.device.as_deref() != Some(node) || !gap.summary.starts_with("Could not read"));
        if self.map.unparsed.contains(node) {
            let remedy = format!("Read {node} with `linesman run`, or configure a model, which needs no parsers.");
            self.gap(
                Some(node),
                format!("{node} could not be examined: its platform has no parsers for the playbooks."),
                Some(remedy),
            );
        } else if self.map.silent.contains(node) {
            let remedy =
                format!("Restore access to {node} (`linesman device check {node}`), or examine it from its console.");
            self.gap(Some(node), format!("{node} could not be examined, and the fault may be there."), Some(remedy));
        } else if !unread.is_empty() {
            let remedy = format!("Allow those reads on {node}, or make them by hand.");
            self.gap(Some(node), format!("Could not read {} on {node}.", listed(&unread)), Some(remedy));
        }
    }
}

/// A link that flaps is also down at times, loses packets and resets its sessions.
fn without_consequences(mut causes: Vec<Cause>) -> Vec<Cause> {
    let flapping: Vec<String> =
        causes.iter().filter(|cause| cause.kind == FaultKind::LinkFlapping).map(|cause| cause.node.clone()).collect();
    let follows = [FaultKind::LinkDown, FaultKind::LinkLoss, FaultKind::BgpSessionFlapping, FaultKind::Other];
    causes.retain(|cause| !(follows.contains(&cause.kind) && flapping.contains(&cause.node)));
    causes
}
