//! A semaphore that takes turns among cases, so that a large one cannot starve a small one.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{Notify, oneshot};

/// Those who share one turn: a case, or one command line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Flow(pub u64);

#[derive(Clone)]
pub struct Slots(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    queued: Notify,
    count: usize,
}

struct State {
    free: usize,
    /// The flow at the front is served next, and then goes to the back.
    waiting: VecDeque<(Flow, VecDeque<oneshot::Sender<Slot>>)>,
}

/// Given back when dropped.
pub struct Slot(Option<Slots>);

impl Slots {
    pub fn new(count: usize) -> Self {
        let state = Mutex::new(State { free: count, waiting: VecDeque::new() });
        Self(Arc::new(Shared { state, queued: Notify::new(), count }))
    }

    pub async fn take(&self, flow: Flow) -> Slot {
        let turn = {
            let mut state = self.state();
            if state.free > 0 {
                state.free -= 1;
                return Slot(Some(self.clone()));
            }
            let (give, turn) = oneshot::channel();
            match state.waiting.iter_mut().find(|(waiting, _)| *waiting == flow) {
                Some((_, queue)) => queue.push_back(give),
                None => state.waiting.push_back((flow, VecDeque::from([give]))),
            }
            turn
        };
        self.0.queued.notify_waiters();
        turn.await.expect("a sender leaves the queue only to send or once its receiver is gone")
    }

    /// How many are taken, and how many callers wait for one.
    pub fn load(&self) -> (usize, usize) {
        let state = self.state();
        let waiting = state.waiting.iter().flat_map(|(_, queue)| queue).filter(|give| !give.is_closed());
        (self.0.count - state.free, waiting.count())
    }

    pub fn count(&self) -> usize {
        self.0.count
    }

    fn is_wanted(&self, by: impl Fn(Flow) -> bool) -> bool {
        let state = self.state();
        state.waiting.iter().any(|(flow, queue)| by(*flow) && queue.iter().any(|give| !give.is_closed()))
    }

    fn give_back(&self) {
        let mut state = self.state();
        while let Some((flow, mut queue)) = state.waiting.pop_front() {
            let next = queue.pop_front();
            if !queue.is_empty() {
                state.waiting.push_back((flow, queue));
            }
            match next.map(|give| give.send(Slot(Some(self.clone())))) {
                Some(Ok(())) => return,
                Some(Err(mut unclaimed)) => unclaimed.0 = None,
                None => {}
            }
        }
        state.free += 1;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Slot {
    pub fn is_wanted(&self, by: impl Fn(Flow) -> bool) -> bool {
        self.0.as_ref().is_some_and(|slots| slots.is_wanted(by))
    }

    /// Resolves once someone is waiting for a slot like this one. It does not keep the slot.
    pub fn wanted(&self) -> impl Future<Output = ()> + use<> {
        let slots = self.0.clone();
        async move {
            let Some(slots) = slots else { return };
            loop {
                let queued = slots.0.queued.notified();
                if slots.is_wanted(|_| true) {
                    return;
                }
                queued.await;
            }
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some(slots) = self.0.take() {
            slots.give_back();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use futures::future::join_all;

    use super::*;

    #[tokio::test]
    async fn a_small_case_does_not_wait_behind_a_large_one() {
        let (slots, order) = (Slots::new(1), Mutex::new(Vec::new()));
        let user = async |flow| {
            let _slot = slots.take(Flow(flow)).await;
            order.lock().unwrap().push(flow);
            tokio::task::yield_now().await;
        };
        join_all([1, 1, 1, 1, 1, 2, 2].map(user)).await;
        assert_eq!(*order.lock().unwrap(), [1, 1, 2, 1, 2, 1, 1]);
    }

    #[tokio::test]
    async fn a_waiter_that_leaves_loses_no_slot() {
        let slots = Slots::new(1);
        let held = slots.take(Flow(1)).await;
        assert!(slots.take(Flow(2)).now_or_never().is_none());
        assert!(!held.is_wanted(|_| true));

        let mut served_but_gone = Box::pin(slots.take(Flow(3)));
        assert!((&mut served_but_gone).now_or_never().is_none());
        assert!(held.wanted().now_or_never().is_some());
        drop(held);
        drop(served_but_gone);

        let again = slots.take(Flow(4)).now_or_never();
        assert!(again.is_some() && slots.take(Flow(4)).now_or_never().is_none());
    }
}
