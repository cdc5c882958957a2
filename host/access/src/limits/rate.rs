//! A limit of so many a second that holds as the device counts it.
//!
//! A token bucket allows twice its rate across a burst, and delays on the way bunch its events further. Here each
//! event takes a slot, which rests for a second after the event has ended.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::fair::{Flow, Slot, Slots};

/// By now the device has seen the event, so a slow reply need not hold up other devices.
const SURELY_ARRIVED: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Rate {
    slots: Slots,
    rest: Duration,
    state: Arc<Mutex<State>>,
}

struct State {
    rested: usize,
    /// When each resting slot is ready again, earliest first.
    resting: VecDeque<Instant>,
}

/// Leave for one event.
pub struct Pass {
    rate: Rate,
    ready_at: Instant,
    used: bool,
    _slot: Slot,
}

impl Rate {
    /// `per_second` is above zero.
    pub fn new(per_second: f64) -> Self {
        let burst = (per_second as usize).max(1);
        let rest = Duration::try_from_secs_f64(burst as f64 / per_second).unwrap_or(Duration::from_secs(1));
        let state = Arc::new(Mutex::new(State { rested: burst, resting: VecDeque::new() }));
        Self { slots: Slots::new(burst), rest, state }
    }

    pub async fn wait(&self, flow: Flow) -> Pass {
        let slot = self.slots.take(flow).await;
        let now = Instant::now();
        let ready_at = {
            let mut state = self.state();
            while state.resting.pop_front_if(|ready_at| *ready_at <= now).is_some() {
                state.rested += 1;
            }
            match state.rested.checked_sub(1) {
                Some(fewer) => {
                    state.rested = fewer;
                    now
                }
                None => state.resting.pop_front().unwrap_or(now),
            }
        };
        let pass = Pass { rate: self.clone(), ready_at, used: false, _slot: slot };
        if ready_at > now {
            sleep_until(ready_at).await;
        }
        pass
    }

    /// How much longer each resting slot must rest, for the next owner of the site.
    pub fn rests_left(&self) -> Vec<Duration> {
        let now = Instant::now();
        self.state().resting.iter().filter_map(|ready_at| ready_at.checked_duration_since(now)).collect()
    }

    /// How many events a second it has lately let through, and how many callers wait.
    pub fn load(&self) -> (f64, usize) {
        let (taken, waiting) = self.slots.load();
        ((taken + self.rests_left().len()).min(self.slots.count()) as f64 / self.rest.as_secs_f64(), waiting)
    }

    pub fn per_second(&self) -> f64 {
        (self.slots.count() as f64 / self.rest.as_secs_f64() * 1e6).round() / 1e6
    }

    pub fn carry_on_resting(&self, rests_left: &[Duration]) {
        let (mut state, now) = (self.state(), Instant::now());
        for left in rests_left.iter().take(state.rested) {
            state.rested -= 1;
            state.rest_until(now + self.rest.min(*left));
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn rest_until(&mut self, ready_at: Instant) {
        let place = self.resting.partition_point(|other| *other <= ready_at);
        self.resting.insert(place, ready_at);
    }
}

impl Pass {
    /// Counts the event, even if it goes no further.
    pub fn mark_used(&mut self) {
        self.used = true;
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.rate.state().rest_until(if self.used { Instant::now() + self.rate.rest } else { self.ready_at });
    }
}

/// Runs the event that the passes are for.
pub async fn spend<T>(mut passes: Vec<Pass>, mut event: Pin<&mut impl Future<Output = T>>) -> T {
    passes.iter_mut().for_each(Pass::mark_used);
    tokio::select! {
        biased;
        result = &mut event => result,
        () = sleep(SURELY_ARRIVED) => {
            drop(passes);
            event.await
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::future::join_all;

    use super::*;

    /// When each of `count` events reached a device that is a varying distance away.
    async fn arrivals(rate: &Rate, count: u64) -> Vec<Instant> {
        let event = async |number: u64| {
            let travel = async {
                sleep(Duration::from_millis(number * 137 % 400)).await;
                Instant::now()
            };
            spend(vec![rate.wait(Flow(number % 3)).await], pin!(travel)).await
        };
        let mut times = join_all((0..count).map(event)).await;
        times.sort();
        times
    }

    #[tokio::test(start_paused = true)]
    async fn no_second_holds_more_than_the_rate() {
        let times = arrivals(&Rate::new(5.0), 50).await;
        assert!(times.windows(6).all(|six| six[5] - six[0] >= Duration::from_secs(1)));
        assert!(times[49] - times[0] < Duration::from_secs(13));
    }

    #[tokio::test(start_paused = true)]
    async fn a_rate_below_one_spaces_events() {
        let times = arrivals(&Rate::new(0.25), 4).await;
        assert!(times.windows(2).all(|two| two[1] - two[0] >= Duration::from_secs(4)));
    }

    #[tokio::test(start_paused = true)]
    async fn the_next_owner_gets_no_fresh_burst() {
        let (first, second) = (Rate::new(2.0), Rate::new(2.0));
        let earlier = arrivals(&first, 2).await;
        second.carry_on_resting(&first.rests_left());
        assert!(arrivals(&second, 1).await[0] - earlier[0] >= Duration::from_secs(1));
    }

    #[tokio::test(start_paused = true)]
    async fn a_silent_device_does_not_hold_up_the_rest() {
        let (rate, start) = (Rate::new(1.0), Instant::now());
        let reply = pin!(sleep(Duration::from_secs(30)));
        let silent = spend(vec![rate.wait(Flow(1)).await], reply);
        let ((), next) = tokio::join!(silent, arrivals(&rate, 1));
        assert_eq!(next[0] - start, SURELY_ARRIVED + Duration::from_secs(1));
    }
}
