//! Replies in the words of Cisco IOS.

use super::bgp::{Path, Session, Status};
use super::forward::{Fate, Probe};
use super::state::{Port, Protocol, Route, View, narrow, write_mac};
use super::text::{each, optics_table, running_config, switching_reply, switchport_head};
use super::{Kind, Ospf, Scope, Trouble, Vrf};

pub fn reply(scope: &Scope<'_>, words: &[&str]) -> Option<String> {
    switching_reply(scope.view, words).or_else(|| switch(scope.view, words)).or_else(|| router(scope, words))
}

fn switch(view: View<'_>, words: &[&str]) -> Option<String> {
    Some(match words {
        ["show", "mac", "address-table", options @ ..] => {
            let lines = each(view.mac_table(options), |(vlan, mac, port)| {
                format!("{vlan:>4}    {}    DYNAMIC     {}\n", write_mac(&mac, 4, "."), port.short_name())
            });
            format!(
                "          Mac Address Table\n{:-<43}\n\nVlan    Mac Address       Type        Ports\n{:-<43}\n{lines}",
                "", ""
            )
        }
        ["show", "interfaces", name @ .., "switchport"] => each(view.switchports_named(name)?, |(port, settings)| {
            let mode = if settings.native().is_some() { "trunk" } else { "static access" };
            let now = if port.is_up() { mode } else { "down" };
            let rest = switchport_head(settings, "", "Enabled");
            format!(
                "Name: {}\nSwitchport: Enabled\nAdministrative Mode: {mode}\nOperational Mode: {now}\n{rest}\n",
                port.short_name()
            )
        }),
        ["show", "interfaces", name @ .., "transceiver"] => optics_table(&view.ports_named(name)?, ""),
        ["show", "vrf", "detail", name @ ..] => {
            each(view.router().vrfs.iter().filter(|vrf| name.iter().all(|name| *name == vrf.name)), vrf_detail)
        }
        ["show", "nve", "vni"] => {
            let line =
                |(vlan, vni)| format!("nve1       {vni:<10} N/A              Up         L2CP  {vlan:<5} CLI N/A\n");
            format!(
                "Interface  VNI        Multicast-group  VNI state  Mode  VLAN  cfg vrf\n{}",
                each(view.vnis(), line)
            )
        }
        _ => return None,
    })
}

fn vrf_detail(vrf: &Vrf) -> String {
    let targets = |targets: &[String]| each(targets, |target| format!("    RT:{target}\n"));
    format!(
        "VRF {} (VRF Id = 2); default RD {}; default VPNID <not set>\nAddress family ipv4 unicast (Table ID = 0x2):\n  \
         Export VPN route-target communities\n{}  Import VPN route-target communities\n{}  No import route-map\n\n",
        vrf.name,
        vrf.rd,
        targets(&vrf.export_targets),
        targets(&vrf.import_targets),
    )
}

fn router(scope: &Scope<'_>, words: &[&str]) -> Option<String> {
    let view = scope.view;
    Some(match words {
        ["show", "version"] => format!(
            "Cisco IOS Software, IOSv Software (VIOS-ADVENTERPRISEK9-M), Version 15.9(3)M6, RELEASE SOFTWARE (fc1)\n\n\
             {} uptime is 3 weeks, 2 days, 4 hours, 10 minutes\n\n\
             Cisco IOSv (revision 1.0) with 460009K/62464K bytes of memory.",
            view.router().name
        ),
        ["show", "running-config"] => format!("Building configuration...\n\n{}", running_config(view)),
        ["show", "logging"] => "Syslog logging: enabled\n\nLog Buffer (8192 bytes):".into(),
        ["show", "interfaces", name @ ..] => each(view.ports_named(name)?, interface),
        ["show", "ip", "interface", name @ ..] => each(view.ports_named(name)?, ip_interface),
        ["show", "lldp", "neighbors", name @ .., "detail"] => lldp(&view.ports_named(name)?),
        ["show", "cdp", "neighbors", name @ .., "detail"] => cdp(&view.ports_named(name)?),
        ["show", "ip", "arp", address @ ..] => arp(view, address),
        ["show", "ip", "route"] => each(scope.views.iter().copied(), route_table),
        ["show", "ip", "route", wanted @ ..] => match narrow(view.routes(), |route| route.prefix, wanted)?.first() {
            Some(route) => route_detail(view, route),
            None => "% Network not in table".into(),
        },
        ["show", "ip", "ospf", "neighbor", name @ ..] => ospf_neighbors(&view.ports_named(name)?),
        ["show", "ip", "ospf", "interface", name @ ..] => each(view.ports_named(name)?, |port| {
            port.config.ospf.map(|ospf| ospf_interface(port, ospf)).unwrap_or_default()
        }),
        ["show", "ip", "bgp", ..] if !view.runs_bgp() => "% BGP not active".into(),
        ["show", "ip", "bgp", "summary"] => bgp_summary(view),
        ["show", "ip", "bgp", "neighbors", neighbor, "advertised-routes"] => {
            advertised(view, view.sessions_named(&[neighbor]).first()?)
        }
        ["show", "ip", "bgp", "neighbors", neighbor @ ..] => {
            each(view.sessions_named(neighbor), |session| bgp_neighbor(view, session))
        }
        ["show", "ip", "bgp", wanted @ ..] if !wanted.is_empty() => {
            match narrow(view.paths(), |path| path.prefix, wanted)?.first() {
                Some(path) => bgp_path(view, path),
                None => "% Network not in table".into(),
            }
        }
        ["show", "ip", "prefix-list", ..] | ["show", "route-map", ..] => String::new(),
        ["ping", options @ ..] => ping(&view.probe(options)?),
        ["traceroute", options @ ..] => {
            let probe = view.probe(options)?;
            let hops = probe.trace(|address| format!("{address} 1 msec"), "*");
            format!("Type escape sequence to abort.\nTracing the route to {}\n{hops}", probe.destination)
        }
        _ => return None,
    })
}

