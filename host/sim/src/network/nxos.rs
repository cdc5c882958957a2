//! Replies in the words of Cisco NX-OS.

use serde_json::{Value as Json, json};

use super::bgp::{Path, Session, Status};
use super::forward::{Fate, Probe};
use super::state::{Port, Protocol, Route, View, narrow, write_mac};
use super::text::{each, pretty, running_config, switching_reply, switchport_head};
use super::{Kind, Ospf, Scope, Trouble};

pub fn reply(scope: &Scope<'_>, words: &[&str]) -> Option<String> {
    let view = scope.view;
    Some(match words {
        ["show", "bgp", ..] if !view.runs_bgp() => "Note: BGP process currently not running".into(),
        ["show", topic @ .., "|", "json"] => match model(scope, topic)? {
            Json::Object(members) if members.is_empty() => String::new(),
            model => pretty(&model),
        },
        ["show", "running-config"] => format!("!Command: show running-config\n{}", running_config(view)),
        ["show", "ip", "prefix-list", ..] | ["show", "route-map", ..] => String::new(),
        ["show", "ip", "interface", name @ ..] => {
            let ports = view.ports_named(name)?;
            let views = if name.is_empty() { scope.views.clone() } else { vec![ports[0].view()] };
            each(views, |view| addresses(view, &ports))
        }
        ["show", "interface", name @ .., "switchport"] => each(view.switchports_named(name)?, |(port, settings)| {
            let mode = if settings.native().is_some() { "trunk" } else { "access" };
            let rest = switchport_head(settings, "  ", "Allowed");
            format!("Name: {}\n  Switchport: Enabled\n  Operational Mode: {mode}\n{rest}", port.config.name)
        }),
        ["show", "interface", name @ .., "transceiver", "details"] => {
            each(view.ports_named(name)?, |port| each(port.light(), |light| optic(port, light)))
        }
        ["show", "nve", "vni"] => {
            let line = |(vlan, vni)| format!("nve1      {vni:<8} UnicastBGP        Up    CP   L2 [{vlan}]\n");
            format!("Interface VNI      Multicast-group   State Mode Type [BD/VRF]\n{}", each(view.vnis(), line))
        }
        ["show", "bgp", "ipv4", "unicast", wanted @ ..] => each(&scope.views, |&view| {
            let wanted = if wanted == ["detail"] { &[] } else { wanted };
            each(narrow(view.paths(), |path| path.prefix, wanted).unwrap_or_default(), |path| bgp_path(view, path))
        }),
        ["ping", options @ ..] => ping(&view.probe(options)?),
        ["traceroute", options @ ..] => {
            let probe = view.probe(options)?;
            let hops = probe.trace(|hop| format!("{hop} ({hop})  0.8 ms  0.5 ms  0.5 ms"), "* * *");
            format!("traceroute to {to} ({to}), 30 hops max, 40 byte packets\n{hops}", to = probe.destination)
        }
        _ => return switching_reply(view, words),
    })
}

fn model(scope: &Scope<'_>, topic: &[&str]) -> Option<Json> {
    let view = scope.view;
    let in_vrfs = |row: &dyn Fn(View<'_>) -> Json| {
        table("vrf", scope.views.iter().map(|&view| with(json!({"vrf-name-out": view.vrf_name()}), row(view))))
    };
    let in_ospf = |rows: Json| table("ctx", [with(json!({"ptag": "1", "cname": "default"}), rows)]);
    let named = |words: &[&str]| view.ports_named(words.strip_prefix(&["interface"]).unwrap_or(words));
    Some(match topic {
        ["version"] => json!({"nxos_ver_str": "10.3(4a)", "chassis_id": "Nexus9000", "host_name": view.router().name}),
        ["interface", name @ ..] => table("interface", view.ports_named(name)?.into_iter().map(interface)),
        ["mac", "address-table", options @ ..] => {
            table("mac_address", view.mac_table(options).into_iter().map(mac_entry))
        }
        ["lldp", "neighbors", name @ ..] => table("nbor", named(name)?.into_iter().filter_map(lldp_neighbor)),
        ["cdp", "neighbors", name @ ..] => {
            table("cdp_neighbor_brief_info", named(name)?.into_iter().filter_map(cdp_neighbor))
        }
        ["ip", "arp", address @ .., "detail"] => in_vrfs(&|view| {
            let entry = |(address, mac, port): (_, String, Port<'_>)| {
                let mac = write_mac(&mac, 4, ".");
                json!({"intf-out": port.config.name, "ip-addr-out": address, "time-stamp": "PT12M", "mac": mac})
            };
            table("adj", view.arp_table(address).into_iter().map(entry))
        }),
        ["ip", "route", wanted @ ..] => in_vrfs(&|view| {
            let routes = narrow(view.routes(), |route| route.prefix, wanted).unwrap_or_default();
            let prefixes = table("prefix", routes.into_iter().map(|found| route(view, found)));
            table("addrf", [with(json!({"addrf": "ipv4"}), prefixes)])
        }),
        ["bgp", "all", "summary"] => in_vrfs(
            &|view| json!({"vrf-router-id": view.router().id(), "vrf-local-as": view.router().bgp.asn.to_string()}),
        ),
        ["bgp", "all", "neighbors", neighbor @ ..] => {
            let sessions =
                scope.views.iter().flat_map(|&view| view.sessions_named(neighbor).into_iter().map(move |s| (view, s)));
            table("neighbor", sessions.map(|(view, session)| bgp_peer(view, session)))
        }
        ["ip", "ospf", "neighbors"] => in_ospf(table("nbr", view.ports().filter_map(ospf_neighbor))),
        ["ip", "ospf", "interface"] => in_ospf(table("intf", view.ports().filter_map(ospf_interface))),
        _ => return None,
    })
}

