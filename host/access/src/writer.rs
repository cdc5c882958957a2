//! The way of a write: gate, intent, a session of its own, and a record of each line before the next is sent.

use linesman_core::change::{Approval, Edit, Plan, Script, Stage};
use linesman_core::{ChangeId, Device, Digest, EvidenceId, Halt, Network, Outcome, Redacted, Rejection, Request};
use linesman_store::{Entry, Header, RecordKind, Table};
use regex::Regex;

use crate::Reader;
use crate::exchange::Exchange;
use crate::failure::Failure;
use crate::gate::{AuthorizedWrite, Mandate, WriteGate};
use crate::pool::Open;
use crate::reader::log_failed;
use crate::shared::Rules;
use crate::terminal::{End, Reply, quoted};

/// A mark for each script that was begun. It is durable before the script's first line, and is never removed.
const BEGUN: Table<()> = Table::new("scripts-begun", 1);

#[derive(Debug)]
pub struct Written {
    pub ending: Ending,
    pub evidence: Vec<EvidenceId>,
}

/// How a script ended, with the reason in words.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    /// No line of it was typed, so it may still be sent.
    Unsent(String),
    /// The device took every line.
    Whole,
    /// The device objected to a line, and the rest were not sent.
    Rejected(String),
    /// A line got no whole reply. The device may have run it.
    Lost(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimerState {
    Idle,
    Running,
    /// The device has none that can be used.
    Absent,
    /// It did not say.
    Unknown,
}

struct Sending<'a> {
    exchange: Exchange<'a>,
    gate: &'a WriteGate,
    request: &'a Request,
    intent: Option<EvidenceId>,
    policy: Option<Digest>,
    evidence: Vec<EvidenceId>,
}

impl Reader {
    /// The platform of a device, for the changes that it was granted.
    pub async fn plugin_of(&self, device: &Device) -> Result<std::sync::Arc<linesman_platforms::Platform>, Halt> {
        if let Some(outer) = &device.through {
            return Err(Halt::Stopped(format!(
                "changes are not sent through the login of {outer}; propose it for {outer} itself, or give its node a \
                 row whose login is the {} command line",
                device.platform
            )));
        }
        Ok(self.rules_of(device).await?.platform.clone())
    }

    /// The lines that an edit would send. Sends nothing.
    pub async fn scripts(&self, device: &Device, change: ChangeId, edit: &Edit) -> Result<Vec<Script>, String> {
        let platform = self.plugin_of(device).await.map_err(|halt| halt.to_string())?;
        WriteGate::of(&platform)?.scripts(&platform, device.version.as_deref(), change, edit).await
    }

