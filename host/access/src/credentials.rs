//! The site's credentials with their secrets read, each beside its breaker.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use linesman_core::text::did_you_mean;
use linesman_core::{Device, Digest};
use linesman_site::config::Credential;
use linesman_site::{SecretSource, Site};
use linesman_store::{Store, StoreError};
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::breaker::{self, Breaker, Standing};
use crate::lock::locked;
use crate::own_secrets;
use crate::ssh::{Agent, Key, Login};

/// A secret's command is not run for every login, and a corrected secret is still picked up soon.
const FRESH: Duration = Duration::from_secs(30);

pub struct Credentials {
    site: Arc<Site>,
    store: Store,
    entries: HashMap<String, tokio::sync::Mutex<Entry>>,
    known_secrets: Mutex<Vec<SecretString>>,
}

#[derive(Default)]
struct Entry {
    latest: Option<(Instant, Result<Account, String>)>,
    /// Outlives a failed read, so that there are never two for one secret.
    breaker: Option<Arc<Breaker>>,
}

#[derive(Clone)]
pub(crate) struct Account {
    pub login: Login,
    pub breaker: Arc<Breaker>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CredentialStatus {
    pub name: String,
    pub username: String,
    #[serde(flatten)]
    pub standing: Standing,
    /// Why its secrets cannot be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

impl Credentials {
    pub(crate) fn new(site: Arc<Site>, store: Store) -> Self {
        let entries = site.config.credentials.keys().map(|name| (name.clone(), Default::default())).collect();
        Self { site, store, entries, known_secrets: Mutex::default() }
    }

    pub async fn statuses(&self) -> Vec<CredentialStatus> {
        let mut statuses = Vec::new();
        for (name, credential) in &self.site.config.credentials {
            let account = self.account(name).await;
            let standing = account.as_ref().map(|account| account.breaker.standing()).unwrap_or_default();
            let (name, username) = (name.clone(), credential.username.clone());
            statuses.push(CredentialStatus { name, username, standing, problem: account.err() });
        }
        statuses
    }

    /// The outer error is the store's, the inner one the caller's.
    pub async fn reset(&self, name: &str) -> Result<Result<(), String>, StoreError> {
        let Some(entry) = self.entries.get(name) else {
            let hint = did_you_mean(name, self.entries.keys().map(String::as_str));
            return Ok(Err(format!("site.toml has no credential {name:?}{hint}")));
        };
        let mut entry = entry.lock().await;
        entry.latest = None;
        match &entry.breaker {
            Some(breaker) => breaker.reset().await.map(Ok),
            None => breaker::forget(&self.store, name).await.map(Ok),
        }
    }

    /// Fails if no device has a credential that can be read: that is a mistake in the set-up, not a result.
    pub async fn require_any(&self, devices: &[&Device]) -> Result<(), String> {
        if devices.iter().any(|device| device.capture().is_some()) {
            return Ok(());
        }
        let names: BTreeSet<_> = devices.iter().flat_map(|device| self.site.credentials_of(device)).collect();
        let mut first_problem = None;
        for name in names {
            match self.account(&name).await {
                Ok(_) => return Ok(()),
                Err(problem) => first_problem = first_problem.or(Some(problem)),
            }
        }
        first_problem.map_or(Ok(()), Err)
    }

    /// Hides the passwords that have been read so far, should a device or a person repeat one.
    pub fn hide(&self, text: String) -> String {
        locked(&self.known_secrets).iter().map(ExposeSecret::expose_secret).fold(text, own_secrets::hide)
    }

    pub(crate) async fn account(&self, name: &str) -> Result<Account, String> {
        let credential = self.site.credential(name).map_err(|error| error.to_string())?.clone();
        let mut entry = self.entries[name].lock().await;
        if let Some((_, account)) = entry.latest.as_ref().filter(|(read_at, _)| read_at.elapsed() < FRESH) {
            return account.clone();
        }
        let read = tokio::task::spawn_blocking(move || read(&credential)).await.map_err(|error| error.to_string())?;
        let account = read.and_then(|(login, secrets)| {
            let secrets = self.store.fingerprint(&secrets);
            let breaker = match entry.breaker.clone().filter(|breaker| breaker.guards(secrets)) {
                Some(breaker) => breaker,
                None => Arc::new(Breaker::load(&self.store, name, secrets).map_err(|error| error.to_string())?),
            };
            entry.breaker = Some(breaker.clone());
            self.learn(&login);
            Ok(Account { login, breaker })
        });
        let account = account.map_err(|why| format!("credential {name:?}: {why}"));
        entry.latest = Some((Instant::now(), account.clone()));
        account
    }

    fn learn(&self, login: &Login) {
        login.password.iter().chain(&login.enable).for_each(|secret| self.remember(secret));
    }

    /// Adds a secret to those that [`Self::hide`] hides.
    pub fn remember(&self, secret: &SecretString) {
        let (mut known, text) = (locked(&self.known_secrets), secret.expose_secret());
        if !text.is_empty() && !known.iter().any(|other| other.expose_secret() == text) {
            known.push(secret.clone());
        }
    }
}

/// The login, and a digest of all that went into it.
fn read(credential: &Credential) -> Result<(Login, Digest), String> {
    let line = |source: &Option<SecretSource>| {
        source.as_ref().map(SecretSource::read_line).transpose().map_err(|error| error.to_string())
    };
    let (password, enable) = (line(&credential.password)?, line(&credential.enable)?);
    let key_text = credential.key.as_ref().map(SecretSource::read).transpose().map_err(|error| error.to_string())?;
    let passphrase = line(&credential.passphrase)?;
    let certificate = credential.certificate.as_ref().map(|path| {
        linesman_site::text::read(path)
            .map_err(|error| format!("the certificate {} cannot be read: {error}", path.display()))
    });
    let certificate = certificate.transpose()?;

    let secrets = [&password, &enable, &key_text].map(|secret| secret.as_ref().map_or("", ExposeSecret::expose_secret));
    let parts = secrets.into_iter().chain([&*credential.username, certificate.as_deref().unwrap_or_default()]);
    let digest = Digest::of(parts.flat_map(|part| Digest::of(part).0).collect::<Vec<_>>());

    let key = key_text.map(|text| Key::parse(&text, passphrase.as_ref(), certificate.as_deref()));
    let agent = credential.agent.then(|| Agent::from_environment(certificate.as_deref()));
    let (key, agent) =
        (key.transpose().map_err(|error| error.to_string())?, agent.transpose().map_err(|error| error.to_string())?);
    Ok((Login { username: credential.username.clone(), password, key, agent, enable }, digest))
}
