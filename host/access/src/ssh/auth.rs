//! SSH authentication, by the methods that the device lists. The password is sent once at most.

use std::sync::LazyLock;

use linesman_core::description::terminal::LoginFailureReason;
use regex::bytes::Regex;
use russh::client::{AuthResult, KeyboardInteractiveAuthResponse as Challenge};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{Algorithm, HashAlg, PrivateKeyWithHashAlg};
use russh::{MethodKind, MethodSet};
use secrecy::{ExposeSecret, SecretString};

use super::{Agent, Connection, IdentityError, Key, Login, OpenError};
use crate::terminal::{Dialect, LoginError, Secret};

/// Servers hang up after about six failures, and may count each against the account.
const MOST_AGENT_KEYS: usize = 4;
const MOST_ROUNDS: usize = 8;

static ASKS_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| words("passw|pass ?phrase|secret|kennwort|mot de passe|contrase"));
static ASKS_SECOND_FACTOR: LazyLock<Regex> = LazyLock::new(|| words(r"one.time|\botp\b|\btoken\b|verification"));
static ASKS_USERNAME: LazyLock<Regex> = LazyLock::new(|| words(r"^\s*(user ?(name|id)?|login)\s*:"));

fn words(pattern: &str) -> Regex {
    Regex::new(&format!("(?i-u){pattern}")).expect("a test compiles these constants")
}

pub(super) async fn authenticate(
    connection: &mut Connection,
    username: &str,
    login: &Login,
    dialect: Option<&Dialect>,
) -> Result<(), OpenError> {
    let mut attempt = Attempt {
        connection,
        username,
        dialect,
        methods: MethodSet::empty(),
        key_refused: false,
        password_sent: false,
    };
    let asked = attempt.connection.handle.authenticate_none(username).await;
    if attempt.accepted(asked)? {
        return Ok(());
    }
    attempt.connection.checked_credential = true;
    if let Some(key) = &login.key
        && attempt.try_key(key).await?
    {
        return Ok(());
    }
    let mut agent_error = None;
    if let Some(agent) = &login.agent {
        match attempt.try_agent(agent).await {
            Ok(true) => return Ok(()),
            Ok(false) => {}
            Err(error @ OpenError::Identity(_)) => agent_error = Some(error),
            Err(error) => return Err(error),
        }
    }
    if let Some(password) = &login.password
        && attempt.try_password(password, &login.username).await?
    {
        return Ok(());
    }
    if attempt.password_sent || attempt.key_refused {
        return Err(LoginError::Refused(Secret::Ssh).into());
    }
    let offered: Vec<String> = attempt.methods.iter().map(String::from).collect();
    let offered = if offered.is_empty() { "unknown login methods".into() } else { offered.join(" or ") };
    Err(agent_error.unwrap_or(OpenError::NoUsableMethod { offered }))
}

struct Attempt<'a> {
    connection: &'a mut Connection,
    username: &'a str,
    dialect: Option<&'a Dialect>,
    /// What the device last said it would take.
    methods: MethodSet,
    key_refused: bool,
    password_sent: bool,
}

