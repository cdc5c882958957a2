//! What OSPF and IS-IS have in common: whether a router offers them a route, and why it does not cross an adjacency.

use linesman_core::FaultKind;
use linesman_core::location::Stage;
use linesman_core::symptom::Routing;

use super::bgp_use::examine_installation;
use super::missing::routes_to;
use super::policy::{Use, apply_route_map};
use super::{isis, ospf, read_protocol, settings_of};
use crate::Observation;
use crate::cause::{Blame, Cause};
use crate::map::{Endpoint, Link, Side};
use crate::scene::Scene;

/// What keeps the adjacency on a link down. There is none if the protocol is not meant to run there.
pub async fn adjacency(scene: &mut Scene<'_>, protocol: Routing, link: &Link) -> Option<Vec<Cause>> {
    let causes = match protocol {
        Routing::Isis => isis::examine_isis(scene, link).await?,
        _ => ospf::examine_ospf(scene, link).await?,
    };
    let side = |cause: &Cause| {
        [&link.near, &link.far].into_iter().find(|side| side.node == cause.node).map(|it| it.interface.clone())
    };
    let place = |cause: Cause| Cause {
        stage: cause.stage.or(Some(Stage::Session)),
        interface: cause.interface.clone().or(side(&cause)),
        ..cause
    };
    Some(causes.into_iter().map(place).collect())
}

/// `None` if the router offers the route to the protocol. Otherwise its failure to, where it runs that protocol.
pub(super) async fn offer(
    scene: &mut Scene<'_>,
    protocol: Routing,
    holder: &str,
    to: &Endpoint,
) -> Option<Option<Cause>> {
    let (word, prefix) = (protocol.as_str(), to.prefix);
    let route = routes_to(scene, holder, to.address).await.into_iter().next();
    let port = scene
        .map
        .ports_of(holder)
        .filter(|port| port.net.contains(&to.address))
        .max_by_key(|it| it.net.prefix_len())
        .cloned();
    if scene.map.silent.contains(holder)
        || (port.is_none() && route.as_ref().is_some_and(|route| route.protocol == word))
    {
        return None;
    }
    let interfaces = read_protocol(scene, holder, protocol, &format!("{word}_interfaces")).await;
    let settings = settings_of(scene, holder, word).await;
    if interfaces.facts().is_empty() && settings.facts.is_empty() {
        return Some(None);
    }
    if let Some(port) = &port {
        let is_enabled = protocol == Routing::Ospf || isis::has_family(&settings, &port.interface, scene.map.ipv6);
        if is_enabled && interfaces.find("interface", &port.interface).is_some() {
            return None;
        }
    }
    let source =
        if port.is_some() { "connected" } else { route.as_ref().map_or("static", |route| route.protocol.as_str()) };
    let name = if prefix.prefix_len() == 0 { "default-information" } else { "redistribute" };
    let redistribution = settings.named(name).find(|setting| {
        name != "redistribute" || setting.is("value", source) || (source == "kernel" && setting.is("value", "static"))
    });
    if let Some(setting) = redistribution {
        let at = Use { node: holder, place: format!("on its way into {protocol}") };
        let dropped = apply_route_map(scene, &at, setting.text("route_map")?, prefix).await.dropped?;
        return Some(Some(dropped.at(Stage::Origination)));
    }
    let kind = if protocol == Routing::Ospf { FaultKind::OspfNotEnabled } else { FaultKind::IsisNotEnabled };
    let cause = match &port {
        Some(port) => {
            let (side, statement) = (port.side(), format!("{} is not in {protocol}.", port.side()));
            let lacks = interfaces
                .lacks(&port.interface, statement.clone())
                .or_else(|| interfaces.lacks(port.address(), statement));
            let summary = format!("{side}, which has {prefix}, is not in {protocol}, so that subnet is not announced.");
            let cause = Cause::new(holder, kind, summary, format!("Add {side} to {protocol}, as a passive interface."));
            cause.on(&port.interface).shown_by(lacks).shown_by(port.observed()).doubted_if(!interfaces.is_complete())
        }
        None => {
            let route = route.as_ref()?;
            let summary =
                format!("{holder} has a {source} route to {}, and does not announce it in {protocol}.", route.prefix);
            let next = format!(
                "Check whether {holder} should redistribute its {source} routes into {protocol}, or originate a default route."
            );
            let shown = route
                .fact
                .shows(&["protocol", "next_hop"], format!("{holder} has a {source} route to {}.", route.prefix));
            Cause::new(holder, kind, summary, next).shown_by(shown).doubted_if(true)
        }
    };
    Some(Some(cause.at(Stage::Origination)))
}

