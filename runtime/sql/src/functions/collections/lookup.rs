//! Finds elements of arrays and entries of maps, by place or by value.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int32Array, Int64Array};
use arrow::datatypes::DataType::{self, Int8, Int16, Int32, Null};
use arrow::datatypes::Int32Type;
use hashbrown::HashMap;
use rillway_core::{Error, Result, types};
use rillway_operators::expression::{evaluate, from_datafusion};

use super::arguments::shared_type;
use super::maps;
use super::reshape::index_of_zero;
use crate::cast::OnError;
use crate::expr::Expr;
use crate::expr::rowwise::any_null;
use crate::functions::{Builtin, Call, builtin};
use crate::nested::{Elements, gather, identities, is_valid};

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("size cardinality array_size", 1..=1, size),
    builtin("element_at try_element_at", 2..=2, element_at),
    builtin("get", 2..=2, |call| by_index(call, 0, None)),
    builtin("array_contains", 2..=2, contains),
    builtin("array_position", 2..=2, position),
    builtin("array_remove", 2..=2, remove),
    builtin("map_contains_key", 2..=2, |call| {
        contains(Call { args: vec![maps::part(&call, maps::KEYS)?, call.arg(1)], ..call })
    }),
];

fn size(call: Call) -> Result<Expr> {
    match call.type_of(0) {
        DataType::List(_) => {}
        Null => return Expr::null(&Int32),
        DataType::Map(..) if call.name != "array_size" => {}
        _ => {
            return Err(
                call.wants(0, if call.name == "array_size" { "an array" } else { "an array or a map" })
            );
        }
    }
    call.kernel(Int32, |args| {
        let offsets =
            args[0].as_map_opt().map_or_else(|| args[0].as_list::<i32>().offsets(), |maps| maps.offsets());
        let lengths = offsets.lengths().map(|length| length as i32).collect();
        Ok(Arc::new(Int32Array::new(lengths, args[0].nulls().cloned())))
    })
}

fn element_at(call: Call) -> Result<Expr> {
    let Ok((key, _)) = call.entry_types(0) else {
        if call.element_type(0).is_ok() && !matches!(call.type_of(1), Int8 | Int16 | Int32 | Null) {
            return Err(call.wants(1, "INT"));
        }
        let twin = (call.on_error() == OnError::Fail).then_some("try_element_at");
        return by_index(call, 1, twin);
    };
    let common = shared_type(&key, call.type_of(1)).ok_or_else(|| call.wants(1, types::ddl(&key)))?;
    let map = types::map(common, call.entry_types(0)?.1);
    by_key(call.widen(0, &map)?)
}

/// `first` is the first element's index. With a `twin`, which gives null instead, an index out of bounds fails.
pub fn by_index(call: Call, first: i32, twin: Option<&'static str>) -> Result<Expr> {
    let element = call.element_type(0)?;
    let locate = move |mut range: Range<usize>, index: i32| {
        let (length, distance) = (range.len(), index.unsigned_abs() as usize);
        let found = match (first, index) {
            (0, ..0) => None,
            (0, _) => range.nth(distance),
            (_, 0) => return Err(index_of_zero()),
            (_, 1..) => range.nth(distance - 1),
            (_, ..0) => range.nth_back(distance - 1),
        };
        match (found, twin) {
            (None, Some(twin)) => Err(Error::bad_data(format!(
                "[INVALID_ARRAY_INDEX{}] the index {index} is outside an array of {length} elements. Use `{twin}` to get NULL instead.",
                if first == 0 { "" } else { "_IN_ELEMENT_AT" }
            ))),
            _ => Ok(found),
        }
    };
    let lookup = call.coerce(1, &Int32)?.kernel(element, move |args| {
        let elements = Elements::of(&args[0])?;
        let rows = elements.ranges().zip(args[1].as_primitive::<Int32Type>());
        let found = rows
            .map(|(range, index)| range.zip(index).map_or(Ok(None), |(range, index)| locate(range, index)));
        gather(&elements.values, found.collect::<Result<Vec<_>>>()?.into_iter())
    });
    Ok(lookup?.with_detail(first))
}

