//! `linesman change`: proposing, approving and applying changes.

mod view;

use std::time::Duration;

use anyhow::{Result, bail};
use clap::{Args, Subcommand};
use linesman_change::Change as Record;
use linesman_core::change::{ChangeStatus, Expectation, Kind, Proposal, from_words};
use linesman_core::{ChangeId, EvidenceId};
use linesman_server::Client;
use linesman_server::routes::changes::{self, Approve, Reason};

use crate::context::Context;
use crate::exit::{DONE, Exit, done_if, usage};
use crate::output::{confirm, json_line, table};

const LOOK_AGAIN: Duration = Duration::from_millis(500);

#[derive(Subcommand)]
pub enum Change {
    /// Read a device, and show the lines that would make a change and undo it. Sends no write
    Propose(Propose),
    /// List the changes, newest first
    List(Json),
    /// Show a change's plan, approvals and history
    Show(Named),
    /// Approve a change's plan, as the holder of LINESMAN_TOKEN
    Approve {
        #[command(flatten)]
        change: Named,
        /// Do not ask first
        #[arg(long)]
        yes: bool,
        /// Approve only if the plan has this digest, as `change show` printed it
        #[arg(long)]
        digest: Option<String>,
        /// The assertions that the change is predicted to break, by name
        #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
        acknowledge: Vec<String>,
    },
    /// Deny a change, as the holder of LINESMAN_TOKEN
    Deny(Explained),
    /// Run an approved change, check its effect, and roll it back if that fails
    Apply(Named),
    /// Make a new change of an old one's proposal, from the device as it is now
    Replan(Named),
    /// Read the device to learn what became of a change, then finish it or roll it back
    Recover(Named),
    /// Allow changes on a device again after an unknown outcome, as the holder of LINESMAN_TOKEN
    Unlock(Explained),
    /// List the operations and their arguments
    Operations,
}

#[derive(Args)]
#[command(after_help = "`linesman change operations` lists the operations and their arguments.")]
pub struct Propose {
    #[arg(value_name = "DEV")]
    device: String,
    /// Such as interface-enable
    operation: String,
    #[arg(value_name = "KEY=VALUE")]
    arguments: Vec<String>,
    /// Why, for the approver and the record
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// A record that supports it, such as ev-1042
    #[arg(long, value_name = "ID")]
    evidence: Vec<EvidenceId>,
    /// What fails now and must pass afterwards, such as "r1 ping destination=192.0.2.9 => loss_percent=0"
    #[arg(long, value_name = "CHECK")]
    symptom: Vec<Expectation>,
    /// What else must hold afterwards, in the same form
    #[arg(long = "check", value_name = "CHECK")]
    checks: Vec<Expectation>,
    /// Save to the startup configuration once the checks hold
    #[arg(long)]
    save: bool,
    #[command(flatten)]
    output: Json,
}

