//! Sources, sinks and formats. A connector is one module and one line in a table here.

mod aws;
mod bad_input;
pub mod console;
mod delta;
mod file_sink;
mod files;
mod foreach;
pub mod formats;
mod http;
mod kafka;
mod kinesis;
mod memory;
mod messages;
mod noop;
mod options;
mod postgres;
mod rate;
mod rate_micro_batch;
mod socket;
mod spark_log;
mod tables;
mod web;

pub use files::{check_checkpoint_apart, check_cleaning};

use std::sync::Arc;

use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use chrono_tz::Tz;
use rillway_core::options::Options;
use rillway_core::sink::{Condition, Publisher, Sink};
use rillway_core::source::Source;
use rillway_core::table::Table;
use rillway_core::{Error, Result};
use rillway_crds::spec::{OptionMap, OutputMode};
use rillway_crds::suggest;
use rillway_crds::validate::Trigger;
use rillway_python::Setting;
use rillway_storage::location::{Location, Places};
use serde::{Deserialize, Serialize};

type MakeSource = fn(SourceConfig) -> Result<Arc<dyn Source>>;
type MakeTable = fn(SourceConfig) -> Result<Arc<dyn Table>>;
type MakeSink = fn(SinkConfig) -> Result<Arc<dyn Sink>>;
/// The location is the checkpoint's.
type MakePublisher = fn(&Options, &Places, &Location) -> Result<Arc<dyn Publisher>>;

/// Each of these is a source and a table.
const FILE_FORMATS: &[(&str, files::MakeFormat)] = &[
    ("csv", files::csv::format),
    ("json", files::json::format),
    ("parquet", files::parquet::format),
    ("text", files::text::format),
];
const SOURCES: &[(&str, MakeSource)] = &[
    ("delta", delta::source),
    ("kafka", kafka::source::source),
    ("kinesis", kinesis::source),
    ("rate", rate::source),
    ("rate-micro-batch", rate_micro_batch::source),
    ("socket", socket::source),
];
const TABLES: &[(&str, MakeTable)] = &[("delta", delta::table), ("postgres", postgres::table)];
const SINKS: &[(&str, MakeSink)] = &[
    ("console", console::sink),
    ("csv", file_sink::csv),
    ("delta", delta::sink),
    ("foreach", foreach::rows),
    ("foreachBatch", foreach::batches),
    ("http", http::sink),
    ("json", file_sink::json),
    ("kafka", kafka::sink::sink),
    ("memory", memory::sink),
    ("noop", noop::sink),
    ("parquet", file_sink::parquet),
    ("postgres", postgres::sink),
    ("text", file_sink::text),
];
/// For each exactly-once sink.
const PUBLISHERS: &[(&str, MakePublisher)] = &[
    ("csv", file_sink::publisher),
    ("delta", delta::publisher),
    ("json", file_sink::publisher),
    ("parquet", file_sink::publisher),
    ("postgres", postgres::publisher),
    ("text", file_sink::publisher),
];

/// The most tasks that read one source.
const MOST_TASKS: usize = 1024;

/// What the manifest says of one source.
pub struct SourceConfig<'a> {
    /// Its place in the manifest, such as `spec.sources[0]`.
    pub place: &'a str,
    pub name: &'a str,
    pub format: &'a str,
    pub schema: Option<SchemaRef>,
    pub options: Options,
    pub places: &'a Places,
    pub time_zone: Tz,
    pub trigger: Trigger,
    /// Reads Spark's DDL.
    pub parse_columns: fn(&str) -> Result<Vec<FieldRef>>,
}

