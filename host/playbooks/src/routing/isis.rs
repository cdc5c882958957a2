//! Whether the two ends of a link agree on IS-IS, and why a route does not cross it if they do.

use linesman_core::FaultKind;
use linesman_core::symptom::Routing;

use super::{Settings, daemon_down, igp, read_protocol, settings_of};
use crate::Observation;
use crate::cause::{Blame, Cause, End, all_shown_by};
use crate::explain::examine_mtu;
use crate::map::{Link, Side};
use crate::measure::examine_carriage;
use crate::reading::{Fact, Reading};
use crate::scene::Scene;
use crate::tables::family;

/// One end of a link, with what its router says of IS-IS.
struct Speaker {
    side: Side,
    interface: Fact,
    neighbors: Reading,
}

impl Speaker {
    fn adjacency(&self) -> Option<Fact> {
        self.neighbors
            .facts()
            .into_iter()
            .find(|neighbor| neighbor.is("interface", &self.side.interface) && neighbor.is("state", "up"))
    }

    fn has_other_adjacencies(&self) -> bool {
        self.neighbors
            .facts()
            .iter()
            .any(|neighbor| !neighbor.is("interface", &self.side.interface) && neighbor.is("state", "up"))
    }
}

/// What keeps the adjacency from carrying this address family, unless neither end means it to.
pub(super) async fn examine_isis(scene: &mut Scene<'_>, link: &Link) -> Option<Vec<Cause>> {
    let speakers = (isis_speaker(scene, &link.near).await, isis_speaker(scene, &link.far).await);
    speakers.0.as_ref().or(speakers.1.as_ref())?;
    let settings =
        [settings_of(scene, &link.near.node, "isis").await, settings_of(scene, &link.far.node, "isis").await];
    let enabled = [(&speakers.0, &settings[0]), (&speakers.1, &settings[1])].map(|(speaker, settings)| {
        speaker.as_ref().filter(|it| has_family(settings, &it.side.interface, scene.map.ipv6))
    });
    let (near, far) = match enabled {
        [Some(near), Some(far)] => (near, far),
        [Some(only), None] => return examine_one_isis_speaker(scene, only, &link.far).await,
        [None, Some(only)] => return examine_one_isis_speaker(scene, only, &link.near).await,
        [None, None] => return None,
    };
    let (node, other) = (&link.near.node, &link.far.node);
    let (Some(adjacency), Some(_)) = (near.adjacency(), far.adjacency()) else {
        let lacks = near
            .neighbors
            .lacks(&link.near.interface, format!("{node} has no IS-IS neighbour on {}.", link.near.interface));
        return Some(all_shown_by(examine_isis_adjacency(scene, link, [near, far], &settings).await, lacks));
    };
    let up = adjacency.shows(&["state"], format!("The IS-IS adjacency of {node} with {other} is up."));
    scene.rule_out(format!("The IS-IS adjacency between {node} and {other}"), up);
    Some(compare_isis_databases(scene, link, &settings).await)
}

/// Where a platform does not say which families an interface carries, IPv4 is assumed.
pub(super) fn has_family(settings: &Settings, interface: &str, ipv6: bool) -> bool {
    let mut enabled = settings.named("enable").filter(|it| it.is("interface", interface)).peekable();
    if enabled.peek().is_none() { !ipv6 } else { enabled.any(|it| it.is("family", family(ipv6))) }
}

async fn isis_speaker(scene: &mut Scene<'_>, side: &Side) -> Option<Speaker> {
    let interfaces = read_protocol(scene, &side.node, Routing::Isis, "isis_interfaces").await;
    let interface = interfaces.find("interface", &side.interface).filter(|interface| !interface.flag("passive"))?;
    let neighbors = read_protocol(scene, &side.node, Routing::Isis, "isis").await;
    Some(Speaker { side: side.clone(), interface, neighbors })
}

