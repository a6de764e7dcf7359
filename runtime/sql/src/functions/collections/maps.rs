//! Builds maps, and takes them apart.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, MapArray, StructArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use chrono_tz::Tz;
use hashbrown::HashSet;
use rillway_core::{Error, Result, types};

use super::reshape::{array, concatenated};
use crate::cast::to_text;
use crate::coercion::{is_orderable, unify};
use crate::expr::Expr;
use crate::expr::rowwise::any_null;
use crate::functions::predicate::canonical_floats;
use crate::functions::{ANY, Builtin, Call, builtin};
use crate::nested::{Elements, identities, is_valid, member};

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("map", 0..=ANY, map),
    builtin("map_from_arrays", 2..=2, from_arrays),
    builtin("map_from_entries", 1..=1, from_entries),
    builtin("map_concat", 0..=ANY, concat),
    builtin("map_keys", 1..=1, |call| part(&call, KEYS)),
    builtin("map_values", 1..=1, |call| part(&call, VALUES)),
    builtin("map_entries", 1..=1, entries),
];

pub const KEYS: usize = 0;
pub const VALUES: usize = 1;

pub fn map_type(key: DataType, value: DataType) -> Result<DataType> {
    if !is_orderable(&key) {
        return Err(Error::invalid(format!(
            "a map's key cannot be {}, since it holds a map.",
            types::ddl(&key)
        )));
    }
    Ok(types::map(key, value))
}

/// Maps of keys that are known to be present and distinct.
pub fn assemble(keys: Elements, values: ArrayRef) -> Result<ArrayRef> {
    let data_type = types::map(keys.values.data_type().clone(), values.data_type().clone());
    if let DataType::Map(entry, _) = data_type
        && let DataType::Struct(pair) = entry.data_type()
    {
        let entries = StructArray::try_new(pair.clone(), vec![keys.values, values], None)?;
        return Ok(Arc::new(MapArray::try_new(entry, keys.offsets, entries, keys.nulls, false)?));
    }
    Err(Error::internal("a map's type has no entries"))
}

/// Maps of computed keys. A null or repeated one fails.
pub fn checked(keys: Elements, values: ArrayRef, zone: Tz) -> Result<ArrayRef> {
    if keys.values.logical_null_count() > 0 {
        return Err(Error::bad_data(
            "[NULL_MAP_KEY] a map's key cannot be NULL. Filter it out, or use `coalesce`.",
        ));
    }
    let (identities, mut seen) = (identities(&keys.values)?, HashSet::new());
    for mut range in keys.ranges().flatten() {
        seen.clear();
        if let Some(repeated) = range.find(|index| !seen.insert(identities.value(*index))) {
            return Err(Error::bad_data(format!(
                "[DUPLICATED_MAP_KEY] a map would have the key `{}` twice. Remove one of its entries first.",
                to_text::value(&keys.values, repeated, zone).chars().take(100).collect::<String>()
            )));
        }
    }
    match keys.values.data_type().is_floating() {
        true => assemble(keys.with_values(canonical_floats(&keys.values)?), values),
        false => assemble(keys, values),
    }
}

/// The keys, in their rows, and the values.
pub fn split(entries: &Elements) -> Result<(Elements, ArrayRef)> {
    Ok((entries.with_values(member(&entries.values, KEYS)?), member(&entries.values, VALUES)?))
}

fn map(call: Call) -> Result<Expr> {
    if !call.args.len().is_multiple_of(2) {
        return Err(Error::invalid("`map` takes keys and values in turn, but its last key has no value."));
    }
    let every_other = |first, what| {
        array(unify(what, call.args.iter().skip(first).step_by(2).cloned().collect(), call.zone)?.0)
    };
    let args = vec![every_other(KEYS, "the keys of a map")?, every_other(VALUES, "the values of a map")?];
    from_arrays(Call { args, ..call })
}

fn from_arrays(call: Call) -> Result<Expr> {
    let (data_type, zone) = (map_type(call.element_type(0)?, call.element_type(1)?)?, call.zone);
    call.kernel(data_type, move |args| {
        let nulls = any_null(args);
        let keys = Elements::of(&args[0])?.with_nulls(nulls.clone())?;
        let values = Elements::of(&args[1])?.with_nulls(nulls)?;
        if keys.offsets[..] != values.offsets[..] {
            return Err(Error::bad_data("the arrays of `map_from_arrays` must have the same length."));
        }
        checked(keys, values.values, zone)
    })
}

fn from_entries(call: Call) -> Result<Expr> {
    let data_type = match call.element_type(0)? {
        DataType::Struct(pair) if pair.len() == 2 => {
            map_type(pair[0].data_type().clone(), pair[1].data_type().clone())?
        }
        _ => return Err(call.wants(0, "an array of structs of two members")),
    };
    let zone = call.zone;
    call.kernel(data_type, move |args| {
        let entries = Elements::of(&args[0])?;
        let missing = entries.values.logical_nulls();
        let whole = entries
            .ranges()
            .map(|range| range.is_some_and(|mut range| range.all(|at| is_valid(&missing, at))));
        let whole: NullBuffer = whole.collect();
        let (keys, values) = split(&entries.with_nulls(Some(whole))?)?;
        checked(keys, values, zone)
    })
}

fn concat(call: Call) -> Result<Expr> {
    let zone = call.zone;
    if call.args.is_empty() {
        return crate::cast::coerce(map(call)?, &types::map(DataType::Utf8, DataType::Utf8), zone);
    }
    (0..call.args.len()).try_for_each(|index| call.entry_types(index).map(drop))?;
    let (args, data_type) = unify("the maps of `map_concat`", call.args, zone)?;
    Expr::kernel(call.name, data_type, args, move |args| {
        let (keys, values) = split(&concatenated(args)?)?;
        checked(keys, values, zone)
    })
}

/// An array of the first argument's [`KEYS`] or [`VALUES`].
pub fn part(call: &Call, index: usize) -> Result<Expr> {
    let (key, value) = call.entry_types(0)?;
    let (name, element) = if index == KEYS { ("map_keys", key) } else { ("map_values", value) };
    Expr::kernel(name, types::array(element), vec![call.arg(0)], move |args| {
        let entries = Elements::of(&args[0])?;
        entries.with_values(entries.values.as_struct().column(index).clone()).into_arrays()
    })
}

fn entries(call: Call) -> Result<Expr> {
    call.entry_types(0)?;
    super::generators::rows_of(&call, false)
}
