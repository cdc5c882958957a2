//! Runs cases in the background, whoever watches them or leaves, and no more at once than the site allows.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use linesman_core::{CaseId, Report};
use linesman_site::Config;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::lock::lock;
use crate::{CaseError, Cases};

/// Gives the report once the case has ended, or waits for someone.
pub type Run = Shared<BoxFuture<'static, Result<Report, Arc<CaseError>>>>;

/// Each has seats of its own, so that a storm of alerts keeps no person waiting.
#[derive(Debug, Clone, Copy)]
pub enum Lane {
    People,
    Alerts,
}

pub struct Scheduler {
    cases: Cases,
    seats: [Arc<Semaphore>; 2],
    /// The latest run of each case, and how many there are.
    runs: Arc<Mutex<HashMap<CaseId, (Run, usize)>>>,
    parking: CancellationToken,
    tasks: TaskTracker,
}

impl Scheduler {
    pub fn new(cases: Cases, config: &Config, parking: CancellationToken) -> Self {
        let seats = [config.service.cases_at_once, config.alerts.cases_at_once].map(|it| Arc::new(Semaphore::new(it)));
        Self { cases, seats, runs: Arc::default(), parking, tasks: TaskTracker::new() }
    }

    pub fn free_seats(&self, lane: Lane) -> usize {
        self.seats[lane as usize].available_permits()
    }

    /// How many cases are at work or wait for a seat.
    pub fn count(&self) -> usize {
        lock(&self.runs).len()
    }

    /// The run that is under way, or else a new one.
    pub fn join(&self, id: CaseId) -> Run {
        let known = lock(&self.runs).get(&id).map(|(run, _)| run.clone());
        known.unwrap_or_else(|| self.start(id, Lane::People))
    }

    pub fn start(&self, id: CaseId, lane: Lane) -> Run {
        let (cases, seats, parking) = (self.cases.clone(), self.seats[lane as usize].clone(), self.parking.clone());
        // Taken here if there is one, so that the caller does not count it as free again.
        let free = seats.clone().try_acquire_owned().ok();
        let (all, mut runs) = (self.runs.clone(), lock(&self.runs));
        let task = self.tasks.spawn(async move {
            let work = async {
                let _seat = if free.is_some() { free } else { seats.acquire_owned().await.ok() };
                cases.run_in_turn(id).await
            };
            let ended = parking.run_until_cancelled(work).await;
            let mut runs = lock(&all);
            runs.entry(id).and_modify(|(_, count)| *count -= 1);
            runs.retain(|_, (_, count)| *count > 0);
            ended.unwrap_or(Err(CaseError::Parked(id)))
        });
        let run = task.map(|ended| ended.map_err(CaseError::from).flatten().map_err(Arc::new)).boxed().shared();
        let count = runs.get(&id).map_or(0, |(_, count)| *count);
        runs.insert(id, (run.clone(), count + 1));
        run
    }

    /// Resolves when every case has ended or is parked.
    pub async fn ended(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }
}
