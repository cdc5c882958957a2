//! Counts the commands that are using an owner, which exits when the last one leaves.

use tokio::sync::watch;

#[derive(Clone)]
pub struct Presence(watch::Sender<State>);

#[derive(Default)]
struct State {
    clients: usize,
    closing: bool,
}

/// Keeps the owner running until it is dropped.
pub struct Seat(Presence);

impl Presence {
    pub fn new() -> Self {
        Self(watch::Sender::default())
    }

    /// None once the owner has decided to exit.
    pub fn join(&self) -> Option<Seat> {
        let joined = self.0.send_if_modified(|state| {
            state.clients += usize::from(!state.closing);
            !state.closing
        });
        joined.then(|| Seat(self.clone()))
    }

    pub fn clients(&self) -> usize {
        self.0.borrow().clients
    }

    /// Waits until nobody is left, and then admits nobody.
    pub async fn close_when_empty(&self) {
        let mut changes = self.0.subscribe();
        let close_if_empty = |state: &mut State| {
            state.closing = state.clients == 0;
            state.closing
        };
        while !self.0.send_if_modified(close_if_empty) && changes.changed().await.is_ok() {}
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.0.send_modify(|state| state.clients -= 1);
    }
}
