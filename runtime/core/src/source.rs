//! What a connector implements to be a source.
//!
//! A [`Source`] is a checked configuration; making one does no I/O. The driver asks it for a
//! [`SourceCoordinator`], which decides what is read. Each task asks it for a [`SourceReader`], which reads.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::bell::Bell;
use crate::state::Change;
use crate::{CancellationToken, Error, Result};

/// How far one split has been read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredOffset", into = "StoredOffset")]
pub struct Offset {
    /// The first that has *not* been read. It rises as the split is read.
    pub next: i64,
    /// Where to go on, if a number cannot say that. Only its connector reads it.
    pub bookmark: Option<String>,
}

impl Offset {
    pub fn at(next: i64) -> Self {
        Self { next, bookmark: None }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredOffset {
    Plain(i64),
    Marked(i64, String),
}

impl From<StoredOffset> for Offset {
    fn from(stored: StoredOffset) -> Self {
        match stored {
            StoredOffset::Plain(next) => Self::at(next),
            StoredOffset::Marked(next, bookmark) => Self { next, bookmark: Some(bookmark) },
        }
    }
}

impl From<Offset> for StoredOffset {
    fn from(Offset { next, bookmark }: Offset) -> Self {
        bookmark.map_or(Self::Plain(next), |bookmark| Self::Marked(next, bookmark))
    }
}

/// How far a source has been read: an offset for each split (a Kafka partition, say). Checkpoints store it, so
/// a connector never renames its splits.
pub type Position = BTreeMap<String, Offset>;

/// A fixed piece of input. Reading it again gives the same rows. Checkpoints store it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Range {
    /// The position before, with any split that has appeared since, at its first offset.
    pub start: Position,
    pub end: Position,
    /// What else a reader needs, such as the names of files. It holds no expanded `$(NAME)`.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub detail: Value,
}

/// How much input the next range takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// What options such as `maxFilesPerTrigger` allow.
    PerTrigger,
    /// All that there is.
    None,
}

/// The input that lies beyond a position, as of the last refresh.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Backlog {
    pub latest: Option<Position>,
    pub records: Option<u64>,
    /// Of files, whose records nobody has counted.
    pub bytes: Option<u64>,
    /// Spark's `sources[].metrics`.
    pub metrics: BTreeMap<String, String>,
}

impl Backlog {
    pub fn of_files(sizes: impl Iterator<Item = u64>) -> Self {
        let (files, bytes) = sizes.fold((0, 0), |(files, bytes), size| (files + 1, bytes + size));
        let metrics = [("numFilesOutstanding", files), ("numBytesOutstanding", bytes)];
        let metrics = metrics.map(|(name, value)| (name.to_owned(), value.to_string())).into();
        Self { bytes: Some(bytes), metrics, ..Self::default() }
    }
}

/// What a Spark query's checkpoint says of one of its sources.
#[derive(Clone, Debug, Default)]
pub struct SparkSource {
    /// Its line of the offset log. Null if it has read nothing.
    pub offset: Value,
    /// The files that it has read: each URI, with its modification time in milliseconds.
    pub files: Vec<(String, i64)>,
}

/// Work beside the stream, whose failure costs no row.
pub type Chore = Pin<Box<dyn Future<Output = Result<()>> + Send>>;

#[async_trait]
pub trait Source: Send + Sync {
    /// Spark's `sources[].description`, made of options as they were written.
    fn description(&self) -> String;

    /// What is read (the topics, the path), as it was written. A position means nothing under another
    /// identity, so a checkpoint refuses a source whose identity has changed.
    fn identity(&self) -> String;

    fn schema(&self) -> SchemaRef;

    /// Whether readers can [`follow`](SourceReader::follow) this source. In real-time mode the driver feeds
    /// the others one range after another.
    fn can_follow(&self) -> bool {
        false
    }

    /// Whether a range stands for the same rows each time. If not, no batch is planned beforehand: readers always
    /// [`follow`](SourceReader::follow), and a range only tells them to hand over what they have.
    fn names_ranges(&self) -> bool {
        true
    }

    /// The position and the state with which to go on after a source of Spark's, if that read the same input.
    fn succeed(&self, _spark: &SparkSource) -> Option<(Position, Vec<Change>)> {
        None
    }

    /// A position in the shape of Spark's `startOffset` and `endOffset`.
    fn render(&self, position: &Position) -> Value;

    /// Fails if the input cannot be reached, and changes nothing.
    async fn check(&self) -> Result<()> {
        Ok(())
    }

    /// How many tasks read, from 1 to 1,024. It does I/O only if the options leave that open.
    async fn tasks(&self, default: usize) -> Result<usize>;

