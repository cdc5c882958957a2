//! A topology file, and the network that a seed makes of it.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use linesman_core::{Link, LinkEnd};
use minijinja::{Environment, UndefinedBehavior, Value, context};
use serde::{Deserialize, Serialize};

use crate::LabError;
use crate::draw::Draw;

macro_rules! embedded {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../../fixtures/lab/topologies/", $name, ".toml")))),*]
    };
}

const TOPOLOGIES: &[(&str, &str)] = embedded!["wan", "fabric", "campus"];

/// A topology with its names and addresses. Files refer to a node by its handle, which no planner sees.
#[derive(Debug, Clone)]
pub struct Topology {
    pub name: String,
    pub nodes: Vec<Node>,
    /// Pairs of handles.
    pub(crate) cables: Vec<[String; 2]>,
    /// The handles of the two hosts that questions are about, unless a scenario says otherwise.
    pub(crate) path: [String; 2],
    pub(crate) question: String,
    variables: Value,
}

#[derive(Debug, Clone, Serialize)]
pub struct Node {
    pub handle: String,
    pub name: String,
    pub site: String,
    pub role: String,
    /// A router's loopback, or a host's only address.
    pub address: Option<Ipv4Addr>,
    /// A host's subnet.
    pub prefix: Option<Ipv4Net>,
    pub gateway: Option<Ipv4Addr>,
    pub asn: Option<u32>,
    /// Its ports, by the handle of the node at the other end.
    pub to: BTreeMap<String, Port>,
    /// Empty unless the node is a router.
    pub daemons: Vec<String>,
    #[serde(skip)]
    pub(crate) frr: String,
    #[serde(skip)]
    pub(crate) shell: String,
}

