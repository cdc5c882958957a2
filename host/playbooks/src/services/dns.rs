//! Following a look-up from a client through its resolvers and their forwarders, to where it goes wrong.

use std::net::IpAddr;

use futures::FutureExt;
use futures::future::BoxFuture;
use linesman_core::FaultKind::{self, DnsNoAnswer, DnsSlow, DnsWrongAnswer, DnsWrongResolver};

use super::carriage::exchange;
use super::lookup::{Answer, Asker, forwarders_for, look_up, records_for};
use super::server::{DNS_PORT, Listening, Standing, is_whole, listening, serves_names, settings, shut_out, standing};
use super::{addresses_in, known_nodes, of_kind};
use crate::Observation;
use crate::cause::{Cause, all_shown_by, doubted};
use crate::map::find_home;
use crate::reading::{Fact, Reading};
use crate::scene::Scene;

/// A host asks no more resolvers than this, and no sane chain of forwarders is longer.
const MOST: usize = 3;

/// A name server that somebody is told to ask.
#[derive(Debug, Clone)]
pub struct Resolver {
    pub address: IpAddr,
    /// The row that tells them, which is on the node that would be at fault for a wrong one.
    pub told_by: Fact,
}

/// What became of a name.
#[derive(Debug, Default)]
pub struct Resolution {
    pub addresses: Vec<IpAddr>,
    /// The record that gave them, where a node of the inventory holds it.
    pub record: Option<Fact>,
    pub shown: Vec<Observation>,
    /// Why there is no address, or why it took long.
    pub causes: Vec<Cause>,
    /// Whether a look-up was sent. If not, the addresses are what the servers' settings say.
    pub is_measured: bool,
}

pub async fn configuration(scene: &mut Scene<'_>, node: &str) -> Reading {
    scene.read(node, "dns", "to see its records and forwarders").await
}

/// Asks each resolver in turn, as a host does.
pub fn resolve<'s>(
    scene: &'s mut Scene<'_>,
    asker: &'s Asker,
    resolvers: &'s [Resolver],
    name: &'s str,
    depth: usize,
) -> BoxFuture<'s, Resolution> {
    async move {
        let mut whole = Resolution::default();
        for resolver in resolvers.iter().take(MOST) {
            let answer = look_up(scene, asker, name, resolver.address).await;
            let shown = answer.as_ref().and_then(Answer::observed);
            let own = follow(scene, asker, resolver, name, answer.as_ref(), depth).await;
            whole.causes.extend(all_shown_by(own.causes, shown.clone()));
            whole.shown.extend(shown.into_iter().chain(own.shown.into_iter().filter(|_| answer.is_none())));
            whole.is_measured |= answer.is_some();
            whole.record = own.record;
            whole.addresses = answer.as_ref().map_or(own.addresses, |answer| answer.addresses.clone());
            if !whole.addresses.is_empty() || answer.is_some_and(|answer| answer.is_final()) {
                break;
            }
        }
        whole
    }
    .boxed()
}

/// Accounts for one resolver's answer, or predicts it.
async fn follow(
    scene: &mut Scene<'_>,
    asker: &Asker,
    resolver: &Resolver,
    name: &str,
    answer: Option<&Answer>,
    depth: usize,
) -> Resolution {
    let (address, only) = (resolver.address, |causes| Resolution { causes, ..Resolution::default() });
    if !address.is_loopback() {
        find_home(scene, address).await;
    }
    let owner = scene.map.owners(address).first().map(|port| port.node.clone());
    let server = if address.is_loopback() { Some(asker.node.clone()) } else { owner };
    if answer.is_none_or(Answer::is_silent) && !address.is_loopback() {
        let causes = silence(scene, asker, resolver, server.as_deref()).await;
        if !causes.is_empty() {
            return only(causes.into_iter().map(|cause| cause.measured_if(answer.is_some())).collect());
        }
    }
    let (is_good, is_slow) = answer.map_or((false, false), |it| (!it.addresses.is_empty(), it.is_slow(scene)));
    let Some(node) = server else {
        if !is_good || is_slow {
            let summary = format!("The name server at {address} is on no device that answered, and was not examined.");
            scene.gap(None, summary, Some(format!("Add the server at {address} to the inventory.")));
            return only(doubted(Vec::from_iter(beside_the_point(scene, resolver, name).await)));
        }
        return Resolution::default();
    };
    let own = configuration(scene, &node).await;
    let records = records_for(&own, name);
    let mut found = Resolution { record: records.last().cloned(), ..Resolution::default() };
    if let Some(record) = &found.record {
        found.addresses = addresses_in(record);
        found.addresses.retain(|it| it.is_ipv6() == scene.symptom.flow().is_some_and(|flow| flow.ipv6));
        found.shown.extend(record_shown(record, name));
    } else if depth < MOST {
        let upstream = upstream_of(scene, &own, name).await;
        found = resolve(scene, &Asker { node: node.clone(), source: None }, &upstream, name, depth + 1).await;
        if is_good && !is_slow {
            // The server has a copy, or has learned which of its forwarders to pass over.
            scene.asides.append(&mut found.causes);
        } else if !upstream.is_empty() && found.addresses.is_empty() {
            return found;
        }
    }
    if found.causes.is_empty() && is_slow {
        found.causes = slowness(scene, asker, &node, address, answer).await;
    } else if found.causes.is_empty() && !is_good && (answer.is_some() || found.addresses.is_empty()) {
        found.causes = ignorance(scene, resolver, &own, name, &found, answer).await;
    }
    found
}

