use std::net::Ipv4Addr;

use super::bgp::Status;
use super::forward::Fate;
use super::switching::Role;
use super::*;

const ALL: [Vendor; 4] = [Vendor::Ios, Vendor::Nxos, Vendor::Eos, Vendor::Junos];

fn sites() -> Network {
    Network::two_sites([Vendor::Eos, Vendor::Ios, Vendor::Junos])
}

fn campus() -> Network {
    Network::campus(7, 6, &ALL)
}

fn broken(network: Network, fault: &Fault<'_>) -> State {
    State::new(network.with(fault).unwrap())
}

fn view<'a>(state: &'a State, router: &str) -> View<'a> {
    state.view(state.network.position(router).unwrap())
}

/// For each host, whether `core-1` can ping it.
fn reached(state: &State) -> Vec<bool> {
    let answers = |host: &Host| view(state, "core-1").probe(&[&host.address.to_string()]).unwrap().received() > 0;
    state.network.hosts.iter().map(answers).collect()
}

#[test]
fn every_routing_fault_cuts_the_sites_apart_and_shows_in_the_sessions() {
    use Status::{Established, ReceivedBadAs, SentBadAs, Unreachable};
    let ping = |state: &State| state.view(0).round_trip(Ipv4Addr::new(10, 1, 0, 1), Ipv4Addr::new(10, 2, 0, 1));
    let (edge_a, edge_b) = (Established((0, 0)), Established((2, 0)));
    assert_eq!(ping(&State::new(sites())), Fate::Answered((2, 0)));
    let wrong_as = |router, peer| Fault::WrongRemoteAs { router, peer, remote_as: 9 };
    for (fault, sessions_of_core) in [
        (Fault::ShutPort { router: "core-a", port: 2 }, [edge_a, Unreachable]),
        (Fault::CutCable { router: "edge-b", port: 1 }, [edge_a, Unreachable]),
        (Fault::OspfArea { router: "edge-a", port: 1, area: 7 }, [Unreachable, edge_b]),
        (Fault::OspfHello { router: "core-a", port: 1, seconds: 1 }, [Unreachable, edge_b]),
        (wrong_as("core-a", "edge-b"), [edge_a, SentBadAs]),
        (wrong_as("edge-b", "core-a"), [edge_a, ReceivedBadAs]),
    ] {
        let state = broken(sites(), &fault);
        assert_eq!(ping(&state), Fate::NoRoute, "{fault:?}");
        let statuses: Vec<_> = state.view(1).sessions().iter().map(|session| session.status).collect();
        assert_eq!(statuses, sessions_of_core, "{fault:?}");
    }
}

#[test]
fn a_ping_needs_the_way_back() {
    assert!(sites().reply("edge-a", "ping 10.2.0.1").unwrap().contains(" 0 received"));
    assert!(sites().reply("edge-a", "ping 10.2.0.1 source 10.1.0.1").unwrap().contains(" 5 received"));
}

#[test]
fn a_fault_on_nothing_is_an_error() {
    assert!(sites().with(&Fault::OspfArea { router: "core-a", port: 2, area: 1 }).is_err());
    assert!(sites().with(&Fault::ShutPort { router: "core-z", port: 1 }).is_err());
}

#[test]
fn mac_tables_lead_to_a_host_behind_two_lags_among_200_switches() {
    let state = State::new(Network::campus(1, 200, &ALL));
    let host = state.network.hosts.last().unwrap();
    let (mut switch, mut lags) = (view(&state, "core-1"), 0);
    let port = loop {
        let (.., port) = switch.mac_table(&[&host.mac])[0];
        let Some(member) = port.members().next() else { break port };
        (switch, lags) = (member.neighbor().unwrap().view(), lags + 1);
    };
    assert_eq!((state.network.routers.len(), lags, port.end), (200, 2, host.at));
}

#[test]
fn spanning_tree_blocks_the_spare_uplink_until_it_is_needed() {
    let uplink = |core| campus().port_towards("dist-1", core).unwrap();
    assert_eq!(view(&State::new(campus()), "dist-1").port(uplink("core-2")).role(10), Some(Role::Alternate));
    let state = broken(campus(), &Fault::ShutPort { router: "dist-1", port: uplink("core-1") });
    assert_eq!(view(&state, "dist-1").port(uplink("core-2")).role(10), Some(Role::Root));
    assert_eq!(reached(&state), [true; 9]);
}

#[test]
fn a_switching_fault_cuts_off_just_the_hosts_behind_it() {
    let (router, port) = ("access-1", campus().port_towards("access-1", "dist-1").unwrap());
    for (fault, first_three) in [
        (Fault::VlanOffTrunk { router, port, vlan: 20 }, [true, false, true]),
        (Fault::NativeVlan { router, port, vlan: 30 }, [true, true, false]),
        (Fault::ErrorDisabled { router, port: campus().hosts[0].at.interface }, [false, true, true]),
        (Fault::SuspendedMember { router, port: port + 1 }, [true; 3]),
    ] {
        assert_eq!(reached(&broken(campus(), &fault)), [first_three, [true; 3], [true; 3]].concat(), "{fault:?}");
    }
}

#[test]
fn gateways_in_different_groups_are_both_active() {
    let active = |state: &State| {
        state.places().iter().flat_map(|&at| state.at(at).ports()).filter(|port| port.is_active_gateway()).count()
    };
    assert_eq!(active(&State::new(campus())), 3);
    assert_eq!(active(&broken(campus(), &Fault::GatewayGroup { router: "core-2", vlan: 10, group: 99 })), 4);
}

#[test]
fn topology_changes_point_along_the_tree_to_the_flapping_port() {
    let at = campus().hosts[0].at;
    let state = broken(campus(), &Fault::FlappingPort { router: "access-1", port: at.interface });
    let source = |router| view(&state, router).spanning_trees()[1].last_change_from.unwrap().end.interface;
    assert_eq!(Some(source("core-1")), campus().port_towards("core-1", "dist-1"));
    assert_eq!(Some(source("dist-1")), campus().port_towards("dist-1", "access-1"));
    assert_eq!(source("access-1"), at.interface);
}

#[test]
fn a_wrong_target_loses_the_route_in_one_vrf_though_another_has_the_same_prefix() {
    let ping = |state: &State, vrf: &str| {
        let lan = |site: u8| view(state, &format!("ce-{vrf}-{site}")).ports().last().unwrap().address();
        let fate = view(state, &format!("ce-{vrf}-1")).round_trip(lan(1), lan(2));
        fate == Fate::Answered(view(state, &format!("ce-{vrf}-2")).place())
    };
    let healthy = State::new(Network::vpn(3, &ALL));
    assert!(ping(&healthy, "red") && ping(&healthy, "blue"));
    for fault in [
        Fault::ImportTarget { router: "pe-1", vrf: "red", target: "1:1" },
        Fault::ExportTarget { router: "pe-2", vrf: "red", target: "1:1" },
        Fault::WrongRemoteAs { router: "pe-2", peer: "ce-red-2", remote_as: 9 },
    ] {
        let state = broken(Network::vpn(3, &ALL), &fault);
        assert!(!ping(&state, "red") && ping(&state, "blue"), "{fault:?}");
    }
}
