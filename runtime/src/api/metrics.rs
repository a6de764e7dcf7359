//! The driver's instruments. `docs/monitoring.md` lists them, and the chart's alerts and dashboard read them.

use std::time::Duration;

use rillway_telemetry::KeyValue;
use rillway_telemetry::metrics::{Counter, Gauge, Histogram, durations, meter};

use super::summary::{BatchSummary, LatencyPercentile};
use crate::query::Query;

pub struct Metrics {
    /// The query's, on every series.
    labels: Vec<KeyValue>,
    running: Gauge<u64>,
    runs: Counter<u64>,
    failures: Counter<u64>,
    batches: Counter<u64>,
    batch_duration: Histogram<f64>,
    phase_time: Counter<f64>,
    commit_duration: Histogram<f64>,
    input_rows: Counter<u64>,
    malformed_records: Counter<u64>,
    output_rows: Counter<u64>,
    late_rows: Counter<u64>,
    lag_records: Gauge<u64>,
    lag_bytes: Gauge<u64>,
    state_rows: Gauge<u64>,
    state_memory: Gauge<u64>,
    watermark: Gauge<f64>,
    watermark_delay: Gauge<f64>,
    last_commit: Gauge<f64>,
    last_trigger: Gauge<f64>,
    trigger_interval: Gauge<f64>,
    commit_interval: Gauge<f64>,
    latency: Gauge<f64>,
    stage_rows: Counter<u64>,
    stage_busy: Counter<f64>,
    stage_blocked: Counter<f64>,
    task_busy: Gauge<f64>,
}

impl Metrics {
    pub fn new(labels: Vec<KeyValue>) -> Self {
        type Text = &'static str;
        let meter = meter();
        let counter = |name: Text, about: Text| meter.u64_counter(name).with_description(about).build();
        let from_zero = |name: Text, about: Text| {
            let counter = counter(name, about);
            // A series that starts at zero lets a rate see its first increase.
            counter.add(0, &labels);
            counter
        };
        let gauge = |name: Text, about: Text| meter.u64_gauge(name).with_description(about);
        let time =
            |name: Text, about: Text| meter.f64_gauge(name).with_description(about).with_unit("s").build();
        let spent =
            |name: Text, about: Text| meter.f64_counter(name).with_description(about).with_unit("s").build();
        Self {
            running: gauge("rillway.running", "1 while the query processes input.").build(),
            runs: from_zero("rillway.runs", "Starts and rollbacks of this driver."),
            failures: from_zero("rillway.failures", "Failed runs of this driver."),
            batches: from_zero("rillway.batches", "Finished batches."),
            batch_duration: durations(
                "rillway.batch.duration",
                "A batch's time, from looking for input to its end.",
            ),
            phase_time: spent("rillway.batch.phase", "Batches' time, by phase."),
            commit_duration: durations(
                "rillway.commit.duration",
                "Writing and publishing a commit's record.",
            ),
            input_rows: from_zero("rillway.input.rows", "Rows read in finished batches."),
            malformed_records: from_zero(
                "rillway.malformed.records",
                "Records that could not be read whole.",
            ),
            output_rows: from_zero("rillway.output.rows", "Rows written in finished batches."),
            late_rows: from_zero("rillway.late.rows", "Rows or groups dropped by the watermark."),
            lag_records: gauge("rillway.lag.records", "Records that the query has not read.").build(),
            lag_bytes: gauge("rillway.lag", "Files that the query has not read.").with_unit("By").build(),
            state_rows: gauge("rillway.state.rows", "Entries of state.").build(),
            state_memory: gauge("rillway.state.memory", "Memory of the state's hot tables.")
                .with_unit("By")
                .build(),
            watermark: time("rillway.watermark", "The event-time watermark, since the epoch."),
            watermark_delay: time(
                "rillway.watermark.delay",
                "How far the watermark was behind the clock at the last trigger.",
            ),
            last_commit: time("rillway.last_commit", "The time of the last commit, since the epoch."),
            last_trigger: time("rillway.last_trigger", "When a batch last ended or no input was found."),
            trigger_interval: time(
                "rillway.trigger.interval",
                "The time that the manifest asks for between triggers.",
            ),
            commit_interval: time(
                "rillway.commit.interval",
                "The longest time that the manifest asks for between commits.",
            ),
            latency: time(
                "rillway.latency",
                "Latency percentiles of the last real-time batch that had rows.",
            ),
            stage_rows: counter("rillway.stage.rows", "Rows that a stage took in."),
            stage_busy: spent("rillway.stage.busy", "Time that a stage's mean task worked."),
            stage_blocked: spent(
                "rillway.stage.back_pressured",
                "Time that a stage's mean task waited for the next stage.",
            ),
            task_busy: meter
                .f64_gauge("rillway.task.busy_share")
                .with_description("The share of the last real-time batch in which a task worked.")
                .build(),
            labels,
        }
    }

