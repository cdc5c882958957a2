//! The age public keys that a backup is encrypted to.

#![expect(deprecated, reason = "X25519 keys are what most installed copies of age-keygen make")]

use age::{Identity, Recipient, pq, x25519};

/// Never empty. age does not let one file have keys of both kinds.
#[derive(Debug, Clone, PartialEq)]
pub enum Recipients {
    Classic(Vec<x25519::Recipient>),
    PostQuantum(Vec<pq::Recipient>),
}

impl Recipients {
    /// The error does not repeat a key, since a private one is easily pasted here.
    pub fn parse(keys: &[String]) -> Result<Self, String> {
        fn all<Key: std::str::FromStr>(keys: &[String]) -> Option<Vec<Key>> {
            keys.iter().map(|key| key.trim().parse().ok()).collect()
        }
        let parsed = all(keys).map(Self::Classic).or_else(|| all(keys).map(Self::PostQuantum));
        parsed.filter(|_| !keys.is_empty()).ok_or_else(|| {
            "must be public keys as `age-keygen` prints them, which begin with age1; all post-quantum, or none".into()
        })
    }

    pub fn keys(&self) -> Vec<String> {
        match self {
            Self::Classic(keys) => keys.iter().map(ToString::to_string).collect(),
            Self::PostQuantum(keys) => keys.iter().map(ToString::to_string).collect(),
        }
    }

    /// These and a new one, with its private half. So the box can read back what it wrote, and keep no key to it.
    pub fn and_one_more(&self) -> (Vec<Box<dyn Recipient>>, Box<dyn Identity + Send + Sync>) {
        fn boxed<Key: Recipient + Clone + 'static>(keys: &[Key], more: Key) -> Vec<Box<dyn Recipient>> {
            keys.iter().cloned().chain([more]).map(|key| Box::new(key) as _).collect()
        }
        match self {
            Self::Classic(keys) => {
                let own = x25519::Identity::generate();
                (boxed(keys, own.to_public()), Box::new(own))
            }
            Self::PostQuantum(keys) => {
                let own = pq::Identity::generate();
                (boxed(keys, own.to_public()), Box::new(own))
            }
        }
    }
}
