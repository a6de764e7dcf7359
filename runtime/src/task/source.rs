//! The loop of a task that reads a source.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, TryRecvError};
use rillway_core::operator::{Output, Watermark};
use rillway_core::source::{Chunk, Position, Range, Read, ReaderContext, SourceReader};
use rillway_core::{Error, Result};
use rillway_operators::event_time::Reached;

use super::TaskContext;
use super::routine::Routine;
use crate::latency::{self, Stamps};
use crate::protocol::{Barrier, InputReport, Mark, News, Order};
use crate::shuffle::Signal;

/// How long a reader may wait for more of its range, before the task sees to other things.
const RANGE_WAIT: Duration = Duration::from_millis(50);
/// A quiet reader is asked this often whether its source has failed.
const LONGEST_REST: Duration = Duration::from_secs(1);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

pub fn run(
    routine: Routine,
    (source, columns): (usize, &[usize]),
    orders: &Receiver<Arc<Order>>,
) -> Result<()> {
    let context = routine.context;
    let mut task = SourceTask {
        context,
        source,
        columns,
        routine,
        reader: None,
        is_following: false,
        has_stopped: false,
        has_offered: None,
        splits: BTreeMap::new(),
        input: InputReport::default(),
        told_rows: 0,
        told_at: Instant::now(),
    };
    let first = task.routine.rest(|_| orders.recv())?.map_err(|_| Error::cancelled())?;
    // A branch with no clock has no event time, and must not hold back one that it is united with.
    task.routine.chain.input(None, Stamps::NONE).watermark(Watermark::UNBOUNDED)?;
    task.obey(&first)?;
    loop {
        let has_worked = match orders.try_recv() {
            Ok(order) => task.obey(&order).map(|()| true)?,
            Err(TryRecvError::Empty) => task.read_followed()?,
            Err(TryRecvError::Disconnected) => return Err(Error::cancelled()),
        };
        if context.query.trigger.is_real_time() {
            task.tell_progress();
        }
        match has_worked {
            true => task.routine.tend()?,
            false => task.routine.rest(|pause| context.bell.wait(pause.min(LONGEST_REST)))?,
        }
    }
}

struct SourceTask<'a> {
    context: &'a TaskContext,
    source: usize,
    columns: &'a [usize],

    routine: Routine<'a>,
    reader: Option<Box<dyn SourceReader>>,
    is_following: bool,
    has_stopped: bool,
    /// The last batch for which the driver was told that input waits.
    has_offered: Option<u64>,
    /// Those that it follows.
    splits: BTreeMap<String, Marks>,
    input: InputReport,
    /// How many of its rows the driver has heard of, for the status line.
    told_rows: u64,
    told_at: Instant,
}

#[derive(Default)]
struct Marks {
    /// The oldest that the split has not reached, so that a busy split still reaches one, and the newest.
    ahead: VecDeque<(i64, Mark)>,
    /// The watermarks of the last that it has.
    reached: Vec<Watermark>,
}

