//! The `processingTime`, `availableNow` and `once` triggers: plan a batch, record the plan, run it, commit it.
//!
//! With `asyncState` nothing waits for the commit, and only sinks wait for the plan. With `asyncProgress` plans are not
//! recorded either, and all batches of an interval share one commit.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use chrono::{DateTime, Utc};
use rillway_core::source::{Limit, Range};
use rillway_core::{CancellationToken, Result};
use rillway_crds::validate::Trigger;
use rillway_storage::record::PlannedBatch;

use super::Ending;
use super::inputs::Input;
use super::run::Run;
use super::timing::{BatchTimer, Polling, timed};
use crate::api::Unread;
use crate::protocol::Order;

pub async fn drive(run: &mut Run<'_>, stop: &CancellationToken) -> Result<Ending> {
    for input in run.inputs.iter().filter(|input| !run.query.sources[input.index].connector.names_ranges()) {
        run.cluster.order(Order::Follow { source: input.index, start: run.ledger.position(input.index) });
    }
    let mut batches = Batches {
        trigger: run.query.trigger,
        next_trigger: UNIX_EPOCH,
        commit_interval: run.query.checkpointing.async_progress,
        next_commit: Instant::now(),
        has_unsaved: false,
        run,
        stop,
        began: Utc::now(),
        has_looked: false,
        has_run: false,
        polling: Polling::default(),
    };
    let mut timer = BatchTimer::start();
    let ending = loop {
        if !batches.run.ledger.record().planned.is_empty() {
            timer = batches.run_planned(timer).await?;
        } else if stop.is_cancelled() {
            break Ending::Stopped;
        } else if let Some(planned) = batches.wait_and_plan().await? {
            timer = planned;
        } else {
            break if stop.is_cancelled() { Ending::Stopped } else { Ending::Completed };
        }
    };
    batches.save().await?;
    batches.run.finish(ending).await
}

struct Batches<'a, 'run> {
    run: &'a mut Run<'run>,
    trigger: Trigger,
    next_trigger: SystemTime,
    /// With `asyncProgress`, as are the next two.
    commit_interval: Option<Duration>,
    next_commit: Instant,
    has_unsaved: bool,
    stop: &'a CancellationToken,
    began: DateTime<Utc>,
    has_looked: bool,
    has_run: bool,
    polling: Polling,
}

impl Batches<'_, '_> {
    /// Runs and commits the first planned batch. If the next is due at once it is planned too, and its
    /// timer is returned.
    async fn run_planned(&mut self, mut timer: BatchTimer) -> Result<BatchTimer> {
        let batch = self.run.ledger.record().planned[0].clone();
        let reports;
        (reports, timer.phases.execute) =
            timed(self.run.execute(&batch, self.commit_interval.is_none(), &timer)).await?;
        self.has_run = true;

        let mut next_timer = BatchTimer::start();
        // As in Spark, a batch that has run into the next one's time is followed at once.
        self.next_trigger = timer.started_at + until_next_multiple(self.trigger.interval(), timer.started_at);
        let is_back_to_back = self.trigger != Trigger::Once
            && (self.trigger.interval().is_zero() || self.next_trigger <= SystemTime::now());
        let mut planning = Ok(false);
        if self.run.ledger.record().planned.is_empty() && !self.stop.is_cancelled() {
            if is_back_to_back {
                planning = self.plan(&mut next_timer).await;
            }
            if self.trigger.is_finite() && planning == Ok(false) {
                self.run.ledger.forget_input_watermarks();
            }
        }
        // A source that fails now takes nothing from the batch that has run.
        if self.commit_interval.is_some() {
            self.has_unsaved = true;
            if self.next_commit <= Instant::now() {
                timer.phases.commit = timed(self.save()).await?.1;
            }
            self.run.report(&reports, &timer)?;
        } else {
            self.run.commit(reports, timer, self.last_plan().filter(|_| planning == Ok(true))).await?;
            next_timer.phases.write_plan = timed(self.run.record_plan(None)).await?.1;
        }
        planning.map(|_| next_timer)
    }

    /// Starts the commit of the batches that have run since the last, if there are any.
    async fn save(&mut self) -> Result<()> {
        if let Some(interval) = self.commit_interval.filter(|_| std::mem::take(&mut self.has_unsaved)) {
            self.next_commit = Instant::now() + interval;
            self.run.save().await?;
        }
        Ok(())
    }

    /// The ledger's, unless plans are not recorded.
    fn last_plan(&self) -> Option<PlannedBatch> {
        self.run.ledger.record().planned.last().filter(|_| self.commit_interval.is_none()).cloned()
    }

