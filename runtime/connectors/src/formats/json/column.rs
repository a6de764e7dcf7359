//! A column as it grows. Unlike Arrow's builders it can be cut back, which is how a bad record is undone.
//! CSV is read into it too.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, BooleanBufferBuilder, ListArray, MapArray, NullArray, PrimitiveArray, StructArray,
};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, DurationMicrosecondType, FieldRef, Fields,
    Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, TimeUnit, TimestampMicrosecondType,
};
use chrono_tz::Tz;
use rillway_core::text::pattern::Pattern;
use rillway_core::{Error, Result, types};

use super::buffers::{Ends, Strings, take};
use super::object::Object;
use super::quick::{self, Clock};
use crate::formats::TimeFormats;

pub struct Column {
    pub values: Values,
    /// The rows that are null, rising. A value that is there costs nothing here.
    null_rows: Vec<usize>,
    pub data_type: DataType,
    /// Its name in messages.
    pub path: String,
    /// How its dates or timestamps are spelt, if an option says so.
    pub pattern: Option<Arc<Pattern>>,
}

// A plain tag is quicker to switch on than one folded into a vector's capacity.
#[repr(u8)]
pub enum Values {
    Void(usize),
    Boolean(Vec<bool>),
    /// Of any width.
    Integer(Vec<i64>, RangeInclusive<i64>),
    Float(Vec<f32>),
    Double(Vec<f64>),
    Decimal(Vec<i128>, u8, i8),
    Text(Strings),
    Binary(Strings),
    Date(Vec<i32>),
    Timestamp(Vec<i64>, Clock),
    Interval(Vec<i64>),
    Array(Ends, Box<Column>, FieldRef),
    Map(Box<Entries>),
    Struct(Box<Object>, Fields),
}

pub struct Entries {
    pub ends: Ends,
    pub keys: Strings,
    pub values: Column,
    field: FieldRef,
    pair: Fields,
}

impl Column {
    pub fn new(data_type: &DataType, path: String, zone: Tz, times: &TimeFormats) -> Result<Self> {
        let integer =
            |bits: u32| Values::Integer(Vec::new(), i64::MIN >> (64 - bits)..=i64::MAX >> (64 - bits));
        let unreadable = |why: &str| {
            Error::invalid(format_args!("JSON cannot be read into {path} {}{why}.", types::ddl(data_type)))
        };
        let values = match data_type {
            DataType::Null => Values::Void(0),
            DataType::Boolean => Values::Boolean(Vec::new()),
            DataType::Int8 => integer(8),
            DataType::Int16 => integer(16),
            DataType::Int32 => integer(32),
            DataType::Int64 => integer(64),
            DataType::Float32 => Values::Float(Vec::new()),
            DataType::Float64 => Values::Double(Vec::new()),
            DataType::Decimal128(precision @ ..=38, scale) => Values::Decimal(Vec::new(), *precision, *scale),
            DataType::Utf8 => Values::Text(Strings::default()),
            DataType::Binary => Values::Binary(Strings::default()),
            DataType::Date32 => Values::Date(Vec::new()),
            DataType::Timestamp(TimeUnit::Microsecond, instant) => {
                Values::Timestamp(Vec::new(), Clock::new(instant.as_ref().map(|_| zone)))
            }
            DataType::Duration(TimeUnit::Microsecond) => Values::Interval(Vec::new()),
            DataType::List(element) => {
                let elements = Self::new(element.data_type(), format!("{path}[]"), zone, times)?;
                Values::Array(Ends::default(), elements.into(), element.clone())
            }
            DataType::Map(field, _) => match field.data_type() {
                DataType::Struct(pair) if pair.len() == 2 && pair[0].data_type() == &DataType::Utf8 => {
                    Values::Map(Box::new(Entries {
                        ends: Ends::default(),
                        keys: Strings::default(),
                        values: Self::new(pair[1].data_type(), format!("{path}[]"), zone, times)?,
                        field: field.clone(),
                        pair: pair.clone(),
                    }))
                }
                _ => return Err(unreadable(": a map's keys must be STRING")),
            },
            DataType::Struct(fields) => {
                Values::Struct(Object::new(fields, &format!("{path}."), zone, times)?.into(), fields.clone())
            }
            _ => return Err(unreadable("")),
        };
        Ok(Self {
            values,
            null_rows: Vec::new(),
            data_type: data_type.clone(),
            path,
            pattern: times.pattern_of(data_type),
        })
    }

