//! The driver: plans a query, waits for its slots, and takes it from one commit to the next.

mod book;
mod cluster;
mod committer;
mod feed;
mod from_spark;
mod growth;
mod inputs;
mod ledger;
mod load;
mod marks;
mod micro_batch;
mod progress;
mod real_time;
mod recovery;
mod rtm_metrics;
mod run;
pub(crate) mod succession;
mod takeover;
mod timing;

use std::sync::Arc;
use std::time::{Duration, Instant};

use rillway_core::{CancellationToken, Error, ErrorKind, Result};
use rillway_crds::driver::DriverPhase;
use rillway_crds::restart::RestartPolicy;
use rillway_crds::status::{CheckpointStatus, Slots};
use rillway_crds::validate::Trigger;
use rillway_storage::checkpoint::Checkpoint;

pub use cluster::Cluster;
pub use recovery::{Prospect, plan_against};

use crate::api::Monitor;
use crate::definition::Definition;
use crate::query::Query;
use growth::Growth;
use run::Run;

/// How long a stop waits for the batch in hand. After that the query ends at its last commit.
const STOP_GRACE: Duration = Duration::from_secs(15);
/// Rollbacks with no commit between them, after which the run counts as failed and the restart policy takes over.
const MOST_ROLLBACKS: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Completed,
    Stopped,
}

pub struct Driver {
    definition: Definition,
    checkpoint: Checkpoint,
    cluster: Cluster,
    monitor: Arc<Monitor>,
    /// Asks for a stop at a checkpoint.
    stop: CancellationToken,
    /// In a handover: cancelled when the old driver has ended.
    predecessor: Option<CancellationToken>,
    /// When the current attempt began to process input.
    running_since: Option<Instant>,
    rollbacks: u32,
}

impl Driver {
    pub fn new(
        definition: Definition,
        cluster: Cluster,
        monitor: Arc<Monitor>,
        stop: CancellationToken,
    ) -> Result<Self> {
        let missing = || {
            Error::invalid("a driver needs one, which its executors can reach too.")
                .at("spec.checkpoint.location")
        };
        monitor.introduce(definition.identity());
        let checkpoint = definition.hold(definition.checkpoint()?.ok_or_else(missing)?);
        Ok(Self {
            definition,
            checkpoint,
            cluster,
            monitor,
            stop,
            predecessor: None,
            running_since: None,
            rollbacks: 0,
        })
    }

    pub(crate) fn after(self, predecessor: Option<CancellationToken>) -> Self {
        Self { predecessor, ..self }
    }

    /// Runs the query to its end. With a policy, a failed run starts again; on a cluster the controller sees to that.
    pub async fn drive(mut self, policy: Option<RestartPolicy>) -> Result<Ending> {
        let stop = self.stop.clone();
        let ending = tokio::select! {
            ending = self.restart_after_failures(policy) => ending,
            () = async { stop.cancelled().await; tokio::time::sleep(STOP_GRACE).await } => {
                tracing::warn!("the batch in hand did not end within {STOP_GRACE:?}. It will run again at the next start");
                Ok(Ending::Stopped)
            }
        };
        self.cluster.release_successor();
        self.monitor.events.terminated(ending.as_ref().err());
        self.cluster.dismiss().await;
        self.monitor.events.close().await;
        ending
    }

    async fn restart_after_failures(&mut self, policy: Option<RestartPolicy>) -> Result<Ending> {
        let mut failures = 0u32;
        loop {
            let error = match self.roll_back_after_losses().await {
                Err(error) => error,
                ending => return ending,
            };

            let Some(policy) = policy.filter(|_| error.kind().allows_retry() && !self.stop.is_cancelled())
            else {
                return Err(error);
            };
            let is_forgiven = self.running_since.take().is_some_and(|since| policy.forgives(since.elapsed()));
            failures = if is_forgiven { 1 } else { failures.saturating_add(1) };
            let Some(delay) = policy.delay_after(failures) else { return Err(error) };
            let when = if delay.is_zero() { "now".to_owned() } else { format!("in {delay:?}") };
            tracing::error!("the run failed, and starts again {when}: {error}");
            self.monitor.failed(DriverPhase::BackingOff, &error);
            if self.stop.run_until_cancelled(tokio::time::sleep(delay)).await.is_none() {
                return Ok(Ending::Stopped);
            }
        }
    }

