//! Text that may leave the box. A record's text, a prompt and a message accept nothing else.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What stands in the place of a secret.
pub const MARKER: &str = "<redacted>";

/// No `String` converts to it, so each way in says why its text holds no secret.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline, description = "")]
pub struct Redacted(String);

impl Redacted {
    /// Outside text, as a redactor leaves it.
    pub fn by<T>(redactor: impl FnOnce(T) -> String, text: T) -> Self {
        Self(redactor(text))
    }

    /// The host's own words, around names from the inventory and text that was redacted when it came in.
    pub fn composed(text: String) -> Self {
        Self(text)
    }
}

impl From<&'static str> for Redacted {
    fn from(literal: &'static str) -> Self {
        Self(literal.to_owned())
    }
}

impl From<Redacted> for String {
    fn from(text: Redacted) -> Self {
        text.0
    }
}

impl std::ops::Deref for Redacted {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Display for Redacted {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}

/// Takes the secrets out of a text.
#[derive(Clone)]
pub struct Redact(Arc<dyn Fn(&str) -> String + Send + Sync>);

impl Redact {
    pub fn new(redactor: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        Self(Arc::new(redactor))
    }

    pub fn apply(&self, text: &str) -> Redacted {
        Redacted::by(&*self.0, text)
    }

    /// For a part of a text that is yet to be composed.
    pub fn part(&self, text: &str) -> String {
        self.0(text)
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
