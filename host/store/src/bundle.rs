//! Bundles: evidence as lines of JSON that verify offline, with a last line that signs every byte before it.

use std::io::{self, BufRead, BufWriter, Read, Seek, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use linesman_core::{CaseId, Digest, EvidenceId};
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::audit::Witnesses;
use crate::error::invalid;
use crate::merkle::{self, Frontier};
use crate::seal::{Leaf, Remarks, commit};
use crate::tables::Snapshot;
use crate::{Checkpoint, PublicKey, Store, StoreError, Verified, rotation};

const FORMAT: u32 = 1;
const SIGNED_PREFIX: &[u8] = b"linesman bundle 1 sha-256\n";
/// The first line grows only with changes of key, and this is room for over 10,000 of them.
const OPENING_BYTES: u64 = 4 << 20;
const CLOSING_BYTES: u64 = 1 << 10;
/// What a stranger's file can make us hold. It is room for the longest reply that a site takes by default.
const HELD_BYTES: u64 = 64 << 20;
const LINE_BYTES: u64 = 1 << 30;
/// Quotes within a string are escaped, so this is found only between two fields.
const BEFORE_TEXT: &str = r#"","text":""#;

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
    /// The header's free text. Absent, with its salt, when the body is erased, and in a record of the first format.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    remarks: Option<Box<RawValue>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    remarks_salt: Option<Digest>,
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
        self.view(|snapshot| self.export_from(snapshot, case, out))
    }

    fn export_from(&self, snapshot: &Snapshot, case: Option<CaseId>, out: &mut dyn Write) -> Result<u64, StoreError> {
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
            let mut body = snapshot.body(id, &head, self.keys())?;
            let remarks = body.as_mut().and_then(|body| body.remarks.take());
            let (remarks, remarks_salt) = remarks.map(|it| (it.json, Digest(it.salt))).unzip();
            let (text, text_salt) = body.map(|body| (body.text, Digest(body.text_salt))).unzip();
            let as_it_is =
                |json| RawValue::from_string(json).map_err(|_| invalid(format!("{id} has a damaged header")));
            let proof = case.map(|_| merkle::prove(id.0 - 1, size, &|subtree| snapshot.node(subtree))).transpose()?;
            let line = Line {
                id,
                header: as_it_is(head.json)?,
                header_salt: Digest(head.salt),
                remarks: remarks.map(as_it_is).transpose()?,
                remarks_salt,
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
    let first = read_line(input, OPENING_BYTES).map_err(transfer_failed)?;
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
        let (place, mut rest) = (number.saturating_add(1), input.take(LINE_BYTES));
        let (line, text) = match read_record(&mut rest, HELD_BYTES, &mut digest).map_err(transfer_failed)? {
            Some(record) => record,
            None if rest.limit() == 0 => {
                return Err(invalid(format!("line {place} is over the limit of {} GiB", LINE_BYTES >> 30)));
            }
            None => return Err(invalid(format!("line {place} is missing or damaged"))),
        };
        let leaf = leaf_of(&line, text)?.hash();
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

    let closing = read_line(input, CLOSING_BYTES).map_err(transfer_failed)?;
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
        lost: 0,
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

/// A line and the commitment that its text makes, or none if it is damaged.
///
/// The salt is hashed before the text but written after it, so the text of a line over `held` bytes waits on disk.
fn read_record(input: &mut dyn BufRead, held: u64, digest: &mut Context) -> io::Result<Option<(Line, Option<Digest>)>> {
    let start = read_line(input, held)?;
    digest.update(&start);
    if start.ends_with(b"\n") || (start.len() as u64) < held {
        return Ok(serde_json::from_slice(&start).ok().map(|line: Line| {
            let text = line.text.as_ref().zip(line.text_salt).map(|(text, salt)| commit(&salt.0, text.as_bytes()));
            (line, text)
        }));
    }
    let whole_characters = start.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let Some(at) = whole_characters.find(BEFORE_TEXT) else { return Ok(None) };
    let (before, begun) = start.split_at(at + BEFORE_TEXT.len());
    let mut rest = io::BufReader::new(begun.chain(RestOfLine { input, digest, has_ended: false }));
    let mut spool = tempfile::tempfile().map_err(no_spool)?;
    if !unescape(&mut rest, &mut BufWriter::new(&spool))? {
        return Ok(None);
    }
    let without_text = [before, b"\"", &read_line(&mut rest, held)?].concat();
    let Ok(line) = serde_json::from_slice::<Line>(&without_text) else { return Ok(None) };
    let (Some(""), Some(salt)) = (line.text.as_deref(), line.text_salt) else { return Ok(None) };

    let (mut text, mut piece) = (Context::new(&SHA256), vec![0; 1 << 16]);
    text.update(&salt.0);
    spool.rewind()?;
    while let length @ 1.. = spool.read(&mut piece)? {
        text.update(&piece[..length]);
    }
    Ok(Some((line, text.finish().as_ref().try_into().ok().map(Digest))))
}

/// Reads no further than a line's end, and adds what it reads to a digest.
struct RestOfLine<'a> {
    input: &'a mut dyn BufRead,
    digest: &'a mut Context,
    has_ended: bool,
}

impl Read for RestOfLine<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let piece = read_line(self.input, if self.has_ended { 0 } else { buffer.len() as u64 })?;
        self.has_ended |= piece.ends_with(b"\n");
        self.digest.update(&piece);
        buffer[..piece.len()].copy_from_slice(&piece);
        Ok(piece.len())
    }
}

