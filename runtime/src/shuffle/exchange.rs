//! One worker's part of a run's channels, and its links to the other workers: one Flight stream to each.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow_flight::FlightData;
use crossbeam_channel::{Receiver, Sender};
use futures::{Stream, StreamExt};
use parking_lot::Mutex;
use rillway_core::{CancellationToken, Error, Result};
use rillway_sql::Dataflow;
use rillway_sql::dataflow::{Action, Partitioning, StageInput};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::frame::{Credit, Header, Kind};
use super::inbox::{Envelope, Inbox, Payload, Refund};
use super::lanes::{Lanes, Route};
use super::outbox::Outbox;
use super::{Channel, Halt, Message, window_for};
use crate::net::{self, Purpose, Token, client, wire};
use crate::protocol::{Deployment, News, Reporter};

/// The exchange of the run that a process is working on, for its Flight server to find.
pub type ExchangeSlot = Arc<Mutex<Option<Arc<Exchange>>>>;

pub struct Exchange {
    deployment: Arc<Deployment>,
    /// By stage and task, for this worker's tasks.
    inboxes: BTreeMap<(usize, usize), (Sender<Envelope>, Receiver<Envelope>)>,
    /// By stage: its number of input channels in each task.
    inputs: Vec<usize>,
    /// By the stage and step of a shuffle: the input that task 0 of that stage feeds.
    first_inputs: HashMap<(usize, usize), usize>,
    /// By worker.
    links: Vec<UnboundedSender<FlightData>>,
    /// By [`Channel::sender`], for this worker's outboxes.
    refunds: Mutex<HashMap<(usize, usize), Sender<Credit>>>,
    halt: Halt,
    cancel: CancellationToken,
}

impl Exchange {
    pub fn start(
        flow: &Dataflow,
        deployment: Arc<Deployment>,
        worker: usize,
        (halt, cancel): (Halt, CancellationToken),
        token: &Token,
        reporter: &Reporter,
    ) -> Result<Arc<Self>> {
        let mut inputs = vec![0; flow.stages.len()];
        let mut first_inputs = HashMap::new();
        let mut inboxes = BTreeMap::new();
        for (index, (stage, workers)) in flow.stages.iter().zip(&deployment.placement).enumerate() {
            for (step_index, step) in stage.steps.iter().enumerate() {
                if let Action::Shuffle { stage: target, .. } = step.action {
                    first_inputs.insert((index, step_index), inputs[target]);
                    inputs[target] += workers.len();
                }
            }
            let own_tasks = (0..workers.len()).filter(|task| workers[*task] == worker);
            if matches!(stage.input, StageInput::Shuffle { .. }) {
                inboxes.extend(own_tasks.map(|task| ((index, task), crossbeam_channel::unbounded())));
            }
        }
        let (links, outgoing): (Vec<_>, Vec<_>) =
            deployment.addresses.iter().map(|_| unbounded_channel()).unzip();
        let exchange = Arc::new(Self {
            deployment,
            inboxes,
            inputs,
            first_inputs,
            links,
            refunds: Mutex::default(),
            halt,
            cancel,
        });
        for (peer, frames) in outgoing.into_iter().enumerate().filter(|(peer, _)| *peer != worker) {
            let (exchange, token, reporter) = (exchange.clone(), token.clone(), reporter.clone());
            net::runtime()?.spawn(async move {
                if let Some(Err(error)) =
                    exchange.cancel.run_until_cancelled(exchange.link_to(peer, frames, &token)).await
                {
                    reporter.send(News::Failed(error));
                }
            });
        }
        Ok(exchange)
    }

    pub fn run(&self) -> u64 {
        self.deployment.run
    }

    pub fn inbox(&self, stage: usize, task: usize, schema: arrow::datatypes::SchemaRef) -> Result<Inbox> {
        let (_, receiver) =
            self.inboxes.get(&(stage, task)).ok_or_else(|| Error::internal("a task has no inbox"))?;
        Ok(Inbox::new(receiver.clone(), self.inputs[stage], schema, self.halt.clone()))
    }

