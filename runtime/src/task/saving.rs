//! What a barrier has left running: uploads, and output that its target has yet to confirm.

use rillway_core::Result;
use rillway_core::sink::Staging;
use rillway_storage::journal::Sealed;

use super::meter::Stopwatch;
use crate::latency::Tally;
use crate::protocol::{Holder, SaveReport};

#[derive(Default)]
pub struct Saving {
    pub next_batch_id: u64,
    /// By the state's id, and by the sink's name.
    pub changes: Vec<(String, Sealed)>,
    pub output: Vec<(String, Staging)>,
    pub tally: Option<Tally>,
    pub stopwatch: Option<Stopwatch>,
}

impl Saving {
    pub async fn finish(self) -> Result<SaveReport> {
        let mut report = SaveReport { next_batch_id: self.next_batch_id, ..SaveReport::default() };
        for (sink, staging) in self.output {
            report.parts.push((sink, staging.await?));
        }
        report.parts.retain(|(_, parts)| !parts.is_empty());
        for (id, Sealed { files, uploads }) in self.changes {
            uploads.finish().await?;
            report.files.push((Holder::State(id), files));
        }
        report.latencies = self.tally.as_ref().map(Tally::take).unwrap_or_default();
        self.stopwatch.into_iter().for_each(Stopwatch::stop);
        Ok(report)
    }
}
