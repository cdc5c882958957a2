//! How each assertion has stood over time.

use jiff::Timestamp;
use linesman_core::Inventory;
use linesman_core::assertion::{Assertion, Audit, ConfigLine, Demand, Every, Judgement, Standing};
use linesman_store::{Batch, Origin, Sealed, Table, number_key};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::assertions::is_within;
use crate::{Checked, State, StateError};

const SPELLS: Table<Spell, Sealed> = Table::new("assertion-spells", 1);
const SPELLS_KEPT: usize = 100;

/// For the process, since a reload leaves two owners on one store for a moment.
static NOTING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

/// Checks in a row that came out alike.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Spell {
    pub since: Timestamp,
    pub until: Timestamp,
    pub checks: u64,
    /// The last of them.
    #[serde(flatten)]
    pub judgement: Judgement,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Tracked {
    pub name: String,
    /// Whether it is a check of the built-in audit.
    pub is_audit: bool,
    /// Newest first. Absent if they speak of devices that the caller may not see.
    pub spells: Option<Vec<Spell>>,
}

impl Tracked {
    /// The latest spell. A check that could not be made neither ends a failure nor moves its beginning.
    pub fn standing(self) -> Option<Spell> {
        let spells = self.spells?;
        let unmended = spells.iter().take_while(|spell| spell.judgement.result != Standing::Pass);
        let mut failures = unmended.filter(|spell| spell.judgement.result == Standing::Fail);
        let Some(latest) = failures.next() else { return spells.into_iter().next() };
        Some(Spell { since: failures.last().unwrap_or(latest).since, ..latest.clone() })
    }
}

fn prefix(name: &str) -> String {
    format!("{}\n", name.to_lowercase())
}

impl State {
    pub(crate) async fn note(&self, Checked { items, checked_at }: &Checked) -> Result<(), StateError> {
        let (_turn, mut batch) = (NOTING.lock().await, Batch::default());
        for judgement in items {
            let prefix = prefix(&judgement.name);
            let last = self.store.page(SPELLS, &prefix, None, true, 1)?.pop();
            let mut spell = Spell { since: *checked_at, until: *checked_at, checks: 1, judgement: judgement.clone() };
            let key = match last {
                Some((key, last))
                    if (last.judgement.result, &last.judgement.devices) == (judgement.result, &judgement.devices) =>
                {
                    (spell.since, spell.checks) = (last.since, last.checks + 1);
                    key
                }
                last => {
                    let earlier = self.store.page(SPELLS, &prefix, None, true, usize::MAX)?;
                    batch =
                        earlier.iter().skip(SPELLS_KEPT - 1).fold(batch, |batch, (key, _)| batch.remove(SPELLS, key));
                    // Numbered, so that their order does not rest on the clock.
                    let number = last.and_then(|(key, _)| key[prefix.len()..].parse::<u64>().ok()).unwrap_or(0);
                    prefix + &number_key(number + 1)
                }
            };
            // Only the summary of one that could not be checked may repeat a record that it does not cite.
            let uncited = (judgement.result == Standing::Unknown).then_some(Origin::Anything);
            let origins = Vec::from_iter(judgement.evidence.iter().map(|id| Origin::Record(*id)).chain(uncited));
            batch = batch.seal(SPELLS, &key, &spell, &origins);
        }
        Ok(self.store.apply(batch).await?)
    }

    /// The site's assertions and the audit's checks, each with at most so many spells.
    pub fn tracked(&self, visible: &Inventory, spells: usize) -> Result<Vec<Tracked>, StateError> {
        let all = self.assertions()?.unwrap_or_default().into_iter().chain(Audit::all());
        let sees_all = !visible.is_part();
        let track = |assertion: Assertion| {
            let stored = || self.store.page(SPELLS, &prefix(&assertion.name), None, true, spells);
            let stored = (sees_all || self.is_only_about(&assertion, visible)).then(stored).transpose()?;
            let spells = stored.map(|stored| stored.into_iter().map(|(_, spell)| spell).collect());
            Ok(Tracked { is_audit: matches!(assertion.demand, Demand::Audit(_)), name: assertion.name, spells })
        };
        let mut tracked: Vec<Tracked> =
            all.filter(|it| sees_all || is_within(it, visible)).map(track).collect::<Result<_, StateError>>()?;
        // An assertion may have been about other devices before the file was edited.
        let is_own = |node: &String| visible.row_or_node(node).is_ok();
        for spells in tracked.iter_mut().filter(|_| !sees_all).filter_map(|it| it.spells.as_mut()) {
            spells.retain(|spell| spell.judgement.devices.iter().all(is_own));
        }
        Ok(tracked)
    }

    fn is_only_about(&self, assertion: &Assertion, visible: &Inventory) -> bool {
        let (Demand::Every(Every { devices, .. }) | Demand::Config(ConfigLine { devices, .. })) = &assertion.demand
        else {
            return false;
        };
        self.site
            .inventory
            .select_or_all(devices)
            .is_ok_and(|rows| rows.iter().all(|row| visible.get(&row.name).is_some()))
    }
}
