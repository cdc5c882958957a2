//! Named queries, and filling them in so that no value can become PromQL of its own.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::LazyLock;

use linesman_core::text::{did_you_mean, shorten};
use linesman_core::{Device, Inventory};
use linesman_site::config::{ArgumentType, NamedQuery, Prometheus};

use crate::answer::Failure;

static SHIPPED: LazyLock<BTreeMap<String, NamedQuery>> =
    LazyLock::new(|| toml::from_str(include_str!("queries.toml")).expect("the queries are valid constants"));

pub(super) fn all(settings: &Prometheus) -> BTreeMap<&str, &NamedQuery> {
    SHIPPED.iter().chain(&settings.queries).map(|(name, query)| (name.as_str(), query)).collect()
}

pub(super) fn named<'a>(settings: &'a Prometheus, name: &str) -> Result<&'a NamedQuery, Failure> {
    let all = all(settings);
    all.get(name).copied().ok_or_else(|| {
        let (hint, names) = (did_you_mean(name, all.keys().copied()), all.keys().copied().collect::<Vec<_>>());
        let wrong =
            if name.is_empty() { "name a query".into() } else { format!("there is no query {:?}", shorten(name, 40)) };
        Failure::refused(format!("{wrong}; there are {}{hint}", names.join(", ")))
    })
}

/// Matches any name or address of the device's node, with or without a domain or a port.
pub(super) fn matcher(label: &str, device: &Device, inventory: &Inventory) -> String {
    let node = device.node();
    let is_its_own = |host: &&str| inventory.devices().iter().all(|row| row.host != **host || row.node() == node);
    let hosts = inventory.rows_of(node).map(|row| row.host.as_str()).filter(is_its_own);
    let mut forms: Vec<String> = Vec::new();
    for name in inventory.rows_of(node).map(|row| row.name.as_str()).chain([node]).chain(hosts) {
        let form = match name.parse::<IpAddr>() {
            Ok(_) => format!(r"\[?{}\]?", regex::escape(name)),
            Err(_) => format!(r"{}(\.[a-z][^:]*)?", regex::escape(name)),
        };
        forms.extend((!forms.contains(&form)).then_some(form));
    }
    format!("{label}=~{}", quoted(&format!("(?i)({})(:[0-9]+)?", forms.join("|"))))
}

pub(super) fn render(
    query: &NamedQuery,
    arguments: &BTreeMap<String, String>,
    matcher: Option<&str>,
    rate_seconds: i64,
) -> Result<String, Failure> {
    let (mut text, mut copied) = (String::new(), 0);
    for found in NamedQuery::placeholder().find_iter(&query.query) {
        text += &query.query[copied..found.start()];
        copied = found.end();
        let name = &found.as_str()[1..];
        text += &match (name, query.arguments.get(name), arguments.get(name)) {
            (_, Some(kind), Some(value)) => literal(*kind, value).ok_or_else(|| {
                Failure::refused(format!("`{name}` must be {}, and {:?} is not", describe(*kind), shorten(value, 40)))
            })?,
            (_, Some(kind), None) => {
                return Err(Failure::refused(format!("`{name}` is missing; it is {}", describe(*kind))));
            }
            ("rate", ..) => format!("{rate_seconds}s"),
            _ => matcher.ok_or_else(|| Failure::refused("this query needs a device"))?.to_owned(),
        };
    }
    Ok(text + &query.query[copied..])
}

fn literal(kind: ArgumentType, value: &str) -> Option<String> {
    match kind {
        ArgumentType::Text => (value.len() <= 200).then(|| quoted(value)),
        ArgumentType::Address => value.parse::<IpAddr>().ok().map(|address| quoted(&address.to_string())),
        ArgumentType::Integer => value.parse::<i64>().ok().map(|number| number.to_string()),
        ArgumentType::Number => value.parse::<f64>().ok().filter(|it| it.is_finite()).map(|it| it.to_string()),
        ArgumentType::Duration => humantime::parse_duration(value).ok().map(|it| format!("{}s", it.as_secs().max(1))),
    }
}

fn describe(kind: ArgumentType) -> &'static str {
    match kind {
        ArgumentType::Text => "text of at most 200 bytes",
        ArgumentType::Address => "an IP address",
        ArgumentType::Integer => "a whole number",
        ArgumentType::Number => "a number",
        ArgumentType::Duration => "a length of time such as 5m",
    }
}

/// PromQL reads JSON's escapes.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_leave_its_place() {
        let query: NamedQuery =
            toml::from_str("about = 'x'\nquery = 'm{a=$a} > $n'\narguments = { a = 'text', n = 'integer' }").unwrap();
        let with = |a: &str, n: &str| {
            render(&query, &BTreeMap::from([("a".into(), a.into()), ("n".into(), n.into())]), None, 60)
        };
        assert_eq!(with("x\"} or up{b=\"$n", "3").unwrap(), r#"m{a="x\"} or up{b=\"$n"} > 3"#);
        assert!(with("x", "3 or up").unwrap_err().detail.contains("must be a whole number"));
    }
}
