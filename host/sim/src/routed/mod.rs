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
