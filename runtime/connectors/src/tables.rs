//! Gathers a static table's rows, within what a process may hold.

use arrow::array::RecordBatch;
use rillway_core::{Error, Result};

/// Every process of a query holds a copy.
const MOST_BYTES: usize = 1 << 30;

pub struct Loaded<'a> {
    subject: &'a str,
    batches: Vec<RecordBatch>,
    bytes: usize,
}

impl<'a> Loaded<'a> {
    /// `subject` is what messages call it.
    pub fn new(subject: &'a str) -> Self {
        Self { subject, batches: Vec::new(), bytes: 0 }
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.bytes += batch.get_array_memory_size();
        if self.bytes > MOST_BYTES {
            return Err(Error::bad_data(format_args!(
                "{} takes more than the limit of {} MiB in memory. Leave out columns or rows that the query does not need.",
                self.subject,
                MOST_BYTES >> 20
            )));
        }
        self.batches.extend(Some(batch).filter(|batch| batch.num_rows() > 0));
        Ok(())
    }

    pub fn finish(self) -> Vec<RecordBatch> {
        self.batches
    }
}
