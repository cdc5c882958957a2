//! `linesman serve`: the owner that stays, listens on the network, and works unasked.

mod assertions;
mod backups;
mod custody;
mod duties;
mod edits;
mod fleet;
mod listener;
mod metrics;
mod tls;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use linesman_platforms::Platforms;
use linesman_site::Site;
use linesman_store::{Entry, Header, RecordKind, Store};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use self::metrics::Metrics;
use crate::guard::throttle::{Logins, Requests};
use crate::identity::DirectorySessions;
use crate::routes::site::{Reloaded, STATUS, Status};
use crate::socket::Rendezvous;
use crate::{AttachError, Caller, Client, Owner, routes};

/// Lets the last answers out, such as the one that tells a watcher that its case is parked.
const LAST_WORDS: Duration = Duration::from_millis(200);

/// Reads the site's files again.
pub type Loader = Box<dyn Fn() -> Result<(Site, Arc<Platforms>), String> + Send + Sync>;

/// With no caller, it is done only if the files hold a new edit.
type Reload = (Option<Caller>, oneshot::Sender<Result<Reloaded, String>>);

/// What outlasts a reload.
pub(crate) struct Service {
    pub metrics: Metrics,
    pub requests: Requests,
    pub logins: Logins,
    pub directory: Arc<DirectorySessions>,
    /// To the site's own socket.
    pub client: Client,
    pub agents: crate::mcp::Agents,
    reloads: mpsc::Sender<Reload>,
    pub rejected: edits::Rejected,
}

/// One configuration at work.
struct Generation {
    owner: Arc<Owner>,
    router: Router,
    tls: Option<TlsAcceptor>,
}

pub struct Serving {
    address: SocketAddr,
    /// What site.toml said at the start.
    listen_setting: SocketAddr,
    service: Arc<Service>,
    current: watch::Sender<Arc<Generation>>,
    reloads: mpsc::Receiver<Reload>,
    load: Loader,
    listeners: JoinSet<()>,
    rendezvous: Rendezvous,
}

impl Service {
    pub async fn reload(&self, by: Caller) -> Result<Reloaded, String> {
        self.ask_for_reload(Some(by)).await
    }

    async fn ask_for_reload(&self, by: Option<Caller>) -> Result<Reloaded, String> {
        let ((done, result), stopping) = (oneshot::channel(), "the service is stopping");
        self.reloads.send((by, done)).await.map_err(|_| stopping)?;
        result.await.map_err(|_| stopping)?
    }
}

impl Generation {
    fn prepare(
        store: Store,
        site: Site,
        platforms: Arc<Platforms>,
        service: &Arc<Service>,
        address: SocketAddr,
    ) -> Result<Arc<Self>, AttachError> {
        let tls = tls::acceptor(&site, address).map_err(AttachError::Configuration)?;
        let owner = Arc::new(Owner::on(store, site, platforms, Some(service.clone()))?);
        Ok(Arc::new(Self { router: routes::router(owner.clone()), owner, tls }))
    }

    async fn start(&self) -> Result<(), String> {
        let started = duties::start(&self.owner, &self.router).await;
        if started.is_err() {
            self.owner.stop().await;
        }
        started
    }
}

impl Serving {
    /// Returns once it answers. It waits for a command that holds the site, and refuses to follow another service.
    pub async fn start(
        site: Site,
        platforms: Arc<Platforms>,
        listen: Option<SocketAddr>,
        load: Loader,
    ) -> Result<Self, AttachError> {
        let dir = site.dir.clone();
        let in_folder = |cause| AttachError::Folder { dir: dir.clone(), cause };
        let rendezvous = Rendezvous::of(&dir).map_err(in_folder)?;
        let client = Client::on_socket(rendezvous.socket())?;
        for waited in 0.. {
            if rendezvous.try_own().map_err(in_folder)? {
                break;
            }
            if let Ok(Ok(Status { serving: true, .. })) =
                tokio::time::timeout(Duration::from_secs(2), client.get(STATUS)).await
            {
                return Err(AttachError::Configuration("`linesman serve` is running on this site already".into()));
            }
            if waited == 20 {
                tracing::warn!("waiting for {}, which holds this site", rendezvous.holder());
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }

        let listen_setting = site.config.service.listen;
        let asked = listen.unwrap_or(listen_setting);
        let unbound = |error| AttachError::Configuration(format!("cannot listen on {asked}: {error}"));
        let network = TcpListener::bind(asked).await.map_err(unbound)?;
        let address = network.local_addr().map_err(unbound)?;
        let (asking, reloads) = mpsc::channel(1);
        let (requests, logins, directory, agents, rejected) = Default::default();
        let service = Arc::new(Service {
            metrics: Metrics::new(),
            requests,
            logins,
            directory,
            client,
            agents,
            reloads: asking,
            rejected,
        });
        let generation = Generation::prepare(Store::open(&dir)?, site, platforms, &service, address)?;
        if generation.tls.is_none() && !address.ip().is_loopback() {
            tracing::warn!("TLS is off, so tokens and passwords cross the network in the clear");
        }
        let socket = rendezvous.listen().map_err(in_folder)?;
        generation.start().await.map_err(AttachError::Configuration)?;
        let (current, mut listeners) = (watch::Sender::new(generation), JoinSet::new());
        listeners.spawn(listener::local(socket, current.subscribe()));
        listeners.spawn(listener::remote(network, current.subscribe()));
        Ok(Self { address, listen_setting, service, current, reloads, load, listeners, rendezvous })
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.current.borrow().tls.is_some() { "https" } else { "http" }, self.address)
    }

