//! The operator's instruments. Only the replica that leads has any.

use std::time::Duration;

use kube::ResourceExt;
use kube::runtime::reflector::Store;
use rillway_crds::status::StreamingQueryStatus;
use rillway_telemetry::KeyValue;
use rillway_telemetry::metrics::{AsyncInstrument, Counter, Histogram, durations, meter};

use crate::query::Query;

const OUTCOMES: [&str; 3] = ["done", "conflict", "error"];

/// A value, and its labels beside the query's.
type Point = (u64, Vec<KeyValue>);

#[derive(Clone)]
pub struct Metrics {
    reconciles: Counter<u64>,
    duration: Histogram<f64>,
}

#[derive(Clone, Copy)]
pub enum Outcome {
    Done,
    /// What it read was out of date.
    Conflict,
    Error,
}

impl Metrics {
    /// The queries' series are read from the caches at each collection, so they go with their query.
    pub fn new(stores: &[Store<Query>]) -> Self {
        let meter = meter();
        let restarts = meter.u64_observable_counter("rillway.query.restarts");
        restarts
            .with_description("How often a new driver has replaced one that failed.")
            .with_callback(for_each_query(stores, |status| Some((status.restarts.into(), Vec::new()))))
            .build();
        let state = meter.u64_observable_gauge("rillway.query.state");
        state
            .with_description("1 for a query's phase, with the condition that is true and its reason.")
            .with_callback(for_each_query(stores, |status| {
                let condition = status.conditions.iter().find(|condition| condition.status == "True")?;
                let labels = vec![
                    KeyValue::new("phase", format!("{:?}", status.phase?)),
                    KeyValue::new("condition", condition.type_.clone()),
                    KeyValue::new("reason", condition.reason.clone()),
                ];
                Some((1, labels))
            }))
            .build();
        let reconciles = meter.u64_counter("rillway.operator.reconciles");
        let reconciles = reconciles.with_description("Passes over a query, by outcome.").build();
        OUTCOMES.into_iter().for_each(|outcome| reconciles.add(0, &[KeyValue::new("outcome", outcome)]));
        Self { reconciles, duration: durations("rillway.operator.reconcile.duration", "A pass's time.") }
    }

    pub fn record(&self, outcome: Outcome, took: Duration) {
        self.reconciles.add(1, &[KeyValue::new("outcome", OUTCOMES[outcome as usize])]);
        self.duration.record(took.as_secs_f64(), &[]);
    }
}

fn for_each_query(
    stores: &[Store<Query>],
    read: fn(&StreamingQueryStatus) -> Option<Point>,
) -> impl Fn(&dyn AsyncInstrument<u64>) + Send + Sync + 'static {
    let stores = stores.to_vec();
    move |instrument| {
        for query in stores.iter().flat_map(Store::state) {
            let Some((value, mut labels)) = read(&query.status) else { continue };
            labels.push(KeyValue::new("namespace", query.namespace().unwrap_or_default()));
            labels.push(KeyValue::new("query", query.name_any()));
            instrument.observe(value, &labels);
        }
    }
}
