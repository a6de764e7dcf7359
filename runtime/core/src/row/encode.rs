use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, downcast_primitive_array};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::datatypes::{DataType, Float32Type, Float64Type};

use super::{NULL, PRESENT};
use crate::{Error, Result, short_copy, varint};

/// Encodes rows so that equal keys have equal bytes: `-0.0` becomes `0.0`, and all NaNs become one.
pub fn encode_keys(columns: &[ArrayRef], rows: usize) -> Result<BinaryArray> {
    encode(columns, rows, true)
}

/// Encodes rows so that they decode to exactly the same values.
pub fn encode_values(columns: &[ArrayRef], rows: usize) -> Result<BinaryArray> {
    encode(columns, rows, false)
}

fn encode(columns: &[ArrayRef], rows: usize, is_key: bool) -> Result<BinaryArray> {
    let columns = columns.iter().map(|array| Column::new(array, is_key)).collect::<Result<Vec<_>>>()?;
    // Each row's length, then where its next value goes, and so in the end where it ends.
    let mut places = vec![0; rows + 1];
    let mut total = 0;
    if let Some(width) = columns.iter().map(Column::width).sum::<Option<usize>>() {
        places[1..].iter_mut().zip(0..).for_each(|(place, row)| *place = row * width);
        total = rows * width;
    } else {
        columns.iter().for_each(|column| column.measure(&mut places[1..]));
        places[1..].iter_mut().for_each(|place| total += std::mem::replace(place, total));
    }
    if i32::try_from(total).is_err() {
        return Err(Error::bad_data(format!(
            "{rows} rows of keys or state take more than 2 GiB. Use smaller values."
        )));
    }
    let mut bytes = vec![0; total];
    columns.iter().for_each(|column| column.write_all(&mut places[1..], &mut bytes));
    let ends: Vec<i32> = places.iter().map(|end| *end as i32).collect();
    Ok(BinaryArray::try_new(OffsetBuffer::new(ends.into()), bytes.into(), None)?)
}

/// An array with its type resolved, so that the loop over rows does no downcasting.
struct Column<'a> {
    nulls: Option<NullBuffer>,
    values: Values<'a>,
}

