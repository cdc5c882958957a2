//! What every request passes before its handler: where it comes from, who sent it, and whether they may.

mod body;
mod idempotency;
mod origin;
pub(crate) mod throttle;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::{HeaderMap, HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::serve::IncomingStream;
use futures::StreamExt;
use tokio::net::UnixListener;

pub(crate) use self::origin::{box_name, check_not_forged};
use crate::identity::Proof;
use crate::{Caller, Owner, Permission, Problem};

pub(crate) const COOKIE: &str = "linesman_session";

/// How soon a stream ends after its caller's rights have.
const RECHECK: Duration = Duration::from_secs(2);

/// The other end of a connection.
#[derive(Debug, Clone)]
pub(crate) enum Peer {
    Local(Option<Caller>),
    Remote { address: IpAddr, tls: bool },
}

impl Connected<IncomingStream<'_, UnixListener>> for Peer {
    fn connect_info(stream: IncomingStream<'_, UnixListener>) -> Self {
        Self::of_socket(stream.io())
    }
}

impl Peer {
    pub fn of_socket(stream: &tokio::net::UnixStream) -> Self {
        Self::Local(stream.peer_cred().ok().map(|peer| Caller::unix(peer.uid())))
    }

    /// Whom a trusted proxy speaks for. Each proxy adds an address at the end, and what stands before may be forged.
    fn behind(self, proxies: &[IpAddr], headers: &HeaderMap) -> Self {
        let Self::Remote { mut address, tls } = self else { return self };
        let lines = headers.get_all("x-forwarded-for").iter().filter_map(|line| line.to_str().ok());
        let mut hops = lines.flat_map(|line| line.split(',')).rev().map_while(|hop| hop.trim().parse().ok());
        while proxies.contains(&address.to_canonical())
            && let Some(hop) = hops.next()
        {
            address = hop;
        }
        Self::Remote { address, tls }
    }

    pub fn place(&self) -> String {
        match self {
            Self::Local(_) => "the site's socket".to_owned(),
            Self::Remote { address, .. } => address.to_string(),
        }
    }
}

/// What one route asks of a request.
#[derive(Clone)]
pub(crate) struct Terms {
    /// With its parameters in braces, so that it can label a metric.
    pub path: String,
    pub permission: Permission,
    pub checks_groups: bool,
    pub body_limit: usize,
    /// The request or the answer holds a secret, so neither is kept for a repeat.
    pub holds_secret: bool,
    /// It is only for the site's socket.
    pub is_local: bool,
}

