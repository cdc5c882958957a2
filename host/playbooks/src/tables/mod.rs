//! What the nodes have answered so far, parsed once into types that keep their citations.

mod bindings;
mod conditions;
mod filters;
mod objects;
mod overlays;
mod ports;
mod routes;
mod switching;
mod translation;

use std::any::Any;
use std::collections::HashMap;
use std::net::IpAddr;
use std::ops::Deref;
use std::sync::{Arc, Mutex, PoisonError};

use linesman_core::Operation;

pub use self::conditions::{Field, Span, Test};
pub use self::filters::{Action, Chain, Chance, Hook, Rule, Ruleset};
pub use self::overlays::{Ipsec, Label, Tunnel, Vni, VxlanPeer};
pub use self::ports::{Forwarding, GatewayGroup, Interface, Neighbor, Socket, SourceCheck, StackSetting};
pub use self::routes::{PolicyAction, PolicyRule, Route, best};
pub use self::switching::{BridgePort, LagMember, Station, Switchport, vlan_of};
use crate::journey::{Branch, Course};
use crate::plain::reads::{in_vrf, within};
use crate::reading::{Fact, Reading};
use crate::scene::{Ask, Plane, distinct};

/// What the model must be given before it can go on.
#[derive(Debug, Clone)]
pub enum Need {
    Table(Ask),
    /// A search for the node that has this address, beside the node and interface given.
    Owner(IpAddr, String, Option<String>),
    /// A search for what is cabled to this node.
    Cables(String),
    /// The way of a tunnel's outer packet.
    Underlay(Box<Course>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Known,
    /// The rows are true, and some may be missing.
    Partial,
    /// The device showed that the feature is not installed or not running.
    Absent,
    /// It was not answered, or the platform has no such read. That is never the same as empty.
    Unknown,
}

pub struct Table<T> {
    rows: T,
    pub status: Status,
    pub reading: Reading,
}

impl<T> Table<T> {
    /// Whether what is not in it does not exist.
    pub fn is_whole(&self) -> bool {
        matches!(self.status, Status::Known | Status::Absent)
    }
}

impl<T> Deref for Table<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.rows
    }
}

pub(crate) trait FromRow: Sized + Send + Sync + 'static {
    fn from_row(fact: Fact) -> Option<Self>;
}

pub type Rows<T> = Result<Arc<Table<Vec<T>>>, Need>;

#[derive(Default)]
pub struct Tables {
    readings: HashMap<String, Reading>,
    underlays: HashMap<String, Arc<Vec<Branch>>>,
    parsed: Mutex<HashMap<String, Arc<dyn Any + Send + Sync>>>,
}

impl Tables {
    pub fn reading(&self, ask: &Ask) -> Option<&Reading> {
        self.readings.get(&ask.key())
    }

    pub fn insert(&mut self, ask: &Ask, reading: Reading) {
        self.parsed.get_mut().unwrap_or_else(PoisonError::into_inner).remove(&ask.key());
        if self.readings.insert(ask.key(), reading).is_some() {
            self.underlays.clear();
        }
    }

    pub fn underlay(&self, course: &Course) -> Result<Arc<Vec<Branch>>, Need> {
        self.underlays.get(&course.key()).cloned().ok_or_else(|| Need::Underlay(Box::new(course.clone())))
    }

    pub fn insert_underlay(&mut self, course: &Course, branches: Vec<Branch>) {
        self.underlays.insert(course.key(), Arc::new(branches));
    }

    /// The routes of one VRF that may cover the address.
    pub fn routes(&self, node: &str, vrf: &str, address: IpAddr, plane: Plane) -> Rows<Route> {
        let operation = in_vrf(Operation::new("routes"), vrf).with("address", address.to_string());
        self.table(Ask { plane, ..Ask::new(node, operation) }, |reading| parse_rows(within(reading, vrf).rows()))
    }

    pub fn policy_rules(&self, node: &str, ipv6: bool) -> Rows<PolicyRule> {
        self.rows(node, of_family("route_rules", ipv6))
    }

    pub fn filters(&self, node: &str, ipv6: bool) -> Result<Arc<Table<Ruleset>>, Need> {
        self.table(Ask::new(node, of_family("filters", ipv6)), |reading| Ruleset::parse(&reading.rows()))
    }

    /// The firewall's own judgement, as a rule that takes every packet.
    pub fn policy_test(&self, node: &str, test: Operation) -> Rows<Rule> {
        self.rows(node, test)
    }

    pub fn interfaces(&self, node: &str) -> Rows<Interface> {
        self.rows(node, Operation::new("interfaces"))
    }

    pub fn interface(&self, node: &str, name: &str) -> Result<Option<Interface>, Need> {
        Ok(self.interfaces(node)?.iter().find(|interface| interface.name == name).cloned())
    }

