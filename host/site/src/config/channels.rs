//! `[channels.NAME]`: where reports and other messages are sent.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use url::Url;

use super::{Config, Mistake, Priority, anchored, values};
use crate::SecretSource;
use crate::inventory::address;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Channel {
    pub kind: ChannelKind,
    /// Absent: all.
    pub events: Option<Vec<Event>>,
    /// Selectors. Absent: every device.
    #[serde(default, deserialize_with = "values::lines")]
    pub devices: Option<Vec<String>>,
    /// The lowest that is sent. Absent: all.
    pub priority: Option<Priority>,
    #[serde(default = "default_timeout", deserialize_with = "values::duration")]
    pub timeout: Duration,
    /// Certificates in PEM form, trusted in place of the system's.
    pub ca_file: Option<PathBuf>,

    pub url: Option<ChannelUrl>,
    #[serde(default, deserialize_with = "proxy")]
    pub proxy: Option<Url>,
    pub token: Option<SecretSource>,
    pub signing_key: Option<SecretSource>,
    /// With this, `token` is the password of HTTP's basic authentication.
    #[serde(default, deserialize_with = "values::line")]
    pub account: Option<String>,
    /// Makes the request in place of the webhook's own body, with these `values` and `secrets`.
    pub template: Option<Template>,
    #[serde(default)]
    pub values: BTreeMap<String, String>,
    #[serde(default)]
    pub secrets: BTreeMap<String, SecretSource>,

    /// Present for email, once the file has been checked. So are `port` and `tls`.
    pub host: Option<String>,
    pub port: Option<u16>,
    pub tls: Option<MailTls>,
    /// For the mail server, or else for the proxy.
    pub username: Option<String>,
    pub password: Option<SecretSource>,
    #[serde(default, deserialize_with = "values::line")]
    pub from: Option<String>,
    #[serde(default, deserialize_with = "values::lines")]
    pub to: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(from = "String")]
pub enum Template {
    Shipped(String),
    File(PathBuf),
}

impl From<String> for Template {
    fn from(text: String) -> Self {
        if text.contains(['.', '/']) { Self::File(text.into()) } else { Self::Shipped(text.to_lowercase()) }
    }
}

fn default_timeout() -> Duration {
    Duration::from_secs(30)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChannelKind {
    Webhook,
    Slack,
    Teams,
    Email,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MailTls {
    Starttls,
    /// TLS from the first byte.
    Implicit,
    None,
}

/// What a message is about.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    /// A case that alerts opened has a report, or a question.
    Report,
    /// Every alert of a case is resolved.
    Resolved,
    /// An alert named no device of the inventory.
    Unmatched,
    Change,
    /// On a hub, a site's evidence log is in doubt.
    Fleet,
    /// A scheduled backup failed.
    Backup,
    /// The log's signed head, at intervals. Only for a channel that lists it.
    Checkpoint,
    #[default]
    Test,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ChannelUrl {
    Plain(Url),
    Secret(SecretSource),
}

impl<'de> Deserialize<'de> for ChannelUrl {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => {
                let advice = r#"a URL with a password or a query is kept as a secret, such as { env = "NAME" }"#;
                open_url(&text, advice).map(Self::Plain)
            }
            source => SecretSource::deserialize(source).map(Self::Secret).map_err(|e| D::Error::custom(e.message())),
        }
    }
}

pub(super) fn proxy<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Url>, D::Error> {
    open_url(&String::deserialize(deserializer)?, "give the proxy's account as `username` and `password`").map(Some)
}

fn open_url<E: Error>(text: &str, advice: &str) -> Result<Url, E> {
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.ok_or_else(|| E::custom("must be a URL that starts with http:// or https://"))?;
    let is_open = url.username().is_empty() && url.password().is_none() && url.query().is_none();
    if is_open { Ok(url) } else { Err(E::custom(advice)) }
}

