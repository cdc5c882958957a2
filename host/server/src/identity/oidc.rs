//! OpenID Connect: the code flow with PKCE, and asking the provider again while a session lasts.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use linesman_core::Digest;
use linesman_core::text::{one_line, shorten};
use linesman_site::config::Oidc as Settings;
use linesman_site::http::{Route, cause, json_of};
use reqwest::{Client, RequestBuilder, StatusCode};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::Value;
use url::Url;
use url::form_urlencoded::byte_serialize;

use super::directory::{Person, Refusal, plain_name, secret};
use super::{Caller, Directory, Identities, new_secret, signed_token};
use crate::Problem;

pub(crate) const CALLBACK: &str = "/session/oidc/callback";

const PATIENCE: Duration = Duration::from_secs(10);
const LARGEST_ANSWER: usize = 1 << 20;
const CLOCK_SLACK_SECONDS: i64 = 60;

/// One try at signing in. All that binds it to a browser comes from one secret in a cookie, so nothing waits here.
pub(crate) struct Attempt(pub String);

impl Attempt {
    pub fn new() -> Result<Self, Problem> {
        new_secret().map(Self)
    }

    fn derive(&self, purpose: &str) -> String {
        Digest::of(format!("{purpose} {}", self.0)).to_string()
    }

    pub fn has_state(&self, state: &str) -> bool {
        !self.0.is_empty() && self.derive("state") == state
    }
}

#[derive(Clone)]
pub(super) struct Grant {
    subject: String,
    access_token: String,
    refresh_token: Option<String>,
    /// When the ID token runs out, if only that lists their groups.
    groups_until: Option<i64>,
}

#[derive(Deserialize)]
struct Discovered {
    issuer: String,
    authorization_endpoint: Url,
    token_endpoint: Url,
    jwks_uri: Url,
    userinfo_endpoint: Option<Url>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Tokens {
    access_token: String,
    refresh_token: Option<String>,
    id_token: Option<String>,
}

struct Provider<'a> {
    settings: &'a Settings,
    http: Client,
    at: Discovered,
}

impl Identities {
    fn oidc(&self) -> Result<(&Settings, String), Problem> {
        let config = &self.site.config;
        let set = config.sign_in.oidc.as_ref().zip(config.service.url.as_ref());
        let (settings, url) = set.ok_or_else(|| Problem::not_found("site.toml has no [sign_in.oidc]"))?;
        Ok((settings, format!("{url}api/v1{CALLBACK}")))
    }

    /// Where the browser goes to sign in.
    pub(crate) async fn start_oidc(&self, attempt: &Attempt) -> Result<Url, Problem> {
        let (settings, callback) = self.oidc()?;
        let mut url =
            self.heard(Directory::Oidc, Provider::discover(settings).await, "a browser")?.at.authorization_endpoint;
        let scopes = settings.scopes.iter().filter(|scope| *scope != "openid").map(|scope| format!(" {scope}"));
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", &settings.client_id),
            ("redirect_uri", &callback),
            ("scope", &format!("openid{}", String::from_iter(scopes))),
            ("state", &attempt.derive("state")),
            ("nonce", &attempt.derive("nonce")),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Digest::of(attempt.derive("verifier")).0)),
            ("code_challenge_method", "S256"),
        ]);
        Ok(url)
    }

    pub(crate) async fn finish_oidc(
        &self,
        attempt: &Attempt,
        code: &str,
        from: &str,
    ) -> Result<(String, Caller), Problem> {
        let (settings, callback) = self.oidc()?;
        let person = async { Provider::discover(settings).await?.redeem(attempt, code, &callback).await };
        self.admit(Directory::Oidc, person.await, from).await
    }
}

pub(super) async fn recheck(settings: &Settings, person: &mut Person) -> Result<(), Refusal> {
    let Some(grant) = &mut person.grant else { return Ok(()) };
    let provider = Provider::discover(settings).await?;
    let claims = match grant.groups_until {
        None => match provider.user_info(grant).await {
            Err(Refusal::Unknown(_)) if grant.refresh_token.is_some() => {
                provider.refresh(grant).await?;
                provider.user_info(grant).await?
            }
            answer => answer?,
        },
        Some(until) => match provider.refresh(grant).await? {
            Some(claims) => {
                grant.groups_until = Some(claims["exp"].as_i64().unwrap_or(until));
                claims
            }
            None if Timestamp::now().as_second() < until => return Ok(()),
            None => {
                return Err(Refusal::Unknown("their ID token has run out, and the provider gives no new one".into()));
            }
        },
    };
    person.member_of = provider.groups_in(&claims).unwrap_or_default();
    Ok(())
}

