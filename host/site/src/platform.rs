//! Platform names as people and other tools write them.

use std::collections::BTreeMap;

use linesman_core::text::{nearest, shorten};

use crate::text::folded;

/// Tells which platforms are installed. The names come from plugins: this crate knows no vendor.
pub trait PlatformNames {
    fn platform_names(&self) -> Vec<PlatformName>;

    fn double_names(&self) -> Vec<DoubleName> {
        Vec::new()
    }
}

/// A name of one platform which says that a program on the device is the command line of another.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DoubleName {
    pub alias: String,
    pub outer: String,
    pub inner: String,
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
    doubles: Vec<DoubleName>,
}

impl PlatformIndex {
    pub fn new(platforms: &dyn PlatformNames) -> Self {
        let (mut doubles, platforms) = (platforms.double_names(), platforms.platform_names());
        let aliases = platforms.iter().flat_map(|it| it.aliases.iter().map(|alias| (folded(alias), it.name.clone())));
        // Names come last, so that no plugin's alias takes over another's name.
        let by_spelling: BTreeMap<_, _> =
            aliases.chain(platforms.iter().map(|it| (folded(&it.name), it.name.clone()))).collect();
        let mut names: Vec<String> = platforms.into_iter().map(|platform| platform.name).collect();
        names.sort();
        // A profile inherits its parent's wrappers, and not the names that they list.
        doubles.retain(|double| by_spelling.get(&folded(&double.alias)) == Some(&double.outer));
        Self { by_spelling, names, doubles }
    }

    pub fn get(&self, typed: &str) -> Option<&str> {
        self.entry(typed).map(|(_, name)| name.as_str())
    }

    /// What the spelling says beyond [`Self::get`], if anything.
    pub fn double(&self, typed: &str) -> Option<&DoubleName> {
        let (spelling, name) = self.entry(typed)?;
        self.doubles.iter().find(|double| double.outer == *name && folded(&double.alias) == *spelling)
    }

    /// The first name that reaches this platform through another.
    pub fn double_for(&self, inner: &str) -> Option<&DoubleName> {
        self.doubles.iter().find(|double| double.inner == inner)
    }

    /// What to write in an inventory, so that nothing which the spelling says is lost.
    pub fn spelling(&self, typed: &str) -> Option<&str> {
        self.double(typed).map(|double| double.alias.as_str()).or_else(|| self.get(typed))
    }

    fn entry(&self, typed: &str) -> Option<(&String, &String)> {
        // Ansible qualifies a name with its collection, and Netmiko may add the transport.
        let unqualified = typed.rsplit('.').next().filter(|_| typed.matches('.').count() == 2);
        let spellings = [Some(typed), unqualified, typed.strip_suffix("_ssh")];
        spellings.into_iter().flatten().find_map(|name| self.by_spelling.get_key_value(&folded(name)))
    }

    /// Like [`Self::get`], with a message that suggests the nearest platform.
    pub fn require(&self, typed: &str) -> Result<&str, String> {
        self.get(typed).ok_or_else(|| format!("unknown platform {:?}; {}", shorten(typed, 40), self.advice(typed)))
    }

    /// What to write instead, without repeating what was written.
    pub(crate) fn advice(&self, typed: &str) -> String {
        let near = nearest(&folded(typed), self.by_spelling.keys().map(String::as_str));
        match near.and_then(|spelling| self.spelling(spelling)) {
            Some(name) => format!("did you mean {name:?}?"),
            None => format!("use one of {}", self.names.join(", ")),
        }
    }
}
