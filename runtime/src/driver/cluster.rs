//! The workers that a driver commands: its own, and those of the executors that have registered.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use arrow_flight::FlightData;
use futures::StreamExt;
use rillway_core::{CancellationToken, Error, Result};
use rillway_crds::KEY_GROUPS;
use rillway_crds::slots::SlotLayout;
use rillway_sql::Dataflow;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;

use super::succession;
use crate::api::Monitor;
use crate::definition::Definition;
use crate::net::server::{self, Replies};
use crate::net::{Purpose, Token, wire};
use crate::protocol::{Command, Deployment, News, Order, Registration, Report, Reporter};
use crate::query::{Machine, Query};
use crate::worker::{Host, Worker};

const DISMISS_TIMEOUT: Duration = Duration::from_secs(2);
/// A dying executor's broken links are often reported before its own loss. A rollback waits this long for the
/// loss, so that it does not deploy to the dead.
const SETTLE_TIME: Duration = Duration::from_millis(200);

pub struct Cluster {
    host: Host,
    /// The driver's own Flight server. A local run has none, and runs every task itself.
    address: Option<String>,
    events: UnboundedReceiver<Event>,
    event_sender: UnboundedSender<Event>,
    executors: Vec<Executor>,
    deployed: Option<Deployed>,
    /// Tells a successor that this driver writes no more.
    ended: CancellationToken,
    /// Until the first run of a handover: an executor counts only when it has passed this.
    exam: Option<Arc<Definition>>,
    candidates: Vec<Executor>,
}

struct Executor {
    id: u64,
    registration: Registration,
    commands: UnboundedSender<Command>,
    /// It is dismissed when the run has stopped.
    is_leaving: bool,
}

struct Deployed {
    run: u64,
    own: Worker,
    executors: Vec<u64>,
    /// Stops the run at a checkpoint.
    pause: CancellationToken,
}

enum Event {
    Joined(Executor),
    Examined(u64, Option<Error>),
    Leaving(u64),
    Left(u64),
    Report(Report),
}

impl Cluster {
    pub fn local() -> Self {
        let (event_sender, events) = unbounded_channel();
        Self {
            host: Host::default(),
            address: None,
            events,
            event_sender,
            executors: Vec::new(),
            deployed: None,
            ended: CancellationToken::new(),
            exam: None,
            candidates: Vec::new(),
        }
    }

    /// Listens for executors. `advertise` turns the bound address into the one by which they reach it.
    pub fn listen(
        address: SocketAddr,
        token: Token,
        monitor: Arc<Monitor>,
        advertise: impl FnOnce(SocketAddr) -> Result<String>,
    ) -> Result<Self> {
        let mut cluster = Self { host: Host::new(token.clone()), ..Self::local() };
        let (host, events, next_id) = (cluster.host.clone(), cluster.event_sender.clone(), AtomicU64::new(0));
        let ended = cluster.ended.clone();
        let bound = server::serve(address, token, move |purpose, frames| match purpose {
            Purpose::Shuffle { run } => host.accept_shuffle(run, frames),
            Purpose::Succession => Ok(succession::hold_until(ended.clone())),
            Purpose::Control => Ok(accept_executor(
                next_id.fetch_add(1, Ordering::Relaxed),
                frames,
                events.clone(),
                monitor.clone(),
            )),
        })?;
        let address = advertise(bound)?;
        tracing::info!("executors register at {address}");
        cluster.address = Some(address);
        Ok(cluster)
    }

    pub fn machine(&self) -> Machine {
        match self.address {
            Some(_) => Machine::Cluster,
            None => Machine::Local {
                cores: std::thread::available_parallelism().map_or(1, |cores| cores.get().min(KEY_GROUPS)),
            },
        }
    }

    /// None for a local run, which has all that it needs.
    pub fn slots(&self) -> Option<u32> {
        let slots = self.executors.iter().map(|executor| executor.registration.slots);
        self.address.as_ref().map(|_| slots.fold(0, u32::saturating_add))
    }

    pub fn examine_with(&mut self, definition: Definition) {
        self.exam = Some(Arc::new(definition));
    }

    pub fn executor_names(&self) -> Vec<String> {
        self.executors
            .iter()
            .chain(&self.candidates)
            .map(|executor| executor.registration.name.clone())
            .collect()
    }

