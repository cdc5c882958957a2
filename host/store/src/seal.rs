//! The stored form of a record: a leaf of three commitments, a header in the clear, and an encrypted body.

use std::mem::take;
use std::thread;

use linesman_core::{CaseId, Digest};
use serde::{Deserialize, Serialize};

use crate::error::invalid;
use crate::keyring::{Key, KeyId};
use crate::keys::{Keys, random};
use crate::{Header, Origin, StoreError, merkle, migration};

const LEAF_FORMAT: u8 = 1;
/// A body of the first format starts with a date instead.
const BODY_FORMAT: u8 = 2;

/// A body this large is hashed on a thread of its own while it is compressed.
const WORTH_A_THREAD: usize = 256 << 10;

pub(crate) type Salt = [u8; 32];

/// The salt keeps a short or guessable reply from being found by trying hashes.
pub(crate) fn commit(salt: &Salt, bytes: &[u8]) -> Digest {
    Digest::of_parts(&[salt, bytes])
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Leaf {
    pub header: Digest,
    pub raw: Digest,
    pub text: Digest,
}

impl Leaf {
    pub fn hash(&self) -> Digest {
        merkle::leaf_hash(&[&[LEAF_FORMAT][..], &self.header.0, &self.raw.0, &self.text.0].concat())
    }
}

/// What stays when a body is erased.
pub(crate) struct Head {
    pub salt: Salt,
    pub raw: Digest,
    pub text: Digest,
    pub json: String,
}

impl Head {
    pub fn leaf(&self) -> Leaf {
        Leaf { header: commit(&self.salt, self.json.as_bytes()), raw: self.raw, text: self.text }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        [&self.salt[..], &self.raw.0, &self.text.0, self.json.as_bytes()].concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (salt, rest) = bytes.split_first_chunk()?;
        let (raw, rest) = rest.split_first_chunk()?;
        let (text, json) = rest.split_first_chunk()?;
        Some(Self { salt: *salt, raw: Digest(*raw), text: Digest(*text), json: str::from_utf8(json).ok()?.to_owned() })
    }
}

/// The header as it is signed: without its free text, to which it commits.
#[derive(Serialize)]
struct Signed {
    #[serde(flatten)]
    header: Header,
    remarks_commitment: Digest,
}

/// The part of a header that may repeat what a device or a person wrote, and so is erased with the body.
#[derive(Serialize, Deserialize)]
struct FreeText {
    reason: String,
    /// As it was asked, if it holds words that were never sent, such as a filter's or a search's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    command: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

pub(crate) struct Remarks {
    pub salt: Salt,
    pub json: String,
}

impl Remarks {
    /// Whether they are the ones to which a header's JSON commits.
    pub fn belong_to(&self, header: &str) -> bool {
        #[derive(Deserialize)]
        struct Committed {
            remarks_commitment: Digest,
        }
        serde_json::from_str::<Committed>(header)
            .is_ok_and(|it| it.remarks_commitment == commit(&self.salt, self.json.as_bytes()))
    }

    pub fn restore(&self, header: &mut Header) -> Result<(), StoreError> {
        let FreeText { reason, command, detail, notes } = serde_json::from_str(&self.json).map_err(|_| damaged())?;
        header.command = command.or(header.command.take());
        (header.reason, header.detail, header.notes) = (reason, detail, notes);
        Ok(())
    }
}

pub(crate) struct Body {
    pub text_salt: Salt,
    pub raw: Vec<u8>,
    pub text: String,
    pub remarks: Option<Remarks>,
}

/// A record that is hashed and compressed, which is done before it queues for the one writer.
pub(crate) struct Packed {
    pub head: Head,
    pub leaf_hash: Digest,
    pub case: Option<CaseId>,
    pub derived_from: Vec<Origin>,
    remarks: Vec<u8>,
    body: Vec<u8>,
}

impl Packed {
    pub fn new(header: &Header, raw: Vec<u8>, text: &str) -> Result<Self, StoreError> {
        let drawn = random::<{ 4 * size_of::<Salt>() }>()?;
        let &[salt, raw_salt, text_salt, remarks_salt] = drawn.as_chunks().0 else { unreachable!("four were drawn") };
        let (mut bare, failed) = (header.clone(), |error: serde_json::Error| StoreError::Database(error.to_string()));
        let command = bare.command.take_if(|asked| bare.sent.is_none() || asked.contains('|'));
        if let Some(asked) = &command {
            bare.command = bare.sent.clone().or(asked.split(' ').next().map(str::to_owned));
        }
        let free_text = FreeText {
            reason: take(&mut bare.reason),
            command,
            detail: bare.detail.take(),
            notes: take(&mut bare.notes),
        };
        let remarks = serde_json::to_vec(&free_text).map_err(failed)?;
        let signed = Signed { header: bare, remarks_commitment: commit(&remarks_salt, &remarks) };
        let (json, remarks) = (serde_json::to_string(&signed).map_err(failed)?, [&remarks_salt[..], &remarks].concat());

        // Compressed as one, the text of a short reply is mostly references to its raw bytes.
        let prefix = [&raw_salt[..], &text_salt, &(raw.len() as u64).to_be_bytes()].concat();
        let (raw_place, mut plain) = (prefix.len()..prefix.len() + raw.len(), raw);
        plain.reserve_exact(prefix.len() + text.len());
        plain.splice(..0, prefix);
        plain.extend_from_slice(text.as_bytes());
        let hash = || (commit(&raw_salt, &plain[raw_place.clone()]), commit(&text_salt, text.as_bytes()));
        let (body, (raw, text)) = thread::scope(|scope| {
            let hashing = (plain.len() >= WORTH_A_THREAD).then(|| thread::Builder::new().spawn_scoped(scope, hash));
            let body = lz4_flex::compress_prepend_size(&plain);
            (body, hashing.and_then(|thread| thread.ok()?.join().ok()).unwrap_or_else(hash))
        });
        let head = Head { salt, raw, text, json };
        let derived_from = signed.header.derived_from;
        Ok(Self { leaf_hash: head.leaf().hash(), head, case: header.case, derived_from, remarks, body })
    }

    pub fn seal(&self, key: &(KeyId, Key)) -> Result<Vec<u8>, StoreError> {
        seal(key, &self.leaf_hash, &self.remarks, &self.body)
    }
}

/// A body as it is stored. The remarks are sealed apart, so that a listing need not open the reply.
pub(crate) fn seal(
    (id, key): &(KeyId, Key),
    leaf: &Digest,
    remarks: &[u8],
    packed: &[u8],
) -> Result<Vec<u8>, StoreError> {
    let mut stored = [&[BODY_FORMAT][..], &id.to_bytes(), &(Key::sealed_len(remarks) as u32).to_be_bytes()].concat();
    key.seal(&leaf.0, remarks, &mut stored)?;
    key.seal(&leaf.0, packed, &mut stored)?;
    Ok(stored)
}

pub(crate) fn key_of(stored: &[u8]) -> Option<KeyId> {
    Some(KeyId::split(stored.strip_prefix(&[BODY_FORMAT])?)?.0)
}

/// A stored body whose key is there.
pub(crate) struct Unlocked<'a> {
    head: &'a Head,
    /// Absent for a record of the first format, whose header is whole.
    pub remarks: Option<Remarks>,
    content: Content<'a>,
}

enum Content<'a> {
    Sealed(Box<Key>, &'a [u8]),
    Packed(Vec<u8>),
}

impl<'a> Unlocked<'a> {
    /// None if its key is lost.
    pub fn new(head: &'a Head, stored: &'a [u8], keys: &Keys) -> Result<Option<Self>, StoreError> {
        let Some(rest) = stored.strip_prefix(&[BODY_FORMAT]) else {
            let packed = migration::open_first_body(head, stored, keys)?;
            return Ok(packed.map(|packed| Self { head, remarks: None, content: Content::Packed(packed) }));
        };
        let (id, rest) = KeyId::split(rest).ok_or_else(damaged)?;
        let Some(key) = keys.of_records.get(id)? else { return Ok(None) };
        let (length, rest) = rest.split_first_chunk().ok_or_else(damaged)?;
        let (remarks, sealed) = rest.split_at_checked(u32::from_be_bytes(*length) as usize).ok_or_else(damaged)?;
        let remarks = key.open(&head.leaf().hash().0, remarks).ok_or_else(damaged)?;
        let remarks = remarks
            .split_first_chunk()
            .map(|(salt, json)| Remarks { salt: *salt, json: String::from_utf8_lossy(json).into_owned() });
        if remarks.as_ref().is_some_and(|remarks| !remarks.belong_to(&head.json)) {
            return Err(damaged());
        }
        Ok(Some(Self { head, remarks, content: Content::Sealed(Box::new(key), sealed) }))
    }

    /// The body, checked against its commitments.
    pub fn open(self) -> Result<Body, StoreError> {
        let Self { head, remarks, content } = self;
        let open = || {
            let packed = match content {
                Content::Sealed(key, sealed) => key.open(&head.leaf().hash().0, sealed)?,
                Content::Packed(packed) => packed,
            };
            let plain = lz4_flex::decompress_size_prepended(&packed).ok()?;
            let (raw_salt, rest) = plain.split_first_chunk()?;
            let (text_salt, rest) = rest.split_first_chunk()?;
            let (raw_len, rest) = rest.split_first_chunk()?;
            let (raw, text) = rest.split_at_checked(u64::from_be_bytes(*raw_len).try_into().ok()?)?;
            let committed = commit(raw_salt, raw) == head.raw && commit(text_salt, text) == head.text;
            let text = str::from_utf8(text).ok()?.to_owned();
            committed.then(|| Body { text_salt: *text_salt, raw: raw.to_vec(), text, remarks })
        };
        open().ok_or_else(damaged)
    }
}

fn damaged() -> StoreError {
    invalid("its body is not the one that was recorded")
}