pub fn by_key(call: Call) -> Result<Expr> {
    let (key, value) = call.entry_types(0)?;
    let call = call.coerce(1, &key)?;
    let Some(constant) = call.args[0].constant() else {
        return call.kernel(value, |args| {
            let entries = Elements::of(&args[0])?;
            let pair = entries.values.as_struct();
            let found = search(&entries.with_values(pair.column(maps::KEYS).clone()), &args[1])?;
            gather(pair.column(maps::VALUES), found.into_iter().map(Option::flatten))
        });
    };
    // A constant map serves as a table, so it is indexed once and never repeated for each row.
    let entries = Elements::of(&constant.to_array().map_err(from_datafusion)?)?.values.as_struct().clone();
    let keys = identities(entries.column(maps::KEYS))?;
    let places: HashMap<Vec<u8>, usize> = keys.iter().flatten().map(<[u8]>::to_vec).zip(0..).collect();
    Expr::lazy_kernel(call.name, value, call.args, move |args, batch| {
        let wanted = identities(&evaluate(&args[1], batch)?)?;
        gather(entries.column(maps::VALUES), wanted.iter().map(|key| places.get(key?).copied()))
    })
}

/// For each row in which neither side is null, the index of the first element that equals the wanted value.
fn search(elements: &Elements, wanted: &ArrayRef) -> Result<Vec<Option<Option<usize>>>> {
    let (keys, nulls, wanted) = (identities(&elements.values)?, wanted.logical_nulls(), identities(wanted)?);
    let find = |(row, range): (usize, Option<Range<usize>>)| {
        Some(range.filter(|_| is_valid(&nulls, row))?.find(|index| keys.value(*index) == wanted.value(row)))
    };
    Ok(elements.ranges().enumerate().map(find).collect())
}

fn comparing(call: Call) -> Result<Call> {
    call.orderable_element_type(0)?;
    call.match_element(1)
}

fn contains(call: Call) -> Result<Expr> {
    if call.type_of(1).is_null() {
        return Err(call.wants(1, "a value with a type"));
    }
    comparing(call)?.kernel(DataType::Boolean, |args| {
        let elements = Elements::of(&args[0])?;
        let nulls = elements.values.logical_nulls();
        let answer = |(row, found): (usize, Option<Option<usize>>)| match found? {
            Some(_) => Some(true),
            None => elements.range(row).all(|index| is_valid(&nulls, index)).then_some(false),
        };
        Ok(Arc::new(
            search(&elements, &args[1])?.into_iter().enumerate().map(answer).collect::<BooleanArray>(),
        ))
    })
}

fn position(call: Call) -> Result<Expr> {
    comparing(call)?.kernel(DataType::Int64, |args| {
        let elements = Elements::of(&args[0])?;
        let place = |(row, found): (usize, Option<Option<usize>>)| {
            Some(found?.map_or(0, |index| (index - elements.range(row).start + 1) as i64))
        };
        Ok(Arc::new(search(&elements, &args[1])?.into_iter().enumerate().map(place).collect::<Int64Array>()))
    })
}

fn remove(call: Call) -> Result<Expr> {
    let call = comparing(call)?;
    let data_type = call.type_of(0).clone();
    call.kernel(data_type, |args| {
        let elements = Elements { nulls: any_null(args), ..Elements::of(&args[0])? };
        let (keys, unwanted) = (identities(&elements.values)?, identities(&args[1])?);
        let kept = elements.rearrange(|row, picks| {
            picks.extend(0, elements.range(row).filter(|index| keys.value(*index) != unwanted.value(row)));
            Ok(())
        });
        kept?.into_arrays()
    })
}
