//! The state of a link: shut, without carrier, or flapping.

use linesman_core::location::Stage;
use linesman_core::{FaultKind, Operation};

use crate::Observation;
use crate::cause::{Blame, Cause, doubted};
use crate::fix;
use crate::map::{Link, Side, infer_links};
use crate::reading::Fact;
use crate::scene::{Ask, Scene, distinct};

pub async fn examine_links(scene: &mut Scene<'_>, links: &[Link]) -> Vec<Cause> {
    let cables: Vec<Link> = distinct(links.iter().flat_map(|link| scene.map.cables_under(link)));
    let nodes = distinct(cables.iter().flat_map(|cable| [cable.near.node.clone(), cable.far.node.clone()]));
    scene.read_all(&nodes, "interfaces", "to see the state of its links").await;
    let mut causes = Vec::new();
    for cable in &cables {
        let key = format!("cable {}", cable.key());
        if !scene.explained.contains_key(&key) {
            let found = examine_cable(scene, cable).await;
            scene.explained.insert(key.clone(), found);
        }
        causes.extend(scene.explained[&key].iter().cloned());
    }
    causes
}

/// Records that the links are up, if they are. `place` completes "a link that is down".
pub async fn rule_out_links(scene: &mut Scene<'_>, links: &[Link], place: &str) {
    let mut ends = Vec::new();
    for link in links {
        ends.extend(scene.interface(&link.near).await);
    }
    let which = if ends.iter().all(|end| end.is("oper", "up")) { "A" } else { "Another" };
    let up = ends.iter().filter(|end| end.is("oper", "up")).filter_map(state_of);
    scene.rule_out(format!("{which} link that is down {place}"), up.take(4));
}

/// One end that is dark while the other is up may only mean that the link failed between the two readings.
async fn ends_of(scene: &mut Scene<'_>, cable: &Link) -> Vec<Fact> {
    let mut ends: Vec<Fact> =
        [scene.interface(&cable.near).await, scene.interface(&cable.far).await].into_iter().flatten().collect();
    if ends.iter().any(|end| end.is("oper", "down") && !end.is("admin", "down")) {
        for end in ends.iter_mut().filter(|end| end.is("oper", "up")) {
            let ask = Ask::new(&end.node, Operation::new("interfaces")).afresh();
            let again = scene.ask(ask, "to see whether its end of a dark link is still up").await;
            *end = again.find("name", &end.word("name")).unwrap_or_else(|| end.clone());
        }
    }
    ends
}

