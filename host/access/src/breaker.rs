//! Keeps a wrong password from locking the shared account: one breaker for each credential, kept across restarts.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use linesman_core::Digest;
use linesman_store::{Store, StoreError, Table};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, OwnedMutexGuard};

const TABLE: Table<Stored> = Table::new("breakers", 1);

/// What is known of one credential. It is stored, and shown by `credential list`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Standing {
    pub state: CredentialState,
    /// The hosts that refused it, and when. They are not asked again.
    pub refused_by: BTreeMap<String, Timestamp>,
    /// A host refused the enable secret or called the password expired, which a plain login elsewhere does not disprove.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refused_after_login: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CredentialState {
    /// No host has accepted it yet.
    #[default]
    Unproven,
    Proven,
    /// It was proven, but its latest login was refused.
    Doubted,
    /// It is offered to no host.
    Blocked,
}

impl Standing {
    /// `refused by r1, r2`, if any host did.
    pub fn refusals(&self) -> Option<String> {
        let hosts: Vec<&str> = self.refused_by.keys().map(String::as_str).collect();
        (!hosts.is_empty()).then(|| format!("refused by {}", hosts.join(", ")))
    }
}

impl CredentialState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unproven => "unproven",
            Self::Proven => "proven",
            Self::Doubted => "doubted",
            Self::Blocked => "blocked",
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    /// A keyed digest of the secrets, which shows when they change.
    secrets: Digest,
    #[serde(flatten)]
    standing: Standing,
}

pub struct Breaker {
    credential: String,
    secrets: Digest,
    store: Store,
    state: Mutex<State>,
    single_file: Arc<tokio::sync::Mutex<()>>,
    answered: Notify,
    saving: tokio::sync::Mutex<()>,
}

struct State {
    standing: Standing,
    /// The account may have changed since the last owner proved it, so the first login goes alone.
    accepted_here: bool,
    unanswered: usize,
    refusals: usize,
}

/// Secrets that one host has been given, or is about to be, and has not answered yet.
pub struct Offer<'a> {
    breaker: &'a Breaker,
    refusals_before: usize,
    is_counted: bool,
}

impl Drop for Offer<'_> {
    fn drop(&mut self) {
        self.release();
    }
}

impl Offer<'_> {
    /// Lets the next offer be made.
    pub fn release(&mut self) {
        if std::mem::take(&mut self.is_counted) {
            self.breaker.state().unanswered -= 1;
            self.breaker.answered.notify_waiters();
        }
    }

    pub async fn accepted(&self, enable_too: bool) -> Result<(), StoreError> {
        let change = |state: &mut State| {
            state.accepted_here = true;
            // A login that was already under way undoes neither a doubt nor a block.
            if state.refusals == self.refusals_before && state.standing.state != CredentialState::Blocked {
                state.standing.state = CredentialState::Proven;
                state.standing.refused_after_login &= !enable_too;
            }
        };
        self.breaker.update(change).await
    }
}

/// Leave to offer the credential to one host. Hold it until the answer is recorded.
pub struct Attempt {
    _alone: Option<OwnedMutexGuard<()>>,
}

impl Breaker {
    pub fn load(store: &Store, credential: &str, secrets: Digest) -> Result<Self, StoreError> {
        let standing = store.load(TABLE, credential)?.filter(|stored| stored.secrets == secrets);
        let standing = standing.map(|stored| stored.standing).unwrap_or_default();
        let state = State { standing, accepted_here: false, unanswered: 0, refusals: 0 };
        Ok(Self {
            credential: credential.to_owned(),
            secrets,
            store: store.clone(),
            state: Mutex::new(state),
            single_file: Arc::default(),
            answered: Notify::new(),
            saving: tokio::sync::Mutex::default(),
        })
    }

    pub fn guards(&self, secrets: Digest) -> bool {
        self.secrets == secrets
    }

    pub fn standing(&self) -> Standing {
        self.state().standing.clone()
    }

    pub fn remedy(&self) -> String {
        format!("correct the secret, or run `linesman credential reset {}`", self.credential)
    }

    /// Says why the credential may not be offered to the host, if so.
    pub fn allows(&self, host: &str) -> Result<(), String> {
        let Standing { state, refused_by, .. } = &self.state().standing;
        let (name, remedy) = (&self.credential, self.remedy());
        if *state == CredentialState::Blocked {
            let latest = refused_by.iter().max_by_key(|(_, when)| *when).map_or("a host", |(host, _)| host);
            return Err(format!(
                "credential {name:?} was not tried: {latest} refused it, and more tries could lock the account; {remedy}"
            ));
        }
        match refused_by.get(host) {
            Some(when) => Err(format!("credential {name:?} was not tried: {host} refused it at {when:.0}; {remedy}")),
            None => Ok(()),
        }
    }