pub fn record_shown(record: &Fact, name: &str) -> Option<Observation> {
    let target = record.text("alias_of").map_or_else(|| record.word("addresses"), str::to_owned);
    let target = if record.kind == "host_entry" { record.word("address") } else { target };
    let said = format!("The settings of {} lead {name} to {target}.", record.node);
    record.shows(&["addresses", "alias_of", "address"], said)
}

/// Whom a server asks about a name that it does not hold.
async fn upstream_of(scene: &mut Scene<'_>, own: &Reading, name: &str) -> Vec<Resolver> {
    let mut rows = forwarders_for(own, name);
    let is_general = rows.iter().all(|row| row.list("domains").is_empty());
    if is_general && !own.facts().is_empty() && settings(own, "no-system-resolvers").is_empty() {
        rows.extend(of_kind(&scene.read(&own.node, "resolvers", "to see whom it asks").await, "resolver"));
    }
    let is_other = |address: &IpAddr| !address.is_loopback() && !scene.map.owns(&own.node, *address);
    let usual = rows.into_iter().filter(|row| row.number("port").is_none_or(|port: u16| port == DNS_PORT));
    usual.filter_map(|row| Some(Resolver { address: row.address("address").filter(is_other)?, told_by: row })).collect()
}

fn misdirected(Resolver { address, told_by: row }: &Resolver, why: &str) -> Cause {
    let node = &row.node;
    let (kind, what) = match row.kind.as_str() {
        "dhcp_option" | "dhcp_pool" => {
            (FaultKind::DhcpWrongOption, format!("DHCP on {node} hands out the resolver {address}"))
        }
        "dns_forwarder" => (DnsWrongResolver, format!("{node} forwards look-ups to {address}")),
        _ => (DnsWrongResolver, format!("{node} asks the resolver {address}")),
    };
    let cause =
        Cause::new(node, kind, format!("{what}, {why}."), format!("Correct that resolver's address on {node}."));
    cause.shown_by(row.shows(&["addresses", "address", "first"], format!("{what}.")))
}

/// What keeps a look-up from being heard, or its answer from coming back.
async fn silence(scene: &mut Scene<'_>, asker: &Asker, resolver: &Resolver, server: Option<&str>) -> Vec<Cause> {
    let address = resolver.address;
    if let Standing::Stranger(shown) = standing(scene, address).await {
        // Unless a name server is known elsewhere, this may be the right address of one that is gone.
        let is_alone = name_servers(scene).await.iter().all(|it| it.node == resolver.told_by.node);
        return vec![misdirected(resolver, "where no name server is").shown_by(shown).doubted_if(is_alone)];
    }
    if let Some(node) = server
        && let Listening::No(shown) = listening(scene, node, DNS_PORT).await
    {
        let summary = format!("The name server on {node} is set up, and nothing listens on its port.");
        let cause =
            Cause::new(node, DnsNoAnswer, summary, format!("Start the name server on {node}, and read its log."));
        return vec![cause.shown_by(shown)];
    }
    let own =
        scene.map.ports_of(&asker.node).filter(|it| it.is_routable() && it.address().is_ipv6() == address.is_ipv6());
    let own = own.min_by_key(|port| (!port.net.contains(&address), !port.is_lan())).map(|port| port.address());
    let Some(from) = asker.source.or(own) else { return Vec::new() };
    let carriage = exchange(scene, &asker.node, [from, address], DNS_PORT).await;
    scene.in_doubt |= carriage.is_unknown;
    if !carriage.causes.is_empty() {
        // A resolver that no route leads to may as well be a slip of the pen.
        let is_homeless = !scene.map.has_home(address) && scene.map.is_whole() && !name_servers(scene).await.is_empty();
        let slip = is_homeless.then(|| misdirected(resolver, "which is on no subnet of the inventory"));
        return if is_homeless { doubted(slip.into_iter().chain(carriage.causes).collect()) } else { carriage.causes };
    }
    let arrival = carriage.journey.exchanges.first().and_then(|it| it.request.steps.last()?.at.interface.clone());
    let home = scene.map.owners(address).first().map(|port| port.interface.clone());
    let (Some(node), Some(interface), Some(home)) = (server, arrival, home) else { return Vec::new() };
    let own = configuration(scene, node).await;
    let setting =
        shut_out(&own, &interface, &[address], false).filter(|_| shut_out(&own, &home, &[address], false).is_some());
    let summary = format!("The name server on {node} is set not to answer on {interface}.");
    let cause = Cause::new(node, DnsNoAnswer, summary.clone(), format!("Let it answer on {node} {interface}."));
    Vec::from_iter(setting.map(|row| cause.on(&interface).shown_by(row.shows(&["value"], summary))))
}

