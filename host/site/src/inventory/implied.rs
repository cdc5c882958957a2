//! The row that a platform's name implies: a second command line of the box, reached through the first.

use std::collections::HashSet;

use linesman_core::Device;

/// Each row, followed by the one of its inner platform unless the node has such a row already.
pub(super) fn with_implied(rows: Vec<(Device, Option<&str>)>) -> Vec<Device> {
    let key = |row: &Device, platform: &str| (row.node().to_lowercase(), platform.to_owned());
    let mut present: HashSet<_> = rows.iter().map(|(row, _)| key(row, &row.platform)).collect();
    let mut names: HashSet<_> =
        rows.iter().flat_map(|(row, _)| [&row.name, row.node()].map(str::to_lowercase)).collect();
    let mut devices = Vec::new();
    for (row, inner) in rows {
        let implied = inner.filter(|platform| present.insert(key(&row, platform))).map(|platform| {
            let usual = format!("{}-{platform}", row.name);
            let mut candidates = std::iter::once(usual.clone()).chain((2..).map(|number| format!("{usual}-{number}")));
            Device {
                name: candidates.find(|name| names.insert(name.to_lowercase())).unwrap_or_default(),
                platform: platform.to_owned(),
                node: Some(row.node().to_owned()),
                through: Some(row.name.clone()),
                // The release is the outer platform's.
                version: None,
                ..row.clone()
            }
        });
        devices.push(row);
        devices.extend(implied);
    }
    devices
}
