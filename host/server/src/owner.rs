//! Everything that the process holding a site's lock owns. A reload makes a new one on the same store.

use std::sync::{Arc, Mutex, OnceLock};

use futures::FutureExt;
use linesman_access::Access;
use linesman_alerts::{Alerts, Notice, Outbox};
use linesman_change::{Change, Changes};
use linesman_core::{Redact, Redacted};
use linesman_fleet::FleetError;
use linesman_fleet::hub::Hub;
use linesman_fleet::link::Link;
use linesman_investigate::{CaseError, Cases, Scheduler, Setup};
use linesman_model::Models;
use linesman_platforms::Platforms;
use linesman_site::Site;
use linesman_site::config::{Event, Priority};
use linesman_sources::Sources;
use linesman_state::{Checked, State};
use linesman_store::Store;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::foreseen::Foreseen;
use crate::identity::Identities;
use crate::presence::Presence;
use crate::service::Service;
use crate::situation::Contacts;
use crate::typed::TypedRedactor;
use crate::{AttachError, Problem};

pub struct Owner {
    pub site: Arc<Site>,
    pub store: Store,
    pub platforms: Arc<Platforms>,
    pub access: Access,
    pub sources: Sources,
    pub state: State,
    /// What the schedule last found of the assertions, if there are any.
    pub(crate) asserted: Mutex<Result<Option<Checked>, Problem>>,
    pub(crate) contacts: Contacts,
    /// When the latest scheduled backup was made, or why it failed.
    pub(crate) backed_up: Mutex<Option<Result<jiff::Timestamp, String>>>,
    pub cases: Cases,
    pub changes: Changes,
    pub alerts: Alerts,
    pub identities: Identities,
    /// Opened on first use, so that a command on a device needs none of the fleet's keys.
    fleet: OnceLock<Result<Fleet, String>>,
    /// Takes the secrets out of what a person typed.
    pub(crate) redact: Redact,
    /// Present under `serve`.
    pub(crate) service: Option<Arc<Service>>,
    pub(crate) presence: Presence,
    pub(crate) scheduler: Scheduler,
    /// Parks the cases, and ends the background work.
    pub(crate) stopping: CancellationToken,
    /// What outlives the request that began it.
    pub(crate) tasks: TaskTracker,
    /// The changes that are being applied.
    pub(crate) changing: TaskTracker,
}

pub(crate) struct Fleet {
    pub hub: Option<Arc<Hub>>,
    pub link: Option<Link>,
}

impl Owner {
    pub(crate) fn open(site: Site, platforms: Arc<Platforms>) -> Result<Self, AttachError> {
        let store = Store::open(&site.dir)?;
        Self::on(store, site, platforms, None)
    }

    /// It starts no work, so one that turns out to be unusable needs no closing.
    pub(crate) fn on(
        store: Store,
        site: Site,
        platforms: Arc<Platforms>,
        service: Option<Arc<Service>>,
    ) -> Result<Self, AttachError> {
        let site = Arc::new(site);
        let access = Access::new(site.clone(), store.clone(), platforms.clone());
        let usable = Self::assemble(store, site, platforms, access.clone(), service).and_then(|owner| {
            owner.service.iter().try_for_each(|_| owner.check_for_service()).map_err(AttachError::Configuration)?;
            Ok(owner)
        });
        usable.inspect_err(|_| access.abandon())
    }

    /// Opens what only the service needs: the channels and the fleet.
    pub fn check_for_service(&self) -> Result<(), String> {
        let channels = self.alerts.outbox().check_channels().err().map(|error| error.to_string());
        let mistakes = Vec::from_iter(channels.into_iter().chain(self.fleet().err().map(|problem| problem.detail)));
        if mistakes.is_empty() { Ok(()) } else { Err(mistakes.join("; ")) }
    }

    pub(crate) fn fleet(&self) -> Result<&Fleet, Problem> {
        let (site, store) = (&*self.site, &self.store);
        let open = || {
            let hub = site.config.hub.as_ref().map(|settings| Hub::open(site, settings, store.clone()).map(Arc::new));
            let link = site.config.fleet.as_ref().map(|settings| Link::open(site, settings, store.clone()));
            Ok::<_, FleetError>(Fleet { hub: hub.transpose()?, link: link.transpose()? })
        };
        self.fleet.get_or_init(|| open().map_err(|error| error.to_string())).as_ref().map_err(Problem::bad_request)
    }

