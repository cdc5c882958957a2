//! Signing in to the console, and out.

use axum::Json;
use axum::extract::{ConnectInfo, Query, State};
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use linesman_core::text::{one_line, shorten};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Items, Route, Site};
use crate::Permission::{Public, Read};
use crate::guard::throttle::network_of;
use crate::guard::{COOKIE, Peer, check_not_forged, cookie_in};
use crate::identity::{Attempt, CALLBACK, Directory, Login};
use crate::{Caller, Owner, Permission, Problem};

pub const SESSION: &str = "/session";

const ATTEMPT_COOKIE: &str = "linesman_sign_in";
const ATTEMPT_SECONDS: u64 = 600;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Me {
    #[serde(flatten)]
    pub caller: Caller,
    pub permissions: Vec<Permission>,
}

/// What a provider sends a browser back with.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Callback {
    code: Option<String>,
    state: String,
    error: String,
}

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::get(SESSION, Read, "Who the caller is", async |caller: Caller| me(caller))
            .within_groups()
            .answers::<Me>(),
        Route::post(SESSION, Public, "Log in, and get a cookie", log_in)
            .with_a_secret()
            .body_limit(8192)
            .takes::<Login>()
            .answers::<Me>(),
        Route::delete(SESSION, Public, "Log out", log_out).answers::<()>(),
        Route::get("/session/directories", Public, "The directories that people may sign in through", directories)
            .answers::<Items<Directory>>(),
        Route::get("/session/oidc", Public, "Sends a browser to the OIDC provider", start).answers_in("*/*"),
        Route::get(CALLBACK, Public, "Where the provider sends it back", finish).query::<Callback>().answers_in("*/*"),
    ]
}

fn me(caller: Caller) -> Json<Me> {
    Json(Me { permissions: caller.role.permissions().to_vec(), caller })
}

/// The provider is another site, so only a lax cookie comes back from there with the browser.
fn cookie(name: &str, value: &str, seconds: u64, is_secure: bool) -> (HeaderName, String) {
    let (same_site, secure) = (if name == COOKIE { "Strict" } else { "Lax" }, if is_secure { "; Secure" } else { "" });
    (header::SET_COOKIE, format!("{name}={value}; Path=/; HttpOnly; SameSite={same_site}; Max-Age={seconds}{secure}"))
}

fn session_cookie(owner: &Owner, secret: &str, is_secure: bool) -> (HeaderName, String) {
    cookie(COOKIE, secret, owner.site.config.service.session_time.as_secs(), is_secure)
}

async fn log_in(
    State(owner): Site,
    ConnectInfo(peer): ConnectInfo<Peer>,
    headers: HeaderMap,
    Json(login): Json<Login>,
) -> Result<impl IntoResponse, Problem> {
    check_not_forged(&headers)?;
    let (from, is_tls) = match &peer {
        Peer::Remote { address, tls } => (network_of(*address), *tls),
        Peer::Local(_) => (peer.place(), false),
    };
    let (logins, name) = (&owner.serving()?.logins, login.name.clone());
    logins.attempt(&name, &from)?;
    let admitted = owner.identities.log_in(login, &peer.place()).await;
    match &admitted {
        Ok(_) => logins.succeeded(&name, &from),
        // Or else those who try while the directory is down would lock the local admin out.
        Err(problem) if problem.status == StatusCode::SERVICE_UNAVAILABLE => logins.withdraw(&name, &from),
        Err(_) => tracing::warn!(from, "a login failed"),
    }
    let (secret, caller) = admitted?;
    let is_behind_tls = headers.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https://"));
    Ok(([session_cookie(&owner, &secret, is_tls || is_behind_tls)], me(caller)))
}

async fn log_out(State(owner): Site, headers: HeaderMap) -> Result<impl IntoResponse, Problem> {
    if let Some(secret) = cookie_in(&headers, COOKIE) {
        check_not_forged(&headers)?;
        owner.identities.log_out(&secret).await?;
    }
    Ok(([cookie(COOKIE, "", 0, false)], Json(())))
}

async fn directories(State(owner): Site) -> Json<Items<Directory>> {
    Json(Items { items: owner.identities.directories().iter().map(|it| it.directory).collect() })
}

fn is_reached_by_tls(owner: &Owner) -> bool {
    owner.site.config.service.url.as_ref().is_some_and(|url| url.scheme() == "https")
}

async fn start(State(owner): Site, headers: HeaderMap) -> Result<Response, Problem> {
    // The cookie must be set under the name that the provider sends the browser back to.
    let own = owner.site.config.service.url.as_ref().filter(|_| owner.site.config.sign_in.oidc.is_some());
    let came_from = headers.get(header::REFERER).and_then(|page| url::Url::parse(page.to_str().ok()?).ok());
    if let Some((own, _)) = own.zip(came_from).filter(|(own, page)| own.host() != page.host()) {
        return Ok(Redirect::to(&format!("{own}api/v1/session/oidc")).into_response());
    }
    let attempt = Attempt::new()?;
    Ok(match owner.identities.start_oidc(&attempt).await {
        Ok(url) => {
            let kept = cookie(ATTEMPT_COOKIE, &attempt.0, ATTEMPT_SECONDS, is_reached_by_tls(&owner));
            ([kept], Redirect::to(url.as_str())).into_response()
        }
        Err(problem) => refused(&problem),
    })
}

async fn finish(
    State(owner): Site,
    ConnectInfo(peer): ConnectInfo<Peer>,
    headers: HeaderMap,
    Query(Callback { code, state, error }): Query<Callback>,
) -> Response {
    let attempt = Attempt(cookie_in(&headers, ATTEMPT_COOKIE).unwrap_or_default());
    let admitted = match code {
        _ if !attempt.has_state(&state) => Err(Problem::bad_request("this browser did not begin it, or took too long")),
        Some(code) => owner.identities.finish_oidc(&attempt, &code, &peer.place()).await,
        None => Err(Problem::bad_request(format!("the provider said {}", one_line(&shorten(&error, 80))))),
    };
    match admitted {
        Ok((secret, _)) => {
            let cookies =
                [session_cookie(&owner, &secret, is_reached_by_tls(&owner)), cookie(ATTEMPT_COOKIE, "", 0, false)];
            (AppendHeaders(cookies), Redirect::to("/")).into_response()
        }
        Err(problem) => refused(&problem),
    }
}

/// Only a number goes in the address, so that no link can put its own words on the page.
fn refused(problem: &Problem) -> Response {
    tracing::warn!("a sign-in by OIDC failed: {problem}");
    Redirect::to(&format!("/#/?refused={}", problem.status)).into_response()
}
