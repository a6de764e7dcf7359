//! The `memory` sink, which keeps its rows in the driver for SQL to read.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use parking_lot::Mutex;
use rillway_core::sink::{Sink, SinkWriter, WriterContext};
use rillway_core::table::NamedTable;
use rillway_core::{Error, Result};
use rillway_crds::spec::OutputMode;

use crate::SinkConfig;

const MOST_BYTES: usize = 512 << 20;

#[derive(Clone)]
struct Memory {
    name: String,
    schema: SchemaRef,
    is_complete: bool,
    kept: Arc<Mutex<Kept>>,
}

/// Rows with their batch's id, in order.
#[derive(Default)]
struct Kept {
    batches: Vec<(u64, RecordBatch)>,
    bytes: usize,
}

pub fn sink(config: SinkConfig) -> Result<Arc<dyn Sink>> {
    config.options.allow_only(&["queryName"])?;
    Ok(Arc::new(Memory {
        name: config
            .options
            .get("queryName")
            .map_or_else(|| config.query_name.replace('-', "_"), str::to_owned),
        schema: config.schema,
        is_complete: config.output_mode == OutputMode::Complete,
        kept: Arc::default(),
    }))
}

impl Sink for Memory {
    fn description(&self) -> String {
        "MemorySink".to_owned()
    }

    fn runs_in_driver(&self) -> bool {
        true
    }

    fn exclusive_target(&self) -> Option<(String, &'static str)> {
        Some((format!("the table `{}`", self.name.to_lowercase()), "queryName"))
    }

    fn table(&self) -> Option<NamedTable> {
        let rows = self.kept.lock().batches.iter().map(|(_, rows)| rows.clone()).collect();
        Some(NamedTable { name: self.name.clone(), schema: self.schema.clone(), rows })
    }

    fn writer(&self, context: WriterContext) -> Result<Box<dyn SinkWriter>> {
        Ok(Box::new(MemoryWriter {
            memory: self.clone(),
            real_time: context.real_time,
            held: Kept::default(),
            has_published: false,
        }))
    }
}

struct MemoryWriter {
    memory: Memory,
    real_time: bool,
    /// SQL sees a micro-batch whole or not at all.
    held: Kept,
    has_published: bool,
}

impl SinkWriter for MemoryWriter {
    fn write(&mut self, batch_id: u64, rows: &RecordBatch) -> Result<()> {
        self.held.batches.push((batch_id, rows.clone()));
        self.held.bytes += rows.get_array_memory_size();
        let staying = if self.memory.is_complete { 0 } else { self.memory.kept.lock().bytes };
        if self.held.bytes + staying > MOST_BYTES {
            return Err(Error::bad_data(format_args!(
                "the memory sink holds at most {} MiB. Keep fewer rows, or use another sink.",
                MOST_BYTES >> 20
            )));
        }
        if self.real_time { self.flush(batch_id) } else { Ok(()) }
    }

    fn flush(&mut self, batch_id: u64) -> Result<()> {
        let mut kept = self.memory.kept.lock();
        if self.memory.is_complete {
            *kept = Kept::default();
        } else if !std::mem::replace(&mut self.has_published, true) {
            // After a rollback these batches are written again.
            kept.batches.retain(|(id, _)| *id < batch_id);
            kept.bytes = kept.batches.iter().map(|(_, rows)| rows.get_array_memory_size()).sum();
        }
        kept.batches.append(&mut self.held.batches);
        kept.bytes += std::mem::take(&mut self.held.bytes);
        Ok(())
    }
}
