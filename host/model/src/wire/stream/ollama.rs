//! Ollama's lines: each is a body with a piece of the message, and the last has the counts.

use serde_json::Value;

use super::{Fold, Object, Stage, append, update};
use crate::wire::items;

#[derive(Default)]
pub(super) struct Chat {
    outer: Object,
    message: Object,
    calls: Vec<Value>,
}

impl Fold for Chat {
    fn add(&mut self, event: &Value) -> String {
        let message = &event["message"];
        update(&mut self.outer, event, &["message"]);
        update(&mut self.message, message, &["thinking", "content", "tool_calls"]);
        let calls = items(&message["tool_calls"]);
        self.calls.extend_from_slice(calls);
        let text = ["thinking", "content"].map(|field| append(&mut self.message, field, &message[field])).concat();
        calls.iter().fold(text, |written, call| written + &call["function"].to_string())
    }

    fn stage(&self) -> Stage {
        if self.outer.get("done") == Some(&Value::Bool(true)) { Stage::Closed } else { Stage::Unfinished }
    }

    fn body(&self) -> Value {
        let mut body = Value::from(self.outer.clone());
        body["message"] = self.message.clone().into();
        if !self.calls.is_empty() {
            body["message"]["tool_calls"] = self.calls.clone().into();
        }
        body
    }
}
