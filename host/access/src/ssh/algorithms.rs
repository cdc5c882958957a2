//! The algorithms on offer.

use russh::keys::{Algorithm, EcdsaCurve, HashAlg};
use russh::{AlgorithmKind, Preferred, cipher, compression, kex, mac};

use super::{HostKey, OpenError};

/// Fixed groups rank above group exchange, for which many devices have only small primes.
const KEY_EXCHANGES: [kex::Name; 10] = [
    kex::MLKEM768X25519_SHA256,
    kex::CURVE25519,
    kex::CURVE25519_PRE_RFC_8731,
    kex::ECDH_SHA2_NISTP256,
    kex::ECDH_SHA2_NISTP384,
    kex::ECDH_SHA2_NISTP521,
    kex::DH_G14_SHA256,
    kex::DH_G16_SHA512,
    kex::DH_G18_SHA512,
    kex::DH_GEX_SHA256,
];
const OLD_KEY_EXCHANGES: [kex::Name; 3] = [kex::DH_G14_SHA1, kex::DH_GEX_SHA1, kex::DH_G1_SHA1];
/// Not algorithms, but they are announced in the same list.
const EXTENSIONS: [kex::Name; 2] = [kex::EXTENSION_SUPPORT_AS_CLIENT, kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT];
const HOST_KEYS: [Algorithm; 6] = [
    Algorithm::Ed25519,
    Algorithm::Ecdsa { curve: EcdsaCurve::NistP256 },
    Algorithm::Ecdsa { curve: EcdsaCurve::NistP384 },
    Algorithm::Ecdsa { curve: EcdsaCurve::NistP521 },
    Algorithm::Rsa { hash: Some(HashAlg::Sha512) },
    Algorithm::Rsa { hash: Some(HashAlg::Sha256) },
];
const OLD_HOST_KEYS: [Algorithm; 2] = [Algorithm::Rsa { hash: None }, Algorithm::Dsa];
const CIPHERS: [cipher::Name; 6] = [
    cipher::AES_256_GCM,
    cipher::AES_128_GCM,
    cipher::CHACHA20_POLY1305,
    cipher::AES_256_CTR,
    cipher::AES_192_CTR,
    cipher::AES_128_CTR,
];
const OLD_CIPHERS: [cipher::Name; 4] =
    [cipher::AES_256_CBC, cipher::AES_192_CBC, cipher::AES_128_CBC, cipher::TRIPLE_DES_CBC];
const MACS: [mac::Name; 4] = [mac::HMAC_SHA256_ETM, mac::HMAC_SHA512_ETM, mac::HMAC_SHA256, mac::HMAC_SHA512];
const OLD_MACS: [mac::Name; 2] = [mac::HMAC_SHA1_ETM, mac::HMAC_SHA1];

pub(super) fn preferred(allow_old: bool, pins: &[HostKey]) -> Preferred {
    fn offer<T: Clone>(usual: &[T], old: &[T], allow_old: bool) -> Vec<T> {
        [usual, if allow_old { old } else { &[] }].concat()
    }
    // A device with several host keys must present one of a kind that is pinned.
    let mut host_keys = offer(&HOST_KEYS, &OLD_HOST_KEYS, allow_old);
    host_keys.sort_by_key(|algorithm| !pins.iter().any(|pin| pin.signs_with(algorithm)));
    Preferred {
        kex: [offer(&KEY_EXCHANGES, &OLD_KEY_EXCHANGES, allow_old), EXTENSIONS.into()].concat().into(),
        key: host_keys.into(),
        cipher: offer(&CIPHERS, &OLD_CIPHERS, allow_old).into(),
        mac: offer(&MACS, &OLD_MACS, allow_old).into(),
        compression: vec![compression::NONE, compression::ZLIB_LEGACY, compression::ZLIB].into(),
        ..Preferred::DEFAULT
    }
}

pub(super) fn none_shared(kind: &AlgorithmKind, mut ours: Vec<String>, mut theirs: Vec<String>) -> OpenError {
    fn names<T: AsRef<str>>(algorithms: &[T]) -> Vec<String> {
        algorithms.iter().map(|algorithm| algorithm.as_ref().into()).collect()
    }
    let (kind, old) = match kind {
        AlgorithmKind::Kex => ("key exchange", names(&OLD_KEY_EXCHANGES)),
        AlgorithmKind::Key => ("host key algorithm", names(&OLD_HOST_KEYS)),
        AlgorithmKind::Cipher => ("cipher", names(&OLD_CIPHERS)),
        AlgorithmKind::Mac => ("MAC", names(&OLD_MACS)),
        AlgorithmKind::Compression => ("compression", Vec::new()),
    };
    for list in [&mut ours, &mut theirs] {
        list.retain(|name| !name.starts_with("ext-info-") && !name.starts_with("kex-strict-"));
    }
    OpenError::NoSharedAlgorithm { kind, old_would_do: theirs.iter().any(|name| old.contains(name)), ours, theirs }
}
