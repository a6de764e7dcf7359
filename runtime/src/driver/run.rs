//! One run: the time from taking the checkpoint to a rollback or the end. Both modes drive it by these steps.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use chrono::Utc;
use rillway_core::source::{Position, Range};
use rillway_core::waiter::Waiter;
use rillway_core::{CancellationToken, Result};
use rillway_storage::checkpoint::Checkpoint;
use rillway_storage::location::Location;
use rillway_storage::record::PlannedBatch;
use rillway_telemetry::{Span, logs};
use serde_json::Value;
use tokio_util::sync::DropGuard;
use uuid::Uuid;

use super::Ending;
use super::book::Book;
use super::cluster::Cluster;
use super::committer::{Committer, Event, Request};
use super::growth::Growth;
use super::inputs::Input;
use super::ledger::Ledger;
use super::progress::Progress;
use super::recovery::{self, Recovery};
use super::rtm_metrics::Untold;
use super::timing::{BatchTimer, timed};
use crate::api::{BatchSummary, Monitor, Phases};
use crate::protocol::{Barrier, Deployment, EpochReport, Holder, News, Order, SaveReport, SnapshotOrder};
use crate::query::Query;

/// With more commits than this on their way, the stream waits. That is how a slow store slows the sources.
const MOST_CUTS_IN_FLIGHT: usize = 2;

pub struct Run<'a> {
    pub query: &'a Arc<Query>,
    pub cluster: &'a mut Cluster,
    pub monitor: &'a Monitor,
    pub ledger: Ledger,
    pub inputs: Vec<Input>,
    pub started: Instant,
    pub has_committed: bool,
    pub tasks: usize,
    /// That of the batch in hand. The committer keeps it open until the batch is durable.
    pub span: Span,
    number: u64,
    location: Location,
    growth: &'a mut Growth,
    progress: Progress,
    untold: Untold,
    /// What tasks said while the driver waited for something else.
    unheard: VecDeque<News>,
    committer: Committer,
    awaited: Awaited,
    /// They start with the next batch, so that an idle query writes nothing and an ending one begins nothing.
    chosen_snapshots: Vec<SnapshotOrder>,
    waiter: Waiter,
    _background: DropGuard,
}

/// What has been asked of the committer and the workers, and is not yet done.
#[derive(Default)]
struct Awaited {
    /// Its batch's id.
    plan: Option<u64>,
    cuts: usize,
    snapshots: usize,
    finish: bool,
    last_commit_took: Duration,
}

impl<'a> Run<'a> {
    /// Fences all earlier runs, goes back to the last record, and returns when every task has its state.
    pub async fn start(
        query: &'a Arc<Query>,
        checkpoint: &mut Checkpoint,
        cluster: &'a mut Cluster,
        monitor: &'a Monitor,
        placement: Vec<Vec<usize>>,
        growth: &'a mut Growth,
    ) -> Result<Self> {
        let Recovery { query_id, log, record, mut inputs } =
            recovery::recover(query, checkpoint, &placement).await?;
        let ledger = Ledger::new(query.clone(), record.clone());
        // A query whose broker is away must not look as if it ran.
        for input in inputs.iter_mut().filter(|input| query.sources[input.index].connector.can_follow()) {
            input.coordinator.refresh(&ledger.position(input.index)).await?;
        }
        monitor.recovered(query_id, record.committed);

        let (number, location, tasks) =
            (log.run(), log.location().clone(), placement.iter().map(Vec::len).sum());
        logs::describe_process("run", number);
        let mut book = Book::open(query, record.clone(), &placement);
        let deployment = Deployment {
            query_id,
            run: number,
            definition: query.definition.clone(),
            fingerprint: query.fingerprint(),
            placement,
            addresses: cluster.addresses(),
            first_batch_id: record.next_batch_id,
            first_unplanned: record.next_batch_id + record.planned.len() as u64,
            state: record.state,
        };
        cluster.deploy(query, deployment, growth.pause.clone()).await?;
        // A task that is ready may have work of its own to tell of.
        let (mut ready, mut unheard) = (0, VecDeque::new());
        while ready < tasks {
            match cluster.news().await? {
                News::Ready => ready += 1,
                other => unheard.push_back(other),
            }
        }
        tracing::info!("run {number} starts at batch {}, with {tasks} tasks", record.next_batch_id);
        monitor.running();
        let run_id = Uuid::new_v4();
        monitor.events.started(query_id, run_id, query.definition.manifest.metadata.name.as_deref());
        let waiter = Waiter { runtime: tokio::runtime::Handle::current(), cancel: CancellationToken::new() };
        // The last run may have ended between a commit and its chores.
        for input in inputs.iter_mut().filter(|_| record.committed.is_some()) {
            input.note_commit(ledger.position(input.index), &waiter);
        }
        Ok(Self {
            progress: Progress::new(query.clone(), query_id, run_id, &ledger),
            query,
            cluster,
            monitor,
            ledger,
            inputs,
            started: Instant::now(),
            has_committed: false,
            span: Span::default(),
            number,
            location,
            tasks,
            growth,
            untold: Untold::default(),
            unheard,
            chosen_snapshots: book.choose_snapshots(),
            // The driver saves too: its sources' state.
            committer: Committer::start(query.clone(), query_id, log, book, tasks + 1, &waiter),
            awaited: Awaited::default(),
            _background: waiter.cancel.clone().drop_guard(),
            waiter,
        })
    }

