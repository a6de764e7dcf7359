//! Sums and averages.

use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowPrimitiveType, AsArray, PrimitiveArray};
use arrow::datatypes::DataType::{self, Decimal128, Duration, Float64, Int64, Interval, Timestamp};
use arrow::datatypes::{DurationMicrosecondType, Int64Type, IntervalYearMonthType};
use rillway_core::Result;
use rillway_operators::aggregate::FoldKind;

use super::basic::count;
use super::fold;
use crate::cast::{OnError, coerce};
use crate::expr::{Expr, call_name};
use crate::functions::collections::member_of;
use crate::functions::conditional::case;
use crate::functions::operation::Arithmetic;
use crate::functions::predicate::is_not_null;
use crate::functions::{Builtin, Call, arithmetic, builtin, decimal};

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("avg mean try_avg", 1..=1, |call| {
        let call = summable(call)?;
        average(&call, call.arg(0))
    }),
    builtin("regr_avgx", 2..=2, |call| average_of_pairs(call, 1)),
    builtin("regr_avgy", 2..=2, |call| average_of_pairs(call, 0)),
    builtin("sum try_sum", 1..=1, |call| {
        let call = summable(call)?;
        sum(&call, call.arg(0), Int64)
    }),
];

fn summable(mut call: Call) -> Result<Call> {
    match call.type_of(0) {
        Duration(_) | Interval(_) => Ok(call),
        Timestamp(_, Some(_)) => {
            call.args[0] = coerce(call.arg(0), &Float64, call.zone)?;
            Ok(call)
        }
        _ => call.coerce_to_number(0),
    }
}

/// Integers are summed as `integers_as`.
fn sum(call: &Call, value: Expr, integers_as: DataType) -> Result<Expr> {
    let sum_type = match value.data_type {
        Decimal128(precision, scale) => decimal::bounded(i32::from(precision) + 10, scale.into()),
        Duration(_) | Interval(_) => value.data_type.clone(),
        ref number if number.is_integer() => integers_as,
        _ => Float64,
    };
    let mut inputs = vec![coerce(value.clone(), &sum_type, call.zone)?];
    if call.on_error() == OnError::Null && sum_type != Float64 {
        return member_of(fold("try_sum", FoldKind::TrySum, inputs)?, "sum");
    }
    let name = call_name("sum", &inputs);
    if value.data_type == Int64 && sum_type == Float64 {
        // Two BIGINTs can be one DOUBLE, and DISTINCT must still tell them apart.
        inputs.push(value);
    }
    Ok(fold("sum", FoldKind::Sum, inputs)?.named(name))
}

fn average(call: &Call, value: Expr) -> Result<Expr> {
    // A group with no values has a null sum, so its count of zero divides nothing.
    let (sum, count) = (sum(call, value.clone(), Float64)?, count(vec![value.clone()])?);
    match value.data_type {
        Decimal128(precision, scale) => {
            let returns = decimal::bounded(i32::from(precision) + 4, i32::from(scale) + 4);
            let count = coerce(count, &Decimal128(20, 0), call.zone)?;
            decimal::compute(Arithmetic::Divide, sum, count, returns, call.on_error())
        }
        Duration(_) => {
            Expr::kernel("avg", value.data_type, vec![sum, count], divide::<DurationMicrosecondType>)
        }
        Interval(_) => {
            Expr::kernel("avg", value.data_type, vec![sum, count], divide::<IntervalYearMonthType>)
        }
        _ => arithmetic::binary(Arithmetic::Divide, sum, count, OnError::Fail, call.zone),
    }
}

/// The average of one argument, over the rows that have both.
fn average_of_pairs(call: Call, index: usize) -> Result<Expr> {
    let call = call.coerce_to_number(0)?.coerce_to_number(1)?;
    let value = case(vec![(is_not_null(call.arg(1 - index))?, call.arg(index))], None, call.zone)?;
    average(&call, value)
}

/// Sums of intervals by their counts, rounded half up.
fn divide<T>(args: &[ArrayRef]) -> Result<ArrayRef>
where
    T: ArrowPrimitiveType<Native: Into<i128> + TryFrom<i128>>,
{
    let pairs = args[0].as_primitive::<T>().iter().zip(args[1].as_primitive::<Int64Type>());
    let averages = pairs.map(|(sum, count)| {
        let (sum, count): (i128, i128) = (sum?.into(), count?.into());
        T::Native::try_from((2 * sum + sum.signum() * count).checked_div(2 * count)?).ok()
    });
    Ok(Arc::new(averages.collect::<PrimitiveArray<T>>()))
}
