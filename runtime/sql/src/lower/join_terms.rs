//! Sorts a join's conditions by what can be done with them. Sides are numbered: 0 is the left and 1 the right.

use std::ops::RangeInclusive;

use arrow::datatypes::DataType;
use chrono_tz::Tz;
use datafusion_common::ScalarValue;
use rillway_core::text::{MICROS_PER_DAY, MICROS_PER_SECOND};

use crate::expr::{ColumnIds, Expr};
use crate::state_names::order_of;

/// An interval's whole days follow the wall clock, so outside UTC they may be this much longer or shorter.
const CLOCK_CHANGE_MICROS: i64 = 2 * 3_600_000_000;

#[derive(Default)]
pub struct Terms {
    /// By side: values that must be equal.
    pub keys: [Vec<Expr>; 2],
    /// By key: whether null equals null.
    pub is_null_safe: Vec<bool>,
    pub rest: Vec<Expr>,
}

/// The right time less the left one, in microseconds, lies in `difference`. An open end is the least or greatest i64.
pub struct TimeRange {
    pub times: [Expr; 2],
    pub difference: RangeInclusive<i64>,
}

impl Terms {
    pub fn of(conditions: &[Expr], sides: &[ColumnIds; 2]) -> Self {
        let (mut terms, mut equalities) = (Self::default(), Vec::new());
        for condition in conditions {
            let operands = condition
                .as_call("=")
                .or_else(|| condition.as_call("<=>"))
                .filter(|_| !condition.varies_by_row());
            match operands.and_then(|operands| one_of_each([&operands[0], &operands[1]], sides)) {
                Some((pair, _)) => equalities.push((pair, condition.as_call("<=>").is_some())),
                None => terms.rest.push(condition.clone()),
            }
        }
        equalities.sort_by_cached_key(|(pair, _)| pair.map(order_of));
        for ([left, right], is_null_safe) in equalities {
            terms.keys[0].push(left.clone());
            terms.keys[1].push(right.clone());
            terms.is_null_safe.push(is_null_safe);
        }
        terms
    }

    /// A side's keys in which a null matches nothing.
    pub fn strict_keys(&self, side: usize) -> impl Iterator<Item = &Expr> {
        self.keys[side]
            .iter()
            .zip(&self.is_null_safe)
            .filter(|(_, is_null_safe)| !**is_null_safe)
            .map(|(key, _)| key)
    }

    /// Takes out the conditions that read only these columns.
    pub fn take_about(&mut self, side: &ColumnIds) -> Vec<Expr> {
        self.rest
            .extract_if(.., |condition| !condition.varies_by_row() && condition.columns().is_subset(side))
            .collect()
    }

    /// Finds what bounds one side's time by the other's, and takes out the conditions that it fully stands for.
    pub fn take_time_range(&mut self, sides: &[ColumnIds; 2], zone: Tz) -> Option<TimeRange> {
        let bounds = self.rest.iter().filter_map(|condition| bound(condition, sides, zone));
        let event_times =
            |range: &TimeRange| range.times.iter().filter(|time| time.event_time.is_some()).count();
        let times = bounds.map(|(range, _)| range).rev().max_by_key(event_times)?.times;
        let mut difference = i64::MIN..=i64::MAX;
        self.rest.retain(|condition| {
            let Some((range, is_exact)) =
                bound(condition, sides, zone).filter(|(range, _)| range.times == times)
            else {
                return true;
            };
            difference = *difference.start().max(range.difference.start())
                ..=*difference.end().min(range.difference.end());
            !is_exact
        });
        Some(TimeRange { times, difference })
    }
}

/// Puts the left side's operand first, and says whether that swapped them.
fn one_of_each<'a>([first, second]: [&'a Expr; 2], sides: &[ColumnIds; 2]) -> Option<([&'a Expr; 2], bool)> {
    let side_of = |value: &Expr| {
        Some(value.columns())
            .filter(|ids| !ids.is_empty())
            .and_then(|ids| sides.iter().position(|side| ids.is_subset(side)))
    };
    match (side_of(first)?, side_of(second)?) {
        (0, 1) => Some(([first, second], false)),
        (1, 0) => Some(([second, first], true)),
        _ => None,
    }
}

/// The range that a comparison sets, and whether exactly.
fn bound(condition: &Expr, sides: &[ColumnIds; 2], zone: Tz) -> Option<(TimeRange, bool)> {
    let (symbol, operands) =
        ["<", "<=", ">", ">="].into_iter().find_map(|symbol| Some((symbol, condition.as_call(symbol)?)))?;
    let (lesser, greater) =
        if symbol.starts_with('<') { (&operands[0], &operands[1]) } else { (&operands[1], &operands[0]) };
    let in_seconds = lesser.data_type.is_numeric();
    let ((lesser, lesser_shift), (greater, greater_shift)) = (shifted_time(lesser)?, shifted_time(greater)?);
    let slack = if zone != Tz::UTC && lesser_shift.abs().max(greater_shift.abs()) >= MICROS_PER_DAY {
        CLOCK_CHANGE_MICROS
    } else if in_seconds {
        // A cast to a number may cut off the fraction.
        MICROS_PER_SECOND - 1
    } else {
        0
    };
    let is_exact = slack == 0;
    // What the greater time must exceed the lesser by.
    let least = lesser_shift - greater_shift + i64::from(symbol.len() == 1) - slack;
    let (times, is_swapped) = one_of_each([lesser, greater], sides)?;
    Some((
        TimeRange {
            times: times.map(Expr::clone),
            difference: if is_swapped { i64::MIN..=-least } else { least..=i64::MAX },
        },
        is_exact,
    ))
}

/// A timestamp column, perhaps cast to seconds, and the microseconds that are added to it.
fn shifted_time(value: &Expr) -> Option<(&Expr, i64)> {
    const MOST_SHIFT: i64 = i64::MAX / 4;
    if value.column_id().is_some() {
        return matches!(value.data_type, DataType::Timestamp(..)).then_some((value, 0));
    }
    if let Some([inner]) = value.as_call("cast").or_else(|| value.as_call("comparable")) {
        return shifted_time(inner)
            .filter(|_| matches!(value.data_type, DataType::Int64 | DataType::Float64));
    }
    let (sign, operands) =
        value.as_call("+").map(|operands| (1, operands)).or_else(|| Some((-1, value.as_call("-")?)))?;
    let (time, shift) = shifted_time(&operands[0])?;
    let micros = match *operands[1].constant()? {
        ScalarValue::DurationMicrosecond(micros) => micros?,
        ScalarValue::Int64(seconds) => seconds?.checked_mul(MICROS_PER_SECOND)?,
        ScalarValue::Float64(Some(seconds)) if seconds.fract() == 0.0 => {
            (seconds as i64).checked_mul(MICROS_PER_SECOND)?
        }
        _ => return None,
    };
    let shift = micros.checked_mul(sign)?.checked_add(shift)?;
    (-MOST_SHIFT..MOST_SHIFT).contains(&shift).then_some((time, shift))
}
