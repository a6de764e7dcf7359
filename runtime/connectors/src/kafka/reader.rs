//! Reads one task's partitions, by ranges or without end. Fetching goes on from one range to the next.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::error::RDKafkaErrorCode;
use rillway_core::redact::redact;
use rillway_core::source::{Chunk, Offset, Position, Range, Read, ReaderContext, SourceReader};
use rillway_core::waiter::Waiter;
use rillway_core::{Error, Result};

use super::client::{Connection, Consumer};
use super::cluster;
use super::fetch::Fetch;
use super::partition::{EARLIEST, LATEST, Offsets, Partition};
use super::records::{Placed, RecordColumns};
use super::subscription::Subscription;
use super::watch::{Sighting, Watch};

type Rows = crate::messages::Rows<RecordColumns>;

/// How soon a wait notices that the run is cancelled. Records end it at once.
const LONGEST_WAIT: Duration = Duration::from_millis(100);
/// The end of a partition that is followed.
const NO_END: i64 = i64::MAX;

pub struct Reader {
    subscription: Arc<Subscription>,
    context: ReaderContext,
    rows: Rows,
    /// The partitions of all tasks.
    dealt: BTreeSet<Partition>,
    cursors: Vec<Cursor>,
    /// The cursor to try first, so that a busy partition starves no other.
    turn: usize,
    /// When the current range began, or `None` while following.
    begun: Option<Instant>,
    watch: Option<Watch>,
    /// A task with no partition has no client.
    connection: Option<Arc<Connection<Consumer>>>,
}

struct Cursor {
    partition: Partition,
    /// It passes `end` where the offsets after a range hold no record.
    next: i64,
    end: i64,
    fetch: Option<Fetch>,
}

/// What stopped a cursor short.
enum Obstacle {
    OutOfRange,
    Diverged,
    Other(RDKafkaErrorCode, String),
}

impl Reader {
    pub fn new(subscription: Arc<Subscription>, rows: Rows, context: ReaderContext) -> Self {
        Self {
            subscription,
            context,
            rows,
            dealt: BTreeSet::new(),
            cursors: Vec::new(),
            turn: 0,
            begun: None,
            watch: None,
            connection: None,
        }
    }

    /// Deals new partitions round the tasks like cards, and starts on its own. Every task of a run is shown the same
    /// positions in the same order, so they agree; and a partition never moves when others appear.
    fn adopt(&mut self, start: &Offsets) -> Result<()> {
        let before = self.cursors.len();
        for (partition, next) in start {
            if !self.dealt.contains(partition) {
                if self.dealt.len() % self.context.tasks == self.context.task {
                    self.cursors.push(Cursor {
                        partition: partition.clone(),
                        next: *next,
                        end: *next,
                        fetch: None,
                    });
                }
                self.dealt.insert(partition.clone());
            }
        }
        if self.cursors.len() > before {
            let partitions = self.cursors.iter().map(|cursor| cursor.partition.clone()).collect();
            let connection = self.connection()?;
            self.watch =
                Some(Watch::start(&self.context.runtime, self.subscription.clone(), connection, partitions));
        }
        (before..self.cursors.len()).try_for_each(|index| self.fetch_from(index, self.cursors[index].next))
    }

    fn connection(&mut self) -> Result<Arc<Connection<Consumer>>> {
        match &self.connection {
            Some(connection) => Ok(connection.clone()),
            None => Ok(self
                .connection
                .insert(self.subscription.connect(self.cursors.len(), &self.context.runtime)?)
                .clone()),
        }
    }

    fn fetch_from(&mut self, index: usize, offset: i64) -> Result<()> {
        let connection = self.connection()?;
        let cursor = &mut self.cursors[index];
        // The old fetch must stop before the new one starts.
        cursor.fetch = None;
        cursor.fetch = Some(Fetch::start(&connection, &cursor.partition, offset, &self.context.bell)?);
        cursor.next = offset;
        Ok(())
    }

    fn take_waiting(&mut self) -> Result<Option<Chunk>> {
        for _ in 0..self.cursors.len() {
            let index = self.turn;
            self.turn = (index + 1) % self.cursors.len();
            if let Some(obstacle) = self.cursors[index].gather(&mut self.rows)? {
                self.overcome(index, obstacle)?;
                // Records may wait behind it, for which nothing else will ring.
                self.context.bell.ring();
            }
            if !self.rows.is_empty() {
                let partition = &self.cursors[index].partition;
                return self
                    .rows
                    .finish(
                        partition,
                        self.begun.is_none().then(|| self.subscription.topics.names.split(partition)),
                    )
                    .map(Some);
            }
        }
        Ok(None)
    }

    fn overcome(&mut self, index: usize, obstacle: Obstacle) -> Result<()> {
        let Cursor { partition, next, .. } = &self.cursors[index];
        let (partition, wanted) = (partition.clone(), *next);
        match obstacle {
            Obstacle::OutOfRange => {}
            Obstacle::Diverged => self.subscription.data_loss.report(&format!(
                "{partition} was truncated below offset {wanted}, so it has lost records that were read"
            ))?,
            // These pass, or else the watch reports them.
            Obstacle::Other(
                RDKafkaErrorCode::UnknownTopic
                | RDKafkaErrorCode::UnknownPartition
                | RDKafkaErrorCode::UnknownTopicOrPartition
                | RDKafkaErrorCode::BrokerTransportFailure
                | RDKafkaErrorCode::OperationTimedOut
                | RDKafkaErrorCode::RequestTimedOut,
                reason,
            ) => {
                tracing::debug!("{}", redact(&reason));
                return Ok(());
            }
            // After some, such as a batch that cannot be decompressed, librdkafka would skip records.
            Obstacle::Other(_, reason) => {
                return Err(self
                    .connection()?
                    .unavailable(format_args!("read offset {wanted} of {partition}"), reason));
            }
        }
        let held = self.held_by(&partition)?;
        if wanted < held.start || wanted > held.end {
            self.subscription.report_loss(&partition, wanted, &held)?;
        }
        self.fetch_from(index, wanted.min(held.end).max(held.start))?;
        if wanted > held.end && self.begun.is_some() {
            self.cursors[index].give_up_range();
        }
        Ok(())
    }

