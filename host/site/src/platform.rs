//! Platform names as people and other tools write them.

use std::collections::BTreeMap;

use linesman_core::text::{nearest, shorten};

use crate::text::folded;

/// Tells which platforms are installed. The names come from plugins: this crate knows no vendor.
pub trait PlatformNames {
    fn platform_names(&self) -> Vec<PlatformName>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PlatformName {
    pub name: String,
    /// Other spellings. Letter case, spaces and punctuation need none.
    pub aliases: Vec<String>,
}

impl PlatformNames for Vec<PlatformName> {
    fn platform_names(&self) -> Vec<PlatformName> {
        self.clone()
    }
}

/// Names with no aliases.
impl<const N: usize> PlatformNames for [&str; N] {
    fn platform_names(&self) -> Vec<PlatformName> {
        self.iter().map(|name| PlatformName { name: (*name).to_owned(), aliases: Vec::new() }).collect()
    }
}

/// Finds the canonical name for any spelling of a platform.
#[derive(Debug, Clone)]
pub struct PlatformIndex {
    by_spelling: BTreeMap<String, String>,
    names: Vec<String>,
}

impl PlatformIndex {
    pub fn new(platforms: &dyn PlatformNames) -> Self {
        let platforms = platforms.platform_names();
        let aliases = platforms.iter().flat_map(|it| it.aliases.iter().map(|alias| (folded(alias), it.name.clone())));
        // Names come last, so that no plugin's alias takes over another's name.
        let by_spelling = aliases.chain(platforms.iter().map(|it| (folded(&it.name), it.name.clone()))).collect();
        let mut names: Vec<String> = platforms.into_iter().map(|platform| platform.name).collect();
        names.sort();
        Self { by_spelling, names }
    }

    pub fn get(&self, typed: &str) -> Option<&str> {
        // Ansible qualifies a name with its collection, and Netmiko may add the transport.
        let unqualified = typed.rsplit('.').next().filter(|_| typed.matches('.').count() == 2);
        let spellings = [Some(typed), unqualified, typed.strip_suffix("_ssh")];
        spellings.into_iter().flatten().find_map(|name| self.by_spelling.get(&folded(name))).map(String::as_str)
    }

    /// Like [`Self::get`], with a message that suggests the nearest platform.
    pub fn require(&self, typed: &str) -> Result<&str, String> {
        self.get(typed).ok_or_else(|| format!("unknown platform {:?}; {}", shorten(typed, 40), self.advice(typed)))
    }

    /// What to write instead, without repeating what was written.
    pub(crate) fn advice(&self, typed: &str) -> String {
        let near = nearest(&folded(typed), self.by_spelling.keys().map(String::as_str));
        match near.and_then(|spelling| self.by_spelling.get(spelling)) {
            Some(name) => format!("did you mean {name:?}?"),
            None => format!("use one of {}", self.names.join(", ")),
        }
    }
}
