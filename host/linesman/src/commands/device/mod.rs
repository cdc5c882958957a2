//! `linesman device`.

mod check;
mod import;
mod list;
mod record;
mod trust;

use clap::Subcommand;

pub use self::check::print_step;
use crate::context::Context;
use crate::exit::Exit;

#[derive(Subcommand)]
pub enum Device {
    /// Show the inventory as it was understood
    List(list::List),

    /// Add the devices of an Ansible, Nornir, Oxidized or containerlab inventory
    Import(import::Import),

    /// Pin host keys. It logs in to nothing but a jump host
    Trust(trust::Trust),

    /// Test reach, host key, login, prompt, privilege, platform and clock
    Check(check::Check),

    /// Save a redacted transcript that replays as a test, for a bug report
    Record(record::Record),
}

impl Device {
    pub async fn run(self, context: &Context) -> Exit {
        match self {
            Self::List(command) => command.run(context).await,
            Self::Import(command) => command.run(context).await,
            Self::Trust(command) => command.run(context).await,
            Self::Record(command) => command.run(context).await,
            Self::Check(command) => command.run(context).await,
        }
    }
}