/// The adjacency is up, the far end offers the route, and the near end does not have it.
pub(super) async fn examine_loss(scene: &mut Scene<'_>, protocol: Routing, link: &Link, to: &Endpoint) -> Vec<Cause> {
    let (node, holder) = (&link.near.node, &link.far.node);
    let mut causes = examine_installation(scene, node, protocol.as_str(), to).await;
    if causes.is_empty() && protocol == Routing::Ospf {
        causes = ospf::examine_ospf_route(scene, holder, to).await;
    }
    for end in [holder, node].into_iter().filter(|_| causes.is_empty()).collect::<Vec<_>>() {
        let settings = settings_of(scene, end, protocol.as_str()).await;
        let is_transit = end == holder && !to.homes(&scene.map).contains(holder);
        let bears = |setting: &&crate::reading::Fact| match setting.text("name") {
            Some("overload") => is_transit && protocol == Routing::Isis,
            Some("distance") => end == node && setting.word("value").contains("255"),
            Some("distribute-list") => end == holder,
            _ => false,
        };
        causes.extend(settings.facts.iter().find(bears).map(|setting| {
            let summary = format!(
                "{end} has the {protocol} setting \"{}\", which keeps {} from {node}.",
                setting.word("name"),
                to.prefix
            );
            let cause = Cause::new(
                end,
                FaultKind::Other,
                summary.clone(),
                format!("Check whether {end} should have that setting."),
            );
            cause.at(Stage::Advertisement).shown_by(setting.shows(&["value", "name"], summary)).doubted_if(true)
        }));
    }
    if !causes.is_empty() {
        return causes;
    }
    let has = routes_to(scene, holder, to.address).await.into_iter().next();
    let has = has.and_then(|route| route.fact.shows(&["prefix"], format!("{holder} has a route to {}.", route.prefix)));
    let summary = format!(
        "{holder} has {} in {protocol}, and its neighbour {node} does not, though their adjacency is up.",
        to.prefix
    );
    let cause = Cause::new(
        node,
        FaultKind::Other,
        summary,
        format!("Compare the {protocol} databases of {node} and {holder}."),
    );
    cause.at(Stage::Advertisement).shown_by(has).across(link, Blame::Either)
}

/// A place where the adjacency is down, and nothing that could be read shows why.
pub(super) fn unexplained(
    protocol: Routing,
    link: &Link,
    evidence: impl IntoIterator<Item = Observation>,
) -> Vec<Cause> {
    let summary = format!("{protocol} does not come up between {link}, and nothing that could be read shows why.");
    let next = format!("Read the {protocol} logs and the packet filters of {} and {}.", link.near.node, link.far.node);
    Cause::new(&link.near.node, FaultKind::Other, summary, next).shown_by(evidence).across(link, Blame::Either)
}

/// A port that looks for a neighbour and has none, where nothing shows who should be at its far end.
pub(super) async fn examine_lone_speaker(scene: &mut Scene<'_>, side: &Side) -> Option<Cause> {
    for protocol in [Routing::Ospf, Routing::Isis] {
        let interfaces = read_protocol(scene, &side.node, protocol, &format!("{}_interfaces", protocol.as_str())).await;
        let Some(own) = interfaces.find("interface", &side.interface).filter(|it| !it.flag("passive")) else {
            continue;
        };
        if read_protocol(scene, &side.node, protocol, protocol.as_str())
            .await
            .find("interface", &side.interface)
            .is_none()
        {
            let summary = format!("{side} runs {protocol}, and has no neighbour.");
            let cause = Cause::new(
                &side.node,
                FaultKind::Other,
                summary,
                format!("Compare {side} with the interface that it is cabled to."),
            );
            return Some(
                cause
                    .at(Stage::Session)
                    .on(&side.interface)
                    .shown_by(own.shows(&["area", "level"], format!("{side} runs {protocol}."))),
            );
        }
    }
    None
}
