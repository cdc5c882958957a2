//! The client that commands reach a site's API with.

use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use reqwest::{RequestBuilder, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Problem;
use crate::lines::Line;

const BASE: &str = "http://localhost/api/v1";

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(transparent)]
    Problem(#[from] Problem),
    #[error("the process that owns this site went away before it had answered in full; run the command again")]
    OwnerGone,
    #[error("the site's owner cannot be understood, and may be another release of Linesman: {0}")]
    Protocol(String),
}

impl From<reqwest::Error> for ClientError {
    fn from(error: reqwest::Error) -> Self {
        tracing::debug!(?error, "a call to the site's owner failed");
        if error.is_builder() { Self::Protocol(error.to_string()) } else { Self::OwnerGone }
    }
}

/// Paths are given without `/api/v1`.
#[derive(Clone)]
pub struct Client(reqwest::Client);

impl Client {
    pub(crate) fn on_socket(socket: &Path) -> Result<Self, ClientError> {
        // The socket has no TLS. Left to itself, reqwest would load the system's roots at every start.
        #[expect(deprecated, reason = "deprecated only for lacking post-quantum key exchange")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = rustls::ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .map_err(|error| ClientError::Protocol(error.to_string()))?
            .with_root_certificates(rustls::RootCertStore::empty())
            .with_no_client_auth();
        Ok(Self(reqwest::Client::builder().unix_socket(socket).no_proxy().tls_backend_preconfigured(tls).build()?))
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ClientError> {
        decode(&self.open(path).await?.bytes().await?)
    }

    pub async fn query<T: DeserializeOwned>(&self, path: &str, query: &impl Serialize) -> Result<T, ClientError> {
        decode(&send(self.0.get(url(path)).query(query)).await?.bytes().await?)
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T, ClientError> {
        decode(&send(self.0.post(url(path)).json(body)).await?.bytes().await?)
    }

    /// Posts to a route that answers piece by piece.
    pub async fn stream<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<Lines<T>, ClientError> {
        let response = send(self.0.post(url(path)).json(body)).await?;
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
        send(self.0.get(url(path))).await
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
        let mut searched = 0;
        loop {
            if let Some(end) = self.buffer[searched..].iter().position(|byte| *byte == b'\n') {
                return match decode(&self.buffer.split_to(searched + end + 1))? {
                    Line::Item(item) => Ok(Some(item)),
                    Line::Error(problem) => Err(problem.into()),
                    Line::End {} => Ok(None),
                };
            }
            searched = self.buffer.len();
            self.buffer.extend_from_slice(&self.response.chunk().await?.ok_or(ClientError::OwnerGone)?);
        }
    }
}

fn url(path: &str) -> String {
    format!("{BASE}{path}")
}

async fn send(request: RequestBuilder) -> Result<Response, ClientError> {
    let response = request.send().await?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let body = response.bytes().await?;
    let plain = |_| Problem::new(status, format!("{status}: {}", String::from_utf8_lossy(&body)));
    Err(serde_json::from_slice(&body).unwrap_or_else(plain).into())
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, ClientError> {
    serde_json::from_slice(bytes).map_err(|error| ClientError::Protocol(error.to_string()))
}
