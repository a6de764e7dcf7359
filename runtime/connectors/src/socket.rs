//! The `socket` source: lines of text from a TCP server, for trying things out.
//!
//! The driver holds the connection, and a range carries its lines, so a planned batch can be read again.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, RecordBatch, StringArray, TimestampMicrosecondArray};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use async_trait::async_trait;
use rillway_core::source::{
    Backlog, Chunk, Limit, Offset, Position, Range, Read, ReaderContext, Source, SourceCoordinator,
    SourceReader,
};
use rillway_core::{CHUNK_ROWS, Error, Result, types};
use serde::Deserialize;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::mpsc;

use crate::SourceConfig;

/// A position's one entry: how many lines have been read.
const LINES: &str = "lines";

const MOST_LINE_BYTES: u64 = 256 << 10;
/// A batch takes no more lines once it has this much, since it travels in the checkpoint.
const BATCH_BYTES: usize = 256 << 10;
const WAITING_LINES: usize = 1024;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A text, and when it arrived in milliseconds.
type Line = (String, i64);

#[derive(Clone)]
struct Socket {
    host: String,
    port: u16,
    /// As it was written.
    address: String,
    with_timestamp: bool,
}

pub fn source(config: SourceConfig) -> Result<Arc<dyn Source>> {
    let options = &config.options;
    options.allow_only(&["host", "port", "includeTimestamp"])?;
    if config.schema.is_some() {
        return Err(config.refuse_schema("`socket` has the fixed column `value`. Remove the schema."));
    }
    let host = options.require("host")?.trim().to_owned();
    options.require("port")?;
    let written = |name| options.as_written(name).unwrap_or_default();
    Ok(Arc::new(Socket {
        host,
        port: options.integer("port", 1..=u16::MAX.into())?.unwrap_or_default() as u16,
        address: format!("{}:{}", written("host"), written("port")),
        with_timestamp: options.boolean("includeTimestamp")?.unwrap_or(false),
    }))
}

fn position(lines: i64) -> Position {
    Position::from([(LINES.to_owned(), Offset::at(lines))])
}

fn lines_before(position: &Position) -> i64 {
    position.get(LINES).map_or(0, |lines| lines.next)
}

#[async_trait]
impl Source for Socket {
    fn description(&self) -> String {
        format!("TextSocketV2[{}]", self.address)
    }

    fn identity(&self) -> String {
        "socket".to_owned()
    }

    fn schema(&self) -> SchemaRef {
        let timestamp = self.with_timestamp.then(|| types::field("timestamp", types::timestamp()));
        let fields: Vec<_> = [types::field("value", DataType::Utf8)].into_iter().chain(timestamp).collect();
        Arc::new(Schema::new(fields))
    }

    fn render(&self, position: &Position) -> Value {
        (lines_before(position) - 1).into()
    }

    async fn tasks(&self, _default: usize) -> Result<usize> {
        Ok(1)
    }

    async fn coordinator(&self, _state: Vec<(Vec<u8>, Vec<u8>)>) -> Result<Box<dyn SourceCoordinator>> {
        Ok(Box::new(Coordinator { socket: self.clone(), incoming: None, waiting: Vec::new(), offered: None }))
    }

    fn reader(&self, context: ReaderContext) -> Result<Box<dyn SourceReader>> {
        Ok(Box::new(Reader { schema: self.schema(), context, lines: Vec::new().into_iter() }))
    }
}

impl Socket {
    /// The connection closes when the receiver is dropped.
    async fn connect(&self) -> Result<mpsc::Receiver<Result<Line>>> {
        let connecting =
            tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect((self.host.as_str(), self.port)));
        let stream = connecting.await.unwrap_or_else(|late| Err(late.into())).map_err(|error| {
            Error::unavailable(format_args!(
                "cannot connect to `{}`: {error}. Start a server there first, such as `nc -lk PORT`.",
                self.address
            ))
        })?;
        let (sender, receiver) = mpsc::channel(WAITING_LINES);
        let socket = self.clone();
        tokio::spawn(async move {
            let mut stream = BufReader::new(stream);
            loop {
                let line = tokio::select! {
                    line = socket.next_line(&mut stream) => line,
                    () = sender.closed() => return,
                };
                let Some(line) = line.transpose() else {
                    return tracing::warn!(
                        "`{}` has closed the connection, so no more lines come.",
                        socket.address
                    );
                };
                let failed = line.is_err();
                if sender.send(line).await.is_err() || failed {
                    return;
                }
            }
        });
        Ok(receiver)
    }

    async fn next_line(&self, stream: &mut BufReader<TcpStream>) -> Result<Option<Line>> {
        let mut bytes = Vec::new();
        let count = stream.take(MOST_LINE_BYTES + 1).read_until(b'\n', &mut bytes).await;
        let count = count.map_err(|error| {
            Error::unavailable(format_args!("cannot read from `{}`: {error}", self.address))
        })?;
        let line = bytes.strip_suffix(b"\n").unwrap_or(&bytes);
        if line.len() as u64 > MOST_LINE_BYTES {
            return Err(Error::bad_data(format_args!(
                "`{}` sent a line longer than the limit of {} KiB. Send such records through files or Kafka.",
                self.address,
                MOST_LINE_BYTES >> 10
            )));
        }
        let text = String::from_utf8_lossy(line.strip_suffix(b"\r").unwrap_or(line));
        Ok((count > 0).then(|| (text.into_owned(), chrono::Utc::now().timestamp_millis())))
    }
}

