//! Certificates and keys that site.toml names, and the cryptography that every TLS connection uses.

use std::path::Path;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// ring is the only cryptography in the binary.
pub fn cryptography() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "deprecated only for lacking post-quantum key exchange")]
    Arc::new(rustls::crypto::ring::default_provider())
}

/// For libraries that take no provider, and would panic without one.
pub fn install_cryptography() {
    // An error means that one is installed already.
    let _ = CryptoProvider::clone(&cryptography()).install_default();
}

fn read(path: &Path) -> Result<String, String> {
    crate::text::read(path).map_err(|error| format!("{} cannot be read: {error}", path.display()))
}

pub fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(read(path)?.as_bytes()).flatten().collect();
    if found.is_empty() { Err(format!("{} holds no certificate in PEM form", path.display())) } else { Ok(found) }
}

pub fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>, String> {
    let key = PrivateKeyDer::from_pem_slice(read(path)?.as_bytes());
    key.map_err(|_| format!("{} holds no key in PEM form without a passphrase", path.display()))
}
