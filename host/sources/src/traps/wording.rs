//! A notification as one line. Those of IF-MIB, BGP4-MIB and SNMPv2-MIB are put in words; the others keep their OIDs.

use std::net::Ipv4Addr;

use async_snmp::{Pdu, Value, VarBind};
use linesman_core::text::shorten;
use linesman_site::config::TrapKind;

use crate::lines::events;

const UPTIME: &[u32] = &[1, 3, 6, 1, 2, 1, 1, 3, 0];
const SYSTEM_NAME: &[u32] = &[1, 3, 6, 1, 2, 1, 1, 5, 0];
const TRAP_OID: &[u32] = &[1, 3, 6, 1, 6, 3, 1, 1, 4, 1, 0];
pub(super) const TRAP_ADDRESS: &[u32] = &[1, 3, 6, 1, 6, 3, 18, 1, 3, 0];
/// A proxy adds the original community here.
const TRAP_COMMUNITY: &[u32] = &[1, 3, 6, 1, 6, 3, 18, 1, 4, 0];
const IF_ENTRY: &[u32] = &[1, 3, 6, 1, 2, 1, 2, 2, 1];
const IF_NAME: &[u32] = &[1, 3, 6, 1, 2, 1, 31, 1, 1, 1, 1];
const BGP_PEER_ENTRY: &[u32] = &[1, 3, 6, 1, 2, 1, 15, 3, 1];
const BGP_STATES: [&str; 6] = ["idle", "connect", "active", "opensent", "openconfirm", "established"];
const MOST_VALUES: usize = 24;
const VALUE_CHARS: usize = 300;

/// What a stored trap tells of.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TrapEvent {
    pub kind: TrapKind,
    /// The link or the session came up.
    pub is_recovery: bool,
    /// `interface` or `neighbor`, and its name.
    pub subject: Option<(&'static str, String)>,
}

impl TrapEvent {
    /// Only for a trap that was put in words: any other may hold text of the sender's choosing.
    pub fn of(message: &str) -> Option<Self> {
        let (kind, is_recovery) = match message.split_once(':')?.0 {
            name @ ("linkDown" | "linkUp") => (TrapKind::Link, name == "linkUp"),
            name @ ("bgpBackwardTransition" | "bgpEstablished") => (TrapKind::Bgp, name == "bgpEstablished"),
            "coldStart" | "warmStart" => (TrapKind::Restart, false),
            _ => return None,
        };
        let subject = events::read(message).into_iter().find(|(name, _)| ["interface", "neighbor"].contains(name));
        Some(Self { kind, is_recovery, subject })
    }
}

fn value<'a>(pdu: &'a Pdu, oid: &[u32]) -> Option<&'a Value> {
    pdu.varbinds().iter().find(|binding| binding.oid.arcs() == oid).map(|binding| &binding.value)
}

/// The address or the name that it says it is from.
pub(super) fn origin(pdu: &Pdu) -> Option<String> {
    value(pdu, TRAP_ADDRESS).or_else(|| value(pdu, SYSTEM_NAME)).map(text)
}

/// Absent if it does not say which notification it is.
pub(super) fn message(pdu: &Pdu) -> Option<String> {
    let Value::ObjectIdentifier(oid) = value(pdu, TRAP_OID)? else { return None };
    let known = match oid.arcs() {
        [1, 3, 6, 1, 6, 3, 1, 1, 5, 1] => Some(restart("coldStart", pdu)),
        [1, 3, 6, 1, 6, 3, 1, 1, 5, 2] => Some(restart("warmStart", pdu)),
        [1, 3, 6, 1, 6, 3, 1, 1, 5, 3] => link("linkDown", "down", pdu),
        [1, 3, 6, 1, 6, 3, 1, 1, 5, 4] => link("linkUp", "up", pdu),
        // RFC 4273 moved these from .7 to .0, and a trap of version 1 gains a 0 before its number.
        [1, 3, 6, 1, 2, 1, 15, number @ ..] => match number {
            [0 | 7, 1] | [7, 0, 1] => session("bgpEstablished", "up", pdu),
            [0 | 7, 2] | [7, 0, 2] => session("bgpBackwardTransition", "down", pdu),
            _ => None,
        },
        _ => None,
    };
    Some(known.unwrap_or_else(|| {
        let is_told = |binding: &&VarBind| ![UPTIME, TRAP_OID, TRAP_COMMUNITY].contains(&binding.oid.arcs());
        let values = pdu.varbinds().iter().filter(is_told).take(MOST_VALUES);
        values.fold(format!("trap {oid}"), |line, it| format!("{line} {}={}", it.oid, text(&it.value)))
    }))
}

