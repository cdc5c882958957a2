//! Whom a client asks for a name, and whether the address that it gets is the right one.

use std::net::IpAddr;
use std::ops::ControlFlow;

use linesman_core::FaultKind;
use linesman_core::location::Stage;
use linesman_core::symptom::{self, Complaint, Place, Subject};

use super::dns::{Resolution, Resolver, configuration, name_servers, record_shown, resolve};
use super::lookup::{Asker, records_for};
use super::offer::offers_on;
use super::segment::{Client, Segment, client_at, segment_of};
use super::server::{serves_names, vacancy};
use super::{addresses_in, known_nodes, node_at, of_kind};
use crate::cause::{Cause, doubted};
use crate::flow::Trace;
use crate::map::find_home;
use crate::reading::Fact;
use crate::scene::{Scene, distinct, listed};

/// A flow's destination, and how it got its address.
pub struct Named {
    name: String,
    resolution: Resolution,
}

/// The procedure for a question about the DNS itself.
pub async fn examine_name(scene: &mut Scene<'_>, at: Option<&Place>, name: Option<String>) -> Trace {
    let name = match name {
        Some(name) => name,
        None => match any_name(scene).await {
            Some(name) => name,
            None => {
                let summary = "No name was given, and no name server of the inventory holds one to try.".to_owned();
                scene.gap(None, summary, Some("Ask again with a name that fails.".to_owned()));
                return Trace::default();
            }
        },
    };
    let mut resolution = resolve_for(scene, at, &name).await;
    let mut causes = std::mem::take(&mut resolution.causes);
    if let Some((cause, is_dead)) = wrong_answer(scene, &name, &resolution).await.filter(|_| causes.is_empty()) {
        if is_dead || scene.symptom.complaint != Complaint::None {
            causes.push(cause);
        } else {
            scene.gap(Some(&cause.node), format!("{} That may be intended.", cause.summary), None);
        }
    }
    let failing = resolution.is_measured && resolution.addresses.is_empty();
    if !resolution.is_measured {
        scene.in_doubt = true;
    }
    Trace { causes, failing, probed: !resolution.addresses.is_empty(), symptom: resolution.shown }
}

/// Puts addresses in the place of a flow's names.
pub async fn address_ends(scene: &mut Scene<'_>, mut flow: symptom::Flow) -> ControlFlow<Trace, Option<Named>> {
    if let Some(Place::Name(name)) = &flow.from {
        let resolution = resolve_for(scene, None, name).await;
        let Some(&address) = resolution.addresses.first() else { return ControlFlow::Break(Trace::default()) };
        find_home(scene, address).await;
        flow.from = Some(Place::Address(address));
    }
    let mut named = None;
    if let Some(Place::Name(name)) = flow.to.clone() {
        let resolution = resolve_for(scene, flow.from.as_ref(), &name).await;
        flow.to = match (resolution.addresses.first(), namesake(scene, &name)) {
            (Some(&address), _) => {
                find_home(scene, address).await;
                Some(Place::Address(address))
            }
            (None, Some(node)) if !resolution.is_measured && resolution.causes.is_empty() => {
                scene.caveat(None, format!("{name} was taken to be the device {node}."), None);
                Some(Place::Node(node))
            }
            (None, _) => {
                let Resolution { causes, shown, is_measured, .. } = resolution;
                scene.in_doubt = true;
                return ControlFlow::Break(Trace { causes, symptom: shown, failing: is_measured, probed: is_measured });
            }
        };
        if let [first, _, ..] = resolution.addresses[..] {
            scene.gap(None, format!("{name} has several addresses, and only {first} was followed."), None);
        }
        named = Some(Named { name, resolution });
    }
    scene.symptom.subject = Subject::Flow(flow);
    ControlFlow::Continue(named)
}

