//! Reproducing a flow: with its own protocol and port, and from its own source where that can be.

use std::net::IpAddr;

use linesman_core::location::Stage;
use linesman_core::symptom::{Complaint, Protocol};

use super::{Delivery, Pace, Probe, Shot, probe};
use crate::Observation;
use crate::flow::{Flow, starts_of};
use crate::journey::{Course, Journey, travel};
use crate::map::{Port, Side};
use crate::model::{Depth, Mend};
use crate::scene::Scene;
use crate::tables::{Chance, Field};

/// How a flow's probes fared.
#[derive(Debug, Clone, Default)]
pub struct Trial {
    /// The port that they were sent from.
    pub sender: Option<Port>,
    /// Whether that is the flow's own source. A gateway says nothing of the source's address, port or first hop.
    pub from_source: bool,
    pub connection: Option<Probe>,
    pub small: Option<Probe>,
    /// Sent only when every small packet arrived.
    pub large: Option<Probe>,
    /// What the probes show must be so, although it could not be read.
    pub assumed: Option<Mend>,
}

impl Trial {
    /// The probe of the flow's own protocol.
    pub fn own(&self, flow: &Flow) -> Option<&Probe> {
        match flow.protocol {
            Some(Protocol::Tcp) if flow.port.is_some() => self.connection.as_ref(),
            Some(Protocol::Tcp | Protocol::Udp) => None,
            _ if flow.size.is_some() => self.large.as_ref().or(self.small.as_ref()),
            _ => self.small.as_ref(),
        }
    }

    /// Whether that very flow was tried, and passed.
    pub fn vouches_for(&self, flow: &Flow) -> bool {
        self.from_source && self.own(flow).is_some_and(Probe::is_clean)
    }

    pub fn loses_some(&self) -> bool {
        [&self.connection, &self.small, &self.large].into_iter().flatten().any(|it| it.delivery == Delivery::Some)
    }

    pub fn observed(&self, flow: &Flow) -> Vec<Observation> {
        // That a host ignores pings says nothing of a connection which it takes.
        let is_beside_the_point = |probe: &&Probe| {
            probe.shot.port.is_none()
                && probe.delivery == Delivery::None
                && probe.shot.size.is_none()
                && self.own(flow).is_some_and(Probe::is_clean)
        };
        let probes = [&self.connection, &self.small, &self.large].into_iter().flatten();
        probes.filter(|probe| !is_beside_the_point(probe)).filter_map(Probe::observed).collect()
    }

    /// What the model says of the packet that a probe really sent.
    pub async fn predicted(&self, scene: &mut Scene<'_>, probe: &Probe) -> Journey {
        let Some(sender) = &self.sender else { return Journey::default() };
        let course = Course { mend: self.assumed.clone(), ..course_of(scene, &probe.shot, sender.address()) };
        travel(scene, &course).await
    }
}

pub async fn predict(scene: &mut Scene<'_>, shot: &Shot, source: IpAddr) -> Journey {
    let course = course_of(scene, shot, source);
    travel(scene, &course).await
}

fn course_of(scene: &Scene<'_>, shot: &Shot, source: IpAddr) -> Course {
    Course::new(shot.start(scene), shot.packet(source), Depth::Rules)
}

pub async fn try_flow(scene: &mut Scene<'_>, flow: &Flow) -> Trial {
    let mut trial = Trial::default();
    let mut gateways = flow.from.gateways(&scene.map);
    for start in starts_of(scene, &flow.from, flow.to.address)
        .await
        .into_iter()
        .filter(|_| !scene.map.has_home(flow.from.address))
    {
        let side = start.interface.map(|interface| Side { node: start.node, interface });
        gateways.extend(side.and_then(|side| scene.map.port_at(&side).cloned()));
    }
    let senders = flow.from.port.iter().cloned().chain(gateways).map(|port| (port, flow.to.address));
    // With no way to send from that side, pings from the far end at least cross the same links.
    let backwards = flow.to.port.iter().map(|port| (port.clone(), flow.from.address));
    for (sender, destination) in senders.chain(backwards).collect::<Vec<_>>() {
        if sender.address() == destination || scene.map.silent.contains(&sender.node) {
            continue;
        }
        let of_family = |port: &&Port| port.is_routable() && port.address().is_ipv6() == destination.is_ipv6();
        let source = (scene.map.ports_of(&sender.node).filter(of_family).count() > 1 || sender.vrf != "default")
            .then(|| sender.address());
        let shot = Shot::ping(&sender.node, source, destination);
        if flow.protocol == Some(Protocol::Tcp) && flow.port.is_some() && destination == flow.to.address {
            let shot = Shot { port: flow.port, ..shot.clone() };
            trial.connection = connections(scene, shot, &sender, "to reproduce the symptom").await;
        }
        trial.small = pings(scene, shot.clone(), &sender, "to reproduce the symptom").await;
        if let Some(small) = trial.small.as_ref().filter(|small| small.is_clean()) {
            let size = flow.size.unwrap_or(scene.settings.full_size);
            let shot = Shot { size: Some(size), pace: small.shot.pace, ..shot };
            trial.large = pings(scene, shot.clone(), &sender, "to see whether full-size packets pass").await;
            let told = trial.large.as_ref().filter(|it| it.delivery == Delivery::TooBig && flow.size.is_none());
            if let Some(mtu) = told.and_then(|it| it.fact.number("mtu")).filter(|mtu| *mtu < size) {
                let shot = Shot { size: Some(mtu), ..shot };
                trial.large = pings(scene, shot, &sender, "to see whether packets of the path's MTU pass").await;
            }
        }
        if scene.map.is_anycast(&sender) && !trial.connection.iter().chain(&trial.small).any(Probe::is_clean) {
            trial = Trial::default();
        }
        if trial.small.is_some() || trial.connection.is_some() {
            trial.from_source = sender.address() == flow.from.address && flow.from.is_on(&sender.node);
            trial.sender = Some(sender);
            break;
        }
    }
    trial
}

