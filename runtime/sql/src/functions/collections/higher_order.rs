//! The functions that take lambdas.

use std::cmp::Reverse;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, UInt32Array};
use arrow::compute::{concat, take};
use arrow::datatypes::{DataType, Int32Type};
use chrono_tz::Tz;
use hashbrown::HashMap;
use rillway_core::{Error, Result, types};

use super::lambda::{Body, Lambda, kernel};
use super::{maps, order, reshape};
use crate::cast::coerce;
use crate::coercion::common_type;
use crate::expr::Expr;
use crate::expr::rowwise::any_null;
use crate::functions::predicate::condition;
use crate::functions::{ANY, Builtin, Call, builtin};
use crate::nested::{Elements, gather, identities, is_valid, pick};

/// A call with no lambda arrives here.
pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("array_sort", 1..=1, order::with_nulls_last),
    builtin(
        "transform filter exists forall aggregate reduce zip_with transform_keys transform_values map_filter map_zip_with",
        0..=ANY,
        |call| dispatch(call, &[]),
    ),
];

/// Binds a lambda's syntax, given its variables' types and how many of them it must name.
pub type Unbound<'a> = Box<dyn Fn(&[DataType], usize) -> Result<Lambda> + 'a>;

struct HigherOrder {
    names: &'static [&'static str],
    values: usize,
    lambdas: RangeInclusive<usize>,
    example: &'static str,
    bind: fn(Call, &[Unbound]) -> Result<Expr>,
}

const fn entry(
    names: &'static [&'static str],
    (values, lambdas): (usize, RangeInclusive<usize>),
    example: &'static str,
    bind: fn(Call, &[Unbound]) -> Result<Expr>,
) -> HigherOrder {
    HigherOrder { names, values, lambdas, example, bind }
}

const HIGHER_ORDER: &[HigherOrder] = &[
    entry(&["transform"], (1, 1..=1), "array, x -> x + 1", transform),
    entry(&["filter"], (1, 1..=1), "array, x -> x > 0", filter),
    entry(&["exists", "forall"], (1, 1..=1), "array, x -> x > 0", quantify),
    entry(&["aggregate", "reduce"], (2, 1..=2), "array, 0, (sum, x) -> sum + x", aggregate),
    entry(&["zip_with"], (2, 1..=1), "array1, array2, (x, y) -> x + y", zip_with),
    entry(&["array_sort"], (1, 1..=1), "array, (x, y) -> y - x", sort),
    entry(&["transform_keys", "transform_values"], (1, 1..=1), "map, (k, v) -> v + 1", transform_map),
    entry(&["map_filter"], (1, 1..=1), "map, (k, v) -> v > 0", filter_map),
    entry(&["map_zip_with"], (2, 1..=1), "map1, map2, (k, x, y) -> x + y", zip_maps),
];

/// If the function takes lambdas, its name in lower case and how many arguments come before them.
pub fn find(written: &str) -> Option<(&'static str, usize)> {
    let mut all =
        HIGHER_ORDER.iter().flat_map(|function| function.names.iter().map(|name| (*name, function.values)));
    all.find(|(name, _)| name.eq_ignore_ascii_case(written))
}

pub fn bind(name: &'static str, values: Vec<Expr>, lambdas: &[Unbound], zone: Tz) -> Result<Expr> {
    let (result, column_name) = Call::bind(name, values, zone, |call| dispatch(call, lambdas))?;
    Ok(result.named(column_name))
}

fn dispatch(call: Call, lambdas: &[Unbound]) -> Result<Expr> {
    let function = HIGHER_ORDER.iter().find(|function| function.names.contains(&call.name));
    let function = function.ok_or_else(|| Error::internal(format!("`{}` takes no lambda", call.name)))?;
    if call.args.len() != function.values || !function.lambdas.contains(&lambdas.len()) {
        return Err(Error::invalid(format!("`{0}` is called like `{0}({1})`.", call.name, function.example)));
    }
    (function.bind)(call, lambdas)
}

fn predicate(call: &Call, lambda: Lambda) -> Result<Lambda> {
    Ok(Lambda { body: condition(&format!("the lambda of `{}`", call.name), lambda.body)?, ..lambda })
}

fn with_positions(body: &Body, elements: &Elements) -> Result<ArrayRef> {
    body.apply(&[elements.values.clone(), elements.positions()], &elements.owners())
}

fn retain(elements: &Elements, verdicts: &ArrayRef) -> Result<Elements> {
    let verdicts = verdicts.as_boolean();
    elements.retain(|index| verdicts.is_valid(index) && verdicts.value(index))
}

fn transform(call: Call, lambdas: &[Unbound]) -> Result<Expr> {
    let lambda = lambdas[0](&[call.element_type(0)?, DataType::Int32], 1)?;
    kernel(call, types::array(lambda.body.data_type.clone()), vec![lambda], |args, bodies| {
        let elements = Elements::of(&args[0])?;
        elements.with_values(with_positions(&bodies[0], &elements)?).into_arrays()
    })
}

