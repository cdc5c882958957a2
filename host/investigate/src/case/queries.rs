//! Asking the site's other sources within a case, under the same scope and budget as a device.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use linesman_core::report::Gap;
use linesman_core::source::DEVICE;
use linesman_core::{CitedRow, Collection, Coverage, Device, Halt, Operation, Query, Route, Sources, Topic, Window};

use super::budget::Resource;
use super::checks::Asking;
use super::{Case, HOST, timeline};
use crate::Event;
use crate::report::no_session;

impl Case {
    pub fn window(&self) -> Option<Window> {
        self.state().work.window
    }

    pub fn has_source(&self, topic: Topic, device: Option<&str>) -> bool {
        self.network.sources().is_some_and(|sources| sources.has(topic, device))
    }

    /// Asks one source after another until one answers. Returns what each said, and never nothing.
    pub async fn query(&self, mut query: Query, asking: Asking<'_>) -> Result<Vec<Arc<Collection>>, Halt> {
        let Some(sources) = self.network.sources() else {
            let summary = format!("A recorded or replayed case has no source of {}", query.about);
            self.state().add_gap(Gap { summary: summary.clone(), ..Gap::default() });
            return Err(Halt::Stopped(summary));
        };
        let device = query.device.as_deref().map(|name| self.inventory().row_or_node(name)).transpose()?;
        query.device = device.map(|device| device.name.clone());
        query.window = query.window.or(self.window());
        query.scope = self.state().work.scope.iter().map(|entry| entry.device.clone()).collect();
        let mut answers = Vec::new();
        for route in sources.routes(&query) {
            let answer = match device.filter(|_| route.source == DEVICE) {
                Some(device) => self.ask_device(sources, device, &route, &query, asking).await?,
                None => Arc::new(self.ask_source(sources, &route, &query, asking).await?),
            };
            // Reading a device has already fallen back as far as it can.
            let is_last = route.source == DEVICE || answer.checks.iter().any(|check| check.outcome.succeeded());
            answers.push(answer);
            if is_last {
                break;
            }
        }
        Ok(answers)
    }

    /// An operation from the source that the site puts before SSH or, once SSH has `failed`, after it.
    pub(super) async fn in_place_of_ssh(
        &self,
        device: &Device,
        operation: &Operation,
        failed: Option<&Collection>,
        asking: Asking<'_>,
    ) -> Result<Option<Collection>, Halt> {
        let Some(sources) = self.network.sources() else { return Ok(None) };
        let arguments = operation.arguments.iter().map(|(name, value)| (name.clone(), value.to_string())).collect();
        let query = Query { arguments, ..Query::new(Topic::Now, Some(&device.name)).named(&operation.name) };
        let silence = failed.and_then(|failed| failed.checks.iter().find(|check| no_session(check.outcome)));
        let route = sources.routes(&query).into_iter().nth(usize::from(failed.is_some()));
        let Some(mut route) = route.filter(|route| route.source != DEVICE && failed.is_some() == silence.is_some())
        else {
            return Ok(None);
        };
        route.why.extend(silence.map(|check| format!(", which ended as {} ({})", check.outcome, check.evidence)));
        let answer = self.ask_source(sources, &route, &query, asking).await?;
        let stands = failed.is_none() || answer.checks.iter().any(|check| check.outcome.succeeded());
        Ok(stands.then(|| Collection { operation: operation.clone(), ..answer }))
    }

    async fn ask_source(
        &self,
        sources: &dyn Sources,
        route: &Route,
        query: &Query,
        asking: Asking<'_>,
    ) -> Result<Collection, Halt> {
        match query.device.as_deref() {
            Some(name) => self.prepare(self.inventory().require(name)?, asking).await?,
            None => {
                self.afford(&[Resource::Time, Resource::Commands])?;
                self.spend(|usage| usage.commands += 1);
            }
        }
        let answer = sources.ask(route, query, &self.request(asking.reason)).await?;
        for check in &answer.checks {
            self.take_in(check, None, asking).await?;
            if let Coverage::Partial(why) = &answer.coverage {
                self.admit_shortfall(format!("{}: {why}", route.source), Some(check.evidence));
            }
            // Which version of a runbook guided the case belongs in its trace.
            for note in check.notes.iter().skip(1).filter(|_| query.about == Topic::Knowledge) {
                self.trace(HOST, Event::Note { text: format!("{} {note}", check.evidence) }).await?;
            }
        }
        Ok(answer)
    }

