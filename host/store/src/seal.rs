//! The stored form of a record: a leaf of three commitments, a header in the clear, and an encrypted body.

use linesman_core::Digest;
use ring::aead::{Aad, NONCE_LEN, Nonce};

use crate::error::invalid;
use crate::keys::{Keys, random};
use crate::{Entry, StoreError, merkle};

const LEAF_FORMAT: u8 = 1;
const DAY_LEN: usize = "2000-01-01".len();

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

pub(crate) fn seal(entry: Entry, keys: &Keys) -> Result<(Head, Vec<u8>), StoreError> {
    let Entry { header, raw, text } = entry;
    let (raw_salt, text_salt) = (random()?, random()?);
    let json = serde_json::to_string(&header).map_err(|error| StoreError::Database(error.to_string()))?;
    let head = Head { salt: random()?, raw: commit(&raw_salt, &raw), text: commit(&text_salt, text.as_bytes()), json };

    // Compressed as one, the text of a short reply is mostly references to its raw bytes.
    let raw_len = (raw.len() as u64).to_be_bytes();
    let plain = [&raw_salt[..], &text_salt, &raw_len, &raw, text.as_bytes()].concat();
    let mut sealed = lz4_flex::compress_prepend_size(&plain);
    let day = header.collected_at.strftime("%Y-%m-%d").to_string();
    let nonce = random::<NONCE_LEN>()?;
    keys.of_day_or_new(&day)?
        .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(head.leaf().hash().0), &mut sealed)
        .map_err(|_| StoreError::Database("a reply is too large to encrypt".to_owned()))?;
    Ok((head, [day.as_bytes(), &nonce, &sealed].concat()))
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
