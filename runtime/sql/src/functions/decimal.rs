//! Decimal arithmetic, with Spark's result types. Results are rounded half up.

use arrow::datatypes::{DataType, Decimal128Type, i256};
use chrono_tz::Tz;
use rillway_core::Result;

use super::operation::{Arithmetic, Fault, Pairs};
use crate::cast::{OnError, cast, coerce};
use crate::coercion::{MOST_DIGITS, digits_of};
use crate::expr::Expr;

/// A result that needs more than 38 digits gives up its scale first, down to this.
const LEAST_SCALE: i32 = 6;

/// Each operand comes with the type that it has beside the other. One at least is a decimal.
pub fn binary(
    operation: Arithmetic,
    operands: [(Expr, DataType); 2],
    on_error: OnError,
    zone: Tz,
) -> Result<Expr> {
    let [(left, left_type), (right, right_type)] = operands;
    let (left_digits, right_digits) = (digits_of(&left_type), digits_of(&right_type));
    let (p1, s1) = left_digits.or(right_digits).unwrap_or_default();
    let (p2, s2) = right_digits.or(left_digits).unwrap_or_default();
    let (whole, scale) = match operation {
        Arithmetic::Add | Arithmetic::Subtract => ((p1 - s1).max(p2 - s2) + 1, s1.max(s2)),
        Arithmetic::Multiply => (p1 - s1 + p2 - s2 + 1, s1 + s2),
        Arithmetic::Divide => (p1 - s1 + s2, LEAST_SCALE.max(s1 + p2 + 1)),
        Arithmetic::IntegerDivide => (MOST_DIGITS, 0),
        Arithmetic::Remainder | Arithmetic::PositiveRemainder => ((p1 - s1).min(p2 - s2), s1.max(s2)),
    };
    let scale = scale.min((MOST_DIGITS - whole).max(LEAST_SCALE));
    let (left, right) = (coerce(left, &bounded(p1, s1), zone)?, coerce(right, &bounded(p2, s2), zone)?);
    let result = compute(operation, left, right, bounded(whole + scale, scale), on_error)?;
    if operation == Arithmetic::IntegerDivide {
        cast(result, &DataType::Int64, on_error, zone)
    } else {
        Ok(result)
    }
}

pub fn bounded(precision: i32, scale: i32) -> DataType {
    DataType::Decimal128(precision.clamp(1, MOST_DIGITS) as u8, scale.min(MOST_DIGITS) as i8)
}

/// Both operands are decimals.
pub fn compute(
    operation: Arithmetic,
    left: Expr,
    right: Expr,
    returns: DataType,
    on_error: OnError,
) -> Result<Expr> {
    let [(_, s1), (_, s2), (precision, scale)] =
        [&left.data_type, &right.data_type, &returns].map(|decimal| digits_of(decimal).unwrap_or_default());
    let common = s1.max(s2);
    // The powers of ten by which each operand is multiplied first, and the result divided afterwards.
    let shifts = match operation {
        Arithmetic::Multiply => [0, 0, s1 + s2 - scale],
        Arithmetic::Divide => [(scale + s2 - s1).max(0), (s1 - s2 - scale).max(0), 0],
        Arithmetic::IntegerDivide => [common - s1, common - s2, 0],
        _ => [common - s1, common - s2, common - scale],
    };
    let [left_factor, right_factor, excess] =
        shifts.map(|shift| i256::from(10).checked_pow(shift.unsigned_abs()));
    let limit = 10u128.pow(precision.unsigned_abs());
    let calculate = move |a: i128, b: i128| {
        let scaled = |value: i128, factor: Option<i256>| i256::from_i128(value).checked_mul(factor?);
        let (a, b) =
            (scaled(a, left_factor).ok_or(Fault::Overflow)?, scaled(b, right_factor).ok_or(Fault::Overflow)?);
        let exact = match operation {
            Arithmetic::Add => a.wrapping_add(b),
            Arithmetic::Subtract => a.wrapping_sub(b),
            Arithmetic::Multiply => a.wrapping_mul(b),
            _ if b == i256::ZERO => return Err(Fault::DivisionByZero),
            Arithmetic::Divide => divide_half_up(a, b),
            Arithmetic::IntegerDivide => a / b,
            Arithmetic::PositiveRemainder if (a % b).is_negative() => (a % b + b) % b,
            Arithmetic::Remainder | Arithmetic::PositiveRemainder => a % b,
        };
        let rounded = excess.map_or(i256::ZERO, |excess| divide_half_up(exact, excess));
        rounded.to_i128().filter(|value| value.unsigned_abs() < limit).ok_or(Fault::Overflow)
    };
    // Most sums and products need no rounding, and no more than 128 bits.
    let narrow_factors = left_factor
        .and_then(i256::to_i128)
        .zip(right_factor.and_then(i256::to_i128))
        .filter(|_| shifts[2] == 0);
    let quickly = move |a: i128, b: i128| {
        let (left_factor, right_factor) = narrow_factors?;
        let exact = match operation {
            Arithmetic::Add => a.checked_mul(left_factor)?.checked_add(b.checked_mul(right_factor)?),
            Arithmetic::Subtract => a.checked_mul(left_factor)?.checked_sub(b.checked_mul(right_factor)?),
            Arithmetic::Multiply => a.checked_mul(b),
            _ => None,
        };
        exact.filter(|value| value.unsigned_abs() < limit)
    };
    operation.kernel(returns.clone(), vec![left, right], move |args| {
        Pairs { operation, args, on_error, returns: &returns }
            .apply::<Decimal128Type, Decimal128Type, Decimal128Type>(|a, b| {
                quickly(a, b).map_or_else(|| calculate(a, b), Ok)
            })
    })
}

fn divide_half_up(dividend: i256, divisor: i256) -> i256 {
    if divisor == i256::ONE {
        return dividend;
    }
    let (quotient, remainder) = (dividend / divisor, (dividend % divisor).wrapping_abs());
    if remainder >= divisor.wrapping_abs() - remainder {
        quotient + dividend.signum() * divisor.signum()
    } else {
        quotient
    }
}
