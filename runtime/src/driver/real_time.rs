//! The `realTime` trigger. Tasks read without being told. The driver sends them marks, and a barrier at each interval
//! in which something happened. It never stands waiting for a barrier or a commit, since feeds and marks go on.

use std::time::Duration;

use chrono::Utc;
use rillway_core::operator::Watermark;
use rillway_core::source::{Limit, Position};
use rillway_core::{CancellationToken, Result};
use tokio::time::{Instant, sleep_until};

use super::Ending;
use super::feed::Feed;
use super::marks::{Justified, Marker};
use super::run::Run;
use super::timing::{BatchTimer, timed};
use crate::protocol::{Barrier, EpochReport, News, Order};

/// An event time enters a mark one to two of these after it was read. That leaves a producer the time to write the
/// earlier rows that it holds for other partitions.
const MARK_INTERVAL: Duration = Duration::from_millis(250);
/// Followed sources are asked for new splits at least this often.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// After this, an input that has had no row is worth a warning.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

pub async fn drive(run: &mut Run<'_>, interval: Duration, stop: &CancellationToken) -> Result<Ending> {
    while let Some(batch) = run.ledger.record().planned.first().cloned() {
        let mut timer = BatchTimer::start();
        let reports;
        (reports, timer.phases.execute) = timed(run.execute(&batch, true, &timer)).await?;
        run.start_commit(&reports, &timer);
        run.await_commits().await?;
    }
    let mut stream = Stream::start(run);
    let (mut next_barrier, mut next_marks) = (Instant::now() + interval, Instant::now());
    loop {
        let next_feed = stream.feeds.iter().filter_map(Feed::next_look).min();
        let is_checkpointing = stream.is_checkpointing();
        tokio::select! {
            news = stream.run.news_or_commit() => stream.hear(news?),
            () = stop.cancelled() => break,
            () = sleep_until(next_feed.unwrap_or(next_marks)), if next_feed.is_some() => stream.feed().await?,
            () = sleep_until(next_marks) => {
                stream.send_marks().await?;
                next_marks = Instant::now() + MARK_INTERVAL;
            }
            () = sleep_until(next_barrier), if !is_checkpointing => {
                stream.end_interval();
                next_barrier = (next_barrier + interval).max(Instant::now());
            }
        }
    }
    stream.stop().await?;
    run.finish(Ending::Stopped).await
}

struct Stream<'a, 'run> {
    run: &'a mut Run<'run>,
    /// For the sources that cannot be followed.
    feeds: Vec<Feed>,
    /// The open batch, and whether it holds anything to commit.
    batch_id: u64,
    is_active: bool,
    timer: BatchTimer,
    closing: Option<Closing>,
    next_look: Instant,
    /// By all rows so far, by those before the last marks, and by those that were in the last marks.
    justified: Justified,
    ripe: Justified,
    marked: Justified,
    /// By input.
    markers: Vec<Marker>,
    has_warned: bool,
}

/// A batch whose barrier is on its way through the tasks.
struct Closing {
    was_active: bool,
    timer: BatchTimer,
    reports: Vec<EpochReport>,
}

impl<'a, 'run> Stream<'a, 'run> {
    fn start(run: &'a mut Run<'run>) -> Self {
        let (mut feeds, current) = (Vec::new(), run.ledger.current_watermarks());
        for (index, input) in run.inputs.iter().enumerate() {
            let start = run.ledger.position(input.index);
            match run.query.sources[input.index].connector.can_follow() {
                true => run.cluster.order(Order::Follow { source: input.index, start }),
                false => feeds.push(Feed::new(index, start, current.clone())),
            }
        }
        Self {
            feeds,
            batch_id: run.ledger.record().next_batch_id,
            is_active: false,
            timer: BatchTimer::start(),
            closing: None,
            next_look: Instant::now(),
            justified: Justified::new(run.ledger.input_watermarks()),
            markers: run.inputs.iter().map(|_| Marker::new(current.clone())).collect(),
            ripe: Justified::new(current.clone()),
            marked: Justified::new(current),
            has_warned: false,
            run,
        }
    }

    fn hear(&mut self, news: Option<News>) {
        match news {
            Some(News::Active { source, batch_id, clocks, stamps }) => {
                self.is_active |= batch_id == self.batch_id;
                self.justified.note(&self.run.query.flow.clocks, &clocks, &stamps);
                // After a shuffle, the rows may be any source's.
                for (index, input) in self.run.inputs.iter().enumerate() {
                    match self.feeds.iter_mut().find(|feed| feed.input == index) {
                        _ if source.is_some_and(|source| source != input.index) => {}
                        Some(feed) => feed.justified.note(&self.run.query.flow.clocks, &clocks, &stamps),
                        None => self.markers[index].stir(),
                    }
                }
            }
            Some(News::RangeRead { source }) => {
                let feeds = self.feeds.iter_mut().filter(|feed| self.run.inputs[feed.input].index == source);
                feeds.for_each(Feed::note_share_read);
            }
            Some(News::Epoch(report)) => self.collect(report),
            _ => {}
        }
    }

    async fn feed(&mut self) -> Result<()> {
        for index in 0..self.feeds.len() {
            let feed = &mut self.feeds[index];
            if feed.next_look().is_some_and(|time| time <= Instant::now()) {
                let is_busy = feed.look(self.run).await?;
                self.is_active |= is_busy;
                let (input, earlier_ranges) = (feed.input, feed.justified.sample());
                self.mark(input, Position::new(), &earlier_ranges);
                // Only a look that began after other sources' rows can show that none of its own came before them.
                if !is_busy {
                    self.mark(input, Position::new(), &self.marked.clone());
                }
            }
        }
        Ok(())
    }

