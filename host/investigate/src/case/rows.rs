//! Rows that a planner has been shown, which it may cite by id in place of quoting them.

use std::sync::Arc;

use linesman_core::text::{one_line, shorten};
use linesman_core::token::Term;
use linesman_core::{Collection, EvidenceId, Quote, Row, Value};
use linesman_playbooks::{Observation, observe_row};

use super::Case;
use super::stored::ShownRow;

impl Case {
    /// The id by which the row can be cited from now on.
    pub fn show_row(&self, evidence: EvidenceId, row: &Row) -> String {
        let (shown, rows) = (ShownRow::of(evidence, row), &mut self.state().work.shown_rows);
        let place = rows.iter().position(|known| *known == shown).unwrap_or(rows.len());
        rows.extend((place == rows.len()).then_some(shown));
        format!("R{}", place + 1)
    }

    pub fn shown_row(&self, id: &str) -> Option<ShownRow> {
        let number: usize = id.trim().strip_prefix(['R', 'r'])?.parse().ok()?;
        self.state().work.shown_rows.get(number.checked_sub(1)?).cloned()
    }

    pub fn observe_shown(&self, shown: &ShownRow) -> Option<Observation> {
        self.observe_first(shown.evidence, |row, _| ShownRow::of(shown.evidence, row) == *shown)
    }

    /// The parsed row that a planner quoted, as it was shown or as the device wrote it, if that has the subject and
    /// the value among its own values.
    pub fn observe_quoted(&self, claim: &Quote) -> Option<Observation> {
        let quote = claim.quote.trim();
        let quote =
            quote.split_once(' ').filter(|(id, _)| self.shown_row(id).is_some()).map_or(quote, |(_, rest)| rest);
        self.observe_first(claim.evidence, |row, reply| {
            let (line, own) = (row_line(row, reply), reply.get(row.span.clone()).unwrap_or_default());
            let is_held = |word: &str| {
                let mut values = row
                    .values
                    .iter()
                    .flat_map(|(name, value)| [Some(value.to_string()), written(row, name, reply).map(str::to_owned)]);
                Term::new(word).is_some_and(|term| values.any(|value| value.is_some_and(|value| term.is_in(&value))))
            };
            !quote.is_empty()
                && (line.contains(quote) || own.contains(quote))
                && is_held(&claim.subject)
                && is_held(&claim.value)
        })
    }

    fn observe_first(&self, evidence: EvidenceId, is_it: impl Fn(&Row, &str) -> bool) -> Option<Observation> {
        let reply = self.text_of(evidence).ok()?;
        self.reads.collections().into_iter().find_map(|collection: Arc<Collection>| {
            let index =
                collection.rows.iter().position(|cited| cited.evidence == evidence && is_it(&cited.row, &reply))?;
            let collection = self.with_replies(collection).ok()?;
            observe_row(self.node_of(&collection.device), &collection, index)
        })
    }
}

/// Values in the device's own words where those mean the same, since only they can be quoted.
pub(crate) fn row_line(row: &Row, reply: &str) -> String {
    let field = |(name, value): (&String, &Value)| {
        let value = value.to_string();
        match written(row, name, reply) {
            Some(written) if written.eq_ignore_ascii_case(&value) => format!("{name}={written}"),
            Some(written) => format!("{name}={value} [{written}]"),
            None => format!("{name}={}", shorten(&value, 200)),
        }
    };
    one_line(&row.values.iter().map(field).collect::<Vec<_>>().join(", ")).into_owned()
}

fn written<'a>(row: &Row, name: &str, reply: &'a str) -> Option<&'a str> {
    let written = reply.get(row.value_spans.get(name)?.clone())?.trim_matches('"');
    (written.len() < 60 && !written.contains('\n')).then_some(written)
}
