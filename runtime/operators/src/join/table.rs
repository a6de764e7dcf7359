//! Joins a stream, on the left, with static rows. It needs no shuffle and keeps no state.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use arrow::array::{BooleanArray, RecordBatch, UInt32Array, new_null_array};
use arrow::compute::{filter_record_batch, take_arrays};
use arrow::datatypes::SchemaRef;
use rillway_core::operator::{Operator, OperatorContext, OperatorFactory, Output, Pause, SavedState};
use rillway_core::table::{StaticRows, TableRows, Tables};
use rillway_core::{Error, Result, row};

use super::{JoinKind, meeting};
use crate::expand::in_chunks;
use crate::expression::{Expression, batch_of, describe, evaluate_all};
use crate::key_table::KeyTable;

/// How often a quiet real-time task looks whether a table has been refreshed.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct TableJoin {
    /// Any but a full one.
    pub kind: JoinKind,
    /// Over the stream, and over the static rows. With none, every pair is tried.
    pub keys: [Vec<Expression>; 2],
    /// Over `pair_schema`.
    pub condition: Option<Expression>,
    /// The stream's columns, then the static ones.
    pub pair_schema: SchemaRef,
    pub schema: SchemaRef,
    /// With what it does, in words.
    pub static_rows: (Arc<StaticRows>, String),
    /// Built by the first task of a process that needs it.
    pub shared_index: Arc<Mutex<Option<Arc<Index>>>>,
}

pub struct Index {
    built_from: Arc<[TableRows]>,
    rows: RecordBatch,
    keys: KeyTable,
    /// By a key's slot.
    rows_of: Vec<Vec<u32>>,
}

impl OperatorFactory for TableJoin {
    fn describe(&self) -> String {
        let [left, right] = self.keys.each_ref().map(|keys| describe(keys));
        format!(
            "{:?} join on {left} = {right} and {:?} with {}",
            self.kind, self.condition, self.static_rows.1
        )
    }

    fn create(&self, context: OperatorContext) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Prober {
            plan: self.clone(),
            // The first row would wait for it.
            index: context.real_time.then(|| self.current_index(&context.tables)).transpose()?,
            tables: context.tables,
            real_time: context.real_time,
            renewal: None,
        }))
    }
}

impl TableJoin {
    fn current_index(&self, tables: &Tables) -> Result<Arc<Index>> {
        let mut shared = self.shared_index.lock().unwrap_or_else(PoisonError::into_inner);
        let built_from = tables.snapshot();
        if let Some(index) = shared.as_ref().filter(|index| Arc::ptr_eq(&index.built_from, &built_from)) {
            return Ok(index.clone());
        }
        let rows = (self.static_rows.0)(&Tables::new(built_from.clone()))?;
        let (mut keys, mut rows_of) = (KeyTable::default(), Vec::<Vec<u32>>::new());
        for (row, key) in (0..)
            .zip(row::encode_keys(&evaluate_all(&self.keys[1], &rows)?, rows.num_rows())?.iter().flatten())
        {
            match keys.intern(key) {
                (_, true) => rows_of.push(vec![row]),
                (slot, false) => rows_of[slot as usize].push(row),
            }
        }
        Ok(shared.insert(Arc::new(Index { built_from, rows, keys, rows_of })).clone())
    }
}

struct Prober {
    plan: TableJoin,
    tables: Tables,
    real_time: bool,
    /// A micro-batch keeps to the one that it began with.
    index: Option<Arc<Index>>,
    /// In real-time mode the next is built beside the stream.
    renewal: Option<JoinHandle<Result<Arc<Index>>>>,
}

