//! `linesman stop` and `start`. They touch only the switch's file, so they work whatever else is wrong.

use anyhow::Context as _;
use clap::Args;
use jiff::Timestamp;
use linesman_access::StopSwitch;

use crate::context::Context;
use crate::exit::{DONE, Exit};

#[derive(Args)]
pub struct Stop {
    /// Why; it is shown to whoever is refused
    #[arg(long)]
    reason: Option<String>,
}

impl Stop {
    pub fn run(self, context: &Context) -> Exit {
        let user = std::env::var("SUDO_USER").or_else(|_| std::env::var("USER"));
        let by = user.map(|user| format!(" by {user}")).unwrap_or_default();
        let why = self.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
        let note = format!("stopped{by} at {:.0}{why}", Timestamp::now());
        StopSwitch::of(context.existing_site_dir()?).engage(&note).context("cannot set the stop switch")?;
        say!("Device traffic is stopped until `linesman start`.")?;
        DONE
    }
}

pub fn start(context: &Context) -> Exit {
    let was_stopped = StopSwitch::of(context.existing_site_dir()?).release().context("cannot clear the stop switch")?;
    say!("{}", if was_stopped { "Device traffic is allowed again." } else { "Device traffic was not stopped." })?;
    DONE
}
