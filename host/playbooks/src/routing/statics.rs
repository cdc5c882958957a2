//! Static routes that are missing, or are configured and not in use.

use std::net::IpAddr;

use linesman_core::FaultKind;

use super::missing::{examine_link, routes_to};
use super::settings_of;
use crate::cause::{Cause, all_shown_by};
use crate::explain::{examine_port, route_cause};
use crate::journey::fetch;
use crate::map::{Endpoint, Link, Side};
use crate::reading::Fact;
use crate::scene::{Plane, Scene};

async fn configured(scene: &mut Scene<'_>, node: &str, ipv6: bool) -> Vec<Fact> {
    let mut routes = scene.read(node, "static_routes", "to see its static routes").await.facts();
    routes
        .retain(|route| !route.flag("discard") && route.prefix("prefix").is_some_and(|it| it.addr().is_ipv6() == ipv6));
    routes
}

/// Whether the router announces the very prefix that it discards, as one does for the addresses that it translates.
pub async fn announces_pool(scene: &mut Scene<'_>, node: &str, address: IpAddr) -> bool {
    let routes = routes_to(scene, node, address).await;
    let Some(route) = routes.iter().find(|route| route.discards && route.is_by_hand()) else { return false };
    settings_of(scene, node, "bgp").await.named("network").any(|network| network.prefix("value") == Some(route.prefix))
}

/// A static route that would take the traffic, and that the router could not install.
pub(super) async fn inactive_static(scene: &mut Scene<'_>, node: &str, to: &Endpoint) -> Vec<Cause> {
    let table =
        fetch(scene, "to see its routes", |it| it.tables.routes(node, "default", to.address, Plane::Forwarding)).await;
    let mut routes = configured(scene, node, to.address.is_ipv6()).await;
    routes.retain(|route| {
        let prefix = route.prefix("prefix").filter(|prefix| prefix.contains(&to.address));
        prefix.is_some_and(|prefix| {
            !table.iter().any(|it| {
                it.usable
                    && it.table == "main"
                    && it.length() >= prefix.prefix_len() + u8::from(it.discards)
                    && it.prefix.contains(&to.address)
            })
        })
    });
    let Some(route) = routes.into_iter().max_by_key(|route| route.prefix("prefix").map(|it| it.prefix_len())) else {
        return Vec::new();
    };
    let (prefix, next) = (route.word("prefix"), route.address("next_hop"));
    let way = if next.is_some() { route.word("next_hop") } else { route.word("interface") };
    let shown = route.shows(
        &["next_hop", "interface"],
        format!("{node} has a static route for {prefix} to {way}, which is not in use."),
    );
    let attached =
        scene.map.ports_of(node).find(|port| next.is_some_and(|next| port.net.contains(&next))).map(|port| port.side());
    let side =
        attached.or(route.text("interface").map(|name| Side { node: node.to_owned(), interface: name.to_owned() }));
    let mut causes = Vec::new();
    if let Some(side) = &side {
        causes = match scene.map.link_at(side) {
            Some(link) => examine_link(scene, &link).await,
            None => examine_port(scene, side).await,
        };
    }
    if causes.is_empty() {
        let why =
            if side.is_some() { "it is not installed".to_owned() } else { format!("{way} is on none of its subnets") };
        let summary = format!("{node} has a static route for {prefix} to {way}, but {why}.");
        let next = format!(
            "Check the next hop of that route, and the address of the interface of {node} that should lead to it."
        );
        causes.push(route_cause(node, FaultKind::WrongStaticRoute, summary, next).doubted_if(true));
    }
    all_shown_by(causes, shown)
}

/// The near end has no route by a link whose far end has. That is in doubt unless it has other static routes by that link.
pub(super) async fn missing_static(
    scene: &mut Scene<'_>,
    link: &Link,
    to: &Endpoint,
    has_protocol: bool,
) -> Option<Cause> {
    let (node, far) = (&link.near.node, &link.far.node);
    let is_by_link = |route: &Fact| {
        route.address("next_hop").is_some_and(|next| scene.map.owns(far, next))
            || route.is("interface", &link.near.interface)
    };
    let others = scene.tables.reading(&crate::scene::Ask::new(node, linesman_core::Operation::new("static_routes")));
    let of_family = |route: &Fact| route.prefix("prefix").is_some_and(|it| it.addr().is_ipv6() == to.address.is_ipv6());
    let other =
        others.and_then(|reading| reading.facts().into_iter().find(|route| is_by_link(route) && of_family(route)));
    let has_session = super::bgp_peers(scene, node).await.iter().any(|peer| {
        super::peer_node(scene, peer).as_ref() == Some(far) && super::carries_family(peer, to.address.is_ipv6())
    });
    if other.is_none() && (has_protocol || has_session) {
        return None;
    }
    let table =
        fetch(scene, "to see its routes", |it| it.tables.routes(node, "default", to.address, Plane::Forwarding)).await;
    let reason = if has_protocol || has_session {
        "it reaches other subnets there by static routes"
    } else {
        "no routing protocol carries that address family between them"
    };
    let summary = format!("{node} has no route to {}, which lies beyond {far}, and {reason}.", to.prefix);
    let cause = route_cause(
        node,
        FaultKind::WrongStaticRoute,
        summary,
        format!("Give {node} a static route for {} towards {far}.", to.prefix),
    );
    let lacks = table.reading.lacks(to.prefix, format!("{node} has no route to {}.", to.prefix));
    let used = table
        .iter()
        .next()
        .and_then(|it| it.fact.shows(&["prefix"], format!("The nearest route that {node} has is {}.", it.prefix)));
    let like = other.as_ref().and_then(|it| {
        it.shows(
            &["next_hop", "interface"],
            format!("{node} has a static route for {} towards {far}.", it.word("prefix")),
        )
    });
    Some(cause.shown_by(lacks.or(used)).shown_by(like).doubted_if(other.is_none()))
}
