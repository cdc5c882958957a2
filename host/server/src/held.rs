//! Owning a site without serving it, for work whose plugins and inventory no other command may share.

use std::sync::Arc;

use linesman_access::Access;
use linesman_platforms::Platforms;
use linesman_site::Site;

use crate::socket::Rendezvous;
use crate::{AttachError, Owner};

/// Other commands wait until it is released.
pub struct Held {
    owner: Owner,
    _lock: Rendezvous,
}

impl Held {
    /// `None` if another process has the site.
    pub fn take(site: Site, platforms: Arc<Platforms>) -> Result<Option<Self>, AttachError> {
        let in_folder = |cause| AttachError::Folder { dir: site.dir.clone(), cause };
        let lock = Rendezvous::of(&site.dir).map_err(in_folder)?;
        if !lock.try_own().map_err(in_folder)? {
            return Ok(None);
        }
        Ok(Some(Self { owner: Owner::open(site, platforms)?, _lock: lock }))
    }

    pub fn access(&self) -> &Access {
        &self.owner.access
    }

    pub async fn release(self) {
        self.owner.close().await;
    }
}
