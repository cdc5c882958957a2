//! The way of a command: gate, intent, device, redaction, classification, record.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::stream::{self, BoxStream, StreamExt};
use linesman_core::text::{counted, shorten};
use linesman_core::{
    Check, Collection, Device, EvidenceId, Halt, Inventory, Network, Operation, Outcome, PASSED_OVER, PlatformFacts,
    Redacted, Request, StateKind,
};
use linesman_platforms::{Catalog, Sign};
use linesman_store::{Entry, Header, RecordKind, StoreError};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::access::{Rules, Shared, Target};
use crate::captured::Captured;
use crate::exchange::Exchange;
use crate::failure::{Failure, RecentFailures};
use crate::gate::{AuthorizedCommand, Refusal};
use crate::limits::Flow;
use crate::replies::Replies;
use crate::transport::{Answer, Transport};
use crate::withheld::Withheld;

/// How long a session is kept from others for a command that is known to follow, and for one that may.
const RESERVED: Duration = Duration::from_secs(2);
const RESERVED_IN_CASE: Duration = Duration::from_millis(100);
/// How the note on a check begins when its output is only part of the reply.
pub const FILTERED: &str = "the filter was applied here, not on the device";
/// A device that waits for a connection holds a task, so a large fleet is begun in part. That part is large enough
/// for a slow group not to hold up the others.
const FEWEST_DEVICES_AT_ONCE: usize = 1000;

/// A refused request can be any size, and a header is not the place for it.
const RECORDED_COMMAND_CHARS: usize = 2000;

/// One case's or one command line's use of the network.
#[derive(Clone)]
pub struct Reader {
    pub(crate) shared: Arc<Shared>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) flow: Flow,
    pub(crate) failed_logins: Arc<RecentFailures>,
    pub(crate) replies: Arc<Replies>,
    pub(crate) withheld: Option<Arc<Withheld>>,
}

/// A command that has been before the gate.
#[derive(Clone)]
pub(crate) struct Order {
    target: Arc<Target>,
    rules: Arc<Rules>,
    asked: String,
    decision: Result<Arc<AuthorizedCommand>, Refusal>,
    /// The rejections that leave nothing unknown.
    harmless: Vec<Sign>,
}

