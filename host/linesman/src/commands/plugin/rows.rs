//! Rows beside a reply, for `run --rows` and the plugin commands.

use std::sync::Arc;

use anyhow::Result;
use linesman_core::text::{counted, one_line};
use linesman_core::{Check, Coverage, Inventory, Row};
use linesman_platforms::{CallError, Catalog, Parsed};
use linesman_site::Site;
use serde::Serialize;

use crate::context::Context;
use crate::output::{DOUBTFUL, FAINT, paint};

/// What a parser made of one reply.
#[derive(Serialize)]
pub struct Rows {
    pub rows: Vec<Row>,
    #[serde(flatten)]
    pub coverage: Coverage,
}

impl Rows {
    pub fn of(parsed: Result<Parsed, CallError>, text: &str) -> Self {
        match parsed {
            Ok(parsed) => {
                let coverage = parsed.shortfall(text).map_or(Coverage::Complete, Coverage::Partial);
                Self { rows: parsed.rows, coverage }
            }
            Err(error) => Self::none(Coverage::Unparsed(error.to_string())),
        }
    }

    fn none(coverage: Coverage) -> Self {
        Self { rows: Vec::new(), coverage }
    }

    pub fn print(&self) -> Result<()> {
        for row in &self.rows {
            let values: Vec<_> =
                row.values.iter().map(|(name, value)| format!("{name}={}", serde_json::json!(value))).collect();
            say!("  {} {}", paint(FAINT, &row.kind), one_line(&values.join(" ")))?;
        }
        let shortfall = self.coverage.shortfall().map(|why| format!(": {}", paint(DOUBTFUL, one_line(why))));
        say!("  {}{}\n", counted(self.rows.len(), "row"), shortfall.unwrap_or_default())
    }
}

/// A site's parser plugins. They need only the redacted text, so they run in the command's own process.
pub struct Parsers {
    inventory: Arc<Inventory>,
    catalog: Arc<Catalog>,
}

impl Parsers {
    pub fn of(context: &Context) -> Result<Self> {
        let catalog = context.platforms()?.catalog();
        Ok(Self { inventory: Site::load(context.site_dir(), &*catalog)?.inventory, catalog })
    }

    pub async fn rows(&self, check: &Check) -> Result<Rows> {
        if !check.outcome.succeeded() {
            return Ok(Rows::none(Coverage::Failed(format!("the command ended as {}", check.outcome))));
        }
        if check.filtered {
            return Ok(Rows::none(Coverage::Unparsed("a filtered reply is not parsed".into())));
        }
        let device = self.inventory.require(&check.device)?;
        let (platform, line) =
            (self.catalog.load(&device.platform).await?, check.sent.as_deref().unwrap_or(&check.command));
        let quoted = linesman_core::text::split_quoted(line).filter(|_| device.through.is_some());
        let command = quoted.map_or(line, |(_, inner)| inner);
        Ok(Rows::of(platform.parse_command(command, &check.output, device.version.as_deref()).await, &check.output))
    }
}
