//! The stretch of time that a case is about, and reading one from what a person wrote.

use std::fmt;

use jiff::civil::{Date, Time, Weekday};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, Zoned};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::shorten;

/// A fault begins before its alert fires or anyone notes the time, and people remember a time roughly.
const MARGIN: SignedDuration = SignedDuration::from_mins(30);
const LONGEST_SECONDS: f64 = 10.0 * 366.0 * 86_400.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Window {
    pub since: Timestamp,
    /// Absent: up to now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    #[serde(default)]
    pub origin: WindowOrigin,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WindowOrigin {
    #[default]
    Operator,
    Question,
    Alert,
}

impl Window {
    pub fn of_alert(starts_at: Timestamp, ends_at: Option<Timestamp>) -> Self {
        // The sender's clock may be ahead of ours.
        let since = shifted(starts_at.min(Timestamp::now()), -MARGIN);
        let until = ends_at.filter(|end| *end >= starts_at).map(|end| shifted(end, MARGIN));
        Self { since, until, origin: WindowOrigin::Alert }
    }

    pub fn last(length: SignedDuration) -> Self {
        Self { since: shifted(Timestamp::now(), -length), until: None, origin: WindowOrigin::Operator }
    }

    /// From `--since` and `--until`. A time with no zone is in that of `now`.
    pub fn between(since: &str, until: Option<&str>, now: &Zoned) -> Result<Self, String> {
        let read = |text: &str| {
            moment(text, now).ok_or_else(|| {
                format!("{:?} is not a time; write 2h, 90m or 3d, 14:30, or 2026-03-01T14:30Z", shorten(text, 40))
            })
        };
        let until = until.map(read).transpose()?;
        Self { since: read(since)?, until, origin: WindowOrigin::Operator }.checked(now.timestamp())
    }

    pub fn checked(self, now: Timestamp) -> Result<Self, String> {
        match self.until {
            _ if self.since > now => Err(format!("the window starts in the future, at {:.0}", self.since)),
            Some(until) if until <= self.since => Err("the window ends before it starts".to_owned()),
            _ => Ok(self),
        }
    }

    /// The first phrase of a question that places it in time.
    pub fn in_question(question: &str, now: &Zoned) -> Option<Self> {
        let lower = question.to_lowercase();
        let words = lower.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
        let words: Vec<&str> = words.collect();
        let now = if words.contains(&"utc") { now.with_time_zone(TimeZone::UTC) } else { now.clone() };
        let (since, until) = relative(&words, &now).or_else(|| by_calendar(&words, &now))?;
        let until = until.filter(|until| *until < now.timestamp());
        Self { since, until, origin: WindowOrigin::Question }.checked(now.timestamp()).ok()
    }

    pub fn end(&self) -> Timestamp {
        self.until.unwrap_or(Timestamp::MAX).min(Timestamp::now())
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.until {
            Some(until) => write!(f, "from {:.0} to {until:.0}", self.since),
            None => write!(f, "since {:.0}", self.since),
        }
    }
}

type Stretch = (Timestamp, Option<Timestamp>);

fn shifted(at: Timestamp, by: SignedDuration) -> Timestamp {
    at.checked_add(by).unwrap_or(at)
}

/// So long ago, a time of day, a date, or a date and a time.
fn moment(text: &str, now: &Zoned) -> Option<Timestamp> {
    let text = text.trim().to_lowercase();
    let text = text.strip_suffix("ago").unwrap_or(&text).trim().trim_start_matches('-');
    if let Some(utc) = text.strip_suffix("utc") {
        return moment(utc.trim_end().strip_suffix("utc").map_or(utc, |_| ""), &now.with_time_zone(TimeZone::UTC));
    }
    let local = || text.parse::<jiff::civil::DateTime>().ok()?.to_zoned(now.time_zone().clone()).ok();
    (length(text).map(|length| shifted(now.timestamp(), -length)))
        .or_else(|| (text == "now").then(|| now.timestamp()))
        .or_else(|| latest(time_of_day(&[&text.replace(' ', "")])?, now))
        .or_else(|| text.to_uppercase().parse().ok())
        .or_else(|| Some(local()?.timestamp()))
        .or_else(|| at(day(&[text], now)?, Time::midnight(), now))
}

/// `2h`, `1h30m`, `1.5 days`.
fn length(text: &str) -> Option<SignedDuration> {
    let (mut rest, mut seconds) = (text, 0.0);
    while !rest.is_empty() {
        let (amount, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let after = after.trim_start();
        let (name, after) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        seconds += amount.parse::<f64>().ok()? * unit(name)?;
        rest = after.trim_start();
    }
    (seconds > 0.0 && seconds < LONGEST_SECONDS).then(|| SignedDuration::from_secs_f64(seconds))
}

fn unit(name: &str) -> Option<f64> {
    Some(match name {
        "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
        "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
        "d" | "day" | "days" => 86_400.0,
        "w" | "week" | "weeks" => 7.0 * 86_400.0,
        "month" | "months" => 31.0 * 86_400.0,
        _ => return None,
    })
}

/// "in the last two hours", "20 minutes ago".
fn relative(words: &[&str], now: &Zoned) -> Option<Stretch> {
    const NUMBERS: [&str; 12] =
        ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"];
    let amount = |word: &str| match word {
        "a" | "an" | "last" | "past" => Some(1.0),
        "few" | "couple" | "of" | "several" | "some" => Some(5.0),
        "fifteen" => Some(15.0),
        "twenty" => Some(20.0),
        "thirty" => Some(30.0),
        _ => NUMBERS.iter().position(|number| *number == word).map(|at| at as f64 + 1.0).or(word.parse().ok()),
    };
    (0..words.len()).find_map(|index| {
        let before = |steps: usize| index.checked_sub(steps).map_or("", |at| words[at]);
        let length = length(words[index]).or_else(|| length(&format!("{} {}", amount(before(1))?, words[index])))?;
        if words.get(index + 1) == Some(&"ago") {
            return Some((shifted(now.timestamp(), -(length + MARGIN.max(length / 2))), None));
        }
        // "Last week" may be the one before this, which is up to twice as long ago.
        let is_previous = before(1) == "last" && before(2) != "the" && length.as_hours() > 24;
        let is_recent = (1..=3).any(|steps| ["last", "past"].contains(&before(steps)));
        is_recent.then(|| (shifted(now.timestamp(), -length * if is_previous { 2 } else { 1 }), None))
    })
}

/// "yesterday", "at 03:15", "since Monday", "last night between 1am and 3am".
fn by_calendar(words: &[&str], now: &Zoned) -> Option<Stretch> {
    let follows_since = |index: usize| words[index.saturating_sub(2)..index].contains(&"since");
    let is_open = (0..words.len()).any(|index| {
        follows_since(index) && (time_of_day(&words[index..]).is_some() || day(&words[index..], now).is_some())
    });
    let stamp = |word: &&str| word.contains('t').then(|| moment(word, now)).flatten().filter(|_| word.len() > 15);
    let named = (0..words.len()).find_map(|index| Some((day(&words[index..], now)?, &words[index..])));
    let is_night = named.is_some_and(|(_, phrase)| matches!(phrase, ["last", "night", ..] | ["overnight", ..]));
    let placed = |time: Time| match named {
        Some((date, _)) if !is_night => at(date, time, now),
        _ => latest(time, now),
    };
    let times = (0..words.len()).filter_map(|index| placed(time_of_day(&words[index..])?));
    let times: Vec<Timestamp> = words.iter().filter_map(stamp).chain(times).collect();
    let (since, until) = match (times.iter().min(), times.iter().max(), named) {
        (Some(first), Some(last), _) => (shifted(*first, -MARGIN), shifted(*last, MARGIN)),
        (_, _, Some((date, _))) if is_night => {
            (at(date, Time::constant(17, 0, 0, 0), now)?, at(now.date(), Time::constant(9, 0, 0, 0), now)?)
        }
        (_, _, Some((date, _))) => {
            (at(date, Time::midnight(), now)?, at(date.tomorrow().ok()?, Time::midnight(), now)?)
        }
        _ => return None,
    };
    Some((since, (!is_open).then_some(until)))
}

fn day(words: &[&str], now: &Zoned) -> Option<Date> {
    const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
    match words {
        ["today", ..] | ["this", "morning" | "afternoon" | "evening", ..] => Some(now.date()),
        ["yesterday" | "overnight", ..] | ["last", "night", ..] => now.date().yesterday().ok(),
        [word, ..] => match DAYS.iter().position(|name| name == word) {
            Some(number) => now.date().nth_weekday(-1, Weekday::from_monday_zero_offset(number as i8).ok()?).ok(),
            None => Date::strptime("%Y-%m-%d", word).ok().filter(|date| date.year() > 1999),
        },
        [] => None,
    }
}

/// `14:30`, `14:30:05`, `3pm`, `3 pm`. Not `65:10`, nor a number alone.
fn time_of_day(words: &[&str]) -> Option<Time> {
    let word = *words.first()?;
    let (digits, suffix) = word.split_at(word.find(char::is_alphabetic).unwrap_or(word.len()));
    let suffix =
        if suffix.is_empty() { words.get(1).filter(|next| ["am", "pm"].contains(next)).unwrap_or(&"") } else { suffix };
    let parts: Vec<&str> = digits.split(':').collect();
    let part = |index: usize| parts.get(index).map_or(Some(0), |it| it.parse().ok().filter(|_| it.len() == 2));
    let hour = match (parts[0].parse::<i8>().ok()?, suffix) {
        (hour @ 1..=12, "am" | "pm") => hour % 12 + if suffix == "pm" { 12 } else { 0 },
        (hour, "") if (2..=3).contains(&parts.len()) => hour,
        _ => return None,
    };
    Time::new(hour, part(1)?, part(2)?, 0).ok()
}

fn at(date: Date, time: Time, now: &Zoned) -> Option<Timestamp> {
    Some(date.to_datetime(time).to_zoned(now.time_zone().clone()).ok()?.timestamp())
}

/// The last time that the clock showed this.
fn latest(time: Time, now: &Zoned) -> Option<Timestamp> {
    at(now.date(), time, now).filter(|today| *today <= now.timestamp()).or(at(now.date().yesterday().ok()?, time, now))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Friday, 12:00 UTC.
    fn now() -> Zoned {
        "2026-12-25T12:00:00Z".parse::<Timestamp>().unwrap().to_zoned(TimeZone::fixed(jiff::tz::offset(1)))
    }

    #[test]
    fn since_takes_a_length_a_time_or_a_date() {
        for (text, expected) in [
            ("2h", "2026-12-25T10:00:00Z"),
            (" 1H30m ", "2026-12-25T10:30:00Z"),
            ("1.5 days ago", "2026-12-24T00:00:00Z"),
            ("14:30", "2026-12-24T13:30:00Z"),
            ("9 am", "2026-12-25T08:00:00Z"),
            ("11:00 UTC", "2026-12-25T11:00:00Z"),
            ("2026-12-01", "2026-11-30T23:00:00Z"),
            ("2026-12-01 08:00", "2026-12-01T07:00:00Z"),
            ("2026-12-01T08:00Z", "2026-12-01T08:00:00Z"),
            ("yesterday", "2026-12-23T23:00:00Z"),
        ] {
            assert_eq!(Window::between(text, None, &now()).unwrap().since.to_string(), expected, "{text}");
        }
        for bad in ["", "2", "soon", "1e99h", "99999999w", "25:00", "01/02/2026", "2027-01-01", "éh", "utc utc utc"] {
            assert!(Window::between(bad, None, &now()).is_err(), "{bad}");
        }
        assert!(Window::between("1h", Some("2h"), &now()).unwrap_err().contains("ends before"));
    }

    #[test]
    fn a_question_gives_its_window() {
        for (question, expected) in [
            ("Any flaps in the last two hours?", "since 2026-12-25T10:00:00Z"),
            ("It broke 20 minutes ago.", "since 2026-12-25T11:10:00Z"),
            ("Loss at 03:15 UTC", "from 2026-12-25T02:45:00Z to 2026-12-25T03:45:00Z"),
            ("Yesterday between 2pm and 3 pm", "from 2026-12-24T12:30:00Z to 2026-12-24T14:30:00Z"),
            ("Calls dropped last night", "from 2026-12-24T16:00:00Z to 2026-12-25T08:00:00Z"),
            ("Slow since Monday", "since 2026-12-20T23:00:00Z"),
            ("Down at 2026-12-25T09:00:00Z?", "from 2026-12-25T08:30:00Z to 2026-12-25T09:30:00Z"),
        ] {
            assert_eq!(Window::in_question(question, &now()).unwrap().to_string(), expected, "{question}");
        }
        for timeless in ["r1 cannot reach 10.0.0.1:22", "target 65001:10 on 00:11:22:33:44:55", "drops every 5 minutes"]
        {
            assert_eq!(Window::in_question(timeless, &now()), None, "{timeless}");
        }
    }
}
