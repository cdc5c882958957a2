//! Whether an interface's address, mask and gateway fit the subnet that it is on.

use std::net::IpAddr;

use linesman_core::FaultKind;
use linesman_core::location::Stage;

use super::{examine_links, examine_port, examine_switches, hop_shown, state_of, unresolved};
use crate::Observation;
use crate::cause::{Blame, Cause, End, all_shown_by, doubted};
use crate::map::{Link, Port, Side, loose_ports};
use crate::model::Step;
use crate::reading::Reading;
use crate::routing::{announces_pool, runs};
use crate::scene::{Scene, listed};

/// The link from a host to its gateway, and whether they are on one subnet.
pub async fn examine_attachment(scene: &mut Scene<'_>, host: &Port) -> Vec<Cause> {
    let gateways: Vec<Port> = scene.map.routers_beside(host).into_iter().cloned().collect();
    let sides = match gateways.as_slice() {
        [] => scene.map.routers_cabled_to(&host.side()),
        _ => gateways.iter().map(Port::side).collect(),
    };
    let links: Vec<Link> = sides.into_iter().map(|far| Link { near: host.side(), far }).collect();
    let state = examine_links(scene, &links).await;
    if !state.is_empty() {
        return state;
    }
    match (gateways.first(), links.first()) {
        (Some(gateway), _) if gateway.net.contains(&host.address()) => Vec::new(),
        (Some(_), _) => examine_mask(scene, host).await,
        (None, Some(link)) => examine_addresses(scene, link).await,
        (None, None) => examine_lone_port(scene, host).await,
    }
}

/// A host whose subnet has no router at all: one of the two has the wrong address.
async fn examine_lone_port(scene: &mut Scene<'_>, host: &Port) -> Vec<Cause> {
    let dark = examine_port(scene, &host.side()).await;
    let arp = scene.read(&host.node, "arp", "to see whether it has any neighbour").await.facts();
    let is_member = |address| !scene.map.owners(address).is_empty();
    let hears_stranger = arp.iter().any(|it| {
        it.is("state", "reachable") && it.address("address").is_some_and(|it| host.net.contains(&it) && !is_member(it))
    });
    let mut routers = examine_lost_subnet(scene, host.address(), None).await;
    if !dark.is_empty() || (routers.is_empty() && (hears_stranger || !scene.map.is_whole())) {
        return dark;
    }
    let summary = format!("{} has the address {}, and no router is on that subnet.", host.side(), host.net);
    let next = format!("Compare the address of {} with that of the router it is cabled to.", host.side());
    let cause =
        Cause::new(&host.node, FaultKind::WrongAddress, summary, next).on(&host.interface).shown_by(host.observed());
    routers.push(if scene.map.members(host).is_empty() { cause } else { cause.unlikely() });
    doubted(routers)
}

