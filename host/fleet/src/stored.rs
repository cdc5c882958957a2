//! Values in the store: a format byte, then JSON.

use jiff::Timestamp;
use linesman_store::{Store, StoreError};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::FleetError;

const FORMAT: u8 = 1;

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>, FleetError> {
    let mut bytes = vec![FORMAT];
    serde_json::to_writer(&mut bytes, value)?;
    Ok(bytes)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, FleetError> {
    match bytes.split_first() {
        Some((&found, _)) if found > FORMAT => {
            Err(StoreError::NewerFormat { what: "the fleet's state", found: found.into(), known: FORMAT.into() }.into())
        }
        split => Ok(serde_json::from_slice(split.map_or(bytes, |(_, json)| json))?),
    }
}

pub fn load<T: DeserializeOwned>(store: &Store, table: &str, key: &str) -> Result<Option<T>, FleetError> {
    store.value(table, key)?.map(|bytes| decode(&bytes)).transpose()
}

pub fn decode_all<T: DeserializeOwned>(rows: Vec<(String, Vec<u8>)>) -> Result<Vec<(String, T)>, FleetError> {
    rows.into_iter().map(|(key, bytes)| Ok((key, decode(&bytes)?))).collect()
}

/// A key that sorts as its number does.
pub fn key(number: u64) -> String {
    format!("{number:020}")
}

pub fn micros(time: Timestamp) -> u64 {
    time.as_microsecond().try_into().unwrap_or(0)
}

/// Numbers follow the clock, so that a box restored from a backup does not give out the same ones again.
pub fn number_after(last: u64) -> u64 {
    micros(Timestamp::now()).max(last.saturating_add(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_of_a_newer_format_is_refused() {
        assert_eq!(decode::<u32>(&encode(&7).unwrap()).unwrap(), 7);
        assert!(decode::<u32>(b"\x027").unwrap_err().to_string().contains("use a newer release"));
        assert!(decode::<u32>(b"").is_err());
    }
}
