//! One syslog message: RFC 5424, RFC 3164, or a vendor's form that follows neither.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use linesman_site::config::Syslog;
use regex::{Captures, Regex};
use syslog_loose::Variant;

/// A queue or a retransmission can delay a line by this much.
const SKEW_SECONDS: i64 = 60;
const MONTHS: &str = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec";

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Parsed<'a> {
    pub severity: Option<u8>,
    /// The host that it says it is from.
    pub host: Option<&'a str>,
    pub time: Option<&'a str>,
    pub flags: Vec<String>,
    pub message: std::borrow::Cow<'a, str>,
}

/// The message of a line, for the fuzzer.
pub fn syslog_message(line: &str, received_at: Timestamp) -> Option<String> {
    let zones = BTreeMap::from([("CET".to_owned(), "+01:00".to_owned())]);
    parse(line, received_at, &zones).map(|parsed| parsed.message.into_owned())
}

/// `None` for what is no syslog message at all.
pub(super) fn parse<'a>(text: &'a str, received_at: Timestamp, zones: &BTreeMap<String, String>) -> Option<Parsed<'a>> {
    let text = text.trim_end_matches(['\n', '\r', '\0', ' ']);
    let (severity, rest) = match text.strip_prefix('<') {
        Some(rest) => {
            let (digits, rest) =
                rest.split_once('>').filter(|(digits, _)| digits.bytes().all(|it| it.is_ascii_digit()))?;
            (Some(digits.parse::<u8>().ok().filter(|priority| *priority <= 191)? % 8), rest)
        }
        // RFC 3164 lets any part be absent, but bytes that are not text are another protocol's.
        None if text.contains(|c: char| c == '\u{fffd}' || (c.is_control() && c != '\t')) => return None,
        None => (None, text),
    };
    let parsed = match rest.strip_prefix("1 ").filter(|_| severity.is_some()) {
        Some(header) => structured(text, header, received_at)?,
        None => traditional(rest, received_at, zones),
    };
    (!parsed.message.is_empty()).then_some(Parsed { severity, ..parsed })
}

fn structured<'a>(text: &'a str, header: &'a str, received_at: Timestamp) -> Option<Parsed<'a>> {
    let message = syslog_loose::parse_message_with_year_exact(text, |_| 1970, Variant::RFC5424).ok()?;
    let mut words = String::new();
    words.extend(message.appname.map(|name| format!("{name}: ")));
    words.extend(message.msgid.map(|id| format!("{id}: ")));
    words += message.msg.trim_start_matches('\u{feff}');
    let (quality, data): (Vec<_>, Vec<_>) =
        message.structured_data.iter().partition(|element| element.id == "timeQuality");
    words.extend(data.iter().map(|element| format!(" {element}")));
    let is_unsynchronised = quality.iter().any(|element| element.params.contains(&("isSynced", "0")));
    let skew = message.timestamp.and_then(|at| skew(at.timestamp(), received_at));
    Some(Parsed {
        severity: None,
        host: message.hostname,
        time: header.split(' ').next().filter(|time| *time != "-"),
        flags: is_unsynchronised.then(|| "clock-unsynchronised".to_owned()).into_iter().chain(skew).collect(),
        message: words.trim().to_owned().into(),
    })
}

/// Counters, a host name and a card's name, then a time in one of several forms.
fn stamp() -> &'static Regex {
    static STAMP: LazyLock<Regex> = LazyLock::new(|| {
        let clock = r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+(?:\.[0-9])?|:[0-9]{3})?";
        let (day, year) = (format!("(?:{MONTHS}) +[0-9]{{1,2}}"), "(?:19|20)[0-9]{2}");
        let named = format!(r"{year} {day} {clock}|{day} {year} {clock}|{day} {clock}(?: {year}\b)?");
        let numbered = format!("[0-9]{{4}}[-/][0-9]{{1,2}}[-/][0-9]{{1,2}}[T ]{clock}");
        let zone = "(?:Z|[+-][0-9]{2}:?[0-9]{2}(?: DST)?| DST| [A-Z]{2,5}:)?";
        let uptime = format!("(?:{clock}|[0-9]+[ywd][0-9]+[wdh]):");
        let lead = r"(?:[0-9]*: ?){0,2}(?:([A-Za-z0-9][A-Za-z0-9_.-]*[A-Za-z][A-Za-z0-9_.-]*|[A-Za-z][0-9_.-]*|[0-9]+(?:\.[0-9]+){3}):? )??(?::? ?[0-9]+: ){0,2}(?:: )?(?:[A-Z]+/[A-Za-z0-9/]+:)?";
        let pattern = format!("^ ?{lead}(?:([*.]?)((?:{named}|{numbered}){zone})|({uptime})):? *");
        Regex::new(&pattern).expect("the pattern is a valid constant")
    });
    &STAMP
}

