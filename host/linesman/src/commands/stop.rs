//! `linesman stop` and `start`. On the box they touch only the switch's file, so they work whatever else is wrong.

use anyhow::Context as _;
use clap::Args;
use jiff::Timestamp;
use linesman_access::StopSwitch;
use linesman_server::routes::site::{self, Status};

use crate::context::Context;
use crate::exit::{DONE, Exit};

#[derive(Args)]
pub struct Stop {
    /// Why; it is shown to whoever is refused
    #[arg(long)]
    reason: Option<String>,
}

impl Stop {
    pub async fn run(self, context: &Context) -> Exit {
        let Self { reason } = self;
        if context.is_remote() {
            context
                .with_client(async |client| Ok(client.post::<Status>(site::STOP, &site::Stop { reason }).await?))
                .await?;
        } else {
            let user = std::env::var("SUDO_USER").or_else(|_| std::env::var("USER"));
            let by = user.map(|user| format!(" by {user}")).unwrap_or_default();
            let why = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
            let note = format!("stopped{by} at {:.0}{why}", Timestamp::now());
            StopSwitch::of(context.local_site_dir()?).engage(&note).context("cannot set the stop switch")?;
        }
        say!("Device traffic is stopped until `linesman start`.").and(DONE)
    }
}

pub async fn start(context: &Context) -> Exit {
    let was_stopped = match context.is_remote() {
        true => {
            context.with_client(async |client| Ok(client.post::<Status>(site::START, &()).await.map(|_| true)?)).await?
        }
        false => StopSwitch::of(context.local_site_dir()?).release().context("cannot clear the stop switch")?,
    };
    say!("{}", if was_stopped { "Device traffic is allowed again." } else { "Device traffic was not stopped." })
        .and(DONE)
}
