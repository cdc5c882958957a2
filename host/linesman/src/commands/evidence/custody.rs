//! Holds, erasure and key rotation.

use anyhow::{Result, bail};
use clap::{Args, Subcommand};
use linesman_core::text::counted;
use linesman_core::{CaseId, EvidenceId};
use linesman_server::routes::Items;
use linesman_server::routes::custody::{ERASE, Erasure, HOLDS, NewHold};
use linesman_server::{Client, Held, segment};
use linesman_store::{Erased, Hold as Placed};

use crate::commands::run::selectors;
use crate::context::Context;
use crate::output::{confirm, json_line, table};

#[derive(Subcommand)]
pub enum Hold {
    /// Forbid erasing the records of a case or of devices, or with neither the whole log
    Add {
        /// By which it is listed and released
        name: String,
        /// Hold this case's records
        #[arg(long, value_name = "ID")]
        case: Option<CaseId>,
        /// Hold this device's records; may be repeated
        #[arg(long = "device", value_name = "DEV")]
        devices: Vec<String>,
        /// Why, for the record
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// List the holds
    List {
        #[arg(long)]
        json: bool,
    },
    /// Release a hold
    Release { name: String },
}

#[derive(Args)]
pub struct Erase {
    /// Single records, such as ev-12
    #[arg(value_name = "ID", required_unless_present = "case")]
    records: Vec<EvidenceId>,
    /// All of this case's records, and the case itself
    #[arg(long, value_name = "ID")]
    case: Option<CaseId>,
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// Do not ask first
    #[arg(long)]
    yes: bool,
}

impl Hold {
    pub async fn run(self, client: &Client) -> Result<()> {
        let holds: Vec<Placed> = match self {
            Self::Add { name, case, devices, reason } => {
                vec![client.post(HOLDS, &NewHold { name, case, devices: selectors(&devices), reason }).await?]
            }
            Self::List { json: true } => {
                return client.get::<Items<Placed>>(HOLDS).await?.items.iter().try_for_each(json_line);
            }
            Self::List { json: false } => client.get::<Items<_>>(HOLDS).await?.items,
            Self::Release { name } => {
                return say!(
                    "Released {}.",
                    client.delete::<Placed>(&format!("{HOLDS}/{}", segment(&name))).await?.name
                );
            }
        };
        let row = |hold: Placed| {
            let covers: Vec<String> = hold.case.map(String::from).into_iter().chain(hold.devices).collect();
            let covers = if covers.is_empty() { "the whole log".to_owned() } else { covers.join(", ") };
            [hold.name, covers, hold.placed_at.strftime("%F").to_string(), hold.placed_by, hold.reason]
        };
        table(["HOLD", "COVERS", "SINCE", "BY", "REASON"], holds.into_iter().map(row))
    }
}

impl Erase {
    pub async fn run(self, context: &Context) -> Result<()> {
        let Self { records, case, reason, yes } = self;
        if !yes
            && !confirm(
                "Cases, alerts and changes that repeat this text go with it, and erasing cannot be undone. Go on?",
            )?
        {
            bail!("nothing was erased");
        }
        let erased: Erased = context
            .with_client(async |client| Ok(client.post(ERASE, &Erasure { records, case, reason }).await?))
            .await?;
        say!(
            "Erased the text of {}. Their headers stay, and every proof holds.",
            counted(erased.records as usize, "record")
        )?;
        if !erased.cases.is_empty() {
            let cases: Vec<String> = erased.cases.into_iter().map(String::from).collect();
            say!("Deleted {}, which repeated that text.", cases.join(", "))?;
        }
        Ok(())
    }
}

pub async fn rotate_key(context: &Context) -> Result<()> {
    let (site, platforms) = context.load_site()?;
    let Some(held) = Held::take(site, platforms)? else { bail!("the site is in use; stop the service first") };
    say!("{}", held.rotate_key().await?)?;
    note!("The old key has signed this one, so it still verifies the log and new bundles. Back up keys/ again.");
    Ok(())
}

pub fn new_log(context: &Context, yes: bool) -> Result<()> {
    let site = context.local_site_dir()?;
    if !yes && !confirm("The new log has none of this site's records, cases, users or tokens. Go on?")? {
        bail!("nothing was changed");
    }
    let (key, aside) = Held::start_new_log(site)?;
    say!("{key}")?;
    note!("What was left of the old log is in {}. Give the new key to whoever verifies.", aside.display());
    Ok(())
}
