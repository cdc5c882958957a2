//! What is broken in each simulated scenario, and what its users say. A question holds only the symptom.

use fastrand::Rng;
use linesman_core::FaultKind;
use linesman_sim::network::{End, Fault, Network, UnknownTarget, Vendor};

use crate::scenario::Fault as Truth;

const VENDORS: &[Vendor] = &[Vendor::Ios, Vendor::Nxos, Vendor::Eos, Vendor::Junos];
const SWITCHES: usize = 6;
const ACCESS: [&str; 3] = ["access-1", "access-2", "access-3"];
const DISTRIBUTION: &str = "dist-1";
const CORES: [&str; 2] = ["core-1", "core-2"];
const LEAVES: [&str; 3] = ["leaf-1", "leaf-2", "leaf-3"];
const STRAY_TARGET: &str = "64999:7";

pub struct Plot {
    pub name: &'static str,
    pub kind: FaultKind,
    write: fn(&mut Rng) -> Script,
}

pub const PLOTS: &[Plot] = &[
    Plot { name: "vlan-off-trunk", kind: FaultKind::VlanNotOnTrunk, write: vlan_off_trunk },
    Plot { name: "native-vlan", kind: FaultKind::NativeVlanMismatch, write: native_vlan },
    Plot { name: "error-disabled", kind: FaultKind::PortErrorDisabled, write: error_disabled },
    Plot { name: "suspended-member", kind: FaultKind::LagMemberSuspended, write: suspended_member },
    Plot { name: "two-gateways", kind: FaultKind::DualActiveGateway, write: two_gateways },
    Plot { name: "stp-churn", kind: FaultKind::SpanningTreeChurn, write: churn },
    Plot { name: "crc-errors", kind: FaultKind::PhysicalErrors, write: crc_errors },
    Plot { name: "vrf-import", kind: FaultKind::RouteTargetMismatch, write: |random| vrf_target(random, true) },
    Plot { name: "vrf-export", kind: FaultKind::RouteTargetMismatch, write: |random| vrf_target(random, false) },
    Plot { name: "leaf-vni", kind: FaultKind::VniMismatch, write: leaf_vni },
    Plot { name: "leaf-target", kind: FaultKind::RouteTargetMismatch, write: leaf_target },
];

struct Script {
    network: Network,
    question: String,
    fault: Fault<'static>,
    /// Both ends, for a fault of a cable.
    blamed: Vec<&'static str>,
    /// The innocent end.
    peer: Option<&'static str>,
}

pub struct Drawn {
    pub network: Network,
    pub question: String,
    pub truth: Truth,
}

impl Plot {
    pub fn draw(&self, seed: u64, is_broken: bool) -> Result<Drawn, UnknownTarget> {
        // With its name in the seed, each plot of one pass has other vendors.
        let seed = self.name.bytes().fold(seed, |seed, byte| seed.wrapping_mul(31).wrapping_add(byte.into()));
        let Script { network, question, fault, blamed, peer } = (self.write)(&mut Rng::with_seed(seed));
        let nodes = blamed.into_iter().map(str::to_owned).collect();
        let truth = Truth { kind: self.kind, nodes, peer: peer.map(str::to_owned), either: false };
        Ok(Drawn { network: if is_broken { network.with(&fault)? } else { network }, question, truth })
    }
}

fn shuffled<T, const N: usize>(random: &mut Rng, mut items: [T; N]) -> [T; N] {
    random.shuffle(&mut items);
    items
}

/// A campus, the access switch whose users complain, and their VLAN.
fn campus(random: &mut Rng) -> (Network, &'static str, u16) {
    (Network::campus(random.u64(..), SWITCHES, VENDORS), shuffled(random, ACCESS)[0], 10 * random.u16(1..=3))
}

/// The two ends of a trunk on the way from `access` to its gateway, in either order.
fn trunk_above(random: &mut Rng, access: &'static str) -> [&'static str; 2] {
    let other = shuffled(random, [access, CORES[0]])[0];
    shuffled(random, [DISTRIBUTION, other])
}

fn port_towards(network: &Network, router: &str, peer: &str) -> usize {
    network.port_towards(router, peer).expect("the campus has a trunk between the two")
}

/// One cable's port, of the LAG between two switches.
fn member_towards(network: &Network, router: &str, peer: &str) -> usize {
    let lag = Some(port_towards(network, router, peer));
    let is_member = |end: &&End| network.routers[end.router].name == router && network.interface(**end).lag == lag;
    network.cables.iter().flatten().find(is_member).expect("the trunk is a LAG").interface
}

fn host_port(network: &Network, switch: &str, vlan: u16) -> End {
    let is_it = |at: &End| {
        let in_vlan = network.interface(*at).switchport.as_ref().is_some_and(|port| port.vlans() == [vlan]);
        in_vlan && network.routers[at.router].name == switch
    };
    network.hosts.iter().map(|host| host.at).find(is_it).expect("an access switch has a host in each VLAN")
}

