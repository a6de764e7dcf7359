//! Reads records into rows, and applies `mode` to those that are malformed.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use rillway_core::{Error, Result, types};

use super::fields::{Fields, Oddity};
use super::header::Head;
use super::{CsvOptions, value};
use crate::formats::corrupt::CorruptColumn;
use crate::formats::json::column::Column;
use crate::formats::{Decoder, Fate, Flaw, Mode, batch_of, doubt, lenient_utf8};

const ONLY_SEPARATORS: &str =
    "a record has only separators, and gives a row of nulls. Leave such rows out with WHERE.";

pub struct CsvDecoder {
    schema: SchemaRef,
    options: CsvOptions,
    /// Each with the index of its field.
    columns: Vec<(usize, Column)>,
    /// How many fields a record should have.
    width: usize,
    /// Spark counts a record's fields only if it reads them all.
    counts_fields: bool,
    corrupt: Option<CorruptColumn>,
    head: Head,
    fields: Fields,
    advice: Option<String>,
    rows: usize,
}

impl CsvDecoder {
    /// Batches hold only `columns`, which index `schema`. As in Spark, the other fields may hold any text.
    pub fn new(schema: &Schema, columns: &[usize], options: &CsvOptions) -> Result<Self> {
        let output = Arc::new(schema.project(columns)?);
        let corrupt = CorruptColumn::find(&output, &options.corrupt_column)?;
        // Alone, that column would miss every value of a wrong type.
        let checks_all = corrupt.is_some() && columns.len() == 1;
        let (mut names, mut read) = (Vec::new(), Vec::new());
        for (index, field) in schema.fields().iter().enumerate() {
            if *field.name() == options.corrupt_column {
                continue;
            }
            let (name, data_type) = (types::quoted(field.name()), field.data_type());
            let unreadable =
                || Error::invalid(format_args!("CSV cannot be read into {name} {}.", types::ddl(data_type)));
            let column = Column::new(data_type, name.clone(), options.zone, &options.times);
            let column = column.ok().filter(|_| !data_type.is_nested()).ok_or_else(unreadable)?;
            if checks_all || columns.contains(&index) {
                read.push((names.len(), column));
            }
            names.push(field.name().clone());
        }
        Ok(Self {
            schema: output,
            options: options.clone(),
            width: names.len(),
            counts_fields: read.len() == names.len() || options.multi_line,
            columns: read,
            corrupt,
            head: Head::new(names),
            fields: Fields::default(),
            advice: None,
            rows: 0,
        })
    }

    #[cold]
    fn judge(&mut self, record: &[u8], misfit: Option<String>) -> Option<Flaw> {
        let count = self.fields.count();
        let quoting = self.fields.oddity.map(|oddity| match oddity {
            Oddity::StrayQuote => {
                "a quoted field holds a quote with no escape (if the file doubles its quotes, set the option \
                 `escape: '\"'`)"
            }
            Oddity::Unclosed if self.options.multi_line => "a quote is never closed",
            Oddity::Unclosed => {
                "a quote is never closed (for fields that span lines, set the option `multiLine`; if a field ends \
                 with `\\`, set `escape: '\"'`)"
            }
        });
        let miscount = (count != self.width)
            .then(|| format!("it has {count} fields, but the schema has {} columns", self.width));
        let malformed = misfit.is_some() || (miscount.is_some() && self.counts_fields);
        let causes: Vec<String> =
            [quoting.map(str::to_owned), miscount, misfit].into_iter().flatten().collect();
        let fate = if malformed { self.apply_mode(record) } else { Fate::Tolerated };
        Some(Flaw { offset: 0, cause: causes.join("; "), fate })
    }

    fn apply_mode(&mut self, record: &[u8]) -> Fate {
        if self.options.mode == Mode::Permissive {
            if let Some(corrupt) = &mut self.corrupt {
                corrupt.push(record, self.rows - 1..self.rows);
            }
            return Fate::Nulled;
        }
        self.rows -= 1;
        self.columns.iter_mut().for_each(|(_, column)| column.truncate(self.rows));
        if self.options.mode == Mode::FailFast { Fate::Refused } else { Fate::Dropped }
    }
}

impl Decoder for CsvDecoder {
    fn decode_record(&mut self, record: &[u8]) -> Option<Flaw> {
        let (mut text, not_utf8) = lenient_utf8(record);
        if self.options.multi_line && text.contains('\r') {
            text = text.replace("\r\n", "\n").into();
        }
        self.options.syntax.split(text.as_bytes(), false, self.width, &mut self.fields);
        let mut misfit = None;
        for (index, column) in &mut self.columns {
            let Some(value) = self.options.value(&self.fields, &text, *index) else {
                column.push_null();
                continue;
            };
            if self.options.push(column, value).is_none() {
                column.push_null();
                misfit.get_or_insert_with(|| {
                    let (wanted, hint) =
                        (types::ddl(&column.data_type), value::hint(value, &column.data_type));
                    format!("the field {} cannot be read as {wanted}{hint}", column.path)
                });
            } else if self.advice.is_none() {
                self.advice = doubt::about(value, column);
            }
        }
        self.rows += 1;
        if self.width > 1
            && text.len() == (self.width - 1) * self.options.syntax.separator.len()
            && self.fields.count() == self.width
        {
            self.advice.get_or_insert_with(|| ONLY_SEPARATORS.to_owned());
        }
        if misfit.is_none() && self.fields.count() == self.width && self.fields.oddity.is_none() {
            return not_utf8;
        }
        self.judge(record, misfit)
    }

    fn begin_file(&mut self, name: &str, at_start: bool) {
        self.head.begin(name, at_start);
    }

    fn decode_from_file(&mut self, record: &[u8]) -> Result<Option<Flaw>> {
        Ok(if self.head.admits(record, &self.options)? { self.decode_record(record) } else { None })
    }

    fn take_advice(&mut self) -> Option<String> {
        self.head.advice.take().or_else(|| self.advice.take())
    }

    fn push_null_row(&mut self) {
        self.columns.iter_mut().for_each(|(_, column)| column.push_null());
        self.rows += 1;
    }

    fn rows(&self) -> usize {
        self.rows
    }

    fn finish(&mut self) -> Result<RecordBatch> {
        let rows = std::mem::take(&mut self.rows);
        let mut columns =
            self.columns.iter_mut().map(|(_, column)| column.finish()).collect::<Result<_>>()?;
        if let Some(corrupt) = &mut self.corrupt {
            corrupt.finish(rows, &mut columns);
            columns.truncate(self.schema.fields().len());
        }
        batch_of(&self.schema, columns, rows)
    }
}
