//! Verifying a site's whole log, one record at a time.

use linesman_core::{CaseId, EvidenceId};
use serde::{Deserialize, Serialize};

use crate::error::invalid;
use crate::merkle::Frontier;
use crate::{Checkpoint, PublicKey, Store, StoreError};

/// What a verification that passed established.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verified {
    pub records: u64,
    /// Records whose header verified and whose body is gone.
    pub erased: u64,
    /// The case, if the records are one case's and not the whole log.
    pub case: Option<CaseId>,
    pub key: String,
    /// False when the key came from the thing being verified, so that anyone could have signed it.
    pub signer_checked: bool,
    pub checkpoint: String,
}

impl Store {
    /// Recomputes every commitment and the tree. Without a key, the site's own is used.
    pub fn verify(&self, key: Option<&PublicKey>) -> Result<Verified, StoreError> {
        let snapshot = self.snapshot()?;
        let signer = key.unwrap_or(self.public_key());
        let signed = Checkpoint::open(&snapshot.checkpoint, signer)?;
        let (mut tree, mut erased) = (Frontier::default(), 0);
        for id in (1..=snapshot.last_id()?).map(EvidenceId) {
            let head = snapshot.head(id).map_err(|error| match error {
                StoreError::NoSuchRecord(id) => invalid(format!("{id} is missing")),
                other => other,
            })?;
            for (subtree, hash) in tree.push(head.leaf().hash()) {
                if snapshot.node(subtree)? != hash {
                    return Err(invalid(format!("{id} is not the record that the log holds in its place")));
                }
            }
            erased += u64::from(snapshot.body(id, &head, self.keys())?.is_none());
        }
        if signed != (Checkpoint { size: tree.size(), root: tree.root() }) {
            return Err(invalid("the log does not match its signed checkpoint"));
        }
        Ok(Verified {
            records: signed.size,
            erased,
            case: None,
            key: signer.to_string(),
            signer_checked: key.is_some(),
            checkpoint: snapshot.checkpoint,
        })
    }
}
