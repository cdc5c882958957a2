//! The limit on parallel calls to one server, and who goes next.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

/// Calls wait in this order, and within it in the order they came.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    Person,
    Alert,
    Background,
}

#[derive(Debug)]
pub(crate) struct Queue(Mutex<State>);

#[derive(Debug)]
struct State {
    free: usize,
    arrivals: u64,
    waiting: BTreeMap<(Priority, u64), oneshot::Sender<Slot>>,
}

/// The right to make one call. Dropping it, wherever that happens, passes it on.
#[derive(Debug)]
pub(crate) struct Slot(Option<Arc<Queue>>);

impl Queue {
    pub(crate) fn new(parallel: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State { free: parallel, arrivals: 0, waiting: BTreeMap::new() })))
    }

    pub(crate) async fn enter(self: &Arc<Self>, priority: Priority) -> Slot {
        let (sender, receiver) = oneshot::channel();
        {
            let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            if state.free > 0 {
                state.free -= 1;
                return Slot(Some(self.clone()));
            }
            state.arrivals += 1;
            let place = (priority, state.arrivals);
            state.waiting.insert(place, sender);
        }
        receiver.await.expect("the queue outlives this borrow, and gives up a sender only by sending")
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let Some(queue) = self.0.take() else { return };
        loop {
            let mut state = queue.0.lock().unwrap_or_else(PoisonError::into_inner);
            let Some((_, next)) = state.waiting.pop_first() else {
                state.free += 1;
                return;
            };
            drop(state);
            match next.send(Slot(Some(queue.clone()))) {
                Ok(()) => return,
                // That caller gave up. Emptying the slot keeps a long line of such from recursing.
                Err(mut unwanted) => unwanted.0 = None,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, poll};

    use super::*;

    #[tokio::test]
    async fn a_person_goes_before_earlier_alerts() {
        let queue = Queue::new(1);
        let running = queue.enter(Priority::Alert).await;
        let [mut first_alert, mut second_alert, mut person] =
            [Priority::Alert, Priority::Alert, Priority::Person].map(|priority| queue.enter(priority).boxed());
        assert!(poll!(&mut first_alert).is_pending() && poll!(&mut second_alert).is_pending());
        assert!(poll!(&mut person).is_pending());
        drop(running);
        assert!(poll!(&mut first_alert).is_pending());
        drop(person.now_or_never().unwrap());
        assert!(poll!(&mut second_alert).is_pending());
        assert!(poll!(&mut first_alert).is_ready());
    }

    #[tokio::test]
    async fn callers_that_give_up_neither_keep_nor_add_a_slot() {
        let queue = Queue::new(1);
        let running = queue.enter(Priority::Alert).await;
        let [mut early, mut late] = [(); 2].map(|()| queue.enter(Priority::Alert).boxed());
        assert!(poll!(&mut early).is_pending() && poll!(&mut late).is_pending());
        drop(early);
        drop(running);
        drop(late);
        let _only = queue.enter(Priority::Alert).now_or_never().unwrap();
        assert!(queue.enter(Priority::Person).now_or_never().is_none());
    }
}