    /// Records a plan as soon as the trigger and the input allow. None if the query has ended.
    async fn wait_and_plan(&mut self) -> Result<Option<BatchTimer>> {
        let mut pause = match self.trigger {
            Trigger::ProcessingTime(interval) => {
                self.next_trigger.duration_since(SystemTime::now()).unwrap_or_default().min(interval)
            }
            Trigger::Once if self.has_run => return Ok(None),
            _ => Duration::ZERO,
        };
        while self.sleep(pause).await? {
            let mut timer = BatchTimer::start();
            let Some(is_planned) = self.stop.run_until_cancelled(self.plan(&mut timer)).await.transpose()?
            else {
                break;
            };
            let polling_pause = self.polling.pause_after(is_planned, timer.phases.look);
            if is_planned {
                timer.phases.write_plan = timed(self.run.record_plan(self.last_plan())).await?.1;
                return Ok(Some(timer));
            }
            self.run.monitor.idle();
            pause = match self.trigger {
                Trigger::ProcessingTime(Duration::ZERO) => polling_pause,
                Trigger::ProcessingTime(interval) => until_next_multiple(interval, SystemTime::now()),
                _ => break,
            };
        }
        Ok(None)
    }

    /// Plans a batch in the ledger, if there is input, or the watermark or a timer has work to do.
    async fn plan(&mut self, timer: &mut BatchTimer) -> Result<bool> {
        let started = Instant::now();
        // A query that ends reads what was there when it first looked.
        let looks = !(self.trigger.is_finite() && self.has_looked);
        let limit = if self.trigger == Trigger::Once { Limit::None } else { Limit::PerTrigger };
        let mut ranges = BTreeMap::new();
        for index in 0..self.run.inputs.len() {
            let input = &mut self.run.inputs[index];
            let (source, position) =
                (&self.run.query.sources[input.index], self.run.ledger.position(input.index));
            if looks {
                input.coordinator.refresh(&position).await?;
            }
            let mut range = input.coordinator.next_range(&position, limit)?;
            if !source.connector.names_ranges() {
                range = range.and_then(|range| self.open_range(index, range));
            }
            ranges.extend(range.map(|range| (source.name.clone(), range)));
        }
        if looks && self.trigger.is_finite() {
            let unread = |input: &Input| {
                Unread::of(input.index, &input.coordinator.backlog(&self.run.ledger.position(input.index)))
            };
            let unread = self.run.inputs.iter().filter_map(unread).collect();
            self.run.monitor.history().find_input(unread);
        }
        (self.has_looked, timer.phases.look) = (true, started.elapsed());
        self.run.tend_inputs();
        // Like Spark, a query that ends does not begin with a no-data batch.
        let may_be_empty = self.has_run || !self.trigger.is_finite();
        let now = Utc::now();
        // Timers that set timers would keep a query from ending.
        let has_alarm = self.run.ledger.has_alarm_by(if self.trigger.is_finite() { self.began } else { now });
        let is_due =
            !ranges.is_empty() || has_alarm || (may_be_empty && self.run.ledger.watermark_is_waiting());
        if is_due {
            self.run.ledger.plan(ranges, now);
        }
        Ok(is_due)
    }

    /// A query that ends reads such a source up to the range's end. Any other takes what is waiting, if anything is.
    fn open_range(&mut self, input: usize, range: Range) -> Option<Range> {
        self.run.follow_new_splits(self.run.inputs[input].index, &range);
        if self.trigger.is_finite() {
            return Some(range);
        }
        (self.run.inputs[input].waits_for == Some(self.run.ledger.record().next_batch_id))
            .then(Range::default)
    }

    /// Returns false if asked to stop, and an error if a task or an executor fails meanwhile.
    async fn sleep(&mut self, pause: Duration) -> Result<bool> {
        let deadline = tokio::time::Instant::now() + pause;
        while !pause.is_zero() {
            tokio::select! {
                news = self.run.news() => drop(news?),
                () = tokio::time::sleep_until(self.next_commit.into()), if self.has_unsaved => self.save().await?,
                () = self.stop.cancelled() => break,
                () = tokio::time::sleep_until(deadline) => break,
            }
        }
        Ok(!self.stop.is_cancelled())
    }
}

/// Spark starts batches at whole multiples of the interval since the epoch.
fn until_next_multiple(interval: Duration, from: SystemTime) -> Duration {
    let from = from.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
    interval - Duration::from_micros(from.checked_rem(interval.as_micros()).unwrap_or(0) as u64)
}
