//! Reading one device for the map, and joining what all of them said.

use std::collections::HashMap;
use std::net::IpAddr;

use ipnet::IpNet;
use jiff::Timestamp;
use linesman_core::interface::same_port;
use linesman_core::{Inventory, Operation, Rejection};

use super::{Address, Cable, CableEnd, FORMAT, MappedDevice, Names, Neighbor, Peering, Topology};
use crate::plain::reads::{by_vrf, is_silent, shortfall};
use crate::reading::{Fact, Reading};
use crate::scene::Scene;
use crate::{Bench, Settings};
use linesman_core::symptom::Symptom;

const REASON: &str = "to map the network";

/// Asks one node, a command at a time. What it does not answer now stays as it was `before`.
pub async fn survey(bench: &dyn Bench, node: &str, before: Option<MappedDevice>) -> MappedDevice {
    let settings = Settings::default();
    let mut scene = Scene::new(bench, &settings, Symptom::default());
    let mut device = MappedDevice { name: node.to_owned(), unread: Vec::new(), ..before.unwrap_or_default() };
    let mut is_whole = true;
    for operation in ["neighbors", "interfaces", "addresses", "lag", "facts", "bgp", "ospf"] {
        if operation == "interfaces" && device.neighbors.iter().all(|neighbor| neighbor.remote_index.is_none()) {
            continue;
        }
        let is_needed = matches!(operation, "neighbors" | "addresses");
        let cannot_peer = matches!(operation, "bgp" | "ospf") && device.subnets() == 0 && device.addresses.len() < 2;
        if cannot_peer {
            device.peerings.clear();
            continue;
        }
        if !scene.offers(node, operation).await {
            device
                .unread
                .extend((operation == "addresses").then(|| format!("{operation}: its platform has no parser for it")));
            continue;
        }
        let reading = scene.read_widening(node, &[Operation::new(operation)], REASON).await;
        if is_silent(&reading) {
            device.unread.push(format!("{operation}: {}", shortfall(&reading)));
            is_whole = false;
            break;
        }
        // A device rejects the commands of a feature that it does not run.
        if is_needed && !reading.has_answer() && !(operation == "neighbors" && is_not_run(&reading)) {
            device.unread.push(format!("{operation}: {}", shortfall(&reading)));
            continue;
        }
        take_in(&mut device, operation, &by_vrf(&reading));
    }
    if is_whole {
        device.read_at = Some(Timestamp::now());
    }
    device
}

/// Whether the device does not know the command, or says that the feature is off. A refusal is something else.
fn is_not_run(reading: &Reading) -> bool {
    reading.is_switched_off() || reading.collection.as_ref().is_some_and(|it| it.is_rejected_as(Rejection::NotAccepted))
}

fn take_in(device: &mut MappedDevice, operation: &str, facts: &[(String, Fact)]) {
    match operation {
        "neighbors" => device.neighbors = facts.iter().filter_map(|(_, fact)| neighbor_in(fact)).collect(),
        "addresses" => device.addresses = facts.iter().filter_map(|(vrf, fact)| address_in(vrf, fact)).collect(),
        "interfaces" => {
            let numbered = |(_, fact): &(String, Fact)| Some((fact.integer("index")?.to_string(), text(fact, "name")?));
            device.ports_by_index = facts.iter().filter_map(numbered).collect();
        }
        "facts" => device.hostname = facts.iter().find_map(|(_, fact)| text(fact, "hostname")),
        "lag" => {
            device.lags.clear();
            for (lag, member) in facts.iter().filter_map(|(_, fact)| text(fact, "lag").zip(text(fact, "interface"))) {
                device.lags.entry(lag).or_default().push(member);
            }
        }
        protocol => {
            device.peerings.retain(|peering| peering.protocol != protocol);
            device.peerings.extend(facts.iter().filter_map(|(vrf, fact)| {
                Some(Peering {
                    protocol: protocol.to_owned(),
                    vrf: vrf.clone(),
                    neighbor: text(fact, "neighbor").or_else(|| text(fact, "address"))?,
                    device: None,
                    state: text(fact, "state"),
                    // An unnumbered session is named after its port.
                    interface: text(fact, "interface")
                        .or(text(fact, "neighbor").filter(|it| it.parse::<IpAddr>().is_err())),
                    remote_name: text(fact, "remote_name"),
                    evidence: fact.evidence(),
                })
            }));
        }
    }
}

