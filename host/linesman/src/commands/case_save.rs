//! `linesman case save`.

use anyhow::Result;
use clap::Args;
use linesman_core::report::Exchange;
use linesman_core::text::did_you_mean;
use linesman_core::{CaseId, FaultKind, Inventory, Report};
use linesman_lab::saved::SavedCase;
use linesman_lab::scenario::Fault;
use linesman_server::Client;
use linesman_server::routes::{cases, evidence};

use crate::context::Context;
use crate::exit::{DONE, Exit, usage};

#[derive(Args)]
pub struct Save {
    id: CaseId,
    /// For the scenario, which is then called saved-NAME
    name: String,
    /// What was really wrong; for a cable, both ends, as in r1,r2=link-loss. Repeat it for each fault
    #[arg(long, value_name = "DEV[,DEV]=KIND", required_unless_present = "healthy")]
    cause: Vec<String>,
    /// Nothing was wrong
    #[arg(long, conflicts_with = "cause")]
    healthy: bool,
    /// The question that the cause answers, if the case had several
    #[arg(long, value_name = "TEXT")]
    question: Option<String>,
}

impl Save {
    pub async fn run(&self, context: &Context, client: &Client) -> Exit {
        let (site, platforms) = context.load_site()?;
        let faults = self.cause.iter().map(|cause| fault(cause, &site.inventory)).collect::<Result<_>>()?;
        let mut report: Report = client.get(&cases::path(self.id, "report")).await?;
        let was_asked_again = report.exchanges.iter().any(|it| matches!(it, Exchange::FollowUp { .. }));
        match &self.question {
            Some(question) => report.question.clone_from(question),
            None if was_asked_again => {
                return Err(usage("this case had several questions; give the one to save with --question"));
            }
            None => {}
        }
        let mut records = Vec::new();
        for check in &report.checks {
            records.push(client.get(&format!("{}/{}", evidence::EVIDENCE, check.evidence)).await?);
        }
        let case = SavedCase { name: &self.name, report: &report, records, faults };
        let name = case.save(&site.dir, &site.inventory, &platforms).await?;
        say!(
            "Saved {} as {name}. `linesman eval` and `linesman harness compare` on this site now include it.",
            self.id
        )?;
        DONE
    }
}

fn fault(typed: &str, inventory: &Inventory) -> Result<Fault> {
    let (devices, word) =
        typed.rsplit_once('=').ok_or_else(|| usage(format!("--cause takes DEV=KIND, not {typed:?}")))?;
    let kind = FaultKind::from_word(word).ok_or_else(|| {
        let hint = did_you_mean(word, FaultKind::ALL.iter().map(|kind| kind.word()));
        usage(format!("{word:?} is not a kind of fault{hint}"))
    })?;
    let node =
        |name: &str| Ok(inventory.rows_of(name).next().map_or_else(|| inventory.require(name), Ok)?.node().to_owned());
    Ok(Fault { kind, nodes: devices.split(',').map(node).collect::<Result<_>>()?, peer: None, either: false })
}
