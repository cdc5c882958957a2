//! The client that commands reach a site's API with.

use std::marker::PhantomData;
use std::path::Path;

use bytes::{Bytes, BytesMut};
use linesman_site::http::{Route, hardened};
use linesman_site::tls::cryptography;
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Method, RequestBuilder, Response};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use url::Url;

use crate::Problem;
use crate::lines::Line;
use crate::routes::Page;

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(transparent)]
    Problem(#[from] Problem),
    #[error("the process that owns this site went away before it had answered in full; run the command again")]
    OwnerGone,
    #[error("the site's owner cannot be understood, and may be another release of Linesman: {0}")]
    Protocol(String),
    #[error("cannot reach the service: {0}")]
    Unreachable(String),
    /// The URL, the certificate or the token that was given cannot be used.
    #[error("{0}")]
    Usage(String),
}

impl From<reqwest::Error> for ClientError {
    fn from(error: reqwest::Error) -> Self {
        tracing::debug!(?error, "a call to the site's owner failed");
        let cause = linesman_core::text::root_cause(&error);
        let is_remote = error.url().is_some_and(|url| url.host_str() != Some(ON_SOCKET));
        match () {
            () if error.is_builder() => Self::Protocol(cause),
            () if cause.contains("certificate") => {
                Self::Unreachable(format!("{cause}; name its certificate with --ca-file"))
            }
            () if error.is_connect() && is_remote => Self::Unreachable(cause),
            () if error.is_request() && is_remote && error.url().is_some_and(|url| url.scheme() == "http") => {
                Self::Unreachable(format!("{cause}; if it listens with TLS, its URL starts with https://"))
            }
            () => Self::OwnerGone,
        }
    }
}

/// The host in the URLs of requests that go over the site's socket.
const ON_SOCKET: &str = "site.invalid";

/// A name as one part of a path.
pub fn segment(name: &str) -> String {
    url::form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>().replace('+', "%20")
}

/// Paths are given without `/api/v1`.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    origin: String,
    token: Option<HeaderValue>,
}

impl Client {
    pub(crate) fn on_socket(socket: &Path) -> Result<Self, ClientError> {
        // The socket has no TLS. Left to itself, reqwest would load the system's roots at every start.
        let tls = rustls::ClientConfig::builder_with_provider(cryptography())
            .with_safe_default_protocol_versions()
            .map_err(|error| ClientError::Protocol(error.to_string()))?
            .with_root_certificates(rustls::RootCertStore::empty())
            .with_no_client_auth();
        let http = hardened().unix_socket(socket).tls_backend_preconfigured(tls).build()?;
        Ok(Self { http, origin: format!("http://{ON_SOCKET}"), token: None })
    }

    /// To a service on the network. No proxy is used and no redirect followed, so the token goes only there.
    pub fn at(url: &Url, ca_file: Option<&Path>) -> Result<Self, ClientError> {
        let http = Route::direct(url, ca_file).client_with(|builder| builder).map_err(ClientError::Usage)?;
        Ok(Self { http, origin: url.origin().ascii_serialization(), token: None })
    }

