//! A task's end of its channels to all the tasks of one stage.

use std::time::{Duration, Instant};

use arrow::array::{AsArray, BinaryArray, RecordBatch};
use rillway_core::key_group::KeyGroup;
use rillway_core::operator::Watermark;
use rillway_core::{Result, row, take};
use rillway_operators::expression::evaluate_all;
use rillway_sql::dataflow::Partitioning;

use super::Signal;
use super::gathered::Gathered;
use super::lanes::Lanes;
use crate::latency::Stamps;

/// A watermark wakes every task of the next stage, and nearly every chunk moves it. So one that comes sooner than
/// this after another waits, and the next may take its place.
const WATERMARK_SPACING: Duration = Duration::from_millis(5);

pub struct Outbox {
    lanes: Lanes,
    /// By lane, and only in real-time mode, where chunks are small.
    gathered: Vec<Gathered>,
    partitioning: Partitioning,
    /// The lane that gets the next chunk, when any will do.
    turn: usize,
    waiting_watermark: Option<Signal>,
    next_watermark: Instant,
}

impl Outbox {
    pub(super) fn new(lanes: Lanes, partitioning: Partitioning, turn: usize, real_time: bool) -> Self {
        let gathered = (0..if real_time { lanes.count() } else { 0 }).map(|_| Gathered::default()).collect();
        Self { lanes, gathered, partitioning, turn, waiting_watermark: None, next_watermark: Instant::now() }
    }

    pub fn batch(&mut self, batch: RecordBatch, stamps: &Stamps) -> Result<()> {
        match &self.partitioning {
            Partitioning::EncodedKey { skip } if self.lanes.count() > 1 => {
                self.scatter(&batch, stamps, batch.column(0).as_binary(), *skip)
            }
            Partitioning::Keys(keys) if self.lanes.count() > 1 => self.scatter(
                &batch,
                stamps,
                &row::encode_keys(&evaluate_all(keys, &batch)?, batch.num_rows())?,
                0,
            ),
            _ => {
                self.turn = (self.turn + 1) % self.lanes.count();
                self.send_rows(self.turn, batch, stamps)
            }
        }
    }

    /// It may wait for a later signal, or for [`hand_over`](Self::hand_over).
    pub fn watermark(&mut self, watermark: Watermark, stamps: &Stamps) {
        self.waiting_watermark = Some(Signal::Watermark(watermark, stamps.spread_over(1)));
    }

    /// Sends the gathered rows, and a waiting watermark whose time has come. Says when to call again for one whose
    /// time has not, which is late enough for it to go with further rows if any come.
    pub fn hand_over(&mut self, now: Instant) -> Result<Option<Instant>> {
        self.send_gathered()?;
        if let Some(watermark) = self.waiting_watermark.take_if(|_| now >= self.next_watermark) {
            self.next_watermark = now + WATERMARK_SPACING;
            self.signal(watermark)?;
        }
        Ok(self.waiting_watermark.as_ref().map(|_| self.next_watermark + WATERMARK_SPACING / 2))
    }

    pub fn signal(&mut self, signal: Signal) -> Result<()> {
        self.send_gathered()?;
        self.waiting_watermark
            .take()
            .iter()
            .chain([&signal])
            .try_for_each(|signal| self.lanes.send_to_all(signal))
    }

    pub fn take_blocked(&mut self) -> Duration {
        std::mem::take(&mut self.lanes.blocked)
    }

    fn scatter(
        &mut self,
        batch: &RecordBatch,
        stamps: &Stamps,
        keys: &BinaryArray,
        skip: usize,
    ) -> Result<()> {
        let tasks = self.lanes.count();
        // A key of one BIGINT or time is common, and a length that the compiler knows halves the work of hashing.
        let rows_of = match (skip, row::each_of_width::<{ row::TIME_BYTES }>(keys)) {
            (0, Some(keys)) => rows_by_owner(keys.iter().map(|key| KeyGroup::of(key)), tasks),
            _ => rows_by_owner(
                row::each(keys).map(|key| KeyGroup::of(key.get(skip..).unwrap_or_default())),
                tasks,
            ),
        };
        for (lane, rows) in rows_of.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
            let share = if rows.len() == batch.num_rows() { batch.clone() } else { take::rows(batch, rows)? };
            self.send_rows(lane, share, stamps)?;
        }
        Ok(())
    }

    fn send_rows(&mut self, lane: usize, batch: RecordBatch, stamps: &Stamps) -> Result<()> {
        let stamps = stamps.spread_over(batch.num_rows());
        match self.gathered.get_mut(lane) {
            Some(gathered) => gathered
                .add(batch, stamps)?
                .try_for_each(|(batch, stamps)| self.lanes.send_rows(lane, batch, stamps)),
            None => self.lanes.send_rows(lane, batch, stamps),
        }
    }

    fn send_gathered(&mut self) -> Result<()> {
        for (lane, gathered) in self.gathered.iter_mut().enumerate() {
            if let Some((batch, stamps)) = gathered.take()? {
                self.lanes.send_rows(lane, batch, stamps)?;
            }
        }
        Ok(())
    }
}

fn rows_by_owner(groups: impl ExactSizeIterator<Item = KeyGroup>, tasks: usize) -> Vec<Vec<u32>> {
    let likely = groups.len() / tasks * 9 / 8;
    let mut rows_of: Vec<Vec<u32>> = (0..tasks).map(|_| Vec::with_capacity(likely)).collect();
    (0..).zip(groups).for_each(|(row, group)| rows_of[group.owner(tasks)].push(row));
    rows_of
}
