//! Joining a site's owner, or becoming it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use linesman_core::text::counted;
use linesman_platforms::Platforms;
use linesman_site::Site;
use linesman_store::StoreError;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::guard::Peer;
use crate::socket::Rendezvous;
use crate::{Client, ClientError, Owner, routes};

const RETRY: Duration = Duration::from_millis(20);
/// After this long, a wait is worth a word to the person waiting.
const PATIENCE: Duration = Duration::from_secs(2);
/// After this long without an answer from the owner, a command gives up.
const SILENCE: Duration = Duration::from_secs(12);

#[derive(Debug, thiserror::Error)]
pub enum AttachError {
    #[error("cannot use the site at {}: {cause}", dir.display())]
    Folder { dir: PathBuf, cause: std::io::Error },
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error(transparent)]
    Cases(#[from] linesman_investigate::CaseError),
    #[error("{0}")]
    Configuration(String),
    #[error("{0} holds this site and does not answer. If it was stopped with Ctrl-Z, resume it with `fg` or end it")]
    Silent(String),
}

/// A command's hold on a site. End it with [`Self::leave`].
pub struct Attachment {
    client: Client,
    part: Part,
    rendezvous: Rendezvous,
}

enum Part {
    /// The owner counts us for as long as this response is open.
    Guest {
        _seat: reqwest::Response,
    },
    Owner {
        owner: Arc<Owner>,
        server: JoinHandle<()>,
        stop: CancellationToken,
    },
}

pub async fn attach(site: Site, platforms: Arc<Platforms>) -> Result<Attachment, AttachError> {
    let dir = site.dir.clone();
    let in_folder = |cause| AttachError::Folder { dir: dir.clone(), cause };
    let rendezvous = Rendezvous::of(&dir).map_err(in_folder)?;
    let client = Client::on_socket(rendezvous.socket())?;
    let mut speak_up_at = Some(Instant::now() + PATIENCE);
    let (mut holder, mut since) = (rendezvous.holder(), Instant::now());
    while !rendezvous.try_own().map_err(in_folder)? {
        // An owner that is starting or leaving does not answer.
        if let Ok(Ok(seat)) = timeout(PATIENCE, client.open(routes::site::SEAT)).await {
            return Ok(Attachment { client, part: Part::Guest { _seat: seat }, rendezvous });
        }
        if rendezvous.holder() != holder {
            (holder, since) = (rendezvous.holder(), Instant::now());
        }
        if since.elapsed() > SILENCE {
            return Err(AttachError::Silent(holder));
        }
        if speak_up_at.take_if(|when| *when < Instant::now()).is_some() {
            tracing::warn!("waiting for {holder}, which holds this site");
        }
        sleep(RETRY).await;
    }

    let owner = Arc::new(Owner::open(site, platforms)?);
    let listener = rendezvous.listen().map_err(in_folder)?;
    let stop = CancellationToken::new();
    let service = routes::router(owner.clone()).into_make_service_with_connect_info::<Peer>();
    let serving = axum::serve(listener, service).with_graceful_shutdown(stop.clone().cancelled_owned());
    let server = tokio::spawn(async move {
        if let Err(error) = serving.await {
            tracing::error!(%error, "the site's API stopped");
        }
    });
    Ok(Attachment { client, part: Part::Owner { owner, server, stop }, rendezvous })
}

impl Attachment {
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// The owner, if it is this process. It always is on a site that this process made for itself.
    pub fn owner(&self) -> Option<&Arc<Owner>> {
        match &self.part {
            Part::Owner { owner, .. } => Some(owner),
            Part::Guest { .. } => None,
        }
    }

    /// Resolves if the owner stops answering. It counts tries, so time for which this process was stopped is not held
    /// against the owner.
    pub async fn owner_falls_silent(&self) -> AttachError {
        if self.owner().is_some() {
            return std::future::pending().await;
        }
        let mut unanswered = 0;
        while PATIENCE * unanswered < SILENCE {
            if timeout(PATIENCE, self.client.open(routes::site::STATUS)).await.is_ok() {
                unanswered = 0;
                sleep(PATIENCE).await;
            } else {
                unanswered += 1;
            }
        }
        AttachError::Silent(self.rendezvous.holder())
    }

    /// An owner first serves the commands that joined it, unless `hurry` resolves.
    pub async fn leave(self, hurry: impl Future<Output = ()>) {
        drop(self.client);
        let Part::Owner { owner, server, stop } = self.part else { return };
        let others_finish = async {
            if timeout(PATIENCE, owner.presence.close_when_empty()).await.is_err() {
                let others = counted(owner.presence.clients(), "other command");
                tracing::warn!("this command is done, and stays to serve {others} on this site");
                owner.presence.close_when_empty().await;
            }
        };
        tokio::select! {
            () = others_finish => {}
            () = hurry => {}
        }
        self.rendezvous.stop_listening();
        stop.cancel();
        owner.close().await;
        // Its connections hold the store, which must be shut before the lock lets the next owner in.
        if timeout(PATIENCE, server).await.is_err() {
            tracing::debug!("a client was still connected at exit");
        }
        drop(owner);
    }
}
