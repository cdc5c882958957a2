//! YAML and JSON as plain values.

use std::path::Path;

use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

use crate::{SiteError, text};

pub(super) fn read(path: &Path) -> Result<Value, SiteError> {
    parse(path, &text::read_site_file(path)?)
}

/// The library's message is dropped, since it quotes the lines around the mistake.
pub(super) fn parse(path: &Path, text: &str) -> Result<Value, SiteError> {
    let options = serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        budget: serde_saphyr::budget! { max_nodes: 5_000_000, max_events: 10_000_000, enforce_alias_anchor_ratio: false },
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let message = match error.budget_breach() {
            Some(_) => "too large or too deeply nested to read; split it",
            None => "not valid YAML; check the indentation (spaces, no tabs) and the quotes, and keep to one document",
        };
        SiteError { line: error.location().map(|at| at.line() as usize), ..SiteError::new(path, message) }
    })
}

/// Inventories often have no extension, and then the first line that says anything decides.
pub(super) fn is_yaml(path: &Path, text: &str) -> bool {
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with(['#', ';']));
    let opens = |line: &str| {
        line.starts_with("---")
            || line.starts_with('{')
            || line.split_whitespace().next().is_some_and(|it| it.ends_with(':'))
    };
    path.extension().is_some_and(|it| it == "yml" || it == "yaml" || it == "json") || first.is_some_and(opens)
}

/// Text or a number, unless it is empty.
pub(super) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.trim().is_empty() => Some(text.trim().to_owned()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// The scalars of a list, or one alone.
pub(super) fn scalars(value: &Value) -> Vec<String> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(scalar).collect()
}

pub(super) fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}
