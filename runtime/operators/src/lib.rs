//! The streaming operators. They know nothing of networks or object stores, and only a table's join starts threads.

pub mod aggregate;
pub mod dedup;
mod due_queue;
pub mod event_time;
pub mod expand;
pub mod expression;
pub mod join;
mod key_index;
pub mod key_table;
pub mod order;
mod shared_keys;
mod slot_set;
mod state;
pub mod stateless;
pub mod transform;

/// The bytes that the allocator adds to each block.
const BLOCK_OVERHEAD: usize = 16;
