//! An operation on one device: rendered by its plugin, sent through the gate, and parsed into rows.

use linesman_core::{Check, CitedRow, Collection, Coverage, Halt, Operation, Outcome, Request};
use linesman_platforms::{CallError, Platform};

use crate::Reader;

impl Reader {
    pub(crate) async fn collect_operation(
        &self,
        device: &str,
        operation: &Operation,
        request: &Request,
    ) -> Result<Collection, Halt> {
        let device = self.shared.site.inventory.require(device)?;
        let (rules, release) = (self.rules_of(device).await?, device.version.as_deref());
        let (checks, (rows, coverage)) = match rules.platform.render(operation, release).await {
            Ok(commands) => {
                let checks = self.run_each(&device.name, &commands, request).await?;
                let parsed = parse(&rules.platform, operation, release, &checks).await;
                (checks, parsed)
            }
            Err(CallError::Unsupported(why)) => (Vec::new(), (Vec::new(), Coverage::Unsupported(why))),
            Err(CallError::Invalid(why) | CallError::Failed(why)) => (Vec::new(), (Vec::new(), Coverage::Failed(why))),
        };
        Ok(Collection { device: device.name.clone(), operation: operation.clone(), checks, rows, coverage })
    }
}

async fn parse(
    platform: &Platform,
    operation: &Operation,
    release: Option<&str>,
    checks: &[Check],
) -> (Vec<CitedRow>, Coverage) {
    let (mut rows, mut shortfalls, mut any_read) = (Vec::new(), Vec::new(), false);
    for check in checks {
        let Check { command, outcome, output, evidence, .. } = check;
        if !outcome.succeeded() {
            let detail = check.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
            shortfalls.push(format!("`{command}` ended as {outcome}{detail}"));
            continue;
        }
        // Spans point into the record's text, which a filter would have shifted.
        if check.notes.iter().any(|note| note.starts_with(crate::reader::FILTERED)) {
            shortfalls.push(format!("`{command}` has a filter, so its reply was not parsed"));
            continue;
        }
        match platform.parse(operation, command, output, release).await {
            Ok(parsed) => {
                any_read = true;
                // The wording of "nothing to list" is not a row that the parser missed.
                shortfalls.extend(parsed.shortfall(output).filter(|_| *outcome == Outcome::Data));
                rows.extend(parsed.rows.into_iter().map(|row| CitedRow { evidence: *evidence, row }));
            }
            Err(CallError::Invalid(_)) if *outcome == Outcome::Empty => any_read = true,
            Err(CallError::Unsupported(why)) => {
                // A parser plugin's rows are not vendor-neutral, so they never make the operation count as parsed.
                let own = platform.parse_command(command, output, release).await.unwrap_or_default();
                rows.extend(own.rows.into_iter().map(|row| CitedRow { evidence: *evidence, row }));
                shortfalls.push(why);
            }
            Err(error) => shortfalls.push(error.to_string()),
        }
    }
    shortfalls.dedup();
    let why = shortfalls.join("; ");
    let coverage = match checks.iter().any(|check| check.outcome.succeeded()) {
        false if checks.is_empty() => Coverage::Failed("the plugin gave no command for it".to_owned()),
        false => Coverage::Failed(why),
        true if shortfalls.is_empty() => Coverage::Complete,
        true if any_read => Coverage::Partial(why),
        true => Coverage::Unparsed(why),
    };
    (rows, coverage)
}
