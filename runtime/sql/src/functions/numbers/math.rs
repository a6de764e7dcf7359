//! Functions of real numbers. Where Java computes one with fdlibm, `libm` gives the same digits.

use std::f64::consts::{E, LN_2, PI};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, BooleanArray, Float64Array};
use arrow::datatypes::DataType::{self, Float32, Float64};
use arrow::datatypes::{self as arrow_types, Float64Type};
use rillway_core::Result;

use crate::cast::coerce;
use crate::expr::Expr;
use crate::expr::rowwise::{Double, Long};
use crate::functions::conditional::case;
use crate::functions::operation::has_no_opposite;
use crate::functions::{Builtin, Call, builtin};

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("abs", 1..=1, abs),
    builtin("acos", 1..=1, |call| real(shouted(call), libm::acos)),
    builtin("acosh", 1..=1, |call| real(shouted(call), libm::acosh)),
    builtin("asin", 1..=1, |call| real(shouted(call), libm::asin)),
    builtin("asinh", 1..=1, |call| real(shouted(call), libm::asinh)),
    builtin("atan", 1..=1, |call| real(shouted(call), libm::atan)),
    builtin("atan2", 2..=2, |call| of_two(shouted(call), |y, x| Some(libm::atan2(y + 0.0, x + 0.0)))),
    builtin("atanh", 1..=1, |call| real(shouted(call), |x| 0.5 * (libm::log1p(x) - libm::log1p(-x)))),
    builtin("cbrt", 1..=1, |call| real(shouted(call), libm::cbrt)),
    builtin("cos", 1..=1, |call| real(shouted(call), f64::cos)),
    builtin("cosh", 1..=1, |call| real(shouted(call), libm::cosh)),
    builtin("cot", 1..=1, |call| real(shouted(call), |x| 1.0 / x.tan())),
    builtin("csc", 1..=1, |call| real(shouted(call), |x| 1.0 / x.sin())),
    builtin("degrees", 1..=1, |call| real(shouted(call), f64::to_degrees)),
    builtin("e", 0..=0, |call| constant(call, E)),
    builtin("exp", 1..=1, |call| real(shouted(call), libm::exp)),
    builtin("expm1", 1..=1, |call| real(shouted(call), libm::expm1)),
    builtin("hypot", 2..=2, |call| of_two(shouted(call), |x, y| Some(libm::hypot(x, y)))),
    builtin("isnan", 1..=1, |call| is_nan(call.coerce(0, &Float64)?.arg(0))),
    builtin("ln", 1..=1, |call| above(call, 0.0, libm::log)),
    builtin("log", 1..=2, log),
    builtin("log10", 1..=1, |call| above(shouted(call), 0.0, f64::log10)),
    builtin("log1p", 1..=1, |call| above(shouted(call), -1.0, libm::log1p)),
    builtin("log2", 1..=1, |call| above(shouted(call), 0.0, |x| libm::log(x) / LN_2)),
    builtin("nanvl", 2..=2, nanvl),
    builtin("pi", 0..=0, |call| constant(call, PI)),
    builtin("pow", 2..=2, |call| of_two(call, power)),
    builtin("power", 2..=2, |call| of_two(shouted(call), power)),
    builtin("radians", 1..=1, |call| real(shouted(call), f64::to_radians)),
    builtin("rint", 1..=1, |call| real(call, f64::round_ties_even)),
    builtin("sec", 1..=1, |call| real(shouted(call), |x| 1.0 / x.cos())),
    builtin("sign", 1..=1, |call| real(call, sign)),
    builtin("signum", 1..=1, |call| real(shouted(call), sign)),
    builtin("sin", 1..=1, |call| real(shouted(call), f64::sin)),
    builtin("sinh", 1..=1, |call| real(shouted(call), libm::sinh)),
    builtin("sqrt", 1..=1, |call| real(shouted(call), f64::sqrt)),
    builtin("tan", 1..=1, |call| real(shouted(call), f64::tan)),
    builtin("tanh", 1..=1, |call| real(shouted(call), libm::tanh)),
    builtin("width_bucket", 4..=4, |call| {
        call.map::<(Double, Double, Double, Long), Long>(|(x, from, to, count)| {
            Ok(bucket(x, from, to, count))
        })
    }),
];

/// Spark names most of these columns in upper case.
pub(super) fn shouted(call: Call) -> Call {
    let name = call.name.to_uppercase();
    call.named_as(name)
}

fn constant(call: Call, value: f64) -> Result<Expr> {
    shouted(call).kernel(Float64, move |_| Ok(Arc::new(Float64Array::from(vec![value]))))
}

