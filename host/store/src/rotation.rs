//! Changing the signing key. The old key signs its successor, so whoever trusts one can follow to the present one.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::checkpoint::SigningKey;
use crate::error::invalid;
use crate::keys::Keys;
use crate::{PublicKey, Store, StoreError};

/// The old key, the new one and the old one's signature, with spaces between.
pub(crate) fn succession(old: &SigningKey, new: &PublicKey) -> String {
    format!("{} {new} {}", old.public, BASE64_STANDARD.encode(old.sign(&message(&old.public, new))))
}

fn message(old: &PublicKey, new: &PublicKey) -> Vec<u8> {
    format!("linesman succession 1\n{old}\n{new}\n").into_bytes()
}

/// Every key that the successions name, oldest first. Each must be signed by the one before.
pub(crate) fn lineage(successions: &[String]) -> Result<Vec<PublicKey>, StoreError> {
    let mut keys: Vec<PublicKey> = Vec::new();
    for line in successions {
        let read = || {
            let [old, new, signature] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
            let (old, new): (PublicKey, PublicKey) = (old.parse().ok()?, new.parse().ok()?);
            let is_signed = old.verifies(&message(&old, &new), &BASE64_STANDARD.decode(signature).ok()?);
            (is_signed && keys.last().is_none_or(|last| *last == old)).then_some((old, new))
        };
        let (old, new) = read().ok_or_else(|| invalid("a change of key is not signed by the key before it"))?;
        keys.extend(keys.is_empty().then_some(old).into_iter().chain([new]));
    }
    Ok(keys)
}

impl PublicKey {
    /// The latest key that this one vouches for, which may be itself.
    pub fn follow(&self, successions: &[String]) -> Result<Self, StoreError> {
        let mut keys = lineage(successions)?;
        Ok(keys.contains(self).then(|| keys.pop()).flatten().unwrap_or_else(|| self.clone()))
    }
}

impl Store {
    pub fn successions(&self) -> Vec<String> {
        self.keys().successions.clone()
    }

    /// A site's public keys, oldest first, without opening its store.
    pub fn public_keys_of(site: &Path) -> Result<Vec<PublicKey>, StoreError> {
        Keys::public(site)
    }

    /// The store must be closed. It is signed by the new key from its next opening.
    pub fn rotate_key(site: &Path) -> Result<PublicKey, StoreError> {
        Keys::rotate(site)
    }
}
