//! Applying an approved change: what must hold before the first write, and taking up one that was interrupted.

mod run;

use std::time::Duration;

use jiff::Timestamp;
use linesman_core::ChangeId;
use linesman_core::change::{ChangeStatus, Plan};
use linesman_core::text::counted;
use linesman_site::config::Ruling;

use self::run::Run;
use crate::archive::Event;
use crate::survey::{Miss, Obstacle, Survey};
use crate::{Change, ChangeError, Changes, Progress, planning};

const HOUR: Duration = Duration::from_secs(3600);

/// The right to work on one node.
struct Claim<'a> {
    changes: &'a Changes,
    node: String,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.changes.at_work().remove(&self.node);
    }
}

impl Changes {
    /// After an error, either no write was sent or the change stands as interrupted.
    pub async fn apply(&self, id: ChangeId, by: &str) -> Result<Change, ChangeError> {
        let (claim, change) = {
            let _desk = self.0.desk.lock().await;
            let change = self.admit(id)?;
            (self.claim(&change)?, change)
        };
        let mut survey = Survey::new(self.0.access.reader(), change.request(by));
        let drift = self.drift(&mut survey, &change).await?;

        let desk = self.0.desk.lock().await;
        // It may have been denied, or have run out, while the device was read.
        let mut change = self.admit(id)?;
        let event = |text: String| Event { evidence: survey.evidence.clone(), ..Event::new(by, text) };
        if let Some(why) = drift {
            change.set(
                ChangeStatus::Stale,
                format!("{why} Nothing was sent. `linesman change replan {id}` plans it anew."),
            );
            self.0.archive.save(&mut change, event(why)).await?;
            return Ok(change);
        }
        let started_at = Timestamp::now();
        change.progress =
            Some(Progress { started_at, accepted: false, seen: false, verified: false, saved: None, trouble: None });
        change.set(ChangeStatus::Applying, format!("{by} is applying it."));
        let document = serde_json::json!({ "decision": change.decision, "approvals": change.approvals });
        let event = Event { document, ..event("The pre-checks hold: the device is as it was approved.".into()) };
        self.0.archive.save(&mut change, event).await?;
        drop(desk);

        let ended = Run::new(self, change, by, survey.reader)?.start().await;
        drop(claim);
        self.ended(id, by, ended).await
    }

    /// Reads the device to learn what became of a change, and then finishes it or rolls it back.
    pub async fn recover(&self, id: ChangeId, by: &str) -> Result<Change, ChangeError> {
        let (claim, change) = {
            let _desk = self.0.desk.lock().await;
            let change = self.get(id)?;
            if !change.locks_device {
                return Err(ChangeError::Conflict(format!(
                    "{id} is {}, so there is nothing to recover",
                    change.status
                )));
            }
            (self.claim(&change)?, change)
        };
        let ended = Run::new(self, change, by, self.0.access.reader())?.resume().await;
        drop(claim);
        self.ended(id, by, ended).await
    }

    /// Those that a dead process left, and whose approvals have not run out since. Older ones wait for a person.
    pub fn interrupted(&self) -> Result<Vec<ChangeId>, ChangeError> {
        let is_recent =
            |change: &Change| change.approvals.iter().all(|approval| approval.expires_at > Timestamp::now());
        let all = self.0.archive.all()?.into_iter();
        Ok(all.filter(|change| change.status == ChangeStatus::Applying && is_recent(change)).map(|it| it.id).collect())
    }

    async fn ended(&self, id: ChangeId, by: &str, ended: Result<(), ChangeError>) -> Result<Change, ChangeError> {
        let mut change = self.get(id)?;
        self.check_assertions(&mut change, by).await?;
        if change.progress.is_some() {
            (self.0.announce)(change.clone()).await;
        }
        ended.map(|()| change)
    }

