//! Logging in to one host, under the limits on logins and its credential's breaker.

use std::pin::pin;
use std::time::Duration;

use linesman_core::Outcome;
use tokio::time::timeout;

use crate::access::{Shared, Target};
use crate::breaker::{Attempt, Offer};
use crate::credentials::Account;
use crate::failure::{Failure, Stage};
use crate::gate::AuthorizedLogin;
use crate::limits::{Applying, Flow, Pass, Slot, spend};
use crate::ssh::{Connection, Endpoint, Handshake, OpenError, Session};
use crate::terminal::{LoginError, Secret};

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
    pub fn endpoint_of_device(&self, Target { device, settings, .. }: &Target) -> Result<Endpoint, Failure> {
        if device.capture().is_some() {
            return Err(Failure::new(Outcome::Refused, "this device is a capture, which is never dialled"));
        }
        Ok(Endpoint {
            old_algorithms: settings.old_algorithms,
            connect_timeout: settings.limits.connect_timeout,
            login_timeout: settings.limits.login_timeout,
            ..self.endpoint(&device.host, device.port)?
        })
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
        let turn = self.turn().await?;
        dialling();
        let mut opening = pin!(Handshake::open(&self.endpoint, via));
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
        match spend(passes, pin!(handshake.authenticate(login, platform))).await {
            Ok(connection) => Ok((connection, turn, offer)),
            Err(error) => Err(self.failed(&error, Stage::Login).await),
        }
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

async fn note_accepted(offer: &Offer<'_>, enable_too: bool) {
    if let Err(error) = offer.accepted(enable_too).await {
        tracing::error!(%error, "the credential's standing was not saved");
    }
}
