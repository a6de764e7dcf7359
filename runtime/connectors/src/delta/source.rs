//! The `delta` source's options, and its tasks' side.

use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use rillway_core::source::{
    Chunk, Position, Range, Read, ReaderContext, Source, SourceCoordinator, SourceReader,
};
use rillway_core::{Error, Result, text};
use serde::Deserialize;
use serde_json::{Value, json};

use super::coordinator::{Coordinator, Place, Reading, Start};
use super::log::{self, DataFile, Log};
use super::scanner::Scanner;
use super::schema::read_columns;
use crate::files::Quota;
use crate::options::check_names;
use crate::{MOST_TASKS, SourceConfig};

const OPTIONS: &[&str] = &[
    "startingVersion",
    "startingTimestamp",
    "maxFilesPerTrigger",
    "maxBytesPerTrigger",
    "skipChangeCommits",
    "ignoreDeletes",
];
const UNSUPPORTED: &[&str] =
    &["excludeRegex", "failOnDataLoss", "readChangeFeed", "schemaTrackingLocation", "withEventTimeOrder"];
/// As in Delta's own source.
const USUAL_FILES: u64 = 1000;

struct DeltaSource {
    reading: Reading,
    written_path: String,
    identity: String,
}

pub fn source(config: SourceConfig) -> Result<Arc<dyn Source>> {
    let options = &config.options;
    if options.get("ignoreChanges").is_some() {
        return Err(
            options.refuse("ignoreChanges", "Rillway does not support this option. Use `skipChangeCommits`.")
        );
    }
    check_names(options, &[log::OPTIONS, OPTIONS], &[UNSUPPORTED])?;
    let version = options.read("startingVersion", |text| match text.trim() {
        latest if latest.eq_ignore_ascii_case("latest") => Ok(Start::Latest),
        number => number
            .parse()
            .map(Start::Version)
            .map_err(|_| "it is a version's number, or `latest`.".to_owned()),
    })?;
    let time = options.read("startingTimestamp", |written| {
        let micros = text::parse_timestamp(written, config.time_zone)
            .ok_or("write it like `2025-01-31T08:00:00Z`.")?;
        Ok(Start::Millis(micros / 1000))
    })?;
    if version.is_some() && time.is_some() {
        return Err(options.refuse("startingTimestamp", "`startingVersion` is set too. Keep one."));
    }
    let mut quota = Quota::new(options)?;
    quota.files = quota.files.or(quota.bytes.is_none().then_some(USUAL_FILES));
    let reading = Reading {
        log: Log::new(options, config.places)?,
        schema: config.require_schema()?,
        start: version.or(time).unwrap_or(Start::Snapshot),
        quota,
        skips_changes: options.boolean("skipChangeCommits")? == Some(true),
        skips_deletes: options.boolean("ignoreDeletes")? == Some(true),
    };
    let written_path = options.as_written("path").unwrap_or_default().to_owned();
    Ok(Arc::new(DeltaSource { reading, written_path, identity: options.identity_of_path("path") }))
}

#[async_trait]
impl Source for DeltaSource {
    fn description(&self) -> String {
        format!("DeltaSource[{}]", self.written_path)
    }

    fn identity(&self) -> String {
        self.identity.clone()
    }

    fn schema(&self) -> SchemaRef {
        self.reading.schema.clone()
    }

    fn render(&self, position: &Position) -> Value {
        Place::of(position).map_or(Value::Null, |Place { table_id, version, index, is_snapshot }| {
            json!({"sourceVersion": 1, "reservoirId": table_id, "reservoirVersion": version, "index": index as i64 - 1, "isStartingVersion": is_snapshot})
        })
    }

    async fn check(&self) -> Result<()> {
        let Reading { log, schema, .. } = &self.reading;
        read_columns(&log.off_runtime(Log::require_latest).await?.schema(), schema)
            .map(drop)
            .map_err(|problem| log.misfit(problem))
    }

    async fn tasks(&self, default: usize) -> Result<usize> {
        Ok(default.clamp(1, MOST_TASKS))
    }

    async fn coordinator(&self, _state: Vec<(Vec<u8>, Vec<u8>)>) -> Result<Box<dyn SourceCoordinator>> {
        Ok(Box::new(Coordinator::new(self.reading.clone())))
    }

    fn reader(&self, context: ReaderContext) -> Result<Box<dyn SourceReader>> {
        let Reading { log, schema, .. } = &self.reading;
        let scanner =
            Scanner::new(log.clone(), &*log.require_latest()?, schema.project(&context.columns)?.into())?;
        Ok(Box::new(Reader { scanner, task: context.task as u128, tasks: context.tasks as u128 }))
    }
}

struct Reader {
    scanner: Scanner,
    task: u128,
    tasks: u128,
}

impl SourceReader for Reader {
    /// Lays the files end to end and cuts the bytes evenly. Each goes where its middle falls.
    fn begin(&mut self, range: &Range) -> Result<()> {
        let mut files = Vec::<DataFile>::deserialize(&range.detail["files"]).map_err(|error| {
            Error::damaged(format_args!("a planned batch does not list its files: {error}"))
        })?;
        let (total, mut end) = (files.iter().map(|file| u128::from(file.size)).sum::<u128>() + 1, 0);
        files.retain(|file| {
            end += u128::from(file.size);
            (end - u128::from(file.size / 2)) * self.tasks / total == self.task
        });
        self.scanner.begin(files);
        Ok(())
    }

    fn read(&mut self, _wait: Duration) -> Result<Read> {
        Ok(self.scanner.next()?.map_or(Read::Finished, |batch| Read::Chunk(Chunk::of(batch))))
    }
}
