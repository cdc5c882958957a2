//! Everything that the process holding a site's lock owns.

use std::sync::Arc;

use linesman_access::Access;
use linesman_investigate::{CaseError, Cases, Setup};
use linesman_model::Models;
use linesman_platforms::Platforms;
use linesman_site::Site;
use linesman_store::Store;

use crate::AttachError;
use crate::presence::Presence;
use crate::typed::TypedRedactor;

pub struct Owner {
    pub site: Arc<Site>,
    pub store: Store,
    pub platforms: Arc<Platforms>,
    pub access: Access,
    pub cases: Cases,
    pub(crate) presence: Presence,
}

impl Owner {
    pub(crate) fn open(site: Site, platforms: Arc<Platforms>) -> Result<Self, AttachError> {
        let site = Arc::new(site);
        let store = Store::open(&site.dir)?;
        let access = Access::new(site.clone(), store.clone(), platforms.clone());
        let redactor = TypedRedactor::new(&site.config.policy.secrets)
            .map_err(|error| AttachError::Configuration(error.to_string()))?;
        let (for_network, for_secrets) = (access.clone(), access.clone());
        let cases = Cases::new(Setup {
            config: &site.config,
            store: store.clone(),
            models: Models::new(&site.config),
            network: Box::new(move || for_network.network()),
            redact: Box::new(move |text| redactor.redact(&for_secrets.credentials().hide(text.to_owned()))),
        })
        .map_err(|error| match error {
            CaseError::Invalid(mistake) => AttachError::Configuration(mistake),
            error => error.into(),
        })?;
        Ok(Self { site, store, platforms, access, cases, presence: Presence::new() })
    }

    /// Closes every connection, and records what was cut short.
    pub(crate) async fn close(&self) {
        self.access.close().await;
        self.store.close();
    }
}
