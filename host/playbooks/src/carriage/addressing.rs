//! Whether an interface's address, mask and gateway fit the subnet that it is on.

use linesman_core::{Confidence, FaultKind};

use crate::Observation;
use crate::cause::{Blame, Cause, End};
use crate::map::{Link, Port, Side};
use crate::reading::{Fact, Reading};
use crate::scene::{Scene, listed};
use crate::walk::Hop;

impl Scene<'_> {
    /// The link from a host to its gateway, and whether they are on one subnet.
    pub async fn examine_attachment(&mut self, host: &Port) -> Vec<Cause> {
        let gateways: Vec<Port> = self.routers_beside(host).into_iter().cloned().collect();
        let sides = match gateways.as_slice() {
            [] => self.routers_cabled_to(&host.side()),
            _ => gateways.iter().map(Port::side).collect(),
        };
        let links: Vec<Link> = sides.into_iter().map(|far| Link { near: host.side(), far }).collect();
        let state = self.examine_links(&links).await;
        if !state.is_empty() {
            return state;
        }
        match (gateways.first(), links.first()) {
            (Some(gateway), _) if gateway.net.contains(&host.address()) => Vec::new(),
            (Some(_), _) => self.examine_mask(host).await,
            (None, Some(link)) => self.examine_addresses(link).await,
            (None, None) => self.examine_lone_port(host).await,
        }
    }

    pub fn routers_beside<'s>(&'s self, port: &Port) -> Vec<&'s Port> {
        let mut routers = self.map.members(port);
        routers.retain(|member| self.map.is_router(&member.node));
        routers.sort_by_key(|router| !router.net.contains(&port.address()));
        routers
    }

    /// The router interfaces on the same cable, or behind the same switches.
    pub fn routers_cabled_to(&self, side: &Side) -> Vec<Side> {
        let ends = self.map.cables.iter().flat_map(|cable| [&cable.near, &cable.far]);
        let reached = |far: &&Side| {
            let link = Link { near: side.clone(), far: (*far).clone() };
            self.map.is_router(&far.node)
                && far.node != side.node
                && self.cables_under(&link).iter().all(|c| self.map.cables.contains(c))
        };
        ends.filter(reached).filter(|far| !self.map.silent.contains(&far.node)).cloned().collect()
    }

    /// A host whose subnet has no router at all.
    async fn examine_lone_port(&mut self, host: &Port) -> Vec<Cause> {
        if !self.is_mapped_whole() || self.resolves_anything(&host.side()).await {
            return Vec::new();
        }
        let summary = format!("{} has the address {}, and no router is on that subnet.", host.side(), host.net);
        let next = format!("Compare the address of {} with that of the router it is cabled to.", host.side());
        let cause = Cause::new(&host.node, FaultKind::WrongAddress, summary, next).shown_by(host.observed());
        vec![cause.at_most(if self.map.members(host).is_empty() { Confidence::Medium } else { Confidence::Low })]
    }

    async fn resolves_anything(&mut self, side: &Side) -> bool {
        let table = self.read(&side.node, "arp", "to see whether it has any neighbour").await;
        table.facts().iter().any(|entry| entry.is("interface", &side.interface) && entry.is("state", "reachable"))
    }

    /// Two ends of a cable that share no subnet.
    pub async fn examine_addresses(&mut self, link: &Link) -> Vec<Cause> {
        let (near, far) = (self.map.port_at(&link.near).cloned(), self.map.port_at(&link.far).cloned());
        if [&link.near, &link.far].iter().any(|side| self.map.silent.contains(&side.node)) {
            return Vec::new();
        }
        let up = self.interface(&link.near).await.filter(|end| end.is("oper", "up"));
        let rival = format!("A link that is down between {} and {}", link.near.node, link.far.node);
        self.rule_out(rival, up.as_ref().and_then(super::link::state_of));
        let (near, far) = match (near, far) {
            (Some(near), Some(far)) if !near.meets(&far) && !near.is_single() && !far.is_single() => (near, far),
            (Some(port), None) | (None, Some(port)) if !port.is_single() => {
                let bare = if port.side() == link.near { &link.far } else { &link.near };
                let Some(interface) = self.interface(bare).await.filter(|fact| fact.text("master").is_none()) else {
                    return Vec::new();
                };
                let summary = format!("{bare} has no address, and {} expects one in {}.", port.node, port.subnet());
                let cause = Cause::new(
                    &bare.node,
                    FaultKind::WrongAddress,
                    summary,
                    format!("Give {bare} its address in {}.", port.subnet()),
                );
                let addresses = self.read(&bare.node, "addresses", "to see its addresses").await;
                let lacks =
                    addresses.lacks(port.subnet(), format!("{} has no address in {}.", bare.node, port.subnet()));
                return vec![
                    cause.shown_by(lacks).shown_by(super::link::state_of(&interface)).shown_by(port.observed()),
                ];
            }
            _ => return Vec::new(),
        };
        let company = End::lacking(!self.map.members(&near).is_empty(), !self.map.members(&far).is_empty());
        let expected = End::lacking(self.expects(&near, &far).await, self.expects(&far, &near).await);
        let announced = End::lacking(self.is_announced(&near, &far).await, self.is_announced(&far, &near).await);
        let blame = match (company, expected) {
            (Some(end), _) => Blame::Sure(end, format!("The others there are in {}.", end.of(&far, &near).subnet())),
            (_, Some(end)) => {
                let why = format!(
                    "{}'s own gateway or peer is in {}.",
                    end.of(&near, &far).node,
                    end.of(&far, &near).subnet()
                );
                Blame::Sure(end, why)
            }
            _ => announced.map_or(Blame::Either, |end| {
                Blame::Likely(end, format!("The subnet that is announced is {}.", end.of(&far, &near).subnet()))
            }),
        };
        let summary =
            format!("{} has {} and {} has {}, which are different subnets.", link.near, near.net, link.far, far.net);
        let cause = Cause::new(&near.node, FaultKind::WrongAddress, summary, format!("Put {link} into one subnet."));
        cause.shown_by(near.observed()).shown_by(far.observed()).shared_with(&far.node, blame)
    }

    /// Whether the other end's gateway or BGP neighbour is this port's address, which vouches for it.
    async fn expects(&mut self, port: &Port, other: &Port) -> bool {
        let (operation, value) =
            if self.map.is_router(&other.node) { ("bgp", "neighbor") } else { ("routes", "next_hop") };
        if operation == "bgp" && !self.runs(&other.node, "bgp").await {
            return false;
        }
        let reading = self.read(&other.node, operation, "to see which address it expects of its neighbour").await;
        reading.facts().iter().any(|fact| fact.address(value) == Some(port.address()))
    }

    /// Compares a port's mask with those of the others on its subnet.
    pub async fn examine_mask(&mut self, port: &Port) -> Vec<Cause> {
        let members: Vec<Port> = self.map.members(port).into_iter().cloned().collect();
        let inside = |other: &&Port| other.net.contains(&port.address());
        let differing = members.iter().filter(|other| other.net.prefix_len() != port.net.prefix_len());
        let Some(other) = differing.min_by_key(|other| (!inside(other), !self.map.is_router(&other.node))) else {
            return Vec::new();
        };
        let rest = members.iter().filter(|member| {
            member.node != other.node && (port.net.contains(&member.address()) && other.meets(member))
        });
        let witnesses: Vec<u8> = rest.map(|member| member.net.prefix_len()).collect();
        let (first, second) = (port.net.prefix_len(), other.net.prefix_len());
        let announced = End::lacking(self.is_announced(port, other).await, self.is_announced(other, port).await);
        let host = End::lacking(self.map.is_router(&port.node), self.map.is_router(&other.node));
        let blame = match (End::odd_one(&first, &second, &witnesses), announced, host) {
            (Some(end), _, _) => Blame::Sure(end, format!("The others on the subnet use /{}.", end.of(second, first))),
            (_, Some(end), _) => Blame::Sure(end, format!("The subnet is announced as /{}.", end.of(second, first))),
            (_, _, Some(end)) => {
                Blame::Likely(end, "The router's mask is the one that the network routes by.".to_owned())
            }
            _ => Blame::Either,
        };
        let summary =
            format!("{} has the mask /{first}, and {} on the same subnet has /{second}.", port.side(), other.side());
        let next = format!("Give {} and {} the same mask.", port.side(), other.side());
        let cause = Cause::new(&port.node, FaultKind::WrongMask, summary, next);
        cause.shown_by(port.observed()).shown_by(other.observed()).shared_with(&other.node, blame)
    }

    /// Whether either of two neighbours is configured to announce this port's subnet as it is.
    async fn is_announced(&mut self, port: &Port, neighbor: &Port) -> bool {
        let routers: Vec<String> =
            [port, neighbor].iter().map(|port| port.node.clone()).filter(|node| self.map.is_router(node)).collect();
        let configurations = self.read_all(&routers, "routing_config", "to see which subnet it announces").await;
        configurations
            .iter()
            .flat_map(Reading::facts)
            .any(|setting| setting.is("name", "network") && setting.prefix("value") == Some(port.subnet()))
    }

    /// A host that has no route, or sends the traffic to something that is not its router.
    pub async fn examine_gateway(
        &mut self,
        host: &Port,
        no_route: Option<Observation>,
        hop: Option<&Hop>,
    ) -> Vec<Cause> {
        let attachment = self.examine_attachment(host).await;
        if !attachment.is_empty() {
            return attachment.into_iter().map(|cause| cause.shown_by(hop.and_then(Hop::observed))).collect();
        }
        let routers: Vec<Port> = self.routers_beside(host).into_iter().cloned().collect();
        let Some(router) = routers.first() else { return Vec::new() };
        if hop.is_some_and(Hop::is_direct) || !host.net.contains(&router.address()) {
            let mask = self.examine_mask(host).await;
            return mask.into_iter().map(|cause| cause.shown_by(hop.and_then(Hop::observed))).collect();
        }
        let real = listed(
            &routers.iter().map(|router| format!("{} at {}", router.node, router.address())).collect::<Vec<_>>(),
        );
        let next = format!("Point the default route of {} at {}.", host.node, router.address());
        let Some(hop) = hop else {
            let summary = format!("{} has no gateway. Its subnet's router is {real}.", host.node);

            return vec![
                Cause::new(&host.node, FaultKind::WrongGateway, summary, next)
                    .shown_by(no_route)
                    .shown_by(router.observed()),
            ];
        };
        let arp = self.read(&host.node, "arp", "to see whether its gateway answers").await;
        let entry = arp.facts().into_iter().find(|entry| entry.address("address") == Some(hop.next));
        // Something that the inventory lacks may answer for the address, as a virtual router does.
        let routers_mac =
            self.interface(&router.side()).await.and_then(|interface| interface.text("mac").map(str::to_owned));
        let answered = |entry: &Fact| {
            entry.is("state", "reachable") || entry.text("mac").is_some_and(|mac| Some(mac) != routers_mac.as_deref())
        };
        if hop.to.is_none() && entry.as_ref().is_some_and(answered) {
            return Vec::new();
        }
        let mut gateways = Vec::new();
        let others: Vec<String> = self
            .map
            .members(host)
            .iter()
            .filter(|m| !self.map.is_router(&m.node))
            .map(|m| m.node.clone())
            .take(2)
            .collect();
        for table in self.read_all(&others, "routes", "to see which gateway the subnet's other hosts use").await {
            gateways.extend(table.facts().iter().filter_map(|route| route.address("next_hop")));
        }
        let summary = format!("{} uses {} as its gateway, but its subnet's router is {real}.", host.node, hop.next);
        let cause = Cause::new(&host.node, FaultKind::WrongGateway, summary, next)
            .shown_by(hop.observed())
            .shown_by(router.observed())
            .shown_by(entry.as_ref().and_then(super::segment::unresolved));
        let moved = Cause {
            node: router.node.clone(),
            kind: FaultKind::WrongAddress,
            next_step: format!("Give {} the address {}, if that is the subnet's gateway.", router.side(), hop.next),
            ..cause.clone()
        };
        match End::odd_one(&hop.next, &router.address(), &gateways) {
            Some(End::First) => vec![cause],
            Some(End::Second) => vec![moved.sure_if(self.is_mapped_whole())],
            None if hop.to.is_some() => vec![cause],
            None => vec![cause.sure_if(false), moved.at_most(Confidence::Low)],
        }
    }
}
