//! What a change would do to flows and assertions, and what it did.

use std::net::IpAddr;
use std::time::Duration;

use async_trait::async_trait;
use linesman_core::assertion::{About, Judgement, Prediction, Standing};
use linesman_core::change::ChangeStatus;
use linesman_core::text::counted;
use linesman_core::{Operation, Request};

use crate::archive::Event;
use crate::planning::management::managed_from;
use crate::{Change, ChangeError, Changes};

const PREDICTING_TIME: Duration = Duration::from_secs(120);
/// Routing needs a moment after a change, so an assertion that has newly stopped passing is checked again.
const CHECKS_AFTER: usize = 3;
const SETTLING_TIME: Duration = Duration::from_secs(5);

/// The errors say why nothing could be told.
#[async_trait]
pub trait Foresight: Send + Sync {
    async fn predict(
        &self,
        device: &str,
        change: &Operation,
        managed_from: &[IpAddr],
        request: &Request,
    ) -> Result<Prediction, String>;

    /// The site's own assertions, of which there may be none.
    async fn check(&self, request: &Request) -> Result<Vec<Judgement>, String>;
}

impl Changes {
    /// An error in the site's assertions refuses the proposal, or else breaking one would need no acknowledgement.
    pub(crate) async fn predict(&self, change: &Change, request: &Request) -> Result<Prediction, ChangeError> {
        let (site, proposal) = (&self.0.site, &change.proposal);
        let sources = managed_from(site, site.inventory.require(&proposal.device)?).await;
        let (own, limit) = (
            change.request(&request.requester),
            request.time_left.map_or(PREDICTING_TIME, |it| PREDICTING_TIME.min(it / 2)),
        );
        let predicting = self.0.foresight.predict(&proposal.device, &proposal.operation, &sources, &own);
        match tokio::time::timeout(limit, predicting).await {
            Ok(prediction) => prediction.map_err(ChangeError::Invalid),
            Err(_) => {
                let note = format!("Nothing is predicted: the devices could not be read within {} s.", limit.as_secs());
                Ok(Prediction { notes: vec![note], ..Prediction::default() })
            }
        }
    }

    /// It only tells. The change's own checks have passed, and a person decides what a failed assertion calls for.
    pub(crate) async fn check_assertions(&self, change: &mut Change, by: &str) -> Result<(), ChangeError> {
        if change.status != ChangeStatus::Applied || !change.assertions.is_empty() {
            return Ok(());
        }
        let effects = change.prediction.iter().flat_map(|it| &it.effects).filter(|it| it.about == About::Assertion);
        let foreseen = Vec::from_iter(effects.filter(|it| it.after == Standing::Fail).map(|it| it.name.clone()));
        let mut checked = Ok(Vec::new());
        for round in 1..=CHECKS_AFTER {
            checked = self.0.foresight.check(&change.request(by)).await;
            let is_news = |it: &Judgement| it.result == Standing::Fail && !foreseen.contains(&it.name);
            if round < CHECKS_AFTER && checked.iter().flatten().any(is_news) {
                tokio::time::sleep(SETTLING_TIME).await;
            } else {
                break;
            }
        }
        let text = match &checked {
            Ok(all) if all.is_empty() => return Ok(()),
            Ok(all) => {
                let [fail, unknown] =
                    [Standing::Fail, Standing::Unknown].map(|it| all.iter().filter(|own| own.result == it).count());
                format!(
                    "Checked {}: {fail} failed, and {unknown} could not be judged.",
                    counted(all.len(), "assertion")
                )
            }
            Err(why) => format!("The assertions could not be checked: {why}."),
        };
        change.assertions = checked.unwrap_or_default();
        change.detail = format!("{} {text}", change.detail);
        let results = Vec::from_iter(change.assertions.iter().map(|it| (&it.name, it.result, &it.evidence)));
        let document = serde_json::json!({ "assertions": results });
        self.0.archive.save(change, Event { document, ..Event::new(by, text) }).await
    }
}