    /// Waits until the credential may be offered: at once if it is proven, otherwise one host at a time.
    pub async fn attempt(&self, host: &str) -> Result<Attempt, String> {
        let mut alone = None;
        if !self.is_trusted() {
            alone = Some(self.single_file.clone().lock_owned().await).filter(|_| !self.is_trusted());
        }
        self.allows(host).map(|()| Attempt { _alone: alone })
    }

    /// Waits until fewer than `most` offers are unanswered, so that the account survives the refusal of them all. `None`
    /// is for a login with no secret, which locks no account.
    pub async fn offer(&self, host: &str, most: Option<usize>) -> Result<Offer<'_>, String> {
        let (has_secret, most) = (most.is_some(), most.unwrap_or(usize::MAX));
        loop {
            let answered = self.answered.notified();
            {
                let mut state = self.state();
                let is_proven = state.standing.state == CredentialState::Proven;
                let most = if is_proven { most - usize::from(state.standing.refused_after_login) } else { 1 };
                if !has_secret || state.unanswered < most {
                    state.unanswered += usize::from(has_secret);
                    let offer = Offer { breaker: self, refusals_before: state.refusals, is_counted: has_secret };
                    drop(state);
                    return self.allows(host).map(|()| offer);
                }
            }
            answered.await;
        }
    }

    pub async fn refused(&self, host: &str, after_login: bool) -> Result<(), StoreError> {
        self.update(|State { standing, refusals, .. }| {
            *refusals += 1;
            // Two logins to one host at once are one refusal.
            if standing.refused_by.insert(host.to_owned(), Timestamp::now()).is_none() {
                let is_first =
                    standing.state == CredentialState::Proven && !(after_login && standing.refused_after_login);
                standing.state = if is_first { CredentialState::Doubted } else { CredentialState::Blocked };
                standing.refused_after_login |= after_login;
            }
        })
        .await
    }

    pub async fn reset(&self) -> Result<(), StoreError> {
        self.update(|state| state.standing = Standing::default()).await
    }

    fn is_trusted(&self) -> bool {
        let state = self.state();
        state.accepted_here && state.standing.state == CredentialState::Proven
    }

    async fn update(&self, change: impl FnOnce(&mut State)) -> Result<(), StoreError> {
        {
            let mut state = self.state();
            let before = state.standing.clone();
            change(&mut state);
            if state.standing == before {
                return Ok(());
            }
        }
        let _in_order = self.saving.lock().await;
        let stored = Stored { secrets: self.secrets, standing: self.standing() };
        self.store.put(TABLE, &self.credential, &stored).await
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Resets a breaker that is not loaded.
pub async fn forget(store: &Store, credential: &str) -> Result<(), StoreError> {
    store.remove(TABLE, credential).await
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn breaker(store: &Store, password: &str) -> Breaker {
        Breaker::load(store, "default", Digest::of(password)).unwrap()
    }

    #[tokio::test]
    async fn an_unproven_credential_goes_alone_and_its_first_refusal_holds_until_the_secret_changes() {
        let site = tempfile::tempdir().unwrap();
        let store = Store::open(site.path()).unwrap();
        let wrong = breaker(&store, "wrong");
        let first = wrong.attempt("r1").await.unwrap();
        assert!(wrong.attempt("r2").now_or_never().is_none());
        wrong.refused("r1", false).await.unwrap();
        drop(first);

        let restarted = breaker(&store, "wrong");
        assert!(restarted.attempt("r2").await.is_err_and(|why| why.contains("r1 refused it")));
        assert!(breaker(&store, "corrected").attempt("r1").await.is_ok());
        restarted.reset().await.unwrap();
        assert!(breaker(&store, "wrong").attempt("r1").await.is_ok());
    }

    #[tokio::test]
    async fn a_proven_credential_is_blocked_only_by_two_refusals_in_a_row() {
        let site = tempfile::tempdir().unwrap();
        let store = Store::open(site.path()).unwrap();
        let good = breaker(&store, "good");
        good.offer("r0", Some(3)).await.unwrap().accepted(false).await.unwrap();
        let together = (good.attempt("r1").await, good.attempt("r2").await);
        good.refused("r2", false).await.unwrap();
        drop(together);
        assert!(good.allows("r2").is_err());

        let alone = good.attempt("r3").await.unwrap();
        assert!(good.attempt("r4").now_or_never().is_none());
        good.offer("r0", Some(3)).await.unwrap().accepted(false).await.unwrap();
        drop(alone);
        good.refused("r4", false).await.unwrap();
        assert!(good.allows("r1").is_ok());
        good.refused("r5", false).await.unwrap();
        assert!(breaker(&store, "good").allows("r1").is_err());
    }
}