fn text(fact: &Fact, name: &str) -> Option<String> {
    fact.text(name).map(str::to_owned)
}

pub(crate) fn neighbor_in(fact: &Fact) -> Option<Neighbor> {
    // No platform that routes names its ports by numbers this high, so such a one is an ifIndex.
    let port = text(fact, "remote_interface");
    let index = fact.integer("remote_index").or(port.as_ref().and_then(|it| it.parse().ok()).filter(|it| *it >= 500));
    Some(Neighbor {
        interface: text(fact, "interface")?,
        remote_name: text(fact, "remote_name"),
        remote_interface: port.filter(|port| index.is_none_or(|index| *port != index.to_string())),
        remote_index: index.map(|index| index.to_string()),
        remote_address: fact.address("remote_address"),
        protocol: text(fact, "protocol"),
        evidence: fact.evidence(),
    })
}

pub(crate) fn address_in(vrf: &str, fact: &Fact) -> Option<Address> {
    let bare = fact.address("address").filter(|address| !address.is_loopback())?;
    let address = match fact.integer("length") {
        Some(length) => IpNet::new(bare, length.try_into().ok()?).ok()?,
        None => bare.into(),
    };
    Some(Address { interface: text(fact, "interface")?, vrf: vrf.to_owned(), address, evidence: fact.evidence() })
}

impl Neighbor {
    pub fn node<'a>(&self, names: &'a Names) -> Option<&'a str> {
        names.node(self.remote_name.as_deref(), self.remote_address)
    }

    /// The best that it told of who it is.
    pub fn label(&self) -> String {
        let address = || self.remote_address.map(|address| address.to_string());
        self.remote_name.clone().or_else(address).unwrap_or_else(|| "a neighbour with no name".to_owned())
    }
}

impl Topology {
    pub fn assemble(inventory: &Inventory, mut devices: Vec<MappedDevice>) -> Self {
        let names = Names::new(inventory, &devices);
        name_peers(&mut devices, &names);
        name_ports(&mut devices, &names);
        let by_name: HashMap<&str, &MappedDevice> = devices.iter().map(|it| (it.name.as_str(), it)).collect();
        let end = |device: &str, interface: Option<&String>| {
            let holds = |members: &[String]| members.iter().any(|it| interface.is_some_and(|port| same_port(it, port)));
            let lag = by_name.get(device).and_then(|device| device.lags.iter().find(|(_, members)| holds(members)));
            CableEnd { device: device.to_owned(), interface: interface.cloned(), lag: lag.map(|(lag, _)| lag.clone()) }
        };
        let (mut links, mut unknown_neighbors) = (Vec::<Cable>::new(), Vec::<Cable>::new());
        // What a device said just now comes before what is remembered of a silent one.
        let mut read_first: Vec<&MappedDevice> = devices.iter().collect();
        read_first.sort_by_key(|device| !device.unread.is_empty());
        for device in read_first {
            for neighbor in &device.neighbors {
                let (a, remote) = (end(&device.name, Some(&neighbor.interface)), neighbor.remote_interface.as_ref());
                let (cables, b) = match neighbor.node(&names) {
                    Some(node) => (&mut links, end(node, remote)),
                    None => (&mut unknown_neighbors, end(&neighbor.label(), remote)),
                };
                if !by_name.get(b.device.as_str()).is_some_and(|far| {
                    contradicts(far, device, neighbor, &names) || is_overheard(far, device, neighbor, &names)
                }) {
                    enter(cables, Cable { a, b, evidence: vec![neighbor.evidence], inferred_from: None });
                }
            }
        }
        links.extend(super::inferred::links(inventory, &devices, &links));
        Self { format: FORMAT, discovered_at: Timestamp::now(), devices, links, unknown_neighbors }
    }
}

