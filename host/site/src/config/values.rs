//! Kinds of value that several sections take, for `#[serde(deserialize_with = "...")]`.
//!
//! Each is bounded, so that no setting can overflow a clock or a semaphore, and fills a `T` or an `Option<T>`.

use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use toml::Value;

const YEAR: Duration = Duration::from_secs(366 * 24 * 3600);

fn checked<'de, D: Deserializer<'de>, V, T: From<V>>(
    deserializer: D,
    expected: &str,
    read: impl FnOnce(Value) -> Option<V>,
) -> Result<T, D::Error> {
    read(Value::deserialize(deserializer)?).map(T::from).ok_or_else(|| D::Error::custom(format!("must be {expected}")))
}

fn number(value: &Value) -> Option<f64> {
    value.as_float().or(value.as_integer().map(|whole| whole as f64))
}

pub fn duration<'de, D: Deserializer<'de>, T: From<Duration>>(deserializer: D) -> Result<T, D::Error> {
    checked(
        deserializer,
        r#"a time with its unit, in quotes, such as "30s" or "5m"; above zero and under a year"#,
        |value| humantime::parse_duration(value.as_str()?.trim()).ok().filter(|time| !time.is_zero() && *time <= YEAR),
    )
}

/// For how long something is kept.
pub fn long_duration<'de, D: Deserializer<'de>, T: From<Duration>>(deserializer: D) -> Result<T, D::Error> {
    checked(deserializer, r#"a time in quotes, such as "90d" or "7y"; from a day to 100 years"#, |value| {
        humantime::parse_duration(value.as_str()?.trim()).ok().filter(|time| (YEAR / 366..=YEAR * 100).contains(time))
    })
}

pub fn count<'de, D: Deserializer<'de>, T: From<usize>>(deserializer: D) -> Result<T, D::Error> {
    checked(deserializer, "a whole number from 1 to 4000000000, without quotes", |value| {
        usize::try_from(value.as_integer().filter(|count| (1..=4_000_000_000).contains(count))?).ok()
    })
}

/// How many a second. Below 1 is allowed: 0.5 is one every two seconds.
pub fn rate<'de, D: Deserializer<'de>, T: From<f64>>(deserializer: D) -> Result<T, D::Error> {
    checked(deserializer, "a number from 0.001 to 1000000000, without quotes", |value| {
        number(&value).filter(|rate| (0.001..=1e9).contains(rate))
    })
}

pub fn money<'de, D: Deserializer<'de>, T: From<f64>>(deserializer: D) -> Result<T, D::Error> {
    checked(deserializer, "an amount of 0 or more, without quotes or a currency", |value| {
        number(&value).filter(|amount| (0.0..=1e12).contains(amount))
    })
}

/// A number of bytes, or text such as `"8 MiB"`.
pub fn size<'de, D: Deserializer<'de>, T: From<usize>>(deserializer: D) -> Result<T, D::Error> {
    checked(deserializer, r#"a number of bytes, or a size such as "500 kB" or "8 MiB"; at most 1 GiB"#, |value| {
        bytes(&value).filter(|bytes| *bytes <= 1 << 30).map(|bytes| bytes as usize)
    })
}

/// A size on a disk.
pub fn large_size<'de, D: Deserializer<'de>, T: From<u64>>(deserializer: D) -> Result<T, D::Error> {
    checked(deserializer, r#"a number of bytes, or a size such as "500 MB" or "20 GiB""#, |value| bytes(&value))
}

fn bytes(value: &Value) -> Option<u64> {
    let bytes = match value.as_str() {
        None => number(value)?,
        Some(text) => {
            let (amount, unit) = text.split_at(text.find(char::is_alphabetic)?);
            let unit = unit.trim().to_lowercase();
            let (prefix, base) =
                unit.strip_suffix("ib").map(|it| (it, 1024.0)).or(unit.strip_suffix('b').map(|it| (it, 1e3)))?;
            let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix)?;
            amount.trim().parse::<f64>().ok()? * f64::powi(base, power as i32)
        }
    };
    (1.0..=1e18).contains(&bytes).then_some(bytes as u64)
}

/// Text that is not empty and stays on one line.
pub fn line<'de, D: Deserializer<'de>, T: From<String>>(deserializer: D) -> Result<T, D::Error> {
    checked(deserializer, "one line of text in quotes, and not empty", |value| as_line(&value))
}

/// A list of lines, or one alone.
pub fn lines<'de, D: Deserializer<'de>, T: From<Vec<String>>>(deserializer: D) -> Result<T, D::Error> {
    checked(deserializer, r#"text in quotes, or a list such as ["a", "b"]"#, |value| match value {
        Value::Array(items) => items.iter().map(as_line).collect::<Option<Vec<_>>>(),
        one => Some(vec![as_line(&one)?]),
    })
}

fn as_line(value: &Value) -> Option<String> {
    Some(value.as_str()?.trim()).filter(|text| !text.is_empty() && !text.contains(char::is_control)).map(str::to_owned)
}