/// The routers that may once have had a subnet which none has now: those that are set to announce it, that others
/// send it to, or that have a port in use with no address. `beside` is a port that still expects it.
pub async fn examine_lost_subnet(scene: &mut Scene<'_>, address: IpAddr, beside: Option<&Side>) -> Vec<Cause> {
    let (mut announcing, mut bare) = (Vec::new(), Vec::new());
    let cause = |node: &str, summary| {
        Cause::new(node, FaultKind::WrongAddress, summary, format!("Check the addresses of {node}."))
            .at(Stage::Origination)
    };
    for node in scene.map.routers().into_iter().filter(|node| beside.is_none_or(|side| side.node != *node)) {
        let settings = scene.read(&node, "routing_config", "to see which subnets it is set to announce").await.facts();
        let is_exact = |prefix: ipnet::IpNet| {
            prefix.contains(&address) && prefix.prefix_len() >= if address.is_ipv6() { 56 } else { 22 }
        };
        if let Some(network) =
            settings.iter().find(|it| it.is("name", "network") && it.prefix("value").is_some_and(is_exact))
            && !announces_pool(scene, &node, address).await
        {
            let summary = format!("{node} is set to announce {}, and has no address in it.", network.word("value"));
            announcing.push(cause(&node, summary.clone()).shown_by(network.shows(&["value"], summary)));
        }
        let mut sides = loose_ports(scene, &node).await;
        sides.extend(scene.map.links_of(&node).into_iter().map(|link| link.near).filter(|it| {
            scene.map.ports_of(&node).any(|port| port.side() == *it && port.is_lan() && port.is_routable())
        }));
        sides.extend(
            scene
                .map
                .cables_of(&node)
                .into_iter()
                .filter(|cable| !scene.map.is_router(&cable.far.node))
                .map(|cable| cable.near),
        );
        for side in crate::scene::distinct(sides) {
            let Some(port) = scene.interface(&side).await.filter(|it| it.text("master").is_none()) else { continue };
            let is_in_use = !port.is("oper", "down") || settings.iter().any(|it| it.is("interface", &side.interface));
            let has_family =
                scene.map.ports_of(&node).any(|it| it.is_routable() && it.address().is_ipv6() == address.is_ipv6());
            if is_in_use && has_family && scene.map.port_at(&side).is_none() {
                let state = if port.is("admin", "down") { "is shut down" } else { "is in use" };
                let summary = format!("{side} {state} and has no address, and no router has the subnet of {address}.");
                bare.push(cause(&node, summary).on(&side.interface).shown_by(state_of(&port)));
            }
        }
    }
    if !announcing.is_empty() {
        bare.retain(|port| announcing.iter().any(|it| it.node == port.node));
    }
    // Among many, none stands out.
    bare.truncate(if bare.len() > 3 { 0 } else { 3 });
    doubted([bare, announcing].concat())
}

/// Two ends of a cable that share no subnet.
pub async fn examine_addresses(scene: &mut Scene<'_>, link: &Link) -> Vec<Cause> {
    let (near, far) = (scene.map.port_at(&link.near).cloned(), scene.map.port_at(&link.far).cloned());
    if [&link.near, &link.far].iter().any(|side| scene.map.silent.contains(&side.node)) {
        return Vec::new();
    }
    let up = scene.interface(&link.near).await.filter(|end| end.is("oper", "up"));
    let rival = format!("A link that is down between {} and {}", link.near.node, link.far.node);
    scene.rule_out(rival, up.as_ref().and_then(state_of));
    let (near, far) = match (near, far) {
        (Some(near), Some(far)) if !near.meets(&far) && !near.is_single() && !far.is_single() => (near, far),
        (Some(port), None) | (None, Some(port)) if !port.is_single() => {
            let bare = if port.side() == link.near { &link.far } else { &link.near };
            let Some(interface) = scene.interface(bare).await.filter(|fact| fact.text("master").is_none()) else {
                return Vec::new();
            };
            let summary = format!("{bare} has no address, and {} expects one in {}.", port.node, port.subnet());
            let cause = Cause::new(
                &bare.node,
                FaultKind::WrongAddress,
                summary,
                format!("Give {bare} its address in {}.", port.subnet()),
            );
            let addresses = scene.read(&bare.node, "addresses", "to see its addresses").await;
            let lacks = addresses.lacks(port.subnet(), format!("{} has no address in {}.", bare.node, port.subnet()));
            // An unnumbered link has no address at either end, so one that has may be the newcomer.
            let is_host = !scene.map.is_router(&bare.node) || !scene.map.is_router(&port.node);
            let cause =
                cause.on(&bare.interface).shown_by(lacks).shown_by(state_of(&interface)).shown_by(port.observed());
            return vec![cause.doubted_if(!is_host && !expects(scene, &port, &bare.node).await)];
        }
        _ => return Vec::new(),
    };
    let company = End::lacking(!scene.map.members(&near).is_empty(), !scene.map.members(&far).is_empty());
    let expected = End::lacking(expects(scene, &near, &far.node).await, expects(scene, &far, &near.node).await);
    let announced = End::lacking(is_announced(scene, &near, &far).await, is_announced(scene, &far, &near).await);
    let blame = match (company, expected) {
        (Some(end), _) => Blame::Sure(end, format!("The others there are in {}.", end.of(&far, &near).subnet())),
        (_, Some(end)) => {
            let why =
                format!("{}'s own gateway or peer is in {}.", end.of(&near, &far).node, end.of(&far, &near).subnet());
            Blame::Sure(end, why)
        }
        _ => announced.map_or(Blame::Either, |end| {
            Blame::Likely(end, format!("The subnet that is announced is {}.", end.of(&far, &near).subnet()))
        }),
    };
    let summary =
        format!("{} has {} and {} has {}, which are different subnets.", link.near, near.net, link.far, far.net);
    let cause = Cause::new(&near.node, FaultKind::WrongAddress, summary, format!("Put {link} into one subnet."));
    cause.shown_by(near.observed()).shown_by(far.observed()).across(link, blame)
}

