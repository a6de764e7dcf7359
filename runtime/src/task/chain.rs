//! A stage's steps, made live for one task. Each calls those that follow it.

use arrow::array::RecordBatch;
use chrono_tz::Tz;
use rillway_connectors::formats::json::JsonWriter;
use rillway_core::operator::{Operator, OperatorContext, Output, SavedState, Watermark};
use rillway_core::sink::{SinkWriter, Staging, WriterContext};
use rillway_core::{Error, Result, batch_time};
use rillway_operators::event_time::EventClock;
use rillway_sql::dataflow::Action;
use rillway_storage::journal::Sealed;
use serde_json::Value;

use super::TaskContext;
use super::gate::Gate;
use super::state::{self, Logbook};
use crate::protocol::{Barrier, ClockReading, EpochReport, Holder, SaveReport, StateReport};
use crate::shuffle::Outbox;

pub struct Chain {
    first: Vec<Link>,
    batch_id: u64,
}

struct Link {
    step: Step,
    next: Vec<Link>,
}

enum Step {
    Operator { operator: Box<dyn Operator>, logbook: Option<Logbook> },
    Clock { index: usize, column: usize, clock: EventClock },
    Shuffle(Outbox),
    Sink { index: usize, name: String, writer: Box<dyn SinkWriter>, rows: u64, gate: Gate },
    Observe { index: usize, zone: Tz, metrics: Value },
}

/// The uploads that a barrier has left running.
#[derive(Default)]
pub struct Saving {
    next_batch_id: u64,
    /// By the state's id, and by the sink's name.
    changes: Vec<(String, Sealed)>,
    output: Vec<(String, Staging)>,
}

impl Saving {
    pub async fn finish(self) -> Result<SaveReport> {
        let mut report = SaveReport { next_batch_id: self.next_batch_id, ..SaveReport::default() };
        for (id, Sealed { files, uploads }) in self.changes {
            uploads.finish().await?;
            report.files.push((Holder::State(id), files));
        }
        for (sink, staging) in self.output {
            report.parts.push((sink, staging.await?));
        }
        Ok(report)
    }
}

/// The steps that follow some point of the chain.
pub struct Rest<'a> {
    links: &'a mut [Link],
    batch_id: u64,
    /// The one split that the rows came from, if they did.
    split: Option<&'a str>,
}

impl Chain {
    pub fn restore(context: &TaskContext) -> Result<Self> {
        let mut chain = Self { first: Vec::new(), batch_id: context.deployment.first_batch_id };
        let steps = &context.plan().steps;
        let mut followers: Vec<Vec<Link>> = steps.iter().map(|_| Vec::new()).collect();
        for (index, step) in steps.iter().enumerate().rev() {
            let link = Link {
                step: Step::new(context, index, &step.action)?,
                next: std::mem::take(&mut followers[index]),
            };
            step.after.map_or(&mut chain.first, |after| &mut followers[after]).insert(0, link);
        }
        Ok(chain)
    }

    /// The batch that the next barrier ends.
    pub fn batch_id(&self) -> u64 {
        self.batch_id
    }

    pub fn input<'a>(&'a mut self, split: Option<&'a str>) -> Rest<'a> {
        Rest { links: &mut self.first, batch_id: self.batch_id, split }
    }

    pub fn begin(&mut self, time: i64) -> Result<()> {
        batch_time::set(Some(time));
        self.input(None).begin(time)
    }

    pub fn barrier(&mut self, barrier: &Barrier) -> Result<(EpochReport, Saving)> {
        let mut report = EpochReport::default();
        if barrier.ends_batch {
            self.input(None).end_batch(barrier, &mut report)?;
            self.batch_id += 1;
            batch_time::set(None);
        }
        let mut saving = Saving { next_batch_id: self.batch_id, ..Saving::default() };
        self.input(None).pass_on(barrier, &mut saving)?;
        Ok((report, saving))
    }

    /// Raises a split's watermark in every clock, to `watermarks[clock]`. With none, it only announces the split.
    pub fn lift(&mut self, split: &str, watermarks: &[Watermark]) -> Result<()> {
        self.input(None).each_clock(&mut |index, clock, mut rest| {
            clock.lift(split, watermarks.get(index).copied().unwrap_or(Watermark::NONE));
            clock.advance().map_or(Ok(()), |watermark| rest.watermark(watermark))
        })
    }

    pub fn read_clocks(&mut self) -> Result<Vec<ClockReading>> {
        let mut readings = Vec::new();
        self.input(None).each_clock(&mut |index, clock, _| {
            readings.push(ClockReading { clock: index, times: clock.epoch(), watermark: clock.announced() });
            Ok(())
        })?;
        Ok(readings)
    }
}

