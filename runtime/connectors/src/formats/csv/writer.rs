//! Writes rows as Spark's CSV writer does.

use arrow::array::RecordBatch;
use chrono_tz::Tz;
use rillway_core::options::Options;
use rillway_core::{Result, text};

use super::Syntax;
use crate::formats::TimeFormats;
use crate::formats::cells::{Cells, TextStyle, Values, write_list};
use crate::formats::times::zone_option;

#[derive(Clone, Debug)]
pub struct CsvWriteOptions {
    zone: Tz,
    times: TimeFormats,
    syntax: Syntax,
    null_value: String,
    empty_value: String,
    quote_all: bool,
    escape_quotes: bool,
}

impl CsvWriteOptions {
    pub fn names() -> Vec<&'static str> {
        [TimeFormats::NAMES, Syntax::NAMES, &["nullValue", "emptyValue", "quoteAll", "escapeQuotes"]].concat()
    }

    /// `zone` applies unless the options name one.
    pub fn new(options: &Options, zone: Tz) -> Result<Self> {
        Ok(Self {
            zone: zone_option(options)?.unwrap_or(zone),
            times: TimeFormats::for_writing(options)?,
            syntax: Syntax { trims_start: true, trims_end: true, ..Syntax::default() }.with(options)?,
            null_value: options.get("nullValue").unwrap_or_default().to_owned(),
            empty_value: options.get("emptyValue").unwrap_or("\"\"").to_owned(),
            quote_all: options.boolean("quoteAll")?.unwrap_or(false),
            escape_quotes: options.boolean("escapeQuotes")?.unwrap_or(true),
        })
    }
}

pub struct CsvWriter<'a> {
    options: &'a CsvWriteOptions,
    columns: Vec<Cells<'a>>,
}

impl<'a> CsvWriter<'a> {
    pub fn new(batch: &'a RecordBatch, options: &'a CsvWriteOptions) -> Result<Self> {
        let columns = batch.columns().iter().map(|column| Cells::new(column, options.zone));
        Ok(Self { options, columns: columns.collect::<Result<_>>()? })
    }

    /// Appends one row, with no line break after it.
    pub fn write_row(&self, row: usize, out: &mut String) {
        let (options, mut value) = (self.options, String::new());
        for (index, cells) in self.columns.iter().enumerate() {
            if index > 0 {
                out.push_str(&options.syntax.separator);
            }
            if cells.is_null(row) {
                self.write_field(&options.null_value, index == 0, out);
                continue;
            }
            value.clear();
            self.write_value(cells, row, &mut value);
            let blank = |character| character <= ' ';
            let value = if options.syntax.trims_start { value.trim_start_matches(blank) } else { &value };
            match if options.syntax.trims_end { value.trim_end_matches(blank) } else { value } {
                "" if options.empty_value == "\"\"" => out.push_str(&options.empty_value),
                "" => self.write_field(&options.empty_value, index == 0, out),
                value => self.write_field(value, index == 0, out),
            }
        }
    }

    fn write_value(&self, cells: &Cells, row: usize, out: &mut String) {
        let times = &self.options.times;
        match (&cells.values, &times.date, &times.timestamp, &times.timestamp_ntz) {
            (Values::Date(days), Some(pattern), ..) => {
                pattern.format(i64::from(days[row]).saturating_mul(text::MICROS_PER_DAY), Tz::UTC, out)
            }
            (Values::Timestamp(micros, zone), _, Some(pattern), _) => pattern.format(micros[row], *zone, out),
            (Values::Timestamp(micros, zone), ..) => text::write_iso_timestamp(out, micros[row], *zone),
            (Values::TimestampNtz(micros), .., Some(pattern)) => pattern.format(micros[row], Tz::UTC, out),
            (Values::TimestampNtz(micros), ..) => text::write_iso_timestamp_ntz(out, micros[row]),
            (Values::Array(offsets, elements), ..) => {
                write_list(out, ['[', ']'], "", offsets.of(row), |out, index| {
                    let first = index == offsets.of(row).start;
                    self.write_member(elements, index, if first { "" } else { "," }, out)
                })
            }
            (Values::Map(offsets, keys, values), ..) => {
                write_list(out, ['{', '}'], ", ", offsets.of(row), |out, index| {
                    self.write_value(keys, index, out);
                    self.write_member(values, index, " ->", out)
                })
            }
            (Values::Struct(_, members), ..) => {
                write_list(out, ['{', '}'], "", members.iter().enumerate(), |out, (index, member)| {
                    self.write_member(member, row, if index == 0 { "" } else { "," }, out)
                })
            }
            _ => cells.write_text(row, TextStyle::Show, out),
        }
    }

    /// A null that is written as nothing has no space before it either.
    fn write_member(&self, cells: &Cells, row: usize, before: &str, out: &mut String) {
        out.push_str(before);
        if !before.is_empty() && (!cells.is_null(row) || !self.options.null_value.is_empty()) {
            out.push(' ');
        }
        if cells.is_null(row) {
            out.push_str(&self.options.null_value)
        } else {
            self.write_value(cells, row, out)
        }
    }

    fn write_field(&self, value: &str, first: bool, out: &mut String) {
        let CsvWriteOptions { syntax, quote_all, escape_quotes, .. } = self.options;
        let Some(quote) = syntax.quote.map(char::from) else { return out.push_str(value) };
        let needs_quotes = *quote_all
            || value.contains(&syntax.separator)
            || value.contains(['\n', '\r'])
            || (first && value.starts_with('#'))
            || (*escape_quotes && value.contains(quote))
            || value.starts_with(quote);
        if !needs_quotes {
            return out.push_str(value);
        }
        let escape = syntax.escape.map(char::from);
        out.push(quote);
        for character in value.chars() {
            if character == quote || Some(character) == escape {
                out.extend(escape);
            }
            out.push(character);
        }
        out.push(quote);
    }
}
