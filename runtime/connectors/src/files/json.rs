//! JSON files.

use std::sync::Arc;

use arrow::datatypes::Schema;
use rillway_core::Result;

use super::framing::Framing;
use super::input::Files;
use super::layout::{self, TextLayout};
use super::{File, FileFormat, Scanner, check_options};
use crate::SourceConfig;
use crate::bad_input::{self, BadInput, MalformedLog};
use crate::formats::Mode;
use crate::formats::json::{JsonDecoder, JsonInference, JsonOptions};

const OPTIONS: &[&str] = &["multiLine", "primitivesAsString", "inferTimestamp"];

struct JsonFiles {
    options: JsonOptions,
    layout: TextLayout,
    primitives_as_string: bool,
    finds_timestamps: bool,
}

pub fn format(config: &SourceConfig) -> Result<Arc<dyn FileFormat>> {
    let options = &config.options;
    check_options(
        options,
        &[OPTIONS, &JsonOptions::names(), layout::OPTIONS, bad_input::OPTIONS],
        JsonOptions::UNSUPPORTED,
    )?;
    let mode = bad_input::default_mode(options, Mode::Permissive);
    Ok(Arc::new(JsonFiles {
        options: JsonOptions::new(mode, config.time_zone).with(options)?,
        layout: TextLayout::new(options, "multiLine", Framing::WholeFile)?,
        primitives_as_string: options.boolean("primitivesAsString")?.unwrap_or(false),
        finds_timestamps: options.boolean("inferTimestamp")?.unwrap_or(false),
    }))
}

impl FileFormat for JsonFiles {
    fn check(&self, schema: &Schema) -> Result<()> {
        JsonDecoder::new(schema, &Vec::from_iter(0..schema.fields().len()), &self.options).map(drop)
    }

    fn infer(&self, sample: &[File], files: Files, _: &BadInput) -> Result<Schema> {
        let mut inference = JsonInference::new(&self.options);
        inference.primitives_as_string = self.primitives_as_string;
        inference.finds_timestamps = self.finds_timestamps;
        self.layout.sample(sample, files, |_, records| {
            for record in records {
                inference.add(record)?;
            }
            Ok(())
        })?;
        Ok(inference.finish())
    }

    fn can_split(&self, name: &str) -> bool {
        self.layout.can_split(name)
    }

    fn scanner(
        &self,
        schema: &Schema,
        columns: &[usize],
        files: Files,
        log: MalformedLog,
    ) -> Result<Box<dyn Scanner>> {
        Ok(self.layout.scanner(JsonDecoder::new(schema, columns, &self.options)?, files, log))
    }
}
