//! Joins two streams. Each row meets the other side's remembered rows and is then remembered itself, until the
//! watermark shows that it can meet no more.

use std::ops::RangeInclusive;
use std::time::Instant;

use arrow::array::{Array, BinaryArray, BinaryBuilder, RecordBatch, new_null_array};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, SchemaRef};
use rillway_core::operator::{
    Operator, OperatorContext, OperatorFactory, Output, SavedState, StateDescriptor, StateMetrics, Watermark,
};
use rillway_core::state::{Conversion, StoredValue};
use rillway_core::{CHUNK_ROWS, Result, row};

use super::input::InputColumns;
use super::side::{self, NO_TIME, Remembered, RowId, Sides};
use super::{JoinKind, meeting};
use crate::expression::{Expression, batch_of};

#[derive(Clone)]
pub struct StreamJoin {
    pub state: StateDescriptor,
    /// An inner, outer or semi join.
    pub kind: JoinKind,
    pub sides: [SidePlan; 2],
    /// What the right time less the left one must be in a pair, in microseconds.
    pub time_difference: Option<RangeInclusive<i64>>,
    /// The rest of the condition, over `pair_schema`.
    pub condition: Option<Expression>,
    /// The left side's columns, then the right's.
    pub pair_schema: SchemaRef,
    /// Whether either side has an event time.
    pub has_event_time: bool,
}

#[derive(Clone, Debug)]
pub struct SidePlan {
    pub types: Vec<DataType>,
    /// A row expires when the watermark is this many milliseconds past its time.
    pub lifetime: Option<i64>,
}

impl OperatorFactory for StreamJoin {
    fn label(&self) -> Option<&'static str> {
        Some("join")
    }

    fn describe(&self) -> String {
        format!(
            "{:?} join {:?} {:?} {:?} {:?}",
            self.kind, self.state, self.sides, self.time_difference, self.condition
        )
    }

    fn state(&self) -> Option<&StateDescriptor> {
        Some(&self.state)
    }

    fn conversion(&self, stored: &[StoredValue]) -> Option<Conversion> {
        let (left, right) = stored.iter().cloned().partition(|column| column.name.starts_with("left."));
        let (stored, lifetimes) = ([left, right], self.lifetimes());
        Some(Box::new(move |entries| side::convert(&stored, lifetimes, entries)))
    }

    fn create(&self, mut context: OperatorContext) -> Result<Box<dyn Operator>> {
        let restored = context.take_state()?;
        let mut sides = Sides::new(restored.store, self.lifetimes());
        restored.entries.into_iter().try_for_each(|entries| sides.adopt(&entries))?;
        Ok(Box::new(Joiner {
            plan: self.clone(),
            sides,
            watermark: restored.watermark,
            metrics: StateMetrics::default(),
        }))
    }
}

impl StreamJoin {
    fn lifetimes(&self) -> side::Lifetimes {
        self.sides.each_ref().map(|side| side.lifetime)
    }
}

struct Joiner {
    plan: StreamJoin,
    sides: Sides,
    watermark: Watermark,
    metrics: StateMetrics,
}

/// A chunk's rows of one side, on their way through the other side's rows.
struct Probe<'a> {
    side: usize,
    rows: &'a BinaryArray,
    has_matched: Vec<bool>,
    /// Pairs whose condition has yet to be evaluated: a row of the chunk, and a remembered row with its bytes.
    pairs: Vec<(usize, RowId)>,
    others: BinaryBuilder,
}

impl Operator for Joiner {
    fn on_batch(&mut self, batch: RecordBatch, out: &mut dyn Output) -> Result<()> {
        let started = Instant::now();
        let input = InputColumns::of(&batch);
        let InputColumns { keys, is_right, may_match, event_times, rows, .. } = input;
        let is_late =
            |row: &usize| event_times.is_valid(*row) && event_times.value(*row) <= self.watermark.micros();
        let (late, on_time): (Vec<usize>, Vec<usize>) = (0..batch.num_rows()).partition(is_late);
        self.metrics.rows_dropped_by_watermark += late.len() as u64;
        self.sides.fetch(on_time.iter().map(|row| keys.value(*row)))?;
        for side in 0..2 {
            let own = on_time.iter().filter(|row| usize::from(is_right.value(**row)) == side);
            let (hopeful, hopeless): (Vec<usize>, Vec<usize>) = own.partition(|row| may_match.value(**row));
            self.emit_unmatched(side, hopeless.iter().map(|row| rows.value(*row)), out)?;
            self.join_rows(side, &hopeful, input, out)?;
        }
        self.sides.spill_if_full()?;
        self.metrics.update_micros += started.elapsed().as_micros() as u64;
        Ok(())
    }

    fn on_watermark(&mut self, watermark: Watermark, out: &mut dyn Output) -> Result<()> {
        if !self.plan.has_event_time {
            return out.watermark(watermark);
        }
        self.watermark = self.watermark.max(watermark);
        self.expire(out)?;
        // A remembered row may still come out, so what follows must not close on its time.
        let held_for = self.plan.sides.iter().filter_map(|side| side.lifetime).fold(0, i64::max);
        out.watermark(Watermark(watermark.0.saturating_sub(held_for)))
    }

    fn on_barrier(&mut self, out: &mut dyn Output) -> Result<Option<SavedState>> {
        // A row can be on time and yet too old to meet any that is still to come.
        self.expire(out)?;
        let metrics = StateMetrics {
            rows_total: self.sides.len(),
            memory_bytes: self.sides.memory_bytes() as u64,
            ..std::mem::take(&mut self.metrics)
        };
        Ok(Some(SavedState::new(self.watermark, metrics)))
    }
}