async fn answer_to(request: RequestBuilder) -> Result<(StatusCode, Value), Refusal> {
    let response = request.header("accept", "application/json").send().await;
    let response =
        response.map_err(|error| Refusal::Unavailable(format!("the provider does not answer: {}", cause(error))))?;
    let status = response.status();
    match json_of(response, LARGEST_ANSWER).await {
        Err(why) if status.is_success() => Err(Refusal::Unavailable(format!("the provider is not understood: {why}"))),
        json => Ok((status, json.unwrap_or_default())),
    }
}

fn typed<T: serde::de::DeserializeOwned>(what: &str, (status, json): (StatusCode, Value)) -> Result<T, Refusal> {
    let error = json["error"].as_str().map(|error| format!(", {}", one_line(&shorten(error, 60)))).unwrap_or_default();
    let read = status.is_success().then(|| serde_json::from_value(json).ok()).flatten();
    read.ok_or_else(|| Refusal::Unavailable(format!("the provider gave no {what}: it answered {status}{error}")))
}

impl<'a> Provider<'a> {
    async fn discover(settings: &'a Settings) -> Result<Self, Refusal> {
        let route = Route::direct(&settings.issuer, settings.ca_file.as_deref());
        let http = Route { proxy: settings.proxy.as_ref(), ..route }.client(PATIENCE).map_err(Refusal::Unavailable)?;
        let issuer = settings.issuer.as_str().trim_end_matches('/');
        let at: Discovered =
            typed("configuration", answer_to(http.get(format!("{issuer}/.well-known/openid-configuration"))).await?)?;
        if at.issuer.trim_end_matches('/') != issuer {
            return Err(Refusal::Unavailable(format!(
                "the provider calls itself {:?}; correct `issuer`",
                shorten(&at.issuer, 200)
            )));
        }
        // The others are dialled only on the issuer's own host.
        if !Settings::is_private(&at.authorization_endpoint) {
            return Err(Refusal::Unavailable(format!(
                "the provider names {}, which has no TLS",
                at.authorization_endpoint
            )));
        }
        Ok(Self { settings, http, at })
    }

