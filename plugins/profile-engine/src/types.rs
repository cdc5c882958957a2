//! Turns what devices print into the one form that rows use.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use linesman_plugin::Value;

use crate::traffic;

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Text,
    Word,
    Integer,
    Number,
    Boolean,
    Mac,
    Address,
    Prefix,
    Length,
    Area,
    Asn,
    Seconds,
    Rate,
    Hosts,
    Wildcard,
    Ports,
    Service,
}

pub const TYPES: &[(&str, Type)] = &[
    ("text", Type::Text),
    ("word", Type::Word),
    ("integer", Type::Integer),
    ("number", Type::Number),
    ("boolean", Type::Boolean),
    ("mac", Type::Mac),
    ("address", Type::Address),
    ("prefix", Type::Prefix),
    ("length", Type::Length),
    ("area", Type::Area),
    ("asn", Type::Asn),
    ("seconds", Type::Seconds),
    ("rate", Type::Rate),
    ("hosts", Type::Hosts),
    ("wildcard", Type::Wildcard),
    ("ports", Type::Ports),
    ("service", Type::Service),
];

impl Type {
    /// The type that docs/reference/rows.md gives a value of this name.
    pub fn usual(name: &str) -> Self {
        let ends = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
        match name {
            "admin" | "oper" | "state" | "protocol" | "action" | "hook" | "family" | "families" | "type"
            | "area_type" | "network_type" | "authentication" | "event" | "error" | "reset_cause" | "mode" | "role" => {
                Self::Word
            }
            "mtu" | "vlan" | "distance" | "metric" | "cost" | "sequence" | "ge" | "le" | "port" | "hop" | "drops"
            | "packets" | "overlimits" | "sent" | "received" | "multihop" | "prefix_limit" | "priority"
            | "longer_than" | "vni" | "access_vlan" | "native_vlan" | "index" | "remote_index" => Self::Integer,
            "discard" | "selected" | "installed" | "recursive" | "shutdown" | "valid" | "best" | "local"
            | "next_hop_reachable" | "passive" | "running" | "policy" | "enabled" | "hidden" | "error_disabled"
            | "root" | "random" | "rate_limited" | "policy_missing_in" | "policy_missing_out" | "dynamic"
            | "stateful" | "untranslated" | "transit_only" => Self::Boolean,
            "address" | "next_hop" | "local_address" | "error_from" => Self::Address,
            "mac" | "root_mac" => Self::Mac,
            "prefix" => Self::Prefix,
            "length" => Self::Length,
            "area" => Self::Area,
            _ if ends(&["_packets", "_errors", "_drops", "_changes", "_received", "_sent", "_hops", "_percent"]) => {
                Self::Integer
            }
            _ if ends(&["_as"]) => Self::Asn,
            _ if ends(&["_seconds"]) => Self::Seconds,
            _ if ends(&["_dbm"]) => Self::Number,
            _ if ends(&["_bps"]) => Self::Rate,
            _ => Self::Text,
        }
    }

    /// `None` if the text is not of this type.
    pub fn convert(self, text: &str) -> Option<Value> {
        Some(match self {
            Self::Text => text.into(),
            Self::Word => text.to_ascii_lowercase().split_whitespace().collect::<Vec<_>>().join("-").into(),
            Self::Integer => integer(text)?.into(),
            Self::Number => text.parse::<f64>().ok().filter(|number| number.is_finite())?.into(),
            Self::Boolean => boolean(text)?.into(),
            Self::Mac => mac(text)?.into(),
            Self::Address => address(text)?.to_string().into(),
            Self::Prefix => network(text)?.into(),
            Self::Length => i64::from(length(text)?).into(),
            Self::Area => text.parse().map(Ipv4Addr::from_bits).or_else(|_| text.parse()).ok()?.to_string().into(),
            Self::Asn => asn(text)?.into(),
            Self::Seconds => seconds(text)?.into(),
            Self::Rate => rate(text)?.into(),
            Self::Hosts => traffic::hosts(text, false).into(),
            Self::Wildcard => traffic::hosts(text, true).into(),
            Self::Ports => traffic::ports(text).into(),
            Self::Service => traffic::service(text).into(),
        })
    }
}

