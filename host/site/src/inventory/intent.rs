//! What interfaces are meant to be, from CSV or TOML as people save it.

use std::path::Path;

use linesman_core::text::shorten;
use serde::{Deserialize, Serialize};

use super::table::{Column, Table};
use crate::SiteError;
use crate::text::{self, folded, line_at};

/// What is not said is not intended either way.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IntendedInterface {
    pub device: String,
    #[serde(alias = "name")]
    pub interface: String,
    pub enabled: Option<bool>,
    pub mtu: Option<u32>,
    pub vlan: Option<u32>,
    pub peer_device: Option<String>,
    pub peer_interface: Option<String>,
    pub description: Option<String>,
}

#[rustfmt::skip]
const COLUMNS: &[Column] = &[
    Column { name: "device", required: true, headings: &["device", "devicename", "hostname", "host", "switch", "router", "node"] },
    Column { name: "interface", required: true, headings: &["interface", "interfacename", "ifname", "port", "portname", "name"] },
    Column { name: "enabled", required: false, headings: &["enabled", "admin", "adminstate", "adminstatus", "state", "status"] },
    Column { name: "mtu", required: false, headings: &["mtu"] },
    Column { name: "vlan", required: false, headings: &["vlan", "vlanid", "accessvlan", "untaggedvlan"] },
    Column { name: "peer_device", required: false, headings: &["peerdevice", "peer", "remotedevice", "neighbor", "neighbour"] },
    Column { name: "peer_interface", required: false, headings: &["peerinterface", "peerport", "remoteinterface", "remoteport"] },
    Column { name: "description", required: false, headings: &["description", "desc"] },
];

/// An interface that is listed twice must be listed alike.
pub fn read_intent(file: &Path) -> Result<Vec<IntendedInterface>, SiteError> {
    let text = text::read_site_file(file)?;
    let is_toml = file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
    let rows = if is_toml { from_toml(file, &text)? } else { from_csv(file, &text)? };
    let (mut seen, mut kept) = (std::collections::HashMap::new(), Vec::<IntendedInterface>::new());
    for (line, row) in rows {
        let key = (row.device.to_lowercase(), row.interface.to_lowercase());
        match *seen.entry(key).or_insert((line, kept.len())) {
            (_, index) if index == kept.len() => kept.push(row),
            (_, index) if kept[index] == row => {}
            (first, _) => {
                let message =
                    format!("{} {} is also on line {first}, and differs; keep one", row.device, row.interface);
                return Err(SiteError::at(file, line, message));
            }
        }
    }
    Ok(kept)
}

fn from_toml(file: &Path, text: &str) -> Result<Vec<(usize, IntendedInterface)>, SiteError> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct File {
        #[serde(default, alias = "interface")]
        interfaces: Vec<toml::Spanned<IntendedInterface>>,
    }
    let wrong = |error: toml::de::Error| {
        SiteError::at(file, line_at(text, error.span().map_or(0, |span| span.start)), error.message())
    };
    let rows = toml::from_str::<File>(text).map_err(wrong)?.interfaces.into_iter();
    Ok(rows.map(|row| (line_at(text, row.span().start), row.into_inner())).collect())
}

fn from_csv(file: &Path, text: &str) -> Result<Vec<(usize, IntendedInterface)>, SiteError> {
    let table = Table::parse(file, text, COLUMNS)?;
    // A misspelt heading would silently turn "must be up" into "no opinion".
    if let Some(slip) = table.warnings(file).into_iter().next() {
        return Err(slip);
    }
    let mut rows = Vec::new();
    for row in &table.rows {
        let wrong = |message: String| SiteError::at(file, row.line, message);
        let cell = |column: &str| table.cell(row, column).map(str::to_owned);
        let required =
            |column: &str| cell(column).ok_or_else(|| wrong(format!("this line has no {column}; fill it in")));
        let unread = |column: &str, text: &str, valid: &str| {
            wrong(format!("{column} is {:?}; write {valid}", shorten(text, 40)))
        };
        let number = |column: &str| {
            cell(column)
                .map(|text| whole_number(&text).ok_or_else(|| unread(column, &text, "a whole number")))
                .transpose()
        };
        let enabled = cell("enabled").map(|text| flag(&text).ok_or_else(|| unread("enabled", &text, "yes or no")));
        let interface = IntendedInterface {
            device: required("device")?,
            interface: required("interface")?,
            enabled: enabled.transpose()?,
            mtu: number("mtu")?,
            vlan: number("vlan")?,
            peer_device: cell("peer_device"),
            peer_interface: cell("peer_interface"),
            description: cell("description"),
        };
        rows.push((row.line, interface));
    }
    Ok(rows)
}

fn flag(text: &str) -> Option<bool> {
    match folded(text).as_str() {
        "yes" | "y" | "true" | "1" | "up" | "enabled" | "on" | "active" | "noshutdown" | "wahr" | "vrai" => Some(true),
        "no" | "n" | "false" | "0" | "down" | "disabled" | "off" | "shut" | "shutdown" | "falsch" | "faux" => {
            Some(false)
        }
        _ => None,
    }
}

/// A spreadsheet may write 9000 as `9,000`, `9.000` or `9000.00`. An MTU or a VLAN has no fraction to mistake those for.
fn whole_number(text: &str) -> Option<u32> {
    let groups: Vec<&str> = text.split([',', '.', ' ', '\'', '’', '\u{202f}']).collect();
    let is_zeros = |last: &&str| last.len() < 3 && last.bytes().all(|byte| byte == b'0');
    let groups =
        if groups.len() > 1 && groups.last().is_some_and(is_zeros) { &groups[..groups.len() - 1] } else { &groups };
    groups[1..].iter().all(|group| group.len() == 3).then(|| groups.concat().parse().ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str, text: &str) -> Result<Vec<IntendedInterface>, String> {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join(name), text).unwrap();
        read_intent(&dir.path().join(name)).map_err(|error| error.to_string())
    }

    #[test]
    fn a_spreadsheet_and_toml_say_the_same() {
        let from_csv = read("a.csv", "\u{feff}Ports\r\nDevice;Port;Admin state;MTU\r\nr1;eth1;TRUE;9.000\r\n;;;\r\n");
        let from_toml = read("a.toml", "[[interfaces]]\ndevice = 'r1'\ninterface = 'eth1'\nenabled = true\nmtu = 9000");
        assert_eq!(from_csv.as_ref().unwrap()[0].mtu, Some(9000));
        assert_eq!(from_csv, from_toml);
    }

    #[test]
    fn what_is_unclear_is_refused_with_its_line() {
        for (text, expected) in [
            ("device,interface,enabled\nr1,eth1,maybe", "line 2: enabled is \"maybe\""),
            ("device,interface,mtu\nr1,eth1,1.5", "line 2: mtu is \"1.5\""),
            ("device,interface,enabld\nr1,eth1,yes", "did you mean \"enabled\""),
            ("device,interface,enabled\nr1,eth1,yes\nr1,eth1,no", "line 3: r1 eth1 is also on line 2"),
        ] {
            assert!(read("a.csv", text).unwrap_err().contains(expected), "{text}");
        }
    }
}
