//! Measurement, which is kept apart from prediction so that each can check the other.

mod counting;
mod links;
mod placing;
mod probe;
mod speed;
mod trial;

pub use self::counting::{count_burst, rising_counters};
pub use self::links::{examine_carriage, probe_links};
pub use self::placing::place;
pub use self::probe::{Delivery, Pace, Probe, Shot, probe};
pub use self::speed::bits_per_second;
pub use self::trial::{Trial, connections, try_flow};
