//! Simulated network devices, served over real SSH on loopback with throwaway keys.
//!
//! A [`Device`] is a prompt, a [`Cli`] that answers command lines, and any misbehaviour that a test wants. Its [`Log`]
//! holds all that it received.
//!
//! Internal to Linesman, with no stable API.

mod answer;
mod device;
mod log;
pub mod network;
pub mod replay;
mod server;
mod shell;
mod wire;

pub use answer::{Answer, Answers, Cli, Step};
pub use device::{Account, Algorithms, Device, Echo, Enable, Method, PASSWORD, Pager, Split, USERNAME};
pub use log::{Event, EventKind, Log};
pub use server::{Fleet, Running};