pub(crate) async fn guard(
    State((owner, terms)): State<(Arc<Owner>, Arc<Terms>)>,
    ConnectInfo(peer): ConnectInfo<Peer>,
    mut request: Request,
    next: Next,
) -> Response {
    let peer = peer.behind(&owner.site.config.service.proxies, request.headers());
    request.extensions_mut().insert(ConnectInfo(peer.clone()));
    let (started, method) = (Instant::now(), request.method().clone());
    let response = admit(&owner, &terms, &peer, request, next).await.unwrap_or_else(IntoResponse::into_response);
    let mut response = body::as_problem(response).await;
    for (name, value) in [
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    if body::is_stream(&response) {
        // Or else nginx holds each event back until its buffer is full.
        response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    }
    let status = response.status().as_u16();
    tracing::debug!(%method, route = terms.path, status, from = peer.place(), "answered");
    if let Some(service) = &owner.service {
        service.metrics.count_request(&terms.path, &method, status, started.elapsed());
    }
    response
}

async fn admit(
    owner: &Arc<Owner>,
    terms: &Terms,
    peer: &Peer,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let (mut parts, body) = request.into_parts();
    let settings = &owner.site.config.service;
    let proof = proof_in(&parts.headers).filter(|_| terms.permission != Permission::Public);
    let caller = match (&proof, peer) {
        _ if terms.permission == Permission::Public => None,
        (Some(proof), _) => Some(owner.identities.identify(proof)),
        (None, Peer::Local(Some(caller))) => Some(Ok(caller.clone())),
        (None, _) => {
            Some(Err(Problem::unauthorized("this needs a token, in the header `Authorization: Bearer TOKEN`")))
        }
    };
    if let (Peer::Remote { address, .. }, Some(service)) = (peer, &owner.service) {
        origin::check(&parts.headers, settings)?;
        match &caller {
            // A sender does not try a refused alert again, and the intake has bounds of its own.
            Some(Ok(caller)) if terms.permission == Permission::Alert && caller.may(Permission::Alert) => {}
            Some(Ok(caller)) => service.requests.take(&caller.name, settings.requests_per_second)?,
            // So that a health check is not starved by strangers behind the same proxy.
            None if matches!(terms.path.as_str(), "/healthz" | "/readyz") => {}
            _ => service.requests.take(&throttle::network_of(*address), settings.requests_per_second)?,
        }
    }
    let caller = caller.transpose()?;
    if let Some(caller) = &caller {
        if matches!(proof, Some(Proof::Session(_))) && !parts.method.is_safe() {
            check_not_forged(&parts.headers)?;
        }
        permit(caller, terms)?;
        if terms.is_local && matches!(peer, Peer::Remote { .. }) {
            return Err(Problem::forbidden("this is only for commands on the box itself"));
        }
        owner.refuse_if_behind(&parts.method, parts.uri.path(), caller)?;
        parts.extensions.insert(caller.clone());
    }

    let body = body::read(&parts.headers, body, terms.body_limit, settings.client_timeout).await?;
    let repeatable = match &caller {
        Some(caller) => idempotency::Repeatable::of(caller, &parts, &body, terms)?,
        None => None,
    };
    let answer = next.run(Request::from_parts(parts, body.into()));
    let response = match repeatable {
        Some(repeatable) => repeatable.once(owner.clone(), answer).await?,
        None => answer.await,
    };
    Ok(match proof.zip(caller) {
        Some((proof, caller)) if body::is_stream(&response) => while_entitled(owner.clone(), proof, caller, response),
        _ => response,
    })
}

fn permit(caller: &Caller, terms: &Terms) -> Result<(), Problem> {
    let Caller { name, role, .. } = caller;
    if !caller.may(terms.permission) {
        let roles = terms.permission.roles().join(" or ");
        return Err(Problem::forbidden(format!("this needs the role {roles}, and {name} has the role {role}")));
    }
    if !caller.has_whole_site() && !terms.checks_groups {
        return Err(Problem::forbidden(format!("this concerns the whole site, and {name} is limited to groups")));
    }
    Ok(())
}

/// A header that is not a bearer token is a wrong token, and never falls back on the cookie.
pub(crate) fn proof_in(headers: &HeaderMap) -> Option<Proof> {
    let Some(value) = headers.get(header::AUTHORIZATION) else { return cookie_in(headers, COOKIE).map(Proof::Session) };
    let token = value.to_str().ok().and_then(|value| value.trim().split_once(' '));
    let token = token.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    Some(Proof::Token(token.map_or("", |(_, token)| token).to_owned()))
}

pub(crate) fn cookie_in(headers: &HeaderMap, name: &str) -> Option<String> {
    // Another program on this host may have set a cookie that is not ASCII.
    headers.get_all(header::COOKIE).iter().find_map(|line| {
        let line = String::from_utf8_lossy(line.as_bytes());
        line.split(';').find_map(|cookie| Some(cookie.trim().strip_prefix(name)?.strip_prefix('=')?.to_owned()))
    })
}

fn while_entitled(owner: Arc<Owner>, proof: Proof, caller: Caller, response: Response) -> Response {
    let lapsed = async move {
        while owner.identities.identify(&proof).is_ok_and(|now| now == caller) {
            tokio::time::sleep(RECHECK).await;
        }
    };
    response.map(|body| Body::from_stream(body.into_data_stream().take_until(lapsed)))
}
