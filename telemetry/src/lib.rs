//! A process's logs, metrics and traces, set by the standard `OTEL_*` variables.
//!
//! No call here waits for a collector or fails because of one. Exports leave from threads of their own, through
//! bounded queues that drop what does not fit.

pub mod line;
pub mod logs;
pub mod metrics;
pub mod signal;
mod span;

use std::sync::mpsc;
use std::time::{Duration, Instant};

pub use opentelemetry::KeyValue;
use opentelemetry_otlp::{ExporterBuildError, LogExporter, MetricExporter, SpanExporter};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::logs::SdkLoggerProvider;
use opentelemetry_sdk::resource::{EnvResourceDetector, TelemetryResourceDetector};
use opentelemetry_sdk::trace::SdkTracerProvider;
pub use span::{Parent, Span};

use signal::Signal;

/// All that a dead collector can add to a process's end.
const LONGEST_FLUSH: Duration = Duration::from_secs(1);

pub struct Telemetry {
    flushes: Vec<Box<dyn FnOnce() + Send>>,
}

/// Once in a process, within a Tokio runtime. With no `service`, it only logs.
pub fn start(service: Option<&'static str>, log: logs::Settings) -> Telemetry {
    logs::start(log);
    let mut flushes: Vec<Box<dyn FnOnce() + Send>> = Vec::new();
    let Some(resource) = service.map(resource) else { return Telemetry { flushes } };
    if let Some(exporter) = exporter(Signal::Logs, || LogExporter::builder().build()) {
        let logs = SdkLoggerProvider::builder().with_resource(resource.clone());
        let logs = logs.with_batch_exporter(exporter).build();
        logs::export_to(&logs);
        flushes.push(Box::new(move || drop(logs.shutdown())));
    }
    if let Some(exporter) = exporter(Signal::Traces, || SpanExporter::builder().build()) {
        let traces = SdkTracerProvider::builder().with_resource(resource.clone());
        let traces = traces.with_batch_exporter(exporter).build();
        span::export_to(&traces);
        flushes.push(Box::new(move || drop(traces.shutdown())));
    }
    let exporter = exporter(Signal::Metrics, || MetricExporter::builder().build());
    let (is_exported, meters) = (exporter.is_some(), metrics::start(resource, exporter));
    if is_exported {
        flushes.push(Box::new(move || drop(meters.shutdown())));
    }
    Telemetry { flushes }
}

impl Telemetry {
    /// Sends what is still queued, if the collector takes it in time. The runtime must still be running.
    pub fn flush(self) {
        let (deadline, (working, done)) = (Instant::now() + LONGEST_FLUSH, mpsc::channel::<()>());
        for flush in self.flushes {
            let working = working.clone();
            let _ = std::thread::Builder::new().spawn(move || (flush(), drop(working)));
        }
        drop(working);
        let _ = done.recv_timeout(deadline.saturating_duration_since(Instant::now()));
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn exporter<T>(signal: Signal, build: impl FnOnce() -> Result<T, ExporterBuildError>) -> Option<T> {
    let built = signal
        .is_exported(&variable)
        .and_then(|is_exported| is_exported.then(build).transpose().map_err(|error| error.to_string()));
    built.inspect_err(|problem| tracing::warn!("{signal} are not exported: {problem}")).ok()?
}

/// The variables override these defaults.
fn resource(service: &'static str) -> Resource {
    let host = variable("HOSTNAME").unwrap_or_else(|| "localhost".to_owned());
    let resource = Resource::builder_empty()
        .with_service_name(service)
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_attribute(KeyValue::new("service.instance.id", format!("{host}/{}", std::process::id())))
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_detector(Box::new(EnvResourceDetector::new()));
    resource
        .with_attributes(variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)))
        .build()
}
