//! The typed changes that mend causes. A playbook only names one: the host plans it, and a person decides.

use linesman_core::Operation;
use linesman_core::change::Kind;

use crate::reading::Fact;

pub fn enable_interface(name: &str) -> Operation {
    Kind::InterfaceEnable.operation().with("interface", name)
}

pub fn set_mtu(interface: &str, mtu: i64) -> Operation {
    Kind::InterfaceMtu.operation().with("interface", interface).with("mtu", mtu)
}

pub fn enable_neighbor(peer: &Fact) -> Operation {
    of(peer, Kind::NeighborEnable, &["neighbor", "vrf"])
}

pub fn set_remote_as(peer: &Fact, number: i64) -> Operation {
    of(peer, Kind::NeighborRemoteAs, &["neighbor", "vrf"]).with("remote_as", number)
}

pub fn remove_entry(entry: &Fact) -> Operation {
    of(entry, Kind::PrefixListRemove, &["name", "sequence", "action", "prefix"])
}

/// None for a route that someone put straight into the kernel, which no configuration holds.
pub fn remove_route(route: &Fact) -> Option<Operation> {
    let way = if route.flag("discard") { "discard" } else { "next_hop" };
    route.is("protocol", "static").then(|| of(route, Kind::StaticRouteRemove, &["prefix", "vrf", way]))
}

fn of(fact: &Fact, kind: Kind, names: &[&str]) -> Operation {
    let values = names.iter().filter_map(|name| fact.values.get_key_value(*name));
    Operation { arguments: values.map(|(name, value)| (name.clone(), value.clone())).collect(), ..kind.operation() }
}
