//! Describes a batch as Spark's `StreamingQueryProgress`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use rillway_core::operator::StateMetrics;
use rillway_core::source::Position;
use rillway_core::text::iso_millis;
use serde_json::{Value, json};
use uuid::Uuid;

use super::inputs::Input;
use super::ledger::Ledger;
use super::load;
use super::timing::BatchTimer;
use crate::api::{BatchSummary, Unread};
use crate::protocol::{EpochReport, InputReport};
use crate::query::Query;

pub struct Progress {
    query: Arc<Query>,
    query_id: Uuid,
    run_id: Uuid,
    /// By source: its position before the batch.
    positions: Vec<Position>,
    last_started: Option<Instant>,
    has_warned: bool,
}

/// Rows a second, as they came and as they were processed.
#[derive(Clone, Copy)]
struct Rates {
    arrived_over: Option<Duration>,
    processed_over: Duration,
}

impl Rates {
    fn of(self, rows: u64) -> (f64, f64) {
        let rate = |over: Duration| rows as f64 / over.as_secs_f64().max(0.001);
        (self.arrived_over.map_or(0.0, rate), rate(self.processed_over))
    }
}

impl Progress {
    pub fn new(query: Arc<Query>, query_id: Uuid, run_id: Uuid, ledger: &Ledger) -> Self {
        let positions = (0..query.sources.len()).map(|source| ledger.position(source)).collect();
        Self { query, query_id, run_id, positions, last_started: None, has_warned: false }
    }

    pub fn of_batch(
        &mut self,
        ledger: &Ledger,
        inputs: &[Input],
        reports: &[EpochReport],
        timer: &BatchTimer,
    ) -> (Value, BatchSummary) {
        let (phases, duration) = (timer.phases, timer.phases.total());
        let since_last = self.last_started.replace(timer.started).map(|last| timer.started - last);
        let rates = Rates {
            arrived_over: if self.query.trigger.is_real_time() { Some(phases.execute) } else { since_last },
            processed_over: duration,
        };
        let read = || reports.iter().filter_map(|report| report.input.as_ref());
        let mut summary = BatchSummary {
            batch_id: ledger.record().next_batch_id - 1,
            duration,
            phases,
            stages: load::of_stages(&self.query, reports),
            input_rows: read().map(|input| self.rows_of(input)).sum(),
            malformed_records: read().map(|input| input.malformed).sum(),
            output_rows: reports.iter().flat_map(|report| &report.outputs).map(|(_, rows)| rows).sum(),
            watermark: ledger
                .watermarks(0)
                .map(|watermarks| watermarks.current)
                .filter(|_| !self.query.flow.clocks.is_empty()),
            ..BatchSummary::default()
        };
        let (input_rate, processed_rate) = rates.of(summary.input_rows);
        summary.input_rows_per_second = input_rate;
        let sources: Vec<Value> =
            inputs.iter().map(|input| self.source(input, ledger, reports, rates, &mut summary)).collect();
        let sinks: Vec<Value> = (0..self.query.sinks.len()).map(|sink| self.sink(sink, reports)).collect();
        let mut event = json!({
            "id": self.query_id,
            "runId": self.run_id,
            "name": self.query.definition.manifest.metadata.name,
            "timestamp": iso_millis(DateTime::<Utc>::from(timer.started_at).timestamp_millis()),
            "batchId": summary.batch_id,
            "batchDuration": millis(duration),
            "numInputRows": summary.input_rows,
            "inputRowsPerSecond": input_rate,
            "processedRowsPerSecond": processed_rate,
            "durationMs": {
                "addBatch": millis(phases.execute),
                "commitOffsets": millis(phases.commit),
                // Nothing is planned or fetched for a single batch.
                "getBatch": 0,
                "latestOffset": millis(phases.look),
                "queryPlanning": 0,
                "triggerExecution": millis(duration),
                "walCommit": millis(phases.write_plan),
            },
            "eventTime": event_time(reports, &summary),
            "stateOperators": self.state_operators(reports, &mut summary),
            "sources": sources,
            "sink": sinks.first(),
            "sinks": sinks,
        });
        for (index, metrics) in reports.iter().flat_map(|report| &report.observed) {
            event["observedMetrics"][&self.query.flow.observations[*index]] = metrics.clone();
        }
        self.warn_of_late_rows(&summary);
        (event, summary)
    }

    fn rows_of(&self, input: &InputReport) -> u64 {
        input.rows * self.query.flow.readings.get(&input.source).map_or(1, |readings| *readings as u64)
    }

