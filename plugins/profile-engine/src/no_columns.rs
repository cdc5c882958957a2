//! Stands in for `columns` in the engine that is built without TextFSM.

use linesman_plugin::{Parsed, Problem};
use serde_json::Value as Json;

use crate::document::Read;
use crate::parser::Job;

pub enum Columns {}

impl Columns {
    pub fn read(_: &Json) -> Read<Self> {
        Err(Problem::new("this engine has no TextFSM; pack the profile with `linesman plugin pack`"))
    }

    pub fn has(&self, _: &str) -> bool {
        match *self {}
    }

    pub fn parse(&self, _: Job<'_>) -> Parsed {
        match *self {}
    }
}