/// A table with one row holds it without an array, and one with none is left out.
fn table(name: &str, rows: impl IntoIterator<Item = Json>) -> Json {
    let rows = match <[Json; 1]>::try_from(rows.into_iter().collect::<Vec<_>>()) {
        Ok([row]) => row,
        Err(rows) if rows.is_empty() => return json!({}),
        Err(rows) => rows.into(),
    };
    json!({format!("TABLE_{name}"): {format!("ROW_{name}"): rows}})
}

fn with(mut object: Json, more: Json) -> Json {
    if let (Some(members), Json::Object(more)) = (object.as_object_mut(), more) {
        members.extend(more);
    }
    object
}

fn up_or_down(is_up: bool) -> &'static str {
    if is_up { "up" } else { "down" }
}

fn interface(port: Port<'_>) -> Json {
    let (config, oper, admin) = (port.config, up_or_down(port.is_up()), up_or_down(!port.config.shutdown));
    if let Kind::Vlan(_) = config.kind {
        return json!({
            "interface": config.name, "svi_admin_state": admin, "svi_line_proto": oper, "svi_mac": port.mac(4, "."),
            "svi_mtu": config.mtu,
        });
    }
    let mut model = json!({
        "interface": config.name, "state": oper, "admin_state": admin, "eth_hw_addr": port.mac(4, "."),
        "eth_mtu": config.mtu.to_string(), "eth_reset_cntr": port.carrier_changes(), "eth_inpkts": port.packets(),
        "eth_crc": port.crc_errors().to_string(), "eth_inerr": port.crc_errors().to_string(), "eth_indiscard": "0",
        "eth_outpkts": port.packets(), "eth_outerr": "0", "eth_outdiscard": "0",
    });
    if port.has(Trouble::ErrorDisabled) {
        model["state_rsn_desc"] = "BPDUGuard errDisabled".into();
    }
    if let Some(lag) = port.lag() {
        model["eth_bundle"] = lag.short_name().into();
    }
    model
}

fn addresses(view: View<'_>, named: &[Port<'_>]) -> String {
    let lines = each(view.routed_ports().filter(|port| named.iter().any(|named| named.end == port.end)), |port| {
        let (link, admin) = (up_or_down(port.is_up()), up_or_down(!port.config.shutdown));
        format!(
            "{}, Interface status: protocol-{link}/link-{link}/admin-{admin}, iod: 4,\n  \
             IP address: {}, IP subnet: {} route-preference: 0, tag: 0\n",
            port.config.name,
            port.address(),
            port.net().trunc()
        )
    });
    format!("IP Interface Status for VRF \"{}\"\n{lines}\n", view.vrf_name())
}

fn optic(port: Port<'_>, (tx, rx): (f64, f64)) -> String {
    format!(
        "{}\n    transceiver is present\n  Tx Power     {tx:>6.2} dBm       1.69 dBm  -11.30 dBm\n  \
         Rx Power     {rx:>6.2} dBm       2.00 dBm  -13.90 dBm\n\n",
        port.config.name
    )
}

