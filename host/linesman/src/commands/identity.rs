//! `linesman token` and `linesman user`.

use std::io::{IsTerminal, Read};

use anyhow::Result;
use clap::{Args, Subcommand};
use linesman_server::identity::{self, IssuedToken, NewToken, NewUser, UserChange};
use linesman_server::routes::Items;
use linesman_server::routes::identities::{TOKENS, USERS};
use linesman_server::{Role, segment};

use super::run::selectors;
use crate::context::Context;
use crate::exit::{DONE, Exit, usage};
use crate::output::{json_line, table};

#[derive(Subcommand)]
pub enum Token {
    /// Make a bearer token, and print only that. It cannot be shown again
    Create {
        name: String,
        #[command(flatten)]
        rights: Rights,
        /// Such as 90d, or never [default: a year]
        #[arg(long, value_name = "TIME")]
        expires: Option<String>,
    },
    /// List the tokens
    List {
        #[arg(long)]
        json: bool,
    },
    /// Revoke the token with this id, or all with this name
    Revoke { name: String },
}

#[derive(Subcommand)]
pub enum User {
    /// Add a user of the console. The password is asked for, or read from standard input
    Add {
        name: String,
        #[command(flatten)]
        rights: Rights,
    },
    /// Change a user's role, groups or password
    Set {
        name: String,
        #[arg(long)]
        role: Option<Role>,
        /// In place of the present groups
        #[arg(long = "group", value_name = "NAME")]
        groups: Vec<String>,
        /// Lift the limit to groups
        #[arg(long, conflicts_with = "groups")]
        whole_site: bool,
        /// Ask for a new password, or read it from standard input
        #[arg(long)]
        password: bool,
    },
    /// List the users
    List {
        #[arg(long)]
        json: bool,
    },
    /// Remove a user, which ends their sessions
    Remove { name: String },
}

#[derive(Args)]
pub struct Rights {
    /// viewer, operator, approver, auditor, admin or alerts
    #[arg(long)]
    role: Role,
    /// Limit it to the devices of this group of site.toml; may be repeated
    #[arg(long = "group", value_name = "NAME")]
    groups: Vec<String>,
}

impl Token {
    pub async fn run(self, context: &Context) -> Exit {
        let work = async |client: &linesman_server::Client| match self {
            Self::Create { name, rights, expires } => {
                let new = NewToken { name, role: rights.role, groups: selectors(&rights.groups), expires };
                say!("{}", client.post::<IssuedToken>(TOKENS, &new).await?.token)
            }
            Self::List { json } => print_tokens(&client.get::<Items<_>>(TOKENS).await?.items, json),
            Self::Revoke { name } => {
                print_tokens(&client.delete::<Items<_>>(&format!("{TOKENS}/{}", segment(&name))).await?.items, false)
            }
        };
        context.with_client(work).await.and(DONE)
    }
}

impl User {
    pub async fn run(self, context: &Context) -> Exit {
        let needs_password = matches!(self, Self::Add { .. } | Self::Set { password: true, .. });
        let typed = needs_password.then(read_password).transpose()?;
        let path = |name: &str| format!("{USERS}/{}", segment(name));
        let work = async |client: &linesman_server::Client| match self {
            Self::Add { name, rights } => {
                let new = NewUser {
                    name,
                    role: rights.role,
                    groups: selectors(&rights.groups),
                    password: typed.unwrap_or_default(),
                };
                print_users(&[client.post(USERS, &new).await?], false)
            }
            Self::Set { name, role, groups, whole_site, .. } => {
                let groups = (whole_site || !groups.is_empty()).then(|| selectors(&groups));
                print_users(&[client.patch(&path(&name), &UserChange { role, groups, password: typed }).await?], false)
            }
            Self::List { json } => print_users(&client.get::<Items<_>>(USERS).await?.items, json),
            Self::Remove { name } => say!("Removed {}.", client.delete::<identity::User>(&path(&name)).await?.name),
        };
        context.with_client(work).await.and(DONE)
    }
}

fn read_password() -> Result<String> {
    if !std::io::stdin().is_terminal() {
        let mut bytes = Vec::new();
        std::io::stdin().take(1 << 16).read_to_end(&mut bytes)?;
        return Ok(linesman_site::text::decode(&bytes).trim_end_matches('\n').to_owned());
    }
    let terminal = console::Term::stderr();
    let ask = |prompt: &str| terminal.write_str(prompt).and_then(|()| terminal.read_secure_line());
    let first = ask(&format!("Password, of {} characters or more: ", identity::SHORTEST_PASSWORD))?;
    if first == ask("Again: ")? { Ok(first) } else { Err(usage("the two passwords differ")) }
}

fn reach(groups: &[String]) -> String {
    if groups.is_empty() { "whole site".to_owned() } else { groups.join(", ") }
}

fn print_tokens(tokens: &[identity::Token], json: bool) -> Result<()> {
    if json {
        return tokens.iter().try_for_each(json_line);
    }
    let row = |it: &identity::Token| {
        let expires = it.expires_at.map_or("never".to_owned(), |at| at.strftime("%F %H:%M").to_string());
        [it.id.clone(), it.name.clone(), it.role.to_string(), reach(&it.groups), it.state().to_owned(), expires]
    };
    table(["ID", "NAME", "ROLE", "DEVICES", "STATE", "EXPIRES (UTC)"], tokens.iter().map(row))
}

fn print_users(users: &[identity::User], json: bool) -> Result<()> {
    if json {
        return users.iter().try_for_each(json_line);
    }
    table(["NAME", "ROLE", "DEVICES"], users.iter().map(|it| [it.name.clone(), it.role.to_string(), reach(&it.groups)]))
}
