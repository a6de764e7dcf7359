//! Parts of strings and binaries.

use arrow::datatypes::DataType::Utf8;
use rillway_core::{Error, Result};

use super::search::parts;
use super::unit::Unit;
use crate::expr::Expr;
use crate::expr::rowwise::{Bytes, Int, Text};
use crate::functions::{Builtin, Call, builtin};

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("btrim", 1..=2, trim),
    builtin("left", 2..=2, |call| {
        let unit = Unit::of(&call.args[..1]);
        unit.map::<(Bytes, Int)>(call, move |(value, length), out| {
            out.extend_from_slice(unit.substring(value, 1, length.into()));
            Ok(())
        })
    }),
    builtin("ltrim", 1..=2, |call| trim(characters_last(call, "LEADING"))),
    builtin("right", 2..=2, |call| {
        Unit::Char.map::<(Bytes, Int)>(call, |(value, length), out| {
            out.extend_from_slice(Unit::Char.substring(value, -i64::from(length), length.into()));
            Ok(())
        })
    }),
    builtin("rtrim", 1..=2, |call| trim(characters_last(call, "TRAILING"))),
    builtin("split_part", 3..=3, split_part),
    builtin("substr substring", 2..=3, |call| {
        let unit = Unit::of(&call.args[..1]);
        unit.map::<(Bytes, Int, Int)>(call.or_default(2, i32::MAX), move |(value, position, length), out| {
            out.extend_from_slice(unit.substring(value, position.into(), length.into()));
            Ok(())
        })
    }),
    builtin("substring_index", 3..=3, |call| {
        Unit::Char.map::<(Bytes, Bytes, Int)>(call, |(text, delimiter, count), out| {
            out.extend_from_slice(substring_index(text, delimiter, count));
            Ok(())
        })
    }),
    builtin("trim", 1..=2, |call| trim(characters_last(call, "BOTH"))),
];

/// All but `btrim` take the characters first.
fn characters_last(mut call: Call, side: &str) -> Call {
    call.args.reverse();
    let [text, characters] = &call.args[..] else { return call };
    let name = format!("TRIM({side} {} FROM {})", characters.name, text.name);
    call.named(name)
}

fn trim(call: Call) -> Result<Expr> {
    let (start, end) = (call.name != "rtrim", call.name != "ltrim");
    let call = call.coerce_all(&[Utf8])?.or_unnamed_default(1, " ");
    call.map_to_text::<(Text, Text)>(move |(text, characters), out| {
        let is_trimmed = |c| characters.chars().any(|trimmed| trimmed == c);
        let text = if start { text.trim_start_matches(is_trimmed) } else { text };
        out.push_str(if end { text.trim_end_matches(is_trimmed) } else { text });
        Ok(true)
    })
}

/// Delimiters may overlap here.
fn substring_index<'a>(text: &'a [u8], delimiter: &[u8], count: i32) -> &'a [u8] {
    if delimiter.is_empty() || count == 0 {
        return &[];
    }
    let mut starts = text.windows(delimiter.len()).enumerate().filter(|(_, window)| *window == delimiter);
    let skipped = count.unsigned_abs() as usize - 1;
    match count > 0 {
        true => starts.nth(skipped).map_or(text, |(at, _)| &text[..at]),
        false => starts.nth_back(skipped).map_or(text, |(at, _)| &text[at + delimiter.len()..]),
    }
}

fn split_part(call: Call) -> Result<Expr> {
    call.map_to_text::<(Text, Text, Int)>(|(text, delimiter, number), out| {
        let skipped = (number.unsigned_abs() as usize).checked_sub(1).ok_or_else(|| {
            Error::bad_data("[INVALID_INDEX_OF_ZERO] `split_part` counts parts from 1, or back from -1.")
        })?;
        let mut parts = parts(text, delimiter);
        out.extend(match number {
            1.. => parts.nth(skipped),
            _ => parts.clone().count().checked_sub(skipped + 1).and_then(|index| parts.nth(index)),
        });
        Ok(true)
    })
}