/// Whether the other end's gateway, static route or BGP neighbour is this port's address, which vouches for it.
async fn expects(scene: &mut Scene<'_>, port: &Port, other: &str) -> bool {
    let mut tables = vec![(if scene.map.is_router(other) { "static_routes" } else { "routes" }, "next_hop")];
    tables.extend(runs(scene, other, "bgp").await.then_some(("bgp", "neighbor")));
    for (operation, value) in tables {
        let reading = scene.read(other, operation, "to see which address it expects of its neighbour").await;
        if reading.facts().iter().any(|fact| fact.address(value) == Some(port.address())) {
            return true;
        }
    }
    false
}

/// Compares a port's mask with those of the others on its subnet.
pub async fn examine_mask(scene: &mut Scene<'_>, port: &Port) -> Vec<Cause> {
    let members: Vec<Port> = scene.map.members(port).into_iter().cloned().collect();
    let inside = |other: &&Port| other.net.contains(&port.address());
    let differing = members.iter().filter(|other| other.net.prefix_len() != port.net.prefix_len());
    let Some(other) = differing.min_by_key(|other| (!inside(other), !scene.map.is_router(&other.node))) else {
        return Vec::new();
    };
    let rest = members
        .iter()
        .filter(|member| member.node != other.node && (port.net.contains(&member.address()) && other.meets(member)));
    let witnesses: Vec<u8> = rest.map(|member| member.net.prefix_len()).collect();
    let (first, second) = (port.net.prefix_len(), other.net.prefix_len());
    let announced = End::lacking(is_announced(scene, port, other).await, is_announced(scene, other, port).await);
    let host = End::lacking(scene.map.is_router(&port.node), scene.map.is_router(&other.node));
    let blame = match (End::odd_one(&first, &second, &witnesses), announced, host) {
        (Some(end), _, _) => Blame::Sure(end, format!("The others on the subnet use /{}.", end.of(second, first))),
        (_, Some(end), _) => Blame::Sure(end, format!("The subnet is announced as /{}.", end.of(second, first))),
        (_, _, Some(end)) => Blame::Likely(end, "The router's mask is the one that the network routes by.".to_owned()),
        _ => Blame::Either,
    };
    let summary =
        format!("{} has the mask /{first}, and {} on the same subnet has /{second}.", port.side(), other.side());
    let next = format!("Give {} and {} the same mask.", port.side(), other.side());
    let cause = Cause::new(&port.node, FaultKind::WrongMask, summary, next);
    cause
        .shown_by(port.observed())
        .shown_by(other.observed())
        .across(&Link { near: port.side(), far: other.side() }, blame)
}

/// Whether either of two neighbours is configured to announce this port's subnet as it is.
async fn is_announced(scene: &mut Scene<'_>, port: &Port, neighbor: &Port) -> bool {
    let routers: Vec<String> =
        [port, neighbor].iter().map(|port| port.node.clone()).filter(|node| scene.map.is_router(node)).collect();
    let configurations = scene.read_all(&routers, "routing_config", "to see which subnet it announces").await;
    configurations
        .iter()
        .flat_map(Reading::facts)
        .any(|setting| setting.is("name", "network") && setting.prefix("value") == Some(port.subnet()))
}

