//! The events of Anthropic's Messages API: numbered blocks, each begun and then added to.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Fold, Object, Stage, append, update};
use crate::wire::count;

#[derive(Default)]
pub(super) struct Message {
    outer: Object,
    usage: Object,
    blocks: BTreeMap<u64, Object>,
    stopped: bool,
}

const INPUT_TEXT: &str = "partial_json";

impl Fold for Message {
    fn add(&mut self, event: &Value) -> String {
        let (index, delta) = (count(&event["index"]), &event["delta"]);
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => {
                update(&mut self.outer, &event["message"], &[]);
                update(&mut self.usage, &event["message"]["usage"], &[]);
            }
            "content_block_start" => update(self.blocks.entry(index).or_default(), &event["content_block"], &[]),
            "content_block_delta" => {
                let block = self.blocks.entry(index).or_default();
                append(block, "signature", &delta["signature"]);
                return ["text", "thinking", INPUT_TEXT].map(|field| append(block, field, &delta[field])).concat();
            }
            // Its counts are totals.
            "message_delta" => {
                update(&mut self.outer, delta, &[]);
                update(&mut self.usage, &event["usage"], &[]);
            }
            "message_stop" => self.stopped = true,
            _ => {}
        }
        String::new()
    }

    fn stage(&self) -> Stage {
        if self.stopped { Stage::Closed } else { Stage::Unfinished }
    }

    fn body(&self) -> Value {
        let mut body = Value::from(self.outer.clone());
        body["content"] = self.blocks.values().cloned().map(with_input).collect();
        body["usage"] = self.usage.clone().into();
        body
    }
}

/// Input that is not JSON stays text, so that the call is seen to be broken and is not run without arguments.
fn with_input(mut block: Object) -> Value {
    if let Some(Value::String(input)) = block.shift_remove(INPUT_TEXT)
        && !input.is_empty()
    {
        block.insert("input".to_owned(), serde_json::from_str(&input).unwrap_or(Value::String(input)));
    }
    block.into()
}
