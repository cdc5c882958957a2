//! The rows of links.csv: one cable each.

use std::collections::HashMap;
use std::path::Path;

use linesman_core::text::{did_you_mean, shorten};
use linesman_core::{Device, Link, LinkEnd};

use super::table::{Column, Table};
use crate::SiteError;

#[rustfmt::skip]
const COLUMNS: &[Column] = &[
    Column { name: "a_device", required: true, headings: &[
        "adevice", "devicea", "a", "sideadevice", "localdevice", "sourcedevice", "source", "from", "device",
    ] },
    Column { name: "b_device", required: true, headings: &[
        "bdevice", "deviceb", "b", "zdevice", "devicez", "sidebdevice", "remotedevice", "peerdevice", "targetdevice",
        "target", "to", "peer", "neighbor", "neighbour",
    ] },
    Column { name: "a_interface", required: false, headings: &[
        "ainterface", "interfacea", "aport", "porta", "terminationa", "sideaname", "localinterface", "localport",
        "sourceinterface", "sourceport", "frominterface", "fromport", "interface",
    ] },
    Column { name: "b_interface", required: false, headings: &[
        "binterface", "interfaceb", "bport", "portb", "zinterface", "zport", "terminationb", "sidebname",
        "remoteinterface", "remoteport", "peerinterface", "peerport", "targetinterface", "targetport", "tointerface",
        "toport", "neighborinterface", "neighbourinterface",
    ] },
];

/// An end may name a row or a node, and comes back as a row. A cable listed from both ends counts once.
pub(crate) fn read_links(
    file: &Path,
    text: &str,
    devices: &[Device],
    warnings: &mut Vec<SiteError>,
) -> Result<Vec<Link>, SiteError> {
    let table = Table::parse(file, text, COLUMNS)?;
    warnings.extend(table.warnings(file));
    let by_node = devices.iter().rev().map(|device| (device.node().to_lowercase(), device));
    let known: HashMap<_, _> =
        by_node.chain(devices.iter().map(|device| (device.name.to_lowercase(), device))).collect();
    let (mut links, mut seen) = (Vec::new(), std::collections::HashSet::new());
    for row in &table.rows {
        let end = |device: &str, interface: &str| {
            let wrong = |message: String| SiteError::at(file, row.line, message);
            let name =
                table.cell(row, device).ok_or_else(|| wrong(format!("this line has no {device}; fill it in")))?;
            let found = known.get(&name.to_lowercase()).ok_or_else(|| {
                let hint = did_you_mean(name, devices.iter().map(|device| device.name.as_str()));
                let hint = if hint.is_empty() { "; add it there, or remove this link".into() } else { hint };
                wrong(format!("{:?} is not in the inventory{hint}", shorten(name, 80)))
            })?;
            Ok::<_, SiteError>(LinkEnd {
                device: found.name.clone(),
                interface: table.cell(row, interface).map(str::to_owned),
            })
        };
        let link = Link { a: end("a_device", "a_interface")?, b: end("b_device", "b_interface")? };
        let mut ends = [&link.a, &link.b].map(|end| (end.device.clone(), end.interface.clone()));
        ends.sort();
        if seen.insert(ends) {
            links.push(link);
        }
    }
    Ok(links)
}