/// Adds what the look-up showed to what became of the flow.
pub async fn weigh(scene: &mut Scene<'_>, Named { name, mut resolution }: Named, trace: &mut Trace) {
    trace.symptom.splice(0..0, resolution.shown.clone());
    let is_failing = trace.failing || !trace.causes.is_empty();
    match wrong_answer(scene, &name, &resolution).await {
        Some((cause, _)) if is_failing => {
            scene.asides.append(&mut trace.causes);
            trace.causes.push(cause);
        }
        Some((cause, _)) => scene.gap(Some(&cause.node), format!("{} That may be intended.", cause.summary), None),
        None if is_failing => doubt_the_address(scene, &name, &resolution, trace).await,
        None => {}
    }
    match trace.causes.is_empty() && !is_failing {
        true => trace.causes = resolution.causes,
        false => scene.asides.append(&mut resolution.causes),
    }
}

/// A host that turns the traffic away may never have been meant, if another has the service.
async fn doubt_the_address(scene: &mut Scene<'_>, name: &str, resolution: &Resolution, trace: &mut Trace) {
    let (Some(record), Some(port)) = (&resolution.record, scene.symptom.flow().and_then(|flow| flow.port)) else {
        return;
    };
    let Some(refusing) = trace.causes.iter().find(|it| it.stage == Some(Stage::Delivery)).map(|it| it.node.clone())
    else {
        return;
    };
    if namesake(scene, name).is_some_and(|node| node == refusing) {
        return;
    }
    trace.causes = doubted(std::mem::take(&mut trace.causes));
    let sockets = scene.read_all(&known_nodes(scene), "sockets", "to see which host has the service").await;
    let serves = |it: &Fact| it.number("port") == Some(port) && it.is("state", "listen") && it.node != refusing;
    if let Some(other) = sockets.iter().flat_map(|reading| reading.facts()).find(serves) {
        let shown = other.shows(&["port"], format!("{} listens on port {port}.", other.node));
        let why = format!("which is {refusing}. Port {port} is closed there, and open on {}", other.node);
        trace.causes.push(blamed(record, name, resolution.addresses[0], &why).shown_by(shown).doubted_if(true));
    }
}

fn blamed(record: &Fact, name: &str, address: IpAddr, why: &str) -> Cause {
    let node = &record.node;
    let holder = if record.kind == "host_entry" { format!("The hosts file of {node}") } else { node.clone() };
    let summary = format!("{holder} gives {name} the address {address}, {why}.");
    let cause =
        Cause::new(node, FaultKind::DnsWrongAnswer, summary, format!("Correct the record of {name} on {node}."));
    cause.shown_by(record_shown(record, name))
}

/// What speaks against the address, and whether nothing has it at all.
async fn wrong_answer(scene: &mut Scene<'_>, name: &str, resolution: &Resolution) -> Option<(Cause, bool)> {
    let (&address, record) = resolution.addresses.first().zip(resolution.record.as_ref())?;
    find_home(scene, address).await;
    let own_names = record.list("names").iter().map(String::as_str).filter(|_| !record.flag("wildcard"));
    let meant = [name].into_iter().chain(own_names).find_map(|name| namesake(scene, name));
    if meant.as_ref().is_some_and(|node| resolution.addresses.iter().any(|it| scene.map.owns(node, *it))) {
        return None;
    }
    let mut against = meant.and_then(|node| {
        let port =
            scene.map.ports_of(&node).find(|it| it.is_routable() && it.address().is_ipv6() == address.is_ipv6())?;
        Some((format!("and {node} has {}", port.address()), port.observed()))
    });
    for server in name_servers(scene).await.iter().filter(|it| it.node != record.node) {
        let differs = |row: &Fact| addresses_in(row).first().is_some_and(|_| !addresses_in(row).contains(&address));
        if let Some(other) = records_for(server, name).pop().filter(differs).filter(|_| against.is_none()) {
            against =
                Some((format!("and {} gives {}", other.node, other.word("addresses")), record_shown(&other, name)));
        }
    }
    let vacant = vacancy(scene, address).await;
    let is_dead = vacant.is_some() || address.is_unspecified();
    // With nothing else against the record, the host may just be off.
    let is_sure = is_dead && against.is_some() && resolution.is_measured;
    let (why, shown) = against.or(is_dead.then(|| ("where nothing answers".to_owned(), None)))?;
    let cause = blamed(record, name, address, &why).shown_by(shown).shown_by(vacant).shown_by(resolution.shown.clone());
    Some((cause.measured_if(is_sure), is_dead))
}

