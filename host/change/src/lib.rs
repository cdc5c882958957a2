//! Proposals, approvals and the execution of changes.
