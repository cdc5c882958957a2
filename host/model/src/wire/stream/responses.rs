//! The events of OpenAI's Responses API, whose last holds the whole response.

use serde_json::{Value, json};

use super::{Fold, Object, Stage};
use crate::wire::{items, text};

#[derive(Default)]
pub(super) struct Response {
    last: Option<Object>,
    /// For gateways that do not repeat the output at the end.
    finished_items: Vec<Value>,
}

impl Fold for Response {
    fn add(&mut self, event: &Value) -> String {
        match event["type"].as_str().unwrap_or_default() {
            "response.completed" | "response.incomplete" | "response.failed" => {
                self.last = event["response"].as_object().cloned();
                if !items(&event["response"]["output"]).is_empty() {
                    self.finished_items.clear();
                }
            }
            "response.output_item.done" => self.finished_items.push(event["item"].clone()),
            "error" => {
                let error = json!({"code": event["code"], "message": event["message"]});
                self.last = Some(Object::from_iter([("error".to_owned(), error)]));
            }
            kind if kind.ends_with(".delta") => return text(&event["delta"]),
            _ => {}
        }
        String::new()
    }

    fn stage(&self) -> Stage {
        if self.last.is_some() { Stage::Closed } else { Stage::Unfinished }
    }

    fn body(&self) -> Value {
        let mut body = Value::from(self.last.clone().unwrap_or_default());
        if !self.finished_items.is_empty() {
            body["output"] = self.finished_items.clone().into();
        }
        body
    }
}