/// Firewalls count new connections, and may lock out a client that opens many. So no more are opened than are needed.
pub async fn connections(scene: &mut Scene<'_>, shot: Shot, sender: &Port, reason: &str) -> Option<Probe> {
    let journey = predict(scene, &shot, sender.address()).await;
    let hazards = || journey.steps().flat_map(|step| &step.hazards);
    let limit = hazards().find(|it| it.rule.chance != Chance::Random).map(|it| &it.rule.fact);
    let unjudged = journey
        .steps()
        .flat_map(|step| &step.unknown)
        .find_map(|it| it.rule.as_ref().filter(|_| it.stage == Stage::Filter));
    let is_partial = scene.symptom.complaint == Complaint::Partial;
    let pace = if let Some(rule) = limit.or(unjudged) {
        let (node, chain) = (&rule.node, rule.word("chain"));
        let summary =
            format!("A rule in the chain {chain} on {node} may limit new connections, so only one was opened.");
        let remedy = Some(format!("Read it with `linesman evidence show {}`.", rule.evidence()));
        if is_partial {
            scene.gap(Some(node), summary, remedy);
        } else {
            scene.caveat(Some(node), summary, remedy);
        }
        Pace::Slow
    } else if is_partial || journey.has_equal_paths() || hazards().next().is_some() {
        Pace::Usual
    } else {
        Pace::Few
    };
    probe(scene, Shot { pace, ..shot }, reason).await
}

/// Routers and firewalls police pings. Loss counts only if a slow probe confirms it, or nothing on the way can do that.
pub async fn pings(scene: &mut Scene<'_>, shot: Shot, sender: &Port, reason: &str) -> Option<Probe> {
    let fast = probe(scene, shot.clone(), reason).await?;
    if fast.delivery != Delivery::Some || shot.pace == Pace::Slow {
        return Some(fast);
    }
    let journey = predict(scene, &shot, sender.address()).await;
    let polices_pings = journey.steps().flat_map(|step| &step.hazards).any(|hazard| {
        hazard.rule.chance != Chance::Random
            && [Field::Protocol, Field::IcmpType].iter().any(|it| hazard.rule.tests(*it))
    });
    let is_unread = |node: &str| journey.steps().flat_map(|step| &step.unknown).any(|it| it.node == node);
    let ends = scene.map.owners(shot.destination).into_iter().chain([sender]);
    let may_police = ends.into_iter().any(|end| scene.map.is_router(&end.node) && is_unread(&end.node));
    let is_unprompted =
        scene.symptom.complaint == Complaint::None && journey.steps().any(|step| !step.unknown.is_empty());
    if !(polices_pings || may_police || is_unprompted) {
        return Some(fast);
    }
    let reason = "to tell loss from the policing of pings";
    match probe(scene, Shot { pace: Pace::Slow, ..shot.clone() }, reason).await {
        Some(slow) if slow.is_clean() => {
            scene.note(fast.observed());
            Some(slow)
        }
        // Heavy loss that mostly goes with the rate is a policer's too.
        Some(slow) if !polices_pings && (fast.loss_percent() < 60 || 2 * slow.loss_percent() > fast.loss_percent()) => {
            Some(fast)
        }
        _ => {
            let summary = format!(
                "Pings from {} to {} may be policed, so their loss proves nothing.",
                shot.node, shot.destination
            );
            scene.note(fast.observed());
            scene.caveat(
                Some(&shot.node),
                summary,
                Some("Ask about the traffic between two hosts, with its TCP/UDP port.".to_owned()),
            );
            None
        }
    }
}
