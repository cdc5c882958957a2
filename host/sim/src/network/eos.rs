//! Replies in the words of Arista EOS.

use serde_json::{Value as Json, json};

use super::bgp::{Path, Session, Status};
use super::forward::{Fate, Probe};
use super::state::{Port, Protocol, Route, View, narrow, write_mac};
use super::text::{each, list, optics_table, pretty, running_config, switching_reply};
use super::{Kind, Ospf, Scope, Trouble};

pub fn reply(scope: &Scope<'_>, words: &[&str]) -> Option<String> {
    let view = scope.view;
    Some(match words {
        ["show", "ip", "bgp", ..] if !view.runs_bgp() => "% BGP inactive".into(),
        ["show", topic @ .., "|", "json"] => pretty(&model(scope, topic)?),
        ["show", "interfaces", name @ .., "transceiver"] => optics_table(&view.ports_named(name)?, "     0:00:03 ago"),
        ["show", "running-config"] => format!("! Command: show running-config\n{}", running_config(view)),
        ["show", "running-config", "section", "route-map"] | ["show", "ip", "prefix-list", ..] => String::new(),
        ["show", "ip", "bgp", "neighbors", neighbor @ ..] => {
            each(&scope.views, |&view| each(view.sessions_named(neighbor), |session| bgp_neighbor(view, session)))
        }
        ["ping", options @ ..] => ping(&view.probe(options)?),
        ["traceroute", options @ ..] => {
            let probe = view.probe(options)?;
            let hops = probe.trace(|hop| format!("{hop} ({hop})  0.412 ms  0.388 ms  0.371 ms"), "* * *");
            format!("traceroute to {to} ({to}), 30 hops max, 60 byte packets\n{hops}", to = probe.destination)
        }
        _ => return switching_reply(view, words),
    })
}

