//! Which switches and links a symptom can come from.

use linesman_core::text::counted;

use super::vlan_of;
use crate::map::{Link, Side};
use crate::reading::Fact;
use crate::scene::{Scene, distinct};
use linesman_core::text::abbreviates;

/// The named switches, their neighbours, and the ways from those to the root of the spanning tree.
#[derive(Debug, Default)]
pub struct Reach {
    /// None means that the question is about all of `nodes`.
    pub named: Vec<String>,
    pub ports: Vec<Side>,
    /// None means any.
    pub vlans: Vec<i64>,
    pub nodes: Vec<String>,
    /// A LAG is one link.
    pub links: Vec<Link>,
    pub cables: Vec<Link>,
}

impl Reach {
    pub fn sources(&self) -> &[String] {
        if self.named.is_empty() { &self.nodes } else { &self.named }
    }

    pub fn has_vlan(&self, vlan: i64) -> bool {
        self.vlans.is_empty() || self.vlans.contains(&vlan)
    }

    pub fn names_port(&self, node: &str, interface: &str) -> bool {
        self.ports.iter().any(|port| port.is(node, interface))
    }

    pub fn crosses(&self, node: &str, interface: &str) -> bool {
        let mut links = self.links.iter().chain(&self.cables);
        links.any(|link| link.near.is(node, interface) || link.far.is(node, interface))
    }

    /// With `node` at the near end.
    pub fn links_at(&self, node: &str) -> Vec<Link> {
        let both_ways = self.links.iter().flat_map(|link| [link.clone(), link.reversed()]);
        both_ways.filter(|link| link.near.node == node).collect()
    }
}

impl Side {
    pub fn of(fact: &Fact) -> Self {
        Self { node: fact.node.clone(), interface: fact.word("interface") }
    }

    pub fn is(&self, node: &str, interface: &str) -> bool {
        self.node == node && same_port(&self.interface, interface)
    }
}

/// Tables of one device abbreviate a port's name differently, and may name its unit 0.
pub fn same_port(first: &str, second: &str) -> bool {
    let [first, second] = [first, second].map(|name| name.strip_suffix(".0").unwrap_or(name).to_lowercase());
    abbreviates(&first, &second) || abbreviates(&second, &first)
}

