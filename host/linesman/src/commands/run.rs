//! `linesman run`.

use std::collections::HashMap;

use clap::Args;
use linesman_core::text::{one_line, printable};
use linesman_core::{Check, Outcome};
use linesman_server::routes::commands;
use linesman_site::Site;
use serde::{Deserialize, Serialize};

use super::plugin::rows::{Parsers, Rows};
use crate::context::Context;
use crate::exit::{Exit, done_if};
use crate::output::{FAINT, STRONG, json_line, paint, paint_outcome, write_bytes};
use crate::progress;

#[derive(Args)]
pub struct Run {
    /// Names, globs, site:NAME, role:NAME or tag:NAME, joined by commas
    #[arg(value_name = "DEV[,DEV...]")]
    devices: String,
    /// Each in quotes, such as "show ip route"
    #[arg(required = true, value_name = "COMMAND")]
    commands: Vec<String>,
    /// Why, for the record
    #[arg(long, default_value = "asked for on the command line")]
    reason: String,
    /// Also print the rows that the site's parser plugins find in each reply
    #[arg(long)]
    rows: bool,
    /// Print a line of JSON for each device and command
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    check: &'a Check,
    #[serde(flatten)]
    rows: Option<Rows>,
}

/// All that is read of a check that is only passed on.
#[derive(Deserialize)]
struct Ending {
    outcome: Outcome,
}

impl Run {
    pub async fn run(self, context: &Context) -> Exit {
        let request =
            commands::Run { devices: selectors(&[self.devices]), commands: self.commands, reason: self.reason };
        let parsers = self.rows.then(|| Parsers::of(context)).transpose()?;
        let work = async |client: &linesman_server::Client| {
            let mut checks = client.stream::<Check>(commands::COMMANDS, &request).await?;
            let (mut all_succeeded, mut explained) = (true, HashMap::new());
            if self.json && parsers.is_none() {
                while let Some(json) = checks.next_json().await? {
                    all_succeeded &= serde_json::from_slice::<Ending>(&json)?.outcome.succeeded();
                    write_bytes(&json)?;
                    progress::advance();
                }
                return done_if(all_succeeded);
            }
            while let Some(check) = checks.next().await? {
                all_succeeded &= check.outcome.succeeded();
                progress::advance();
                let rows = match &parsers {
                    Some(parsers) => Some(parsers.rows(&check).await?),
                    None => None,
                };
                if self.json {
                    json_line(&Line { check: &check, rows })?;
                } else {
                    print(&check, &mut explained)?;
                    rows.iter().try_for_each(Rows::print)?;
                }
            }
            done_if(all_succeeded)
        };
        let total = || {
            let site = Site::load(context.local_site_dir().ok()?, &*context.platforms().ok()?.catalog()).ok()?;
            Some(linesman_core::logins(&site.inventory.select(&request.devices).ok()?).len() * request.commands.len())
        };
        context.with_client(async |client| progress::showing(client, total, work(client)).await).await
    }
}

/// Device selectors as typed, split at their commas.
pub fn selectors(typed: &[String]) -> Vec<String> {
    typed.iter().flat_map(|list| list.split(',')).map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect()
}

/// `explained` holds each failure that was spelt out, so that a dead jump host is not explained 500 times.
pub fn print(check: &Check, explained: &mut HashMap<String, String>) -> anyhow::Result<()> {
    let Check { device, command, outcome, evidence, .. } = check;
    let title = paint(STRONG, format_args!("{}: {}", one_line(device), one_line(command)));
    say!("{title}  {}  {}", paint_outcome(*outcome), paint(FAINT, evidence))?;
    if let Some(detail) = &check.detail {
        match explained.get(detail) {
            Some(first) => say!("  as for {first}")?,
            None => {
                say!("  {}", one_line(detail))?;
                explained.insert(detail.clone(), format!("{} ({evidence})", one_line(device)));
            }
        }
    }
    check.notes.iter().try_for_each(|note| say!("  {}", paint(FAINT, format_args!("note: {}", one_line(note)))))?;
    if !check.output.is_empty() {
        say!("{}", printable(check.output.trim_end_matches('\n')))?;
    }
    say!()
}