impl Reader {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self {
            catalog: shared.platforms.catalog(),
            flow: shared.new_flow(),
            failed_logins: Arc::default(),
            replies: Arc::default(),
            withheld: None,
            shared,
        }
    }

    /// Runs every command on every device. A device's checks come in command order.
    pub async fn run_all(
        self,
        devices: &[&Device],
        commands: Vec<String>,
        request: Request,
    ) -> Result<BoxStream<'static, Result<Check, Halt>>, Halt> {
        // The gate answers alike for one platform, so one device of each stands for the rest.
        let mut by_platform: Vec<(&Device, Vec<&str>)> = Vec::new();
        for device in devices {
            match by_platform.iter_mut().find(|(first, _)| gated_as(first) == gated_as(device)) {
                Some((_, names)) => names.push(&device.name),
                None => by_platform.push((device, vec![&device.name])),
            }
        }
        let (mut plan, mut decided) = (String::new(), HashMap::new());
        for (first, names) in by_platform {
            let orders = self.orders(&first.name, &commands).await?;
            plan += &planned(&names.join(", "), &orders);
            decided.insert(gated_as(first), orders);
        }
        let only = if let [device] = devices { Some(*device) } else { None };
        let intent = self.announce(only, plan, &request).await?;

        let at_once = FEWEST_DEVICES_AT_ONCE.max(self.shared.site.config.limits.sessions.saturating_mul(2));
        let (count, job) = (commands.len(), Arc::new((self, decided, request)));
        let of_device = move |name: String| {
            let job = job.clone();
            let check = move |index: usize| {
                let (job, target) = (job.clone(), job.0.shared.target(&name));
                async move {
                    let ((reader, decided, request), target) = (&*job, target?);
                    let order = decided[&gated_as(&target.device)][index].clone();
                    let reserve = if index + 1 < count { RESERVED } else { Duration::ZERO };
                    reader.carry_out(Order { target, ..order }, intent, request, reserve).await
                }
            };
            stream::iter(0..count).then(check).boxed()
        };
        let names: Vec<String> = devices.iter().map(|device| device.name.clone()).collect();
        Ok(stream::iter(names).flat_map_unordered(at_once, of_device).boxed())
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
        Ok(Order { decision: decision.map(Arc::new), asked: command.to_owned(), target, rules, harmless: Vec::new() })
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
        let lines = orders.iter().filter_map(|order| Some(order.decision.as_ref().ok()?.line()));
        match &self.withheld {
            Some(withheld) if withheld.has_announced(lines) => Ok(withheld.intent),
            _ => self.announce(Some(device), planned(&device.name, orders), request).await,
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
            order.decision = Err(Refusal { reason, nearest: Vec::new() });
        }
        let (reader, request, cancel) = (self.clone(), request.clone(), CancellationToken::new());
        let _cancel_when_dropped = cancel.clone().drop_guard();
        let work = async move {
            let started = Instant::now();
            let (reader, target, rules) = (&reader, &*order.target.clone(), &*order.rules.clone());
            let deadline = request.time_left.and_then(|left| started.checked_add(left));
            let transport: &dyn Transport = match target.device.capture() {
                Some(_) => &Captured { reader, target, rules },
                None => &Exchange { reader, target, rules, deadline },
            };
            let answer = match &order.decision {
                Err(refusal) => Err(Failure::new(Outcome::Refused, refusal)),
                Ok(command) => transport.answer(command, reserve, cancel).await,
            };
            reader.record(order, (transport.name(), answer), intent, &request, started.elapsed()).await
        };
        // Boxed first, or each layer of the task would copy its kilobytes of state.
        let work = self.shared.tasks.spawn(Box::pin(work).in_current_span());
        work.await.map_err(|error| Halt::Stopped(format!("the check broke off: {error}")))?
    }

    async fn record(
        &self,
        Order { target, rules, asked, decision, harmless }: Order,
        (source, answer): (&str, Result<Answer, Failure>),
        intent: Option<EvidenceId>,
        request: &Request,
        elapsed: Duration,
    ) -> Result<Check, Halt> {
        let redact = |text: &str| self.redact(&rules, text);
        let command = decision.as_deref().ok();
        let mut notes: Vec<String> = command.iter().filter_map(|command| command.rewrite().map(Into::into)).collect();
        let (mut unredacted, mut said_at) = (None, None);
        let (outcome, detail, raw, text) = match answer {
            Err(Failure { outcome, detail, .. }) => (outcome, Some(detail), Vec::new(), Redacted::default()),
            Ok(mut reply) => {
                let hide = |text| self.shared.credentials.hide(rules.redactor.redact_owned(text));
                let is_marked = self.withheld.is_some() && command.is_some_and(AuthorizedCommand::shows_configuration);
                unredacted = is_marked.then(|| reply.text.clone());
                let text = Redacted::by(hide, std::mem::take(&mut reply.text));
                notes.append(&mut reply.notes);
                said_at = reply.said_at;
                let (outcome, detail) = match reply.cut_short {
                    Some(Failure { outcome, detail, .. }) => (outcome, Some(detail)),
                    None => {
                        let line = command.map_or("", AuthorizedCommand::line);
                        let denials = &self.shared.site.config.policy.denied_replies;
                        let mut classified = rules.platform.classify(line, &text, denials).await;
                        if !classified.outcome.succeeded() && harmless.iter().any(|sign| sign.is_in(&text)) {
                            classified.detail.get_or_insert_with(|| "it failed".into()).push_str(PASSED_OVER);
                        }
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
            notes.push(format!("{FILTERED}; the record holds all {whole}{none}"));
        }
        let now = Header::now(RecordKind::Check, source, request);
        let header = Header {
            device: Some(target.device.name.clone()),
            command: Some(shorten(&redact(&asked), RECORDED_COMMAND_CHARS).into_owned()),
            sent: command.filter(|_| target.device.capture().is_none()).map(|command| redact(command.line())),
            outcome: Some(outcome),
            detail: detail.as_deref().map(redact),
            notes,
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
        let (Header { sent, detail, notes, collected_at, .. }, output) = (header, filtered.unwrap_or(text.into()));
        let (device, elapsed_ms) = (target.device.name.clone(), elapsed.as_millis() as u64);
        tracing::info!(device, %evidence, %outcome, elapsed_ms, "checked");
        Ok(Check { device, command: asked, outcome, output, evidence, sent, detail, notes, collected_at, elapsed_ms })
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
fn gated_as(device: &Device) -> (String, Option<String>) {
    (device.platform.clone(), device.capture().map(str::to_owned))
}

/// What an intent says of devices that get the same lines. Empty if the gate let none through.
fn planned(devices: &str, orders: &[Order]) -> String {
    let line =
        |order: &Order| Some(format!("  {}\n", order.rules.redactor.redact(order.decision.as_ref().ok()?.line())));
    let lines: String =
        orders.iter().filter(|order| order.target.device.capture().is_none()).filter_map(line).collect();
    if lines.is_empty() { lines } else { format!("To {devices}, after the platform's login steps:\n{lines}") }
}

pub(crate) fn log_failed(error: StoreError) -> Halt {
    Halt::Log(error.to_string())
}
