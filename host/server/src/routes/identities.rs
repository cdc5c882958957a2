//! Tokens, users and directories.

use axum::Json;
use axum::extract::{Path, State};

use super::{Answer, Items, Route, Site};
use crate::Caller;
use crate::Permission::Administer;
use crate::identity::{DirectoryStatus, IssuedToken, NewToken, NewUser, Token, User, UserChange};

pub const TOKENS: &str = "/tokens";
pub const USERS: &str = "/users";

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::get("/directories", Administer, "The directories, and who is signed in through each", directories)
            .answers::<Items<DirectoryStatus>>(),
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

async fn directories(State(owner): Site) -> Json<Items<DirectoryStatus>> {
    Json(Items { items: owner.identities.directories() })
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
