//! The `parquet`, `json`, `csv` and `text` sinks. Tasks write files that nobody sees, and a commit logs them.

mod lines;
pub mod parquet;
mod publisher;
mod writer;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use chrono_tz::Tz;
use rillway_core::options::Options;
use rillway_core::sink::{Publisher, Sink, SinkWriter, WriterContext};
use rillway_core::{Result, types};
use rillway_crds::spec::OutputMode;
use rillway_storage::location::{Location, Places};
use serde_json::Value;

use crate::SinkConfig;
use crate::options::columns_named;
use publisher::LogPublisher;
pub use writer::FileWriter;

const OPTIONS: &[&str] =
    &["path", "storage.*", "partitionBy", "maxRecordsPerFile", "retention", "adopt", "compression"];

/// Turns rows into the bytes of files.
pub trait Encoding: Send + Sync {
    /// Such as `.snappy.parquet`.
    fn extension(&self) -> String;

    fn open(self: Arc<Self>) -> Result<Box<dyn OpenFile>>;
}

pub trait OpenFile: Send {
    fn write(&mut self, rows: &RecordBatch) -> Result<()>;

    fn memory_bytes(&self) -> usize;

    /// What its part says of its rows, as Delta's statistics do. It is asked once, just before the end.
    fn summary(&mut self) -> Result<Option<Value>> {
        Ok(None)
    }

    fn finish(self: Box<Self>) -> Result<Vec<u8>>;
}

/// Checks a format's options, and that it can hold these columns.
type MakeEncoding = fn(&SinkConfig, SchemaRef) -> Result<Arc<dyn Encoding>>;

/// What the tasks' writers share.
pub struct Layout {
    pub root: Location,
    pub encoding: Arc<dyn Encoding>,
    /// The columns that name folders, and those that go in the files.
    pub partition_columns: Vec<usize>,
    pub data_columns: Vec<usize>,
    pub most_rows: usize,
    pub zone: Tz,
}

struct FileSink {
    written_path: String,
    layout: Arc<Layout>,
    publisher: Arc<dyn Publisher>,
}

pub fn parquet(config: SinkConfig) -> Result<Arc<dyn Sink>> {
    sink(&config, parquet::encoding)
}

pub fn json(config: SinkConfig) -> Result<Arc<dyn Sink>> {
    sink(&config, lines::json)
}

pub fn csv(config: SinkConfig) -> Result<Arc<dyn Sink>> {
    sink(&config, lines::csv)
}

pub fn text(config: SinkConfig) -> Result<Arc<dyn Sink>> {
    sink(&config, lines::text)
}

pub fn publisher(options: &Options, places: &Places, _checkpoint: &Location) -> Result<Arc<dyn Publisher>> {
    Ok(Arc::new(LogPublisher::new(options, places)?))
}

/// Checks what all sinks of files ask, and returns the columns of `partitionBy`.
pub fn check_rows(config: &SinkConfig) -> Result<Vec<usize>> {
    if config.output_mode != OutputMode::Append {
        return Err(
            config.refuse_mode("files are only ever added. Use `append`, with a watermark for an aggregate.")
        );
    }
    config.require_distinct_names()?;
    Ok(config
        .options
        .read("partitionBy", |names| partition_columns(names, &config.schema))?
        .unwrap_or_default())
}

pub fn most_rows(options: &Options) -> Result<usize> {
    let most = options.integer("maxRecordsPerFile", 0..=u64::MAX)?.filter(|rows| *rows > 0);
    Ok(most.map_or(usize::MAX, |rows| rows as usize))
}

fn sink(config: &SinkConfig, make: MakeEncoding) -> Result<Arc<dyn Sink>> {
    let (SinkConfig { options, schema, .. }, partition_columns) = (config, check_rows(config)?);
    let data_columns: Vec<usize> =
        (0..schema.fields().len()).filter(|column| !partition_columns.contains(column)).collect();
    let encoding = make(config, Arc::new(schema.project(&data_columns)?))?;
    let publisher = LogPublisher::new(options, config.places)?;
    let layout = Layout {
        root: publisher.root.clone(),
        encoding,
        partition_columns,
        data_columns,
        most_rows: most_rows(options)?,
        zone: config.time_zone,
    };
    let written_path = options.as_written("path").unwrap_or_default().to_owned();
    Ok(Arc::new(FileSink { written_path, layout: Arc::new(layout), publisher: Arc::new(publisher) }))
}

fn partition_columns(names: &str, schema: &Schema) -> Result<Vec<usize>, String> {
    let columns = columns_named(names, schema)?;
    for field in columns.iter().map(|column| schema.field(*column)) {
        if field.data_type().is_nested() || field.data_type().is_null() || field.data_type().is_binary() {
            return Err(format!(
                "a {} cannot name a folder. Cast `{}` to STRING.",
                types::ddl(field.data_type()),
                field.name()
            ));
        }
    }
    if columns.len() == schema.fields().len() {
        return Err("it names every column, and leaves none for the files.".to_owned());
    }
    Ok(columns)
}

impl Sink for FileSink {
    fn description(&self) -> String {
        format!("FileSink[{}]", self.written_path)
    }

    fn exclusive_target(&self) -> Option<(String, &'static str)> {
        Some((format!("`{}`", self.layout.root.canonical()), "path"))
    }

    fn publisher(&self) -> Option<Arc<dyn Publisher>> {
        Some(self.publisher.clone())
    }

    fn writer(&self, context: WriterContext) -> Result<Box<dyn SinkWriter>> {
        Ok(Box::new(FileWriter::new(self.layout.clone(), context)))
    }
}
