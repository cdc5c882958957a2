//! Replies in the words of Junos. Every address sits on unit 0 of its port.

mod switching;

use serde_json::{Value as Json, json};

use super::bgp::{Path, Session, Status};
use super::forward::{Fate, Probe};
use super::state::{Port, Protocol, Route, View, narrow};
use super::{Kind, Ospf, Scope, Trouble};

pub fn reply(scope: &Scope<'_>, words: &[&str]) -> Option<String> {
    let view = scope.view;
    Some(match words {
        ["show", "version"] => format!("Hostname: {}\nModel: vmx\nJunos: 22.4R2.8", view.router().name),
        ["show", "bgp", ..] if !view.runs_bgp() => "BGP is not running".into(),
        ["show", "configuration", "routing-options", "static", "|", "display", "set"] => String::new(),
        ["show", "configuration", "policy-options", "|", "display", "inheritance"] => String::new(),
        ["show", "configuration", "|", "display", "inheritance"] => {
            format!("version 22.4R2.8;\nsystem {{\n    host-name {};\n}}", view.router().name)
        }
        ["show", topic @ .., "|", "display", "json"] => print(&model(scope, topic)?, 0),
        ["ping", options @ ..] => ping(&view.probe(options)?),
        ["traceroute", options @ ..] => {
            let probe = view.probe(options)?;
            let hops = probe.trace(|hop| format!("{hop}  0.912 ms  0.788 ms  0.771 ms"), "* * *");
            format!("traceroute to {to} ({to}), 20 hops max, 52 byte packets\n{hops}", to = probe.destination)
        }
        _ => return switching::reply(scope, words),
    })
}

fn model(scope: &Scope<'_>, topic: &[&str]) -> Option<Json> {
    let view = scope.view;
    // Unless a command names an instance, it is about all of them.
    let views: Vec<_> = if scope.is_named { scope.views.clone() } else { view.vrfs().collect() };
    let all = |entry: fn(Port<'_>) -> Option<Json>| view.ports().filter_map(entry).collect::<Json>();
    let tables = |routes: &dyn Fn(View<'_>) -> Option<Json>| {
        let table = |&view: &View<'_>| Some(json!({"table-name": table_name(view), "rt": routes(view)?}));
        Some(json!({"route-information": {"route-table": views.iter().map(table).collect::<Option<Json>>()?}}))
    };
    Some(match topic {
        ["interfaces", "terse"] => {
            json!({"interface-information": {"logical-interface": all(terse_unit)}})
        }
        ["interfaces", name @ .., "extensive"] | ["interfaces", name @ ..] => {
            let is_named = |port: &Port<'_>| name.iter().all(|name| *name == port_name(*port));
            let ports: Vec<_> = view.ports().filter(is_named).collect();
            let ports: Json = ports.chunk_by(|a, b| port_name(*a) == port_name(*b)).map(interface).collect();
            json!({"interface-information": {"physical-interface": ports}})
        }
        ["lldp", "neighbors"] => {
            json!({"lldp-neighbors-information": {"lldp-neighbor-information": all(lldp_neighbor)}})
        }
        ["arp", "no-resolve"] => {
            let entries: Json = views.iter().flat_map(|view| view.arp_table(&[])).map(arp_entry).collect();
            json!({"arp-table-information": {"arp-table-entry": entries}})
        }
        ["ospf", "neighbor"] if !scope.is_named => {
            json!({"ospf-neighbor-information": {"ospf-neighbor": all(ospf_neighbor)}})
        }
        ["ospf", "neighbor"] => json!({"ospf-neighbor-information-all": {
            "ospf-instance-neighbor": {"ospf-instance-name": "master", "ospf-neighbor": all(ospf_neighbor)},
        }}),
        ["ospf", "interface", name @ .., "detail"] => {
            let interfaces: Json = view.ports_named(name)?.into_iter().filter_map(ospf_interface).collect();
            json!({"ospf-interface-information": {"ospf-interface": interfaces}})
        }
        ["bgp", "neighbor", neighbor @ ..] => {
            let of_vrf = |&view: &View<'_>| -> Vec<Json> {
                view.sessions_named(neighbor).into_iter().map(|session| bgp_peer(view, session)).collect()
            };
            let peers: Json = views.iter().flat_map(of_vrf).collect();
            json!({"bgp-information": {"bgp-peer": peers}})
        }
        ["route", "advertising-protocol", "bgp", neighbor] => {
            let entry = |path: &Path| {
                let entry = json!({"active-tag": "*", "as-path": path.as_words("I"), "nh": {"to": "Self"}});
                json!({"rt-destination": path.prefix, "rt-entry": entry})
            };
            tables(&|view| {
                let sessions = view.sessions_named(&[neighbor]).into_iter();
                Some(sessions.flat_map(|session| view.advertised(session)).map(entry).collect())
            })?
        }
        ["route", options @ ..] => {
            let wanted: Vec<&str> =
                options.iter().copied().filter(|word| !["exact", "protocol", "bgp"].contains(word)).collect();
            let is_wanted = |route: &&Route| !options.contains(&"bgp") || route.protocol >= Protocol::ExternalBgp;
            tables(&|view| {
                let routes = narrow(view.routes(), |route| route.prefix, &wanted)?.into_iter().filter(is_wanted);
                Some(routes.map(|found| route(view, found)).collect())
            })?
        }
        _ => return None,
    })
}