async fn examine_cable(scene: &mut Scene<'_>, cable: &Link) -> Vec<Cause> {
    let ends = ends_of(scene, cable).await;
    if let Some(flapping) = watch_carrier(scene, cable, &ends).await {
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
                .at(Stage::Port)
                .on(&side.interface)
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
    let next = format!("Check the cable, optics and interfaces between {cable}.");
    let cause = Cause::new(&first.node, FaultKind::LinkDown, summary, next)
        .at(Stage::Port)
        .on(&first.word("name"))
        .shown_by(states());
    match dark.get(1) {
        Some(_) => cause.across(cable, Blame::Either),
        None => {
            // The far end, or a switch that the inventory does not show, may have shut its port.
            let direct = scene.map.cables.contains(cable) && ends.len() == 2;
            let side = if first.node == cable.near.node { &cable.near } else { &cable.far };
            let mut causes = shut_opposite(scene, side).await;
            let is_alone = causes.is_empty();
            causes.extend([Cause {
                summary: format!(
                    "{side} has no carrier, on the link between {} and {}.",
                    cable.near.node, cable.far.node
                ),
                ..cause
            }
            .doubted_if(!direct || !is_alone)]);
            causes
        }
    }
}

/// A port that may be down, and whose far end the map does not know yet.
pub async fn examine_port(scene: &mut Scene<'_>, side: &Side) -> Vec<Cause> {
    infer_links(scene, &side.node).await;
    if let Some(link) = scene.map.link_at(side) {
        return examine_links(scene, &[link]).await;
    }
    let own = examine_lone_interface(scene, side).await;
    let is_dark = own.iter().any(|cause| cause.kind == FaultKind::LinkDown);
    if is_dark { [shut_opposite(scene, side).await, own].concat() } else { own }
}

/// With no cable to follow from a port that has no carrier, any loose port that was shut may be its far end.
async fn shut_opposite(scene: &mut Scene<'_>, side: &Side) -> Vec<Cause> {
    let mut causes = Vec::new();
    let others = scene.map.surveyed.iter().filter(|node| **node != side.node && scene.map.across(side).is_none());
    for reading in
        scene.read_all(&others.cloned().collect::<Vec<_>>(), "interfaces", "to find the far end of a dark link").await
    {
        let has_cable = |it: &&Fact| it.text("mac").is_some() && !it.is("type", "tun") && !it.is("type", "openvswitch");
        for port in reading.facts().iter().filter(|it| it.is("admin", "down")).filter(has_cable) {
            let far = Side { node: port.node.clone(), interface: port.word("name") };
            if scene.map.is_loose(&far) && scene.map.across(&far).is_none() {
                causes.extend(examine_lone_interface(scene, &far).await);
            }
        }
    }
    // Among many, none stands out.
    if causes.len() > 2 { Vec::new() } else { doubted(causes) }
}

/// An interface whose far end is unknown.
pub async fn examine_lone_interface(scene: &mut Scene<'_>, side: &Side) -> Vec<Cause> {
    let Some(interface) = scene.interface(side).await.filter(|fact| fact.is("oper", "down")) else {
        return Vec::new();
    };
    let cause = if interface.is("admin", "down") {
        let next = format!("Find out why {side} was shut, and enable it.");
        Cause::new(&side.node, FaultKind::InterfaceShutdown, format!("{side} is shut down."), next)
            .fixed_by(fix::enable_interface(&side.interface))
    } else {
        let next = format!("Check the cable of {side}, and the device at its far end.");
        Cause::new(&side.node, FaultKind::LinkDown, format!("{side} has no carrier."), next).doubted_if(true)
    };
    vec![cause.at(Stage::Port).on(&side.interface).shown_by(state_of(&interface))]
}

/// Reads a carrier counter again for a while, if it is high enough to suggest that the link flaps.
async fn watch_carrier(scene: &mut Scene<'_>, cable: &Link, ends: &[Fact]) -> Option<Vec<Cause>> {
    let changes = |fact: &Fact| fact.integer("carrier_changes").unwrap_or(0);
    let before =
        ends.iter().min_by_key(|end| -changes(end)).filter(|end| changes(end) >= scene.settings.carrier_changes)?;
    let interface = before.word("name");
    for _ in 0..scene.settings.watch_samples {
        scene.bench.pause(scene.settings.sample_gap()).await;
        let ask = Ask::new(&before.node, Operation::new("interfaces").with("interface", interface.as_str()));
        let after = scene.ask(ask.afresh(), "to see whether the link still flaps").await.find("name", &interface)?;
        // One change may be a link that has just failed, or just been mended.
        let rise = changes(&after) - changes(before);
        if rise >= 2 || (rise == 1 && changes(before) > scene.settings.carrier_changes) {
            let counted = format!("The carrier of {} {interface} changed again while it was watched.", before.node);
            let others = ends.iter().filter(|end| end.node != before.node).filter_map(carrier_count);
            let summary =
                format!("The link between {cable} is flapping: {} carrier changes, and rising.", changes(&after));
            let next = format!(
                "Check the cable, optics and interfaces between {cable}; take the link out of use if there is another."
            );
            let cause = Cause::new(&cable.near.node, FaultKind::LinkFlapping, summary, next);
            let cause = cause.shown_by(before.rose_to(&after, "carrier_changes", counted)).shown_by(others);
            return Some(cause.at(Stage::Port).across(cable, Blame::Either));
        }
    }
    None
}

pub fn carrier_count(interface: &Fact) -> Option<Observation> {
    let count = interface.integer("carrier_changes")?;
    let statement = format!("The carrier of {} {} has changed {count} times.", interface.node, interface.word("name"));
    interface.shows(&["carrier_changes"], statement)
}

pub fn state_of(interface: &Fact) -> Option<Observation> {
    let name = format!("{} {}", interface.node, interface.word("name"));
    match (interface.text("admin"), interface.text("oper")?) {
        (Some("down"), _) => {
            // Where the state is a list of flags, no word of the quote says it.
            let is_by_absence = interface.quoted("admin").is_some_and(|it| it.contains("flags") || it.contains(": <"));
            let how = if is_by_absence { ": its flags lack UP" } else { "" };
            interface.shows(&["admin", "oper"], format!("{name} is administratively down{how}."))
        }
        (_, "down") => interface.shows(&["oper"], format!("{name} is enabled but has no carrier.")),
        _ => interface.shows(&["oper"], format!("{name} is up.")),
    }
}
