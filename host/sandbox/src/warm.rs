//! Instances that wait for the next call, because preparing their patterns costs more than a call does.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

/// After this long with no call they go, so that an idle service holds no guest's memory.
const KEPT: Duration = Duration::from_secs(15);

pub(crate) struct Warm<T>(Arc<Mutex<State<T>>>);

struct State<T> {
    instances: Vec<T>,
    /// Present while a task is waiting to drop them.
    until: Option<Instant>,
}

impl<T: Send + 'static> Warm<T> {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Mutex::new(State { instances: Vec::new(), until: None })))
    }

    pub(crate) fn take(&self) -> Option<T> {
        locked(&self.0).instances.pop()
    }

    pub(crate) fn keep(&self, instance: T) {
        let (mut state, until) = (locked(&self.0), Instant::now() + KEPT);
        state.instances.push(instance);
        if state.until.replace(until).is_none() {
            tokio::spawn(drop_when_idle(Arc::downgrade(&self.0), until));
        }
    }
}

async fn drop_when_idle<T>(warm: Weak<Mutex<State<T>>>, mut until: Instant) {
    loop {
        sleep_until(until).await;
        let Some(warm) = warm.upgrade() else { return };
        let mut state = locked(&warm);
        let Some(later) = state.until.filter(|later| *later > until) else {
            *state = State { instances: Vec::new(), until: None };
            return;
        };
        until = later;
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[tokio::test(start_paused = true)]
async fn an_instance_stays_while_it_is_used_and_goes_once_it_is_not() {
    let warm = Warm::new();
    for _ in 0..2 {
        for _ in 0..3 {
            warm.keep("instance");
            tokio::time::sleep(KEPT * 2 / 3).await;
            assert_eq!(warm.take(), Some("instance"));
        }
        warm.keep("instance");
        tokio::time::sleep(KEPT * 2).await;
        assert_eq!(warm.take(), None);
    }
}
