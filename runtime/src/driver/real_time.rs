//! The `realTime` trigger. Tasks read without being told; the driver sends a barrier at each interval in which
//! something happened, and tells quiet splits how far they may let the watermark go.

use std::time::Duration;

use rillway_core::operator::Watermark;
use rillway_core::source::{Limit, Position};
use rillway_core::{CancellationToken, Result};
use tokio::time::{Instant, sleep_until};

use super::Ending;
use super::inputs::Polling;
use super::progress::BatchTimer;
use super::run::{Run, timed};
use crate::protocol::{Barrier, News, Order};

/// An event time lifts quiet splits one to two of these after it was read. That leaves a producer the time to
/// write the earlier rows that it holds for other partitions.
const CATCH_UP_INTERVAL: Duration = Duration::from_millis(250);
const BARRIER: Barrier = Barrier { watermarks: None, ends_batch: true, saves: true };

pub async fn drive(run: &mut Run<'_>, interval: Duration, stop: &CancellationToken) -> Result<Ending> {
    while let Some(batch) = run.ledger.record().planned.first().cloned() {
        let mut timer = BatchTimer::start();
        let reports;
        (reports, timer.execute) = timed(run.execute(&batch, true)).await?;
        run.commit(reports, timer, None).await?;
    }
    let mut stream = Stream::start(run);
    let (mut next_commit, mut next_catch_up) = (Instant::now() + interval, Instant::now());
    loop {
        let next_feed =
            stream.feeds.iter().filter(|feed| feed.tasks_reading == 0).map(|feed| feed.next_look).min();
        tokio::select! {
            news = stream.run.news() => stream.hear(news?),
            () = stop.cancelled() => break,
            () = sleep_until(next_feed.unwrap_or(next_commit)), if next_feed.is_some() => stream.feed().await?,
            () = sleep_until(next_catch_up) => {
                stream.catch_up().await?;
                next_catch_up = Instant::now() + CATCH_UP_INTERVAL;
            }
            () = sleep_until(next_commit) => {
                stream.commit_if_active().await?;
                stream.look_at_followed().await?;
                next_commit = (next_commit + interval).max(Instant::now());
            }
        }
    }
    stream.commit_last().await?;
    run.finish(Ending::Stopped).await
}

struct Stream<'a, 'run> {
    run: &'a mut Run<'run>,
    /// For the sources that cannot be followed.
    feeds: Vec<Feed>,
    /// Whether the open batch holds anything to commit.
    is_active: bool,
    timer: BatchTimer,
    /// By clock: the watermarks as of the last catch-up tick.
    ripe: Vec<Watermark>,
    /// By input and clock: the last that were sent.
    sent: Vec<Vec<Watermark>>,
}

/// A source that is handed to its tasks range by range, each when the last has been read.
struct Feed {
    /// Among the run's inputs.
    input: usize,
    tasks_reading: usize,
    next_look: Instant,
    polling: Polling,
    has_backlog: bool,
    /// By clock: what this source's own rows justify. While it has a backlog, no other's may lift it.
    own: Vec<Watermark>,
}

impl<'a, 'run> Stream<'a, 'run> {
    fn start(run: &'a mut Run<'run>) -> Self {
        let (mut feeds, current) = (Vec::new(), run.ledger.current_watermarks());
        for (index, input) in run.inputs.iter().enumerate() {
            match run.query.sources[input.index].connector.can_follow() {
                true => run
                    .cluster
                    .order(Order::Follow { source: input.index, start: run.ledger.position(input.index) }),
                false => feeds.push(Feed {
                    input: index,
                    tasks_reading: 0,
                    next_look: Instant::now(),
                    polling: Polling::default(),
                    has_backlog: true,
                    own: current.clone(),
                }),
            }
        }
        let sent = vec![current.clone(); run.inputs.len()];
        Self { run, feeds, is_active: false, timer: BatchTimer::start(), ripe: current, sent }
    }

