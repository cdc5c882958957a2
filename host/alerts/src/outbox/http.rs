//! Posting a message to a webhook, Slack or Teams.

use std::time::Duration;

use linesman_site::config::{Channel, ChannelKind, ChannelUrl};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Certificate, Client, Proxy, Response};
use ring::hmac;
use secrecy::ExposeSecret;
use serde_json::Value;
use url::Url;

use super::courier::{Failure, authorities, secret};
use super::{Message, wording};

pub(super) async fn send(
    channel: &Channel,
    message: &Message,
    link: Option<&Url>,
    report: Option<Value>,
) -> Result<(), Failure> {
    let url = url_of(channel).await?;
    let body = match channel.kind {
        ChannelKind::Slack => wording::slack(message, link),
        ChannelKind::Teams => wording::teams(message, link),
        _ => wording::webhook(message, link, report),
    }
    .to_string();
    let mut request = client(channel, &url).await?.post(url);
    request = request.header(CONTENT_TYPE, "application/json").header("idempotency-key", &message.id);
    if let Some(token) = secret("token", channel.token.as_ref()).await? {
        request = request.bearer_auth(token.expose_secret().trim());
    }
    if let Some(key) = secret("signing_key", channel.signing_key.as_ref()).await? {
        let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.expose_secret().as_bytes()), body.as_bytes());
        request = request.header("x-linesman-signature", format!("sha256={}", hex::encode(signature)));
    }
    match request.body(body).send().await.map_err(cause)? {
        response if response.status().is_success() => Ok(()),
        response => Err(refusal(response).await),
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

async fn client(channel: &Channel, url: &Url) -> Result<Client, String> {
    linesman_site::tls::install_cryptography();
    // Proxy variables in the environment, and redirects, would both send reports where site.toml does not say.
    let mut builder = Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("linesman/", env!("CARGO_PKG_VERSION")));
    if let Some(url) = &channel.proxy {
        let mut proxy = Proxy::all(url.clone()).map_err(cause)?;
        if let Some((name, password)) =
            channel.username.as_ref().zip(secret("password", channel.password.as_ref()).await?)
        {
            proxy = proxy.basic_auth(name, password.expose_secret());
        }
        builder = builder.proxy(proxy);
    }
    if let Some(pem) = authorities(channel)? {
        builder = builder.tls_certs_only(Certificate::from_pem_bundle(pem.as_bytes()).map_err(cause)?);
    } else if channel.proxy.iter().chain([url]).all(|url| url.scheme() == "http") {
        // Plain HTTP must work on a box with no system certificates.
        builder = builder.tls_certs_only([]);
    }
    builder.build().map_err(|error| format!("TLS cannot be set up ({}); set ca_file", cause(error)))
}

/// Without the URL, which may be the secret.
fn cause(error: reqwest::Error) -> String {
    linesman_core::text::root_cause(&error.without_url())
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
