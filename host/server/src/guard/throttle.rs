//! Bounds on how often a caller may ask, and on how often a password may be guessed.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Mutex;
use std::time::Duration;

use linesman_core::Digest;
use tokio::time::Instant;

use crate::{Problem, locked};

const BURST: Duration = Duration::from_secs(10);
/// Beyond this many keys, those that no longer hold anyone back are forgotten.
const TIDY_ABOVE: usize = 4096;

const FIRST_WAIT: Duration = Duration::from_secs(15);
const LONGEST_WAIT: Duration = Duration::from_secs(900);
const FORGIVEN_AFTER: Duration = Duration::from_secs(3600);
/// Failures allowed before a wait: of one name from one address, of one address, and of one name from anywhere.
/// One address alone takes hours to reach the last, so it cannot easily lock a person out.
const FREE_FAILURES: [u32; 3] = [5, 20, 50];

/// For each caller, the time at which its allowance will be whole again.
#[derive(Default)]
pub(crate) struct Requests(Mutex<HashMap<String, Instant>>);

impl Requests {
    pub fn take(&self, caller: &str, per_second: f64) -> Result<(), Problem> {
        let (mut callers, now) = (locked(&self.0), Instant::now());
        if callers.len() > TIDY_ABOVE {
            callers.retain(|_, whole_at| *whole_at > now);
        }
        let whole_at = callers.entry(caller.to_owned()).or_insert(now);
        let owed = whole_at.saturating_duration_since(now);
        if owed >= BURST {
            return Err(Problem::too_many(format!("more than {per_second} requests a second"), owed - BURST));
        }
        *whole_at = now + owed + Duration::from_secs_f64(1.0 / per_second);
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Logins(Mutex<HashMap<Digest, Failures>>);

struct Failures {
    count: u32,
    latest: Instant,
}

impl Logins {
    /// Counts the attempt as failed until [`Self::succeeded`], so that attempts made all at once are counted too.
    pub fn attempt(&self, name: &str, from: &str) -> Result<(), Problem> {
        let (mut failures, now, keys) = (locked(&self.0), Instant::now(), keys(name, from));
        failures.retain(|_, failed| now - failed.latest < FORGIVEN_AFTER);
        let wait_of = |(key, free): (&Digest, u32)| {
            let failed = failures.get(key)?;
            let wait = FIRST_WAIT * 2u32.pow(failed.count.checked_sub(free)?.min(10));
            wait.min(LONGEST_WAIT).checked_sub(now - failed.latest).filter(|left| !left.is_zero())
        };
        if let Some(wait) = keys.iter().zip(FREE_FAILURES).filter_map(wait_of).max() {
            return Err(Problem::too_many("too many failed logins", wait));
        }
        for key in keys {
            let failed = failures.entry(key).or_insert(Failures { count: 0, latest: now });
            *failed = Failures { count: failed.count + 1, latest: now };
        }
        Ok(())
    }

    /// A login to one account does not wipe out the guesses that its address made at others.
    pub fn succeeded(&self, name: &str, from: &str) {
        self.withdraw(name, from);
        locked(&self.0).remove(&keys(name, from)[0]);
    }

    /// For an attempt whose password was never tried.
    pub fn withdraw(&self, name: &str, from: &str) {
        let mut failures = locked(&self.0);
        for key in keys(name, from) {
            failures.entry(key).and_modify(|failed| failed.count = failed.count.saturating_sub(1));
        }
    }
}

fn keys(name: &str, from: &str) -> [Digest; 3] {
    let name = name.trim().to_lowercase();
    [format!("both {from} {name}"), format!("address {from}"), format!("name {name}")].map(Digest::of)
}

/// One IPv6 host can use a whole /64.
pub(crate) fn network_of(address: IpAddr) -> String {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).to_string(),
        address => address.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn guesses_wait_ever_longer_and_lock_nobody_else_out() {
        let logins = Logins::default();
        (0..5).for_each(|_| logins.attempt("ada", "a").unwrap());
        for seconds in [15, 30, 60] {
            assert_eq!(logins.attempt(" ADA", "a").unwrap_err().retry_after, Some(seconds));
            tokio::time::advance(Duration::from_secs(seconds)).await;
            logins.attempt("ada", "a").unwrap();
        }
        logins.attempt("ada", "b").unwrap();
        let names_tried = (0..100).take_while(|n| logins.attempt(&format!("user{n}"), "c").is_ok()).count();
        assert_eq!(names_tried, 20);
        for _ in 0..100 {
            logins.attempt("bo", "d").unwrap();
            logins.succeeded("bo", "d");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_caller_gets_its_burst_and_then_its_rate() {
        let requests = Requests::default();
        let allowed = |caller| (0..1000).filter(|_| requests.take(caller, 2.0).is_ok()).count();
        assert_eq!((allowed("a"), allowed("b")), (20, 20));
        tokio::time::advance(Duration::from_secs(3)).await;
        assert_eq!(allowed("a"), 6);
    }
}