    fn hear(&mut self, news: News) {
        match news {
            News::Active { source, batch_id, clocks } => {
                for feed in self.feeds.iter_mut().filter(|feed| self.run.inputs[feed.input].index == source) {
                    for (clock, times) in
                        clocks.iter().filter_map(|reading| Some((reading.clock, reading.times?)))
                    {
                        feed.own[clock] =
                            feed.own[clock].max(times.watermark(self.run.query.flow.clocks[clock].delay));
                    }
                }
                self.is_active |= batch_id == self.run.ledger.record().next_batch_id;
                self.run.ledger.note_event_times(&clocks);
            }
            News::RangeRead { source } => {
                let feeds = self.feeds.iter_mut().filter(|feed| self.run.inputs[feed.input].index == source);
                feeds.for_each(|feed| feed.tasks_reading = feed.tasks_reading.saturating_sub(1));
            }
            _ => {}
        }
    }

    async fn feed(&mut self) -> Result<()> {
        for feed in
            self.feeds.iter_mut().filter(|feed| feed.tasks_reading == 0 && feed.next_look <= Instant::now())
        {
            let input = &mut self.run.inputs[feed.input];
            let position = self.run.ledger.position(input.index);
            let ((), look_took) = timed(input.coordinator.refresh(&position)).await?;
            let range = input.coordinator.next_range(&position, Limit::PerTrigger)?;
            feed.next_look = Instant::now() + feed.polling.pause_after(range.is_some(), look_took);
            feed.has_backlog = false;
            if let Some(range) = range {
                // The next barrier is ordered after this range, so its commit may count the range as read.
                input.consume(&range, &mut self.run.ledger)?;
                feed.has_backlog = input.coordinator.next_range(&range.end, Limit::PerTrigger)?.is_some();
                self.run.cluster.order(Order::Read { source: input.index, range });
                (feed.tasks_reading, self.is_active) = (input.tasks, true);
            }
        }
        Ok(())
    }

    async fn catch_up(&mut self) -> Result<()> {
        let ripe = std::mem::replace(&mut self.ripe, self.run.ledger.input_watermarks());
        let mut due = vec![ripe; self.sent.len()];
        for feed in self.feeds.iter().filter(|feed| feed.has_backlog) {
            due[feed.input].iter_mut().zip(&feed.own).for_each(|(due, own)| *due = *own.min(due));
        }
        if due != self.sent {
            let ends = self.look_at_followed().await?;
            for ((input, ends), watermarks) in self.run.inputs.iter().zip(ends).zip(&due) {
                self.run.cluster.order(Order::CatchUp {
                    source: input.index,
                    ends,
                    watermarks: watermarks.clone(),
                });
            }
            (self.sent, self.is_active) = (due, true);
        }
        Ok(())
    }

    /// By input: where a followed source ends now. A split that has appeared is followed from here on.
    async fn look_at_followed(&mut self) -> Result<Vec<Position>> {
        let mut all_ends = Vec::new();
        for input in &mut self.run.inputs {
            let mut known = self.run.ledger.position(input.index);
            if !self.run.query.sources[input.index].connector.can_follow() {
                all_ends.push(Position::new());
                continue;
            }
            input.coordinator.refresh(&known).await?;
            let Some(range) = input.coordinator.next_range(&known, Limit::None)? else {
                all_ends.push(known);
                continue;
            };
            let new: Position =
                range.start.into_iter().filter(|(split, _)| !known.contains_key(split)).collect();
            if !new.is_empty() {
                known.extend(new.clone());
                self.run.ledger.move_source(input.index, known);
                self.run.cluster.order(Order::Follow { source: input.index, start: new });
            }
            all_ends.push(range.end);
        }
        Ok(all_ends)
    }

    async fn commit_if_active(&mut self) -> Result<()> {
        let mut timer = std::mem::replace(&mut self.timer, BatchTimer::start());
        if !std::mem::take(&mut self.is_active) {
            self.run.monitor.idle();
            return Ok(());
        }
        self.run.start_snapshots();
        let reports = self.run.end_batch(BARRIER).await?;
        timer.execute = timer.elapsed();
        self.run.commit(reports, timer, None).await
    }

    /// The sources stop reading first, so that the next start repeats no row.
    async fn commit_last(&mut self) -> Result<()> {
        self.run.cluster.order(Order::StopReading);
        let reports = self.run.end_batch(BARRIER).await?;
        let has_read = reports
            .iter()
            .filter_map(|report| report.input.as_ref())
            .any(|input| input.rows + input.malformed > 0);
        if !self.is_active && !has_read {
            return Ok(());
        }
        self.timer.execute = self.timer.elapsed();
        self.run.commit(reports, self.timer, None).await
    }
}