    pub fn with_token(&self, token: &str) -> Result<Self, ClientError> {
        let value = HeaderValue::try_from(format!("Bearer {}", token.trim()));
        let mut value = value.map_err(|_| ClientError::Usage("the token must be one line of plain text".into()))?;
        value.set_sensitive(true);
        Ok(Self { token: Some(value), ..self.clone() })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ClientError> {
        answer(self.request(Method::GET, path)).await
    }

    pub async fn query<T: DeserializeOwned>(&self, path: &str, query: &impl Serialize) -> Result<T, ClientError> {
        answer(self.request(Method::GET, path).query(query)).await
    }

    /// Every item of a list, page after page.
    pub async fn all<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, ClientError> {
        self.first(usize::MAX, path, &()).await
    }

    /// The first `count` items of a list.
    pub async fn first<T: DeserializeOwned>(
        &self,
        count: usize,
        path: &str,
        query: &impl Serialize,
    ) -> Result<Vec<T>, ClientError> {
        self.first_after(None, count, path, query).await
    }

    pub async fn first_after<T: DeserializeOwned>(
        &self,
        mut cursor: Option<String>,
        count: usize,
        path: &str,
        query: &impl Serialize,
    ) -> Result<Vec<T>, ClientError> {
        let mut all = Vec::new();
        while all.len() < count {
            let paging = crate::routes::Paging { cursor, limit: Some(count - all.len()) };
            let Page { items, next } = answer(self.request(Method::GET, path).query(query).query(&paging)).await?;
            all.extend::<Vec<T>>(items);
            if next.is_none() {
                break;
            }
            cursor = next;
        }
        Ok(all)
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T, ClientError> {
        answer(self.request(Method::POST, path).json(body)).await
    }

    pub async fn patch<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T, ClientError> {
        answer(self.request(Method::PATCH, path).json(body)).await
    }

    pub async fn delete<T: DeserializeOwned>(&self, path: &str) -> Result<T, ClientError> {
        answer(self.request(Method::DELETE, path)).await
    }

    /// Posts to a route that answers piece by piece.
    pub async fn stream<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<Lines<T>, ClientError> {
        let response = send(self.request(Method::POST, path).json(body)).await?;
        Ok(Lines { response, buffer: BytesMut::new(), item: PhantomData })
    }

    /// Hands each piece of a large answer to `sink`.
    pub async fn download<E: From<ClientError>>(
        &self,
        path: &str,
        mut sink: impl FnMut(Bytes) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut response = self.open(path).await?;
        while let Some(piece) = response.chunk().await.map_err(ClientError::from)? {
            sink(piece)?;
        }
        Ok(())
    }

    pub(crate) async fn open(&self, path: &str) -> Result<Response, ClientError> {
        send(self.request(Method::GET, path)).await
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}/api/v1{path}", self.origin));
        self.token.iter().fold(request, |request, token| request.header(AUTHORIZATION, token))
    }
}

/// Dropping it cancels the work behind it.
pub struct Lines<T> {
    response: Response,
    buffer: BytesMut,
    item: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Lines<T> {
    pub async fn next(&mut self) -> Result<Option<T>, ClientError> {
        item(&self.line().await?)
    }

    /// The next item's JSON as it was sent, with its line end, for a caller who only passes it on.
    pub async fn next_json(&mut self) -> Result<Option<Bytes>, ClientError> {
        let mut line = self.line().await?;
        let Some(json) = item::<&RawValue>(&line)? else { return Ok(None) };
        let start = json.get().as_ptr().addr() - line.as_ptr().addr();
        line.truncate(start + json.get().len());
        line.extend_from_slice(b"\n");
        Ok(Some(line.split_off(start).freeze()))
    }

    async fn line(&mut self) -> Result<BytesMut, ClientError> {
        let mut searched = 0;
        loop {
            if let Some(end) = memchr::memchr(b'\n', &self.buffer[searched..]) {
                return Ok(self.buffer.split_to(searched + end + 1));
            }
            searched = self.buffer.len();
            self.buffer.extend_from_slice(&self.response.chunk().await?.ok_or(ClientError::OwnerGone)?);
        }
    }
}

fn item<'a, T: Deserialize<'a>>(line: &'a [u8]) -> Result<Option<T>, ClientError> {
    match decode(line)? {
        Line::Item(item) => Ok(Some(item)),
        Line::Error(problem) => Err(problem.into()),
        Line::End {} => Ok(None),
    }
}

async fn answer<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, ClientError> {
    decode(&send(request).await?.bytes().await?)
}

async fn send(request: RequestBuilder) -> Result<Response, ClientError> {
    let response = request.send().await?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let body = response.bytes().await?;
    let plain = |_| {
        Problem::new(
            status,
            format!("{status}: {}", linesman_core::text::shorten(&String::from_utf8_lossy(&body), 200)),
        )
    };
    Err(serde_json::from_slice(&body).unwrap_or_else(plain).into())
}

fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, ClientError> {
    serde_json::from_slice(bytes).map_err(|error| ClientError::Protocol(error.to_string()))
}
