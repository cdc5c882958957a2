//! Alerts in, and messages out. Internal to Linesman, with no stable API.
//!
//! Everything lives in the store and nothing in memory, so a restart or a reload goes on where things stood.

mod alert;
mod alerts;
mod atlas;
mod book;
mod error;
mod group;
pub mod incoming;
mod intake;
mod matches;
mod naming;
mod notices;
mod outbox;
mod question;
mod queue;
mod symptom;

pub use alert::{Alert, Source, State, Status};
pub use alerts::{AlertFilter, Alerts, Backlog, Setup};
pub use error::AlertError;
pub use intake::{Receipt, Sender};
pub use matches::Matches;
pub use outbox::{Delivery, Message, Notice, Outbox};
pub use queue::REQUESTER;
