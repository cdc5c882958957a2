//! `linesman collect`.

use anyhow::Result;
use clap::{Args, ValueEnum};
use linesman_core::text::{one_line, shorten};
use linesman_core::{Operation, Value, row_names};
use linesman_investigate::plain::{Plain, Table, TableRow};

use super::ask;
use crate::commands::run::selectors;
use crate::context::Context;
use crate::exit::{Exit, done_if, usage};
use crate::output::{DOUBTFUL, FAINT, columns, json_line, paint};

/// Values that say what a row is about. They come first.
const KEYS: [&str; 9] = ["name", "hostname", "prefix", "neighbor", "lag", "interface", "address", "mac", "vlan"];
/// Arguments that are names, even when they look like numbers.
const NAMES: [&str; 4] = ["vrf", "name", "interface", "mac"];

#[derive(Args)]
pub struct Collect {
    /// Such as facts, interfaces, neighbors, arp, mac, vlans, routes or bgp
    operation: String,
    /// Names, globs, site:NAME, role:NAME or tag:NAME, joined by commas
    #[arg(value_name = "DEV[,DEV...]")]
    devices: String,
    /// The operation's arguments, such as vlan=10
    #[arg(value_name = "KEY=VALUE")]
    arguments: Vec<String>,
    #[arg(long, default_value = "table")]
    format: Format,
    /// The same as --format csv
    #[arg(long, conflicts_with_all = ["format", "json"])]
    csv: bool,
    /// The same as --format json: a line for each row
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
}

impl Collect {
    pub async fn run(self, context: &Context) -> Exit {
        let plain =
            Plain::Collect { operation: self.operation()?, devices: selectors(std::slice::from_ref(&self.devices)) };
        let (report, table) = ask::<Table>(context, plain).await?;
        if !table.supported {
            let why = table.incomplete.first().map(|it| it.why.as_str()).unwrap_or_default();
            return Err(usage(format!("none of these devices can do that: {why}; docs/rows.md lists the operations")));
        }
        if self.json || self.format == Format::Json {
            table.rows.iter().try_for_each(json_line)?;
        } else if self.csv || self.format == Format::Csv {
            let (headings, rows) = cells(&table.rows, csv_cell);
            let mut writer = csv::Writer::from_writer(Vec::new());
            writer.write_record(headings.iter().map(|heading| csv_cell(&heading.as_str().into())))?;
            rows.iter().try_for_each(|row| writer.write_record(row))?;
            say!("{}", String::from_utf8(writer.into_inner()?)?.trim_end_matches('\n'))?;
        } else if table.rows.is_empty() {
            note!("No rows.");
        } else {
            let (headings, rows) = cells(&table.rows, ToString::to_string);
            columns(headings.iter().map(|heading| heading.to_uppercase()).collect(), rows)?;
        }
        for device in &table.incomplete {
            note!("{} {}: {}", paint(DOUBTFUL, "incomplete:"), one_line(&device.device), one_line(&device.why));
        }
        note!("{}", paint(FAINT, format_args!("The findings: linesman case report {}", report.id)));
        done_if(table.incomplete.is_empty())
    }

    fn operation(&self) -> Result<Operation> {
        self.arguments.iter().try_fold(Operation::new(self.operation.trim().to_lowercase()), |operation, typed| {
            let malformed = || usage(format!("{:?} is not KEY=VALUE; join devices with commas", shorten(typed, 60)));
            let (name, text) = typed.split_once('=').ok_or_else(malformed)?;
            if let Some(meant) = row_names::meant_by(name) {
                return Err(usage(format!("there is no argument {name:?}; did you mean {meant:?}?")));
            }
            let parsed = text.parse().map(Value::Integer).or(text.parse().map(Value::Boolean)).ok();
            Ok(operation.with(name, parsed.filter(|_| !NAMES.contains(&name)).unwrap_or(text.into())))
        })
    }
}

/// A column for each value that any row has.
fn cells(rows: &[TableRow], cell: impl Fn(&Value) -> String) -> (Vec<String>, Vec<Vec<String>>) {
    let mut names: Vec<&str> = rows.iter().flat_map(|row| row.values.keys()).map(String::as_str).collect();
    names.sort_by_key(|name| (KEYS.iter().position(|key| key == name).unwrap_or(KEYS.len()), *name));
    names.dedup();
    let has_kinds = rows.iter().any(|row| row.kind != rows[0].kind);
    let line = |row: &TableRow| {
        let values = names.iter().map(|name| row.values.get(*name).map(&cell).unwrap_or_default());
        let leading = [Some(&row.device), has_kinds.then_some(&row.kind)].into_iter().flatten();
        leading.map(|text| cell(&text.as_str().into())).chain(values).chain([row.evidence.to_string()]).collect()
    };
    let headings = ["device"].into_iter().chain(has_kinds.then_some("kind")).chain(names.iter().copied());
    (headings.chain(["evidence"]).map(str::to_owned).collect(), rows.iter().map(line).collect())
}

/// A spreadsheet runs a cell that starts like a formula, also after a `;` where that is its separator.
fn csv_cell(value: &Value) -> String {
    let text = value.to_string();
    if matches!(value, Value::Integer(_) | Value::Number(_)) {
        return text;
    }
    let defused = |part: &str| {
        let is_formula = part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
        format!("{}{part}", if is_formula { "'" } else { "" })
    };
    one_line(&text).split(';').map(defused).collect::<Vec<_>>().join(";")
}
