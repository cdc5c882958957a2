//! The sessions of people whom a directory vouches for. Each lasts only while the directory goes on doing so.
//!
//! They are kept in memory alone, since one may hold a provider's tokens. A restart ends them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use axum::http::StatusCode;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use linesman_site::SecretSource;
use linesman_site::config::RoleRule;
use schemars::JsonSchema;
use secrecy::SecretString;
use serde::Serialize;
use tokio::time::Instant;

use super::users::{WRONG_LOGIN, ended};
use super::{Caller, Identities, ldap, new_secret, oidc, rights, tokens};
use crate::{Problem, locked};

const RECHECKED_AT_ONCE: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Directory {
    Ldap,
    Oidc,
}

/// Someone, as a directory describes them.
#[derive(Clone)]
pub(super) struct Person {
    pub name: String,
    pub id: String,
    pub member_of: Vec<String>,
    /// What an OIDC provider is asked with again.
    pub grant: Option<oidc::Grant>,
}

pub(super) enum Refusal {
    /// The directory does not vouch for them.
    Unknown(String),
    /// It could not be asked.
    Unavailable(String),
}

#[derive(Clone)]
struct Session {
    directory: Directory,
    person: Person,
    began: Instant,
    confirmed: Instant,
    signed_in_at: Timestamp,
}

/// Outlasts a reload.
#[derive(Default)]
pub(crate) struct DirectorySessions {
    sessions: Mutex<HashMap<String, Session>>,
    /// Why each directory did not answer when it was last asked.
    troubles: Mutex<BTreeMap<Directory, String>>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct DirectoryStatus {
    pub directory: Directory,
    pub roles: Vec<RoleRule>,
    /// Why it did not answer when it was last asked.
    pub trouble: Option<String>,
    pub signed_in: Vec<SignedIn>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SignedIn {
    #[serde(flatten)]
    pub caller: Caller,
    pub since: Timestamp,
}

impl Directory {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ldap => "ldap",
            Self::Oidc => "oidc",
        }
    }
}

impl DirectorySessions {
    pub(super) fn end(&self, key: &str) {
        locked(&self.sessions).remove(key);
    }

    fn note<T>(&self, directory: Directory, answer: &Result<T, Refusal>) {
        let mut troubles = locked(&self.troubles);
        match answer {
            Err(Refusal::Unavailable(why)) => {
                if troubles.insert(directory, why.clone()).as_ref() != Some(why) {
                    tracing::warn!("sign_in.{}: {why}", directory.as_str());
                }
            }
            _ => drop(troubles.remove(&directory)),
        }
    }
}

impl Identities {
    /// Returns the new session's secret.
    pub(super) async fn admit(
        &self,
        directory: Directory,
        answer: Result<Person, Refusal>,
        from: &str,
    ) -> Result<(String, Caller), Problem> {
        let person = self.heard(directory, answer, from)?;
        let caller = self.caller(directory, &person).ok_or_else(|| {
            Problem::forbidden(format!("the directory has {} in no group that site.toml gives a role", person.name))
        })?;
        let text = format!("Logged in from {from} as {}: {}", person.id, rights(caller.role, &caller.groups));
        self.record(&caller, "log in", text).await?;
        let (secret, now) = (new_secret()?, Instant::now());
        let session = Session { directory, person, began: now, confirmed: now, signed_in_at: Timestamp::now() };
        locked(&self.directory.sessions).insert(tokens::key(&secret), session);
        Ok((secret, caller))
    }

    /// Someone who has not signed in is told little. The log and the admins are told why.
    pub(super) fn heard<T>(&self, directory: Directory, answer: Result<T, Refusal>, from: &str) -> Result<T, Problem> {
        self.directory.note(directory, &answer);
        answer.map_err(|refusal| match refusal {
            Refusal::Unknown(why) => {
                tracing::warn!("sign_in.{}: someone from {from} was refused: {why}", directory.as_str());
                Problem::unauthorized(WRONG_LOGIN)
            }
            Refusal::Unavailable(_) => {
                let why = "the directory cannot be asked. A local user can still sign in, and an admin can see why";
                Problem::new(StatusCode::SERVICE_UNAVAILABLE, why)
            }
        })
    }

    /// None if the session is not a directory's. It never waits for one, which may be behind the outage at hand.
    pub(super) fn directory_holder(&self, secret: &str) -> Option<Result<Caller, Problem>> {
        let sessions = locked(&self.directory.sessions);
        Some(self.holder_of(sessions.get(&tokens::key(secret))?).ok_or_else(ended))
    }