    async fn roll_back_after_losses(&mut self) -> Result<Ending> {
        self.rollbacks = 0;
        let stop = self.stop.clone();
        let Some((query, mut stage_tasks)) = stop.run_until_cancelled(self.prepare()).await.transpose()?
        else {
            return Ok(Ending::Stopped);
        };
        loop {
            let mut growth = Growth::new(&stage_tasks, &stop);
            let outcome = self.run_once(&query, &stage_tasks, &mut growth).await;
            self.monitor.events.terminated(outcome.as_ref().err());
            match outcome {
                // `dismiss` ends its tasks, when the successor is on its way.
                Ok(_) if stop.is_cancelled() => {}
                Ok(_) => self.cluster.halt().await,
                Err(_) => self.cluster.halt_and_settle().await,
            }
            match outcome {
                // For more tasks, or for an executor that is leaving.
                Ok(Ending::Stopped) if !stop.is_cancelled() => {
                    stage_tasks = growth.grown.unwrap_or(stage_tasks);
                    self.monitor.update(|status| status.stages = query.stage_statuses(&stage_tasks));
                }
                Err(error) if error.kind().is_refusal() => return Err(self.fenced_or(error).await),
                Err(error) if error.kind() == ErrorKind::Interrupted && stop.is_cancelled() => {
                    return Ok(Ending::Stopped);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted && self.rollbacks < MOST_ROLLBACKS => {
                    tracing::warn!("rolling back to the last commit: {error}");
                    self.rollbacks += 1;
                }
                outcome => return outcome,
            }
        }
    }

    /// To a driver that has been replaced, its successor's work can look like damage or like another's output.
    async fn fenced_or(&self, error: Error) -> Error {
        let Some(fence) = self.checkpoint.fence() else { return error };
        fence.check().await.err().unwrap_or(error)
    }

    /// Learns all that could refuse the query, and the tasks of its stages. It only reads.
    async fn prepare(&mut self) -> Result<(Arc<Query>, Vec<usize>)> {
        self.monitor.enter(DriverPhase::Planning, "Planning the query.");
        let location = self.checkpoint.location().to_string();
        self.monitor.update(|status| {
            status.checkpoint.get_or_insert(CheckpointStatus { location, ..Default::default() });
        });
        let query = match self.monitor.query() {
            Some(query) => query,
            None => {
                let Prospect { query, notes, .. } = plan_against(&self.definition, &self.checkpoint).await?;
                notes.iter().filter(|note| note.is_change).for_each(|note| tracing::info!("{}", note.text));
                query.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
                for listener in query.definition.python()?.listeners()? {
                    self.monitor.events.add_listener(listener)?;
                }
                self.monitor.planned(Arc::new(query))
            }
        };
        let stage_tasks = query.stage_tasks(self.cluster.machine()).await?;
        query.check_sinks().await?;
        // A start would find these faults anyway. In a handover, the old run would have stopped by then.
        if self.predecessor.is_some() {
            query.check_inputs().await?;
            self.cluster.examine_with(query.definition.clone());
        }
        self.monitor.update(|status| status.stages = query.stage_statuses(&stage_tasks));
        Ok((query, stage_tasks))
    }

    async fn run_once(
        &mut self,
        query: &Arc<Query>,
        stage_tasks: &[usize],
        growth: &mut Growth,
    ) -> Result<Ending> {
        let Self { checkpoint, cluster, monitor, predecessor, .. } = self;
        let stop = &growth.pause.clone();
        let starting = async {
            let layout = query.slot_layout(stage_tasks);
            let required = layout.required();
            let show = |cluster: &Cluster| {
                let available = cluster.slots().unwrap_or(required);
                monitor.count_slots(Slots { required, available }, cluster.executor_names());
                if available >= required && predecessor.as_ref().is_some_and(|ended| !ended.is_cancelled()) {
                    monitor.enter(DriverPhase::Standby, "Waiting for the old run to stop at a checkpoint.");
                }
            };
            let turn = async {
                if let Some(ended) = &*predecessor {
                    ended.cancelled().await
                }
            };
            cluster.wait_for_slots(required, turn, show).await?;
            monitor.enter(DriverPhase::Starting, "Restoring from the checkpoint.");
            let placement = cluster.place(&query.flow, stage_tasks, &layout);
            Run::start(query, checkpoint, cluster, monitor, placement, growth).await
        };
        let Some(mut run) = stop.run_until_cancelled(starting).await.transpose()? else {
            return Ok(Ending::Stopped);
        };
        self.running_since.get_or_insert_with(Instant::now);
        let ending = match run.query.trigger {
            Trigger::RealTime { checkpoint_interval } => {
                real_time::drive(&mut run, checkpoint_interval, stop).await
            }
            _ => micro_batch::drive(&mut run, stop).await,
        };
        if let Err(error) = &ending {
            run.span.fail(error);
        }
        if run.has_committed || run.started.elapsed() >= RestartPolicy::default().reset_after {
            self.rollbacks = 0;
        }
        ending
    }
}
