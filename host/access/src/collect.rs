//! An operation on one device: rendered by its plugin, sent through the gate, and parsed into rows.

use std::collections::HashSet;

use linesman_core::{Check, CitedRow, Collection, Coverage, Halt, Operation, Request};
use linesman_platforms::{CallError, Platform, Sign, Step};

use crate::Reader;
use crate::steps::Tries;

impl Reader {
    pub(crate) async fn steps(
        &self,
        device: &str,
        operation: &Operation,
    ) -> Result<Result<Vec<Step>, CallError>, Halt> {
        let target = self.shared.target(device)?;
        let saved = self.capture_of(&target).await.ok().flatten().map(|it| it.commands()).unwrap_or_default();
        let rules = self.rules_of(&target.device).await?;
        Ok(rules.platform.steps_among(operation, target.device.version.as_deref(), &saved).await)
    }

    pub(crate) async fn collect_once(
        &self,
        device: &str,
        operation: &Operation,
        request: &Request,
    ) -> Result<Collection, Halt> {
        let device = self.shared.site.inventory.require(device)?;
        let (rules, release) = (self.rules_of(device).await?, device.version.as_deref());
        let (checks, (rows, coverage)) = match self.steps(&device.name, operation).await? {
            Ok(steps) => {
                let done = self.run_steps(device, &steps, request).await?;
                let parsed = parse(Parsing { platform: &rules.platform, operation, release }, &steps, &done).await;
                (done.into_iter().flatten().collect(), parsed)
            }
            Err(CallError::Unsupported(why)) => (Vec::new(), (Vec::new(), Coverage::Unsupported(why))),
            Err(CallError::Invalid(why) | CallError::Failed(why)) => (Vec::new(), (Vec::new(), Coverage::Failed(why))),
        };
        Ok(Collection { device: device.name.clone(), operation: operation.clone(), checks, rows, coverage })
    }
}

#[derive(Clone, Copy)]
struct Parsing<'a> {
    platform: &'a Platform,
    operation: &'a Operation,
    release: Option<&'a str>,
}

#[derive(Default)]
struct Tally {
    shortfalls: Vec<String>,
    any_read: bool,
}

async fn parse(parsing: Parsing<'_>, steps: &[Step], done: &[Tries]) -> (Vec<CitedRow>, Coverage) {
    let shows = |sign: &Option<Sign>, replies: &[Tries]| {
        sign.as_ref().is_some_and(|sign| replies.iter().flatten().any(|check| sign.is_in(&check.output)))
    };
    let (mut rows, mut tally) = (Vec::new(), Tally::default());
    for (position, (step, tries)) in steps.iter().zip(done).enumerate() {
        let Some(last) = tries.last() else { continue };
        if last.outcome.succeeded() {
            let more = parsing.rows_of(last, &mut tally).await;
            join(&mut rows, more, &step.same, shows(&step.preferred_if, &done[..position]));
        } else if !last.passed_over || shows(&step.needed_if, done) {
            tally.shortfalls.extend(tries.iter().map(failure));
        }
    }
    tally.shortfalls.dedup();
    let why = tally.shortfalls.join("; ");
    let coverage = match done.iter().flatten().any(|check| check.outcome.succeeded()) {
        _ if done.iter().all(Vec::is_empty) => Coverage::Failed("the plugin gave no command for it".to_owned()),
        _ if tally.shortfalls.is_empty() => Coverage::Complete,
        false => Coverage::Failed(why),
        true if tally.any_read => Coverage::Partial(why),
        true => Coverage::Unparsed(why),
    };
    (rows, coverage)
}

fn failure(Check { command, outcome, detail, .. }: &Check) -> String {
    let detail = detail.as_ref().map(|detail| format!(": {detail}"));
    format!("`{command}` ended as {outcome}{}", detail.unwrap_or_default())
}

/// Adds a later reply's rows. Where both list the same thing, only one's rows stay.
fn join(rows: &mut Vec<CitedRow>, mut later: Vec<CitedRow>, same: &[String], prefers_later: bool) {
    if !same.is_empty() {
        let key = |CitedRow { row, .. }: &CitedRow| {
            let values: Vec<_> = same.iter().map(|name| row.values.get(name).map(ToString::to_string)).collect();
            (row.kind.clone(), values)
        };
        let (standing, yielding) = if prefers_later { (&later, &mut *rows) } else { (&*rows, &mut later) };
        let listed: HashSet<_> = standing.iter().map(key).collect();
        yielding.retain(|row| !listed.contains(&key(row)));
    }
    rows.extend(later);
}

impl Parsing<'_> {
    async fn rows_of(self, check: &Check, tally: &mut Tally) -> Vec<CitedRow> {
        let (Self { platform, operation, release }, Check { command, outcome, output, evidence, .. }) = (self, check);
        // Spans point into the record's text, which a filter would have shifted.
        if check.filtered {
            tally.shortfalls.push(format!("`{command}` has a filter, so its reply was not parsed"));
            return Vec::new();
        }
        let reading = platform.read(operation, (command, output, *outcome), release).await;
        tally.any_read |= reading.is_read;
        tally.shortfalls.extend(reading.shortfall);
        reading.rows.into_iter().map(|row| CitedRow { evidence: *evidence, row }).collect()
    }
}
