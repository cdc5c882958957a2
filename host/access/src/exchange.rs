//! One command on one device's command line: its turn, its session, its retries and its deadline.

use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use linesman_core::Outcome;
use linesman_site::DoubleName;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::access::{Rules, Target};
use crate::dial::Dial;
use crate::failure::{Failure, Stage};
use crate::gate::{AuthorizedCommand, AuthorizedWrite};
use crate::limits::{Pass, Slot, spend};
use crate::pool::{Open, SETTLE};
use crate::ssh::Endpoint;
use crate::terminal::{Caps, End, Reply};
use crate::transport::{Answer, Transport};
use crate::{Reader, contexts};

/// The pause before each retry of a connection, which jitter moves by up to half either way.
const BACKOFF: [Duration; 2] = [Duration::from_millis(500), Duration::from_millis(1500)];

#[derive(Clone, Copy)]
pub(crate) struct Exchange<'a> {
    pub reader: &'a Reader,
    pub target: &'a Target,
    pub rules: &'a Rules,
    pub deadline: Option<Instant>,
}

#[async_trait]
impl Transport for Exchange<'_> {
    fn name(&self) -> &'static str {
        "ssh"
    }

    async fn answer(
        &self,
        command: &AuthorizedCommand,
        reserve: Duration,
        cancel: CancellationToken,
    ) -> Result<Answer, Failure> {
        let reply = self.run(command, reserve, cancel).await?;
        let redact = |text: &str| self.reader.redact(self.rules, text);
        let unsolicited = reply.unsolicited.iter().map(|line| format!("the device also printed: {}", redact(line)));
        let new_prompt = reply.new_prompt.iter().map(|prompt| format!("the prompt changed to {}", redact(prompt)));
        let notes = unsolicited.chain(new_prompt).collect();
        let cut_short = Failure::of_reply(&reply, &self.reader.shared);
        Ok(Answer { raw: reply.raw, text: reply.text, notes, cut_short, said_at: None })
    }
}

