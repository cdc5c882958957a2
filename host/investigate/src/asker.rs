//! Who puts a question to a case. The host knows this, and a request cannot claim it.

use jiff::Timestamp;
use linesman_core::symptom::Symptom;

use crate::case::stored::Pace;

#[derive(Debug, Clone, Default)]
pub struct Asker {
    pub name: String,
    /// A case that it opens may ask only the devices of these groups. With none, it may ask any.
    pub groups: Vec<String>,
    /// What an alert is about. The question is then only its title.
    pub symptom: Option<Symptom>,
    /// When that alert began.
    pub raised_at: Option<Timestamp>,
    pub pace: Pace,
}

impl From<&str> for Asker {
    fn from(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }
}