fn real(call: Call, compute: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Result<Expr> {
    call.coerce(0, &Float64)?.kernel(Float64, move |args| {
        Ok(Arc::new(args[0].as_primitive::<Float64Type>().unary::<_, Float64Type>(&compute)))
    })
}

/// Null at and below `limit`.
fn above(call: Call, limit: f64, compute: fn(f64) -> f64) -> Result<Expr> {
    call.map::<Double, Double>(move |x| Ok(if x <= limit { None } else { Some(compute(x)) }))
}

fn of_two(call: Call, compute: fn(f64, f64) -> Option<f64>) -> Result<Expr> {
    call.map::<(Double, Double), Double>(move |(x, y)| Ok(compute(x, y)))
}

fn log(mut call: Call) -> Result<Expr> {
    if call.args.len() == 1 {
        let name = format!("LOG(E(), {})", call.args[0].name);
        call.args.insert(0, Expr::literal(E));
        call = call.named(name);
    }
    of_two(
        shouted(call),
        |base, x| if base <= 0.0 || x <= 0.0 { None } else { Some(libm::log(x) / libm::log(base)) },
    )
}

fn power(base: f64, exponent: f64) -> Option<f64> {
    // C makes 1 of these, and Java NaN.
    Some(if base.abs() == 1.0 && !exponent.is_finite() { f64::NAN } else { libm::pow(base, exponent) })
}

fn sign(x: f64) -> f64 {
    if x == 0.0 { x } else { x.signum() }
}

fn bucket(x: f64, from: f64, to: f64, count: i64) -> Option<i64> {
    if count <= 0 || count == i64::MAX || x.is_nan() || from == to || !from.is_finite() || !to.is_finite() {
        return None;
    }
    let (is_before, is_past) = if from < to { (x < from, x >= to) } else { (x > from, x <= to) };
    Some(match (is_before, is_past) {
        (true, _) => 0,
        (_, true) => count + 1,
        _ => ((count as f64 * (x - from) / (to - from)) as i64).saturating_add(1),
    })
}

fn abs(call: Call) -> Result<Expr> {
    fn each<T: ArrowPrimitiveType>(
        array: &dyn Array,
        abs: impl Fn(T::Native) -> Option<T::Native>,
    ) -> Result<ArrayRef> {
        let overflow = || has_no_opposite("abs", array.data_type());
        let values = array.as_primitive::<T>().try_unary::<_, T, _>(|x| abs(x).ok_or_else(overflow))?;
        Ok(Arc::new(values.with_data_type(array.data_type().clone())))
    }
    let is_interval = matches!(call.type_of(0), DataType::Duration(_) | DataType::Interval(_));
    let call = if is_interval { call } else { call.coerce_to_number(0)? };
    let returns = call.type_of(0).clone();
    call.kernel(returns, |args| match args[0].data_type() {
        DataType::Int8 => each::<arrow_types::Int8Type>(&args[0], i8::checked_abs),
        DataType::Int16 => each::<arrow_types::Int16Type>(&args[0], i16::checked_abs),
        DataType::Int32 => each::<arrow_types::Int32Type>(&args[0], i32::checked_abs),
        DataType::Int64 => each::<arrow_types::Int64Type>(&args[0], i64::checked_abs),
        DataType::Decimal128(..) => each::<arrow_types::Decimal128Type>(&args[0], i128::checked_abs),
        DataType::Duration(_) => each::<arrow_types::DurationMicrosecondType>(&args[0], i64::checked_abs),
        DataType::Interval(_) => each::<arrow_types::IntervalYearMonthType>(&args[0], i32::checked_abs),
        Float32 => each::<arrow_types::Float32Type>(&args[0], |x| Some(x.abs())),
        _ => each::<Float64Type>(&args[0], |x| Some(x.abs())),
    })
}

/// False for null. The value is a DOUBLE.
fn is_nan(value: Expr) -> Result<Expr> {
    Expr::kernel("isnan", DataType::Boolean, vec![value], |args| {
        let values = args[0].as_primitive::<Float64Type>().iter();
        Ok(Arc::new(values.map(|x| Some(x.is_some_and(f64::is_nan))).collect::<BooleanArray>()))
    })
}

fn nanvl(call: Call) -> Result<Expr> {
    let are_floats = *call.type_of(0) == Float32 && matches!(call.type_of(1), Float32 | DataType::Null);
    let call = call.coerce_all(&[if are_floats { Float32 } else { Float64 }])?;
    let is_nan = is_nan(coerce(call.arg(0), &Float64, call.zone)?)?;
    case(vec![(is_nan, call.arg(1))], Some(call.arg(0)), call.zone)
}
