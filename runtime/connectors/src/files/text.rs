//! Plain text files.

use std::sync::Arc;

use arrow::datatypes::{DataType, Schema, SchemaRef};
use rillway_core::{Result, types};

use super::framing::Framing;
use super::input::Files;
use super::layout::{self, TextLayout};
use super::{File, FileFormat, Scanner, check_options};
use crate::SourceConfig;
use crate::bad_input::{BadInput, MalformedLog};
use crate::formats::text::TextDecoder;

struct TextFiles(TextLayout);

pub fn format(config: &SourceConfig) -> Result<Arc<dyn FileFormat>> {
    check_options(&config.options, &[&["wholetext"], layout::OPTIONS], &[])?;
    Ok(Arc::new(TextFiles(TextLayout::new(&config.options, "wholetext", Framing::WholeFile)?)))
}

fn schema() -> Schema {
    Schema::new([types::field("value", DataType::Utf8)])
}

impl FileFormat for TextFiles {
    fn default_schema(&self) -> Option<SchemaRef> {
        Some(Arc::new(schema()))
    }

    /// The other columns may come from partition folders.
    fn check(&self, schema: &Schema) -> Result<()> {
        let value = schema.fields().iter().position(|field| field.data_type() == &DataType::Utf8);
        TextDecoder::new(&schema.project(value.as_slice())?, &[]).map(drop)
    }

    fn infer(&self, _: &[File], _: Files, _: &BadInput) -> Result<Schema> {
        Ok(schema())
    }

    fn can_split(&self, name: &str) -> bool {
        self.0.can_split(name)
    }

    fn scanner(
        &self,
        schema: &Schema,
        columns: &[usize],
        files: Files,
        log: MalformedLog,
    ) -> Result<Box<dyn Scanner>> {
        Ok(self.0.scanner(TextDecoder::new(schema, columns)?, files, log))
    }
}
