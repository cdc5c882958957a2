//! Whether all of a VRF's BGP sessions would go with an interface or a route.

use std::collections::BTreeSet;

use ipnet::IpNet;
use linesman_core::{Device, Operation, Row};

use super::bgp::is_established;
use super::management::{leaving_by, ways};
use super::{is_on, prefix_of, subnet_of, vrf_of, word};
use crate::survey::{Obstacle, Survey};

#[derive(Clone, Copy)]
pub(super) enum Support<'a> {
    Interface(&'a str),
    /// The only static route for a prefix, in a VRF.
    Route(IpNet, &'a str),
}

/// A VRF in which every session that is up needs it.
pub(super) async fn vrf_resting_on(
    survey: &mut Survey,
    device: &Device,
    support: Support<'_>,
) -> Result<Option<String>, Obstacle> {
    let mut peers = survey.rows_if_any(device, &Operation::new("bgp")).await?;
    peers.retain(is_established);
    if peers.is_empty() {
        return Ok(None);
    }
    let addresses = survey.rows(device, &Operation::new("addresses")).await?;
    'vrfs: for vrf in peers.iter().map(vrf_of).collect::<BTreeSet<_>>() {
        for peer in peers.iter().filter(|peer| vrf_of(peer) == vrf) {
            if !needs(survey, device, peer, &addresses, support).await? {
                continue 'vrfs;
            }
        }
        return Ok(Some(vrf.to_owned()));
    }
    Ok(None)
}

async fn needs(
    survey: &mut Survey,
    device: &Device,
    peer: &Row,
    addresses: &[Row],
    support: Support<'_>,
) -> Result<bool, Obstacle> {
    let is_it = |name: &str| matches!(support, Support::Interface(interface) if is_on(name, interface));
    let Some(neighbor) = prefix_of(&word(peer, "neighbor")) else { return Ok(is_it(&word(peer, "neighbor"))) };
    let is_attached =
        |row: &&Row| vrf_of(row) == vrf_of(peer) && subnet_of(row).is_some_and(|it| it.contains(&neighbor));
    if addresses.iter().any(|row| is_attached(&row)) {
        return Ok(addresses.iter().filter(is_attached).any(|row| is_it(&word(row, "interface"))));
    }
    if matches!(support, Support::Route(prefix, vrf) if vrf != vrf_of(peer) || !prefix.contains(&neighbor)) {
        return Ok(false);
    }
    for way in ways(survey, device, &[neighbor], Some(vrf_of(peer))).await? {
        let (route, protocol) = (&way.route, word(&way.route, "protocol"));
        let is_lost = match support {
            Support::Route(prefix, _) => {
                matches!(protocol.as_str(), "static" | "kernel") && prefix_of(&word(route, "prefix")) == Some(prefix)
            }
            Support::Interface(_) => {
                let hop = prefix_of(&word(route, "next_hop")).unwrap_or(neighbor).addr();
                is_it(&leaving_by(route, hop, addresses)?)
            }
        };
        // An IGP with a neighbour elsewhere may find another way.
        let neighbors = match protocol.as_str() {
            "ospf" | "isis" if is_lost => survey.rows(device, &Operation::new(&protocol)).await?,
            _ => Vec::new(),
        };
        let is_up = |row: &&Row| ["full", "up"].contains(&word(row, "state").to_lowercase().as_str());
        if !is_lost || neighbors.iter().filter(is_up).any(|row| !is_it(&word(row, "interface"))) {
            return Ok(false);
        }
    }
    Ok(true)
}