fn status(port: Port<'_>) -> String {
    let protocol = if port.is_up() { "up" } else { "down" };
    let state = if port.config.shutdown { "administratively down" } else { protocol };
    let note = if port.has(Trouble::ErrorDisabled) { " (err-disabled)" } else { "" };
    format!("{} is {state}, line protocol is {protocol}{note}", port.config.name)
}

fn ip_interface(port: Port<'_>) -> String {
    let vrf = each(port.view().vrf(), |vrf| format!("  VPN Routing/Forwarding \"{}\"\n", vrf.name));
    match port.config.address {
        Some(net) => {
            format!("{}\n  Internet address is {net}\n  MTU is {} bytes\n{vrf}", status(port), port.config.mtu)
        }
        None => format!("{}\n  Internet protocol processing disabled\n", status(port)),
    }
}

fn cdp(ports: &[Port<'_>]) -> String {
    let links: Vec<_> = ports.iter().filter_map(|port| Some((port, port.cdp_neighbor()?))).collect();
    let entries = each(&links, |(near, far)| {
        let (name, near, far) = (&far.view().router().name, &near.config.name, &far.config.name);
        format!("{:-<25}\nDevice ID: {name}\nInterface: {near},  Port ID (outgoing port): {far}\n\n", "")
    });
    format!("{entries}Total cdp entries displayed : {}", links.len())
}

fn interface(port: Port<'_>) -> String {
    let (mac, packets) = (port.mac(4, "."), port.packets());
    let hardware = match port.config.kind {
        Kind::Loopback => "Loopback".into(),
        Kind::Port => format!("iGbE, address is {mac} (bia {mac})"),
        Kind::Lag => format!("EtherChannel, address is {mac} (bia {mac})"),
        Kind::Vlan(_) => format!("Ethernet SVI, address is {mac} (bia {mac})"),
    };
    format!(
        "{}
  Hardware is {hardware}
{}  MTU {} bytes, BW 1000000 Kbit/sec, DLY 10 usec,
     reliability 255/255, txload 1/255, rxload 1/255
  Input queue: 0/75/0/0 (size/max/drops/flushes); Total output drops: 0
     {packets} packets input, {bytes} bytes, 0 no buffer
     {crc} input errors, {crc} CRC, 0 frame, 0 overrun, 0 ignored
     {packets} packets output, {bytes} bytes, 0 underruns
     0 output errors, 0 collisions, 1 interface resets
     {changes} carrier transitions
",
        status(port),
        each(port.config.address, |net| format!("  Internet address is {net}\n")),
        port.config.mtu,
        bytes = packets * 200,
        crc = port.crc_errors(),
        changes = port.carrier_changes(),
    )
}

fn lldp(ports: &[Port<'_>]) -> String {
    let links: Vec<_> = ports.iter().filter_map(|port| Some((port, port.neighbor()?))).collect();
    let entries = each(&links, |(near, far)| {
        format!(
            "{:-<48}\nLocal Intf: {}\nChassis id: {}\nPort id: {}\nSystem Name: {}\n\nTime remaining: 97 seconds\n\n",
            "",
            near.short_name(),
            far.mac(4, "."),
            far.config.name,
            far.view().router().name
        )
    });
    format!("{entries}\nTotal entries displayed: {}", links.len())
}

fn arp(view: View<'_>, address: &[&str]) -> String {
    let entries = each(view.arp_table(address), |(address, mac, port)| {
        format!("Internet  {address:<16}       12   {}  ARPA   {}\n", write_mac(&mac, 4, "."), port.config.name)
    });
    format!("Protocol  Address          Age (min)  Hardware Addr   Type   Interface\n{entries}")
}

fn distance(route: &Route) -> u8 {
    match route.protocol {
        Protocol::Connected => 0,
        Protocol::ExternalBgp => 20,
        Protocol::Ospf => 110,
        Protocol::InternalBgp => 200,
    }
}

fn route_table(view: View<'_>) -> String {
    let routes = each(view.routes(), |route| {
        let (prefix, interface) = (route.prefix, &view.port(route.interface).config.name);
        let via = |next_hop| format!("{prefix} [{}/{}] via {next_hop}, 3w2d", distance(route), route.metric);
        match (route.protocol, route.next_hop) {
            (_, None) => format!("C        {prefix} is directly connected, {interface}\n"),
            (Protocol::Ospf, Some(next_hop)) => format!("O        {}, {interface}\n", via(next_hop)),
            (_, Some(next_hop)) => format!("B        {}\n", via(next_hop)),
        }
    });
    let table = each(view.vrf(), |vrf| format!("\nRouting Table: {}\n", vrf.name));
    let codes = "Codes: L - local, C - connected, S - static, B - BGP\n       O - OSPF";
    format!("{table}{codes}\n\nGateway of last resort is not set\n\n{routes}")
}

fn route_detail(view: View<'_>, route: &Route) -> String {
    let interface = &view.port(route.interface).config.name;
    let (source, block) = match (route.protocol, route.next_hop) {
        (_, None) => ("connected".into(), format!("directly connected, via {interface}")),
        (Protocol::Ospf, Some(hop)) => ("ospf 1".into(), format!("{hop}, from {hop}, 3w2d ago, via {interface}")),
        (_, Some(hop)) if route.exit.is_some() => {
            (format!("bgp {}", view.router().bgp.asn), format!("{hop} (default), from {hop}, 3w2d ago"))
        }
        (_, Some(hop)) => (format!("bgp {}", view.router().bgp.asn), format!("{hop}, from {hop}, 3w2d ago")),
    };
    format!(
        "{table}Routing entry for {}
  Known via \"{source}\", distance {}, metric {metric}
  Routing Descriptor Blocks:
  * {block}
      Route metric is {metric}, traffic share count is 1",
        route.prefix,
        distance(route),
        metric = route.metric,
        table = each(view.vrf(), |vrf| format!("\nRouting Table: {}\n", vrf.name)),
    )
}

fn ospf_neighbors(ports: &[Port<'_>]) -> String {
    let lines = each(ports.iter().filter_map(|port| Some((port, port.ospf_neighbor()?))), |(near, far)| {
        let id = far.view().router().id();
        format!("{id:<17} 0   FULL/  -        00:00:34    {:<15} {}\n", far.address(), near.config.name)
    });
    let heading = "\nNeighbor ID     Pri   State           Dead Time   Address         Interface\n";
    if lines.is_empty() { lines } else { format!("{heading}{lines}") }
}

fn ospf_interface(port: Port<'_>, ospf: Ospf) -> String {
    let head = format!(
        "{}\n  Internet Address {}, Area {}, Attached via Interface Enable\n  Process ID 1, Router ID {}, Network Type",
        status(port),
        port.net(),
        ospf.area,
        port.view().router().id(),
    );
    if port.is_loopback() {
        return format!("{head} LOOPBACK, Cost: {}\n  Loopback interface is treated as a stub Host\n", Ospf::COST);
    }
    format!(
        "{head} POINT_TO_POINT, Cost: {}
  Timer intervals configured, Hello {}, Dead {dead}, Wait {dead}, Retransmit 5
    {}
  Neighbor Count is {count}, Adjacent neighbor count is {count}
",
        Ospf::COST,
        ospf.hello_seconds,
        if ospf.passive { "No Hellos (Passive interface)" } else { "Hello due in 00:00:01" },
        dead = ospf.dead_seconds(),
        count = port.ospf_neighbor().iter().count(),
    )
}

fn bgp_summary(view: View<'_>) -> String {
    let peers = each(view.sessions(), |session| {
        let state = if session.is_established() { view.received(session).to_string() } else { "Idle".into() };
        let (address, asn) = (session.peer.address, session.peer.remote_as);
        format!("{address:<15} 4 {asn:>12}     310     312        9    0    0 05:12:40 {state:>8}\n")
    });
    format!(
        "BGP router identifier {}, local AS number {}\n\n\
         Neighbor        V           AS MsgRcvd MsgSent   TblVer  InQ OutQ Up/Down  State/PfxRcd\n{peers}",
        view.router().id(),
        view.router().bgp.asn
    )
}

fn bgp_neighbor(view: View<'_>, session: &Session) -> String {
    let peer = &session.peer;
    let state = if session.is_established() { "Established, up for 05:12:40" } else { "Idle" };
    let (reset, transport) = match session.status {
        Status::Established(_) => ("never", format!("Local host: {}, Local port: 179", peer.local_address)),
        Status::Unreachable => ("00:04:10, due to Active open failed", "  No active TCP connection".into()),
        Status::SentBadAs => {
            ("00:00:08, due to BGP Notification sent, peer in wrong AS", "  No active TCP connection".into())
        }
        Status::ReceivedBadAs => {
            ("00:00:08, due to BGP Notification received, peer in wrong AS", "  No active TCP connection".into())
        }
    };
    format!(
        "BGP neighbor is {},{}  remote AS {}, {} link
  BGP version 4, remote router ID {}
  BGP state = {state}

 For address family: IPv4 Unicast
                                 Sent       Rcvd
  Prefix activity:               ----       ----
    Prefixes Current:      {:>10} {:>10}

  Connections established 1; dropped {}
  Last reset {reset}
{transport}

",
        peer.address,
        each(view.vrf(), |vrf| format!("  vrf {},", vrf.name)),
        peer.remote_as,
        session.link(),
        view.remote_id(session),
        view.advertised(session).len(),
        view.received(session),
        u8::from(!session.is_established()),
    )
}

fn bgp_path(view: View<'_>, path: &Path) -> String {
    let session = view
        .vrfs()
        .flat_map(View::sessions)
        .filter(|session| session.is_internal || session.peer.vrf == view.vrf_name())
        .find(|session| Some(session.peer.address) == path.peer);
    let (peer, id, kind) = match session {
        Some(session) => (session.peer.address, view.remote_id(session), session.link()),
        None => (std::net::Ipv4Addr::UNSPECIFIED, view.router().id(), "sourced, local"),
    };
    let as_path = if path.as_path.is_empty() { "Local".into() } else { path.as_words("") };
    format!(
        "BGP routing table entry for {}, version 7
Paths: (1 available, best #1, table default)
  Refresh Epoch 1
  {as_path}
    {peer} from {peer} ({id})
      Origin IGP, metric 0, localpref 100, valid, {kind}, best",
        path.prefix
    )
}

fn advertised(view: View<'_>, session: &Session) -> String {
    let paths = view.advertised(session);
    let lines = each(&paths, |path| {
        let next_hop = path.peer.unwrap_or(std::net::Ipv4Addr::UNSPECIFIED);
        let code = if path.is_internal { 'i' } else { ' ' };
        format!(" *>{code} {:<16} {next_hop:<24} 0    100      0 {}\n", path.prefix.to_string(), path.as_words("i"))
    });
    let heading = "     Network          Next Hop            Metric LocPrf Weight Path";
    format!("{heading}\n{lines}\nTotal number of prefixes {}", paths.len())
}

fn ping(probe: &Probe) -> String {
    let Probe { destination, count, .. } = probe;
    let (marks, times) = match probe.fate {
        Fate::Answered(_) => ("!", ", round-trip min/avg/max = 1/1/2 ms"),
        Fate::Unreachable(_) => ("U.", ""),
        Fate::NoRoute | Fate::Lost => (".", ""),
    };
    format!(
        "Type escape sequence to abort.\nSending {count}, 100-byte ICMP Echos to {destination}, timeout is 1 seconds:\n\
         {}\nSuccess rate is {} percent ({}/{count}){times}",
        marks
            .chars()
            .cycle()
            .take(if marks == "!" { probe.received() } else { *count })
            .chain(std::iter::repeat('.'))
            .take(*count)
            .collect::<String>(),
        100 - probe.loss_percent(),
        probe.received(),
    )
}