    /// Returns when the slots are there and its `turn` has come. It calls `show` now and after each change.
    pub async fn wait_for_slots(
        &mut self,
        required: u32,
        turn: impl Future<Output = ()>,
        show: impl Fn(&Self),
    ) -> Result<()> {
        let mut turn = std::pin::pin!(turn);
        loop {
            while let Ok(event) = self.events.try_recv() {
                self.apply(event)?;
            }
            show(self);
            let has_slots = self.slots().is_none_or(|available| available >= required);
            tokio::select! {
                biased;
                () = &mut turn, if has_slots => return Ok(()),
                event = self.next_event() => self.apply(event?)?,
            };
        }
    }

    /// By stage and task: its worker. Slots are dealt to the executors in turn, so each gets a share of every stage.
    pub fn place(&self, flow: &Dataflow, stage_tasks: &[usize], layout: &SlotLayout) -> Vec<Vec<usize>> {
        let round = |round: u32| {
            (1..)
                .zip(&self.executors)
                .filter(move |(_, executor)| round < executor.registration.slots)
                .map(|(worker, _)| worker)
        };
        let slots: Vec<usize> =
            (0..layout.required()).flat_map(round).take(layout.required() as usize).collect();
        let worker_of =
            |stage: usize, task: usize| match flow.stages[stage].runs_in_driver() || self.address.is_none() {
                true => 0,
                false => slots[layout.slot_of(stage, task as u32) as usize],
            };
        stage_tasks
            .iter()
            .enumerate()
            .map(|(stage, tasks)| (0..*tasks).map(|task| worker_of(stage, task)).collect())
            .collect()
    }

    /// By worker, as [`place`](Self::place) numbers them.
    pub fn addresses(&self) -> Vec<String> {
        let executors = self.executors.iter().map(|executor| executor.registration.address.clone());
        [self.address.clone().unwrap_or_default()].into_iter().chain(executors).collect()
    }

    pub async fn deploy(
        &mut self,
        query: &Arc<Query>,
        deployment: Deployment,
        pause: CancellationToken,
    ) -> Result<()> {
        self.exam = None;
        let deployment = Arc::new(deployment);
        let events = self.event_sender.clone();
        let reporter = Reporter::new(deployment.run, move |report| drop(events.send(Event::Report(report))));
        let own = self.host.deploy(query, &deployment, 0, &reporter).await?;
        let mut executors = Vec::new();
        for (worker, executor) in (1..)
            .zip(&self.executors)
            .filter(|(worker, _)| deployment.placement.iter().flatten().any(|used| used == worker))
        {
            executor.send(Command::Deploy { deployment: deployment.clone(), worker });
            executors.push(executor.id);
        }
        self.deployed = Some(Deployed { run: deployment.run, own, executors, pause });
        Ok(())
    }

    pub fn order(&self, order: Order) {
        let (Some(Deployed { run, own, .. }), order) = (&self.deployed, Arc::new(order)) else { return };
        own.order(*run, &order);
        self.executors
            .iter()
            .for_each(|executor| executor.send(Command::Order { run: *run, order: order.clone() }));
    }

    /// The deployed run's next news. A task's failure and a lost executor are errors. Dropping this loses nothing.
    pub async fn news(&mut self) -> Result<News> {
        loop {
            let event = self.next_event().await?;
            if let Some(news) = self.apply(event)? {
                return Ok(news);
            }
        }
    }

    /// Ends the deployed run's tasks, and lets the executors go that asked for it.
    pub async fn halt(&mut self) {
        let Some(Deployed { own, .. }) = self.deployed.take() else { return };
        self.executors.iter().for_each(|executor| executor.send(Command::Halt));
        self.executors
            .extract_if(.., |executor| executor.is_leaving)
            .for_each(|executor| executor.send(Command::Dismiss));
        own.halt().await;
    }

    /// Halts after a failure, and gives the loss of an executor a moment to be noticed.
    pub async fn halt_and_settle(&mut self) {
        let executors = self.deployed.as_ref().map(|deployed| deployed.executors.clone()).unwrap_or_default();
        self.halt().await;
        let all_are_here = |cluster: &Self| {
            executors.iter().all(|id| cluster.executors.iter().any(|executor| executor.id == *id))
        };
        if !executors.is_empty() {
            self.wait_until(SETTLE_TIME, |cluster| !all_are_here(cluster)).await;
        }
    }

