//! The cases that the service runs, whoever watches them or leaves.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use linesman_core::{CaseId, Report};
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use crate::{Owner, Problem, locked};

pub(crate) type Run = Shared<BoxFuture<'static, Result<Report, Problem>>>;

pub(crate) struct Runs {
    /// The latest run of each case, and how many there are.
    by_case: Mutex<HashMap<CaseId, (Run, usize)>>,
    seats: Semaphore,
    tasks: TaskTracker,
}

impl Runs {
    pub fn new(seats: usize) -> Self {
        Self { by_case: Mutex::default(), seats: Semaphore::new(seats), tasks: TaskTracker::new() }
    }

    pub fn count(&self) -> usize {
        locked(&self.by_case).len()
    }

    pub async fn ended(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }
}

impl Owner {
    /// The run that is under way, or else a new one.
    pub(crate) fn join_run(self: &Arc<Self>, id: CaseId) -> Run {
        let known = locked(&self.runs.by_case).get(&id).map(|(run, _)| run.clone());
        known.unwrap_or_else(|| self.start_run(id, true))
    }

    /// Runs a case until it ends or waits. Alerts have seats of their own, so theirs need none.
    pub(crate) fn start_run(self: &Arc<Self>, id: CaseId, needs_seat: bool) -> Run {
        let (owner, mut by_case) = (self.clone(), locked(&self.runs.by_case));
        let task = self.runs.tasks.spawn(async move {
            let work = async {
                let _seat = if needs_seat { owner.runs.seats.acquire().await.ok() } else { None };
                owner.cases.run_in_turn(id).await
            };
            let ended = owner.stopping.run_until_cancelled(work).await;
            let mut by_case = locked(&owner.runs.by_case);
            by_case.entry(id).and_modify(|(_, count)| *count -= 1);
            by_case.retain(|_, (_, count)| *count > 0);
            let parked = format!("the service is stopping or reloading; {id} is parked, and goes on when it is back");
            Ok(ended.ok_or_else(|| Problem::new(StatusCode::SERVICE_UNAVAILABLE, parked))??)
        });
        let run = task.map(|ended| ended?).boxed().shared();
        let count = by_case.get(&id).map_or(0, |(_, count)| *count);
        by_case.insert(id, (run.clone(), count + 1));
        run
    }
}
