//! JSON, as Spark reads and writes it.
//!
//! The decoder follows the schema down a record and writes each value straight into its column. At every key and
//! every value it first tries a guess (`keys`, `quick`), and where that fails it reads that one piece by the full
//! grammar (`parser`, `convert`). A guess either gives what the grammar would give, or declines.
//!
//! Lines that share one layout skip even that: `press` reads them a column at a time, by a `stencil`.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod buffers;
pub(super) mod column;
mod convert;
mod decoder;
mod infer;
mod keys;
mod lanes;
mod object;
mod options;
mod parser;
mod press;
mod quick;
mod stencil;
mod value;
mod writer;

pub use decoder::JsonDecoder;
pub use infer::JsonInference;
pub use options::{JsonOptions, Leniency};
pub use parser::MOST_NESTING;
pub use value::JsonValue;
pub use writer::{JsonStyle, JsonWriter};
