//! The `rate-micro-batch` source: the same number of rising numbers in every batch, whatever the clock says.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{Int64Array, RecordBatch, TimestampMicrosecondArray};
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use rillway_core::source::{
    Backlog, Chunk, Limit, Offset, Position, Range, Read, ReaderContext, Source, SourceCoordinator,
    SourceReader,
};
use rillway_core::{CHUNK_ROWS, Error, Result, types};
use serde_json::Value;

use crate::{MOST_TASKS, SourceConfig, rate};

/// A position's two entries: the next batch's first value, and its timestamp in milliseconds.
const OFFSET: &str = "offset";
const TIMESTAMP: &str = "timestamp";

/// The last millisecond of the year 9999.
const LATEST_MS: u64 = 253_402_300_799_999;

#[derive(Clone, Copy)]
struct RateMicroBatch {
    rows: i64,
    start_ms: i64,
    advance_ms: i64,
    partitions: Option<usize>,
}

pub fn source(config: SourceConfig) -> Result<Arc<dyn Source>> {
    let options = &config.options;
    options.allow_only(&["rowsPerBatch", "numPartitions", "startTimestamp", "advanceMillisPerBatch"])?;
    if config.schema.is_some() {
        return Err(config.refuse_schema(
            "`rate-micro-batch` has the fixed columns `timestamp` and `value`. Remove the schema.",
        ));
    }
    options.require("rowsPerBatch")?;
    Ok(Arc::new(RateMicroBatch {
        rows: options.integer("rowsPerBatch", 1..=1_000_000_000_000)?.unwrap_or(1) as i64,
        start_ms: options.integer("startTimestamp", 0..=LATEST_MS)?.unwrap_or(0) as i64,
        advance_ms: options.integer("advanceMillisPerBatch", 0..=LATEST_MS)?.unwrap_or(1000) as i64,
        partitions: options.integer("numPartitions", 1..=MOST_TASKS as u64)?.map(|count| count as usize),
    }))
}

fn position(offset: i64, timestamp: i64) -> Position {
    Position::from([(OFFSET.to_owned(), Offset::at(offset)), (TIMESTAMP.to_owned(), Offset::at(timestamp))])
}

fn entries(position: &Position) -> Result<(i64, i64)> {
    let both = position.get(OFFSET).zip(position.get(TIMESTAMP)).map(|(offset, ms)| (offset.next, ms.next));
    both.ok_or_else(|| Error::damaged("the position of a `rate-micro-batch` source is incomplete"))
}

#[async_trait]
impl Source for RateMicroBatch {
    fn description(&self) -> String {
        let partitions = self.partitions.map_or("default".to_owned(), |count| count.to_string());
        format!(
            "RatePerMicroBatchStream[rowsPerBatch={}, numPartitions={partitions}, startTimestamp={}, \
             advanceMsPerBatch={}]",
            self.rows, self.start_ms, self.advance_ms
        )
    }

    fn identity(&self) -> String {
        "rate-micro-batch".to_owned()
    }

    fn schema(&self) -> SchemaRef {
        rate::schema()
    }

    fn render(&self, position: &Position) -> Value {
        entries(position)
            .map_or(Value::Null, |(offset, ms)| serde_json::json!({OFFSET: offset, TIMESTAMP: ms}))
    }

    async fn tasks(&self, default: usize) -> Result<usize> {
        Ok(self.partitions.unwrap_or(default).clamp(1, MOST_TASKS))
    }

    async fn coordinator(&self, _state: Vec<(Vec<u8>, Vec<u8>)>) -> Result<Box<dyn SourceCoordinator>> {
        Ok(Box::new(Coordinator { source: *self, latest: None }))
    }

    fn reader(&self, context: ReaderContext) -> Result<Box<dyn SourceReader>> {
        Ok(Box::new(Reader { context, micros: 0, values: 0..0 }))
    }
}

struct Coordinator {
    source: RateMicroBatch,
    latest: Option<Position>,
}

#[async_trait]
impl SourceCoordinator for Coordinator {
    async fn initial_position(&mut self) -> Result<Position> {
        Ok(position(0, self.source.start_ms))
    }

    async fn refresh(&mut self, read: &Position) -> Result<()> {
        let (offset, ms) = entries(read)?;
        if ms > LATEST_MS as i64 {
            return Err(Error::invalid(
                "the timestamps of `rate-micro-batch` have passed the year 9999. Lower `advanceMillisPerBatch`, and \
                 start with a new checkpoint.",
            ));
        }
        self.latest = Some(position(offset + self.source.rows, ms + self.source.advance_ms));
        Ok(())
    }

    fn next_range(&mut self, start: &Position, _limit: Limit) -> Result<Option<Range>> {
        let next = |position: &Position| position.get(OFFSET).map(|offset| offset.next);
        let end = self.latest.clone().filter(|end| next(end) > next(start));
        Ok(end.map(|end| Range { start: start.clone(), end, detail: Value::Null }))
    }

    fn backlog(&self, _position: &Position) -> Backlog {
        Backlog { latest: self.latest.clone(), ..Backlog::default() }
    }
}

struct Reader {
    context: ReaderContext,
    micros: i64,
    /// From this task's next value to the range's end.
    values: std::ops::Range<i64>,
}

impl SourceReader for Reader {
    fn begin(&mut self, range: &Range) -> Result<()> {
        let (first, ms) = entries(&range.start)?;
        self.values = first + self.context.task as i64..entries(&range.end)?.0;
        self.micros = ms * 1000;
        Ok(())
    }

    fn read(&mut self, _wait: Duration) -> Result<Read> {
        let values: Vec<i64> = self.values.clone().step_by(self.context.tasks).take(CHUNK_ROWS).collect();
        let Some(last) = values.last() else { return Ok(Read::Finished) };
        self.values.start = last + self.context.tasks as i64;
        let times = TimestampMicrosecondArray::from_value(self.micros, values.len())
            .with_data_type(types::timestamp());
        let all =
            RecordBatch::try_new(rate::schema(), vec![Arc::new(times), Arc::new(Int64Array::from(values))])?;
        Ok(Read::Chunk(Chunk::of(all.project(&self.context.columns)?)))
    }
}
