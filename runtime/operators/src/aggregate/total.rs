//! Merges an epoch's partial states into one row, and keeps nothing: for observed metrics.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use rillway_core::Result;
use rillway_core::operator::{Operator, OperatorContext, OperatorFactory, Output, SavedState};

use super::accumulators::Accumulators;
use super::fold::Fold;
use crate::expression::batch_of;

pub struct Total {
    pub folds: Vec<Fold>,
    /// The folds' states.
    pub schema: SchemaRef,
}

impl OperatorFactory for Total {
    fn describe(&self) -> String {
        format!("total {:?}", self.folds)
    }

    fn create(&self, _: OperatorContext) -> Result<Box<dyn Operator>> {
        let mut accumulators = Accumulators::new(&self.folds)?;
        accumulators.resize(1);
        Ok(Box::new(Totaller { accumulators, schema: self.schema.clone() }))
    }
}

struct Totaller {
    accumulators: Accumulators,
    schema: SchemaRef,
}

impl Operator for Totaller {
    fn on_batch(&mut self, partials: RecordBatch, _: &mut dyn Output) -> Result<()> {
        self.accumulators.merge(&vec![0; partials.num_rows()], &partials.columns()[1..])
    }

    fn on_barrier(&mut self, out: &mut dyn Output) -> Result<Option<SavedState>> {
        let states = self.accumulators.states(&[0])?;
        self.accumulators.reset(&[0]);
        out.batch(batch_of(&self.schema, states, 1)?).map(|()| None)
    }
}
