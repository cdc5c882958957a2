//! The replies that one case has had, so that operations with the same commands send them once.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use linesman_core::{Check, Device, Halt, REUSED, Request, Reuse};
use linesman_platforms::Sign;

use crate::Reader;

impl Reader {
    /// Sends, under one intent, those of the commands whose replies it does not have.
    pub(crate) async fn run_or_reuse(
        &self,
        device: &Device,
        commands: &[String],
        request: &Request,
    ) -> Result<Vec<Check>, Halt> {
        // The locks are taken in one order, so that two operations cannot wait for each other.
        let mut latest = BTreeMap::new();
        for command in BTreeSet::from_iter(commands) {
            latest.insert(command, self.replies.latest(device, command, request).await);
        }
        let known = Vec::from_iter(commands.iter().map(|command| reused(&latest[command], &[], request)));
        let new = commands.iter().zip(&known).filter(|(_, known)| known.is_none()).map(|(command, _)| command.clone());
        let mut sent = self.run_each(&device.name, &Vec::from_iter(new), request).await?.into_iter();
        for check in sent.as_slice().iter().filter(|_| request.reuse.is_some()) {
            latest.get_mut(&check.command).into_iter().for_each(|place| **place = Some(check.clone()));
        }
        Ok(known.into_iter().filter_map(|known| known.or_else(|| sent.next())).collect())
    }

    pub(crate) async fn run_or_reuse_way(
        &self,
        device: &Device,
        command: &str,
        harmless: Vec<Sign>,
        request: &Request,
    ) -> Result<Check, Halt> {
        let mut latest = self.replies.latest(device, command, request).await;
        match reused(&latest, &harmless, request) {
            Some(check) => Ok(check),
            None => Ok(latest.insert(self.run_way(device, command, harmless, request).await?).clone()),
        }
    }
}

/// A rejection serves again only where it is as harmless as it was.
fn reused(latest: &Option<Check>, harmless: &[Sign], request: &Request) -> Option<Check> {
    let (check, Reuse { within, after }) = (latest.as_ref()?, request.reuse?);
    let age = Timestamp::now().duration_since(check.collected_at).unsigned_abs();
    let is_harmless = check.is_passed_over() && harmless.iter().any(|sign| sign.is_in(&check.output));
    let is_good = (check.outcome.succeeded() || is_harmless) && Some(check.evidence) > after && age <= within;
    let mut check = is_good.then(|| check.clone())?;
    check.notes.push(REUSED.into());
    Some(check)
}
