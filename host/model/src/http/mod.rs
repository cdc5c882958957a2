//! One HTTP exchange with a model's server: its key, proxy, trust, deadline and size cap.

mod failure;

use std::ops::Deref;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use linesman_core::text::root_cause;
use linesman_site::SecretSource;
use linesman_site::config::{ModelEndpoint, Provider};
use linesman_site::http::Route;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, Method, Response, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

pub(crate) use self::failure::in_body;
use crate::ErrorKind;
use crate::error::Failure;
use crate::vigil::DEAD_AFTER;

#[derive(Debug)]
pub(crate) struct Http {
    endpoint: ModelEndpoint,
    /// Made at the first call, and again after the key was refused, since keys are rotated.
    ready: Mutex<Option<Ready>>,
}

#[derive(Debug, Clone)]
struct Ready {
    client: Client,
    key: Option<SecretString>,
}

/// A response whose body is still to come.
pub(crate) struct Incoming<'a> {
    http: &'a Http,
    response: Response,
    key: Option<SecretString>,
}

impl Incoming<'_> {
    pub(crate) async fn next(&mut self) -> Result<Option<impl Deref<Target = [u8]> + use<>>, Failure> {
        self.response.chunk().await.map_err(|error| self.http.broken(self.response.url(), error))
    }

    /// Gateways quote a key that they refuse. A very short one is a placeholder, and may be an ordinary word.
    pub(crate) fn without_key(&self, text: String) -> String {
        match self.key.as_ref().map(|key| key.expose_secret().trim()).filter(|key| key.len() >= 8) {
            Some(key) => text.replace(key, "[api key]"),
            None => text,
        }
    }

    async fn whole(&mut self) -> Result<String, Failure> {
        let (mut bytes, max_size) = (Vec::new(), self.http.endpoint.max_reply_size);
        while let Some(chunk) = self.next().await? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > max_size {
                return Err(Failure::too_large(max_size));
            }
        }
        Ok(self.without_key(String::from_utf8_lossy(&bytes).into_owned()))
    }
}

impl Http {
    pub(crate) fn new(endpoint: &ModelEndpoint) -> Self {
        Self { endpoint: endpoint.clone(), ready: Mutex::default() }
    }

    /// Posts a prompt. The caller decides how long to wait.
    pub(crate) async fn open(&self, url: Url, body: String) -> Result<Incoming<'_>, Failure> {
        self.send(Method::POST, url, Some(body), None).await
    }

    /// Posts a question that takes the server no work.
    pub(crate) async fn post(&self, url: Url, body: String) -> Result<String, Failure> {
        self.send(Method::POST, url, Some(body), Some(DEAD_AFTER)).await?.whole().await
    }

    /// What a server says of itself there, or null if it says nothing.
    pub(crate) async fn page(&self, url: Url) -> serde_json::Value {
        let text = async { self.send(Method::GET, url, None, Some(DEAD_AFTER)).await?.whole().await };
        serde_json::from_str(&text.await.unwrap_or_default()).unwrap_or_default()
    }

    /// Whether the server is there. Any status shows it, but those by which a proxy says that it is not.
    ///
    /// HEAD, because some gateways answer a GET of their health by calling every model behind them.
    pub(crate) async fn answers(&self, url: &Url) -> bool {
        let Ok(ready) = self.ready().await else { return false };
        let response = ready.client.head(url.clone()).timeout(DEAD_AFTER).send().await;
        response.is_ok_and(|response| !matches!(response.status().as_u16(), 502..=504))
    }

    async fn send(
        &self,
        method: Method,
        url: Url,
        body: Option<String>,
        time: Option<Duration>,
    ) -> Result<Incoming<'_>, Failure> {
        let Ready { client, key } = self.ready().await?;
        let mut request = client.request(method, url.clone());
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, "application/json").body(body);
        }
        if let Some(time) = time {
            request = request.timeout(time);
        }
        let response = request.send().await.map_err(|error| self.broken(&url, error))?;
        let status = response.status();
        let mut incoming = Incoming { http: self, response, key };
        if status.is_success() {
            return Ok(incoming);
        }
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            *self.ready.lock().unwrap_or_else(PoisonError::into_inner) = None;
        }
        let text = incoming.whole().await?;
        Err(failure::of_response(&url, status, incoming.response.headers(), text))
    }

    async fn ready(&self) -> Result<Ready, Failure> {
        if let Some(ready) = self.ready.lock().unwrap_or_else(PoisonError::into_inner).clone() {
            return Ok(ready);
        }
        let endpoint = self.endpoint.clone();
        let made = tokio::task::spawn_blocking(move || prepare(&endpoint)).await;
        let ready = made.unwrap_or_else(|error| Err(error.to_string())).map_err(Failure::misconfigured)?;
        *self.ready.lock().unwrap_or_else(PoisonError::into_inner) = Some(ready.clone());
        Ok(ready)
    }

    fn broken(&self, url: &Url, error: reqwest::Error) -> Failure {
        let server = url.origin().ascii_serialization();
        let cause = root_cause(&error);
        let via = self.endpoint.proxy.as_ref().map(|proxy| format!(" through the proxy {proxy}")).unwrap_or_default();
        if cause.contains("certificate") {
            let remedy = "if a private CA signed it, name that CA's certificate in ca_file";
            Failure::misconfigured(format!("{server} is not trusted ({cause}); {remedy}"))
        } else if cause.contains("proxy authorization") {
            Failure::misconfigured("the proxy refused to connect; check proxy_username and proxy_password")
        } else if error.is_connect() {
            Failure::passing(format!(
                "cannot connect to {server}{via} ({cause}); check `url`, and that the server runs"
            ))
        } else if error.is_timeout() {
            let message = format!("{server}{via} is dead or cut off: it has stopped answering; check that it runs");
            Failure::lasting(ErrorKind::Unavailable, message)
        } else {
            Failure::passing(format!("the connection to {server}{via} broke ({cause})"))
        }
    }
}

fn prepare(endpoint: &ModelEndpoint) -> Result<Ready, String> {
    let read = |key: &str, source: &Option<SecretSource>| {
        source.as_ref().map(SecretSource::read).transpose().map_err(|error| format!("{key}: {error}"))
    };
    let key = read("api_key", &endpoint.api_key)?;
    let proxy_login = endpoint.proxy_username.as_deref().zip(read("proxy_password", &endpoint.proxy_password)?);
    let route =
        Route { url: &endpoint.url, ca_file: endpoint.ca_file.as_deref(), proxy: endpoint.proxy.as_ref(), proxy_login };
    let headers = headers(endpoint.provider, key.as_ref())?;
    Ok(Ready { client: route.client_with(|builder| builder.default_headers(headers))?, key })
}

fn headers(provider: Provider, key: Option<&SecretString>) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    if provider == Provider::Anthropic {
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
    }
    if let Some(key) = key.map(|key| key.expose_secret().trim()) {
        let (name, value) = match provider {
            Provider::Anthropic => ("x-api-key", key.to_owned()),
            Provider::Azure => ("api-key", key.to_owned()),
            _ => ("authorization", format!("Bearer {key}")),
        };
        let mut value = HeaderValue::try_from(value).map_err(|_| "api_key: it must be one line of printable text")?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}
