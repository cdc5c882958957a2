//! Taking a new session into the context that its inventory row names, and out again.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::gate::{AuthorizedLogin, AuthorizedStep};
use crate::session::Session;
use crate::terminal::{Caps, End};

const LISTING_BYTES: usize = 1 << 20;
/// A prompt may shorten a long name.
const NAME_IN_PROMPT_CHARS: usize = 8;
/// The connection is closed next whatever comes of it, so leaving is not worth a long wait.
const LEAVING: Duration = Duration::from_secs(3);

/// Returns the steps that leave it again.
pub(crate) async fn enter(
    session: &mut Session,
    login: &AuthorizedLogin,
    name: &str,
    timeout: Duration,
) -> Result<Vec<AuthorizedStep>, String> {
    let contexts = login.contexts().ok_or("its platform has no contexts; empty its `context` in the inventory")?;
    let listing = take(session, &contexts.list(), timeout).await?;
    let outside = session.prompt().to_owned();
    take(session, &contexts.enter(name, &listing)?, timeout).await?;
    // Without this, a rejected step would pass another context's replies off as this one's.
    let shown: String = name.chars().take(NAME_IN_PROMPT_CHARS).collect();
    if session.prompt() == outside || !session.prompt().contains(&shown) {
        return Err(format!("the prompt {:?} does not show that the device entered {name:?}", session.prompt()));
    }
    Ok(contexts.leave())
}

pub(crate) async fn leave(session: &mut Session, steps: &[AuthorizedStep]) {
    if let Err(why) = take(session, steps, LEAVING).await {
        tracing::debug!(why, "a context was left by closing the connection");
    }
}

/// The replies, joined.
async fn take(session: &mut Session, steps: &[AuthorizedStep], timeout: Duration) -> Result<String, String> {
    let mut said = String::new();
    for step in steps {
        let caps = Caps { bytes: LISTING_BYTES, idle: timeout, total: timeout };
        let reply = session.step(step, caps, &CancellationToken::new()).await;
        if reply.end != End::Complete {
            return Err(format!("at `{}`, {}", step.line(), reply.end));
        }
        said += &(reply.text + "\n");
    }
    Ok(said)
}
