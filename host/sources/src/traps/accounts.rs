//! The communities and users that traps may come with.

use std::collections::HashSet;

use async_snmp::v3::MasterKeys;
use async_snmp::{AuthProtocol, Community, PrivProtocol};
use linesman_site::SecretSource;
use linesman_site::config::{SnmpAuth, SnmpPrivacy, Sources, TrapAccount};
use secrecy::{ExposeSecret, SecretString};

use crate::hub::Hub;

pub(super) struct Accounts(Vec<Account>);

struct Account {
    proof: Proof,
    /// Absent: every node.
    nodes: Option<HashSet<String>>,
}

enum Proof {
    Community(SecretString),
    /// Vendors lengthen a key for AES-192 and AES-256 in one of two ways, so those have two sets of keys.
    User(String, Vec<MasterKeys>),
}

impl Accounts {
    pub async fn read(hub: &Hub, settings: &[TrapAccount]) -> Result<Self, String> {
        let mut accounts = Vec::new();
        for (index, account) in settings.iter().enumerate() {
            let wrong = |why: String| format!("sources.traps.accounts, number {}: {why}", index + 1);
            let secret = async |source: &Option<SecretSource>| match source {
                Some(source) => hub.secret(source).await.map(Some).map_err(|failure| wrong(failure.detail)),
                None => Ok(None),
            };
            let proof = match (&account.username, secret(&account.auth_password).await?) {
                (Some(name), Some(password)) => {
                    let privacy = secret(&account.privacy_password).await?;
                    let keys = keys(account, password.expose_secret(), privacy.as_ref().map(|it| it.expose_secret()));
                    Proof::User(name.clone(), keys.map_err(wrong)?)
                }
                _ => Proof::Community(secret(&account.community).await?.unwrap_or_default()),
            };
            let rows = hub.site.inventory.devices().iter().filter(|row| Sources::holds(&account.devices, row));
            let nodes = (!account.devices.is_empty()).then(|| rows.map(|row| row.node().to_owned()).collect());
            accounts.push(Account { proof, nodes });
        }
        Ok(Self(accounts))
    }

    pub fn example() -> Self {
        let keys = keys(&TrapAccount::default(), "authpass", Some("privpass")).unwrap_or_default();
        let proofs = [Proof::Community("public".into()), Proof::User("noc".to_owned(), keys)];
        Self(proofs.map(|proof| Account { proof, nodes: None }).into())
    }

    pub fn is_for(&self, account: usize, node: &str) -> bool {
        self.0[account].nodes.as_ref().is_none_or(|nodes| nodes.contains(node))
    }

    pub fn with_community(&self, given: &Community) -> Vec<usize> {
        let fits = |index: &usize| matches!(&self.0[*index].proof, Proof::Community(own) if given.matches(own.expose_secret()));
        (0..self.0.len()).filter(fits).collect()
    }

    /// Each set of keys that a user of this name has, with its account.
    pub fn keys_of<'a>(&'a self, user: &'a [u8]) -> impl Iterator<Item = (usize, &'a MasterKeys)> {
        self.0.iter().enumerate().flat_map(move |(index, account)| {
            let keys = match &account.proof {
                Proof::User(name, keys) if name.as_bytes() == user => keys.as_slice(),
                _ => &[],
            };
            keys.iter().map(move |keys| (index, keys))
        })
    }
}

fn keys(account: &TrapAccount, password: &str, privacy_password: Option<&str>) -> Result<Vec<MasterKeys>, String> {
    let hash = match account.auth {
        SnmpAuth::Md5 => AuthProtocol::Md5,
        SnmpAuth::Sha => AuthProtocol::Sha1,
        SnmpAuth::Sha224 => AuthProtocol::Sha224,
        SnmpAuth::Sha256 => AuthProtocol::Sha256,
        SnmpAuth::Sha384 => AuthProtocol::Sha384,
        SnmpAuth::Sha512 => AuthProtocol::Sha512,
    };
    let ciphers: &[PrivProtocol] = match account.privacy {
        SnmpPrivacy::Des => &[PrivProtocol::Des],
        SnmpPrivacy::Aes => &[PrivProtocol::Aes128],
        SnmpPrivacy::Aes192 => &[PrivProtocol::Aes192Reeder, PrivProtocol::Aes192Blumenthal],
        SnmpPrivacy::Aes256 => &[PrivProtocol::Aes256Reeder, PrivProtocol::Aes256Blumenthal],
    };
    let authenticating = || MasterKeys::new(hash, password.as_bytes());
    let keys: Result<Vec<MasterKeys>, _> = match privacy_password {
        Some(privacy) => ciphers.iter().map(|it| authenticating()?.with_privacy(*it, privacy.as_bytes())).collect(),
        None => authenticating().map(|keys| vec![keys]),
    };
    keys.map_err(|error| error.to_string())
}
