//! The link between a site and the hub of its fleet.
