#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod api;
mod broker;
mod distributed;
mod edits;
mod faults;
mod file_sink;
mod history;
mod micro_batch;
mod outputs;
mod plan;
mod real_time;
mod restore;
mod rtm_metrics;
mod rules;
mod stored_format;
mod support;
mod world;
