//! `linesman device check`.

use anyhow::Result;
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use linesman_access::{Checkup, Step, StepStatus};
use linesman_core::text::{counted, one_line};
use linesman_server::routes::devices::{CHECK, Selection};

use crate::commands::run::selectors;
use crate::context::Context;
use crate::exit::{Exit, done_if};
use crate::output::{BAD, DOUBTFUL, FAINT, GOOD, STRONG, json_line, paint};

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
        // It draws on standard error, and only on a terminal.
        let bar =
            ProgressBar::new(total as u64).with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} devices")?);
        let work = async |attachment: &linesman_server::Attachment| {
            let (mut checkups, mut failed) = (attachment.client().stream::<Checkup>(CHECK, &request).await?, 0);
            bar.tick();
            while let Some(checkup) = checkups.next().await? {
                failed += usize::from(!checkup.ok);
                bar.suspend(|| if self.json { json_line(&checkup) } else { print(&checkup) })?;
                bar.inc(1);
            }
            Ok(failed)
        };
        let failed = crate::context::attached_to(site, platforms, work).await;
        bar.finish_and_clear();
        let failed = failed?;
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
