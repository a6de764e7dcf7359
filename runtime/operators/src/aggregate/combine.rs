//! The half of an aggregate that runs before the shuffle. It holds nothing across a barrier.

use std::sync::Arc;

use arrow::array::{Array, BinaryArray, RecordBatch};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use rillway_core::operator::{Operator, OperatorContext, OperatorFactory, Output, SavedState, Watermark};
use rillway_core::{CHUNK_ROWS, Result, row, types};

use super::accumulators::Accumulators;
use super::fold::Fold;
use crate::expression::{Expression, batch_of, describe, evaluate_all};
use crate::key_table::{KeyTable, Slot};

/// More groups than this would leave the cache, and cost more than the shuffle that they save.
const MOST_GROUPS: usize = 1 << 16;
/// The memory budget does not count this table, so large keys and states must not swell it.
const MOST_BYTES: usize = 8 << 20;

pub fn partial_schema<'a>(folds: impl IntoIterator<Item = &'a Fold>) -> SchemaRef {
    let states = folds
        .into_iter()
        .enumerate()
        .map(|(index, fold)| types::field(format!("state{index}"), fold.state_type.clone()));
    Arc::new(Schema::new(
        [types::field("key", DataType::Binary)].into_iter().chain(states).collect::<Vec<_>>(),
    ))
}

#[derive(Clone)]
pub struct Combine {
    pub keys: Vec<Expression>,
    /// Each with its inputs.
    pub folds: Vec<(Fold, Vec<Expression>)>,
    /// Whether only the barrier needs its rows, also in real-time mode.
    pub is_observation: bool,
}

impl OperatorFactory for Combine {
    fn describe(&self) -> String {
        let folds: Vec<_> = self.folds.iter().map(|(fold, inputs)| (fold, describe(inputs))).collect();
        format!("combine {folds:?} by {}", describe(&self.keys))
    }

    fn create(&self, context: OperatorContext) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Combiner {
            accumulators: Accumulators::new(self.folds.iter().map(|(fold, _)| fold))?,
            schema: partial_schema(self.folds.iter().map(|(fold, _)| fold)),
            plan: self.clone(),
            real_time: context.real_time && !self.is_observation,
            table: KeyTable::default(),
            rows_in_table: 0,
            emptied_bytes: 0,
            is_bypassed: false,
        }))
    }
}

struct Combiner {
    plan: Combine,
    schema: SchemaRef,
    real_time: bool,

    table: KeyTable,
    accumulators: Accumulators,
    rows_in_table: usize,
    /// What the table holds on to when it is empty.
    emptied_bytes: usize,
    /// Set for the rest of the epoch once combining has proved not to reduce rows.
    is_bypassed: bool,
}

impl Operator for Combiner {
    fn on_batch(&mut self, batch: RecordBatch, out: &mut dyn Output) -> Result<()> {
        let rows = batch.num_rows();
        let keys = row::encode_keys(&evaluate_all(&self.plan.keys, &batch)?, rows)?;
        if self.is_bypassed {
            let slots: Vec<Slot> = (0..rows as Slot).collect();
            self.fold(&batch, &slots, rows)?;
            self.emit(keys, &slots, out)?;
            self.clear();
            return Ok(());
        }
        let (slots, _) = self.table.intern_all(row::each(&keys));
        self.fold(&batch, &slots, self.table.slot_limit())?;
        self.rows_in_table += rows;
        let is_full =
            self.table.len() >= MOST_GROUPS || self.memory_bytes() >= self.emptied_bytes + MOST_BYTES;
        self.is_bypassed = is_full && self.rows_in_table < self.table.len() * 5 / 4;
        if is_full || self.real_time { self.flush(out) } else { Ok(()) }
    }

    fn on_watermark(&mut self, watermark: Watermark, out: &mut dyn Output) -> Result<()> {
        if self.plan.is_observation {
            return Ok(());
        }
        self.flush(out)?;
        out.watermark(watermark)
    }

    fn on_barrier(&mut self, out: &mut dyn Output) -> Result<Option<SavedState>> {
        if self.plan.keys.is_empty() && !self.real_time {
            // A global aggregate has its one row in every batch, with or without input.
            self.table.intern(&[]);
            self.accumulators.resize(1);
        }
        self.flush(out)?;
        self.is_bypassed = false;
        Ok(None)
    }
}

impl Combiner {
    fn fold(&mut self, batch: &RecordBatch, slots: &[Slot], slot_limit: usize) -> Result<()> {
        self.accumulators.resize(slot_limit);
        self.accumulators.update(slots, self.plan.folds.iter().map(|(_, inputs)| evaluate_all(inputs, batch)))
    }

    fn flush(&mut self, out: &mut dyn Output) -> Result<()> {
        if !self.table.is_empty() {
            for slots in self.table.live_slots().chunks(CHUNK_ROWS) {
                self.emit(
                    BinaryArray::from_iter_values(slots.iter().map(|slot| self.table.key(*slot))),
                    slots,
                    out,
                )?;
            }
            self.clear();
        }
        Ok(())
    }

    fn emit(&self, keys: BinaryArray, slots: &[Slot], out: &mut dyn Output) -> Result<()> {
        let rows = keys.len();
        let mut columns = self.accumulators.states(slots)?;
        columns.insert(0, Arc::new(keys));
        out.batch(batch_of(&self.schema, columns, rows)?)
    }

    fn clear(&mut self) {
        self.table.clear();
        self.accumulators.resize(0);
        (self.rows_in_table, self.emptied_bytes) = (0, self.memory_bytes());
    }

    fn memory_bytes(&self) -> usize {
        self.table.memory_bytes() + self.accumulators.memory_bytes()
    }
}
