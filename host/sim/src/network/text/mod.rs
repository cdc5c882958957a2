//! The configuration text of IOS, NX-OS and EOS, and the tables that they share.

mod config;
mod switching;

pub use config::running_config;
pub use switching::{optics_table, switching_reply, switchport_head};

pub fn each<T>(items: impl IntoIterator<Item = T>, write: impl FnMut(T) -> String) -> String {
    items.into_iter().map(write).collect()
}

/// VLANs with commas between them.
pub fn list(vlans: &[u16], none: &str) -> String {
    if vlans.is_empty() { none.into() } else { vlans.iter().map(u16::to_string).collect::<Vec<_>>().join(",") }
}

pub fn pretty(json: &serde_json::Value) -> String {
    format!("{json:#}")
}
