//! Operators that treat each row by itself. Each is its own factory.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use rillway_core::operator::{Operator, OperatorContext, OperatorFactory, Output};
use rillway_core::{Result, take};

use crate::expression::{Expression, batch_of, describe, evaluate, evaluate_all};

#[derive(Clone)]
pub struct Project {
    pub expressions: Vec<Expression>,
    pub schema: SchemaRef,
}

impl Operator for Project {
    fn on_batch(&mut self, batch: RecordBatch, out: &mut dyn Output) -> Result<()> {
        out.batch(batch_of(&self.schema, evaluate_all(&self.expressions, &batch)?, batch.num_rows())?)
    }
}

impl OperatorFactory for Project {
    fn describe(&self) -> String {
        format!("project {}", describe(&self.expressions))
    }

    fn create(&self, _: OperatorContext) -> Result<Box<dyn Operator>> {
        Ok(Box::new(self.clone()))
    }
}

#[derive(Clone)]
pub struct Filter {
    pub predicate: Expression,
    /// The columns that are still needed afterwards. Only they are copied.
    pub keep: Vec<usize>,
}

impl Operator for Filter {
    fn on_batch(&mut self, batch: RecordBatch, out: &mut dyn Output) -> Result<()> {
        let passes = evaluate(&self.predicate, &batch)?;
        let (passes, kept) = (passes.as_boolean(), batch.project(&self.keep)?);
        let count = passes.true_count();
        // Where most rows pass, Arrow copies whole stretches of them.
        if count > passes.len() * 4 / 5 || passes.null_count() > 0 {
            return out.batch(filter_record_batch(&kept, passes)?);
        }
        let mut places = Vec::with_capacity(count);
        places.extend(passes.values().set_indices_u32());
        out.batch(take::rows(&kept, places)?)
    }
}

impl OperatorFactory for Filter {
    fn describe(&self) -> String {
        format!("filter {} keep {:?}", self.predicate, self.keep)
    }

    fn create(&self, _: OperatorContext) -> Result<Box<dyn Operator>> {
        Ok(Box::new(self.clone()))
    }
}
