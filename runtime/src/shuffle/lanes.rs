//! The channels from one task to all the tasks of a stage, and their credits.

use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow_flight::FlightData;
use crossbeam_channel::{Receiver, Sender};
use rillway_core::{Error, Result};
use tokio::sync::mpsc::UnboundedSender;

use super::frame::{self, Credit};
use super::inbox::{Envelope, Payload, Refund};
use super::{Channel, Halt, Message, Signal};
use crate::latency::Stamps;

/// What a message costs beside its rows, so that watermarks cannot pile up either.
const MESSAGE_COST: usize = 256;

pub enum Route {
    Local(Sender<Envelope>),
    Remote(UnboundedSender<FlightData>),
}

/// A lane's number is that of the task which it leads to.
pub struct Lanes {
    first: Channel,
    routes: Vec<Route>,
    /// A signal crosses each link once, so that its frames grow with the workers and not with the tasks.
    signalled: Vec<usize>,
    /// One message may overdraw a lane's, so that none is too large to send.
    credits: Vec<isize>,
    refund: Sender<Credit>,
    refunds: Receiver<Credit>,
    halt: Halt,
    /// Spent waiting for credit.
    pub blocked: Duration,
}

impl Lanes {
    pub fn new(
        first: Channel,
        routes: Vec<Route>,
        window: usize,
        (refund, refunds): (Sender<Credit>, Receiver<Credit>),
        halt: Halt,
    ) -> Self {
        let mut signalled: Vec<usize> = Vec::new();
        for (lane, route) in routes.iter().enumerate() {
            let shares_link = |other: &usize| match (route, &routes[*other]) {
                (Route::Remote(own), Route::Remote(other)) => own.same_channel(other),
                _ => false,
            };
            if !signalled.iter().any(shares_link) {
                signalled.push(lane);
            }
        }
        let credits = vec![window as isize; routes.len()];
        Self { first, routes, signalled, credits, refund, refunds, halt, blocked: Duration::ZERO }
    }

    pub fn count(&self) -> usize {
        self.routes.len()
    }

    pub fn send_rows(&mut self, lane: usize, batch: RecordBatch, stamps: Stamps) -> Result<()> {
        let cost = MESSAGE_COST + batch.get_array_memory_size();
        self.pay(lane, cost)?;
        self.send(lane, cost, Message::Batch(batch, stamps))
    }

    pub fn send_to_all(&mut self, signal: &Signal) -> Result<()> {
        // A barrier never waits: a receiver may be holding a lane's credit until it comes.
        let cost = if matches!(signal, Signal::Barrier(_)) { 0 } else { MESSAGE_COST };
        (0..self.count()).try_for_each(|lane| self.pay(lane, cost))?;
        self.signalled.iter().try_for_each(|lane| self.send(*lane, cost, Message::Signal(signal.clone())))
    }

    fn pay(&mut self, lane: usize, cost: usize) -> Result<()> {
        while let Ok(Credit { channel, bytes }) = self.refunds.try_recv() {
            self.take_back(channel, bytes)?;
        }
        while cost > 0 && self.credits[lane] <= 0 {
            let started = Instant::now();
            let Credit { channel, bytes } = crossbeam_channel::select_biased! {
                recv(self.halt) -> _ => return Err(Error::cancelled()),
                recv(self.refunds) -> credit => credit.map_err(|_| Error::cancelled())?,
            };
            self.take_back(channel, bytes)?;
            self.blocked += started.elapsed();
        }
        self.credits[lane] -= cost as isize;
        Ok(())
    }

    fn take_back(&mut self, channel: Channel, bytes: usize) -> Result<()> {
        let credit = self.credits.get_mut(channel.task);
        *credit.ok_or_else(|| Error::internal(format!("{channel:?} does not start here")))? += bytes as isize;
        Ok(())
    }

    /// A receiver or a link that has gone has reported why.
    fn send(&self, lane: usize, cost: usize, message: Message) -> Result<()> {
        let channel = Channel { task: lane, ..self.first };
        match &self.routes[lane] {
            Route::Local(inbox) => {
                let (payload, refund) = (Payload::Ready(message), Refund::Local(self.refund.clone()));
                inbox.send(Envelope { channel, payload, cost, refund }).map_err(|_| Error::cancelled())
            }
            Route::Remote(link) => {
                link.send(frame::encode(channel, cost, message)?).map_err(|_| Error::cancelled())
            }
        }
    }
}
