//! The `postgres` sink and table.
//!
//! Tasks stage rows in the checkpoint, as `COPY` reads them. After the commit the driver loads them in one
//! transaction, which also moves a cursor in the table `rillway_sinks`.

mod catalog;
mod copy_text;
mod database;
mod names;
mod publisher;
mod shape;
mod sink;
mod table;
mod writer;

pub use publisher::publisher;
pub use sink::sink;
pub use table::{find_schema, table};
