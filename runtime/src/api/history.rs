//! What a driver remembers of its recent past, in bounded memory. It reads no clock: times are given, in milliseconds.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use rillway_core::operator::Watermark;
use serde::Serialize;

use super::summary::{BatchSummary, Phases, StageLoad, Unread};

/// The batches that end within this make one sample, so plots cover ten minutes or more.
const SAMPLE_MILLIS: i64 = 2000;
const KEPT_SAMPLES: usize = 300;
const KEPT_COMMITS: usize = 20;
const KEPT_NOTICES: usize = 50;
const LONGEST_NOTICE: usize = 4096;

/// Each list has its oldest first.
#[derive(Default)]
pub struct History {
    pub samples: VecDeque<Sample>,
    /// During the last sample, by the stage's id.
    pub stages: Vec<StageShares>,
    pub commits: VecDeque<CommitNote>,
    pub notices: VecDeque<Notice>,
    pub totals: Totals,
    /// When a batch last ended, or the trigger found no input.
    pub last_trigger: i64,
    /// Of a query that ends: what was unread before the first batch, and what is now.
    first_unread: Vec<Unread>,
    unread: Vec<Unread>,
    levels: Levels,
    /// None until rows have moved it.
    watermark: Option<Watermark>,
    open: OpenSample,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sample {
    /// Its end.
    pub time: i64,
    pub batches: u32,
    pub input_rate: f64,
    pub output_rate: f64,
    /// These three are None or empty if no batch ended.
    pub processing_rate: Option<f64>,
    pub phases_ms: BTreeMap<&'static str, f64>,
    pub longest_batch_ms: Option<f64>,
    /// From end to end, in real-time mode: the worst of its batches.
    pub latency_p50_ms: Option<f64>,
    pub latency_p99_ms: Option<f64>,
    pub watermark_delay_ms: Option<f64>,
    #[serde(flatten)]
    pub levels: Levels,
}

/// What stays as it is until the next batch.
#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Levels {
    pub lag_records: Option<u64>,
    pub lag_bytes: Option<u64>,
    pub state_rows: u64,
    pub state_bytes: u64,
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StageShares {
    pub rows_per_second: f64,
    pub busy: f64,
    pub busiest: f64,
    pub back_pressured: f64,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CommitNote {
    pub batch_id: u64,
    pub time: i64,
    /// None for the one from which a run started.
    pub took_ms: Option<f64>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    /// The last of `count`.
    pub time: i64,
    pub is_failure: bool,
    pub message: String,
    pub count: u64,
}

/// Of this process.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub batches: u64,
    pub input_rows: u64,
    pub output_rows: u64,
    pub malformed_records: u64,
    pub late_rows: u64,
    pub failures: u64,
    /// Read in the batch in hand, if that is a real-time one, or a long one of a query that ends.
    pub rows_in_hand: u64,
}

#[derive(Default)]
struct OpenSample {
    since: i64,
    batches: u32,
    input_rows: u64,
    output_rows: u64,
    working: Duration,
    longest: Duration,
    phases: Phases,
    stages: Vec<StageLoad>,
    latencies: [Option<Duration>; 2],
}

impl History {
    pub fn start_run(&mut self, now: i64) {
        if self.open.batches > 0 {
            self.close_sample(self.last_trigger);
        }
        (self.open, self.last_trigger) = (OpenSample { since: now, ..OpenSample::default() }, now);
        self.totals.rows_in_hand = 0;
    }

    pub fn find_input(&mut self, unread: Vec<Unread>) {
        if self.first_unread.is_empty() {
            self.first_unread.clone_from(&unread);
        }
        (self.unread, self.totals.rows_in_hand) = (unread, 0);
    }

    pub fn read_on(&mut self, source: usize, rows: u64, bytes: u64) {
        self.totals.rows_in_hand += rows;
        for unread in self.unread.iter_mut().filter(|unread| unread.source == source) {
            unread.amount = unread.amount.saturating_sub(if unread.is_in_bytes { bytes } else { rows });
        }
    }

    /// Of the input that was there at first. Units differ, so each source that had some counts alike.
    pub fn share_read(&self) -> Option<f64> {
        let share = |first: &Unread| {
            let now = self.unread.iter().find(|now| now.source == first.source && first.amount > 0)?;
            Some(1.0 - (now.amount as f64 / first.amount as f64).min(1.0))
        };
        let shares: Vec<f64> = self.first_unread.iter().filter_map(share).collect();
        (!shares.is_empty()).then(|| shares.iter().sum::<f64>() / shares.len() as f64)
    }