    pub fn owner(&self) -> Arc<Owner> {
        self.current.borrow().owner.clone()
    }

    /// Serves until `stop`, and reloads whenever `hangup` resolves or the files are edited.
    pub async fn run(mut self, stop: impl Future<Output = ()>, mut hangup: impl AsyncFnMut()) {
        let mut stop = std::pin::pin!(stop);
        let (mut looks, mut last_seen) = (tokio::time::interval(edits::LOOK_EVERY), None);
        looks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            let (by, done) = tokio::select! {
                () = &mut stop => break,
                () = hangup() => (Some(Caller::this_user()), None),
                Some((by, done)) = self.reloads.recv() => (by, Some(done)),
                _ = looks.tick() => {
                    let seen = self.owner().site.edition.now();
                    if last_seen.replace(seen.clone()) != Some(seen) {
                        continue;
                    }
                    (None, None)
                }
            };
            if by.is_none() && !self.owner().has_new_edit() {
                continue;
            }
            let tried = self.owner().site.edition.now();
            let result = self.reload(&by.unwrap_or_else(Caller::this_user)).await;
            self.service.rejected.set(result.as_ref().err().map(|why| (tried, why.clone())));
            match &result {
                Ok(Reloaded { notes }) => {
                    notes.iter().for_each(|note| tracing::warn!("{note}"));
                    tracing::info!("reloaded");
                }
                Err(why) => {
                    tracing::error!("not reloaded, and only unattended work goes on, under the old settings: {why}")
                }
            }
            let label = if result.is_ok() { "done" } else { "refused" };
            self.service.metrics.reloads.get_or_create(&vec![("result", label.to_owned())]).inc();
            done.map(|done| done.send(result));
        }
        self.reloads.close();
        let owner = self.owner();
        finish_changes(&owner).await;
        owner.close().await;
        self.rendezvous.stop_listening();
        tokio::time::sleep(LAST_WORDS).await;
        self.listeners.shutdown().await;
    }

    /// The old owner stops before the new one starts, so that no limit is ever counted twice.
    async fn reload(&self, by: &Caller) -> Result<Reloaded, String> {
        let old = self.owner();
        let prepare = |site, platforms| {
            Generation::prepare(old.store.clone(), site, platforms, &self.service, self.address)
                .map_err(|it| it.to_string())
        };
        let (site, platforms) = (self.load)()?;
        let moved = site.config.service.listen != self.listen_setting;
        let note = || format!("service.listen changes only with a restart; it still listens on {}", self.address);
        let notes = Vec::from_iter(moved.then(note));
        let mut new = prepare(site, platforms)?;
        finish_changes(&old).await;
        old.stop().await;
        let result = new.start().await;
        if result.is_err() {
            new = prepare(Site::clone(&old.site), old.platforms.clone())?;
            if let Err(why) = duties::start(&new.owner, &new.router).await {
                tracing::error!("part of the old configuration could not be started again: {why}");
            }
        }
        self.current.send_replace(new);
        result?;
        let header = Header::now(RecordKind::Event, "host", &by.request("reload the configuration"));
        old.store
            .append_one(Entry::of_text(header, "Reloaded site.toml and the inventory\n".into()))
            .await
            .map_err(|it| it.to_string())?;
        Ok(Reloaded { notes })
    }
}

/// A change that is cut short would leave its device locked, and its effect unchecked.
async fn finish_changes(owner: &Owner) {
    if !owner.changing.is_empty() {
        tracing::warn!("waiting for a change that is being applied");
    }
    owner.changing.close();
    let _ = tokio::time::timeout(owner.site.config.changes.rollback_timer, owner.changing.wait()).await;
}
