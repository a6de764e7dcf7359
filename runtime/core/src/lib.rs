//! The engine's vocabulary. Every other crate of the engine imports this one, and it imports none of them.

pub mod batch_time;
pub mod bell;
pub mod entries;
pub mod error;
pub mod key_group;
pub mod notes;
pub mod operator;
pub mod options;
pub mod redact;
pub mod row;
pub mod short_copy;
pub mod sink;
pub mod source;
pub mod state;
pub mod table;
pub mod take;
pub mod terminal;
pub mod text;
pub mod types;
pub mod user_code;
pub mod varint;
pub mod waiter;
mod watermark;

pub use error::{Error, ErrorKind, Result};
pub use tokio_util::sync::CancellationToken;

/// The most rows that a source or an operator puts in one chunk: enough to spread the cost of a chunk, few
/// enough to stay in a core's cache.
pub const CHUNK_ROWS: usize = 8192;

/// A chunk of large entries ends at about this size instead.
pub const CHUNK_BYTES: usize = 4 << 20;