fn traditional<'a>(text: &'a str, received_at: Timestamp, zones: &BTreeMap<String, String>) -> Parsed<'a> {
    let mut parsed = Parsed::default();
    let mut rest = text;
    // A relay puts its own header before the device's.
    for _ in 0..2 {
        let Some(found) = stamp().captures(rest) else { break };
        let is_first = parsed.time.is_none();
        if !is_first && found.get(1).is_some() && !rest.starts_with(|c: char| c.is_ascii_digit()) {
            break;
        }
        parsed.host = parsed.host.or(found.get(1).map(|host| host.as_str()));
        (parsed.time, parsed.flags) = clock(&found, received_at, zones);
        let is_bare = !found[0].trim_end().ends_with(':');
        rest = &rest[found[0].len()..];
        // Only RFC 3164's bare time is followed by a host name, and a tag is told from one by its punctuation.
        let is_host = |word: &str| !word.ends_with(':') && !word.contains(['[', '%', '=', ',']);
        if let Some((host, after)) = rest.split_once(' ').filter(|(word, _)| is_first && is_bare && is_host(word)) {
            (parsed.host, rest) = (parsed.host.or(Some(host)), after.trim_start_matches([':', ' ']));
        }
    }
    if let Some((host, time)) = fields(rest) {
        // A relay that found no name in the line puts the sender's address in its own header.
        (parsed.host, parsed.time) = (Some(host), time.or(parsed.time));
    }
    if let Some(mnemonic) = rest.find('%').filter(|at| rest[..*at].bytes().all(|it| b"0123456789: ".contains(&it))) {
        rest = &rest[mnemonic..];
    }
    Parsed { message: rest.trim().into(), ..parsed }
}

/// FortiOS has no header, but fields: the device's name, and its time.
fn fields(text: &str) -> Option<(&str, Option<&str>)> {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        let field = r#"(?:[a-z_]+=(?:"[^"]*"|[^ ,"]*)[ ,])"#;
        Regex::new(&format!(r#"^{field}*?devname="?([^ ,"]+)"#)).expect("the pattern is a valid constant")
    });
    static TIME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\bdate=[0-9-]+[ ,]time=[0-9:]+").expect("the pattern is a valid constant"));
    Some((FORM.captures(text)?.get(1)?.as_str(), TIME.find(text).map(|time| time.as_str())))
}

fn clock<'a>(
    found: &Captures<'a>,
    received_at: Timestamp,
    zones: &BTreeMap<String, String>,
) -> (Option<&'a str>, Vec<String>) {
    let written = |group: usize| found.get(group).map(|it| it.as_str().trim_end_matches(':'));
    let Some(time) = written(3) else { return (written(4), vec!["clock-is-uptime".to_owned()]) };
    let mark = match written(2) {
        Some("*") => Some("clock-never-set".to_owned()),
        Some(".") => Some("clock-unsynchronised".to_owned()),
        _ => None,
    };
    (Some(time), mark.into_iter().chain(doubt(time, received_at, zones)).collect())
}

/// How far a time is from ours. One that names no zone could be in any, so it is left alone.
fn doubt(time: &str, received_at: Timestamp, zones: &BTreeMap<String, String>) -> Option<String> {
    if let Ok(at) = time.parse::<Timestamp>() {
        return skew(at.as_second(), received_at);
    }
    let (local, zone) = time.rsplit_once(' ').filter(|(_, zone)| zone.starts_with(char::is_uppercase))?;
    let known =
        zones.get(zone).and_then(|offset| Syslog::offset(offset)).or(["UTC", "GMT"].contains(&zone).then_some(0));
    let Some(offset) = known else { return Some("zone-unknown".to_owned()) };
    let zone = TimeZone::fixed(Offset::from_seconds(offset).ok()?);
    let (local, year) = (local.split('.').next()?, zone.to_datetime(received_at).year());
    let read = |form: &str, text: &str| zone.to_timestamp(DateTime::strptime(form, text).ok()?).ok();
    let dated = ["%Y %b %d %T", "%b %d %Y %T", "%Y-%m-%d %T"].into_iter().find_map(|form| read(form, local));
    let nearest = || {
        let years = (year - 1..=year + 1).filter_map(|year| read("%Y %b %d %T", &format!("{year} {local}")));
        years.min_by_key(|at| at.duration_since(received_at).abs())
    };
    skew(dated.or_else(nearest)?.as_second(), received_at)
}

