//! `transformWithState`: a user's processor is called with each key's rows and timers, and its state is kept here.
//!
//! `backlog` decides whose turn it is, `variables` serves a visit's state out of `shelves`, and `visits` joins them
//! for the work that `runner` makes of a task's events.
//!
//! A key's changes are logged when its call has ended, so a checkpoint never holds half a call.

mod backlog;
mod evolution;
mod layout;
mod runner;
mod shelves;
mod variables;
mod visits;

use std::sync::Arc;

use arrow::datatypes::{FieldRef, SchemaRef};
use rillway_core::Result;
use rillway_core::operator::{Operator, OperatorContext, OperatorFactory, StateDescriptor};
use rillway_core::state::{Conversion, StateSchema};
use rillway_core::table::StaticRows;
use rillway_core::user_code::{Declarations, Processor};
use rillway_crds::python::TimeMode;

use crate::expression::Expression;

/// Its input is the encoded key, and then the processor's columns.
#[derive(Clone)]
pub struct Transform {
    /// Its place in the manifest.
    pub place: String,
    pub state: StateDescriptor,
    pub processor: Arc<dyn Processor>,
    pub declarations: Declarations,
    pub time_mode: TimeMode,
    /// The processor's columns, and the places of the keys among them.
    pub input: SchemaRef,
    pub keys: Vec<usize>,
    /// Rows whose time is not after the watermark are late.
    pub event_time: Option<Expression>,
    pub initial: Option<InitialState>,
    pub output: SchemaRef,
    /// The column of the output that is an event time.
    pub output_time: Option<usize>,
    /// For an asynchronous processor.
    pub most_keys_at_once: usize,
    pub parse_columns: fn(&str) -> Result<Vec<FieldRef>>,
}

#[derive(Clone)]
pub struct InitialState {
    pub rows: Arc<StaticRows>,
    /// The places of the keys among its columns.
    pub keys: Vec<usize>,
}

impl OperatorFactory for Transform {
    fn label(&self) -> Option<&'static str> {
        Some("transform")
    }

    fn describe(&self) -> String {
        format!(
            "transform {:?} {:?} by {:?} to {}",
            self.state, self.declarations, self.event_time, self.output
        )
    }

    fn state(&self) -> Option<&StateDescriptor> {
        Some(&self.state)
    }

    fn evolution(&self, stored: &StateSchema) -> Option<Result<Conversion, String>> {
        Some(evolution::conversion(stored, &self.state.schema, self.parse_columns))
    }

    fn create(&self, context: OperatorContext) -> Result<Box<dyn Operator>> {
        Ok(Box::new(runner::Runner::start(self, context)?))
    }
}
