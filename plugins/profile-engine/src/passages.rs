//! Free text within a reply, such as a banner, whose lines may look like anything.

use serde_json::Value as Json;

use crate::document::{self, Read, Table};
use crate::pattern::Pattern;

pub struct Passage {
    opens: Pattern,
    /// Without it, what the group `closes` of the opening line took.
    closes: Option<String>,
}

impl Passage {
    pub fn read(json: &Json) -> Read<Self> {
        let table = Table::new(json, &["opens", "closes"])?;
        Ok(Self { opens: table.need("opens", Pattern::read)?, closes: table.get("closes", document::owned_text)? })
    }

    /// The text that will end the passage, if this line opens one and does not end it.
    pub fn opened_by<'a>(&'a self, line: &'a str) -> Option<&'a str> {
        let groups = self.opens.matches(line).next()?;
        let closes = self.closes.as_deref().or(groups.name("closes").map(|group| group.as_str()))?;
        (!line[groups.get(0)?.end()..].contains(closes)).then_some(closes)
    }
}
