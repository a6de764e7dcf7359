use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use chrono_tz::Tz;
use rillway_connectors::formats::json::{JsonDecoder, JsonOptions, JsonWriter};
use rillway_connectors::formats::{Decoder, Flaw, Mode};
use rillway_connectors::{ConsoleStyle, SinkConfig, SourceConfig};
use rillway_core::options::Options;
use rillway_core::sink::WriterContext;
use rillway_core::source::{
    Chunk, Limit, Position, Range, Read, ReaderContext, Source, SourceCoordinator, SourceReader,
};
use rillway_core::{CancellationToken, Result, types};
use rillway_crds::spec::{OptionMap, OutputMode};
use rillway_crds::validate::Trigger;
use rillway_storage::location::Places;
use serde_json::Value;
use tokio::runtime::Runtime;

/// Turns a hang into a failure.
pub const DEADLINE: Duration = Duration::from_secs(120);

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

pub fn schema(fields: &[(&str, DataType)]) -> SchemaRef {
    Arc::new(Schema::new(
        fields.iter().map(|(name, kind)| types::field(*name, kind.clone())).collect::<Vec<_>>(),
    ))
}

pub fn structure(fields: &[(&str, DataType)]) -> DataType {
    DataType::Struct(schema(fields).fields().clone())
}

/// Two objects' members.
pub fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

pub fn options(place: &str, map: Value) -> Options {
    Options::new(place, &OptionMap(serde_json::from_value(map).unwrap()), &|_| None).unwrap()
}

pub fn source_config(format: &str, schema: Option<SchemaRef>, map: Value) -> SourceConfig<'_> {
    SourceConfig {
        place: "spec.sources[0]",
        name: "events",
        format,
        schema,
        options: options("spec.sources[0].options", map),
        places: &PLACES,
        time_zone: Tz::UTC,
        trigger: Trigger::ProcessingTime(Duration::ZERO),
        parse_columns: |_| Ok(vec![types::field("id", DataType::Int64)]),
    }
}

pub fn source(format: &str, schema: Option<SchemaRef>, map: Value) -> Result<Arc<dyn Source>> {
    rillway_connectors::source(source_config(format, schema, map))
}

pub fn writer_context(real_time: bool, cancel: CancellationToken) -> WriterContext {
    WriterContext {
        task: 0,
        identity: "test".to_owned(),
        run: 1,
        real_time,
        memory: 1 << 20,
        runtime: block_on(async { tokio::runtime::Handle::current() }),
        cancel,
    }
}

static PLACES: std::sync::LazyLock<Places> = std::sync::LazyLock::new(|| Places::in_folder("."));

pub fn sink_config(format: &str, schema: SchemaRef, map: Value) -> SinkConfig<'_> {
    SinkConfig {
        name: "default",
        query_name: "test",
        places: &PLACES,
        place: "spec.sink",
        format,
        schema,
        output_mode: OutputMode::Append,
        written: serde_json::from_value(map.clone()).unwrap(),
        checkpoint: None,
        compile: |_, _, _| Err(rillway_core::Error::invalid("these tests have no SQL")),
        python: rillway_python::Setting { folder: ".".into(), zone: "UTC", real_time: false },
        options: options("spec.sink.options", map),
        time_zone: Tz::UTC,
        console_style: ConsoleStyle::Table,
    }
}

pub fn decoder(schema: &Schema, mode: Mode, zone: Tz) -> JsonDecoder {
    let columns: Vec<usize> = (0..schema.fields().len()).collect();
    JsonDecoder::new(schema, &columns, &JsonOptions::new(mode, zone)).unwrap()
}

pub fn decode(decoder: &mut impl Decoder, lines: impl AsRef<[u8]>) -> (RecordBatch, Vec<Flaw>) {
    let mut flaws = Vec::new();
    let mut keep = |flaw| {
        flaws.push(flaw);
        Ok(())
    };
    decoder.decode_lines(lines.as_ref(), &mut keep).unwrap();
    (decoder.finish().unwrap(), flaws)
}

pub fn batch(schema: &Schema, lines: &str) -> RecordBatch {
    let (batch, flaws) = decode(&mut decoder(schema, Mode::FailFast, Tz::UTC), lines);
    assert_eq!(flaws, []);
    batch
}

