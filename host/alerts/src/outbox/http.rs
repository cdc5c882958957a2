//! Posting a message to a webhook, Slack or Teams.

use std::time::Duration;

use linesman_site::config::{Channel, ChannelKind, ChannelUrl};
use linesman_site::http::{Route, cause};
use reqwest::Response;
use reqwest::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER};
use ring::hmac;
use secrecy::ExposeSecret;
use serde_json::Value;
use url::Url;

use super::courier::{Failure, secret};
use super::template::{self, Request};
use super::{Message, wording};

/// Of the answer to a request that makes a ticket.
const LARGEST_ANSWER: usize = 1 << 20;

pub(super) async fn send(
    channel: &Channel,
    message: &Message,
    link: Option<&Url>,
    report: Option<Value>,
    ticket: Option<String>,
) -> Result<Option<String>, Failure> {
    let plain = |body| Some(Request::post(body));
    let made = match channel.kind {
        ChannelKind::Slack => plain(wording::slack(message, link)),
        ChannelKind::Teams => plain(wording::teams(message, link)),
        _ if channel.template.is_none() => plain(wording::webhook(message, link, report)),
        _ => template::render(channel, message, wording::webhook(message, link, report), ticket).await?,
    };
    let Some(Request { method, path, body, ticket_at }) = made else { return Ok(None) };
    let (mut url, body) = (url_of(channel).await?, body.to_string());
    if !path.is_empty() {
        url.path_segments_mut().map_err(|()| "url: it cannot have a path".to_owned())?.pop_if_empty().extend(path);
    }
    let password = secret("password", channel.password.as_ref()).await?;
    let proxy_login = channel.username.as_deref().zip(password);
    let route = Route::direct(&url, channel.ca_file.as_deref());
    let route = Route { proxy: channel.proxy.as_ref(), proxy_login, ..route };
    let mut request = route.client(channel.timeout)?.request(method.into(), url.clone());
    request = request
        .header(CONTENT_TYPE, "application/json")
        .header("idempotency-key", &message.id)
        .header(ACCEPT, "application/json");
    if let Some(token) = secret("token", channel.token.as_ref()).await? {
        request = match &channel.account {
            Some(account) => request.basic_auth(account, Some(token.expose_secret().trim())),
            None => request.bearer_auth(token.expose_secret().trim()),
        };
    }
    if let Some(key) = secret("signing_key", channel.signing_key.as_ref()).await? {
        let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.expose_secret().as_bytes()), body.as_bytes());
        request = request.header("x-linesman-signature", format!("sha256={}", hex::encode(signature)));
    }
    let response = request.body(body).send().await.map_err(cause)?;
    match ticket_at {
        _ if !response.status().is_success() => Err(refusal(response).await),
        Some(pointer) => ticket_in(response, &pointer).await.map(Some).ok_or_else(|| Failure {
            why: format!("the server took it, but its answer has no ticket at {pointer}; check `url`"),
            // Another try might make a second ticket.
            is_final: true,
            retry_after: None,
        }),
        None => Ok(None),
    }
}

async fn ticket_in(response: Response, pointer: &str) -> Option<String> {
    let answer = linesman_site::http::json_of(response, LARGEST_ANSWER).await.ok()?;
    match answer.pointer(pointer)? {
        Value::String(ticket) => Some(ticket.clone()),
        number => number.as_u64().map(|number| number.to_string()),
    }
}

async fn url_of(channel: &Channel) -> Result<Url, String> {
    let source = match &channel.url {
        Some(ChannelUrl::Plain(url)) => return Ok(url.clone()),
        Some(ChannelUrl::Secret(source)) => Some(source),
        None => None,
    };
    let url = secret("url", source).await?.and_then(|url| Url::parse(url.expose_secret()).ok());
    let wrong = || "url: the secret is not a URL that starts with http:// or https://".to_owned();
    url.filter(|url| ["http", "https"].contains(&url.scheme())).ok_or_else(wrong)
}

async fn refusal(mut response: Response) -> Failure {
    let status = response.status();
    let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.trim().parse().ok());
    // Slack gives its reason as one word. Any other body could repeat the URL or the token.
    let body = response.chunk().await.ok().flatten().unwrap_or_default();
    let is_a_reason = body.len() <= 60 && body.contains(&b'_') && body.iter().all(|c| matches!(c, b'a'..=b'z' | b'_'));
    let reason = match () {
        () if status.is_redirection() => ", and a redirect is never followed; correct `url`".to_owned(),
        () if is_a_reason => format!(": {}", String::from_utf8_lossy(&body)),
        () => String::new(),
    };
    Failure {
        why: format!("the server answered {status}{reason}"),
        is_final: !status.is_server_error() && ![408, 425, 429].contains(&status.as_u16()),
        retry_after: seconds.map(Duration::from_secs),
    }
}
