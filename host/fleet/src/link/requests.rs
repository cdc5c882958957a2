//! Carrying out the hub's requests, each at most once.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use linesman_core::Redacted;
use linesman_core::text::{one_line, shorten};
use linesman_store::{Batch, Entry, Header, RecordKind, Store, Table};
use serde::{Deserialize, Serialize};

use super::Api;
use super::outbox::Outbox;
use crate::wire::{Content, Request};
use crate::{Call, FleetError, Outcome};

const TAKEN: Table<Taken> = Table::new("fleet-requests", 1);
/// Long after it has expired, even by a hub whose clock is later set back.
const REMEMBER: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Opening a case or reading a record takes a moment. The case itself runs in the background.
const LONGEST_CALL: Duration = Duration::from_secs(120);

#[derive(Serialize, Deserialize)]
struct Taken {
    at: Timestamp,
    expires_at: Timestamp,
    /// What to answer if the hub asks again. A record is not kept here, since it may be erased.
    outcome: Outcome,
    letter: u64,
}

pub struct Desk<'a> {
    pub store: &'a Store,
    /// Absent: the site only reports.
    pub api: Option<&'a Api>,
}

impl Desk<'_> {
    /// `hub_time` is the latest that the hub's clock can read now.
    pub async fn take(&self, request: Request, hub_time: Timestamp, outbox: &mut Outbox) -> Result<(), FleetError> {
        let id = request.id.clone();
        let (mut taken, outcome) = match self.store.load(TAKEN, &id)? {
            Some(taken) if outbox.holds(taken.letter)? => return Ok(()),
            Some(taken) => {
                let outcome = taken.outcome.clone();
                (taken, outcome)
            }
            None => {
                let (at, expires_at) = (Timestamp::now(), request.expires_at);
                let taken = Taken { at, expires_at, outcome: Outcome::Interrupted, letter: 0 };
                let outcome = self.carry_out(request, &taken, hub_time).await?;
                (taken, outcome)
            }
        };
        taken.outcome = match &outcome {
            Outcome::Record { .. } => Outcome::Refused { why: "its answer was sent once and lost; ask again".into() },
            outcome => outcome.clone(),
        };
        let answer = Content::Answer { request: id.clone(), at: taken.at, outcome };
        let batch = |letter| {
            taken.letter = letter;
            Batch::default().put(TAKEN, &id, &taken)
        };
        outbox.push(answer, batch).await
    }

    async fn carry_out(&self, request: Request, taken: &Taken, hub_time: Timestamp) -> Result<Outcome, FleetError> {
        let requester = format!("fleet:{}", one_line(&shorten(&request.by, 100)));
        let api = match self.api {
            None => Err("this site only reports; `requests` under [fleet] in its site.toml opts in"),
            Some(_) if request.expires_at <= hub_time => Err("it had expired when it reached the site"),
            Some(_) if request.call == Call::Unknown => Err("this site's release does not know that kind of request"),
            Some(api) => Ok(api),
        };
        let what = match &request.call {
            Call::Ask { .. } => "to open a case".to_owned(),
            Call::Evidence { id } => format!("for {id}"),
            Call::Unknown => "of an unknown kind".to_owned(),
        };
        let verdict = api.map_or_else(|why| format!("Refused: {why}"), |_| "Passed to the site's API".to_owned());
        let text = format!("The hub sent request {} {what}. {verdict}.", one_line(&shorten(&request.id, 100)));
        let asked = linesman_core::Request {
            requester: requester.clone(),
            reason: "a request from the hub".into(),
            ..Default::default()
        };
        let entry = Entry::of_text(Header::now(RecordKind::Event, "host", &asked), Redacted::composed(text));
        // Durable before anything is done, so that a crash cannot make it run twice.
        self.store.commit(Batch::default().append(entry).put(TAKEN, &request.id, taken)).await?;
        Ok(match api {
            Ok(api) => {
                tokio::time::timeout(LONGEST_CALL, api(requester, request.call)).await.unwrap_or(Outcome::Interrupted)
            }
            Err(why) => Outcome::Refused { why: why.into() },
        })
    }

    pub async fn forget_old(&self, hub_time: Timestamp) -> Result<(), FleetError> {
        let oldest = self.store.page(TAKEN, "", None, false, 64)?;
        let old = oldest.iter().filter(|(_, it)| hub_time.duration_since(it.expires_at) > REMEMBER);
        Ok(self.store.apply(old.fold(Batch::default(), |batch, (id, _)| batch.remove(TAKEN, id))).await?)
    }
}
