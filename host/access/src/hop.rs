//! The open connections to jump hosts.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio_util::sync::CancellationToken;

use crate::ssh::Connection;

#[derive(Default)]
pub(crate) struct Jumps(pub Mutex<HashMap<String, Arc<tokio::sync::Mutex<Weak<Hop>>>>>);

pub(crate) struct Hop {
    pub connection: Connection,
    pub traffic: CancellationToken,
    pub _via: Option<Arc<Hop>>,
}
