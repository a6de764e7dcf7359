//! Checks that every connector makes of its options and its schema.

use arrow::datatypes::SchemaRef;
use rillway_core::options::Options;
use rillway_core::{Error, Result};
use rillway_storage::location::{Location, Places};

use crate::SourceConfig;
use crate::formats::json::{JsonDecoder, JsonOptions};

/// Refuses any option that is not `known`. Those that are `unsupported` are Spark's, so they are no typos.
pub fn check_names(options: &Options, known: &[&[&str]], unsupported: &[&[&str]]) -> Result<()> {
    match unsupported.iter().copied().flatten().find(|name| options.get(name).is_some()) {
        Some(name) => Err(options.refuse(name, "Rillway does not support this option. Remove it.")),
        None => options.allow_only(&known.concat()),
    }
}

/// Opens the option `path`, or its start, with the store's options.
pub fn open_path(path: &str, options: &Options, places: &Places) -> Result<Location> {
    Location::open(path, &options.under("storage."), places).map_err(|error| {
        // A store option's error has its place already.
        if error.to_string().contains(".storage.") { error } else { options.refuse("path", error) }
    })
}

impl SourceConfig<'_> {
    pub(crate) fn refuse_schema(&self, problem: impl std::fmt::Display) -> Error {
        Error::invalid(problem).at(format_args!("{}.schema", self.place))
    }

    /// The schema, once it is known that JSON can be read into it.
    pub(crate) fn json_schema(&self, options: &JsonOptions) -> Result<SchemaRef> {
        let missing = || self.refuse_schema("JSON needs a schema. Write it like `id BIGINT, ts TIMESTAMP`.");
        let schema = self.schema.clone().ok_or_else(missing)?;
        let columns: Vec<usize> = (0..schema.fields().len()).collect();
        JsonDecoder::new(&schema, &columns, options).map_err(|error| self.refuse_schema(error))?;
        Ok(schema)
    }
}