impl Operator for Prober {
    fn on_batch(&mut self, batch: RecordBatch, out: &mut dyn Output) -> Result<()> {
        let index = match self.index.take() {
            Some(index) => index,
            None => self.plan.current_index(&self.tables)?,
        };
        let is_matched = self.probe(&batch, &index, out)?;
        let TableJoin { kind, pair_schema, .. } = &self.plan;
        self.index = Some(index);
        let wanted: BooleanArray = match kind {
            JoinKind::Inner => return Ok(()),
            JoinKind::LeftMark => {
                let columns = batch
                    .columns()
                    .iter()
                    .cloned()
                    .chain([Arc::new(BooleanArray::from(is_matched)) as _])
                    .collect();
                return out.batch(batch_of(&self.plan.schema, columns, batch.num_rows())?);
            }
            JoinKind::LeftSemi => is_matched.into(),
            _ => is_matched.into_iter().map(|is_matched| Some(!is_matched)).collect(),
        };
        let rows = filter_record_batch(&batch, &wanted)?;
        if !kind.shows_right() {
            return out.batch(rows);
        }
        let nulls = pair_schema.fields()[rows.num_columns()..]
            .iter()
            .map(|field| new_null_array(field.data_type(), rows.num_rows()));
        out.batch(batch_of(
            pair_schema,
            rows.columns().iter().cloned().chain(nulls).collect(),
            rows.num_rows(),
        )?)
    }

    fn on_barrier(&mut self, _: &mut dyn Output) -> Result<Option<SavedState>> {
        self.index.take_if(|_| !self.real_time);
        Ok(None)
    }

    fn on_pause(&mut self, _: &mut dyn Output) -> Result<Pause> {
        if !self.real_time {
            return Ok(Pause::default());
        }
        self.renew_index().map(|()| Pause { has_worked: false, longest: Some(RENEWAL_INTERVAL) })
    }
}

impl Prober {
    fn renew_index(&mut self) -> Result<()> {
        if let Some(renewal) = self.renewal.take_if(|renewal| renewal.is_finished()) {
            // Python runs only on a task's own thread. Any other fault shows again there.
            let built = renewal.join().ok().and_then(Result::ok);
            let old = self.index.replace(built.map_or_else(|| self.plan.current_index(&self.tables), Ok)?);
            // Freeing a large one takes milliseconds.
            let _ = std::thread::Builder::new().spawn(|| drop(old));
        }
        let is_stale = |index: &Arc<Index>| !Arc::ptr_eq(&index.built_from, &self.tables.snapshot());
        if self.renewal.is_none() && self.index.as_ref().is_some_and(is_stale) {
            let (plan, tables) = (self.plan.clone(), self.tables.clone());
            let thread = std::thread::Builder::new().name("table-index".to_owned());
            self.renewal = Some(thread.spawn(move || plan.current_index(&tables)).map_err(Error::internal)?);
        }
        Ok(())
    }

    /// Emits the matching pairs, if the join shows them, and returns which rows had any.
    fn probe(&self, batch: &RecordBatch, index: &Index, out: &mut dyn Output) -> Result<Vec<bool>> {
        let TableJoin { kind, keys: [keys, _], condition, pair_schema, .. } = &self.plan;
        let keys = row::encode_keys(&evaluate_all(keys, batch)?, batch.num_rows())?;
        let candidates = |row: usize| {
            index.keys.find(keys.value(row)).map_or(&[][..], |slot| &index.rows_of[slot as usize])
        };
        if !kind.shows_right() && condition.is_none() {
            return Ok((0..batch.num_rows()).map(|row| !candidates(row).is_empty()).collect());
        }
        let mut is_matched = vec![false; batch.num_rows()];
        let pairs = (0..batch.num_rows())
            .flat_map(|row| candidates(row).iter().map(move |other| (row as u32, *other)));
        in_chunks(pairs, |rows, others| {
            let others = take_arrays(index.rows.columns(), &UInt32Array::from(others), None)?;
            let pairs = batch_of(
                pair_schema,
                [take_arrays(batch.columns(), &rows, None)?, others].concat(),
                rows.len(),
            )?;
            let meets = meeting(condition.as_ref(), &pairs)?;
            for pair in meets.values().set_indices() {
                if std::mem::replace(&mut is_matched[rows.value(pair) as usize], true)
                    && *kind == JoinKind::LeftSingle
                {
                    return Err(Error::bad_data(
                        "[SCALAR_SUBQUERY_TOO_MANY_ROWS] a subquery that stands for a value has several rows.",
                    ));
                }
            }
            if kind.shows_right() { out.batch(filter_record_batch(&pairs, &meets)?) } else { Ok(()) }
        })?;
        Ok(is_matched)
    }
}
