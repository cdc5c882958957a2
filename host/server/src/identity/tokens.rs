//! Bearer tokens. One is 256 random bits, so a plain digest of it is safe to keep.

use std::time::Duration;

use jiff::Timestamp;
use linesman_core::Digest;
use linesman_core::text::{did_you_mean, shorten};
use linesman_store::Table;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Caller, Identities, Role, after, may_hand_out, new_secret, rights};
use crate::Problem;

const TOKENS: Table<Token> = Table::new("tokens", 1);
/// Lets a scanner for leaked secrets know one.
const PREFIX: &str = "lmt_";
const USUAL_LIFE: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// Several may share a name, so that one can replace another with no gap.
    pub name: String,
    pub role: Role,
    #[serde(default)]
    pub groups: Vec<String>,
    /// Such as `90d`, or `never`. Absent: a year.
    pub expires: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Token {
    pub id: String,
    pub name: String,
    pub role: Role,
    pub groups: Vec<String>,
    pub created_at: Timestamp,
    pub created_by: String,
    pub expires_at: Option<Timestamp>,
    pub revoked_at: Option<Timestamp>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct IssuedToken {
    /// The secret, which is never shown again.
    pub token: String,
    #[serde(flatten)]
    pub details: Token,
}

impl Token {
    /// `valid`, `expired` or `revoked`.
    pub fn state(&self) -> &'static str {
        match self.expires_at {
            _ if self.revoked_at.is_some() => "revoked",
            Some(end) if end <= Timestamp::now() => "expired",
            _ => "valid",
        }
    }
}

impl Identities {
    pub async fn create_token(&self, new: NewToken, by: &Caller) -> Result<IssuedToken, Problem> {
        let NewToken { name, role, groups, expires } = new;
        self.check(&name, role, &groups)?;
        may_hand_out(role, by)?;
        let life = match expires.as_deref().map(str::trim) {
            None => Some(USUAL_LIFE),
            Some("never") => None,
            Some(time) => {
                Some(humantime::parse_duration(time).ok().filter(|life| !life.is_zero()).ok_or_else(|| {
                    Problem::bad_request("the expiry must be a time with its unit, such as 90d or 12h, or never")
                })?)
            }
        };
        let token = format!("{PREFIX}{}", new_secret()?);
        let details = Token {
            id: Digest::of(&token).short(),
            name,
            role,
            groups,
            created_at: Timestamp::now(),
            created_by: by.name.clone(),
            expires_at: life.map(after).transpose()?,
            revoked_at: None,
        };
        let until = details.expires_at.map_or("revoked".into(), |end| format!("{end:.0}"));
        let text =
            format!("Made token {} ({}): {}, until {until}", details.name, details.id, rights(role, &details.groups));
        self.record(by, "create a token", text).await?;
        self.store.put(TOKENS, &key(&token), &details).await?;
        Ok(IssuedToken { token, details })
    }

    /// Oldest first.
    pub fn tokens(&self) -> Result<Vec<Token>, Problem> {
        let mut tokens: Vec<Token> = self.store.scan(TOKENS, "")?.into_iter().map(|(_, token)| token).collect();
        tokens.sort_by_key(|token| token.created_at);
        Ok(tokens)
    }

    /// Revokes the token with this id, or all with this name.
    pub async fn revoke_tokens(&self, which: &str, by: &Caller) -> Result<Vec<Token>, Problem> {
        let all = self.store.scan(TOKENS, "")?;
        let hint = did_you_mean(which, all.iter().map(|(_, token)| token.name.as_str()));
        let mut revoked = Vec::new();
        for (key, mut token) in all.into_iter().filter(|(_, it)| it.id == which || it.name.eq_ignore_ascii_case(which))
        {
            if token.revoked_at.is_none() {
                token.revoked_at = Some(Timestamp::now());
                self.store.put(TOKENS, &key, &token).await?;
                self.record(by, "revoke a token", format!("Revoked token {} ({})", token.name, token.id)).await?;
            }
            revoked.push(token);
        }
        if revoked.is_empty() {
            return Err(Problem::not_found(format!("no token has the name or id {:?}{hint}", shorten(which, 80))));
        }
        Ok(revoked)
    }

    pub(super) fn token_holder(&self, key: &str) -> Result<Caller, Problem> {
        let token: Token =
            self.store.load(TOKENS, key)?.ok_or_else(|| Problem::unauthorized("this site knows no such token"))?;
        match token.state() {
            "valid" => Ok(Caller::new(format!("token:{}", token.name), token.role, token.groups)),
            state => {
                Err(Problem::unauthorized(format!("the token {} is {state}; an admin can make another", token.name)))
            }
        }
    }
}

pub(super) fn key(secret: &str) -> String {
    Digest::of(secret.trim()).to_string()
}
