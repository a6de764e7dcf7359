//! Reads a manifest file's bytes as strictly as the API server would, with better messages.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Resource;
use serde_json::Value;
use serde_saphyr::{Error as YamlError, UserMessageFormatter};

use crate::validate::validate;
use crate::{Refusal, StreamingQuery, StreamingQuerySpec, crd, shape, suggest};

/// The place of a refusal that is about no field.
pub const WHOLE_FILE: &str = "manifest";

/// Finds the one `StreamingQuery` among a file's YAML (or JSON) documents, and validates it. A status, as
/// `kubectl get -o yaml` prints it, is passed over.
pub fn parse(bytes: &[u8]) -> Result<StreamingQuery, Refusal> {
    let mut document = the_query(documents(&decode(bytes)?)?)?;
    check_api_version(&document)?;
    if let Some(fields) = document.as_object() {
        shape::check_known("", fields, &["apiVersion", "kind", "metadata", "spec", "status"])?;
    }
    let metadata = read_metadata(document["metadata"].take())?;
    Ok(StreamingQuery { metadata, spec: read_spec(document["spec"].take())?, status: None })
}

/// Checks a resource's `spec` against the schema, reads it and validates it.
pub fn read_spec(mut spec: Value) -> Result<StreamingQuerySpec, Refusal> {
    shape::conform("spec", &mut spec, crd::spec_schema())?;
    let spec = shape::deserialize("spec", spec)?;
    validate(&spec)?;
    Ok(spec)
}

/// UTF-8, or the UTF-16 that Windows PowerShell writes.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, Refusal> {
    let utf16 = |unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
        (pairs, []) => String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>()).ok(),
        _ => None,
    };
    let text = match bytes {
        [0xff, 0xfe, ..] | [_, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8(bytes.to_vec()).ok(),
    };
    match text {
        Some(text) if !text.contains('\0') => Ok(text.trim_start_matches('\u{feff}').to_owned()),
        _ => Err(Refusal::new(WHOLE_FILE, "it is not UTF-8 or UTF-16 text. Save it as UTF-8.")),
    }
}

fn documents(text: &str) -> Result<Vec<Value>, Refusal> {
    // A column named `y` and an id such as `007` stay as written. No snippet: the file may hold a Secret.
    let options = serde_saphyr::options! {
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
    };
    let as_yaml = serde_saphyr::from_str_multiple_with_options::<Value, Vec<Value>>(text, options);
    // JSON allows characters that YAML does not, and only the YAML reader notices a repeated key.
    let documents = match (serde_json::from_str(text), as_yaml) {
        (_, Err(error @ YamlError::DuplicateMappingKey { .. })) | (Err(_), Err(error)) => {
            return Err(syntax_error(text, &error));
        }
        (Ok(document), _) => vec![document],
        (Err(_), Ok(documents)) => documents,
    };
    let unlisted = |mut document: Value| match (document["kind"] == "List", document.get_mut("items")) {
        (true, Some(Value::Array(items))) => std::mem::take(items),
        _ => vec![document],
    };
    Ok(documents.into_iter().flat_map(unlisted).collect())
}

fn syntax_error(text: &str, error: &YamlError) -> Refusal {
    let line = error.location().map_or(0, |location| location.line() as usize);
    let is_tabbed = |line: &str| line.chars().take_while(|c| c.is_whitespace()).any(|c| c == '\t');
    // The reader may stop at the end of the line before the tab.
    let tabbed = text.lines().zip(1..).skip(line.saturating_sub(1)).take(2).find(|(line, _)| is_tabbed(line));
    let problem = match (error, tabbed) {
        (YamlError::DuplicateMappingKey { key: Some(key), .. }, _) => {
            format!("`{key}` is given twice, the second time on line {line}. Keep one.")
        }
        (_, Some((_, line))) => format!("line {line} is indented with a tab. YAML takes only spaces there."),
        _ => {
            let cause = error.render_with_formatter(&UserMessageFormatter);
            let is_colon = cause.contains("mapping values are not allowed");
            let cure = ". Check the indentation. Put a value that holds `: ` in quotes, or below `|`.";
            format!("it is not valid YAML: {cause}{}", if is_colon { cure } else { "" })
        }
    };
    Refusal::new(WHOLE_FILE, problem)
}

fn the_query(documents: Vec<Value>) -> Result<Value, Refusal> {
    let kind = StreamingQuery::kind(&());
    let (mut queries, others): (Vec<_>, Vec<_>) =
        documents.into_iter().partition(|document| document["kind"] == *kind);
    if queries.len() > 1 {
        let name = |query: &Value| format!("`{}`", query["metadata"]["name"].as_str().unwrap_or("unnamed"));
        let names = queries.iter().map(name).collect::<Vec<_>>().join(", ");
        let problem =
            format!("it holds {} StreamingQueries ({names}). Give each a file of its own.", queries.len());
        return Err(Refusal::new(WHOLE_FILE, problem));
    }
    queries.pop().ok_or_else(|| no_query(&others))
}

fn no_query(documents: &[Value]) -> Refusal {
    let (kind, api_version) = (StreamingQuery::kind(&()), StreamingQuery::api_version(&()));
    for document in documents {
        let is_ours = document["apiVersion"] == *api_version;
        match document["kind"].as_str() {
            Some(found) if is_ours || suggest::nearest(found, [&*kind]).is_some() => {
                return Refusal::new(
                    "kind",
                    format!("`{found}` is not a known kind. Did you mean `{kind}`?"),
                );
            }
            None if is_ours => {
                return Refusal::new("kind", format!("this field is required. Write `{kind}`."));
            }
            _ => {}
        }
    }
    let kinds: Vec<&str> = documents.iter().filter_map(|document| document["kind"].as_str()).collect();
    let found = if kinds.is_empty() { String::new() } else { format!(", only {}", kinds.join(", ")) };
    let cure = format!("One starts with `apiVersion: {api_version}` and `kind: {kind}`.");
    Refusal::new(WHOLE_FILE, format!("it holds no {kind}{found}. {cure}"))
}

fn check_api_version(document: &Value) -> Result<(), Refusal> {
    let expected = StreamingQuery::api_version(&());
    let problem = match document["apiVersion"].as_str() {
        Some(found) if found == expected => return Ok(()),
        Some(found) => format!("`{found}` is not a known version. Write `{expected}`."),
        None => format!("this field is required. Write `{expected}`."),
    };
    Err(Refusal::new("apiVersion", problem))
}

fn read_metadata(metadata: Value) -> Result<ObjectMeta, Refusal> {
    let mut fields = match metadata {
        Value::Object(fields) => fields,
        Value::Null => serde_json::Map::new(),
        other => return Err(Refusal::new("metadata", shape::mismatch("object", &other))),
    };
    shape::check_known(
        "metadata",
        &fields,
        &shape::field_names(schemars::schema_for!(ObjectMeta).as_value()),
    )?;
    fields.remove("managedFields");
    match fields.get("name").unwrap_or(&Value::Null) {
        Value::String(name) if !name.trim().is_empty() => shape::deserialize("metadata", fields.into()),
        Value::String(_) | Value::Null => Err(Refusal::new(
            "metadata.name",
            "this field is required: a checkpoint belongs to a query by its name.",
        )),
        other => Err(Refusal::new("metadata.name", shape::mismatch("string", other))),
    }
}
