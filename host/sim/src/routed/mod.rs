//! Routed networks of simulated IOS, EOS and Junos devices, whose replies all come from one state.
//!
//! A [`Network`] is configuration and cabling. From it follow the links, the OSPF adjacencies, the BGP sessions and
//! the routes, and from those each vendor's replies and the fate of a ping.
//!
//! The model is small: IPv4, the default VRF, one best path, OSPF areas that all reach each other, and BGP with no
//! policy that always sets itself as the next hop. Only `State::across` knows that a link is one cable, and only
//! `State::routes` that a router has one table.

mod bgp;
mod config;
mod eos;
mod fault;
mod forward;
mod ios;
mod junos;
mod ospf;
mod state;
mod text;

use std::io;
use std::sync::{Arc, PoisonError, RwLock};

pub use config::{Bgp, End, Interface, Network, Ospf, Peer, Router, Vendor};
pub use fault::{Fault, UnknownTarget};

use self::state::{State, View};
use crate::{Answer, Device, Fleet, Running};

/// A network whose routers listen on loopback.
pub struct RunningNetwork {
    state: Arc<RwLock<State>>,
    routers: Vec<(Router, Running)>,
}

impl Network {
    /// What a router prints for a command.
    pub fn reply(&self, router: &str, line: &str) -> Result<String, UnknownTarget> {
        Ok(reply(State::new(self.clone()).view(self.position(router)?), line))
    }

    pub async fn start(self) -> io::Result<RunningNetwork> {
        let state = Arc::new(RwLock::new(State::new(self.clone())));
        let (fleet, mut routers) = (Fleet::new(), Vec::new());
        for (position, router) in self.routers.into_iter().enumerate() {
            let prompt = match router.vendor {
                Vendor::Ios | Vendor::Eos => format!("{}#", router.name),
                Vendor::Junos => format!("{}@{}> ", crate::USERNAME, router.name),
            };
            let state = state.clone();
            let cli = move |line: &str| {
                Answer::text(reply(state.read().unwrap_or_else(PoisonError::into_inner).view(position), line))
            };
            routers.push((router, fleet.start(Device::new(prompt, cli)).await?));
        }
        Ok(RunningNetwork { state, routers })
    }
}

impl RunningNetwork {
    /// The network converges at once.
    pub fn inject(&self, fault: &Fault) -> Result<(), UnknownTarget> {
        let mut state = self.state.write().unwrap_or_else(PoisonError::into_inner);
        *state = State::new(state.network.clone().with(fault)?);
        Ok(())
    }

    /// Each router's name, its platform and its server.
    pub fn devices(&self) -> impl Iterator<Item = (&str, &'static str, &Running)> {
        self.routers.iter().map(|(router, running)| (router.name.as_str(), router.vendor.platform(), running))
    }
}

fn reply(view: View<'_>, line: &str) -> String {
    let words: Vec<&str> = line.split_whitespace().collect();
    match view.router().vendor {
        Vendor::Ios => ios::reply(view, &words).unwrap_or_else(|| "% Invalid input detected at '^' marker.".into()),
        Vendor::Eos => eos::reply(view, &words).unwrap_or_else(|| "% Invalid input".into()),
        Vendor::Junos => junos::reply(view, &words).unwrap_or_else(|| "syntax error, expecting <command>.".into()),
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::bgp::Status;
    use super::forward::Fate;
    use super::*;

    const EDGE_B: usize = 2;
    const LAN_A: Ipv4Addr = Ipv4Addr::new(10, 1, 0, 1);
    const LAN_B: Ipv4Addr = Ipv4Addr::new(10, 2, 0, 1);

    fn network() -> Network {
        Network::two_sites([Vendor::Eos, Vendor::Ios, Vendor::Junos])
    }

    #[test]
    fn every_fault_cuts_the_sites_apart_and_shows_in_the_sessions() {
        use Status::{Established, ReceivedBadAs, SentBadAs, Unreachable};
        assert_eq!(State::new(network()).view(0).round_trip(LAN_A, LAN_B), Fate::Answered(EDGE_B));
        let wrong_as = |router, peer| Fault::WrongRemoteAs { router, peer, remote_as: 9 };
        for (fault, sessions_of_core) in [
            (Fault::ShutPort { router: "core-a", port: 2 }, [Established(0), Unreachable]),
            (Fault::CutCable { router: "edge-b", port: 1 }, [Established(0), Unreachable]),
            (Fault::OspfArea { router: "edge-a", port: 1, area: 7 }, [Unreachable, Established(EDGE_B)]),
            (Fault::OspfHello { router: "core-a", port: 1, seconds: 1 }, [Unreachable, Established(EDGE_B)]),
            (wrong_as("core-a", "edge-b"), [Established(0), SentBadAs]),
            (wrong_as("edge-b", "core-a"), [Established(0), ReceivedBadAs]),
        ] {
            let state = State::new(network().with(&fault).unwrap());
            assert_eq!(state.view(0).round_trip(LAN_A, LAN_B), Fate::NoRoute, "{fault:?}");
            let statuses: Vec<_> = state.view(1).sessions().iter().map(|session| session.status).collect();
            assert_eq!(statuses, sessions_of_core, "{fault:?}");
        }
    }

    #[test]
    fn a_ping_needs_the_way_back() {
        let unannounced = "ping 10.2.0.1";
        assert!(network().reply("edge-a", unannounced).unwrap().contains(" 0 received"));
        assert!(network().reply("edge-a", "ping 10.2.0.1 source 10.1.0.1").unwrap().contains(" 5 received"));
    }

    #[test]
    fn a_fault_on_nothing_is_an_error() {
        assert!(network().with(&Fault::OspfArea { router: "core-a", port: 2, area: 1 }).is_err());
        assert!(network().with(&Fault::ShutPort { router: "core-z", port: 1 }).is_err());
    }
}
