//! What a login can prove itself with.

use std::path::PathBuf;
use std::sync::Arc;

use russh::keys::{Certificate, PrivateKey};
use secrecy::{ExposeSecret, SecretString};

/// A credential with its secrets read. Keys are tried first, then the agent, then the password, once.
#[derive(Debug, Clone, Default)]
pub struct Login {
    pub username: String,
    pub password: Option<SecretString>,
    pub key: Option<Key>,
    pub agent: Option<Agent>,
    pub enable: Option<SecretString>,
}

impl Login {
    pub fn with_password(username: impl Into<String>, password: impl Into<SecretString>) -> Self {
        Self { username: username.into(), password: Some(password.into()), ..Self::default() }
    }
}

/// A private key, decrypted, and perhaps its certificate.
#[derive(Debug, Clone)]
pub struct Key {
    pub(super) private: Arc<PrivateKey>,
    pub(super) certificate: Option<Arc<Certificate>>,
}

/// An ssh-agent, and perhaps a certificate for one of its keys.
#[derive(Debug, Clone)]
pub struct Agent {
    pub(super) socket: PathBuf,
    pub(super) certificate: Option<Arc<Certificate>>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum IdentityError {
    #[error("the private key is encrypted; give the credential a `passphrase`")]
    NeedsPassphrase,
    #[error("the private key cannot be read; the passphrase may be wrong")]
    WrongPassphrase,
    #[error("this is a public key; `key` needs the private one, whose name has no .pub")]
    PublicKey,
    #[error("the private key is not in OpenSSH, PEM, PKCS#8 or PuTTY format, or is damaged")]
    Unreadable,
    #[error("the certificate is not in OpenSSH's format: {0}")]
    Certificate(String),
    #[error("the certificate is for another key")]
    CertificateOfAnotherKey,
    #[error("the ssh-agent cannot be used: {0}")]
    Agent(String),
}

impl Key {
    /// Decrypting is slow by design, so do it once for a credential, away from the async threads.
    pub fn parse(
        text: &SecretString,
        passphrase: Option<&SecretString>,
        certificate: Option<&str>,
    ) -> Result<Self, IdentityError> {
        let (text, passphrase) = (text.expose_secret().trim(), passphrase.map(ExposeSecret::expose_secret));
        if russh::keys::PublicKey::from_openssh(text).is_ok() {
            return Err(IdentityError::PublicKey);
        }
        // The library's own message is left out, in case it quotes the key.
        let private = match (russh::keys::decode_secret_key(text, None), passphrase) {
            (Ok(private), _) => private,
            (Err(error), _) if !matches!(error, russh::keys::Error::KeyIsEncrypted) && !is_marked_encrypted(text) => {
                return Err(IdentityError::Unreadable);
            }
            (Err(_), None) => return Err(IdentityError::NeedsPassphrase),
            (Err(_), Some(_)) => {
                russh::keys::decode_secret_key(text, passphrase).map_err(|_| IdentityError::WrongPassphrase)?
            }
        };
        let certificate = parse_certificate(certificate)?;
        if certificate.as_ref().is_some_and(|certificate| certificate.public_key() != private.public_key().key_data()) {
            return Err(IdentityError::CertificateOfAnotherKey);
        }
        Ok(Self { private: Arc::new(private), certificate })
    }
}

fn is_marked_encrypted(key: &str) -> bool {
    key.contains("ENCRYPTED") || key.contains("Encryption: aes")
}

impl Agent {
    pub fn new(socket: PathBuf, certificate: Option<&str>) -> Result<Self, IdentityError> {
        Ok(Self { socket, certificate: parse_certificate(certificate)? })
    }

    /// The agent that `SSH_AUTH_SOCK` names.
    pub fn from_environment(certificate: Option<&str>) -> Result<Self, IdentityError> {
        let socket = std::env::var_os("SSH_AUTH_SOCK").filter(|socket| !socket.is_empty());
        Self::new(socket.ok_or(IdentityError::Agent("SSH_AUTH_SOCK is not set".into()))?.into(), certificate)
    }
}

fn parse_certificate(text: Option<&str>) -> Result<Option<Arc<Certificate>>, IdentityError> {
    let parsed = text.map(|text| Certificate::from_openssh(text.trim()).map(Arc::new));
    parsed.transpose().map_err(|error| IdentityError::Certificate(error.to_string()))
}
