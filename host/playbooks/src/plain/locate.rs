//! From an address to its MAC, and from switch to switch to the port that the host is on.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::IpAddr;

use linesman_core::text::counted;
use linesman_core::{Claim, EvidenceId, Operation};
use serde::{Deserialize, Serialize};

use super::edge::{Beyond, Edge, Likelihood, beyond, crowd, is_lag, is_own};
use super::reads::{DEFAULT_VRF, batches, by_vrf, in_vrf, is_silent, shortfall};
use linesman_core::text::parse_mac;

use super::{Told, Unasked, some_of};
use crate::Observation;
use crate::journey::fetch;
use crate::map::{Side, find_owner, survey};
use crate::reading::{Fact, Reading};
use crate::scene::{Scene, distinct};
use crate::topology::{Address, Names, address_in, neighbor_in};

/// Without a map, this many devices are asked at first.
const FIRST_BATCH: usize = 16;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Located {
    /// More than one when an address repeats between VRFs, or two edge ports have the MAC.
    pub locations: Vec<Location>,
    /// The MAC that was asked for, or that ARP gave.
    pub mac: Option<String>,
    /// Each port that has the MAC, in the order followed.
    pub trail: Vec<Sighting>,
    pub unasked: Vec<Unasked>,
    pub summary: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Location {
    #[serde(flatten)]
    pub port: Sighting,
    /// A phone, an access point or the like on that port.
    pub neighbor: Option<String>,
    /// Whether the MAC is the device's own.
    pub own: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub device: String,
    /// As the evidence has it.
    pub interface: String,
    /// As the device's other rows have it.
    #[serde(skip)]
    full_name: String,
    pub vlan: Option<i64>,
    pub mac: String,
    pub evidence: EvidenceId,
}

impl Sighting {
    fn of(fact: &Fact, interface: &str, mac: &str) -> Self {
        let (device, mac, full_name) = (fact.node.clone(), mac.to_owned(), fact.word(interface));
        let (interface, vlan) = (fact.as_written(interface), fact.integer("vlan"));
        Self { device, interface, full_name, vlan, mac, evidence: fact.evidence() }
    }

    fn side(&self) -> Side {
        Side { node: self.device.clone(), interface: self.full_name.clone() }
    }
}

impl Location {
    fn sentence(&self) -> String {
        let Sighting { mac, device, interface, .. } = &self.port;
        let vlan = self.port.vlan.map(|vlan| format!(", VLAN {vlan}")).unwrap_or_default();
        let beside = self.neighbor.as_ref().map(|name| format!(" The port's neighbour is {name}.")).unwrap_or_default();
        match self.own {
            true => format!("{mac} belongs to {device} itself ({interface})."),
            false => format!("{mac} is on {device} {interface}{vlan}.{beside}"),
        }
    }
}

struct Search<'a, 'b> {
    scene: &'a mut Scene<'b>,
    names: Names,
    shown: Vec<Observation>,
    trail: Vec<Sighting>,
    unasked: BTreeMap<String, String>,
    /// The whole tables that lack what is sought.
    lacking: Vec<EvidenceId>,
    /// Sentences about ports beyond which the MAC could not be followed.
    dead_ends: Vec<String>,
}

/// The search for one MAC.
#[derive(Default)]
struct Hunt {
    mac: String,
    asked: BTreeSet<String>,
    /// The switches whose tables have the MAC.
    holders: BTreeSet<String>,
    ports: VecDeque<Sighting>,
    tunnels: VecDeque<(Sighting, IpAddr)>,
    edges: Vec<(Sighting, Edge)>,
    own: Option<Sighting>,
}

pub(super) async fn locate(scene: &mut Scene<'_>, target: &str, vrf: Option<&str>) -> (Told, Located) {
    let mapped = scene.bench.topology().map_or(&[][..], |topology| &topology.devices);
    let names = Names::new(scene.bench.inventory(), mapped);
    let (shown, trail, lacking, dead_ends) = Default::default();
    let mut search = Search { scene, names, shown, trail, unasked: BTreeMap::new(), lacking, dead_ends };
    let (mut sentences, mut locations) = (Vec::new(), Vec::new());
    let mut macs: Vec<(String, Option<Fact>)> = Vec::new();
    match target.parse::<IpAddr>() {
        Ok(address) => {
            for (vrf, entry) in search.resolve(address, vrf).await {
                let (mac, node) = (entry.word("mac"), entry.node.clone());
                if !macs.iter().any(|(known, _)| *known == mac) {
                    let inside = if vrf == DEFAULT_VRF { String::new() } else { format!(" in VRF {vrf}") };
                    sentences.push(format!("{address}{inside} has the MAC {mac}."));
                    search.shown.extend(entry.shows(&["mac"], format!("{node} has {address}{inside} at {mac}.")));
                    macs.push((mac, Some(entry)));
                }
            }
        }
        Err(_) => macs.extend(parse_mac(target).map(|mac| (mac, None))),
    }
    for (mac, entry) in &macs {
        locations.extend(search.find(mac, entry.as_ref()).await);
    }
    sentences.extend(locations.iter().map(Location::sentence));

    let Search { scene, mut shown, trail, unasked, lacking, dead_ends, .. } = search;
    let (mac, silent) = (macs.first().map(|(mac, _)| mac.clone()), Vec::from_iter(unasked.keys().cloned()));
    if locations.is_empty() {
        let (sought, table) = mac.as_deref().map_or((target, "ARP"), |mac| (mac, "MAC"));
        if trail.is_empty() {
            let statement = format!("{sought} is in none of {}.", counted(lacking.len(), &format!("{table} table")));
            sentences.push(format!("Not found: {statement}"));
            let claim = Claim::Absent { evidence: lacking.clone(), subject: sought.to_owned() };
            shown.extend((!lacking.is_empty()).then_some(Observation { statement, claim }));
        } else {
            sentences.push(format!("Not found: no port that has {sought} is known to be an edge port."));
            sentences.extend(dead_ends.into_iter().rev().take(3));
        }
        sentences.extend((!silent.is_empty()).then(|| format!("Could not ask {}.", some_of(&silent))));
    } else if !silent.is_empty() {
        scene.caveat(None, format!("Could not ask {}.", some_of(&silent)), None);
    }
    let is_answer = !locations.is_empty() || (trail.is_empty() && silent.is_empty() && !lacking.is_empty());
    let unasked = unasked.into_iter().map(|(device, why)| Unasked { device, why }).collect();
    let text = sentences.join(" ");
    let located = Located { locations, mac, trail, unasked, summary: text.clone() };
    (Told { text, is_answer, observations: shown, table: None }, located)
}

impl Search<'_, '_> {
    /// Every node: `first`, and then the map's from its core outward.
    fn order(&self, first: &[String]) -> Vec<String> {
        let mut nodes = self.scene.all_nodes();
        let mapped = self.scene.bench.topology().map(|topology| topology.core_first()).unwrap_or_default();
        let ranked = first.iter().map(String::as_str).chain(mapped.iter().map(|device| device.name.as_str()));
        let mut ranks = BTreeMap::new();
        ranked.enumerate().for_each(|(rank, name)| _ = ranks.entry(name).or_insert(rank));
        nodes.sort_by_key(|node| ranks.get(node.as_str()).copied().unwrap_or(usize::MAX));
        nodes
    }

    fn first_batch(&self) -> usize {
        if self.scene.bench.topology().is_some() { 1 } else { FIRST_BATCH }
    }

    /// The ARP entries for an address, with their VRFs, from the first devices that have any.
    async fn resolve(&mut self, address: IpAddr, vrf: Option<&str>) -> Vec<(String, Fact)> {
        let topology = self.scene.bench.topology();
        let nodes = self.order(&topology.map(|topology| topology.attached(address)).unwrap_or_default());
        let mut answering = Vec::new();
        for batch in batches(nodes, self.first_batch()) {
            let mut entries = self.arp(&batch, address, vrf).await;
            answering.extend(batch.iter().filter(|node| !self.unasked.contains_key(*node)).cloned());
            // Some platforms list only the default VRF unless another is named.
            for node in batch.iter().filter(|_| vrf.is_none()) {
                let Some(device) = topology.and_then(|topology| topology.device(node)) else { continue };
                entries.extend(self.arp_in_vrfs(node, &device.addresses, address).await);
            }
            if !entries.is_empty() {
                return entries;
            }
        }
        let mut entries = Vec::new();
        if vrf.is_none() && topology.is_none() {
            for reading in self.scene.read_all(&answering, "addresses", "to find the address's VRF").await {
                let owned: Vec<Address> = by_vrf(&reading).iter().filter_map(|(vrf, it)| address_in(vrf, it)).collect();
                entries.extend(self.arp_in_vrfs(&reading.node, &owned, address).await);
            }
        }
        entries
    }

    /// Asks in each VRF but the default one in which the node is attached to the address.
    async fn arp_in_vrfs(&mut self, node: &str, owned: &[Address], address: IpAddr) -> Vec<(String, Fact)> {
        let attached = owned.iter().filter(|own| own.address.contains(&address) && own.vrf != DEFAULT_VRF);
        let (vrfs, mut entries) = (distinct(attached.map(|own| &own.vrf)), Vec::new());
        for vrf in vrfs {
            entries.extend(self.arp(&[node.to_owned()], address, Some(vrf)).await);
        }
        entries
    }

    async fn arp(&mut self, nodes: &[String], address: IpAddr, vrf: Option<&str>) -> Vec<(String, Fact)> {
        let all = in_vrf(Operation::new("arp"), vrf.unwrap_or(DEFAULT_VRF));
        let one_vrf = Operation::new("arp").with("vrf", vrf.unwrap_or(DEFAULT_VRF));
        let forms = [all.clone().with("address", address.to_string()), all, one_vrf];
        let mut entries = Vec::new();
        for reading in self.scene.read_all_widening(nodes, &forms, &format!("to find the MAC of {address}")).await {
            let mut found = by_vrf(&reading);
            found.retain(|(own, entry)| {
                let is_it = entry.address("address") == Some(address) && entry.text("mac").is_some();
                is_it && !entry.is("state", "incomplete") && vrf.is_none_or(|vrf| vrf == own)
            });
            // A device rejects the name of a VRF that it does not have.
            if found.is_empty() && (vrf.is_none() || reading.has_answer() || is_silent(&reading)) {
                self.account_for(&reading, "arp", &address.to_string()).await;
            }
            entries.extend(found);
        }
        entries
    }

    /// Notes a table in which nothing was found: as proof of absence, or as a device that could not be asked.
    async fn account_for(&mut self, reading: &Reading, table: &str, sought: &str) {
        if reading.is_complete() {
            if let Some(Claim::Absent { evidence, .. }) = reading.lacks(sought, String::new()).map(|it| it.claim) {
                self.lacking.extend(evidence);
            }
        } else if self.scene.offers(&reading.node, table).await {
            self.unasked.entry(reading.node.clone()).or_insert_with(|| shortfall(reading));
        } else if table == "arp" || !self.scene.offers(&reading.node, "bgp").await {
            self.unasked.insert(reading.node.clone(), format!("its platform has no parser for `{table}`"));
        }
    }

    async fn find(&mut self, mac: &str, entry: Option<&Fact>) -> Vec<Location> {
        self.lacking.clear();
        self.unasked.clear();
        let mut hunt = Hunt { mac: mac.to_owned(), ..Hunt::default() };
        let gateway = Vec::from_iter(entry.map(|entry| entry.node.clone()));
        for batch in batches(self.order(&gateway), self.first_batch()) {
            let batch = self.worth_asking(batch, &hunt);
            self.ask(&batch, &mut hunt).await;
            self.follow(&mut hunt).await;
            if hunt.own.is_some() || hunt.edges.iter().any(|(_, edge)| edge.likelihood == Likelihood::Sure) {
                break;
            }
        }
        // The other half of a LAG may be on a second switch.
        for (port, _) in hunt.edges.clone().iter().filter(|(port, _)| is_lag(&port.interface)) {
            let seen =
                self.scene.read(&port.device, "neighbors", "to see whether two switches are a pair").await.facts();
            let named = seen.iter().filter_map(neighbor_in).filter_map(|it| it.node(&self.names).map(str::to_owned));
            let peers = self.scene.offering(&distinct(named), "mlag").await;
            self.ask(&peers[..peers.len().min(FIRST_BATCH)], &mut hunt).await;
            self.follow(&mut hunt).await;
        }
        // A host on a routed port is in no MAC table.
        if let Some(entry) = entry.filter(|entry| hunt.holders.is_empty() && entry.text("interface").is_some())
            && self.owns(&entry.node, &mut hunt).await.is_none()
            && !is_own(&entry.word("interface"))
        {
            hunt.ports.push_back(Sighting::of(entry, "interface", mac));
            self.follow(&mut hunt).await;
            hunt.edges.iter_mut().for_each(|(_, edge)| edge.likelihood = edge.likelihood.max(Likelihood::Possible));
        }
        let mut locations = self.choose(hunt).await;
        // A phone is in two VLANs, and its address says which is meant.
        let interface = entry.map(|entry| entry.word("interface")).unwrap_or_default();
        let vlan = interface.rsplit(|c: char| !c.is_ascii_digit()).next().and_then(|digits| digits.parse().ok());
        locations.sort_by_key(|location| location.port.vlan != vlan);
        let mut ports = BTreeSet::new();
        locations.retain(|location| ports.insert(location.port.side()));
        locations
    }

    /// A switch that the map links to this part of the network would have shown itself as the port's neighbour.
    fn worth_asking(&self, mut nodes: Vec<String>, hunt: &Hunt) -> Vec<String> {
        let likely = hunt.edges.iter().find(|(_, edge)| edge.likelihood == Likelihood::Likely);
        if let Some((topology, (port, _))) = self.scene.bench.topology().zip(likely) {
            let linked = topology.distances(&[&port.device]);
            nodes.retain(|node| !linked.contains_key(node));
        }
        nodes
    }

    async fn ask(&mut self, nodes: &[String], hunt: &mut Hunt) {
        let nodes: Vec<String> = nodes.iter().filter(|node| hunt.asked.insert((*node).clone())).cloned().collect();
        let mac = hunt.mac.clone();
        let forms = [Operation::new("mac").with("mac", mac.as_str()), Operation::new("mac")];
        for reading in self.scene.read_all_widening(&nodes, &forms, &format!("to find {mac}")).await {
            let mut entries = Vec::from_iter(reading.facts().into_iter().map(|entry| (entry.word("interface"), entry)));
            if entries.iter().any(|(_, row)| row.kind == "port_number") {
                let stations =
                    fetch(self.scene, &format!("to find {mac}"), |it| it.tables.stations(&reading.node)).await;
                entries = stations.into_iter().map(|it| (it.interface, it.fact)).collect();
            }
            entries.retain(|(port, entry)| entry.is("mac", &mac) && !["", "Drop"].contains(&port.as_str()));
            // Some tables list a remote MAC twice, and only once with its VTEP.
            let tunnels =
                Vec::from_iter(entries.iter().filter(|(_, it)| it.text("vtep").is_some()).map(|it| it.0.clone()));
            entries.retain(|(port, entry)| entry.text("vtep").is_some() || !tunnels.contains(port));
            if entries.is_empty() {
                self.account_for(&reading, "mac", &mac).await;
            }
            for (name, entry) in entries {
                let mut port = Sighting { vlan: self.vlan_of(&entry).await, ..Sighting::of(&entry, "interface", &mac) };
                if port.full_name.is_empty() {
                    (port.interface, port.full_name) = (name.clone(), name);
                }
                self.shown.extend(
                    entry.shows(
                        &["interface", "port_number"],
                        format!("{} has {mac} on {}.", port.device, port.interface),
                    ),
                );
                hunt.holders.insert(port.device.clone());
                if entry.flag("local") || is_own(&port.interface) {
                    hunt.own.get_or_insert(port);
                } else if let Some(vtep) = entry.address("vtep") {
                    self.shown
                        .extend(entry.shows(&["vtep"], format!("{} has {mac} behind the VTEP {vtep}.", port.device)));
                    hunt.tunnels.push_back((port, vtep));
                } else {
                    hunt.ports.push_back(port);
                }
            }
        }
    }

    /// Some tables give only the VLAN's name.
    async fn vlan_of(&mut self, entry: &Fact) -> Option<i64> {
        let (None, Some(name)) = (entry.integer("vlan"), entry.text("vlan_name")) else { return entry.integer("vlan") };
        self.scene.read(&entry.node, "vlans", "to find a VLAN's number").await.find("name", name)?.integer("vlan")
    }

    async fn follow(&mut self, hunt: &mut Hunt) {
        loop {
            if let Some((port, vtep)) = hunt.tunnels.pop_front() {
                self.cross_tunnel(port, vtep, hunt).await;
                continue;
            }
            let Some(port) = hunt.ports.pop_front() else { return };
            let side = port.side();
            self.trail.push(port.clone());
            match beyond(self.scene, &side, &self.names, &mut self.shown).await {
                Beyond::Edge(edge) => hunt.edges.push((port, edge)),
                Beyond::Network(what) => self.dead_ends.push(format!("{side} has it, and leads to {what}.")),
                Beyond::Nodes(nodes) => {
                    self.ask(&nodes, hunt).await;
                    if !nodes.iter().any(|node| hunt.holders.contains(node)) {
                        self.arrive(port, &nodes, hunt).await;
                    }
                }
            }
        }
    }

    /// Asks the switches that have the VTEP's address: two, if they act as one.
    async fn cross_tunnel(&mut self, port: Sighting, vtep: IpAddr, hunt: &mut Hunt) {
        let map = self.scene.bench.topology();
        let mut nodes = map.map(|map| map.owners(vtep)).unwrap_or_default();
        if nodes.is_empty() {
            survey(self.scene, std::slice::from_ref(&port.device)).await;
            find_owner(self.scene, vtep, &port.device, None).await;
            nodes = distinct(self.scene.map.owners(vtep).iter().map(|it| it.node.clone()));
        }
        self.ask(&nodes, hunt).await;
        if !nodes.iter().any(|node| hunt.holders.contains(node)) {
            let which = if nodes.is_empty() { "no device of the inventory has" } else { "does not have it" };
            self.dead_ends.push(format!("{} has it behind the VTEP {vtep}, which {which}.", port.device));
        }
        self.trail.push(port);
    }

    /// The port leads to devices of the inventory that have not learned the MAC. It may be their own.
    async fn arrive(&mut self, port: Sighting, nodes: &[String], hunt: &mut Hunt) {
        for node in nodes {
            if self.owns(node, hunt).await.is_some() {
                let table = self.scene.read(node, "mac", "to see whether it is a switch").await;
                if table.facts().iter().all(|entry| entry.flag("local")) {
                    hunt.own = None;
                    hunt.edges.push((port, Edge { likelihood: Likelihood::Sure, neighbor: Some(node.clone()) }));
                }
                return;
            }
        }
        let is_silent = nodes.iter().any(|node| self.unasked.contains_key(node));
        let why = if is_silent { "could not be asked" } else { "does not have it" };
        self.dead_ends.push(format!("{} has it, and leads to {}, which {why}.", port.side(), some_of(nodes)));
    }

    async fn owns(&mut self, node: &str, hunt: &mut Hunt) -> Option<()> {
        let interfaces = self.scene.read(node, "interfaces", "to see whether the MAC is its own").await;
        let (_, interface) = by_vrf(&interfaces).into_iter().find(|(_, it)| it.is("mac", &hunt.mac))?;
        let own = Sighting::of(&interface, "name", &hunt.mac);
        self.shown.extend(interface.shows(&["mac"], format!("{} has the MAC {}.", own.side(), own.mac)));
        hunt.own = Some(own);
        Some(())
    }

    /// Two switches that are cabled to each other offer a host one LAG, under one name.
    async fn is_one_lag(&mut self, ports: &[Side]) -> bool {
        let [one, other] = ports else { return false };
        let neighbors = self.scene.read(&one.node, "neighbors", "to see whether two switches are a pair").await.facts();
        is_lag(&one.interface)
            && one.interface == other.interface
            && neighbors.iter().filter_map(neighbor_in).any(|seen| seen.node(&self.names) == Some(&other.node))
    }

    async fn choose(&mut self, hunt: Hunt) -> Vec<Location> {
        let Hunt { mut edges, own, .. } = hunt;
        let best = edges.iter().map(|(_, edge)| edge.likelihood).min();
        if let Some(port) = own.filter(|_| best != Some(Likelihood::Sure)) {
            return vec![Location { port, neighbor: None, own: true }];
        }
        edges.retain(|(_, edge)| Some(edge.likelihood) == best);
        let ports = distinct(edges.iter().map(|(port, _)| port.side()));
        if ports.len() > 1 && best > Some(Likelihood::Sure) {
            // An uplink that shows no neighbour has learned more MACs than the host's own port.
            let mut crowds = BTreeMap::new();
            for port in &ports {
                crowds.insert(port.clone(), crowd(self.scene, port).await);
            }
            edges.retain(|(port, _)| crowds.get(&port.side()) == crowds.values().min());
        }
        let ports = distinct(edges.iter().map(|(port, _)| port.side().to_string()));
        if best >= Some(Likelihood::Possible) && !self.is_one_lag(&distinct(edges.iter().map(|it| it.0.side()))).await {
            if ports.len() > 1 || !self.unasked.is_empty() {
                self.dead_ends.push(format!("It is on {}, where an uplink cannot be ruled out.", some_of(&ports)));
                return Vec::new();
            }
            let why = format!("{} is taken as the edge only because no other device has a likelier port.", ports[0]);
            self.scene.caveat(None, why, None);
        }
        edges.into_iter().map(|(port, edge)| Location { port, neighbor: edge.neighbor, own: false }).collect()
    }
}