impl SourceTask<'_> {
    fn obey(&mut self, order: &Order) -> Result<()> {
        match order {
            Order::Begin { time } => self.routine.begin(*time),
            Order::Read { source, range } if *source == self.source => self.read_range(range),
            Order::Follow { source, start } if *source == self.source => self.follow(start),
            Order::Mark { source, ends, mark } if *source == self.source => self.mark(ends, mark),
            Order::StopReading => {
                self.has_stopped = true;
                Ok(())
            }
            Order::Barrier(barrier) => self.pass(barrier),
            _ => Ok(()),
        }
    }

    fn reader(&mut self) -> Result<&mut Box<dyn SourceReader>> {
        let TaskContext { query, task, waiter, bell, .. } = self.context;
        let reader = match self.reader.take() {
            Some(reader) => reader,
            None => query.sources[self.source].connector.reader(ReaderContext {
                task: *task,
                tasks: self.context.tasks(),
                may_help: !query.sinks.iter().any(|sink| sink.connector.shows_its_tasks()),
                columns: self.columns.to_vec(),
                runtime: waiter.runtime.clone(),
                cancel: waiter.cancel.clone(),
                bell: bell.clone(),
            })?,
        };
        Ok(self.reader.insert(reader))
    }

    fn read_range(&mut self, range: &Range) -> Result<()> {
        let found = latency::now();
        self.reader()?.begin(range)?;
        self.reader()?.take_bytes_read();
        if self.context.query.trigger.is_finite() {
            // A short batch is told of only when it ends.
            self.told_at = Instant::now();
        }
        loop {
            let read = latency::now();
            match self.reader()?.read(RANGE_WAIT)? {
                // The order of a range's rows says nothing, so they move no split's watermark.
                Read::Chunk(chunk) => self.push(Chunk { split: None, ..chunk }, found, read)?,
                Read::Nothing => {}
                Read::Finished => break,
            }
            self.tell_progress();
            self.context.waiter.check()?;
            // The next read may wait.
            self.routine.rest(drop)?;
        }
        if self.context.query.trigger.is_real_time() {
            self.routine.report_work()?;
            self.context.reporter.send(News::RangeRead { source: self.source });
        }
        Ok(())
    }

    fn tell_progress(&mut self) {
        let (trigger, rows) = (&self.context.query.trigger, self.input.rows - self.told_rows);
        let is_watched = trigger.is_finite() || (trigger.is_real_time() && rows > 0);
        if is_watched && self.told_at.elapsed() >= PROGRESS_INTERVAL {
            let bytes = self.reader.as_mut().map_or(0, |reader| reader.take_bytes_read());
            self.context.reporter.send(News::Reading { source: self.source, rows, bytes });
            (self.told_rows, self.told_at) = (self.input.rows, Instant::now());
        }
    }

    fn follow(&mut self, start: &Position) -> Result<()> {
        if !std::mem::replace(&mut self.is_following, true) {
            // It may have replayed a planned batch.
            self.reader = None;
        }
        self.reader()?.follow(start)?;
        if !self.context.query.trigger.is_real_time() {
            return Ok(());
        }
        let position = self.position();
        for split in position.keys() {
            self.splits.entry(split.clone()).or_default();
        }
        self.routine.chain.follow(&position)
    }

    /// Returns whether there was anything to read.
    fn read_followed(&mut self) -> Result<bool> {
        if !self.is_following || self.has_stopped {
            return Ok(false);
        }
        if !self.context.query.trigger.is_real_time() {
            return self.offer_waiting().map(|()| false);
        }
        let now = latency::now();
        let has_read = match self.reader()?.read(Duration::ZERO)? {
            Read::Chunk(chunk) => self.push(chunk, now, now).map(|()| true)?,
            Read::Nothing | Read::Finished => false,
        };
        self.reach_marks().map(|()| has_read)
    }

    fn offer_waiting(&mut self) -> Result<()> {
        let batch_id = self.routine.chain.batch_id();
        if self.has_offered != Some(batch_id) && self.reader()?.has_waiting() {
            self.has_offered = Some(batch_id);
            self.context.reporter.send(News::Waiting { source: self.source, batch_id });
        }
        Ok(())
    }

    /// Rows that have no time of their own count as appended when they were `found`.
    fn push(
        &mut self,
        Chunk { batch, split, malformed, appended }: Chunk,
        found: i64,
        read: i64,
    ) -> Result<()> {
        self.input.rows += batch.num_rows() as u64;
        self.routine.meter.count(batch.num_rows());
        self.input.malformed += malformed;
        let mut stamps = Stamps::default();
        if let Some(tally) = self.routine.chain.tally() {
            let appended = if appended.is_empty() { &[found][..] } else { &appended };
            stamps = Stamps::of(appended, read).spread_over(batch.num_rows());
            tally.note_read(&stamps);
        }
        self.routine.chain.input(split.as_deref(), &stamps).batch(batch)?;
        self.routine.note_rows(stamps);
        Ok(())
    }

    fn position(&self) -> Position {
        self.reader.as_ref().filter(|_| self.is_following).map(|reader| reader.position()).unwrap_or_default()
    }

    fn mark(&mut self, ends: &Position, mark: &Mark) -> Result<()> {
        if self.splits.is_empty() {
            self.routine.reach(None, mark)?;
            return self.pass_on(mark);
        }
        for (split, Marks { ahead, .. }) in &mut self.splits {
            ahead.truncate(1);
            // A split that was truncated may never reach an earlier end.
            ahead.retain(|(earlier, _)| ends.get(split).is_none_or(|end| *earlier <= end.next));
            ahead.extend(ends.get(split).map(|end| (end.next, mark.clone())));
        }
        self.reach_marks()
    }

    fn reach_marks(&mut self) -> Result<()> {
        if self.splits.values().all(|marks| marks.ahead.is_empty()) {
            return Ok(());
        }
        let (positions, mut last) = (self.position(), None);
        for (split, Marks { ahead, reached }) in &mut self.splits {
            let Some(position) = positions.get(split).map(|offset| offset.next) else { continue };
            while let Some((end, mark)) = ahead.pop_front_if(|(end, _)| position >= *end) {
                self.routine.reach(Some(Reached { split, end, position }), &mark)?;
                reached.clone_from(&last.insert(mark).watermarks);
            }
        }
        last.map_or(Ok(()), |mark| self.pass_on(&mark))
    }

    fn pass_on(&mut self, mark: &Mark) -> Result<()> {
        let least = mark.least(self.splits.values().map(|marks| &marks.reached));
        if least.watermarks.is_empty() || !self.context.query.flow.has_clock_after_shuffle() {
            return Ok(());
        }
        self.routine.chain.signal(&Signal::Mark(least))
    }

    fn pass(&mut self, barrier: &Barrier) -> Result<()> {
        let input =
            InputReport { source: self.source, position: self.position(), ..std::mem::take(&mut self.input) };
        self.told_rows = 0;
        self.routine.pass(barrier, Some(input))
    }
}
