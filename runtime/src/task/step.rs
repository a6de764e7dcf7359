//! One step of a stage, made live for one task.

use arrow::array::RecordBatch;
use chrono_tz::Tz;
use rillway_connectors::formats::json::JsonWriter;
use rillway_core::operator::{Operator, OperatorContext};
use rillway_core::sink::{SinkWriter, WriterContext};
use rillway_core::{Error, Result};
use rillway_operators::event_time::EventClock;
use rillway_sql::dataflow::Action;
use serde_json::Value;

use super::TaskContext;
use super::gate::Gate;
use super::state::{self, Logbook};
use crate::shuffle::Outbox;

pub enum Step {
    Operator { operator: Box<dyn Operator>, logbook: Option<Logbook> },
    Clock { index: usize, column: usize, clock: EventClock },
    Shuffle(Outbox),
    Sink { index: usize, name: String, writer: Box<dyn SinkWriter>, rows: u64, gate: Gate },
    Observe { index: usize, zone: Tz, metrics: Value },
}

impl Step {
    pub fn new(context: &TaskContext, step: usize, action: &Action) -> Result<Self> {
        let real_time = context.query.trigger.is_real_time();
        Ok(match action {
            Action::Operator(factory) => {
                let restored =
                    factory.state().map(|descriptor| state::restore(context, &**factory, descriptor));
                let (state, logbook) = restored.transpose()?.unzip();
                let operator =
                    factory.create(OperatorContext { real_time, state, tables: context.tables.clone() })?;
                Self::Operator { operator, logbook }
            }
            Action::Clock { index, column } => Self::Clock {
                index: *index,
                column: *column,
                clock: EventClock::new(context.query.flow.clocks[*index].delay),
            },
            Action::Shuffle { stage, partitioning } => Self::Shuffle(context.exchange.outbox(
                (context.stage, step),
                context.task,
                *stage,
                partitioning.clone(),
                real_time,
            )),
            Action::Sink(index) => {
                let sink = &context.query.sinks[*index];
                let TaskContext { deployment, stage, task, .. } = context;
                let writer = sink.connector.writer(WriterContext {
                    task: *task,
                    identity: format!("{}/{}/{stage}/{step}/{task}", deployment.query_id, sink.name),
                    run: deployment.run,
                    real_time,
                    memory: context.budget.writer(),
                    runtime: context.waiter.runtime.clone(),
                    cancel: context.waiter.cancel.clone(),
                })?;
                Self::Sink {
                    index: *index,
                    name: sink.name.clone(),
                    writer,
                    rows: 0,
                    gate: Gate::of(context),
                }
            }
            Action::Observe(index) => {
                Self::Observe { index: *index, zone: context.query.zone, metrics: Value::Null }
            }
        })
    }
}

/// A row as an object that, unlike a sink's JSON, also names its nulls.
pub fn as_metrics(row: &RecordBatch, zone: Tz) -> Result<Value> {
    let mut text = String::new();
    JsonWriter::new(row, zone)?.write_row(0, &mut text);
    let present: Value = serde_json::from_str(&text).map_err(Error::internal)?;
    Ok(row
        .schema_ref()
        .fields()
        .iter()
        .map(|field| (field.name().clone(), present[field.name()].clone()))
        .collect())
}
