//! Checkpoints and keys in the C2SP `tlog-checkpoint` and `signed-note` formats.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use linesman_core::Digest;
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};

use crate::error::invalid;
use crate::{StoreError, merkle};

const ED25519_TYPE: u8 = 1;
const PRIVATE_PREFIX: &str = "PRIVATE+KEY+";

/// A log's size and root hash.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Checkpoint {
    pub size: u64,
    pub root: Digest,
}

impl Checkpoint {
    pub(crate) fn sign(&self, key: &SigningKey) -> String {
        let PublicKey { name, .. } = &key.public;
        let body = format!("{name}\n{}\n{}\n", self.size, BASE64_STANDARD.encode(self.root.0));
        let signature = [&key.public.id()[..], &key.sign(body.as_bytes())].concat();
        format!("{body}\n\u{2014} {name} {}\n", BASE64_STANDARD.encode(signature))
    }

    /// Whether `proof`, an RFC 9162 consistency proof, shows that this log only adds to that one.
    pub fn extends(&self, earlier: &Self, proof: &[Digest]) -> bool {
        merkle::is_consistent(proof, (earlier.size, &earlier.root), (self.size, &self.root))
    }

    /// The signed notes within a text: a file of them, a report's JSON, a message, or lines of syslog.
    pub fn notes_in(text: &str) -> Vec<String> {
        let text = text.replace("\\n", "\n").replace("#012", "\n").replace("\\u2014", "\u{2014}");
        let is_apart = |c: char| c.is_whitespace() || "\"'`>".contains(c);
        let words: Vec<&str> = text.split(is_apart).filter(|word| !word.is_empty()).collect();
        let note = |words: &[&str]| match words {
            [size, root, "\u{2014}", name, signature] => {
                Some(format!("{name}\n{size}\n{root}\n\n\u{2014} {name} {signature}\n"))
            }
            _ => None,
        };
        words.windows(5).filter_map(note).collect()
    }

    /// For a log whose key has been rotated. The error names the last key.
    pub(crate) fn open_by_any(note: &str, keys: &[PublicKey]) -> Result<Self, StoreError> {
        let opened = keys.iter().map(|key| Self::open(note, key));
        opened.reduce(Result::or).unwrap_or_else(|| Err(invalid("there is no key")))
    }

    /// Reads a signed note, if `key` signed it.
    pub fn open(note: &str, key: &PublicKey) -> Result<Self, StoreError> {
        let malformed = || invalid("the checkpoint is malformed");
        let (body, signatures) = note.rsplit_once("\n\n").ok_or_else(malformed)?;
        let body = format!("{body}\n");
        let signer = format!("\u{2014} {} ", key.name);
        let signed = signatures
            .lines()
            .filter_map(|line| BASE64_STANDARD.decode(line.strip_prefix(&signer)?).ok())
            .any(|bytes| bytes.strip_prefix(&key.id()).is_some_and(|rest| key.verifies(body.as_bytes(), rest)));
        let mut lines = body.lines();
        if !signed || lines.next() != Some(&key.name) {
            return Err(invalid(format!("the checkpoint is not signed by {key}")));
        }
        let size = lines.next().and_then(|line| line.parse().ok()).ok_or_else(malformed)?;
        let root = lines.next().and_then(|line| BASE64_STANDARD.decode(line).ok()?.try_into().ok());
        Ok(Self { size, root: Digest(root.ok_or_else(malformed)?) })
    }
}

/// What `evidence key` prints: all that is needed to verify.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PublicKey {
    name: String,
    bytes: [u8; 32],
}

impl PublicKey {
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        UnparsedPublicKey::new(&ED25519, &self.bytes).verify(message, signature).is_ok()
    }

    fn id(&self) -> [u8; 4] {
        let Digest([a, b, c, d, ..]) = Digest::of_parts(&[self.name.as_bytes(), &[b'\n', ED25519_TYPE], &self.bytes]);
        [a, b, c, d]
    }

    fn encode(&self, material: &[u8]) -> String {
        let material = BASE64_STANDARD.encode([&[ED25519_TYPE], material].concat());
        format!("{}+{}+{material}", self.name, hex::encode(self.id()))
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.encode(&self.bytes))
    }
}

impl FromStr for PublicKey {
    type Err = StoreError;

    fn from_str(text: &str) -> Result<Self, StoreError> {
        let key = decode(text).map(|(name, bytes)| Self { name: name.to_owned(), bytes });
        key.filter(|key| key.to_string() == text.trim()).ok_or_else(|| {
            StoreError::BadKey("that is not a whole public key; `linesman evidence key` prints one".to_owned())
        })
    }
}

pub(crate) struct SigningKey {
    pair: Ed25519KeyPair,
    pub public: PublicKey,
}

impl SigningKey {
    fn from_seed(name: &str, seed: &[u8; 32]) -> Option<Self> {
        let pair = Ed25519KeyPair::from_seed_unchecked(seed).ok()?;
        let bytes = pair.public_key().as_ref().try_into().ok()?;
        Some(Self { pair, public: PublicKey { name: name.to_owned(), bytes } })
    }

    /// The contents of a key file.
    pub fn encode(name: &str, seed: &[u8; 32]) -> Option<String> {
        Some(format!("{PRIVATE_PREFIX}{}\n", Self::from_seed(name, seed)?.public.encode(seed)))
    }

    pub fn decode(text: &str) -> Option<Self> {
        let (name, seed) = decode(text.strip_prefix(PRIVATE_PREFIX)?)?;
        Self::from_seed(name, &seed)
    }

    pub fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.pair.sign(message).as_ref().to_vec()
    }
}

fn decode(text: &str) -> Option<(&str, [u8; 32])> {
    let mut parts = text.trim().splitn(3, '+');
    let (name, _id, material) = (parts.next()?, parts.next()?, parts.next()?);
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_graphic()) {
        return None;
    }
    Some((name, BASE64_STANDARD.decode(material).ok()?.strip_prefix(&[ED25519_TYPE])?.try_into().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(seed: u8) -> SigningKey {
        SigningKey::decode(&SigningKey::encode("example.org/log", &[seed; 32]).unwrap()).unwrap()
    }

    #[test]
    fn a_checkpoint_opens_only_under_its_signer_and_unchanged() {
        let checkpoint = Checkpoint { size: 12, root: Digest::of("root") };
        let note = checkpoint.sign(&key(1));
        assert_eq!(Checkpoint::open(&note, &key(1).public.to_string().parse().unwrap()).unwrap(), checkpoint);
        assert!(Checkpoint::open(&note, &key(2).public).is_err());
        assert!(Checkpoint::open(&note.replace("\n12\n", "\n13\n"), &key(1).public).is_err());
    }

    #[test]
    fn reads_the_published_key_of_the_go_checksum_database() {
        let published = "sum.golang.org+033de0ae+Ac4zctda0e5eza+HJyk9SxEdh+s3Ux18htTTAD8OuAn8";
        assert_eq!(published.parse::<PublicKey>().unwrap().to_string(), published);
        assert!(published.replace("033de0ae", "033de0af").parse::<PublicKey>().is_err());
    }
}