fn restart(name: &str, pdu: &Pdu) -> String {
    match value(pdu, UPTIME) {
        Some(Value::TimeTicks(ticks)) => {
            format!("{name}: the device or its SNMP agent started (uptime {} s)", ticks / 100)
        }
        _ => format!("{name}: the device or its SNMP agent started"),
    }
}

fn link(name: &str, state: &str, pdu: &Pdu) -> Option<String> {
    let index = pdu.varbinds().iter().find_map(|binding| {
        match (binding.oid.arcs().strip_prefix(IF_ENTRY)?, &binding.value) {
            ([1, ..], Value::Integer(index)) => u32::try_from(*index).ok(),
            ([_, index], _) => Some(*index),
            _ => None,
        }
    })?;
    let cell = |table: &[u32], column: &[u32]| {
        let column = [table, column].concat();
        let is_it = |it: &&VarBind| matches!(it.oid.arcs().strip_prefix(&column[..]), Some(row) if row.iter().all(|at| *at == index));
        pdu.varbinds().iter().find(is_it).map(|binding| &binding.value)
    };
    // On some systems ifDescr is the make of the card.
    let is_a_name = |name: &String| !name.is_empty() && name.chars().all(|c| c.is_ascii_graphic() && c != ',');
    let interface = [cell(IF_NAME, &[]), cell(IF_ENTRY, &[2])].into_iter().flatten().map(text).find(is_a_name);
    let interface = interface.unwrap_or_else(|| format!("ifIndex.{index}"));
    let shut = if cell(IF_ENTRY, &[7]) == Some(&Value::Integer(2)) { ", shut down" } else { "" };
    Some(format!("{name}: interface {interface} is {state} (ifIndex {index}{shut})"))
}

fn session(name: &str, state: &str, pdu: &Pdu) -> Option<String> {
    let cells = pdu.varbinds().iter().filter_map(|it| Some((it.oid.arcs().strip_prefix(BGP_PEER_ENTRY)?, &it.value)));
    let (mut peer, mut details) = (None, Vec::new());
    for (arcs, value) in cells.take(MOST_VALUES) {
        let (column, row) = arcs.split_first()?;
        let octets: Option<Vec<u8>> = row.iter().map(|arc| u8::try_from(*arc).ok()).collect();
        peer = peer.or(octets.and_then(|octets| <[u8; 4]>::try_from(octets).ok()));
        match (column, value) {
            (2, Value::Integer(state @ 1..=6)) => details.push(format!("state {}", BGP_STATES[*state as usize - 1])),
            (7, Value::IpAddress(address)) => peer = Some(*address),
            (14, Value::OctetString(error)) if error.len() == 2 && error[0] != 0 => {
                details.push(format!("last error {}/{}", error[0], error[1]));
            }
            _ => {}
        }
    }
    let details = if details.is_empty() { String::new() } else { format!(" ({})", details.join(", ")) };
    Some(format!("{name}: BGP peer {} is {state}{details}", Ipv4Addr::from(peer?)))
}

fn text(value: &Value) -> String {
    let text = match value {
        Value::OctetString(bytes) => match str::from_utf8(bytes).map(|text| text.trim_end_matches('\0')) {
            Ok(text) if !text.contains(|c: char| c.is_control() && !c.is_whitespace()) => text.to_owned(),
            _ => format!("0x{}", hex::encode(bytes)),
        },
        Value::IpAddress(address) => Ipv4Addr::from(*address).to_string(),
        Value::TimeTicks(ticks) => ticks.to_string(),
        other => other.to_string(),
    };
    shorten(&text, VALUE_CHARS).into_owned()
}
