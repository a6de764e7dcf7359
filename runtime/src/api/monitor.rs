//! The one place to which a driver tells what it is doing.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use chrono::Utc;
use parking_lot::{Mutex, MutexGuard};
use rillway_core::text::iso_millis;
use rillway_core::{Error, Result};
use rillway_crds::driver::{DriverPhase, DriverStatus};
use rillway_crds::status::{Failure, ProgressStatus, Slots};
use rillway_storage::record::Commit;
use serde_json::Value;
use uuid::Uuid;

use super::events::Events;
use super::history::{CommitNote, History, keep, millis};
use super::metrics::Metrics;
use super::summary::BatchSummary;
use crate::definition::Identity;
use crate::query::Query;

const KEPT_EVENTS: usize = 100;

pub struct Monitor {
    pub events: Events,
    status: Mutex<DriverStatus>,
    /// Planned once, so that a memory sink keeps its rows through retries.
    query: OnceLock<Arc<Query>>,
    recent: Mutex<VecDeque<Value>>,
    progress_file: Option<File>,
    /// Known when the manifest has been read.
    introduced: OnceLock<(Identity, Metrics)>,
    history: Mutex<History>,
}

impl Monitor {
    /// Each batch's progress is appended to `progress_file`, as a line.
    pub fn new(progress_file: Option<&Path>) -> Result<Self> {
        let open = |path: &Path| {
            File::options()
                .create(true)
                .append(true)
                .open(path)
                .map_err(|error| Error::invalid(format!("cannot write {}: {error}", path.display())))
        };
        Ok(Self {
            events: Events::default(),
            status: Mutex::default(),
            query: OnceLock::new(),
            recent: Mutex::default(),
            progress_file: progress_file.map(open).transpose()?,
            introduced: OnceLock::new(),
            history: Mutex::default(),
        })
    }

    pub fn introduce(&self, identity: Identity) {
        self.introduced.get_or_init(|| (identity.clone(), Metrics::new(identity.labels())));
    }

    pub fn identity(&self) -> Option<&Identity> {
        self.introduced.get().map(|(identity, _)| identity)
    }

    fn measure(&self, record: impl FnOnce(&Metrics)) {
        self.introduced.get().inspect(|(_, metrics)| record(metrics));
    }

    fn record_trigger(&self, now: i64) {
        let watermark_delay = self.history.lock().watermark_delay(now);
        self.measure(|metrics| metrics.record_trigger(now, watermark_delay));
    }

    /// Nothing may log while it holds this, since a warning enters it.
    pub(crate) fn history(&self) -> MutexGuard<'_, History> {
        let mut history = self.history.lock();
        history.catch_up(now());
        history
    }

    pub fn status(&self) -> DriverStatus {
        self.status.lock().clone()
    }

    pub fn query(&self) -> Option<Arc<Query>> {
        self.query.get().cloned()
    }

    pub fn planned(&self, query: Arc<Query>) -> Arc<Query> {
        self.query.get_or_init(|| query).clone()
    }

    /// Oldest first.
    pub fn recent_progress(&self) -> VecDeque<Value> {
        self.recent.lock().clone()
    }

    pub fn update(&self, change: impl FnOnce(&mut DriverStatus)) {
        change(&mut self.status.lock());
    }

    pub fn enter(&self, phase: DriverPhase, message: impl Into<String>) {
        self.measure(|metrics| metrics.set_running(phase == DriverPhase::Running));
        self.update(|status| (status.phase, status.message) = (phase, message.into()));
    }

    pub fn failed(&self, phase: DriverPhase, error: &Error) {
        self.measure(Metrics::count_failure);
        self.history.lock().totals.failures += 1;
        self.history.lock().notice(&error.to_string(), true, now());
        let failure = Failure {
            time: iso_millis(now()),
            reason: format!("{:?}", error.kind()),
            message: error.to_string(),
        };
        self.update(|status| status.last_failure = Some(failure));
        self.enter(phase, error.to_string());
    }

    /// One that ended an earlier driver.
    pub fn recall_failure(&self, Failure { time, reason, message }: &Failure) {
        let time = chrono::DateTime::parse_from_rfc3339(time).map_or(now(), |time| time.timestamp_millis());
        self.history.lock().notice(&format!("Before this driver, {reason}: {message}"), true, time);
    }

    pub fn warned(&self, message: &str) {
        self.history.lock().notice(message, false, now());
    }

    pub fn count_slots(&self, slots: Slots, executors: Vec<String>) {
        let is_short = slots.available < slots.required;
        self.update(|status| (status.slots, status.executors) = (Some(slots), executors));
        if is_short {
            self.enter(
                DriverPhase::WaitingForSlots,
                format!("Waiting for slots: {} of {} are there.", slots.available, slots.required),
            );
        }
    }

    pub fn recovered(&self, query_id: Uuid, commit: Option<Commit>) {
        self.query.get().inspect(|query| self.measure(|metrics| metrics.count_run(query)));
        self.update(|status| status.checkpoint.get_or_insert_default().query_id = Some(query_id.to_string()));
        self.committed(commit, None);
    }

    /// Every task has its state.
    pub fn running(&self) {
        self.history.lock().start_run(now());
        self.record_trigger(now());
        self.enter(DriverPhase::Running, "Running.");
    }

    /// The trigger found no input.
    pub fn idle(&self) {
        self.history.lock().end_trigger(now());
        self.record_trigger(now());
        self.events.idle();
        self.update(|status| {
            status.progress.iter_mut().for_each(|progress| progress.input_rows_per_second = 0.0)
        });
    }

    pub fn committed(&self, commit: Option<Commit>, took: Option<Duration>) {
        let note = commit.map(|Commit { batch_id, time }| CommitNote {
            batch_id,
            time: time.timestamp_millis(),
            took_ms: took.map(millis),
        });
        if let Some(note) = note {
            self.measure(|metrics| metrics.record_commit(note.time, took));
            self.history.lock().commit(note);
        }
        let time = note.map(|note| iso_millis(note.time));
        self.update(|status| status.checkpoint.get_or_insert_default().last_commit_time = time);
    }

    pub fn batch_ended(&self, query: &Query, event: Value, summary: BatchSummary) -> Result<()> {
        let now = now();
        self.history.lock().end_batch(&summary, now);
        self.record_trigger(now);
        self.measure(|metrics| metrics.record_batch(query, &summary));
        self.update(|status| {
            status.progress = Some(ProgressStatus {
                batch_id: summary.batch_id as i64,
                input_rows_per_second: summary.input_rows_per_second.round(),
                lag_records: summary.lag_records.map(|records| records as i64),
                watermark: summary.watermark.map(|watermark| iso_millis(watermark.0)),
            });
        });
        if let Some(mut file) = self.progress_file.as_ref() {
            file.write_all(format!("{event}\n").as_bytes())
                .map_err(|error| Error::unavailable(format!("cannot write the progress file: {error}")))?;
        }
        self.events.progress(&event);
        keep(&mut self.recent.lock(), event, KEPT_EVENTS);
        Ok(())
    }
}

fn now() -> i64 {
    Utc::now().timestamp_millis()
}
