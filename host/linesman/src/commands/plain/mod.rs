//! `linesman locate`, `path` and `collect`. Each is a case that is printed as its answer, or a look at snapshots.

mod collect;
mod locate;
mod path;

use anyhow::{Result, bail};
use linesman_core::symptom::Symptom;
use linesman_core::text::one_line;
use linesman_core::{CaseId, Report, Verdict};
use linesman_investigate::plain::Plain;
use linesman_investigate::{CaseSummary, NewCase};
use linesman_server::routes::cases;
use linesman_server::routes::state::{self, Asking};
use linesman_state::Past;
use serde::de::DeserializeOwned;

pub use self::collect::Collect;
pub use self::locate::Locate;
pub use self::path::Path;
use super::investigate::follow;
use crate::context::Context;
use crate::output::{DOUBTFUL, FAINT, paint};

/// When a question is about.
#[derive(clap::Args)]
struct At {
    /// Answer from the snapshots of that time or baseline, and contact no device
    #[arg(long, value_name = "TIME|BASELINE")]
    at: Option<String>,
}

/// How a question was answered.
struct Answered {
    verdict: Verdict,
    /// Absent for the past.
    case: Option<CaseId>,
    understood: Option<Symptom>,
    notes: Vec<String>,
}

impl At {
    async fn ask<T: DeserializeOwned>(&self, context: &Context, plain: Plain) -> Result<(Answered, T)> {
        if self.at.is_none() {
            let (report, result) = in_a_case(context, plain).await?;
            let (verdict, case, notes) = (report.verdict, Some(report.id), notes_of(&report));
            return Ok((Answered { verdict, case, understood: report.understood, notes }, result));
        }
        let asking = Asking { plain, at: self.at.clone() };
        let Past { verdict, result, notes, seen: [oldest, newest], .. } =
            context.with_progress(async |client| Ok(client.post(state::ASK, &asking).await?)).await?;
        let [oldest, newest] = [oldest, newest].map(|time| format!("{time:.0}"));
        let when = if oldest == newest { format!("at {oldest}") } else { format!("between {oldest} and {newest}") };
        note!("{}", paint(FAINT, format_args!("From snapshots, as the devices were {when}.")));
        Ok((Answered { verdict, case: None, understood: None, notes }, result))
    }
}

impl Answered {
    /// Those that the summary does not already give.
    fn notes(&self, summary: &str) -> Vec<&String> {
        self.notes.iter().filter(|note| *note != summary).collect()
    }

    fn print_notes(&self, summary: &str) -> Result<()> {
        self.notes(summary).iter().try_for_each(|note| say!("{} {}", paint(DOUBTFUL, "Note:"), one_line(note)))?;
        self.point_to_case();
        Ok(())
    }

    fn point_to_case(&self) {
        self.case
            .iter()
            .for_each(|id| note!("{}", paint(FAINT, format_args!("The findings: linesman case report {id}"))));
    }
}

async fn in_a_case<T: DeserializeOwned>(context: &Context, plain: Plain) -> Result<(Report, T)> {
    let new = NewCase { question: plain.to_string(), plain: Some(plain), ..NewCase::default() };
    context
        .with_progress(async |client| {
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
fn notes_of(report: &Report) -> Vec<String> {
    let gaps = report.gaps.iter().filter(|gap| gap.evidence.is_none());
    let with_remedy = gaps.map(|gap| format!("{} {}", gap.summary, gap.remedy.as_deref().unwrap_or_default()));
    with_remedy.map(|note| note.trim_end().to_owned()).chain(report.notes.iter().cloned()).collect()
}
