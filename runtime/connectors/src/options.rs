//! Checks that every connector makes of its options and its schema.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use rillway_core::options::Options;
use rillway_core::{Error, Result, types};
use rillway_crds::suggest;
use rillway_storage::location::{Location, Places};

use crate::formats::conform::{repeated_name, same_name};
use crate::{SinkConfig, SourceConfig};

/// Refuses any option that is not `known`. Those that are `unsupported` are Spark's, so they are no typos.
pub fn check_names(options: &Options, known: &[&[&str]], unsupported: &[&[&str]]) -> Result<()> {
    match unsupported.iter().copied().flatten().find(|name| options.get(name).is_some()) {
        Some(name) => Err(options.refuse(name, "Rillway does not support this option. Remove it.")),
        None => options.allow_only(&known.concat()),
    }
}

/// Opens the option `path`, or its start, with the store's options.
pub fn open_path(path: &str, options: &Options, places: &Places) -> Result<Location> {
    let of_store = options.under("storage.");
    Location::open(path, &of_store, places)
        .map_err(|error| if of_store.has_refused(&error) { error } else { options.refuse("path", error) })
}

/// The place among `schema`'s columns of one that an option names. The error is a sentence for the user.
pub fn column_named(name: &str, schema: &Schema) -> Result<usize, String> {
    let name = name.trim().trim_matches('`');
    find_column(name, schema)?.ok_or_else(|| {
        let hint = suggest::hint(name, schema.fields().iter().map(|field| field.name().as_str()));
        format!("the rows have no column `{name}`. {hint}")
    })
}

/// The same for names with commas between.
pub fn columns_named(names: &str, schema: &Schema) -> Result<Vec<usize>, String> {
    let mut columns = Vec::new();
    for name in names.split(',') {
        let column = column_named(name, schema)?;
        if columns.contains(&column) {
            return Err(format!("it names `{}` twice.", name.trim()));
        }
        columns.push(column);
    }
    Ok(columns)
}

pub fn find_column(name: &str, schema: &Schema) -> Result<Option<usize>, String> {
    let mut found = (0..schema.fields().len()).filter(|column| same_name(schema.field(*column).name(), name));
    match (found.next(), found.next()) {
        (first, None) => Ok(first),
        _ => Err(format!("the result has two columns named `{name}`. Rename one.")),
    }
}

pub fn line_separator(options: &Options) -> Result<Option<Arc<str>>> {
    options.read("lineSep", |text| match text {
        "" => Err("it must have at least one character.".to_owned()),
        "\\n" | "\\r\\n" | "\\r" => {
            Err("this is a backslash and a letter. In YAML, put it in double quotes.".to_owned())
        }
        _ => Ok(Arc::from(text)),
    })
}

/// Names with commas between, in order and each once.
pub fn list(text: &str) -> Vec<String> {
    let mut names: Vec<String> =
        text.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect();
    names.sort();
    names.dedup();
    names
}

impl SinkConfig<'_> {
    pub(crate) fn refuse_columns(&self, problem: impl std::fmt::Display) -> Error {
        Error::invalid(problem).at(self.place)
    }

    pub(crate) fn refuse_mode(&self, problem: &str) -> Error {
        Error::invalid(problem).at(format_args!("{}.outputMode", self.place))
    }

    pub(crate) fn require_distinct_names(&self) -> Result<()> {
        match repeated_name(self.schema.fields()) {
            Some(twin) => Err(self.refuse_columns(format_args!(
                "two columns are named {}. Give one an alias.",
                types::quoted(twin)
            ))),
            None => Ok(()),
        }
    }
}

impl SourceConfig<'_> {
    pub(crate) fn refuse_schema(&self, problem: impl std::fmt::Display) -> Error {
        Error::invalid(problem).at(format_args!("{}.schema", self.place))
    }

    pub(crate) fn require_schema(&self) -> Result<SchemaRef> {
        let missing =
            || self.refuse_schema("this format needs a schema. Write it like `id BIGINT, ts TIMESTAMP`.");
        self.schema.clone().ok_or_else(missing)
    }
}

/// A URL without its user, password and query.
pub fn without_secrets(url: &str) -> String {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + "://".len()));
    let (front, query) = rest.split_once('?').unwrap_or((rest, ""));
    // Either the `?` or the `@` may be part of a password.
    let shown = if query.contains('@') { "..." } else { front.rsplit('@').next().unwrap_or_default() };
    format!("{scheme}{shown}")
}
