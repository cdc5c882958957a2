//! Adds devices to inventory.csv, and keeps its comments, its order and the operator's own columns.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use linesman_core::{Device, Way};

use super::devices::{COLUMNS, read_devices};
use super::table::Table;
use super::ways::TELNET_SCHEME;
use crate::{PlatformIndex, Site, SiteError, text};

/// A change to the inventory that has been checked but not yet saved.
#[derive(Debug)]
pub struct Merge {
    /// One for each device offered, in order.
    pub changes: Vec<Change>,
    file: PathBuf,
    text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Added,
    Updated,
    Unchanged,
    /// The inventory has this name at another host, port or platform, and keeps it.
    Differs,
}

impl Merge {
    /// With `update`, a known device takes the new host, port and platform. Its other cells always stay.
    pub fn plan(site: &Site, devices: &[Device], update: bool, platforms: &PlatformIndex) -> Result<Self, SiteError> {
        let file = site.config.inventory.clone();
        let old = text::read_site_file(&file)?;
        let table = Table::parse(&file, &old, COLUMNS)?;
        let is_alike = |known: &Device, new: &Device| {
            let has_row = |platform: &String| site.inventory.rows_of(known.node()).any(|row| row.platform == *platform);
            (&known.host, known.port, Some(&*known.platform)) == (&new.host, new.port, platforms.get(&new.platform))
                && is_by_telnet(known) == is_by_telnet(new)
                && platforms.double(&new.platform).is_none_or(|double| has_row(&double.inner))
        };
        let change = |device: &Device| match site.inventory.get(&device.name).filter(|known| known.through.is_none()) {
            None => Change::Added,
            Some(known) if is_alike(known, device) => Change::Unchanged,
            Some(_) if update => Change::Updated,
            Some(_) => Change::Differs,
        };
        let changes: Vec<Change> = devices.iter().map(change).collect();
        let having =
            |wanted| devices.iter().zip(&changes).filter(move |(_, it)| **it == wanted).map(|(device, _)| device);

        let mut header = table.header.cells.clone();
        let mut filled = |mut row: Vec<String>, cells: &[(&str, String)]| {
            for (column, value) in cells {
                let added = header.iter().skip(table.header.cells.len()).position(|heading| heading == column);
                let position = match table.position(column).or(added.map(|at| at + table.header.cells.len())) {
                    Some(position) => position,
                    None if value.is_empty() || (*column, value.as_str()) == ("port", "22") => continue,
                    None => {
                        header.push((*column).to_owned());
                        header.len() - 1
                    }
                };
                row.resize(row.len().max(position + 1), String::new());
                row[position] = value.clone();
            }
            row
        };
        let updated: HashMap<_, _> = having(Change::Updated).map(|it| (it.name.to_lowercase(), it)).collect();
        let mut edits = Vec::new();
        for row in &table.rows {
            let name = table.cell(row, "name").unwrap_or_default().to_lowercase();
            if let Some(device) = updated.get(&name) {
                edits.push((row.bytes.clone(), filled(row.cells.clone(), &cells(device)[1..4])));
            }
        }
        let added: Vec<_> = having(Change::Added).map(|device| filled(Vec::new(), &cells(device))).collect();
        if header != table.header.cells {
            edits.insert(0, (table.header.bytes.clone(), header.clone()));
        }

        let line = |cells: Vec<String>| csv_line(cells, header.len(), table.delimiter);
        let mut text = old.clone();
        edits.into_iter().rev().for_each(|(bytes, cells)| text.replace_range(bytes, &line(cells)));
        if !text.ends_with('\n') {
            text.push('\n');
        }
        text.extend(added.into_iter().map(line));
        read_devices(&file, &text, &site.config, platforms, &mut Vec::new())?;
        Ok(Self { changes, file, text })
    }

    /// Replaces the file in one step, with UTF-8, and leaves what it was beside it with the ending `.bak`.
    pub fn save(&self) -> std::io::Result<()> {
        if !self.changes.iter().any(|change| matches!(change, Change::Added | Change::Updated)) {
            return Ok(());
        }
        // If the inventory is a link, its target is the file to replace.
        let file = self.file.canonicalize()?;
        std::fs::copy(&file, file.with_added_extension("bak"))?;
        let mut new = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(Path::new(".")))?;
        // Without the mark, a spreadsheet takes UTF-8 for Windows-1252.
        write!(new, "{}{}", if self.text.is_ascii() { "" } else { "\u{feff}" }, self.text)?;
        new.as_file().set_permissions(file.metadata()?.permissions())?;
        new.as_file().sync_all()?;
        new.persist(&file)?;
        Ok(())
    }
}

fn is_by_telnet(device: &Device) -> bool {
    matches!(device.ways.first(), Some(Way::Telnet { .. }))
}

/// The second to the fourth say how to reach the device.
fn cells(device: &Device) -> [(&'static str, String); 8] {
    let label = |value: &Option<String>| value.clone().unwrap_or_default();
    [
        ("name", device.name.clone()),
        ("host", format!("{}{}", if is_by_telnet(device) { TELNET_SCHEME } else { "" }, device.host)),
        ("platform", device.platform.clone()),
        ("port", device.port.to_string()),
        ("site", label(&device.site)),
        ("role", label(&device.role)),
        ("version", label(&device.version)),
        ("tags", device.tags.join(" ")),
    ]
}

fn csv_line(mut cells: Vec<String>, width: usize, delimiter: u8) -> String {
    cells.resize(width, String::new());
    // A spreadsheet would run such a cell as a formula. Reading drops the apostrophe again.
    let as_text = |cell: String| if cell.starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell };
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
    writer.write_record(cells.into_iter().map(as_text)).expect("memory takes every write");
    String::from_utf8_lossy(&writer.into_inner().expect("memory takes every write")).into_owned()
}
