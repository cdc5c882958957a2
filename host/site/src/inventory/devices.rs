//! The rows of inventory.csv.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use linesman_core::text::{counted, shorten};
use linesman_core::{CAPTURE_SCHEME, Device};

use super::address::{self, SSH_PORT};
use super::implied::with_implied;
use super::netbox;
use super::table::{Column, Record, Table, survives_a_cell};
use super::ways::{TELNET_SCHEME, with_ways};
use crate::config::{Config, unknown_name};
use crate::{PlatformIndex, SiteError};

const MISTAKES_SHOWN: usize = 10;

#[rustfmt::skip]
pub(crate) const COLUMNS: &[Column] = &[
    Column { name: "name", required: true, headings: &[
        "name", "devicename", "device", "sysname", "systemname", "nodename", "switchname", "routername", "caption",
        "hostname", "host", "node", "router", "switch",
    ] },
    Column { name: "host", required: true, headings: &[
        "host", "managementip", "managementipaddress", "managementaddress", "mgmtip", "mgmtipaddress", "mgmtaddress",
        "mgmtaddr", "managementipv4", "mgmtipv4", "deviceipaddress", "deviceaddress", "sshhost", "hostnameip", "hostorip",
        "ipaddress", "ip", "ipaddr", "hostip", "hostaddress", "deviceip", "primaryip", "primaryipv4", "primaryip4",
        "ipv4address", "ipv4", "ipv6address", "ipv6", "ansiblehost", "fqdn", "dnsname", "hostname", "address",
    ] },
    Column { name: "platform", required: true, headings: &[
        "platform", "os", "networkos", "nos", "operatingsystem", "ostype", "ansiblenetworkos", "driver", "devicetype",
        "platformname", "platformos", "osname", "deviceos", "vendoros", "type", "vendor", "model",
    ] },
    Column { name: "port", required: false, headings: &["port", "sshport", "tcpport", "portnumber", "portno", "ansibleport"] },
    Column { name: "node", required: false, headings: &["node"] },
    Column { name: "context", required: false, headings: &["context", "vdom", "securitycontext"] },
    Column { name: "version", required: false, headings: &[
        "version", "osversion", "softwareversion", "swversion", "release", "firmware", "firmwareversion",
    ] },
    Column { name: "site", required: false, headings: &["site", "sitename", "location"] },
    Column { name: "role", required: false, headings: &["role", "devicerole"] },
    Column { name: "tags", required: false, headings: &["tags", "tag", "labels", "groups", "group"] },
    Column { name: "credential", required: false, headings: &["credential", "credentials"] },
    Column { name: "jump", required: false, headings: &["jump", "jumphost", "bastion", "proxyjump"] },
    Column { name: "ways", required: false, headings: &["ways"] },
];

/// Reads every row, so that one message lists several mistakes.
pub(crate) fn read_devices(
    file: &Path,
    text: &str,
    config: &Config,
    platforms: &PlatformIndex,
    warnings: &mut Vec<SiteError>,
) -> Result<Vec<Device>, SiteError> {
    let table = Table::parse(file, text, COLUMNS)?;
    warnings.extend(table.warnings(file));
    let (mut devices, mut mistakes, mut lines) = (Vec::new(), Vec::new(), HashMap::new());
    let (others, rows): (Vec<_>, Vec<_>) =
        table.rows.iter().partition(|row| netbox::is_passed_over(&table, row, platforms));
    if let Some(first) = others.first() {
        let names =
            others.iter().filter_map(|row| table.cell(row, "name")).take(MISTAKES_SHOWN).collect::<Vec<_>>().join(", ");
        let (count, names) = (counted(others.len(), "row"), shorten(&names, 200));
        let message =
            format!("passed over {count} with no address, no known platform or a status other than active: {names}");
        warnings.push(SiteError::at(file, first.line, message));
    }
    for row in rows {
        match read_row(&table, row, config, platforms) {
            Ok(device) => match lines.insert(device.name.to_lowercase(), row.line) {
                None => {
                    let double = table.cell(row, "platform").and_then(|typed| platforms.double(typed));
                    devices.push((device, double.map(|double| double.inner.as_str())));
                }
                Some(line) => {
                    mistakes.push((row.line, format!("{:?} is also on line {line}; rename or remove one", device.name)))
                }
            },
            Err(message) => mistakes.push((row.line, message)),
        }
    }
    let Some(((line, first), others)) = mistakes.split_first() else { return Ok(with_implied(devices)) };
    let mut message = first.clone();
    message.extend(others.iter().take(MISTAKES_SHOWN - 1).map(|(line, other)| format!("\n  line {line}: {other}")));
    if mistakes.len() > MISTAKES_SHOWN {
        message += &format!("\n  and {} more", mistakes.len() - MISTAKES_SHOWN);
    }
    Err(SiteError::at(file, *line, message))
}

