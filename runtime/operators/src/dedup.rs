//! Keeps the first row of each key. In a checkpoint a key has an empty value, and is due when it expires.

use std::sync::Arc;
use std::time::Instant;

use arrow::array::{Array, AsArray, BooleanArray, BooleanBufferBuilder, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{SchemaRef, TimestampMicrosecondType};
use rillway_core::Result;
use rillway_core::entries::{Due, Entries, Entry};
use rillway_core::key_group::KeyGroup;
use rillway_core::operator::{
    Operator, OperatorContext, OperatorFactory, Output, SavedState, StateDescriptor, StateMetrics, Watermark,
};
use rillway_core::state::StateStore;

use crate::due_queue::DueQueue;
use crate::expression::{Expression, batch_of, evaluate};
use crate::key_table::{KeyTable, Slot};
use crate::state;

/// Its input's first column is the encoded key, which its output lacks.
#[derive(Clone)]
pub struct Deduplicate {
    pub state: StateDescriptor,
    /// Rows whose time is not after the watermark are late.
    pub event_time: Option<Expression>,
    /// A key is forgotten when the watermark is this many microseconds past its first row's time.
    pub lifetime: Option<i64>,
    /// Whether every row goes on, with a last column that says if it is a first one: for `count(DISTINCT x)`.
    pub marks: bool,
    pub schema: SchemaRef,
}

impl OperatorFactory for Deduplicate {
    fn label(&self) -> Option<&'static str> {
        Some(if self.marks { "distinct" } else { "deduplicate" })
    }

    fn describe(&self) -> String {
        format!("deduplicate {:?} by {:?} for {:?}", self.state, self.event_time, self.lifetime)
    }

    fn state(&self) -> Option<&StateDescriptor> {
        Some(&self.state)
    }

    fn create(&self, mut context: OperatorContext) -> Result<Box<dyn Operator>> {
        let restored = context.take_state()?;
        let mut seen = Seen::default();
        restored.entries.into_iter().for_each(|entries| seen.adopt(&entries));
        Ok(Box::new(Deduplicator {
            plan: self.clone(),
            store: restored.store,
            watermark: restored.watermark,
            seen,
            metrics: StateMetrics::default(),
        }))
    }
}

#[derive(Default)]
struct Seen {
    table: KeyTable,
    expiring: DueQueue<Slot>,
}

impl Seen {
    fn adopt(&mut self, entries: &Entries) {
        let (slots, _) = self.table.intern_all(entries.iter().map(|entry| entry.key));
        entries.iter().zip(slots).for_each(|(entry, slot)| self.expiring.push(entry.due, slot));
    }

    fn memory_bytes(&self) -> usize {
        self.table.memory_bytes() + self.expiring.memory_bytes()
    }
}

struct Deduplicator {
    plan: Deduplicate,
    store: Box<dyn StateStore>,
    watermark: Watermark,
    seen: Seen,
    metrics: StateMetrics,
}

impl Operator for Deduplicator {
    fn on_batch(&mut self, batch: RecordBatch, out: &mut dyn Output) -> Result<()> {
        let started = Instant::now();
        let is_first = self.admit(&batch)?;
        if self.seen.memory_bytes() > self.store.room() {
            self.spill()?;
        }
        self.metrics.update_micros += started.elapsed().as_micros() as u64;

        let mut columns = batch.columns()[1..].to_vec();
        if self.plan.marks {
            columns.push(Arc::new(is_first));
            return out.batch(batch_of(&self.plan.schema, columns, batch.num_rows())?);
        }
        out.batch(filter_record_batch(&batch_of(&self.plan.schema, columns, batch.num_rows())?, &is_first)?)
    }

    fn on_watermark(&mut self, watermark: Watermark, out: &mut dyn Output) -> Result<()> {
        if self.plan.event_time.is_some() {
            self.watermark = self.watermark.max(watermark);
            self.forget_expired()?;
        }
        out.watermark(watermark)
    }

    fn on_barrier(&mut self, _: &mut dyn Output) -> Result<Option<SavedState>> {
        let metrics = StateMetrics {
            rows_total: self.seen.table.len() as u64 + self.store.spilled_entries(),
            memory_bytes: self.seen.memory_bytes() as u64,
            ..std::mem::take(&mut self.metrics)
        };
        Ok(Some(SavedState::new(self.watermark, metrics)))
    }
}

impl Deduplicator {
    /// Remembers the keys that are new, and tells which rows have them first.
    fn admit(&mut self, batch: &RecordBatch) -> Result<BooleanArray> {
        let times = self.plan.event_time.as_ref().map(|time| evaluate(time, batch)).transpose()?;
        let times = times.as_ref().map(|times| times.as_primitive::<TimestampMicrosecondType>());
        let time_of = |row: usize| times.filter(|times| times.is_valid(row)).map(|times| times.value(row));
        let is_on_time = |row: &usize| time_of(*row).is_none_or(|time| time > self.watermark.micros());
        let rows: Vec<usize> = (0..batch.num_rows()).filter(is_on_time).collect();
        if !self.plan.marks {
            // A marked row goes on to an aggregate, which drops and counts it.
            self.metrics.rows_dropped_by_watermark += (batch.num_rows() - rows.len()) as u64;
        }
        let all_keys = batch.column(0).as_binary::<i32>();
        let keys: Vec<&[u8]> = rows.iter().map(|row| all_keys.value(*row)).collect();
        self.fetch_spilled(&keys)?;

        let mut is_first = BooleanBufferBuilder::new(batch.num_rows());
        is_first.append_n(batch.num_rows(), false);
        let (slots, new) = self.seen.table.intern_all(keys.iter().copied());
        for &place in &new {
            let expiry = time_of(rows[place]).zip(self.plan.lifetime);
            let due = expiry.map_or(Due::NEVER, |(time, lifetime)| Due::at(time.saturating_add(lifetime)));
            self.seen.expiring.push(due, slots[place]);
            self.store.put(entry(keys[place], due))?;
            is_first.set_bit(rows[place], true);
        }
        self.metrics.rows_updated += new.len() as u64;
        Ok(BooleanArray::new(is_first.finish(), None))
    }

    fn fetch_spilled(&mut self, keys: &[&[u8]]) -> Result<()> {
        if self.store.spilled_entries() > 0 {
            self.seen.adopt(&self.store.take(&self.seen.table.absent(keys.iter().copied()))?);
        }
        Ok(())
    }

    fn forget_expired(&mut self) -> Result<()> {
        let slots = self.seen.expiring.take_due(self.watermark);
        slots.iter().for_each(|slot| self.seen.table.remove(*slot));
        let spilled = state::take_all_due(&mut *self.store, self.watermark, |_| Ok(()))?;
        self.metrics.rows_removed += slots.len() as u64 + spilled;
        Ok(())
    }

    fn spill(&mut self) -> Result<()> {
        let Seen { table, expiring } = std::mem::take(&mut self.seen);
        let mut dues = vec![Due::NEVER; table.slot_limit()];
        expiring.iter().for_each(|(due, slot)| dues[*slot as usize] = due);
        let mut slots = table.live_slots().into_iter();
        slots.try_for_each(|slot| self.store.spill(entry(table.key(slot), dues[slot as usize]), false))
    }
}

fn entry(key: &[u8], due: Due) -> Entry<'_> {
    Entry { group: KeyGroup::of(key), key, value: &[], due }
}
