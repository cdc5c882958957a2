//! The way of a command: gate, intent, device, redaction, classification, record.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use futures::stream::{self, BoxStream, StreamExt};
use linesman_core::text::{counted, shorten};
use linesman_core::{
    Check, Collection, Device, EvidenceId, Halt, Inventory, Network, Operation, Outcome, PlatformFacts, Redacted,
    Request, StateKind, logins,
};
use linesman_platforms::Sign;
use linesman_store::{Entry, Header, RecordKind};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::captured::Captured;
use crate::exchange::Exchange;
use crate::failure::Failure;
use crate::gate::{AuthorizedCommand, Refusal};
use crate::reader::{Reader, log_failed};
use crate::shared::{Rules, Target};
use crate::through::lines_for;
use crate::transport::{Answer, Transport};

/// How long a session is kept from others for a command that is known to follow, and for one that may.
const RESERVED: Duration = Duration::from_secs(2);
const RESERVED_IN_CASE: Duration = Duration::from_millis(100);

/// A device that waits for a connection holds a task, so a large fleet is begun in part. That part is large enough
/// for a slow group not to hold up the others.
const FEWEST_DEVICES_AT_ONCE: usize = 1000;

/// A refused request can be any size, and a header is not the place for it.
const RECORDED_COMMAND_CHARS: usize = 2000;

/// A command that has been before the gate.
#[derive(Clone)]
pub(crate) struct Order {
    target: Arc<Target>,
    rules: Arc<Rules>,
    asked: String,
    decision: Result<Arc<AuthorizedCommand>, Refusal>,
    /// What is typed for it: itself, or for an implied row each way to wrap it that is yet to be tried. None if refused.
    lines: Vec<Arc<AuthorizedCommand>>,
    /// For an implied row, the platform of its login.
    outer: Option<Arc<Rules>>,
    /// The rejections that leave nothing unknown.
    harmless: Vec<Sign>,
}

impl Reader {
    /// Runs every command on every device. A device's checks come in command order.
    pub async fn run_all(
        self,
        devices: &[&Device],
        commands: Vec<String>,
        request: Request,
    ) -> Result<BoxStream<'static, Result<Check, Halt>>, Halt> {
        let (inventory, picked) = (self.inventory(), HashSet::<_>::from_iter(devices.iter().map(|it| &it.name)));
        // The gate answers alike for one platform, so one device of each stands for the rest.
        let (mut kinds, mut boxes) = (Vec::<(Vec<_>, Vec<&Device>, Vec<&str>)>::new(), Vec::new());
        for device in logins(devices) {
            let implied = inventory.implied_by(device).filter(|row| picked.contains(&row.name));
            let rows = Vec::from_iter(std::iter::once(device).chain(implied));
            let gates = Vec::from_iter(rows.iter().map(|row| gated_as(inventory, row)));
            let kind = kinds.iter().position(|kind| kind.0 == gates).unwrap_or(kinds.len());
            boxes.push((kind, Vec::from_iter(rows.iter().map(|row| row.name.clone()))));
            kinds.extend((kind == kinds.len()).then(|| (gates, rows, Vec::new())));
            kinds[kind].2.push(&device.name);
        }
        let (mut plan, mut decided) = (String::new(), Vec::new());
        for (_, rows, names) in kinds {
            let mut choices = Vec::new();
            for command in &commands {
                choices.push(self.rows_that_take(&rows, command).await?);
            }
            plan += &planned(&names.join(", "), choices.iter().flatten().map(|(_, order)| order));
            decided.push(choices);
        }
        let only = if let [(_, rows)] = &boxes[..] { inventory.get(&rows[0]) } else { None };
        let intent = self.announce(only, plan, &request).await?;