/// Whether docs/reference/rows.md makes a value of this name a list.
pub fn is_usually_a_list(name: &str) -> bool {
    matches!(
        name,
        "families"
            | "communities"
            | "set_community"
            | "states"
            | "other"
            | "members"
            | "interfaces"
            | "services"
            | "match_prefixes"
            | "match_protocols"
    ) || ["_other", "_vlans", "_targets", "_zones"].iter().any(|ending| name.ends_with(ending))
}

pub fn mac(text: &str) -> Option<String> {
    let groups: Vec<&str> = text.split([':', '.', '-', ' ']).collect();
    // Some systems drop the leading zero of each byte.
    let pad = |group: &&str| if groups.len() == 6 && group.len() == 1 { format!("0{group}") } else { (*group).into() };
    let digits = groups.iter().map(pad).collect::<String>().to_ascii_lowercase();
    let is_mac = digits.len() == 12 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_mac.then(|| (0..12).step_by(2).map(|at| &digits[at..at + 2]).collect::<Vec<_>>().join(":"))
}

/// An address with a length or a mask. An address alone is a host.
pub fn prefix(text: &str) -> Option<(IpAddr, u8)> {
    let (host, rest) = text.split_once(['/', ' ']).map_or((text, None), |(host, rest)| (host, Some(rest.trim())));
    let host = address(host)?;
    let longest = if host.is_ipv4() { 32 } else { 128 };
    Some((host, rest.map_or(Some(longest), length).filter(|length| *length <= longest)?))
}

/// A prefix in CIDR form, without host bits.
pub fn network(text: &str) -> Option<String> {
    let (host, length) = prefix(text)?;
    let network: IpAddr = match host {
        IpAddr::V4(host) => Ipv4Addr::from_bits(host.to_bits() & ipv4_mask(length)).into(),
        IpAddr::V6(host) => {
            Ipv6Addr::from_bits(host.to_bits() & !u128::MAX.checked_shr(length.into()).unwrap_or(0)).into()
        }
    };
    Some(format!("{network}/{length}"))
}

pub fn ipv4_mask(length: u8) -> u32 {
    !u32::MAX.checked_shr(length.into()).unwrap_or(0)
}

/// Drops a zone, as in `fe80::1%eth0`.
fn address(text: &str) -> Option<IpAddr> {
    text.split('%').next()?.parse().ok()
}

fn length(text: &str) -> Option<u8> {
    if let Ok(length) = text.parse::<u8>() {
        return (length <= 128).then_some(length);
    }
    let mask = text.parse::<Ipv4Addr>().ok()?.to_bits();
    u8::try_from(mask.leading_ones()).ok().filter(|length| ipv4_mask(*length) == mask)
}

/// A fraction is dropped. A 64-bit counter beyond the signed range is held at its top.
fn integer(text: &str) -> Option<i64> {
    if let Some(digits) = text.strip_prefix("0x") {
        return i64::from_str_radix(digits, 16).ok();
    }
    let text = text.replace(',', "");
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let number = whole.parse().ok().or_else(|| whole.parse::<u64>().ok().map(|_| i64::MAX));
    number.filter(|_| fraction.bytes().all(|byte| byte.is_ascii_digit()))
}

fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "enabled" | "1" => Some(true),
        "false" | "no" | "off" | "disabled" | "0" => Some(false),
        _ => None,
    }
}

/// Plain, or dotted as in RFC 5396.
fn asn(text: &str) -> Option<i64> {
    match text.split_once('.') {
        Some((high, low)) => Some(i64::from(high.parse::<u16>().ok()?) << 16 | i64::from(low.parse::<u16>().ok()?)),
        None => text.parse::<u32>().ok().map(i64::from),
    }
}