    fn assemble(
        store: Store,
        site: Arc<Site>,
        platforms: Arc<Platforms>,
        access: Access,
        service: Option<Arc<Service>>,
    ) -> Result<Self, AttachError> {
        let wrong = |error: &dyn std::error::Error| AttachError::Configuration(error.to_string());
        let redactor = TypedRedactor::new(&site.config.policy.secrets).map_err(|error| wrong(&error))?;
        let for_secrets = access.clone();
        let redact = Redact::new(move |text: &str| redactor.redact(&for_secrets.credentials().hide(text.to_owned())));
        let outbox = Outbox::new(site.clone(), store.clone(), site.config.service.url.clone());
        let sources = Sources::new(site.clone(), store.clone(), access.clone());
        let state = State::new(site.clone(), store.clone(), sources.clone());
        let changes = Changes::new(linesman_change::Setup {
            site: site.clone(),
            store: store.clone(),
            access: access.clone(),
            redact: redact.clone(),
            foresight: Box::new(Foreseen(state.clone(), site.inventory.clone())),
            announce: Box::new(move |change| announce(outbox.clone(), change).boxed()),
        });
        let for_network = sources.clone();
        let setup = Setup {
            config: &site.config,
            store: store.clone(),
            models: Models::new(&site.config),
            network: Box::new(move || for_network.network()),
            redact: redact.clone(),
        };
        let cases = Cases::proposing(setup, Some(Arc::new(changes.clone()))).map_err(|error| match error {
            CaseError::Invalid(mistake) => AttachError::Configuration(mistake),
            error => error.into(),
        })?;
        let alerts = Alerts::new(linesman_alerts::Setup {
            site: site.clone(),
            store: store.clone(),
            cases: cases.clone(),
            console: site.config.service.url.clone(),
            redact: redact.clone(),
        });

        store.keep_free(site.config.evidence.min_free);
        let stopping = CancellationToken::new();
        Ok(Self {
            identities: Identities::new(
                site.clone(),
                store.clone(),
                service.as_ref().map(|it| it.directory.clone()).unwrap_or_default(),
            ),
            contacts: Contacts::default(),
            backed_up: Mutex::default(),
            presence: Presence::new(),
            scheduler: Scheduler::new(cases.clone(), &site.config, stopping.clone()),
            stopping,
            tasks: TaskTracker::new(),
            changing: TaskTracker::new(),
            site,
            store,
            platforms,
            access,
            sources,
            state,
            asserted: Mutex::new(Ok(None)),
            cases,
            changes,
            alerts,
            fleet: OnceLock::new(),
            redact,
            service,
        })
    }

    /// The site's own secrets can be taken out of outside text only once they have been read.
    pub(crate) async fn read_secrets(&self) {
        self.access.credentials().statuses().await;
    }

    /// Parks the cases, closes every connection, and records what was cut short. The store stays open.
    pub(crate) async fn stop(&self) {
        // Cases first, or they would take the closing of their connections for failed checks.
        if let open @ 1.. = self.scheduler.count() {
            tracing::info!(cases = open, "stopping; open cases are paused");
        }
        self.stopping.cancel();
        self.scheduler.ended().await;
        self.access.close().await;
        for tasks in [&self.changing, &self.tasks] {
            tasks.close();
            tasks.wait().await;
        }
    }

    pub(crate) async fn close(&self) {
        self.stop().await;
        self.store.close();
    }
}

async fn announce(outbox: Outbox, change: Change) {
    let Change { id, status, detail, proposal, proposer, case, history, prediction, .. } = change;
    let notice = Notice {
        key: format!("{id}/{}", history.len()),
        event: Event::Change,
        title: Redacted::composed(format!("{id} on {}, {status}: {}", proposal.device, proposal.operation)),
        lines: vec![
            Redacted::composed(detail),
            Redacted::composed(format!("{proposer} proposed it: {}", proposal.reason)),
            Redacted::composed(prediction.map_or("Nothing is predicted.".to_owned(), |it| it.in_brief())),
            Redacted::composed(format!("In full: linesman change show {id}")),
        ],
        case,
        change: Some(id),
        devices: vec![proposal.device],
        priority: if change.locks_device { Priority::High } else { Priority::Normal },
        records: history.iter().map(|step| step.record).collect(),
        ..Notice::default()
    };
    if let Err(error) = outbox.post(notice).await {
        tracing::error!("no message could be made of {id}: {error}");
    }
}
