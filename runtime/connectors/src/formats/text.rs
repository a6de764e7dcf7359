//! Plain text: each record is the value of one `STRING` column.

use std::sync::Arc;

use arrow::array::{ArrayBuilder, ArrayRef, RecordBatch, StringBuilder};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use rillway_core::{Error, Result};

use super::{Decoder, Flaw, batch_of, lenient_utf8};

pub struct TextDecoder {
    schema: SchemaRef,
    values: StringBuilder,
}

impl TextDecoder {
    pub fn new(schema: &Schema, columns: &[usize]) -> Result<Self> {
        if !matches!(&schema.fields()[..], [only] if only.data_type() == &DataType::Utf8) {
            return Err(Error::invalid(
                "text gives one STRING column, and any other must come from a partition folder (`day=1`). Write \
                 the schema like `value STRING`.",
            ));
        }
        Ok(Self { schema: Arc::new(schema.project(columns)?), values: StringBuilder::new() })
    }
}

impl Decoder for TextDecoder {
    fn decode_record(&mut self, record: &[u8]) -> Option<Flaw> {
        let (text, flaw) = lenient_utf8(record);
        self.values.append_value(text);
        flaw
    }

    fn push_null_row(&mut self) {
        self.values.append_null();
    }

    fn rows(&self) -> usize {
        self.values.len()
    }

    fn finish(&mut self) -> Result<RecordBatch> {
        let rows = self.rows();
        let values: ArrayRef = Arc::new(self.values.finish());
        let columns = vec![values; self.schema.fields().len()];
        batch_of(&self.schema, columns, rows)
    }
}
