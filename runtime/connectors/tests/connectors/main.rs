//! Tests of the formats, sources and sinks.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod console;
mod csv;
mod datasets;
mod files;
mod foreach;
mod json_random;
mod json_rules;
mod kafka_sink;
mod kafka_source;
mod parquet;
mod rate;
mod refusals;
mod socket;
mod store;
mod support;
