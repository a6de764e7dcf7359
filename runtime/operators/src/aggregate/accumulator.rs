//! What every fold implements.

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, PrimitiveArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::DataType;
use rillway_core::Result;

use crate::key_table::Slot;

/// A column of states, indexed by slot. In each call, `slots[i]` is the group of row `i`.
pub trait Accumulator {
    /// Adds empty states, or drops the last ones.
    fn resize(&mut self, slots: usize);

    /// For the simple folds the first input is also a state. Any others only tell rows apart for DISTINCT.
    fn update(&mut self, slots: &[Slot], inputs: &[ArrayRef]) -> Result<()> {
        inputs.first().map_or(Ok(()), |input| self.merge(slots, input))
    }

    fn merge(&mut self, slots: &[Slot], states: &dyn Array) -> Result<()>;

    fn states(&self, slots: &[Slot]) -> Result<ArrayRef>;

    fn reset(&mut self, slots: &[Slot]);

    fn memory_bytes(&self) -> usize;
}

/// Folds a primitive column with `combine`, skipping nulls. A group with no value yet is null.
pub(super) struct Reduce<T: ArrowPrimitiveType, F> {
    data_type: DataType,
    values: Vec<Option<T::Native>>,
    /// What a group's first value is combined with, if anything.
    start: Option<T::Native>,
    combine: F,
}

impl<T, F> Reduce<T, F>
where
    T: ArrowPrimitiveType,
    F: Fn(T::Native, T::Native) -> Result<T::Native> + 'static,
{
    pub(super) fn boxed(data_type: &DataType, combine: F) -> Box<dyn Accumulator> {
        Self::starting_at(None, data_type, combine)
    }

    pub(super) fn starting_at(
        start: Option<T::Native>,
        data_type: &DataType,
        combine: F,
    ) -> Box<dyn Accumulator> {
        Box::new(Self { data_type: data_type.clone(), values: Vec::new(), start, combine })
    }

    #[inline]
    fn add(&mut self, slot: Slot, value: T::Native) -> Result<()> {
        let state = &mut self.values[slot as usize];
        *state = Some(match *state {
            Some(so_far) => (self.combine)(so_far, value)?,
            None => self.start.map_or(Ok(value), |start| (self.combine)(start, value))?,
        });
        Ok(())
    }
}

impl<T, F> Accumulator for Reduce<T, F>
where
    T: ArrowPrimitiveType,
    F: Fn(T::Native, T::Native) -> Result<T::Native> + 'static,
{
    fn resize(&mut self, slots: usize) {
        self.values.resize(slots, None);
    }

    fn merge(&mut self, slots: &[Slot], states: &dyn Array) -> Result<()> {
        let states = states.as_primitive::<T>();
        match states.nulls().filter(|nulls| nulls.null_count() > 0) {
            None => slots.iter().zip(states.values()).try_for_each(|(slot, value)| self.add(*slot, *value)),
            Some(nulls) => nulls.valid_indices().try_for_each(|row| self.add(slots[row], states.value(row))),
        }
    }

    fn states(&self, slots: &[Slot]) -> Result<ArrayRef> {
        let mut lacks_any = false;
        let values = slots.iter().map(|slot| {
            let value = self.values[*slot as usize];
            lacks_any |= value.is_none();
            value.unwrap_or_default()
        });
        let values = values.collect::<Vec<_>>().into();
        let is_present = |row: usize| self.values[slots[row] as usize].is_some();
        let nulls = lacks_any.then(|| NullBuffer::new(BooleanBuffer::collect_bool(slots.len(), is_present)));
        Ok(std::sync::Arc::new(
            PrimitiveArray::<T>::try_new(values, nulls)?.with_data_type(self.data_type.clone()),
        ))
    }

    fn reset(&mut self, slots: &[Slot]) {
        slots.iter().for_each(|slot| self.values[*slot as usize] = None);
    }

    fn memory_bytes(&self) -> usize {
        self.values.capacity() * size_of::<Option<T::Native>>()
    }
}
