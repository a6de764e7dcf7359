//! Stages one task's rows in the checkpoint.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema};
use chrono_tz::Tz;
use rillway_core::sink::{Condition, SinkWriter, Staging, WriterContext};
use rillway_core::waiter::Waiter;
use rillway_core::{Error, Result, types};
use rillway_storage::contents::new_staged_path;
use rillway_storage::location::Location;
use rillway_storage::upload::{Uploader, Uploads};
use serde_json::{Value, json};

use super::copy_text::write_rows;
use super::shape::{DELETES, Part, Shape};

/// The driver holds a few at a time.
const FILE_BYTES: usize = 8 << 20;

/// Numbers are columns of the rows.
pub struct Layout {
    pub shape: Shape,
    pub columns: Vec<usize>,
    /// Those that may not be null.
    pub required: Vec<usize>,
    pub deletes: Option<Condition>,
    pub zone: Tz,
}

pub struct Writer {
    layout: Arc<Layout>,
    run: u64,
    text: String,
    uploader: Uploader,
    uploads: Uploads,
    parts: Vec<Value>,
}

impl Writer {
    pub fn new(
        layout: Arc<Layout>,
        checkpoint: &Location,
        WriterContext { run, memory, runtime, cancel, .. }: WriterContext,
    ) -> Self {
        let uploader = Uploader::new(checkpoint, Waiter { runtime, cancel }, memory.max(FILE_BYTES));
        Self { layout, run, text: String::new(), uploader, uploads: Uploads::default(), parts: Vec::new() }
    }

    fn close_file(&mut self) -> Result<()> {
        let part = Part { path: new_staged_path(self.run), shape: self.layout.shape.clone() };
        self.parts.push(json!(part));
        self.uploader.start(part.path, std::mem::take(&mut self.text).into(), &mut self.uploads)
    }
}

impl SinkWriter for Writer {
    fn write(&mut self, _batch_id: u64, rows: &RecordBatch) -> Result<()> {
        let Layout { columns, required, deletes, zone, .. } = &*self.layout;
        if let Some(column) = required.iter().find(|column| rows.column(**column).logical_null_count() > 0) {
            let name = types::quoted(rows.schema_ref().field(*column).name());
            return Err(Error::bad_data(format_args!(
                "a row for PostgreSQL has a null {name}, which is in `keys` or `sequenceBy`. Fill it in, or leave such rows out."
            )));
        }
        let mut staged = rows.project(columns)?;
        if let Some(deletes) = deletes {
            let (schema, mut columns, _) = staged.into_parts();
            columns.push(Arc::new(deletes(rows)?));
            let fields = [&schema.fields()[..], &[types::field(DELETES, DataType::Boolean)]].concat();
            staged = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?;
        }
        write_rows(&staged, *zone, &mut self.text)?;
        if self.text.len() >= FILE_BYTES { self.close_file() } else { Ok(()) }
    }

    fn flush(&mut self, _batch_id: u64) -> Result<()> {
        Ok(())
    }

    fn stage(&mut self) -> Result<Option<Staging>> {
        if !self.text.is_empty() {
            self.close_file()?;
        }
        let (uploads, parts) = (std::mem::take(&mut self.uploads), std::mem::take(&mut self.parts));
        Ok(Some(Box::pin(async { uploads.finish().await.map(|()| parts) })))
    }
}
