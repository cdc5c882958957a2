//! Sessions that stay open for the next command, and give way to whoever needs their room.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::select_all;
use linesman_core::{Digest, Way};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::gate::AuthorizedStep;
use crate::hop::Hop;
use crate::limits::{Flow, Slot};
use crate::lock::locked;
use crate::session::Session;
use crate::{StopSwitch, contexts};

/// After this long, a busy session gives its room to another case that is waiting.
const FAIR_SHARE: Duration = Duration::from_secs(5);

/// A device needs a moment to free the line of a connection that ended with no goodbye.
pub(crate) const SETTLE: Duration = Duration::from_millis(100);

/// A session, and the room that it takes under each limit.
pub(crate) struct Open {
    pub session: Session,
    pub way: Way,
    /// What came of the ways before it, a line for each.
    pub passed_over: Vec<String>,
    /// The plugin whose login steps set it up.
    pub plugin: Digest,
    pub opened_at: Instant,
    pub traffic: CancellationToken,
    /// The steps out of its context, and the switch that forbids even those.
    pub leave: Option<(Vec<AuthorizedStep>, StopSwitch)>,
    pub _jump: Option<Arc<Hop>>,
    /// Last, so that it is given back only after the connection is gone. The first is the device's own.
    pub room: Vec<Slot>,
}

impl Open {
    pub async fn close(mut self) {
        if let Some((steps, _)) = self.leave.as_ref().filter(|(_, stop)| stop.engaged().is_none()) {
            contexts::leave(&mut self.session, steps).await;
        }
        let was_cut = !self.session.is_usable();
        self.session.close().await;
        if was_cut {
            sleep(SETTLE).await;
        }
    }

    fn is_wanted(&self, by: impl Fn(Flow) -> bool) -> bool {
        self.room.iter().any(|slot| slot.is_wanted(&by))
    }
}

/// The idle sessions of one device.
#[derive(Default)]
pub(crate) struct Pool(Mutex<Vec<Parked>>);

/// Whoever empties the place first has the session: the next command, or the task that closes it.
struct Parked {
    place: Arc<Mutex<Option<Open>>>,
    closer: AbortHandle,
}

impl Pool {
    /// A session that is fit for use under this plugin, by one of these ways. Others are closed.
    pub fn reclaim(&self, tasks: &TaskTracker, plugin: Digest, ways: &[Way]) -> Option<Open> {
        while let Some(Parked { place, closer }) = locked(&self.0).pop() {
            let Some(open) = locked(&place).take() else { continue };
            closer.abort();
            if open.plugin == plugin
                && ways.contains(&open.way)
                && open.session.is_usable()
                && !open.traffic.is_cancelled()
            {
                return Some(open);
            }
            tasks.spawn(open.close());
        }
        None
    }

    /// Keeps the session for `keep_open`, or until its room is wanted and `reserve` has passed.
    pub fn park(&self, tasks: &TaskTracker, open: Open, flow: Flow, reserve: Duration, keep_open: Duration) {
        let had_its_share = open.opened_at.elapsed() > FAIR_SHARE && open.is_wanted(|waiting| waiting != flow);
        if !open.session.is_usable() || had_its_share || (reserve.is_zero() && open.is_wanted(|_| true)) {
            tasks.spawn(open.close());
            return;
        }
        let wanted = select_all(open.room.iter().map(|slot| Box::pin(slot.wanted())));
        let traffic = open.traffic.clone();
        let place = Arc::new(Mutex::new(Some(open)));
        let parked = place.clone();
        let closer = tasks.spawn(async move {
            tokio::select! {
                () = sleep(keep_open) => {}
                () = traffic.cancelled() => {}
                _ = async { sleep(reserve).await; wanted.await } => {}
            }
            let open = locked(&parked).take();
            if let Some(open) = open {
                // Boxed, since this task is made after every command and seldom gets here.
                Box::pin(open.close()).await;
            }
        });
        locked(&self.0).push(Parked { place, closer: closer.abort_handle() });
    }
}
