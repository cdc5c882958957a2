//! Finding the link that loses packets, by probing each one on its own.

use linesman_core::FaultKind;

use super::{Packet, Role};
use crate::Observation;
use crate::cause::{Blame, Cause, End};
use crate::fix;
use crate::flow::Path;
use crate::map::{Link, Port};
use crate::probe::{Delivery, Probe, Shot};
use crate::scene::{Scene, distinct};

impl Scene<'_> {
    pub async fn probe_links(&mut self, path: &Path) -> Vec<Cause> {
        let causes = self.probe_each_link(path, false).await;
        if causes.is_empty() && path.trial.loses_some() && path.is_routed() {
            return self.probe_each_link(path, true).await;
        }
        causes
    }

    async fn probe_each_link(&mut self, path: &Path, long: bool) -> Vec<Cause> {
        let only_large = path.trial.small_delivery() == Some(Delivery::All);
        let size = only_large.then_some(self.settings.full_size);
        let mut shots = Vec::new();
        for link in &path.links {
            if !self.is_faulty(link)
                && let Some(shot) = self.shot_across(link, size).await
            {
                shots.push((link.clone(), Shot { long, ..shot }));
            }
        }
        let probes = self
            .probe_all(shots.iter().map(|(_, shot)| shot.clone()).collect(), "to find which link loses packets")
            .await;

        let mut causes = Vec::new();
        let mut clean = Vec::new();
        for ((link, _), probe) in shots.iter().zip(probes) {
            let Some(probe) = probe else { continue };
            match probe.delivery {
                Delivery::All => clean.push((link, probe)),
                _ if only_large => causes.extend(self.explain_large_loss(link, &probe, path).await),

                Delivery::Some => causes.extend(self.explain_loss(link, &probe).await),
                _ => causes.extend(self.examine_segment(link, &probe).await),
            }
        }
        if path.is_routed() && (long || !causes.is_empty() || !path.trial.loses_some()) {
            let which = if clean.len() == shots.len() { "any one link" } else { "the other links" };
            let evidence: Vec<Observation> = clean.iter().filter_map(|(_, probe)| probe.observed()).take(4).collect();
            self.rule_out(format!("Loss on {which} of the path"), evidence);
        }
        causes
    }

    /// Probes many links at once, so that examining them one by one need not wait for each.
    pub async fn probe_ahead(&mut self, links: &[Link]) {
        let mut asks = Vec::new();
        for link in links {
            asks.extend(self.shot_across(link, None).await.map(|shot| self.ping_ask(&shot)));
        }
        self.ask_all(asks, "to see whether the link carries packets").await;
    }

    /// Whether a link carries packets at all, and if not, why.
    pub async fn examine_carriage(&mut self, link: &Link) -> (Vec<Cause>, Option<Probe>) {
        let state = self.examine_links(std::slice::from_ref(link)).await;
        if !state.is_empty() {
            return (state, None);
        }
        let Some(shot) = self.shot_across(link, None).await else { return (Vec::new(), None) };
        let Some(probe) = self.probe(shot, "to see whether the link carries packets").await else {
            return (Vec::new(), None);
        };
        let causes = match probe.delivery {
            Delivery::All => Vec::new(),
            Delivery::Some => self.explain_loss(link, &probe).await,
            _ => self.examine_segment(link, &probe).await,
        };
        (causes, Some(probe))
    }

    /// The same probe from whichever end the link is seen, so that it is sent once.
    async fn shot_across(&self, link: &Link, size: Option<u32>) -> Option<Shot> {
        let ordered = if link.near <= link.far { link.clone() } else { link.reversed() };
        for link in [ordered.clone(), ordered.reversed()] {
            if let Some(far) = self.map.port_at(&link.far)
                && self.map.port_at(&link.near).is_some_and(|near| near.meets(far))
                && !self.map.silent.contains(&link.near.node)
                && self.offers(&link.near.node, "ping").await
            {
                return Some(Shot {
                    node: link.near.node,
                    source: None,
                    destination: far.address(),
                    size,
                    long: false,
                });
            }
        }
        None
    }

    async fn explain_loss(&mut self, link: &Link, probe: &Probe) -> Vec<Cause> {
        let mut causes = self.shapers_on(std::slice::from_ref(link), Some(&probe.shot)).await;
        if causes.is_empty() {
            causes = self.duplicate_macs(link).await;
        }
        if !causes.is_empty() {
            return causes;
        }
        // A router may police what is sent to itself, and forward without loss.
        if self.drops_own_probes(link).await {
            return Vec::new();
        }
        let summary = format!("The link between {link} loses packets: {}% of probes across it.", probe.loss_percent());
        let next =
            format!("Check the cable, optics and anything between {link}; move traffic off the link if you can.");
        let mut cause = Cause::new(&link.near.node, FaultKind::LinkLoss, summary, next).shown_by(probe.observed());
        for side in [&link.near, &link.far] {
            cause = cause.shown_by(self.map.port_at(side).and_then(Port::observed));
        }
        cause.shared_with(&link.far.node, Blame::Either)
    }

    pub async fn drops_own_probes(&mut self, link: &Link) -> bool {
        for link in [link.clone(), link.reversed()] {
            let (Some(near), Some(far)) = (self.map.port_at(&link.near), self.map.port_at(&link.far)) else { continue };
            let (request, reply) = Packet::pings(near.address(), far.address());
            for packet in [request.clone(), Packet { icmp_type: reply.icmp_type, ..request }] {
                let hits =
                    self.filter_hits(&link.far.node, Role::Receives(Some(link.far.interface.clone())), &packet).await;
                if !hits.is_empty() {
                    return true;
                }
            }
        }
        false
    }

    async fn explain_large_loss(&mut self, link: &Link, probe: &Probe, path: &Path) -> Vec<Cause> {
        let mut witnesses = Vec::new();
        for other in path.links.iter().filter(|other| *other != link) {
            for side in [&other.near, &other.far] {
                witnesses.extend(self.interface(side).await.and_then(|fact| fact.integer("mtu")));
            }
        }
        let mismatch = self.examine_mtu(link, &witnesses).await;
        if !mismatch.is_empty() {
            let sure = path.trial.fails();
            return mismatch.into_iter().map(|cause| cause.shown_by(probe.observed()).sure_if(sure)).collect();
        }
        match probe.delivery {
            Delivery::TooBig => self.examine_narrow_link(link, path).await,
            Delivery::Some => self.explain_loss(link, probe).await,
            _ if self.drops_own_probes(link).await => Vec::new(),
            _ => {
                let small = self.examine_carriage(link).await;
                if !small.1.is_some_and(|probe| probe.is_clean()) {
                    return small.0;
                }
                let summary = format!("The link between {link} drops full-size packets, though both ends allow them.");
                let next = format!("Check the MTU of whatever lies between {link}.");
                let cause =
                    Cause::new(&link.near.node, FaultKind::MtuMismatch, summary, next).shown_by(probe.observed());
                cause.shared_with(&link.far.node, Blame::Either)
            }
        }
    }

    /// Compares the MTUs of each cable's ends. `witnesses` are those of other links, beside the two nodes' own.
    pub async fn examine_mtu(&mut self, link: &Link, witnesses: &[i64]) -> Vec<Cause> {
        for cable in distinct([link.clone()].into_iter().chain(self.cables_under(link))) {
            let (Some(near), Some(far)) = (self.interface(&cable.near).await, self.interface(&cable.far).await) else {
                continue;
            };
            let (Some(first), Some(second)) = (near.integer("mtu"), far.integer("mtu")) else { continue };
            if first == second {
                continue;
            }
            let mut witnesses = witnesses.to_vec();
            for side in [&cable.near, &cable.far] {
                let others = self.read(&side.node, "interfaces", "to compare MTUs").await.facts();
                witnesses.extend(
                    others
                        .iter()
                        .filter(|other| !other.is("name", &side.interface))
                        .filter_map(|other| other.integer("mtu")),
                );
            }
            let blame = match End::odd_one(&first, &second, &witnesses) {
                Some(end) if end.of(first, second) < i64::from(self.settings.full_size) => {
                    Blame::Sure(end, format!("The other links use {}.", end.of(second, first)))
                }
                Some(end) => Blame::Likely(end, format!("The other links use {}.", end.of(second, first))),
                None => Blame::Either,
            };
            let summary = format!("{} has the MTU {first}, and {} has {second}.", cable.near, cable.far);
            let cause =
                Cause::new(&cable.near.node, FaultKind::MtuMismatch, summary, format!("Give {cable} the same MTU."))
                    .fixed_by(fix::set_mtu(&cable.near.interface, second))
                    .fixed_on(&cable.far.node, fix::set_mtu(&cable.far.interface, first));
            let shown = [(&near, &cable.near, first), (&far, &cable.far, second)]
                .map(|(fact, side, mtu)| fact.shows(&["mtu"], format!("{side} has the MTU {mtu}.")));
            return cause.shown_by(shown.into_iter().flatten()).shared_with(&cable.far.node, blame);
        }
        Vec::new()
    }

    /// A link that is narrow at both ends does no harm as long as senders are told so.
    async fn examine_narrow_link(&mut self, link: &Link, path: &Path) -> Vec<Cause> {
        let mut shown = Vec::new();
        let mut mtu = String::new();
        for side in [&link.near, &link.far] {
            let Some(fact) = self.interface(side).await else { continue };
            mtu = fact.word("mtu");
            shown.extend(fact.shows(&["mtu"], format!("{side} has the MTU {mtu}.")));
        }
        let blocked = self.filters_on_too_big(link, path).await;
        if !blocked.is_empty() {
            let explain = |cause: Cause| Cause {
                summary: format!(
                    "{} Senders never learn of the MTU {mtu} between {} and {}.",
                    cause.summary, link.near.node, link.far.node
                ),
                ..cause.shown_by(shown.clone())
            };
            return blocked.into_iter().map(explain).collect();
        }
        let summary = format!("The link between {link} has the MTU {mtu}, too small for full-size packets.");
        let next = format!("Raise the MTU between {link} if it is not meant to be that small.");
        let cause = Cause::new(&link.near.node, FaultKind::MtuMismatch, summary, next).shown_by(shown);
        let told = path.trial.large.as_ref().is_some_and(|probe| probe.delivery == Delivery::TooBig);
        if told && !self.question.is_about_large_packets() {
            self.in_doubt = true;
            self.asides.push(cause);
            return Vec::new();
        }
        cause.shared_with(&link.far.node, Blame::Either)
    }
}
