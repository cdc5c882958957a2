//! Which of a step's alternative commands worked on a device, so that it is tried first next time.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use linesman_platforms::Step;
use tokio::time::Instant;

use crate::lock::locked;

/// After this the first way is tried again, since an account's rights and a device's programs change.
const REMEMBERED_FOR: Duration = Duration::from_secs(3600);

/// For each kind of step on a device, the further way that worked.
#[derive(Default)]
pub(crate) struct WorkingWays(Mutex<HashMap<Vec<String>, (usize, Instant)>>);

impl WorkingWays {
    fn key(step: &Step) -> Vec<String> {
        // Ways that only put something before the command are about its program, whatever that is asked.
        let is_one_program = step.otherwise.iter().all(|way| way.command.ends_with(&step.command));
        let kind = |command: &String| {
            let keywords = command.split(' ').filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
            Vec::from_iter(keywords.take(if is_one_program { 1 } else { usize::MAX })).join(" ")
        };
        step.commands().map(kind).collect()
    }

    pub fn recall(&self, step: &Step) -> Option<usize> {
        let (way, since) = *locked(&self.0).get(&Self::key(step))?;
        (since.elapsed() < REMEMBERED_FOR).then_some(way)
    }

    pub fn keep(&self, step: &Step, way: Option<usize>) {
        match way.filter(|way| *way > 0) {
            Some(way) => locked(&self.0).insert(Self::key(step), (way, Instant::now())),
            None => locked(&self.0).remove(&Self::key(step)),
        };
    }
}
