//! The thread whose ticks interrupt running guests. It sleeps while none runs, so an idle service never wakes.

use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

const TICK: Duration = Duration::from_millis(10);

pub(crate) struct Clock {
    thread: Thread,
    /// One reference is this clock's; each other one is a call in progress.
    users: Option<Arc<()>>,
}

/// The clock ticks while one of these exists.
pub(crate) struct Ticking {
    _user: Option<Arc<()>>,
}

impl Clock {
    pub(crate) fn start(engine: &Engine) -> std::io::Result<Self> {
        let users = Arc::new(());
        let (watched, engine) = (Arc::downgrade(&users), engine.clone());
        let handle = thread::Builder::new().name("plugin-clock".into()).spawn(move || {
            loop {
                match watched.strong_count() {
                    0 => return,
                    1 => thread::park(),
                    _ => {
                        thread::sleep(TICK);
                        engine.increment_epoch();
                    }
                }
            }
        })?;
        Ok(Self { thread: handle.thread().clone(), users: Some(users) })
    }

    pub(crate) fn run(&self) -> Ticking {
        let ticking = Ticking { _user: self.users.clone() };
        self.thread.unpark();
        ticking
    }
}

impl Drop for Clock {
    fn drop(&mut self) {
        self.users = None;
        self.thread.unpark();
    }
}
