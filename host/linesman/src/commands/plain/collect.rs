//! `linesman collect`.

use anyhow::Result;
use clap::{Args, ValueEnum};
use linesman_core::table::{self, Selection};
use linesman_core::text::{one_line, shorten};
use linesman_core::{Operation, Value};
use linesman_investigate::plain::{Plain, Table, all_columns};

use super::At;
use crate::commands::run::selectors;
use crate::context::Context;
use crate::exit::{Exit, done_if, usage};
use crate::output::{DOUBTFUL, FAINT, columns, json_line, paint};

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
    /// Keep the rows that meet this, such as 'state!=established'; give it again for each further condition
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<String>,
    /// The columns to print, or `all`
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    /// The column to sort by; with - before it, the largest comes first
    #[arg(long, value_name = "COLUMN", allow_hyphen_values = true)]
    sort: Option<String>,
    /// Count the rows for each value of this column
    #[arg(long, value_name = "COLUMN", visible_alias = "count-by")]
    count: Option<String>,
    /// Print only the first N rows
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[arg(long, default_value = "table")]
    format: Format,
    /// The same as --format csv
    #[arg(long, conflicts_with_all = ["format", "json"])]
    csv: bool,
    /// The same as --format json: a line for each row
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    at: At,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
}

impl Collect {
    pub async fn run(self, context: &Context) -> Exit {
        let (operation, selection) = (self.operation()?, self.selection());
        table::check_arguments(&operation).and_then(|()| selection.parse(&operation.name)).map_err(usage)?;
        let plain = Plain::Collect {
            operation,
            devices: selectors(std::slice::from_ref(&self.devices)),
            selection,
            otherwise: Vec::new(),
        };
        let (answered, table) = self.at.ask::<Table>(context, plain).await?;
        if !table.supported {
            let why = table.incomplete.first().map_or("a host has no such table", |it| it.why.as_str());
            return Err(usage(format!(
                "none of these devices can do that: {why}; docs/reference/rows.md lists the operations"
            )));
        }
        self.print(&table)?;
        table.notes.iter().for_each(|note| note!("{} {}", paint(DOUBTFUL, "Note:"), one_line(note)));
        if !table.lacking.is_empty() {
            note!("{}", paint(FAINT, format_args!("No such table on {}.", shorten(&table.lacking.join(", "), 200))));
        }
        for device in &table.incomplete {
            note!("{} {}: {}", paint(DOUBTFUL, "incomplete:"), one_line(&device.device), one_line(&device.why));
        }
        answered.point_to_case();
        done_if(table.incomplete.is_empty())
    }

    fn print(&self, table: &Table) -> Result<()> {
        let is_csv = self.csv || self.format == Format::Csv;
        let mut names = table.view.clone();
        if self.columns == ["all"] || (is_csv && self.columns.is_empty()) {
            names.retain(|name| name == "kind");
            names.extend(all_columns(table.rows.iter().map(|row| &row.values)).into_iter().map(str::to_owned));
        }
        if self.json || self.format == Format::Json {
            table.counts.iter().flatten().try_for_each(json_line)?;
            table.rows.iter().try_for_each(json_line)
        } else if is_csv {
            let (headings, rows) = table.cells(&names, csv_cell);
            let mut writer = csv::Writer::from_writer(Vec::new());
            writer.write_record(headings.iter().map(|heading| csv_cell(&heading.as_str().into())))?;
            rows.iter().try_for_each(|row| writer.write_record(row))?;
            say!("{}", String::from_utf8(writer.into_inner()?)?.trim_end_matches('\n'))
        } else {
            let (headings, rows) = table.cells(&names, ToString::to_string);
            if rows.is_empty() {
                note!("No rows.");
                return Ok(());
            }
            columns(headings.iter().map(|heading| heading.to_uppercase()).collect(), rows)
        }
    }

    fn selection(&self) -> Selection {
        let name = |typed: &String| typed.trim().to_lowercase();
        Selection {
            conditions: self.conditions.clone(),
            columns: self.columns.iter().map(name).filter(|_| self.columns != ["all"]).collect(),
            sort: self.sort.as_ref().map(name),
            count: self.count.as_ref().map(name),
            limit: self.limit,
        }
    }

    fn operation(&self) -> Result<Operation> {
        self.arguments.iter().try_fold(Operation::new(self.operation.trim().to_lowercase()), |operation, typed| {
            let malformed = || usage(format!("{:?} is not KEY=VALUE; join devices with commas", shorten(typed, 60)));
            let (name, text) = typed.split_once('=').ok_or_else(malformed)?;
            let parsed = text.parse().map(Value::Integer).or(text.parse().map(Value::Boolean)).ok();
            Ok(operation.with(name, parsed.filter(|_| !NAMES.contains(&name)).unwrap_or(text.into())))
        })
    }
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