    pub fn end_batch(&mut self, batch: &BatchSummary, now: i64) {
        let totals = &mut self.totals;
        totals.batches += 1;
        totals.input_rows += batch.input_rows;
        totals.output_rows += batch.output_rows;
        totals.malformed_records += batch.malformed_records;
        totals.late_rows += batch.state.rows_dropped_by_watermark;
        totals.rows_in_hand = 0;
        self.unread.clone_from(&batch.unread);
        self.levels = Levels {
            lag_records: batch.lag_records,
            lag_bytes: batch.lag_bytes,
            state_rows: batch.state.rows_total,
            state_bytes: batch.state.memory_bytes,
        };
        self.watermark = batch.watermark.filter(|watermark| *watermark > Watermark::default());
        self.open.add(batch);
        self.end_trigger(now);
    }

    pub fn end_trigger(&mut self, now: i64) {
        self.last_trigger = now;
        if now - self.open.since >= SAMPLE_MILLIS {
            self.close_sample(now);
        }
    }

    pub fn watermark_delay(&self, now: i64) -> Option<Duration> {
        Some(Duration::from_millis(now.saturating_sub(self.watermark?.0).max(0) as u64))
    }

    /// Shows the batches after which no other has come for a while.
    pub fn catch_up(&mut self, now: i64) {
        if self.open.batches > 0 && now - self.last_trigger >= SAMPLE_MILLIS {
            self.close_sample(self.last_trigger);
        }
    }

    fn close_sample(&mut self, now: i64) {
        let open = std::mem::replace(&mut self.open, OpenSample { since: now, ..OpenSample::default() });
        let seconds = (now - open.since).max(1) as f64 / 1e3;
        let share = |time: Duration| (time.as_secs_f64() / seconds).min(1.0);
        let shares = open.stages.iter().map(|stage| StageShares {
            rows_per_second: stage.rows as f64 / seconds,
            busy: share(stage.busy),
            busiest: share(stage.busiest),
            back_pressured: share(stage.blocked),
        });
        self.stages = shares.collect();
        let has_batches = open.batches > 0;
        let means = open.phases.named().into_iter().filter(|_| has_batches);
        let sample = Sample {
            time: now,
            batches: open.batches,
            input_rate: open.input_rows as f64 / seconds,
            output_rate: open.output_rows as f64 / seconds,
            processing_rate: (open.input_rows > 0)
                .then(|| open.input_rows as f64 / open.working.as_secs_f64().max(1e-3)),
            phases_ms: means.map(|(name, time)| (name, millis(time / open.batches))).collect(),
            longest_batch_ms: has_batches.then_some(millis(open.longest)),
            latency_p50_ms: open.latencies[0].map(millis),
            latency_p99_ms: open.latencies[1].map(millis),
            watermark_delay_ms: self.watermark_delay(now).map(millis),
            levels: self.levels,
        };
        keep(&mut self.samples, sample, KEPT_SAMPLES);
    }

    pub fn commit(&mut self, commit: CommitNote) {
        if self.commits.back().is_none_or(|last| last.time != commit.time) {
            keep(&mut self.commits, commit, KEPT_COMMITS);
        }
    }

    pub fn notice(&mut self, message: &str, is_failure: bool, time: i64) {
        let message = message[..message.floor_char_boundary(LONGEST_NOTICE)].to_owned();
        let same = self.notices.iter().position(|old| old.message == message && old.is_failure == is_failure);
        let count = same.and_then(|place| self.notices.remove(place)).map_or(1, |old| old.count + 1);
        // A flood of warnings must not wash a failure away.
        if self.notices.len() == KEPT_NOTICES {
            self.notices.remove(self.notices.iter().position(|old| !old.is_failure).unwrap_or(0));
        }
        self.notices.push_back(Notice { time, is_failure, message, count });
    }

    /// The id of the stage with the busiest task. Waiting for the next stage is not being busy.
    pub fn busiest_stage(&self) -> Option<usize> {
        let working = self.stages.iter().enumerate().filter(|(_, stage)| stage.rows_per_second > 0.0);
        working.max_by(|(_, a), (_, b)| a.busiest.total_cmp(&b.busiest)).map(|(id, _)| id)
    }
}

impl OpenSample {
    fn add(&mut self, batch: &BatchSummary) {
        self.batches += 1;
        self.input_rows += batch.input_rows;
        self.output_rows += batch.output_rows;
        self.working += batch.duration;
        self.longest = self.longest.max(batch.duration);
        self.phases += batch.phases;
        self.stages.resize(batch.stages.len(), StageLoad::default());
        self.stages.iter_mut().zip(&batch.stages).for_each(|(sum, load)| *sum += *load);
        for (worst, percent) in self.latencies.iter_mut().zip([50, 99]) {
            let own = batch.latencies.iter().find(|own| own.kind == "e2e" && own.percent == percent);
            *worst = own.map(|own| own.latency).max(*worst);
        }
    }
}

pub fn keep<T>(recent: &mut VecDeque<T>, item: T, most: usize) {
    if recent.len() == most {
        recent.pop_front();
    }
    recent.push_back(item);
}

pub fn millis(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1e3
}
