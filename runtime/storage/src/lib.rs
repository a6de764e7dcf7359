//! Keyed state on RocksDB, and the checkpoint log on an object store.
//!
//! `docs/checkpoints.md` gives the layout and the rules that this crate keeps.

pub mod budget;
pub mod changelog;
pub mod checkpoint;
mod cloud;
pub mod contents;
mod control;
mod disk;
mod download;
pub mod journal;
pub mod location;
pub mod log;
mod objects;
pub mod record;
pub mod replay;
pub mod restore;
pub mod retention;
pub mod runs;
pub mod snapshot;
pub mod spark;
pub mod task_store;
pub mod upload;
