//! The named sets and zones of a firewall.

use std::collections::{HashMap, HashSet};

use linesman_core::interface::same_interface;

use super::conditions::Span;
use crate::reading::Fact;

#[derive(Default)]
pub struct Objects<'a> {
    sets: HashMap<&'a str, Vec<&'a Fact>>,
    pub zones: Vec<Zone>,
}

#[derive(Debug)]
pub struct Zone {
    pub name: String,
    pub level: Option<i64>,
    interfaces: Vec<String>,
}

impl Zone {
    pub fn has(&self, interface: &str) -> bool {
        self.interfaces.iter().any(|own| same_interface(own, interface))
    }

    pub fn ports(&self) -> impl Iterator<Item = Span> {
        self.interfaces.iter().cloned().map(Span::Port)
    }
}

impl<'a> Objects<'a> {
    pub fn of(rows: &'a [Fact]) -> Self {
        let mut objects = Self::default();
        for (row, name) in rows.iter().filter_map(|row| Some((row, row.text("name")?))) {
            if row.kind == "filter_set" {
                objects.sets.entry(name).or_default().push(row);
            } else if row.kind == "filter_zone" {
                let zones = &mut objects.zones;
                let place = zones.iter().position(|zone| zone.name == name).unwrap_or(zones.len());
                zones.extend((place == zones.len()).then(|| Zone {
                    name: name.into(),
                    level: None,
                    interfaces: Vec::new(),
                }));
                zones[place].level = zones[place].level.or(row.integer("level"));
                zones[place].interfaces.extend_from_slice(row.list("interfaces"));
            }
        }
        objects
    }

    /// What an item of a rule stands for. `None` is for members that are not known.
    pub fn expand<'s>(&'s self, rule: &Fact, item: &'s str) -> Vec<Option<&'s str>> {
        let (mut members, mut pending, mut seen) = (Vec::new(), vec![item], HashSet::new());
        while let Some(item) = pending.pop() {
            let Some(name) = item.strip_prefix('@') else {
                members.push(Some(item));
                continue;
            };
            if !seen.insert(name) {
                continue;
            }
            let agrees = |set: &Fact, key| set.text(key).zip(rule.text(key)).is_none_or(|(own, other)| own == other);
            let mut rows = self.sets.get(name.trim_matches('"')).cloned().unwrap_or_default();
            rows.retain(|set| agrees(set, "table") && agrees(set, "family"));
            // Which of two definitions a rule means is not known.
            if rows.iter().any(|set| set.text("scope") != rows[0].text("scope")) && !agree(&rows) {
                rows.clear();
            }
            members.extend((rows.is_empty() || rows.iter().any(|set| set.flag("dynamic"))).then_some(None));
            pending.extend(rows.iter().flat_map(|set| set.list("members")).map(String::as_str).rev());
        }
        members
    }

    /// Where no zone has the name, it is an interface's.
    pub fn ports_of(&self, zone: &str) -> Vec<Span> {
        match self.zones.iter().find(|known| known.name == zone) {
            Some(zone) => zone.ports().collect(),
            None => vec![Span::Port(zone.to_owned())],
        }
    }
}

/// Whether each scope gives the name the same members.
fn agree(rows: &[&Fact]) -> bool {
    let mut scopes = HashMap::<_, HashSet<&String>>::new();
    rows.iter().for_each(|set| scopes.entry(set.text("scope")).or_default().extend(set.list("members")));
    scopes.values().zip(scopes.values().skip(1)).all(|(one, other)| one == other)
}
