//! A task's end of all its input channels: aligns their barriers, takes the least of their watermarks, and
//! joins the small batches that are waiting.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow_flight::FlightData;
use crossbeam_channel::{Receiver, Sender};
use rillway_core::operator::Watermark;
use rillway_core::{Error, Result};
use tokio::sync::mpsc::UnboundedSender;

use super::frame::{self, Credit};
use super::gathered::Gathered;
use super::{Channel, Halt, Message, Signal, window_for};
use crate::latency::Stamps;
use crate::protocol::{Barrier, Mark};

pub struct Envelope {
    pub channel: Channel,
    pub payload: Payload,
    pub cost: usize,
    pub refund: Refund,
}

pub enum Payload {
    Ready(Message),
    /// Decoded on the task's thread, so that the network's threads do no work for each row.
    EncodedBatch(Box<FlightData>, Stamps),
}

/// Where a message's cost goes back to.
pub enum Refund {
    Local(Sender<Credit>),
    Remote(UnboundedSender<Credit>),
}

/// Ends a task's wait for input, when one of its operators has other news.
pub struct Nudge {
    sender: Sender<()>,
    receiver: Receiver<()>,
}

impl Default for Nudge {
    fn default() -> Self {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        Self { sender, receiver }
    }
}

impl Wake for Nudge {
    fn wake(self: Arc<Self>) {
        let _ = self.sender.try_send(());
    }
}

pub struct Inbox {
    receiver: Receiver<Envelope>,
    halt: Halt,
    schema: SchemaRef,
    inputs: Vec<Input>,
    /// What came on a channel after its barrier, while others' barriers had not.
    held: VecDeque<Envelope>,
    /// What was held until the last barrier. It goes before anything newer.
    released: VecDeque<Envelope>,
    has_begun: bool,
    /// Of the last mark that was passed on.
    marked: Vec<Watermark>,
    inputs_at_barrier: usize,
    watermark: Watermark,
    gathered: Gathered,
    ready: VecDeque<Message>,
}

#[derive(Clone)]
struct Input {
    watermark: Watermark,
    /// Of its last mark.
    marked: Vec<Watermark>,
    is_at_barrier: bool,
    /// Consumed, and not yet refunded.
    owed: usize,
}

impl Inbox {
    pub(super) fn new(receiver: Receiver<Envelope>, inputs: usize, schema: SchemaRef, halt: Halt) -> Self {
        Self {
            receiver,
            halt,
            schema,
            inputs: vec![
                Input {
                    watermark: Watermark::NONE,
                    marked: Vec::new(),
                    is_at_barrier: false,
                    owed: 0
                };
                inputs
            ],
            held: VecDeque::new(),
            released: VecDeque::new(),
            has_begun: false,
            marked: Vec::new(),
            inputs_at_barrier: 0,
            watermark: Watermark::NONE,
            gathered: Gathered::default(),
            ready: VecDeque::new(),
        }
    }

    /// The next message, if one is waiting.
    pub fn take(&mut self) -> Result<Option<Message>> {
        loop {
            if let Some(message) = self.ready.pop_front() {
                return Ok(Some(message));
            }
            match self.released.pop_front().or_else(|| self.receiver.try_recv().ok()) {
                Some(envelope) => self.open(envelope)?,
                None => return Ok(self.gathered.take()?.map(Message::of_rows)),
            }
        }
    }

    /// Follows a `take` that found nothing, and returns when another is worth trying.
    pub fn wait(&mut self, nudge: &Nudge, timeout: Duration) -> Result<()> {
        crossbeam_channel::select_biased! {
            recv(self.halt) -> _ => return Err(Error::cancelled()),
            recv(self.receiver) -> envelope => self.released.push_back(envelope.map_err(|_| Error::cancelled())?),
            recv(nudge.receiver) -> _ => {}
            default(timeout) => {}
        }
        Ok(())
    }

    fn open(&mut self, envelope: Envelope) -> Result<()> {
        let index = envelope.channel.input;
        if self.inputs[index].is_at_barrier {
            self.held.push_back(envelope);
            return Ok(());
        }
        self.refund(&envelope);
        let signal = match envelope.payload {
            Payload::Ready(Message::Batch(batch, stamps)) => return self.gather(batch, stamps),
            Payload::EncodedBatch(data, stamps) => {
                return self.gather(frame::decode_batch(&data, &self.schema)?, stamps);
            }
            Payload::Ready(Message::Signal(signal)) => signal,
        };
        match signal {
            Signal::Begin(_) if std::mem::replace(&mut self.has_begun, true) => Ok(()),
            Signal::Begin(_) => self.release(signal),
            Signal::Watermark(watermark, stamps) => self.advance(index, watermark, stamps),
            Signal::Mark(mark) => self.mark(index, &mark),
            Signal::Barrier(barrier) => self.align(index, barrier),
        }
    }

    fn refund(&mut self, envelope: &Envelope) {
        let window = window_for(self.inputs.len());
        let input = &mut self.inputs[envelope.channel.input];
        input.owed += envelope.cost;
        if input.owed >= window / 4 {
            let credit = Credit { channel: envelope.channel, bytes: std::mem::take(&mut input.owed) };
            // A sender that has gone needs no credit.
            match &envelope.refund {
                Refund::Local(sender) => drop(sender.send(credit)),
                Refund::Remote(link) => drop(link.send(credit)),
            }
        }
    }

    fn gather(&mut self, batch: RecordBatch, stamps: Stamps) -> Result<()> {
        self.ready.extend(self.gathered.add(batch, stamps)?.map(Message::of_rows));
        Ok(())
    }

    fn advance(&mut self, index: usize, watermark: Watermark, stamps: Stamps) -> Result<()> {
        // An input that has gained a split goes back, and holds this task's where it is.
        let before = std::mem::replace(&mut self.inputs[index].watermark, watermark);
        // A planned batch's rows all come before its watermark, also those of an input that has no event time.
        if before <= self.watermark && !self.has_begun { self.release_watermark(stamps) } else { Ok(()) }
    }

    fn release_watermark(&mut self, stamps: Stamps) -> Result<()> {
        let least = self.inputs.iter().map(|input| input.watermark).min();
        if let Some(least) = least.filter(|least| *least > self.watermark) {
            self.watermark = least;
            self.release(Signal::Watermark(least, stamps))?;
        }
        Ok(())
    }

    fn mark(&mut self, index: usize, mark: &Mark) -> Result<()> {
        self.inputs[index].marked.clone_from(&mark.watermarks);
        let least = mark.least(self.inputs.iter().map(|input| &input.marked));
        if least.watermarks == self.marked {
            return Ok(());
        }
        self.marked.clone_from(&least.watermarks);
        self.release(Signal::Mark(least))
    }

    /// After the rows that came before it.
    fn release(&mut self, signal: Signal) -> Result<()> {
        self.ready.extend(self.gathered.take()?.map(Message::of_rows));
        self.ready.push_back(Message::Signal(signal));
        Ok(())
    }

    fn align(&mut self, index: usize, barrier: Barrier) -> Result<()> {
        self.inputs[index].is_at_barrier = true;
        self.inputs_at_barrier += 1;
        if self.inputs_at_barrier == self.inputs.len() {
            (self.inputs_at_barrier, self.has_begun) = (0, false);
            self.inputs.iter_mut().for_each(|input| input.is_at_barrier = false);
            self.held.append(&mut self.released);
            std::mem::swap(&mut self.held, &mut self.released);
            self.release_watermark(Stamps::default())?;
            self.release(Signal::Barrier(barrier))?;
        }
        Ok(())
    }
}
