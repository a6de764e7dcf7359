//! Static tables: all the files under a path, read at once.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use rillway_core::table::Table;
use rillway_core::waiter::Waiter;
use rillway_core::{Error, Result};

use super::dataset::Dataset;
use super::partitioned::PartitionedScanner;
use super::{File, MakeFormat, Piece, STREAM_OPTIONS, Scanner};
use crate::SourceConfig;
use crate::tables::Loaded;

#[derive(Clone)]
struct FileTable {
    dataset: Dataset,
    schema: SchemaRef,
}

pub fn table(config: SourceConfig, make: MakeFormat) -> Result<Arc<dyn Table>> {
    if let Some(name) = STREAM_OPTIONS.iter().find(|name| config.options.get(name).is_some()) {
        return Err(config
            .options
            .refuse(name, "it applies only to a source: a table is read whole. Remove it."));
    }
    let dataset = Dataset::new("table", &config, make)?;
    Ok(Arc::new(FileTable { schema: dataset.checked_schema(&config)?, dataset }))
}

#[async_trait]
impl Table for FileTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    async fn load(&self) -> Result<Vec<RecordBatch>> {
        let folder = &self.dataset.folder;
        folder.check_exists()?;
        let mut files = folder.list().await?;
        // A mistyped path or a folder caught while it is replaced must not quietly empty a join.
        if files.is_empty() {
            return Err(Error::unavailable(format_args!(
                "{} has no files under `{}`. Correct its `path`, or put a file there (an empty one will do).",
                self.dataset.bad_input.subject, folder.root
            )));
        }
        files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        let table = self.clone();
        Waiter::off_runtime(move |waiter| table.read(files, waiter)).await
    }
}

impl FileTable {
    fn read(&self, files: Vec<File>, waiter: Waiter) -> Result<Vec<RecordBatch>> {
        let columns: Vec<usize> = (0..self.schema.fields().len()).collect();
        let mut scanner =
            PartitionedScanner::new(self.dataset.clone(), self.schema.clone(), &columns, waiter)?;
        scanner.begin(files.into_iter().filter(|file| file.size > 0).map(Piece::whole).collect());
        let subject = &self.dataset.bad_input.subject;
        let (mut rows, mut malformed) = (Loaded::new(subject), 0);
        while let Some(chunk) = scanner.next()? {
            malformed += chunk.malformed;
            rows.push(chunk.batch)?;
        }
        if malformed > 0 {
            tracing::warn!("{subject} was read with malformed records: {malformed}.");
        }
        Ok(rows.finish())
    }
}
