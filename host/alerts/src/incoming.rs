//! Alerts as their senders write them, brought into one form.

use std::collections::BTreeMap;

use jiff::Timestamp;
use linesman_core::assertion::{Judgement, Standing};
use linesman_core::symptom::Symptom;
use linesman_core::text::shorten;
use linesman_core::{Digest, Inventory};
use linesman_site::config::{Priority, SyslogRule, picks};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{AlertError, Source, Status};

pub(crate) type Labels = BTreeMap<String, String>;

/// A parsed value takes hundreds of bytes, however short it is written. An alert has about twenty.
const MOST_VALUES: usize = 500_000;
/// Each alert gets a copy of what its group has in common.
const MOST_COPIED_BYTES: usize = 16 << 20;

/// What one request brought.
#[derive(Debug, Clone)]
pub struct Posting {
    pub(crate) source: Source,
    pub(crate) alerts: Vec<Incoming>,
    /// How many more the sender says that it left out.
    pub(crate) left_out: u64,
    pub(crate) raw: Vec<u8>,
}

#[derive(Debug, Clone)]
pub struct Incoming {
    pub(crate) name: String,
    pub(crate) status: Status,
    /// The same for every occurrence of one problem.
    pub(crate) series: String,
    /// Where the sender has a place for it other than a label.
    pub(crate) device: Option<String>,
    pub(crate) priority: Option<Priority>,
    pub(crate) severity: Option<String>,
    pub(crate) labels: Labels,
    pub(crate) annotations: Labels,
    pub(crate) starts_at: Option<Timestamp>,
    pub(crate) ends_at: Option<Timestamp>,
    pub(crate) symptom: Option<Symptom>,
}

/// The body of the generic webhook: one of these, a list of them, or `{"alerts": [...]}`.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct GenericAlert {
    pub name: String,
    /// A name, host name or address.
    pub device: Option<String>,
    /// `firing`, which is the default, `resolved` or `event`.
    pub status: Option<String>,
    /// Tells it from others with the same name and device. Absent: its labels do.
    pub id: Option<Value>,
    pub severity: Option<Value>,
    pub summary: Option<String>,
    /// RFC 3339, or seconds since 1970.
    pub starts_at: Option<Value>,
    pub labels: Option<BTreeMap<String, Value>>,
}

impl Posting {
    /// Reads a webhook's body. One alert that cannot be read refuses them all, so that the sender knows.
    pub fn parse(source: Source, raw: &[u8]) -> Result<Self, AlertError> {
        let invalid = |why: String| AlertError::Invalid(format!("{why}; nothing was stored"));
        if raw.iter().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count() > MOST_VALUES {
            return Err(invalid(format!("the body has over {MOST_VALUES} values; send fewer alerts at once")));
        }
        let body: Value = serde_json::from_str(&linesman_site::text::decode(raw))
            .map_err(|error| invalid(format!("the body is not JSON: {error}")))?;
        let items = match (&body["alerts"], &body) {
            (Value::Array(items), _) => items,
            (_, Value::Array(items)) if source == Source::Generic => items,
            _ if source == Source::Generic => std::slice::from_ref(&body),
            _ => return Err(invalid(format!("the body has no list `alerts`, as {}'s webhook has", source.as_str()))),
        };
        let common = body["commonLabels"].to_string().len() + body["commonAnnotations"].to_string().len();
        if common.saturating_mul(items.len()) > MOST_COPIED_BYTES {
            let most = MOST_COPIED_BYTES >> 20;
            return Err(invalid(format!("the common labels and annotations of all its alerts make over {most} MiB")));
        }
        let read = |(index, item): (usize, &Value)| {
            let alert = match source {
                _ if !item.is_object() => Err("it is not an object".to_owned()),
                Source::Generic => generic(item),
                _ => grouped(item, &body),
            };
            alert.map_err(|why| invalid(format!("alert {} of {}: {why}", index + 1, items.len())))
        };
        let alerts = items.iter().enumerate().map(read).collect::<Result<_, _>>()?;
        Ok(Self { source, alerts, left_out: body["truncatedAlerts"].as_u64().unwrap_or(0), raw: raw.to_vec() })
    }

    /// Assertions that have begun to fail, or pass again, each with when its failure began.
    pub fn of_assertions<'a>(judgements: impl Iterator<Item = (&'a Judgement, Timestamp)>) -> Self {
        let alert = |(judgement, since): (&Judgement, Timestamp)| Incoming {
            name: judgement.name.clone(),
            status: if judgement.result == Standing::Fail { Status::Firing } else { Status::Resolved },
            series: series_of(json!(["assertion", judgement.name])),
            device: judgement.devices.first().cloned(),
            priority: None,
            severity: None,
            labels: [("assertion".to_owned(), judgement.name.clone())].into(),
            annotations: [
                ("summary".to_owned(), judgement.summary.clone()),
                (
                    "evidence".to_owned(),
                    Vec::from_iter(judgement.evidence.iter().take(20).map(ToString::to_string)).join(" "),
                ),
            ]
            .into(),
            starts_at: Some(since),
            ends_at: None,
            // What failed is no fault that a playbook knows, so none may call it healthy.
            symptom: Some(judgement.symptom.clone().unwrap_or_else(|| Symptom {
                subject: linesman_core::symptom::Subject::Device,
                devices: judgement.devices.iter().take(8).cloned().collect(),
                unplaced: vec![format!("the assertion {}", judgement.name)],
                ..Symptom::default()
            })),
        };
        Self { source: Source::Assertion, alerts: judgements.map(alert).collect(), left_out: 0, raw: Vec::new() }
    }

    pub(crate) fn of_lines(source: Source, alerts: Vec<Incoming>) -> Self {
        Self { source, alerts, left_out: 0, raw: Vec::new() }
    }
}

