//! Writes a run's records, beside the driver and in order. Whether the stream waits for them is the driver's choice,
//! which is all that tells the synchronous mode from the others.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use rillway_core::source::Position;
use rillway_core::waiter::Waiter;
use rillway_core::{Error, Result};
use rillway_storage::contents::StateFile;
use rillway_storage::log::Log;
use rillway_storage::record::{Commit, PlannedBatch, Record};
use rillway_storage::retention::{Janitor, Judged};
use rillway_telemetry::Span;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;
use uuid::Uuid;

use super::book::Book;
use super::recovery;
use crate::protocol::{SaveReport, SnapshotOrder};
use crate::query::Query;

/// A replaced driver that has nothing to commit must still stop, before input comes that both would write.
const FENCE_INTERVAL: Duration = Duration::from_secs(2);
/// The janitor sweeps after so many commits, or at the first one after so long.
const COMMITS_FOR_A_SWEEP: usize = 8;
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

pub enum Request {
    /// A cut is the ledger's record at a barrier that saves. It is committed when all have saved.
    Write {
        cut: Option<Box<(Record, Span)>>,
        plan: Option<PlannedBatch>,
    },
    Saved(Result<SaveReport>),
    Snapshot {
        shard: usize,
        files: Vec<StateFile>,
    },
    /// Writes what snapshots have changed, sweeps, and ends.
    Finish,
}

pub enum Event {
    Planned,
    /// So many cuts are durable and published.
    Committed {
        cuts: usize,
        commit: Option<Commit>,
        /// By the source's name.
        positions: BTreeMap<String, Position>,
        took: Duration,
        snapshots: Vec<SnapshotOrder>,
    },
    Finished,
}

pub struct Committer {
    pub requests: UnboundedSender<Request>,
    events: UnboundedReceiver<Result<Event>>,
}

impl Committer {
    /// `savers` report each cut. It works until `waiter` is cancelled.
    pub fn start(
        query: Arc<Query>,
        query_id: Uuid,
        log: Log,
        book: Book,
        savers: usize,
        waiter: &Waiter,
    ) -> Self {
        let ((requests, inbox), (outbox, events)) = (unbounded_channel(), unbounded_channel());
        let (judgements, to_sweep) = unbounded_channel();
        let janitor = waiter.spawn(clean_up(Janitor::new(&log.fence), to_sweep));
        let writer = Writer {
            query,
            query_id,
            log,
            book,
            savers,
            cuts: VecDeque::new(),
            saved: BTreeMap::new(),
            has_new_plan: false,
            has_new_snapshot: false,
            outbox: outbox.clone(),
            judgements,
        };
        waiter.spawn(async move {
            outbox.send(writer.serve(inbox, janitor).await.map(|()| Event::Finished)).is_ok()
        });
        Self { requests, events }
    }

    /// A committer that has failed says so in its next event.
    pub fn send(&self, request: Request) {
        let _ = self.requests.send(request);
    }

    /// Dropping this loses nothing.
    pub async fn event(&mut self) -> Result<Event> {
        self.events.recv().await.ok_or_else(|| Error::internal("the committer has ended"))?
    }
}

struct Writer {
    query: Arc<Query>,
    query_id: Uuid,
    log: Log,
    book: Book,
    savers: usize,
    cuts: VecDeque<(Record, Span)>,
    /// By the cut's next batch id.
    saved: BTreeMap<u64, Vec<SaveReport>>,
    has_new_plan: bool,
    has_new_snapshot: bool,
    outbox: UnboundedSender<Result<Event>>,
    judgements: UnboundedSender<Judged>,
}

impl Writer {
    async fn serve(
        mut self,
        mut inbox: UnboundedReceiver<Request>,
        janitor: JoinHandle<Option<()>>,
    ) -> Result<()> {
        let mut is_finishing = false;
        while !is_finishing {
            let Ok(first) = tokio::time::timeout(FENCE_INTERVAL, inbox.recv()).await else {
                self.log.fence.check().await?;
                continue;
            };
            is_finishing = self.take(first.ok_or_else(Error::cancelled)?)?;
            while let Ok(request) = inbox.try_recv() {
                is_finishing |= self.take(request)?;
            }
            self.write_what_is_ready().await?;
        }
        if self.has_new_snapshot {
            let number = self.append().await?;
            self.check_and_judge(number).await?;
        }
        drop(self);
        janitor.await.map(drop).map_err(Error::internal)
    }

