//! The standard tables, and ways to ask something of their rows. docs/reference/rows.md says what each column means.

mod condition;
mod derived;
mod narrowing;
mod selection;

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub use self::condition::{Condition, Truth};
pub use self::derived::{config_lines, derive, same_secret};
pub use self::narrowing::Narrowing;
pub use self::selection::{Selection, natural_order};
use crate::text::{nearest, shorten};
use crate::{Operation, Value};

pub type Values = BTreeMap<String, Value>;

pub const CONFIGURATION: &str = "configuration";
/// Columns that every table has.
pub const COMMON: [&str; 3] = ["device", "kind", "evidence"];

/// One kind of row. An operation may give more than one.
#[derive(Debug)]
pub struct Schema {
    pub operation: &'static str,
    pub kind: &'static str,
    pub arguments: Vec<&'static str>,
    /// The columns that fit a terminal.
    pub view: Vec<&'static str>,
    pub columns: Vec<Column>,
    pub in_snapshots: bool,
}

#[derive(Debug)]
pub struct Column {
    pub name: &'static str,
    pub form: Form,
    pub role: Role,
    pub words: Vec<&'static str>,
    /// Whether a device may say other words too.
    pub is_open: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Text,
    Number,
    Boolean,
    /// A boolean that is false when it is absent.
    Flag,
    List,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Part of what the row is about.
    Key,
    Compared,
    /// Stored, though a new value alone is no difference.
    Incidental,
    /// A timer or a counter.
    Moving,
}

pub fn schemas() -> &'static [Schema] {
    static ALL: LazyLock<Vec<Schema>> =
        LazyLock::new(|| include_str!("catalog.txt").split("\n\n").skip(1).filter_map(Schema::parse).collect());
    &ALL
}

pub fn schemas_of(operation: &str) -> Vec<&'static Schema> {
    schemas().iter().filter(|schema| schema.operation == operation).collect()
}

pub fn schema_of_kind(kind: &str) -> Option<&'static Schema> {
    schemas().iter().find(|schema| schema.kind == kind)
}

/// The operations whose rows a snapshot holds.
pub fn kept_operations() -> Vec<&'static str> {
    let mut kept = Vec::from_iter(schemas().iter().filter(|it| it.in_snapshots).map(|it| it.operation));
    kept.dedup();
    kept
}

/// A plugin may have operations of its own, whose arguments only it knows.
pub fn check_arguments(operation: &Operation) -> Result<(), String> {
    let Some(Schema { arguments, .. }) = schemas_of(&operation.name).first() else { return Ok(()) };
    let Some(name) = operation.arguments.keys().find(|name| !arguments.contains(&name.as_str())) else { return Ok(()) };
    let mut mistake = no_such(&format!("`{}` has no argument", operation.name), name, arguments.iter().copied());
    if column(&operation.name, name).is_some() {
        mistake += &format!(" To keep some rows, use --where '{name}={}'.", operation.arguments[name]);
    }
    Err(mistake)
}

pub fn column(operation: &str, name: &str) -> Option<&'static Column> {
    schemas_of(operation).into_iter().find_map(|schema| schema.column(name))
}

/// Names the word, the nearest valid one, and the valid ones if they are few.
pub fn no_such<'a>(what: &str, word: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 20;
    let valid = Vec::from_iter(valid);
    let meant = nearest(word, valid.iter().copied()).map_or(".".to_owned(), |it| format!("; did you mean {it:?}?"));
    let all = match valid.len() {
        0 => " It has none.".to_owned(),
        1..=LISTED => format!(" There are: {}.", valid.join(", ")),
        _ => " docs/reference/rows.md lists them.".to_owned(),
    };
    format!("{what} {:?}{meant}{all}", shorten(word, 60))
}

impl Schema {
    fn parse(block: &'static str) -> Option<Self> {
        let mut lines = block.lines();
        let mut head = lines.next()?.split(' ');
        let (operation, kind) = (head.next()?, head.next()?);
        Some(Self {
            operation,
            kind: kind.trim_start_matches('+'),
            in_snapshots: kind.starts_with('+'),
            arguments: head.collect(),
            view: lines.next()?.split_whitespace().collect(),
            columns: lines.flat_map(str::split_whitespace).map(Column::parse).collect(),
        })
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// What the row is about. Rows whose order matters have no key.
    pub fn key(&self, values: &Values) -> Vec<(&'static str, String)> {
        let keys = self.columns.iter().filter(|column| column.role == Role::Key);
        let given = keys.filter_map(|column| Some((column.name, values.get(column.name)?.to_string())));
        given.filter(|(name, value)| usual_value(name) != Some(value)).collect()
    }

    /// Whether a row's place among the others is part of its meaning.
    pub fn is_ordered(&self) -> bool {
        matches!(self.kind, "filter_rule" | "config_line" | "log" | "table_size")
    }
}

/// What a column means when a row leaves it out.
pub fn usual_value(column: &str) -> Option<&'static str> {
    match column {
        "vrf" => Some("default"),
        "table" => Some("main"),
        _ => None,
    }
}

impl Column {
    fn parse(written: &'static str) -> Self {
        let (marked, words) = written.split_once('=').unwrap_or((written, ""));
        let role = match marked.chars().next() {
            Some('*') => Role::Key,
            Some('~') => Role::Moving,
            Some('^') => Role::Incidental,
            _ => Role::Compared,
        };
        let form = match marked.chars().last() {
            Some('#') => Form::Number,
            Some('?') => Form::Boolean,
            Some('!') => Form::Flag,
            Some(']') => Form::List,
            _ => Form::Text,
        };
        Self {
            name: marked.trim_matches(['*', '~', '^', '#', '?', '!', '[', ']']),
            form,
            role,
            words: words.split('|').filter(|word| !matches!(*word, "" | "...")).collect(),
            is_open: words.is_empty() || words.ends_with("..."),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_and_the_catalog_name_the_same_columns() {
        let manual = include_str!("../../../../docs/reference/rows.md");
        for schema in schemas() {
            assert!(manual.contains(&format!("`{}`", schema.kind)), "{}", schema.kind);
            assert!(schema.view.iter().all(|name| schema.column(name).is_some()), "{}", schema.kind);
            for Column { name, .. } in &schema.columns {
                let is_told = ["", "#", "?", "[]"].iter().any(|mark| manual.contains(&format!("`{name}{mark}`")));
                assert!(is_told, "{} {name}", schema.kind);
            }
        }
    }

    #[test]
    fn a_column_given_as_an_argument_points_to_where() {
        let mistake = check_arguments(&Operation::new("bgp").with("state", "active")).unwrap_err();
        assert!(mistake.contains("--where 'state=active'"), "{mistake}");
        let mistake = check_arguments(&Operation::new("routes").with("prefx", "::/0")).unwrap_err();
        assert!(mistake.contains("did you mean \"prefix\""), "{mistake}");
        assert_eq!(check_arguments(&Operation::new("a_plugins_own").with("any", 1)), Ok(()));
    }
}
