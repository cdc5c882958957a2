//! The keys that text is sealed with: one for each record and each stored value, in files outside the database.
//!
//! The database never overwrites in place, so only destroying a key makes an erasure final. Keys are drawn a file at a
//! time, which spares each commit a second sync.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use jiff::Timestamp;
use linesman_core::Digest;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};

use crate::StoreError;
use crate::keys::{random, write_secret};

const KEY_BYTES: usize = 32;
const KEYS_IN_A_FILE: u16 = 2048;
const DESTROYED: [u8; KEY_BYTES] = [0; KEY_BYTES];
const DAY_SECONDS: i64 = 86_400;

/// Where a key is kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct KeyId {
    day: u32,
    /// Random, so that a new file never takes the name of one that was lost.
    file: [u8; 4],
    slot: u16,
    /// Of the key's digest. It tells a key that is gone from text that was altered.
    check: [u8; 4],
}

impl KeyId {
    pub const BYTES: usize = 14;

    pub fn to_bytes(self) -> Vec<u8> {
        [&self.day.to_be_bytes()[..], &self.file, &self.slot.to_be_bytes(), &self.check].concat()
    }

    /// The id that these bytes start with, and the rest.
    pub fn split(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (day, rest) = bytes.split_first_chunk()?;
        let (file, rest) = rest.split_first_chunk()?;
        let (slot, rest) = rest.split_first_chunk()?;
        let (check, rest) = rest.split_first_chunk()?;
        Some((
            Self { day: u32::from_be_bytes(*day), file: *file, slot: u16::from_be_bytes(*slot), check: *check },
            rest,
        ))
    }

    fn offset(self) -> u64 {
        u64::from(self.slot) * KEY_BYTES as u64
    }
}

pub(crate) struct Key(LessSafeKey);

impl Key {
    pub fn new(bytes: &[u8]) -> Option<Self> {
        UnboundKey::new(&CHACHA20_POLY1305, bytes).ok().map(|key| Self(LessSafeKey::new(key)))
    }

    /// Adds a nonce, the sealed text and its tag to `out`.
    pub fn seal(&self, context: &[u8], plain: &[u8], out: &mut Vec<u8>) -> Result<(), StoreError> {
        let nonce = random::<NONCE_LEN>()?;
        out.reserve(Self::sealed_len(plain));
        out.extend_from_slice(&nonce);
        let start = out.len();
        out.extend_from_slice(plain);
        let tag = (self.0)
            .seal_in_place_separate_tag(Nonce::assume_unique_for_key(nonce), Aad::from(context), &mut out[start..])
            .map_err(|_| StoreError::Database("a text is too large to encrypt".to_owned()))?;
        out.extend_from_slice(tag.as_ref());
        Ok(())
    }

    pub fn sealed_len(plain: &[u8]) -> usize {
        NONCE_LEN + plain.len() + CHACHA20_POLY1305.tag_len()
    }

    pub fn open(&self, context: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, sealed) = sealed.split_first_chunk()?;
        let mut bytes = sealed.to_vec();
        let length =
            self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(context), &mut bytes).ok()?.len();
        bytes.truncate(length);
        Some(bytes)
    }
}

pub(crate) struct Keyring {
    pub folder: PathBuf,
}

impl Keyring {
    /// None if it was destroyed or lost.
    pub fn get(&self, id: KeyId) -> Result<Option<Key>, StoreError> {
        Ok(self.read(id)?.filter(|bytes| check_of(bytes) == id.check).and_then(|bytes| Key::new(&bytes)))
    }

    /// The unused key that follows `last`. Each day starts a file, so a copy of the folder holds few keys of the future.
    pub fn next(&self, last: Option<KeyId>) -> Result<(KeyId, Key), StoreError> {
        let day = u32::try_from(Timestamp::now().as_second() / DAY_SECONDS).unwrap_or(0);
        let following = last.filter(|last| last.day == day && last.slot < KEYS_IN_A_FILE - 1);
        if let Some(id) = following.map(|last| KeyId { slot: last.slot + 1, ..last })
            && let Some(taken) = self.take(id)?
        {
            return Ok(taken);
        }
        let id = KeyId { day, file: random()?, slot: 0, check: [0; 4] };
        write_secret(&self.path(id), &random::<{ KEY_BYTES * KEYS_IN_A_FILE as usize }>()?)?;
        self.take(id)?.ok_or_else(|| StoreError::BadKey(format!("{} vanished as it was made", self.path(id).display())))
    }

    /// Returns once they are gone from the disk.
    pub fn destroy(&self, ids: &mut [KeyId]) -> Result<(), StoreError> {
        ids.sort_unstable();
        for of_file in ids.chunk_by(|a, b| (a.day, a.file) == (b.day, b.file)) {
            let path = self.path(of_file[0]);
            let overwrite = || {
                let file = File::options().write(true).open(&path)?;
                of_file.iter().try_for_each(|id| file.write_all_at(&DESTROYED, id.offset()))?;
                file.sync_data()
            };
            match overwrite() {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                done => done.map_err(StoreError::at(&path))?,
            }
        }
        Ok(())
    }

    fn take(&self, id: KeyId) -> Result<Option<(KeyId, Key)>, StoreError> {
        let bytes = self.read(id)?.filter(|bytes| *bytes != DESTROYED);
        Ok(bytes.and_then(|bytes| Some((KeyId { check: check_of(&bytes), ..id }, Key::new(&bytes)?))))
    }

    fn read(&self, id: KeyId) -> Result<Option<[u8; KEY_BYTES]>, StoreError> {
        let (path, mut bytes) = (self.path(id), DESTROYED);
        match File::open(&path).and_then(|file| file.read_exact_at(&mut bytes, id.offset())) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof) => Ok(None),
            read => read.map(|()| Some(bytes)).map_err(StoreError::at(&path)),
        }
    }

    fn path(&self, id: KeyId) -> PathBuf {
        let day = Timestamp::from_second(i64::from(id.day) * DAY_SECONDS).unwrap_or_default();
        self.folder.join(format!("{}-{}.keys", day.strftime("%Y-%m-%d"), hex::encode(id.file)))
    }
}

fn check_of(key: &[u8; KEY_BYTES]) -> [u8; 4] {
    let digest = Digest::of_parts(&[b"linesman key check\n", key]);
    std::array::from_fn(|at| digest.0[at])
}
