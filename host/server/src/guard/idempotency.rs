//! The `Idempotency-Key` header: a request that is sent again is answered again, and not carried out again.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use jiff::{SignedDuration, Timestamp};
use linesman_core::Digest;
use linesman_store::{Batch, Origin, Sealed, Table};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::{Terms, body};
use crate::{Caller, Owner, Problem};

const CLAIMS: Table<Earlier> = Table::new("idempotency-keys", 1);
/// A request has none while it is under way, if it was cut short or answered with a stream, and after an erasure.
const ANSWERS: Table<Answer, Sealed> = Table::new("idempotency-answers", 1);
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(24);

/// Held from finding a key unused to having marked it.
static CLAIMING: Mutex<()> = Mutex::const_new(());
static TIDIED_IN_HOUR: AtomicI64 = AtomicI64::new(0);

pub(super) struct Repeatable {
    key: String,
    request: Digest,
}

#[derive(Serialize, Deserialize)]
struct Earlier {
    at: Timestamp,
    request: Digest,
}

#[derive(Serialize, Deserialize)]
struct Answer {
    status: u16,
    media_type: String,
    body: String,
}

impl Repeatable {
    pub fn of(caller: &Caller, parts: &Parts, body: &[u8], terms: &Terms) -> Result<Option<Self>, Problem> {
        let Some(key) = parts.headers.get("idempotency-key").filter(|_| !parts.method.is_safe()) else {
            return Ok(None);
        };
        if terms.holds_secret {
            return Err(Problem::bad_request(
                "this route handles a secret that is not kept, so it takes no Idempotency-Key",
            ));
        }
        if !(1..=255).contains(&key.len()) {
            return Err(Problem::bad_request("an Idempotency-Key has 1 to 255 characters"));
        }
        let who = format!("{} {} {:?}\n", caller.name, caller.role, caller.groups);
        let request = Digest::of_parts(&[format!("{} {}\n", parts.method, parts.uri).as_bytes(), body]);
        Ok(Some(Self { key: Digest::of_parts(&[who.as_bytes(), key.as_bytes()]).to_string(), request }))
    }

    /// It has a task of its own, since the caller whose connection breaks is the very one who will ask again.
    pub async fn once(
        self,
        owner: Arc<Owner>,
        answer: impl Future<Output = Response> + Send + 'static,
    ) -> Result<Response, Problem> {
        let tasks = owner.tasks.clone();
        let work = async move {
            match self.claim(&owner).await? {
                Some(repeated) => Ok(repeated),
                None => self.keep(&owner, answer.await).await,
            }
        };
        tasks.spawn(work).await?
    }

    async fn claim(&self, owner: &Owner) -> Result<Option<Response>, Problem> {
        let _turn = CLAIMING.lock().await;
        tidy(owner).await?;
        let Some(earlier) = owner.store.load(CLAIMS, &self.key)?.filter(is_current) else {
            return self.save(owner, None).await.map(|()| None);
        };
        if earlier.request != self.request {
            return Err(Problem::new(
                StatusCode::UNPROCESSABLE_ENTITY,
                "this Idempotency-Key was used for another request",
            ));
        }
        let Answer { status, media_type, body } = owner.store.load(ANSWERS, &self.key)?.ok_or_else(|| {
            Problem::conflict(
                "the request with this Idempotency-Key was begun already, and has no answer to repeat: it is still \
                 under way, was cut short, or was answered with a stream",
            )
        })?;
        let status = StatusCode::from_u16(status).map_err(Problem::internal)?;
        let mut response = (status, [(header::CONTENT_TYPE, media_type)], body).into_response();
        response.headers_mut().insert("idempotent-replayed", HeaderValue::from_static("true"));
        Ok(Some(response))
    }

    async fn keep(&self, owner: &Owner, response: Response) -> Result<Response, Problem> {
        if !response.status().is_success() {
            owner.store.remove(CLAIMS, &self.key).await?;
            return Ok(response);
        }
        if body::is_stream(&response) {
            return Ok(response);
        }
        let media_type = body::media_type(&response).to_owned();
        let (parts, body) = response.into_parts();
        let bytes = axum::body::to_bytes(body, usize::MAX).await.map_err(Problem::internal)?;
        let answer = str::from_utf8(&bytes).ok().map(|body| Answer {
            status: parts.status.as_u16(),
            media_type,
            body: body.into(),
        });
        self.save(owner, answer).await?;
        Ok(Response::from_parts(parts, bytes.into()))
    }

    async fn save(&self, owner: &Owner, answer: Option<Answer>) -> Result<(), Problem> {
        let claim = Batch::default().put(CLAIMS, &self.key, &Earlier { at: Timestamp::now(), request: self.request });
        let batch = match answer {
            Some(answer) => claim.seal(ANSWERS, &self.key, &answer, &[Origin::Anything]),
            None => claim.remove(ANSWERS, &self.key),
        };
        Ok(owner.store.apply(batch).await?)
    }
}

fn is_current(earlier: &Earlier) -> bool {
    Timestamp::now().duration_since(earlier.at) < KEPT_FOR
}

async fn tidy(owner: &Owner) -> Result<(), Problem> {
    let hour = Timestamp::now().as_second() / 3600;
    if TIDIED_IN_HOUR.swap(hour, Ordering::Relaxed) != hour {
        let old = owner.store.scan(CLAIMS, "")?.into_iter().filter(|(_, earlier)| !is_current(earlier));
        let remove = |batch: Batch, (key, _): (String, Earlier)| batch.remove(CLAIMS, &key).remove(ANSWERS, &key);
        owner.store.apply(old.fold(Batch::default(), remove)).await?;
    }
    Ok(())
}