    fn warn_of_late_rows(&mut self, summary: &BatchSummary) {
        let dropped = summary.state.rows_dropped_by_watermark;
        if let Some(watermark) =
            summary.watermark.filter(|_| dropped > 0 && !std::mem::replace(&mut self.has_warned, true))
        {
            tracing::warn!(
                "{dropped} late rows or groups were dropped, and progress counts any further ones. The watermark is at {}: \
                 a longer delay keeps more, and one event time far ahead makes all others late",
                iso_millis(watermark.0)
            );
        }
    }

    fn source(
        &mut self,
        input: &Input,
        ledger: &Ledger,
        reports: &[EpochReport],
        rates: Rates,
        summary: &mut BatchSummary,
    ) -> Value {
        let source = &self.query.sources[input.index];
        let own = || {
            reports
                .iter()
                .filter_map(|report| report.input.as_ref())
                .filter(|read| read.source == input.index)
        };
        let rows = own().map(|read| self.rows_of(read)).sum();
        let (input_rate, processed_rate) = rates.of(rows);
        let end = ledger.position(input.index);
        let start = std::mem::replace(&mut self.positions[input.index], end.clone());
        let backlog = input.coordinator.backlog(&end);
        summary.unread.extend(Unread::of(input.index, &backlog));
        // A followed source is read past where it was last seen to end.
        let latest = backlog.latest.map(|mut latest| {
            for (split, offset) in latest.iter_mut().filter(|_| source.connector.can_follow()) {
                if let Some(read) = end.get(split).filter(|read| read.next > offset.next) {
                    offset.clone_from(read);
                }
            }
            latest
        });
        for (sum, own) in
            [(&mut summary.lag_records, backlog.records), (&mut summary.lag_bytes, backlog.bytes)]
        {
            *sum = own.map(|own| own + sum.unwrap_or(0)).or(*sum);
        }
        json!({
            "name": source.name,
            "description": source.connector.description(),
            "startOffset": source.connector.render(&start),
            "endOffset": source.connector.render(&end),
            "latestOffset": latest.map(|latest| source.connector.render(&latest)),
            "numInputRows": rows,
            "numMalformedRecords": own().map(|read| read.malformed).sum::<u64>(),
            "inputRowsPerSecond": input_rate,
            "processedRowsPerSecond": processed_rate,
            "metrics": backlog.metrics,
        })
    }

    fn sink(&self, index: usize, reports: &[EpochReport]) -> Value {
        let rows: u64 = reports
            .iter()
            .flat_map(|report| &report.outputs)
            .filter(|(sink, _)| *sink == index)
            .map(|(_, rows)| rows)
            .sum();
        let sink = &self.query.sinks[index];
        json!({"name": sink.name, "description": sink.connector.description(), "numOutputRows": rows, "metrics": {}})
    }

    /// From the sink back to the sources, as Spark lists them.
    fn state_operators(&self, reports: &[EpochReport], summary: &mut BatchSummary) -> Vec<Value> {
        let mut operators = Vec::new();
        for descriptor in self.query.flow.states() {
            let (mut total, mut tasks) = (StateMetrics::default(), 0);
            for state in
                reports.iter().flat_map(|report| &report.states).filter(|state| state.id == descriptor.id)
            {
                total += state.metrics;
                tasks += 1;
            }
            summary.state += total;
            operators.push(json!({
                "operatorName": descriptor.operator_name,
                "numRowsTotal": total.rows_total,
                "numRowsUpdated": total.rows_updated,
                "allUpdatesTimeMs": total.update_micros / 1000,
                "numRowsRemoved": total.rows_removed,
                "allRemovalsTimeMs": total.removal_micros / 1000,
                "commitTimeMs": total.commit_micros / 1000,
                "memoryUsedBytes": total.memory_bytes,
                "numRowsDroppedByWatermark": total.rows_dropped_by_watermark,
                "numShufflePartitions": tasks,
                "numStateStoreInstances": tasks,
                "customMetrics": {},
            }));
        }
        operators.reverse();
        operators
    }
}

fn event_time(reports: &[EpochReport], summary: &BatchSummary) -> Value {
    let readings = reports.iter().flat_map(|report| &report.clocks).filter(|reading| reading.clock == 0);
    let mut event_time = match readings
        .filter_map(|reading| reading.times)
        .reduce(|all, times| all.merged(Some(times)))
    {
        Some(times) => {
            json!({"avg": iso_millis((times.sum / times.count as f64) as i64), "max": iso_millis(times.max), "min": iso_millis(times.min)})
        }
        None => json!({}),
    };
    if let Some(watermark) = summary.watermark {
        event_time["watermark"] = iso_millis(watermark.0).into();
    }
    event_time
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}