fn mac_entry((vlan, mac, port): (u16, String, Port<'_>)) -> Json {
    json!({"disp_mac_addr": write_mac(&mac, 4, "."), "disp_vlan": vlan.to_string(), "disp_port": port.config.name})
}

fn lldp_neighbor(port: Port<'_>) -> Option<Json> {
    let far = port.neighbor()?;
    Some(json!({"chassis_id": far.view().router().name, "l_port_id": port.short_name(), "port_id": far.config.name}))
}

fn cdp_neighbor(port: Port<'_>) -> Option<Json> {
    let far = port.cdp_neighbor()?;
    Some(json!({"device_id": far.view().router().name, "intf_id": port.config.name, "port_id": far.config.name}))
}

fn route(view: View<'_>, route: &Route) -> Json {
    let port = view.port(route.interface);
    let (client, preference) = match route.protocol {
        Protocol::Connected => ("direct".into(), 0),
        Protocol::Ospf => ("ospf-1".into(), 110),
        Protocol::ExternalBgp => (format!("bgp-{}", view.router().bgp.asn), 20),
        Protocol::InternalBgp => (format!("bgp-{}", view.router().bgp.asn), 200),
    };
    let mut path = json!({
        "ipnexthop": route.next_hop.unwrap_or(port.address()), "pref": preference, "metric": route.metric,
        "clientname": client, "ubest": "true",
    });
    if route.protocol <= Protocol::Ospf {
        path["ifname"] = port.short_name().into();
    }
    with(json!({"ipprefix": route.prefix}), table("path", [path]))
}

fn bgp_peer(view: View<'_>, session: &Session) -> Json {
    let (peer, is_up) = (&session.peer, session.is_established());
    let reason = |status| if session.status == status { "bad peer AS error" } else { "No error" };
    let family = json!({
        "per-af-name": "IPv4 Unicast", "pfxrecvd": view.received(session), "pfxsent": view.advertised(session).len(),
    });
    let row = json!({
        "neighbor": peer.address, "remoteas": peer.remote_as.to_string(), "remote-id": view.remote_id(session),
        "state": if is_up { "Established" } else { "Idle" }, "up": is_up.to_string(), "vrf": view.vrf_name(),
        "elapsedtime": "PT5H12M40S", "connsdropped": u8::from(!is_up), "resetreason": reason(Status::SentBadAs),
        "peerresetreason": reason(Status::ReceivedBadAs), "localaddr": peer.local_address,
    });
    with(row, table("peraf", [table("persaf", [family])]))
}

fn bgp_path(view: View<'_>, path: &Path) -> String {
    let kind = match path.peer {
        None => "local",
        Some(_) if path.is_internal => "internal",
        Some(_) => "external",
    };
    format!(
        "BGP routing table information for VRF {}, address family IPv4 Unicast
BGP routing table entry for {}, version 7
Paths: (1 available, best #1)

  Path type: {kind}, path is valid, is best path, no labeled nexthop
  AS-Path: {}, path sourced {kind} to AS
    {peer} (metric 0) from {peer} ({peer})
      Origin IGP, MED not set, localpref 100, weight 0

",
        view.vrf_name(),
        path.prefix,
        if path.as_path.is_empty() { "NONE".into() } else { path.as_words("") + " " },
        peer = path.peer.unwrap_or(std::net::Ipv4Addr::UNSPECIFIED),
    )
}

fn ospf_neighbor(port: Port<'_>) -> Option<Json> {
    let far = port.ospf_neighbor()?;
    Some(json!({"rid": far.view().router().id(), "state": "FULL", "addr": far.address(), "intf": port.short_name()}))
}

fn ospf_interface(port: Port<'_>) -> Option<Json> {
    let ospf = port.config.ospf?;
    Some(json!({
        "ifname": port.config.name, "addr": port.address(), "area": ospf.dotted_area(), "cost": Ospf::COST,
        "type_str": if port.is_loopback() { "LOOPBACK" } else { "P2P" }, "passive": ospf.passive.to_string(),
        "hello_interval": ospf.hello_seconds, "dead_interval": ospf.dead_seconds(),
    }))
}

fn ping(probe: &Probe) -> String {
    let Probe { destination, count, .. } = probe;
    let lines = each(0..*count, |n| match probe.fate {
        _ if n < probe.received() => format!("64 bytes from {destination}: icmp_seq={n} ttl=254 time=0.9 ms\n"),
        Fate::NoRoute => format!("ping: sendto {destination} 64 chars, No route to host\nRequest {n} timed out\n"),
        Fate::Unreachable(router) => {
            format!("36 bytes from {router}: Destination Net Unreachable\nRequest {n} timed out\n")
        }
        _ => format!("Request {n} timed out\n"),
    });
    format!(
        "PING {destination} ({destination}): 56 data bytes\n{lines}\n--- {destination} ping statistics ---\n\
         {count} packets transmitted, {} packets received, {}.00% packet loss",
        probe.received(),
        probe.loss_percent(),
    )
}
