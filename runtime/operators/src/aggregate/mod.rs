//! Grouped aggregation, in two operators with a shuffle between them.
//!
//! [`Combine`] folds rows into partial states. [`Aggregate`] merges those into each group's durable state, and
//! emits the keys with the states; the planner finishes them with a projection, so `avg` is a sum and a count.
//! Between the two, a row is its encoded key and then a column for each fold.
//!
//! In a checkpoint, a group is its encoded key with the encoded row of its states.

mod accumulator;
mod accumulators;
mod combine;
mod debt;
mod fold;
pub mod folds;
mod merge;
mod session;
mod session_table;
mod total;

pub use combine::{Combine, partial_schema};
pub use fold::{Fold, FoldKind};
pub use merge::Aggregate;
pub use session::SessionAggregate;
pub use total::Total;
