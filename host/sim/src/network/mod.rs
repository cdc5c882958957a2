//! Networks of simulated IOS, NX-OS, EOS and Junos devices, whose replies all come from one state.
//!
//! A [`Network`] is configuration and cabling. From it follow the links and LAGs, a spanning tree for each VLAN, the
//! MAC tables, the OSPF adjacencies, the BGP sessions and each VRF's routes, and from those each vendor's replies and
//! the fate of a ping.
//!
//! The model is small: IPv4, one best path, OSPF areas that all reach each other, BGP with no policy but route targets,
//! and MAC tables that have learned every station. VNIs are configuration only, and carry no frames.

mod bgp;
mod config;
mod designs;
mod eos;
mod fault;
mod forward;
mod ios;
mod junos;
mod nxos;
mod ospf;
mod state;
mod switching;
#[cfg(test)]
mod tests;
mod text;

use std::io;
use std::sync::{Arc, PoisonError, RwLock};

pub use config::{
    Bgp, End, Gateway, Host, Interface, Kind, Network, Ospf, Peer, Router, Switchport, Trouble, Vendor, Vlan, Vrf,
};
pub use fault::{Fault, UnknownTarget};

use self::state::{State, View};
use crate::{Answer, Device, Fleet, Running};

/// A network whose devices listen on loopback.
pub struct RunningNetwork {
    state: Arc<RwLock<State>>,
    routers: Vec<(Router, Running)>,
}

impl Network {
    /// What a device prints for a command.
    pub fn reply(&self, router: &str, line: &str) -> Result<String, UnknownTarget> {
        Ok(reply(State::new(self.clone()).view(self.position(router)?), line))
    }

    pub async fn start(self) -> io::Result<RunningNetwork> {
        let state = Arc::new(RwLock::new(State::new(self.clone())));
        let (fleet, mut routers) = (Fleet::new(), Vec::new());
        for (position, router) in self.routers.into_iter().enumerate() {
            let prompt = match router.vendor {
                Vendor::Junos => format!("{}@{}> ", crate::USERNAME, router.name),
                _ => format!("{}#", router.name),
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
    pub fn inject(&self, fault: &Fault<'_>) -> Result<(), UnknownTarget> {
        let mut state = self.state.write().unwrap_or_else(PoisonError::into_inner);
        let network = state.network.clone().with(fault)?;
        state.change_to(network);
        Ok(())
    }

    /// Each device's name, its platform and its server.
    pub fn devices(&self) -> impl Iterator<Item = (&str, &'static str, &Running)> {
        self.routers.iter().map(|(router, running)| (router.name.as_str(), router.vendor.platform(), running))
    }
}

/// The VRFs that a command is about.
struct Scope<'a> {
    /// The one that it names, or else the default one.
    view: View<'a>,
    /// The one that it names, or all of them if it says so.
    views: Vec<View<'a>>,
    is_named: bool,
}

fn reply(view: View<'_>, line: &str) -> String {
    view.tick();
    let vendor = view.router().vendor;
    let words: Vec<&str> = line.split_whitespace().filter(|word| *word != "vpnv4").collect();
    let answer = scope(view, &words).and_then(|(scope, words)| match vendor {
        Vendor::Ios => ios::reply(&scope, &words),
        Vendor::Nxos => nxos::reply(&scope, &words),
        Vendor::Eos => eos::reply(&scope, &words),
        Vendor::Junos => junos::reply(&scope, &words),
    });
    answer.unwrap_or_else(|| match vendor {
        Vendor::Ios => "% Invalid input detected at '^' marker.".into(),
        Vendor::Nxos => "% Invalid command at '^' marker.".into(),
        Vendor::Eos => "% Invalid input".into(),
        Vendor::Junos => "syntax error, expecting <command>.".into(),
    })
}

/// Takes `vrf NAME`, in any vendor's words, out of a command. `None` if there is no such VRF.
fn scope<'a, 'w>(view: View<'a>, words: &[&'w str]) -> Option<(Scope<'a>, Vec<&'w str>)> {
    let names_vrf = |three: &[&str]| match three {
        [_, _, "detail"] | ["ethernet-switching", ..] => false,
        [_, keyword, _] => ["vrf", "routing-instance", "instance", "table", "vpn"].contains(keyword),
        _ => false,
    };
    let Some(at) = words.windows(3).position(names_vrf) else {
        return Some((Scope { view, views: vec![view], is_named: false }, words.to_vec()));
    };
    let scope = match words[at + 2] {
        "all" | "*" => Scope { view, views: view.vrfs().collect(), is_named: true },
        name => view.in_vrf(name).map(|view| Scope { view, views: vec![view], is_named: true })?,
    };
    Some((scope, [&words[..=at], &words[at + 3..]].concat()))
}