impl Scene<'_> {
    pub(super) async fn reach_from(&mut self, named: &[String], ports: &[Side]) -> Reach {
        let homes = self.named_addresses().into_iter().flat_map(|address| self.map.gateways(address));
        let vlans = distinct(self.question.vlans().into_iter().chain(homes.filter_map(|it| vlan_of(&it.interface))));
        let starts = self.offering(if named.is_empty() { &self.map.surveyed } else { named }, "trunks").await;
        let limit = self.settings.survey_nodes;
        let mut left_out = match named.is_empty() {
            true => self.all_nodes().len().saturating_sub(self.map.surveyed.len()),
            false => starts.len().saturating_sub(limit),
        };
        for node in named.iter().filter(|node| !starts.contains(node)) {
            self.gap(Some(node), format!("{node} was not examined: its platform gives no rows for switching."), None);
        }
        let nodes: Vec<String> = starts.into_iter().take(limit).collect();
        let named = if named.is_empty() { Vec::new() } else { nodes.clone() };
        let (start_count, mut next) = (nodes.len(), 0);
        let mut reach = Reach { named, ports: ports.to_vec(), vlans, nodes, ..Reach::default() };
        // A question about a port, and no VLAN, is about that port's link alone.
        let is_local = !ports.is_empty() && reach.vlans.is_empty();
        while let Some(node) = reach.nodes.get(next).cloned() {
            let upward = if is_local || next < start_count { Vec::new() } else { self.ports_to_root(&node).await };
            for cable in self.cables_at(&node).await {
                let near = self.bundle_of(&cable.near).await;
                let leads_on = match is_local {
                    true => [&near, &cable.near].iter().any(|side| reach.names_port(&node, &side.interface)),
                    false => next < start_count || upward.iter().any(|port| near.is(&node, port)),
                };
                if !leads_on || !self.offers(&cable.far.node, "trunks").await {
                    continue;
                }
                if !reach.nodes.contains(&cable.far.node) {
                    if reach.nodes.len() >= limit {
                        left_out += 1;
                        continue;
                    }
                    reach.nodes.push(cable.far.node.clone());
                }
                let cable = self.as_the_far_end_writes_it(cable).await;
                reach.links.push(Link { near, far: self.bundle_of(&cable.far).await });
                reach.cables.push(cable);
            }
            next += 1;
        }
        if left_out > 0 {
            let summary =
                format!("Up to {} lay beyond the {limit} that one case examines.", counted(left_out, "device"));
            self.gap(None, summary, Some("Name the access switch or the port that has the trouble.".to_owned()));
        }
        self.learn_addresses(&reach.nodes).await;
        Reach { links: distinct(reach.links), cables: distinct(reach.cables), ..reach }
    }

    async fn ports_to_root(&mut self, node: &str) -> Vec<String> {
        let tree = self.table(node, "spanning_tree").await;
        let upward = tree.iter().filter(|port| port.is("role", "root") || port.is("role", "alternate"));
        let roots = tree.iter().filter_map(|instance| instance.text("root_port"));
        distinct(upward.filter_map(|port| port.text("interface")).chain(roots).map(str::to_owned))
    }

    /// The cables to other nodes of the inventory: those that the node sees now, then those that the site lists.
    pub async fn cables_at(&mut self, node: &str) -> Vec<Link> {
        let inventory = self.bench.inventory();
        let known = |name: &str| {
            inventory.get(name).or_else(|| inventory.rows_of(name).next()).map(|row| row.node().to_owned())
        };
        let neighbors = self.read(node, "neighbors", "to learn what is cabled to it").await.rows();
        let seen = neighbors.iter().filter_map(|neighbor| {
            let name = neighbor.text("remote_name")?;
            let far = known(name).or_else(|| known(name.split(['.', '(']).next()?))?;
            Some(Link {
                near: Side::of(neighbor),
                far: Side { node: far, interface: neighbor.word("remote_interface") },
            })
        });
        let mut cables: Vec<Link> = Vec::new();
        for cable in seen.chain(self.map.cables_of(node)) {
            if !cables.iter().any(|known| known.near.is(node, &cable.near.interface)) {
                cables.push(cable);
            }
        }
        cables
    }

    /// A discovery protocol may give the far port's short name, or only its index.
    async fn as_the_far_end_writes_it(&mut self, cable: Link) -> Link {
        let is_same = |back: &Link| {
            back.far.node == cable.near.node
                && (same_port(&back.near.interface, &cable.far.interface)
                    || same_port(&back.far.interface, &cable.near.interface))
        };
        let back = self.cables_at(&cable.far.node).await.into_iter().find(is_same);
        Link { far: back.map_or(cable.far, |back| back.near), near: cable.near }
    }

    /// The port's LAG, or else the port.
    pub(super) async fn bundle_of(&mut self, port: &Side) -> Side {
        let members = self.table(&port.node, "lag").await;
        let lag = members.iter().find(|member| port.is(&member.node, &member.word("interface")));
        Side { node: port.node.clone(), interface: lag.map_or(port.interface.clone(), |member| member.word("lag")) }
    }

    /// The row about one port.
    pub(super) async fn row_at(&mut self, port: &Side, operation: &str) -> Option<Fact> {
        self.table(&port.node, operation).await.into_iter().find(|row| port.is(&row.node, &row.word("interface")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_itself_however_a_table_writes_it() {
        assert!(same_port("Po1", "Port-channel1") && same_port("ae1.0", "ae1") && same_port("Ethernet1/2", "Eth1/2"));
        assert!(!same_port("Po1", "Port-channel10") && !same_port("ae1.10", "ae1") && !same_port("Gi0/1", "Te0/1"));
    }
}
