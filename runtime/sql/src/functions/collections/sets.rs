//! Arrays as sets. Elements keep the order in which they first appear, and null counts as one of them.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::datatypes::DataType;
use hashbrown::HashSet;
use rillway_core::{Result, types};

use super::arguments::shared_type;
use super::reshape::concatenated;
use crate::expr::Expr;
use crate::expr::rowwise::any_null;
use crate::functions::{Builtin, Call, builtin};
use crate::nested::{Elements, identities, is_valid};

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("array_distinct", 1..=1, |call| {
        let data_type = types::array(call.orderable_element_type(0)?);
        call.kernel(data_type, |args| distinct(&Elements::of(&args[0])?))
    }),
    builtin("array_union", 2..=2, |call| of_two(call, |args| distinct(&concatenated(args)?))),
    builtin("array_intersect", 2..=2, |call| of_two(call, |args| sift(args, true))),
    builtin("array_except", 2..=2, |call| of_two(call, |args| sift(args, false))),
    builtin("arrays_overlap", 2..=2, |call| of_one_type(call)?.kernel(DataType::Boolean, overlap)),
];

fn of_one_type(call: Call) -> Result<Call> {
    let common = shared_type(&call.orderable_element_type(0)?, &call.orderable_element_type(1)?);
    let common = types::array(common.ok_or_else(|| call.wants(1, types::ddl(call.type_of(0))))?);
    call.widen(0, &common)?.widen(1, &common)
}

fn of_two(call: Call, compute: fn(&[ArrayRef]) -> Result<ArrayRef>) -> Result<Expr> {
    let call = of_one_type(call)?;
    let data_type = call.type_of(0).clone();
    call.kernel(data_type, compute)
}

fn distinct(elements: &Elements) -> Result<ArrayRef> {
    let keys = identities(&elements.values)?;
    let mut seen = HashSet::new();
    let firsts = elements.rearrange(|row, picks| {
        seen.clear();
        picks.extend(0, elements.range(row).filter(|index| seen.insert(keys.value(*index))));
        Ok(())
    });
    firsts?.into_arrays()
}

/// The first array's distinct elements that are in the second, or those that are not.
fn sift(args: &[ArrayRef], keeps_shared: bool) -> Result<ArrayRef> {
    let (left, right) =
        (Elements { nulls: any_null(args), ..Elements::of(&args[0])? }, Elements::of(&args[1])?);
    let (left_keys, right_keys) = (identities(&left.values)?, identities(&right.values)?);
    let mut others = HashSet::new();
    let kept = left.rearrange(|row, picks| {
        others.clear();
        others.extend(right.range(row).map(|index| right_keys.value(index)));
        // Changing the set as it is asked keeps a repeated element from passing again.
        let passes = |index: &usize| match keeps_shared {
            true => others.remove(left_keys.value(*index)),
            false => others.insert(left_keys.value(*index)),
        };
        picks.extend(0, left.range(row).filter(passes));
        Ok(())
    });
    kept?.into_arrays()
}

fn overlap(args: &[ArrayRef]) -> Result<ArrayRef> {
    let (left, right) = (Elements::of(&args[0])?, Elements::of(&args[1])?);
    let (left_keys, right_keys) = (identities(&left.values)?, identities(&right.values)?);
    let (left_nulls, right_nulls) = (left.values.logical_nulls(), right.values.logical_nulls());
    let mut present = HashSet::new();
    let answers = left.ranges().zip(right.ranges()).map(|(left, right)| {
        let (mut left, mut right) = (left?, right?);
        present.clear();
        present.extend(
            left.clone().filter(|index| is_valid(&left_nulls, *index)).map(|index| left_keys.value(index)),
        );
        if right.clone().any(|index| present.contains(right_keys.value(index))) {
            return Some(true);
        }
        let is_certain = left.is_empty()
            || right.is_empty()
            || (left.all(|index| is_valid(&left_nulls, index))
                && right.all(|index| is_valid(&right_nulls, index)));
        is_certain.then_some(false)
    });
    Ok(Arc::new(answers.collect::<BooleanArray>()))
}
