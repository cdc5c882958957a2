//! Logging in to one host, under the limits on logins and its credential's breaker.

use std::pin::pin;
use std::time::Duration;

use linesman_core::{Outcome, Way};
use secrecy::ExposeSecret;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use crate::breaker::{Attempt, Offer};
use crate::carrier::Carrier;
use crate::credentials::Account;
use crate::failure::{Failure, Stage};
use crate::gate::AuthorizedLogin;
use crate::limits::{Applying, Flow, Pass, Slot, spend};
use crate::session::Session;
use crate::shared::{Shared, Target};
use crate::ssh::{Connection, Endpoint, Handshake, OpenError};
use crate::terminal::{Line, LoginError, Secret};

/// A host that is this slow to answer gives up its turn, so that dead ones do not hold up the living.
const SLOW_HANDSHAKE: Duration = Duration::from_secs(1);

/// A device that has taken the password says within this time that it has expired, or is only slow to show a prompt.
const NEWS_OF_EXPIRY: Duration = Duration::from_secs(5);

/// A host that may be dialled: its key is pinned, and its credential is readable and not blocked.
pub(crate) struct Dial<'a> {
    name: &'a str,
    endpoint: Endpoint,
    account: Account,
    limits: &'a Applying,
    flow: Flow,
    trust: String,
    most_unanswered: usize,
}

/// Held until the host has answered the credential.
struct Turn {
    attempt: Attempt,
    at_once: Slot,
}

impl Shared {
    /// What is dialled for a way, and the jump host that reaches it.
    pub fn endpoint_of_way(&self, target: &Target, way: &Way) -> Result<(Endpoint, Option<String>), Failure> {
        let Target { device, settings, .. } = target;
        if device.capture().is_some() {
            return Err(Failure::new(Outcome::Refused, "this device is a capture, which is never dialled"));
        }
        let (host, port, old_algorithms, jump) = match way {
            Way::Ssh { host, port } | Way::Telnet { host, port } => {
                (host, *port, settings.old_algorithms, &settings.jump)
            }
            Way::Console { server, line, .. } => {
                let server = &self.site.config.consoles[server];
                (&server.host, server.port_of(line).unwrap_or_default(), server.old_algorithms, &server.jump)
            }
        };
        let (connect_timeout, login_timeout) = (settings.limits.connect_timeout, settings.limits.login_timeout);
        Ok((Endpoint { old_algorithms, connect_timeout, login_timeout, ..self.endpoint(host, port)? }, jump.clone()))
    }

    /// With the site's timeouts.
    pub fn endpoint(&self, host: &str, port: u16) -> Result<Endpoint, Failure> {
        let pins = self.pins.keys_for(host, port).map_err(|why| Failure::new(Outcome::HostKeyMismatch, why))?;
        let limits = &self.site.config.limits;
        let (connect_timeout, login_timeout) = (limits.connect_timeout, limits.login_timeout);
        Ok(Endpoint { connect_timeout, login_timeout, ..Endpoint::new(host, port, pins) })
    }
}

