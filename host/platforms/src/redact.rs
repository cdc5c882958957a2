//! Hides secrets in a device's text.

use regex::Regex;

pub type PatternError = regex::Error;

pub struct Redactor(Vec<Regex>);

impl Redactor {
    pub fn new(platform: &[String], site: &[String]) -> Result<Self, PatternError> {
        platform.iter().chain(site).map(|pattern| Regex::new(pattern)).collect::<Result<_, _>>().map(Self)
    }

    pub fn redact(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, pattern| pattern.replace_all(&text, "<redacted>").into_owned())
    }
}