    fn holder_of(&self, session: &Session) -> Option<Caller> {
        let (config, sign_in) = (&self.site.config, &self.site.config.sign_in);
        let is_live = session.began.elapsed() < config.service.session_time
            && session.confirmed.elapsed() < sign_in.recheck + sign_in.grace;
        self.caller(session.directory, &session.person).filter(|_| is_live)
    }

    fn caller(&self, directory: Directory, person: &Person) -> Option<Caller> {
        let (role, groups) = RoleRule::rights(self.rules(directory)?, &person.member_of)?;
        let name = format!("{}:{}", directory.as_str(), person.name);
        Some(Caller { name, role, groups, directory_id: Some(person.id.clone()) })
    }

    fn rules(&self, directory: Directory) -> Option<&[RoleRule]> {
        let sign_in = &self.site.config.sign_in;
        match directory {
            Directory::Ldap => Some(&sign_in.ldap.as_ref()?.roles),
            Directory::Oidc => Some(&sign_in.oidc.as_ref()?.roles),
        }
    }

    pub fn directories(&self) -> Vec<DirectoryStatus> {
        let status = |directory| {
            let sessions = locked(&self.directory.sessions);
            let own = sessions.values().filter(|session| session.directory == directory);
            let mut signed_in = Vec::from_iter(
                own.filter_map(|it| Some(SignedIn { caller: self.holder_of(it)?, since: it.signed_in_at })),
            );
            signed_in.sort_by_key(|it| it.since);
            let trouble = locked(&self.directory.troubles).get(&directory).cloned();
            Some(DirectoryStatus { directory, roles: self.rules(directory)?.to_vec(), trouble, signed_in })
        };
        [Directory::Ldap, Directory::Oidc].into_iter().filter_map(status).collect()
    }

    /// Asks the directories about everyone who is signed in.
    pub(crate) async fn recheck(&self) {
        let sessions = {
            let mut sessions = locked(&self.directory.sessions);
            sessions.retain(|_, session| self.holder_of(session).is_some());
            sessions.clone()
        };
        stream::iter(sessions).for_each_concurrent(RECHECKED_AT_ONCE, |(key, it)| self.recheck_one(key, it)).await;
    }

    async fn recheck_one(&self, key: String, session: Session) {
        let (Session { directory, mut person, mut confirmed, .. }, sign_in) = (session, &self.site.config.sign_in);
        let before = self.caller(directory, &person);
        let answer = match (directory, &sign_in.ldap, &sign_in.oidc) {
            (Directory::Ldap, Some(settings), _) => ldap::recheck(settings, &mut person).await,
            (Directory::Oidc, _, Some(settings)) => oidc::recheck(settings, &mut person).await,
            _ => return,
        };
        self.directory.note(directory, &answer);
        let why = match answer {
            Ok(()) => {
                confirmed = Instant::now();
                "their groups changed".to_owned()
            }
            Err(Refusal::Unknown(why)) => {
                person.member_of.clear();
                why
            }
            // A refresh may have replaced their tokens before the failure, so the person is stored even then.
            Err(Refusal::Unavailable(why)) => why,
        };
        let after = self.caller(directory, &person);
        if let Some(session) = locked(&self.directory.sessions).get_mut(&key) {
            (session.person, session.confirmed) = (person, confirmed);
        }
        if let Some(before) = before.filter(|before| Some(before) != after.as_ref()) {
            let now = after.map_or("signed out".to_owned(), |it| rights(it.role, &it.groups));
            if let Err(problem) = self.record(&before, "follow the directory", format!("Now {now}: {why}")).await {
                tracing::error!("the new rights of {} are not in the log: {problem}", before.name);
            }
        }
    }
}

/// Read each time, so that a mended secret needs no reload.
pub(super) async fn secret(source: &SecretSource) -> Result<SecretString, Refusal> {
    let source = source.clone();
    let read = tokio::task::spawn_blocking(move || source.read_line().map_err(|error| error.to_string())).await;
    read.unwrap_or_else(|error| Err(error.to_string())).map_err(Refusal::Unavailable)
}

/// A name as records will hold it.
pub(super) fn plain_name(name: &str) -> Result<String, Refusal> {
    let is_plain = (1..=128).contains(&name.chars().count()) && linesman_core::text::one_line(name) == name;
    is_plain.then(|| name.to_owned()).ok_or_else(|| Refusal::Unknown("their name is not one short line of text".into()))
}
