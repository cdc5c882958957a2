//! Owning a site without serving it, for work whose plugins and inventory no other command may share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use linesman_access::Access;
use linesman_core::Redacted;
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

    /// Sets the site's log aside, for one that cannot be opened. Returns the new key, and where the old files are.
    pub fn start_new_log(site: &Path) -> Result<(PublicKey, PathBuf), AttachError> {
        let in_folder = |cause| AttachError::Folder { dir: site.to_owned(), cause };
        let lock = Rendezvous::of(site).map_err(in_folder)?;
        let refused = |why: &str| Err(StoreError::Refused(why.into()).into());
        if !lock.try_own().map_err(in_folder)? {
            return refused("the site is in use; stop the service first");
        }
        match Store::open(site).and_then(|store| store.verify(None, &[])) {
            Ok(_) => refused("this site's log is sound, so it stays; `linesman init DIR` makes another site"),
            Err(StoreError::Unusable(_) | StoreError::Invalid(_) | StoreError::Database(_) | StoreError::BadKey(_)) => {
                Ok(Store::start_anew(site)?)
            }
            Err(error) => Err(error.into()),
        }
    }

    pub fn access(&self) -> &Access {
        &self.owner.access
    }

    /// Gives the site a new signing key, and returns its public half.
    pub async fn rotate_key(self) -> Result<PublicKey, StoreError> {
        let Self { owner, _lock } = self;
        let (dir, old) = (owner.site.dir.clone(), owner.store.public_key().clone());
        let header = Header::now(RecordKind::Event, "host", &crate::Caller::this_user().request("rotate the key"));
        owner.store.append_one(Entry::of_text(header, Redacted::composed(format!("Retiring the key {old}\n")))).await?;
        owner.close().await;
        Store::rotate_key(&dir)
    }

    pub async fn release(self) {
        self.owner.close().await;
    }
}
