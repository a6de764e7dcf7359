//! Moves rows, watermarks and barriers from each task of a stage to each task of the next.
//!
//! Every such pair has a channel with its own byte credits, so memory is bounded and a slow task slows only
//! those that feed it. A receiver always takes what arrives off the network, and holds it against those
//! credits: a paused channel never blocks the connection that it shares with others.

mod exchange;
mod frame;
mod gathered;
mod inbox;
mod lanes;
mod outbox;

pub use exchange::{Exchange, ExchangeSlot};
pub use inbox::{Inbox, Nudge};
pub use outbox::Outbox;

use arrow::array::RecordBatch;
use crossbeam_channel::Receiver;
use rillway_core::operator::Watermark;
use serde::{Deserialize, Serialize};

use crate::latency::Stamps;
use crate::protocol::{Barrier, Mark};

/// A channel, named from its receiving end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Channel {
    stage: usize,
    task: usize,
    input: usize,
}

impl Channel {
    /// The same for all the channels of one outbox.
    fn sender(self) -> (usize, usize) {
        (self.stage, self.input)
    }
}

pub enum Message {
    Batch(RecordBatch, Stamps),
    Signal(Signal),
}

impl Message {
    fn of_rows((batch, stamps): (RecordBatch, Stamps)) -> Self {
        Self::Batch(batch, stamps)
    }
}

/// All that is not rows.
#[derive(Clone, Serialize, Deserialize)]
pub enum Signal {
    /// A planned batch's time, ahead of its rows.
    Begin(i64),
    Watermark(Watermark, Stamps),
    /// All that the sources held at the mark has gone before. A clock after a shuffle cannot tell partitions apart,
    /// and moves by this alone.
    Mark(Mark),
    Barrier(Barrier),
}

/// The bytes that may be in flight on each channel into a task with this many.
fn window_for(inputs: usize) -> usize {
    ((4 << 20) / inputs.max(1)).clamp(64 << 10, 1 << 20)
}

/// Never carries anything. It is closed to end every task's waiting.
pub type Halt = Receiver<std::convert::Infallible>;
