//! Who is calling. On the site's socket, that is the peer's Unix user.

use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::serve::IncomingStream;
use linesman_core::Request;
use tokio::net::UnixListener;

use crate::Problem;

#[derive(Debug, Clone)]
pub struct Caller {
    /// As it appears in records, such as `unix:noc`.
    pub name: String,
}

impl Caller {
    /// Whoever runs this process.
    pub fn this_user() -> Self {
        Self::unix(rustix::process::geteuid().as_raw())
    }

    fn unix(uid: u32) -> Self {
        Self { name: format!("unix:{}", user_name(uid)) }
    }

    pub fn request(&self, reason: impl Into<String>) -> Request {
        Request { requester: self.name.clone(), reason: reason.into(), ..Request::default() }
    }
}

#[derive(Debug, Clone)]
pub struct Peer(Option<Caller>);

impl Connected<IncomingStream<'_, UnixListener>> for Peer {
    fn connect_info(stream: IncomingStream<'_, UnixListener>) -> Self {
        Self(stream.io().peer_cred().ok().map(|peer| Caller::unix(peer.uid())))
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let caller = parts.extensions.get::<ConnectInfo<Peer>>().and_then(|ConnectInfo(peer)| peer.0.clone());
        caller.ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, "the caller's Unix user is not known"))
    }
}

/// A user from a directory service keeps its number: the directory may be behind the very outage at hand.
fn user_name(uid: u32) -> String {
    let (uid, users) = (uid.to_string(), std::fs::read_to_string("/etc/passwd").unwrap_or_default());
    let entry = users.lines().find(|entry| entry.split(':').nth(2) == Some(&uid));
    entry.and_then(|entry| entry.split(':').next()).map_or(uid, str::to_owned)
}
