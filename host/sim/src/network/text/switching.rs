//! The switching tables that IOS, NX-OS and EOS print much alike.

use super::super::state::{Port, View};
use super::super::switching::{Instance, Role};
use super::super::{Kind, Switchport, Trouble, Vendor};
use super::{each, list};

pub fn switching_reply(view: View<'_>, words: &[&str]) -> Option<String> {
    let vendor = view.router().vendor;
    Some(match words {
        ["show", "vlan", "brief"] => {
            let vlans = each(&view.router().vlans, |vlan| format!("{:<4} {:<32} active\n", vlan.id, vlan.name()));
            format!(
                "\nVLAN Name                             Status    Ports\n---- {:-<32} --------- -----\n{vlans}",
                ""
            )
        }
        ["show", "interface" | "interfaces", "status", "err-disabled" | "errdisabled"] => {
            let status = if vendor == Vendor::Eos { "errdisabled" } else { "err-disabled" };
            let disabled = view.ports().filter(|port| port.has(Trouble::ErrorDisabled));
            let lines = each(disabled, |port| format!("{:<28} {status:<12} bpduguard\n", port.short_name()));
            if lines.is_empty() { lines } else { format!("Port      Name               Status       Reason\n{lines}") }
        }
        ["show", "interface" | "interfaces", name @ .., "trunk"] => trunks(vendor, view.switchports_named(name)?),
        ["show", "spanning-tree", vlan @ .., "detail"] => {
            let is_wanted = |instance: &Instance<'_>| vlan.last().is_none_or(|id| *id == instance.vlan.to_string());
            each(view.spanning_trees().into_iter().filter(is_wanted), |instance| spanning_tree(view, &instance))
        }
        ["show", "etherchannel" | "port-channel", "summary" | "dense"] => lags(view),
        ["show", "vrrp", ..] if vendor != Vendor::Eos => String::new(),
        ["show", "standby" | "hsrp" | "vrrp", ..] => each(view.ports(), |port| gateway(port).unwrap_or_default()),
        _ => return None,
    })
}

/// The lines of `show interfaces switchport` that hold VLANs.
pub fn switchport_head(settings: &Switchport, indent: &str, verb: &str) -> String {
    let (access, native, allowed) = match settings {
        Switchport::Access(vlan) => (*vlan, 1, "1-4094".into()),
        Switchport::Trunk { native, allowed } => (1, *native, list(allowed, "NONE")),
    };
    format!(
        "{indent}Access Mode VLAN: {access}\n{indent}Trunking Native Mode VLAN: {native}\n\
         {indent}Trunking VLANs {verb}: {allowed}\n"
    )
}