fn read_row(table: &Table, row: &Record, config: &Config, platforms: &PlatformIndex) -> Result<Device, String> {
    let optional = |column: &str| table.cell(row, column);
    let required = |column: &str| {
        optional(column)
            .ok_or_else(|| format!("this line has no {column}; fill it in, or start the line with # to skip it"))
    };
    let label = |column: &str| optional(column).map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
    let name = checked_name(required("name")?)?;
    let (host, ways) = match (required("host")?.strip_prefix(TELNET_SCHEME), optional("ways")) {
        (Some(_), Some(ways)) if split_tags(ways).iter().any(|way| way.eq_ignore_ascii_case("ssh")) => {
            return Err(format!("the host says Telnet, and `ways` says SSH; take {TELNET_SCHEME} off the host"));
        }
        (Some(host), ways) => (host.trim_end_matches('/'), ways.unwrap_or("telnet")),
        (None, ways) => (required("host")?, ways.unwrap_or_default()),
    };
    let (host, port) = match host.strip_prefix(CAPTURE_SCHEME) {
        Some(capture) if crate::captures::is_name(capture) => (host.to_owned(), None),
        Some(_) => return Err("a capture's name has only letters, digits, dots, hyphens and underscores".into()),
        None => address::parse(host, optional("port").map(address::parse_port).transpose()?)?,
    };
    let device = Device {
        name,
        host,
        port: port.unwrap_or(SSH_PORT),
        platform: platforms.require(required("platform")?)?.to_owned(),
        node: optional("node").map(checked_name).transpose()?,
        context: label("context"),
        version: label("version"),
        site: label("site"),
        role: label("role"),
        tags: optional("tags").map(split_tags).unwrap_or_default(),
        credential: optional("credential").map(|name| key_of("credential", name, &config.credentials)).transpose()?,
        jump: optional("jump").map(|name| key_of("jump host", name, &config.jumps)).transpose()?,
        ..Device::default()
    };
    with_ways(device, ways, config)
}

/// A name must be something that a command line can select.
pub(crate) fn checked_name(name: &str) -> Result<String, String> {
    let clean = linesman_core::text::one_line(name) == name && !name.contains([',', '*', '?']);
    if !survives_a_cell(name) || name.chars().count() > 128 || !clean {
        return Err(
            "a name has 1 to 128 characters, and no comma, *, ?, control character or leading #; rename the device"
                .into(),
        );
    }
    Ok(name.to_owned())
}

pub(crate) fn split_tags(cell: &str) -> Vec<String> {
    let tags = cell.split(|c: char| c.is_whitespace() || matches!(c, ',' | ';' | '|'));
    tags.filter(|tag| !tag.is_empty()).map(str::to_owned).collect()
}

fn key_of<T>(kind: &str, typed: &str, sections: &BTreeMap<String, T>) -> Result<String, String> {
    let exact = sections.get_key_value(typed).map(|(name, _)| name);
    let found = exact.or_else(|| sections.keys().find(|name| name.eq_ignore_ascii_case(typed)));
    found.cloned().ok_or_else(|| unknown_name(kind, typed, sections.keys()))
}
