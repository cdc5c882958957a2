//! An edit of the site's files holds from the next request, or that request is refused.

use std::sync::Mutex;
use std::time::Duration;

use axum::http::Method;
use linesman_site::Edition;

use crate::{Caller, Owner, Permission, Problem, locked};

/// How often the service looks at the files. It reloads once two looks agree, since a file may be half written.
pub(super) const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A reload waits for a change that is being applied, and a request does not wait for all of that.
const PATIENCE: Duration = Duration::from_secs(15);

/// The last edit that could not be loaded, and why.
#[derive(Default)]
pub(crate) struct Rejected(Mutex<Option<(Edition, String)>>);

impl Rejected {
    pub(super) fn set(&self, rejected: Option<(Edition, String)>) {
        *locked(&self.0) = rejected;
    }

    /// None once the files have been edited again.
    pub(crate) fn why(&self) -> Option<String> {
        locked(&self.0).as_ref().filter(|(edition, _)| edition.edited().is_none()).map(|(_, why)| why.clone())
    }
}

/// Reading, halting, and taking in alerts, which their senders would not repeat, go on under the old settings.
fn needs_edits(method: &Method, path: &str) -> bool {
    let route = path.trim_start_matches("/api/v1");
    let goes_on = ["/stop", "/reload", "/session", "/owner/copy"].contains(&route)
        || route.starts_with("/alerts")
        || route.ends_with("/cancel");
    !method.is_safe() && !goes_on
}

impl Owner {
    /// Whether the files hold an edit that has not been tried yet.
    pub(super) fn has_new_edit(&self) -> bool {
        self.site.edition.edited().is_some() && self.service.as_ref().is_some_and(|it| it.rejected.why().is_none())
    }

    pub(super) async fn catch_up_for(&self, method: &Method, path: &str) {
        if let Some(service) = self.service.as_ref().filter(|_| needs_edits(method, path) && self.has_new_edit()) {
            // The guard reports an edit that is still not in force.
            let _ = tokio::time::timeout(PATIENCE, service.ask_for_reload(None)).await;
        }
    }

    pub(crate) fn refuse_if_behind(&self, method: &Method, path: &str, caller: &Caller) -> Result<(), Problem> {
        let Some(file) = needs_edits(method, path).then(|| self.site.edition.edited()).flatten() else { return Ok(()) };
        let why = match self.service.as_ref().map(|service| service.rejected.why()) {
            None => format!(
                "process {} holds this site and began before that; run this again once it has ended",
                std::process::id()
            ),
            Some(None) => "the service has not loaded it yet; try again".to_owned(),
            Some(Some(why)) if caller.may(Permission::Administer) => format!("it cannot be loaded: {why}"),
            Some(Some(_)) => "it cannot be loaded; `linesman reload` says why".to_owned(),
        };
        let file = file.file_name().unwrap_or_default().display();
        Err(Problem::conflict(format!("nothing was done, because {file} was edited and {why}")))
    }
}
