//! The source that reads each file under a path once.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use rillway_core::Result;
use rillway_core::source::{Position, ReaderContext, Source, SourceCoordinator, SourceReader, SparkSource};
use rillway_core::state::Change;
use rillway_core::waiter::Waiter;
use serde_json::Value;

use super::cleaner::Disposal;
use super::coordinator::{BATCHES, Coordinator, Pace, position};
use super::dataset::Dataset;
use super::partitioned::PartitionedScanner;
use super::reader::Reader;
use super::seen::{Seen, UNKNOWN_SIZE};
use super::share::{Neighbours, Share};
use super::{File, MakeFormat};
use crate::{MOST_TASKS, SourceConfig};

struct FileSource {
    dataset: Dataset,
    schema: SchemaRef,
    written_path: String,
    identity: String,
    pace: Pace,
    disposal: Option<Disposal>,
    neighbours: Neighbours,
}

pub fn source(config: SourceConfig, make: MakeFormat) -> Result<Arc<dyn Source>> {
    let dataset = Dataset::new("source", &config, make)?;
    Ok(Arc::new(FileSource {
        schema: dataset.checked_schema(&config)?,
        disposal: Disposal::new(&config, &dataset.folder)?,
        dataset,
        identity: config.options.identity_of_path("path"),
        written_path: config.options.as_written("path").unwrap_or_default().to_owned(),
        pace: Pace::new(&config.options)?,
        neighbours: Neighbours::default(),
    }))
}

#[async_trait]
impl Source for FileSource {
    fn description(&self) -> String {
        format!("FileStreamSource[{}]", self.written_path)
    }

    fn identity(&self) -> String {
        self.identity.clone()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn succeed(&self, spark: &SparkSource) -> Option<(Position, Vec<Change>)> {
        let batches = if spark.offset.is_null() { 0 } else { spark.offset["logOffset"].as_i64()? + 1 };
        let file = |(uri, modified_ms): &(String, i64)| {
            Some(File {
                path: self.dataset.folder.path_in(uri)?,
                size: UNKNOWN_SIZE,
                modified_ms: *modified_ms,
            })
        };
        let files: Vec<File> = spark.files.iter().map(file).collect::<Option<_>>()?;
        Some((position(batches), Seen::empty().add(&files, self.pace.max_age_ms)))
    }

    fn render(&self, position: &Position) -> Value {
        match position.get(BATCHES) {
            Some(batches) if batches.next > 0 => serde_json::json!({"logOffset": batches.next - 1}),
            _ => Value::Null,
        }
    }

    async fn check(&self) -> Result<()> {
        self.dataset.folder.list().await.map(drop)
    }

    async fn tasks(&self, default: usize) -> Result<usize> {
        self.dataset.folder.check_exists()?;
        Ok(default.clamp(1, MOST_TASKS))
    }

    async fn coordinator(&self, state: Vec<(Vec<u8>, Vec<u8>)>) -> Result<Box<dyn SourceCoordinator>> {
        self.dataset.folder.check_exists()?;
        Ok(Box::new(Coordinator::new(self.dataset.folder.clone(), self.pace, self.disposal.clone(), state)?))
    }

    fn reader(&self, context: ReaderContext) -> Result<Box<dyn SourceReader>> {
        let Dataset { format, folder, .. } = &self.dataset;
        let scanner = PartitionedScanner::new(
            self.dataset.clone(),
            self.schema.clone(),
            &context.columns,
            Waiter::of(&context),
        )?;
        let share = Share::new(&context, &self.neighbours, folder.root.is_on_disk());
        Ok(Box::new(Reader::new(format.clone(), folder.clone(), Box::new(scanner), share)))
    }
}
