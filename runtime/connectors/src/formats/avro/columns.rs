//! Turns decoded values into columns of their schema's own types.

use std::borrow::Cow;
use std::sync::Arc;

use apache_avro::types::Value;
use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;
use rillway_core::{Error, Result};

use super::schema::Shape;

pub static NULL: &Value = &Value::Null;

/// Whether every number in a value is within its column's type.
pub fn fits(shape: &Shape, value: &Value) -> bool {
    match (shape, value) {
        (Shape::Union(variants), Value::Union(index, value)) => {
            variants.get(*index as usize).is_some_and(|variant| fits(variant, value))
        }
        (Shape::Array(element), Value::Array(values)) => values.iter().all(|value| fits(element, value)),
        (Shape::Map(element), Value::Map(values)) => values.values().all(|value| fits(element, value)),
        (Shape::Record(members, _), Value::Record(values)) => {
            members.iter().zip(values).all(|(member, (_, value))| fits(&member.shape, value))
        }
        (Shape::Leaf(_, DataType::Decimal128(precision, _)), _) => {
            unscaled(value).is_some_and(|number| number.unsigned_abs() < 10_u128.pow((*precision).into()))
        }
        (Shape::Leaf(_, DataType::Timestamp(..)), _) => micros(value).is_some(),
        _ => true,
    }
}

fn unscaled(value: &Value) -> Option<i128> {
    let Value::Decimal(decimal) = value else { return None };
    let bytes = Vec::<u8>::try_from(decimal).ok()?;
    let sign = bytes.first().map_or(0, |first| i128::from(first.cast_signed() >> 7));
    bytes.iter().try_fold(sign, |number, byte| number.checked_mul(256)?.checked_add((*byte).into()))
}

fn micros(value: &Value) -> Option<i64> {
    match *value {
        Value::TimestampMillis(count) | Value::LocalTimestampMillis(count) => count.checked_mul(1000),
        Value::TimestampMicros(count) | Value::LocalTimestampMicros(count) => Some(count),
        Value::TimestampNanos(count) | Value::LocalTimestampNanos(count) => Some(count.div_euclid(1000)),
        _ => None,
    }
}

fn inside(value: &Value) -> &Value {
    if let Value::Union(_, inner) = value { inner } else { value }
}

/// Each record's member at this place.
pub fn members_at<'a>(records: &[&'a Value], place: usize) -> Vec<&'a Value> {
    let member = |record: &&'a Value| match inside(record) {
        Value::Record(members) => members.get(place).map_or(NULL, |(_, value)| value),
        _ => NULL,
    };
    records.iter().map(member).collect()
}

pub fn column(shape: &Shape, values: &[&Value]) -> Result<ArrayRef> {
    let plain = || values.iter().map(|value| inside(value));
    let nulls = || Some(plain().map(|value| !matches!(value, Value::Null)).collect::<NullBuffer>());
    let of_members = |fields, members| {
        Ok::<_, Error>(StructArray::try_new_with_length(fields, members, nulls(), values.len())?)
    };
    Ok(match (shape.without_null(), shape.data_type()) {
        (Shape::Array(element), DataType::List(field)) => {
            let lists =
                || plain().map(|value| if let Value::Array(items) = value { &items[..] } else { &[] });
            let items = column(element, &lists().flatten().collect::<Vec<_>>())?;
            Arc::new(ListArray::try_new(
                field,
                OffsetBuffer::from_lengths(lists().map(<[_]>::len)),
                items,
                nulls(),
            )?)
        }
        (Shape::Map(element), DataType::Map(field, _))
            if let DataType::Struct(pair) = field.data_type().clone() =>
        {
            let maps: Vec<_> = plain().map(entries_by_key).collect();
            let keys = Arc::new(StringArray::from_iter_values(
                maps.iter().flatten().map(|(key, _)| key).collect::<Vec<_>>(),
            ));
            let items = column(element, &maps.iter().flatten().map(|(_, value)| *value).collect::<Vec<_>>())?;
            let (offsets, entries) = (
                OffsetBuffer::from_lengths(maps.iter().map(Vec::len)),
                StructArray::try_new(pair, vec![keys, items], None)?,
            );
            Arc::new(MapArray::try_new(field, offsets, entries, nulls(), false)?)
        }
        (Shape::Record(members, _), DataType::Struct(fields)) => {
            let members = members
                .iter()
                .enumerate()
                .map(|(place, member)| column(&member.shape, &members_at(values, place)));
            Arc::new(of_members(fields, members.collect::<Result<_>>()?)?)
        }
        (union @ Shape::Union(_), DataType::Struct(fields)) => {
            let members = union.choices().into_iter().map(|(own, choice)| {
                let chosen = values.iter().map(|value| {
                    if matches!(value, Value::Union(index, _) if *index == own) { *value } else { NULL }
                });
                column(choice, &chosen.collect::<Vec<_>>())
            });
            Arc::new(of_members(fields, members.collect::<Result<_>>()?)?)
        }
        (_, data_type) => leaves(data_type, plain()),
    })
}

/// The library forgets their order, and a replay must give the same rows.
fn entries_by_key(value: &Value) -> Vec<(&String, &Value)> {
    let Value::Map(entries) = value else { return Vec::new() };
    let mut entries: Vec<_> = entries.iter().collect();
    entries.sort_unstable_by_key(|(key, _)| *key);
    entries
}

fn leaves<'a>(data_type: DataType, values: impl ExactSizeIterator<Item = &'a Value>) -> ArrayRef {
    macro_rules! gather {
        ($array:ty, $($pattern:pat => $cell:expr),+) => {
            Arc::new(values.map(|value| match value { $($pattern => Some($cell),)+ _ => None }).collect::<$array>())
        };
    }
    use Value::*;
    match data_type {
        DataType::Boolean => gather!(BooleanArray, Boolean(flag) => *flag),
        DataType::Int32 => gather!(Int32Array, Int(number) | TimeMillis(number) => *number),
        DataType::Int64 => {
            gather!(Int64Array, Long(number) | TimeMicros(number) => *number, Int(number) => i64::from(*number))
        }
        DataType::Float32 => gather!(Float32Array, Float(number) => *number),
        DataType::Float64 => {
            gather!(Float64Array, Double(number) => *number, Float(number) => f64::from(*number))
        }
        DataType::Date32 => gather!(Date32Array, Date(days) => *days),
        DataType::Utf8 => gather!(
            StringArray,
            String(text) | Enum(_, text) => Cow::from(text),
            Uuid(uuid) => uuid.to_string().into(),
            BigDecimal(number) => number.to_string().into()
        ),
        DataType::Binary => gather!(
            BinaryArray,
            Bytes(bytes) | Fixed(_, bytes) => Cow::from(bytes),
            Duration(duration) => <[u8; 12]>::from(*duration).to_vec().into()
        ),
        DataType::Decimal128(..) => {
            Arc::new(values.map(unscaled).collect::<Decimal128Array>().with_data_type(data_type))
        }
        DataType::Timestamp(..) => {
            Arc::new(values.map(micros).collect::<TimestampMicrosecondArray>().with_data_type(data_type))
        }
        _ => new_null_array(&data_type, values.len()),
    }
}
