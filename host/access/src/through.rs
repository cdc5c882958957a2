//! A row with no login of its own: its commands go through the session of the row that implies it.

use std::sync::Arc;

use linesman_core::{Device, Halt};
use linesman_site::captures::{Capture, SavedReply};

use crate::Reader;
use crate::gate::{AuthorizedCommand, Refusal};
use crate::shared::{Rules, Target};

impl Reader {
    /// The row that is logged in to for this one, and its platform.
    pub(crate) async fn login_of(&self, device: &Device) -> Result<(Arc<Target>, Arc<Rules>), Halt> {
        let target = self.shared.target(device.through.as_ref().unwrap_or(&device.name))?;
        let rules = self.rules_of(&target.device).await?;
        Ok((target, rules))
    }

    /// The rules of the platform that carries the row's commands, unless that is its own.
    pub(crate) async fn outer_rules(&self, device: &Device) -> Result<Option<Arc<Rules>>, Halt> {
        match device.through {
            Some(_) => Ok(Some(self.login_of(device).await?.1)),
            None => Ok(None),
        }
    }
}

/// The lines that may be typed for a command, of which the first that works is enough.
pub(crate) fn lines_for(
    device: &Device,
    outer: Option<&Rules>,
    command: &AuthorizedCommand,
) -> Result<Vec<AuthorizedCommand>, Refusal> {
    match outer.filter(|_| device.capture().is_none()) {
        Some(outer) => outer.gate.wrap(&device.platform, command),
        None => Ok(vec![command.clone()]),
    }
}

/// A capture as the inner platform sees it. Its commands were typed at its own prompt, or quoted in the shell.
pub(crate) fn inner_capture(whole: Capture, platform: &str, outer: &Rules) -> Capture {
    let wrapping = outer.gate.wrapping(platform);
    let unwrapped = |reply: SavedReply| match wrapping.and_then(|it| it.declared().command_in(&reply.command)) {
        Some(command) => SavedReply { command: command.to_owned(), ..reply.clone() },
        None => reply,
    };
    let allowed = whole.replies.into_iter().filter(|reply| outer.gate.authorize_saved(&reply.command).is_ok());
    Capture::of(allowed.map(unwrapped).collect())
}
