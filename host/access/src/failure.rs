//! Why a command got no whole reply, in words that say what to do next.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use linesman_core::Outcome;
use tokio::time::Instant;

use crate::lock::locked;
use crate::shared::Shared;
use crate::ssh::OpenError;
use crate::terminal::{End, LoginError, Reply};

/// Long enough that a list of commands does not wait out one timeout each, and short enough to notice a recovery.
const REMEMBERED: Duration = Duration::from_secs(30);

#[derive(Debug, Clone)]
pub(crate) struct Failure {
    pub outcome: Outcome,
    pub detail: String,
    pub stage: Stage,
    /// The stages before it were passed, not skipped.
    pub dialled: bool,
    /// Trying again may help, and cannot count against an account.
    pub transient: bool,
    pub landed_in_shell: bool,
    /// Nothing refused a credential or showed a strange key, so another way to the device may be tried.
    pub is_passable: bool,
}

/// How far the way to a prompt got.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Reach,
    HostKey,
    Login,
    Prompt,
}

impl Failure {
    pub fn new(outcome: Outcome, detail: impl ToString) -> Self {
        let stage = match outcome {
            Outcome::HostKeyMismatch => Stage::HostKey,
            Outcome::AuthFailed => Stage::Login,
            _ => Stage::Reach,
        };
        let (dialled, transient, landed_in_shell, is_passable) = Default::default();
        Self { outcome, detail: detail.to_string(), stage, dialled, transient, landed_in_shell, is_passable }
    }

    /// `trust` is the command that pins this host's key.
    pub fn of_opening(error: &OpenError, stage: Stage, trust: &str) -> Self {
        let detail = match error {
            OpenError::HostKeyMismatch { .. } => {
                format!("{error}; if the device was replaced or its key renewed, run `{trust} --replace`")
            }
            _ => error.to_string(),
        };
        let transient = match error {
            OpenError::JumpLost => true,
            OpenError::AuthInterrupted { password_sent } => !password_sent,
            _ => false,
        };
        let failure = Self::new(error.outcome(), detail);
        let stage = if failure.stage == Stage::Reach { stage } else { failure.stage };
        Self {
            stage,
            transient,
            landed_in_shell: matches!(error, OpenError::Login(LoginError::Shell { .. })),
            is_passable: matches!(
                error,
                OpenError::Unreachable(_)
                    | OpenError::JumpLost
                    | OpenError::NoTerminal
                    | OpenError::Login(LoginError::NoFreeSession { .. } | LoginError::Line(_))
            ),
            ..failure
        }
    }

    pub fn of_reply(reply: &Reply, shared: &Shared) -> Option<Self> {
        let outcome = reply.end.outcome()?;
        Some(match reply.end {
            End::Cancelled if !reply.entered => Self::cancelled(shared),
            End::Cancelled => match shared.traffic() {
                Err(why) => Self::new(outcome, format!("{}: {why}", reply.end)),
                Ok(_) => Self::new(outcome, &reply.end),
            },
            _ => Self::new(outcome, &reply.end),
        })
    }

    pub fn cancelled(shared: &Shared) -> Self {
        Self::new(Outcome::Refused, shared.traffic().err().unwrap_or_else(|| "cancelled before it was sent".into()))
    }
}

/// The hosts that lately gave one case no session.
#[derive(Default)]
pub(crate) struct RecentFailures(Mutex<HashMap<String, (Instant, Failure)>>);

impl RecentFailures {
    pub fn check(&self, host: &str) -> Result<(), Failure> {
        match locked(&self.0).get(host) {
            Some((when, failure)) if when.elapsed() < REMEMBERED => Err(failure.clone()),
            _ => Ok(()),
        }
    }

    pub fn remember(&self, host: &str, failure: &Failure) {
        locked(&self.0).insert(host.to_owned(), (Instant::now(), failure.clone()));
    }
}
