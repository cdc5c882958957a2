//! The hub's keys, and the certificates that it issues.
//!
//! Certificates do not expire, since a box with a wrong clock or no visitor must still connect. Retiring its seat
//! ends one.

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use serde::{Deserialize, Serialize};

use crate::FleetError;
use crate::identity::{FORMAT, Seed, Tls, random};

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
        self.issue(&self.clients, user, vec![ExtendedKeyUsagePurpose::ClientAuth])
    }

    /// A server is also a client of the others in its cluster.
    pub fn server(&self, host: &str) -> Result<Tls, FleetError> {
        self.issue(&self.servers, host, vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth])
    }

    pub fn clients_certificate(&self) -> &str {
        &self.clients.certificate
    }

    fn issue(&self, root: &Root, name: &str, purposes: Vec<ExtendedKeyUsagePurpose>) -> Result<Tls, FleetError> {
        let mut params = CertificateParams::new([name.to_owned()])?;
        params.distinguished_name.push(DnType::CommonName, "Linesman fleet");
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = purposes;
        params.use_authority_key_identifier_extension = true;
        let (key, issuer) =
            (KeyPair::generate()?, Issuer::new(Root::params(&root.name), KeyPair::from_pem(&root.key)?));
        let certificate = params.signed_by(&key, &issuer)?.pem();
        Ok(Tls { authority: self.servers.certificate.clone(), certificate, key: key.serialize_pem() })
    }
}

impl Root {
    fn generate(of: &str) -> Result<Self, FleetError> {
        let (name, key) = (format!("Linesman fleet {of} {}", hex::encode(random::<6>()?)), KeyPair::generate()?);
        Ok(Self { certificate: Self::params(&name).self_signed(&key)?.pem(), key: key.serialize_pem(), name })
    }

    fn params(name: &str) -> CertificateParams {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        params
    }
}
