//! The vocabulary that every other crate shares. Nothing here does I/O.
//!
//! Internal to Linesman, with no stable API. The JSON form of these types is public, though: it only ever grows.

pub mod ability;
pub mod assertion;
pub mod capture;
pub mod change;
pub mod check;
pub mod clock;
pub mod description;
pub mod device;
pub mod digest;
pub mod dns_name;
pub mod fault;
pub mod finding;
pub mod flow_fields;
pub mod id;
pub mod interface;
pub mod listing;
pub mod location;
pub mod network;
pub mod operation;
pub mod outcome;
pub mod policy;
pub mod probing;
mod redacted;
pub mod report;
pub mod role;
pub mod row_names;
pub mod source;
pub mod symptom;
pub mod table;
pub mod text;
pub mod token;
mod understood;
pub mod way;
pub mod window;
mod words;

pub use check::{Check, CitedRow, Collection, Coverage, PASSED_OVER, REUSED, StateKind};
pub use description::Description;
pub use device::{CAPTURE_SCHEME, Device, Inventory, Link, LinkEnd, logins};
pub use digest::Digest;
pub use fault::FaultKind;
pub use finding::{Claim, Quote};
pub use flow_fields::FlowFields;
pub use id::{AlertId, CaseId, ChangeId, EvidenceId};
pub use network::{Halt, Network, PlatformFacts, Request, Reuse};
pub use operation::{Operation, Row, Value};
pub use outcome::Outcome;
pub use policy::Policy;
pub use probing::Probing;
pub use redacted::{MARKER, Redact, Redacted};
pub use report::{Confidence, Report, Verdict};
pub use source::{Query, Route, Sources, Topic};
pub use way::{Detour, Way};
pub use window::{Window, WindowOrigin};
pub use words::Words;