/// Whether `far` has said, since `near` spoke, that another device is on that port.
fn contradicts(far: &MappedDevice, near: &MappedDevice, seen: &Neighbor, names: &Names) -> bool {
    let is_there = |own: &&Neighbor| seen.remote_interface.as_ref().is_some_and(|port| same_port(port, &own.interface));
    let there: Vec<_> = far.neighbors.iter().filter(is_there).filter_map(|own| own.node(names)).collect();
    far.read_at > near.read_at && !there.is_empty() && !there.contains(&near.name.as_str())
}

/// A port with several neighbours is on a shared segment, and is linked only to those that see it too.
fn is_overheard(far: &MappedDevice, near: &MappedDevice, seen: &Neighbor, names: &Names) -> bool {
    let is_another =
        |other: &Neighbor| other.interface == seen.interface && other.node(names).is_some_and(|it| it != far.name);
    let sees_it = |own: &Neighbor| {
        own.node(names) == Some(&near.name)
            && own.remote_interface.as_ref().is_none_or(|port| same_port(port, &seen.interface))
    };
    far.unread.is_empty()
        && !far.neighbors.is_empty()
        && near.neighbors.iter().any(is_another)
        && !far.neighbors.iter().any(sees_it)
}

/// A cable is listed by both its ends, and by both LLDP and CDP.
fn enter(cables: &mut Vec<Cable>, new: Cable) {
    let is = |one: &CableEnd, other: &CableEnd| {
        one.device == other.device
            && one.interface.as_ref().zip(other.interface.as_ref()).is_some_and(|(one, other)| same_port(one, other))
    };
    let same = |known: &&mut Cable| {
        (is(&known.a, &new.a) && known.b.device == new.b.device)
            || (known.a.device == new.b.device
                && known.b.device == new.a.device
                && (is(&known.b, &new.a) || is(&known.a, &new.b)))
    };
    // Where neither end can name the other's port, the second end lists the first one's cables again.
    let is_mirror = |known: &Cable| {
        (&known.a.device, &known.b.device) == (&new.b.device, &new.a.device)
            && known.b.interface.is_none()
            && new.b.interface.is_none()
    };
    let mirrors = cables.iter().filter(|known| is_mirror(known)).count();
    if mirrors > 1 {
        return;
    }
    match cables.iter_mut().find(|known| same(known) || is_mirror(known)) {
        Some(known) => {
            if known.a.device != new.a.device {
                // A device knows its own port's name best.
                known.b = new.a;
            }
            known.evidence.extend(new.evidence);
            known.evidence.dedup();
        }
        None => cables.push(new),
    }
}

fn name_ports(devices: &mut [MappedDevice], names: &Names) {
    let ports: HashMap<_, _> = devices.iter().map(|it| (it.name.clone(), it.ports_by_index.clone())).collect();
    for neighbor in devices.iter_mut().flat_map(|device| &mut device.neighbors) {
        let named = neighbor.node(names).zip(neighbor.remote_index.as_ref());
        let named = named.and_then(|(node, index)| ports.get(node)?.get(index));
        neighbor.remote_interface = named.cloned().or(neighbor.remote_interface.take());
    }
}

fn name_peers(devices: &mut [MappedDevice], names: &Names) {
    let mut owners: HashMap<IpAddr, Vec<String>> = HashMap::new();
    for device in devices.iter() {
        for own in &device.addresses {
            owners.entry(own.address.addr()).or_default().push(device.name.clone());
        }
    }
    for peering in devices.iter_mut().flat_map(|device| &mut device.peerings) {
        let owners = peering.neighbor.parse().ok().and_then(|address: IpAddr| owners.get(&address));
        peering.device = owners.filter(|all| all.iter().all(|it| *it == all[0])).map(|all| all[0].clone());
        peering.device =
            peering.device.take().or_else(|| Some(names.node(peering.remote_name.as_deref(), None)?.to_owned()));
    }
}
