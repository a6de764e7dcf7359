//! Small batches that wait to go on as one, since most of what they cost is the same for any size.

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use rillway_core::{CHUNK_ROWS, Result};

use crate::latency::Stamps;

/// A batch of this many rows is not worth copying into a larger one.
const WORTHWHILE_ROWS: usize = CHUNK_ROWS / 8;

#[derive(Default)]
pub struct Gathered {
    batches: Vec<RecordBatch>,
    rows: usize,
    stamps: Stamps,
}

impl Gathered {
    /// Returns the batches that need wait no longer.
    pub fn add(
        &mut self,
        batch: RecordBatch,
        stamps: Stamps,
    ) -> Result<impl Iterator<Item = (RecordBatch, Stamps)> + use<>> {
        let earlier = if batch.num_rows() >= WORTHWHILE_ROWS { self.take()? } else { None };
        self.rows += batch.num_rows();
        self.batches.push(batch);
        self.stamps.append(stamps);
        let full = if self.rows >= WORTHWHILE_ROWS { self.take()? } else { None };
        Ok(earlier.into_iter().chain(full))
    }

    pub fn take(&mut self) -> Result<Option<(RecordBatch, Stamps)>> {
        let batch = match &self.batches[..] {
            [] => return Ok(None),
            [only] => only.clone(),
            several => concat_batches(several[0].schema_ref(), several)?,
        };
        self.batches.clear();
        self.rows = 0;
        Ok(Some((batch, std::mem::take(&mut self.stamps))))
    }
}
