//! Avro's binary encoding of single records, with Spark's mapping of types. An error is a part of a sentence.

mod columns;
mod decoder;
mod encoder;
mod resolve;
mod schema;

pub use decoder::AvroDecoder;
pub use encoder::{AvroEncoder, schema_for};
pub use schema::AvroSchema;
