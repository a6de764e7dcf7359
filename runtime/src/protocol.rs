//! What a driver and its workers say to each other. In one process these travel as they are; between
//! processes, as JSON. Both sides run the same release, so none of this is a stored format.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rillway_core::Error;
use rillway_core::entries::Due;
use rillway_core::operator::{StateMetrics, Watermark};
use rillway_core::source::{Position, Range};
use rillway_operators::event_time::EventTimes;
use rillway_storage::contents::StateFile;
use rillway_storage::record::StateRecord;
use rillway_storage::snapshot::Snapshot;
use rillway_telemetry::Parent;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::definition::Definition;
use crate::latency::{Latencies, Stamps};

/// An executor's first message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Registration {
    pub name: String,
    /// Its Flight server, as `host:port`.
    pub address: String,
    pub slots: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    /// Ends any earlier run's tasks, and starts those of the worker with this index.
    Deploy {
        deployment: Arc<Deployment>,
        worker: usize,
    },
    Order {
        run: u64,
        order: Arc<Order>,
    },
    /// Before a handover: asks whether the executor can reach all that the query needs.
    Examine(Arc<Definition>),
    /// Ends the run's tasks.
    Halt,
    /// The executor should end.
    Dismiss,
}

/// One run of the dataflow. Plans are not sent: each worker plans again, and must reach the same fingerprint.
#[derive(Debug, Serialize, Deserialize)]
pub struct Deployment {
    pub query_id: Uuid,
    pub run: u64,
    pub definition: Definition,
    pub fingerprint: u32,
    /// By stage and task: the worker that runs it. The driver is worker 0.
    pub placement: Vec<Vec<usize>>,
    /// By worker: its Flight server.
    pub addresses: Vec<String>,
    pub first_batch_id: u64,
    /// The first batch whose plan is not durable yet.
    pub first_unplanned: u64,
    pub state: BTreeMap<String, StateRecord>,
}

/// Source tasks obey these one after another. All other tasks follow their input.
#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// Starts a planned batch, whose time is so many microseconds after the epoch.
    Begin {
        time: i64,
    },
    Read {
        source: usize,
        range: Range,
    },
    /// Adds splits to those that are read without end.
    Follow {
        source: usize,
        start: Position,
    },
    /// The source's splits ended at `ends` when the mark was made. For ranges it stands after those ordered so far.
    Mark {
        source: usize,
        ends: Position,
        mark: Mark,
    },
    /// Stays at the present position for the rest of the run.
    StopReading,
    Barrier(Barrier),
    /// This and the next are for a worker, and not for its tasks. The plans of all batches before this one are durable.
    Recorded {
        next_batch_id: u64,
    },
    Snapshot(SnapshotOrder),
}

/// A place in a source, with watermarks that rows before it justify. The module `event_time` says what a clock makes of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mark {
    pub number: u64,
    /// By clock.
    pub watermarks: Vec<Watermark>,
    /// Of a record that raised them.
    pub stamps: Stamps,
}