    async fn redeem(&self, attempt: &Attempt, code: &str, callback: &str) -> Result<Person, Refusal> {
        let verifier = attempt.derive("verifier");
        let form = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", callback),
            ("code_verifier", &verifier),
        ];
        let Tokens { access_token, refresh_token, id_token } = self.tokens(&form).await?;
        let identity = self.verified(&id_token.unwrap_or_default()).await?;
        let subject = identity["sub"].as_str().filter(|_| identity["nonce"] == attempt.derive("nonce"));
        let subject =
            subject.ok_or_else(|| Refusal::Unknown("the ID token is not for this sign-in".into()))?.to_owned();
        let mut grant = Grant { subject, access_token, refresh_token, groups_until: None };
        let info = if self.reachable_user_info().is_some() { self.user_info(&grant).await? } else { Value::Null };
        let member_of = self.groups_in(&info).or_else(|| {
            grant.groups_until = identity["exp"].as_i64();
            self.groups_in(&identity)
        });
        let claim = self.settings.name_claim.as_str();
        let unnamed =
            || Refusal::Unavailable(format!("the provider gives no claim {claim:?}; correct `name_claim` or `scopes`"));
        let name = plain_name(identity[claim].as_str().or(info[claim].as_str()).ok_or_else(unnamed)?)?;
        let id = one_line(&format!("{} {}", self.at.issuer, grant.subject)).into_owned();
        Ok(Person { name, id, member_of: member_of.unwrap_or_default(), grant: Some(grant) })
    }

    /// Gives the claims of a new ID token, if one comes.
    async fn refresh(&self, grant: &mut Grant) -> Result<Option<Value>, Refusal> {
        let Some(token) = &grant.refresh_token else { return Ok(None) };
        let new = self.tokens(&[("grant_type", "refresh_token"), ("refresh_token", token)]).await?;
        (grant.access_token, grant.refresh_token) =
            (new.access_token, new.refresh_token.or(grant.refresh_token.take()));
        let Some(token) = new.id_token else { return Ok(None) };
        of_subject(self.verified(&token).await?, grant).map(Some)
    }

    async fn tokens(&self, form: &[(&str, &str)]) -> Result<Tokens, Refusal> {
        let (mut request, mut form) = (self.http.post(self.own(&self.at.token_endpoint)?), form.to_vec());
        let methods = self.at.token_endpoint_auth_methods_supported.as_ref();
        let takes_basic = methods.is_none_or(|all| all.iter().any(|method| method == "client_secret_basic"));
        let client_secret = match &self.settings.client_secret {
            Some(source) => Some(secret(source).await?),
            None => None,
        };
        let (id, encoded) =
            (self.settings.client_id.as_str(), |it: &str| String::from_iter(byte_serialize(it.as_bytes())));
        match client_secret.as_ref().map(ExposeSecret::expose_secret) {
            Some(secret) if takes_basic => request = request.basic_auth(encoded(id), Some(encoded(secret))),
            secret => form.extend([("client_id", id)].into_iter().chain(secret.map(|it| ("client_secret", it)))),
        }
        match answer_to(request.form(&form)).await? {
            (_, json) if json["error"] == "invalid_grant" => {
                Err(Refusal::Unknown("the provider has withdrawn its grant".into()))
            }
            answer => typed("tokens", answer),
        }
    }

    async fn verified(&self, token: &str) -> Result<Value, Refusal> {
        let keys: Value = typed("keys", answer_to(self.http.get(self.own(&self.at.jwks_uri)?)).await?)?;
        let wrong = |why: &str| Refusal::Unavailable(format!("the provider's ID token {why}"));
        let claims = signed_token::claims(token, &keys)
            .ok_or_else(|| wrong("is missing, or none of its public keys signed it"))?;
        check_claims(&claims, &self.at.issuer, &self.settings.client_id, Timestamp::now()).map_err(wrong)?;
        Ok(claims)
    }

    async fn user_info(&self, grant: &Grant) -> Result<Value, Refusal> {
        let url = self.reachable_user_info().ok_or_else(|| Refusal::Unknown("the provider has no user info".into()))?;
        match answer_to(self.http.get(url).bearer_auth(&grant.access_token)).await? {
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
                Err(Refusal::Unknown("their token is no longer good".into()))
            }
            answer => of_subject(typed("user info", answer)?, grant),
        }
    }

    fn reachable_user_info(&self) -> Option<Url> {
        self.own(self.at.userinfo_endpoint.as_ref()?).ok()
    }

    /// Nothing is dialled but the host that site.toml names, which is what `egress` lists.
    fn own(&self, url: &Url) -> Result<Url, Refusal> {
        let foreign = || Refusal::Unavailable(format!("the provider names {url}, which is not on the issuer's host"));
        (url.origin() == self.settings.issuer.origin()).then(|| url.clone()).ok_or_else(foreign)
    }

    /// The claim's name may be a path, such as `realm_access.roles`.
    fn groups_in(&self, claims: &Value) -> Option<Vec<String>> {
        let name = &self.settings.groups_claim;
        match claims.get(name).or_else(|| claims.pointer(&format!("/{}", name.replace('.', "/"))))? {
            Value::Array(groups) => Some(groups.iter().filter_map(|it| Some(it.as_str()?.to_owned())).collect()),
            one => one.as_str().map(|group| vec![group.to_owned()]),
        }
    }
}

fn of_subject(claims: Value, grant: &Grant) -> Result<Value, Refusal> {
    (claims["sub"] == grant.subject)
        .then_some(claims)
        .ok_or_else(|| Refusal::Unknown("the provider spoke of someone else".into()))
}

fn check_claims(claims: &Value, issuer: &str, client: &str, now: Timestamp) -> Result<(), &'static str> {
    let audience = &claims["aud"];
    let is_ours = audience == client || audience.as_array().is_some_and(|all| all.iter().any(|it| it == client));
    match claims["exp"].as_i64() {
        _ if claims["iss"] != issuer => Err("is from another issuer"),
        _ if !is_ours || claims.get("azp").is_some_and(|party| party != client) => Err("is for another client"),
        Some(end) if end.saturating_add(CLOCK_SLACK_SECONDS) > now.as_second() => Ok(()),
        _ => Err("has run out; check this box's clock"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_token_of_another_issuer_or_client_or_time_is_refused() {
        let check = |name: &str, value: Value| {
            let mut claims = json!({"iss": "https://id", "aud": "us", "exp": 1000});
            claims[name] = value;
            check_claims(&claims, "https://id", "us", Timestamp::from_second(900).unwrap()).is_ok()
        };
        assert!(check("aud", json!(["them", "us"])));
        for (name, value) in [
            ("iss", json!("https://other")),
            ("aud", json!("them")),
            ("azp", json!("them")),
            ("exp", json!(800)),
            ("exp", json!(null)),
        ] {
            assert!(!check(name, value), "{name}");
        }
    }
}
