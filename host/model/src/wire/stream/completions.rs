//! The chunks of chat completions: each has a delta of the message, and the last has the counts.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Fold, Object, Stage, append, is_blank, update};
use crate::wire::completions::content_text;
use crate::wire::{items, text};

#[derive(Default)]
pub(super) struct Completion {
    outer: Object,
    message: Object,
    calls: Vec<Call>,
    /// Where in `calls` the latest call of each index is.
    places: HashMap<Option<u64>, usize>,
    reasoning_details: Vec<Object>,
    finish_reason: Option<String>,
}

#[derive(Default)]
struct Call {
    outer: Object,
    function: Object,
}

impl Fold for Completion {
    fn add(&mut self, event: &Value) -> String {
        let choice = &event["choices"][0];
        let delta = &choice["delta"];
        update(&mut self.outer, event, &["choices"]);
        if !is_blank(&choice["finish_reason"]) {
            self.finish_reason = Some(text(&choice["finish_reason"]));
        }
        items(&delta["reasoning_details"]).iter().for_each(|detail| self.add_detail(detail));
        let mut appended = |field| append(&mut self.message, field, &delta[field]);
        // Some servers send the same reasoning under both names.
        let reasoning = appended("reasoning_content").max(appended("reasoning"));
        let mut written = [reasoning, appended("refusal")].concat();
        written += append(&mut self.message, "content", &content_text(&delta["content"]).into());
        items(&delta["tool_calls"]).iter().fold(written, |written, call| written + &self.add_call(call))
    }

    fn stage(&self) -> Stage {
        if self.finish_reason.is_some() { Stage::Finished } else { Stage::Unfinished }
    }

    fn body(&self) -> Value {
        let mut message = Value::from(self.message.clone());
        if !self.calls.is_empty() {
            message["tool_calls"] = self.calls.iter().map(Call::whole).collect();
        }
        if !self.reasoning_details.is_empty() {
            message["reasoning_details"] = self.reasoning_details.clone().into();
        }
        let mut body = Value::from(self.outer.clone());
        body["choices"] = json!([{"index": 0, "message": message, "finish_reason": self.finish_reason}]);
        body
    }
}

impl Completion {
    fn add_call(&mut self, piece: &Value) -> String {
        let index = piece["index"].as_u64();
        let open = self.places.get(&index).copied().filter(|&place| self.calls[place].goes_on_in(piece));
        let place = open.unwrap_or_else(|| {
            self.calls.push(Call::default());
            self.calls.len() - 1
        });
        self.places.insert(index, place);
        let (call, function) = (&mut self.calls[place], &piece["function"]);
        update(&mut call.outer, piece, &["index", "function"]);
        let arguments = &function["arguments"];
        update(&mut call.function, function, if arguments.is_string() { &["arguments"] } else { &[] });
        text(&function["name"]) + append(&mut call.function, "arguments", arguments)
    }

    /// A signature covers a whole block of reasoning, so its pieces must be joined again. Encrypted ones come whole.
    fn add_detail(&mut self, piece: &Value) {
        let same_block = |last: &&mut Object| {
            ["type", "index"].iter().all(|&field| last.get(field) == piece.get(field))
                && last.get("signature").is_none_or(is_blank)
                && piece["data"].is_null()
        };
        match self.reasoning_details.last_mut().filter(same_block) {
            Some(last) => {
                update(last, piece, &["text", "summary"]);
                append(last, "text", &piece["text"]);
                append(last, "summary", &piece["summary"]);
            }
            None => self.reasoning_details.extend(piece.as_object().cloned()),
        }
    }
}

impl Call {
    /// Some gateways give every call the same index, or none, so a new id or name also begins a call.
    fn goes_on_in(&self, piece: &Value) -> bool {
        match self.outer.get("id").filter(|id| !is_blank(id)) {
            Some(id) if !is_blank(&piece["id"]) => *id == piece["id"],
            _ => !piece["index"].is_null() || is_blank(&piece["function"]["name"]),
        }
    }

    fn whole(&self) -> Value {
        let mut call = Value::from(self.outer.clone());
        call["function"] = self.function.clone().into();
        call
    }
}