impl Mark {
    /// What all of several inputs have reached, if this is the latest to arrive. It has no watermarks if one has none.
    pub fn least<'a>(&self, all: impl Iterator<Item = &'a Vec<Watermark>>) -> Self {
        let mut least = self.clone();
        for other in all {
            least.watermarks =
                least.watermarks.iter().zip(other).map(|(own, other)| *own.min(other)).collect();
        }
        least
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SnapshotOrder {
    /// The driver's number for the files' part of their state.
    pub shard: usize,
    pub worker: usize,
    pub snapshot: Snapshot,
}

/// It flows from the sources through every task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Barrier {
    /// A planned batch's watermark for each clock, which the clock sends just ahead of the barrier.
    pub watermarks: Option<Arc<[Watermark]>>,
    /// One that does not comes right after one that did, and only saves.
    pub ends_batch: bool,
    /// Whether tasks make all changes and output so far durable, for a commit.
    pub saves: bool,
    /// Of a real-time run that stops as asked.
    pub is_last: bool,
    /// The driver's span for the batch or the checkpoint, if that is traced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<Parent>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub run: u64,
    pub news: News,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum News {
    /// A task has restored its state and waits for input.
    Ready,
    /// In real-time mode: a task has done something that the batch's commit must hold.
    Active {
        /// None after a shuffle.
        source: Option<usize>,
        batch_id: u64,
        clocks: Vec<ClockReading>,
        /// Of its last rows.
        stamps: Stamps,
    },
    /// In real-time mode: a task has read its share of a range.
    RangeRead {
        source: usize,
    },
    /// In real-time mode, or in a long range of a query that ends: a task has read so much more.
    Reading {
        source: usize,
        rows: u64,
        bytes: u64,
    },
    /// In micro-batch mode: a source that names no ranges has input for this batch.
    Waiting {
        source: usize,
        batch_id: u64,
    },
    /// A task has passed a barrier that ends a batch.
    Epoch(EpochReport),
    /// All that a task had at a barrier that saves is durable.
    Saved(SaveReport),
    Snapshot {
        shard: usize,
        files: Vec<StateFile>,
    },
    Failed(Error),
    /// Of no run: the executor has been told to end, and would like to do so at a checkpoint.
    Leaving,
    /// Of no run: the answer to [`Command::Examine`], with the fault if there is one.
    Examined(Option<Error>),
    /// Of no run: what the executor has logged, for the live page.
    Warning(String),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct EpochReport {
    pub input: Option<InputReport>,
    pub clocks: Vec<ClockReading>,
    pub states: Vec<StateReport>,
    /// A sink's index, and the rows written to it.
    pub outputs: Vec<(usize, u64)>,
    /// An observation's index, and its metrics.
    pub observed: Vec<(usize, serde_json::Value)>,
    pub load: Load,
}

/// Where a task's time went since the barrier before.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Load {
    pub stage: usize,
    pub task: usize,
    pub elapsed: Duration,
    /// Waiting for input.
    pub idle: Duration,
    /// Waiting for the next stage to take its rows.
    pub blocked: Duration,
    /// That it took in.
    pub rows: u64,
}

impl Load {
    pub fn busy(&self) -> Duration {
        self.elapsed.saturating_sub(self.idle + self.blocked)
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct InputReport {
    pub source: usize,
    pub rows: u64,
    pub malformed: u64,
    /// Of the splits that the task follows.
    pub position: Position,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ClockReading {
    pub clock: usize,
    /// Since the last barrier.
    pub times: Option<EventTimes>,
    /// The task's own, in real-time mode.
    pub watermark: Watermark,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StateReport {
    pub id: String,
    pub watermark: Watermark,
    /// The last watermark by which it dropped entries.
    pub horizon: Option<Watermark>,
    pub alarm: Due,
    pub metrics: StateMetrics,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SaveReport {
    /// The first batch after the barrier.
    pub next_batch_id: u64,
    pub files: Vec<(Holder, Vec<StateFile>)>,
    /// A sink's name, and what it has staged.
    pub parts: Vec<(String, Vec<serde_json::Value>)>,
    /// They are whole only now, since a sink's target may confirm rows after the barrier.
    pub latencies: Latencies,
}

/// Whose state some files are, by its name in a record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Holder {
    Source(String),
    State(String),
}

/// Where a worker's reports go. Sending never blocks or fails: a lost driver is noticed elsewhere.
#[derive(Clone)]
pub struct Reporter {
    run: u64,
    deliver: Arc<dyn Fn(Report) + Send + Sync>,
}

impl Reporter {
    pub fn new(run: u64, deliver: impl Fn(Report) + Send + Sync + 'static) -> Self {
        Self { run, deliver: Arc::new(deliver) }
    }

    pub fn send(&self, news: News) {
        (self.deliver)(Report { run: self.run, news });
    }
}
