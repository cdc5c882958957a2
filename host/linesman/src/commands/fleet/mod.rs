//! `linesman fleet`.

mod ask;
mod setup;
mod show;

use clap::Subcommand;
use linesman_core::{CaseId, EvidenceId};

use super::investigate::ReportOutput;
use crate::context::Context;
use crate::exit::Exit;

#[derive(Subcommand)]
pub enum Fleet {
    /// List the hub's sites. Exit 1 if the evidence log of any is in doubt
    List {
        #[arg(long)]
        json: bool,
    },
    /// Have one site, several or all investigate, and wait for their reports
    Ask(ask::Ask),
    /// List the reports that sites have delivered, newest first
    Cases {
        /// Only those of this site
        #[arg(value_name = "SITE")]
        name: Option<String>,
        /// Only the newest N [default: 50, and all with --json]
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        #[arg(long)]
        json: bool,
    },
    /// Print a site's report, from the hub's copy
    Report {
        #[arg(value_name = "SITE")]
        name: String,
        case: CaseId,
        #[command(flatten)]
        output: ReportOutput,
    },
    /// Fetch a record that a report cites from its site
    Evidence {
        #[arg(value_name = "SITE")]
        name: String,
        id: EvidenceId,
        #[arg(long)]
        json: bool,
    },
    /// Show what sites have answered to an earlier request
    Request {
        id: String,
        #[arg(long)]
        json: bool,
    },
    /// Print the last checkpoint of a site that the hub found consistent
    Checkpoint {
        #[arg(value_name = "SITE")]
        name: String,
    },
    /// End a site's alarm, and take its evidence log as it now is
    Accept {
        #[arg(value_name = "SITE")]
        name: String,
        /// Why the log changed, for the hub's own log
        #[arg(long)]
        reason: String,
    },

    /// Make this site a hub, and write the configuration of its NATS servers
    Init(setup::Init),
    /// Write an invitation for each new site
    #[command(alias = "enroll")]
    Enrol(setup::Enrol),
    /// Stop hearing a site. Its reports stay
    Remove {
        #[arg(value_name = "SITE")]
        name: String,
    },
    /// Write the configuration of the NATS servers again
    Nats,

    /// Join this site to a fleet, with an invitation from its hub
    Join(setup::Join),
    /// Show this box's connection to its fleet. Exit 1 if it is not working
    Status {
        #[arg(long)]
        json: bool,
    },
}

impl Fleet {
    pub async fn run(self, context: &Context) -> Exit {
        match self {
            Self::List { json } => show::list(context, json).await,
            Self::Ask(command) => command.run(context).await,
            Self::Cases { name, limit, json } => show::cases(context, name, limit, json).await,
            Self::Report { name, case, output } => show::report(context, &name, case, &output).await,
            Self::Evidence { name, id, json } => ask::evidence(context, name, id, json).await,
            Self::Request { id, json } => ask::earlier(context, &id, json).await,
            Self::Checkpoint { name } => show::checkpoint(context, &name).await,
            Self::Accept { name, reason } => setup::accept(context, &name, reason).await,
            Self::Init(command) => command.run(context).await,
            Self::Enrol(command) => command.run(context).await,
            Self::Remove { name } => setup::remove(context, &name).await,
            Self::Nats => setup::nats(context).await,
            Self::Join(command) => command.run(context).await,
            Self::Status { json } => show::status(context, json).await,
        }
    }
}
