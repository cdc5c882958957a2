//! The HTTP client for a server that the operator named.

use std::path::Path;
use std::time::Duration;

use linesman_core::text::root_cause;
use reqwest::{Certificate, Client, ClientBuilder, Proxy};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::tls;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// How one server is reached.
pub struct Route<'a> {
    pub url: &'a Url,
    /// Trusted in place of the system's certificates.
    pub ca_file: Option<&'a Path>,
    pub proxy: Option<&'a Url>,
    pub proxy_login: Option<(&'a str, SecretString)>,
}

impl<'a> Route<'a> {
    pub fn direct(url: &'a Url, ca_file: Option<&'a Path>) -> Self {
        Self { url, ca_file, proxy: None, proxy_login: None }
    }

    /// `timeout` is for a whole request.
    pub fn client(&self, timeout: Duration) -> Result<Client, String> {
        self.client_with(|builder| builder.timeout(timeout))
    }

    /// For a caller that streams, and so has timeouts of its own.
    pub fn client_with(&self, more: impl FnOnce(ClientBuilder) -> ClientBuilder) -> Result<Client, String> {
        tls::install_cryptography();
        let mut builder = more(hardened());
        if let Some(url) = self.proxy {
            let mut proxy = Proxy::all(url.clone()).map_err(|error| format!("proxy: {}", cause(error)))?;
            if let Some((name, password)) = &self.proxy_login {
                proxy = proxy.basic_auth(name, password.expose_secret());
            }
            builder = builder.proxy(proxy);
        }
        if let Some(path) = self.ca_file {
            let roots = tls::certificates(path).map_err(|why| format!("ca_file: {why}"))?;
            builder = builder.tls_certs_only(roots.iter().filter_map(|root| Certificate::from_der(root).ok()));
        } else if self.proxy.into_iter().chain([self.url]).all(|url| url.scheme() == "http") {
            // Plain HTTP must work on a box with no system certificates.
            builder = builder.tls_certs_only([]);
        }
        builder.build().map_err(|error| format!("TLS cannot be set up ({}); set ca_file", cause(error)))
    }
}

/// It takes no proxy from the environment and follows no redirect: either would lead where site.toml does not say.
pub fn hardened() -> ClientBuilder {
    Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("linesman/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
}

/// Without the URL, which may be a secret.
pub fn cause(error: reqwest::Error) -> String {
    root_cause(&error.without_url())
}

/// A body of at most `most_bytes`.
pub async fn json_of(mut response: reqwest::Response, most_bytes: usize) -> Result<serde_json::Value, String> {
    let mut body = Vec::new();
    while let Some(piece) = response.chunk().await.map_err(cause)? {
        body.extend_from_slice(&piece);
        if body.len() > most_bytes {
            return Err(format!("its answer is over {most_bytes} bytes"));
        }
    }
    serde_json::from_slice(&body).map_err(|_| format!("it answered {} with no JSON", response.status()))
}