#[derive(Debug, Clone, Serialize)]
pub struct Port {
    pub interface: String,
    pub mac: String,
    pub address: Option<Ipv4Addr>,
    pub prefix: Option<Ipv4Net>,
    /// The address with its prefix length.
    pub cidr: Option<Ipv4Net>,
    pub peer_name: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TopologyFile {
    path: [String; 2],
    question: String,
    /// Numbers to draw, each with its least and greatest value.
    #[serde(default)]
    numbers: BTreeMap<String, [u32; 2]>,
    node: Vec<NodeEntry>,
    links: Vec<[String; 2]>,
    lan: Vec<LanEntry>,
    /// FRR's configuration. Each key is a list of roles.
    frr: BTreeMap<String, String>,
    /// Commands to run once the ports are up, by role.
    #[serde(default)]
    shell: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NodeEntry {
    handle: String,
    site: String,
    role: String,
    /// Nodes with the same word share an AS.
    r#as: Option<String>,
    #[serde(default)]
    daemons: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LanEntry {
    gateway: String,
    switch: Option<String>,
    hosts: Vec<String>,
}

impl Topology {
    pub fn draw(name: &str, seed: u64) -> Result<Self, LabError> {
        let text = TOPOLOGIES.iter().find(|(known, _)| *known == name);
        let (_, text) = text.ok_or_else(|| LabError::data(name, "no such topology"))?;
        let file: TopologyFile = toml::from_str(text).map_err(|error| LabError::data(name, error))?;
        let mut draw = Draw::new(seed);
        let mut topology = Self {
            name: name.to_owned(),
            nodes: draw_nodes(&file.node, &mut draw),
            cables: Vec::new(),
            path: file.path.clone(),
            question: file.question.clone(),
            variables: Value::UNDEFINED,
        };
        topology.wire(&file, &mut draw)?;

        let mut variables: BTreeMap<&str, Value> =
            topology.nodes.iter().map(|node| (node.handle.as_str(), Value::from_serialize(node))).collect();
        for (name, [least, greatest]) in &file.numbers {
            variables.insert(name, draw.number(*least..greatest + 1).into());
        }
        variables.insert("spare_as", draw.private_as().into());
        variables.insert("spare_subnet", draw.subnet().to_string().into());
        topology.variables = Value::from_serialize(&variables);

        for index in 0..topology.nodes.len() {
            let node = &topology.nodes[index];
            let render = |by_role: &BTreeMap<String, String>| {
                let entry = by_role.iter().find(|(roles, _)| roles.split(' ').any(|role| role == node.role));
                topology.render(entry.map_or("", |(_, template)| template), Some(node))
            };
            (topology.nodes[index].frr, topology.nodes[index].shell) = (render(&file.frr)?, render(&file.shell)?);
        }
        Ok(topology)
    }

    fn wire(&mut self, file: &TopologyFile, draw: &mut Draw) -> Result<(), LabError> {
        let ports = (draw.port_stem(), draw.number(0..4));
        let transit = draw.subnet();
        for [a, b] in &file.links {
            let first = 4 * draw.fresh("link", 0..64);
            let ends = [(a, Some(within(transit, first + 1, 30))), (b, Some(within(transit, first + 2, 30)))];
            self.plug(ends, ports, draw)?;
        }
        for lan in &file.lan {
            let subnet = draw.subnet();
            let gateway = within(subnet, 1, 24);
            if let Some(switch) = &lan.switch {
                self.plug([(&lan.gateway, Some(gateway)), (switch, None)], ports, draw)?;
            }
            for host in &lan.hosts {
                let address = within(subnet, draw.fresh("host", 130..240), 24);
                let upstream = lan.switch.as_ref().map_or((&lan.gateway, Some(gateway)), |switch| (switch, None));
                self.plug([upstream, (host, Some(address))], ports, draw)?;
                let index = self.index_of(host)?;
                let host = &mut self.nodes[index];
                (host.address, host.prefix) = (Some(address.addr()), Some(address.trunc()));
                host.gateway = Some(gateway.addr());
            }
        }
        Ok(())
    }

    fn plug(
        &mut self,
        ends: [(&String, Option<Ipv4Net>); 2],
        (stem, first): (&str, u32),
        draw: &mut Draw,
    ) -> Result<(), LabError> {
        for ((handle, cidr), (peer, _)) in [(ends[0], ends[1]), (ends[1], ends[0])] {
            let (index, peer_name) = (self.index_of(handle)?, self.node(peer)?.name.clone());
            let node = &mut self.nodes[index];
            let port = Port {
                interface: format!("{stem}{}", first as usize + node.to.len()),
                mac: draw.mac(),
                address: cidr.map(|cidr| cidr.addr()),
                prefix: cidr.map(|cidr| cidr.trunc()),
                cidr,
                peer_name,
            };
            node.to.insert(peer.clone(), port);
        }
        self.cables.push(ends.map(|(handle, _)| handle.clone()));
        Ok(())
    }

    fn index_of(&self, handle: &str) -> Result<usize, LabError> {
        let index = self.nodes.iter().position(|node| node.handle == handle);
        index.ok_or_else(|| LabError::data(&self.name, format!("no node has the handle {handle:?}")))
    }

    pub fn node(&self, handle: &str) -> Result<&Node, LabError> {
        Ok(&self.nodes[self.index_of(handle)?])
    }

    pub fn node_named(&self, name: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.name == name)
    }

    /// The position of the cable between two handles.
    pub(crate) fn cable(&self, [a, b]: &[String; 2]) -> Result<usize, LabError> {
        let index = self.cables.iter().position(|ends| ends.contains(a) && ends.contains(b));
        index.ok_or_else(|| LabError::data(&self.name, format!("no cable joins {a} and {b}")))
    }

    /// Both ends of each cable.
    pub fn ends(&self) -> impl Iterator<Item = [(&Node, &Port); 2]> {
        let end = |near: &str, far: &str| self.node(near).ok().and_then(|node| Some((node, node.to.get(far)?)));
        self.cables.iter().filter_map(move |[a, b]| Some([end(a, b)?, end(b, a)?]))
    }

    /// The handles of the nodes on every shortest way between the ends of the path.
    pub(crate) fn on_path(&self) -> Vec<&String> {
        let [from, to] = self.path.each_ref().map(|end| self.hops_from(end));
        let length = from.get(&self.path[1]).copied();
        from.iter()
            .filter(|(handle, hops)| to.get(*handle).map(|rest| rest + *hops) == length)
            .map(|(handle, _)| *handle)
            .collect()
    }

    fn hops_from<'a>(&'a self, start: &'a String) -> BTreeMap<&'a String, usize> {
        let (mut hops, mut queue) = (BTreeMap::new(), VecDeque::from([(start, 0)]));
        while let Some((handle, count)) = queue.pop_front() {
            if let Entry::Vacant(entry) = hops.entry(handle) {
                entry.insert(count);
                queue.extend(
                    self.node(handle).into_iter().flat_map(|node| node.to.keys()).map(|next| (next, count + 1)),
                );
            }
        }
        hops
    }

    pub fn links(&self) -> Vec<Link> {
        let end = |(node, port): (&Node, &Port)| LinkEnd {
            device: node.name.clone(),
            interface: Some(port.interface.clone()),
        };
        self.ends().map(|[a, b]| Link { a: end(a), b: end(b) }).collect()
    }

    /// Fills in a template, in which each handle is a variable and `me` is the node that it is for.
    pub(crate) fn render(&self, template: &str, me: Option<&Node>) -> Result<String, LabError> {
        let mut templates = Environment::new();
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.set_trim_blocks(true);
        templates.add_filter("host", host_of);
        let variables = context! { me, nodes => self.variables, ..self.variables.clone() };
        templates.render_str(template, variables).map_err(|error| LabError::data(&self.name, error))
    }
}

impl Node {
    pub fn is_router(&self) -> bool {
        !self.daemons.is_empty()
    }
}

fn draw_nodes(entries: &[NodeEntry], draw: &mut Draw) -> Vec<Node> {
    let (mut places, mut systems) = (BTreeMap::new(), BTreeMap::new());
    let loopbacks = draw.subnet();
    let node = |entry: &NodeEntry| {
        let place = *places.entry(entry.site.clone()).or_insert_with(|| draw.place());
        let is_router = !entry.daemons.is_empty();
        Node {
            handle: entry.handle.clone(),
            name: format!("{place}-{}{}", entry.role, draw.fresh("name", 1..30)),
            site: entry.site.clone(),
            role: entry.role.clone(),
            address: is_router.then(|| within(loopbacks, draw.fresh("loopback", 1..250), 32).addr()),
            prefix: None,
            gateway: None,
            asn: entry.r#as.clone().map(|word| *systems.entry(word).or_insert_with(|| draw.private_as())),
            to: BTreeMap::new(),
            daemons: entry.daemons.clone(),
            frr: String::new(),
            shell: String::new(),
        }
    };
    entries.iter().map(node).collect()
}

fn within(subnet: Ipv4Addr, offset: u32, length: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::from_bits(subnet.to_bits() + offset), length)
}

/// The `host` filter: `10.1.2.0/24 | host(7)` is `10.1.2.7`.
fn host_of(address: &str, last: u8) -> String {
    format!("{}.{last}", address.rsplit_once('.').map_or(address, |(first, _)| first))
}
