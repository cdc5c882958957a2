//! Named users, their passwords, and the sessions that logging in gives.

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use icu_normalizer::ComposingNormalizerBorrowed;
use jiff::Timestamp;
use linesman_core::Digest;
use linesman_core::text::shorten;
use linesman_store::Table;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use super::{Caller, Directory, Identities, Permission, Role, after, ldap, may_hand_out, new_secret, rights, tokens};
use crate::Problem;

const USERS: Table<Account> = Table::new("users", 1);
const SESSIONS: Table<Session> = Table::new("sessions", 1);
pub const SHORTEST_PASSWORD: usize = 12;
pub(super) const WRONG_LOGIN: &str = "the name or the password is wrong";
const LONGEST_PASSWORD: usize = 1024;

/// Each hash takes 19 MiB and a core, which logins must not take from cases.
static HASHING: Semaphore = Semaphore::const_new(2);

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewUser {
    pub name: String,
    pub role: Role,
    #[serde(default)]
    pub groups: Vec<String>,
    pub password: String,
}

/// What is absent stays as it is. A new password ends the user's sessions.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UserChange {
    pub role: Option<Role>,
    pub groups: Option<Vec<String>>,
    pub password: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct User {
    pub name: String,
    pub role: Role,
    pub groups: Vec<String>,
    pub created_at: Timestamp,
    pub created_by: String,
}

/// A name and a password, or else a token.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Login {
    pub name: String,
    pub password: String,
    pub token: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Account {
    #[serde(flatten)]
    user: User,
    /// Argon2id, as a PHC string.
    hash: String,
}

#[derive(Serialize, Deserialize)]
struct Session {
    holder: Holder,
    expires_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Holder {
    /// It ends when the user's hash is no longer the one with this digest.
    User {
        key: String,
        hash: Digest,
    },
    Token {
        key: String,
    },
}

impl Identities {
    pub async fn add_user(&self, new: NewUser, by: &Caller) -> Result<User, Problem> {
        let NewUser { name, role, groups, password } = new;
        let user = User { name, role, groups, created_at: Timestamp::now(), created_by: by.name.clone() };
        self.check_user(&user)?;
        may_hand_out(role, by)?;
        let (key, _turn) = (key(&user.name), self.editing.lock().await);
        if self.store.load(USERS, &key)?.is_some() {
            return Err(Problem::conflict(format!(
                "there is a user {} already; `linesman user set` changes it",
                user.name
            )));
        }
        let hash = hash_new(&user.name, password).await?;
        self.record(by, "add a user", format!("Added user {}: {}", user.name, rights(role, &user.groups))).await?;
        self.store.put(USERS, &key, &Account { user: user.clone(), hash }).await?;
        Ok(user)
    }

    pub async fn change_user(&self, name: &str, change: UserChange, by: &Caller) -> Result<User, Problem> {
        let _turn = self.editing.lock().await;
        let Account { mut user, mut hash } = self.account(name)?;
        user.role = change.role.unwrap_or(user.role);
        user.groups = change.groups.unwrap_or(user.groups);
        self.check_user(&user)?;
        may_hand_out(user.role, by)?;
        let mut text = format!("Changed user {}: {}", user.name, rights(user.role, &user.groups));
        if let Some(password) = change.password {
            hash = hash_new(&user.name, password).await?;
            text += ", with a new password";
        }
        self.record(by, "change a user", text).await?;
        self.store.put(USERS, &key(name), &Account { user: user.clone(), hash }).await?;
        Ok(user)
    }

    pub async fn remove_user(&self, name: &str, by: &Caller) -> Result<User, Problem> {
        let _turn = self.editing.lock().await;
        let user = self.account(name)?.user;
        self.store.remove(USERS, &key(name)).await?;
        self.record(by, "remove a user", format!("Removed user {}", user.name)).await?;
        Ok(user)
    }

    pub fn users(&self) -> Result<Vec<User>, Problem> {
        Ok(self.store.scan(USERS, "")?.into_iter().map(|(_, account)| account.user).collect())
    }