    pub fn forwarding(&self, node: &str) -> Rows<Forwarding> {
        self.rows(node, Operation::new("forwarding"))
    }

    pub fn neighbors(&self, node: &str) -> Rows<Neighbor> {
        self.rows(node, Operation::new("arp"))
    }

    pub fn gateways(&self, node: &str) -> Rows<GatewayGroup> {
        self.rows(node, Operation::new("gateways"))
    }

    pub fn bridge_ports(&self, node: &str) -> Rows<BridgePort> {
        self.rows(node, Operation::new("bridge_ports"))
    }

    /// What a node's MAC tables are asked for by: some switches list one bridge at a time.
    pub fn station_asks(&self, node: &str) -> Result<Vec<Ask>, Need> {
        let whole = Ask::new(node, Operation::new("mac"));
        let rows = self.reading(&whole).ok_or_else(|| Need::Table(whole.clone()))?.rows();
        let bridges = distinct(rows.iter().filter(|row| row.kind == "port_number").map(|row| row.word("bridge")));
        let each = bridges.into_iter().map(|bridge| Ask::new(node, Operation::new("mac").with("bridge", bridge)));
        Ok([whole].into_iter().chain(each).collect())
    }

    pub fn stations(&self, node: &str) -> Result<Vec<Station>, Need> {
        let mut stations = Vec::new();
        for ask in self.station_asks(node)? {
            let table = self.table(ask, |reading| {
                let (numbers, macs): (Vec<Fact>, _) =
                    reading.rows().into_iter().partition(|row| row.kind == "port_number");
                Vec::from_iter(macs.into_iter().filter_map(|row| Station::of(row, &numbers)))
            })?;
            stations.extend(table.iter().cloned());
        }
        Ok(stations)
    }

    pub fn spanning_tree(&self, node: &str) -> Rows<BridgePort> {
        self.rows(node, Operation::new("spanning_tree"))
    }

    pub fn switchports(&self, node: &str) -> Rows<Switchport> {
        self.rows(node, Operation::new("switchports"))
    }

    pub fn lag_members(&self, node: &str) -> Rows<LagMember> {
        self.rows(node, Operation::new("lag"))
    }

    pub fn vnis(&self, node: &str) -> Rows<Vni> {
        self.table(Ask::new(node, Operation::new("vnis")), |reading| Vni::all_in(&reading.rows()))
    }

    pub fn vxlan_peers(&self, node: &str) -> Rows<VxlanPeer> {
        self.rows(node, Operation::new("vxlan_peers"))
    }

    pub fn tunnels(&self, node: &str) -> Rows<Tunnel> {
        self.rows(node, Operation::new("tunnels"))
    }

    pub fn ipsec(&self, node: &str) -> Rows<Ipsec> {
        self.rows(node, Operation::new("ipsec"))
    }

    pub fn labels(&self, node: &str) -> Rows<Label> {
        self.rows(node, Operation::new("mpls_labels"))
    }

    pub fn sockets(&self, node: &str) -> Rows<Socket> {
        self.rows(node, Operation::new("sockets"))
    }

    pub fn stack_settings(&self, node: &str) -> Rows<StackSetting> {
        self.rows(node, Operation::new("stack_settings"))
    }

    fn rows<T: FromRow>(&self, node: &str, operation: Operation) -> Rows<T> {
        self.table(Ask::new(node, operation), |reading| parse_rows(reading.rows()))
    }

    fn table<T: Send + Sync + 'static>(
        &self,
        ask: Ask,
        parse: impl FnOnce(&Reading) -> T,
    ) -> Result<Arc<Table<T>>, Need> {
        let mut parsed = self.parsed.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(table) = parsed.get(&ask.key()).and_then(|table| table.clone().downcast().ok()) {
            return Ok(table);
        }
        let Some(reading) = self.reading(&ask).cloned() else { return Err(Need::Table(ask)) };
        let status = match () {
            () if reading.is_complete() => Status::Known,
            () if reading.has_answer() => Status::Partial,
            () if reading.is_switched_off() => Status::Absent,
            () => Status::Unknown,
        };
        let table = Arc::new(Table { rows: parse(&reading), status, reading });
        parsed.insert(ask.key(), table.clone());
        Ok(table)
    }
}

fn parse_rows<T: FromRow>(rows: Vec<Fact>) -> Vec<T> {
    rows.into_iter().filter_map(T::from_row).collect()
}

pub fn family(ipv6: bool) -> &'static str {
    if ipv6 { "ipv6" } else { "ipv4" }
}

fn of_family(operation: &str, ipv6: bool) -> Operation {
    Operation::new(operation).with("family", family(ipv6))
}