    /// `state` holds the live entries of all that [`SourceCoordinator::consume`] returned up to the last commit.
    async fn coordinator(&self, state: Vec<(Vec<u8>, Vec<u8>)>) -> Result<Box<dyn SourceCoordinator>>;

    /// Called on the task's thread.
    fn reader(&self, context: ReaderContext) -> Result<Box<dyn SourceReader>>;
}

/// The driver's side of a source. Its calls end within a deadline, and may be dropped at any await.
#[async_trait]
pub trait SourceCoordinator: Send {
    /// Where a new query starts. It is asked once, and recorded before the first read.
    async fn initial_position(&mut self) -> Result<Position>;

    /// Looks for new input. Nothing else does, so `availableNow` calls it once and then drains the ranges.
    async fn refresh(&mut self, position: &Position) -> Result<()>;

    /// The next piece of what the last refresh saw, or `None` if `position` is at its end.
    fn next_range(&mut self, position: &Position, limit: Limit) -> Result<Option<Range>>;

    /// Marks a range as read, and returns what that changes in the source's state. The range may come from a
    /// checkpoint instead of `next_range`. It is called before the next `refresh` or `next_range`.
    fn consume(&mut self, _range: &Range) -> Result<Vec<Change>> {
        Ok(Vec::new())
    }

    fn backlog(&self, position: &Position) -> Backlog;

    /// Follows a commit of all input before `position`. Commits that land while a chore runs are told of as one.
    fn acknowledge(&mut self, _position: &Position) -> Option<Chore> {
        None
    }

    /// What [`Source::tasks`] would say as of the last refresh, if that can change while the query runs.
    fn tasks(&self) -> Option<usize> {
        None
    }

    /// How long it is until there is input past `position`, if the source can tell.
    fn next_due_in(&self, _position: &Position) -> Option<Duration> {
        None
    }
}

pub struct ReaderContext {
    /// This task's number, below `tasks`. Together the tasks read each row of a range once.
    pub task: usize,
    pub tasks: usize,
    /// Whether it may take over part of a slower task's share. A range is then shared out differently each time.
    pub may_help: bool,
    /// The columns that the query uses, as rising indices into the source's schema. There may be none.
    pub columns: Vec<usize>,
    /// For readers whose client is asynchronous.
    pub runtime: tokio::runtime::Handle,
    /// Ends any wait, with [`Error::cancelled`].
    pub cancel: CancellationToken,
    /// A reader that follows rings it when there is something to read.
    pub bell: Arc<Bell>,
}

/// Rows as they leave a source.
#[derive(Debug)]
pub struct Chunk {
    /// The context's `columns`, and about [`CHUNK_ROWS`](crate::CHUNK_ROWS) rows at most.
    pub batch: RecordBatch,
    /// While following: the one split that all these rows came from.
    pub split: Option<String>,
    /// Records that could not be read whole, whether they were kept or dropped.
    pub malformed: u64,
    /// When each record entered the source, in microseconds since the epoch. Empty if the source does not know.
    /// Only real-time mode reads it.
    pub appended: Vec<i64>,
}

impl Chunk {
    pub fn of(batch: RecordBatch) -> Self {
        Self { batch, split: None, malformed: 0, appended: Vec::new() }
    }
}

#[derive(Debug)]
pub enum Read {
    Chunk(Chunk),
    /// Nothing arrived within the wait.
    Nothing,
    /// This task's share of the range has been read.
    Finished,
}

/// A task's side of a source. It may block its thread. A reader is given ranges or follows, and both
/// only if its source [names none](Source::names_ranges).
pub trait SourceReader {
    /// Starts on this task's share of a range. The range before it has finished.
    fn begin(&mut self, range: &Range) -> Result<()>;

    /// Starts to read without end this task's share of the splits in `start`, beside any that it follows
    /// already.
    fn follow(&mut self, _start: &Position) -> Result<()> {
        Err(Error::internal("this source cannot be followed"))
    }

    /// Takes what is waiting, and never lingers for more. If nothing is, it waits for `wait` at most.
    fn read(&mut self, wait: Duration) -> Result<Read>;

    /// Since the last call, as [`Backlog::bytes`] counts them. It is for a progress bar, and may lag.
    fn take_bytes_read(&mut self) -> u64 {
        0
    }

    /// Of a source that names no ranges: whether a batch would find something. The bell rings when that begins.
    fn has_waiting(&mut self) -> bool {
        false
    }

    /// While following: each of this task's splits, just past what `read` has returned.
    fn position(&self) -> Position {
        Position::new()
    }
}
