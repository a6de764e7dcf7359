//! Turns bytes into columns and back. Nothing here does I/O.

pub mod avro;
pub mod cells;
pub(crate) mod conform;
mod corrupt;
pub mod csv;
mod doubt;
mod inferred;
pub mod json;
mod malformed;
pub mod text;
mod times;

use std::borrow::Cow;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use rillway_core::Result;

pub(crate) use inferred::{integer as integer_type, wider};
pub use malformed::{Fate, Flaw, Mode};
pub use times::TimeFormats;
pub(crate) use times::zone_option;

pub(crate) const BYTE_ORDER_MARK: &str = "\u{feff}";
const NOT_UTF8: &str =
    "it is not UTF-8 (for a file, the option `encoding` names another, such as `windows-1252`)";

/// The largest line, message or whole-file document.
pub const MOST_RECORD_BYTES: usize = 128 << 20;

/// Gathers the rows of records, each of which may give none, one or several. Finish a batch before it has taken
/// 256 MiB of input, so that its strings fit Arrow's offsets.
pub trait Decoder: Send {
    /// Adds the rows of one whole record.
    fn decode_record(&mut self, record: &[u8]) -> Option<Flaw>;

    /// Says that the records of a file follow, from its start or from further on.
    fn begin_file(&mut self, _name: &str, _at_start: bool) {}

    /// Adds the rows of a file's next record, which may be blank or a header. An error is about the whole file.
    fn decode_from_file(&mut self, record: &[u8]) -> Result<Option<Flaw>> {
        Ok(self.decode_record(record))
    }

    /// Does the same for each of some whole lines. A flaw's offset counts from the start of `lines`. It stops at
    /// the first error that `report` returns.
    fn decode_lines(&mut self, lines: &[u8], report: &mut dyn FnMut(Flaw) -> Result<()>) -> Result<()> {
        let mut start = 0;
        while start < lines.len() {
            let end = find_line_end(&lines[start..]).map_or(lines.len(), |length| start + length);
            if let Some(flaw) = self.decode_from_file(&lines[start..end])? {
                report(Flaw { offset: start + flaw.offset, ..flaw })?;
            }
            start = end + if lines[end..].starts_with(b"\r\n") { 2 } else { 1 };
        }
        Ok(())
    }

    /// A warning about input that is not malformed, but is unlikely to be read as it was meant.
    fn take_advice(&mut self) -> Option<String> {
        None
    }

    fn push_null_row(&mut self);

    /// How many rows the next batch holds so far.
    fn rows(&self) -> usize;

    fn finish(&mut self) -> Result<RecordBatch>;
}

/// It takes the count of rows, since a query may use none of the columns.
pub(crate) fn batch_of(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

/// Like Spark, it puts U+FFFD for bytes that are not UTF-8.
fn lenient_utf8(record: &[u8]) -> (Cow<'_, str>, Option<Flaw>) {
    match simdutf8::compat::from_utf8(record) {
        Ok(text) => (text.into(), None),
        Err(error) => {
            let flaw =
                Flaw { offset: error.valid_up_to(), cause: NOT_UTF8.to_owned(), fate: Fate::Tolerated };
            (String::from_utf8_lossy(record), Some(flaw))
        }
    }
}

/// Like Hadoop, this takes a lone carriage return for the end of a line.
pub(crate) fn find_line_end(bytes: &[u8]) -> Option<usize> {
    memchr::memchr2(b'\n', b'\r', bytes)
}
