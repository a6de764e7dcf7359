//! CSV files.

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
use crate::formats::csv::{CsvDecoder, CsvInference, CsvOptions};

struct CsvFiles {
    options: CsvOptions,
    layout: TextLayout,
    finds_types: bool,
}

pub fn format(config: &SourceConfig) -> Result<Arc<dyn FileFormat>> {
    let options = &config.options;
    let known = [
        &["inferSchema"][..],
        &CsvOptions::names(),
        CsvOptions::FILE_NAMES,
        layout::OPTIONS,
        bad_input::OPTIONS,
    ];
    check_options(options, &known, CsvOptions::UNSUPPORTED)?;
    let csv = CsvOptions::new(bad_input::default_mode(options, Mode::Permissive), config.time_zone)
        .with(options)?;
    Ok(Arc::new(CsvFiles {
        layout: TextLayout::new(options, "multiLine", Framing::QuotedLines(csv.syntax.clone()))?,
        options: csv,
        finds_types: options.boolean("inferSchema")?.unwrap_or(false),
    }))
}

impl FileFormat for CsvFiles {
    fn check(&self, schema: &Schema) -> Result<()> {
        CsvDecoder::new(schema, &Vec::from_iter(0..schema.fields().len()), &self.options).map(drop)
    }

    fn infer(&self, sample: &[File], files: Files, bad_input: &BadInput) -> Result<Schema> {
        let mut inference = CsvInference::new(&self.options, self.finds_types);
        let (folder, mut advised) = (files.folder.clone(), false);
        self.layout.sample(sample, files, |file, records| {
            inference.add(records)?;
            if let Some(advice) = inference.advice.take().filter(|_| !advised) {
                bad_input.advise(format!("`{}` {advice}", folder.name_of(file)));
                advised = true;
            }
            Ok(())
        })?;
        Ok(inference.finish())
    }

    fn can_split(&self, name: &str) -> bool {
        // Only the task that has a file's start can tell which records come before its first row.
        let long_head =
            self.options.skip_rows > 0 || (self.options.header && self.options.syntax.has_comments());
        self.layout.can_split(name) && !long_head
    }

    fn scanner(
        &self,
        schema: &Schema,
        columns: &[usize],
        files: Files,
        log: MalformedLog,
    ) -> Result<Box<dyn Scanner>> {
        Ok(self.layout.scanner(CsvDecoder::new(schema, columns, &self.options)?, files, log))
    }
}