impl Joiner {
    fn join_rows(
        &mut self,
        side: usize,
        chosen: &[usize],
        InputColumns { keys, times, rows, .. }: InputColumns,
        out: &mut dyn Output,
    ) -> Result<()> {
        let time_of = |row: usize| if times.is_valid(row) { times.value(row) } else { NO_TIME };
        let mut probe = Probe {
            side,
            rows,
            has_matched: vec![false; rows.len()],
            pairs: Vec::new(),
            others: BinaryBuilder::new(),
        };
        // One match settles a semi join's left row.
        let is_semi_left = self.plan.kind == JoinKind::LeftSemi && side == 0;
        let wants_one = is_semi_left && self.plan.condition.is_none();
        for &row in chosen {
            let (times, mut after) = (self.times_matching(side, time_of(row)), None);
            loop {
                let room = if wants_one { 1 } else { CHUNK_ROWS - probe.pairs.len() };
                for (id, other) in self.sides.matching(1 - side, keys.value(row), &times, after).take(room) {
                    probe.pairs.push((row, id));
                    probe.others.append_value(other);
                    after = Some(id);
                }
                if probe.pairs.len() < CHUNK_ROWS {
                    break;
                }
                self.settle(&mut probe, out)?;
                if is_semi_left && probe.has_matched[row] {
                    break;
                }
            }
        }
        self.settle(&mut probe, out)?;
        let (done, waiting): (Vec<usize>, Vec<usize>) =
            chosen.iter().partition(|row| is_semi_left && probe.has_matched[**row]);
        self.metrics.rows_updated += waiting.len() as u64;
        for row in waiting {
            self.sides.insert(
                side,
                keys.value(row),
                time_of(row),
                rows.value(row),
                probe.has_matched[row],
            )?;
        }
        self.emit_alone(0, done.iter().map(|row| rows.value(*row)), out)
    }

    /// The other side's times that a row of this time can be paired with.
    fn times_matching(&self, side: usize, time: i64) -> RangeInclusive<i64> {
        let Some(difference) = &self.plan.time_difference else { return i64::MIN..=NO_TIME };
        let (least, most) = (i128::from(*difference.start()), i128::from(*difference.end()));
        let (least, most) = if side == 0 { (least, most) } else { (-most, -least) };
        let shifted = |by: i128| (i128::from(time) + by).clamp(i64::MIN.into(), (NO_TIME - 1).into()) as i64;
        if time == NO_TIME { RangeInclusive::new(1, 0) } else { shifted(least)..=shifted(most) }
    }

    /// Evaluates the waiting pairs, notes their matches and emits them.
    fn settle(&mut self, probe: &mut Probe, out: &mut dyn Output) -> Result<()> {
        let (pairs, others) = (std::mem::take(&mut probe.pairs), probe.others.finish());
        if pairs.is_empty() {
            return Ok(());
        }
        let (side, other) = (probe.side, 1 - probe.side);
        let own =
            row::decode(&self.plan.sides[side].types, pairs.iter().map(|(row, _)| probe.rows.value(*row)))?;
        let theirs =
            row::decode(&self.plan.sides[other].types, (0..pairs.len()).map(|pair| others.value(pair)))?;
        let joined = batch_of(
            &self.plan.pair_schema,
            if side == 0 { [own, theirs] } else { [theirs, own] }.concat(),
            pairs.len(),
        )?;
        let meets = meeting(self.plan.condition.as_ref(), &joined)?;
        let mut released = Vec::new();
        for (row, id) in meets.values().set_indices().map(|pair| pairs[pair]) {
            probe.has_matched[row] = true;
            if self.plan.kind == JoinKind::LeftSemi && other == 0 {
                released.extend(self.sides.release(other, id)?);
            } else if self.plan.kind.keeps_unmatched()[other] {
                self.sides.mark_matched(other, id)?;
            }
        }
        self.metrics.rows_removed += released.len() as u64;
        match self.plan.kind {
            JoinKind::LeftSemi => self.emit_alone(0, released.iter().map(Remembered::row), out),
            _ => out.batch(filter_record_batch(&joined, &meets)?),
        }
    }

    fn expire(&mut self, out: &mut dyn Output) -> Result<()> {
        let started = Instant::now();
        while let Some(expired) = self.sides.take_expired(self.watermark)? {
            for (side, rows) in expired.iter().enumerate() {
                self.metrics.rows_removed += rows.len() as u64;
                self.emit_unmatched(
                    side,
                    rows.iter().filter(|row| !row.has_matched()).map(Remembered::row),
                    out,
                )?;
            }
        }
        self.metrics.removal_micros += started.elapsed().as_micros() as u64;
        Ok(())
    }

    fn emit_unmatched<'a>(
        &self,
        side: usize,
        rows: impl Iterator<Item = &'a [u8]>,
        out: &mut dyn Output,
    ) -> Result<()> {
        if self.plan.kind.keeps_unmatched()[side] { self.emit_alone(side, rows, out) } else { Ok(()) }
    }

    /// Emits one side's rows, with nulls for the other's columns. After a semi join nothing reads those.
    fn emit_alone<'a>(
        &self,
        side: usize,
        rows: impl Iterator<Item = &'a [u8]>,
        out: &mut dyn Output,
    ) -> Result<()> {
        let rows: Vec<&[u8]> = rows.collect();
        if rows.is_empty() {
            return Ok(());
        }
        let own = row::decode(&self.plan.sides[side].types, rows.iter().copied())?;
        let nulls = self.plan.sides[1 - side]
            .types
            .iter()
            .map(|data_type| new_null_array(data_type, rows.len()))
            .collect();
        out.batch(batch_of(
            &self.plan.pair_schema,
            if side == 0 { [own, nulls] } else { [nulls, own] }.concat(),
            rows.len(),
        )?)
    }
}
