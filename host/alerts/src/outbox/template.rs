//! A webhook's request, as a template makes it. Each value goes in as JSON, so no text can change the request's shape.

use std::borrow::Cow;

use linesman_site::config::{Channel, Template};
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::courier::{Failure, secret};
use super::{Message, wording};

/// Each with the `values` and the `secrets` that it needs.
const SHIPPED: [(&str, &str, &[&str], &[&str]); 3] = [
    ("jira", include_str!("../../templates/jira.j2"), &["project"], &[]),
    ("pagerduty", include_str!("../../templates/pagerduty.j2"), &[], &["routing_key"]),
    ("servicenow", include_str!("../../templates/servicenow.j2"), &[], &[]),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Request {
    #[serde(default)]
    pub method: Method,
    /// Segments that follow the channel's URL.
    #[serde(default)]
    pub path: Vec<String>,
    pub body: Value,
    /// A JSON pointer to where the answer names the ticket that it made.
    pub ticket_at: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum Method {
    #[default]
    Post,
    Put,
    Patch,
}

impl From<Method> for reqwest::Method {
    fn from(method: Method) -> Self {
        match method {
            Method::Post => Self::POST,
            Method::Put => Self::PUT,
            Method::Patch => Self::PATCH,
        }
    }
}

impl Request {
    pub fn post(body: Value) -> Self {
        Self { method: Method::Post, path: Vec::new(), body, ticket_at: None }
    }
}

/// The error begins with the key that is wrong.
pub(super) fn check(channel: &Channel) -> Result<(), String> {
    let Some(source) = source(channel)? else { return Ok(()) };
    environment().template_from_str(&source).map(drop).map_err(mistake)
}

/// None if the template has nothing to send for such a message.
pub(super) async fn render(
    channel: &Channel,
    message: &Message,
    mut fields: Value,
    ticket: Option<String>,
) -> Result<Option<Request>, Failure> {
    let mut secrets = Map::new();
    for (name, source) in &channel.secrets {
        let read = secret(&format!("secrets.{name}"), Some(source)).await?;
        secrets.extend(read.map(|secret| (name.clone(), secret.expose_secret().trim().into())));
    }
    let lines = Vec::from_iter(message.lines.iter().map(|line| wording::inert(line)));
    (fields["text"], fields["site"]) = (lines.join("\n").into(), message.checkpoint.lines().next().into());
    (fields["ticket"], fields["values"], fields["secrets"]) = (ticket.into(), json!(channel.values), secrets.into());
    let made = environment().render_str(&source(channel)?.unwrap_or_default(), fields).map_err(mistake)?;
    // The parser's own words could repeat a secret.
    let wrong = |error: serde_json::Error| {
        format!(
            "template: line {} of what it made is not JSON with `body`, and `method`, `path` or `ticket_at`",
            error.line()
        )
    };
    Ok((!made.trim().is_empty()).then(|| serde_json::from_str(&made)).transpose().map_err(wrong)?)
}

fn source(channel: &Channel) -> Result<Option<Cow<'static, str>>, String> {
    match &channel.template {
        None => Ok(None),
        Some(Template::File(path)) => linesman_site::text::read(path)
            .map(|text| Some(text.into()))
            .map_err(|error| format!("template: {} cannot be read: {error}", path.display())),
        Some(Template::Shipped(name)) => {
            let unknown = || format!("template: must be a file, or one of {}", SHIPPED.map(|it| it.0).join(", "));
            let (_, text, values, secrets) = SHIPPED.iter().find(|it| it.0 == name).ok_or_else(unknown)?;
            let values = values.iter().filter(|it| !channel.values.contains_key(**it)).map(|it| ("values", it));
            let secrets = secrets.iter().filter(|it| !channel.secrets.contains_key(**it)).map(|it| ("secrets", it));
            match values.chain(secrets).next() {
                Some((table, key)) => Err(format!("{table}: the template {name} needs `{key}`")),
                None => Ok(Some((*text).into())),
            }
        }
    }
}

fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    // An error would otherwise show the values around it.
    environment.set_debug(false);
    environment.set_formatter(|out, _, value| match serde_json::to_string(value) {
        Ok(json) if !value.is_undefined() => out.write_str(&json).map_err(Error::from),
        _ => Err(ErrorKind::UndefinedError.into()),
    });
    environment
}

fn mistake(error: Error) -> String {
    format!("template: line {}: {}", error.line().unwrap_or(1), error.kind())
}
