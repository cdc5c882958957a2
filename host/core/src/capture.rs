//! What evidence says of itself when it comes from saved replies.

use jiff::Timestamp;

use crate::text::counted;

/// The `source` of a record whose reply was captured earlier.
pub const SOURCE: &str = "capture";

/// Such as "2026-03-01T10:00:00Z, 12 days ago".
pub fn dated(at: Timestamp, now: Timestamp) -> String {
    let Ok(minutes) = usize::try_from(now.duration_since(at).as_mins()) else {
        return format!("{at:.0}, which is in the future, so a clock was wrong");
    };
    let age = match minutes {
        minutes @ ..120 => counted(minutes, "minute"),
        minutes @ ..2880 => counted(minutes / 60, "hour"),
        minutes => counted(minutes / 1440, "day"),
    };
    format!("{at:.0}, {age} ago")
}
