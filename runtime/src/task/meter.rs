//! Measures where a task's time goes, for the driver and for this process's own telemetry.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use rillway_telemetry::metrics::{Histogram, durations};
use rillway_telemetry::{KeyValue, Span};

use super::TaskContext;
use crate::protocol::{Barrier, Load};

pub struct Meter<'a> {
    context: &'a TaskContext,
    last_barrier: Instant,
    /// Later than that, if the batch was planned.
    began: SystemTime,
    idle: Duration,
    rows: u64,
    saves: Histogram<f64>,
    labels: Arc<[KeyValue]>,
}

/// Runs from a barrier until all that it saves is durable.
pub struct Stopwatch {
    started: Instant,
    saves: Histogram<f64>,
    labels: Arc<[KeyValue]>,
    _span: Span,
}

impl<'a> Meter<'a> {
    pub fn new(context: &'a TaskContext) -> Self {
        let mut labels = context.query.definition.identity().labels();
        labels.push(KeyValue::new("stage_id", context.query.stage_id(context.stage) as i64));
        labels.push(KeyValue::new("stage", context.query.stage_name(context.plan())));
        Self {
            context,
            last_barrier: Instant::now(),
            began: SystemTime::now(),
            idle: Duration::ZERO,
            rows: 0,
            saves: durations("rillway.save.duration", "Making a task's changes and output durable."),
            labels: labels.into(),
        }
    }

    pub fn begin(&mut self) {
        self.began = SystemTime::now();
    }

    pub fn count(&mut self, rows: usize) {
        self.rows += rows as u64;
    }

    pub fn rest(&mut self, idle: Duration) {
        self.idle += idle;
    }

    pub fn end_batch(&mut self, barrier: &Barrier, blocked: Duration) -> Load {
        let TaskContext { stage, task, query, .. } = self.context;
        let load = Load {
            stage: *stage,
            task: *task,
            elapsed: std::mem::replace(&mut self.last_barrier, Instant::now()).elapsed(),
            idle: std::mem::take(&mut self.idle),
            blocked,
            rows: std::mem::take(&mut self.rows),
        };
        let began = std::mem::replace(&mut self.began, SystemTime::now());
        let span = Span::under(barrier.trace, || query.stage_name(self.context.plan()), began);
        span.count("rows", load.rows);
        span.count("busy_ms", load.busy().as_millis() as u64);
        span.count("back_pressured_ms", blocked.as_millis() as u64);
        load
    }

    pub fn time_saving(&self, barrier: &Barrier) -> Stopwatch {
        Stopwatch {
            started: Instant::now(),
            saves: self.saves.clone(),
            labels: self.labels.clone(),
            _span: Span::under(barrier.trace, || "save".to_owned(), SystemTime::now()),
        }
    }
}

impl Stopwatch {
    pub fn stop(self) {
        self.saves.record(self.started.elapsed().as_secs_f64(), &self.labels);
    }
}