    /// The change, if nothing that is known without its device stands in the way.
    fn admit(&self, id: ChangeId) -> Result<Change, ChangeError> {
        let change = self.open_change(id, "applied")?;
        let refuse = |why: String| Err(ChangeError::Conflict(format!("{id} was not applied: {why}")));
        let settings = &self.0.site.config.changes;
        if change.status != ChangeStatus::Approved {
            return refuse(format!("it is not approved. {}", change.detail));
        }
        if !settings.enabled {
            return refuse(
                "changes are off at this site; set `enabled` and `credential` under [changes] in site.toml".into(),
            );
        }
        if let Some(decision) = change.decision.as_ref().filter(|decision| decision.ruling != Ruling::Allow) {
            return refuse(format!("the policy holds it for now. {}", decision.reason));
        }
        if let Some(why) = self.0.access.reader().halted() {
            return refuse(why);
        }
        let (node, all) = (self.node_of(&change), self.list()?);
        if let Some(Change { id: other, status, .. }) =
            all.iter().find(|it| it.locks_device && self.node_of(it) == node)
        {
            return refuse(match status {
                ChangeStatus::Applying => {
                    format!("{other} is being applied to {node}, which takes one change at a time")
                }
                _ => format!(
                    "the outcome of {other} is unknown, which locks {node}; use `linesman change recover {other}`, or \
                     `change unlock` once you have looked at the device"
                ),
            });
        }
        let is_recent = |it: &&Change| it.progress.as_ref().is_some_and(|it| it.started_at > Timestamp::now() - HOUR);
        let recent: Vec<&Change> = all.iter().filter(is_recent).collect();
        let here = recent.iter().filter(|it| self.node_of(it) == node).count();
        for (count, limit, place, key) in [
            (here, settings.per_hour_per_device, node.as_str(), "per_hour_per_device"),
            (recent.len(), settings.per_hour, "this site", "per_hour"),
        ] {
            if count >= limit {
                return refuse(format!(
                    "{place} has had {} in the last hour (changes.{key})",
                    counted(count, "change")
                ));
            }
        }
        Ok(change)
    }

    fn claim(&self, change: &Change) -> Result<Claim<'_>, ChangeError> {
        let (node, mut at_work) = (self.node_of(change), self.at_work());
        if let Some(other) = at_work.get(&node) {
            return Err(ChangeError::Conflict(format!(
                "{other} is being applied to {node}, which takes one change at a time"
            )));
        }
        at_work.insert(node.clone(), change.id);
        Ok(Claim { changes: self, node })
    }

    fn node_of(&self, change: &Change) -> String {
        let name = &change.proposal.device;
        self.0.site.inventory.get(name).map_or(name.as_str(), |device| device.node()).to_owned()
    }

    /// Plans the change again, and says how that differs from what was approved.
    async fn drift(&self, survey: &mut Survey, change: &Change) -> Result<Option<String>, ChangeError> {
        let unread = |why| Err(ChangeError::Conflict(format!("{} was not applied: {why}", change.id)));
        let plan = match planning::plan(survey, &self.0.site, change.id, &change.proposal).await {
            Ok(plan) => plan,
            Err(Obstacle::Impossible(why)) => return Ok(Some(format!("The plan no longer fits: {why}."))),
            Err(Obstacle::Unread(why)) => return unread(why),
            Err(Obstacle::Halt(halt)) => return Err(halt.into()),
        };
        if let Some(approved) = change.plan.as_ref().filter(|approved| **approved != plan) {
            return Ok(Some(format!(
                "The plan differs from the one that was approved: {}.",
                difference(approved, &plan)
            )));
        }
        match survey.judge([&plan.symptom]).await? {
            [None] if !plan.symptom.is_empty() => Ok(Some("The symptom has gone without it.".to_owned())),
            [Some(Miss::Unread(why))] => unread(why),
            _ => Ok(None),
        }
    }
}

fn difference(then: &Plan, now: &Plan) -> String {
    let only_in = |first: &Plan, second: &Plan| first.state.iter().find(|fact| !second.state.contains(fact)).cloned();
    match (only_in(then, now), only_in(now, then)) {
        (Some(then), Some(now)) => format!("it had `{then}`, and has `{now}`"),
        (Some(then), None) => format!("`{then}` has gone"),
        (None, Some(now)) => format!("`{now}` is new"),
        _ if then.address != now.address => format!("the device is now at {}", now.address),
        _ if then.plugin != now.plugin => "the platform's plugin has changed".to_owned(),
        _ if then.management != now.management => "the management path is not as it was".to_owned(),
        _ if then.scripts != now.scripts => "other lines would be sent".to_owned(),
        _ => "its scope or its checks have changed".to_owned(),
    }
}