/// A host that has no route, or sends the traffic to something that is not its router. `shown` is how its packet ends.
pub async fn examine_gateway(
    scene: &mut Scene<'_>,
    host: &Port,
    shown: Option<Observation>,
    step: &Step,
) -> Vec<Cause> {
    let attachment = examine_attachment(scene, host).await;
    if !attachment.is_empty() {
        return all_shown_by(attachment, hop_shown(step));
    }
    let routers: Vec<Port> = scene.map.routers_beside(host).into_iter().cloned().collect();
    let Some(router) = routers.first() else { return Vec::new() };
    let gateway = step.exit.as_ref().map(|exit| exit.gateway);
    if gateway == Some(None) || !host.net.contains(&router.address()) {
        return all_shown_by(examine_mask(scene, host).await, hop_shown(step));
    }
    let real =
        listed(&routers.iter().map(|router| format!("{} at {}", router.node, router.address())).collect::<Vec<_>>());
    let next = format!("Point the default route of {} at {}.", host.node, router.address());
    let wrong = |summary| {
        Cause::new(&host.node, FaultKind::WrongGateway, summary, next).at(Stage::Route).shown_by(router.observed())
    };
    let Some(gateway) = gateway.flatten() else {
        return vec![wrong(format!("{} has no gateway. Its subnet's router is {real}.", host.node)).shown_by(shown)];
    };
    let arp = scene.read(&host.node, "arp", "to see whether its gateway answers").await;
    let entry = arp.facts().into_iter().find(|entry| entry.address("address") == Some(gateway));
    let mut former = None;
    for router in &routers {
        let interfaces = scene.read(&router.node, "interfaces", "to see its MACs").await.facts();
        let held = entry.as_ref().and_then(|entry| entry.text("mac"));
        former = former.or(interfaces.iter().any(|it| held.is_some() && it.text("mac") == held).then_some(router));
    }
    // Something that the inventory lacks may answer for the address, as a virtual router does.
    if step.link().is_none()
        && former.is_none()
        && entry.as_ref().is_some_and(|entry| entry.text("mac").is_some() && !entry.is("state", "incomplete"))
    {
        return Vec::new();
    }
    let hosts = scene.map.members(host).into_iter().filter(|member| !scene.map.is_router(&member.node));
    let others: Vec<String> = hosts.map(|member| member.node.clone()).take(2).collect();
    let tables = scene.read_all(&others, "routes", "to see which gateway the subnet's other hosts use").await;
    let used: Vec<IpAddr> =
        tables.iter().flat_map(Reading::facts).filter_map(|route| route.address("next_hop")).collect();
    let cause = wrong(format!("{} uses {gateway} as its gateway, but its subnet's router is {real}.", host.node));
    let cause = cause.shown_by(hop_shown(step)).shown_by(entry.as_ref().and_then(unresolved));
    let moved = |router: &Port| Cause {
        node: router.node.clone(),
        kind: FaultKind::WrongAddress,
        next_step: format!("Give {} the address {gateway}, if that is the subnet's gateway.", router.side()),
        ..cause.clone().on(&router.interface)
    };
    let all_moved = || {
        crate::cause::ranked(former.map_or_else(|| routers.iter().map(moved).collect(), |router| vec![moved(router)]))
    };
    if step.link().is_some()
        || (routers.iter().any(|router| used.contains(&router.address())) && !used.contains(&gateway))
    {
        vec![cause]
    } else if used.contains(&gateway) || former.is_some() {
        doubted([all_moved(), examine_switches(scene, &host.side()).await].concat())
    } else {
        doubted([vec![cause.clone()], all_moved()].concat())
    }
}
