//! Fits a JSON Schema to what each service takes.

use serde_json::{Map, Value, json};

/// A recursive schema is cut off at this many references deep, where it allows anything.
const MAX_REFERENCES: usize = 8;

/// The schema with each `$ref` replaced by its target, as Ollama drops references and OpenAI refuses their siblings.
pub(crate) fn inlined(schema: &Value) -> Value {
    let mut copy = schema.clone();
    inline(&mut copy, schema, &mut Vec::new());
    copy
}

fn inline(node: &mut Value, root: &Value, open: &mut Vec<String>) {
    let Some(members) = node.as_object_mut() else { return };
    members.retain(|key, _| !["$schema", "$defs", "definitions", "title"].contains(&key.as_str()));
    let reference = members.shift_remove("$ref");
    children(members).for_each(|child| inline(child, root, open));
    let Some(Value::String(reference)) = reference else { return };
    let target = reference.strip_prefix('#').and_then(|pointer| root.pointer(pointer));
    if let Some(mut target) = target.filter(|_| !open.contains(&reference) && open.len() < MAX_REFERENCES).cloned() {
        open.push(reference);
        inline(&mut target, root, open);
        open.pop();
        for (key, value) in target.as_object().into_iter().flatten() {
            members.entry(key).or_insert_with(|| value.clone());
        }
    }
}

fn children(members: &mut Map<String, Value>) -> impl Iterator<Item = &mut Value> {
    members.iter_mut().flat_map(|(key, value)| match (key.as_str(), value) {
        ("properties", Value::Object(properties)) => properties.values_mut().collect(),
        ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(choices)) => choices.iter_mut().collect(),
        ("items" | "additionalProperties", child @ Value::Object(_)) => vec![child],
        _ => Vec::new(),
    })
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Optionals {
    Stay,
    /// OpenAI requires every property, so an optional one may be null instead.
    BecomeNullable,
}

/// An inlined schema in the subset that hosted services enforce, or nothing if that would change its meaning by
/// more than its bounds: an open map, or a value of any type, has no strict form.
pub(crate) fn strict(schema: &Value, optionals: Optionals) -> Option<Value> {
    let mut copy = schema.clone();
    (schema["type"] == "object" && schema.get("anyOf").or(schema.get("oneOf")).is_none()).then_some(())?;
    restrict(&mut copy, optionals)?;
    Some(copy)
}

fn restrict(node: &mut Value, optionals: Optionals) -> Option<()> {
    const KEPT: [&str; 8] = ["type", "description", "enum", "const", "properties", "required", "items", "anyOf"];
    let members = node.as_object_mut()?;
    if let Some(choices) = members.shift_remove("oneOf") {
        members.insert("anyOf".into(), choices);
    }
    let kind = members.get("type").cloned().unwrap_or_default();
    let is = |name: &str| kind == name || kind.as_array().is_some_and(|kinds| kinds.contains(&name.into()));
    let open = members.get("additionalProperties").map_or(!members.contains_key("properties"), |more| more != false);
    let untyped = kind.is_null() && !["anyOf", "enum", "const"].iter().any(|key| members.contains_key(*key));
    if untyped || (is("object") && open) || (is("array") && !members.get("items").is_some_and(Value::is_object)) {
        return None;
    }
    members.retain(|key, _| KEPT.contains(&key.as_str()));
    // OpenAI wants a type beside every constant.
    let constant = members.get("const").or(members.get("enum").and_then(|values| values.get(0)));
    if kind.is_null() && constant.is_some_and(Value::is_string) {
        members.insert("type".into(), "string".into());
    }
    children(members).try_for_each(|child| restrict(child, optionals))?;
    if is("object") {
        members.insert("additionalProperties".into(), false.into());
        let required = members.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
        let properties = members.entry("properties").or_insert_with(|| json!({})).as_object_mut()?;
        if optionals == Optionals::BecomeNullable {
            for (_, property) in properties.iter_mut().filter(|(name, _)| !required.contains(&name.as_str().into())) {
                *property = json!({"anyOf": [property.take(), {"type": "null"}]});
            }
            let all = properties.keys().cloned().collect();
            members.insert("required".into(), all);
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_inlined_and_recursion_is_cut() {
        let schema = json!({
            "$schema": "x", "title": "T", "type": "object",
            "properties": {"title": {"$ref": "#/$defs/Node", "description": "mine"}},
            "$defs": {"Node": {"description": "theirs", "type": "array", "items": {"$ref": "#/$defs/Node"}}},
        });
        let title = json!({"description": "mine", "type": "array", "items": {}});
        assert_eq!(inlined(&schema), json!({"type": "object", "properties": {"title": title}}));
    }

    #[test]
    fn what_strictness_would_change_is_left_alone() {
        let with = |property: Value| strict(&json!({"type": "object", "properties": {"a": property}}), Optionals::Stay);
        assert!(with(json!({"type": "string"})).is_some());
        assert_eq!(with(json!({"type": "object", "additionalProperties": {"type": "string"}})), None);
        assert_eq!(with(json!({"type": "object"})), None);
        assert_eq!(with(json!(true)), None);
        assert_eq!(strict(&json!({"oneOf": [{"type": "string"}]}), Optionals::Stay), None);
    }
}
