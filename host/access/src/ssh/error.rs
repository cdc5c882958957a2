//! Why no session was opened, named by what the caller does next.

use linesman_core::Outcome;

use super::{HostKey, IdentityError};
use crate::terminal::{LoginError, Secret, quoted};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum OpenError {
    /// No SSH server answered. No secret was sent.
    #[error("{0}")]
    Unreachable(String),
    /// The connection to the jump host is gone, so nothing is known about the device.
    #[error("the connection to the jump host was lost")]
    JumpLost,
    #[error(
        "no {kind} is shared: the device offers {}; Linesman offers {}{}",
        quoted_list(.theirs),
        .ours.join(", "),
        if *.old_would_do { OLD_ALGORITHMS } else { "" }
    )]
    NoSharedAlgorithm { kind: &'static str, ours: Vec<String>, theirs: Vec<String>, old_would_do: bool },
    /// The algorithms agreed and the handshake still failed. Trying again will not help.
    #[error("the SSH handshake failed: {0}")]
    Handshake(String),
    /// No secret was sent.
    #[error("the device presented the host key {}, which is not pinned, so no credential was offered", .presented.fingerprint())]
    HostKeyMismatch { presented: HostKey },
    /// The device takes none of the credential's methods. No password was sent.
    #[error("the device takes only {offered}, which the credential cannot give")]
    NoUsableMethod { offered: String },
    /// The key or the agent could not be used. This says nothing about the device.
    #[error(transparent)]
    Identity(#[from] IdentityError),
    /// Neither a yes nor a no: a slow AAA server is not a wrong password.
    #[error("the device did not answer the login in time; its AAA server may be slow or down (see `login_timeout`)")]
    AuthTimedOut,
    /// Some devices hang up on a wrong password, so with `password_sent` this must not be tried again at once.
    #[error("the device hung up during the login{}", if *.password_sent { ", after it had the password" } else { "" })]
    AuthInterrupted { password_sent: bool },
    /// The credential was accepted.
    #[error(
        "the device accepted the login but refused a terminal; its lines may all be in use, or the account may have no shell"
    )]
    NoTerminal,
    /// Refusals of every secret, an expired password and no free session are here, at whatever step they came.
    #[error(transparent)]
    Login(#[from] LoginError),
}

const OLD_ALGORITHMS: &str =
    "; to allow the older ones, set `old_algorithms = true` for the device's group in site.toml";

fn quoted_list(names: &[String]) -> String {
    linesman_core::text::one_line(&linesman_core::text::shorten(&names.join(", "), 600)).into()
}

impl OpenError {
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::HostKeyMismatch { .. } => Outcome::HostKeyMismatch,
            Self::NoUsableMethod { .. }
            | Self::Identity(_)
            | Self::Login(LoginError::Refused(_) | LoginError::PasswordExpired) => Outcome::AuthFailed,
            Self::AuthTimedOut | Self::Login(LoginError::TimedOut { .. } | LoginError::TooLarge { .. }) => {
                Outcome::Timeout
            }
            Self::Login(LoginError::Step { end, .. }) if end.outcome() == Some(Outcome::Timeout) => Outcome::Timeout,
            _ => Outcome::Unreachable,
        }
    }

    /// The secret that the device refused, if that is what happened.
    pub fn refused(&self) -> Option<Secret> {
        if let Self::Login(LoginError::Refused(secret)) = self { Some(*secret) } else { None }
    }

    pub(super) fn hung_up_early(said: &str) -> Self {
        let said = if said.is_empty() { String::new() } else { format!(", saying {}", quoted(said)) };
        Self::Unreachable(format!("the device hung up during the SSH handshake{said}; its lines may all be in use"))
    }
}
