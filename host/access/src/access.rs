//! A site's one way to its devices, shared by every command and case.

use std::sync::Arc;

use linesman_core::Network;
use linesman_platforms::Platforms;
use linesman_site::Site;
use linesman_store::Store;

use crate::Reader;
use crate::credentials::Credentials;
use crate::limits::LimitUse;
use crate::shared::Shared;

#[derive(Clone)]
pub struct Access(pub(crate) Arc<Shared>);

impl Access {
    /// Must be called within a tokio runtime, and ended with [`Self::close`].
    pub fn new(site: Arc<Site>, store: Store, platforms: Arc<Platforms>) -> Self {
        Self(Shared::start(site, store, platforms))
    }

    /// For one case or command. It keeps the plugins as they are now, and has its own place in each queue.
    pub fn reader(&self) -> Reader {
        Reader::new(self.0.clone())
    }

    pub fn network(&self) -> Arc<dyn Network> {
        Arc::new(self.reader())
    }

    pub fn credentials(&self) -> &Credentials {
        &self.0.credentials
    }

    pub fn limits_in_use(&self) -> Vec<LimitUse> {
        self.0.limits.in_use()
    }

    /// In place of [`Self::close`], for one that was never used.
    pub fn abandon(&self) {
        self.0.closing.cancel();
    }

    /// Closes every connection, and returns once what was cut short is recorded.
    pub async fn close(&self) {
        self.0.closing.cancel();
        self.0.tasks.close();
        self.0.tasks.wait().await;
        self.0.limits.hand_over();
    }
}