pub fn json_rows(batch: &RecordBatch) -> Vec<String> {
    let writer = JsonWriter::new(batch, Tz::UTC).unwrap();
    let row = |row| {
        let mut text = String::new();
        writer.write_row(row, &mut text);
        text
    };
    (0..batch.num_rows()).map(row).collect()
}

pub fn values(chunks: &[Chunk]) -> Vec<Value> {
    chunks
        .iter()
        .flat_map(|chunk| json_rows(&chunk.batch))
        .map(|row| serde_json::from_str(&row).unwrap())
        .collect()
}

pub fn numbers(chunks: &[Chunk], column: &str) -> Vec<i64> {
    values(chunks).iter().map(|row| row[column].as_i64().unwrap()).collect()
}

pub fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

#[track_caller]
pub fn assert_says(error: &rillway_core::Error, parts: &[&str]) {
    for part in parts {
        assert!(error.to_string().contains(part), "{part:?} is not in: {error}");
    }
}

pub fn reader_context(source: &dyn Source, task: usize, tasks: usize) -> ReaderContext {
    let columns = (0..source.schema().fields().len()).collect();
    ReaderContext {
        bell: Default::default(),
        task,
        tasks,
        may_help: false,
        columns,
        runtime: RUNTIME.handle().clone(),
        cancel: CancellationToken::new(),
    }
}

pub fn read_range(reader: &mut dyn SourceReader, range: &Range) -> Result<Vec<Chunk>> {
    reader.begin(range)?;
    let (started, mut chunks) = (Instant::now(), Vec::new());
    loop {
        match reader.read(Duration::from_secs(1))? {
            Read::Chunk(chunk) => chunks.push(chunk),
            Read::Nothing => assert!(started.elapsed() < DEADLINE, "the range never finished"),
            Read::Finished => return Ok(chunks),
        }
    }
}

/// Drives a source as the engine does.
pub struct Run {
    pub coordinator: Box<dyn SourceCoordinator>,
    pub readers: Vec<Box<dyn SourceReader>>,
    pub position: Position,
    pub state: std::collections::BTreeMap<Vec<u8>, Vec<u8>>,
}

impl Run {
    pub fn start(source: &Arc<dyn Source>, tasks: usize) -> Self {
        let mut coordinator = block_on(source.coordinator(Vec::new())).unwrap();
        let position = block_on(coordinator.initial_position()).unwrap();
        Self { coordinator, readers: Self::readers(source, tasks), position, state: Default::default() }
    }

    pub fn restart(&mut self, source: &Arc<dyn Source>, tasks: usize) {
        self.coordinator = block_on(source.coordinator(self.state.clone().into_iter().collect())).unwrap();
        self.readers = Self::readers(source, tasks);
    }

    fn readers(source: &Arc<dyn Source>, tasks: usize) -> Vec<Box<dyn SourceReader>> {
        (0..tasks).map(|task| source.reader(reader_context(source.as_ref(), task, tasks)).unwrap()).collect()
    }

    pub fn refresh(&mut self) -> Result<()> {
        block_on(self.coordinator.refresh(&self.position))
    }

    pub fn plan(&mut self) -> Option<Range> {
        let range = self.coordinator.next_range(&self.position, Limit::PerTrigger).unwrap()?;
        for change in self.coordinator.consume(&range).unwrap() {
            match change.value {
                Some(value) => self.state.insert(change.key, value),
                None => self.state.remove(&change.key),
            };
        }
        self.position = range.end.clone();
        Some(serde_json::from_str(&serde_json::to_string(&range).unwrap()).unwrap())
    }

    /// Each task's chunks.
    pub fn read(&mut self, range: &Range) -> Result<Vec<Vec<Chunk>>> {
        self.readers.iter_mut().map(|reader| read_range(reader.as_mut(), range)).collect()
    }

    /// Each batch's chunks, for all that there is now.
    pub fn drain(&mut self) -> Result<Vec<Vec<Chunk>>> {
        self.refresh()?;
        let mut batches = Vec::new();
        while let Some(range) = self.plan() {
            batches.push(self.read(&range)?.into_iter().flatten().collect());
        }
        Ok(batches)
    }

    /// Each batch's values of a column.
    pub fn drain_numbers(&mut self, column: &str) -> Vec<Vec<i64>> {
        self.drain().unwrap().iter().map(|chunks| numbers(chunks, column)).collect()
    }
}
