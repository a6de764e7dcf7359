//! Binds `+`, `-`, `*`, `/`, `%`, `div` and their functions. All but the `try_` ones fail on overflow and on
//! division by zero.

use arrow::array::{Array, ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType};
use arrow::datatypes::DataType::{self, Decimal128, Float32, Float64, Int8, Int16, Int32, Int64, Null, Utf8};
use arrow::datatypes::{Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type};
use chrono_tz::Tz;
use rillway_core::{Error, Result, types};

use super::operation::{Arithmetic, Fault, Pairs, has_no_opposite};
use super::{Builtin, Call, builtin, decimal, time};
use crate::cast::{OnError, coerce};
use crate::coercion::{common_type, operand_type};
use crate::expr::Expr;

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("try_add", 2..=2, |call| called(call, Arithmetic::Add)),
    builtin("try_subtract", 2..=2, |call| called(call, Arithmetic::Subtract)),
    builtin("try_multiply", 2..=2, |call| called(call, Arithmetic::Multiply)),
    builtin("try_divide", 2..=2, |call| called(call, Arithmetic::Divide)),
    builtin("mod try_mod", 2..=2, |call| called(call, Arithmetic::Remainder)),
    builtin("pmod", 2..=2, |call| called(call, Arithmetic::PositiveRemainder)),
    builtin("negative", 1..=1, |call| negate(call.arg(0), call.zone)),
    builtin("positive", 1..=1, |call| {
        let name = format!("(+ {})", call.args[0].name);
        let call = call.named(name);
        signed(call.arg(0), call.zone)
    }),
];

fn called(call: Call, operation: Arithmetic) -> Result<Expr> {
    binary(operation, call.arg(0), call.arg(1), call.on_error(), call.zone)
}

pub fn binary(operation: Arithmetic, left: Expr, right: Expr, on_error: OnError, zone: Tz) -> Result<Expr> {
    let name = format!("({} {} {})", left.name, operation.symbol(), right.name);
    let (left_type, right_type) = (operand_type(&left, &right), operand_type(&right, &left));
    let mismatch = Error::invalid(format!(
        "`{}` cannot take {} and {}, in `{name}`.",
        operation.symbol(),
        types::ddl(&left.data_type),
        types::ddl(&right.data_type)
    ));
    if left_type.is_temporal() || right_type.is_temporal() {
        return time::arithmetic(operation, left, right, on_error, zone)?.ok_or(mismatch);
    }
    let result = match (operation, common_type(&left_type, &right_type).ok_or_else(|| mismatch.clone())?) {
        (Arithmetic::Divide, Decimal128(..)) if left_type == Null || right_type == Null => {
            Expr::null(&Float64)?
        }
        (_, Decimal128(..)) => {
            decimal::binary(operation, [(left, left_type), (right, right_type)], on_error, zone)?
        }
        (_, common) => {
            let data_type = match operation {
                _ if !(common.is_numeric() || common == Null) => return Err(mismatch),
                Arithmetic::IntegerDivide if common.is_floating() => return Err(mismatch),
                Arithmetic::IntegerDivide => Int64,
                Arithmetic::Divide => Float64,
                _ if common == Null => Float64,
                _ => common.clone(),
            };
            // A string beside an integer is read as one first, so `'1.5' / 2` fails as it does in Spark.
            let convert = |operand: Expr| match operand.data_type {
                Utf8 => coerce(coerce(operand, &common, zone)?, &data_type, zone),
                _ => coerce(operand, &data_type, zone),
            };
            let args = vec![convert(left)?, convert(right)?];
            operation.kernel(data_type, args, move |args| of_primitives(operation, args, on_error))?
        }
    };
    Ok(result.with_detail(format_args!("{on_error:?}")).named(name))
}

/// The operand of a unary `+` or `-`.
fn signed(operand: Expr, zone: Tz) -> Result<Expr> {
    match operand.data_type {
        Utf8 | Null => coerce(operand, &Float64, zone),
        DataType::Duration(_) | DataType::Interval(_) => Ok(operand),
        _ if operand.data_type.is_numeric() => Ok(operand),
        _ => Err(Error::invalid(format!(
            "`{}` is {}, which has no sign.",
            operand.name,
            types::ddl(&operand.data_type)
        ))),
    }
}

pub fn negate(operand: Expr, zone: Tz) -> Result<Expr> {
    let name = format!("(- {})", operand.name);
    let operand = signed(operand, zone)?;
    let negative = Expr::kernel("negative", operand.data_type.clone(), vec![operand], |args| {
        arrow::compute::kernels::numeric::neg(&args[0]).map_err(|_| has_no_opposite("-", args[0].data_type()))
    });
    Ok(negative?.named(name))
}

fn of_primitives(operation: Arithmetic, args: &[ArrayRef], on_error: OnError) -> Result<ArrayRef> {
    match args[0].data_type() {
        Int8 => of_type::<Int8Type>(operation, args, on_error),
        Int16 => of_type::<Int16Type>(operation, args, on_error),
        Int32 => of_type::<Int32Type>(operation, args, on_error),
        Int64 => of_type::<Int64Type>(operation, args, on_error),
        Float32 => of_type::<Float32Type>(operation, args, on_error),
        _ => of_type::<Float64Type>(operation, args, on_error),
    }
}

fn of_type<T: ArrowPrimitiveType>(
    operation: Arithmetic,
    args: &[ArrayRef],
    on_error: OnError,
) -> Result<ArrayRef> {
    let divisor = |value: T::Native| if value.is_zero() { Err(Fault::DivisionByZero) } else { Ok(value) };
    let overflow = |_| Fault::Overflow;
    let pairs = Pairs { operation, args, on_error, returns: &T::DATA_TYPE };
    match operation {
        Arithmetic::Add => pairs.apply::<T, T, T>(|a, b| a.add_checked(b).map_err(overflow)),
        Arithmetic::Subtract => pairs.apply::<T, T, T>(|a, b| a.sub_checked(b).map_err(overflow)),
        Arithmetic::Multiply => pairs.apply::<T, T, T>(|a, b| a.mul_checked(b).map_err(overflow)),
        Arithmetic::Divide | Arithmetic::IntegerDivide => {
            pairs.apply::<T, T, T>(|a, b| a.div_checked(divisor(b)?).map_err(overflow))
        }
        Arithmetic::Remainder => pairs.apply::<T, T, T>(|a, b| Ok(a.mod_wrapping(divisor(b)?))),
        Arithmetic::PositiveRemainder => pairs.apply::<T, T, T>(|a, b| {
            let remainder = a.mod_wrapping(divisor(b)?);
            Ok(if remainder < T::Native::ZERO {
                remainder.add_wrapping(b).mod_wrapping(b)
            } else {
                remainder
            })
        }),
    }
}