fn skew(second: i64, received_at: Timestamp) -> Option<String> {
    let ahead = second - received_at.as_second();
    (ahead.abs() > SKEW_SECONDS).then(|| format!("clock{ahead:+}s"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Option<String> {
        let zones = BTreeMap::from([("CET".to_owned(), "+01:00".to_owned())]);
        let Parsed { severity, host, time, flags, message } =
            parse(text, "2026-12-05T12:00:00Z".parse().unwrap(), &zones)?;
        Some(format!(
            "{}|{}|{}|{}|{message}",
            severity.unwrap_or(9),
            host.unwrap_or(""),
            time.unwrap_or(""),
            flags.join(",")
        ))
    }

    /// Synthetic lines, in the forms that the RFCs and each vendor's guide give.
    #[test]
    fn reads_each_form() {
        for (line, expected) in [
            ("<34>Dec  5 12:00:00 r1 su[3]: failed\n", "2|r1|Dec  5 12:00:00||su[3]: failed"),
            ("<34>Dec  5 12:00:00 su: failed", "2||Dec  5 12:00:00||su: failed"),
            ("no header at all", "9||||no header at all"),
            (
                "<165>1 2026-12-05T12:05:00.003Z r1.example mib2d 7 LINK [a@1 if=\"ge\\\"0\"] \u{feff}down",
                "5|r1.example|2026-12-05T12:05:00.003Z|clock+300s|mib2d: LINK: down [a@1 if=\"ge\\\"0\"]",
            ),
            ("<13>1 - - - - - [timeQuality isSynced=\"0\"] hi", "5|||clock-unsynchronised|hi"),
            (
                "<187>52: *Mar  1 00:01:02.003: %LINK-3-UPDOWN: x",
                "3||Mar  1 00:01:02.003|clock-never-set|%LINK-3-UPDOWN: x",
            ),
            (
                "<187>52: r1: 000049: .Dec  5 13:00:01 CET: %A-3-B: x",
                "3|r1|Dec  5 13:00:01 CET|clock-unsynchronised|%A-3-B: x",
            ),
            ("<187>52: Dec  5 12:00:00 CET: %A-3-B: x", "3||Dec  5 12:00:00 CET|clock-3600s|%A-3-B: x"),
            ("<187>52: Dec  5 12:00:00 CST: %A-3-B: x", "3||Dec  5 12:00:00 CST|zone-unknown|%A-3-B: x"),
            ("<187>52: 1w2d: %A-3-B: x", "3||1w2d|clock-is-uptime|%A-3-B: x"),
            ("<187>52: %A-3-B: x", "3||||%A-3-B: x"),
            (
                "<189>: 2026 Dec  5 12:00:00 UTC: %ETHPORT-5-IF_UP: x",
                "5||2026 Dec  5 12:00:00 UTC||%ETHPORT-5-IF_UP: x",
            ),
            (
                "<187>9: pe1 RP/0/RSP0/CPU0:Dec  5 12:00:00.1 UTC: ifmgr[2]: %PKT-LINK-3-UPDOWN : x",
                "3|pe1|Dec  5 12:00:00.1 UTC||ifmgr[2]: %PKT-LINK-3-UPDOWN : x",
            ),
            ("<188>2026-12-5 09:41:07.112.1 s1 %%01A/4/B(l)[2]:x", "4|s1|2026-12-5 09:41:07.112.1||%%01A/4/B(l)[2]:x"),
            (
                "<188>Dec  5 2026 20:00:00+08:00 DST s1 %%01A/4/B:x",
                "4|s1|Dec  5 2026 20:00:00+08:00 DST|zone-unknown|%%01A/4/B:x",
            ),
            ("<188>Dec  5 09:41:08 2026 s1 %%10A/3/B: x", "4|s1|Dec  5 09:41:08 2026||%%10A/3/B: x"),
            ("<188>Dec  5 09:41:08:123 2026 s1 A/3/B: x", "4|s1|Dec  5 09:41:08:123 2026||A/3/B: x"),
            (
                "<188>date=2026-12-05 time=09:41:09 devname=\"f1\" msg=\"x\"",
                "4|f1|date=2026-12-05 time=09:41:09||date=2026-12-05 time=09:41:09 devname=\"f1\" msg=\"x\"",
            ),
            ("<188>Dec  5 12:00:00 192.0.2.1 logver=7 devname=f1 x", "4|f1|Dec  5 12:00:00||logver=7 devname=f1 x"),
            (
                "<188>devname=f1 date=2026-12-05 time=09:41:09",
                "4|f1|date=2026-12-05 time=09:41:09||devname=f1 date=2026-12-05 time=09:41:09",
            ),
            ("<188>msg=\"a devname=f1\"", "4||||msg=\"a devname=f1\""),
            ("<187>52: 192.0.2.1: Dec  5 12:00:00: %A-3-B: x", "3|192.0.2.1|Dec  5 12:00:00||%A-3-B: x"),
            ("<187>52: 3f-sw1: 000049: Dec  5 12:00:00: %A-3-B: x", "3|3f-sw1|Dec  5 12:00:00||%A-3-B: x"),
            ("<189>r1: 2026 Dec  5 12:00:00 UTC: %A-5-B: x", "5|r1|2026 Dec  5 12:00:00 UTC||%A-5-B: x"),
            ("<164>Dec 05 2026 12:00:00 fw1 : %ASA-4-411002: x", "4|fw1|Dec 05 2026 12:00:00||%ASA-4-411002: x"),
            (
                "<187>Dec  5 12:00:00 r1 52: *Mar  1 00:01:02: %A-3-B: x",
                "3|r1|Mar  1 00:01:02|clock-never-set|%A-3-B: x",
            ),
        ] {
            assert_eq!(read(line).as_deref(), Some(expected), "{line}");
        }
    }

    #[test]
    fn what_is_not_syslog_is_refused() {
        for line in ["", "<13>", "<192>x", "<13x", "<>x", "<-1>x", "<13>1 not a header", "\x16\x03\x01\x02"] {
            assert_eq!(read(line), None, "{line:?}");
        }
    }
}
