//! Delta Lake, on `delta_kernel`: a source of appends, a static table and an exactly-once sink.

mod coordinator;
mod log;
mod publisher;
mod scanner;
mod schema;
mod sink;
mod source;
mod table;

pub use publisher::publisher;
pub use sink::sink;
pub use source::source;
pub use table::{find_schema, table};
