//! One command on one device's command line: its turn, its session, its retries and its deadline.

use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use linesman_core::{Outcome, Way};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::Reader;
use crate::failure::Failure;
use crate::gate::{AuthorizedCommand, AuthorizedWrite};
use crate::limits::{Pass, Slot, spend};
use crate::pool::Open;
use crate::shared::{Rules, Target};
use crate::terminal::{Caps, End, Reply};
use crate::transport::{Answer, Transport};

/// On a serial line, a reply is cut at what the line carries in this many seconds.
const SERIAL_SECONDS: usize = 120;

#[derive(Clone, Copy)]
pub(crate) struct Exchange<'a> {
    pub reader: &'a Reader,
    pub target: &'a Target,
    pub rules: &'a Rules,
    /// Those of the target's that may be tried. Never empty.
    pub ways: &'a [Way],
    pub deadline: Option<Instant>,
}

#[async_trait]
impl Transport for Exchange<'_> {
    fn name(&self) -> &'static str {
        self.ways[0].source()
    }

    async fn answer(
        &self,
        command: &AuthorizedCommand,
        reserve: Duration,
        cancel: CancellationToken,
    ) -> Result<Answer, Failure> {
        let Ran { reply, way, passed_over, .. } = self.run(command, reserve, cancel).await?;
        let redact = |text: &str| self.reader.redact(self.rules, text);
        let unsolicited = reply.unsolicited.iter().map(|line| format!("the device also printed: {}", redact(line)));
        let new_prompt = reply.new_prompt.iter().map(|prompt| format!("the prompt changed to {}", redact(prompt)));
        let notes = unsolicited.chain(new_prompt).collect();
        let cut_short = Failure::of_reply(&reply, &self.reader.shared);
        Ok(Answer { raw: reply.raw, text: reply.text, notes, cut_short, said_at: None, way: Some(way), passed_over })
    }
}

/// A reply, and the session that it came by.
struct Ran {
    reply: Reply,
    way: Way,
    passed_over: Vec<String>,
    was_reused: bool,
}

impl Exchange<'_> {
    /// A command that the device may have run is never sent again.
    async fn run(
        &self,
        command: &AuthorizedCommand,
        reserve: Duration,
        cancel: CancellationToken,
    ) -> Result<Ran, Failure> {
        let traffic = self.traffic()?;
        let either = traffic.child_token();
        let relay = async {
            cancel.cancelled().await;
            either.cancel();
            std::future::pending().await
        };
        let attempts = async {
            let ran = self.attempt(command, reserve, &traffic, &either).await?;
            let Ran { reply, was_reused, .. } = &ran;
            // An idle session may have died unnoticed, and an alarm may spoil an echo once.
            let worth_repeating =
                matches!(reply.end, End::WrongEcho { .. }) || (*was_reused && reply.end == End::Disconnected);
            if reply.entered || !worth_repeating {
                return Ok(ran);
            }
            self.attempt(command, reserve, &traffic, &either).await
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
        // A later way is for when the first fails, so its session must not wait for the next command.
        if open.way == self.target.ways[0] {
            self.park(open, reserve)
        } else {
            open.close().await
        }
        Ok(seen)
    }

    /// The device's turn, and a session under another credential. It is tried once, and must never be parked.
    pub async fn apart(&self, credential: &str) -> Result<(Slot, Open), Failure> {
        let (traffic, dialling, way) = (self.traffic()?, AtomicBool::new(false), &self.ways[0]);
        if !way.is_ssh() {
            return Err(Failure::new(
                Outcome::Refused,
                format!("changes are sent only by SSH, and its first way is {way}"),
            ));
        }
        let opening = async {
            let turn = self.target.turns.take(self.reader.flow).await;
            Ok((turn, Box::pin(self.open(way, credential, &traffic, &dialling)).await?))
        };
        self.bounded(pin!(opening), &traffic, &dialling).await
    }

    /// An error means that nothing was typed.
    pub async fn write(&self, open: &mut Open, line: &AuthorizedWrite) -> Result<Reply, Failure> {
        let traffic = open.traffic.clone();
        let passes = self.leave_to_send(&traffic).await?;
        Ok(spend(passes, pin!(open.session.write(line, self.caps(None, &self.ways[0]), &traffic))).await)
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
    ) -> Result<Ran, Failure> {
        let dialling = AtomicBool::new(false);
        let (_turn, mut open, was_reused) =
            self.bounded(pin!(self.session(traffic, &dialling)), cancel, &dialling).await?;
        let (way, passed_over) = (open.way.clone(), open.passed_over.clone());
        let reply = match self.leave_to_send(cancel).await {
            Ok(passes) => {
                Ok(spend(passes, pin!(open.session.run(command, self.caps(command.timeout(), &way), cancel))).await)
            }
            Err(failure) => Err(failure),
        };
        self.park(open, reserve);
        Ok(Ran { reply: reply?, way, passed_over, was_reused })
    }

    /// The device's turn, a session, and whether it was open already.
    async fn session(&self, traffic: &CancellationToken, dialling: &AtomicBool) -> Result<(Slot, Open, bool), Failure> {
        let Reader { shared, flow, .. } = self.reader;
        let turn = self.target.turns.take(*flow).await;
        if let Some(open) = self.target.pool.reclaim(&shared.tasks, self.rules.platform.digest(), self.ways) {
            return Ok((turn, open, true));
        }
        Ok((turn, self.open_any(traffic, dialling).await?, false))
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
        self.target.pool.park(&shared.tasks, open, *flow, reserve, self.target.settings.limits.keep_open);
    }

    fn traffic(&self) -> Result<CancellationToken, Failure> {
        self.reader.shared.traffic().map_err(|why| Failure::new(Outcome::Refused, why))
    }

    fn caps(&self, asked_for: Option<Duration>, way: &Way) -> Caps {
        let limits = &self.target.settings.limits;
        let (usual, mut bytes, mut printing) =
            (limits.time_for_command(asked_for), limits.max_reply_size, Duration::ZERO);
        if let Way::Console { server, .. } = way {
            // A byte takes ten bits on the line.
            let per_second = self.reader.shared.site.config.consoles[server].baud as usize / 10;
            bytes = bytes.min(per_second * SERIAL_SECONDS);
            printing = Duration::from_secs((bytes / per_second) as u64);
        }
        let total = usual.saturating_add(printing).min(self.time_left());
        Caps { bytes, idle: limits.idle_timeout.unwrap_or(usual.min(total)), total }
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()))
    }
}