    /// Returns the new session's secret. A wrong name and a wrong password give the same answer, in the same time.
    pub(crate) async fn log_in(&self, login: Login, from: &str) -> Result<(String, Caller), Problem> {
        let holder = match login.token {
            Some(secret) => Holder::Token { key: tokens::key(&secret) },
            None => {
                let key = key(&login.name);
                let hash = self.store.load(USERS, &key)?.map(|account| account.hash);
                let is_local = hash.is_some();
                match (matching(hash, login.password.clone()).await?, &self.site.config.sign_in.ldap) {
                    (Some(hash), _) => Holder::User { key, hash: Digest::of(hash) },
                    // A local user's password never goes to the directory, and never waits for it.
                    (None, Some(ldap)) if !is_local => {
                        let person = ldap::log_in(ldap, login.name.trim(), &login.password).await;
                        return self.admit(Directory::Ldap, person, from).await;
                    }
                    (None, _) => return Err(Problem::unauthorized(WRONG_LOGIN)),
                }
            }
        };
        let caller = self.holder(&holder)?;
        if !caller.may(Permission::Read) {
            return Err(Problem::forbidden(format!("the role {} cannot log in", caller.role)));
        }
        for (key, _) in self.store.scan(SESSIONS, "")?.iter().filter(|(_, it)| it.expires_at <= Timestamp::now()) {
            self.store.remove(SESSIONS, key).await?;
        }
        let (secret, expires_at) = (new_secret()?, after(self.site.config.service.session_time)?);
        self.record(&caller, "log in", format!("Logged in from {from}")).await?;
        self.store.put(SESSIONS, &tokens::key(&secret), &Session { holder, expires_at }).await?;
        Ok((secret, caller))
    }

    pub(crate) async fn log_out(&self, secret: &str) -> Result<(), Problem> {
        let key = tokens::key(secret);
        self.directory.end(&key);
        if self.store.has(SESSIONS, &key)? {
            self.store.remove(SESSIONS, &key).await?;
        }
        Ok(())
    }

    pub(super) fn session_holder(&self, secret: &str) -> Result<Caller, Problem> {
        let session = self.store.load(SESSIONS, &tokens::key(secret))?;
        self.holder(&session.filter(|session| session.expires_at > Timestamp::now()).ok_or_else(ended)?.holder)
    }

    fn holder(&self, holder: &Holder) -> Result<Caller, Problem> {
        match holder {
            Holder::Token { key } => self.token_holder(key),
            Holder::User { key, hash } => {
                let account = self.store.load(USERS, key)?.filter(|account| Digest::of(&account.hash) == *hash);
                let User { name, role, groups, .. } = account.ok_or_else(ended)?.user;
                Ok(Caller::new(format!("user:{name}"), role, groups))
            }
        }
    }

    fn account(&self, name: &str) -> Result<Account, Problem> {
        let unknown = || format!("there is no user {:?}; `linesman user list` shows them", shorten(name, 80));
        self.store.load(USERS, &key(name))?.ok_or_else(|| Problem::not_found(unknown()))
    }

    fn check_user(&self, user: &User) -> Result<(), Problem> {
        if !user.role.may(Permission::Read) {
            return Err(Problem::bad_request(format!("the role {} is for tokens, since it cannot read", user.role)));
        }
        self.check(&user.name, user.role, &user.groups)
    }
}

fn key(name: &str) -> String {
    name.trim().to_lowercase()
}

pub(super) fn ended() -> Problem {
    Problem::unauthorized("the session has ended; log in again")
}

async fn hash_new(name: &str, password: String) -> Result<String, Problem> {
    if !(SHORTEST_PASSWORD..=LONGEST_PASSWORD).contains(&password.chars().count()) {
        return Err(Problem::bad_request(format!(
            "a password needs {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters"
        )));
    }
    if password.contains(char::is_control) {
        return Err(Problem::bad_request("a password must be one line, with nothing that cannot be typed in a form"));
    }
    if password.eq_ignore_ascii_case(name) || password.chars().all(|c| password.starts_with(c)) {
        return Err(Problem::bad_request("a password cannot be the user's name, or one character repeated"));
    }
    let hash = with_password(password, |bytes| Argon2::default().hash_password(bytes).map(|hash| hash.to_string()));
    hash.await?.map_err(Problem::internal)
}

/// The hash, if it is this password's.
async fn matching(hash: Option<String>, password: String) -> Result<Option<String>, Problem> {
    with_password(password, move |bytes| match hash.as_deref().map(PasswordHash::new) {
        Some(Ok(parsed)) => hash.clone().filter(|_| Argon2::default().verify_password(bytes, &parsed).is_ok()),
        _ => {
            std::hint::black_box(Argon2::default().hash_password(bytes).is_ok());
            None
        }
    })
    .await
}

/// A terminal and a browser may compose an accent differently, so the password is normalised first.
async fn with_password<T: Send + 'static>(
    password: String,
    work: impl FnOnce(&[u8]) -> T + Send + 'static,
) -> Result<T, Problem> {
    let turn = HASHING.acquire().await.map_err(Problem::internal)?;
    let hashed = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work(ComposingNormalizerBorrowed::new_nfc().normalize(&password).as_bytes())
    });
    Ok(hashed.await?)
}