async fn examine_one_isis_speaker(scene: &mut Scene<'_>, only: &Speaker, mute: &Side) -> Option<Vec<Cause>> {
    let expects = only.interface.shows(&["passive", "level"], format!("{} runs IS-IS.", only.side));
    if let Some(cause) =
        daemon_down(scene, &mute.node, "isis", format!("{} runs IS-IS towards it", only.side.node)).await
    {
        return Some(vec![cause.shown_by(expects)]);
    }
    let theirs = read_protocol(scene, &mute.node, Routing::Isis, "isis_interfaces").await;
    if !theirs.is_complete() {
        scene.admit_unread(&mute.node);
        return None;
    }
    let (state, shown) = match theirs.find("interface", &mute.interface) {
        Some(active) if !active.flag("passive") => (
            "does not run IS-IS for this address family",
            active.shows(&["level"], format!("{mute} runs IS-IS for another address family.")),
        ),
        Some(passive) => ("is passive in IS-IS", passive.shows(&["passive"], format!("{mute} is passive."))),
        None => ("does not run IS-IS", theirs.lacks(&mute.interface, format!("{mute} is not in IS-IS."))),
    };
    let summary = format!("{mute} {state}, so {} gets no neighbour there.", only.side.node);
    let cause = Cause::new(&mute.node, FaultKind::IsisNotEnabled, summary, format!("Make {mute} active in IS-IS."));
    Some(vec![cause.shown_by(shown).shown_by(expects).doubted_if(theirs.facts().is_empty())])
}

async fn examine_isis_adjacency(
    scene: &mut Scene<'_>,
    link: &Link,
    [near, far]: [&Speaker; 2],
    settings: &[Settings; 2],
) -> Vec<Cause> {
    // The end that has lost all its neighbours is the one that changed, if the other keeps some.
    let blame = || match End::lacking(near.has_other_adjacencies(), far.has_other_adjacencies()) {
        Some(end) => Blame::Likely(
            end,
            format!("{} has no neighbour left, and {} has.", end.of(near, far).side.node, end.of(far, near).side.node),
        ),
        None => Blame::Either,
    };
    let differ = |value: &str, noun: &str, kind: FaultKind| {
        let (first, second) = (near.interface.word(value), far.interface.word(value));
        let shown = [near, far].map(|end| {
            end.interface.shows(&[value], format!("The IS-IS {noun} of {} is {}.", end.side, end.interface.word(value)))
        });
        let summary = format!("The IS-IS {noun} is {first} on {} and {second} on {}.", link.near, link.far);
        Cause::new(&link.near.node, kind, summary, format!("Give {link} the same IS-IS {noun}."))
            .shown_by(shown.into_iter().flatten())
    };
    let levels = (near.interface.text("level"), far.interface.text("level"));
    if matches!(levels, (Some("1"), Some("2")) | (Some("2"), Some("1"))) {
        let blame = isis_outlier(scene, link, "level").await.unwrap_or_else(blame);
        return differ("level", "level", FaultKind::IsisLevelMismatch).shared_with(&link.far.node, blame);
    }
    let passwords = [(near, &settings[0]), (far, &settings[1])].map(|(end, settings)| {
        let set = settings.named("password").find(|setting| setting.is("interface", &end.side.interface))?;
        set.shows(&["name"], format!("{} has an IS-IS password.", end.side))
    });
    let authentication = |summary: String| {
        let next = format!("Give {link} the same IS-IS password.");
        Cause::new(&link.near.node, FaultKind::IsisAuthMismatch, summary, next)
            .shown_by(passwords.clone().into_iter().flatten())
    };
    if let Some(end) = End::lacking(passwords[0].is_none(), passwords[1].is_none()) {
        let summary = format!(
            "{} has an IS-IS password, and {} has none.",
            end.of(&link.near, &link.far),
            end.of(&link.far, &link.near)
        );
        let blame = isis_outlier(scene, link, "password").await.unwrap_or_else(blame);
        let active = end.of(far, near);
        let shown = active.interface.shows(&["level"], format!("{} runs IS-IS.", active.side));
        return authentication(summary).shown_by(shown).shared_with(&link.far.node, blame);
    }
    if near
        .interface
        .text("network_type")
        .zip(far.interface.text("network_type"))
        .is_some_and(|(first, second)| first != second)
    {
        return differ("network_type", "network type", FaultKind::Other).shared_with(&link.far.node, blame());
    }
    let mut causes = examine_mtu(scene, link).await;
    if causes.is_empty() {
        causes = examine_carriage(scene, link).await.0;
    }
    if causes.is_empty() && passwords.iter().all(Option::is_some) {
        causes = authentication(format!("The IS-IS passwords of {link} probably differ: all other settings agree."))
            .shared_with(&link.far.node, blame());
    }
    if causes.is_empty() {
        let areas = settings.iter().filter_map(|it| it.named("net").next());
        let areas = areas.filter_map(|net| {
            net.shows(&["value"], format!("{} has the IS-IS address {}.", net.node, net.word("value")))
        });
        let ends = [near, far]
            .into_iter()
            .filter_map(|end| end.interface.shows(&["level"], format!("{} runs IS-IS.", end.side)));
        causes = igp::unexplained(Routing::Isis, link, ends.chain(areas));
    }
    causes
}

