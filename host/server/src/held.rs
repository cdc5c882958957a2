//! Owning a site without serving it, for work whose plugins and inventory no other command may share.

use std::sync::Arc;

use linesman_access::Access;
use linesman_platforms::Platforms;
use linesman_site::Site;
use linesman_store::{Entry, Header, PublicKey, RecordKind, Store, StoreError};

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

    /// Gives the site a new signing key, and returns its public half.
    pub async fn rotate_key(self) -> Result<PublicKey, StoreError> {
        let Self { owner, _lock } = self;
        let (dir, old) = (owner.site.dir.clone(), owner.store.public_key().clone());
        let header = Header::now(RecordKind::Event, "host", &crate::Caller::this_user().request("rotate the key"));
        owner.store.append_one(Entry::of_text(header, format!("Retiring the key {old}\n"))).await?;
        owner.close().await;
        Store::rotate_key(&dir)
    }

    pub async fn release(self) {
        self.owner.close().await;
    }
}
