//! A device's public host key.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use russh::keys::{Algorithm, HashAlg, PublicKey};

/// It reads and prints as `ssh-ed25519 AAAA...`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostKey(Arc<PublicKey>);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("not a public key in OpenSSH's format: {0}")]
pub struct BadHostKey(String);

impl HostKey {
    /// Leaves out the comment, which is no part of the key.
    pub(super) fn new(key: &PublicKey) -> Self {
        Self(Arc::new(key.key_data().clone().into()))
    }

    /// `SHA256:...`, as `ssh-keygen -l` prints it.
    pub fn fingerprint(&self) -> String {
        self.0.fingerprint(HashAlg::Sha256).to_string()
    }

    /// Such as `ssh-ed25519`.
    pub fn kind(&self) -> String {
        self.0.algorithm().to_string()
    }

    pub(super) fn signs_with(&self, algorithm: &Algorithm) -> bool {
        match (self.0.algorithm(), algorithm) {
            (Algorithm::Rsa { .. }, Algorithm::Rsa { .. }) => true,
            (own, other) => own == *other,
        }
    }
}

impl FromStr for HostKey {
    type Err = BadHostKey;

    fn from_str(text: &str) -> Result<Self, BadHostKey> {
        PublicKey::from_openssh(text.trim()).map(|key| Self::new(&key)).map_err(|error| BadHostKey(error.to_string()))
    }
}

impl fmt::Display for HostKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.to_openssh().map_err(|_| fmt::Error)?)
    }
}
