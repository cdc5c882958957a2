//! Reading the time from a device's clock command, by its shape and with no knowledge of a vendor.

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/// Every time zone is a whole number of these from UTC, and no more than the furthest.
const ZONE_STEP_SECONDS: i64 = 15 * 60;
const FURTHEST_ZONE_SECONDS: i64 = 14 * 3600;

/// How far a clock is ahead of ours.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Offset {
    pub seconds: i64,
    /// False when the reply named no zone but by an abbreviation, so that the nearest zone was assumed.
    pub zone_known: bool,
}

/// From the first date and the first time of day in `reply`, which the device gave at `now`.
pub fn offset(reply: &str, now: Timestamp) -> Option<Offset> {
    // An ISO 8601 time is joined to its date by a T.
    let reply = reply.get(..reply.floor_char_boundary(2000))?.to_ascii_lowercase();
    let joined = |at: usize| {
        at > 0 && [at - 1, at + 1].iter().all(|at| reply.as_bytes().get(*at).is_some_and(u8::is_ascii_digit))
    };
    let reply: String = reply.char_indices().map(|(at, c)| if c == 't' && joined(at) { ' ' } else { c }).collect();
    let words: Vec<&str> =
        reply.split([' ', '\t', '\n', ',', '"', '*', '(', ')']).filter(|word| !word.is_empty()).collect();

    let (at, (time, rest)) = words.iter().enumerate().find_map(|(at, word)| Some((at, time_of_day(word)?)))?;
    let local = date(&words)?.to_datetime(time).to_zoned(TimeZone::UTC).ok()?.timestamp();
    let apart = local.as_second() - now.as_second();
    if let Some(zone) = zone(rest).or_else(|| zone(words.get(at + 1)?)) {
        return Some(Offset { seconds: apart - zone, zone_known: true });
    }
    let nearest = (apart + ZONE_STEP_SECONDS / 2).div_euclid(ZONE_STEP_SECONDS) * ZONE_STEP_SECONDS;
    Some(Offset { seconds: apart - if nearest.abs() > FURTHEST_ZONE_SECONDS { 0 } else { nearest }, zone_known: false })
}

/// The time, and what follows it in the same word.
fn time_of_day(word: &str) -> Option<(Time, &str)> {
    let (time, rest) = word.trim_start_matches('.').split_at_checked(8)?;
    let time = Time::strptime("%H:%M:%S", time).ok()?;
    Some((time, rest.trim_start_matches(|c: char| c == '.' || c.is_ascii_digit())))
}

fn date(words: &[&str]) -> Option<Date> {
    let formats = ["%Y-%m-%d", "%Y/%m/%d", "%b/%d/%Y"];
    let whole = words.iter().find_map(|word| formats.iter().find_map(|format| Date::strptime(format, word).ok()));
    whole.filter(|date| date.year() > 1900).or_else(|| {
        let month = |word: &&str| MONTHS.iter().position(|month| word.starts_with(month));
        let (at, month) = words.iter().enumerate().find_map(|(at, word)| Some((at, month(word)?)))?;
        let day = [at + 1, at.wrapping_sub(1)].iter().find_map(|at| words.get(*at)?.parse().ok())?;
        let year = words[at..].iter().find_map(|word| word.parse().ok().filter(|year| *year > 1900))?;
        Date::new(year, month as i8 + 1, day).ok()
    })
}

/// Seconds east of UTC. An abbreviation such as CST has several meanings, so it gives none.
fn zone(word: &str) -> Option<i64> {
    if matches!(word, "z" | "utc" | "gmt") {
        return Some(0);
    }
    let sign = [("+", 1), ("-", -1)].into_iter().find(|(sign, _)| word.starts_with(sign))?.1;
    let digits = word[1..].replace(':', "");
    let (hours, minutes) = digits.split_at_checked(2)?;
    let minutes = if minutes.is_empty() { 0 } else { minutes.parse::<u8>().ok()? };
    Some(sign * (i64::from(hours.parse::<u8>().ok()?) * 3600 + i64::from(minutes) * 60))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_usual_ways_to_print_a_time() {
        let now = "2026-12-25T10:15:00Z".parse().unwrap();
        for (reply, seconds, zone_known) in [
            ("*10:15:02.123 UTC Fri Dec 25 2026", 2, true),
            (".11:14:50.000 CET Fri Dec 25 2026", -10, false),
            ("Fri Dec 25 10:17:00 2026\nTimezone: UTC", 120, false),
            ("Fri 25 Dec 05:15:01 -0500 2026", 1, true),
            ("Current time: 2026-12-25 10:15:00 UTC\nSystem booted: 2026-01-01 00:00:00 UTC", 0, true),
            ("2026-12-25T15:45:07+05:30", 7, true),
            ("  time: 10:15:03\n  date: dec/25/2026", 3, false),
            ("10:15:00 EST Sat Dec 26 2026", 86400, false),
        ] {
            assert_eq!(offset(reply, now), Some(Offset { seconds, zone_known }), "{reply}");
        }
        assert_eq!(offset("% Invalid input é 99:99:99", now), None);
    }
}
