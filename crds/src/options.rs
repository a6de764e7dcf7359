//! Maps whose names the schema does not know.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Options by name. Each is a string, a number or a boolean.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OptionMap(pub BTreeMap<String, serde_json::Value>);

impl OptionMap {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each name, with its value as text.
    pub fn texts(&self) -> impl Iterator<Item = (&str, String)> {
        self.0
            .iter()
            .map(|(name, value)| (&**name, value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
    }
}

impl JsonSchema for OptionMap {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "OptionMap".into()
    }

    // A structural schema cannot say "string, number or boolean", so the values are checked by `validate`.
    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
    }
}