/// One alert of an Alertmanager or Grafana group. Neither sends a refused body again, so this is lenient.
fn grouped(item: &Value, body: &Value) -> Result<Incoming, String> {
    let (mut labels, mut annotations) = (labels_in(&body["commonLabels"]), labels_in(&body["commonAnnotations"]));
    labels.extend(labels_in(&item["labels"]));
    annotations.extend(labels_in(&item["annotations"]));
    Ok(Incoming {
        name: labels.get("alertname").cloned().unwrap_or_else(|| "unnamed".into()),
        status: status_of(item["status"].as_str().or(body["status"].as_str()))?,
        series: series_of(json!([item["fingerprint"], labels])),
        device: None,
        priority: None,
        severity: None,
        labels,
        annotations,
        starts_at: time_in(&item["startsAt"]),
        ends_at: time_in(&item["endsAt"]),
        symptom: None,
    })
}

fn generic(item: &Value) -> Result<Incoming, String> {
    let alert: GenericAlert = serde_path_to_error::deserialize(item).map_err(|error| error.to_string())?;
    if alert.name.trim().is_empty() {
        return Err("`name` is empty".into());
    }
    let written_start = alert.starts_at.filter(|start| start != "");
    let starts_at = written_start.as_ref().and_then(time_in);
    if written_start.is_some() && starts_at.is_none() {
        return Err("`starts_at` must be a time with its zone, such as 2027-01-09T22:00:00Z, or seconds".into());
    }
    let (labels, name) = (labels_in(&item["labels"]), alert.name.trim().to_owned());
    let identity = alert.id.as_ref().and_then(text_of).map_or_else(|| json!(labels), Value::String);
    Ok(Incoming {
        status: status_of(alert.status.as_deref())?,
        series: series_of(json!([name, alert.device, identity])),
        name,
        device: alert.device,
        priority: None,
        severity: alert.severity.as_ref().and_then(text_of),
        labels,
        annotations: alert.summary.map(|summary| ("summary".to_owned(), summary)).into_iter().collect(),
        starts_at,
        ends_at: None,
        symptom: None,
    })
}

/// What the first rule that matches makes of a device's log line.
pub(crate) fn from_syslog(rules: &[SyslogRule], inventory: &Inventory, node: &str, line: &str) -> Option<Incoming> {
    rules.iter().find_map(|rule| {
        let cleared = rule.clear.as_ref().and_then(|clear| clear.captures(line));
        let (captures, status) = match cleared {
            Some(captures) => (captures, Status::Resolved),
            None => (rule.pattern.captures(line)?, if rule.clear.is_some() { Status::Firing } else { Status::Event }),
        };
        if rule.devices.as_ref().is_some_and(|wanted| !inventory.rows_of(node).any(|row| picks(wanted, row))) {
            return None;
        }
        let groups = rule.pattern.capture_names().flatten();
        let labels: Labels =
            groups.filter_map(|name| Some((name.to_owned(), captures.name(name)?.as_str().to_owned()))).collect();
        Some(of_line((&rule.name, status, rule.priority), labels, node, line))
    })
}

pub(crate) fn of_line(
    (name, status, priority): (&str, Status, Priority),
    labels: Labels,
    node: &str,
    line: &str,
) -> Incoming {
    Incoming {
        name: name.to_owned(),
        status,
        series: series_of(json!([name, node, labels])),
        device: Some(node.to_owned()),
        priority: Some(priority),
        severity: None,
        labels,
        annotations: [("summary".to_owned(), line.to_owned())].into(),
        starts_at: None,
        ends_at: None,
        symptom: None,
    }
}

fn series_of(identity: Value) -> String {
    hex::encode(&Digest::of(identity.to_string()).0[..16])
}

fn status_of(written: Option<&str>) -> Result<Status, String> {
    match written.unwrap_or_default().trim().to_lowercase().as_str() {
        "" | "firing" | "problem" | "alerting" => Ok(Status::Firing),
        "resolved" | "ok" | "recovery" => Ok(Status::Resolved),
        "event" => Ok(Status::Event),
        other => Err(format!("`status` is {:?}; write firing, resolved or event", shorten(other, 40))),
    }
}

fn labels_in(object: &Value) -> Labels {
    object.as_object().into_iter().flatten().filter_map(|(name, value)| Some((name.clone(), text_of(value)?))).collect()
}

fn text_of(value: &Value) -> Option<String> {
    let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
    (!value.is_null() && !text.is_empty()).then_some(text)
}

/// Go writes a time that is not set as the year 1.
fn time_in(value: &Value) -> Option<Timestamp> {
    let text = text_of(value)?;
    let time = text.parse().ok().or_else(|| Timestamp::from_second(text.parse::<f64>().ok()? as i64).ok());
    time.filter(|time| *time > Timestamp::UNIX_EPOCH)
}