/// Copies a JSON string whose opening quote has been read, and says whether it is whole.
fn unescape(input: &mut impl BufRead, out: &mut impl Write) -> io::Result<bool> {
    loop {
        let bytes = input.fill_buf()?;
        let plain = bytes.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..b' ')).unwrap_or(bytes.len());
        out.write_all(&bytes[..plain]).map_err(no_spool)?;
        let next = bytes.get(plain).copied();
        input.consume(plain + usize::from(next.is_some()));
        match next {
            None if plain > 0 => {}
            Some(b'"') => return out.flush().map(|()| true).map_err(no_spool),
            Some(b'\\') => {
                // An export escapes nothing beyond ASCII, so no escape is half of a pair.
                let length = if input.fill_buf()?.starts_with(b"u") { 5 } else { 1 };
                let quoted = [b"\"\\", &read_line(input, length)?[..], b"\""].concat();
                let Ok(character) = serde_json::from_slice::<String>(&quoted) else { return Ok(false) };
                out.write_all(character.as_bytes()).map_err(no_spool)?;
            }
            _ => return Ok(false),
        }
    }
}

fn no_spool(cause: io::Error) -> io::Error {
    io::Error::other(format!("a long record needs room in {}: {cause}", std::env::temp_dir().display()))
}

fn leaf_of(line: &Line, text: Option<Digest>) -> Result<Leaf, StoreError> {
    let is_erased = line.text.is_none() && line.text_salt.is_none();
    if !is_erased && text != Some(line.text_commitment) {
        return Err(invalid(format!("the text of {} is not the text that was recorded", line.id)));
    }
    if let Some(json) = &line.remarks {
        let remarks = line.remarks_salt.map(|salt| Remarks { salt: salt.0, json: json.get().to_owned() });
        if !remarks.is_some_and(|remarks| remarks.belong_to(line.header.get())) {
            return Err(invalid(format!("the remarks of {} are not those that were recorded", line.id)));
        }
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

fn read_line(input: &mut dyn BufRead, most_bytes: u64) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    input.take(most_bytes).read_until(b'\n', &mut line)?;
    Ok(line)
}

fn transfer_failed(cause: impl ToString) -> StoreError {
    StoreError::File { path: "the bundle".into(), cause: cause.to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_reads_the_same_however_much_of_it_is_held() {
        let (text, salt) = ("é \"a\",\"text\":\"\\u0041\n\t\x1b\0 🛰".repeat(20), Digest([7; 32]));
        let commitment = commit(&salt.0, text.as_bytes());
        let line = Line {
            id: EvidenceId(1),
            header: serde_json::value::to_raw_value(&serde_json::json!({"reason": BEFORE_TEXT})).unwrap(),
            header_salt: salt,
            remarks: None,
            remarks_salt: None,
            raw_commitment: salt,
            text_commitment: commitment,
            text: Some(text),
            text_salt: Some(salt),
            proof: Some(vec![salt]),
        };
        let line = serde_json::to_string(&line).unwrap() + "\n";
        let (text_at, bytes) = (line.find(BEFORE_TEXT).unwrap() + BEFORE_TEXT.len(), line.as_bytes());
        let read = |mut input: &[u8], held: usize| {
            let mut digest = Context::new(&SHA256);
            let record = read_record(&mut input, held as u64, &mut digest).unwrap();
            record.map(|(line, text)| (line.proof, text, digest.finish().as_ref().to_vec(), input.to_vec()))
        };
        let expected = (Some(vec![salt]), Some(commitment), Digest::of(bytes).0.to_vec(), b"next".to_vec());
        for held in text_at..bytes.len() + 2 {
            assert_eq!(read(&[bytes, b"next"].concat(), held).as_ref(), Some(&expected), "{held}");
            assert_eq!(read(&bytes[..held.min(bytes.len() - 2)], text_at), None, "cut at {held}");
        }
        assert_ne!(read(line.replace('é', "e").as_bytes(), text_at).unwrap().1, Some(commitment));
        assert_eq!(read(bytes, text_at - 1), None);
    }
}
