//! When things happened. A log line says what was, by the device's clock; any other reply says what is, by ours.

use std::sync::LazyLock;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use linesman_core::report::{Clock, Finding, FindingKind, Moment};
use linesman_core::{Check, StateKind};
use regex::Regex;

/// The offset of a device's clock, if this check read it.
pub(crate) fn read_clock(check: &Check, node: &str) -> Option<Clock> {
    let command = check.sent.as_deref().unwrap_or(&check.command);
    let reads_clock = command.split_whitespace().any(|word| ["clock", "date", "time", "uptime"].contains(&word));
    if !reads_clock || !check.outcome.succeeded() || check.output.len() > 2000 {
        return None;
    }
    let (_, wall) = wall_time(&check.output, check.collected_at)?;
    let offset_seconds = wall.duration_since(check.collected_at).as_secs_f64().round() as i64;
    let doubt_seconds = check.elapsed_ms.div_ceil(1000) + 1;
    Some(Clock { device: node.to_owned(), offset_seconds, doubt_seconds, evidence: check.evidence })
}

/// Where a verified finding stands in time. Configuration has no place there.
pub(crate) fn moment(finding: &Finding, node: &str, clocks: &[Clock]) -> Option<Moment> {
    let source = finding.source().filter(|source| finding.is_verified() && source.state != StateKind::Intended)?;
    let mut moment = Moment {
        finding: finding.id.clone(),
        device: node.to_owned(),
        state: source.state,
        at: Some(source.collected_at),
        device_time: None,
        doubt: None,
    };
    if source.state == StateKind::Current || finding.kind == FindingKind::Absent {
        return Some(moment);
    }
    let Some((line, (written, wall))) =
        finding.excerpt.iter().rev().find_map(|line| Some((line, wall_time(line, source.collected_at)?)))
    else {
        return Some(Moment { at: None, doubt: Some("the line has no date".into()), ..moment });
    };
    if let Some(name) = &source.source {
        // Traffic that went on dates nothing by when it began.
        let is_a_span = name == "flows" && finding.value != "silence";
        let wall = source.observed_at.filter(|_| is_a_span).unwrap_or(wall);
        // Linesman starts each such line with its time in UTC. Another server's text may be in any zone.
        let is_ours = name != "mcp";
        let doubt = match name.as_str() {
            "syslog" | "traps" => "when this box received it",
            "flows" => "by the flow records",
            "prometheus" => "the first sample that shows it",
            _ if is_ours => "when it was first seen; it happened earlier",
            _ => "the tool's own time, in a zone that is not known",
        };
        return Some(Moment { at: is_ours.then_some(wall), doubt: Some(doubt.into()), ..moment });
    }
    moment.device_time = Some(written.to_owned());
    let clock = clocks.iter().find(|clock| clock.device == node);
    let offset = SignedDuration::from_secs(clock.map_or(0, |clock| clock.offset_seconds));
    moment.at = wall.checked_sub(offset).ok();
    // Some devices mark a time that no server has confirmed.
    let unsynchronised = ["*", "."].iter().any(|mark| line.contains(&format!("{mark}{written}")));
    let doubt = match clock {
        Some(clock) => {
            format!("±{} s, corrected by {:+} s ({})", clock.doubt_seconds, -clock.offset_seconds, clock.evidence)
        }
        None => "the device's clock and time zone were not checked".to_owned(),
    };
    moment.doubt =
        Some(if unsynchronised { format!("{doubt}; the device marks its clock as not synchronised") } else { doubt });
    Some(moment)
}

/// The first date and time in a text, read as if it were UTC. Without a year, it is the latest not well after `now`.
pub(super) fn wall_time(text: &str, now: Timestamp) -> Option<(&str, Timestamp)> {
    static FORMS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let (time, name) = (r"(?<time>[0-9]{2}:[0-9]{2}:[0-9]{2})(?:\.[0-9]+)?", "(?<name>[A-Z][a-z]{2})");
        let (year, day) = ("(?<year>[12][0-9]{3})", "(?<day>[0-9]{1,2})");
        [
            format!("{year}[-/](?<month>[0-9]{{2}})[-/]{day}[T ]{time}"),
            format!("{time} [A-Za-z]+ [A-Z][a-z]{{2}} {name} +{day} {year}"),
            format!("{name} +{day} (?:(?<early>[12][0-9]{{3}}) )?{time}(?:(?: [A-Z]+)? {year}\\b)?"),
        ]
        .map(|form| Regex::new(&form).expect("the patterns are valid constants"))
    });
    const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
    let found = FORMS.iter().find_map(|form| form.captures(text))?;
    let month = match found.name("name") {
        Some(name) => MONTHS.iter().position(|month| *month == name.as_str())? as i8 + 1,
        None => found["month"].parse().ok()?,
    };
    let time: Time = found["time"].parse().ok()?;
    let in_year = |year: i16| {
        let date = Date::new(year, month, found["day"].parse().ok()?).ok()?;
        TimeZone::UTC.to_timestamp(DateTime::from_parts(date, time)).ok()
    };
    let this_year = TimeZone::UTC.to_datetime(now).year();
    let at = match found.name("year").or(found.name("early")) {
        Some(year) => in_year(year.as_str().parse().ok()?),
        None => (-1..=1).rev().filter_map(|n| in_year(this_year + n)).find(|at| at.duration_since(now).as_hours() < 48),
    };
    Some((found.get(0)?.as_str(), at?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_usual_forms_of_a_time() {
        let now: Timestamp = "2026-01-02T12:00:00Z".parse().unwrap();
        for (text, expected) in [
            ("2026/01/02 11:58:00.123 BGP: down", "2026-01-02T11:58:00Z"),
            ("*13:00:07.512 CET Fri Jan 2 2026", "2026-01-02T13:00:07Z"),
            ("Fri Jan  2 12:00:01 UTC 2026", "2026-01-02T12:00:01Z"),
            ("*Dec 31 23:59:58.001: %LINK-3-UPDOWN", "2025-12-31T23:59:58Z"),
            ("Mar  1 1993 00:00:09: started", "1993-03-01T00:00:09Z"),
        ] {
            assert_eq!(wall_time(text, now).unwrap().1.to_string(), expected, "{text}");
        }
        assert_eq!(wall_time("up 00:01:02, Feb 31 10:00:00", now), None);
    }
}