fn model(scope: &Scope<'_>, topic: &[&str]) -> Option<Json> {
    let view = scope.view;
    let in_vrfs = |table: &dyn Fn(View<'_>) -> Option<Json>| {
        let tables = scope.views.iter().map(|&view| Some((view.vrf_name(), table(view)?)));
        Some(json!({"vrfs": tables.collect::<Option<Json>>()?}))
    };
    let in_ospf = |table: Json| json!({"vrfs": {"default": {"instList": {"1": table}}}});
    let bgp_table = |paths: Vec<&Path>| {
        let entries: Json = paths.into_iter().map(|path| (path.prefix.to_string(), bgp_entry(path))).collect();
        json!({"routerId": view.router().id(), "bgpRouteEntries": entries})
    };
    Some(match topic {
        ["mac", "address-table", options @ ..] => {
            let entry = |(vlan, mac, port): (u16, String, Port<'_>)| json!({"vlanId": vlan, "macAddress": mac, "entryType": "dynamic", "interface": port.config.name});
            json!({"unicastTable": {"tableEntries": view.mac_table(options).into_iter().map(entry).collect::<Json>()}})
        }
        ["vlan"] => {
            let vlans = view.router().vlans.iter();
            let vlans = vlans.map(|vlan| (vlan.id.to_string(), json!({"name": vlan.name(), "status": "active"})));
            json!({"vlans": vlans.collect::<Json>()})
        }
        ["interfaces", name @ .., "switchport"] => json!({"switchports": by_name(view.ports_named(name)?, switchport)}),
        ["version"] => json!({"mfgName": "Arista", "modelName": "vEOS-lab", "version": "4.31.2F", "uptime": 2002200.5}),
        ["interfaces", name @ ..] => {
            json!({"interfaces": by_name(view.ports_named(name)?, |port| Some(interface(port)))})
        }
        ["ip", "interface", name @ ..] => json!({"interfaces": by_name(view.ports_named(name)?, |port| {
            let primary = json!({"address": port.address(), "maskLen": port.config.address?.prefix_len()});
            let addresses = json!({"primaryIp": primary, "secondaryIps": {}, "secondaryIpsOrderedList": []});
            Some(json!({"name": port.config.name, "interfaceAddress": addresses, "vrf": port.config.vrf}))
        })}),
        ["lldp", "neighbors", name @ .., "detail"] => json!({"lldpNeighbors": by_name(view.ports_named(name)?, |port| {
            let far = port.neighbor()?;
            let far_port = json!({"interfaceIdType": "interfaceName", "interfaceId": format!("\"{}\"", far.config.name)});
            Some(json!({"lldpNeighborInfo": [{"systemName": far.view().router().name, "neighborInterfaceInfo": far_port}]}))
        })}),
        ["arp", address @ ..] => in_vrfs(&|view| {
            Some(json!({"ipV4Neighbors": view.arp_table(address).into_iter().map(arp_entry).collect::<Json>()}))
        })?,
        ["ip", "route", wanted @ ..] => in_vrfs(&|view| {
            let routes = narrow(view.routes(), |route| route.prefix, wanted)?.into_iter();
            let routes: Json = routes.map(|found| (found.prefix.to_string(), route(view, found))).collect();
            Some(json!({"routingDisabled": false, "routes": routes}))
        })?,
        ["ip", "ospf", "neighbor"] => {
            in_ospf(json!({"ospfNeighborEntries": view.ports().filter_map(ospf_neighbor).collect::<Json>()}))
        }
        ["ip", "ospf", "interface"] => in_ospf(json!({"interfaces": by_name(view.ports(), ospf_interface)})),
        ["ip", "bgp", "neighbors", neighbor, "advertised-routes"] => {
            in_vrfs(&|view| Some(bgp_table(view.advertised(view.sessions_named(&[neighbor]).first()?))))?
        }
        ["ip", "bgp", wanted @ ..] => in_vrfs(&|view| narrow(view.paths(), |path| path.prefix, wanted).map(bgp_table))?,
        _ => return None,
    })
}

fn by_name<'a>(ports: impl IntoIterator<Item = Port<'a>>, entry: impl Fn(Port<'a>) -> Option<Json>) -> Json {
    ports.into_iter().filter_map(|port| Some((port.config.name.clone(), entry(port)?))).collect()
}

fn interface(port: Port<'_>) -> Json {
    let (status, protocol) = match (port.config.shutdown, port.is_up()) {
        (true, _) => ("disabled", "down"),
        (false, false) if port.has(Trouble::ErrorDisabled) => ("errdisabled", "down"),
        (false, false) => ("notconnect", "down"),
        (false, true) => ("connected", "up"),
    };
    let mut model = json!({
        "name": port.config.name, "forwardingModel": if port.config.address.is_some() { "routed" } else { "bridged" }, "lineProtocolStatus": protocol,
        "interfaceStatus": status, "hardware": "loopback", "description": "", "mtu": port.config.mtu,
    });
    if !port.is_loopback() {
        model["hardware"] = match port.config.kind {
            Kind::Lag => "portChannel".into(),
            Kind::Vlan(_) => "vlan".into(),
            _ => "ethernet".into(),
        };
        model["physicalAddress"] = port.mac(2, ":").into();
        model["interfaceCounters"] = json!({
            "inDiscards": 0, "inTotalPkts": port.packets(), "outDiscards": 0, "outTotalPkts": port.packets(),
            "linkStatusChanges": port.carrier_changes(), "totalInErrors": port.crc_errors(),
            "inputErrorsDetail": {"fcsErrors": port.crc_errors()}, "totalOutErrors": 0,
        });
    }
    if let Some(lag) = port.lag() {
        model["interfaceMembership"] = format!("Member of {}", lag.config.name).into();
    }
    model
}

fn switchport(port: Port<'_>) -> Option<Json> {
    let settings = port.config.switchport.as_ref()?;
    let (mode, access, allowed) = match settings.native() {
        Some(_) => ("trunk", 1, list(settings.vlans(), "NONE")),
        None => ("access", settings.vlans()[0], "ALL".into()),
    };
    Some(json!({"enabled": true, "switchportInfo": {
        "mode": mode, "accessVlanId": access, "trunkingNativeVlanId": settings.native().unwrap_or(1),
        "trunkAllowedVlans": allowed,
    }}))
}

fn arp_entry((address, mac, port): (std::net::Ipv4Addr, String, Port<'_>)) -> Json {
    json!({"address": address, "age": 720, "hwAddress": write_mac(&mac, 4, "."), "interface": port.config.name})
}

fn route(view: View<'_>, route: &Route) -> Json {
    let (kind, preference) = match route.protocol {
        Protocol::Connected => ("connected", None),
        Protocol::Ospf => ("OSPF", Some(110)),
        Protocol::ExternalBgp => ("eBGP", Some(200)),
        Protocol::InternalBgp => ("iBGP", Some(200)),
    };
    let mut model = json!({
        "kernelProgrammed": true, "hardwareProgrammed": true, "directlyConnected": route.gateway.is_none(),
        "routeAction": "forward", "routeType": kind, "vias": [{"interface": view.port(route.interface).config.name}],
    });
    if let (Some(gateway), Some(preference)) = (route.gateway, preference) {
        model["vias"][0]["nexthopAddr"] = json!(gateway);
        model["preference"] = preference.into();
        model["metric"] = route.metric.into();
    }
    model
}

fn ospf_neighbor(port: Port<'_>) -> Option<Json> {
    let far = port.ospf_neighbor()?;
    Some(json!({
        "routerId": far.view().router().id(), "interfaceAddress": far.address(), "interfaceName": port.config.name,
        "priority": 0, "adjacencyState": "full", "drState": null,
    }))
}

fn ospf_interface(port: Port<'_>) -> Option<Json> {
    let ospf = port.config.ospf.filter(|_| port.is_up())?;
    Some(json!({
        "interfaceAddress": port.address(), "interfaceMask": port.net().prefix_len(),
        "area": ospf.dotted_area(), "interfaceType": if port.is_loopback() { "broadcast" } else { "p2p" },
        "cost": Ospf::COST, "helloInterval": ospf.hello_seconds, "deadInterval": ospf.dead_seconds(),
        "passive": ospf.passive, "neighborCount": port.ospf_neighbor().iter().count(),
    }))
}

fn bgp_entry(path: &Path) -> Json {
    let mut model = json!({
        "asPathEntry": {"asPathType": null, "asPath": path.as_words("i")},
        "nextHop": "", "routeType": {"valid": true, "active": true},
    });
    if let Some(peer) = path.peer {
        model["nextHop"] = json!(peer);
        model["peerEntry"] = json!({"peerAddr": peer});
    }
    json!({"address": path.prefix.addr(), "maskLength": path.prefix.prefix_len(), "bgpRoutePaths": [model]})
}

fn bgp_neighbor(view: View<'_>, session: &Session) -> String {
    let (peer, router) = (&session.peer, view.router());
    let bad_as =
        |way| format!("Active\n  Last {way} notification:Open Message Error/bad AS number, Last time 00:00:08");
    let state = match session.status {
        Status::Established(_) => "Established, up for 05:12:40".into(),
        Status::Unreachable => "Active\n  Last sent socket-error:Connect (Network is unreachable)".into(),
        Status::SentBadAs => bad_as("sent"),
        Status::ReceivedBadAs => bad_as("rcvd"),
    };
    format!(
        "BGP neighbor is {}, remote AS {}, {} link
  BGP version 4, remote router ID {}, VRF {}
  BGP state is {state}
  Neighbor Capabilities:
    Multiprotocol IPv4 Unicast: advertised{}
  Prefix Statistics:
                                   Sent      Rcvd
    IPv4 Unicast:            {:>10}{:>10}
Local AS is {}, local router ID {}
Local TCP address is {}, local port is 179

",
        peer.address,
        peer.remote_as,
        session.link(),
        view.remote_id(session),
        view.vrf_name(),
        if session.is_established() { " and received and negotiated" } else { "" },
        view.advertised(session).len(),
        view.received(session),
        router.bgp.asn,
        router.id(),
        peer.local_address,
    )
}

fn ping(probe: &Probe) -> String {
    let Probe { destination, count, .. } = probe;
    let lines = match probe.fate {
        Fate::NoRoute => return "ping: connect: Network is unreachable".into(),
        Fate::Answered(_) => {
            each(1..=probe.received(), |n| format!("80 bytes from {destination}: icmp_seq={n} ttl=63 time=0.412 ms\n"))
        }
        Fate::Unreachable(router) => format!("From {router} icmp_seq=1 Destination Net Unreachable\n"),
        Fate::Lost => String::new(),
    };
    format!(
        "PING {destination} ({destination}) 72(100) bytes of data.\n{lines}\n--- {destination} ping statistics ---\n\
         {count} packets transmitted, {} received, {}% packet loss, time 41ms",
        probe.received(),
        probe.loss_percent(),
    )
}