    /// The tasks' next news that is not about commits. Dropping this loses nothing.
    pub async fn news(&mut self) -> Result<News> {
        loop {
            if let Some(news) = self.news_or_commit().await? {
                return Ok(news);
            }
        }
    }

    /// The same, or None when a commit lands first.
    pub async fn news_or_commit(&mut self) -> Result<Option<News>> {
        let cuts = self.awaited.cuts;
        self.wait_until(|run| !run.unheard.is_empty() || run.awaited.cuts < cuts).await?;
        Ok(self.unheard.pop_front())
    }

    /// Follows a refresh of the inputs.
    pub fn tend_inputs(&mut self) {
        self.growth.follow(self.query, &self.inputs, self.cluster, self.monitor);
        self.inputs.iter_mut().for_each(|input| input.acknowledge(&self.waiter));
    }

    /// Has the tasks follow the splits that have appeared in a range, and returns whether there were any.
    pub fn follow_new_splits(&mut self, source: usize, range: &Range) -> bool {
        let mut known = self.ledger.position(source);
        known.retain(|split, _| range.start.contains_key(split));
        let mut new: Position = range.start.clone();
        new.retain(|split, _| !known.contains_key(split));
        if new.is_empty() {
            return false;
        }
        known.extend(new.clone());
        self.ledger.move_source(source, known);
        self.cluster.order(Order::Follow { source, start: new });
        true
    }

    /// Runs a planned batch, and enters it in the ledger. If it `saves`, a [`commit`](Self::commit) must follow.
    pub async fn execute(
        &mut self,
        batch: &PlannedBatch,
        saves: bool,
        timer: &BatchTimer,
    ) -> Result<Vec<EpochReport>> {
        self.trace_batch(timer);
        self.start_snapshots();
        self.cluster.order(Order::Begin { time: batch.time.timestamp_micros() });
        for input in &mut self.inputs {
            let source = &self.query.sources[input.index];
            let Some(range) = batch.ranges.get(&source.name) else { continue };
            self.cluster.order(Order::Read { source: input.index, range: range.clone() });
            // Else the readers say how far they came.
            if source.connector.names_ranges() {
                input.consume(range)?;
                input.enter(range.end.clone(), &mut self.ledger);
            }
        }
        self.end_batch(Barrier {
            watermarks: Some(self.ledger.planned_watermarks(batch)),
            ends_batch: true,
            saves,
            ..Barrier::default()
        })
        .await
    }

    /// Begins the trace of the ledger's next batch. Only now is it known that there is one.
    pub fn trace_batch(&mut self, timer: &BatchTimer) {
        self.span = Span::root("batch", timer.started_at);
        self.span.count("batch", self.ledger.record().next_batch_id);
        let (Phases { look, write_plan, .. }, now) = (timer.phases, SystemTime::now());
        for (name, start, took) in [("look", timer.started_at, look), ("plan", now - write_plan, write_plan)]
        {
            if !took.is_zero() {
                self.span.child(name, start).end_at(start + took);
            }
        }
    }

