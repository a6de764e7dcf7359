//! Sources that read the files that appear in a folder, and tables of files. A format adds a [`FileFormat`].

mod cleaner;
mod coordinator;
pub mod csv;
mod dataset;
mod framing;
mod glob;
mod input;
pub mod json;
mod layout;
mod listing;
pub mod parquet;
pub mod partition;
mod partitioned;
mod quota;
mod reader;
mod records;
mod seen;
mod share;
mod source;
mod table;
pub mod text;

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use rillway_core::Result;
use rillway_core::options::Options;
use rillway_core::source::Chunk;
use serde::{Deserialize, Serialize};

use crate::SourceConfig;
use crate::bad_input::{BadInput, MalformedLog};
use crate::options::check_names;
pub use cleaner::check_cleaning;
pub use dataset::{check_checkpoint_apart, complete_schema};
use input::Files;
pub use quota::Quota;
pub use source::source;
pub use table::table;

const OPTIONS: &[&str] =
    &["path", "storage.*", "basePath", "pathGlobFilter", "recursiveFileLookup", "ignoreMissingFiles"];

const STREAM_OPTIONS: &[&str] = &[
    "maxFilesPerTrigger",
    "maxBytesPerTrigger",
    "latestFirst",
    "maxFileAge",
    "cleanSource",
    "sourceArchiveDir",
];

const UNSUPPORTED: &[&str] = &[
    "discardCachedInputRatio",
    "fileNameOnly",
    "ignoreCorruptFiles",
    "maxCachedFiles",
    "modifiedAfter",
    "modifiedBefore",
];

/// Refuses any option that is neither a format's own nor one of all files.
fn check_options(options: &Options, own: &[&[&str]], unsupported: &[&str]) -> Result<()> {
    check_names(options, &[OPTIONS, STREAM_OPTIONS, &own.concat()], &[UNSUPPORTED, unsupported])
}

/// A file as it was listed. Checkpoints store it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct File {
    /// Below the source's root, or empty if the root is the file.
    path: String,
    size: u64,
    modified_ms: i64,
}

/// The records that start within some of a file's bytes.
pub struct Piece {
    file: File,
    bytes: std::ops::Range<u64>,
}

impl Piece {
    fn whole(file: File) -> Self {
        Self { bytes: 0..file.size, file }
    }
}

/// Checks a format's options.
pub type MakeFormat = fn(&SourceConfig) -> Result<Arc<dyn FileFormat>>;

pub trait FileFormat: Send + Sync {
    fn default_schema(&self) -> Option<SchemaRef> {
        None
    }

    /// Refuses a schema that no file could be read into.
    fn check(&self, schema: &Schema) -> Result<()>;

    /// The columns of some of these files, or none if they have no records.
    fn infer(&self, sample: &[File], files: Files, bad_input: &BadInput) -> Result<Schema>;

    /// Whether several tasks can each read a piece of the file of this name.
    fn can_split(&self, name: &str) -> bool;

    /// `schema` has the files' columns, and `columns` index it.
    fn scanner(
        &self,
        schema: &Schema,
        columns: &[usize],
        files: Files,
        log: MalformedLog,
    ) -> Result<Box<dyn Scanner>>;
}

/// Turns one task's pieces into rows.
pub trait Scanner {
    fn begin(&mut self, pieces: Vec<Piece>);

    /// Rows in any number, or `None` when the pieces have been read.
    fn next(&mut self) -> Result<Option<Chunk>>;
}