fn vlan_off_trunk(random: &mut Rng) -> Script {
    let (network, access, vlan) = campus(random);
    let [router, peer] = shuffled(random, [access, DISTRIBUTION]);
    let fault = Fault::VlanOffTrunk { router, port: port_towards(&network, router, peer), vlan };
    let question = format!("Users in VLAN {vlan} on {access} cannot reach anything.");
    Script { network, question, fault, blamed: vec![router], peer: Some(peer) }
}

fn native_vlan(random: &mut Rng) -> Script {
    let (network, access, vlan) = campus(random);
    let [router, peer] = shuffled(random, [access, DISTRIBUTION]);
    let fault = Fault::NativeVlan { router, port: port_towards(&network, router, peer), vlan };
    let question = format!("Users in VLAN {vlan} on {access} cannot reach anything.");
    Script { network, question, fault, blamed: vec![router], peer: Some(peer) }
}

fn error_disabled(random: &mut Rng) -> Script {
    let (network, router, vlan) = campus(random);
    let at = host_port(&network, router, vlan);
    let question = format!("The PC on {router} {} has no network.", network.interface(at).name);
    let fault = Fault::ErrorDisabled { router, port: at.interface };
    Script { network, question, fault, blamed: vec![router], peer: None }
}

fn suspended_member(random: &mut Rng) -> Script {
    let (network, access, _) = campus(random);
    let [router, peer] = trunk_above(random, access);
    let fault = Fault::SuspendedMember { router, port: member_towards(&network, router, peer) };
    let question = format!("Transfers from {access} are slow.");
    Script { network, question, fault, blamed: vec![router], peer: Some(peer) }
}

fn two_gateways(random: &mut Rng) -> Script {
    let (network, access, vlan) = campus(random);
    let [router, peer] = shuffled(random, CORES);
    let fault = Fault::GatewayGroup { router, vlan, group: random.u8(40..100) };
    let question = format!("Connections from VLAN {vlan} on {access} break at random.");
    Script { network, question, fault, blamed: vec![router], peer: Some(peer) }
}

fn churn(random: &mut Rng) -> Script {
    let (network, _, vlan) = campus(random);
    let [access, router, _] = shuffled(random, ACCESS);
    let fault = Fault::FlappingPort { router, port: host_port(&network, router, vlan).interface };
    let question = format!("Calls in VLAN {vlan} on {access} stutter every few seconds.");
    Script { network, question, fault, blamed: vec![router], peer: None }
}

fn crc_errors(random: &mut Rng) -> Script {
    let (network, access, _) = campus(random);
    let [router, peer] = trunk_above(random, access);
    let fault = Fault::CrcErrors { router, port: member_towards(&network, router, peer) };
    let question = format!("Transfers from {access} are slow.");
    Script { network, question, fault, blamed: vec![router, peer], peer: None }
}

fn vrf_target(random: &mut Rng, is_import: bool) -> Script {
    let (network, vrf) = (Network::vpn(random.u64(..), VENDORS), shuffled(random, ["red", "blue"])[0]);
    let [(near, receiver), (far, sender)] = shuffled(random, [(1, "pe-1"), (2, "pe-2")]);
    let customer = network.routers.iter().find(|router| router.name == format!("ce-{vrf}-{far}"));
    let lan = customer.and_then(|router| router.interfaces.last()?.address).expect("each customer has a LAN");
    let question = format!("In VRF {vrf}, ce-{vrf}-{near} cannot reach {}.", lan.addr());
    let (fault, router, peer) = match is_import {
        true => (Fault::ImportTarget { router: receiver, vrf, target: STRAY_TARGET }, receiver, sender),
        false => (Fault::ExportTarget { router: sender, vrf, target: STRAY_TARGET }, sender, receiver),
    };
    Script { network, question, fault, blamed: vec![router], peer: Some(peer) }
}

/// The question names either the broken leaf or a sound one.
fn leaves(random: &mut Rng) -> (Network, &'static str, &'static str) {
    let [broken, sound, _] = shuffled(random, LEAVES);
    (Network::fabric(random.u64(..), VENDORS), broken, shuffled(random, [broken, sound])[0])
}

fn leaf_vni(random: &mut Rng) -> Script {
    let ((network, router, named), vlan) = (leaves(random), 10 * random.u16(1..=3));
    let fault = Fault::Vni { router, vlan, vni: random.u32(5000..6000) };
    let question = format!("Servers in VLAN {vlan} on {named} cannot reach some in other racks.");
    Script { network, question, fault, blamed: vec![router], peer: None }
}

fn leaf_target(random: &mut Rng) -> Script {
    let (network, router, named) = leaves(random);
    let (vrf, target) = ("red", STRAY_TARGET);
    let faults = [Fault::ImportTarget { router, vrf, target }, Fault::ExportTarget { router, vrf, target }];
    let [fault, _] = shuffled(random, faults);
    let question = format!("Servers in VRF {vrf} on {named} cannot reach some in other racks.");
    Script { network, question, fault, blamed: vec![router], peer: None }
}
