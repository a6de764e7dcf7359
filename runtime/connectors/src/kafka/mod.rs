//! The `kafka` source and sink, on librdkafka.

mod client;
mod cluster;
mod coordinator;
mod courier;
mod fetch;
mod group;
mod jaas;
mod outgoing;
mod partition;
mod reader;
mod records;
mod sasl;
mod security;
mod settings;
pub mod sink;
pub mod source;
mod start;
mod subscription;
mod tokens;
mod topics;
mod watch;
mod writer;

/// The options `kafka.*`, by lower-case name and without that prefix.
type Given = std::collections::BTreeMap<String, String>;
