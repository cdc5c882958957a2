//! Approving and denying. The caller has established who the approver is.

use jiff::Timestamp;
use linesman_core::assertion::Prediction;
use linesman_core::change::{Approval, ChangeStatus};
use linesman_core::text::counted;
use linesman_core::{ChangeId, Digest};
use linesman_site::config::Ruling;

use crate::archive::Event;
use crate::{Change, ChangeError, Changes, policy};

impl Changes {
    /// `shown` is the digest of the plan that the approver was shown, or how that begins. `acknowledged` are the
    /// assertions that the approver agrees to see broken.
    pub async fn approve(
        &self,
        id: ChangeId,
        (approver, directory_id): (&str, Option<&str>),
        shown: Option<&str>,
        acknowledged: &[String],
    ) -> Result<Change, ChangeError> {
        let _desk = self.0.desk.lock().await;
        let mut change = self.open_change(id, "approved")?;
        let (Some(plan), Some(decision)) = (&change.plan, &change.decision) else {
            return Err(ChangeError::Conflict(format!("{id} has no plan")));
        };
        if shown.is_some_and(|shown| !begins(plan.digest(), shown)) {
            return Err(ChangeError::Conflict(format!(
                "the plan of {id} has the digest {}, not that one",
                plan.digest()
            )));
        }
        let settings = &self.0.site.config.changes;
        let proposers: Vec<&String> = change.earlier_proposers.iter().chain([&change.proposer]).collect();
        if let Some(proposer) =
            proposers.into_iter().find(|name| Approval::same_person(name, approver) && !settings.one_operator)
        {
            return Err(ChangeError::Forbidden(format!(
                "{proposer} proposed {id}, so someone else must approve it. A site with one operator sets changes.one_operator"
            )));
        }
        if let Some(given) = change.approvals.iter().find(|given| Approval::same_person(&given.approver, approver)) {
            return Err(ChangeError::Conflict(format!(
                "{} has approved {id} already. {}",
                given.approver, change.detail
            )));
        }
        let broken = change.prediction.as_ref().map(Prediction::broken_assertions).unwrap_or_default();
        let overlooked = Vec::from_iter(
            broken.iter().copied().filter(|name| !acknowledged.iter().any(|it| it.eq_ignore_ascii_case(name))),
        );
        if !overlooked.is_empty() {
            return Err(ChangeError::Conflict(format!(
                "{id} would break {}. To approve it all the same, acknowledge each by name: --acknowledge {}",
                counted(overlooked.len(), "assertion"),
                overlooked.join(",")
            )));
        }
        let approved_at = Timestamp::now();
        let mut approval = Approval {
            change: id,
            device: plan.device.clone(),
            plan: plan.digest(),
            state: plan.state_digest(),
            policy: decision.policy,
            approver: approver.to_owned(),
            directory_id: directory_id.map(str::to_owned),
            needed: decision.approvers,
            approved_at,
            expires_at: approved_at.checked_add(settings.approval_lasts).unwrap_or(approved_at),
            signature: String::new(),
        };
        approval.signature = self.0.archive.0.sign_statement(Approval::PURPOSE, &approval.statement());
        let mut text = format!("Approved the plan {}, until {:.0}.", approval.plan.short(), approval.expires_at);
        text.extend((!broken.is_empty()).then(|| format!(" Acknowledged that it breaks {}.", broken.join(", "))));
        text.extend(directory_id.map(|id| format!(" The directory knows the approver as {id}.")));
        let document = serde_json::json!({ "approval": approval, "decision": decision });
        change.approvals.push(approval);
        self.review_at(&mut change, approved_at);
        self.0.archive.save(&mut change, Event { document, ..Event::new(approver, text) }).await?;
        Ok(change)
    }

    /// Also of a change that has been approved.
    pub async fn deny(&self, id: ChangeId, by: &str, reason: &str) -> Result<Change, ChangeError> {
        let (reason, _desk) = (self.typed_reason(reason)?, self.0.desk.lock().await);
        let mut change = self.open_change(id, "denied")?;
        change.set(ChangeStatus::Denied, format!("{by} denied it: {reason}"));
        self.0.archive.save(&mut change, Event::new(by, format!("Denied: {reason}"))).await?;
        Ok(change)
    }

    /// A person has looked at a device whose state was unknown, and lets changes go on. The outcome stays unknown.
    pub async fn unlock(&self, id: ChangeId, by: &str, reason: &str) -> Result<Change, ChangeError> {
        let (reason, _desk) = (self.typed_reason(reason)?, self.0.desk.lock().await);
        let mut change = self.get(id)?;
        if !change.locks_device || self.at_work().values().any(|other| *other == id) {
            return Err(ChangeError::Conflict(format!(
                "{id} is {}, and holds no lock that can be lifted",
                change.status
            )));
        }
        change.detail = format!("The outcome was not established. {by} unlocked the device: {reason}");
        change.locks_device = false;
        self.0.archive.save(&mut change, Event::new(by, format!("Unlocked the device: {reason}"))).await?;
        Ok(change)
    }

    pub(crate) fn open_change(&self, id: ChangeId, verb: &str) -> Result<Change, ChangeError> {
        match self.get(id)? {
            change if change.status.is_open() => Ok(change),
            Change { status, detail, .. } => {
                Err(ChangeError::Conflict(format!("{id} cannot be {verb}: its status is {status}. {detail}")))
            }
        }
    }

    /// Puts an open change before the policy as that is now, and drops the approvals that no longer count.
    pub(crate) fn review(&self, change: &mut Change) {
        self.review_at(change, Timestamp::now());
    }

    fn review_at(&self, change: &mut Change, now: Timestamp) {
        let site = &self.0.site;
        let Some(plan) = change.plan.as_ref().filter(|_| change.status.is_open()) else { return };
        let Some(device) = site.inventory.get(&plan.device) else {
            return change.set(ChangeStatus::Stale, "Its device is no longer in the inventory.");
        };
        let decision = policy::decide(&site.config, device, plan);
        let mut lapsed = String::new();
        change.approvals.retain(|Approval { approver, policy, expires_at, .. }| {
            if *expires_at <= now {
                lapsed += &format!(" The approval of {approver} expired at {expires_at:.0}.");
            } else if *policy != decision.policy {
                lapsed += &format!(" {approver} approved it under other settings of [changes].");
            }
            *expires_at > now && *policy == decision.policy
        });
        let needed = change.approvals.iter().map(|approval| approval.needed).fold(decision.approvers, usize::max);
        let until = change.approvals.iter().map(|approval| approval.expires_at).min().unwrap_or(now);
        let held =
            if decision.ruling == Ruling::Hold { format!(" It is held: {}", decision.reason) } else { String::new() };
        let off = if site.config.changes.enabled {
            ""
        } else {
            " Changes are disabled in site.toml, so Linesman will not send it."
        };
        match needed.saturating_sub(change.approvals.len()) {
            _ if decision.ruling == Ruling::Refuse => change.set(ChangeStatus::Refused, &decision.reason),
            0 => change.set(ChangeStatus::Approved, format!("It may be applied until {until:.0}.{held}{off}")),
            missing => {
                let noun = if change.approvals.is_empty() { "approver" } else { "more approver" };
                change.set(
                    ChangeStatus::Proposed,
                    format!("It waits for {}.{lapsed}{held}{off}", counted(missing, noun)),
                );
            }
        }
        change.decision = Some(decision);
    }
}

fn begins(digest: Digest, shown: &str) -> bool {
    shown.len() >= digest.short().len() && digest.to_string().starts_with(&shown.to_ascii_lowercase())
}