impl Step {
    fn new(context: &TaskContext, step: usize, action: &Action) -> Result<Self> {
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
            )),
            Action::Sink(index) => {
                let sink = &context.query.sinks[*index];
                let writer = sink.connector.writer(WriterContext {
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
fn as_metrics(row: &RecordBatch, zone: Tz) -> Result<Value> {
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

impl Rest<'_> {
    /// Calls `visit` with each next step and the steps after that one.
    fn each(&mut self, mut visit: impl FnMut(&mut Step, Rest) -> Result<()>) -> Result<()> {
        let (batch_id, split) = (self.batch_id, self.split);
        self.links
            .iter_mut()
            .try_for_each(|Link { step, next }| visit(step, Rest { links: next, batch_id, split }))
    }

    fn begin(&mut self, time: i64) -> Result<()> {
        self.each(|step, mut rest| match step {
            Step::Shuffle(outbox) => outbox.begin(time),
            _ => rest.begin(time),
        })
    }

    fn each_clock(
        &mut self,
        visit: &mut dyn FnMut(usize, &mut EventClock, Rest) -> Result<()>,
    ) -> Result<()> {
        self.each(|step, mut rest| match step {
            Step::Clock { index, clock, .. } => visit(*index, clock, rest),
            _ => rest.each_clock(visit),
        })
    }

    fn end_batch(&mut self, barrier: &Barrier, report: &mut EpochReport) -> Result<()> {
        self.each(|step, mut rest| {
            match step {
                Step::Operator { operator, logbook } => {
                    if let (Some(saved), Some(Logbook { id, journal })) =
                        (operator.on_barrier(&mut rest)?, logbook)
                    {
                        let (SavedState { watermark, metrics }, horizon) = (saved, journal.borrow().horizon);
                        report.states.push(StateReport { id: id.clone(), watermark, horizon, metrics });
                    }
                }
                Step::Clock { index, clock, .. } => {
                    report.clocks.push(ClockReading {
                        clock: *index,
                        times: clock.end_epoch(),
                        watermark: clock.announced(),
                    });
                    barrier
                        .watermarks
                        .as_ref()
                        .map_or(Ok(()), |watermarks| rest.watermark(watermarks[*index]))?;
                }
                Step::Shuffle(_) => {}
                Step::Observe { index, metrics, .. } => report.observed.push((*index, metrics.take())),
                Step::Sink { index, writer, rows, gate, .. } => {
                    gate.pass(rest.batch_id)?;
                    writer.flush(rest.batch_id)?;
                    report.outputs.push((*index, std::mem::take(rows)));
                }
            }
            rest.end_batch(barrier, report)
        })
    }

    /// Sends the barrier to the next stages, and starts the uploads if it saves.
    fn pass_on(&mut self, barrier: &Barrier, saving: &mut Saving) -> Result<()> {
        self.each(|step, mut rest| {
            rest.pass_on(barrier, saving)?;
            match step {
                Step::Shuffle(outbox) => outbox.barrier(barrier)?,
                Step::Operator { logbook: Some(Logbook { id, journal }), .. } if barrier.saves => {
                    saving.changes.push((id.clone(), journal.borrow_mut().seal()?));
                }
                Step::Sink { name, writer, .. } if barrier.saves => {
                    saving.output.extend(writer.stage()?.map(|staging| (name.clone(), staging)));
                }
                _ => {}
            }
            Ok(())
        })
    }
}

impl Output for Rest<'_> {
    fn batch(&mut self, batch: RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        self.each(|step, mut rest| match step {
            Step::Operator { operator, .. } => operator.on_batch(batch.clone(), &mut rest),
            Step::Clock { column, clock, .. } => {
                clock.observe(batch.column(*column), rest.split);
                rest.batch(batch.clone())?;
                clock.advance().map_or(Ok(()), |watermark| rest.watermark(watermark))
            }
            Step::Shuffle(outbox) => outbox.batch(batch.clone()),
            Step::Observe { zone, metrics, .. } => as_metrics(&batch, *zone).map(|row| *metrics = row),
            Step::Sink { writer, rows, gate, .. } => {
                gate.pass(rest.batch_id)?;
                *rows += batch.num_rows() as u64;
                writer.write(rest.batch_id, &batch)
            }
        })
    }

    fn watermark(&mut self, watermark: Watermark) -> Result<()> {
        self.each(|step, mut rest| match step {
            Step::Operator { operator, .. } => operator.on_watermark(watermark, &mut rest),
            Step::Shuffle(outbox) => outbox.watermark(watermark),
            Step::Clock { .. } | Step::Sink { .. } | Step::Observe { .. } => Ok(()),
        })
    }
}
