//! Checking that each checkpoint of a site extends the one before it.

use jiff::Timestamp;
use linesman_store::{Checkpoint, PublicKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::wire::Claim;

/// Real ones take a few hundred bytes.
const MOST_NOTE_BYTES: usize = 4096;

/// A checkpoint whose signature the hub has checked.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Witnessed {
    pub records: u64,
    /// The signed note, as `evidence verify` takes it.
    pub note: String,
    pub key: String,
    pub received_at: Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Alarm {
    pub at: Timestamp,
    pub why: String,
    /// The last checkpoint before the break.
    pub last_good: Option<Witnessed>,
}

impl Witnessed {
    fn opened(&self) -> Option<(PublicKey, Checkpoint)> {
        let key = self.key.parse().ok()?;
        let checkpoint = Checkpoint::open(&self.note, &key).ok()?;
        Some((key, checkpoint))
    }
}

/// Moves `latest` on to the claim if that is signed at all. The error says why it does not follow from what was there.
pub fn witness(latest: &mut Option<Witnessed>, claim: Claim) -> Result<(), String> {
    let Claim { note, key, successions, proof, .. } = claim;
    let mut offered = Witnessed { records: 0, note, key, received_at: Timestamp::now() };
    let opened = offered.opened().filter(|_| offered.note.len() + offered.key.len() <= MOST_NOTE_BYTES);
    let (key, new) = opened.ok_or("it sent a checkpoint that its own key has not signed")?;
    offered.records = new.size;
    let Some(before) = latest.replace(offered) else { return Ok(()) };
    let (known_key, old) = before.opened().ok_or("the hub's copy of its last checkpoint is damaged")?;
    if known_key != key && !known_key.follow(&successions).is_ok_and(|followed| followed == key) {
        return Err(
            "its log is signed by a key that the known one does not vouch for: a new log, or an old copy".into()
        );
    }
    if new.size < old.size {
        return Err(format!("its log went back from {} records to {}: it was cut, or restored", old.size, new.size));
    }
    if !new.extends(&old, &proof) {
        return Err(format!("its first {} records are not those that the hub saw: the log has forked", old.size));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use linesman_store::Store;
    use tempfile::TempDir;

    use super::*;
    use crate::hub::event;

    /// A log with the keys of `like`, and one record for each letter of `history`.
    async fn log(like: Option<&TempDir>, history: &str) -> (TempDir, Store) {
        let dir = TempDir::new().unwrap();
        if let Some(like) = like {
            std::fs::create_dir(dir.path().join("keys")).unwrap();
            std::fs::copy(like.path().join("keys/evidence.key"), dir.path().join("keys/evidence.key")).unwrap();
        }
        let store = Store::open(dir.path()).unwrap();
        grow(&store, history).await;
        (dir, store)
    }

    async fn grow(store: &Store, history: &str) {
        store.append(history.chars().map(|letter| event("test", "test", letter.into())).collect()).await.unwrap();
    }

    fn claim(store: &Store, from: u64) -> Claim {
        let note = store.checkpoint().unwrap();
        let size = Checkpoint::open(&note, store.public_key()).unwrap().size;
        let proof = if (1..size).contains(&from) { store.prove_consistency(from, size).unwrap() } else { Vec::new() };
        Claim { note, key: store.public_key().to_string(), successions: store.successions(), proof, erased: Vec::new() }
    }

    #[tokio::test]
    async fn only_a_log_that_grew_passes() {
        let (dir, store) = log(None, "").await;
        let mut latest = None;
        for (from, more) in [(0, ""), (0, "abc"), (3, ""), (3, "de")] {
            grow(&store, more).await;
            assert_eq!(witness(&mut latest, claim(&store, from)), Ok(()));
        }
        assert_eq!(latest.as_ref().unwrap().records, 5);
        let verdict = |claim| witness(&mut latest.clone(), claim).unwrap_err();

        assert!(verdict(claim(&log(Some(&dir), "abc").await.1, 5)).contains("from 5 records to 3"));
        assert!(verdict(claim(&log(Some(&dir), "abcdX").await.1, 5)).contains("forked"));
        assert!(verdict(claim(&log(Some(&dir), "abcdXfg").await.1, 5)).contains("forked"));
        assert!(verdict(claim(&log(None, "abcdef").await.1, 5)).contains("does not vouch"));
        grow(&store, "fg").await;
        assert!(verdict(Claim { proof: Vec::new(), ..claim(&store, 5) }).contains("forked"));
        let edited = claim(&store, 5).note.replace("\n7\n", "\n8\n");
        assert!(verdict(Claim { note: edited, ..claim(&store, 5) }).contains("has not signed"));
    }
}
