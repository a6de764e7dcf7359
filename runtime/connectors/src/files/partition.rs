//! Columns that come from the names of folders, such as `day=2025-01-01`.

use arrow::datatypes::{DataType, FieldRef};
use chrono_tz::Tz;
use rillway_core::{text, types};

use crate::formats::conform::same_name;
use crate::formats::{integer_type, wider};

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// The names and values in one file's folders, from the top down.
pub type Partition = Vec<(String, Option<String>)>;

pub fn parse<'a>(folders: impl Iterator<Item = &'a str>) -> Partition {
    let pairs = folders.filter_map(|folder| folder.split_once('=')).filter(|(name, _)| !name.is_empty());
    pairs
        .map(|(name, value)| (unescape(name), (value != NULL && !value.is_empty()).then(|| unescape(value))))
        .collect()
}

/// The name of the folder that holds the rows with this value. A null is empty.
pub fn folder_name(column: &str, value: &str) -> String {
    format!("{}={}", escape(column), if value.is_empty() { NULL.to_owned() } else { escape(value) })
}

fn escape(plain: &str) -> String {
    let escaped =
        |character: char| match character.is_ascii_control() || "\"#%'*/:=?\\{[]^".contains(character) {
            true => format!("%{:02X}", u32::from(character)),
            false => character.to_string(),
        };
    plain.chars().map(escaped).collect()
}

/// Hive writes a character that a name cannot hold as `%` and two hex digits.
fn unescape(written: &str) -> String {
    let mut pieces = written.split('%');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let digits = piece.get(..2).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
        match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(code) => plain.extend([char::from(code)].into_iter().chain(piece[2..].chars())),
            None => plain.extend(["%", piece]),
        }
    }
    plain
}

pub fn infer(partitions: impl Iterator<Item = Partition>, zone: Tz) -> Vec<FieldRef> {
    let mut columns: Vec<(String, DataType)> = Vec::new();
    for (name, value) in partitions.flatten() {
        let found = value.map_or(DataType::Null, |value| type_of(&value, zone));
        match columns.iter_mut().find(|(known, _)| same_name(known, &name)) {
            Some((_, so_far)) => *so_far = wider_exactly(so_far, &found),
            None => columns.push((name, found)),
        }
    }
    let field =
        |(name, found)| types::field(name, if found == DataType::Null { DataType::Utf8 } else { found });
    columns.into_iter().map(field).collect()
}

/// A `DOUBLE` would round large whole numbers.
fn wider_exactly(one: &DataType, other: &DataType) -> DataType {
    let is_large = |found: &DataType| matches!(found, DataType::Int64 | DataType::Decimal128(..));
    match wider(one, other) {
        DataType::Float64 if is_large(one) || is_large(other) => DataType::Utf8,
        both => both,
    }
}

fn type_of(value: &str, zone: Tz) -> DataType {
    let has_shape = |shape: &str| {
        let fits =
            |(byte, wanted): (u8, u8)| if wanted == b'0' { byte.is_ascii_digit() } else { byte == wanted };
        value.len() == shape.len() && value.bytes().zip(shape.bytes()).all(fits)
    };
    let is_time = has_shape("0000-00-00 00:00:00") || has_shape("0000-00-00 00:00:00.0");
    if let Some(integer) = integer_type(value) {
        integer
    } else if text::parse_floating::<f64>(value).is_some() {
        DataType::Float64
    } else if has_shape("0000-00-00") && text::parse_date(value).is_some() {
        DataType::Date32
    } else if is_time && text::parse_timestamp(value, zone).is_some() {
        types::timestamp()
    } else {
        DataType::Utf8
    }
}
