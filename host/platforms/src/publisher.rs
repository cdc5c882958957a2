//! The Ed25519 keys with which publishers sign plugins.

use std::fmt;
use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use linesman_core::Digest;
use ring::rand::{SecureRandom, SystemRandom};
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};

use crate::{Error, files};

/// A signature section is this byte, the public key and the signature.
const SIGNATURE_FORMAT: u8 = 1;

/// What stands before the seed in a PKCS #8 key (RFC 8410). ring writes a newer form, which OpenSSL does not read.
const PKCS8_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

/// Written as `ed25519:` and Base64.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PublicKey([u8; 32]);

impl PublicKey {
    /// The signer, if the section holds a good signature over the digest.
    pub(crate) fn verify(section: &[u8], signed: Digest) -> Result<Self, String> {
        let Some((key, signature)) = section.strip_prefix(&[SIGNATURE_FORMAT]).and_then(<[u8]>::split_first_chunk)
        else {
            return Err("its signature is damaged, or in a format that needs a newer Linesman".into());
        };
        match UnparsedPublicKey::new(&ED25519, key).verify(message(signed).as_bytes(), signature) {
            Ok(()) => Ok(Self(*key)),
            Err(_) => Err("its signature does not hold: the file was changed after it was signed".into()),
        }
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ed25519:{}", BASE64.encode(self.0))
    }
}

impl FromStr for PublicKey {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bytes = text.trim().strip_prefix("ed25519:").and_then(|key| BASE64.decode(key).ok()?.try_into().ok());
        bytes.map(Self).ok_or_else(|| "a publisher's key is \"ed25519:\" and 44 characters of Base64".to_owned())
    }
}

pub struct SigningKey(Ed25519KeyPair);

impl SigningKey {
    /// Makes a key in a new PEM file that only its owner can read.
    pub fn create(path: &Path) -> Result<Self, Error> {
        let mut seed = [0; 32];
        SystemRandom::new().fill(&mut seed).map_err(|_| Error::file(path, "the system gave no random bytes"))?;
        let body = BASE64.encode([PKCS8_PREFIX, &seed].concat());
        let pem = format!("-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----\n");
        let created = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path);
        created
            .and_then(|mut file| file.write_all(pem.as_bytes()).and_then(|()| file.sync_all()))
            .map_err(|error| Error::file(path, format!("cannot be created: {error}")))?;
        Self::read(path)
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        let pem = files::read_text(path)?;
        let body: String = pem.lines().map(str::trim).filter(|line| !line.starts_with("-----")).collect();
        let pair = BASE64.decode(body).ok().and_then(|der| Ed25519KeyPair::from_pkcs8_maybe_unchecked(&der).ok());
        let wrong = "this is not an unencrypted Ed25519 private key in PEM; make one with `linesman plugin keygen`";
        pair.map(Self).ok_or_else(|| Error::file(path, wrong))
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.public_key().as_ref().try_into().expect("an Ed25519 public key has 32 bytes"))
    }

    pub(crate) fn sign(&self, signed: Digest) -> Vec<u8> {
        [&[SIGNATURE_FORMAT], &self.public().0[..], self.0.sign(message(signed).as_bytes()).as_ref()].concat()
    }
}

/// Names its purpose, so that a signature made for anything else cannot pass as a plugin's.
fn message(signed: Digest) -> String {
    format!("linesman plugin signature v1\nsha256 {signed}\n")
}
