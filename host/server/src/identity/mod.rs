//! Who may call: tokens for programs, and users and directories for people. Only digests of secrets are stored.

mod caller;
mod directory;
mod ldap;
mod oidc;
mod signed_token;
mod tokens;
mod users;

use std::sync::Arc;

use jiff::Timestamp;
use linesman_core::Redacted;
pub use linesman_core::role::{Permission, Role};
use linesman_core::text::{did_you_mean, shorten};
use linesman_site::Site;
use linesman_store::{Entry, Header, RecordKind, Store};
use ring::rand::{SecureRandom, SystemRandom};

pub use self::caller::Caller;
pub(crate) use self::directory::DirectorySessions;
pub use self::directory::{Directory, DirectoryStatus};
pub(crate) use self::oidc::{Attempt, CALLBACK};
pub use self::tokens::{IssuedToken, NewToken, Token};
pub use self::users::{Login, NewUser, SHORTEST_PASSWORD, User, UserChange};
use crate::Problem;

pub struct Identities {
    site: Arc<Site>,
    store: Store,
    /// Held from reading a user to writing it.
    editing: tokio::sync::Mutex<()>,
    directory: Arc<DirectorySessions>,
}

/// What a request presents.
#[derive(Clone)]
pub(crate) enum Proof {
    Token(String),
    Session(String),
}

impl Identities {
    pub(crate) fn new(site: Arc<Site>, store: Store, directory: Arc<DirectorySessions>) -> Self {
        Self { site, store, directory, editing: tokio::sync::Mutex::default() }
    }

    /// Reads the store each time, so that a revocation holds at once.
    pub(crate) fn identify(&self, proof: &Proof) -> Result<Caller, Problem> {
        match proof {
            Proof::Token(secret) => self.token_holder(&tokens::key(secret)),
            Proof::Session(secret) => self.directory_holder(secret).unwrap_or_else(|| self.session_holder(secret)),
        }
    }

    fn check(&self, name: &str, role: Role, groups: &[String]) -> Result<(), Problem> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-@+".contains(c);
        if name.len() > 64 || !name.starts_with(|c: char| c.is_ascii_alphanumeric()) || !name.chars().all(is_plain) {
            return Err(Problem::bad_request(format!(
                "{:?} cannot be a name: use up to 64 letters, digits and . _ - @ +, with a letter or digit first",
                shorten(name, 80)
            )));
        }
        if role == Role::Admin && !groups.is_empty() {
            return Err(Problem::bad_request("an admin can make any identity, so it cannot be limited to groups"));
        }
        let known = || self.site.config.groups.iter().map(|group| group.name.as_str());
        match groups.iter().find(|group| known().all(|name| name != *group)) {
            Some(group) => Err(Problem::bad_request(format!(
                "site.toml has no [[groups]] named {:?}{}",
                shorten(group, 80),
                did_you_mean(group, known())
            ))),
            None => Ok(()),
        }
    }

    async fn record(&self, by: &Caller, reason: &str, text: String) -> Result<(), Problem> {
        let header = Header::now(RecordKind::Event, "host", &by.request(reason));
        Ok(self.store.append_one(Entry::of_text(header, Redacted::composed(text + "\n"))).await.map(drop)?)
    }
}

/// A token or a local user would keep the role after the directory had taken it from whoever made them.
fn may_hand_out(role: Role, by: &Caller) -> Result<(), Problem> {
    match by.directory_id.is_some() && matches!(role, Role::Admin | Role::Approver) {
        true => Err(Problem::forbidden(format!(
            "only a local admin can give a token or a local user the role {role}, since the directory cannot take it back"
        ))),
        false => Ok(()),
    }
}

fn new_secret() -> Result<String, Problem> {
    let mut bytes = [0; 32];
    SystemRandom::new().fill(&mut bytes).map_err(|_| Problem::internal("the system gave no random bytes"))?;
    Ok(hex::encode(bytes))
}

fn after(time: std::time::Duration) -> Result<Timestamp, Problem> {
    Timestamp::now().checked_add(time).map_err(|_| Problem::bad_request("that time is too far off"))
}

/// Such as `operator for the groups a, b`.
fn rights(role: Role, groups: &[String]) -> String {
    match groups {
        [] => format!("{role} for the whole site"),
        groups => format!("{role} for the groups {}", groups.join(", ")),
    }
}
