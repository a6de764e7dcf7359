//! The `rate` source: rising numbers at a fixed rate, each with the time at which it was due.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, Int64Array, TimestampMicrosecondArray};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use async_trait::async_trait;
use rillway_core::source::{
    Backlog, Chunk, Limit, Offset, Position, Range, Read, ReaderContext, Source, SourceCoordinator,
    SourceReader,
};
use rillway_core::{CHUNK_ROWS, Error, Result, types};
use rillway_crds::interval;
use serde_json::Value;

use crate::formats::batch_of;
use crate::{MOST_TASKS, SourceConfig};

/// In a range under `realTime`, unless a millisecond has more.
const MOST_REAL_TIME_ROWS: i64 = 4 * CHUNK_ROWS as i64;

/// A position's two entries: when the query first started, and how much of the time since has been read.
const STARTED: &str = "startedMs";
const ELAPSED: &str = "elapsedMs";

struct Rate {
    schedule: Schedule,
    partitions: Option<usize>,
    real_time: bool,
}

pub fn source(config: SourceConfig) -> Result<Arc<dyn Source>> {
    let options = &config.options;
    options.allow_only(&["rowsPerSecond", "rampUpTime", "numPartitions"])?;
    if config.schema.is_some() {
        return Err(
            config.refuse_schema("`rate` has the fixed columns `timestamp` and `value`. Remove the schema.")
        );
    }
    let ramp_up = options.read("rampUpTime", |text| match text.trim().parse::<u32>() {
        Ok(seconds) => Ok(Duration::from_secs(seconds.into())),
        Err(_) => interval::parse(text),
    })?;
    let schedule = Schedule {
        rows_per_second: options.integer("rowsPerSecond", 1..=1_000_000_000)?.unwrap_or(1) as i64,
        ramp_up_seconds: ramp_up.unwrap_or_default().as_secs() as i64,
    };
    let partitions = options.integer("numPartitions", 1..=MOST_TASKS as u64)?.map(|count| count as usize);
    Ok(Arc::new(Rate { schedule, partitions, real_time: config.trigger.is_real_time() }))
}

pub fn schema() -> SchemaRef {
    Arc::new(Schema::new([
        types::field("timestamp", types::timestamp()),
        types::field("value", DataType::Int64),
    ]))
}

/// When each value is due. It does not depend on how time is cut into ranges.
#[derive(Clone, Copy)]
struct Schedule {
    rows_per_second: i64,
    ramp_up_seconds: i64,
}

impl Schedule {
    /// During the ramp-up, each second has one more step of rows than the last.
    fn rows_before_second(self, second: i64) -> i64 {
        let step = self.rows_per_second / (self.ramp_up_seconds + 1);
        let ramping = second.min(self.ramp_up_seconds);
        step * ramping * (ramping + 1) / 2 + (second - ramping) * self.rows_per_second
    }

    fn values_of_second(self, second: i64) -> std::ops::Range<i64> {
        self.rows_before_second(second)..self.rows_before_second(second + 1)
    }

    /// A second's rows are spread evenly over it.
    fn rows_before_ms(self, ms: i64) -> i64 {
        let values = self.values_of_second(ms / 1000);
        values.start + ((values.end - values.start) * (ms % 1000) + 999) / 1000
    }
}

fn entry(position: &Position, name: &str) -> Result<i64> {
    let offset =
        position.get(name).ok_or_else(|| Error::damaged("the position of a `rate` source is incomplete"))?;
    Ok(offset.next)
}

fn position(started: i64, elapsed: i64) -> Position {
    Position::from([(STARTED.to_owned(), Offset::at(started)), (ELAPSED.to_owned(), Offset::at(elapsed))])
}

#[async_trait]
impl Source for Rate {
    fn description(&self) -> String {
        let Schedule { rows_per_second, ramp_up_seconds } = self.schedule;
        let partitions = self.partitions.map_or("default".to_owned(), |count| count.to_string());
        format!(
            "RateStreamV2[rowsPerSecond={rows_per_second}, rampUpTimeSeconds={ramp_up_seconds}, \
             numPartitions={partitions}]"
        )
    }

    fn identity(&self) -> String {
        "rate".to_owned()
    }

    fn schema(&self) -> SchemaRef {
        schema()
    }

    fn render(&self, position: &Position) -> Value {
        match entry(position, ELAPSED) {
            Ok(ms) if ms % 1000 == 0 => (ms / 1000).into(),
            Ok(ms) => (ms as f64 / 1000.0).into(),
            Err(_) => Value::Null,
        }
    }

    async fn tasks(&self, default: usize) -> Result<usize> {
        Ok(self.partitions.unwrap_or(default).clamp(1, MOST_TASKS))
    }

    async fn coordinator(&self, _state: Vec<(Vec<u8>, Vec<u8>)>) -> Result<Box<dyn SourceCoordinator>> {
        Ok(Box::new(Coordinator { schedule: self.schedule, real_time: self.real_time, latest: None }))
    }

    fn reader(&self, context: ReaderContext) -> Result<Box<dyn SourceReader>> {
        let schema = Arc::new(self.schema().project(&context.columns)?);
        Ok(Box::new(Reader { schedule: self.schedule, schema, context, started: 0, second: 0, values: 0..0 }))
    }
}

