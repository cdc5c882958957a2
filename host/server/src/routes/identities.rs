//! Tokens, users, and the console's sessions.

use axum::Json;
use axum::extract::{ConnectInfo, Path, State};
use axum::http::{HeaderMap, header};
use axum::response::IntoResponse;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Items, Route, Site};
use crate::Permission::{Administer, Public, Read};
use crate::guard::throttle::network_of;
use crate::guard::{COOKIE, Peer, check_not_forged, session_in};
use crate::identity::{IssuedToken, Login, NewToken, NewUser, Token, User, UserChange};
use crate::{Caller, Permission, Problem};

pub const TOKENS: &str = "/tokens";
pub const USERS: &str = "/users";
pub const SESSION: &str = "/session";

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Me {
    #[serde(flatten)]
    pub caller: Caller,
    pub permissions: Vec<Permission>,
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
        Route::get(TOKENS, Administer, "List tokens", tokens).answers::<Items<Token>>(),
        Route::post(TOKENS, Administer, "Make a token", create_token)
            .with_a_secret()
            .takes::<NewToken>()
            .answers::<IssuedToken>(),
        Route::delete("/tokens/{which}", Administer, "Revoke by id or name", revoke).answers::<Items<Token>>(),
        Route::get(USERS, Administer, "List users", users).answers::<Items<User>>(),
        Route::post(USERS, Administer, "Add a user", add_user).with_a_secret().takes::<NewUser>().answers::<User>(),
        Route::patch("/users/{name}", Administer, "Change a user", change_user)
            .with_a_secret()
            .takes::<UserChange>()
            .answers::<User>(),
        Route::delete("/users/{name}", Administer, "Remove a user", remove_user).answers::<User>(),
    ]
}

fn me(caller: Caller) -> Json<Me> {
    Json(Me { permissions: caller.role.permissions().to_vec(), caller })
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
    let (secret, caller) =
        owner.identities.log_in(login, &peer.place()).await.inspect_err(|_| tracing::warn!(from, "a login failed"))?;
    logins.succeeded(&name, &from);
    let settings = &owner.site.config.service;
    let is_behind_tls = headers.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https://"));
    let secure = if is_tls || is_behind_tls { "; Secure" } else { "" };
    let cookie = format!(
        "{COOKIE}={secret}; Path=/; HttpOnly; SameSite=Strict; Max-Age={}{secure}",
        settings.session_time.as_secs()
    );
    Ok(([(header::SET_COOKIE, cookie)], me(caller)))
}

async fn log_out(State(owner): Site, headers: HeaderMap) -> Result<impl IntoResponse, Problem> {
    if let Some(secret) = session_in(&headers) {
        check_not_forged(&headers)?;
        owner.identities.log_out(&secret).await?;
    }
    Ok(([(header::SET_COOKIE, format!("{COOKIE}=; Path=/; HttpOnly; SameSite=Strict; Max-Age=0"))], Json(())))
}

async fn tokens(State(owner): Site) -> Answer<Items<Token>> {
    Ok(Json(Items { items: owner.identities.tokens()? }))
}

async fn create_token(State(owner): Site, caller: Caller, Json(new): Json<NewToken>) -> Answer<IssuedToken> {
    owner.identities.create_token(new, &caller).await.map(Json)
}

async fn revoke(State(owner): Site, caller: Caller, Path(which): Path<String>) -> Answer<Items<Token>> {
    Ok(Json(Items { items: owner.identities.revoke_tokens(&which, &caller).await? }))
}

async fn users(State(owner): Site) -> Answer<Items<User>> {
    Ok(Json(Items { items: owner.identities.users()? }))
}

async fn add_user(State(owner): Site, caller: Caller, Json(new): Json<NewUser>) -> Answer<User> {
    owner.identities.add_user(new, &caller).await.map(Json)
}

async fn change_user(
    State(owner): Site,
    caller: Caller,
    Path(name): Path<String>,
    Json(change): Json<UserChange>,
) -> Answer<User> {
    owner.identities.change_user(&name, change, &caller).await.map(Json)
}

async fn remove_user(State(owner): Site, caller: Caller, Path(name): Path<String>) -> Answer<User> {
    owner.identities.remove_user(&name, &caller).await.map(Json)
}
