//! The inventory and its links, from CSV as people save it.

pub(crate) mod address;
mod devices;
mod implied;
mod intent;
mod links;
mod merge;
mod netbox;
mod table;
mod ways;

pub(crate) use devices::{checked_name, read_devices, split_tags};
pub use intent::{IntendedInterface, read_intent};
pub(crate) use links::read_links;
pub use merge::{Change, Merge};
pub(crate) use netbox::read_listed;
pub(crate) use ways::TELNET_SCHEME;
