//! The numbers of letters and requests.

use jiff::Timestamp;

pub fn micros(time: Timestamp) -> u64 {
    time.as_microsecond().try_into().unwrap_or(0)
}

/// Numbers follow the clock, so that a box restored from a backup does not give out the same ones again.
pub fn number_after(last: u64) -> u64 {
    micros(Timestamp::now()).max(last.saturating_add(1))
}
