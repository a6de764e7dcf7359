#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod changelog;
mod checkpoint;
mod faulty_store;
mod retention;
mod state;
mod support;
