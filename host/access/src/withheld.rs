//! Reads whose replies are recorded only if they are new, so that what did not change costs almost nothing to keep.
//!
//! Every command is still announced before it is sent, and accounted for afterwards.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use linesman_core::{Collection, Device, EvidenceId, Halt, Operation, Outcome, Redacted, Request};
use linesman_platforms::Step;
use linesman_store::{Entry, Header, RecordKind};

use crate::Reader;
use crate::held::{Held, Withheld, place};
use crate::lock::locked;
use crate::reader::log_failed;
use crate::through::lines_for;

/// What a round of withheld reads left in the log.
#[derive(Default)]
pub struct Settled {
    /// The intent, and the record that accounts for the replies that were not kept.
    pub accounts: Vec<EvidenceId>,
}

impl Reader {
    /// Announces these operations in one intent, and gives a reader whose evidence ids are stand-ins until
    /// [`Self::settle`].
    pub async fn withholding(
        &self,
        device: &Device,
        operations: &[Operation],
        request: &Request,
    ) -> Result<Self, Halt> {
        let (rules, mut announced) = (self.rules_of(device).await?, BTreeSet::new());
        let outer = self.outer_rules(device).await?;
        for operation in operations.iter().filter(|_| device.capture().is_none()) {
            let steps = rules.platform.steps(operation, device.version.as_deref()).await.unwrap_or_default();
            let allowed = steps.iter().flat_map(Step::commands).filter_map(|it| rules.gate.authorize(it).ok());
            let lines = allowed.flat_map(|command| lines_for(device, outer.as_deref(), &command).unwrap_or_default());
            announced.extend(lines.map(|command| command.line().to_owned()));
        }
        let lines = String::from_iter(announced.iter().map(|line| format!("  {}\n", rules.redactor.redact(line))));
        let plan = format!("To {}, after the platform's login steps, as they are needed:\n{lines}", device.name);
        let plan = match device.capture() {
            Some(_) => format!("To read the capture of {}, which sends nothing\n", device.name),
            None if lines.is_empty() => lines,
            None => plan,
        };
        let intent = self.announce(Some(device), plan, request).await?;
        let (shared, device) = (self.shared.clone(), device.name.clone());
        let withheld = Withheld { shared, device, intent, announced, replies: Mutex::default() };
        Ok(Self { withheld: Some(Arc::new(withheld)), ..self.clone() })
    }

    /// Lets the caller see a withheld configuration as the device gave it, if anything was redacted.
    pub fn with_secrets<T>(&self, reply: EvidenceId, read: impl FnOnce(&str) -> T) -> Option<T> {
        let replies = locked(&self.withheld.as_ref()?.replies);
        replies.get(place(reply)?)?.unredacted.as_deref().map(read)
    }

    /// Records the replies of these collections and gives them their true ids. One record, which ends in `remarks`,
    /// accounts for all other replies.
    pub async fn settle(
        &self,
        kept: &mut [&mut Collection],
        remarks: &str,
        request: &Request,
    ) -> Result<Settled, Halt> {
        let Some(withheld) = &self.withheld else { return Ok(Settled::default()) };
        let wanted = BTreeSet::from_iter(kept.iter().flat_map(|it| &it.checks).filter_map(|it| place(it.evidence)));
        let (mut entries, mut account, mut outcome) = (Vec::new(), String::new(), None);
        for (place, Held { entry, .. }) in locked(&withheld.replies).drain(..).enumerate() {
            outcome = entry.header.outcome.filter(|it| *it != Outcome::Refused).or(outcome);
            if wanted.contains(&place) {
                entries.push(entry);
            } else if let Header { sent: Some(sent), outcome: Some(outcome), .. } = entry.header {
                account += &format!("  {sent}: {outcome}\n");
            }
        }
        if !account.is_empty() {
            let (device, intent) = (Some(withheld.device.clone()), withheld.intent);
            // With the last reply's outcome, the account also says whether the device was in reach.
            let header = Header { device, intent, outcome, ..Header::now(RecordKind::Event, "host", request) };
            let text = format!("These were sent, and their replies were not stored:\n{account}{remarks}");
            entries.push(Entry::of_text(header, Redacted::composed(text)));
        }
        let mut ids = if entries.is_empty() {
            Vec::new()
        } else {
            self.shared.store.append(entries).await.map_err(log_failed)?
        };
        let accounts = withheld.intent.into_iter().chain(ids.split_off(wanted.len())).collect();
        let true_ids = std::collections::HashMap::<_, _>::from_iter(wanted.into_iter().zip(ids));
        for Collection { checks, rows, .. } in kept.iter_mut().map(|it| &mut **it) {
            let cited = checks.iter_mut().map(|it| &mut it.evidence).chain(rows.iter_mut().map(|it| &mut it.evidence));
            cited.for_each(|id| *id = place(*id).and_then(|place| true_ids.get(&place).copied()).unwrap_or(*id));
        }
        Ok(Settled { accounts })
    }
}
