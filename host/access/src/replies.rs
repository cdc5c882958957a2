//! The replies that one case has had, so that operations with the same commands send them once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use linesman_core::{Check, Device, Halt, REUSED, Request, Reuse};
use linesman_platforms::Step;

use crate::Reader;
use crate::access::locked;
use crate::steps::Tries;

/// The latest answer, and the steps that got it. Its lock is held while the commands are in flight.
type Latest = Arc<tokio::sync::Mutex<Option<(Vec<Step>, Vec<Tries>)>>>;

#[derive(Default)]
pub(crate) struct Replies(Mutex<HashMap<(String, Vec<String>), Latest>>);

impl Reader {
    pub(crate) async fn run_or_reuse(
        &self,
        device: &Device,
        steps: &[Step],
        request: &Request,
    ) -> Result<Vec<Tries>, Halt> {
        let key = (device.name.clone(), steps.iter().map(|step| step.command.clone()).collect());
        let Some(reuse) = request.reuse else {
            // What is kept would now be older than the newest reply.
            locked(&self.replies.0).remove(&key);
            return self.run_steps(device, steps, request).await;
        };
        let latest = locked(&self.replies.0).entry(key).or_default().clone();
        let mut latest = latest.lock().await;
        // Steps that begin alike may have other further ways, and so share only what their first ways gave.
        let is_first_way = |(step, tries): (&Step, &Tries)| matches!(&tries[..], [check] if check.command == step.command && check.outcome.succeeded());
        if let Some((their_steps, earlier)) = latest.as_ref()
            && (their_steps == steps || steps.iter().zip(earlier).all(is_first_way))
            && earlier.iter().flatten().all(|check| is_good(check, reuse))
        {
            let mut earlier = earlier.clone();
            earlier.iter_mut().flatten().for_each(|check| check.notes.push(REUSED.into()));
            return Ok(earlier);
        }
        Ok(latest.insert((steps.to_vec(), self.run_steps(device, steps, request).await?)).1.clone())
    }
}

fn is_good(check: &Check, Reuse { within, after }: Reuse) -> bool {
    let age = Timestamp::now().duration_since(check.collected_at).unsigned_abs();
    (check.outcome.succeeded() || check.is_passed_over()) && Some(check.evidence) > after && age <= within
}