    /// Reads whether the device's timed rollback is running.
    pub async fn timer(&self, device: &Device, request: &Request) -> Result<(TimerState, Vec<EvidenceId>), Halt> {
        let platform = self.plugin_of(device).await?;
        let Some(timer) = platform.changes().ok().and_then(|rules| rules.timer.as_ref()) else {
            return Ok((TimerState::Absent, Vec::new()));
        };
        let says = |check: &linesman_core::Check, pattern: &str| {
            let is_whole = check.outcome.succeeded() || matches!(check.outcome, Outcome::Unclear | Outcome::Rejected);
            is_whole && Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(&check.output))
        };
        let mut evidence = Vec::new();
        if let Some(needs) = &timer.needs {
            let check = self.run(&device.name, &needs.command, request).await?;
            evidence.push(check.evidence);
            if !says(&check, &needs.pattern) {
                let lacks_it = check.outcome.succeeded() || self.lacks_the_command(&check, request).await?;
                return Ok((if lacks_it { TimerState::Absent } else { TimerState::Unknown }, evidence));
            }
        }
        let check = self.run(&device.name, &timer.status.command, request).await?;
        evidence.push(check.evidence);
        let state = match (says(&check, &timer.status.running), says(&check, &timer.status.idle)) {
            (true, _) => TimerState::Running,
            (_, true) => TimerState::Idle,
            _ if self.lacks_the_command(&check, request).await? => TimerState::Absent,
            _ => TimerState::Unknown,
        };
        Ok((state, evidence))
    }

    /// Some platforms answer an account without the privilege as they answer a command that does not exist. One that may
    /// read the configuration has it.
    async fn lacks_the_command(&self, check: &linesman_core::Check, request: &Request) -> Result<bool, Halt> {
        Ok(match check.rejection() {
            Some(Rejection::NotAvailable) => true,
            Some(Rejection::NotAccepted) => {
                let read =
                    self.collect(&check.device, &linesman_core::Operation::new("configuration"), request).await?;
                read.checks.iter().any(|check| check.outcome == Outcome::Data)
            }
            _ => false,
        })
    }

    /// Why nothing can be sent now, if the stop switch is on or Linesman is exiting.
    pub fn halted(&self) -> Option<String> {
        self.shared.traffic().err()
    }

    /// Whether any line of a script may have reached the device.
    pub fn has_begun(&self, change: ChangeId, stage: Stage) -> Result<bool, Halt> {
        self.shared.store.has(BEGUN, &mark(change, stage)).map_err(log_failed)
    }

    /// Sends one script of an approved plan, once in all. Like a read, it has a task of its own.
    pub async fn write(
        &self,
        plan: &Plan,
        approvals: &[Approval],
        stage: Stage,
        request: &Request,
    ) -> Result<Written, Halt> {
        let (reader, plan, approvals, request) = (self.clone(), plan.clone(), approvals.to_vec(), request.clone());
        let work = self.shared.tasks.spawn(async move {
            let target = reader.shared.target(&plan.device)?;
            let rules = reader.rules_of(&target.device).await?;
            let gate = WriteGate::of(&*reader.plugin_of(&target.device).await?).map_err(Halt::Plugin)?;
            let exchange =
                Exchange { reader: &reader, target: &target, rules: &rules, ways: &target.ways[..1], deadline: None };
            let policy = approvals.first().map(|approval| approval.policy);
            let mut sending =
                Sending { exchange, gate: &gate, request: &request, intent: None, policy, evidence: Vec::new() };
            let mandate = Mandate { plan: &plan, approvals: &approvals, stage, device: &target.device };
            let ending = sending.script(&mandate).await?;
            Ok(Written { ending, evidence: sending.evidence })
        });
        work.await.map_err(|error| Halt::Stopped(format!("the write broke off: {error}")))?
    }
}