/// What the manifest and the plan say of one sink.
pub struct SinkConfig<'a> {
    /// Its place in the manifest, such as `spec.sink`.
    pub place: &'a str,
    pub format: &'a str,
    pub name: &'a str,
    pub query_name: &'a str,
    /// The columns of the rows that it will be given.
    pub schema: SchemaRef,
    pub output_mode: OutputMode,
    pub options: Options,
    /// The same, where a number is still a number.
    pub written: OptionMap,
    pub places: &'a Places,
    /// None where a query is only planned.
    pub checkpoint: Option<&'a Location>,
    /// Reads a condition in SQL.
    pub compile: fn(&str, &Schema, Tz) -> Result<Condition>,
    pub python: Setting,
    pub time_zone: Tz,
    pub console_style: ConsoleStyle,
}

/// How the console sink prints.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ConsoleStyle {
    #[default]
    Table,
    Json,
}

/// Checks a source's configuration. It does no I/O.
pub fn source(config: SourceConfig) -> Result<Arc<dyn Source>> {
    match (named(FILE_FORMATS, config.format), named(SOURCES, config.format)) {
        (Some(format), _) => files::source(config, format),
        (None, Some(source)) => source(config),
        (None, None) => {
            Err(unknown("source", config.format, config.place, names(FILE_FORMATS).chain(names(SOURCES))))
        }
    }
}

/// Checks a static table's configuration. It does no I/O.
pub fn table(config: SourceConfig) -> Result<Arc<dyn Table>> {
    match (named(FILE_FORMATS, config.format), named(TABLES, config.format)) {
        (Some(format), _) => files::table(config, format),
        (None, Some(table)) => table(config),
        (None, None) => {
            Err(unknown("table", config.format, config.place, names(FILE_FORMATS).chain(names(TABLES))))
        }
    }
}

/// Whether [`complete_schema`] would do any I/O.
pub fn may_complete_schema(config: &SourceConfig) -> bool {
    let has_own = named(TABLES, config.format).is_some() || messages::has_avro_values(&config.options);
    config.options.get("path").is_some() || (has_own && config.schema.is_none())
}

/// Looks at a source's or a table's input, and returns the schema to use instead of `config.schema`, unless that is
/// whole already.
pub async fn complete_schema(config: SourceConfig<'_>) -> Result<Option<SchemaRef>> {
    if let Some(format) = named(FILE_FORMATS, config.format) {
        return files::complete_schema(config, format).await;
    }
    match config.format.to_lowercase().as_str() {
        _ if config.schema.is_some() => Ok(None),
        "delta" => delta::find_schema(&config).await.map(Some),
        "kafka" => messages::find_schema(&config, kafka::source::only_topic(&config.options)).await,
        "kinesis" => messages::find_schema(&config, None).await,
        "postgres" => postgres::find_schema(&config).await.map(Some),
        _ => Ok(None),
    }
}

/// Checks a sink's configuration. It does no I/O.
pub fn sink(config: SinkConfig) -> Result<Arc<dyn Sink>> {
    find(SINKS, "sink", config.format, config.place)?(config)
}

/// The publisher of a sink that a checkpoint remembers, and the manifest may no longer have.
pub fn publisher(
    place: &str,
    format: &str,
    options: &Options,
    places: &Places,
    checkpoint: &Location,
) -> Result<Arc<dyn Publisher>> {
    find(PUBLISHERS, "exactly-once sink", format, place)?(options, places, checkpoint)
}

fn find<T: Copy>(table: &[(&str, T)], kind: &str, format: &str, place: &str) -> Result<T> {
    named(table, format).ok_or_else(|| unknown(kind, format, place, names(table)))
}

fn named<T: Copy>(table: &[(&str, T)], format: &str) -> Option<T> {
    table.iter().find(|(name, _)| name.eq_ignore_ascii_case(format)).map(|(_, make)| *make)
}

fn names<'a, T>(table: &'a [(&'a str, T)]) -> impl Iterator<Item = &'a str> + Clone {
    table.iter().map(|(name, _)| *name)
}

fn unknown<'a>(kind: &str, format: &str, place: &str, known: impl Iterator<Item = &'a str> + Clone) -> Error {
    let hint = suggest::hint(format, known);
    Error::invalid(format_args!("there is no {kind} of format `{format}`. {hint}"))
        .at(format_args!("{place}.format"))
}