    /// For one task's shuffle step, which leads to the stage `target`.
    pub fn outbox(
        &self,
        (stage, step): (usize, usize),
        task: usize,
        target: usize,
        partitioning: Partitioning,
        real_time: bool,
    ) -> Outbox {
        let input = self.first_inputs[&(stage, step)] + task;
        let (refund, refunds) = crossbeam_channel::unbounded();
        self.refunds.lock().insert((target, input), refund.clone());
        let route = |(task, worker): (usize, &usize)| match self.inboxes.get(&(target, task)) {
            Some((inbox, _)) => Route::Local(inbox.clone()),
            None => Route::Remote(self.links[*worker].clone()),
        };
        let routes = self.deployment.placement[target].iter().enumerate().map(route).collect();
        let first = Channel { stage: target, task: 0, input };
        let lanes =
            Lanes::new(first, routes, window_for(self.inputs[target]), (refund, refunds), self.halt.clone());
        Outbox::new(lanes, partitioning, task, real_time)
    }

    /// Connects when there is a first frame, which is after every worker has reported that it is ready.
    async fn link_to(
        &self,
        peer: usize,
        mut frames: UnboundedReceiver<FlightData>,
        token: &Token,
    ) -> Result<()> {
        let Some(first) = frames.recv().await else { return Ok(()) };
        let address = &self.deployment.addresses[peer];
        let broken = |why: &dyn std::fmt::Display| {
            Error::interrupted(format!("the shuffle to {address} broke: {why}"))
        };
        let frames = futures::stream::iter([first]).chain(UnboundedReceiverStream::new(frames));
        let mut credits = client::exchange(address, Purpose::Shuffle { run: self.run() }, token, frames)
            .await
            .map_err(|error| broken(&error))?;
        while let Some(data) = credits.message().await.map_err(|status| broken(&status.message()))? {
            let credit: Credit = wire::decode(&data)?;
            if let Some(sender) = self.refunds.lock().get(&credit.channel.sender()) {
                let _ = sender.send(credit);
            }
        }
        Err(broken(&"it was closed"))
    }

    /// Serves another worker's link until the run ends, and returns the credits that go back to it.
    pub fn accept(
        self: Arc<Self>,
        mut frames: tonic::Streaming<FlightData>,
    ) -> impl Stream<Item = Result<FlightData>> {
        let (link, credits) = unbounded_channel();
        let cancel = self.cancel.clone();
        let ended = cancel.child_token();
        let guard = ended.clone().drop_guard();
        tokio::spawn(cancel.run_until_cancelled_owned(async move {
            // Closing the reply tells the sender, which reports the broken link.
            let _guard = guard;
            while let Ok(Some(data)) = frames.message().await {
                if let Err(error) = self.deliver(data, &link) {
                    return tracing::warn!("dropped a shuffle connection: {error}");
                }
            }
        }));
        UnboundedReceiverStream::new(credits)
            .map(|credit: Credit| wire::encode(&credit))
            .take_until(ended.cancelled_owned())
    }

    fn deliver(&self, data: FlightData, link: &UnboundedSender<Credit>) -> Result<()> {
        let Header { channel, cost, kind } = wire::decode(&data)?;
        let (inbox, _) = self
            .inboxes
            .get(&(channel.stage, channel.task))
            .filter(|_| channel.input < self.inputs[channel.stage])
            .ok_or_else(|| Error::internal(format!("{channel:?} does not end here")))?;
        let send = |inbox: &Sender<Envelope>, channel, payload| {
            let envelope = Envelope { channel, payload, cost, refund: Refund::Remote(link.clone()) };
            inbox.send(envelope).map_err(|_| Error::cancelled())
        };
        match kind {
            Kind::Batch(stamps) => send(inbox, channel, Payload::EncodedBatch(Box::new(data), stamps)),
            Kind::Signal(signal) => {
                let mut of_stage = self.inboxes.range((channel.stage, 0)..(channel.stage + 1, 0));
                of_stage.try_for_each(|(&(_, task), (inbox, _))| {
                    send(inbox, Channel { task, ..channel }, Payload::Ready(Message::Signal(signal.clone())))
                })
            }
        }
    }
}