impl Sending<'_> {
    async fn script(&mut self, mandate: &Mandate<'_>) -> Result<Ending, Halt> {
        let Exchange { reader, target, rules, .. } = self.exchange;
        let (store, changes) = (&reader.shared.store, &reader.shared.site.config.changes);
        let (change, stage) = (mandate.plan.change, mandate.stage);
        let credential = changes.credential.as_ref().filter(|_| changes.enabled);
        let Some(credential) = credential else {
            return self.unsent(Failure::new(Outcome::Refused, "changes are off at this site")).await;
        };
        if *credential == target.settings.credential {
            let why = format!(
                "{} is read with {credential:?}, and changes need a credential of their own",
                target.device.name
            );
            return self.unsent(Failure::new(Outcome::Refused, why)).await;
        }
        let issued = match self.gate.issue(&rules.platform, store, mandate).await {
            Ok(issued) => issued,
            Err(why) => return self.unsent(Failure::new(Outcome::Refused, why)).await,
        };
        let listed = |lines: &[String]| lines.iter().map(|line| format!("  {line}\n")).collect::<String>();
        let mut intent = format!(
            "To {}, to {stage} {change}, as {credential:?}:\n{}",
            target.device.name,
            listed(&issued.script.lines)
        );
        if !issued.abandon.is_empty() {
            intent += &format!("If a line is rejected:\n{}", listed(&issued.script.abandon));
        }
        self.intent = reader.announce(Some(&target.device), reader.redact(rules, &intent), self.request).await?;
        self.evidence.extend(self.intent);

        // One writer at a time, so that two cannot both find the mark missing.
        let _alone = target.writing.lock().await;
        if reader.has_begun(change, stage)? {
            let why = format!("the lines to {stage} {change} were sent before, and an approval is used once");
            return self.unsent(Failure::new(Outcome::Refused, why)).await;
        }
        if stage != Stage::Apply && !reader.has_begun(change, Stage::Apply)? {
            return self.unsent(Failure::new(Outcome::Refused, format!("{change} was never applied"))).await;
        }
        let (_turn, mut open) = match self.exchange.apart(credential).await {
            Ok(session) => session,
            Err(failure) => return self.unsent(failure).await,
        };
        let ending = async {
            store.put(BEGUN, &mark(change, stage), &()).await.map_err(log_failed)?;
            for (index, line) in issued.lines.iter().enumerate() {
                let ending = self.line(&mut open, line).await?;
                if matches!(ending, Ending::Rejected(_)) && issued.script.configuring.contains(&index) {
                    for line in &issued.abandon {
                        if matches!(self.line(&mut open, line).await?, Ending::Lost(_)) {
                            break;
                        }
                    }
                }
                if ending != Ending::Whole {
                    return Ok(ending);
                }
            }
            Ok(Ending::Whole)
        };
        let ending = ending.await;
        open.close().await;
        ending
    }

    async fn line(&mut self, open: &mut Open, write: &AuthorizedWrite) -> Result<Ending, Halt> {
        let (Exchange { reader, rules, .. }, line) = (self.exchange, write.line());
        let reply = self.exchange.write(open, write).await.unwrap_or_else(|_| Reply::unsent(End::Cancelled));
        let text = Redacted::by(|text| reader.redact(rules, text), &reply.text);
        let (outcome, ending) = match (Failure::of_reply(&reply, &reader.shared), self.gate.objection(&text)) {
            (Some(Failure { outcome, detail, .. }), _) => {
                (outcome, Ending::Lost(format!("at `{line}`, {}", reader.redact(rules, &detail))))
            }
            (None, Some(said)) => {
                (Outcome::Rejected, Ending::Rejected(format!("the device answered `{line}` with {}", quoted(said))))
            }
            (None, None) => (if text.is_empty() { Outcome::Empty } else { Outcome::Data }, Ending::Whole),
        };
        let detail = match &ending {
            Ending::Lost(why) | Ending::Rejected(why) => Some(why.clone()),
            _ => None,
        };
        let notes =
            reply.unsolicited.iter().map(|line| format!("the device also printed: {}", reader.redact(rules, line)));
        let line = Some(reader.redact(rules, line));
        let sent = line.clone().filter(|_| reply.entered);
        let header = Header { command: line, sent, detail, notes: notes.collect(), ..self.header(rules, outcome) };
        self.record(Entry { header, raw: reply.raw, text }).await?;
        Ok(ending)
    }

    async fn unsent(&mut self, failure: Failure) -> Result<Ending, Halt> {
        let Exchange { reader, rules, .. } = self.exchange;
        let why = reader.redact(rules, &failure.detail);
        self.record(Entry::of_text(
            Header { detail: Some(why.clone()), ..self.header(rules, failure.outcome) },
            "".into(),
        ))
        .await?;
        Ok(Ending::Unsent(why))
    }

    fn header(&self, rules: &Rules, outcome: Outcome) -> Header {
        Header {
            device: Some(self.exchange.target.device.name.clone()),
            outcome: Some(outcome),
            intent: self.intent,
            plugin: Some(rules.platform.digest()),
            policy: self.policy,
            ..Header::now(RecordKind::Change, "ssh", self.request)
        }
    }

    async fn record(&mut self, entry: Entry) -> Result<(), Halt> {
        self.evidence.push(self.exchange.reader.shared.store.append_one(entry).await.map_err(log_failed)?);
        Ok(())
    }
}

fn mark(change: ChangeId, stage: Stage) -> String {
    format!("{change}/{stage}")
}
