//! `linesman doctor`: is this site ready? It contacts no device and no model.

use anyhow::Result;
use clap::Args;
use linesman_access::StepStatus::{Failed, Ok as Passed};
use linesman_access::{CredentialStatus, Sighting, Step, readiness};
use linesman_core::text::counted;
use linesman_server::routes::Items;
use linesman_server::routes::devices::{CREDENTIALS, SCAN, Scan};
use linesman_server::routes::evidence::{VERIFY, Verify};
use linesman_server::{Attachment, Client};
use linesman_site::Site;
use linesman_store::Verified;

use super::device::print_step;
use crate::context::{Context, attached_to};
use crate::exit::{Exit, done_if};
use crate::output::json_line;

#[derive(Args)]
pub struct Doctor {
    /// Print a line of JSON for each check
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub async fn run(self, context: &Context) -> Exit {
        let platforms = context.platforms()?;
        let site = Site::load(context.local_site_dir()?, &*platforms.catalog())?;
        let mut steps = readiness::of_site(&site, &platforms).await;
        let missing = readiness::missing_credentials(&site);
        let owned = async |attachment: &Attachment| {
            let client = attachment.client();
            let Items::<CredentialStatus> { items } = client.get(CREDENTIALS).await?;
            let for_service = attachment.owner().and_then(|owner| owner.check_for_service().err());
            Ok(items
                .iter()
                .map(readiness::credential)
                .chain(missing)
                .chain(for_service.map(|why| Step::new("service", Failed, why)))
                .chain([host_keys(client).await?, evidence(client).await])
                .collect())
        };
        steps.extend(attached_to(site, platforms, owned).await.unwrap_or_else(|error| {
            vec![
                Step::new("store", Failed, format!("{error:#}"))
                    .remedy("check state/ and keys/, or restore them from a backup"),
            ]
        }));

        steps.iter().try_for_each(|step| if self.json { json_line(step) } else { print_step(step) })?;
        let ready = steps.iter().all(|step| step.status != Failed);
        if ready {
            note!("The site is ready. `linesman device check` tries each device.");
        }
        done_if(ready)
    }
}

async fn host_keys(client: &Client) -> Result<Step> {
    // An empty known_hosts file as the source keeps the scan off the network.
    let scan = Scan { devices: Vec::new(), skip_pinned: true, known_hosts: Some(String::new()) };
    let (mut sightings, mut unpinned) = (client.stream::<Sighting>(SCAN, &scan).await?, 0);
    while let Some(sighting) = sightings.next().await? {
        unpinned += usize::from(sighting.keys.is_empty());
    }
    Ok(match unpinned {
        0 => Step::new("host-keys", Passed, "none is missing"),
        _ => Step::new("host-keys", Failed, format!("no pin for {}", counted(unpinned, "host")))
            .remedy("run `linesman device trust --all`"),
    })
}

async fn evidence(client: &Client) -> Step {
    match client.post::<Verified>(VERIFY, &Verify { key: None, checkpoints: Vec::new() }).await {
        Ok(verified) => {
            Step::new("evidence", Passed, format!("{} verified", counted(verified.records as usize, "record")))
        }
        Err(error) => {
            Step::new("evidence", Failed, error.to_string()).remedy("keep a copy of state/ and keys/ for inspection")
        }
    }
}