#[derive(Args)]
pub struct Json {
    /// Print a line of JSON for each change
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct Named {
    /// Such as chg-7
    id: ChangeId,
    #[command(flatten)]
    output: Json,
}

#[derive(Args)]
pub struct Explained {
    #[command(flatten)]
    change: Named,
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    reason: String,
}

impl Change {
    pub async fn run(self, context: &Context) -> Exit {
        match self {
            Self::Operations => {
                table(["OPERATION", "ARGUMENTS"], Kind::ALL.map(|kind| [kind.name().to_owned(), kind.signature()]))
                    .and(DONE)
            }
            Self::Propose(propose) => propose.run(context).await,
            Self::List(output) => {
                context.with_client(async |client| output.list(&client.all(changes::CHANGES).await?)).await
            }
            Self::Show(Named { id, output }) => {
                context.with_client(async |client| output.whole(&client.get(&changes::path(id, "")).await?)).await
            }
            Self::Replan(Named { id, output }) => {
                let replan = async |client: &Client| {
                    output.whole(&as_proposer(context, client)?.post(&changes::path(id, "replan"), &()).await?)
                };
                context.with_client(replan).await
            }
            Self::Approve { change, yes, digest, acknowledge } => {
                context
                    .with_client(async |client| {
                        change.approve(&context.token_holder(client)?, yes, Approve { digest, acknowledge }).await
                    })
                    .await
            }
            Self::Deny(explained) => explained.post(context, "deny").await,
            Self::Unlock(explained) => explained.post(context, "unlock").await,
            Self::Apply(change) => {
                context.with_client(async |client| done_if(change.follow(client, "apply").await?.succeeded())).await
            }
            Self::Recover(change) => {
                context.with_client(async |client| done_if(!change.follow(client, "recover").await?.locks_device)).await
            }
        }
    }
}

/// Whoever holds a token proposes under its name, so that the same token cannot then approve.
fn as_proposer(context: &Context, client: &Client) -> Result<Client> {
    match std::env::var_os("LINESMAN_TOKEN").filter(|token| !token.is_empty()) {
        Some(_) => context.token_holder(client),
        None => Ok(client.clone()),
    }
}

impl Propose {
    async fn run(self, context: &Context) -> Exit {
        let Self { device, operation, arguments, reason, evidence, symptom, checks, save, output } = self;
        let operation = from_words(&operation, &arguments).map_err(usage)?;
        let proposal = Proposal { device, operation, reason, evidence, symptom, checks, save };
        let propose = async |client: &Client| {
            output.whole(&as_proposer(context, client)?.post(changes::CHANGES, &proposal).await?)
        };
        context.with_client(propose).await
    }
}

impl Named {
    async fn approve(&self, client: &Client, yes: bool, mut approve: Approve) -> Exit {
        if !yes {
            let change: Record = client.get(&changes::path(self.id, "")).await?;
            note!("{}", view::whole(&change));
            if change.status.is_open() && !confirm("Approve this plan?")? {
                bail!("nothing was approved");
            }
            for name in
                change.prediction.iter().flat_map(|it| it.broken_assertions()).filter(|_| change.status.is_open())
            {
                if !approve.acknowledge.iter().any(|it| it == name)
                    && confirm(&format!("It breaks {name:?}. Accept that?"))?
                {
                    approve.acknowledge.push(name.to_owned());
                }
            }
            approve.digest = approve.digest.or(change.digest.map(|digest| digest.to_string()));
        }
        self.output.outcome(&client.post(&changes::path(self.id, "approve"), &approve).await?).and(DONE)
    }

    /// Shows each step as it is taken.
    async fn follow(&self, client: &Client, action: &str) -> Result<Record> {
        let (path, action) = (changes::path(self.id, ""), changes::path(self.id, action));
        let mut shown = client.get::<Record>(&path).await?.history.len();
        let mut show = |change: &Record| {
            let steps = &change.history[..change.history.len() - usize::from(change.status != ChangeStatus::Applying)];
            steps.iter().skip(shown).for_each(|step| note!("{}", view::step(step)));
            shown = shown.max(steps.len());
        };
        let mut work = std::pin::pin!(client.post::<Record>(&action, &()));
        let change = loop {
            match tokio::time::timeout(LOOK_AGAIN, &mut work).await {
                Ok(change) => break change?,
                Err(_) => client.get(&path).await.iter().for_each(&mut show),
            }
        };
        show(&change);
        self.output.outcome(&change)?;
        Ok(change)
    }
}

impl Explained {
    async fn post(self, context: &Context, action: &str) -> Exit {
        let Self { change: Named { id, output }, reason } = self;
        let post = async |client: &Client| {
            output.outcome(&context.token_holder(client)?.post(&changes::path(id, action), &Reason { reason }).await?)
        };
        context.with_client(post).await.and(DONE)
    }
}

impl Json {
    fn whole(&self, change: &Record) -> Exit {
        if self.json { json_line(change) } else { say!("{}", view::whole(change)) }.and(DONE)
    }

    fn outcome(&self, change: &Record) -> Result<()> {
        if self.json { json_line(change) } else { say!("{}", view::heading(change)) }
    }

    fn list(&self, changes: &[Record]) -> Exit {
        if self.json {
            return changes.iter().try_for_each(json_line).and(DONE);
        }
        let row = |change: &Record| {
            let Proposal { device, operation, .. } = &change.proposal;
            let at = change.proposed_at.strftime("%Y-%m-%d %H:%M").to_string();
            [
                change.id.to_string(),
                change.status.to_string(),
                at,
                change.proposer.clone(),
                device.clone(),
                operation.to_string(),
            ]
        };
        table(["ID", "STATUS", "PROPOSED (UTC)", "BY", "DEVICE", "CHANGE"], changes.iter().map(row)).and(DONE)
    }
}
