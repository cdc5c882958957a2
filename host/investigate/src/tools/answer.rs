//! What a tool gives back.

use linesman_core::Halt;

use crate::CaseError;

pub(crate) type Answer = Result<Said, Refusal>;

#[derive(Debug, Default)]
pub(crate) struct Said {
    pub text: String,
    /// Which sort of failure this is, if it is one.
    pub failure: Option<String>,
    /// The terms of a search that matched nothing.
    pub unmatched: Vec<String>,
    pub left_out: Vec<String>,
}

pub(crate) enum Refusal {
    /// The sort of failure, and what to tell the planner.
    Told(&'static str, String),
    /// The case itself cannot go on.
    Broken(CaseError),
}

impl From<String> for Said {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl From<CaseError> for Refusal {
    fn from(error: CaseError) -> Self {
        match error {
            CaseError::UnknownDevice(error) => Halt::from(error).into(),
            CaseError::Invalid(why) => Self::Told("bad request", why),
            error => Self::Broken(error),
        }
    }
}

impl From<Halt> for Refusal {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::UnknownDevice(error) => Self::Told("unknown device", format!("{error} (find_devices lists them)")),
            Halt::Log(_) => Self::Broken(CaseError::Conflict(halt.to_string())),
            Halt::Plugin(_) | Halt::Stopped(_) => Self::Told("not sent", format!("nothing was sent: {halt}")),
        }
    }
}
