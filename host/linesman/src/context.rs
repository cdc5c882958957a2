//! What every command starts from: the site that was named, and the way to its owner.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use linesman_core::Device;
use linesman_core::text::counted;
use linesman_platforms::Platforms;
use linesman_server::{Attachment, Client};
use linesman_site::captures::{self, Capture};
use linesman_site::{Config, SITE_FILE, Site};
use tokio::signal::unix::{SignalKind, signal};

use crate::exit::usage;
use crate::output::{DOUBTFUL, paint};

const TOKEN: &str = "LINESMAN_TOKEN";

#[derive(Clone)]
pub struct Context {
    named_site: Option<PathBuf>,
    /// Of a service, which then stands in for the site's folder.
    url: Option<String>,
    ca_file: Option<PathBuf>,
}

impl Context {
    pub fn new(named_site: Option<PathBuf>) -> Self {
        Self { named_site: named_site.filter(|dir| !dir.as_os_str().is_empty()), url: None, ca_file: None }
    }

    pub fn or_remote(self, url: Option<String>, ca_file: Option<PathBuf>) -> Self {
        Self { url: url.filter(|url| !url.trim().is_empty()), ca_file, ..self }
    }

    pub fn is_remote(&self) -> bool {
        self.url.is_some()
    }

    pub fn require_local(&self) -> Result<()> {
        match self.is_remote() {
            true => Err(usage("this works on the site's own files; run it on the box, without --url or LINESMAN_URL")),
            false => Ok(()),
        }
    }

    /// For what a Unix user may not do, such as approving.
    pub fn token_holder(&self, client: &Client) -> Result<Client> {
        let token = std::env::var(TOKEN).ok().filter(|token| !token.trim().is_empty());
        let absent = || format!("this needs a token in {TOKEN}; `linesman token create NAME --role ROLE` makes one");
        Ok(client.with_token(&token.ok_or_else(|| usage(absent()))?)?)
    }

    /// Where the site is, or is to be.
    pub fn site_dir(&self) -> &Path {
        self.named_site.as_deref().unwrap_or(Path::new("."))
    }

    /// The folder of a site that exists, whatever mistakes its files hold.
    pub fn local_site_dir(&self) -> Result<&Path> {
        self.require_local()?;
        if self.optional_site_dir().is_none() {
            // For its error, which says how to make a site.
            Config::load(self.site_dir())?;
        }
        Ok(self.site_dir())
    }

    /// For commands that also work without a site.
    pub fn optional_site_dir(&self) -> Option<&Path> {
        Some(self.site_dir()).filter(|dir| dir.join(SITE_FILE).exists())
    }

    /// The shipped platforms, and the site's if there is one.
    pub fn platforms(&self) -> Result<Arc<Platforms>> {
        Ok(Arc::new(Platforms::open(self.optional_site_dir(), None)?))
    }

    pub fn load_site(&self) -> Result<(Site, Arc<Platforms>)> {
        self.require_local()?;
        let platforms = self.platforms()?;
        let site = Site::load(self.site_dir(), &*platforms.catalog())?;
        crate::commands::policy::validate(&site.dir, &site.config.policy)?;
        site.warnings.iter().for_each(|warning| note!("{} {warning}", paint(DOUBTFUL, "warning:")));
        Ok((site, platforms))
    }

    /// For a command whose answer has no report to say so.
    pub fn note_captures(&self) -> Result<()> {
        let Some(dir) = self.optional_site_dir().filter(|dir| !self.is_remote() && captures::has_any(dir)) else {
            return Ok(());
        };
        let site = Site::load(dir, &*self.platforms()?.catalog())?;
        let names = Vec::from_iter(site.inventory.devices().iter().filter_map(Device::capture));
        let replies = names.iter().filter_map(|name| Capture::read(dir, name).ok()).flat_map(|it| it.replies);
        if let Some(oldest) = replies.min_by_key(|reply| reply.captured_at) {
            let (count, age) = (counted(names.len(), "capture"), oldest.age());
            note!(
                "{} This site has {count}, the oldest {age}. Such a device may be otherwise now.",
                paint(DOUBTFUL, "Note:")
            );
        }
        Ok(())
    }

    /// Does `work` as a client of the site's owner, which is this process if there is no other.
    pub async fn with_client<T>(&self, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        let Some(url) = &self.url else {
            return self.attached(async |attachment| work(attachment.client()).await).await;
        };
        let url = url.trim().parse::<url::Url>().ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or_else(|| usage("--url must be such as https://noc.example.net:8470"))?;
        work(&self.token_holder(&Client::at(&url, self.ca_file.as_deref())?)?).await
    }

    /// For work on devices, which may be long.
    pub async fn with_progress<T>(&self, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        self.with_client(async |client| crate::progress::showing(client, || None, work(client)).await).await
    }

    pub async fn attached<T>(&self, work: impl AsyncFnOnce(&Attachment) -> Result<T>) -> Result<T> {
        let (site, platforms) = self.load_site()?;
        attached_to(site, platforms, work).await
    }
}

/// Ctrl-C cancels `work`, and the owner still closes its connections and records what was cut short.
pub async fn attached_to<T>(
    site: Site,
    platforms: Arc<Platforms>,
    work: impl AsyncFnOnce(&Attachment) -> Result<T>,
) -> Result<T> {
    let attachment = linesman_server::attach(site, platforms).await?;
    let result = tokio::select! {
        result = work(&attachment) => result,
        error = attachment.owner_falls_silent() => Err(error.into()),
        () = interrupted() => Err(anyhow!("interrupted")),
    };
    attachment.leave(interrupted()).await;
    result
}

/// Resolves at the next SIGINT or SIGTERM.
pub async fn interrupted() {
    match (signal(SignalKind::interrupt()), signal(SignalKind::terminate())) {
        (Ok(mut interrupt), Ok(mut terminate)) => tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        },
        _ => std::future::pending().await,
    }
}
