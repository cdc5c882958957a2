//! What a device does when it gets a command.

use std::collections::HashMap;
use std::time::Duration;

/// A CLI's answers. The device adds the echo, line ends, paging and the prompt.
///
/// It sees neither empty lines nor the commands that set up a terminal.
pub trait Cli: Send + Sync + 'static {
    fn answer(&self, line: &str) -> Answer;
}

impl<F: Fn(&str) -> Answer + Send + Sync + 'static> Cli for F {
    fn answer(&self, line: &str) -> Answer {
        self(line)
    }
}

/// The steps that come between a command and the next prompt.
#[derive(Debug, Clone, Default)]
pub struct Answer(pub Vec<Step>);

impl Answer {
    pub fn text(text: impl Into<String>) -> Self {
        Self(vec![Step::Text(text.into())])
    }
}

impl From<&str> for Answer {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<String> for Answer {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl<const N: usize> From<[Step; N]> for Answer {
    fn from(steps: [Step; N]) -> Self {
        Self(steps.into())
    }
}

#[derive(Debug, Clone)]
pub enum Step {
    /// Lines, each with the device's line end, through its pager.
    Text(String),
    /// Bytes exactly as given.
    Raw(Vec<u8>),
    Pause(Duration),
    /// Waits until the client has sent something, and leaves it unread.
    AwaitInput,
    /// Shows a question and reads a line, with no echo.
    Ask(String),
    /// Shows a message and waits for one key.
    AskKey(String),
    /// Changes the prompt for the rest of the session.
    SetPrompt(String),
    /// Bytes that follow the next prompt.
    AfterPrompt(Vec<u8>),
    /// Repeats these lines until the client leaves.
    Endless(String),
    /// Says nothing more until the client leaves.
    Stall,
    HangUp,
}

impl Step {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub fn raw(bytes: impl AsRef<[u8]>) -> Self {
        Self::Raw(bytes.as_ref().into())
    }
}

/// A CLI that looks its answers up.
#[derive(Debug, Clone)]
pub struct Answers {
    known: HashMap<String, Answer>,
    otherwise: Answer,
}

impl Default for Answers {
    fn default() -> Self {
        Self { known: HashMap::new(), otherwise: "% Invalid input detected at '^' marker.".into() }
    }
}

impl Answers {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with(mut self, line: impl Into<String>, answer: impl Into<Answer>) -> Self {
        self.known.insert(line.into(), answer.into());
        self
    }

    /// The answer to every other line.
    pub fn otherwise(mut self, answer: impl Into<Answer>) -> Self {
        self.otherwise = answer.into();
        self
    }
}

impl Cli for Answers {
    fn answer(&self, line: &str) -> Answer {
        self.known.get(line).unwrap_or(&self.otherwise).clone()
    }
}
