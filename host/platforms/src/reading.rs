//! What one reply gives an operation: its rows, and whether they are all there are.

use linesman_core::listing::is_listing;
use linesman_core::{Coverage, Operation, Outcome, Row};

use crate::{CallError, Platform};

#[derive(Debug, Default)]
pub struct Reading {
    pub rows: Vec<Row>,
    /// Whether the platform's own parser made sense of the reply.
    pub is_read: bool,
    /// Why rows may be missing.
    pub shortfall: Option<String>,
}

impl Reading {
    fn unread(why: String) -> Self {
        Self { shortfall: Some(why), ..Self::default() }
    }

    pub fn coverage(&self) -> Coverage {
        match self.shortfall.clone() {
            None => Coverage::Complete,
            Some(why) if self.is_read => Coverage::Partial(why),
            Some(why) => Coverage::Unparsed(why),
        }
    }
}

impl Platform {
    pub async fn read(
        &self,
        operation: &Operation,
        (command, text, outcome): (&str, &str, Outcome),
        release: Option<&str>,
    ) -> Reading {
        if !outcome.succeeded() {
            return Reading::unread(format!("`{command}` ended as {outcome}"));
        }
        match self.parse(operation, command, text, release).await {
            Ok(parsed) if parsed.rows.is_empty() && outcome == Outcome::Data && !is_listing(command, text) => {
                Reading::unread(format!(
                    "the reply to `{command}` is not recognisably its listing, and may be a refusal"
                ))
            }
            // The wording of "nothing to list" is not a row that the parser missed.
            Ok(parsed) => {
                let shortfall = parsed.shortfall(text).filter(|_| outcome == Outcome::Data || !parsed.rows.is_empty());
                Reading { rows: parsed.rows, is_read: true, shortfall }
            }
            Err(CallError::Invalid(_)) if outcome == Outcome::Empty => Reading { is_read: true, ..Reading::default() },
            // A parser plugin's rows are not vendor-neutral, so they never make the operation count as parsed.
            Err(CallError::Unsupported(why)) => Reading {
                rows: self.parse_command(command, text, release).await.unwrap_or_default().rows,
                ..Reading::unread(why)
            },
            Err(error) => Reading::unread(error.to_string()),
        }
    }
}
