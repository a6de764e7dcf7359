//! What every task does beside taking its input: barriers, the work that waits for a time, and reports.

use std::time::{Duration, Instant};

use rillway_core::{ErrorKind, Result};
use rillway_operators::event_time::Reached;

use super::TaskContext;
use super::chain::Chain;
use super::meter::Meter;
use super::saving::Saving;
use crate::latency::Stamps;
use crate::protocol::{Barrier, EpochReport, InputReport, Mark, News};
use crate::shuffle::Signal;

const REPORT_INTERVAL: Duration = Duration::from_millis(100);
/// While there is more input, a task hands its output over this often. Each time wakes other threads.
const HAND_OVER_INTERVAL: Duration = Duration::from_micros(500);

pub struct Routine<'a> {
    pub context: &'a TaskContext,
    pub chain: Chain,
    pub meter: Meter<'a>,
    /// Until its operators have logged what they owe.
    saving: Option<Saving>,
    has_unreported_work: bool,
    last_stamps: Stamps,
    next_report: Instant,
    next_hand_over: Instant,
}

impl<'a> Routine<'a> {
    pub fn start(context: &'a TaskContext) -> Result<Self> {
        let (chain, now) = (Chain::restore(context)?, Instant::now());
        context.reporter.send(News::Ready);
        Ok(Self {
            context,
            chain,
            meter: Meter::new(context),
            saving: None,
            has_unreported_work: false,
            last_stamps: Stamps::default(),
            next_report: now,
            next_hand_over: now,
        })
    }

    /// Starts a planned batch.
    pub fn begin(&mut self, time: i64) -> Result<()> {
        self.meter.begin();
        self.chain.begin(time)
    }

    /// In real-time mode the driver must hear of them, since it commits only batches in which something happened.
    pub fn note_rows(&mut self, stamps: Stamps) {
        (self.has_unreported_work, self.last_stamps) = (self.context.query.trigger.is_real_time(), stamps);
    }

    /// Follows each piece of input.
    pub fn tend(&mut self) -> Result<()> {
        let now = Instant::now();
        if now >= self.next_hand_over || self.saving.is_some() {
            self.do_due_work(now)?;
        }
        Ok(())
    }

    /// When there is no input. `wait` is told for how long it may wait for some, which counts as idle time.
    pub fn rest<T>(&mut self, wait: impl FnOnce(Duration) -> T) -> Result<T> {
        let next = self.do_due_work(Instant::now())?;
        let started = Instant::now();
        let outcome = wait(next.map_or(Duration::MAX, |next| next.saturating_duration_since(started)));
        let woken = Instant::now();
        self.meter.rest(woken - started);
        self.next_hand_over = woken + HAND_OVER_INTERVAL;
        Ok(outcome)
    }

    /// Returns when there will be more.
    fn do_due_work(&mut self, now: Instant) -> Result<Option<Instant>> {
        let (has_worked, of_steps) = self.chain.hand_over(now)?;
        self.has_unreported_work |= has_worked;
        self.next_hand_over = now + HAND_OVER_INTERVAL;
        if self.has_unreported_work && now >= self.next_report {
            self.report_work()?;
        }
        self.save_a_slice()?;
        let (report, slice) =
            (self.has_unreported_work.then_some(self.next_report), self.saving.as_ref().map(|_| now));
        Ok([of_steps, report, slice].into_iter().flatten().min())
    }

    pub fn reach(&mut self, split: Option<Reached>, mark: &Mark) -> Result<()> {
        self.has_unreported_work |= self.chain.reach(split, mark)?;
        Ok(())
    }

    pub fn report_work(&mut self) -> Result<()> {
        (self.has_unreported_work, self.next_report) = (false, Instant::now() + REPORT_INTERVAL);
        self.context.reporter.send(News::Active {
            source: self.context.source(),
            batch_id: self.chain.batch_id(),
            clocks: self.chain.read_clocks()?,
            stamps: self.last_stamps.spread_over(1),
        });
        Ok(())
    }

    /// Reports the batch at once, and what the barrier saves when that is durable. The task goes on meanwhile.
    pub fn pass(&mut self, barrier: &Barrier, input: Option<InputReport>) -> Result<()> {
        while self.saving.is_some() {
            self.save_a_slice()?;
        }
        if self.has_unreported_work {
            self.report_work()?;
        }
        let report = barrier.ends_batch.then(|| self.chain.end_batch(barrier)).transpose()?;
        self.chain.signal(&Signal::Barrier(barrier.clone()))?;
        if barrier.saves {
            let stopwatch = Some(self.meter.time_saving(barrier));
            self.saving = Some(Saving { stopwatch, ..self.chain.start_saving()? });
            self.save_a_slice()?;
        }
        if let Some(report) = report {
            let load = self.meter.end_batch(barrier, report.load.blocked);
            self.context.reporter.send(News::Epoch(EpochReport { input, load, ..report }));
        }
        Ok(())
    }

    fn save_a_slice(&mut self) -> Result<()> {
        let Some(mut saving) = self.saving.take() else { return Ok(()) };
        if !self.chain.seal(&mut saving)? {
            self.saving = Some(saving);
            return Ok(());
        }
        let reporter = self.context.reporter.clone();
        self.context.waiter.spawn(async move {
            match saving.finish().await {
                Err(error) if error.kind() == ErrorKind::Cancelled => {}
                saved => reporter.send(saved.map_or_else(News::Failed, News::Saved)),
            }
        });
        Ok(())
    }
}
