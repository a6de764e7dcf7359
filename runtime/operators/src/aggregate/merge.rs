//! The half of an aggregate that runs after the shuffle, and owns the state.

use std::collections::HashSet;
use std::time::Instant;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, SchemaRef};
use rillway_core::entries::{Due, Entries, Entry};
use rillway_core::key_group::KeyGroup;
use rillway_core::operator::{
    Operator, OperatorContext, OperatorFactory, Output, SavedState, StateDescriptor, StateMetrics, Watermark,
};
use rillway_core::state::{Conversion, Spilled, StateStore, StoredValue};
use rillway_core::{CHUNK_ROWS, Result, row};
use rillway_crds::spec::OutputMode;

use super::accumulators::Accumulators;
use super::debt::Debt;
use super::fold::Fold;
use crate::due_queue::DueQueue;
use crate::expression::batch_of;
use crate::key_table::{KeyTable, Slot};
use crate::slot_set::SlotSet;
use crate::state;

#[derive(Clone)]
pub struct Aggregate {
    pub state: StateDescriptor,
    pub key_types: Vec<DataType>,
    pub folds: Vec<Fold>,
    /// The keys, then the folds' states.
    pub schema: SchemaRef,
    pub mode: OutputMode,
    /// Whether the first key is an event time. A group then closes when the watermark reaches that time.
    pub closes: bool,
}

impl OperatorFactory for Aggregate {
    fn label(&self) -> Option<&'static str> {
        Some("aggregate")
    }

    fn describe(&self) -> String {
        format!("aggregate {:?} {:?} closes={}", self.state, self.mode, self.closes)
    }

    fn state(&self) -> Option<&StateDescriptor> {
        Some(&self.state)
    }

    fn conversion(&self, stored: &[StoredValue]) -> Option<Conversion> {
        let stored = stored.to_vec();
        Some(Box::new(move |entries| state::narrow_entries(&stored, 0, entries)))
    }

    fn create(&self, mut context: OperatorContext) -> Result<Box<dyn Operator>> {
        let restored = context.take_state()?;
        let mut merger = Merger {
            plan: self.clone(),
            real_time: context.real_time,
            store: restored.store,
            watermark: restored.watermark,
            hot: Groups::new(self)?,
            debt: Debt::new(context.real_time),
            late_keys: HashSet::new(),
            metrics: StateMetrics::default(),
        };
        restored.entries.into_iter().try_for_each(|entries| merger.adopt(&entries))?;
        Ok(Box::new(merger))
    }
}

impl Aggregate {
    pub(super) fn state_types(&self) -> Vec<DataType> {
        self.folds.iter().map(|fold| fold.state_type.clone()).collect()
    }

    /// It is stored also where groups do not close, since an edit may make them.
    fn due(&self, key: &[u8]) -> Due {
        let starts_with_time = matches!(self.key_types.first(), Some(DataType::Timestamp(..)));
        row::leading_time(key).filter(|_| starts_with_time).map_or(Due::NEVER, Due::at)
    }

    fn emit_spilled(&self, entries: &Entries, out: &mut dyn Output) -> Result<()> {
        let mut columns = row::decode(&self.key_types, entries.iter().map(|entry| entry.key))?;
        columns.extend(row::decode(&self.state_types(), entries.iter().map(|entry| entry.value))?);
        out.batch(batch_of(&self.schema, columns, entries.len())?)
    }
}

struct Merger {
    plan: Aggregate,
    real_time: bool,

    store: Box<dyn StateStore>,
    watermark: Watermark,
    hot: Groups,
    debt: Debt,
    /// Spark counts an epoch's dropped groups, not its dropped rows.
    late_keys: HashSet<Box<[u8]>>,
    metrics: StateMetrics,
}

/// The groups that are in memory.
struct Groups {
    table: KeyTable,
    accumulators: Accumulators,
    closing: DueQueue<Slot>,
    unsent: SlotSet,
    unsaved: SlotSet,
}