fn filter(call: Call, lambdas: &[Unbound]) -> Result<Expr> {
    let element = call.element_type(0)?;
    let lambda = predicate(&call, lambdas[0](&[element.clone(), DataType::Int32], 1)?)?;
    kernel(call, types::array(element), vec![lambda], |args, bodies| {
        let elements = Elements::of(&args[0])?;
        retain(&elements, &with_positions(&bodies[0], &elements)?)?.into_arrays()
    })
}

fn quantify(call: Call, lambdas: &[Unbound]) -> Result<Expr> {
    let lambda = predicate(&call, lambdas[0](&[call.element_type(0)?], 1)?)?;
    let decisive = call.name == "exists";
    kernel(call, DataType::Boolean, vec![lambda], move |args, bodies| {
        let elements = Elements::of(&args[0])?;
        let mut answers: Vec<Option<bool>> =
            elements.ranges().map(|range| range.map(|_| !decisive)).collect();
        let judge = |answers: &mut [Option<bool>], values: ArrayRef, owners: &UInt32Array| -> Result<()> {
            for (verdict, owner) in
                bodies[0].apply(&[values], owners)?.as_boolean().iter().zip(owners.values())
            {
                let answer = &mut answers[*owner as usize];
                if *answer != Some(decisive) && verdict != Some(!decisive) {
                    *answer = verdict;
                }
            }
            Ok(())
        };
        // Spark stops at the element that decides, so a failure counts only if it comes before that one.
        if judge(&mut answers, elements.values.clone(), &elements.owners()).is_err() {
            let mut open: Vec<usize> = (0..elements.rows()).collect();
            for place in 0.. {
                open.retain(|row| answers[*row] != Some(decisive) && place < elements.range(*row).len());
                if open.is_empty() {
                    break;
                }
                judge(&mut answers, column_at(&elements, &open, place)?, &as_owners(&open))?;
            }
        }
        Ok(Arc::new(BooleanArray::from(answers)))
    })
}

/// The element at one place in each of these rows.
fn column_at(elements: &Elements, rows: &[usize], place: usize) -> Result<ArrayRef> {
    gather(&elements.values, rows.iter().map(|row| Some(elements.range(*row).start + place)))
}

fn as_owners(rows: &[usize]) -> UInt32Array {
    UInt32Array::from_iter_values(rows.iter().map(|row| *row as u32))
}

fn aggregate(call: Call, lambdas: &[Unbound]) -> Result<Expr> {
    let state = call.type_of(1).clone();
    let merge = lambdas[0](&[state.clone(), call.element_type(0)?], 2)?;
    if !(merge.body.data_type.equals_datatype(&state) || merge.body.data_type.is_null()) {
        let merged = types::ddl(&merge.body.data_type);
        return Err(call.wants(1, format_args!("{merged}, like the result of the lambda")));
    }
    let finish = match lambdas.get(1) {
        Some(finish) => finish(std::slice::from_ref(&state), 1)?,
        None => Lambda {
            variables: merge.variables[..1].to_vec(),
            named_variables: 1,
            body: merge.variables[0].expr(),
        },
    };
    let merge = Lambda { body: coerce(merge.body, &state, call.zone)?, ..merge };
    kernel(call, finish.body.data_type.clone(), vec![merge, finish], |args, bodies| {
        let elements = Elements::of(&args[0])?;
        // With the longest rows first, those that go on are always a prefix.
        let mut rows: Vec<usize> =
            (0..elements.rows()).filter(|row| is_valid(&elements.nulls, *row)).collect();
        rows.sort_by_key(|row| Reverse(elements.range(*row).len()));
        let owners = as_owners(&rows);
        let (mut states, mut finished) = (take(&args[1], &owners, None)?, Vec::new());
        for place in 0.. {
            let open = rows.partition_point(|row| place < elements.range(*row).len());
            if open < states.len() || open == 0 {
                // A slice would keep each step's whole column alive.
                finished.push(gather(&states, (open..states.len()).map(Some))?);
            }
            if open == 0 {
                break;
            }
            let variables = [states.slice(0, open), column_at(&elements, &rows[..open], place)?];
            states = bodies[0].apply(&variables, &owners.slice(0, open))?;
        }
        let states = concat(&finished.iter().rev().map(AsRef::as_ref).collect::<Vec<_>>())?;
        let results = bodies[1].apply(&[states], &owners)?;
        let mut places = vec![None; elements.rows()];
        rows.iter().enumerate().for_each(|(place, row)| places[*row] = Some(place));
        gather(&results, places.into_iter())
    })
}

