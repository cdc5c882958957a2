//! How values and their keys are written in the store.

use linesman_store::Store;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::AlertError;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    value: T,
}

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>, AlertError> {
    Ok(serde_json::to_vec(&Versioned { format: FORMAT, value })?)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, AlertError> {
    let Versioned { format, value }: Versioned<&serde_json::value::RawValue> = serde_json::from_slice(bytes)?;
    if format > FORMAT {
        return Err(AlertError::NewerFormat);
    }
    Ok(serde_json::from_str(value.get())?)
}

pub(crate) fn load<T: DeserializeOwned>(store: &Store, table: &str, key: &str) -> Result<Option<T>, AlertError> {
    store.value(table, key)?.map(|bytes| decode(&bytes)).transpose()
}

/// A number as a key that sorts.
pub(crate) fn key(number: u64) -> String {
    format!("{number:020}")
}

/// The number that ends a key.
pub(crate) fn number_in(key: &str) -> u64 {
    key.rsplit('/').next().and_then(|digits| digits.parse().ok()).unwrap_or_default()
}

/// Hands `visit` each entry under a prefix, after a key, until it answers false.
pub(crate) fn walk(
    store: &Store,
    (table, prefix): (&str, &str),
    mut after: Option<String>,
    newest_first: bool,
    mut visit: impl FnMut(&str, &[u8]) -> Result<bool, AlertError>,
) -> Result<(), AlertError> {
    loop {
        let page = store.page(table, prefix, after.as_deref(), newest_first, 64)?;
        for (key, value) in &page {
            if !visit(key, value)? {
                return Ok(());
            }
        }
        let Some((last, _)) = page.into_iter().next_back() else { return Ok(()) };
        after = Some(last);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::book::Filed;
    use crate::group::{Group, Stage};
    use crate::{Delivery, Message, State};

    #[test]
    fn the_first_format_opens_and_a_newer_one_is_refused() {
        let alert = br#"{"format":1,"value":{"series":"ab","group":1,"alert":{"id":"alert-1","name":"Down",
            "source":"alertmanager","status":"firing","state":"grouped","priority":"high","device":"r1","case":"case-2",
            "summary":null,"note":null,"labels":{"instance":"r1"},"annotations":{},"starts_at":"2026-01-05T10:00:00Z",
            "received_at":"2026-01-05T10:00:30Z","last_seen_at":"2026-01-05T10:00:30Z","resolved_at":null,"repeats":0,
            "evidence":"ev-3"}}}"#;
        assert_eq!(decode::<Filed>(alert).unwrap().alert.state, State::Grouped);
        let group = br#"{"format":1,"value":{"number":1,"stage":{"reported":"2026-01-05T10:01:00Z"},"case":"case-2",
            "round":1,"told_resolved":0,"is_storm":false,"priority":"high","nodes":["r1"],"alerts":["alert-1"],
            "firing":["alert-1"],"unasked":[],"has_resolved":false,"first_at":"2026-01-05T10:00:30Z",
            "last_at":"2026-01-05T10:00:30Z"}}"#;
        assert!(matches!(decode::<Group>(group).unwrap().stage, Stage::Reported(_)));
        let message = br#"{"format":1,"value":{"id":"msg-1","number":1,"channel":"noc","event":"report","title":"t",
            "lines":["l"],"case":"case-2","devices":["r1"],"priority":"high","checkpoint":"c",
            "created_at":"2026-01-05T10:01:00Z","state":"pending","attempts":0,"error":null,"delivered_at":null}}"#;
        assert_eq!(decode::<Message>(message).unwrap().state, Delivery::Pending);
        assert!(matches!(decode::<Group>(br#"{"format":2,"value":[]}"#), Err(AlertError::NewerFormat)));
    }
}
