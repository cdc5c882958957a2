//! OSPF: who becomes adjacent, and the shortest ways between them. Every link is point-to-point.

use std::collections::VecDeque;

use super::Ospf;
use super::state::{Port, Protocol, Route, View};

impl<'a> Port<'a> {
    /// The neighbour, if their hellos agree.
    pub fn ospf_neighbor(self) -> Option<Port<'a>> {
        let ours = self.config.ospf.filter(|ospf| !ospf.passive)?;
        let agrees = |far: &Port<'_>| far.config.ospf == Some(ours) && self.net().contains(&far.address());
        self.neighbor().filter(agrees)
    }
}

/// All links cost the same, so the nearest routers are found by breadth.
pub fn routes(from: View<'_>) -> Vec<Route> {
    let (mut routes, mut seen) = (Vec::new(), vec![from.position]);
    let mut queue = VecDeque::from([(from, 0, None)]);
    while let Some((view, distance, first_hop)) = queue.pop_front() {
        for port in view.routed_ports().filter(|port| port.is_up() && port.config.ospf.is_some()) {
            let metric = distance + Ospf::COST;
            if let Some((interface, gateway)) = first_hop {
                let (prefix, gateway) = (port.net().trunc(), Some(gateway));
                routes.push(Route {
                    prefix,
                    protocol: Protocol::Ospf,
                    metric,
                    next_hop: gateway,
                    gateway,
                    interface,
                    exit: None,
                });
            }
            if let Some(far) = port.ospf_neighbor().filter(|far| !seen.contains(&far.end.router)) {
                seen.push(far.end.router);
                queue.push_back((far.view(), metric, first_hop.or(Some((port.end.interface, far.address())))));
            }
        }
    }
    routes
}
