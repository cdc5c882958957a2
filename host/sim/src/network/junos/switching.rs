//! What a Junos switch prints as text.

use super::super::state::{Port, View};
use super::super::switching::{Instance, Role};
use super::super::text::each;
use super::super::{Kind, Scope, Switchport, Vlan, Vrf};

pub fn reply(scope: &Scope<'_>, words: &[&str]) -> Option<String> {
    let view = scope.view;
    let vlans = &view.router().vlans;
    Some(match words {
        ["show", "ethernet-switching", "table", options @ ..] => {
            let lines = each(view.mac_table(options), |(id, mac, port)| {
                format!("    {:<19} {mac}   D             -   {}\n", Vlan { id, vni: None }.name(), port.unit())
            });
            let heading = "Routing instance : default-switch
    Vlan                MAC                 MAC         Age    Logical
    name                address             flags              interface";
            if lines.is_empty() { lines } else { format!("{heading}\n{lines}") }
        }
        ["show", "vlans"] => {
            let lines = each(vlans, |vlan| format!("default-switch          {:<21} {}\n", vlan.name(), vlan.id));
            format!("Routing instance        VLAN name             Tag          Interfaces\n{lines}")
        }
        ["show", "ethernet-switching", "interface", name @ ..] => each(view.switchports_named(name)?, switchport),
        ["show", "spanning-tree", "bridge", "detail"] => each(&view.spanning_trees(), bridge),
        ["show", "spanning-tree", "interface"] => each(&view.spanning_trees(), tree_ports),
        ["show", "lacp", "interfaces"] => each(view.ports().filter(|port| port.config.kind == Kind::Lag), lag),
        ["show", "vrrp", "summary"] => gateways(view),
        ["show", "interfaces", "diagnostics", "optics", name @ ..] => {
            each(view.ports_named(name)?, |port| optic(port).unwrap_or_default())
        }
        ["show", "route", "instance", "detail"] => each(&view.router().vrfs, instance),
        ["show", "route", "detail"] => instance(view.vrf()?),
        ["show", "configuration", "vlans"] => each(vlans, |vlan| {
            let vxlan = each(vlan.vni, |vni| format!("    vxlan {{\n        vni {vni};\n    }}\n"));
            format!("{} {{\n    vlan-id {};\n{vxlan}}}\n", vlan.name(), vlan.id)
        }),
        _ => return None,
    })
}

fn switchport((port, settings): (Port<'_>, &Switchport)) -> String {
    let tagging = |is_tagged| if is_tagged { "tagged" } else { "untagged" };
    let members = each(settings.vlans(), |&id| {
        let state = if port.forwards(id) { "Forwarding" } else { "Discarding" };
        let tagging = tagging(settings.native().is_some_and(|native| native != id));
        format!("{:17}{:<13} {id:<7} 65535       {state:<29} {tagging}\n", "", Vlan { id, vni: None }.name())
    });
    format!(
        "Routing Instance Name : default-switch
Logical          Vlan          TAG     MAC         STP         Logical           Tagging
interface        members               limit       state       interface flags
{:<38} 65535                   {:<17} {}\n{members}\n",
        port.unit(),
        if port.is_up() { "" } else { "DN" },
        tagging(settings.native().is_some()),
    )
}

fn bridge(instance: &Instance<'_>) -> String {
    let line = |label: &str, value: &str| format!("  {label:<34}: {value}\n");
    let root =
        format!("{}.{}", instance.root.router().bridge_priority + instance.vlan, instance.root.port(0).mac(2, ":"));
    [
        format!("STP bridge parameters for VLAN {}\n", instance.vlan),
        line("Root ID", &root),
        each(instance.root_port, |port| line("Root port", &port.config.name)),
        line("Number of topology changes", &instance.changes.to_string()),
        line("Time since last topology change", &format!("{} seconds", instance.last_change_seconds)),
        each(instance.last_change_from, |port| line("Topology change initiator", &port.config.name)),
        "\n".into(),
    ]
    .concat()
}

fn tree_ports(instance: &Instance<'_>) -> String {
    let lines = each(&instance.ports, |(port, role)| {
        let state = match role {
            Role::Root => "FWD    ROOT",
            Role::Designated => "FWD    DESG",
            Role::Alternate => "BLK    ALT",
            Role::Broken => "BLK    DIS (Pvid-Incon)",
        };
        let (name, number) = (&port.config.name, port.end.interface);
        format!("{name:<14} 128:{number:<8} 128:{number:<6} 32768.{}     20000    {state}\n", port.mac(12, ""))
    });
    let heading = "Interface      Port ID      Designated Designated             Port     State  Role";
    format!("\nSpanning tree interface parameters for VLAN {}\n\n{heading}\n{lines}", instance.vlan)
}

fn lag(lag: Port<'_>) -> String {
    let members = each(lag.members(), |port| {
        let states = match (port.is_up(), port.is_bundled()) {
            (_, true) => "      Current   Fast periodic Collecting distributing",
            (true, false) => "    Defaulted   Fast periodic           Detached",
            (false, _) => "Port disabled     No periodic           Detached",
        };
        format!("      {:<20}{states}\n", port.config.name)
    });
    let heading = "    LACP protocol:        Receive State  Transmit State          Mux State";
    format!("Aggregated interface: {}\n{heading}\n{members}\n", lag.config.name)
}

fn gateways(view: View<'_>) -> String {
    let lines = each(view.ports().filter_map(|port| Some((port, port.config.gateway?))), |(port, gateway)| {
        let (link, state) = match (port.is_up(), port.is_active_gateway()) {
            (false, _) => ("down", "init"),
            (true, true) => ("up", "master"),
            (true, false) => ("up", "backup"),
        };
        let (name, group, own) = (port.unit(), gateway.group, port.address());
        format!(
            "{name:<13} {link:<11} {group:>5}   {state:<14} Active    lcl    {own}\n{:59}vip    {}\n",
            "", gateway.address
        )
    });
    let heading = "Interface     State       Group   VR state       VR Mode   Type   Address";
    if lines.is_empty() { lines } else { format!("{heading}\n{lines}") }
}

fn optic(port: Port<'_>) -> Option<String> {
    let (tx, rx) = port.light()?;
    let power = |label: &str, dbm: f64| format!("    {label:<42}:  {:.4} mW / {dbm:.2} dBm\n", 10_f64.powf(dbm / 10.0));
    let (tx, rx) = (power("Laser output power", tx), power("Receiver signal average optical power", rx));
    Some(format!("Physical interface: {}\n{tx}{rx}", port.config.name))
}

fn instance(vrf: &Vrf) -> String {
    let targets = |targets: &[String]| each(targets, |target| format!("target:{target} "));
    format!(
        "{}:\n  Type: vrf               State: Active\n  Route-distinguisher: {}\n  \
         Vrf-import-target: [ {}]\n  Vrf-export-target: [ {}]\n\n",
        vrf.name,
        vrf.rd,
        targets(&vrf.import_targets),
        targets(&vrf.export_targets)
    )
}