    fn held_by(&mut self, partition: &Partition) -> Result<std::ops::Range<i64>> {
        let connection = self.connection()?;
        let edge = async |edge| {
            let offsets = cluster::offsets(&connection, std::slice::from_ref(partition), edge).await?;
            Ok::<_, Error>(offsets.into_values().next().unwrap_or(0))
        };
        let both = async { Ok(edge(EARLIEST).await?..edge(LATEST).await?) };
        Waiter::of(&self.context).wait(both)?
    }

    /// A range whose end a partition no longer reaches would never finish.
    fn check_ends(&mut self, sighting: &Sighting) -> Result<()> {
        if self.begun.is_none_or(|begun| sighting.asked < begun) {
            return Ok(());
        }
        for cursor in self.cursors.iter_mut().filter(|cursor| cursor.next < cursor.end) {
            let latest = sighting.latest.get(&cursor.partition).copied().unwrap_or(0);
            if latest <= cursor.next {
                self.subscription.report_loss(&cursor.partition, cursor.end, &(0..latest))?;
                cursor.give_up_range();
            }
        }
        Ok(())
    }
}

impl Cursor {
    /// Moves the waiting records that lie before the end into `rows`.
    fn gather(&mut self, rows: &mut Rows) -> Result<Option<Obstacle>> {
        let Some(fetch) = &mut self.fetch else { return Ok(None) };
        while self.next < self.end && !rows.is_full() && fetch.may_have_news() {
            let Some(record) = fetch.peek() else {
                self.next = self.next.max(fetch.position().unwrap_or(0));
                break;
            };
            let obstacle = match record.error() {
                None if record.offset() >= self.end => {
                    self.next = record.offset();
                    break;
                }
                None => {
                    rows.push(&Placed { partition: &self.partition, record })?;
                    self.next = record.offset() + 1;
                    None
                }
                Some(RDKafkaErrorCode::PartitionEOF) => {
                    self.next = self.next.max(record.offset());
                    None
                }
                Some(RDKafkaErrorCode::AutoOffsetReset) => Some(Obstacle::OutOfRange),
                Some(RDKafkaErrorCode::LogTruncation) => Some(Obstacle::Diverged),
                Some(code) => Some(Obstacle::Other(
                    code,
                    record.value().map_or(code.to_string(), |text| String::from_utf8_lossy(text).into()),
                )),
            };
            fetch.advance();
            if obstacle.is_some() {
                return Ok(obstacle);
            }
        }
        Ok(None)
    }

    /// Ends the range where the cursor stands, so that the next one fetches from its own start.
    fn give_up_range(&mut self) {
        self.end = self.next;
    }
}

impl SourceReader for Reader {
    fn begin(&mut self, range: &Range) -> Result<()> {
        let (start, end) = (
            self.subscription.topics.names.offsets_of(&range.start)?,
            self.subscription.topics.names.offsets_of(&range.end)?,
        );
        self.begun = Some(Instant::now());
        self.adopt(&start)?;
        for index in 0..self.cursors.len() {
            let cursor = &self.cursors[index];
            let Some((from, to)) = start.get(&cursor.partition).zip(end.get(&cursor.partition)) else {
                continue;
            };
            if *from != cursor.end {
                self.fetch_from(index, *from)?;
            }
            self.cursors[index].end = *to;
        }
        Ok(())
    }

    fn follow(&mut self, start: &Position) -> Result<()> {
        self.adopt(&self.subscription.topics.names.offsets_of(start)?)?;
        self.cursors.iter_mut().for_each(|cursor| cursor.end = NO_END);
        Ok(())
    }

    fn read(&mut self, wait: Duration) -> Result<Read> {
        let started = Instant::now();
        loop {
            if self.context.cancel.is_cancelled() {
                return Err(Error::cancelled());
            }
            let news = self.watch.as_ref().map(Watch::take_news).transpose()?.flatten();
            if let Some(chunk) = self.take_waiting()? {
                return Ok(Read::Chunk(chunk));
            }
            if let Some(sighting) = news {
                self.check_ends(&sighting)?;
            }
            if self.begun.is_some() && self.cursors.iter().all(|cursor| cursor.next >= cursor.end) {
                return Ok(Read::Finished);
            }
            match wait.checked_sub(started.elapsed()).filter(|left| !left.is_zero()) {
                Some(left) => self.context.bell.wait(left.min(LONGEST_WAIT)),
                None => return Ok(Read::Nothing),
            }
        }
    }

    fn position(&self) -> Position {
        self.cursors
            .iter()
            .map(|cursor| (self.subscription.topics.names.split(&cursor.partition), Offset::at(cursor.next)))
            .collect()
    }
}