impl Operator for Merger {
    fn on_batch(&mut self, partials: RecordBatch, out: &mut dyn Output) -> Result<()> {
        let started = Instant::now();
        let partials = self.drop_late(partials)?;
        let keys: Vec<&[u8]> = row::each(partials.column(0).as_binary()).collect();
        let (slots, new) = self.intern(&keys);
        if self.store.spilled_entries() > 0 {
            let spilled = self.store.take(&new.iter().map(|row| keys[*row]).collect::<Vec<_>>())?;
            self.adopt(&spilled)?;
        }
        self.log_before_change(&slots)?;
        self.hot.accumulators.merge(&slots, &partials.columns()[1..])?;
        self.hot.unsaved.extend(&slots, self.hot.table.slot_limit());
        if self.plan.mode == OutputMode::Update {
            self.hot.unsent.extend(&slots, self.hot.table.slot_limit());
        }
        self.metrics.update_micros += started.elapsed().as_micros() as u64;
        if self.real_time {
            self.emit_updates(out)?;
        }
        if self.hot.memory_bytes() > self.store.room() { self.spill() } else { Ok(()) }
    }

    fn on_watermark(&mut self, watermark: Watermark, out: &mut dyn Output) -> Result<()> {
        self.emit_updates(out)?;
        if self.plan.closes && watermark > self.watermark {
            let started = Instant::now();
            self.watermark = watermark;
            self.close_due(out)?;
            self.metrics.removal_micros += started.elapsed().as_micros() as u64;
        }
        out.watermark(watermark)
    }

    fn on_barrier(&mut self, out: &mut dyn Output) -> Result<Option<SavedState>> {
        // The log comes first, so that its uploads go on while the results are made.
        self.metrics.rows_updated += self.hot.unsaved.len() as u64;
        let changed = self.debt.incur(&mut self.hot.unsaved);
        self.log(&changed)?;
        if !self.debt.is_open() {
            self.store.send_ahead()?;
        }
        self.emit_updates(out)?;
        if self.plan.mode == OutputMode::Complete {
            self.emit(&self.hot.table.live_slots(), out)?;
            self.store.visit(Spilled::All, &mut |entries| self.plan.emit_spilled(entries, out))?;
        }
        let metrics = StateMetrics {
            rows_total: self.hot.table.len() as u64 + self.store.spilled_entries(),
            rows_dropped_by_watermark: std::mem::take(&mut self.late_keys).len() as u64,
            memory_bytes: self.hot.memory_bytes() as u64,
            ..std::mem::take(&mut self.metrics)
        };
        Ok(Some(SavedState::new(self.watermark, metrics)))
    }

    fn log_owed(&mut self) -> Result<bool> {
        let slice = self.debt.next_slice();
        self.log(&slice).map(|()| self.debt.is_open())
    }
}

impl Merger {
    fn drop_late(&mut self, partials: RecordBatch) -> Result<RecordBatch> {
        if !self.plan.closes {
            return Ok(partials);
        }
        let keys = partials.column(0).as_binary::<i32>();
        let closed = self.watermark.micros();
        let on_time = BooleanBuffer::collect_bool(partials.num_rows(), |row| {
            let is_late = row::leading_time(keys.value(row)).is_some_and(|time| time <= closed);
            if is_late {
                self.late_keys.insert(keys.value(row).into());
            }
            !is_late
        });
        Ok(filter_record_batch(&partials, &BooleanArray::new(on_time, None))?)
    }

    /// Returns each key's slot, and the places of the keys that are new to the table.
    fn intern(&mut self, keys: &[&[u8]]) -> (Vec<Slot>, Vec<usize>) {
        let (slots, new) = self.hot.table.intern_all(keys.iter().copied());
        if self.plan.closes {
            new.iter().for_each(|row| self.hot.closing.push(self.plan.due(keys[*row]), slots[*row]));
        }
        let limit = self.hot.table.slot_limit();
        self.hot.accumulators.resize(limit);
        (slots, new)
    }