pub async fn name_servers(scene: &mut Scene<'_>) -> Vec<Reading> {
    let mut readings = scene.read_all(&known_nodes(scene), "dns", "to find the name servers").await;
    readings.retain(serves_names);
    readings
}

/// A resolver that lacks a name which another server of the inventory holds.
async fn beside_the_point(scene: &mut Scene<'_>, resolver: &Resolver, name: &str) -> Option<Cause> {
    let others = name_servers(scene).await.into_iter().filter(|it| !scene.map.owns(&it.node, resolver.address));
    let record = { others }.find_map(|it| records_for(&it, name).pop().filter(|row| !addresses_in(row).is_empty()))?;
    let why = format!("which does not give {name}, while {} does", record.node);
    Some(misdirected(resolver, &why).shown_by(record_shown(&record, name)))
}

/// A server that is reached, and gives no address.
async fn ignorance(
    scene: &mut Scene<'_>,
    resolver: &Resolver,
    own: &Reading,
    name: &str,
    found: &Resolution,
    answer: Option<&Answer>,
) -> Vec<Cause> {
    let node = &own.node;
    let is_silent = answer.is_some_and(Answer::is_silent);
    if is_silent || (answer.is_none() && (!is_whole(own) || !serves_names(own))) {
        let summary = format!("Nothing that was read says why {node} would not answer for {name}.");
        scene.gap(Some(node), summary, Some(format!("Read the settings and the log of the name server on {node}.")));
        let summary = format!("The name server on {node} does not answer, and nothing on the way is known to drop it.");
        let cause = Cause::new(node, DnsNoAnswer, summary, format!("Read the log of the name server on {node}."));
        return Vec::from_iter(is_silent.then(|| cause.doubted_if(true)));
    }
    let (kind, why, shown) = match (&found.record, forwarders_for(own, name).first()) {
        (Some(record), _) if found.addresses.is_empty() => {
            (DnsWrongAnswer, "its record leads to no address", record_shown(record, name))
        }
        _ if !found.addresses.is_empty() => (DnsNoAnswer, "what is saved in its settings is not what it serves", None),
        (_, Some(row)) => {
            let said = format!("{node} answers for {} itself.", row.word("domains"));
            (DnsWrongAnswer, "it answers for that domain, and has no such record", row.shows(&["domains"], said))
        }
        _ => (DnsNoAnswer, "no record and no forwarder was found there", None),
    };
    let summary = format!("{node} gives no address for {name}: {why}.");
    let next = format!("Check the spelling of {name}, and then the records and forwarders of {node}.");
    let mut causes = vec![Cause::new(node, kind, summary, next).shown_by(shown)];
    if found.record.is_none() {
        causes.extend(beside_the_point(scene, resolver, name).await);
    }
    // The name may be misspelt, or meant to be missing here.
    doubted(causes)
}

/// Timing alone makes no cause sure.
async fn slowness(
    scene: &mut Scene<'_>,
    asker: &Asker,
    node: &str,
    address: IpAddr,
    answer: Option<&Answer>,
) -> Vec<Cause> {
    let own =
        scene.map.ports_of(&asker.node).find(|it| it.is_routable() && it.address().is_ipv6() == address.is_ipv6());
    let mut causes = Vec::new();
    if let Some(from) = asker.source.or(own.map(|port| port.address())).filter(|_| asker.node != node) {
        let journey = exchange(scene, &asker.node, [from, address], DNS_PORT).await.journey;
        causes = crate::slow::examine(scene, &journey).await;
    }
    if let Some(answer) = answer.filter(|_| causes.is_empty()) {
        let summary =
            format!("{node} takes at least {} ms to answer, and nothing on the way accounts for it.", answer.time());
        causes.push(Cause::new(node, DnsSlow, summary, format!("Check the load and the forwarders of {node}.")));
    }
    doubted(causes)
}