    fn and<const N: usize>(&self, more: [KeyValue; N]) -> Vec<KeyValue> {
        self.labels.iter().cloned().chain(more).collect()
    }

    pub fn set_running(&self, is_running: bool) {
        self.running.record(is_running.into(), &self.labels);
    }

    pub fn count_run(&self, query: &Query) {
        self.runs.add(1, &self.labels);
        let of_trigger = query.trigger.interval();
        let of_commits = of_trigger + query.checkpointing.async_progress.unwrap_or_default();
        self.trigger_interval.record(of_trigger.as_secs_f64(), &self.labels);
        self.commit_interval.record(of_commits.as_secs_f64(), &self.labels);
    }

    pub fn count_failure(&self) {
        self.failures.add(1, &self.labels);
    }

    pub fn record_trigger(&self, millis: i64, watermark_delay: Option<Duration>) {
        self.last_trigger.record(millis as f64 / 1e3, &self.labels);
        watermark_delay.inspect(|delay| self.watermark_delay.record(delay.as_secs_f64(), &self.labels));
    }

    pub fn record_commit(&self, millis: i64, took: Option<Duration>) {
        self.last_commit.record(millis as f64 / 1e3, &self.labels);
        took.inspect(|took| self.commit_duration.record(took.as_secs_f64(), &self.labels));
    }

    pub fn record_batch(&self, query: &Query, batch: &BatchSummary) {
        let labels = &self.labels;
        self.batches.add(1, labels);
        self.batch_duration.record(batch.duration.as_secs_f64(), labels);
        for (phase, time) in batch.phases.named() {
            self.phase_time.add(time.as_secs_f64(), &self.and([KeyValue::new("phase", phase)]));
        }
        self.input_rows.add(batch.input_rows, labels);
        self.malformed_records.add(batch.malformed_records, labels);
        self.output_rows.add(batch.output_rows, labels);
        self.late_rows.add(batch.state.rows_dropped_by_watermark, labels);
        self.state_rows.record(batch.state.rows_total, labels);
        self.state_memory.record(batch.state.memory_bytes, labels);
        batch.lag_records.inspect(|records| self.lag_records.record(*records, labels));
        batch.lag_bytes.inspect(|bytes| self.lag_bytes.record(*bytes, labels));
        batch.watermark.inspect(|watermark| self.watermark.record(watermark.0 as f64 / 1e3, labels));
        for LatencyPercentile { kind, percent, latency } in &batch.latencies {
            let own = [KeyValue::new("kind", *kind), KeyValue::new("percentile", *percent as i64)];
            self.latency.record(latency.as_secs_f64(), &self.and(own));
        }
        self.record_loads(query, batch);
    }

    fn record_loads(&self, query: &Query, batch: &BatchSummary) {
        let of_stage = |id: usize, name: String| {
            self.and([KeyValue::new("stage_id", id as i64), KeyValue::new("stage", name)])
        };
        for (index, stage) in query.flow.stages.iter().enumerate() {
            let id = query.stage_id(index);
            let (load, labels) = (batch.stages[id], of_stage(id, query.stage_name(stage)));
            self.stage_rows.add(load.rows, &labels);
            self.stage_busy.add(load.busy.as_secs_f64(), &labels);
            self.stage_blocked.add(load.blocked.as_secs_f64(), &labels);
        }
        for load in &batch.tasks {
            let mut labels = of_stage(load.stage_id, load.stage.clone());
            labels.push(KeyValue::new("task", load.task as i64));
            self.task_busy.record(load.busy_share, &labels);
        }
    }
}