    /// Adds the value at `at` if it is spelt in the usual way, and returns its end.
    #[inline(always)]
    pub fn read_quickly(&mut self, bytes: &[u8], at: usize) -> Option<usize> {
        #[inline(always)]
        fn push<T>(values: &mut Vec<T>, (value, end): (T, usize)) -> Option<usize> {
            values.push(value);
            Some(end)
        }
        match &mut self.values {
            Values::Text(strings) => {
                let end = quick::string(bytes, at)?;
                strings.push_from(bytes, at + 1, end - 1);
                Some(end)
            }
            Values::Integer(values, range) => {
                let (number, end) = quick::number(bytes, at)?;
                push(
                    values,
                    (number.integer().filter(|value| (*range.start()..=*range.end()).contains(value))?, end),
                )
            }
            Values::Double(values) => {
                let (number, end) = quick::number(bytes, at)?;
                push(values, (number.double()?, end))
            }
            Values::Float(values) => {
                let (number, end) = quick::number(bytes, at)?;
                push(values, (number.float()?, end))
            }
            Values::Decimal(values, precision, scale) => {
                let (number, end) = quick::number(bytes, at)?;
                push(values, (number.decimal(*precision, *scale)?, end))
            }
            Values::Timestamp(values, clock) if self.pattern.is_none() => {
                push(values, clock.read(bytes, at)?)
            }
            Values::Boolean(values) => push(values, quick::boolean(bytes, at)?),
            _ => None,
        }
    }

    pub fn rows(&self) -> usize {
        match &self.values {
            Values::Void(rows) => *rows,
            Values::Boolean(values) => values.len(),
            Values::Integer(values, _) | Values::Timestamp(values, _) | Values::Interval(values) => {
                values.len()
            }
            Values::Float(values) => values.len(),
            Values::Double(values) => values.len(),
            Values::Decimal(values, ..) => values.len(),
            Values::Text(strings) | Values::Binary(strings) => strings.rows(),
            Values::Date(values) => values.len(),
            Values::Array(ends, ..) => ends.rows(),
            Values::Map(entries) => entries.ends.rows(),
            Values::Struct(object, _) => object.rows(),
        }
    }

    pub fn push_null(&mut self) {
        self.null_rows.push(self.rows());
        match &mut self.values {
            Values::Void(rows) => *rows += 1,
            Values::Boolean(values) => values.push(false),
            Values::Integer(values, _) | Values::Timestamp(values, _) | Values::Interval(values) => {
                values.push(0)
            }
            Values::Float(values) => values.push(0.0),
            Values::Double(values) => values.push(0.0),
            Values::Decimal(values, ..) => values.push(0),
            Values::Text(strings) | Values::Binary(strings) => strings.push(b""),
            Values::Date(values) => values.push(0),
            Values::Array(ends, elements, _) => ends.push(elements.rows()),
            Values::Map(entries) => entries.ends.push(entries.values.rows()),
            Values::Struct(object, _) => object.push_nulls(),
        }
    }