    fn adopt(&mut self, entries: &Entries) -> Result<()> {
        let (slots, _) = self.intern(&entries.iter().map(|entry| entry.key).collect::<Vec<_>>());
        let states = row::decode(&self.plan.state_types(), entries.iter().map(|entry| entry.value))?;
        self.hot.accumulators.merge(&slots, &states)
    }

    fn close_due(&mut self, out: &mut dyn Output) -> Result<()> {
        let (slots, emits) =
            (self.hot.closing.take_due(self.watermark), self.plan.mode == OutputMode::Append);
        if emits {
            self.emit(&slots, out)?;
        }
        self.log_before_change(&slots)?;
        for &slot in &slots {
            self.metrics.rows_updated += u64::from(self.hot.unsaved.remove(slot));
            self.hot.table.remove(slot);
        }
        self.hot.accumulators.reset(&slots);
        let spilled = state::take_all_due(&mut *self.store, self.watermark, |entries| {
            if emits { self.plan.emit_spilled(entries, out) } else { Ok(()) }
        })?;
        self.metrics.rows_removed += slots.len() as u64 + spilled;
        Ok(())
    }

    fn emit_updates(&mut self, out: &mut dyn Output) -> Result<()> {
        let slots = self.hot.unsent.drain();
        self.emit(&slots, out)?;
        self.store.visit(Spilled::Unsent, &mut |entries| self.plan.emit_spilled(entries, out))
    }

    fn emit(&self, slots: &[Slot], out: &mut dyn Output) -> Result<()> {
        for slots in slots.chunks(CHUNK_ROWS) {
            let mut columns =
                row::decode(&self.plan.key_types, slots.iter().map(|slot| self.hot.table.key(*slot)))?;
            columns.extend(self.hot.accumulators.states(slots)?);
            out.batch(batch_of(&self.plan.schema, columns, slots.len())?)?;
        }
        Ok(())
    }

    fn log_before_change(&mut self, slots: &[Slot]) -> Result<()> {
        let owed = self.debt.call_in(slots);
        self.log(&owed)
    }

    fn log(&mut self, slots: &[Slot]) -> Result<()> {
        let started = Instant::now();
        self.hot.encode(&self.plan, slots, |_, entry| self.store.put(entry))?;
        self.metrics.commit_micros += started.elapsed().as_micros() as u64;
        Ok(())
    }

    fn spill(&mut self) -> Result<()> {
        if self.debt.postpones_spill() {
            return Ok(());
        }
        let hot = std::mem::replace(&mut self.hot, Groups::new(&self.plan)?);
        hot.encode(&self.plan, &hot.table.live_slots(), |slot, entry| {
            if hot.unsaved.contains(slot) {
                self.metrics.rows_updated += 1;
                self.store.put(entry)?;
            }
            self.store.spill(entry, hot.unsent.contains(slot))
        })
    }
}

impl Groups {
    fn new(plan: &Aggregate) -> Result<Self> {
        Ok(Self {
            table: KeyTable::default(),
            accumulators: Accumulators::new(&plan.folds)?,
            closing: DueQueue::default(),
            unsent: SlotSet::default(),
            unsaved: SlotSet::default(),
        })
    }

    fn encode(
        &self,
        plan: &Aggregate,
        slots: &[Slot],
        mut visit: impl FnMut(Slot, Entry) -> Result<()>,
    ) -> Result<()> {
        for slots in slots.chunks(CHUNK_ROWS) {
            let values = row::encode_values(&self.accumulators.states(slots)?, slots.len())?;
            for (value, &slot) in row::each(&values).zip(slots) {
                let key = self.table.key(slot);
                visit(slot, Entry { group: KeyGroup::of(key), key, value, due: plan.due(key) })?;
            }
        }
        Ok(())
    }

    fn memory_bytes(&self) -> usize {
        let in_sets = self.table.slot_limit() * 2 * size_of::<Slot>();
        self.table.memory_bytes() + self.closing.memory_bytes() + in_sets + self.accumulators.memory_bytes()
    }
}
