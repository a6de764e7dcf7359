//! The states of all of an aggregate's folds, which share their slots.

use arrow::array::ArrayRef;
use rillway_core::Result;

use super::accumulator::Accumulator;
use super::fold::Fold;
use crate::key_table::Slot;

pub struct Accumulators(Vec<Box<dyn Accumulator>>);

impl Accumulators {
    pub fn new<'a>(folds: impl IntoIterator<Item = &'a Fold>) -> Result<Self> {
        folds.into_iter().map(Fold::accumulator).collect::<Result<_>>().map(Self)
    }

    pub fn resize(&mut self, slots: usize) {
        self.0.iter_mut().for_each(|accumulator| accumulator.resize(slots));
    }

    /// The inputs come a fold at a time, so that only one's are in memory.
    pub fn update(
        &mut self,
        slots: &[Slot],
        inputs: impl Iterator<Item = Result<Vec<ArrayRef>>>,
    ) -> Result<()> {
        self.0
            .iter_mut()
            .zip(inputs)
            .try_for_each(|(accumulator, inputs)| accumulator.update(slots, &inputs?))
    }

    pub fn merge(&mut self, slots: &[Slot], states: &[ArrayRef]) -> Result<()> {
        self.0.iter_mut().zip(states).try_for_each(|(accumulator, states)| accumulator.merge(slots, states))
    }

    pub fn states(&self, slots: &[Slot]) -> Result<Vec<ArrayRef>> {
        self.0.iter().map(|accumulator| accumulator.states(slots)).collect()
    }

    pub fn reset(&mut self, slots: &[Slot]) {
        self.0.iter_mut().for_each(|accumulator| accumulator.reset(slots));
    }

    pub fn memory_bytes(&self) -> usize {
        self.0.iter().map(|accumulator| accumulator.memory_bytes()).sum()
    }
}
