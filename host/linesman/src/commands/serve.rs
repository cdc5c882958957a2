//! `linesman serve`, and telling it to reload.

use std::net::SocketAddr;

use anyhow::Result;
use clap::Args;
use linesman_server::Serving;
use linesman_server::routes::site::{RELOAD, Reloaded};
use tokio::signal::unix::{SignalKind, signal};

use crate::context::Context;
use crate::exit::{DONE, Exit};

#[derive(Args)]
pub struct Serve {
    /// Where to listen [default: as site.toml says, or 127.0.0.1:8470]
    #[arg(long, value_name = "ADDRESS:PORT")]
    listen: Option<SocketAddr>,
}

impl Serve {
    pub async fn run(self, context: &Context) -> Exit {
        serve(context, self.listen, async |serving| say!("listening on {}", serving.url())).await
    }
}

/// Serves until SIGINT or SIGTERM, after calling `begun`.
pub async fn serve(
    context: &Context,
    listen: Option<SocketAddr>,
    begun: impl AsyncFnOnce(&Serving) -> Result<()>,
) -> Exit {
    // Before anyone is told that it listens, since until then these signals would end the process.
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut hangup = signal(SignalKind::hangup())?;
    let mut stop = std::pin::pin!(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    });
    // Each device and each client takes a descriptor.
    let most = rustix::process::getrlimit(rustix::process::Resource::Nofile).maximum;
    let _ = rustix::process::setrlimit(
        rustix::process::Resource::Nofile,
        rustix::process::Rlimit { current: most, maximum: most },
    );
    let ((site, platforms), again) = (context.load_site()?, context.clone());
    let load = Box::new(move || again.load_site().map_err(|error| format!("{error:#}")));
    let serving = tokio::select! {
        serving = Serving::start(site, platforms, listen, load) => serving?,
        () = &mut stop => return DONE,
    };
    let begun = begun(&serving).await;
    let stop = async {
        if begun.is_ok() {
            stop.await;
        }
    };
    serving.run(stop, async || _ = hangup.recv().await).await;
    begun.and(DONE)
}

pub async fn reload(context: &Context) -> Exit {
    let Reloaded { notes } =
        context.with_client(async |client| Ok(client.post::<Reloaded>(RELOAD, &()).await?)).await?;
    for note in notes {
        note!("{note}");
    }
    say!("Reloaded.").and(DONE)
}
