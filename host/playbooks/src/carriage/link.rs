//! The state of a link: shut, without carrier, or flapping.

use linesman_core::{FaultKind, Operation};

use crate::Observation;
use crate::cause::{Blame, Cause};
use crate::fix;
use crate::map::{Link, Side};
use crate::reading::Fact;
use crate::scene::{Ask, Scene, distinct};

impl Scene<'_> {
    pub async fn interface(&mut self, side: &Side) -> Option<Fact> {
        self.read(&side.node, "interfaces", "to see the state of its links").await.find("name", &side.interface)
    }

    pub async fn examine_links(&mut self, links: &[Link]) -> Vec<Cause> {
        let cables: Vec<Link> = distinct(links.iter().flat_map(|link| self.cables_under(link)));
        let nodes = distinct(cables.iter().flat_map(|cable| [cable.near.node.clone(), cable.far.node.clone()]));
        self.read_all(&nodes, "interfaces", "to see the state of its links").await;
        let mut causes = Vec::new();
        for cable in &cables {
            let key = format!("cable {}", cable.key());
            if !self.verdicts.contains_key(&key) {
                let found = self.examine_cable(cable).await;
                self.verdicts.insert(key.clone(), found);
            }
            causes.extend(self.verdicts[&key].iter().cloned());
        }
        causes
    }

    /// Whether examining the link's state has found a fault.
    pub fn is_faulty(&self, link: &Link) -> bool {
        let found = |cable: &Link| self.verdicts.get(&format!("cable {}", cable.key()));
        self.cables_under(link).iter().any(|cable| found(cable).is_some_and(|causes| !causes.is_empty()))
    }

    /// Records that the links are up, or all but those at fault. `place` completes "a link that is down".
    pub async fn rule_out_links(&mut self, links: &[Link], place: &str) {
        let sound: Vec<&Link> = links.iter().filter(|link| !self.is_faulty(link)).collect();
        let mut up = Vec::new();
        for link in &sound {
            let ends = [self.interface(&link.near).await, self.interface(&link.far).await];
            match ends.iter().flatten().find(|end| end.is("oper", "up")) {
                Some(end) => up.extend(state_of(end)),
                None => return,
            }
        }
        let which = if sound.len() == links.len() { "A" } else { "Another" };
        self.rule_out(format!("{which} link that is down {place}"), up.into_iter().take(4));
    }

    /// The cables that make up a link: itself, unless the inventory shows switches or a bridge on the way.
    pub fn cables_under(&self, link: &Link) -> Vec<Link> {
        let leaves_by = |side: &Side, cable: &Link| {
            cable.near == *side || (self.map.across(side).is_none() && self.map.port_at(&cable.near).is_none())
        };
        let starts = self.map.cables_of(&link.near.node).into_iter().filter(|cable| leaves_by(&link.near, cable));
        let mut ways: std::collections::VecDeque<Vec<Link>> = starts.map(|cable| vec![cable]).collect();
        let mut seen = vec![link.near.node.clone()];
        while let Some(way) = ways.pop_front() {
            let Some(last) = way.last() else { continue };
            if last.far.node == link.far.node && leaves_by(&link.far, &last.reversed()) {
                return way;
            }
            if self.map.port_at(&last.far).is_none() && !seen.contains(&last.far.node) {
                seen.push(last.far.node.clone());
                let onward = self.map.cables_of(&last.far.node).into_iter();
                let bridged = onward.filter(|cable| cable.near != last.far && self.map.port_at(&cable.near).is_none());
                ways.extend(bridged.map(|cable| [way.as_slice(), &[cable]].concat()).collect::<Vec<_>>());
            }
        }
        vec![link.clone()]
    }

    /// One end that is dark while the other is up may only mean that the link failed between the two readings.
    async fn ends_of(&mut self, cable: &Link) -> Vec<Fact> {
        let mut ends: Vec<Fact> =
            [self.interface(&cable.near).await, self.interface(&cable.far).await].into_iter().flatten().collect();
        if ends.iter().any(|end| end.is("oper", "down") && !end.is("admin", "down")) {
            for end in ends.iter_mut().filter(|end| end.is("oper", "up")) {
                let ask = Ask::new(&end.node, Operation::new("interfaces")).afresh();
                let again = self.ask(ask, "to see whether its end of a dark link is still up").await;
                *end = again.find("name", &end.word("name")).unwrap_or_else(|| end.clone());
            }
        }
        ends
    }

    async fn examine_cable(&mut self, cable: &Link) -> Vec<Cause> {
        let ends = self.ends_of(cable).await;
        if let Some(flapping) = self.watch_carrier(cable, &ends).await {
            return flapping;
        }
        let states = || ends.iter().filter_map(state_of);
        let shut: Vec<Cause> = (ends.iter().filter(|end| end.is("admin", "down")))
            .map(|end| {
                let (side, other) =
                    if end.node == cable.near.node { (&cable.near, &cable.far) } else { (&cable.far, &cable.near) };
                let summary = format!("{side}, which leads to {}, is shut down.", other.node);
                let next = format!("Find out why {side} was shut, and enable it.");
                Cause::new(&end.node, FaultKind::InterfaceShutdown, summary, next)
                    .shown_by(states())
                    .fixed_by(fix::enable_interface(&side.interface))
            })
            .collect();
        if !shut.is_empty() {
            return shut;
        }
        let dark: Vec<&Fact> = ends.iter().filter(|end| end.is("oper", "down")).collect();
        let Some(first) = dark.first() else { return Vec::new() };
        let summary = format!("The link between {cable} has no carrier.");
        let next = format!("Check the cable, optics and ports between {cable}.");
        let cause = Cause::new(&first.node, FaultKind::LinkDown, summary, next).shown_by(states());
        match dark.get(1) {
            Some(second) => cause.shared_with(&second.node, Blame::Either),
            None => {
                // The far end, or a switch that the inventory does not show, may have shut its port.
                let direct = self.map.cables.contains(cable) && ends.len() == 2;
                let side = if first.node == cable.near.node { &cable.near } else { &cable.far };
                vec![
                    Cause {
                        summary: format!(
                            "{side} has no carrier, on the link between {} and {}.",
                            cable.near.node, cable.far.node
                        ),
                        ..cause
                    }
                    .sure_if(direct),
                ]
            }
        }
    }

    /// An interface whose far end is unknown.
    pub async fn examine_lone_interface(&mut self, side: &Side) -> Vec<Cause> {
        let Some(interface) = self.interface(side).await.filter(|fact| fact.is("oper", "down")) else {
            return Vec::new();
        };
        let cause = if interface.is("admin", "down") {
            let next = format!("Find out why {side} was shut, and enable it.");
            Cause::new(&side.node, FaultKind::InterfaceShutdown, format!("{side} is shut down."), next)
                .fixed_by(fix::enable_interface(&side.interface))
        } else {
            let next = format!("Check the cable of {side}, and the device at its far end.");
            Cause::new(&side.node, FaultKind::LinkDown, format!("{side} has no carrier."), next).sure_if(false)
        };
        vec![cause.shown_by(state_of(&interface))]
    }

    /// Reads a carrier counter again for a while, if it is high enough to suggest that the link flaps.
    async fn watch_carrier(&mut self, cable: &Link, ends: &[Fact]) -> Option<Vec<Cause>> {
        let changes = |fact: &Fact| fact.integer("carrier_changes").unwrap_or(0);
        let before =
            ends.iter().min_by_key(|end| -changes(end)).filter(|end| changes(end) >= self.settings.carrier_changes)?;
        let interface = before.word("name");
        for _ in 0..self.settings.watch_samples {
            self.bench.pause(self.settings.sample_gap()).await;
            let ask = Ask::new(&before.node, Operation::new("interfaces").with("interface", interface.as_str()));
            let after = self.ask(ask.afresh(), "to see whether the link still flaps").await.find("name", &interface)?;
            // One change may be a link that has just failed, or just been mended.
            let rise = changes(&after) - changes(before);
            if rise >= 2 || (rise == 1 && changes(before) > self.settings.carrier_changes) {
                let counted = format!("The carrier of {} {interface} changed again while it was watched.", before.node);
                let others = ends.iter().filter(|end| end.node != before.node).filter_map(carrier_count);
                let summary =
                    format!("The link between {cable} is flapping: {} carrier changes, and rising.", changes(&after));
                let next = format!(
                    "Check the cable, optics and ports between {cable}; take the link out of use if there is another."
                );
                let cause = Cause::new(&cable.near.node, FaultKind::LinkFlapping, summary, next);
                let cause = cause.shown_by(before.rose_to(&after, "carrier_changes", counted)).shown_by(others);
                return Some(cause.shared_with(&cable.far.node, Blame::Either));
            }
        }
        None
    }
}

pub fn carrier_count(interface: &Fact) -> Option<Observation> {
    let count = interface.integer("carrier_changes")?;
    let statement = format!("The carrier of {} {} has changed {count} times.", interface.node, interface.word("name"));
    interface.shows(&["carrier_changes"], statement)
}

pub fn state_of(interface: &Fact) -> Option<Observation> {
    let name = format!("{} {}", interface.node, interface.word("name"));
    match (interface.text("admin"), interface.text("oper")?) {
        (Some("down"), _) => interface.shows(&["admin", "oper"], format!("{name} is administratively down.")),
        (_, "down") => interface.shows(&["oper"], format!("{name} is enabled but has no carrier.")),
        _ => interface.shows(&["oper"], format!("{name} is up.")),
    }
}