enum Values<'a> {
    Boolean(&'a BooleanBuffer),
    Bits8(ScalarBuffer<i8>),
    Bits16(ScalarBuffer<i16>),
    Bits32(ScalarBuffer<i32>),
    Bits64(ScalarBuffer<i64>),
    Bits128(ScalarBuffer<i128>),
    Bytes(&'a [i32], &'a [u8]),
    Members(Vec<Column<'a>>),
    Elements(&'a [i32], Box<Column<'a>>),
}

impl<'a> Column<'a> {
    fn new(array: &'a dyn Array, is_key: bool) -> Result<Self> {
        let elements =
            |offsets, values| Ok::<_, Error>(Values::Elements(offsets, Box::new(Self::new(values, is_key)?)));
        let values = match array.data_type() {
            DataType::Null => Values::Members(Vec::new()),
            DataType::Boolean => Values::Boolean(array.as_boolean().values()),
            DataType::Float32 if is_key => {
                let canonical =
                    |value: &f32| (if value.is_nan() { 0x7fc0_0000 } else { (value + 0.0).to_bits() }) as i32;
                Values::Bits32(array.as_primitive::<Float32Type>().values().iter().map(canonical).collect())
            }
            DataType::Float64 if is_key => {
                let canonical = |value: &f64| {
                    (if value.is_nan() { 0x7ff8 << 48 } else { (value + 0.0).to_bits() }) as i64
                };
                Values::Bits64(array.as_primitive::<Float64Type>().values().iter().map(canonical).collect())
            }
            DataType::Utf8 => {
                Values::Bytes(array.as_string().value_offsets(), array.as_string::<i32>().value_data())
            }
            DataType::Binary => {
                Values::Bytes(array.as_binary().value_offsets(), array.as_binary::<i32>().value_data())
            }
            DataType::Struct(_) => Values::Members(
                array
                    .as_struct()
                    .columns()
                    .iter()
                    .map(|member| Self::new(member, is_key))
                    .collect::<Result<_>>()?,
            ),
            DataType::List(_) => elements(array.as_list().value_offsets(), array.as_list::<i32>().values())?,
            DataType::Map(..) => elements(array.as_map().value_offsets(), array.as_map().entries())?,
            _ => fixed_width(array)?,
        };
        Ok(Self { nulls: array.logical_nulls().filter(|nulls| nulls.null_count() > 0), values })
    }

    /// The length of each value, if all have the same.
    fn width(&self) -> Option<usize> {
        let width = match self.values {
            _ if self.nulls.is_some() => return None,
            Values::Boolean(_) | Values::Bits8(_) => 1,
            Values::Bits16(_) => 2,
            Values::Bits32(_) => 4,
            Values::Bits64(_) => 8,
            Values::Bits128(_) => 16,
            Values::Bytes(..) | Values::Members(_) | Values::Elements(..) => return None,
        };
        Some(1 + width)
    }

    /// Adds each value's length to its row's.
    fn measure(&self, lengths: &mut [usize]) {
        match (&self.values, self.width()) {
            (_, Some(width)) => lengths.iter_mut().for_each(|length| *length += width),
            (Values::Bytes(offsets, _), _) if self.nulls.is_none() => {
                for (length, ends) in lengths.iter_mut().zip(offsets.windows(2)) {
                    *length += 1 + with_count((ends[1] - ends[0]) as usize);
                }
            }
            _ => lengths.iter_mut().enumerate().for_each(|(row, length)| *length += self.length(row)),
        }
    }

    fn length(&self, row: usize) -> usize {
        1 + match &self.values {
            _ if self.is_null(row) => 0,
            Values::Boolean(_) | Values::Bits8(_) => 1,
            Values::Bits16(_) => 2,
            Values::Bits32(_) => 4,
            Values::Bits64(_) => 8,
            Values::Bits128(_) => 16,
            Values::Bytes(offsets, _) => with_count(range(offsets, row).len()),
            Values::Members(members) => members.iter().map(|member| member.length(row)).sum(),
            Values::Elements(offsets, elements) => {
                let range = range(offsets, row);
                varint::length(range.len()) + range.map(|element| elements.length(element)).sum::<usize>()
            }
        }
    }

    /// Writes each row's value at its place, and moves that on. The commonest types have loops of their own.
    fn write_all(&self, places: &mut [usize], out: &mut [u8]) {
        match (&self.values, &self.nulls) {
            (Values::Bits64(values), None) => {
                for (place, value) in places.iter_mut().zip(values) {
                    let out = &mut out[*place..*place + 9];
                    out[0] = PRESENT;
                    out[1..].copy_from_slice(&(value ^ i64::MIN).to_be_bytes());
                    *place += 9;
                }
            }
            (Values::Bytes(offsets, bytes), None) => {
                for (place, ends) in places.iter_mut().zip(offsets.windows(2)) {
                    out[*place] = PRESENT;
                    *place = write_bytes(&bytes[range(ends, 0)], *place + 1, out);
                }
            }
            _ => places.iter_mut().enumerate().for_each(|(row, place)| *place = self.write(row, *place, out)),
        }
    }

    /// Returns where the value ends.
    fn write(&self, row: usize, at: usize, out: &mut [u8]) -> usize {
        out[at] = if self.is_null(row) { NULL } else { PRESENT };
        let at = at + 1;
        match &self.values {
            _ if self.is_null(row) => at,
            Values::Boolean(values) => put(&[u8::from(values.value(row))], at, out),
            Values::Bits8(values) => put(&(values[row] ^ i8::MIN).to_be_bytes(), at, out),
            Values::Bits16(values) => put(&(values[row] ^ i16::MIN).to_be_bytes(), at, out),
            Values::Bits32(values) => put(&(values[row] ^ i32::MIN).to_be_bytes(), at, out),
            Values::Bits64(values) => put(&(values[row] ^ i64::MIN).to_be_bytes(), at, out),
            Values::Bits128(values) => put(&(values[row] ^ i128::MIN).to_be_bytes(), at, out),
            Values::Bytes(offsets, bytes) => write_bytes(&bytes[range(offsets, row)], at, out),
            Values::Members(members) => members.iter().fold(at, |at, member| member.write(row, at, out)),
            Values::Elements(offsets, elements) => {
                let range = range(offsets, row);
                let at = varint::write_at(out, at, range.len());
                range.fold(at, |at, element| elements.write(element, at, out))
            }
        }
    }

    #[inline]
    fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }
}

#[inline(always)]
fn range(offsets: &[i32], row: usize) -> Range<usize> {
    offsets[row] as usize..offsets[row + 1] as usize
}

#[inline(always)]
fn with_count(length: usize) -> usize {
    varint::length(length) + length
}

#[inline(always)]
fn write_bytes(value: &[u8], at: usize, out: &mut [u8]) -> usize {
    put(value, varint::write_at(out, at, value.len()), out)
}

#[inline(always)]
fn put(bytes: &[u8], at: usize, out: &mut [u8]) -> usize {
    short_copy::copy(&mut out[at..at + bytes.len()], bytes);
    at + bytes.len()
}

fn fixed_width(array: &dyn Array) -> Result<Values<'_>> {
    let unsupported = || Error::internal(format!("{} has no row encoding", array.data_type()));
    let buffer = downcast_primitive_array!(
        array => array.values().inner().clone(),
        _ => return Err(unsupported())
    );
    Ok(match array.data_type().primitive_width() {
        Some(1) => Values::Bits8(buffer.into()),
        Some(2) => Values::Bits16(buffer.into()),
        Some(4) => Values::Bits32(buffer.into()),
        Some(8) => Values::Bits64(buffer.into()),
        Some(16) => Values::Bits128(buffer.into()),
        _ => return Err(unsupported()),
    })
}
