//! JSON, CSV and text files: a line for each row.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, SchemaRef};
use chrono_tz::Tz;
use flate2::write::GzEncoder;
use rillway_core::{Error, Result, types};

use super::{Encoding, OPTIONS, OpenFile};
use crate::SinkConfig;
use crate::formats::csv::{CsvWriteOptions, CsvWriter};
use crate::formats::json::{JsonStyle, JsonWriter};
use crate::options::{check_names, line_separator};

/// What a compressor holds beside its output.
const GZIP_BYTES: usize = 384 << 10;

struct Lines {
    format: Format,
    line_end: String,
    is_gzip: bool,
    /// The row that starts each file.
    header: Option<RecordBatch>,
}

enum Format {
    Json(JsonStyle, Tz),
    Csv(CsvWriteOptions),
    Text,
}

pub(super) fn json(config: &SinkConfig, _: SchemaRef) -> Result<Arc<dyn Encoding>> {
    check_names(&config.options, &[OPTIONS, &["lineSep"], &JsonStyle::names()], &[&["encoding", "pretty"]])?;
    let style = JsonStyle::new(&config.options)?;
    let zone = style.zone.unwrap_or(config.time_zone);
    Lines::checked(config, Format::Json(style, zone), None)
}

pub(super) fn csv(config: &SinkConfig, schema: SchemaRef) -> Result<Arc<dyn Encoding>> {
    let options = &config.options;
    check_names(options, &[OPTIONS, &["lineSep", "header"], &CsvWriteOptions::names()], &[&["encoding"]])?;
    if let Some(field) = schema.fields().iter().find(|field| field.data_type().is_nested()) {
        let (name, data_type) = (types::quoted(field.name()), types::ddl(field.data_type()));
        let problem =
            format_args!("{name} is a {data_type}, which CSV cannot hold. Write `to_json({name})`.");
        return Err(config.refuse_columns(problem));
    }
    let names = schema.fields().iter().map(|field| field.name());
    let header = names.map(|name| (name, Arc::new(StringArray::from(vec![name.as_str()])) as ArrayRef));
    let header =
        (options.boolean("header")? == Some(true)).then(|| RecordBatch::try_from_iter(header)).transpose()?;
    Lines::checked(config, Format::Csv(CsvWriteOptions::new(options, config.time_zone)?), header)
}

pub(super) fn text(config: &SinkConfig, schema: SchemaRef) -> Result<Arc<dyn Encoding>> {
    check_names(&config.options, &[OPTIONS, &["lineSep"]], &[&["encoding"]])?;
    if !matches!(&schema.fields()[..], [only] if *only.data_type() == DataType::Utf8) {
        let columns = types::columns_ddl(schema.fields());
        let problem = format_args!(
            "a text file holds one STRING column, and the rows have {columns}. Join them with `concat_ws`."
        );
        return Err(config.refuse_columns(problem));
    }
    Lines::checked(config, Format::Text, None)
}

impl Lines {
    fn checked(
        config: &SinkConfig,
        format: Format,
        header: Option<RecordBatch>,
    ) -> Result<Arc<dyn Encoding>> {
        let options = &config.options;
        let line_end = line_separator(options)?.as_deref().unwrap_or("\n").to_owned();
        let is_gzip =
            options.choice("compression", &[("none", false), ("uncompressed", false), ("gzip", true)])?;
        Ok(Arc::new(Self { format, line_end, is_gzip: is_gzip == Some(true), header }))
    }

    fn render(&self, rows: &RecordBatch) -> Result<String> {
        let each = |write_row: &dyn Fn(usize, &mut String)| {
            let mut text = String::new();
            for row in 0..rows.num_rows() {
                write_row(row, &mut text);
                text.push_str(&self.line_end);
            }
            text
        };
        Ok(match &self.format {
            Format::Json(style, zone) => {
                let writer = JsonWriter::new(rows, *zone)?;
                each(&|row, text| writer.write_row_as(style, row, text))
            }
            Format::Csv(options) => {
                let writer = CsvWriter::new(rows, options)?;
                each(&|row, text| writer.write_row(row, text))
            }
            Format::Text => {
                let lines = rows.column(0).as_string::<i32>().iter();
                lines.flat_map(|line| [line.unwrap_or_default(), &self.line_end]).collect()
            }
        })
    }
}

impl Encoding for Lines {
    fn extension(&self) -> String {
        let format = match self.format {
            Format::Json(..) => "json",
            Format::Csv(_) => "csv",
            Format::Text => "txt",
        };
        format!(".{format}{}", if self.is_gzip { ".gz" } else { "" })
    }

    fn open(self: Arc<Self>) -> Result<Box<dyn OpenFile>> {
        let bytes = match self.is_gzip {
            true => Bytes::Gzip(Box::new(GzEncoder::new(Vec::new(), Default::default()))),
            false => Bytes::Plain(Vec::new()),
        };
        let mut file = LinesFile { lines: self.clone(), bytes };
        self.header.as_ref().map_or(Ok(()), |header| file.write(header))?;
        Ok(Box::new(file))
    }
}

struct LinesFile {
    lines: Arc<Lines>,
    bytes: Bytes,
}

enum Bytes {
    Plain(Vec<u8>),
    Gzip(Box<GzEncoder<Vec<u8>>>),
}

impl OpenFile for LinesFile {
    fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        let out: &mut dyn Write = match &mut self.bytes {
            Bytes::Plain(bytes) => bytes,
            Bytes::Gzip(encoder) => encoder,
        };
        out.write_all(self.lines.render(rows)?.as_bytes()).map_err(Error::internal)
    }

    fn memory_bytes(&self) -> usize {
        match &self.bytes {
            Bytes::Plain(bytes) => bytes.len(),
            Bytes::Gzip(encoder) => encoder.get_ref().len() + GZIP_BYTES,
        }
    }

    fn finish(self: Box<Self>) -> Result<Vec<u8>> {
        match self.bytes {
            Bytes::Plain(bytes) => Ok(bytes),
            Bytes::Gzip(encoder) => encoder.finish().map_err(Error::internal),
        }
    }
}