pub fn optics_table(ports: &[Port<'_>], ending: &str) -> String {
    let lines = each(ports.iter().filter_map(|port| Some((port, port.light()?))), |(port, (tx, rx))| {
        format!("{:<10} 33.0       3.32      17.8      {tx:>5.1}     {rx:>5.1}{ending}\n", port.short_name())
    });
    format!(
        "If device is externally calibrated, only calibrated values are printed.\n\n\
         {:45}Optical   Optical\n{:11}Temperature  Voltage  Current   Tx Power  Rx Power\n\
         Port       (Celsius)    (Volts)  (mA)      (dBm)     (dBm)\n\
         ---------  -----------  -------  --------  --------  --------\n{lines}",
        "", ""
    )
}

fn trunks(vendor: Vendor, mut ports: Vec<(Port<'_>, &Switchport)>) -> String {
    ports.retain(|(port, settings)| port.is_up() && settings.native().is_some());
    let table = |heading: &str, cell: &dyn Fn(Port<'_>, &Switchport) -> String| {
        let lines = each(&ports, |(port, settings)| format!("{:<14}{}\n", port.short_name(), cell(*port, settings)));
        if ports.is_empty() { lines } else { format!("\nPort          {heading}\n{lines}") }
    };
    let (first, second, third) = match vendor {
        Vendor::Nxos => ("Native  Status        Port", "Vlans Allowed on Trunk", "STP Forwarding"),
        Vendor::Eos => ("Mode   Status    Native vlan", "Vlans allowed", "Vlans in spanning tree forwarding state"),
        _ => (
            "Mode   Encapsulation  Status    Native vlan",
            "Vlans allowed on trunk",
            "Vlans in spanning tree forwarding state and not pruned",
        ),
    };
    let status = table(first, &|_, settings| match (vendor, settings.native().unwrap_or(1)) {
        (Vendor::Nxos, native) => format!("{native:<7} trunking      --"),
        (Vendor::Eos, native) => format!("trunk  trunking  {native}"),
        (_, native) => format!("on     802.1q         trunking  {native}"),
    });
    let forwarding = table(third, &|port, settings| {
        list(&settings.vlans().iter().copied().filter(|vlan| port.forwards(*vlan)).collect::<Vec<_>>(), "none")
    });
    status + &table(second, &|_, settings| list(settings.vlans(), "none")) + &forwarding
}

fn spanning_tree(view: View<'_>, instance: &Instance<'_>) -> String {
    let (vlan, seconds) = (instance.vlan, instance.last_change_seconds);
    let (name, ago) = match view.router().vendor {
        Vendor::Eos => (format!("VL{vlan}"), format!("{seconds} seconds")),
        _ if seconds > 86_400 => (format!("VLAN{vlan:04}"), format!("{}w{}d", seconds / 604_800, seconds / 86_400 % 7)),
        _ => (format!("VLAN{vlan:04}"), format!("00:00:{seconds:02}")),
    };
    let root = match instance.root_port {
        None => "  We are the root of the spanning tree\n".into(),
        Some(port) => format!(
            "  Current root has priority {}, address {}\n  Root port is {} ({}), cost of root path is 4\n",
            instance.root.router().bridge_priority + vlan,
            instance.root.port(0).mac(4, "."),
            port.end.interface,
            port.config.name
        ),
    };
    let from = each(instance.last_change_from, |port| format!("          from {}\n", port.config.name));
    let ports = each(&instance.ports, |(port, role)| {
        let state = match role {
            Role::Root => "root forwarding",
            Role::Designated => "designated forwarding",
            Role::Alternate => "alternate blocking",
            Role::Broken => "broken  (Port VLAN ID Mismatch)",
        };
        let (number, port_name, changes) = (port.end.interface, &port.config.name, port.carrier_changes().div_ceil(2));
        format!(
            "\n Port {number} ({port_name}) of {name} is {state}\n   Number of transitions to forwarding state: {changes}\n"
        )
    });
    format!(
        "\n {name} is executing the rstp compatible Spanning Tree protocol\n{root}  \
         Number of topology changes {} last change occurred {ago} ago\n{from}{ports}",
        instance.changes
    )
}

fn lags(view: View<'_>) -> String {
    let vendor = view.router().vendor;
    let member = |port: Port<'_>| {
        let flag = match (port.is_up(), port.is_bundled()) {
            (_, true) if vendor == Vendor::Eos => "PG+",
            (_, true) => "P",
            (true, false) => "s",
            (false, _) => "D",
        };
        format!(" {}({flag})", port.short_name())
    };
    let lines = each(view.ports().filter(|port| port.config.kind == Kind::Lag), |lag| {
        let (name, state, members) =
            (lag.short_name(), if lag.is_up() { 'U' } else { 'D' }, each(lag.members(), member));
        match vendor {
            Vendor::Eos => format!("   {name}({state})       LACP(a)  {members}\n"),
            Vendor::Nxos => format!("{:<5} {name}(S{state})     Eth      LACP    {members}\n", lag.end.interface),
            _ => format!("{:<6} {name}(S{state})         LACP    {members}\n", lag.end.interface),
        }
    });
    format!(
        "Flags:  D - down        P - bundled in port-channel\n        I - stand-alone s - suspended\n\n\
         Group  Port-channel  Protocol    Ports\n------+-------------+-----------+-----------\n{lines}"
    )
}

fn gateway(port: Port<'_>) -> Option<String> {
    let (gateway, vendor) = (port.config.gateway?, port.view().router().vendor);
    let (active, standby) = if vendor == Vendor::Eos { ("Master", "Backup") } else { ("Active", "Standby") };
    let (state, owner) = match (port.is_up(), port.is_active_gateway()) {
        (false, _) => ("Init", "unknown".into()),
        (true, true) => (active, "local".into()),
        (true, false) => {
            let owner = port.stations().into_iter().find(|far| far.interface.is_some_and(Port::is_active_gateway));
            (standby, owner?.address.to_string())
        }
    };
    let standing = match vendor {
        Vendor::Nxos => format!("Local state is {state}, priority {}, may preempt", gateway.priority),
        Vendor::Eos => format!("State is {state}\n  Priority is {}", gateway.priority),
        _ => format!("State is {state}\n  Priority {0} (configured {0})", gateway.priority),
    };
    Some(format!(
        "{} - Group {}\n  {standing}\n  Virtual IP address is {}\n  {active} router is {owner}\n",
        port.config.name, gateway.group, gateway.address
    ))
}
