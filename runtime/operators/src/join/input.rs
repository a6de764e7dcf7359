//! Gives both sides of a join of two streams one shape before the shuffle, so that one stage receives them.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray, BooleanArray, Int64Array, RecordBatch, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use rillway_core::operator::{Operator, OperatorContext, OperatorFactory, Output};
use rillway_core::{Result, row, types};

use super::meeting;
use crate::expression::{Expression, batch_of, describe, evaluate, evaluate_all};

/// One side's rows, ready for the shuffle.
#[derive(Clone)]
pub struct JoinInput {
    pub is_right: bool,
    pub keys: Vec<Expression>,
    /// A row that fails this can match nothing.
    pub precondition: Option<Expression>,
    /// The time by which rows are ordered and expire.
    pub time: Option<Expression>,
    /// The time by which a row is late.
    pub event_time: Option<Expression>,
    /// The columns to remember.
    pub keep: Vec<usize>,
}

impl JoinInput {
    pub fn schema() -> SchemaRef {
        use DataType::{Binary, Boolean, Int64};
        let columns = [
            ("key", Binary),
            ("is_right", Boolean),
            ("may_match", Boolean),
            ("time", Int64),
            ("event_time", Int64),
            ("row", Binary),
        ];
        Arc::new(Schema::new(columns.map(|(name, data_type)| types::field(name, data_type))))
    }
}

impl Operator for JoinInput {
    fn on_batch(&mut self, batch: RecordBatch, out: &mut dyn Output) -> Result<()> {
        let rows = batch.num_rows();
        let micros = |time: &Option<Expression>| match time {
            Some(time) => Ok::<_, rillway_core::Error>(cast(&evaluate(time, &batch)?, &DataType::Int64)?),
            None => Ok(new_null_array(&DataType::Int64, rows)),
        };
        let columns: Vec<ArrayRef> = vec![
            Arc::new(row::encode_keys(&evaluate_all(&self.keys, &batch)?, rows)?),
            Arc::new(BooleanArray::from(vec![self.is_right; rows])),
            Arc::new(meeting(self.precondition.as_ref(), &batch)?),
            micros(&self.time)?,
            micros(&self.event_time)?,
            Arc::new(row::encode_values(batch.project(&self.keep)?.columns(), rows)?),
        ];
        out.batch(batch_of(&Self::schema(), columns, rows)?)
    }
}

impl OperatorFactory for JoinInput {
    fn describe(&self) -> String {
        let Self { is_right, precondition, time, event_time, keep, .. } = self;
        format!(
            "join input {is_right} by {} if {precondition:?} at {time:?} {event_time:?} keep {keep:?}",
            describe(&self.keys)
        )
    }

    fn create(&self, _: OperatorContext) -> Result<Box<dyn Operator>> {
        Ok(Box::new(self.clone()))
    }
}

/// The columns of a batch of [`JoinInput::schema`].
#[derive(Clone, Copy)]
pub(super) struct InputColumns<'a> {
    pub keys: &'a BinaryArray,
    pub is_right: &'a BooleanArray,
    pub may_match: &'a BooleanArray,
    pub times: &'a Int64Array,
    pub event_times: &'a Int64Array,
    pub rows: &'a BinaryArray,
}

impl<'a> InputColumns<'a> {
    pub fn of(batch: &'a RecordBatch) -> Self {
        Self {
            keys: batch.column(0).as_binary(),
            is_right: batch.column(1).as_boolean(),
            may_match: batch.column(2).as_boolean(),
            times: batch.column(3).as_primitive(),
            event_times: batch.column(4).as_primitive(),
            rows: batch.column(5).as_binary(),
        }
    }
}
