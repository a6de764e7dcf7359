//! One set of instruments, read by Prometheus' scrapes and by the OTLP exporter.

use std::sync::LazyLock;

pub use opentelemetry::metrics::{AsyncInstrument, Counter, Gauge, Histogram, Meter};
use opentelemetry_otlp::MetricExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use prometheus::{Registry, TextEncoder};

pub const TEXT_FORMAT: &str = prometheus::TEXT_FORMAT;
const DURATION_BOUNDS: [f64; 13] =
    [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0];

static REGISTRY: LazyLock<Registry> = LazyLock::new(Registry::new);

pub(crate) fn start(resource: Resource, exporter: Option<MetricExporter>) -> SdkMeterProvider {
    let mut provider = SdkMeterProvider::builder().with_resource(resource);
    let scraped = opentelemetry_prometheus::exporter().scope_info_enabled(false);
    match scraped.with_registry(REGISTRY.clone()).build() {
        Ok(reader) => provider = provider.with_reader(reader),
        Err(error) => tracing::warn!("/metrics stays empty: {error}"),
    }
    if let Some(exporter) = exporter {
        provider = provider.with_periodic_exporter(exporter);
    }
    let provider = provider.build();
    opentelemetry::global::set_meter_provider(provider.clone());
    provider
}

/// Its instruments do nothing if telemetry has not been started.
pub fn meter() -> Meter {
    opentelemetry::global::meter("rillway")
}

/// In seconds.
pub fn durations(name: &'static str, description: &'static str) -> Histogram<f64> {
    let meter = meter();
    let histogram = meter.f64_histogram(name).with_description(description).with_unit("s");
    histogram.with_boundaries(DURATION_BOUNDS.to_vec()).build()
}

/// What `/metrics` serves.
pub fn text() -> String {
    // It refuses only a family with no name or no series, and the registry gathers neither.
    TextEncoder::new().encode_to_string(&REGISTRY.gather()).unwrap_or_default()
}