/// `90`, `01:02:03`, `1d02h`, `2w3d 04:05:06`, `3 days, 1 hour` and ISO 8601's `P2DT16H`.
fn seconds(text: &str) -> Option<i64> {
    const DAY: i64 = 86_400;
    let text = text.to_ascii_lowercase();
    // In ISO 8601, M means months until the T.
    let mut m_is_months = text.starts_with('p');
    let mut rest = text.trim_start_matches('p');
    let mut total = None;
    loop {
        m_is_months &= !rest.starts_with('t');
        rest = rest.trim_start_matches([' ', ',', 't']);
        if rest.is_empty() {
            return total;
        }
        let (amount, after) = split_while(rest, |c| c.is_ascii_digit() || c == ':' || c == '.');
        let (unit, after) = split_while(after.trim_start(), |c| c.is_ascii_alphabetic());
        m_is_months &= !matches!(unit, "dt" | "yt" | "wt");
        let amount = amount.split(':').try_fold(0_i64, |sum, part| sum.checked_mul(60)?.checked_add(integer(part)?))?;
        let seconds = match unit.bytes().next() {
            _ if unit.starts_with("ms") || unit.starts_with("milli") => amount / 1000,
            None | Some(b's') => amount,
            Some(b'm') if m_is_months || unit.starts_with("mo") => amount.checked_mul(30 * DAY)?,
            Some(b'm') => amount.checked_mul(60)?,
            Some(b'h') => amount.checked_mul(3600)?,
            Some(b'd') => amount.checked_mul(DAY)?,
            Some(b'w') => amount.checked_mul(7 * DAY)?,
            Some(b'y') => amount.checked_mul(365 * DAY)?,
            Some(_) => return None,
        };
        m_is_months &= unit != "mt";
        total = Some(total.unwrap_or(0).checked_add(seconds)?);
        rest = after;
    }
}

/// Bits a second, from `64000`, `10Mbit` or `2.5 Gbps`.
fn rate(text: &str) -> Option<i64> {
    let (amount, unit) = split_while(text, |c| c.is_ascii_digit() || c == '.');
    let power = match unit.trim_start().bytes().next().map(|byte| byte.to_ascii_lowercase()) {
        None | Some(b'b') => 0,
        Some(b'k') => 3,
        Some(b'm') => 6,
        Some(b'g') => 9,
        Some(b't') => 12,
        Some(_) => return None,
    };
    let (whole, fraction) = amount.split_once('.').unwrap_or((amount, ""));
    let digits = whole.chars().chain(fraction.chars().chain(std::iter::repeat('0')).take(power));
    digits.collect::<String>().parse().ok().filter(|_| !whole.is_empty())
}

fn split_while(text: &str, keep: fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn converts_what_devices_print() {
        for (kind, text, expected) in [
            (Type::Word, "IPv4 Unicast", "ipv4-unicast"),
            (Type::Integer, "1,024", "1024"),
            (Type::Integer, "33.333", "33"),
            (Type::Integer, "18446744073709551615", "9223372036854775807"),
            (Type::Mac, "AABB.CC00.0110", "aa:bb:cc:00:01:10"),
            (Type::Mac, "0:1b:2:3:4:5", "00:1b:02:03:04:05"),
            (Type::Address, "FE80:0::1%eth0", "fe80::1"),
            (Type::Prefix, "10.1.2.3 255.255.255.0", "10.1.2.0/24"),
            (Type::Prefix, "2001:DB8::1/32", "2001:db8::/32"),
            (Type::Prefix, "10.0.0.1", "10.0.0.1/32"),
            (Type::Prefix, "0.0.0.0/0", "0.0.0.0/0"),
            (Type::Length, "255.255.255.252", "30"),
            (Type::Area, "256", "0.0.1.0"),
            (Type::Asn, "1.10", "65546"),
            (Type::Seconds, "01:02:03", "3723"),
            (Type::Seconds, "1d02h", "93600"),
            (Type::Seconds, "1w1d 0:00:10", "691210"),
            (Type::Seconds, "3 days, 1 minute", "259260"),
            (Type::Seconds, "P2DT16H8M52S", "230932"),
            (Type::Seconds, "P1MT1M", "2592060"),
            (Type::Seconds, "PT1M", "60"),
            (Type::Rate, "2.5 Gbps", "2500000000"),
            (Type::Rate, "64Kbit", "64000"),
        ] {
            assert_eq!(kind.convert(text).map(|value| value.to_string()).as_deref(), Some(expected), "{text}");
        }
    }

    #[test]
    fn refuses_what_is_not_of_the_type() {
        for (kind, text) in [
            (Type::Integer, "10.0.0.1"),
            (Type::Boolean, "maybe"),
            (Type::Mac, "ééé.ééé"),
            (Type::Prefix, "10.0.0.0/33"),
            (Type::Length, "255.0.255.0"),
            (Type::Seconds, "never"),
            (Type::Seconds, "9999999999999999y"),
            (Type::Rate, "gigabit"),
        ] {
            assert_eq!(kind.convert(text), None, "{text}");
        }
    }
}
