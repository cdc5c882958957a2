//! Fixed lists of words that are written as plain text and split once.

use std::sync::OnceLock;

pub struct Words {
    text: &'static str,
    split: OnceLock<Vec<&'static str>>,
}

impl Words {
    pub const fn of(text: &'static str) -> Self {
        Self { text, split: OnceLock::new() }
    }

    pub fn iter(&self) -> impl Iterator<Item = &'static str> {
        self.split.get_or_init(|| self.text.split_ascii_whitespace().collect()).iter().copied()
    }

    pub fn has(&self, word: &str) -> bool {
        self.iter().any(|listed| listed == word)
    }
}
