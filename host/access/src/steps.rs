//! Sends an operation's steps: each by the first way that works, and only if the replies so far call for it.

use linesman_core::{Check, Device, Halt, Request};
use linesman_platforms::Step;
use tokio::time::Instant;

use crate::Reader;

/// The checks that one step took, in order. None if no reply called for it.
pub(crate) type Tries = Vec<Check>;

impl Reader {
    pub(crate) async fn run_steps(
        &self,
        device: &Device,
        steps: &[Step],
        request: &Request,
    ) -> Result<Vec<Tries>, Halt> {
        if steps.iter().all(Step::is_plain) {
            let commands: Vec<String> = steps.iter().map(|step| step.command.clone()).collect();
            let checks = self.run_or_reuse(device, &commands, request).await?;
            return Ok(checks.into_iter().map(|check| vec![check]).collect());
        }
        let (started, mut done) = (Instant::now(), Vec::<Tries>::new());
        let rest = || {
            let time_left = request.time_left.map(|whole| whole.saturating_sub(started.elapsed()));
            Request { time_left, ..request.clone() }
        };
        for step in steps {
            let is_called_for =
                step.only_if.as_ref().is_none_or(|sign| done.iter().flatten().any(|check| sign.is_in(&check.output)));
            done.push(if is_called_for { self.try_ways(device, step, &rest).await? } else { Vec::new() });
        }
        Ok(done)
    }

    async fn try_ways(
        &self,
        device: &Device,
        step: &Step,
        rest: &(impl Fn() -> Request + Sync),
    ) -> Result<Tries, Halt> {
        let (target, commands) = (self.shared.target(&device.name)?, step.commands().collect::<Vec<_>>());
        let mut tries = Vec::new();
        if let Some(command) = target.working_ways.recall(step).and_then(|way| commands.get(way)) {
            let known_failures = step.otherwise.iter().map(|way| way.after.clone()).collect();
            let check = self.run_or_reuse_way(device, command, known_failures, &rest()).await?;
            if !check.passed_over {
                return Ok(vec![check]);
            }
            tries.push(check);
        }
        let (mut way, mut may_be_absent) = (0, true);
        loop {
            let further = &step.otherwise[way..];
            let absent = step.absent.as_ref().filter(|_| may_be_absent);
            let harmless = further.iter().map(|way| &way.after).chain(absent).cloned().collect();
            let check = self.run_or_reuse_way(device, commands[way], harmless, &rest()).await?;
            may_be_absent = absent.is_some_and(|sign| sign.is_in(&check.output));
            let next = further.iter().position(|way| check.passed_over && way.after.is_in(&check.output));
            let worked = check.outcome.succeeded().then_some(way);
            tries.push(check);
            let Some(skipped) = next else {
                target.working_ways.keep(step, worked);
                return Ok(tries);
            };
            way += skipped + 1;
        }
    }
}
