//! NetBox's export of devices, which also lists patch panels, power strips and devices that are not in service.

use std::path::Path;

use super::devices::{COLUMNS, split_tags};
use super::table::{Record, Table};
use crate::import::Listed;
use crate::{PlatformIndex, SiteError, text};

const ITS_HEADINGS: [&str; 3] = ["Status", "Manufacturer", "Type"];

/// Whether it is such an export, and the row is nothing that Linesman could log in to.
pub(super) fn is_passed_over(table: &Table, row: &Record, platforms: &PlatformIndex) -> bool {
    status(table, row).is_some_and(|status| {
        !status.eq_ignore_ascii_case("active")
            || table.cell(row, "host").is_none()
            || table.cell(row, "platform").is_none_or(|platform| platforms.get(platform).is_none())
    })
}

pub(crate) fn read_listed(file: &Path) -> Result<Vec<Listed>, SiteError> {
    let table = Table::parse(file, &text::read_site_file(file)?, COLUMNS)?;
    if let Some(column) =
        ["port", "node", "context", "credential", "jump"].iter().find(|it| table.position(it).is_some())
    {
        let remedy = format!("an import would lose its {column:?} column; name the file in `inventory` in site.toml");
        return Err(SiteError::new(file, remedy));
    }
    let listed = |row: &Record| {
        let cell = |column| table.cell(row, column).map(str::to_owned);
        Listed {
            name: cell("name").unwrap_or_default(),
            address: cell("host"),
            platform: cell("platform"),
            site: cell("site"),
            role: cell("role"),
            tags: table.cell(row, "tags").map(split_tags).unwrap_or_default(),
            status: status(&table, row).map(str::to_owned),
        }
    };
    Ok(table.rows.iter().map(listed).collect())
}

fn status<'a>(table: &Table, row: &'a Record) -> Option<&'a str> {
    let positions = ITS_HEADINGS.map(|wanted| table.header.cells.iter().position(|it| it.eq_ignore_ascii_case(wanted)));
    let [Some(status), Some(_), Some(_)] = positions else { return None };
    row.cells.get(status).map(String::as_str)
}