    pub fn release_successor(&self) {
        self.ended.cancel();
    }

    pub async fn dismiss(&mut self) {
        self.halt().await;
        while let Ok(event) = self.events.try_recv() {
            let _ = self.apply(event);
        }
        self.executors.iter().chain(&self.candidates).for_each(|executor| executor.send(Command::Dismiss));
        self.wait_until(DISMISS_TIMEOUT, |cluster| cluster.executors.is_empty()).await;
    }

    async fn wait_until(&mut self, limit: Duration, is_done: impl Fn(&Self) -> bool) {
        let waiting = async {
            while !is_done(self) {
                let event = self.next_event().await?;
                self.apply(event)?;
            }
            Ok::<_, Error>(())
        };
        let _ = tokio::time::timeout(limit, waiting).await;
    }

    async fn next_event(&mut self) -> Result<Event> {
        self.events.recv().await.ok_or_else(|| Error::internal("the driver's events ended"))
    }

    fn apply(&mut self, event: Event) -> Result<Option<News>> {
        match event {
            Event::Joined(executor) => {
                tracing::info!(
                    "executor {} registered, with {} slots",
                    executor.registration.name,
                    executor.registration.slots
                );
                match &self.exam {
                    Some(definition) => {
                        executor.send(Command::Examine(definition.clone()));
                        self.candidates.push(executor);
                    }
                    None => self.executors.push(executor),
                }
            }
            Event::Examined(_, Some(fault)) => return Err(fault.at("in an executor")),
            Event::Examined(id, None) => {
                self.executors.extend(self.candidates.extract_if(.., |executor| executor.id == id))
            }
            Event::Leaving(id) => self.let_go(id),
            Event::Left(id) => {
                self.candidates.retain(|executor| executor.id != id);
                let gone = self.executors.extract_if(.., |executor| executor.id == id).last();
                if let Some(gone) = gone.filter(|_| {
                    self.deployed.as_ref().is_some_and(|deployed| deployed.executors.contains(&id))
                }) {
                    return Err(Error::interrupted(format!("executor {} was lost.", gone.registration.name)));
                }
            }
            Event::Report(Report { run, news })
                if self.deployed.as_ref().is_some_and(|deployed| deployed.run == run) =>
            {
                return if let News::Failed(error) = news { Err(error) } else { Ok(Some(news)) };
            }
            Event::Report(_) => {}
        }
        Ok(None)
    }

    fn let_go(&mut self, id: u64) {
        let Some(index) = self.executors.iter().position(|executor| executor.id == id) else { return };
        match self.deployed.as_ref().filter(|deployed| deployed.executors.contains(&id)) {
            Some(deployed) => {
                tracing::info!(
                    "executor {} is leaving, so the run stops at a checkpoint",
                    self.executors[index].registration.name
                );
                self.executors[index].is_leaving = true;
                deployed.pause.cancel();
            }
            None => self.executors.remove(index).send(Command::Dismiss),
        }
    }
}

impl Executor {
    /// An executor that has gone is noticed by its stream of reports.
    fn send(&self, command: Command) {
        let _ = self.commands.send(command);
    }
}

fn accept_executor(
    id: u64,
    mut frames: Streaming<FlightData>,
    events: UnboundedSender<Event>,
    monitor: Arc<Monitor>,
) -> Replies {
    let (commands, outgoing) = unbounded_channel();
    tokio::spawn(async move {
        let relay = async {
            let Ok(Some(first)) = frames.message().await else { return Ok(()) };
            let registration: Registration = wire::decode(&first)?;
            let name = registration.name.clone();
            let _ = events.send(Event::Joined(Executor { id, registration, commands, is_leaving: false }));
            while let Ok(Some(data)) = frames.message().await {
                let _ = events.send(match wire::decode(&data)? {
                    Report { news: News::Leaving, .. } => Event::Leaving(id),
                    Report { news: News::Examined(fault), .. } => Event::Examined(id, fault),
                    Report { news: News::Warning(message), .. } => {
                        monitor.warned(&format!("executor {name}: {message}"));
                        continue;
                    }
                    report => Event::Report(report),
                });
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = relay.await {
            tracing::warn!("dropped an executor: {error}");
        }
        let _ = events.send(Event::Left(id));
    });
    UnboundedReceiverStream::new(outgoing).map(|command| wire::encode(&command)).boxed()
}
