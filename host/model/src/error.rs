//! Why a model gave no reply, named by what the caller does next.

use std::time::Duration;

use linesman_core::text::shorten;
use serde::{Deserialize, Serialize};

/// Whatever was worth retrying has been retried. The message is one printable line, and holds no key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("model {model:?}: {message}")]
pub struct ModelError {
    pub kind: ErrorKind,
    /// Its name in site.toml.
    pub model: String,
    pub message: String,
    /// The body of the last reply, if one came.
    pub raw: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// Send a smaller prompt. `limit` is the server's real context, if it said.
    ContextOverflow { limit: Option<usize> },
    /// Use schema-constrained steps with this model.
    ToolsUnsupported,
    /// The service's filter, or the site's policy, keeps this prompt from this model. Try the next.
    Forbidden,
    /// Try the next model; this one may work later.
    RateLimited { retry_after: Option<Duration> },
    /// Down, too slow, or answering nonsense. Try the next model; this one may work later.
    Unavailable,
    /// Out of money. Try the next model; this one needs the operator.
    QuotaExhausted,
    /// A wrong key, URL, name, certificate or request. Try the next model; this one needs the operator.
    Misconfigured,
}

/// A failed attempt.
#[derive(Debug)]
pub(crate) struct Failure {
    pub kind: ErrorKind,
    pub message: String,
    pub retry: Retry,
    pub raw: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Retry {
    No,
    /// After the time that the service asked for, or else a backoff.
    After(Option<Duration>),
    /// The server is loading its model, which uses up no retry.
    WhenLoaded,
}

impl Failure {
    pub(crate) fn lasting(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry: Retry::No, raw: None }
    }

    pub(crate) fn misconfigured(message: impl Into<String>) -> Self {
        Self::lasting(ErrorKind::Misconfigured, message)
    }

    pub(crate) fn passing(message: impl Into<String>) -> Self {
        Self { retry: Retry::After(None), ..Self::lasting(ErrorKind::Unavailable, message) }
    }

    pub(crate) fn too_large(max_size: usize) -> Self {
        Self::lasting(ErrorKind::Unavailable, format!("the reply is over max_reply_size ({max_size} bytes)"))
    }

    pub(crate) fn with_raw(self, body: &str) -> Self {
        Self { raw: Some(shorten(body, 20_000).into_owned()), ..self }
    }
}
