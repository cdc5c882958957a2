//! Splitting a prefix and a range of ports into classes that the devices on the way cannot tell apart.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::ops::RangeInclusive;

use ipnet::IpNet;
use linesman_core::Operation;

use crate::journey::Journey;
use crate::model::Kind;
use crate::plain::reads::in_vrf;
use crate::scene::{Ask, Scene, distinct};
use crate::tables::{Field, Span, Test, family};

type Numbers = RangeInclusive<u128>;

/// Packets that are taken to share one fate until a rule or a route shows otherwise.
#[derive(Debug, Clone)]
pub(super) struct Class {
    pub from: Numbers,
    pub to: Numbers,
    pub kind: Kind,
    pub ports: Option<Numbers>,
    pub is_ipv6: bool,
}

pub(super) fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

pub(super) fn numbers(net: IpNet) -> Numbers {
    number(net.network())..=number(net.broadcast())
}

impl Class {
    pub fn address(&self, number: u128) -> IpAddr {
        if self.is_ipv6 { Ipv6Addr::from_bits(number).into() } else { Ipv4Addr::from_bits(number as u32).into() }
    }

    /// By the map: each subnet, and each address that is a device's or is no host's.
    pub fn split_by_subnets(&self, scene: &Scene<'_>) -> Option<Vec<Self>> {
        if self.is_one_pair() {
            return None;
        }
        let ports = scene.map.every_port().filter(|port| port.address().is_ipv6() == self.is_ipv6);
        let singles = |net: IpNet| [net.addr(), net.network(), net.broadcast()].map(|it| numbers(it.into()));
        self.split(
            &Vec::from_iter(ports.flat_map(|port| singles(port.net).into_iter().chain([numbers(port.net)]))),
            &[],
        )
    }

    /// By what the nodes of a journey test. The error names a node whose routes could not be read whole.
    pub async fn split_by_tables(&self, scene: &mut Scene<'_>, journey: &Journey) -> Result<Option<Vec<Self>>, String> {
        if self.is_one_pair() && self.ports.as_ref().is_none_or(|ports| ports.start() == ports.end()) {
            return Ok(None);
        }
        let (mut addresses, mut ports) = (Vec::new(), Vec::new());
        let links = journey.links();
        let switches = links.iter().flat_map(|link| scene.map.cables_under(link)).map(|cable| cable.far.node);
        let droppers = journey.branches().filter_map(|(branch, _)| Some(branch.drop()?.node.clone()));
        for node in distinct(journey.nodes().into_iter().chain(switches).chain(droppers)) {
            let mut add = |tests: &[Test]| {
                for (field, span) in tests.iter().flat_map(|test| test.items.iter().map(|span| (test.field, span))) {
                    match (field, span) {
                        (_, Span::Addresses(range)) if range.start().is_ipv6() == self.is_ipv6 => {
                            addresses.push(number(*range.start())..=number(*range.end()));
                        }
                        (Field::SourcePort | Field::DestinationPort, Span::Numbers(range)) => {
                            ports.push((*range.start()).into()..=(*range.end()).into());
                        }
                        _ => {}
                    }
                }
            };
            scene.tables.filters(&node, self.is_ipv6).iter().flat_map(|it| it.rules()).for_each(|it| add(&it.tests));
            scene
                .tables
                .policy_rules(&node, self.is_ipv6)
                .iter()
                .flat_map(|it| it.iter())
                .for_each(|it| add(&it.tests));
            let pinned = scene.tables.neighbors(&node).ok();
            let pinned = pinned
                .iter()
                .flat_map(|it| it.iter())
                .filter(|it| it.is_static && it.address.is_ipv6() == self.is_ipv6);
            addresses.extend(pinned.map(|entry| numbers(entry.address.into())));
        }
        let routing = distinct(journey.steps().map(|step| (step.at.node.clone(), step.at.vrf.clone())));
        for (node, vrf) in routing.into_iter().filter(|_| !self.is_one_pair()) {
            let whole = in_vrf(Operation::new("routes"), &vrf);
            let whole = if self.is_ipv6 { whole.with("family", family(true)) } else { whole };
            let routes = scene.ask(Ask::new(&node, whole), "to see which routes divide the prefix").await;
            if !routes.is_complete() {
                return Err(node);
            }
            let prefixes = routes.rows().into_iter().filter_map(|route| route.prefix("prefix"));
            addresses.extend(prefixes.filter(|it| it.addr().is_ipv6() == self.is_ipv6).map(numbers));
        }
        Ok(self.split(&addresses, &ports))
    }

    fn is_one_pair(&self) -> bool {
        self.from.start() == self.from.end() && self.to.start() == self.to.end()
    }

    /// Along the first of its three ranges that any of these cuts.
    fn split(&self, addresses: &[Numbers], ports: &[Numbers]) -> Option<Vec<Self>> {
        let parts = |range: &Numbers, by: &[Numbers], with: &dyn Fn(Numbers) -> Self| {
            Some(Vec::from_iter(pieces(range, by).into_iter().map(with))).filter(|parts| parts.len() > 1)
        };
        parts(&self.from, addresses, &|from| Self { from, ..self.clone() })
            .or_else(|| parts(&self.to, addresses, &|to| Self { to, ..self.clone() }))
            .or_else(|| parts(self.ports.as_ref()?, ports, &|ports| Self { ports: Some(ports), ..self.clone() }))
    }
}

fn pieces(whole: &Numbers, by: &[Numbers]) -> Vec<Numbers> {
    let edges = by.iter().flat_map(|range| [Some(*range.start()), range.end().checked_add(1)]).flatten();
    let inside = edges.filter(|edge| whole.contains(edge)).chain([*whole.start()]);
    let starts = Vec::from_iter(std::collections::BTreeSet::from_iter(inside));
    let ends = starts.iter().skip(1).map(|next| next - 1).chain([*whole.end()]);
    starts.iter().zip(ends).map(|(start, end)| *start..=end).collect()
}

#[test]
fn pieces_cover_the_whole_and_straddle_no_edge() {
    assert_eq!(pieces(&(10..=20), &[0..=11, 15..=15, 20..=u128::MAX]), [10..=11, 12..=14, 15..=15, 16..=19, 20..=20]);
    assert_eq!(pieces(&(10..=20), &[10..=20, 0..=99]), [10..=20]);
}