/// Settings that let an adjacency form, and make each end ignore what the other floods.
async fn compare_isis_databases(scene: &mut Scene<'_>, link: &Link, settings: &[Settings; 2]) -> Vec<Cause> {
    let compared = [
        ("metric-style", FaultKind::IsisMetricStyleMismatch, "metric style"),
        ("area-password", FaultKind::IsisAuthMismatch, "area password"),
        ("domain-password", FaultKind::IsisAuthMismatch, "domain password"),
    ];
    for (name, kind, noun) in
        compared.into_iter().filter(|_| settings.iter().all(|settings| settings.reading.is_complete()))
    {
        let set = [settings[0].named(name).next(), settings[1].named(name).next()];
        let [first, second] =
            set.map(|setting| setting.map_or("the default".to_owned(), |setting| setting.word("value")));
        if first == second || [&first, &second].iter().any(|value| *value == "transition") {
            continue;
        }
        let shown = set.iter().zip(settings).filter_map(|(setting, own)| -> Option<Observation> {
            match setting {
                Some(setting) => setting
                    .shows(&["value"], format!("The IS-IS {noun} of {} is {}.", setting.node, setting.word("value"))),
                None => own.reading.lacks(name, format!("{} sets no IS-IS {noun}.", own.reading.node)),
            }
        });
        let summary = format!("The IS-IS {noun} is {first} on {} and {second} on {}.", link.near.node, link.far.node);
        let cause = Cause::new(&link.near.node, kind, summary, format!("Use one IS-IS {noun} on every router."))
            .shown_by(shown);
        return cause.shared_with(&link.far.node, isis_outlier(scene, link, name).await.unwrap_or(Blame::Either));
    }
    Vec::new()
}

/// The end whose setting none of the neighbouring routers shares.
async fn isis_outlier(scene: &mut Scene<'_>, link: &Link, name: &str) -> Option<Blame> {
    let ends = [link.near.node.clone(), link.far.node.clone()];
    let beside = ends.iter().flat_map(|node| scene.map.links_of(node)).map(|link| link.far.node);
    let others = crate::scene::distinct(beside.filter(|node| scene.map.is_router(node) && !ends.contains(node)));
    let routers: Vec<String> = ends.iter().chain(others.iter().take(3)).cloned().collect();
    let mut values = Vec::new();
    for reading in scene.read_all(&routers, "routing_config", "to see which IS-IS setting is the usual one").await {
        let settings = settings_of(scene, &reading.node, "isis").await;
        if !settings.facts.is_empty() || values.len() < 2 {
            values.push(settings.named(name).next().map(|setting| setting.word("value")));
        }
    }
    let [first, second, witnesses @ ..] = values.as_slice() else { return None };
    let end = End::odd_one(first, second, witnesses)?;
    let why = format!("The routers around them are set like {}.", end.of(&ends[1], &ends[0]));
    Some(if witnesses.len() > 1 { Blame::Sure(end, why) } else { Blame::Likely(end, why) })
}