impl Exchange<'_> {
    /// A command that the device may have run is never sent again.
    async fn run(
        &self,
        command: &AuthorizedCommand,
        reserve: Duration,
        cancel: CancellationToken,
    ) -> Result<Reply, Failure> {
        let traffic = self.traffic()?;
        let either = traffic.child_token();
        let relay = async {
            cancel.cancelled().await;
            either.cancel();
            std::future::pending().await
        };
        let attempts = async {
            let (reply, was_reused) = self.attempt(command, reserve, &traffic, &either).await?;
            // An idle session may have died unnoticed, and an alarm may spoil an echo once.
            let worth_repeating =
                matches!(reply.end, End::WrongEcho { .. }) || (was_reused && reply.end == End::Disconnected);
            if reply.entered || !worth_repeating {
                return Ok(reply);
            }
            Ok(self.attempt(command, reserve, &traffic, &either).await?.0)
        };
        tokio::select! {
            biased;
            never = relay => never,
            reply = attempts => reply,
        }
    }

    /// Lends a session to `look`, and sends no command.
    pub async fn inspect<T>(&self, reserve: Duration, look: impl FnOnce(&Open) -> T) -> Result<T, Failure> {
        let (traffic, dialling) = (self.traffic()?, AtomicBool::new(false));
        let (_turn, open, _) = self.bounded(pin!(self.session(&traffic, &dialling)), &traffic, &dialling).await?;
        let seen = look(&open);
        self.park(open, reserve);
        Ok(seen)
    }

    /// The device's turn, and a session under another credential. It is tried once, and must never be parked.
    pub async fn apart(&self, credential: &str) -> Result<(Slot, Open), Failure> {
        let (traffic, dialling) = (self.traffic()?, AtomicBool::new(false));
        let opening = async {
            let turn = self.target.turns.take(self.reader.flow).await;
            Ok((turn, Box::pin(self.open(credential, &traffic, &dialling)).await?))
        };
        self.bounded(pin!(opening), &traffic, &dialling).await
    }

    /// An error means that nothing was typed.
    pub async fn write(&self, open: &mut Open, line: &AuthorizedWrite) -> Result<Reply, Failure> {
        let traffic = open.traffic.clone();
        let passes = self.leave_to_send(&traffic).await?;
        Ok(spend(passes, pin!(open.session.write(line, self.caps(None), &traffic))).await)
    }

    async fn leave_to_send(&self, cancel: &CancellationToken) -> Result<Vec<Pass>, Failure> {
        let leave = async {
            let passes = self.target.limits.command(self.reader.flow).await;
            // The watcher may be a moment behind the switch.
            self.traffic().map(|_| passes)
        };
        self.bounded(pin!(leave), cancel, &AtomicBool::new(false)).await
    }

    async fn attempt(
        &self,
        command: &AuthorizedCommand,
        reserve: Duration,
        traffic: &CancellationToken,
        cancel: &CancellationToken,
    ) -> Result<(Reply, bool), Failure> {
        let dialling = AtomicBool::new(false);
        let (_turn, mut open, was_reused) =
            self.bounded(pin!(self.session(traffic, &dialling)), cancel, &dialling).await?;
        let reply = match self.leave_to_send(cancel).await {
            Ok(passes) => {
                Ok(spend(passes, pin!(open.session.run(command, self.caps(command.timeout()), cancel))).await)
            }
            Err(failure) => Err(failure),
        };
        self.park(open, reserve);
        Ok((reply?, was_reused))
    }

    /// The device's turn, a session, and whether it was open already.
    async fn session(&self, traffic: &CancellationToken, dialling: &AtomicBool) -> Result<(Slot, Open, bool), Failure> {
        let (Reader { shared, flow, failed_logins, .. }, name) = (self.reader, &self.target.device.name);
        let turn = self.target.turns.take(*flow).await;
        if let Some(open) = self.target.pool.reclaim(shared, self.rules.platform.digest()) {
            return Ok((turn, open, true));
        }
        failed_logins.check(name)?;
        let mut pauses = BACKOFF.iter().map(|pause| pause.mul_f64(0.5 + fastrand::f64()));
        loop {
            // Boxed, since a login's state is large and thousands of commands may be waiting here.
            let failure = match Box::pin(self.open(&self.target.settings.credential, traffic, dialling)).await {
                Ok(open) => return Ok((turn, open, false)),
                Err(failure) => failure,
            };
            match pauses.next().filter(|pause| failure.transient && self.time_left() > *pause) {
                Some(pause) => sleep(pause).await,
                None => {
                    failed_logins.remember(name, &failure);
                    return Err(failure);
                }
            }
        }
    }

    async fn open(
        &self,
        credential: &str,
        traffic: &CancellationToken,
        dialling: &AtomicBool,
    ) -> Result<Open, Failure> {
        let (Reader { shared, flow, .. }, Target { device, settings, limits, .. }) = (self.reader, self.target);
        let login = self.rules.gate.login();
        let endpoint = Endpoint { keepalive: login.rules().keepalive, ..shared.endpoint_of_device(self.target)? };
        let names = (&*device.name, format!("linesman device trust {}", device.name));
        let dial = Dial::prepare(shared, names, endpoint, credential, limits, *flow).await?;
        let room = limits.connection(*flow).await;
        let jump = self.reader.through(settings.jump.as_deref()).await?;
        let via = jump.as_ref().map(|hop| &hop.connection);
        match dial.device(login, via, &|| dialling.store(true, Ordering::Relaxed)).await {
            Ok(session) => {
                let (plugin, traffic) = (self.rules.platform.digest(), traffic.clone());
                let open = Open { session, plugin, opened_at: Instant::now(), traffic, leave: None, _jump: jump, room };
                self.enter_context(open).await
            }
            Err(mut failure) => {
                if failure.landed_in_shell
                    && let Some(DoubleName { alias, .. }) = self.reader.catalog.spellings().double_for(&device.platform)
                {
                    failure.detail += &format!(": write `{alias}` there, which reaches both");
                }
                let dialled = dialling.load(Ordering::Relaxed);
                if dialled {
                    sleep(SETTLE).await;
                }
                Err(Failure { dialled, ..failure })
            }
        }
    }

    async fn enter_context(&self, mut open: Open) -> Result<Open, Failure> {
        let Some(name) = &self.target.device.context else { return Ok(open) };
        let timeout = self.target.settings.limits.time_for_command(None);
        match contexts::enter(&mut open.session, self.rules.gate.login(), name, timeout).await {
            Ok(steps) => Ok(Open { leave: Some((steps, self.reader.shared.stop.clone())), ..open }),
            Err(why) => {
                open.close().await;
                Err(Failure { stage: Stage::Prompt, dialled: true, ..Failure::new(Outcome::Unreachable, why) })
            }
        }
    }

    /// Ends a wait at the deadline, or when it is cancelled. A future that was passed by value would be held twice.
    async fn bounded<T>(
        &self,
        wait: Pin<&mut impl Future<Output = Result<T, Failure>>>,
        cancel: &CancellationToken,
        dialling: &AtomicBool,
    ) -> Result<T, Failure> {
        let deadline = async {
            match self.deadline {
                Some(deadline) => sleep_until(deadline).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            () = cancel.cancelled() => Err(Failure::cancelled(&self.reader.shared)),
            () = deadline => Err(match dialling.load(Ordering::Relaxed) {
                true => Failure::new(Outcome::Timeout, "the time for this check ran out while logging in"),
                false => Failure::new(Outcome::RateLimited, "the site's limits gave it no turn before its time ran out"),
            }),
            result = wait => result,
        }
    }

    fn park(&self, open: Open, reserve: Duration) {
        let Reader { shared, flow, .. } = self.reader;
        self.target.pool.park(shared, open, *flow, reserve, self.target.settings.limits.keep_open);
    }

    fn traffic(&self) -> Result<CancellationToken, Failure> {
        self.reader.shared.traffic().map_err(|why| Failure::new(Outcome::Refused, why))
    }

    fn caps(&self, asked_for: Option<Duration>) -> Caps {
        let limits = &self.target.settings.limits;
        let total = limits.time_for_command(asked_for).min(self.time_left());
        Caps { bytes: limits.max_reply_size, idle: limits.idle_timeout.unwrap_or(total), total }
    }

    fn time_left(&self) -> Duration {
        self.deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()))
    }
}
