//! `linesman device check`.

use anyhow::Result;
use clap::Args;
use linesman_access::{Checkup, Step, StepStatus};
use linesman_core::text::{counted, one_line};
use linesman_server::routes::devices::{CHECK, Selection};

use crate::commands::run::selectors;
use crate::context::Context;
use crate::exit::{Exit, done_if, usage};
use crate::output::{BAD, DOUBTFUL, FAINT, GOOD, STRONG, json_line, paint};
use crate::progress;
use linesman_server::{Attachment, Client};

#[derive(Args)]
pub struct Check {
    /// Names, globs, site:NAME, role:NAME or tag:NAME [default: all]
    #[arg(value_name = "DEV")]
    devices: Vec<String>,
    /// Every device, as when none is named
    #[arg(long, conflicts_with = "devices")]
    all: bool,
    /// Print a line of JSON for each device
    #[arg(long)]
    json: bool,
}

impl Check {
    pub async fn run(self, context: &Context) -> Exit {
        let (site, platforms) = context.load_site()?;
        let request = Selection { devices: selectors(&self.devices) };
        let total = site.inventory.select_or_all(&request.devices)?.len();
        if total == 0 {
            return Err(usage("the inventory has no devices to check; add them, or run `linesman device import FILE`"));
        }
        let check_all = async |client: &Client| {
            let (mut checkups, mut failed) = (client.stream::<Checkup>(CHECK, &request).await?, 0);
            while let Some(checkup) = checkups.next().await? {
                failed += usize::from(!checkup.ok);
                if self.json { json_line(&checkup) } else { print(&checkup) }?;
                progress::advance();
            }
            Ok(failed)
        };
        let work = async |it: &Attachment| progress::showing(it.client(), || Some(total), check_all(it.client())).await;
        let failed = crate::context::attached_to(site, platforms, work).await?;
        note!("{} ready, {failed} not.", counted(total.saturating_sub(failed), "device"));
        done_if(failed == 0)
    }
}

fn print(checkup: &Checkup) -> Result<()> {
    say!("{}", paint(STRONG, one_line(&checkup.device)))?;
    checkup.steps.iter().try_for_each(print_step)?;
    say!()
}

pub fn print_step(Step { name, status, detail, remedy }: &Step) -> Result<()> {
    let (style, word) = match status {
        StepStatus::Ok => (GOOD, "ok"),
        StepStatus::Warning => (DOUBTFUL, "warning"),
        StepStatus::Failed => (BAD, "FAILED"),
        StepStatus::Unknown => (FAINT, "unknown"),
    };
    let detail = if detail.is_empty() && *status == StepStatus::Unknown { "not checked" } else { detail };
    say!("{}", format!("  {} {name:<12} {}", paint(style, format_args!("{word:<8}")), one_line(detail)).trim_end())?;
    remedy.iter().try_for_each(|remedy| say!("  {:<21} remedy: {}", "", one_line(remedy)))
}
