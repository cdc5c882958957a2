//! What bounds a command, and what comes of it.

use std::fmt;
use std::time::Duration;

use linesman_core::Outcome;
use linesman_core::text::{one_line, shorten};

use super::Clock;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Caps {
    /// The most that is read, the echo and the prompts included.
    pub bytes: usize,
    /// The longest silence.
    pub idle: Duration,
    pub total: Duration,
}

impl Default for Caps {
    fn default() -> Self {
        Self { bytes: 64 << 20, idle: Duration::from_secs(30), total: Duration::from_secs(30) }
    }
}

impl Caps {
    pub(super) fn expired(&self, clock: &mut Clock) -> Option<End> {
        if clock.running_for(self.total) {
            return Some(End::TooSlow { after: self.total });
        }
        clock.quiet_for(self.idle).then_some(End::Silent { after: self.idle })
    }
}

/// All of its text is the device's own, and is not redacted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reply {
    /// Every byte that arrived.
    pub raw: Vec<u8>,
    /// The rendered lines between the echo and the prompt, with no line end after the last.
    pub text: String,
    pub end: End,
    /// Log lines and broadcasts that came around the reply or within it, and are not in `text`.
    pub unsolicited: Vec<String>,
    /// Whether Enter was sent. If not, the device did not run the command.
    pub entered: bool,
    /// The prompt that the reply ended at, if it is not the one that was learned. The session must not be used again.
    pub new_prompt: Option<String>,
}

impl Reply {
    pub(crate) fn unsent(end: End) -> Self {
        Self { raw: Vec::new(), text: String::new(), end, unsolicited: Vec::new(), entered: false, new_prompt: None }
    }
}

/// Why a reply ended. After any end but `Complete`, the session must not be used again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum End {
    /// The device confirmed its prompt.
    Complete,
    TooLarge {
        bytes: usize,
    },
    TooManyPages {
        pages: u32,
    },
    Silent {
        after: Duration,
    },
    TooSlow {
        after: Duration,
    },
    Disconnected,
    Cancelled,
    /// The device showed something other than the command.
    WrongEcho {
        shown: String,
    },
    /// Someone else has typed on the serial line, so the command was not.
    Taken {
        shown: String,
    },
    /// The device asked something that the profile does not declare.
    Question {
        asked: String,
    },
    /// The reply ended in configuration mode or in a shell.
    WrongMode {
        prompt: String,
    },
    /// In exec mode, the command failed without a word.
    Failed {
        exit_status: u32,
    },
}

impl End {
    /// The check's outcome, unless the reply is whole and a classifier decides.
    pub fn outcome(&self) -> Option<Outcome> {
        match self {
            Self::Complete => None,
            Self::TooLarge { .. } | Self::TooManyPages { .. } => Some(Outcome::Truncated),
            Self::Silent { .. } | Self::TooSlow { .. } | Self::Question { .. } => Some(Outcome::Timeout),
            Self::Disconnected | Self::Cancelled | Self::WrongEcho { .. } | Self::Taken { .. } => {
                Some(Outcome::Disconnected)
            }
            Self::WrongMode { .. } | Self::Failed { .. } => Some(Outcome::Unclear),
        }
    }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Complete => write!(f, "the reply is whole"),
            Self::TooLarge { bytes } => write!(f, "the reply was cut at {bytes} bytes; ask for less"),
            Self::TooManyPages { pages } => write!(f, "the reply was cut at {pages} pages; ask for less"),
            Self::Silent { after } => write!(f, "the device was silent for {after:.0?} before its reply ended"),
            Self::TooSlow { after } => write!(f, "the reply did not end within {after:.0?}"),
            Self::Disconnected => write!(f, "the connection ended before the reply did"),
            Self::Cancelled => write!(f, "the command was cancelled before its reply ended"),
            Self::WrongEcho { shown } => {
                write!(f, "the device showed {} in place of the command, so the session was closed", quoted(shown))
            }
            Self::Taken { shown } => {
                write!(
                    f,
                    "someone else is typing on the console, at {}, so the session was left to them",
                    quoted(shown)
                )
            }
            Self::Question { asked } => {
                write!(f, "the device asked {}, which got no answer; the session was closed", quoted(asked))
            }
            Self::WrongMode { prompt } => {
                write!(
                    f,
                    "the reply ended at {}, a configuration or shell prompt; the session was closed",
                    quoted(prompt)
                )
            }
            Self::Failed { exit_status } => write!(f, "the command printed nothing and exited with {exit_status}"),
        }
    }
}

/// A device's words, fit to stand in a message.
pub(crate) fn quoted(text: &str) -> String {
    format!("\"{}\"", one_line(&shorten(text.trim(), 200)))
}
