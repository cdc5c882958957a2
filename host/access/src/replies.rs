//! Sends only those of an operation's commands to which the asker has no reply yet.

use std::collections::{BTreeMap, BTreeSet};

use linesman_core::{Check, Device, Halt, Replies, Request};
use linesman_platforms::Sign;

use crate::Reader;

impl Reader {
    /// What is sent goes under one intent.
    pub(crate) async fn run_or_reuse(
        &self,
        device: &Device,
        commands: &[String],
        request: &Request,
    ) -> Result<Vec<Check>, Halt> {
        let (replies, mut latest) = (request.replies.clone().unwrap_or_default(), BTreeMap::new());
        for key in BTreeSet::from_iter(commands.iter().map(|command| Replies::key(command))) {
            latest.insert(key.clone(), replies.latest(&device.name, &key).await);
        }
        let known = Vec::from_iter(commands.iter().map(|it| reused(&latest[&Replies::key(it)], &[], request)));
        let new = commands.iter().zip(&known).filter(|(_, known)| known.is_none()).map(|(command, _)| command.clone());
        let mut sent = self.run_each(&device.name, &Vec::from_iter(new), request).await?.into_iter();
        for check in sent.as_slice().iter().filter(|_| request.replies.is_some()) {
            latest.get_mut(&Replies::key(&check.command)).into_iter().for_each(|place| **place = Some(check.clone()));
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
        let mut latest = request.replies.clone().unwrap_or_default().latest(&device.name, command).await;
        match reused(&latest, &harmless, request) {
            Some(check) => Ok(check),
            None => Ok(latest.insert(self.run_way(device, command, harmless, request).await?).clone()),
        }
    }
}

/// A rejection serves again only where it is as harmless as it was.
fn reused(latest: &Option<Check>, harmless: &[Sign], request: &Request) -> Option<Check> {
    let (check, reuse) = (latest.as_ref()?, request.reuse?);
    let is_harmless = check.passed_over && harmless.iter().any(|sign| sign.is_in(&check.output));
    ((check.outcome.succeeded() || is_harmless) && reuse.allows(check)).then(|| Check { reused: true, ..check.clone() })
}
