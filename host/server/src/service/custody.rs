//! Looking after the log: sending its checkpoints off the box, and erasing what is too old.

use std::error::Error;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use linesman_alerts::Notice;
use linesman_core::Digest;
use linesman_site::config::Event;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpStream, UdpSocket, lookup_host};
use url::Url;

use crate::Owner;
use crate::guard::box_name;

const RETENTION_EVERY: Duration = Duration::from_secs(600);
const SENDING_TIME: Duration = Duration::from_secs(20);

type Failure = Box<dyn Error + Send + Sync>;

enum Place {
    File(PathBuf),
    Syslog(Url),
    Channels,
}

pub(super) fn start(owner: &Arc<Owner>) {
    let settings = &owner.site.config.evidence;
    let is_wanted =
        owner.site.config.channels.values().any(|it| it.events.iter().flatten().any(|it| *it == Event::Checkpoint));
    let places =
        [settings.checkpoint_file.clone().map(Place::File), settings.checkpoint_syslog.clone().map(Place::Syslog)];
    for place in places.into_iter().flatten().chain(is_wanted.then_some(Place::Channels)) {
        owner.tasks.spawn(owner.stopping.clone().run_until_cancelled_owned(publish(owner.clone(), place)));
    }
    if settings.keep.is_some() || settings.max_size.is_some() {
        let its = owner.clone();
        owner.tasks.spawn(owner.stopping.clone().run_until_cancelled_owned(async move {
            loop {
                if let Err(problem) = its.erase_old().await {
                    tracing::error!("old evidence could not be erased: {problem}");
                }
                tokio::time::sleep(RETENTION_EVERY).await;
            }
        }));
    }
}

/// One that fails is not sent again, since the next covers all that it did.
async fn publish(owner: Arc<Owner>, place: Place) {
    let mut sent = String::new();
    loop {
        let send = async {
            let note = owner.store.checkpoint()?;
            if note != sent {
                tokio::time::timeout(SENDING_TIME, place.take(&owner, &note)).await??;
            }
            Ok::<_, Failure>(note)
        };
        match send.await {
            Ok(note) => sent = note,
            Err(error) => tracing::warn!("a checkpoint could not be sent to {}: {error}", place.name()),
        }
        tokio::time::sleep(owner.site.config.evidence.checkpoint_every).await;
    }
}

impl Place {
    fn name(&self) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Syslog(url) => url.to_string(),
            Self::Channels => "the channels".to_owned(),
        }
    }

    async fn take(&self, owner: &Owner, note: &str) -> Result<(), Failure> {
        match self {
            Self::File(path) => {
                let (path, note) = (path.clone(), format!("{note}\n"));
                // It is likely on a network mount, which can hang.
                let append = move || {
                    let mut file = std::fs::File::options().append(true).create(true).open(path)?;
                    file.write_all(note.as_bytes()).and_then(|()| file.sync_data())
                };
                tokio::task::spawn_blocking(append).await??;
            }
            Self::Syslog(url) => {
                // Facility 13 is the audit log's. The note is written as a JSON string, in ASCII.
                let text = note.replace('\n', "\\n").replace('\u{2014}', "\\u2014");
                let line = format!("<109>1 {:.0} {} linesman - checkpoint - {text}\n", Timestamp::now(), box_name());
                let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
                let address =
                    lookup_host((host, url.port().unwrap_or(514))).await?.next().ok_or("it has no address")?;
                if url.scheme() == "tcp" {
                    TcpStream::connect(address).await?.write_all(line.as_bytes()).await?;
                } else {
                    let socket = UdpSocket::bind(if address.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" }).await?;
                    socket.send_to(line.as_bytes(), address).await?;
                }
            }
            Self::Channels => {
                let (key, title) =
                    (format!("checkpoint/{}", Digest::of(note)), "A checkpoint of the evidence log".into());
                owner
                    .alerts
                    .outbox()
                    .post(Notice { key, event: Event::Checkpoint, title, ..Notice::default() })
                    .await?;
            }
        }
        Ok(())
    }
}
