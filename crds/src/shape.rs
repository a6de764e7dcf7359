//! Holds a value against the CRD's schema, as the API server does, and names the place of the first mismatch.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Refusal, rules, suggest};

/// Also drops the fields that are null, as the API server does.
pub fn conform(place: &str, value: &mut Value, schema: &Value) -> Result<(), Refusal> {
    let refuse = |problem: String| Err(Refusal::new(place, problem));
    match (schema["type"].as_str(), value) {
        (None, _) | (Some("boolean"), Value::Bool(_)) => Ok(()),
        (Some("object"), Value::Object(_)) if schema["x-kubernetes-preserve-unknown-fields"] == true => {
            Ok(())
        }
        (Some("object"), Value::Object(entries)) if schema["additionalProperties"].is_object() => {
            let each = &schema["additionalProperties"];
            entries.iter_mut().try_for_each(|(name, value)| conform(&format!("{place}.{name}"), value, each))
        }
        (Some("object"), Value::Object(fields)) => conform_fields(place, fields, schema),
        (Some("array"), Value::Array(items)) => {
            check_size(items.len(), &schema["minItems"], &schema["maxItems"], "entries").or_else(refuse)?;
            let mut items = items.iter_mut().enumerate();
            items.try_for_each(|(index, item)| conform(&format!("{place}[{index}]"), item, &schema["items"]))
        }
        (Some("string"), Value::String(text)) => check_text(text, schema).or_else(refuse),
        (Some("integer"), Value::Number(number)) if !number.is_f64() => {
            let least = schema["minimum"].as_i64().unwrap_or(i64::MIN);
            let most = schema["maximum"].as_i64().unwrap_or(i64::MAX);
            match number.as_i64() {
                Some(number) if (least..=most).contains(&number) => Ok(()),
                _ => refuse(format!("{number} is not from {least} to {most}.")),
            }
        }
        (_, Value::Number(_)) if rules::asks_for_interval(schema) => refuse(
            "expected an interval, found a number. Give its unit, like `10 seconds` or `10s`.".to_owned(),
        ),
        (Some(expected), found) => refuse(mismatch(expected, found)),
    }
}

/// Refuses the first of `fields` that is not among the `known`. The place of the manifest itself is empty.
pub fn check_known(place: &str, fields: &Map<String, Value>, known: &[&str]) -> Result<(), Refusal> {
    match fields.keys().find(|name| !known.contains(&name.as_str())) {
        Some(name) => Err(Refusal::new(
            format!("{place}.{name}").trim_start_matches('.'),
            format!("unknown field. {}", suggest::hint(name, known.iter().copied())),
        )),
        None => Ok(()),
    }
}

pub fn field_names(schema: &Value) -> Vec<&str> {
    schema["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str).collect()
}

/// Says what kind of value was found, and never which: it may be a password.
pub fn mismatch(expected: &str, found: &Value) -> String {
    let cure = match (expected, found) {
        ("string", Value::Bool(_) | Value::Number(_)) => " Put it in quotes.",
        ("integer" | "boolean", Value::String(_)) => " Write it without quotes.",
        ("array", Value::Object(_)) => " Start each entry with `- `.",
        _ => "",
    };
    let expected = match expected {
        "object" => "a mapping",
        "array" => "a list",
        "integer" => "a whole number",
        "boolean" => "`true` or `false`",
        "string" => "a string",
        other => other,
    };
    let found = match found {
        Value::Null => "nothing",
        Value::Bool(_) => "a boolean",
        Value::Number(number) if number.is_f64() => "a decimal number",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a mapping",
    };
    format!("expected {expected}, found {found}.{cure}")
}

fn conform_fields(place: &str, fields: &mut Map<String, Value>, schema: &Value) -> Result<(), Refusal> {
    check_known(place, fields, &field_names(schema))?;
    fields.retain(|_, value| !value.is_null());
    for (name, value) in fields.iter_mut() {
        conform(&format!("{place}.{name}"), value, &schema["properties"][name])?;
    }
    let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    match required.find(|name| !fields.contains_key(*name)) {
        Some(name) => Err(Refusal::new(format!("{place}.{name}"), "this field is required.")),
        None => Ok(()),
    }
}

fn check_text(text: &str, schema: &Value) -> Result<(), String> {
    match schema["enum"].as_array() {
        Some(choices) if !choices.iter().any(|choice| choice == text) => {
            let hint = suggest::hint(text, choices.iter().filter_map(Value::as_str));
            Err(format!("`{text}` is not a choice here. {hint}"))
        }
        _ => check_size(text.chars().count(), &schema["minLength"], &schema["maxLength"], "characters"),
    }
}

fn check_size(size: usize, least: &Value, most: &Value, unit: &str) -> Result<(), String> {
    match (least.as_u64(), most.as_u64()) {
        (Some(1..), _) if size == 0 => Err("it may not be empty.".to_owned()),
        (_, Some(most)) if size as u64 > most => {
            Err(format!("it has {size} {unit}, and the most is {most}."))
        }
        _ => Ok(()),
    }
}

pub fn deserialize<T: DeserializeOwned>(place: &str, value: Value) -> Result<T, Refusal> {
    serde_path_to_error::deserialize(value)
        .map_err(|error| Refusal::new(format!("{place}.{}", error.path()), format!("{}.", error.inner())))
}
