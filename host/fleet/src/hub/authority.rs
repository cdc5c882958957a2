//! The hub's keys, and the certificates that it issues.
//!
//! A client's certificate is short-lived and renewed daily, so NATS refuses a removed site in time even if nobody
//! updates its seats. Each is valid from long ago, since a box's clock may be behind.

use jiff::civil::Date;
use jiff::{ToSpan, Zoned};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    PKCS_ECDSA_P384_SHA384, PublicKeyData, SignatureAlgorithm,
};
use serde::{Deserialize, Serialize};

use crate::FleetError;
use crate::identity::{FORMAT, Seed, Tls, random};

const CLIENT_DAYS: i32 = 90;
/// A server's is copied to it by hand.
pub const SERVER_DAYS: i32 = 3 * 365;
const ROOT_DAYS: i32 = 30 * 365;

pub fn in_days(days: i32) -> Date {
    Zoned::now().date().saturating_add(days.days())
}

/// The public half of a key that [`Authority::with_new_key`] made.
struct PublicKey<'a>(&'a [u8]);

impl PublicKeyData for PublicKey<'_> {
    fn der_bytes(&self) -> &[u8] {
        self.0
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        &PKCS_ECDSA_P384_SHA384
    }
}

#[derive(Serialize, Deserialize)]
pub struct Authority {
    format: u32,
    pub hub_key: Seed,
    /// Apart from the one for clients, so that no site's certificate can join the cluster or pose as a server.
    servers: Root,
    clients: Root,
}

#[derive(Serialize, Deserialize)]
struct Root {
    name: String,
    certificate: String,
    key: String,
}

impl Authority {
    pub fn generate() -> Result<Self, FleetError> {
        let (servers, clients) = (Root::generate("servers")?, Root::generate("clients")?);
        Ok(Self { format: FORMAT, hub_key: Seed(random()?), servers, clients })
    }

    pub fn client(&self, user: &str) -> Result<Tls, FleetError> {
        self.with_new_key(|key| self.renew(user, key))
    }

    /// A client's certificate for a key that it has.
    pub fn renew(&self, user: &str, key: &[u8]) -> Result<String, FleetError> {
        self.clients.issue(user, key, vec![ExtendedKeyUsagePurpose::ClientAuth], CLIENT_DAYS)
    }

    /// A server is also a client of the others in its cluster.
    pub fn server(&self, host: &str) -> Result<Tls, FleetError> {
        let purposes = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        self.with_new_key(|key| self.servers.issue(host, key, purposes, SERVER_DAYS))
    }

    pub fn clients_certificate(&self) -> &str {
        &self.clients.certificate
    }

    fn with_new_key(&self, certify: impl FnOnce(&[u8]) -> Result<String, FleetError>) -> Result<Tls, FleetError> {
        let key = KeyPair::generate_for(&PKCS_ECDSA_P384_SHA384)?;
        let certificate = certify(key.der_bytes())?;
        Ok(Tls { authority: self.servers.certificate.clone(), certificate, key: key.serialize_pem() })
    }
}

fn lasting(days: i32, params: CertificateParams) -> CertificateParams {
    let (last, mut params) = (in_days(days), params);
    params.not_after = rcgen::date_time_ymd(last.year().into(), last.month() as u8, last.day() as u8);
    params
}

impl Root {
    fn issue(
        &self,
        name: &str,
        key: &[u8],
        purposes: Vec<ExtendedKeyUsagePurpose>,
        days: i32,
    ) -> Result<String, FleetError> {
        let mut params = lasting(days, CertificateParams::new([name.to_owned()])?);
        params.distinguished_name.push(DnType::CommonName, "Linesman fleet");
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = purposes;
        params.use_authority_key_identifier_extension = true;
        let issuer = Issuer::new(Self::params(&self.name), KeyPair::from_pem(&self.key)?);
        Ok(params.signed_by(&PublicKey(key), &issuer)?.pem())
    }

    fn generate(of: &str) -> Result<Self, FleetError> {
        let (name, key) = (format!("Linesman fleet {of} {}", hex::encode(random::<6>()?)), KeyPair::generate()?);
        Ok(Self { certificate: Self::params(&name).self_signed(&key)?.pem(), key: key.serialize_pem(), name })
    }

    fn params(name: &str) -> CertificateParams {
        let mut params = lasting(ROOT_DAYS, CertificateParams::default());
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        params
    }
}

#[test]
fn a_clients_certificate_ends_within_its_days_and_is_renewed_for_the_same_key() {
    let (authority, key) = (Authority::generate().unwrap(), KeyPair::generate_for(&PKCS_ECDSA_P384_SHA384).unwrap());
    let last_day = || in_days(CLIENT_DAYS).strftime("%y%m%d000000Z").to_string();
    let (before, renewed, after) = (last_day(), authority.renew("site-a", key.der_bytes()).unwrap(), last_day());
    let body: String = renewed.lines().filter(|line| !line.starts_with('-')).collect();
    let der = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, body).unwrap();
    let holds = |bytes: &[u8]| der.windows(bytes.len()).any(|window| window == bytes);
    assert!(holds(key.der_bytes()) && (holds(before.as_bytes()) || holds(after.as_bytes())));
}
