//! A batch, in the figures that the status, the metrics and the live page show.

use std::ops::AddAssign;
use std::time::Duration;

use rillway_core::operator::{StateMetrics, Watermark};
use rillway_core::source::Backlog;
use serde::Serialize;

#[derive(Debug, Default)]
pub struct BatchSummary {
    pub batch_id: u64,
    pub duration: Duration,
    pub phases: Phases,
    pub input_rows: u64,
    pub input_rows_per_second: f64,
    pub malformed_records: u64,
    pub output_rows: u64,
    pub lag_records: Option<u64>,
    pub lag_bytes: Option<u64>,
    pub unread: Vec<Unread>,
    pub watermark: Option<Watermark>,
    pub state: StateMetrics,
    /// By the stage's id.
    pub stages: Vec<StageLoad>,
    /// In real-time mode, as are the tasks.
    pub latencies: Vec<LatencyPercentile>,
    pub tasks: Vec<TaskLoad>,
}

/// What is left of a source that can tell.
#[derive(Clone, Copy, Debug)]
pub struct Unread {
    pub source: usize,
    pub amount: u64,
    /// Or else in records.
    pub is_in_bytes: bool,
}

/// Where a batch's time went.
#[derive(Clone, Copy, Debug, Default)]
pub struct Phases {
    pub look: Duration,
    pub write_plan: Duration,
    pub execute: Duration,
    pub commit: Duration,
}

#[derive(Debug)]
pub struct LatencyPercentile {
    pub kind: &'static str,
    pub percent: u64,
    pub latency: Duration,
}

/// What a stage did since the batch before. Times are its tasks' mean, but for `busiest`.
#[derive(Clone, Copy, Debug, Default)]
pub struct StageLoad {
    pub rows: u64,
    pub busy: Duration,
    pub busiest: Duration,
    pub blocked: Duration,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskLoad {
    /// Its place among the status's stages, whose names may repeat.
    pub stage_id: usize,
    pub stage: String,
    pub task: usize,
    pub busy_share: f64,
    pub back_pressured_share: f64,
}

impl Unread {
    pub fn of(source: usize, backlog: &Backlog) -> Option<Self> {
        Some(Self {
            source,
            amount: backlog.records.or(backlog.bytes)?,
            is_in_bytes: backlog.records.is_none(),
        })
    }
}

impl Phases {
    /// In order.
    pub fn named(self) -> [(&'static str, Duration); 4] {
        [("look", self.look), ("plan", self.write_plan), ("execute", self.execute), ("commit", self.commit)]
    }

    pub fn total(self) -> Duration {
        self.look + self.write_plan + self.execute + self.commit
    }
}

impl AddAssign for Phases {
    fn add_assign(&mut self, other: Self) {
        self.look += other.look;
        self.write_plan += other.write_plan;
        self.execute += other.execute;
        self.commit += other.commit;
    }
}

impl AddAssign for StageLoad {
    fn add_assign(&mut self, other: Self) {
        self.rows += other.rows;
        self.busy += other.busy;
        self.busiest += other.busiest;
        self.blocked += other.blocked;
    }
}
