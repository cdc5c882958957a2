//! Bundles: evidence as lines of JSON that verify offline, with a last line that signs every byte before it.

use std::io::{BufRead, Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use linesman_core::{CaseId, Digest, EvidenceId};
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::audit::Witnesses;
use crate::error::invalid;
use crate::merkle::{self, Frontier};
use crate::seal::{Leaf, commit};
use crate::{Checkpoint, PublicKey, Store, StoreError, Verified, rotation};

const FORMAT: u32 = 1;
const SIGNED_PREFIX: &[u8] = b"linesman bundle 1 sha-256\n";
/// Far above the largest reply, and a bound on what a stranger's file can make us hold.
const LINE_BYTES: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
struct Opening {
    linesman_bundle: u32,
    key: String,
    checkpoint: String,
    case: Option<CaseId>,
    records: u64,
    exported_at: Timestamp,
    /// How earlier keys lead to this one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    successions: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Line {
    id: EvidenceId,
    header: Box<RawValue>,
    header_salt: Digest,
    raw_commitment: Digest,
    text_commitment: Digest,
    /// Absent, with its salt, when the body is erased.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    text_salt: Option<Digest>,
    /// A whole log needs none: its root is recomputed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    proof: Option<Vec<Digest>>,
}

impl Store {
    /// Writes one case's records, or all. Raw bytes are never in a bundle. Returns how many records it holds.
    pub fn export(&self, case: Option<CaseId>, out: &mut dyn Write) -> Result<u64, StoreError> {
        let snapshot = self.snapshot()?;
        let size = snapshot.last_id()?;
        let (records, ids): (u64, Box<dyn Iterator<Item = u64>>) = match case {
            Some(case) => {
                let ids = snapshot.ids_of_case(case.0)?;
                (ids.len() as u64, Box::new(ids.into_iter()))
            }
            None => (size, Box::new(1..=size)),
        };
        let mut digest = Context::new(&SHA256);
        let key = self.public_key().to_string();
        let checkpoint = snapshot.checkpoint.clone();
        let (exported_at, successions) = (Timestamp::now(), self.successions());
        let opening = Opening { linesman_bundle: FORMAT, key, checkpoint, case, records, exported_at, successions };
        write_line(&opening, &mut digest, out)?;
        for id in ids.map(EvidenceId) {
            let head = snapshot.head(id)?;
            let (text, text_salt) =
                snapshot.body(id, &head, self.keys())?.map(|body| (body.text, Digest(body.text_salt))).unzip();
            let proof = case.map(|_| merkle::prove(id.0 - 1, size, &|subtree| snapshot.node(subtree))).transpose()?;
            let line = Line {
                id,
                header: RawValue::from_string(head.json).map_err(|_| invalid(format!("{id} has a damaged header")))?,
                header_salt: Digest(head.salt),
                raw_commitment: head.raw,
                text_commitment: head.text,
                text,
                text_salt,
                proof,
            };
            write_line(&line, &mut digest, out)?;
        }
        let signature = self.keys().signing.sign(&signed_message(digest));
        out.write_all(closing_line(&signature).as_bytes()).map_err(transfer_failed)?;
        Ok(records)
    }
}

/// Verifies a bundle in bounded memory. Without a key, it is checked against the key that it names.
/// It must extend each of the checkpoints in `notes`.
pub fn verify(input: &mut dyn BufRead, key: Option<&PublicKey>, notes: &[String]) -> Result<Verified, StoreError> {
    let mut digest = Context::new(&SHA256);
    let first = read_line(input)?;
    digest.update(&first);
    let opening = read_opening(&first)?;
    let named: PublicKey = opening.key.parse().map_err(|_| invalid("the bundle's key is damaged"))?;
    if key.map(|key| key.follow(&opening.successions)).transpose()?.is_some_and(|key| key != named) {
        return Err(invalid(format!("the bundle names another signer, {named}")));
    }
    let signed = Checkpoint::open(&opening.checkpoint, &named)?;

    if opening.case.is_some() && !notes.is_empty() {
        return Err(StoreError::Refused(
            "only a whole log can be compared with a checkpoint, and this is one case".into(),
        ));
    }
    let keys = [rotation::lineage(&opening.successions)?, vec![named.clone()]].concat();
    let mut witnesses = Witnesses::open(notes, &keys, &signed)?;
    let (mut tree, mut erased) = (Frontier::default(), 0);
    for number in 1..=opening.records {
        let bytes = read_line(input)?;
        digest.update(&bytes);
        let line: Line = serde_json::from_slice(&bytes)
            .map_err(|_| invalid(format!("line {} is missing or damaged", number.saturating_add(1))))?;
        let leaf = leaf_of(&line)?.hash();
        let in_place = match (opening.case, &line.proof) {
            (Some(_), Some(proof)) => merkle::proves(proof, leaf, line.id.0.wrapping_sub(1), signed.size, &signed.root),
            (None, None) => line.id.0 == number,
            _ => false,
        };
        if !in_place {
            return Err(invalid(format!("{} is not the record that the log holds in its place", line.id)));
        }
        tree.push(leaf);
        witnesses.compare(&tree)?;
        erased += u64::from(line.text.is_none());
    }
    if opening.case.is_none() && signed != (Checkpoint { size: tree.size(), root: tree.root() }) {
        return Err(invalid("the records do not match the signed checkpoint"));
    }

    let closing = read_line(input)?;
    let encoded = closing.split(|byte| *byte == b'"').nth(3).unwrap_or_default();
    let signature = BASE64_STANDARD.decode(encoded).unwrap_or_default();
    // The one line that the signature cannot cover has only one spelling.
    if closing != closing_line(&signature).as_bytes() || !named.verifies(&signed_message(digest), &signature) {
        return Err(invalid("the closing signature does not match: the file changed after it was exported"));
    }
    if !input.fill_buf().map_err(transfer_failed)?.is_empty() {
        return Err(invalid("something follows the closing signature"));
    }
    Ok(Verified {
        records: opening.records,
        erased,
        case: opening.case,
        key: opening.key,
        signer_checked: key.is_some(),
        checkpoint: opening.checkpoint,
        extends: witnesses.latest,
    })
}

fn read_opening(line: &[u8]) -> Result<Opening, StoreError> {
    #[derive(Deserialize)]
    struct Version {
        linesman_bundle: u32,
    }
    let foreign = |_| invalid("this is not a Linesman bundle, or its first line is damaged");
    let Version { linesman_bundle: found } = serde_json::from_slice(line).map_err(foreign)?;
    if found > FORMAT {
        return Err(StoreError::NewerFormat { what: "the bundle", found, known: FORMAT });
    }
    serde_json::from_slice(line).map_err(foreign)
}

fn leaf_of(line: &Line) -> Result<Leaf, StoreError> {
    let committed = match (&line.text, &line.text_salt) {
        (Some(text), Some(salt)) => commit(&salt.0, text.as_bytes()) == line.text_commitment,
        (text, salt) => text.is_none() && salt.is_none(),
    };
    if !committed {
        return Err(invalid(format!("the text of {} is not the text that was recorded", line.id)));
    }
    let header = commit(&line.header_salt.0, line.header.get().as_bytes());
    Ok(Leaf { header, raw: line.raw_commitment, text: line.text_commitment })
}

fn signed_message(digest: Context) -> Vec<u8> {
    [SIGNED_PREFIX, digest.finish().as_ref()].concat()
}

fn closing_line(signature: &[u8]) -> String {
    format!("{{\"signature\":\"{}\"}}\n", BASE64_STANDARD.encode(signature))
}

fn write_line(value: &impl Serialize, digest: &mut Context, out: &mut dyn Write) -> Result<(), StoreError> {
    let mut line = serde_json::to_vec(value).map_err(transfer_failed)?;
    line.push(b'\n');
    digest.update(&line);
    out.write_all(&line).map_err(transfer_failed)
}

fn read_line(input: &mut dyn BufRead) -> Result<Vec<u8>, StoreError> {
    let mut line = Vec::new();
    input.take(LINE_BYTES).read_until(b'\n', &mut line).map_err(transfer_failed)?;
    Ok(line)
}

fn transfer_failed(cause: impl ToString) -> StoreError {
    StoreError::File { path: "the bundle".into(), cause: cause.to_string() }
}