/// The node that is called as the name's first label is.
fn namesake(scene: &Scene<'_>, name: &str) -> Option<String> {
    crate::place_named(name, scene.bench.inventory())?.node().map(str::to_owned)
}

async fn any_name(scene: &mut Scene<'_>) -> Option<String> {
    let records = Vec::from_iter(name_servers(scene).await.iter().flat_map(|it| of_kind(it, "dns_record")));
    let mut names = records.iter().filter(|row| !addresses_in(row).is_empty()).flat_map(|row| row.list("names"));
    let name = names.find(|name| linesman_core::dns_name::is_well_formed(name))?.clone();
    scene.caveat(None, format!("No name was given, so {name} was tried."), None);
    Some(name)
}

/// Resolves a name as the client would. A gap says so if that cannot be done.
async fn resolve_for(scene: &mut Scene<'_>, client: Option<&Place>, name: &str) -> Resolution {
    let node = client.and_then(|place| node_at(scene, place));
    if let Some(place) = client.filter(|_| node.iter().all(|node| !scene.map.ports_of(node).any(|it| it.is_routable())))
        && let Some(Client { side, shown, .. }) = client_at(scene, place).await
    {
        scene.gap(Some(&side.node), format!("{side} has no address, so it can look up no name."), None);
        return Resolution { shown: Vec::from_iter(shown), is_measured: true, ..Resolution::default() };
    }
    if let Some(node) = &node {
        let entries = of_kind(&scene.read(node, "resolvers", "to see how it resolves names").await, "host_entry");
        let ipv6 = scene.symptom.flow().is_some_and(|flow| flow.ipv6);
        let fits = |row: &Fact| {
            row.list("names").iter().any(|own| own.eq_ignore_ascii_case(name))
                && row.address("address").is_some_and(|it| it.is_ipv6() == ipv6)
        };
        if let Some(entry) = entries.into_iter().find(fits) {
            return Resolution {
                addresses: Vec::from_iter(entry.address("address")),
                shown: Vec::from_iter(record_shown(&entry, name)),
                record: Some(entry),
                is_measured: true,
                causes: Vec::new(),
            };
        }
    }
    let (asker, resolvers) = match resolvers_of(scene, client, node.as_deref()).await {
        Some(found) => found,
        None => match any_server(scene, name).await {
            Some(found) => {
                let summary =
                    format!("{} was asked for {name}. A client's own resolver may answer otherwise.", found.0.node);
                scene.caveat(None, summary, Some("Name a host of the inventory as the one that asks.".to_owned()));
                scene.in_doubt |= client.is_some() && scene.symptom.complaint != Complaint::None;
                found
            }
            None => (Asker { node: String::new(), source: None }, Vec::new()),
        },
    };
    let mut resolution = resolve(scene, &asker, &resolvers, name, 0).await;
    blame_the_lease(scene, client, &resolvers, &mut resolution.causes).await;
    if !resolvers.is_empty() {
        let addresses = Vec::from_iter(resolvers.iter().map(|it| it.address.to_string()));
        scene.looked_at(format!("the look-up of {name} from {} at {}", asker.node, listed(&addresses)));
    }
    if !resolution.is_measured {
        let summary = match resolution.addresses.first() {
            _ if resolvers.is_empty() => {
                format!("{name} could not be resolved: no device of the inventory names a resolver.")
            }
            Some(address) => format!("{name} could not be looked up. {address} is what the servers' settings give."),
            None => format!("{name} could not be looked up from {}.", asker.node),
        };
        let remedy =
            "Give its address. A look-up needs a host with dig, and the domain in probes.domains of site.toml.";
        scene.caveat(None, summary, Some(remedy.to_owned()));
        scene.in_doubt |= scene.symptom.complaint != Complaint::None;
    }
    resolution
}

