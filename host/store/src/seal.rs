//! The stored form of a record: a leaf of three commitments, a header in the clear, and an encrypted body.

use std::thread;

use linesman_core::{CaseId, Digest};
use ring::aead::{Aad, NONCE_LEN, Nonce};

use crate::error::invalid;
use crate::keys::{Keys, random};
use crate::{Header, StoreError, merkle};

const LEAF_FORMAT: u8 = 1;
const DAY_LEN: usize = "2000-01-01".len();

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

pub(crate) struct Body {
    pub text_salt: Salt,
    pub raw: Vec<u8>,
    pub text: String,
}

/// A record that is hashed and compressed, which is done before it queues for the one writer.
pub(crate) struct Packed {
    pub head: Head,
    pub leaf_hash: Digest,
    pub case: Option<CaseId>,
    day: String,
    nonce: [u8; NONCE_LEN],
    body: Vec<u8>,
}

impl Packed {
    pub fn new(header: &Header, raw: Vec<u8>, text: &str) -> Result<Self, StoreError> {
        let json = serde_json::to_string(header).map_err(|error| StoreError::Database(error.to_string()))?;
        let drawn = random::<{ 3 * size_of::<Salt>() + NONCE_LEN }>()?;
        let (&[salt, raw_salt, text_salt], nonce) = drawn.as_chunks() else { unreachable!("three salts were drawn") };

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
        let (day, nonce) = (header.collected_at.strftime("%Y-%m-%d").to_string(), std::array::from_fn(|at| nonce[at]));
        Ok(Self { leaf_hash: head.leaf().hash(), head, case: header.case, day, nonce, body })
    }

    /// The body as it is stored. Only the writer does this, since it is the writer that destroys a day's key.
    pub fn seal(self, keys: &Keys) -> Result<Vec<u8>, StoreError> {
        let Self { leaf_hash, day, nonce, mut body, .. } = self;
        let tag = keys
            .of_day_or_new(&day)?
            .seal_in_place_separate_tag(Nonce::assume_unique_for_key(nonce), Aad::from(leaf_hash.0), &mut body)
            .map_err(|_| StoreError::Database("a reply is too large to encrypt".to_owned()))?;
        Ok([day.as_bytes(), &nonce, &body, tag.as_ref()].concat())
    }
}

/// The day whose key a stored body is sealed with.
pub(crate) fn day_of(stored: &[u8]) -> String {
    String::from_utf8_lossy(&stored[..DAY_LEN.min(stored.len())]).into_owned()
}

/// The body, checked against its commitments, or none if its day's key was destroyed.
pub(crate) fn unseal(head: &Head, stored: &[u8], keys: &Keys) -> Result<Option<Body>, StoreError> {
    let damaged = || invalid("its body is not the one that was recorded");
    let (day, rest) = stored.split_at_checked(DAY_LEN).ok_or_else(damaged)?;
    let day = str::from_utf8(day).ok().filter(|day| day.parse::<jiff::civil::Date>().is_ok()).ok_or_else(damaged)?;
    let Some(key) = keys.of_day(day)? else { return Ok(None) };
    let open = || {
        let (nonce, sealed) = rest.split_first_chunk()?;
        let mut sealed = sealed.to_vec();
        let nonce = Nonce::assume_unique_for_key(*nonce);
        let packed = key.open_in_place(nonce, Aad::from(head.leaf().hash().0), &mut sealed).ok()?;
        let plain = lz4_flex::decompress_size_prepended(packed).ok()?;
        let (raw_salt, rest) = plain.split_first_chunk()?;
        let (text_salt, rest) = rest.split_first_chunk()?;
        let (raw_len, rest) = rest.split_first_chunk()?;
        let (raw, text) = rest.split_at_checked(u64::from_be_bytes(*raw_len).try_into().ok()?)?;
        let committed = commit(raw_salt, raw) == head.raw && commit(text_salt, text) == head.text;
        let text = str::from_utf8(text).ok()?.to_owned();
        committed.then(|| Body { text_salt: *text_salt, raw: raw.to_vec(), text })
    };
    open().map(Some).ok_or_else(damaged)
}
