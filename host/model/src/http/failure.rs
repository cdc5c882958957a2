//! Reads what a service's error means. Each words it differently, and the status alone misleads.

use std::time::Duration;

use linesman_core::text::shorten;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;
use url::Url;

use crate::ErrorKind;
use crate::error::{Failure, Retry};

const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size",
    "maximum context length",
    "maximum model length",
    "context length is only",
    "maximum input length",
    "exceeds the context",
    "exceed context limit",
    "available context size",
    "prompt is too long",
    "request_too_large",
];
const NO_MONEY: &[&str] = &["insufficient_quota", "enforced_spend_limit_reached", "credit balance", "api usage limits"];
const NO_TOOLS: &[&str] = &["does not support tools", "--enable-auto-tool-choice", "--jinja"];

pub(super) fn of_response(url: &Url, status: StatusCode, headers: &HeaderMap, raw: String) -> Failure {
    let body: Value = serde_json::from_str(&raw).unwrap_or_default();
    let (kind, mut retry, remedy) = meaning(status.as_u16(), &body, &raw.to_lowercase(), retry_after(headers));
    match headers.get("x-should-retry").map(|value| value.as_bytes()) {
        Some(b"true") => retry = Retry::After(retry_after(headers)),
        Some(b"false") => retry = Retry::No,
        _ => {}
    }
    let said = said(&body).map(|said| format!(" ({said})")).unwrap_or_default();
    let message = format!("{} answered HTTP {}{said}{remedy}", url.as_str(), status.as_u16());
    Failure { kind, message, retry, raw: None }.with_raw(&raw)
}

/// The error in a body that came under HTTP 200, if it holds one.
pub(crate) fn in_body(body: &Value) -> Option<Failure> {
    let error = body.get("error").filter(|error| !error.is_null())?;
    let status = error["code"].as_u64().and_then(|code| u16::try_from(code).ok()).filter(|code| *code >= 400);
    let (kind, retry, remedy) = meaning(status.unwrap_or(500), body, &error.to_string().to_lowercase(), None);
    let message = format!("the reply is an error ({}){remedy}", said(body).unwrap_or_default());
    Some(Failure { kind, message, retry, raw: None })
}

fn meaning(status: u16, body: &Value, text: &str, retry_after: Option<Duration>) -> (ErrorKind, Retry, &'static str) {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    let lasting = |kind, remedy| (kind, Retry::No, remedy);
    match status {
        300..400 => {
            lasting(ErrorKind::Misconfigured, "; redirects are never followed, so set `url` to the final address")
        }
        _ if status == 402 || says(NO_MONEY) => {
            lasting(ErrorKind::QuotaExhausted, "; the account's credit or limit is used up")
        }
        429 => {
            (ErrorKind::RateLimited { retry_after }, Retry::After(retry_after), "; if this recurs, lower `parallel`")
        }
        _ if status == 413 || says(OVERFLOW) => lasting(
            ErrorKind::ContextOverflow { limit: context_limit(body, text) },
            "; the prompt does not fit, so check context_tokens",
        ),
        _ if says(NO_TOOLS) => {
            lasting(ErrorKind::ToolsUnsupported, r#"; turn tool calls on at the server, or set tool_calls = "schema""#)
        }
        // Older llama.cpp says this under HTTP 500.
        _ if says(&["cannot use tools with stream"]) => lasting(ErrorKind::Misconfigured, ""),
        400 if says(&["content_filter"]) => {
            lasting(ErrorKind::Forbidden, "; the service's content filter refused the prompt")
        }
        401 | 403 => lasting(ErrorKind::Misconfigured, "; check api_key"),
        404 | 405 => lasting(ErrorKind::Misconfigured, "; check `name`, `url` and `provider`"),
        407 => lasting(ErrorKind::Misconfigured, "; check proxy_username and proxy_password"),
        503 if says(&["loading model"]) => (ErrorKind::Unavailable, Retry::WhenLoaded, ""),
        408 | 409 | 500.. => (ErrorKind::Unavailable, Retry::After(retry_after), ""),
        _ => lasting(ErrorKind::Misconfigured, ""),
    }
}

/// The service's own sentence. A proxy's page of HTML has none.
fn said(body: &Value) -> Option<String> {
    let places = [&body["error"]["message"], &body["error"], &body["message"], &body["detail"]];
    let said = places.into_iter().find_map(Value::as_str).map(str::to_owned).or_else(|| refused_field(body))?;
    Some(shorten(said.trim(), 400).into_owned())
}

/// Servers that validate with Pydantic list the fields that they refuse, in place of a sentence.
fn refused_field(body: &Value) -> Option<String> {
    let first = body["detail"].get(0).or(body["message"]["detail"].get(0))?;
    Some(format!("{}: {}", first["loc"].as_array()?.last()?, first["msg"].as_str()?))
}

fn context_limit(body: &Value, text: &str) -> Option<usize> {
    let after = |phrase: &&str| {
        let (_, rest) = text.split_once(phrase)?;
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    };
    let in_text = [
        "maximum context length is ",
        "context length is only ",
        "maximum model length of ",
        "tokens > ",
        "context size (",
    ]
    .iter()
    .find_map(after);
    body["error"]["n_ctx"].as_u64().and_then(|limit| limit.try_into().ok()).or(in_text)
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
    let seconds =
        |text: &str, per_second: f64| Duration::try_from_secs_f64(text.parse::<f64>().ok()? / per_second).ok();
    let date = |text: &str| {
        let time = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        Some(time.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default())
    };
    let precise = header("retry-after-ms").and_then(|text| seconds(text, 1000.0));
    precise.or_else(|| header("retry-after").and_then(|text| seconds(text, 1.0).or_else(|| date(text))))
}