/// A node's own resolvers, or those that DHCP hands to a host outside the inventory, which its gateway then asks.
async fn resolvers_of(
    scene: &mut Scene<'_>,
    client: Option<&Place>,
    node: Option<&str>,
) -> Option<(Asker, Vec<Resolver>)> {
    if let Some(node) = node {
        let own = configuration(scene, node).await;
        if matches!(scene.symptom.subject, Subject::Service { .. }) && serves_names(&own) {
            return itself(scene, &own.facts()[0]);
        }
        let rows = of_kind(&scene.read(node, "resolvers", "to see how it resolves names").await, "resolver");
        let resolvers =
            rows.into_iter().filter_map(|row| Some(Resolver { address: row.address("address")?, told_by: row }));
        let resolvers = Vec::from_iter(resolvers);
        if !resolvers.is_empty() {
            return Some((Asker { node: node.to_owned(), source: None }, resolvers));
        }
    }
    let address = match (client?, node) {
        (Place::Prefix(prefix), _) => prefix.addr(),
        (place, _) => place.address().filter(|_| node.is_none())?,
    };
    let segment = Segment::around(scene, address)?;
    let gateway = segment.gateways(scene).into_iter().next()?;
    let given = offers_on(scene, &segment).await.iter().find_map(|offer| offer.option("resolver"))?;
    let summary = format!("The look-up was sent from {}, to the resolvers that DHCP hands out there.", gateway.side());
    scene.caveat(None, summary, None);
    scene.in_doubt |= scene.symptom.complaint != Complaint::None;
    let resolvers = given.addresses.iter().map(|&address| Resolver { address, told_by: given.row.clone() });
    Some((Asker { node: gateway.node.clone(), source: Some(gateway.address()) }, resolvers.collect()))
}

/// The server that holds this row, as its own client.
fn itself(scene: &Scene<'_>, row: &Fact) -> Option<(Asker, Vec<Resolver>)> {
    let ports = scene.map.ports_of(&row.node).filter(|port| port.is_routable());
    let address = ports.min_by_key(|port| (port.address().is_ipv6(), !port.is_lan()))?.address();
    Some((Asker { node: row.node.clone(), source: None }, vec![Resolver { address, told_by: row.clone() }]))
}

async fn any_server(scene: &mut Scene<'_>, name: &str) -> Option<(Asker, Vec<Resolver>)> {
    let servers = name_servers(scene).await;
    let server = servers.iter().min_by_key(|server| records_for(server, name).is_empty())?;
    itself(scene, server.facts().first()?)
}

/// A wrong resolver that came with the lease is the DHCP server's fault, and one that did not is the client's.
async fn blame_the_lease(
    scene: &mut Scene<'_>,
    place: Option<&Place>,
    resolvers: &[Resolver],
    causes: &mut Vec<Cause>,
) {
    let is_own = |cause: &Cause| {
        cause.kind == FaultKind::DnsWrongResolver
            && resolvers.iter().any(|it| it.told_by.kind == "resolver" && it.told_by.node == cause.node)
    };
    let (Some(place), Some(index)) = (place, causes.iter().position(is_own)) else { return };
    let Some(client) = client_at(scene, place).await.filter(|client| client.is_leased) else { return };
    let Some(segment) = segment_of(scene, &client).await else { return };
    let offers = offers_on(scene, &segment).await;
    let given = Vec::from_iter(offers.iter().filter_map(|offer| offer.option("resolver")));
    let asked = resolvers[0].address;
    match given.iter().find(|it| it.addresses.contains(&asked)) {
        Some(source) => {
            let (server, cause) = (&source.row.node, &mut causes[index]);
            let said = format!("DHCP on {server} hands out the resolver {asked}.");
            let is_second = distinct(given.iter().map(|it| &it.addresses)).len() > 1;
            cause.kind = if is_second { FaultKind::DhcpRogueServer } else { FaultKind::DhcpWrongOption };
            cause.node.clone_from(server);
            cause.summary = format!("{} {said}", cause.summary);
            cause.next_step = format!("Correct DHCP on {server}, and have the clients renew their leases.");
            cause.evidence.extend(source.row.shows(&["addresses", "first"], said));
        }
        None if !given.is_empty() => {
            let said = format!("DHCP on {} hands out {}.", given[0].row.node, given[0].row.word("addresses"));
            let own = causes.swap_remove(index);
            scene.asides.append(causes);
            causes.push(own.shown_by(given[0].row.shows(&["addresses", "first"], said)));
        }
        None => {}
    }
}
