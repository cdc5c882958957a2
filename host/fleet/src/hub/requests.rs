//! What the hub asks of sites, and what they answered.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use linesman_core::text::{counted, shorten};
use linesman_core::{CaseId, EvidenceId};
use linesman_store::{Batch, Sealed, Table};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CaseRow, Hub, event};
use crate::wire::Request;
use crate::{Call, FleetError, Outcome, numbers};

const REQUESTS: Table<Request> = Table::new("hub-requests", 1);
/// The sites that each request was sent to.
const ASKED: Table<Vec<String>> = Table::new("hub-asked", 1);
/// By site and request: those that are still to be offered.
const PENDING: Table<Timestamp> = Table::new("hub-pending", 1);
/// By request and site.
const ANSWERS: Table<Answer, Sealed> = Table::new("hub-answers", 1);

const USUAL_SECONDS: u32 = 600;
const MOST_SECONDS: u32 = 24 * 3600;
/// With [`IN_A_RECEIPT`], this keeps a receipt within what NATS takes.
const MOST_CALL_BYTES: usize = 48 << 10;
const IN_A_RECEIPT: usize = 16;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct NewRequest {
    /// Names, patterns such as `branch-*`, or `all`.
    pub sites: Vec<String>,
    pub call: Call,
    /// How long a site may take it. Ten minutes if absent, and a day at most.
    pub expires_in_seconds: Option<u32>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FleetRequest {
    pub id: String,
    pub by: String,
    pub call: Call,
    pub expires_at: Timestamp,
    pub replies: Vec<Reply>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Reply {
    pub site: String,
    pub state: ReplyState,
    /// The case that the site opened.
    pub case: Option<CaseId>,
    pub report: Option<CaseRow>,
    /// The record that was asked for.
    pub record: Option<serde_json::Value>,
    pub detail: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ReplyState {
    Waiting,
    /// The site opened a case, whose report has not arrived.
    Running,
    Done,
    Refused,
    Expired,
    Interrupted,
}

impl ReplyState {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Waiting | Self::Running)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Running => "running",
            Self::Done => "done",
            Self::Refused => "refused",
            Self::Expired => "expired",
            Self::Interrupted => "interrupted",
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Answer {
    at: Timestamp,
    outcome: Outcome,
}

impl Hub {
    pub async fn request(&self, new: NewRequest, by: &str) -> Result<FleetRequest, FleetError> {
        let seconds = new.expires_in_seconds.unwrap_or(USUAL_SECONDS);
        let call = serde_json::to_string(&new.call)?;
        let mistake = match &new.call {
            _ if new.sites.is_empty() => Some("name at least one site, or `all`"),
            _ if !(1..=MOST_SECONDS).contains(&seconds) => Some("a request lasts from a second to a day"),
            _ if call.len() > MOST_CALL_BYTES => {
                Some("the request is over 48 KiB; shorten its question or its devices")
            }
            Call::Ask { question, flow, .. } => flow.check(question).map(|()| None).map_err(FleetError::Invalid)?,
            Call::Unknown => Some("a call is of the kind `ask` or `evidence`; a hub can ask nothing else"),
            _ => None,
        };
        if let Some(mistake) = mistake {
            return Err(FleetError::Invalid(mistake.into()));
        }
        let turn = self.take_turn().await;
        let sites: Vec<String> = self.select(&new.sites)?.into_iter().map(|member| member.name).collect();
        let last = self.store.page(REQUESTS, "", None, true, 1)?.pop();
        let last = last.and_then(|(id, _)| u64::from_str_radix(id.strip_prefix("req-")?, 16).ok());
        let id = format!("req-{:014x}", numbers::number_after(last.unwrap_or(0)));
        let expires_at = Timestamp::now() + SignedDuration::from_secs(seconds.into());
        let request = Request { id: id.clone(), by: by.to_owned(), expires_at, call: new.call };

        let whom = format!("{} ({})", counted(sites.len(), "site"), new.sites.join(", "));
        let text = format!("Sent {id} to {whom}, to be taken by {expires_at:.0}: {call}");
        let pend = |batch: Batch, site: &String| batch.put(PENDING, &format!("{site}/{id}"), &expires_at);
        let batch = sites.iter().fold(Batch::default().append(event(by, "fleet request", text)), pend);
        self.commit(turn, batch.put(REQUESTS, &id, &request).put(ASKED, &id, &sites)).await?;
        self.new_requests.notify_one();
        self.replies(&id)
    }

    pub fn replies(&self, id: &str) -> Result<FleetRequest, FleetError> {
        let unknown = || FleetError::Unknown(format!("the hub has no request {:?}", shorten(id, 40)));
        let request: Request = self.store.load(REQUESTS, id)?.ok_or_else(unknown)?;
        let sites: Vec<String> = self.store.load(ASKED, id)?.ok_or_else(unknown)?;
        let replies = sites.into_iter().map(|site| self.reply(&request, site)).collect::<Result<_, _>>()?;
        let Request { id, by, expires_at, call } = request;
        Ok(FleetRequest { id, by, call, expires_at, replies })
    }

    fn reply(&self, request: &Request, site: String) -> Result<Reply, FleetError> {
        let answer = self.store.load(ANSWERS, &format!("{}/{site}", request.id))?;
        let reply = Reply { site, state: ReplyState::Waiting, case: None, report: None, record: None, detail: None };
        let explained =
            |state, why: &str| Reply { state, detail: Some(shorten(why, 500).into_owned()), ..reply.clone() };
        Ok(match answer {
            None if Timestamp::now() < request.expires_at => reply,
            None => explained(
                ReplyState::Expired,
                "no answer came in time. It can no longer start; if it had, the answer will still arrive",
            ),
            Some(Answer { outcome: Outcome::Refused { why }, .. }) => explained(ReplyState::Refused, &why),
            Some(Answer { outcome: Outcome::Interrupted, .. }) => explained(
                ReplyState::Interrupted,
                "the site stopped while taking it, and will not take it again. A case may have been opened",
            ),
            Some(Answer { outcome: Outcome::Record { record }, .. }) => {
                Reply { state: ReplyState::Done, record: Some(record), ..reply }
            }
            Some(Answer { outcome: Outcome::Opened { case }, at }) => {
                let report = self.rows_of(&reply.site, case)?.into_iter().find(|row| row.ended_at >= at);
                let state = if report.is_some() { ReplyState::Done } else { ReplyState::Running };
                Reply { state, case: Some(case), report, ..reply }
            }
        })
    }

    /// The requests to offer a site now, oldest first.
    pub(super) fn pending_for(&self, site: &str) -> Result<Vec<Request>, FleetError> {
        let (prefix, now) = (format!("{site}/"), Timestamp::now());
        let pending = self.store.scan(PENDING, &prefix)?;
        let live = pending.iter().filter(|(_, expires_at)| now < *expires_at).take(IN_A_RECEIPT);
        Ok(live
            .filter_map(|(key, _)| self.store.load(REQUESTS, &key[prefix.len()..]).transpose())
            .collect::<Result<_, _>>()?)
    }

    /// The sites that have a request to take. It forgets those that have expired.
    pub(super) async fn sites_with_requests(&self) -> Result<BTreeSet<String>, FleetError> {
        let pending = self.store.scan(PENDING, "")?;
        let (live, expired): (Vec<_>, Vec<_>) = pending.into_iter().partition(|(_, until)| Timestamp::now() < *until);
        self.store.apply(expired.iter().fold(Batch::default(), |batch, (key, _)| batch.remove(PENDING, key))).await?;
        Ok(live.iter().filter_map(|(key, _)| Some(key.split_once('/')?.0.to_owned())).collect())
    }

    /// A request is for the enrolment that it was sent to, and another box would not know that it had run.
    pub(super) fn withdraw_requests(&self, site: &str, batch: Batch) -> Result<Batch, FleetError> {
        Ok(self
            .store
            .scan(PENDING, &format!("{site}/"))?
            .iter()
            .fold(batch, |batch, (key, _)| batch.remove(PENDING, key)))
    }

    /// The first answer stands.
    pub(super) fn save_answer(
        &self,
        site: &str,
        id: &str,
        at: Timestamp,
        outcome: Outcome,
        batch: Batch,
    ) -> Result<Batch, FleetError> {
        let key = format!("{id}/{site}");
        if !self.store.has(REQUESTS, id)? || self.store.has(ANSWERS, &key)? {
            return Ok(batch);
        }
        Ok(batch.seal(ANSWERS, &key, &Answer { at, outcome }, &[]).remove(PENDING, &format!("{site}/{id}")))
    }

    /// The key of each answer that holds a record, with that record's id.
    pub(super) fn fetched_records(&self) -> Result<Vec<(String, EvidenceId)>, FleetError> {
        Ok(self
            .store
            .scan(ANSWERS, "")?
            .into_iter()
            .filter_map(|(key, it)| Some((key, it.outcome.record()?)))
            .collect())
    }

    /// It is removed first, which destroys its key.
    pub(super) fn withdraw_answer(key: &str, batch: Batch) -> Batch {
        let outcome = Outcome::Refused { why: "the site has erased that record since it sent it".into() };
        batch.remove(ANSWERS, key).seal(ANSWERS, key, &Answer { at: Timestamp::now(), outcome }, &[])
    }

    pub(super) async fn delete_requests_before(&self, time: Timestamp) -> Result<(), FleetError> {
        while let Some((id, request)) = self.store.page(REQUESTS, "", None, false, 1)?.pop()
            && request.expires_at < time
        {
            let turn = self.take_turn().await;
            let answers = self.store.scan(ANSWERS, &format!("{id}/"))?;
            let batch = answers.iter().fold(Batch::default(), |batch, (key, _)| batch.remove(ANSWERS, key));
            self.commit(turn, batch.remove(REQUESTS, &id).remove(ASKED, &id)).await?;
        }
        Ok(())
    }
}
