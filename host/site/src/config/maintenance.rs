//! `[[maintenance]]`: times at which some devices are being worked on.

use jiff::civil::{Date, DateTime, Time, Weekday};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use linesman_core::Device;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use toml::Value;

use super::{Config, Mistake, picks, values};

const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// One window with `start` and `end`, or a weekly one with `from` and `to`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Maintenance {
    #[serde(deserialize_with = "values::line")]
    pub name: String,
    /// Selectors. Absent: every device.
    #[serde(default, deserialize_with = "values::lines")]
    pub devices: Option<Vec<String>>,
    #[serde(default, deserialize_with = "zone")]
    time_zone: Option<TimeZone>,
    #[serde(default, deserialize_with = "moment")]
    start: Option<Moment>,
    #[serde(default, deserialize_with = "moment")]
    end: Option<Moment>,
    /// The days on which it opens. Absent: every day.
    #[serde(default, deserialize_with = "days")]
    days: Option<Vec<Weekday>>,
    #[serde(default, deserialize_with = "time_of_day")]
    from: Option<Time>,
    #[serde(default, deserialize_with = "time_of_day")]
    to: Option<Time>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Moment {
    Exact(Timestamp),
    Local(DateTime),
}

impl Maintenance {
    pub fn covers(&self, device: &Device) -> bool {
        self.devices.as_ref().is_none_or(|selectors| picks(selectors, device))
    }

    /// When it closes, if it is open at that time.
    pub fn open_until(&self, at: Timestamp) -> Option<Timestamp> {
        self.spans_near(at).into_iter().find(|(opens, closes)| (*opens..*closes).contains(&at)).map(|(_, end)| end)
    }

    pub fn next_opening(&self, after: Timestamp) -> Option<Timestamp> {
        self.spans_near(after).into_iter().map(|(opens, _)| opens).find(|opens| *opens > after)
    }

    /// In order. Of a weekly window, those from the day before `at` to a week after.
    fn spans_near(&self, at: Timestamp) -> Vec<(Timestamp, Timestamp)> {
        let (Some(from), Some(to), Some(zone)) = (self.from, self.to, &self.time_zone) else {
            return self.placed(self.start).zip(self.placed(self.end)).into_iter().collect();
        };
        let today = zone.to_datetime(at).date();
        let span = |day: Date| {
            let last_day = if to > from { day } else { day.tomorrow().ok()? };
            zone.to_timestamp(day.to_datetime(from)).ok().zip(zone.to_timestamp(last_day.to_datetime(to)).ok())
        };
        let near = (-1..=7).filter_map(|ahead: i64| today.checked_add(ahead.days()).ok());
        near.filter(|day| self.days.as_ref().is_none_or(|days| days.contains(&day.weekday())))
            .filter_map(span)
            .collect()
    }

    fn placed(&self, moment: Option<Moment>) -> Option<Timestamp> {
        match moment? {
            Moment::Exact(at) => Some(at),
            Moment::Local(local) => self.time_zone.as_ref()?.to_timestamp(local).ok(),
        }
    }

    /// The key that is wrong, and why.
    fn mistake(&self) -> Option<(&'static str, &'static str)> {
        const NO_ZONE: &str = r#"say whose clock this is, such as time_zone = "UTC" or "Europe/Warsaw""#;
        if self.devices.as_ref().is_some_and(Vec::is_empty) {
            return Some(("devices", "the list is empty; remove it to cover every device"));
        }
        match (self.start, self.end, self.from, self.to) {
            (Some(_), Some(_), None, None) if self.days.is_none() => {
                match self.placed(self.start).zip(self.placed(self.end)) {
                    Some((start, end)) => (end <= start).then_some(("end", "must be later than `start`")),
                    None => Some(("time_zone", NO_ZONE)),
                }
            }
            (None, None, Some(_), Some(_)) => self.time_zone.is_none().then_some(("time_zone", NO_ZONE)),
            _ => Some(("name", "give either `start` and `end`, or for a weekly window `from`, `to` and `days`")),
        }
    }
}

impl Config {
    /// The open window over a device that closes last, and when it does.
    pub fn maintenance_for(&self, device: &Device, at: Timestamp) -> Option<(&Maintenance, Timestamp)> {
        let covering = self.maintenance.iter().filter(|window| window.covers(device));
        covering.filter_map(|window| Some((window, window.open_until(at)?))).max_by_key(|(_, closes)| *closes)
    }
}

pub(super) fn check(config: &Config) -> Result<(), Mistake> {
    let first = config.maintenance.iter().enumerate().find_map(|(index, window)| Some((index, window.mistake()?)));
    first.map_or(Ok(()), |(index, (key, why))| Err(Mistake::new(&["maintenance", &index.to_string(), key], why)))
}

/// TOML's own dates and times, and the same in quotes.
fn written<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::String(text) => text.trim().to_owned(),
        Value::Datetime(datetime) => datetime.to_string(),
        _ => String::new(),
    })
}

fn zone<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<TimeZone>, D::Error> {
    let wrong = r#"must be "UTC" or a name in this machine's time zone data, such as "Europe/Warsaw""#;
    match written(deserializer)? {
        name if name.eq_ignore_ascii_case("utc") => Ok(Some(TimeZone::UTC)),
        name => TimeZone::get(&name).map(Some).map_err(|_| D::Error::custom(wrong)),
    }
}

fn moment<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Moment>, D::Error> {
    let text = written(deserializer)?;
    let read = text.parse().map(Moment::Exact).or_else(|_| text.parse().map(Moment::Local));
    // A date alone would leave it open whether its day counts.
    let read = read.ok().filter(|_| text.contains(':'));
    read.map(Some).ok_or_else(|| D::Error::custom(r#"must be a date and a time, such as "2027-01-09 22:00""#))
}

fn time_of_day<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Time>, D::Error> {
    let text = written(deserializer)?;
    let read = ["%H:%M", "%H:%M:%S"].iter().find_map(|format| Time::strptime(format, &text).ok());
    let read = read.or((text == "24:00").then_some(Time::midnight()));
    read.map(Some).ok_or_else(|| D::Error::custom(r#"must be a time of day on the 24-hour clock, such as "22:00""#))
}

fn days<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<Weekday>>, D::Error> {
    let day = |name: &String| {
        let index = DAYS.iter().position(|day| name.len() >= 3 && day.starts_with(&name.to_lowercase()))?;
        Weekday::from_monday_zero_offset(index as i8).ok()
    };
    let names: Vec<String> = values::lines(deserializer)?;
    let days = names.iter().map(day).collect::<Option<Vec<_>>>().filter(|days| !days.is_empty());
    days.map(Some).ok_or_else(|| D::Error::custom(r#"must be days of the week, such as ["sat", "sun"]"#))
}
