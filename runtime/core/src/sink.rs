//! What a connector implements to be a sink.

use std::pin::Pin;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::table::NamedTable;
use crate::{CancellationToken, Result};

/// A checked configuration; making one does no I/O.
#[async_trait]
pub trait Sink: Send + Sync {
    /// Spark's `sink.description`, made of options as they were written.
    fn description(&self) -> String;

    /// Whether all rows go to one writer in the driver, instead of one writer in each task.
    fn runs_in_driver(&self) -> bool {
        false
    }

    /// Whether a batch's id must stand for the same rows when it is replayed.
    fn needs_planned_batches(&self) -> bool {
        false
    }

    /// Whether its target may know a replay by the task that sends it, so that each should get the same rows again.
    fn shows_its_tasks(&self) -> bool {
        false
    }

    /// Reaches the target before a run starts, so that an idle query does not look healthy without it.
    async fn check(&self) -> Result<()> {
        Ok(())
    }

    /// The rows written so far, if the sink keeps them for SQL to read.
    fn table(&self) -> Option<NamedTable> {
        None
    }

    /// What no other sink of the query may write to, and the option that names it. It is never stored.
    fn exclusive_target(&self) -> Option<(String, &'static str)> {
        None
    }

    /// Present if the writers only [stage](SinkWriter::stage) rows, which a commit then shows exactly once.
    fn publisher(&self) -> Option<Arc<dyn Publisher>> {
        None
    }

    /// Called on the task's thread.
    fn writer(&self, context: WriterContext) -> Result<Box<dyn SinkWriter>>;
}

pub struct WriterContext {
    /// Its number within its stage.
    pub task: usize,
    /// Tells it from every other writer of any query, and is the same in the next run.
    pub identity: String,
    pub run: u64,
    /// Whether rows must leave as they arrive, instead of by the end of the batch.
    pub real_time: bool,
    /// The bytes that the writer may hold.
    pub memory: usize,
    /// For writers whose client is asynchronous.
    pub runtime: tokio::runtime::Handle,
    /// Ends any wait, with [`Error::cancelled`](crate::Error::cancelled).
    pub cancel: CancellationToken,
}

/// It may block its thread, which is how a slow target slows the sources.
pub trait SinkWriter {
    fn write(&mut self, batch_id: u64, rows: &RecordBatch) -> Result<()>;

    /// Real-time mode's `write`. A writer that sends in the background keeps the receipt until the rows have arrived.
    fn write_timed(&mut self, batch_id: u64, rows: &RecordBatch, _receipt: Receipt) -> Result<()> {
        self.write(batch_id, rows)
    }

    /// Follows one or several `write_timed`, before the task waits. Until then a writer may leave its thread asleep.
    fn hand_over(&mut self) {}

    /// Ends a batch, which may be empty. When this returns, the target has every row written so far: the
    /// commit follows. In real-time mode a writer leaves that wait to `stage`, so that the stream goes on.
    fn flush(&mut self, batch_id: u64) -> Result<()>;

    /// Follows the flush of a batch that will be committed, and hands over all rows since the last such one.
    fn stage(&mut self) -> Result<Option<Staging>> {
        Ok(None)
    }
}

/// Says for which rows some SQL holds.
pub type Condition = Arc<dyn Fn(&RecordBatch) -> Result<BooleanArray> + Send + Sync>;

/// Dropping it ends the latency of some rows.
pub type Receipt = Box<dyn Send + Sync>;

/// Ends when the rows are durable, and gives the parts that a [`Publisher`] takes, if the sink has one.
pub type Staging = Pin<Box<dyn Future<Output = Result<Vec<Value>>> + Send>>;

/// Whose publications a target takes. Targets store it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Author {
    /// None for a query that has yet to run.
    pub query_id: Option<String>,
    pub sink: String,
}

/// The driver's side of an exactly-once sink. A sink numbers its publications itself, apart from batches.
#[async_trait]
pub trait Publisher: Send + Sync {
    /// Where the rows go, as it was written. Numbers mean nothing in another target.
    fn target(&self) -> String;

    /// How rows are arranged there, in words. It may not change while the target stays.
    fn layout(&self) -> String;

    /// Refuses a target that another author owns, or that has lost some of the publications `made`. It only reads.
    async fn check(&self, author: &Author, made: u64) -> Result<()>;

    /// Takes the target, and returns the number of the next publication. The checkpoint expects `next`, if any.
    async fn claim(&self, author: &Author, next: Option<u64>) -> Result<u64>;

    /// Shows all the parts at once. A repeat does nothing.
    async fn publish(&self, author: &Author, number: u64, parts: &[Value]) -> Result<()>;

    /// The last batch that the Spark query with this id has published in the target.
    async fn last_batch_of_spark(&self, _query_id: &str) -> Result<Option<u64>> {
        Ok(None)
    }
}
