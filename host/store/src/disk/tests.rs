//! A disk that fails at a chosen write, and that loses in a power cut some of what was not synced.

use std::sync::{Arc, Mutex};

use linesman_core::{EvidenceId, Request};
use redb::{BackendError, Database, StorageBackend};

use crate::keys::Keys;
use crate::{Entry, Header, RecordKind, Store};

#[derive(Debug, Default)]
struct Platter {
    synced: Vec<u8>,
    seen: Vec<u8>,
    unsynced: Vec<(usize, Vec<u8>)>,
    /// It fails from the write or sync at which this reaches zero.
    writes_left: Option<usize>,
}

#[derive(Debug, Clone, Default)]
struct Faulty(Arc<Mutex<Platter>>);

impl Faulty {
    fn change(&self, change: impl FnOnce(&mut Platter)) -> Result<(), BackendError> {
        let mut platter = self.0.lock().unwrap();
        if platter.writes_left == Some(0) {
            return Err(std::io::Error::from(std::io::ErrorKind::StorageFull).into());
        }
        platter.writes_left = platter.writes_left.map(|left| left - 1);
        change(&mut platter);
        Ok(())
    }

    fn fail_after(&self, writes: Option<usize>) {
        self.0.lock().unwrap().writes_left = writes;
    }

    fn after_a_power_cut(&self, random: &mut fastrand::Rng) -> Self {
        let platter = self.0.lock().unwrap();
        let mut bytes = platter.synced.clone();
        bytes.resize(platter.seen.len().max(bytes.len()), 0);
        for (at, data) in platter.unsynced.iter().filter(|_| random.bool()) {
            bytes[*at..at + data.len()].copy_from_slice(data);
        }
        Self(Arc::new(Mutex::new(Platter { synced: bytes.clone(), seen: bytes, ..Platter::default() })))
    }

    fn store(&self, site: &std::path::Path) -> Store {
        let disk = self.clone();
        let keys = Keys::load(site).unwrap();
        if disk.len().unwrap() == 0 {
            crate::opening::begin(&Database::builder().create_with_backend(disk.clone()).unwrap(), &keys).unwrap();
        }
        Store::open_with(site, keys, Box::new(move || Ok(Database::builder().create_with_backend(disk.clone())?)))
            .unwrap()
    }
}

impl StorageBackend for Faulty {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.0.lock().unwrap().seen.len() as u64)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        out.copy_from_slice(&self.0.lock().unwrap().seen[offset as usize..][..out.len()]);
        Ok(())
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.change(|platter| platter.seen.resize(len as usize, 0))
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        self.change(|platter| (platter.synced, platter.unsynced) = (platter.seen.clone(), Vec::new()))
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.change(|platter| {
            platter.seen[offset as usize..][..data.len()].copy_from_slice(data);
            platter.unsynced.push((offset as usize, data.to_vec()));
        })
    }
}

async fn append(store: &Store, text: &str) -> Option<(EvidenceId, String)> {
    let entry = Entry::of_text(
        Header::now(RecordKind::Event, "host", &Request::default()),
        linesman_core::Redacted::composed(text.to_string()),
    );
    store.append_one(entry).await.ok().map(|id| (id, text.to_owned()))
}

#[tokio::test]
async fn every_acknowledged_record_survives_a_failed_write_and_a_power_cut() {
    let (site, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(11));
    Store::create(site.path()).unwrap();
    for failing in 0..60 {
        let disk = Faulty::default();
        let (store, mut acknowledged) = (disk.store(site.path()), Vec::new());
        disk.fail_after(Some(failing));
        while let Some(record) = append(&store, &format!("record {}", acknowledged.len())).await {
            acknowledged.push(record);
        }
        let after_the_cut = disk.after_a_power_cut(&mut random).store(site.path());
        disk.fail_after(None);
        for store in [after_the_cut, store] {
            let further = append(&store, "once there is room").await.expect("the store works again");
            for (id, text) in acknowledged.iter().chain([&further]) {
                assert_eq!(store.get(*id).unwrap().text, *text, "write {failing}");
            }
            store.verify(None, &[]).unwrap();
        }
    }
}
