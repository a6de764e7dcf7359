//! Measures, searches and compares strings.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array};
use arrow::compute::kernels::length;
use arrow::datatypes::DataType::{Boolean, Int32, Utf8};
use arrow::datatypes::Int32Type;
use memchr::memmem;
use rillway_core::{Error, Result};

use super::unit::{Unit, as_bytes};
use crate::expr::Expr;
use crate::expr::rowwise::{self, Bool, Bytes, Int, Text};
use crate::functions::{Builtin, Call, builtin};

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("ascii", 1..=1, |call| {
        call.map::<Text, Int>(|text| Ok(Some(text.chars().next().map_or(0, |c| c as i32))))
    }),
    builtin("bit_length", 1..=1, |call| measure(call, |value| Ok(length::bit_length(value)?))),
    builtin("char_length character_length len length", 1..=1, |call| match Unit::of(&call.args) {
        Unit::Byte => measure(call, |value| Ok(length::length(value)?)),
        Unit::Char => call.map::<Text, Int>(|text| Ok(Some(text.chars().count() as i32))),
    }),
    builtin("contains", 2..=2, |call| compare(call, |value, part| memmem::find(value, part).is_some())),
    builtin("endswith", 2..=2, |call| compare(call, <[u8]>::ends_with)),
    builtin("find_in_set", 2..=2, |call| {
        call.map::<(Text, Text), Int>(|(item, set)| {
            Ok(Some(set.split(',').position(|member| member == item).map_or(0, |index| index as i32 + 1)))
        })
    }),
    builtin("instr", 2..=4, instr),
    builtin("is_valid_utf8", 1..=1, |call| match Unit::of(&call.args) {
        Unit::Byte => call.map::<Bytes, Bool>(|bytes| Ok(Some(str::from_utf8(bytes).is_ok()))),
        Unit::Char => call.map::<Text, Bool>(|_| Ok(Some(true))),
    }),
    builtin("levenshtein", 2..=3, levenshtein),
    builtin("locate position", 2..=3, locate),
    builtin("luhn_check", 1..=1, |call| call.map::<Text, Bool>(|text| Ok(Some(passes_luhn(text))))),
    builtin("octet_length", 1..=1, |call| measure(call, |value| Ok(length::length(value)?))),
    builtin("startswith", 2..=2, |call| compare(call, <[u8]>::starts_with)),
];

fn measure(call: Call, length: fn(&dyn Array) -> Result<ArrayRef>) -> Result<Expr> {
    let unit = Unit::of(&call.args);
    call.coerce_all(&[unit.data_type()])?.kernel(Int32, move |args| length(&args[0]))
}

fn compare(call: Call, holds: impl Fn(&[u8], &[u8]) -> bool + Send + Sync + 'static) -> Result<Expr> {
    let unit = Unit::of(&call.args);
    call.coerce_all(&[unit.data_type()])?.kernel(Boolean, move |args| {
        let args = [as_bytes(&args[0]), as_bytes(&args[1])];
        rowwise::map::<(Bytes, Bytes), Bool>(&args, |(value, part)| Ok(Some(holds(value, part))))
    })
}

/// Zero if it is not there. Spark finds an empty part at 1, wherever it starts to look.
fn find(text: &str, part: &str, start: i32) -> i32 {
    if start < 1 || part.is_empty() {
        return i32::from(start >= 1);
    }
    let rest = Unit::Char.split(text.as_bytes(), start as usize - 1).1;
    memmem::find(rest, part.as_bytes()).map_or(0, |at| start + Unit::Char.count(&rest[..at]) as i32)
}

/// A negative start counts from the end, and searches backward. Occurrences may overlap.
fn instr(call: Call) -> Result<Expr> {
    if call.args.len() == 2 {
        return call.map::<(Text, Text), Int>(|(text, part)| Ok(Some(find(text, part, 1))));
    }
    call.or_default(3, 1).map::<(Text, Text, Int, Int), Int>(|(text, part, start, occurrence)| {
        if occurrence < 1 {
            return Err(Error::bad_data(format!(
                "`instr` counts occurrences from 1, so there is no {occurrence}."
            )));
        }
        let (skipped, earlier) = (start.unsigned_abs().saturating_sub(1) as usize, occurrence as usize - 1);
        let starts = text.char_indices().map(|(at, _)| at);
        let is_match = |at: &usize| text[*at..].starts_with(part);
        let found = match start {
            _ if part.is_empty() => Some(0),
            0 => None,
            1.. => starts.skip(skipped).filter(is_match).nth(earlier),
            _ => starts.rev().skip(skipped).filter(is_match).nth(earlier),
        };
        Ok(Some(found.map_or(0, |at| text[..at].chars().count() as i32 + 1)))
    })
}

fn locate(call: Call) -> Result<Expr> {
    call.or_default(2, 1).coerce_all(&[Utf8, Utf8, Int32])?.kernel(Int32, |args| {
        let rows = args[0].as_string::<i32>().iter().zip(args[1].as_string::<i32>());
        let found = rows.zip(args[2].as_primitive::<Int32Type>()).map(|((part, text), start)| match start {
            Some(start) => Some(find(text?, part?, start)),
            None => Some(0),
        });
        Ok(Arc::new(found.collect::<Int32Array>()))
    })
}

fn levenshtein(call: Call) -> Result<Expr> {
    const MOST_STEPS: usize = 1 << 30;
    call.or_unnamed_default(2, i32::MAX).map::<(Text, Text, Int), Int>(|(left, right, most)| {
        let (left_length, right_length) = (left.chars().count(), right.chars().count());
        if left_length.abs_diff(right_length) as i64 > i64::from(most) {
            return Ok(Some(-1));
        }
        if left_length.saturating_mul(right_length) > MOST_STEPS {
            return Err(Error::bad_data(format!(
                "`levenshtein` would take too long on {left_length} and {right_length} characters. \
                 Shorten them with `left`."
            )));
        }
        let distance = strsim::levenshtein(left, right) as i32;
        Ok(Some(if distance <= most { distance } else { -1 }))
    })
}

fn passes_luhn(text: &str) -> bool {
    let weighted = text.chars().rev().zip([1, 2].into_iter().cycle()).map(|(digit, weight)| {
        digit.to_digit(10).map(|digit| u64::from(digit * weight / 10 + digit * weight % 10))
    });
    !text.is_empty() && weighted.sum::<Option<u64>>().is_some_and(|sum| sum % 10 == 0)
}

/// The texts between the separators. It is quicker than `str::split` for one of a single byte, and an empty one cuts
/// nothing.
pub(super) fn parts<'a>(text: &'a str, separator: &'a str) -> impl Iterator<Item = &'a str> + Clone {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let found = match separator.as_bytes() {
            [] => None,
            [byte] => memchr::memchr(*byte, text.as_bytes()),
            bytes => memchr::memmem::find(text.as_bytes(), bytes),
        };
        rest = found.map(|at| &text[at + separator.len()..]);
        Some(&text[..found.unwrap_or(text.len())])
    })
}
