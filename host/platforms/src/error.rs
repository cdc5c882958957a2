//! What can go wrong with a plugin, by what the caller does next.

use std::fmt;
use std::path::{Path, PathBuf};

use linesman_core::text::one_line;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request names nothing that exists, or makes no sense.
    #[error("{0}")]
    Usage(String),
    /// The author has files to mend.
    #[error("{}", .0.iter().map(Mistake::to_string).collect::<Vec<_>>().join("\n"))]
    Mistakes(Vec<Mistake>),
    /// A file is not what it was given as.
    #[error("{}: {why}", path.display())]
    File { path: PathBuf, why: String },
    /// The site's rules do not let it in.
    #[error("{0}")]
    Refused(String),
    #[error("plugin {name} cannot be used: {why}")]
    Unusable { name: String, why: String },
}

impl Error {
    /// Whether the user has a name or a file to mend, as opposed to having been told no.
    pub fn is_usage(&self) -> bool {
        matches!(self, Self::Usage(_) | Self::Mistakes(_) | Self::File { .. })
    }

    pub(crate) fn file(path: &Path, why: impl fmt::Display) -> Self {
        Self::File { path: path.to_owned(), why: why.to_string() }
    }

    pub(crate) fn unusable(name: &str, why: impl fmt::Display) -> Self {
        Self::Unusable { name: name.to_owned(), why: why.to_string() }
    }
}

impl From<Mistake> for Error {
    fn from(mistake: Mistake) -> Self {
        Self::Mistakes(vec![mistake])
    }
}

/// Something wrong in a file that an author wrote.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mistake {
    pub file: String,
    pub line: usize,
    pub message: String,
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", one_line(&self.file), self.line, one_line(&self.message))
    }
}

/// Why a plugin rendered or parsed nothing.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    /// It has no commands, or no parser, for the request.
    #[error("{0}")]
    Unsupported(String),
    /// It found the request or the reply wrong.
    #[error("{0}")]
    Invalid(String),
    /// It crashed, reached a limit, or has been set aside. The text names the plugin and the limit.
    #[error("{0}")]
    Failed(String),
}

impl From<linesman_sandbox::Failure> for CallError {
    fn from(failure: linesman_sandbox::Failure) -> Self {
        match failure {
            linesman_sandbox::Failure::Unsupported(why) => Self::Unsupported(why),
            linesman_sandbox::Failure::Invalid(why) => Self::Invalid(why),
        }
    }
}
