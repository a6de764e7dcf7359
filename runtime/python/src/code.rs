//! A class or a function that a manifest names.

use std::path::PathBuf;

use rillway_core::options::{Options, expand, process_environment};
use rillway_core::{Error, Result};
use rillway_crds::python::{FunctionKind, TimeMode, check_reference};
use rillway_crds::spec::OptionMap;
use serde::Serialize;
use serde_json::{Map, Value, json};

/// What all of a query's Python code shares.
#[derive(Clone)]
pub struct Setting {
    /// Where modules are looked for first, and where workers run.
    pub folder: PathBuf,
    /// The session's time zone.
    pub zone: &'static str,
    pub real_time: bool,
}

/// It has no `Debug`, since its arguments are expanded.
#[derive(Clone, Serialize)]
pub struct Code {
    /// The field that names it.
    pub place: String,
    /// `module:name`.
    pub reference: String,
    args: Map<String, Value>,
    #[serde(skip)]
    pub setting: Setting,
}

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "role", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Role {
    Processor { time_mode: TimeMode },
    Function { kind: FunctionKind },
    Foreach,
    ForeachBatch,
    Listener,
}

impl Code {
    /// `parent` is the path of what has the fields `python` and `args`.
    pub fn new(parent: &str, reference: &str, args: &OptionMap, setting: &Setting) -> Result<Self> {
        let expanded = |(name, value): (&String, &Value)| {
            let value = expand_all(value)
                .map_err(|problem| Error::invalid(problem).at(format_args!("{parent}.args.{name}")))?;
            Ok((name.clone(), value))
        };
        let (place, args) = (format!("{parent}.python"), args.0.iter().map(expanded).collect::<Result<_>>()?);
        check_reference(&place, reference)?;
        Ok(Self { place, reference: reference.to_owned(), args, setting: setting.clone() })
    }

    /// Of the sink at `place`, from its options `python` and `args.*`. Numbers and booleans stay what they are.
    pub fn of_sink(place: &str, written: &OptionMap, setting: &Setting) -> Result<Self> {
        let parent = format!("{place}.options");
        let options = Options::new(&parent, written, &process_environment)?;
        options.allow_only(&["python", "args.*"])?;
        let argument =
            |(name, value): (&String, &Value)| Some((name.split_once('.')?.1.to_owned(), value.clone()));
        Self::new(
            &parent,
            options.require("python")?,
            &OptionMap(written.0.iter().filter_map(argument).collect()),
            setting,
        )
    }

    pub(crate) fn head(&self, action: &str, mut fields: Value) -> Value {
        (fields["do"], fields["code"]) = (action.into(), json!(self));
        fields
    }

    pub(crate) fn blame(&self, error: Error) -> Error {
        error.at(format_args!("{} ({})", self.place, self.reference))
    }
}

fn expand_all(value: &Value) -> Result<Value, String> {
    match value {
        Value::String(text) => expand(text, &process_environment).map(Value::from),
        Value::Array(items) => items.iter().map(expand_all).collect(),
        Value::Object(members) => {
            members.iter().map(|(name, member)| Ok((name, expand_all(member)?))).collect()
        }
        other => Ok(other.clone()),
    }
}
