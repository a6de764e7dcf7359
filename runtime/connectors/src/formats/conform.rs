//! Turns the columns that a file or a record has into those that the schema asks for.
//!
//! An error is a part of a sentence.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, FieldRef, Fields, Int64Type, TimeUnit, TimestampMicrosecondType};
use arrow::error::ArrowError;
use rillway_core::types;

pub fn same_name(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

/// The first name that comes again, in any letter case.
pub fn repeated_name(fields: &Fields) -> Option<&str> {
    let mut seen = hashbrown::HashSet::new();
    fields.iter().map(|field| field.name().as_str()).find(|name| !seen.insert(name.to_lowercase()))
}

/// The types that Spark gives a file's columns.
pub fn our_fields(stored: &Fields) -> Result<Fields, String> {
    let field = |field: &FieldRef| match our_type(field.data_type()) {
        Some(ours) => Ok(types::field(field.name(), ours)),
        None => Err(format!(
            "has the column {} of type {}, which is not supported",
            types::quoted(field.name()),
            field.data_type()
        )),
    };
    stored.iter().map(field).collect()
}

fn our_type(stored: &DataType) -> Option<DataType> {
    use DataType::*;
    Some(match stored {
        Boolean | Int8 | Int16 | Int32 | Int64 | Float32 | Float64 | Utf8 | Binary | Date32 => stored.clone(),
        Null | UInt16 => Int32,
        UInt8 => Int16,
        UInt32 => Int64,
        UInt64 => Decimal128(20, 0),
        Float16 => Float32,
        FixedSizeBinary(_) => Binary,
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision @ ..=38, scale) => Decimal128(*precision, *scale),
        Timestamp(_, Some(_)) => types::timestamp(),
        Timestamp(_, None) => types::timestamp_ntz(),
        List(element) => types::array(our_type(element.data_type())?),
        Struct(members) => Struct(our_fields(members).ok()?),
        Map(entries, _) => match entries.data_type() {
            Struct(pair) if pair.len() == 2 => {
                types::map(our_type(pair[0].data_type())?, our_type(pair[1].data_type())?)
            }
            _ => return None,
        },
        _ => return None,
    })
}

/// Adds another file's columns.
pub fn merge(fields: &mut Vec<FieldRef>, more: &Fields) -> Result<(), String> {
    for new in more {
        let Some(known) = fields.iter_mut().find(|known| known.name() == new.name()) else {
            fields.push(new.clone());
            continue;
        };
        match (known.data_type(), new.data_type()) {
            (one, other) if one == other => {}
            (DataType::Struct(members), DataType::Struct(more)) => {
                let mut members = members.to_vec();
                merge(&mut members, more)?;
                *known = types::field(new.name(), DataType::Struct(members.into()));
            }
            (one, other) => {
                let (name, one, other) = (types::quoted(new.name()), types::ddl(one), types::ddl(other));
                return Err(format!("has {name} as {other}, but another file has it as {one}"));
            }
        }
    }
    Ok(())
}

/// Names match in any letter case, and a column that the file lacks is null.
pub fn members(
    stored: &Fields,
    arrays: &[ArrayRef],
    wanted: &Fields,
    rows: usize,
) -> Result<Vec<ArrayRef>, String> {
    let member = |field: &FieldRef| {
        let mut found =
            stored.iter().zip(arrays).filter(|(stored, _)| same_name(stored.name(), field.name()));
        match (found.next(), found.next()) {
            (None, _) => Ok(new_null_array(field.data_type(), rows)),
            (Some((_, array)), None) => conform(array, field.data_type(), field.name()),
            _ => Err(format!("it has {} twice, in different letter cases", types::quoted(field.name()))),
        }
    };
    wanted.iter().map(member).collect()
}

/// What [`members`] would not carry over as it is.
#[derive(Default)]
pub struct Gaps {
    /// The first wanted field that is not stored, at any depth.
    pub absent: Option<String>,
    /// Whether some value could fail to fit.
    pub narrows: bool,
}

pub fn gaps(stored: &Fields, wanted: &Fields) -> Gaps {
    let mut gaps = Gaps::default();
    gaps.look(&DataType::Struct(stored.clone()), &DataType::Struct(wanted.clone()));
    gaps
}

impl Gaps {
    fn look(&mut self, stored: &DataType, wanted: &DataType) {
        use DataType::*;
        match (stored, wanted) {
            (Struct(stored), Struct(wanted)) => {
                for field in wanted {
                    match stored.iter().find(|stored| same_name(stored.name(), field.name())) {
                        Some(stored) => self.look(stored.data_type(), field.data_type()),
                        None => {
                            _ = self.absent.get_or_insert_with(|| types::quoted(field.name()).to_string())
                        }
                    }
                }
            }
            (List(stored), List(wanted)) | (Map(stored, _), Map(wanted, _)) => {
                self.look(stored.data_type(), wanted.data_type())
            }
            (Int32, Int8 | Int16) | (Binary, Utf8) | (Date32, Timestamp(..)) => self.narrows = true,
            _ => {}
        }
    }
}

