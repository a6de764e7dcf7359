//! The sinks that call Python: `foreach` with each row in each task, and `foreachBatch` with a whole batch in the driver.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use rillway_core::sink::{Sink, SinkWriter, WriterContext};
use rillway_core::{Error, Result};
use rillway_python::{Code, request};
use serde_json::json;

use crate::SinkConfig;

const MOST_BATCH_BYTES: usize = 512 << 20;

struct Foreach(Code);

struct ForeachBatch(Code, SchemaRef);

pub fn rows(config: SinkConfig) -> Result<Arc<dyn Sink>> {
    Ok(Arc::new(Foreach(Code::of_sink(config.place, &config.written, &config.python)?)))
}

pub fn batches(config: SinkConfig) -> Result<Arc<dyn Sink>> {
    Ok(Arc::new(ForeachBatch(Code::of_sink(config.place, &config.written, &config.python)?, config.schema)))
}

impl Sink for Foreach {
    fn shows_its_tasks(&self) -> bool {
        true
    }

    fn description(&self) -> String {
        "ForeachSink".to_owned()
    }

    fn writer(&self, context: WriterContext) -> Result<Box<dyn SinkWriter>> {
        Ok(Box::new(RowWriter { code: self.0.clone(), task: context.task, is_open: false }))
    }
}

struct RowWriter {
    code: Code,
    task: usize,
    is_open: bool,
}

impl SinkWriter for RowWriter {
    fn write(&mut self, batch_id: u64, rows: &RecordBatch) -> Result<()> {
        self.is_open = true;
        request(&self.code, "foreach", json!({"task": self.task, "batchId": batch_id}), Some(rows))
    }

    fn flush(&mut self, _batch_id: u64) -> Result<()> {
        if std::mem::take(&mut self.is_open) {
            request(&self.code, "endBatch", json!({}), None)
        } else {
            Ok(())
        }
    }
}

impl Sink for ForeachBatch {
    fn description(&self) -> String {
        "ForeachBatchSink".to_owned()
    }

    fn runs_in_driver(&self) -> bool {
        true
    }

    fn needs_planned_batches(&self) -> bool {
        true
    }

    fn writer(&self, _: WriterContext) -> Result<Box<dyn SinkWriter>> {
        Ok(Box::new(BatchWriter { code: self.0.clone(), schema: self.1.clone(), held: Vec::new(), bytes: 0 }))
    }
}

struct BatchWriter {
    code: Code,
    schema: SchemaRef,
    held: Vec<RecordBatch>,
    bytes: usize,
}

impl SinkWriter for BatchWriter {
    fn write(&mut self, _batch_id: u64, rows: &RecordBatch) -> Result<()> {
        for column in rows.columns() {
            self.bytes += column.to_data().get_slice_memory_size()?;
        }
        if self.bytes > MOST_BATCH_BYTES {
            return Err(Error::bad_data(format_args!(
                "`foreachBatch` takes at most {} MiB in a batch. Use `foreach`, or limit what the sources read for each trigger.",
                MOST_BATCH_BYTES >> 20
            )));
        }
        self.held.push(rows.clone());
        Ok(())
    }

    fn flush(&mut self, batch_id: u64) -> Result<()> {
        let rows = concat_batches(&self.schema, &std::mem::take(&mut self.held))?;
        self.bytes = 0;
        request(&self.code, "foreachBatch", json!({"batchId": batch_id}), Some(&rows))
    }
}
