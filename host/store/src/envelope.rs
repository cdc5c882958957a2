//! The stored form of a value: its format, and then its JSON in the clear, or a key's id, its origins and its JSON sealed.

use std::borrow::Cow;
use std::collections::BTreeSet;

use crate::StoreError;
use crate::error::invalid;
use crate::keyring::{Key, KeyId, Keyring};

const CLEAR: u8 = 0;
const SEALED: u8 = 1;

/// A table's name, and a key in it.
pub(crate) type Place<'a> = (&'a str, &'a str);

pub(crate) struct Envelope<'a> {
    place: Place<'a>,
    pub format: u8,
    pub key: Option<KeyId>,
    origins: &'a [[u8; 8]],
    content: &'a [u8],
}

impl<'a> Envelope<'a> {
    pub fn clear(format: u8, json: &[u8]) -> Vec<u8> {
        [&[format, CLEAR], json].concat()
    }

    pub fn sealed(
        place: Place,
        format: u8,
        (id, key): &(KeyId, Key),
        origins: &BTreeSet<u64>,
        json: &[u8],
    ) -> Result<Vec<u8>, StoreError> {
        let mut bytes = [&[format, SEALED][..], &id.to_bytes(), &(origins.len() as u32).to_be_bytes()].concat();
        bytes.extend(origins.iter().flat_map(|code| code.to_be_bytes()));
        key.seal(&context(place), json, &mut bytes)?;
        Ok(bytes)
    }

    pub fn parse(place: Place<'a>, stored: &'a [u8]) -> Result<Self, StoreError> {
        let parse = || match *stored.split_first_chunk::<2>()?.0 {
            [format, CLEAR] => Some(Self { place, format, key: None, origins: &[], content: &stored[2..] }),
            [format, SEALED] => {
                let (key, rest) = KeyId::split(&stored[2..])?;
                let (count, rest) = rest.split_first_chunk()?;
                let (origins, content) = rest.split_at_checked(8 * u32::from_be_bytes(*count) as usize)?;
                Some(Self { place, format, key: Some(key), origins: origins.as_chunks().0, content })
            }
            _ => None,
        };
        parse().ok_or_else(|| damaged(place))
    }

    /// Their codes.
    pub fn origins(&self) -> BTreeSet<u64> {
        self.origins.iter().map(|code| u64::from_be_bytes(*code)).collect()
    }

    /// The JSON, or none if its key is lost.
    pub fn open(&self, keys: &Keyring) -> Result<Option<Cow<'a, [u8]>>, StoreError> {
        let Some(id) = self.key else { return Ok(Some(self.content.into())) };
        let open = |key: Key| key.open(&context(self.place), self.content).map(Cow::Owned);
        keys.get(id)?.map(|key| open(key).ok_or_else(|| damaged(self.place))).transpose()
    }
}

fn context((table, key): Place) -> Vec<u8> {
    format!("{table}\n{key}").into_bytes()
}

fn damaged((table, key): Place) -> StoreError {
    invalid(format!("{key:?} in {table} is not as it was stored"))
}
