//! Writes rows in `COPY`'s text format, which the server reads into whatever type each column has. No I/O.

use std::fmt::Write;

use arrow::array::RecordBatch;
use chrono_tz::Tz;
use rillway_core::{Error, Result, text, types};

use crate::formats::cells::{Cells, TextStyle, Values, write_list};
use crate::formats::json::JsonStyle;

/// `zone` is that of timestamps within JSON.
pub fn write_rows(rows: &RecordBatch, zone: Tz, out: &mut String) -> Result<()> {
    let columns = rows.columns().iter().map(|column| Cells::new(column, zone)).collect::<Result<Vec<_>>>()?;
    let mut value = String::new();
    for row in 0..rows.num_rows() {
        for (index, cells) in columns.iter().enumerate() {
            let is_whole = match &cells.values {
                _ if cells.is_null(row) => out.write_str("\\N").is_ok(),
                Values::Text(texts) => write_escaped(texts.value(row), out),
                Values::Binary(_) | Values::Array(..) | Values::Map(..) | Values::Struct(..) => {
                    value.clear();
                    write_value(cells, row, &mut value) && write_escaped(&value, out)
                }
                _ => write_value(cells, row, out),
            };
            if !is_whole {
                let name = types::quoted(rows.schema_ref().field(index).name());
                return Err(Error::bad_data(format_args!(
                    "a value of {name} holds the character zero, which PostgreSQL cannot store. Take it out with `replace(..., chr(0), '')`."
                )));
            }
            out.push(if index + 1 == columns.len() { '\n' } else { '\t' });
        }
    }
    Ok(())
}

/// Returns false for a character that cannot be written.
fn write_escaped(mut text: &str, out: &mut String) -> bool {
    while let Some(at) = text.bytes().position(|byte| matches!(byte, b'\\' | b'\t' | b'\n' | b'\r' | 0)) {
        out.push_str(&text[..at]);
        out.push_str(match text.as_bytes()[at] {
            b'\\' => "\\\\",
            b'\t' => "\\t",
            b'\n' => "\\n",
            b'\r' => "\\r",
            _ => return false,
        });
        text = &text[at + 1..];
    }
    out.push_str(text);
    true
}

/// As the server's input functions read it. Returns false for JSON that holds the character zero.
fn write_value(cells: &Cells, row: usize, out: &mut String) -> bool {
    let start = out.len();
    match &cells.values {
        Values::Binary(bytes) => {
            out.push_str("\\x");
            out.extend(
                bytes
                    .value(row)
                    .iter()
                    .flat_map(|byte| [byte >> 4, byte & 15])
                    .filter_map(|digit| char::from_digit(digit.into(), 16)),
            );
        }
        Values::Date(days) => write_time(out, "", |out| text::write_date(out, days[row])),
        Values::Timestamp(micros, _) => {
            write_time(out, "+00", |out| text::write_timestamp_ntz(out, micros[row]))
        }
        Values::TimestampNtz(micros) => {
            write_time(out, "", |out| text::write_timestamp_ntz(out, micros[row]))
        }
        Values::Interval(micros) => {
            _ = write!(out, "{} seconds {} microseconds", micros[row] / 1_000_000, micros[row] % 1_000_000)
        }
        Values::Months(months) => _ = write!(out, "{} months", months[row]),
        Values::Array(offsets, elements)
            if !matches!(elements.values, Values::Array(..) | Values::Map(..) | Values::Struct(..)) =>
        {
            write_list(out, ['{', '}'], ",", offsets.of(row), |out, index| {
                if elements.is_null(index) {
                    return out.push_str("NULL");
                }
                let mut element = String::new();
                write_value(elements, index, &mut element);
                out.extend(["\"", &element.replace('\\', "\\\\").replace('"', "\\\""), "\""]);
            });
        }
        Values::Array(..) | Values::Map(..) | Values::Struct(..) => {
            JsonStyle::default().write_value(cells, row, out);
            return !out[start..].split("\\\\").any(|part| part.contains("\\u0000"));
        }
        _ => cells.write_text(row, TextStyle::Cast, out),
    }
    true
}

/// PostgreSQL has no year 0 and no sign on a year.
fn write_time(out: &mut String, offset: &str, write: impl FnOnce(&mut String)) {
    let start = out.len();
    write(out);
    out.push_str(offset);
    if out[start..].starts_with('+') {
        out.remove(start);
    } else if out[start..].starts_with('-') || out[start..].starts_with("0000") {
        let written = out.split_off(start);
        let (year, rest) = written.trim_start_matches('-').split_once('-').unwrap_or_default();
        let _ = write!(out, "{:04}-{rest} BC", year.parse::<u32>().unwrap_or(0) + 1);
    }
}
