//! HTTP to a server that site.toml names, with its trust, deadline and size cap.

use std::path::Path;
use std::time::Duration;

use linesman_core::Outcome;
use linesman_core::text::{root_cause, shorten};
use linesman_site::http::Route;
use reqwest::header::HeaderValue;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::Value;
use url::Url;

use crate::answer::Failure;

pub(crate) struct Server {
    pub client: Client,
    origin: String,
    timeout: Duration,
    max_reply_size: usize,
}

pub(crate) struct Reply {
    pub status: StatusCode,
    pub json: Value,
    pub raw: Vec<u8>,
}

impl Server {
    pub fn new(url: &Url, ca_file: Option<&Path>, timeout: Duration, max_reply_size: usize) -> Result<Self, Failure> {
        let client = Route::direct(url, ca_file).client(timeout).map_err(Failure::refused)?;
        Ok(Self { client, origin: url.origin().ascii_serialization(), timeout, max_reply_size })
    }

    /// A reply in JSON, whose status the caller reads, since each API has its own way to word an error.
    pub async fn send(&self, request: RequestBuilder) -> Result<Reply, Failure> {
        let origin = &self.origin;
        let mut response =
            request.header("accept", "application/json").send().await.map_err(|error| self.broken(&error))?;
        let (status, mut raw) = (response.status(), Vec::new());
        if status.is_redirection() {
            let why = format!("{origin} answered {status}, and a redirect is not followed; check `url`");
            return Err(Failure::new(Outcome::Rejected, why));
        }
        if matches!(
            status,
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::PROXY_AUTHENTICATION_REQUIRED
        ) {
            return Err(Failure::new(
                Outcome::AuthFailed,
                format!("{origin} answered {status}; check the token or password"),
            ));
        }
        while let Some(chunk) = response.chunk().await.map_err(|error| self.broken(&error))? {
            raw.extend_from_slice(&chunk);
            if raw.len() > self.max_reply_size {
                let why = format!("the reply is over max_reply_size ({} bytes); ask for less", self.max_reply_size);
                return Err(Failure::new(Outcome::Truncated, why));
            }
        }
        match serde_json::from_slice(&raw) {
            Ok(json) => Ok(Reply { status, json, raw }),
            Err(_) => {
                let outcome = if status.is_server_error() { Outcome::Unreachable } else { Outcome::Unclear };
                Err(Failure::new(outcome, format!("{origin} answered {status} with {}", foreign(&raw))))
            }
        }
    }

    fn broken(&self, error: &reqwest::Error) -> Failure {
        let (origin, cause) = (&self.origin, root_cause(error));
        if cause.contains("certificate") {
            Failure::unreachable(format!("{origin} is not trusted ({cause}); name its CA's certificate in ca_file"))
        } else if error.is_connect() {
            Failure::unreachable(format!("cannot connect to {origin}: {cause}"))
        } else if error.is_timeout() {
            Failure::new(Outcome::Timeout, format!("{origin} gave no whole reply within {:?}", self.timeout))
        } else {
            Failure::new(Outcome::Disconnected, format!("the connection to {origin} broke: {cause}"))
        }
    }
}

/// What a reply that is not JSON seems to be. Only a page's title is repeated, since its body may quote the request.
fn foreign(raw: &[u8]) -> String {
    let head = String::from_utf8_lossy(&raw[..raw.len().min(4096)]).into_owned();
    if !head.trim_start().starts_with('<') {
        return "something that is not JSON; check `url`".to_owned();
    }
    let title = head.to_ascii_lowercase().find("<title>").and_then(|at| head[at + 7..].split('<').next());
    let title = title.map(|title| format!(" titled {:?}", shorten(title.trim(), 80))).unwrap_or_default();
    format!("an HTML page{title}, as a proxy or a login page would")
}

pub(crate) fn authorization(scheme: &str, token: &str) -> Result<HeaderValue, Failure> {
    let value = HeaderValue::try_from(format!("{scheme} {}", token.trim()));
    let mut value = value.map_err(|_| Failure::refused("the token must be one line of printable text"))?;
    value.set_sensitive(true);
    Ok(value)
}

/// A path of the API, whether or not the configured URL ends with `/` or `/api`.
pub(crate) fn api_url(base: &Url, path: &str) -> Url {
    let (mut url, prefix) = (base.clone(), base.path().trim_end_matches('/'));
    url.set_path(&format!("{}/api/{path}", prefix.trim_end_matches("/v1").trim_end_matches("/api")));
    url
}
