//! Links that no discovery protocol shows, from shared subnets and from peerings.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;
use linesman_core::Inventory;

use super::{Address, Cable, CableEnd, Inference, MappedDevice};
use crate::map::is_link_local;

/// A subnet with more devices is a switched one, which lines between them would misdraw.
const MOST_MEMBERS: usize = 8;

pub(super) fn links(inventory: &Inventory, devices: &[MappedDevice], cables: &[Cable]) -> Vec<Cable> {
    let end = |device: &MappedDevice, interface: Option<&String>| CableEnd {
        device: device.name.clone(),
        interface: interface.cloned(),
        lag: None,
    };
    let mut subnets = BTreeMap::<IpNet, Vec<(&MappedDevice, &Address)>>::new();
    for device in devices {
        let is_shared = |own: &&Address| {
            own.address.prefix_len() < own.address.max_prefix_len() && !is_link_local(own.address.addr())
        };
        device
            .addresses
            .iter()
            .filter(is_shared)
            .for_each(|own| subnets.entry(own.address.trunc()).or_default().push((device, own)));
    }
    let mut found = Vec::new();
    for members in subnets.values().filter(|members| members.len() <= MOST_MEMBERS) {
        let is_dialled = |(device, own): &&(&MappedDevice, &Address)| {
            device.addresses.len() > 1
                && inventory.rows_of(&device.name).any(|row| row.host.parse::<IpAddr>() == Ok(own.address.addr()))
        };
        let is_management = members.len() > 2 && members.iter().all(|it| is_dialled(&it));
        let repeats =
            members.iter().any(|(_, own)| members.iter().filter(|(_, it)| it.address == own.address).count() > 1)
                && members.iter().any(|(_, own)| own.vrf != "default");
        for (at, (near, own)) in members.iter().enumerate().filter(|_| !is_management && !repeats) {
            let is_joined = |far: &MappedDevice| members.len() == 2 || near.subnets() > 1 || far.subnets() > 1;
            for (far, other) in members[at + 1..].iter().filter(|(far, _)| far.name != near.name && is_joined(far)) {
                let (a, b) = (end(near, Some(&own.interface)), end(far, Some(&other.interface)));
                let cable = Cable {
                    a,
                    b,
                    evidence: vec![own.evidence, other.evidence],
                    inferred_from: Some(Inference::Subnet),
                };
                // Devices that both list their neighbours have said all there is.
                found.extend((near.neighbors.is_empty() || far.neighbors.is_empty()).then_some(cable));
            }
        }
    }
    for near in devices {
        for peering in near.peerings.iter().filter(|it| it.interface.is_some()) {
            let Some(far) = devices.iter().find(|it| Some(&it.name) == peering.device.as_ref()) else { continue };
            let back = Vec::from_iter(
                far.peerings
                    .iter()
                    .filter(|it| it.device.as_ref() == Some(&near.name) && it.protocol == peering.protocol),
            );
            // Of parallel links, nothing says which port faces which.
            let port = if let [only] = back[..] { only.interface.as_ref() } else { None };
            let (a, b) = (end(near, peering.interface.as_ref()), end(far, port));
            if (near.name < far.name || back.is_empty()) && !found.iter().any(|it| has_end(it, &a)) {
                found.push(Cable { a, b, evidence: vec![peering.evidence], inferred_from: Some(Inference::Peering) });
            }
        }
    }
    let mut links = Vec::<Cable>::new();
    for link in found {
        let is_cabled = cables.iter().any(|cable| has_end(cable, &link.a) || has_end(cable, &link.b));
        if !is_cabled && !links.iter().any(|known| has_end(known, &link.a) && has_end(known, &link.b)) {
            links.push(link);
        }
    }
    links
}

fn has_end(cable: &Cable, end: &CableEnd) -> bool {
    [&cable.a, &cable.b]
        .iter()
        .any(|own| own.device == end.device && end.interface.as_ref().is_some_and(|port| own.is_at(port)))
}
