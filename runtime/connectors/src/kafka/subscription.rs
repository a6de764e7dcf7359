//! What a `kafka` source reads, and from where.

use std::sync::Arc;
use std::time::Duration;

use rillway_core::Result;
use rillway_core::options::Options;
use tokio::runtime::Handle;

use super::client::{Connection, Consumer};
use super::partition::Partition;
use super::settings::Settings;
use super::start::Start;
use super::topics::Topics;
use crate::MOST_TASKS;
use crate::messages::DataLoss;

/// What the coordinator and the readers share.
pub(super) struct Subscription {
    pub options: Options,
    pub settings: Settings,
    pub topics: Topics,
    pub start: Start,
    pub most_per_trigger: Option<u64>,
    /// Fewer records wait for more, for so long at most.
    pub least_per_trigger: Option<(u64, Duration)>,
    pub fixed_tasks: Option<usize>,
    pub data_loss: DataLoss,
}

impl Subscription {
    /// A client that will fetch so many partitions.
    pub fn connect(&self, partitions: usize, runtime: &Handle) -> Result<Arc<Connection<Consumer>>> {
        Connection::open(self.settings.consumer(partitions), &self.settings, runtime).map(Arc::new)
    }

    pub fn tasks_for(&self, partitions: usize) -> usize {
        self.fixed_tasks.unwrap_or(partitions.clamp(1, MOST_TASKS))
    }

    /// Reports that a partition which holds `held` no longer has `wanted`.
    pub fn report_loss(&self, partition: &Partition, wanted: i64, held: &std::ops::Range<i64>) -> Result<()> {
        let loss = if wanted < held.start {
            format!(
                "offsets {wanted} to {} of {partition} were deleted before they were read",
                held.start - 1
            )
        } else {
            format!(
                "{partition} ends at offset {}, but the query expects it to reach {wanted}: it was truncated or \
                 created anew",
                held.end
            )
        };
        self.data_loss.report(&loss)
    }
}