struct Coordinator {
    schedule: Schedule,
    real_time: bool,
    latest: Option<Position>,
}

impl Coordinator {
    /// The first position, in elapsed milliseconds, that lies past a further row.
    fn next_row_ms(&self, position: &Position) -> Result<i64> {
        let read = entry(position, ELAPSED)?;
        let (rows_read, mut before) = (self.schedule.rows_before_ms(read), read);
        // A second after the ramp-up there has been one.
        let mut after = read.max(self.schedule.ramp_up_seconds * 1000) + 1000;
        while after - before > 1 {
            let middle = before.midpoint(after);
            *(if self.schedule.rows_before_ms(middle) > rows_read { &mut after } else { &mut before }) =
                middle;
        }
        Ok(after)
    }

    fn rows_between(&self, start: &Position, end: &Position) -> Result<i64> {
        Ok(self.schedule.rows_before_ms(entry(end, ELAPSED)?)
            - self.schedule.rows_before_ms(entry(start, ELAPSED)?))
    }
}

#[async_trait]
impl SourceCoordinator for Coordinator {
    async fn initial_position(&mut self) -> Result<Position> {
        Ok(position(chrono::Utc::now().timestamp_millis(), 0))
    }

    async fn refresh(&mut self, read: &Position) -> Result<()> {
        let started = entry(read, STARTED)?;
        let elapsed = chrono::Utc::now().timestamp_millis() - started;
        let due = if self.real_time { elapsed } else { elapsed - elapsed % 1000 };
        self.latest = Some(position(started, due.max(entry(read, ELAPSED)?)));
        Ok(())
    }

    fn next_range(&mut self, position: &Position, _limit: Limit) -> Result<Option<Range>> {
        let Some(mut end) = self.latest.clone() else { return Ok(None) };
        if self.real_time {
            // A barrier waits for the range before it, so a backlog must come in pieces.
            let millis = (MOST_REAL_TIME_ROWS * 1000 / self.schedule.rows_per_second).max(1);
            let most = self.next_row_ms(position)? + millis - 1;
            end.entry(ELAPSED.to_owned()).and_modify(|elapsed| elapsed.next = most.min(elapsed.next));
        }
        let end = &end;
        // Most milliseconds of a slow source have no row, and are not worth a range.
        let is_news = if self.real_time {
            self.rows_between(position, end)? > 0
        } else {
            entry(end, ELAPSED)? > entry(position, ELAPSED)?
        };
        Ok(is_news.then(|| Range { start: position.clone(), end: end.clone(), detail: Value::Null }))
    }

    fn backlog(&self, position: &Position) -> Backlog {
        let rows = self.latest.as_ref().and_then(|latest| self.rows_between(position, latest).ok());
        Backlog {
            latest: self.latest.clone(),
            records: rows.map(|rows| rows.max(0) as u64),
            ..Backlog::default()
        }
    }

    fn next_due_in(&self, position: &Position) -> Option<Duration> {
        let micros = (entry(position, STARTED).ok()? + self.next_row_ms(position).ok()?) * 1000
            - chrono::Utc::now().timestamp_micros();
        Some(Duration::from_micros(micros.max(0) as u64))
    }
}

struct Reader {
    schedule: Schedule,
    schema: SchemaRef,
    context: ReaderContext,
    started: i64,
    /// No later than the second of the next value.
    second: i64,
    /// From this task's next value to the range's end.
    values: std::ops::Range<i64>,
}

impl Reader {
    fn due_micros(&mut self, values: &[i64]) -> Vec<i64> {
        let mut of_second = self.schedule.values_of_second(self.second);
        let due = values.iter().map(|value| {
            while *value >= of_second.end {
                self.second += 1;
                of_second = self.schedule.values_of_second(self.second);
            }
            let rows = of_second.end - of_second.start;
            (self.started + self.second * 1000 + ((value - of_second.start) * 1000 + rows / 2) / rows) * 1000
        });
        due.collect()
    }
}

impl SourceReader for Reader {
    fn begin(&mut self, range: &Range) -> Result<()> {
        let from = entry(&range.start, ELAPSED)?;
        let first = self.schedule.rows_before_ms(from);
        let own = first + (self.context.task as i64 - first).rem_euclid(self.context.tasks as i64);
        self.values = own..self.schedule.rows_before_ms(entry(&range.end, ELAPSED)?);
        (self.started, self.second) = (entry(&range.start, STARTED)?, from / 1000);
        Ok(())
    }

    fn read(&mut self, _wait: Duration) -> Result<Read> {
        let values: Vec<i64> = self.values.clone().step_by(self.context.tasks).take(CHUNK_ROWS).collect();
        let Some(last) = values.last() else { return Ok(Read::Finished) };
        self.values.start = last + self.context.tasks as i64;
        let appended = self.due_micros(&values);
        let due = TimestampMicrosecondArray::from(appended.clone()).with_data_type(types::timestamp());
        let all: [ArrayRef; 2] = [Arc::new(due), Arc::new(Int64Array::from(values))];
        let columns = self.context.columns.iter().map(|column| all[*column].clone()).collect();
        let batch = batch_of(&self.schema, columns, appended.len())?;
        Ok(Read::Chunk(Chunk { appended, ..Chunk::of(batch) }))
    }
}
