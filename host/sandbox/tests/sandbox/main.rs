//! The sandbox against a real component that misbehaves on request: plugins/hostile.

#![cfg(test)]

mod cache;
mod limits;

use std::path::Path;

use linesman_core::{Operation, Row};
use linesman_sandbox::{Context, Fault, Limits, Plugin, Sandbox};

const HOSTILE: &[u8] = include_bytes!("../../../../plugins/dist/hostile.wasm");

async fn hostile(order: &str, limits: Limits) -> Plugin {
    let sandbox = Sandbox::new(vec![Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiled")], limits).unwrap();
    sandbox.load(HOSTILE.into(), order.as_bytes().into()).await.unwrap()
}

async fn parse(plugin: &Plugin) -> Result<Row, Fault> {
    let parsed = plugin.parse(Some(&Operation::new("clock")), "show clock", "été", Context::default()).await?;
    Ok(parsed.unwrap().rows.remove(0))
}
