//! Checking the site's assertions on a schedule, and raising an alert for each that begins to fail.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use linesman_alerts::Sender;
use linesman_alerts::incoming::Posting;
use linesman_core::assertion::{Judgement, Standing};
use linesman_state::{Checked, Checking};
use linesman_store::Table;

use crate::{Owner, Problem, locked};

/// Since when each has failed, so that a restart raises no second alert.
const FAILING: Table<BTreeMap<String, Timestamp>> = Table::new("failing-assertions", 1);
const KEY: &str = "all";

pub(super) async fn watch(owner: Arc<Owner>) {
    loop {
        let checked = check(&owner).await;
        if let Err(problem) = &checked {
            tracing::error!("the assertions could not be checked: {problem}");
        }
        *locked(&owner.asserted) = checked;
        tokio::time::sleep(owner.site.config.assertions.every).await;
    }
}

async fn check(owner: &Owner) -> Result<Option<Checked>, Problem> {
    let audit = owner.site.config.assertions.audit;
    let mut checked = None;
    if audit || owner.state.assertions()?.is_some_and(|own| !own.is_empty()) {
        let request = linesman_sources::scheduled("to check the assertions");
        checked = Some(
            owner
                .state
                .check(&Checking { audit, ..Checking::default() }, owner.site.inventory.clone(), &request)
                .await?,
        );
    }
    let (before, now) = (owner.store.load(FAILING, KEY)?.unwrap_or_default(), Timestamp::now());
    let (mut failing, mut news) = (before.clone(), Vec::new());
    let judgements = checked.as_ref().map_or(&[][..], |it| &it.items);
    // One that cannot be judged stays as it was. One that has left the file has ended.
    for judgement in judgements {
        match (judgement.result, before.get(&judgement.name)) {
            (Standing::Fail, None) => {
                news.push((judgement.clone(), *failing.entry(judgement.name.clone()).or_insert(now)))
            }
            (Standing::Pass, Some(_)) => {
                news.extend(failing.remove(&judgement.name).map(|since| (judgement.clone(), since)))
            }
            _ => {}
        }
    }
    for (name, since) in failing.extract_if(.., |name, _| judgements.iter().all(|it| it.name != *name)) {
        let (summary, evidence, devices) = ("It is no longer asserted.".to_owned(), Vec::new(), Vec::new());
        news.push((Judgement { name, result: Standing::Pass, summary, evidence, devices, symptom: None }, since));
    }
    if !news.is_empty() {
        let (posting, sender) = (
            Posting::of_assertions(news.iter().map(|(it, since)| (it, *since))),
            Sender { name: "assertions".into(), devices: None },
        );
        owner.alerts.receive(posting, sender, now).await?;
        owner.store.put(FAILING, KEY, &failing).await?;
    }
    Ok(checked)
}
