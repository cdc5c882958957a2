//! Prometheus: named queries, answered as a short summary of each series.

mod promql;
mod series;

use jiff::Timestamp;
use linesman_core::interface::same_interface;
use linesman_core::text::{counted, shorten};
use linesman_core::{Outcome, StateKind};
use linesman_site::config::Prometheus;
use secrecy::ExposeSecret;

pub use self::series::{Series, series_in};
use crate::answer::{Failure, Sheet, stamp};
use crate::http::{Reply, Server, api_url, authorization};
use crate::hub::{Asked, configured};

/// Well under the 11,000 that Prometheus allows.
const POINTS: i64 = 600;
const SERIES_SHOWN: usize = 60;
/// Four scrapes at the usual interval, which `rate` needs.
const SHORTEST_RATE_SECONDS: i64 = 240;
/// After this long without a sample, Prometheus itself calls a series stale.
const STALE_SECONDS: i64 = 300;

pub(crate) fn menu(settings: &Prometheus) -> Vec<String> {
    let entry = |(name, query): (&str, &linesman_site::config::NamedQuery)| {
        let arguments: String = query.arguments.keys().map(|argument| format!(" {argument}=")).collect();
        format!("{name}{arguments} ({})", query.about)
    };
    let entries: Vec<String> = promql::all(settings).into_iter().map(entry).collect();
    vec![format!("metrics, each also with interface=: {}", entries.join(", "))]
}

pub(crate) async fn answer(asked: &Asked<'_>) -> Result<Sheet, Failure> {
    let settings = configured(asked.hub.settings().prometheus.as_ref(), "prometheus")?;
    let (name, arguments) = (asked.query.name.as_deref().unwrap_or_default(), &asked.query.arguments);
    let query = promql::named(settings, name)?;
    asked.only_arguments(&query.arguments.keys().map(String::as_str).chain(["interface"]).collect::<Vec<_>>())?;
    let (start, end) = (asked.window.since.as_second(), asked.window.end().as_second());
    let step = (end - start) / POINTS + 1;
    let inventory = &asked.hub.site.inventory;
    let matcher = asked.device.map(|device| promql::matcher(&settings.device_label, device, inventory));
    let text = promql::render(query, arguments, matcher.as_deref(), SHORTEST_RATE_SECONDS.max(step))?;

    // Counted back from the end, so that the newest sample is among the points.
    let start = end - (end - start) / step * step;
    let form =
        [("query", text.clone()), ("start", start.to_string()), ("end", end.to_string()), ("step", step.to_string())];
    let reply = send(asked, settings, "query_range", &form).await?;

    let mut sheet = asked.sheet(StateKind::Aggregated);
    sheet.notes.push(format!("a point every {step} s of {text}"));
    let remarks = |key: &str| reply.json[key].as_array().into_iter().flatten().filter_map(|remark| remark.as_str());
    sheet.shortfalls.extend(remarks("warnings").take(5).map(|it| format!("Prometheus warns: {}", shorten(it, 200))));
    sheet.notes.extend(remarks("infos").take(5).map(|it| format!("Prometheus notes: {}", shorten(it, 200))));
    let mut all = Series::all(&reply.json);
    let histograms = all.extract_if(.., |series| series.samples.is_empty()).count();
    if histograms > 0 {
        sheet.shortfalls.push(format!("{histograms} series with no plain samples, such as histograms, are left out"));
    }
    if let Some(wanted) = arguments.get("interface").filter(|_| !query.arguments.contains_key("interface")) {
        all.retain(|series| series.interface().is_some_and(|its| same_interface(its, wanted)));
    }
    if all.is_empty() {
        sheet.notes.push("no series matched, which means neither zero nor healthy".to_owned());
    }
    let newest = all.iter().filter_map(|series| series.samples.last()).map(|(at, _)| *at).max();
    sheet.observed_at = Timestamp::from_second(newest.unwrap_or(end)).ok();
    if let Some(at) = sheet.observed_at.filter(|at| end - at.as_second() > STALE_SECONDS.max(step)) {
        sheet.shortfalls.push(format!("{name} has no sample after {}", stamp(at)));
    }
    let mut ranked: Vec<_> = all.iter().map(|series| (series.interest(), series)).collect();
    ranked.sort_by(|(a, _), (b, _)| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
    for (_, series) in ranked.iter().take(SERIES_SHOWN) {
        series.lines(name, step).into_iter().for_each(|line| sheet.add(line));
    }
    match ranked.get(SERIES_SHOWN..).unwrap_or_default() {
        [] => {}
        rest @ [((true, _), _), ..] => {
            sheet.shortfalls.push(format!("{} series are left out; name an interface", rest.len()))
        }
        rest => sheet.notes.push(format!("{} more series never change, and are left out", rest.len())),
    }
    sheet.raw = reply.raw;
    Ok(sheet)
}

async fn send(asked: &Asked<'_>, settings: &Prometheus, path: &str, form: &[(&str, String)]) -> Result<Reply, Failure> {
    let server = Server::new(&settings.url, settings.ca_file.as_deref(), settings.timeout, settings.max_reply_size)?;
    let mut request = server.client.post(api_url(&settings.url, &format!("v1/{path}"))).form(form);
    if let Some(token) = &settings.token {
        request =
            request.header("authorization", authorization("Bearer", asked.hub.secret(token).await?.expose_secret())?);
    }
    if let Some((username, password)) = settings.username.as_ref().zip(settings.password.as_ref()) {
        request = request.basic_auth(username, Some(asked.hub.secret(password).await?.expose_secret()));
    }
    asked.announce(&format!("To Prometheus at {}:\n  {}\n", settings.url, form[0].1)).await?;
    let reply = server.send(request).await?;
    let why =
        shorten(reply.json["error"].as_str().unwrap_or("it is not a reply of Prometheus's API; check `url`"), 300);
    let outcome = match reply.status.as_u16() {
        200 if reply.json["status"] == "success" && reply.json["data"]["result"].is_array() => return Ok(reply),
        400 | 422 => Outcome::Rejected,
        503 => Outcome::Timeout,
        _ => Outcome::Unclear,
    };
    Err(Failure::new(outcome, format!("Prometheus answered {}: {why}", reply.status)))
}

pub(crate) async fn check(asked: &Asked<'_>) -> Result<String, Failure> {
    let (settings, inventory) =
        (configured(asked.hub.settings().prometheus.as_ref(), "prometheus")?, &asked.hub.site.inventory);
    let label = &settings.device_label;
    let reply = send(asked, settings, "query", &[("query", format!("count by ({label}) (up)"))]).await?;
    let targets: Vec<String> =
        Series::all(&reply.json).into_iter().filter_map(|mut it| it.labels.remove(label)).collect();
    let is_known = |target: &&String| {
        let host = target.rsplit_once(':').map_or(target.as_str(), |(host, _)| host).trim_matches(['[', ']']);
        let by_name = asked.hub.device(host).or_else(|| asked.hub.device(host.split('.').next()?));
        by_name.is_some() || inventory.devices().iter().any(|device| device.host == host)
    };
    match targets.iter().filter(is_known).count() {
        0 => Err(Failure::unclear(format!("it answers, and no target's `{label}` names a device; set device_label"))),
        known => Ok(format!("{}, of which {known} name a device", counted(targets.len(), "target"))),
    }
}