/// Junos writes every element as an array of objects, and a leaf as `{"data": ...}`. What is absent has no key.
fn print(element: &Json, depth: usize) -> String {
    let (outer, inner) = ("    ".repeat(depth), "    ".repeat(depth + 1));
    let member = |(key, value): (&String, &Json)| {
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let items: Vec<_> = items.iter().filter(|item| !item.is_null()).map(|item| print(item, depth + 1)).collect();
        (!items.is_empty()).then(|| format!("{inner}\"{key}\" : [\n{}\n{inner}]", items.join(",\n")))
    };
    let members = match element {
        Json::Object(members) => members.iter().filter_map(member).collect::<Vec<_>>().join(",\n"),
        Json::Bool(_) => format!("{inner}\"data\" : [null]"),
        Json::String(_) => format!("{inner}\"data\" : {element}"),
        number => format!("{inner}\"data\" : \"{number}\""),
    };
    format!("{outer}{{\n{members}\n{outer}}}")
}

/// The interfaces of all VLANs are units of one port.
fn port_name(port: Port<'_>) -> &str {
    port.config.name.split('.').next().unwrap_or_default()
}

fn table_name(view: View<'_>) -> String {
    view.vrf().map_or_else(|| "inet.0".into(), |vrf| format!("{}.inet.0", vrf.name))
}

fn up_or_down(is_up: bool) -> &'static str {
    if is_up { "up" } else { "down" }
}

fn terse_unit(port: Port<'_>) -> Option<Json> {
    let local = if port.is_loopback() { json!(port.address()) } else { json!(port.config.address?) };
    Some(json!({
        "name": port.unit(), "admin-status": "up", "oper-status": up_or_down(port.is_up()),
        "address-family": {"address-family-name": "inet", "interface-address": {"ifa-local": local}},
        "vrfname": port.view().vrf().map(|vrf| &vrf.name),
    }))
}

