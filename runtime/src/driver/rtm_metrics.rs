//! What real-time mode adds to a batch's progress: Databricks' `rtmMetrics`, and each task's load.

use std::time::Duration;

use serde_json::{Value, json};

use super::load;
use crate::api::{BatchSummary, LatencyPercentile};
use crate::latency::Latencies;
use crate::protocol::EpochReport;
use crate::query::Query;

const PERCENTILES: [u64; 5] = [0, 50, 90, 95, 99];

/// The progress of the batch that is being committed.
#[derive(Default)]
pub struct Untold {
    progress: Option<(Value, BatchSummary)>,
    /// Tasks report them when they have saved, which may be before others have ended the batch.
    pub latencies: Latencies,
}

impl Untold {
    pub fn hold(
        &mut self,
        query: &Query,
        reports: &[EpochReport],
        (mut event, mut summary): (Value, BatchSummary),
    ) {
        summary.tasks = load::of_tasks(query, reports);
        event["tasks"] = json!(summary.tasks);
        self.progress = Some((event, summary));
    }

    /// None in micro-batch mode.
    pub fn complete(&mut self, commit_took: Duration) -> Option<(Value, BatchSummary)> {
        let (mut event, mut summary) = self.progress.take()?;
        event["durationMs"]["commitOffsets"] = (commit_took.as_millis() as u64).into();
        summary.phases.commit = commit_took;
        add_latencies(&std::mem::take(&mut self.latencies), &mut event, &mut summary);
        Some((event, summary))
    }
}

fn add_latencies(latencies: &Latencies, event: &mut Value, summary: &mut BatchSummary) {
    let kinds = [
        ("processing", &latencies.processing),
        ("sourceQueuing", &latencies.queuing),
        ("e2e", &latencies.end_to_end),
    ];
    for (kind, histogram) in kinds {
        for percent in PERCENTILES {
            let micros = histogram.percentile(percent);
            event["rtmMetrics"][format!("{kind}LatencyMs")][format!("P{percent}")] =
                micros.map(|micros| micros as f64 / 1000.0).into();
            summary.latencies.extend(micros.map(|micros| LatencyPercentile {
                kind,
                percent,
                latency: Duration::from_micros(micros),
            }));
        }
    }
}