    /// Returns whether it is the last.
    fn take(&mut self, request: Request) -> Result<bool> {
        match request {
            Request::Write { cut, plan } => {
                self.cuts.extend(cut.map(|cut| *cut));
                self.has_new_plan |= plan.map(|plan| self.book.plan(plan)).is_some();
            }
            Request::Saved(report) => {
                let report = report?;
                self.saved.entry(report.next_batch_id).or_default().push(report);
            }
            Request::Snapshot { shard, files } => {
                self.book.take_snapshot(shard, files);
                self.has_new_snapshot = true;
            }
            Request::Finish => return Ok(true),
        }
        Ok(false)
    }

    async fn write_what_is_ready(&mut self) -> Result<()> {
        // In this order, so that each commit's span ends before its batch's.
        let mut spans: Vec<(Span, Span)> = Vec::new();
        while let Some((cut, span)) = self.cuts.pop_front_if(|(cut, _)| {
            self.saved.get(&cut.next_batch_id).is_some_and(|saved| saved.len() == self.savers)
        }) {
            let saved = self.saved.remove(&cut.next_batch_id).unwrap_or_default();
            self.book.commit(cut, saved);
            spans.push((span.child("commit", SystemTime::now()), span));
        }
        let cuts = spans.len();
        let is_async = self.query.checkpointing.is_async();
        // A driver that waits for the commit anyway gets the plan in the same record.
        let plan_is_due = self.has_new_plan && (is_async || self.cuts.is_empty());
        if cuts == 0 && !plan_is_due {
            return Ok(());
        }
        let started = Instant::now();
        if cuts > 0 {
            self.book.keep(self.log.next_number());
        }
        let number = self.append().await?;
        let mut planned = std::mem::take(&mut self.has_new_plan).then_some(Event::Planned);
        self.tell(planned.take_if(|_| is_async));
        if cuts > 0 {
            self.check_and_judge(number).await?;
            recovery::publish(&self.query, self.query_id, &mut self.book.record.outputs).await?;
            let (commit, snapshots) = (self.book.record.committed, self.book.choose_snapshots());
            let sources = self.book.record.sources.iter();
            let positions = sources.map(|(name, source)| (name.clone(), source.position.clone())).collect();
            self.tell(Some(Event::Committed { cuts, commit, positions, took: started.elapsed(), snapshots }));
        } else if !is_async {
            self.log.fence.check().await?;
        }
        self.tell(planned);
        Ok(())
    }

    async fn append(&mut self) -> Result<u64> {
        let number = self.log.next_number();
        self.has_new_snapshot = false;
        self.log.append(&self.book.record).await.map(|()| number)
    }

    async fn check_and_judge(&mut self, number: u64) -> Result<()> {
        self.log.fence.check().await?;
        let _ = self.judgements.send(self.book.judge(number));
        Ok(())
    }

    fn tell(&self, event: Option<Event>) {
        let _ = event.map(|event| self.outbox.send(Ok(event)));
    }
}

/// A failure here costs only space, so it never fails the run.
async fn clean_up(mut janitor: Janitor, mut judgements: UnboundedReceiver<Judged>) {
    let (mut unswept, mut last_sweep, mut has_warned) = (0, None::<Instant>, false);
    loop {
        let mut arrived = Vec::new();
        let is_last = judgements.recv_many(&mut arrived, usize::MAX).await == 0;
        unswept += arrived.len();
        arrived.into_iter().for_each(|judged| janitor.note(judged));
        let is_due = is_last
            || unswept >= COMMITS_FOR_A_SWEEP
            || last_sweep.is_none_or(|last| last.elapsed() >= SWEEP_INTERVAL);
        if unswept > 0 && is_due {
            match janitor.sweep().await {
                Err(error) if !std::mem::replace(&mut has_warned, true) => {
                    tracing::warn!("what the checkpoint no longer needs stays for now: {error}")
                }
                swept => has_warned &= swept.is_err(),
            }
            (unswept, last_sweep) = (0, Some(Instant::now()));
        }
        if is_last {
            return;
        }
    }
}