    async fn send_marks(&mut self) -> Result<()> {
        let ripe = std::mem::replace(&mut self.ripe, self.justified.sample());
        let is_followed = |input: &usize| self.feeds.iter().all(|feed| feed.input != *input);
        let inputs: Vec<usize> = (0..self.markers.len()).filter(is_followed).collect();
        if self.next_look <= Instant::now() || inputs.iter().any(|input| self.markers[*input].is_due(&ripe)) {
            let mut ends = self.look_at_followed().await?;
            inputs.into_iter().for_each(|input| self.mark(input, std::mem::take(&mut ends[input]), &ripe));
        }
        self.marked = ripe;
        self.warn_of_silent_input();
        Ok(())
    }

    fn mark(&mut self, input: usize, ends: Position, justified: &Justified) {
        let marker = &mut self.markers[input];
        if marker.is_raised_by(justified) && !ends.is_empty() {
            marker.stir();
        }
        if marker.is_due(justified) {
            self.is_active |= marker.is_raised_by(justified);
            let (source, mark) = (self.run.inputs[input].index, marker.next(justified));
            self.run.cluster.order(Order::Mark { source, ends, mark });
        }
    }

    fn warn_of_silent_input(&mut self) {
        let clocks = || self.run.query.flow.clocks.iter().zip(&self.justified.watermarks);
        let Some((silent, _)) = clocks().find(|(_, watermark)| **watermark <= Watermark::default()) else {
            return;
        };
        if !self.has_warned
            && self.run.started.elapsed() > LONGEST_SILENCE
            && clocks()
                .any(|(other, watermark)| other.sinks == silent.sinks && *watermark > Watermark::default())
        {
            self.has_warned = true;
            tracing::warn!(
                "`{}` has had no row, and holds the query's watermark back until it does",
                silent.name
            );
        }
    }

    /// By input: where a followed source ends now. A split that has appeared is followed from here on.
    async fn look_at_followed(&mut self) -> Result<Vec<Position>> {
        let mut all_ends = Vec::new();
        for index in 0..self.run.inputs.len() {
            let input = &mut self.run.inputs[index];
            let (source, known) = (input.index, self.run.ledger.position(input.index));
            if !self.run.query.sources[source].connector.can_follow() {
                all_ends.push(Position::new());
                continue;
            }
            input.coordinator.refresh(&known).await?;
            let Some(range) = input.coordinator.next_range(&known, Limit::None)? else {
                all_ends.push(known);
                continue;
            };
            if self.run.follow_new_splits(source, &range) {
                self.markers[index].stir();
            }
            all_ends.push(range.end);
        }
        self.next_look = Instant::now() + LOOK_INTERVAL;
        self.run.tend_inputs();
        Ok(all_ends)
    }

    fn is_checkpointing(&self) -> bool {
        self.closing.is_some() || self.run.is_committing()
    }

    fn end_interval(&mut self) {
        if self.is_active {
            self.run.start_snapshots();
            self.send_barrier(false);
        } else {
            self.timer = BatchTimer::start();
            self.run.monitor.idle();
        }
    }

    fn send_barrier(&mut self, is_last: bool) {
        // The barrier is ordered after all ranges so far, so its commit counts them as read.
        for feed in &self.feeds {
            self.run.inputs[feed.input].enter(feed.position.clone(), &mut self.run.ledger);
        }
        self.run.trace_batch(&self.timer);
        let barrier = Barrier { ends_batch: true, saves: true, is_last, ..Barrier::default() };
        self.run.send_barrier(barrier, &self.run.span.clone());
        let mut timer = std::mem::replace(&mut self.timer, BatchTimer::start());
        timer.phases.execute = timer.elapsed();
        self.closing =
            Some(Closing { was_active: std::mem::take(&mut self.is_active), timer, reports: Vec::new() });
        self.batch_id += 1;
    }

    fn collect(&mut self, report: EpochReport) {
        let Some(closing) = &mut self.closing else { return };
        closing.reports.push(report);
        let is_whole = |closing: &mut Closing| closing.reports.len() == self.run.tasks;
        if let Some(Closing { was_active, timer, reports }) = self.closing.take_if(is_whole)
            && (was_active || reports.iter().any(has_moved_rows))
        {
            self.run.ledger.end_batch(&reports, Utc::now());
            self.run.start_commit(&reports, &timer);
        }
    }

    /// The sources stop reading first, so that the next start repeats no row.
    async fn stop(&mut self) -> Result<()> {
        self.run.cluster.order(Order::StopReading);
        self.await_checkpoint().await?;
        self.send_barrier(true);
        self.await_checkpoint().await
    }

    async fn await_checkpoint(&mut self) -> Result<()> {
        while self.is_checkpointing() {
            let news = self.run.news_or_commit().await?;
            self.hear(news);
        }
        Ok(())
    }
}

fn has_moved_rows(report: &EpochReport) -> bool {
    report.input.as_ref().is_some_and(|input| input.rows + input.malformed > 0)
        || report.outputs.iter().any(|(_, rows)| *rows > 0)
        || report.states.iter().any(|state| state.metrics.rows_updated + state.metrics.rows_removed > 0)
}
