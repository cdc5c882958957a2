//! A mistake in one of the site's files.

use std::fmt;
use std::path::{Path, PathBuf};

use linesman_core::text::printable;

/// Names the file, the line and the remedy. It never quotes a value that could be a secret.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SiteError {
    pub file: PathBuf,
    pub line: Option<usize>,
    pub message: String,
}

impl SiteError {
    pub fn new(file: &Path, message: impl Into<String>) -> Self {
        Self { file: file.to_owned(), line: None, message: message.into() }
    }

    pub fn at(file: &Path, line: usize, message: impl Into<String>) -> Self {
        Self { line: Some(line), ..Self::new(file, message) }
    }
}

impl fmt::Display for SiteError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(", line {line}")).unwrap_or_default();
        f.write_str(&printable(&format!("{}{line}: {}", self.file.display(), self.message)))
    }
}

impl std::error::Error for SiteError {}
