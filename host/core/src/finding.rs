//! What a planner claims the evidence shows, in the form that the verifier checks.

use serde::{Deserialize, Serialize};

use crate::EvidenceId;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Claim {
    /// The record holds the quote, and subject and value stand in one block there.
    Quoted(Quote),
    /// The quote is the text that one row was parsed from. Only the host makes this claim, from the row's span.
    Row(Quote),
    /// The subject is in none of these records, each of which is a whole, successful reply.
    Absent { evidence: Vec<EvidenceId>, subject: String },
    /// The same counter, read twice. The host computes the difference.
    Delta { before: Quote, after: Quote },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quote {
    pub evidence: EvidenceId,
    /// Literal text of the record.
    pub quote: String,
    /// What the claim is about, as the device wrote it: an interface, a peer, a prefix.
    pub subject: String,
    /// What is claimed of the subject, as the device wrote it.
    pub value: String,
}
