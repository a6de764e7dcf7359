//! The `StreamingQuery` resource, and everything that both the operator and the engine must agree on.
//!
//! Nothing here does I/O or imports the engine, so the operator stays small.

pub mod checkpoint;
pub mod crd;
pub mod driver;
mod fields;
pub mod files;
pub mod interval;
pub mod locate;
pub mod manifest;
mod options;
pub mod python;
pub mod resources;
pub mod restart;
mod rules;
mod shape;
pub mod slots;
pub mod spec;
pub mod status;
pub mod suggest;
pub mod template;
pub mod validate;

pub use spec::{StreamingQuery, StreamingQuerySpec};

/// A key belongs to one of this many groups, which bounds `shufflePartitions`.
pub const KEY_GROUPS: usize = 1024;

/// Why a manifest is refused, and where.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct Refusal {
    /// The field's path, such as `spec.sources[0].name`.
    pub place: String,
    pub problem: String,
}

impl Refusal {
    pub fn new(place: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { place: place.into(), problem: problem.into() }
    }
}
