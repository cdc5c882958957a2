//! JSON documents that outlive a release.

use serde::Deserialize;
use serde::de::DeserializeOwned;

/// Looks at `format` first, so that a newer document is called newer and not malformed.
pub(crate) fn parse<T: DeserializeOwned>(json: &[u8], newest: u32) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let damaged = |error: serde_json::Error| format!("it is damaged: {error}");
    let Versioned { format } = serde_json::from_slice(json).map_err(damaged)?;
    if format > newest {
        return Err(too_new(format.into(), newest));
    }
    serde_json::from_slice(json).map_err(damaged)
}

pub(crate) fn too_new(format: u64, newest: u32) -> String {
    format!("it has format {format}, and this Linesman reads up to {newest}; upgrade Linesman")
}
