//! Which device has an address now. The stored map only says whom to ask first.

use std::net::IpAddr;

use super::reads::{DEFAULT_VRF, batches, by_vrf};
use crate::scene::{Scene, distinct};
use crate::topology::{Address, Names, address_in, neighbor_in, same_port};

const BATCH: usize = 32;

/// An address that a device has just said is its own.
#[derive(Debug, Clone)]
pub struct Owned {
    pub node: String,
    pub own: Address,
}

pub struct Owners<'a, 'b> {
    pub scene: &'a mut Scene<'b>,
    names: Names,
    known: Vec<Owned>,
    asked: Vec<String>,
    /// The nodes that did not give their addresses.
    pub silent: Vec<String>,
}

impl<'a, 'b> Owners<'a, 'b> {
    pub fn new(scene: &'a mut Scene<'b>) -> Self {
        let mapped = scene.bench.topology().map_or(&[][..], |topology| &topology.devices);
        let names = Names::new(scene.bench.inventory(), mapped);
        Self { scene, names, known: Vec::new(), asked: Vec::new(), silent: Vec::new() }
    }

    pub async fn addresses(&mut self, node: &str) -> Vec<Address> {
        self.learn(&[node.to_owned()]).await;
        self.known.iter().filter(|it| it.node == node).map(|it| it.own.clone()).collect()
    }

    /// Those that have the address, in any VRF.
    pub async fn of(&mut self, address: IpAddr) -> Vec<Owned> {
        let mut rest = self.scene.all_nodes();
        if let Some(topology) = self.scene.bench.topology() {
            let (owners, attached) = (topology.owners(address), topology.attached(address));
            self.learn(&owners).await;
            if owners.is_empty() {
                let is_unmapped = |node: &str| topology.device(node).is_none_or(|device| device.read_at.is_none());
                // An address that the map has no subnet for may be anywhere.
                rest.retain(|node| attached.is_empty() || attached.contains(node) || is_unmapped(node));
            } else if self.holding(address).is_empty() && !owners.iter().any(|node| self.silent.contains(node)) {
                let summary = format!("{} no longer has {address}, as it did in {}.", owners[0], topology.title());
                self.scene.caveat(None, summary, Some("If that is intended, run `linesman discover`.".to_owned()));
            }
        }
        for batch in batches(rest, BATCH) {
            if !self.holding(address).is_empty() {
                break;
            }
            self.learn(&batch).await;
        }
        self.holding(address)
    }

    /// Those that have the address, or failing them those that are attached to its subnet.
    pub async fn homes(&mut self, address: IpAddr, vrf: Option<&str>) -> Vec<Owned> {
        let mut homes = self.of(address).await;
        if homes.is_empty() {
            homes = self.known.iter().filter(|it| it.own.address.contains(&address)).cloned().collect();
            let longest = homes.iter().map(|it| it.own.address.prefix_len()).max();
            homes.retain(|it| Some(it.own.address.prefix_len()) == longest);
        }
        let wanted = vrf.unwrap_or(DEFAULT_VRF);
        if homes.iter().any(|it| it.own.vrf == wanted) {
            homes.retain(|it| it.own.vrf == wanted);
        } else if vrf.is_some() {
            // A customer's router has no VRF of its own, and is cabled to a port in one.
            let mut inside = Vec::new();
            for home in homes {
                if home.own.vrf == DEFAULT_VRF && self.is_cabled_into(&home.node, wanted).await {
                    inside.push(home);
                }
            }
            homes = inside;
        }
        homes
    }

    /// The nodes that a port is cabled to, with their ports.
    pub async fn across(&mut self, node: &str, interface: Option<&str>) -> Vec<(String, Option<String>)> {
        let facts = self.scene.read(node, "neighbors", "to tell repeated addresses apart").await.facts();
        let seen = facts.iter().filter_map(neighbor_in);
        let here = seen.filter(|it| interface.is_none_or(|interface| same_port(interface, &it.interface)));
        distinct(here.filter_map(|it| Some((it.node(&self.names)?.to_owned(), it.remote_interface))))
    }

    pub async fn is_cabled_into(&mut self, node: &str, vrf: &str) -> bool {
        for (far, port) in self.across(node, None).await {
            let addresses = self.addresses(&far).await;
            if addresses.iter().any(|own| own.vrf == vrf && port.iter().any(|port| same_port(port, &own.interface))) {
                return true;
            }
        }
        false
    }

    fn holding(&self, address: IpAddr) -> Vec<Owned> {
        self.known.iter().filter(|it| it.own.address.addr() == address).cloned().collect()
    }

    async fn learn(&mut self, nodes: &[String]) {
        let is_present = |node: &str| self.scene.bench.inventory().rows_of(node).next().is_some();
        let new: Vec<String> = nodes.iter().filter(|it| !self.asked.contains(it) && is_present(it)).cloned().collect();
        for reading in self.scene.read_all(&new, "addresses", "to learn which device has which address").await {
            let addresses = by_vrf(&reading).into_iter().filter_map(|(vrf, fact)| address_in(&vrf, &fact));
            self.known.extend(addresses.map(|own| Owned { node: reading.node.clone(), own }));
            self.silent.extend((!reading.has_answer()).then_some(reading.node));
        }
        self.asked.extend(new);
    }
}