fn conform(array: &ArrayRef, wanted: &DataType, name: &str) -> Result<ArrayRef, String> {
    use DataType::{List, Map, Null, Struct, Timestamp};
    let (stored, nulls) = (array.data_type(), array.nulls().cloned());
    let failed = |_: ArrowError| {
        format!("{} has a value that does not fit {}", types::quoted(name), types::ddl(wanted))
    };
    Ok(match (stored, wanted) {
        (Null, _) => new_null_array(wanted, array.len()),
        (Struct(stored), Struct(wanted)) => {
            let columns = members(stored, array.as_struct().columns(), wanted, array.len())?;
            Arc::new(
                StructArray::try_new_with_length(wanted.clone(), columns, nulls, array.len())
                    .map_err(failed)?,
            )
        }
        (List(_), List(element)) => {
            let list = array.as_list::<i32>();
            let values = conform(list.values(), element.data_type(), name)?;
            Arc::new(
                ListArray::try_new(element.clone(), list.offsets().clone(), values, nulls).map_err(failed)?,
            )
        }
        (Map(..), Map(entries, _)) if let Struct(pair) = entries.data_type() => {
            let map = array.as_map();
            let keys = conform(map.keys(), pair[0].data_type(), name)?;
            let values = conform(map.values(), pair[1].data_type(), name)?;
            let pairs = StructArray::try_new(pair.clone(), vec![keys, values], None).map_err(failed)?;
            Arc::new(
                MapArray::try_new(entries.clone(), map.offsets().clone(), pairs, nulls, false)
                    .map_err(failed)?,
            )
        }
        _ if stored == wanted => array.clone(),
        (Timestamp(unit, _), Timestamp(..)) => to_micros(array, *unit, wanted).map_err(failed)?,
        _ if widens(stored, wanted) => cast(array, wanted).map_err(failed)?,
        _ => {
            let stored = our_type(stored).map_or_else(|| stored.to_string(), |ours| types::ddl(&ours));
            return Err(format!(
                "{} holds {stored}, which cannot be read as {}. Give it that type in the schema, and cast it in SQL",
                types::quoted(name),
                types::ddl(wanted)
            ));
        }
    })
}

fn cast(array: &ArrayRef, wanted: &DataType) -> Result<ArrayRef, ArrowError> {
    cast_with_options(array, wanted, &CastOptions { safe: false, ..CastOptions::default() })
}

/// The stored number is kept whether or not either type has a zone, as in Spark.
fn to_micros(array: &ArrayRef, unit: TimeUnit, wanted: &DataType) -> Result<ArrayRef, ArrowError> {
    let counts = cast(array, &DataType::Int64)?;
    let micros = counts.as_primitive::<Int64Type>().try_unary::<_, TimestampMicrosecondType, _>(|count| {
        let micros = match unit {
            TimeUnit::Second => count.checked_mul(1_000_000),
            TimeUnit::Millisecond => count.checked_mul(1000),
            TimeUnit::Microsecond => Some(count),
            TimeUnit::Nanosecond => Some(count.div_euclid(1000)),
        };
        micros.ok_or_else(|| ArrowError::ArithmeticOverflow(String::new()))
    })?;
    Ok(Arc::new(micros.with_data_type(wanted.clone())))
}

/// What Spark's reader converts. Parquet keeps all narrow integers in 32 bits, so it reads each as any other.
fn widens(stored: &DataType, wanted: &DataType) -> bool {
    use DataType::*;
    let holds = |whole: i16, scale: i8| matches!(wanted, Decimal128(p, s) if *s >= scale && i16::from(*p) - i16::from(*s) >= whole);
    let Some(stored) = our_type(stored) else { return false };
    match (&stored, wanted) {
        _ if stored == *wanted => true,
        (Int8 | Int16 | Int32, Int8 | Int16 | Int32 | Int64 | Float64) | (Float32, Float64) => true,
        (Utf8, Binary) | (Binary, Utf8) | (Date32, Timestamp(_, None)) => true,
        (Int64, Duration(_)) | (Int32, Interval(_)) => true,
        (Int8 | Int16 | Int32, _) => holds(10, 0),
        (Int64, _) => holds(20, 0),
        (Decimal128(precision, scale), _) => holds(i16::from(*precision) - i16::from(*scale), *scale),
        _ => false,
    }
}
