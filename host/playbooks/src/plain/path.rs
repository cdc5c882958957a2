//! The way that routing tables send traffic between two ends, and back.

use std::collections::{BTreeSet, VecDeque};
use std::net::IpAddr;

use linesman_core::{EvidenceId, Operation};
use serde::{Deserialize, Serialize};

use super::owners::{Owned, Owners};
use super::reads::{DEFAULT_VRF, in_vrf, shortfall, within};
use super::{Told, some_of};
use crate::Observation;
use crate::map::is_link_local;
use crate::reading::{Fact, Reading};
use crate::scene::{Scene, distinct};
use crate::topology::{Address, same_port};
use crate::walk::best_routes;

/// How often a next hop may itself have to be looked up.
const RECURSIONS: usize = 3;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Paths {
    /// Absent when an end could not be placed.
    pub forward: Option<Direction>,
    pub reverse: Option<Direction>,
    pub summary: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Direction {
    pub destination: IpAddr,
    /// One for each next hop of each device, so equal-cost branches share their `hop` and `device`.
    pub hops: Vec<Hop>,
    /// One for each place where a branch ends.
    pub ends: Vec<Ending>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hop {
    pub hop: usize,
    pub device: String,
    pub vrf: String,
    pub prefix: String,
    pub protocol: Option<String>,
    pub interface: Option<String>,
    pub next_hop: Option<IpAddr>,
    pub next_device: Option<String>,
    pub evidence: EvidenceId,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub outcome: Outcome,
    pub device: String,
    pub vrf: String,
    pub summary: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// At the device that has the address.
    Arrives,
    /// On the destination's subnet.
    Attached,
    LeavesInventory,
    NoRoute,
    Discarded,
    Loop,
    /// It could not be followed further.
    Unknown,
}

/// A node, and one of its VRFs.
type Table = (String, String);

struct Tracer<'a, 'b> {
    owners: Owners<'a, 'b>,
    shown: Vec<Observation>,
}

pub(super) async fn paths(scene: &mut Scene<'_>, source: &str, target: &str, vrf: Option<&str>) -> (Told, Paths) {
    let (mut tracer, mut paths) = (Tracer { owners: Owners::new(scene), shown: Vec::new() }, Paths::default());
    let problem = tracer.both_ways(source, target, vrf, &mut paths).await.err();
    let told = |name: &str, way: &Option<Direction>| Some(format!("{name}: {}", way.as_ref()?.sentences()));
    let mut sentences =
        Vec::from_iter([told("There", &paths.forward), told("Back", &paths.reverse), problem].into_iter().flatten());
    let ends = || paths.forward.iter().chain(&paths.reverse).flat_map(|way| &way.ends);
    let is_whole =
        paths.reverse.is_some() && ends().all(|end| matches!(end.outcome, Outcome::Arrives | Outcome::Attached));
    if !is_whole && !tracer.owners.silent.is_empty() {
        sentences.push(format!("Could not read the addresses of {}.", some_of(&tracer.owners.silent)));
    }
    if is_whole {
        sentences.push("Only routes were read: a rule or a filter may still drop it.".to_owned());
    }
    let is_answer = paths.forward.is_some() && ends().all(|end| end.outcome != Outcome::Unknown);
    paths.summary = sentences.join(" ");
    (Told { text: paths.summary.clone(), is_answer, observations: tracer.shown }, paths)
}

impl Direction {
    fn sentences(&self) -> String {
        let level = |hop: usize| distinct(self.hops.iter().filter(|it| it.hop == hop).map(|it| it.device.as_str()));
        let levels: Vec<String> =
            distinct(self.hops.iter().map(|it| it.hop)).into_iter().map(|it| level(it).join(" or ")).collect();
        let through = (!levels.is_empty()).then(|| format!("through {}.", levels.join(", then ")));
        Vec::from_iter(through.into_iter().chain(self.ends.iter().map(|end| end.summary.clone()))).join(" ")
    }

    fn end(&mut self, outcome: Outcome, (device, vrf): &Table, summary: String) {
        let ending = Ending { outcome, device: device.clone(), vrf: vrf.clone(), summary };
        if !self.ends.contains(&ending) {
            self.ends.push(ending);
        }
    }
}

impl Tracer<'_, '_> {
    async fn both_ways(
        &mut self,
        source: &str,
        target: &str,
        vrf: Option<&str>,
        paths: &mut Paths,
    ) -> Result<(), String> {
        let (starts, source_address) = self.place(source, vrf).await?;
        let (homes, destination) = match target.parse() {
            Ok(address) => (Vec::new(), address),
            Err(_) => self.place(target, vrf).await?,
        };
        let forward = paths.forward.insert(self.trace(&starts, destination).await);
        let arrived = forward.ends.iter().filter(|end| matches!(end.outcome, Outcome::Arrives | Outcome::Attached));
        let mut homes = distinct(arrived.map(|end| (end.device.clone(), end.vrf.clone())).chain(homes));
        // A device sends from the address of the interface that the traffic leaves by.
        let mut back_to = source_address;
        if let Some(first) = forward.hops.first().filter(|_| source.parse::<IpAddr>().is_err()) {
            let leaves_by = |own: &Address| {
                let address = own.address.addr();
                own.vrf == first.vrf
                    && address.is_ipv4() == destination.is_ipv4()
                    && !is_link_local(address)
                    && first.interface.iter().any(|it| same_port(it, &own.interface))
            };
            let addresses = self.owners.addresses(&first.device).await;
            back_to = addresses.into_iter().find(leaves_by).map_or(back_to, |own| own.address.addr());
        }
        if homes.is_empty() {
            homes = self.place(target, vrf).await.map_err(|why| format!("The way back is not known. {why}"))?.0;
        }
        paths.reverse = Some(self.trace(&homes, back_to).await);
        Ok(())
    }

    /// The tables that an end's traffic starts in, and its address.
    async fn place(&mut self, end: &str, vrf: Option<&str>) -> Result<(Vec<Table>, IpAddr), String> {
        let Ok(address) = end.parse::<IpAddr>() else {
            let inventory = self.owners.scene.bench.inventory();
            let node = inventory.get(end).or_else(|| inventory.rows_of(end).next()).map_or(end, |row| row.node());
            let mut addresses = self.owners.addresses(node).await;
            addresses.retain(|own| !is_link_local(own.address.addr()));
            let mut vrf = vrf.unwrap_or(DEFAULT_VRF);
            if addresses.iter().all(|own| own.vrf != vrf) && self.owners.is_cabled_into(node, vrf).await {
                vrf = DEFAULT_VRF;
            }
            let best = addresses.iter().filter(|own| own.vrf == vrf).min_by_key(|own| {
                (own.address.addr().is_ipv6(), own.address.prefix_len() < own.address.max_prefix_len())
            });
            let best = best.ok_or_else(|| format!("No address of {node}{} is known.", inside(vrf)))?;
            return Ok((vec![(node.to_owned(), vrf.to_owned())], best.address.addr()));
        };
        let homes = self.owners.homes(address, vrf).await;
        let tables = distinct(homes.iter().map(|home| (home.node.clone(), home.own.vrf.clone())));
        let is_owned = homes.iter().any(|home| home.own.address.addr() == address);
        if tables.is_empty() {
            let inside = inside(vrf.unwrap_or(DEFAULT_VRF));
            Err(format!("No device that answered has {address} or its subnet{inside}."))
        } else if (is_owned && tables.len() > 1) || tables.iter().any(|(_, vrf)| *vrf != tables[0].1) {
            let places: Vec<String> = tables.iter().map(|(node, vrf)| format!("{node}{}", inside(vrf))).collect();
            Err(format!("{address} is on {}; name the VRF or the device.", some_of(&places)))
        } else {
            Ok((tables, address))
        }
    }

    async fn trace(&mut self, starts: &[Table], destination: IpAddr) -> Direction {
        let mut way = Direction { destination, hops: Vec::new(), ends: Vec::new() };
        let mut queue: VecDeque<(Table, usize)> = starts.iter().map(|table| (table.clone(), 1)).collect();
        let (mut seen, mut steps) = (BTreeSet::from_iter(starts.iter().cloned()), Vec::new());
        while let Some((table, number)) = queue.pop_front() {
            let (node, vrf) = &table;
            let addresses = self.owners.addresses(node).await;
            if let Some(own) = addresses.iter().find(|own| own.vrf == *vrf && own.address.addr() == destination) {
                way.end(Outcome::Arrives, &table, format!("It arrives at {node} {}.", own.interface));
            } else if number > self.owners.scene.settings.max_hops {
                way.end(Outcome::Unknown, &table, format!("It was followed no further than {node}."));
            } else {
                for next in self.step(&table, number, &addresses, &mut way).await {
                    steps.push((table.clone(), next.clone()));
                    if seen.insert(next.clone()) {
                        queue.push_back((next, number + 1));
                    }
                }
            }
        }
        // What remains when every step towards an end is taken away goes round in a circle.
        while let Some(last) = steps.iter().position(|(_, to)| steps.iter().all(|(from, _)| from != to)) {
            steps.remove(last);
        }
        if let Some((_, table)) = steps.last() {
            way.end(Outcome::Loop, table, format!("It comes back to {}, in a loop.", table.0));
        }
        way
    }

    /// Adds a device's hops, and returns the tables that they lead to.
    async fn step(&mut self, table: &Table, number: usize, addresses: &[Address], way: &mut Direction) -> Vec<Table> {
        let ((node, vrf), destination) = (table, way.destination);
        let (reading, place) = (self.routes(table, destination).await, format!("{node}{}", inside(vrf)));
        let routes = best_routes(&reading, destination);
        if routes.is_empty() && reading.is_complete() {
            let summary = format!("{place} has no route to {destination}.");
            self.shown.extend(reading.lacks(destination, summary.clone()));
            way.end(Outcome::NoRoute, table, summary);
        } else if routes.is_empty() {
            way.end(
                Outcome::Unknown,
                table,
                format!("The routes of {place} could not be read: {}.", shortfall(&reading)),
            );
        }
        let mut onward = Vec::new();
        for route in routes {
            let prefix = route.word("prefix");
            if route.flag("discard") {
                self.shown.extend(route.shows(&["discard", "interface"], format!("{place} discards {prefix}.")));
                way.end(Outcome::Discarded, table, format!("{place} discards {prefix}."));
                continue;
            }
            let target = gateway(&route).map_or_else(|| route.word("interface"), |it| it.to_string());
            self.shown.extend(route.shows(&["next_hop", "interface"], format!("{place} sends {prefix} to {target}.")));
            for (next_hop, interface) in self.exits(table, &route, addresses).await {
                let next = self.next_table(table, next_hop, interface.as_deref(), addresses, way).await;
                let hop = Hop {
                    hop: number,
                    device: node.clone(),
                    vrf: vrf.clone(),
                    prefix: prefix.clone(),
                    protocol: route.text("protocol").map(str::to_owned),
                    interface,
                    next_hop,
                    next_device: next.as_ref().map(|(node, _)| node.clone()),
                    evidence: route.evidence(),
                };
                if !way.hops.contains(&hop) {
                    way.hops.push(hop);
                }
                onward.extend(next);
            }
        }
        onward
    }

    async fn routes(&mut self, (node, vrf): &Table, address: IpAddr) -> Reading {
        let all = in_vrf(Operation::new("routes"), vrf);
        let forms = [all.clone().with("address", address.to_string()), all];
        within(&self.owners.scene.read_widening(node, &forms, &format!("to follow the path to {address}")).await, vrf)
    }

    /// The next hops and interfaces that a route comes down to. A VRF's far next hop is left as it is.
    async fn exits(&mut self, table: &Table, route: &Fact, own: &[Address]) -> Vec<(Option<IpAddr>, Option<String>)> {
        let (mut exits, mut pending) = (Vec::new(), vec![(route.clone(), 0)]);
        while let Some((route, depth)) = pending.pop() {
            let next = gateway(&route);
            let attached =
                own.iter().find(|own| own.vrf == table.1 && next.is_some_and(|it| own.address.contains(&it)));
            let interface = route.text("interface").map(str::to_owned).or(attached.map(|own| own.interface.clone()));
            let mut under = Vec::new();
            if let Some(next) = next.filter(|_| interface.is_none() && depth < RECURSIONS && table.1 == DEFAULT_VRF) {
                under = best_routes(&self.routes(table, next).await, next);
                under.retain(|route| gateway(route).is_some());
            }
            exits.extend(under.is_empty().then_some((next, interface)));
            pending.extend(under.into_iter().rev().map(|route| (route, depth + 1)));
        }
        distinct(exits)
    }

    /// Where a packet is routed next. If nowhere, the branch gets its ending.
    async fn next_table(
        &mut self,
        table: &Table,
        next_hop: Option<IpAddr>,
        interface: Option<&str>,
        own: &[Address],
        way: &mut Direction,
    ) -> Option<Table> {
        let (node, vrf) = table;
        let next_hop = next_hop.filter(|next| !own.iter().any(|own| own.vrf == *vrf && own.address.addr() == *next));
        let address = next_hop.unwrap_or(way.destination);
        let mut owners: Vec<Owned> = self.owners.of(address).await;
        owners.retain(|owner| owner.node != *node);
        if distinct(owners.iter().map(|owner| (&owner.node, &owner.own.vrf))).len() != 1 && interface.is_some() {
            let across = self.owners.across(node, interface).await;
            for (far, _) in &across {
                self.owners.addresses(far).await;
            }
            owners = self.owners.of(address).await;
            let is_across = |owner: &Owned| {
                let on_port = |port: &Option<String>| port.iter().all(|port| same_port(port, &owner.own.interface));
                across.iter().any(|(far, port)| *far == owner.node && on_port(port))
            };
            let is_cabled = owners.iter().any(is_across);
            owners.retain(|owner| {
                owner.node != *node && if is_cabled { is_across(owner) } else { owner.own.vrf == *vrf }
            });
        }
        let tables = distinct(owners.into_iter().map(|owner| (owner.node, owner.own.vrf)));
        let by = interface.map(|it| format!(" {it}")).unwrap_or_default();
        let (outcome, summary) = match (&tables[..], next_hop) {
            ([(far, far_vrf)], _) => {
                let is_on_link = own.iter().any(|own| own.vrf == *vrf && own.address.contains(&address));
                if vrf == DEFAULT_VRF || is_on_link || far_vrf != DEFAULT_VRF {
                    return Some((far.clone(), far_vrf.clone()));
                }
                if self.owners.addresses(far).await.iter().any(|own| own.vrf == *vrf) {
                    let summary =
                        format!("The path from {node} is taken to go on in the VRF of the same name on {far}.");
                    self.owners.scene.caveat(None, summary, None);
                    return Some((far.clone(), vrf.clone()));
                }
                (Outcome::Unknown, format!("{node} sends it out of VRF {vrf} to {far}, and labels are not followed."))
            }
            (_, None) => (Outcome::Attached, format!("It reaches the subnet of {address} on {node}{by}.")),
            ([], _) if self.owners.silent.is_empty() => {
                (Outcome::LeavesInventory, format!("It leaves the inventory at {node}{by}, for {address}."))
            }
            ([], _) => (Outcome::Unknown, format!("No device that answered has {address}, the next hop of {node}.")),
            _ => (Outcome::Unknown, format!("Several devices have {address}, the next hop of {node}.")),
        };
        way.end(outcome, table, summary);
        None
    }
}

fn gateway(route: &Fact) -> Option<IpAddr> {
    route.address("next_hop").filter(|address| !address.is_unspecified())
}

fn inside(vrf: &str) -> String {
    if vrf == DEFAULT_VRF { String::new() } else { format!(" in VRF {vrf}") }
}