        let at_once = FEWEST_DEVICES_AT_ONCE.max(self.shared.site.config.limits.sessions.saturating_mul(2));
        let (count, job) = (commands.len(), Arc::new((self, decided, request)));
        let of_box = move |(kind, rows): (usize, Vec<String>)| {
            let job = job.clone();
            let check = move |index: usize| {
                let (job, rows) = (job.clone(), rows.clone());
                async move {
                    let (reader, decided, request) = &*job;
                    let reserve = if index + 1 < count { RESERVED } else { Duration::ZERO };
                    let mut last = None;
                    for (row, order) in &decided[kind][index] {
                        let order = Order { target: reader.shared.target(&rows[*row])?, ..order.clone() };
                        let check = last.insert(reader.carry_out(order, intent, request, reserve).await?);
                        if !matches!(check.outcome, Outcome::Rejected | Outcome::Refused) {
                            break;
                        }
                    }
                    Ok(last.expect("each command has a row to go to"))
                }
            };
            stream::iter(0..count).then(check).boxed()
        };
        Ok(stream::iter(boxes).flat_map_unordered(at_once, of_box).boxed())
    }

    /// Those of one login's rows whose gate allows the command, by their place. If none does, the first gives the refusal.
    async fn rows_that_take(&self, rows: &[&Device], command: &str) -> Result<Vec<(usize, Order)>, Halt> {
        let mut orders = Vec::new();
        for (place, row) in rows.iter().enumerate() {
            orders.push((place, self.order(&row.name, command).await?));
        }
        let is_taken = orders.iter().any(|(_, order)| order.decision.is_ok());
        orders.retain(|(place, order)| if is_taken { order.decision.is_ok() } else { *place == 0 });
        Ok(orders)
    }

    /// Runs commands on one device in turn, under one intent.
    pub(crate) async fn run_each(
        &self,
        device: &str,
        commands: &[String],
        request: &Request,
    ) -> Result<Vec<Check>, Halt> {
        let (started, orders) = (Instant::now(), self.orders(device, commands).await?);
        let device = self.shared.site.inventory.require(device)?;
        let intent = self.intent_for(device, &orders, request).await?;
        let mut checks = Vec::new();
        for order in orders {
            let time_left = request.time_left.map(|whole| whole.saturating_sub(started.elapsed()));
            checks.push(
                self.carry_out(order, intent, &Request { time_left, ..request.clone() }, RESERVED_IN_CASE).await?,
            );
        }
        Ok(checks)
    }

    /// Runs one way of a step. A rejection that shows one of the signs is recorded as passed over.
    pub(crate) async fn run_way(
        &self,
        device: &Device,
        command: &str,
        harmless: Vec<Sign>,
        request: &Request,
    ) -> Result<Check, Halt> {
        let order = Order { harmless, ..self.order(&device.name, command).await? };
        let intent = self.intent_for(device, std::slice::from_ref(&order), request).await?;
        self.carry_out(order, intent, request, RESERVED_IN_CASE).await
    }

    pub(crate) async fn rules_of(&self, device: &Device) -> Result<Arc<Rules>, Halt> {
        self.shared.rules(&self.catalog, &device.platform).await
    }

    pub(crate) fn redact(&self, rules: &Rules, text: &str) -> String {
        self.shared.credentials.hide(rules.redactor.redact(text))
    }

    async fn order(&self, device: &str, command: &str) -> Result<Order, Halt> {
        let target = self.shared.target(device)?;
        let rules = self.rules_of(&target.device).await?;
        let capture = self.capture_of(&target).await.ok().flatten();
        let is_saved = capture.is_some_and(|capture| capture.replies.iter().any(|reply| reply.command == command));
        let decision = if is_saved { rules.gate.authorize_saved(command) } else { rules.gate.authorize(command) };
        let outer = self.outer_rules(&target.device).await?;
        let (decision, lines) =
            match decision.and_then(|it| Ok((lines_for(&target.device, outer.as_deref(), &it)?, it))) {
                Ok((lines, command)) => (Ok(Arc::new(command)), lines.into_iter().map(Arc::new).collect()),
                Err(refusal) => (Err(refusal), Vec::new()),
            };
        Ok(Order { decision, lines, outer, asked: command.to_owned(), target, rules, harmless: Vec::new() })
    }

    async fn orders(&self, device: &str, commands: &[String]) -> Result<Vec<Order>, Halt> {
        let mut orders = Vec::new();
        for command in commands {
            orders.push(self.order(device, command).await?);
        }
        Ok(orders)
    }

    async fn intent_for(
        &self,
        device: &Device,
        orders: &[Order],
        request: &Request,
    ) -> Result<Option<EvidenceId>, Halt> {
        let lines = orders.iter().flat_map(|order| &order.lines).map(|line| line.line());
        match &self.withheld {
            Some(withheld) if withheld.has_announced(lines) => Ok(withheld.intent),
            _ => self.announce(Some(device), planned(&device.name, orders.iter()), request).await,
        }
    }

    /// Makes the intent durable. An empty plan needs none.
    pub(crate) async fn announce(
        &self,
        device: Option<&Device>,
        plan: String,
        request: &Request,
    ) -> Result<Option<EvidenceId>, Halt> {
        if plan.is_empty() {
            return Ok(None);
        }
        let device = device.map(|device| device.name.clone());
        let header = Header { device, ..Header::now(RecordKind::Intent, "host", request) };
        self.shared
            .store
            .append_one(Entry::of_text(header, Redacted::composed(plan)))
            .await
            .map(Some)
            .map_err(log_failed)
    }

    /// The work has a task of its own, so that a caller who leaves cannot leave a sent command unrecorded.
    async fn carry_out(
        &self,
        mut order: Order,
        intent: Option<EvidenceId>,
        request: &Request,
        reserve: Duration,
    ) -> Result<Check, Halt> {
        // Counted here, where every command passes.
        let targets = order.decision.as_ref().map(|command| command.probe_targets()).unwrap_or_default();
        let most = self.shared.site.config.probes.per_target;
        if let Err(reason) = targets.iter().try_for_each(|target| request.probing.admit(target, most)) {
            (order.decision, order.lines) = (Err(Refusal { reason, nearest: Vec::new() }), Vec::new());
        }
        let device = &order.target.device;
        let login = device.through.as_ref().map_or_else(|| Ok(order.target.clone()), |row| self.shared.target(row))?;
        let (reader, request, cancel) = (self.clone(), request.clone(), CancellationToken::new());
        let _cancel_when_dropped = cancel.clone().drop_guard();
        let work = async move {
            let started = Instant::now();
            let (reader, target, rules) = (&reader, &*order.target.clone(), &*order.rules.clone());
            let (login, login_rules) = (&*login, &*order.outer.clone().unwrap_or_else(|| order.rules.clone()));
            let deadline = request.time_left.and_then(|left| started.checked_add(left));
            let transport: &dyn Transport = match target.device.capture() {
                Some(_) => &Captured { reader, target, rules },
                None => {
                    &Exchange { reader, target: login, rules: login_rules, ways: login.ways_for(&request), deadline }
                }
            };
            let ways = order.lines.len().max(1);
            let mut way = target.working_wrapper.load(Ordering::Relaxed) % ways;
            order.lines.rotate_left(way);
            loop {
                let answer = match &order.decision {
                    Err(refusal) => Err(Failure::new(Outcome::Refused, refusal)),
                    Ok(_) => transport.answer(&order.lines[0], reserve, cancel.clone()).await,
                };
                let (check, has_run) =
                    reader.record(&order, (transport.name(), answer), intent, &request, started.elapsed()).await?;
                if has_run || order.lines.len() <= 1 {
                    if check.outcome.succeeded() {
                        target.working_wrapper.store(way, Ordering::Relaxed);
                    }
                    return Ok(check);
                }
                order.lines.remove(0);
                way = (way + 1) % ways;
            }
        };
        // Boxed first, or each layer of the task would copy its kilobytes of state.
        let work = self.shared.tasks.spawn(Box::pin(work).in_current_span());
        work.await.map_err(|error| Halt::Stopped(format!("the check broke off: {error}")))?
    }

    /// Records the order's first line. The flag is false if its wrapper could not run the command.
    async fn record(
        &self,
        Order { target, rules, asked, decision, lines, outer, harmless }: &Order,
        (mut source, answer): (&str, Result<Answer, Failure>),
        intent: Option<EvidenceId>,
        request: &Request,
        elapsed: Duration,
    ) -> Result<(Check, bool), Halt> {
        let redact = |text: &str| self.redact(rules, text);
        let wrapping = outer.as_ref().and_then(|outer| outer.gate.wrapping(&target.device.platform));
        let command = decision.as_deref().ok();
        let mut notes: Vec<String> = command.iter().filter_map(|command| command.rewrite().map(Into::into)).collect();
        let (mut unredacted, mut said_at, mut not_run, mut detour) = (None, None, None, None);
        let mut passed_over = false;
        let (outcome, detail, raw, text) = match answer {
            Err(Failure { outcome, detail, .. }) => (outcome, Some(detail), Vec::new(), Redacted::default()),
            Ok(mut reply) => {
                let warnings = wrapping.map(|it| it.take_warnings(&mut reply.text)).unwrap_or_default();
                notes.extend(warnings.iter().map(|line| format!("the device also printed: {}", redact(line))));
                let hide = |text| self.shared.credentials.hide(rules.redactor.redact_owned(text));
                let is_marked = self.withheld.is_some() && command.is_some_and(AuthorizedCommand::shows_configuration);
                unredacted = is_marked.then(|| reply.text.clone());
                let text = Redacted::by(hide, std::mem::take(&mut reply.text));
                notes.append(&mut reply.notes);
                said_at = reply.said_at;
                if let Some(way) = reply.way {
                    source = way.source();
                    detour = self.record_detour(target.device.node(), (way, reply.passed_over), request).await?;
                    notes.extend(detour.iter().map(|it| {
                        format!("it answered by {}, since its first way is unreachable ({})", it.answered, it.evidence)
                    }));
                }
                not_run = wrapping.filter(|_| reply.cut_short.is_none()).and_then(|it| it.failure(&text));
                let (outcome, detail) = match (reply.cut_short, &not_run) {
                    (Some(Failure { outcome, detail, .. }), _) => (outcome, Some(detail)),
                    (None, Some(why)) => {
                        passed_over = lines.len() > 1;
                        (Outcome::Rejected, Some(why.clone()))
                    }
                    (None, None) => {
                        let line = command.map_or("", AuthorizedCommand::line);
                        let denials = &self.shared.site.config.policy.denied_replies;
                        let classified = rules.platform.classify(line, &text, denials).await;
                        passed_over = !classified.outcome.succeeded() && harmless.iter().any(|sign| sign.is_in(&text));
                        (classified.outcome, classified.detail)
                    }
                };
                (outcome, detail, reply.raw, text)
            }
        };

        // The filter sees only redacted text, or it could be used to guess a secret letter by letter.
        let filter = command.and_then(AuthorizedCommand::filter).filter(|_| outcome == Outcome::Data);
        let filtered = filter.map(|filter| filter.apply(&text));
        if filter.is_some() {
            let whole = counted(text.lines().count(), "line");
            let none = if filtered.as_ref().is_some_and(String::is_empty) { ", and none matched" } else { "" };
            notes.push(format!("the filter was applied here, not on the device; the record holds all {whole}{none}"));
        }
        if passed_over {
            notes.push("passed over: there is another way to ask, or nothing to ask".to_owned());
        }
        let now = Header::now(RecordKind::Check, source, request);
        let header = Header {
            device: Some(target.device.name.clone()),
            command: Some(shorten(&redact(asked), RECORDED_COMMAND_CHARS).into_owned()),
            sent: lines.first().filter(|_| target.device.capture().is_none()).map(|line| redact(line.line())),
            outcome: Some(outcome),
            detail: detail.as_deref().map(redact),
            notes,
            passed_over,
            intent: intent.filter(|_| command.is_some()),
            configuration: command.is_some_and(AuthorizedCommand::shows_configuration),
            plugin: Some(rules.platform.digest()),
            policy: Some(rules.gate.digest()),
            observed_at: said_at.unwrap_or(now.observed_at),
            state: if said_at.is_some() { StateKind::Historical } else { now.state },
            ..now
        };
        let evidence = match &self.withheld {
            Some(withheld) => {
                let unredacted = unredacted.filter(|whole| *whole != *text);
                withheld.hold(Entry { header: header.clone(), raw, text: text.clone() }, unredacted)
            }
            None => self.shared.store.append_reply(&header, raw, &text).await.map_err(log_failed)?,
        };
        let elapsed_ms = elapsed.as_millis() as u64;
        tracing::info!(device = target.device.name, %evidence, %outcome, elapsed_ms, "checked");
        let recorded = header.into_check(evidence, filtered.unwrap_or(text.into()));
        let check = Check { command: asked.clone(), elapsed_ms, detour, filtered: filter.is_some(), ..recorded };
        Ok((check, not_run.is_none()))
    }
}

