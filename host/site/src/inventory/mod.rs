//! The inventory and its links, from CSV as people save it.

pub(crate) mod address;
mod devices;
mod links;
pub(crate) mod table;

pub(crate) use devices::read_devices;
pub(crate) use links::read_links;
