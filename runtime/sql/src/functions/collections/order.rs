//! Sorts the elements of arrays, and finds their extremes.

use std::cmp::Ordering;
use std::ops::Range;

use arrow::array::{ArrayRef, DynComparator, make_comparator};
use arrow::compute::SortOptions;
use datafusion_common::ScalarValue;
use rand::seq::SliceRandom;
use rillway_core::{Result, types};

use super::lambda::VARIABLE;
use crate::expr::{Expr, Volatility};
use crate::functions::predicate::canonical_floats;
use crate::functions::{Builtin, Call, builtin};
use crate::nested::{Elements, gather, is_valid};

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("array_min", 1..=1, |call| extreme(call, Ordering::Less)),
    builtin("array_max", 1..=1, |call| extreme(call, Ordering::Greater)),
    builtin("sort_array", 1..=2, sort_array),
    builtin("shuffle", 1..=1, shuffle),
];

/// Spark's ascending order, with nulls first at every level.
fn ordering(values: &ArrayRef) -> Result<DynComparator> {
    let values = canonical_floats(values)?;
    Ok(make_comparator(&values, &values, SortOptions::default())?)
}

fn extreme(call: Call, wanted: Ordering) -> Result<Expr> {
    let element = call.orderable_element_type(0)?;
    call.kernel(element, move |args| {
        let elements = Elements::of(&args[0])?;
        let (compare, nulls) = (ordering(&elements.values)?, elements.values.logical_nulls());
        let best = |range: Option<Range<usize>>| {
            let present = range?.filter(|index| is_valid(&nulls, *index));
            present.reduce(|best, next| if compare(next, best) == wanted { next } else { best })
        };
        gather(&elements.values, elements.ranges().map(best))
    })
}

fn sort_array(call: Call) -> Result<Expr> {
    let data_type = types::array(call.orderable_element_type(0)?);
    let call = call.or_default(1, true);
    let Some(&ScalarValue::Boolean(Some(ascends))) = call.args[1].constant() else {
        return Err(call.wants(1, "a constant BOOLEAN"));
    };
    call.kernel(data_type, move |args| {
        let elements = Elements::of(&args[0])?;
        let compare = ordering(&elements.values)?;
        sorted(&elements, |left, right| if ascends { compare(left, right) } else { compare(right, left) })
    })
}

/// `array_sort` with no comparator.
pub fn with_nulls_last(call: Call) -> Result<Expr> {
    // Spark's name for the column spells out the comparator.
    const COMPARATOR: &str = "lambdafunction((IF(((x IS NULL) AND (x IS NULL)), 0, (IF((x IS NULL), 1, \
        (IF((x IS NULL), -1, (IF((x < x), -1, (IF((x > x), 1, 0)))))))))), x, x)";
    let data_type = types::array(call.orderable_element_type(0)?);
    let name = format!("array_sort({}, {})", call.args[0].name, COMPARATOR.replace('x', VARIABLE));
    call.named(name).kernel(data_type, |args| {
        let elements = Elements::of(&args[0])?;
        let (compare, nulls) = (ordering(&elements.values)?, elements.values.logical_nulls());
        sorted(&elements, |left, right| {
            is_valid(&nulls, right).cmp(&is_valid(&nulls, left)).then_with(|| compare(left, right))
        })
    })
}

fn sorted(elements: &Elements, compare: impl Fn(usize, usize) -> Ordering) -> Result<ArrayRef> {
    reordered(elements, |indexes| indexes.sort_by(|left, right| compare(*left, *right)))
}

fn reordered(elements: &Elements, mut reorder: impl FnMut(&mut [usize])) -> Result<ArrayRef> {
    let mut order: Vec<usize> = (0..elements.values.len()).collect();
    elements.ranges().flatten().for_each(|range| reorder(&mut order[range]));
    elements.with_values(gather(&elements.values, order.into_iter().map(Some))?).into_arrays()
}

fn shuffle(call: Call) -> Result<Expr> {
    let data_type = types::array(call.element_type(0)?);
    Expr::volatile_kernel(call.name, Volatility::ByRow, data_type, call.args, |args, _| {
        let mut random = rand::rng();
        reordered(&Elements::of(&args[0])?, |indexes| indexes.shuffle(&mut random))
    })
    .map(Expr::one_of_a_kind)
}

/// A stable merge sort of all rows at once, for an order that is costly to ask about one pair at a time.
///
/// `precedes` is given pairs of a later and an earlier element, and says for each whether the later one must come
/// first. Its answers need not be consistent.
pub fn sort_in_step(
    elements: &Elements,
    precedes: impl Fn(&[usize], &[usize]) -> Result<Vec<bool>>,
) -> Result<ArrayRef> {
    let mut order: Vec<usize> = (0..elements.values.len()).collect();
    let mut width = 1;
    loop {
        let pairs_of_runs = |row: Range<usize>| {
            let middles = (row.start + width..row.end).step_by(2 * width);
            middles.map(move |middle| (middle - width..middle, middle..row.end.min(middle + width)))
        };
        let runs: Vec<_> = elements.ranges().flatten().flat_map(pairs_of_runs).collect();
        if runs.is_empty() {
            return elements
                .with_values(gather(&elements.values, order.into_iter().map(Some))?)
                .into_arrays();
        }
        // Each element of a left run searches the right run for its place.
        let mut searches: Vec<(usize, Range<usize>)> =
            runs.iter().flat_map(|(left, right)| left.clone().map(|at| (order[at], right.clone()))).collect();
        loop {
            let open: Vec<_> = searches.iter_mut().filter(|(_, rest)| !rest.is_empty()).collect();
            if open.is_empty() {
                break;
            }
            let (later, earlier): (Vec<usize>, Vec<usize>) =
                open.iter().map(|(element, rest)| (order[rest.start.midpoint(rest.end)], *element)).unzip();
            for ((_, rest), is_after) in open.into_iter().zip(precedes(&later, &earlier)?) {
                let middle = rest.start.midpoint(rest.end);
                *rest = if is_after { middle + 1..rest.end } else { rest.start..middle };
            }
        }
        let mut merged = Vec::new();
        for ((left, mut right), searches) in runs.into_iter().zip(searches.chunks(width)) {
            merged.clear();
            for (element, place) in searches {
                let passed = right.start.max(place.start);
                merged.extend(&order[right.start..passed]);
                merged.push(*element);
                right.start = passed;
            }
            order[left.start..right.start].copy_from_slice(&merged);
        }
        width *= 2;
    }
}
