//! A source that cannot be followed, under `realTime`. It is handed to its tasks range by range, each when the last
//! has been read, and its watermark moves as it would between such micro-batches.

use rillway_core::Result;
use rillway_core::operator::Watermark;
use rillway_core::source::{Limit, Position};
use tokio::time::Instant;

use super::marks::Justified;
use super::run::Run;
use super::timing::{Polling, timed};
use crate::protocol::Order;

pub struct Feed {
    /// Among the run's inputs.
    pub input: usize,
    /// By its own rows.
    pub justified: Justified,
    /// After the last range that was ordered. The ledger's is that of the last barrier.
    pub position: Position,
    tasks_reading: usize,
    next_look: Instant,
    polling: Polling,
}

impl Feed {
    pub fn new(input: usize, position: Position, watermarks: Vec<Watermark>) -> Self {
        Self {
            input,
            justified: Justified::new(watermarks),
            position,
            tasks_reading: 0,
            next_look: Instant::now(),
            polling: Polling::default(),
        }
    }

    /// None while a range is being read.
    pub fn next_look(&self) -> Option<Instant> {
        (self.tasks_reading == 0).then_some(self.next_look)
    }

    pub fn note_share_read(&mut self) {
        self.tasks_reading = self.tasks_reading.saturating_sub(1);
    }

    /// Orders the next range, and returns whether there was one.
    pub async fn look(&mut self, run: &mut Run<'_>) -> Result<bool> {
        let input = &mut run.inputs[self.input];
        let ((), look_took) = timed(input.coordinator.refresh(&self.position)).await?;
        let range = input.coordinator.next_range(&self.position, Limit::PerTrigger)?;
        let is_busy = range.is_some();
        if let Some(range) = range {
            input.consume(&range)?;
            (self.position, self.tasks_reading) = (range.end.clone(), input.tasks);
            run.cluster.order(Order::Read { source: input.index, range });
        }
        let pause = self.polling.pause_after(is_busy, look_took);
        self.next_look =
            Instant::now() + input.coordinator.next_due_in(&self.position).unwrap_or(pause).min(pause);
        Ok(is_busy)
    }
}
