//! Writes rows as Spark's JSON writer does.

use std::fmt::Write;

use arrow::array::RecordBatch;
use arrow::datatypes::Fields;
use base64::Engine;
use chrono_tz::Tz;
use rillway_core::options::Options;
use rillway_core::text::pattern::Pattern;
use rillway_core::{Result, text};

use super::quick;
use crate::formats::TimeFormats;
use crate::formats::cells::{Cells, TextStyle, Values, write_integer, write_list};
use crate::formats::times::zone_option;

pub struct JsonWriter<'a> {
    fields: &'a Fields,
    columns: Vec<Cells<'a>>,
}

impl<'a> JsonWriter<'a> {
    /// Timestamps are shown in `zone`.
    pub fn new(batch: &'a RecordBatch, zone: Tz) -> Result<Self> {
        let columns = batch.columns().iter().map(|column| Cells::new(column, zone)).collect::<Result<_>>()?;
        Ok(Self { fields: batch.schema_ref().fields(), columns })
    }

    /// Appends one row as an object, leaving out its nulls.
    pub fn write_row(&self, row: usize, out: &mut String) {
        self.write_row_as(&JsonStyle::default(), row, out);
    }

    pub fn write_row_as(&self, style: &JsonStyle, row: usize, out: &mut String) {
        style.write_object(self.fields, &self.columns, row, out);
    }
}

/// What the options of `to_json` and of the sinks that write JSON change.
#[derive(Default)]
pub struct JsonStyle {
    pub zone: Option<Tz>,
    times: TimeFormats,
    keeps_nulls: bool,
}

impl JsonStyle {
    pub fn names() -> Vec<&'static str> {
        [TimeFormats::NAMES, &["ignoreNullFields"]].concat()
    }

    pub fn new(options: &Options) -> Result<Self> {
        Ok(Self {
            zone: zone_option(options)?,
            times: TimeFormats::for_writing(options)?,
            keeps_nulls: options.boolean("ignoreNullFields")? == Some(false),
        })
    }

    fn write_object(&self, fields: &Fields, members: &[Cells], row: usize, out: &mut String) {
        let present =
            fields.iter().zip(members).filter(|(_, member)| self.keeps_nulls || !member.is_null(row));
        write_list(out, ['{', '}'], ",", present, |out, (field, member)| {
            write_string(field.name(), out);
            out.push(':');
            self.write_value(member, row, out);
        });
    }

    /// Appends a value of any type.
    pub fn write_value(&self, cells: &Cells, row: usize, out: &mut String) {
        if cells.is_null(row) {
            return out.push_str("null");
        }
        match &cells.values {
            Values::Float(values) if !values[row].is_finite() => {
                quoted(out, |out| cells.write_text(row, TextStyle::Cast, out))
            }
            Values::Double(values) if !values[row].is_finite() => {
                quoted(out, |out| cells.write_text(row, TextStyle::Cast, out))
            }
            Values::Void
            | Values::Boolean(_)
            | Values::TinyInt(_)
            | Values::SmallInt(_)
            | Values::Int(_)
            | Values::BigInt(_)
            | Values::Float(_)
            | Values::Double(_) => cells.write_text(row, TextStyle::Cast, out),
            Values::Decimal(values, scale) => write_decimal(values[row], *scale, out),
            Values::Text(values) => write_string(values.value(row), out),
            Values::Binary(values) => {
                quoted(out, |out| {
                    base64::engine::general_purpose::STANDARD.encode_string(values.value(row), out)
                });
            }
            Values::Date(days) if let Some(pattern) = &self.times.date => {
                write_time(pattern, i64::from(days[row]).saturating_mul(text::MICROS_PER_DAY), Tz::UTC, out)
            }
            Values::Timestamp(micros, zone) if let Some(pattern) = &self.times.timestamp => {
                write_time(pattern, micros[row], *zone, out)
            }
            Values::TimestampNtz(micros) if let Some(pattern) = &self.times.timestamp_ntz => {
                write_time(pattern, micros[row], Tz::UTC, out)
            }
            Values::Date(_) | Values::Interval(_) | Values::Months(_) => {
                quoted(out, |out| cells.write_text(row, TextStyle::Cast, out))
            }
            Values::Timestamp(values, zone) => {
                quoted(out, |out| text::write_iso_timestamp(out, values[row], *zone))
            }
            Values::TimestampNtz(values) => {
                quoted(out, |out| text::write_iso_timestamp_ntz(out, values[row]))
            }
            Values::Array(offsets, elements) => {
                write_list(out, ['[', ']'], ",", offsets.of(row), |out, index| {
                    self.write_value(elements, index, out)
                });
            }
            Values::Map(offsets, keys, values) => {
                write_list(out, ['{', '}'], ",", offsets.of(row), |out, index| {
                    write_key(keys, index, out);
                    out.push(':');
                    self.write_value(values, index, out);
                })
            }
            Values::Struct(fields, members) => self.write_object(fields, members, row, out),
        }
    }
}

fn write_time(pattern: &Pattern, micros: i64, zone: Tz, out: &mut String) {
    let mut time = String::new();
    pattern.format(micros, zone, &mut time);
    write_string(&time, out);
}

/// Spark names an entry by its key's inner value, so a date is its number of days.
fn write_key(keys: &Cells, index: usize, out: &mut String) {
    match &keys.values {
        Values::Text(values) => write_string(values.value(index), out),
        Values::Date(counts) | Values::Months(counts) => quoted(out, |out| write_integer(out, counts[index])),
        Values::Timestamp(micros, _) | Values::TimestampNtz(micros) | Values::Interval(micros) => {
            quoted(out, |out| write_integer(out, micros[index]));
        }
        _ => {
            let mut key = String::new();
            keys.write_text(index, TextStyle::Cast, &mut key);
            write_string(&key, out);
        }
    }
}

/// As Java's `BigDecimal.toString`, which takes to an exponent below a millionth.
fn write_decimal(unscaled: i128, scale: i8, out: &mut String) {
    let places = unscaled.unsigned_abs().checked_ilog10().unwrap_or(0) as i8;
    let exponent = i32::from(places) - i32::from(scale);
    if scale >= 0 && exponent >= -6 {
        return text::write_decimal(out, unscaled, scale);
    }
    text::write_decimal(out, unscaled, places);
    let _ = write!(out, "E{exponent:+}");
}

pub(super) fn write_string(mut rest: &str, out: &mut String) {
    out.push('"');
    loop {
        let plain = quick::plain_run_end(rest.as_bytes(), 0, b'"');
        out.push_str(&rest[..plain]);
        match rest.as_bytes().get(plain) {
            None => return out.push('"'),
            Some(b'"') => out.push_str("\\\""),
            Some(b'\\') => out.push_str("\\\\"),
            Some(b'\n') => out.push_str("\\n"),
            Some(b'\r') => out.push_str("\\r"),
            Some(b'\t') => out.push_str("\\t"),
            Some(0x08) => out.push_str("\\b"),
            Some(0x0c) => out.push_str("\\f"),
            Some(control) => {
                let _ = write!(out, "\\u{control:04X}");
            }
        }
        rest = &rest[plain + 1..];
    }
}

fn quoted(out: &mut String, write: impl FnOnce(&mut String)) {
    out.push('"');
    write(out);
    out.push('"');
}