    /// Sends a barrier, waits until every task has passed it, and enters the batch in the ledger.
    async fn end_batch(&mut self, barrier: Barrier) -> Result<Vec<EpochReport>> {
        self.send_barrier(barrier, &self.span.clone());
        let (mut reports, mut others) = (Vec::with_capacity(self.tasks), VecDeque::new());
        while reports.len() < self.tasks {
            match self.news().await? {
                News::Epoch(report) => reports.push(report),
                other => others.push_back(other),
            }
        }
        others.append(&mut self.unheard);
        self.unheard = others;
        self.ledger.end_batch(&reports, Utc::now());
        Ok(reports)
    }

    /// Commits the batches that ran without saving. It waits only if earlier commits are behind.
    pub async fn save(&mut self) -> Result<()> {
        let span = Span::root("checkpoint", SystemTime::now());
        self.send_barrier(Barrier { saves: true, ..Barrier::default() }, &span);
        self.request(Some(span), None);
        self.wait_until(|run| run.awaited.cuts <= MOST_CUTS_IN_FLIGHT).await
    }

    /// Commits the batch that has just saved, and tells of its progress. `plan` is recorded with it or before it.
    pub async fn commit(
        &mut self,
        mut reports: Vec<EpochReport>,
        mut timer: BatchTimer,
        plan: Option<PlannedBatch>,
    ) -> Result<()> {
        self.request(Some(self.span.clone()), plan);
        let most_cuts = if self.query.checkpointing.is_async() { MOST_CUTS_IN_FLIGHT } else { 0 };
        let ((), waited) = timed(self.wait_until(|run| run.awaited.cuts <= most_cuts)).await?;
        timer.phases.commit = waited.min(self.awaited.last_commit_took);
        let for_uploads = waited - timer.phases.commit;
        timer.phases.execute += for_uploads;
        for state in reports.iter_mut().flat_map(|report| &mut report.states) {
            state.metrics.commit_micros +=
                for_uploads.as_micros() as u64 * u64::from(state.metrics.rows_updated > 0);
        }
        self.report(&reports, &timer)
    }

    /// Real-time mode's commit, of which one is on its way at a time. Progress is told when it has landed.
    pub fn start_commit(&mut self, reports: &[EpochReport], timer: &BatchTimer) {
        self.request(Some(self.span.clone()), None);
        let progress = self.describe(reports, timer);
        self.untold.hold(self.query, reports, progress);
    }

    pub fn is_committing(&self) -> bool {
        self.awaited.cuts > 0
    }

    pub async fn await_commits(&mut self) -> Result<()> {
        self.wait_until(|run| !run.is_committing()).await
    }

    pub fn report(&mut self, reports: &[EpochReport], timer: &BatchTimer) -> Result<()> {
        let (event, summary) = self.describe(reports, timer);
        self.monitor.batch_ended(self.query, event, summary)
    }

    /// Also lets go of the batch's span.
    fn describe(&mut self, reports: &[EpochReport], timer: &BatchTimer) -> (Value, BatchSummary) {
        let (event, summary) = self.progress.of_batch(&self.ledger, &self.inputs, reports, timer);
        let span = std::mem::take(&mut self.span);
        span.count("input_rows", summary.input_rows);
        span.count("output_rows", summary.output_rows);
        (event, summary)
    }

    /// Returns when the batch of this plan, or else of the last that was asked for, may start.
    pub async fn record_plan(&mut self, plan: Option<PlannedBatch>) -> Result<()> {
        if plan.is_some() {
            self.request(None, plan);
        }
        self.wait_until(|run| run.awaited.plan.is_none() || run.query.runs_ahead_of_plans()).await
    }

    /// Waits for the commits in flight. A query that completes waits for its snapshots too, since its next run may
    /// be just as short.
    pub async fn finish(&mut self, ending: Ending) -> Result<Ending> {
        self.wait_until(|run| {
            run.awaited.cuts == 0 && (run.awaited.snapshots == 0 || ending == Ending::Stopped)
        })
        .await?;
        for input in &mut self.inputs {
            input.finish_chores(&self.waiter).await;
        }
        self.awaited.finish = true;
        self.committer.send(Request::Finish);
        self.wait_until(|run| !run.awaited.finish).await.map(|()| ending)
    }