    fn admit_shortfall(&self, summary: String, evidence: Option<linesman_core::EvidenceId>) {
        let mut state = self.state();
        if !state.work.round.gaps.iter().any(|gap| gap.summary == summary) {
            state.add_gap(Gap { summary, evidence, ..Gap::default() });
        }
    }

    async fn ask_device(
        &self,
        sources: &dyn Sources,
        device: &Device,
        route: &Route,
        query: &Query,
        asking: Asking<'_>,
    ) -> Result<Arc<Collection>, Halt> {
        let reason = format!("{} (asked of the device: {})", asking.reason, route.why);
        let asking = Asking { reason: &reason, ..asking };
        if query.about != Topic::Logs {
            let mut operation = Operation::new(query.name.as_deref().unwrap_or("interfaces"));
            operation
                .arguments
                .extend(query.arguments.iter().map(|(name, value)| (name.clone(), value.clone().into())));
            let row = self.row_offering(device, &operation.name).await;
            return Ok(self.collect(row, &operation, asking).await?.value);
        }
        let row = self.row_offering(device, "logs").await;
        self.collect(row, &Operation::new("clock"), asking).await?;
        let buffer = self.collect(row, &Operation::new("logs"), asking).await?.value;
        Ok(Arc::new(self.within_window(Arc::unwrap_or_clone(buffer), sources, query.window)))
    }

    async fn row_offering<'a>(&'a self, device: &'a Device, operation: &str) -> &'a str {
        for row in [device].into_iter().chain(self.inventory().rows_of(device.node())) {
            let platform = self.network.platform(&row.name).await;
            if platform.is_ok_and(|platform| platform.operations.iter().any(|name| name == operation)) {
                return &row.name;
            }
        }
        &device.name
    }

    /// A device's log buffer as rows dated by our clock, without those that lie outside the window.
    fn within_window(&self, mut buffer: Collection, sources: &dyn Sources, window: Option<Window>) -> Collection {
        let node = self.node_of(&buffer.device);
        let clock =
            self.state().work.clocks.iter().find(|clock| clock.device == node).map(|clock| clock.offset_seconds);
        let (mut rows, mut earliest) = (Vec::new(), None::<Timestamp>);
        for check in buffer.checks.iter().filter(|check| check.outcome.succeeded()) {
            buffer.coverage = Coverage::Complete;
            for mut row in sources.log_rows(&check.output) {
                let written = timeline::wall_time(&check.output[row.span.clone()], check.collected_at);
                let at = written.and_then(|(_, at)| at.checked_sub(SignedDuration::from_secs(clock.unwrap_or(0))).ok());
                let Some(at) = at else { continue };
                earliest = Some(earliest.map_or(at, |known| known.min(at)));
                if window.is_none_or(|window| at >= window.since && window.until.is_none_or(|until| at <= until)) {
                    row.values.insert("time".into(), format!("{at:.0}").into());
                    rows.push(CitedRow { evidence: check.evidence, row });
                }
            }
        }
        let doubt = match earliest {
            _ if buffer.coverage != Coverage::Complete => None,
            None => Some("holds no line with a date".to_owned()),
            Some(_) if clock.is_none() => Some("is dated by a clock that could not be read".to_owned()),
            Some(at) => window.filter(|window| at > window.since).map(|_| format!("reaches back only to {at:.0}")),
        };
        if let Some(doubt) = doubt {
            self.admit_shortfall(format!("The log buffer of {node} {doubt}"), None);
            buffer.coverage = Coverage::Partial(doubt);
        }
        Collection { rows, ..buffer }
    }
}