    /// Keeps the first `rows`, and nothing of a row that was begun after them.
    pub fn truncate(&mut self, rows: usize) {
        self.null_rows.truncate(self.null_rows.partition_point(|row| *row < rows));
        match &mut self.values {
            Values::Void(count) => *count = rows,
            Values::Boolean(values) => values.truncate(rows),
            Values::Integer(values, _) | Values::Timestamp(values, _) | Values::Interval(values) => {
                values.truncate(rows);
            }
            Values::Float(values) => values.truncate(rows),
            Values::Double(values) => values.truncate(rows),
            Values::Decimal(values, ..) => values.truncate(rows),
            Values::Text(strings) | Values::Binary(strings) => strings.truncate(rows),
            Values::Date(values) => values.truncate(rows),
            Values::Array(ends, elements, _) => elements.truncate(ends.truncate(rows)),
            Values::Map(entries) => {
                let kept = entries.ends.truncate(rows);
                entries.keys.truncate(kept);
                entries.values.truncate(kept);
            }
            Values::Struct(object, _) => object.truncate(rows),
        }
    }

    pub fn finish(&mut self) -> Result<ArrayRef> {
        let (rows, nulls, data_type) = (self.rows(), self.take_nulls(), &self.data_type);
        Ok(match &mut self.values {
            Values::Void(count) => Arc::new(NullArray::new(std::mem::take(count))),
            Values::Boolean(values) => Arc::new(BooleanArray::new(values.drain(..).collect(), nulls)),
            Values::Integer(values, _) => match data_type {
                DataType::Int8 => {
                    primitive::<Int8Type>(narrow(values, |value| value as i8), nulls, data_type)
                }
                DataType::Int16 => {
                    primitive::<Int16Type>(narrow(values, |value| value as i16), nulls, data_type)
                }
                DataType::Int32 => {
                    primitive::<Int32Type>(narrow(values, |value| value as i32), nulls, data_type)
                }
                _ => primitive::<Int64Type>(take(values), nulls, data_type),
            },
            Values::Float(values) => primitive::<Float32Type>(take(values), nulls, data_type),
            Values::Double(values) => primitive::<Float64Type>(take(values), nulls, data_type),
            Values::Decimal(values, ..) => primitive::<Decimal128Type>(take(values), nulls, data_type),
            Values::Text(strings) => strings.finish_text(nulls)?,
            Values::Binary(strings) => strings.finish_binary(nulls)?,
            Values::Date(values) => primitive::<Date32Type>(take(values), nulls, data_type),
            Values::Timestamp(values, _) => {
                primitive::<TimestampMicrosecondType>(take(values), nulls, data_type)
            }
            Values::Interval(values) => primitive::<DurationMicrosecondType>(take(values), nulls, data_type),
            Values::Array(ends, elements, field) => {
                Arc::new(ListArray::try_new(field.clone(), ends.finish(), elements.finish()?, nulls)?)
            }
            Values::Map(entries) => {
                let pairs = vec![entries.keys.finish_text(None)?, entries.values.finish()?];
                let pairs = StructArray::try_new(entries.pair.clone(), pairs, None)?;
                Arc::new(MapArray::try_new(
                    entries.field.clone(),
                    entries.ends.finish(),
                    pairs,
                    nulls,
                    false,
                )?)
            }
            Values::Struct(object, fields) => {
                Arc::new(StructArray::try_new_with_length(fields.clone(), object.finish()?, nulls, rows)?)
            }
        })
    }

    fn take_nulls(&mut self) -> Option<NullBuffer> {
        if self.null_rows.is_empty() {
            return None;
        }
        let mut valid = BooleanBufferBuilder::new(self.rows());
        valid.append_n(self.rows(), true);
        self.null_rows.drain(..).for_each(|row| valid.set_bit(row, false));
        Some(valid.finish().into())
    }
}

fn primitive<T: ArrowPrimitiveType>(
    values: Vec<T::Native>,
    nulls: Option<NullBuffer>,
    as_type: &DataType,
) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(as_type.clone()))
}

fn narrow<T>(values: &mut Vec<i64>, convert: impl Fn(i64) -> T) -> Vec<T> {
    values.drain(..).map(convert).collect()
}
