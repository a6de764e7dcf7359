//! The loop of a task that reads a source.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, TryRecvError};
use rillway_core::operator::{Output, Watermark};
use rillway_core::source::{Chunk, NextOffset, Position, Range, Read, ReaderContext, SourceReader};
use rillway_core::{Error, Result};

use super::TaskContext;
use super::chain::Chain;
use crate::protocol::{Barrier, InputReport, News, Order};

/// How long a quiet reader may keep the task from its orders. Records end the wait at once.
const READ_WAIT: Duration = Duration::from_millis(50);
const REPORT_INTERVAL: Duration = Duration::from_millis(100);
/// Stands for the input of a task that follows no split: it has caught up whenever it is told to.
const NO_SPLIT: &str = "";

pub fn run(
    context: &TaskContext,
    chain: Chain,
    (source, columns): (usize, &[usize]),
    orders: &Receiver<Arc<Order>>,
) -> Result<()> {
    let mut task = SourceTask {
        context,
        source,
        columns,
        chain,
        reader: None,
        is_following: false,
        has_stopped: false,
        had_no_split: false,
        marks: BTreeMap::new(),
        input: InputReport::default(),
        has_unreported_work: false,
        last_report: Instant::now(),
    };
    context.reporter.send(News::Ready);
    let mut order = Some(orders.recv().map_err(|_| Error::cancelled())?);
    // A branch with no clock has no event time, and must not hold back one that it is united with.
    task.chain.input(None).watermark(Watermark::UNBOUNDED)?;
    loop {
        match order {
            Some(order) => task.obey(&order)?,
            None => task.read_followed()?,
        }
        order = match orders.try_recv() {
            Err(TryRecvError::Empty) if task.is_following && !task.has_stopped => None,
            Err(_) => Some(orders.recv().map_err(|_| Error::cancelled())?),
            Ok(order) => Some(order),
        };
    }
}

struct SourceTask<'a> {
    context: &'a TaskContext,
    source: usize,
    columns: &'a [usize],

    chain: Chain,
    reader: Option<Box<dyn SourceReader>>,
    is_following: bool,
    has_stopped: bool,
    /// Whether the clocks know `NO_SPLIT`, which must then be lifted for ever.
    had_no_split: bool,
    /// By split: the oldest mark that it has not reached, so that a busy split still reaches one, and the newest.
    marks: BTreeMap<String, VecDeque<Mark>>,
    input: InputReport,
    has_unreported_work: bool,
    last_report: Instant,
}

/// A split that is read up to `end` may be lifted to `watermarks`.
struct Mark {
    end: NextOffset,
    watermarks: Vec<Watermark>,
}

impl SourceTask<'_> {
    fn obey(&mut self, order: &Order) -> Result<()> {
        match order {
            Order::Begin { time } => self.chain.begin(*time),
            Order::Read { source, range } if *source == self.source => self.read_range(range),
            Order::Follow { source, start } if *source == self.source => self.follow(start),
            Order::CatchUp { source, ends, watermarks } if *source == self.source => {
                self.mark(ends, watermarks)
            }
            Order::StopReading => {
                self.has_stopped = true;
                Ok(())
            }
            Order::Barrier(barrier) => self.pass(barrier),
            _ => Ok(()),
        }
    }

    fn reader(&mut self) -> Result<&mut Box<dyn SourceReader>> {
        let TaskContext { query, task, waiter, .. } = self.context;
        let reader = match self.reader.take() {
            Some(reader) => reader,
            None => query.sources[self.source].connector.reader(ReaderContext {
                task: *task,
                tasks: self.context.tasks(),
                columns: self.columns.to_vec(),
                runtime: waiter.runtime.clone(),
                cancel: waiter.cancel.clone(),
            })?,
        };
        Ok(self.reader.insert(reader))
    }

    fn read_range(&mut self, range: &Range) -> Result<()> {
        self.reader()?.begin(range)?;
        loop {
            match self.reader()?.read(READ_WAIT)? {
                _ if self.context.waiter.cancel.is_cancelled() => return Err(Error::cancelled()),
                // The order of a range's rows says nothing, so they move no split's watermark.
                Read::Chunk(chunk) => self.push(Chunk { split: None, ..chunk })?,
                Read::Nothing => {}
                Read::Finished => break,
            }
        }
        if self.context.query.trigger.is_real_time() {
            self.report_work()?;
            self.context.reporter.send(News::RangeRead { source: self.source });
        }
        Ok(())
    }

    fn follow(&mut self, start: &Position) -> Result<()> {
        if !std::mem::replace(&mut self.is_following, true) {
            // It may have replayed a planned batch.
            self.reader = None;
        }
        self.reader()?.follow(start)?;
        self.reader()?.position().keys().try_for_each(|split| self.chain.lift(split, &[]))
    }

    fn read_followed(&mut self) -> Result<()> {
        if let Read::Chunk(chunk) = self.reader()?.read(READ_WAIT)? {
            self.push(chunk)?;
        }
        self.lift_caught_up()?;
        if self.has_unreported_work && self.last_report.elapsed() >= REPORT_INTERVAL {
            self.report_work()
        } else {
            Ok(())
        }
    }

    fn push(&mut self, Chunk { batch, split, malformed }: Chunk) -> Result<()> {
        self.input.rows += batch.num_rows() as u64;
        self.input.malformed += malformed;
        self.has_unreported_work = true;
        self.chain.input(split.as_deref()).batch(batch)
    }

    fn position(&self) -> Position {
        self.reader.as_ref().filter(|_| self.is_following).map(|reader| reader.position()).unwrap_or_default()
    }

    fn mark(&mut self, ends: &Position, watermarks: &[Watermark]) -> Result<()> {
        let followed = self.position();
        for (split, end) in ends.iter().filter(|(split, _)| followed.contains_key(*split)) {
            let marks = self.marks.entry(split.clone()).or_default();
            marks.truncate(1);
            marks.push_back(Mark { end: *end, watermarks: watermarks.to_vec() });
        }
        self.had_no_split |= followed.is_empty();
        if self.had_no_split {
            self.chain.lift(NO_SPLIT, watermarks)?;
        }
        self.lift_caught_up()
    }

    fn lift_caught_up(&mut self) -> Result<()> {
        if self.marks.is_empty() {
            return Ok(());
        }
        let position = self.position();
        for (split, marks) in &mut self.marks {
            while let Some(mark) =
                marks.pop_front_if(|mark| position.get(split).is_some_and(|offset| *offset >= mark.end))
            {
                self.chain.lift(split, &mark.watermarks)?;
                self.has_unreported_work = true;
            }
        }
        self.marks.retain(|_, marks| !marks.is_empty());
        Ok(())
    }

    fn report_work(&mut self) -> Result<()> {
        (self.has_unreported_work, self.last_report) = (false, Instant::now());
        self.context.reporter.send(News::Active {
            source: self.source,
            batch_id: self.chain.batch_id(),
            clocks: self.chain.read_clocks()?,
        });
        Ok(())
    }

    fn pass(&mut self, barrier: &Barrier) -> Result<()> {
        let input =
            InputReport { source: self.source, position: self.position(), ..std::mem::take(&mut self.input) };
        self.has_unreported_work = false;
        self.context.pass(barrier, &mut self.chain, Some(input))
    }
}