#[async_trait]
impl Network for Reader {
    fn inventory(&self) -> &Arc<Inventory> {
        &self.shared.site.inventory
    }

    async fn platform(&self, device: &str) -> Result<Arc<PlatformFacts>, Halt> {
        Ok(self.rules_of(self.inventory().require(device)?).await?.facts.clone())
    }

    async fn run(&self, device: &str, command: &str, request: &Request) -> Result<Check, Halt> {
        let mut checks = self.run_each(device, &[command.to_owned()], request).await?;
        Ok(checks.pop().expect("each command gives one check"))
    }

    async fn collect(&self, device: &str, operation: &Operation, request: &Request) -> Result<Collection, Halt> {
        self.collect_operation(device, operation, request).await
    }
}

/// Devices with the same value get the same answers from the gate.
fn gated_as<'a>(inventory: &'a Inventory, device: &'a Device) -> (&'a str, &'a str, Option<&'a str>) {
    (&device.platform, &inventory.login_of(device).platform, device.capture())
}

/// What an intent says of devices that get the same lines. Empty if the gate let none through.
fn planned<'a>(devices: &str, orders: impl Iterator<Item = &'a Order>) -> String {
    let mut lines = String::new();
    for Order { rules, lines: own, .. } in orders.filter(|order| order.target.device.capture().is_none()) {
        lines.extend(own.iter().map(|line| format!("  {}\n", rules.redactor.redact(line.line()))));
    }
    if lines.is_empty() { lines } else { format!("To {devices}, after the platform's login steps:\n{lines}") }
}
