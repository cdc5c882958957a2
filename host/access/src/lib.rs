//! The way to devices: the gate, the limits, the terminal, SSH and Telnet, and the record of all that passes.
//!
//! Internal to Linesman, with no stable API.

mod access;
mod beside;
mod breaker;
mod captured;
mod carrier;
mod checkup;
mod collect;
mod contexts;
mod credentials;
mod detours;
mod dial;
mod exchange;
mod failure;
pub mod gate;
mod jumps;
mod limits;
mod opening;
mod own_secrets;
mod pins;
mod pool;
mod reader;
mod replies;
mod session;
pub mod ssh;
mod steps;
mod stop;
pub mod telnet;
pub mod terminal;
mod through;
mod transcribe;
mod transport;
mod trust;
mod widening;
mod withheld;
mod writer;

pub use access::Access;
pub use breaker::{CredentialState, Standing};
pub use checkup::{Checkup, Step, StepStatus};
pub use credentials::{CredentialStatus, Credentials};
pub use limits::{LimitUse, Load};
pub use reader::{FILTERED, Reader};
pub use session::Session;
pub use stop::StopSwitch;
pub use transcribe::{TranscribedReply, Transcript};
pub use trust::{Host, KeyStatus, SeenKey, Sighting};
pub use withheld::Settled;
pub use writer::{Ending, TimerState, Written};
