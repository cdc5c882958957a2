//! The latest reply to each of one case's commands.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use linesman_core::{Check, Device, Request};
use tokio::sync::OwnedMutexGuard;

use crate::lock::locked;

/// The latest reply to each device's commands. A lock is held while its command is in flight.
#[derive(Default)]
pub(crate) struct Replies(Mutex<HashMap<(String, String), Latest>>);

type Latest = Arc<tokio::sync::Mutex<Option<Check>>>;

impl Replies {
    pub async fn latest(&self, device: &Device, command: &str, request: &Request) -> OwnedMutexGuard<Option<Check>> {
        let key = (device.name.clone(), command.to_owned());
        let latest = match request.reuse {
            Some(_) => locked(&self.0).entry(key).or_default().clone(),
            None => {
                // What is kept would now be older than the newest reply.
                locked(&self.0).remove(&key);
                Latest::default()
            }
        };
        latest.lock_owned().await
    }
}
