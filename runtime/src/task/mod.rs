//! A task: one thread that takes its stage's input and pushes it through a fused chain of steps.

mod chain;
mod gate;
mod meter;
mod routine;
mod saving;
mod source;
mod state;
mod step;
mod vigil;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use crossbeam_channel::Receiver;
use rillway_core::bell::Bell;
use rillway_core::key_group::KeyGroups;
use rillway_core::operator::Output;
use rillway_core::table::Tables;
use rillway_core::waiter::Waiter;
use rillway_core::{Error, ErrorKind, Result};
use rillway_python::TaskScope;
use rillway_sql::dataflow::{Stage, StageInput};
use rillway_storage::budget::Budget;
use rillway_storage::upload::Uploader;
use rillway_telemetry::logs;

use crate::protocol::{Deployment, News, Order, Reporter};
use crate::query::Query;
use crate::shuffle::{Exchange, Inbox, Message, Nudge, Signal};
use routine::Routine;
pub use vigil::Vigil;

/// Steps call one another and expressions are trees, so a task's stack grows with the query.
pub const STACK_BYTES: usize = 64 << 20;

pub struct TaskContext {
    pub query: Arc<Query>,
    pub deployment: Arc<Deployment>,
    pub stage: usize,
    pub task: usize,
    pub exchange: Arc<Exchange>,
    pub tables: Tables,
    pub vigil: Arc<Vigil>,
    pub reporter: Reporter,
    /// The first batch whose plan is not durable yet.
    pub recorded: tokio::sync::watch::Receiver<u64>,
    pub budget: Budget,
    pub uploader: Uploader,
    pub waiter: Waiter,
    /// For a task that reads a source. It rings for each order, and when the run is halted.
    pub bell: Arc<Bell>,
}

/// Runs until the run is halted or the task fails, which it reports.
pub fn run(context: TaskContext, orders: Receiver<Arc<Order>>) {
    logs::describe_thread("task", format_args!("{}.{}", context.query.stage_id(context.stage), context.task));
    let nudge = Arc::new(Nudge::default());
    let work = || {
        let _python = TaskScope::enter(context.waiter.cancel.clone(), nudge.clone().into());
        let routine = Routine::start(&context)?;
        match &context.plan().input {
            StageInput::Source { index, columns } => source::run(routine, (*index, columns), &orders),
            StageInput::Shuffle { schema, .. } => {
                drop(orders);
                follow_shuffle(
                    routine,
                    context.exchange.inbox(context.stage, context.task, schema.clone())?,
                    &nudge,
                )
            }
        }
    };
    let outcome = std::panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::internal("a task crashed; its log says where")));
    if let Err(error) = outcome
        && error.kind() != ErrorKind::Cancelled
    {
        context.reporter.send(News::Failed(error));
    }
}

fn follow_shuffle(mut routine: Routine, mut inbox: Inbox, nudge: &Nudge) -> Result<()> {
    loop {
        routine.context.waiter.check()?;
        match inbox.take()? {
            Some(message) => {
                receive(&mut routine, message)?;
                routine.tend()?;
            }
            None => routine.rest(|pause| inbox.wait(nudge, pause))??,
        }
    }
}

fn receive(routine: &mut Routine, message: Message) -> Result<()> {
    match message {
        Message::Batch(batch, stamps) => {
            routine.meter.count(batch.num_rows());
            routine.chain.input(None, &stamps).batch(batch)?;
            if routine.context.plan().has_clock() {
                routine.note_rows(stamps);
            }
            Ok(())
        }
        Message::Signal(Signal::Begin(time)) => routine.begin(time),
        Message::Signal(Signal::Watermark(watermark, stamps)) => {
            routine.chain.input(None, &stamps).watermark(watermark)
        }
        Message::Signal(Signal::Mark(mark)) => {
            routine.reach(None, &mark)?;
            routine.chain.signal(&Signal::Mark(mark))
        }
        Message::Signal(Signal::Barrier(barrier)) => routine.pass(&barrier, None),
    }
}

impl TaskContext {
    fn plan(&self) -> &Stage {
        &self.query.flow.stages[self.stage]
    }

    fn tasks(&self) -> usize {
        self.deployment.placement[self.stage].len()
    }

    fn key_groups(&self) -> KeyGroups {
        KeyGroups::owned_by(self.task, self.tasks())
    }

    fn source(&self) -> Option<usize> {
        match self.plan().input {
            StageInput::Source { index, .. } => Some(index),
            StageInput::Shuffle { .. } => None,
        }
    }
}