    pub fn start_snapshots(&mut self) {
        self.awaited.snapshots += self.chosen_snapshots.len();
        self.chosen_snapshots.drain(..).for_each(|order| self.cluster.order(Order::Snapshot(order)));
    }

    pub fn send_barrier(&mut self, barrier: Barrier, span: &Span) {
        let next_batch_id = self.ledger.record().next_batch_id + u64::from(barrier.ends_batch);
        let saves = barrier.saves;
        self.cluster.order(Order::Barrier(Barrier { trace: span.as_parent(), ..barrier }));
        if !saves {
            return;
        }
        let (mut report, mut uploads) = (SaveReport { next_batch_id, ..SaveReport::default() }, Vec::new());
        for input in &mut self.inputs {
            let Some((file, bytes)) = input.seal(self.number) else { continue };
            let (location, path) = (self.location.clone(), file.path.clone());
            uploads.push(async move { location.put(&path, bytes.into()).await });
            report.files.push((Holder::Source(self.query.sources[input.index].name.clone()), vec![file]));
        }
        let requests = self.committer.requests.clone();
        self.waiter.spawn(async move {
            let uploaded = futures::future::try_join_all(uploads).await;
            requests.send(Request::Saved(uploaded.map(|_| report))).is_ok()
        });
    }

    /// With the span of a barrier that saves, it asks for a commit too.
    fn request(&mut self, saved: Option<Span>, plan: Option<PlannedBatch>) {
        self.awaited.cuts += usize::from(saved.is_some());
        self.awaited.plan = plan.as_ref().map(|plan| plan.batch_id).or(self.awaited.plan);
        self.committer.send(Request::Write {
            cut: saved.map(|span| Box::new((self.ledger.record().clone(), span))),
            plan,
        });
    }

    /// Meanwhile it passes on what tasks have saved, and fails if a task, an executor or the committer does.
    async fn wait_until(&mut self, is_done: impl Fn(&Self) -> bool) -> Result<()> {
        while !is_done(self) {
            tokio::select! {
                news = self.cluster.news() => self.hear_tasks(news?),
                event = self.committer.event() => self.hear_committer(event?)?,
            }
        }
        Ok(())
    }

    fn hear_tasks(&mut self, news: News) {
        match news {
            News::Saved(mut report) => {
                self.untold.latencies.merge(std::mem::take(&mut report.latencies));
                self.committer.send(Request::Saved(Ok(report)));
            }
            News::Snapshot { shard, files } => {
                self.awaited.snapshots -= 1;
                self.committer.send(Request::Snapshot { shard, files });
            }
            News::Reading { source, rows, bytes } => self.monitor.history().read_on(source, rows, bytes),
            News::Waiting { source, batch_id } => {
                let own = self.inputs.iter_mut().filter(|input| input.index == source);
                own.for_each(|input| input.waits_for = input.waits_for.max(Some(batch_id)));
            }
            other => self.unheard.push_back(other),
        }
    }

    fn hear_committer(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Planned => {
                if let Some(batch_id) = self.awaited.plan.take().filter(|_| self.query.runs_ahead_of_plans())
                {
                    self.cluster.order(Order::Recorded { next_batch_id: batch_id + 1 });
                }
            }
            Event::Committed { cuts, commit, mut positions, took, snapshots } => {
                for input in &mut self.inputs {
                    let position = positions.remove(&self.query.sources[input.index].name);
                    input.note_commit(position.unwrap_or_default(), &self.waiter);
                }
                (self.awaited.cuts, self.awaited.last_commit_took) = (self.awaited.cuts - cuts, took);
                self.chosen_snapshots.extend(snapshots);
                self.has_committed = true;
                self.monitor.committed(commit, Some(took));
                if let Some((event, summary)) = self.untold.complete(took) {
                    self.monitor.batch_ended(self.query, event, summary)?;
                }
            }
            Event::Finished => self.awaited.finish = false,
        }
        Ok(())
    }
}