fn interface(units: &[Port<'_>]) -> Json {
    let port = units[0];
    let is_ethernet = !port.is_loopback();
    let stays_up = matches!(port.config.kind, Kind::Vlan(_));
    json!({
        "name": port_name(port),
        "admin-status": up_or_down(stays_up || !port.config.shutdown),
        "oper-status": up_or_down(stays_up || port.is_up()),
        "if-type": port.is_loopback().then_some("Loopback"),
        "link-level-type": is_ethernet.then_some("Ethernet"),
        "mtu": port.config.mtu + 14,
        "bpdu-error": if port.has(Trouble::ErrorDisabled) { "Detected" } else { "none" },
        "current-physical-address": is_ethernet.then(|| port.mac(2, ":")),
        "traffic-statistics": {"input-packets": port.packets(), "output-packets": port.packets()},
        "input-error-list": {"input-errors": port.crc_errors(), "input-drops": 0},
        "output-error-list": {"carrier-transitions": port.carrier_changes(), "output-errors": 0, "output-drops": 0},
        "ethernet-mac-statistics": is_ethernet.then(|| json!({"input-crc-errors": port.crc_errors()})),
        "logical-interface": units.iter().map(unit).collect::<Json>(),
    })
}

fn unit(port: &Port<'_>) -> Json {
    let is_disabled = port.config.shutdown && matches!(port.config.kind, Kind::Vlan(_));
    let flag = if port.is_up() {
        "iff-up"
    } else if is_disabled {
        "iff-disabled"
    } else {
        "iff-device-down"
    };
    let family = match (port.lag(), port.config.address) {
        (Some(lag), _) => json!({"address-family-name": "aenet", "ae-bundle-name": lag.unit()}),
        (None, Some(_)) => json!({"address-family-name": "inet", "mtu": port.config.mtu}),
        (None, None) => json!({"address-family-name": "eth-switch"}),
    };
    json!({"name": port.unit(), "if-config-flags": {flag: true, "iff-snmp-traps": true}, "address-family": family})
}

fn lldp_neighbor(port: Port<'_>) -> Option<Json> {
    let far = port.neighbor()?;
    Some(json!({
        "lldp-local-port-id": port.config.name, "lldp-remote-chassis-id": far.mac(2, ":"),
        "lldp-remote-port-id": far.config.name, "lldp-remote-system-name": far.view().router().name,
    }))
}

fn arp_entry((address, mac, port): (std::net::Ipv4Addr, String, Port<'_>)) -> Json {
    json!({"mac-address": mac, "ip-address": address, "interface-name": port.unit(), "arp-table-entry-flags": {"none": true}})
}

fn ospf_neighbor(port: Port<'_>) -> Option<Json> {
    let far = port.ospf_neighbor()?;
    Some(json!({
        "neighbor-address": far.address(), "interface-name": port.unit(), "ospf-neighbor-state": "Full",
        "neighbor-id": far.view().router().id(), "neighbor-priority": 128, "activity-timer": 34,
    }))
}

fn ospf_interface(port: Port<'_>) -> Option<Json> {
    let ospf = port.config.ospf?;
    Some(json!({
        "interface-name": port.unit(), "ospf-interface-state": if port.is_up() { "PtToPt" } else { "Down" },
        "ospf-area": ospf.dotted_area(), "neighbor-count": port.ospf_neighbor().iter().count(), "interface-type": "P2P",
        "interface-address": port.address(), "address-mask": port.net().netmask(),
        "interface-cost": Ospf::COST, "passive": ospf.passive.then_some("Passive"),
        "hello-interval": ospf.hello_seconds, "dead-interval": ospf.dead_seconds(),
        "ospf-stub-type": "Not Stub", "authentication-type": "None",
    }))
}

fn route(view: View<'_>, route: &Route) -> Json {
    let (protocol, preference) = match route.protocol {
        Protocol::Connected => ("Direct", 0),
        Protocol::Ospf => ("OSPF", 10),
        Protocol::ExternalBgp | Protocol::InternalBgp => ("BGP", 170),
    };
    let path = view.paths().iter().find(|path| path.prefix == route.prefix && protocol == "BGP");
    json!({"rt-destination": route.prefix, "rt-entry": {
        "active-tag": "*", "protocol-name": protocol, "preference": preference,
        "metric": (route.protocol == Protocol::Ospf).then_some(route.metric),
        "learned-from": route.next_hop.filter(|_| route.protocol == Protocol::InternalBgp),
        "as-path": path.map(|path| path.as_words("I")),
        "nh": {"selected-next-hop": true, "to": route.gateway, "via": view.port(route.interface).unit()},
    }})
}

fn bgp_peer(view: View<'_>, session: &Session) -> Json {
    let (peer, is_up) = (&session.peer, session.is_established());
    let is_refused = matches!(session.status, Status::SentBadAs | Status::ReceivedBadAs);
    let with_port = |address, port| if is_up { format!("{address}+{port}") } else { format!("{address}") };
    let counts = json!({
        "name": table_name(view), "accepted-prefix-count": view.received(session),
        "advertised-prefix-count": view.advertised(session).len(),
    });
    json!({
        "peer-address": with_port(peer.address, 179), "peer-as": peer.remote_as,
        "local-address": with_port(peer.local_address, 52_110), "local-as": view.router().bgp.asn,
        "peer-group": session.link(), "peer-cfg-rti": view.vrf().map_or("master", |vrf| &vrf.name),
        "peer-type": if session.is_internal { "Internal" } else { "External" },
        "peer-state": if is_up { "Established" } else { "Active" },
        "last-error": if is_refused { "Open Message Error" } else { "None" },
        "bgp-option-information": {"bgp-options": "Preference PeerAS Refresh", "holdtime": 90},
        "flap-count": u8::from(!is_up),
        "peer-id": is_up.then(|| view.remote_id(session)), "local-id": is_up.then(|| view.router().id()),
        "bgp-rib": is_up.then_some(counts),
    })
}

fn ping(probe: &Probe) -> String {
    let Probe { destination, count, .. } = probe;
    let marks = match probe.fate {
        Fate::Answered(_) => "!".repeat(probe.received()) + &".".repeat(count - probe.received()),
        Fate::NoRoute => "ping: sendto: No route to host\n.".repeat(*count),
        Fate::Unreachable(router) => format!("36 bytes from {router}: Destination Net Unreachable\n.").repeat(*count),
        Fate::Lost => ".".repeat(*count),
    };
    format!(
        "PING {destination} ({destination}): 56 data bytes\n{marks}\n--- {destination} ping statistics ---\n\
         {count} packets transmitted, {} packets received, {}% packet loss",
        probe.received(),
        probe.loss_percent(),
    )
}
