//! Verifying a site's whole log, one record at a time.

use linesman_core::{CaseId, Digest, EvidenceId};
use redb::ReadableTable;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::envelope::Envelope;
use crate::error::invalid;
use crate::merkle::{self, Frontier};
use crate::tables::{STATE, Snapshot};
use crate::{Checkpoint, PublicKey, Store, StoreError};

/// What a verification that passed established.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Verified {
    pub records: u64,
    /// Records whose header verified and whose body is gone.
    pub erased: u64,
    /// The bodies and stored values that were never erased, and cannot be read since their keys are missing.
    #[serde(default)]
    pub lost: u64,
    /// The case, if the records are one case's and not the whole log.
    pub case: Option<CaseId>,
    pub key: String,
    /// False when the key came from the thing being verified, so that anyone could have signed it.
    pub signer_checked: bool,
    pub checkpoint: String,
    /// The size of the latest checkpoint from elsewhere that the log was found to extend.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extends: Option<u64>,
}

/// That one record is in the log, under a checkpoint whose signature has been checked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Inclusion {
    pub key: String,
    pub checkpoint: String,
    pub proof: Vec<Digest>,
}

/// Checkpoints that were kept elsewhere, to be compared with a log as its tree is rebuilt.
pub(crate) struct Witnesses {
    /// The largest first.
    waiting: Vec<Checkpoint>,
    pub latest: Option<u64>,
}

impl Witnesses {
    pub fn open(notes: &[String], keys: &[PublicKey], log: &Checkpoint) -> Result<Self, StoreError> {
        let foreign =
            |_| invalid("a checkpoint is signed by no key of this log: it is another log's, or the log was replaced");
        let opened = notes.iter().map(|note| Checkpoint::open_by_any(note, keys).map_err(foreign));
        let mut waiting = opened.collect::<Result<Vec<_>, _>>()?;
        waiting.sort_by_key(|checkpoint| std::cmp::Reverse(checkpoint.size));
        let latest = waiting.first().map(|latest| latest.size);
        if let Some(size) = latest.filter(|size| *size > log.size) {
            return Err(invalid(format!(
                "the log has {} records, and a checkpoint shows that it once had {size}: its tail was cut, or an older \
                 copy was restored",
                log.size
            )));
        }
        waiting.retain(|checkpoint| checkpoint.size > 0);
        Ok(Self { waiting, latest })
    }

    /// Call it each time that the tree has grown by a leaf.
    pub fn compare(&mut self, tree: &Frontier) -> Result<(), StoreError> {
        while let Some(Checkpoint { size, root }) = self.waiting.pop_if(|next| next.size == tree.size()) {
            if root != tree.root() {
                return Err(invalid(format!(
                    "the log has forked: its first {size} records are not those of the checkpoint"
                )));
            }
        }
        Ok(())
    }
}

impl Store {
    /// Recomputes every commitment and the tree. Without a key, the site's own is used.
    /// The log must extend each of the checkpoints in `notes`.
    pub fn verify(&self, key: Option<&PublicKey>, notes: &[String]) -> Result<Verified, StoreError> {
        self.view(|snapshot| self.verify_in(snapshot, key, notes))
    }

    fn verify_in(
        &self,
        snapshot: &Snapshot,
        key: Option<&PublicKey>,
        notes: &[String],
    ) -> Result<Verified, StoreError> {
        let signer = key.unwrap_or(self.public_key()).follow(&self.keys().successions)?;
        let signed = Checkpoint::open(&snapshot.checkpoint, &signer)?;
        let mut witnesses = Witnesses::open(notes, &self.keys().lineage, &signed)?;
        let (mut tree, mut erased, mut lost) = (Frontier::default(), 0, 0);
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
            witnesses.compare(&tree)?;
            if snapshot.body(id, &head, self.keys())?.is_none() {
                erased += 1;
                lost += u64::from(snapshot.has_body(id)?);
            }
        }
        if signed != (Checkpoint { size: tree.size(), root: tree.root() }) {
            return Err(invalid("the log does not match its signed checkpoint"));
        }
        for item in snapshot.read.open_table(STATE)?.iter()? {
            let (place, stored) = item?;
            lost += u64::from(Envelope::parse(place.value(), stored.value())?.open(&self.keys().of_state)?.is_none());
        }
        Ok(Verified {
            records: signed.size,
            erased,
            lost,
            case: None,
            key: signer.to_string(),
            signer_checked: key.is_some(),
            checkpoint: snapshot.checkpoint.clone(),
            extends: witnesses.latest,
        })
    }

    /// Checks one record's text, its place in the tree, and the tree's signature.
    pub fn prove(&self, id: EvidenceId) -> Result<Inclusion, StoreError> {
        self.view(|snapshot| {
            let (head, signed) = (snapshot.head(id)?, Checkpoint::open(&snapshot.checkpoint, self.public_key())?);
            snapshot.body(id, &head, self.keys())?;
            let proof = merkle::prove(id.0 - 1, signed.size, &|subtree| snapshot.node(subtree))?;
            if !merkle::proves(&proof, head.leaf().hash(), id.0 - 1, signed.size, &signed.root) {
                return Err(invalid(format!("{id} is not the record that the log holds in its place")));
            }
            Ok(Inclusion { key: self.public_key().to_string(), checkpoint: snapshot.checkpoint.clone(), proof })
        })
    }

    /// For [`Checkpoint::extends`].
    pub fn prove_consistency(&self, old: u64, size: u64) -> Result<Vec<Digest>, StoreError> {
        self.view(|snapshot| merkle::prove_consistency(old, size, &|subtree| snapshot.node(subtree)))
    }
}
