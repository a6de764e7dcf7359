//! A task: one thread that takes its stage's input and pushes it through a fused chain of steps.

mod chain;
mod gate;
mod source;
mod state;
mod vigil;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use crossbeam_channel::Receiver;
use rillway_core::key_group::KeyGroups;
use rillway_core::operator::Output;
use rillway_core::table::Tables;
use rillway_core::waiter::Waiter;
use rillway_core::{Error, ErrorKind, Result};
use rillway_sql::dataflow::{Stage, StageInput};
use rillway_storage::budget::Budget;
use rillway_storage::upload::Uploader;

use crate::protocol::{Barrier, Deployment, EpochReport, InputReport, News, Order, Reporter};
use crate::query::Query;
use crate::shuffle::{Exchange, Inbox, Message};
use chain::Chain;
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
}

/// Runs until the run is halted or the task fails, which it reports.
pub fn run(context: TaskContext, orders: Receiver<Arc<Order>>) {
    let work = || {
        let chain = Chain::restore(&context)?;
        match &context.plan().input {
            StageInput::Source { index, columns } => source::run(&context, chain, (*index, columns), &orders),
            StageInput::Shuffle { schema, .. } => {
                drop(orders);
                follow_shuffle(
                    &context,
                    chain,
                    context.exchange.inbox(context.stage, context.task, schema.clone())?,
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

fn follow_shuffle(context: &TaskContext, mut chain: Chain, mut inbox: Inbox) -> Result<()> {
    context.reporter.send(News::Ready);
    while !context.waiter.cancel.is_cancelled() {
        match inbox.next()? {
            Message::Begin(time) => chain.begin(time)?,
            Message::Batch(batch) => chain.input(None).batch(batch)?,
            Message::Watermark(watermark) => chain.input(None).watermark(watermark)?,
            Message::Barrier(barrier) => context.pass(&barrier, &mut chain, None)?,
        }
    }
    Ok(())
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

    /// Reports the batch at once, and what the barrier saves when that is durable. The task goes on meanwhile.
    fn pass(&self, barrier: &Barrier, chain: &mut Chain, input: Option<InputReport>) -> Result<()> {
        let (report, saving) = chain.barrier(barrier)?;
        if barrier.ends_batch {
            self.reporter.send(News::Epoch(EpochReport { input, ..report }));
        }
        if barrier.saves {
            let reporter = self.reporter.clone();
            self.waiter.spawn(async move {
                match saving.finish().await {
                    Err(error) if error.kind() == ErrorKind::Cancelled => {}
                    saved => reporter.send(saved.map_or_else(News::Failed, News::Saved)),
                }
            });
        }
        Ok(())
    }
}
