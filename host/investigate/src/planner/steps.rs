//! Schema-constrained steps, for a model without dependable tool calls: each reply is one call, written as JSON.

use linesman_model::{ChatReply, ToolCall, ToolSpec};
use serde_json::{Value, json};

pub(super) fn schema(tools: &[ToolSpec]) -> Value {
    let closed = |properties: Value, required: &[&str]| json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    let choice = |tool: &ToolSpec| {
        let name = json!({"type": "string", "enum": [tool.name]});
        closed(json!({"tool": name, "arguments": tool.parameters}), &["tool", "arguments"])
    };
    closed(json!({"call": {"anyOf": tools.iter().map(choice).collect::<Vec<_>>()}}), &["call"])
}

/// The call in a reply, or what to tell the model.
pub(super) fn read(reply: &ChatReply) -> Result<ToolCall, String> {
    let step = reply.json()?;
    let call = step.get("call").unwrap_or(&step);
    let name = call["tool"].as_str().ok_or(r#"the reply must be {"call": {"tool": NAME, "arguments": {...}}}"#)?;
    let arguments = call.get("arguments").map(Value::to_string).unwrap_or_default();
    Ok(ToolCall { id: String::new(), name: name.to_owned(), arguments })
}
