//! Whether a request may send probes, and how many it has sent.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default)]
pub enum Probing {
    /// A person typed each command.
    #[default]
    Uncounted,
    Counted(Tally),
    /// Work that runs with nobody asking.
    Forbidden,
}

/// The probes sent to each target. Its clones share one count.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(from = "BTreeMap<String, usize>", into = "BTreeMap<String, usize>")]
pub struct Tally(Arc<Mutex<BTreeMap<String, usize>>>);

impl Probing {
    /// Counts one probe, or says why it may not be sent.
    pub fn admit(&self, target: &str, most: usize) -> Result<(), String> {
        match self {
            Self::Uncounted => Ok(()),
            Self::Forbidden => Err("it is a probe, and scheduled work sends none".to_owned()),
            Self::Counted(Tally(sent)) => {
                let mut sent = sent.lock().unwrap_or_else(PoisonError::into_inner);
                let count = sent.entry(target.to_owned()).or_default();
                if *count >= most {
                    let had = crate::text::counted(most, "probe");
                    return Err(format!(
                        "{target} has had the {had} that one question may send (probes.per_target in site.toml)"
                    ));
                }
                *count += 1;
                Ok(())
            }
        }
    }
}

impl From<BTreeMap<String, usize>> for Tally {
    fn from(sent: BTreeMap<String, usize>) -> Self {
        Self(Arc::new(Mutex::new(sent)))
    }
}

impl From<Tally> for BTreeMap<String, usize> {
    fn from(Tally(sent): Tally) -> Self {
        sent.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