fn zip_with(call: Call, lambdas: &[Unbound]) -> Result<Expr> {
    let lambda = lambdas[0](&[call.element_type(0)?, call.element_type(1)?], 2)?;
    kernel(call, types::array(lambda.body.data_type.clone()), vec![lambda], |args, bodies| {
        let (shape, sides) = reshape::side_by_side(args)?;
        shape.with_values(bodies[0].apply(&sides, &shape.owners())?).into_arrays()
    })
}

fn sort(call: Call, lambdas: &[Unbound]) -> Result<Expr> {
    let element = call.element_type(0)?;
    let lambda = lambdas[0](&[element.clone(), element.clone()], 2)?;
    if lambda.body.data_type != DataType::Int32 {
        let given = types::ddl(&lambda.body.data_type);
        return Err(Error::invalid(format!("the lambda of `array_sort` must give INT, not {given}.")));
    }
    kernel(call, types::array(element), vec![lambda], |args, bodies| {
        let elements = Elements::of(&args[0])?;
        let owners = elements.owners();
        order::sort_in_step(&elements, |later, earlier| {
            let values = |indexes: &[usize]| gather(&elements.values, indexes.iter().copied().map(Some));
            let owners = UInt32Array::from_iter_values(later.iter().map(|index| owners.value(*index)));
            let signs = bodies[0].apply(&[values(later)?, values(earlier)?], &owners)?;
            let signs = signs.as_primitive::<Int32Type>().iter().map(|sign| Some(sign? < 0));
            signs.collect::<Option<_>>().ok_or_else(|| {
                Error::bad_data("[COMPARATOR_RETURNS_NULL] the lambda of `array_sort` gave NULL. Make it give a number for null elements too.")
            })
        })
    })
}

fn transform_map(call: Call, lambdas: &[Unbound]) -> Result<Expr> {
    let (key, value) = call.entry_types(0)?;
    let lambda = lambdas[0](&[key.clone(), value.clone()], 2)?;
    let (changed, changes_keys, zone) =
        (lambda.body.data_type.clone(), call.name == "transform_keys", call.zone);
    let returns = if changes_keys { maps::map_type(changed, value)? } else { types::map(key, changed) };
    kernel(call, returns, vec![lambda], move |args, bodies| {
        let (keys, values) = maps::split(&Elements::of(&args[0])?)?;
        let changed = bodies[0].apply(&[keys.values.clone(), values.clone()], &keys.owners())?;
        if changes_keys {
            maps::checked(keys.with_values(changed), values, zone)
        } else {
            maps::assemble(keys, changed)
        }
    })
}

fn filter_map(call: Call, lambdas: &[Unbound]) -> Result<Expr> {
    let (key, value) = call.entry_types(0)?;
    let lambda = predicate(&call, lambdas[0](&[key.clone(), value.clone()], 2)?)?;
    kernel(call, types::map(key, value), vec![lambda], |args, bodies| {
        let entries = Elements::of(&args[0])?;
        let verdicts = bodies[0].apply(entries.values.as_struct().columns(), &entries.owners())?;
        let (keys, values) = maps::split(&retain(&entries, &verdicts)?)?;
        maps::assemble(keys, values)
    })
}

fn zip_maps(call: Call, lambdas: &[Unbound]) -> Result<Expr> {
    let ((left_key, left), (right_key, right)) = (call.entry_types(0)?, call.entry_types(1)?);
    let key = common_type(&left_key, &right_key)
        .ok_or_else(|| call.wants(1, format_args!("a map with {} keys", types::ddl(&left_key))))?;
    let lambda = lambdas[0](&[key.clone(), left.clone(), right.clone()], 3)?;
    let call = call.widen(0, &types::map(key.clone(), left))?.widen(1, &types::map(key.clone(), right))?;
    kernel(call, types::map(key, lambda.body.data_type.clone()), vec![lambda], |args, bodies| {
        let sides = [maps::split(&Elements::of(&args[0])?)?, maps::split(&Elements::of(&args[1])?)?];
        let identities = [identities(&sides[0].0.values)?, identities(&sides[1].0.values)?];
        // For each key of the result, its entry on each side.
        let (mut entries, mut places) = (Vec::<[Option<usize>; 2]>::new(), HashMap::new());
        let keys =
            pick(&[&sides[0].0.values, &sides[1].0.values], args[0].len(), any_null(args), |row, picks| {
                places.clear();
                for (side, (keys, _)) in sides.iter().enumerate() {
                    for index in keys.range(row) {
                        let place = *places.entry(identities[side].value(index)).or_insert_with(|| {
                            picks.extend(side, [index]);
                            entries.push([None; 2]);
                            entries.len() - 1
                        });
                        entries[place][side].get_or_insert(index);
                    }
                }
                Ok(())
            })?;
        let values = |side: usize| gather(&sides[side].1, entries.iter().map(|entry| entry[side]));
        let merged = bodies[0].apply(&[keys.values.clone(), values(0)?, values(1)?], &keys.owners())?;
        maps::assemble(keys, merged)
    })
}