struct Coordinator {
    socket: Socket,
    incoming: Option<mpsc::Receiver<Result<Line>>>,
    waiting: Vec<Result<Line>>,
    /// The end of the range last made of `waiting`, and its number of lines.
    offered: Option<(Position, usize)>,
}

impl Coordinator {
    /// Those before a failure, which is reported once they have been read.
    fn lines(&self) -> Vec<&Line> {
        self.waiting.iter().map_while(|line| line.as_ref().ok()).collect()
    }
}

#[async_trait]
impl SourceCoordinator for Coordinator {
    async fn initial_position(&mut self) -> Result<Position> {
        Ok(position(0))
    }

    async fn refresh(&mut self, _position: &Position) -> Result<()> {
        let mut bytes: usize = self.lines().iter().map(|(text, _)| text.len() + size_of::<Line>()).sum();
        let incoming = match &mut self.incoming {
            Some(incoming) => incoming,
            None => self.incoming.insert(self.socket.connect().await?),
        };
        while bytes < BATCH_BYTES
            && let Ok(line) = incoming.try_recv()
        {
            bytes += line.as_ref().map_or(0, |(text, _)| text.len()) + size_of::<Line>();
            self.waiting.push(line);
        }
        match self.waiting.first() {
            Some(Err(error)) => Err(error.clone()),
            _ => Ok(()),
        }
    }

    fn next_range(&mut self, start: &Position, _limit: Limit) -> Result<Option<Range>> {
        let lines = self.lines();
        if lines.is_empty() {
            return Ok(None);
        }
        let (count, detail) = (lines.len(), serde_json::json!({LINES: lines}));
        let end = position(lines_before(start) + count as i64);
        self.offered = Some((end.clone(), count));
        Ok(Some(Range { start: start.clone(), end, detail }))
    }

    fn consume(&mut self, range: &Range) -> Result<Vec<rillway_core::state::Change>> {
        if let Some((_, count)) = self.offered.take_if(|(end, _)| *end == range.end) {
            self.waiting.drain(..count);
        }
        Ok(Vec::new())
    }

    fn backlog(&self, _position: &Position) -> Backlog {
        Backlog::default()
    }
}

struct Reader {
    schema: SchemaRef,
    context: ReaderContext,
    lines: std::vec::IntoIter<Line>,
}

impl SourceReader for Reader {
    fn begin(&mut self, range: &Range) -> Result<()> {
        if self.context.task == 0 {
            let lines = Vec::deserialize(&range.detail[LINES]).map_err(|error| {
                Error::damaged(format_args!("a planned batch does not hold its lines: {error}"))
            })?;
            self.lines = lines.into_iter();
        }
        Ok(())
    }

    fn read(&mut self, _wait: Duration) -> Result<Read> {
        let (texts, micros): (Vec<String>, Vec<i64>) =
            self.lines.by_ref().take(CHUNK_ROWS).map(|(text, ms)| (text, ms * 1000)).unzip();
        if texts.is_empty() {
            return Ok(Read::Finished);
        }
        let times = TimestampMicrosecondArray::from(micros).with_data_type(types::timestamp());
        let mut columns: Vec<ArrayRef> = vec![Arc::new(StringArray::from(texts)), Arc::new(times)];
        columns.truncate(self.schema.fields().len());
        let batch = RecordBatch::try_new(self.schema.clone(), columns)?.project(&self.context.columns)?;
        Ok(Read::Chunk(Chunk::of(batch)))
    }
}
