//! The encoding of keys and state values. It reaches checkpoints, so it is ours and never changes.
//!
//! A row is its columns' values, one after another. A value is the byte `2` if it is null, or else the byte `1`
//! and then:
//!
//! | type | bytes |
//! | --- | --- |
//! | boolean | `0` or `1` |
//! | integer, decimal, date, timestamp, interval | big-endian at the type's width, with the sign bit flipped |
//! | float, double | the IEEE bits, treated as such an integer |
//! | string, binary | the length as a [varint](crate::varint), then the bytes |
//! | struct | each member's value |
//! | array, map | the count as a varint, then each element's value; a map's element is a struct of key and value |
//!
//! So rows that start with a time sort by it, nulls last, and no row is a prefix of another of its types.

mod decode;
mod encode;

use arrow::array::BinaryArray;
pub use decode::decode;
pub use encode::{encode_keys, encode_values};

/// The length of a time that is not null.
pub const TIME_BYTES: usize = 9;

const PRESENT: u8 = 1;
const NULL: u8 = 2;

/// The rows of an encoded column, which has no nulls.
#[inline]
pub fn each(rows: &BinaryArray) -> impl ExactSizeIterator<Item = &[u8]> {
    let bytes = rows.value_data();
    rows.value_offsets().windows(2).map(|ends| &bytes[ends[0] as usize..ends[1] as usize])
}

/// The same, if each has `WIDTH` bytes.
pub fn each_of_width<const WIDTH: usize>(rows: &BinaryArray) -> Option<&[[u8; WIDTH]]> {
    let (bytes, ends) = (rows.value_data(), rows.value_offsets());
    (common_width(ends)? == WIDTH)
        .then(|| bytes[ends[0] as usize..ends[ends.len() - 1] as usize].as_chunks().0)
}

/// Rows of numbers and times have one, unless some are null. It is never zero.
pub(crate) fn common_width(ends: &[i32]) -> Option<usize> {
    let width = ends.get(1)? - ends[0];
    // With no early exit, so that it is done by vectors.
    let others = ends.iter().zip(&ends[1..]).fold(0, |others, (start, end)| others | ((end - start) ^ width));
    (others == 0 && width > 0).then_some(width as usize)
}

/// The time at the start of a row whose first column is a timestamp, unless it is null.
#[inline]
pub fn leading_time(row: &[u8]) -> Option<i64> {
    match row.split_first()? {
        (&PRESENT, rest) => Some(i64::from_be_bytes(*rest.first_chunk()?) ^ i64::MIN),
        _ => None,
    }
}

/// The bytes with which every row of this leading time starts.
pub fn time_prefix(time: i64) -> [u8; TIME_BYTES] {
    let mut prefix = [PRESENT; TIME_BYTES];
    prefix[1..].copy_from_slice(&(time ^ i64::MIN).to_be_bytes());
    prefix
}
