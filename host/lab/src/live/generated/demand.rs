//! Trying a network's demand from its client.

use crate::LabError;
use crate::generated::Network;
use crate::generated::demand::{Demand, Outcome};
use crate::live::spaces::Spaces;

pub(super) async fn renew(spaces: &Spaces, network: &Network, demand: &Demand) -> Result<(), LabError> {
    spaces.script(Some(&network.nodes[demand.client].name), &demand.renewal).await
}

pub(super) async fn outcome(spaces: &Spaces, network: &Network, demand: &Demand) -> Result<&'static Outcome, LabError> {
    let output = spaces.output(Some(&network.nodes[demand.client].name), &demand.trial).await?;
    let said = String::from_utf8_lossy(&output.stdout);
    demand.outcomes.iter().find(|outcome| outcome.word == said.trim()).ok_or_else(|| {
        LabError::Failed(format!("trying {}: {said}{}", demand.description, String::from_utf8_lossy(&output.stderr)))
    })
}

/// Fails unless the demand is met before anything is changed.
pub(super) async fn prove(spaces: &Spaces, network: &Network, demand: &Demand) -> Result<(), LabError> {
    renew(spaces, network, demand).await?;
    match outcome(spaces, network, demand).await? {
        outcome if outcome.health.is_broken() => {
            Err(LabError::Failed(format!("before any change, {} gave {}", demand.description, outcome.word)))
        }
        _ => Ok(()),
    }
}
