//! The gate, limits, terminal and SSH. Internal to Linesman, with no stable API.

pub mod gate;
pub mod ssh;
pub mod terminal;
