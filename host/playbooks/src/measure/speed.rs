//! A rate from two readings of a byte counter.

use jiff::SignedDuration;

/// A counter that fell was cleared, and gives no rate.
pub fn bits_per_second(bytes: i64, elapsed: SignedDuration) -> Option<i64> {
    (bytes >= 0 && elapsed.is_positive()).then(|| (8.0 * bytes as f64 / elapsed.as_secs_f64()) as i64)
}
