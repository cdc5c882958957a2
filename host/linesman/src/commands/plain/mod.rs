//! `linesman locate`, `path` and `collect`. Each is a case, printed as its answer.

mod collect;
mod locate;
mod path;

use anyhow::{Result, bail};
use linesman_core::Report;
use linesman_core::text::one_line;
use linesman_investigate::plain::Plain;
use linesman_investigate::{CaseSummary, NewCase};
use linesman_server::routes::cases;
use serde::de::DeserializeOwned;

pub use self::collect::Collect;
pub use self::locate::Locate;
pub use self::path::Path;
use super::investigate::follow;
use crate::context::Context;
use crate::output::{DOUBTFUL, FAINT, paint};

async fn ask<T: DeserializeOwned>(context: &Context, plain: Plain) -> Result<(Report, T)> {
    let new = NewCase { question: plain.to_string(), plain: Some(plain), ..NewCase::default() };
    context
        .with_client(async |client| {
            let case: CaseSummary = client.post(cases::CASES, &new).await?;
            let report = follow(client, case.id).await?;
            if report.status != linesman_core::report::CaseStatus::Completed {
                bail!("{} ended as {}. {}", report.id, report.status.as_str(), report.notes.join(" "));
            }
            let result = client.get(&cases::path(case.id, "result")).await?;
            Ok((report, result))
        })
        .await
}

/// What the answer should be read with, apart from failed checks, which were shown as they happened.
fn notes(report: &Report, summary: &str) -> Vec<String> {
    let gaps = report.gaps.iter().filter(|gap| gap.evidence.is_none() && gap.summary != summary);
    let with_remedy = gaps.map(|gap| format!("{} {}", gap.summary, gap.remedy.as_deref().unwrap_or_default()));
    with_remedy.map(|note| note.trim_end().to_owned()).chain(report.notes.iter().cloned()).collect()
}

fn print_notes(report: &Report, summary: &str) -> Result<()> {
    notes(report, summary).iter().try_for_each(|note| say!("{} {}", paint(DOUBTFUL, "Note:"), one_line(note)))?;
    note!("{}", paint(FAINT, format_args!("The findings: linesman case report {}", report.id)));
    Ok(())
}
