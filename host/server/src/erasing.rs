//! Erasing evidence at a site: what work in hand forbids, and the copies that lie outside the store.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use linesman_alerts::AlertFilter;
use linesman_core::{CaseId, EvidenceId, Request};
use linesman_sources::ShownLines;
use linesman_store::{Erased, Filter, InUse, Origin, Record, RecordKind};

use crate::{Owner, Problem};

impl Owner {
    /// These records, or all of a case's, with everything that repeats their text.
    pub(crate) async fn erase(
        &self,
        records: &[EvidenceId],
        case: Option<CaseId>,
        request: &Request,
    ) -> Result<Erased, Problem> {
        let mut origins: Vec<Origin> = records.iter().map(|id| Origin::Record(*id)).collect();
        if let Some(id) = case {
            let own = self.store.list(&Filter { case, ..Filter::default() })?;
            // One that was deleted with a single record still has the others.
            match self.cases.summary(id) {
                Ok(case) if !case.status.is_finished() => {
                    return Err(Problem::conflict(format!("{id} has not ended; cancel it first")));
                }
                Err(error) if own.is_empty() => return Err(error.into()),
                _ => {}
            }
            origins.extend(own.iter().map(|record| Origin::Record(record.id)).chain([id.into()]));
            origins.extend(self.deliveries_only_for(id)?);
        }
        let lines = self.sources.lines_shown_by(&self.log_records(origins.iter().copied())?);
        origins.extend(self.repeats_of(&lines, &origins)?);
        let erased = self.store.erase(&origins, &self.in_use()?, request).await?;
        let sources = self.sources.clone();
        tokio::task::spawn_blocking(move || sources.erase_lines(&lines)).await?.map_err(|error| {
            Problem::internal(format!(
                "the records are erased, but their lines stay in state/syslog or state/traps: {error}"
            ))
        })?;
        self.remove_copies(Duration::ZERO).await.map(|()| erased)
    }

    /// What `evidence.keep` and `max_size` no longer allow.
    pub(crate) async fn erase_old(&self) -> Result<(), Problem> {
        let (settings, reason) = (&self.site.config.evidence, "evidence.keep and max_size".into());
        let request = Request { requester: "retention".into(), reason, ..Request::default() };
        self.store.retain((settings.keep, settings.max_size), &self.in_use()?, &request).await?;
        self.remove_copies(settings.keep.unwrap_or(Duration::MAX)).await
    }

    /// The records of the alerts that opened a case, except those that other cases rest on too.
    fn deliveries_only_for(&self, case: CaseId) -> Result<Vec<Origin>, Problem> {
        let filter = AlertFilter { case: Some(case), ..AlertFilter::default() };
        let alerts = self.alerts.list(&filter, (None, usize::MAX), |_| true)?;
        let mut own = Vec::new();
        for delivery in std::collections::BTreeSet::from_iter(alerts.iter().filter_map(|alert| alert.evidence)) {
            let reached = self.store.reach(&[delivery.into()])?;
            if reached.iter().all(|origin| !matches!(origin, Origin::Case(other) if *other != case)) {
                own.push(delivery.into());
            }
        }
        Ok(own)
    }

    /// Those among these that show received log lines.
    fn log_records(&self, origins: impl Iterator<Item = Origin>) -> Result<Vec<Record>, Problem> {
        let mut records = Vec::new();
        for origin in origins {
            if let Origin::Record(id) = origin
                && ShownLines::come_from(&self.store.header(id)?.source)
            {
                records.push(self.store.get(id)?);
            }
        }
        Ok(records)
    }

    /// A case that a log line opened has read that line again, in a search of its own.
    fn repeats_of(&self, lines: &ShownLines, origins: &[Origin]) -> Result<Vec<Origin>, Problem> {
        let mut repeats = Vec::new();
        for origin in self.store.reach(origins)? {
            let Origin::Case(case) = origin else { continue };
            let own = self.store.list(&Filter { case: Some(case), ..Filter::default() })?;
            let searches = own.iter().filter(|record| record.header.kind == RecordKind::Query);
            let searches = self.log_records(searches.map(|record| record.id.into()))?.into_iter();
            repeats.extend(
                searches.filter(|it| self.sources.lines_shown_by([it]).overlaps(lines)).map(|it| Origin::Record(it.id)),
            );
        }
        Ok(repeats)
    }

    fn in_use(&self) -> Result<Vec<InUse>, Problem> {
        let at_work = |id: CaseId| (id.into(), format!("{id} is at work; wait for it, or cancel it"));
        let mut in_use: Vec<InUse> = self.cases.at_work().into_iter().map(at_work).collect();
        for change in self.changes.list()?.into_iter().filter(|change| change.locks_device) {
            let why = format!("{} rests on that text, and has not ended; recover it first", change.id);
            in_use.extend(change.history.iter().map(|step| (step.record.into(), why.clone())));
        }
        Ok(in_use)
    }

    async fn remove_copies(&self, older_than: Duration) -> Result<(), Problem> {
        let site = self.site.dir.canonicalize().map_err(Problem::internal)?;
        let remove = move || {
            copies_of(&site, older_than).try_for_each(|copy| {
                fs::remove_dir_all(&copy).map_err(|error| {
                    Problem::internal(format!("the text is erased here, but stays in {}: {error}", copy.display()))
                })
            })
        };
        tokio::task::spawn_blocking(remove).await?
    }
}

/// Those that the service makes of a site before an update. Each holds the keys as they then were.
fn copies_of(site: &Path, older_than: Duration) -> impl Iterator<Item = PathBuf> {
    let is_due = move |copy: &PathBuf| {
        let age = fs::metadata(copy).and_then(|it| it.modified()?.elapsed().map_err(io::Error::other));
        copy.join("state/store.redb").exists() && age.unwrap_or_default() >= older_than
    };
    let entries = fs::read_dir(site.with_added_extension("before")).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(is_due)
}
