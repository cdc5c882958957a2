//! `[credentials.NAME]`: an account and the ways to prove it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer};

use super::{Config, Mistake, anchored, values};
use crate::SecretSource;

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Credential {
    #[serde(deserialize_with = "values::line")]
    pub username: String,
    /// For the password and keyboard-interactive methods alike.
    pub password: Option<SecretSource>,
    /// The text of a private key. A bare path stands for `{ file = PATH }`.
    #[serde(default, deserialize_with = "key")]
    pub key: Option<SecretSource>,
    pub passphrase: Option<SecretSource>,
    /// An OpenSSH certificate for `key`, or for a key in the agent.
    pub certificate: Option<PathBuf>,
    /// Use the keys of the ssh-agent at `SSH_AUTH_SOCK`.
    #[serde(default)]
    pub agent: bool,
    pub enable: Option<SecretSource>,
}

fn key<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<SecretSource>, D::Error> {
    use serde::de::Error;
    match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) if text.contains("PRIVATE KEY") || text.contains('\n') => {
            Err(D::Error::custom("a key itself is never written in site.toml; save it in a file and give its path"))
        }
        toml::Value::String(path) => Ok(Some(SecretSource::File(path.into()))),
        source => SecretSource::deserialize(source).map(Some).map_err(|error| D::Error::custom(error.message())),
    }
}

pub(super) fn settle(config: &mut Config, dir: &Path) -> Result<(), Mistake> {
    for (name, credential) in &mut config.credentials {
        let Credential { password, key, passphrase, certificate, agent, enable, .. } = credential;
        let wrong = |key: &str, message: &str| Err(Mistake::new(&["credentials", name, key], message));
        if password.is_none() && key.is_none() && !*agent {
            return wrong(
                "password",
                r#"there is no way to log in; add password = { env = "NAME" }, key = "PATH" or agent = true"#,
            );
        }
        if passphrase.is_some() && key.is_none() {
            return wrong("passphrase", "a passphrase unlocks a key; add `key`, or use `password`");
        }
        if certificate.is_some() && key.is_none() && !*agent {
            return wrong("certificate", "a certificate needs its private key; add `key`, or agent = true");
        }
        *certificate = certificate.as_deref().map(|path| anchored(path, dir));
        [password, key, passphrase, enable].into_iter().flatten().for_each(|secret| secret.anchor(dir));
    }
    Ok(())
}
