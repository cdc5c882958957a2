//! The service's certificate: the site's own, or one that it makes and keeps.

use std::io::Write;
use std::net::SocketAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use linesman_site::Site;
use linesman_site::tls::{certificates, cryptography, private_key};
use tokio_rustls::TlsAcceptor;

use crate::guard::box_name;

/// `None` for plain HTTP.
pub(super) fn acceptor(site: &Site, address: SocketAddr) -> Result<Option<TlsAcceptor>, String> {
    let settings = &site.config.service;
    if !settings.tls.unwrap_or(settings.certificate.is_some() || !address.ip().is_loopback()) {
        return Ok(None);
    }
    let (certificate, key) = match settings.certificate.clone().zip(settings.key.clone()) {
        Some(own) => own,
        None => generated(site, address).map_err(|error| format!("cannot make a certificate in keys/: {error}"))?,
    };
    let (chain, private) = (certificates(&certificate)?, private_key(&key)?);
    let config = rustls::ServerConfig::builder_with_provider(cryptography()).with_safe_default_protocol_versions();
    let config = config.and_then(|config| config.with_no_client_auth().with_single_cert(chain, private));
    Ok(Some(
        Arc::new(config.map_err(|error| format!("{} does not fit its key: {error}", certificate.display()))?).into(),
    ))
}

/// Made once, so that clients can pin it. Removing the files makes a new one.
fn generated(site: &Site, address: SocketAddr) -> Result<(PathBuf, PathBuf), Box<dyn std::error::Error>> {
    let (certificate, key) = (site.dir.join("keys/service.crt"), site.dir.join("keys/service.key"));
    if !certificate.exists() {
        let settings = &site.config.service;
        let url = settings.url.iter().filter_map(|url| Some(url.host_str()?.trim_matches(['[', ']']).to_owned()));
        let own = Some(address.ip()).filter(|ip| !ip.is_unspecified()).map(|ip| ip.to_string());
        let names = ["localhost", "127.0.0.1", "::1", &box_name()].map(str::to_owned).into_iter();
        let names: Vec<String> =
            names.chain(own).chain(url).chain(settings.hosts.clone()).filter(|it| !it.is_empty()).collect();
        let made = rcgen::generate_simple_self_signed(names)?;
        for (path, text, mode) in
            [(&key, made.signing_key.serialize_pem(), 0o600), (&certificate, made.cert.pem(), 0o644)]
        {
            let mut file = std::fs::File::options().write(true).create(true).truncate(true).mode(mode).open(path)?;
            file.write_all(text.as_bytes())?;
            file.sync_all()?;
        }
        tracing::info!("made a certificate; have clients trust {}", certificate.display());
    }
    Ok((certificate, key))
}
