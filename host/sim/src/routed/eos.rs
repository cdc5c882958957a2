//! Replies in the words of Arista EOS.

use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value as Json, json};

use super::Ospf;
use super::bgp::{Path, Session, Status};
use super::forward::{Fate, Probe};
use super::state::{Port, Protocol, Route, View, narrow};
use super::text::{each, running_config};

pub fn reply(view: View<'_>, words: &[&str]) -> Option<String> {
    let without_vrf: Vec<&str> = match words.windows(2).position(|pair| matches!(pair, ["vrf", "all" | "default"])) {
        Some(at) => [&words[..at], &words[at + 2..]].concat(),
        None => words.to_vec(),
    };
    Some(match without_vrf.as_slice() {
        ["show", "ip", "bgp", ..] if view.sessions().is_empty() => "% BGP inactive".into(),
        ["show", topic @ .., "|", "json"] => {
            let mut printer = Serializer::with_formatter(Vec::new(), PrettyFormatter::with_indent(b"    "));
            model(view, topic)?.serialize(&mut printer).ok()?;
            String::from_utf8(printer.into_inner()).ok()?
        }
        ["show", "running-config"] => format!("! Command: show running-config\n{}", running_config(view)),
        ["show", "running-config", "section", "route-map"] | ["show", "ip", "prefix-list", ..] => String::new(),
        ["show", "ip", "bgp", "neighbors", neighbor @ ..] => {
            each(view.sessions_named(neighbor), |session| bgp_neighbor(view, session))
        }
        ["ping", options @ ..] => ping(&view.probe(options)?),
        ["traceroute", options @ ..] => {
            let probe = view.probe(options)?;
            let hops = probe.trace(|hop| format!("{hop} ({hop})  0.412 ms  0.388 ms  0.371 ms"), "* * *");
            format!("traceroute to {to} ({to}), 30 hops max, 60 byte packets\n{hops}", to = probe.destination)
        }
        _ => return None,
    })
}

fn model(view: View<'_>, topic: &[&str]) -> Option<Json> {
    let in_vrf = |table: Json| json!({"vrfs": {"default": table}});
    let in_ospf = |table: Json| in_vrf(json!({"instList": {"1": table}}));
    let bgp_table = |paths: Vec<&Path>| {
        let entries: Json = paths.into_iter().map(|path| (path.prefix.to_string(), bgp_entry(path))).collect();
        in_vrf(json!({"routerId": view.router().id(), "vrf": "default", "bgpRouteEntries": entries}))
    };
    Some(match topic {
        ["version"] => json!({"mfgName": "Arista", "modelName": "vEOS-lab", "version": "4.31.2F", "uptime": 2002200.5}),
        ["interfaces", name @ ..] => {
            json!({"interfaces": by_name(view.ports_named(name)?, |port| Some(interface(port)))})
        }
        ["ip", "interface", name @ ..] => json!({"interfaces": by_name(view.ports_named(name)?, |port| {
            let primary = json!({"address": port.address(), "maskLen": port.config.address.prefix_len()});
            let addresses = json!({"primaryIp": primary, "secondaryIps": {}, "secondaryIpsOrderedList": []});
            Some(json!({"name": port.config.name, "interfaceAddress": addresses, "vrf": "default"}))
        })}),
        ["lldp", "neighbors", name @ .., "detail"] => json!({"lldpNeighbors": by_name(view.ports_named(name)?, |port| {
            let far = port.neighbor()?;
            let far_port = json!({"interfaceIdType": "interfaceName", "interfaceId": format!("\"{}\"", far.config.name)});
            Some(json!({"lldpNeighborInfo": [{"systemName": far.view().router().name, "neighborInterfaceInfo": far_port}]}))
        })}),
        ["arp", ..] => in_vrf(json!({"ipV4Neighbors": view.ports().filter_map(arp_entry).collect::<Json>()})),
        ["ip", "route", wanted @ ..] => {
            let routes = narrow(view.routes(), |route| route.prefix, wanted)?.into_iter();
            let routes: Json = routes.map(|found| (found.prefix.to_string(), route(view, found))).collect();
            in_vrf(json!({"routingDisabled": false, "routes": routes}))
        }
        ["ip", "ospf", "neighbor"] => {
            in_ospf(json!({"ospfNeighborEntries": view.ports().filter_map(ospf_neighbor).collect::<Json>()}))
        }
        ["ip", "ospf", "interface"] => in_ospf(json!({"interfaces": by_name(view.ports(), ospf_interface)})),
        ["ip", "bgp", "neighbors", neighbor, "advertised-routes"] => {
            bgp_table(view.advertised(view.sessions_named(&[neighbor]).first()?))
        }
        ["ip", "bgp", wanted @ ..] => bgp_table(narrow(view.paths(), |path| path.prefix, wanted)?),
        _ => return None,
    })
}

fn by_name<'a>(ports: impl IntoIterator<Item = Port<'a>>, entry: impl Fn(Port<'a>) -> Option<Json>) -> Json {
    ports.into_iter().filter_map(|port| Some((port.config.name.clone(), entry(port)?))).collect()
}

fn interface(port: Port<'_>) -> Json {
    let (status, protocol) = match (port.config.shutdown, port.is_up()) {
        (true, _) => ("disabled", "down"),
        (false, false) => ("notconnect", "down"),
        (false, true) => ("connected", "up"),
    };
    let mut model = json!({
        "name": port.config.name, "forwardingModel": "routed", "lineProtocolStatus": protocol,
        "interfaceStatus": status, "hardware": "loopback", "description": "", "mtu": port.config.mtu,
    });
    if !port.is_loopback() {
        model["hardware"] = "ethernet".into();
        model["physicalAddress"] = port.mac(2, ":").into();
        model["interfaceCounters"] = json!({
            "inDiscards": 0, "inTotalPkts": port.packets(), "outDiscards": 0, "outTotalPkts": port.packets(),
            "linkStatusChanges": 2, "totalInErrors": 0, "inputErrorsDetail": {"fcsErrors": 0}, "totalOutErrors": 0,
        });
    }
    model
}

fn arp_entry(port: Port<'_>) -> Option<Json> {
    let far = port.neighbor()?;
    Some(json!({"address": far.address(), "age": 720, "hwAddress": far.mac(4, "."), "interface": port.config.name}))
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
        "interfaceAddress": port.address(), "interfaceMask": port.config.address.prefix_len(),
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
  BGP version 4, remote router ID {}, VRF default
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
            each(1..=*count, |n| format!("80 bytes from {destination}: icmp_seq={n} ttl=63 time=0.412 ms\n"))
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
