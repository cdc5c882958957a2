//! `[service]`: where `serve` listens, and what it puts up with.

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use url::Url;

use super::{Mistake, anchored, values};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Service {
    #[serde(deserialize_with = "address")]
    pub listen: SocketAddr,
    /// How people reach the service, for links in notifications.
    #[serde(deserialize_with = "origin")]
    pub url: Option<Url>,
    /// Names that the service answers to, besides that of `url`, this box's own, `localhost` and any address.
    #[serde(deserialize_with = "values::lines")]
    pub hosts: Vec<String>,
    /// Proxies whose `X-Forwarded-For` is believed.
    #[serde(deserialize_with = "addresses")]
    pub proxies: Vec<IpAddr>,
    /// Absent: TLS, unless the address is loopback and no certificate is given.
    pub tls: Option<bool>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    /// How long a login lasts.
    #[serde(deserialize_with = "values::duration")]
    pub session_time: Duration,
    /// For each caller, with a burst of ten seconds' worth.
    #[serde(deserialize_with = "values::rate")]
    pub requests_per_second: f64,
    #[serde(deserialize_with = "values::count")]
    pub connections: usize,
    /// How long a client may take over a handshake, its headers or its body, or leave an answer unread.
    #[serde(deserialize_with = "values::duration")]
    pub client_timeout: Duration,
    /// Of those that people and programs open. The rest wait their turn.
    #[serde(deserialize_with = "values::count")]
    pub cases_at_once: usize,
}

impl Default for Service {
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 8470).into(),
            url: None,
            hosts: Vec::new(),
            proxies: Vec::new(),
            tls: None,
            certificate: None,
            key: None,
            session_time: Duration::from_secs(12 * 3600),
            requests_per_second: 200.0,
            connections: 512,
            client_timeout: Duration::from_secs(30),
            cases_at_once: 16,
        }
    }
}

impl Service {
    pub(super) fn settle(&mut self, dir: &Path) -> Result<(), Mistake> {
        let wrong = |key: &str, message: &str| Err(Mistake::new(&["service", key], message));
        match (&self.certificate, &self.key) {
            (Some(_), None) => return wrong("certificate", "a certificate needs its `key` too"),
            (None, Some(_)) => return wrong("key", "a key needs its `certificate` too"),
            (Some(_), _) if self.tls == Some(false) => {
                return wrong("tls", "TLS is off, so the certificate would not be used; remove one or the other");
            }
            _ => {}
        }
        for path in [&mut self.certificate, &mut self.key].into_iter().flatten() {
            *path = anchored(path, dir);
        }
        for host in &mut self.hosts {
            match url::Host::parse(host.trim_end_matches('.')) {
                Ok(parsed) if !host.contains('*') => *host = parsed.to_string(),
                _ => {
                    return wrong(
                        "hosts",
                        "each must be a name such as \"noc.example.net\", with no scheme, port or *",
                    );
                }
            }
        }
        Ok(())
    }
}

fn address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SocketAddr, D::Error> {
    let text: String = values::line(deserializer)?;
    text.parse()
        .map_err(|_| D::Error::custom(r#"must be an address and a port, such as "127.0.0.1:8470" or "[::]:8470""#))
}

fn addresses<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<IpAddr>, D::Error> {
    let all: Result<_, _> = values::lines::<_, Vec<String>>(deserializer)?.iter().map(|text| text.parse()).collect();
    all.map_err(|_| D::Error::custom(r#"must be addresses, such as ["127.0.0.1"]"#))
}

fn origin<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Url>, D::Error> {
    let text: String = values::line(deserializer)?;
    let is_bare = |url: &Url| {
        matches!(url.scheme(), "http" | "https") && url.as_str() == url.origin().ascii_serialization() + "/"
    };
    let wrong = || D::Error::custom(r#"must be a URL with no path, such as "https://noc.example.net:8470""#);
    text.parse().ok().filter(is_bare).map(Some).ok_or_else(wrong)
}