impl Attempt<'_> {
    fn accepted(&mut self, result: Result<AuthResult, russh::Error>) -> Result<bool, OpenError> {
        match result {
            Ok(AuthResult::Success) => Ok(true),
            // The library reports a lost connection as a failure with no methods.
            Ok(AuthResult::Failure { remaining_methods, partial_success })
                if !remaining_methods.is_empty() || !self.connection.is_closed() =>
            {
                self.methods = remaining_methods;
                if partial_success {
                    // Right so far, but the device wants more.
                    self.key_refused = false;
                    if self.password_sent {
                        return Err(OpenError::NoUsableMethod { offered: "a password with a second factor".into() });
                    }
                }
                Ok(false)
            }
            _ => Err(self.interrupted()),
        }
    }

    fn interrupted(&self) -> OpenError {
        let mail = self.connection.inbox.mail();
        match Dialect::common_login_failure(&mail.notice) {
            _ if mail.garbled && !self.password_sent => {
                OpenError::Handshake("the device's login banner is not UTF-8; reword it in plain ASCII".into())
            }
            _ if mail.refused && (self.password_sent || self.key_refused) => LoginError::Refused(Secret::Ssh).into(),
            Some(LoginFailureReason::PasswordExpired) if self.password_sent => LoginError::PasswordExpired.into(),
            Some(LoginFailureReason::NoFreeSession) if !self.password_sent => {
                LoginError::NoFreeSession { said: mail.notice.clone() }.into()
            }
            _ => OpenError::AuthInterrupted { password_sent: self.password_sent },
        }
    }

    fn takes(&self, method: MethodKind) -> bool {
        self.methods.contains(&method)
    }

    /// A device that does not say which hashes it takes for RSA knows only SHA-1.
    async fn hash_for(&self, algorithm: Algorithm) -> Option<HashAlg> {
        if algorithm.is_rsa() { self.connection.handle.best_supported_rsa_hash().await.ok()?? } else { None }
    }

    async fn try_key(&mut self, key: &Key) -> Result<bool, OpenError> {
        for certificate in key.certificate.iter().map(Some).chain([None]) {
            if !self.takes(MethodKind::PublicKey) {
                break;
            }
            let private = PrivateKeyWithHashAlg::new(key.private.clone(), self.hash_for(key.private.algorithm()).await);
            let handle = &mut self.connection.handle;
            let result = match certificate {
                Some(certificate) => {
                    handle.authenticate_openssh_cert(self.username, private, (**certificate).clone()).await
                }
                None => handle.authenticate_publickey(self.username, private).await,
            };
            self.key_refused = true;
            if self.accepted(result)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn try_agent(&mut self, agent: &Agent) -> Result<bool, OpenError> {
        let failed = |error: &dyn std::fmt::Display| IdentityError::Agent(error.to_string());
        let mut client = AgentClient::connect_uds(&agent.socket).await.map_err(|error| failed(&error))?;
        let mut identities = client.request_identities().await.map_err(|error| failed(&error))?;
        if identities.is_empty() {
            return Err(failed(&"it holds no keys").into());
        }
        identities.sort_by_key(|identity| matches!(identity, AgentIdentity::PublicKey { .. }));
        let certified = agent.certificate.iter().map(|certificate| AgentIdentity::from((**certificate).clone()));
        let identities: Vec<_> = certified.chain(identities).take(MOST_AGENT_KEYS).collect();
        for identity in identities {
            if !self.takes(MethodKind::PublicKey) {
                break;
            }
            let hash = self.hash_for(identity.public_key().algorithm()).await;
            let handle = &mut self.connection.handle;
            let result = match identity {
                AgentIdentity::PublicKey { key, .. } => {
                    handle.authenticate_publickey_with(self.username, key, hash, &mut client).await
                }
                AgentIdentity::Certificate { certificate, .. } => {
                    let mut signer =
                        ByPlainKey { client: &mut client, plain: agent.certificate.as_deref() == Some(&certificate) };
                    handle.authenticate_certificate_with(self.username, certificate, hash, &mut signer).await
                }
            };
            let result = match result {
                Ok(result) => Ok(result),
                Err(_) if self.connection.is_closed() => Err(russh::Error::Disconnect),
                Err(error) => return Err(failed(&error).into()),
            };
            self.key_refused = true;
            if self.accepted(result)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn try_password(&mut self, password: &SecretString, name: &str) -> Result<bool, OpenError> {
        // A device that wants consent refuses a plain password, since it could not ask.
        let may_want_consent = self.dialect.is_some_and(|dialect| !dialect.rules().ssh_consents.is_empty());
        if self.takes(MethodKind::Password) && !(may_want_consent && self.takes(MethodKind::KeyboardInteractive)) {
            self.password_sent = true;
            let result = self.connection.handle.authenticate_password(self.username, password.expose_secret()).await;
            return self.accepted(result);
        }
        if !self.takes(MethodKind::KeyboardInteractive) {
            return Ok(false);
        }
        let mut round = self.connection.handle.authenticate_keyboard_interactive_start(self.username, None).await;
        for _ in 0..MOST_ROUNDS {
            let questions = match round.map_err(|_| self.interrupted())? {
                Challenge::Success => return Ok(true),
                Challenge::Failure { remaining_methods, partial_success } => {
                    return self.accepted(Ok(AuthResult::Failure { remaining_methods, partial_success }));
                }
                Challenge::InfoRequest { prompts, .. } => prompts,
            };
            let answers = questions.iter().map(|question| self.answer(&question.prompt, password, name));
            let answers = answers.collect::<Result<_, _>>()?;
            round = self.connection.handle.authenticate_keyboard_interactive_respond(answers).await;
        }
        Err(OpenError::AuthInterrupted { password_sent: self.password_sent })
    }

    fn answer(&mut self, question: &str, password: &SecretString, name: &str) -> Result<String, OpenError> {
        // A banner may come first, in the same text.
        let question = question.trim().lines().next_back().unwrap_or_default();
        let asks = |pattern: &Regex| pattern.is_match(question.as_bytes());
        if Dialect::asks_new_password(question) && (self.password_sent || question.to_lowercase().contains("new")) {
            Err(LoginError::PasswordExpired.into())
        } else if asks(&ASKS_PASSWORD) && !asks(&ASKS_SECOND_FACTOR) {
            if std::mem::replace(&mut self.password_sent, true) {
                return Err(LoginError::Refused(Secret::Ssh).into());
            }
            Ok(password.expose_secret().into())
        } else if self.dialect.is_some_and(|dialect| dialect.asks_consent(question)) {
            Ok("yes".into())
        } else if asks(&ASKS_USERNAME) {
            Ok(name.into())
        } else {
            Err(LoginError::Question { asked: question.replace(password.expose_secret(), "<hidden>") }.into())
        }
    }
}

/// An agent knows a key by its certificate only if it was given that too. For one from a file, it is asked by the key.
struct ByPlainKey<'a> {
    client: &'a mut AgentClient<tokio::net::UnixStream>,
    plain: bool,
}

impl russh::Signer for ByPlainKey<'_> {
    type Error = russh::AgentAuthError;

    async fn auth_sign(
        &mut self,
        key: &AgentIdentity,
        hash: Option<HashAlg>,
        data: Vec<u8>,
    ) -> Result<Vec<u8>, Self::Error> {
        let key = if self.plain { key.public_key().into_owned().into() } else { key.clone() };
        self.client.auth_sign(&key, hash, data).await
    }
}