impl Channel {
    /// The key that is wrong, and why.
    fn mistake(&self) -> Option<(&'static str, &'static str)> {
        let is_mail = self.kind == ChannelKind::Email;
        let is_chat = matches!(self.kind, ChannelKind::Slack | ChannelKind::Teams);
        let first = |keys: &[(&'static str, bool)]| keys.iter().find(|(_, is_so)| *is_so).map(|(key, _)| *key);
        let of_mail = [("host", self.host.is_some()), ("from", self.from.is_some()), ("to", !self.to.is_empty())];
        let of_webhook = [
            ("token", self.token.is_some()),
            ("signing_key", self.signing_key.is_some()),
            ("account", self.account.is_some()),
            ("template", self.template.is_some()),
        ];
        let foreign = [
            first(&of_mail).filter(|_| !is_mail),
            first(&[("port", self.port.is_some()), ("tls", self.tls.is_some())]).filter(|_| !is_mail),
            first(&[("url", self.url.is_some()), ("proxy", self.proxy.is_some())]).filter(|_| is_mail),
            first(&of_webhook).filter(|_| is_mail || is_chat),
        ];
        if let Some(key) = foreign.into_iter().flatten().next() {
            return Some((key, "this kind of channel has no such key; remove it"));
        }
        let missing = if is_mail { first(&of_mail.map(|(key, is_set)| (key, !is_set))) } else { None };
        if let Some(key) = missing.or((!is_mail && self.url.is_none()).then_some("url")) {
            return Some((key, "is missing; this kind of channel needs it"));
        }
        let mistakes = [
            (
                is_chat && matches!(self.url, Some(ChannelUrl::Plain(_))),
                ("url", r#"whoever has this URL can post, so it is kept as a secret, such as { env = "NAME" }"#),
            ),
            (self.account.is_some() && self.token.is_none(), ("account", "give its password or API token as `token`")),
            (
                self.template.is_none() && !(self.values.is_empty() && self.secrets.is_empty()),
                ("template", "is missing; `values` and `secrets` are for a template"),
            ),
            (self.username.is_some() != self.password.is_some(), ("username", "give both `username` and `password`")),
            (
                self.username.is_some() && !is_mail && self.proxy.is_none(),
                ("username", "is for a mail server or a proxy; a webhook takes `token`"),
            ),
            (
                self.password.is_some() && self.tls == Some(MailTls::None),
                ("tls", "a password is never sent in the clear; remove it, or use TLS"),
            ),
        ];
        mistakes.into_iter().find(|(is_made, _)| *is_made).map(|(_, mistake)| mistake)
    }
}

pub(super) fn settle(config: &mut Config, dir: &Path) -> Result<(), Mistake> {
    for (name, channel) in &mut config.channels {
        let wrong = |key: &str, message: &str| Mistake::new(&["channels", name, key], message);
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            return Err(Mistake::new(&["channels", name], "a channel's name has only letters, digits, - and _"));
        }
        if let Some((key, why)) = channel.mistake() {
            return Err(wrong(key, why));
        }
        if let Some(host) = &channel.host {
            let (host, port) = address::parse(host, channel.port).map_err(|why| wrong("host", &why))?;
            let tls = channel.tls.unwrap_or(if port == Some(465) { MailTls::Implicit } else { MailTls::Starttls });
            let usual_port = match tls {
                MailTls::Starttls => 587,
                MailTls::Implicit => 465,
                MailTls::None => 25,
            };
            (channel.host, channel.port, channel.tls) = (Some(host), port.or(Some(usual_port)), Some(tls));
        }
        channel.ca_file = channel.ca_file.as_deref().map(|path| anchored(path, dir));
        if let Some(ChannelUrl::Secret(url)) = &mut channel.url {
            url.anchor(dir);
        }
        if let Some(Template::File(path)) = &mut channel.template {
            *path = anchored(path, dir);
        }
        channel.secrets.values_mut().for_each(|secret| secret.anchor(dir));
        let secrets = [&mut channel.token, &mut channel.signing_key, &mut channel.password];
        secrets.into_iter().flatten().for_each(|secret| secret.anchor(dir));
    }
    Ok(())
}