impl<'a> Dial<'a> {
    /// `trust` is the command that pins this host's key.
    pub async fn prepare(
        shared: &Shared,
        (name, trust): (&'a str, String),
        endpoint: Endpoint,
        credential: &str,
        limits: &'a Applying,
        flow: Flow,
    ) -> Result<Self, Failure> {
        let unusable = |why| Failure::new(Outcome::AuthFailed, why);
        let account = shared.credentials.account(credential).await.map_err(unusable)?;
        account.breaker.allows(name).map_err(unusable)?;
        let most_unanswered = shared.site.config.limits.passwords_at_once();
        Ok(Self { name, endpoint, account, limits, flow, trust, most_unanswered })
    }

    #[must_use]
    pub fn with_username_suffix(mut self, suffix: &str) -> Self {
        self.account.login.username += suffix;
        self
    }

    pub fn password(&self) -> Option<&str> {
        self.account.login.password.as_ref().map(ExposeSecret::expose_secret)
    }

    /// Logs in where the terminal itself asks for the name and the password: by Telnet, or on a serial line.
    pub async fn terminal(
        &self,
        opening: impl Future<Output = Result<Carrier, OpenError>>,
        (line, host_names): (Line, Vec<String>),
        platform: &AuthorizedLogin,
        tasks: &TaskTracker,
        dialling: &(dyn Fn() + Sync),
    ) -> Result<Session, Failure> {
        let login = &self.account.login;
        let secrets = login.password.iter().chain(&login.enable).map(ExposeSecret::expose_secret);
        let unfit = match line {
            _ if login.password.is_none() => Some("has no password, which a terminal asks for"),
            Line::Serial if secrets.chain([&*login.username]).any(|typed| typed.starts_with('~')) => {
                Some("has a name or a secret that starts with ~, which a console server may take for a break")
            }
            _ => None,
        };
        if let Some(why) = unfit {
            return Err(Failure::new(Outcome::AuthFailed, format!("the credential for {} {why}", self.name)));
        }
        let (carrier, _turn, passes, offer) = self.reach(opening, dialling).await?;
        let mut unfinished = Unfinished(None, tasks);
        let session = unfinished.0.insert(Session::on(carrier, line, platform));
        let ended = spend(passes, pin!(session.log_in(login, host_names, self.endpoint.login_timeout))).await;
        let session = unfinished.0.take().expect("it was put there above");
        match ended {
            Ok(()) if session.landing().took_password => {
                note_accepted(&offer, session.landing().took_enable_secret).await
            }
            Ok(()) => {}
            Err(error) => {
                let failure = self.failed(&error, Stage::Prompt).await;
                // A task, so that it logs out even if the caller stops waiting.
                let _ = tasks.spawn(session.close()).await;
                return Err(failure);
            }
        }
        Ok(session)
    }

    /// Logs in to a host that leads to devices, and is not one.
    pub async fn jump_host(&self, via: Option<&Connection>) -> Result<Connection, Failure> {
        let (connection, _turn, offer) = self.log_in(None, via, &|| {}).await?;
        note_accepted(&offer, false).await;
        Ok(connection)
    }

    /// `dialling` is called when the wait for the limits is over.
    pub async fn device(
        &self,
        platform: &AuthorizedLogin,
        via: Option<&Connection>,
        dialling: &(dyn Fn() + Sync),
    ) -> Result<Session, Failure> {
        let (connection, Turn { attempt, at_once }, mut offer) = self.log_in(Some(platform), via, dialling).await?;
        let checked = connection.checked_credential();
        let may_be_asked_again = !checked || self.account.login.enable.is_some();
        let _at_once = may_be_asked_again.then_some(at_once);
        let mut starting = pin!(Session::start(connection, platform, &self.account.login));
        let started = match timeout(NEWS_OF_EXPIRY, &mut starting).await {
            Ok(started) => started,
            Err(_) if may_be_asked_again => starting.await,
            Err(_) => {
                note_accepted(&offer, false).await;
                offer.release();
                drop(attempt);
                starting.await
            }
        };
        match started {
            // A device that lets anyone in proves nothing about the password.
            Ok(session) if checked || session.landing().took_password => {
                note_accepted(&offer, session.landing().took_enable_secret).await;
                Ok(session)
            }
            Ok(session) => Ok(session),
            Err(error) => Err(self.failed(&error, Stage::Prompt).await),
        }
    }

    async fn log_in(
        &self,
        platform: Option<&AuthorizedLogin>,
        via: Option<&Connection>,
        dialling: &(dyn Fn() + Sync),
    ) -> Result<(Connection, Turn, Offer<'_>), Failure> {
        let (handshake, turn, passes, offer) = self.reach(Handshake::open(&self.endpoint, via), dialling).await?;
        match spend(passes, pin!(handshake.authenticate(&self.account.login, platform))).await {
            Ok(connection) => Ok((connection, turn, offer)),
            Err(error) => Err(self.failed(&error, Stage::Login).await),
        }
    }

    /// Connects, and returns once the credential may be offered.
    async fn reach<T>(
        &self,
        opening: impl Future<Output = Result<T, OpenError>>,
        dialling: &(dyn Fn() + Sync),
    ) -> Result<(T, Turn, Vec<Pass>, Offer<'_>), Failure> {
        let turn = self.turn().await?;
        dialling();
        let mut opening = pin!(opening);
        let (handshake, turn) = match timeout(SLOW_HANDSHAKE, &mut opening).await {
            Ok(handshake) => (handshake, Some(turn)),
            Err(_) => {
                drop(turn);
                (opening.await, None)
            }
        };
        let handshake = match handshake {
            Ok(handshake) => handshake,
            Err(error) => return Err(self.failed(&error, Stage::Reach).await),
        };
        let (turn, passes) = match turn {
            Some(turn) => turn,
            None => self.turn().await?,
        };
        let login = &self.account.login;
        let offer = self
            .account
            .breaker
            .offer(self.name, login.password.as_ref().or(login.enable.as_ref()).map(|_| self.most_unanswered))
            .await;
        let offer = offer.map_err(|why| Failure::new(Outcome::AuthFailed, why))?;
        Ok((handshake, turn, passes, offer))
    }

    /// The breaker comes last, so that a refusal also stops those who were waiting for the limits.
    async fn turn(&self) -> Result<(Turn, Vec<Pass>), Failure> {
        let (at_once, mut passes) = self.limits.login(self.flow).await;
        let attempt = self.account.breaker.attempt(self.name).await;
        let attempt = attempt.map_err(|why| Failure::new(Outcome::AuthFailed, why))?;
        passes.iter_mut().for_each(Pass::mark_used);
        Ok((Turn { attempt, at_once }, passes))
    }

    async fn failed(&self, error: &OpenError, stage: Stage) -> Failure {
        if let OpenError::HostKeyMismatch { presented } = error
            && self.endpoint.pins.is_empty()
        {
            let (key, trust) = (presented.fingerprint(), &self.trust);
            let detail = format!("its host key, {key}, is not pinned yet, so no credential was offered; run `{trust}`");
            return Failure::new(Outcome::HostKeyMismatch, detail);
        }
        // Some devices answer a wrong password by hanging up, and an expired one has few logins left.
        let counts_against_the_account = error.refused().is_some()
            || matches!(error, OpenError::AuthInterrupted { password_sent: true })
            || matches!(error, OpenError::Login(LoginError::PasswordExpired));
        if !counts_against_the_account {
            return Failure::of_opening(error, stage, &self.trust);
        }
        let breaker = &self.account.breaker;
        if let Err(error) =
            breaker.refused(self.name, stage == Stage::Prompt && error.refused() != Some(Secret::Terminal)).await
        {
            tracing::error!(%error, "the credential's standing was not saved");
        }
        Failure::new(Outcome::AuthFailed, format!("{error}; it will not be tried there again: {}", breaker.remedy()))
    }
}

/// A login that is cut short may have got in, and a serial line would stay logged in.
struct Unfinished<'a>(Option<Session>, &'a TaskTracker);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        self.0.take().map(|session| self.1.spawn(session.close()));
    }
}

async fn note_accepted(offer: &Offer<'_>, enable_too: bool) {
    if let Err(error) = offer.accepted(enable_too).await {
        tracing::error!(%error, "the credential's standing was not saved");
    }
}
