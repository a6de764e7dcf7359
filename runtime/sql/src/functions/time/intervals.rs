//! Interval literals, and arithmetic of intervals with each other and with numbers.

use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowPrimitiveType, AsArray};
use arrow::datatypes::DataType::{self, Decimal128, Float64, Int64};
use arrow::datatypes::{Decimal128Type, Float64Type, Int64Type, i256};
use datafusion_common::ScalarValue;
use rillway_core::{Error, Result};

use super::arithmetic::Operator;
use crate::cast::coerce;
use crate::cast::interval::{counts, from_counts};
use crate::expr::Expr;
use crate::functions::operation::{Arithmetic, Fault, Pairs};
use crate::interval::{self, Span};

/// `written` is all that follows INTERVAL, without quotes.
pub fn literal(written: &str) -> Result<Expr> {
    let (count, span) = interval::parse(written)
        .map_err(|why| Error::invalid(format!("`{written}` is not an interval: {why}.")))?;
    let value = match span.data_type() {
        DataType::Duration(_) => ScalarValue::DurationMicrosecond(Some(count)),
        _ => ScalarValue::IntervalYearMonth(count.try_into().ok()),
    };
    let mut name = String::new();
    span.write(count, &mut name);
    Ok(Expr::literal(value).named(name).with_interval_span(Some(span)))
}

impl Operator {
    /// Of two intervals of one kind, whose widest span is `kind`.
    pub(super) fn of_intervals(self, left: Expr, right: Expr, kind: Span) -> Result<Option<Expr>> {
        let sign = match self.operation {
            Arithmetic::Add => 1,
            Arithmetic::Subtract => -1,
            Arithmetic::IntegerDivide => {
                let divide = |a: i64, b| {
                    a.checked_div(b).ok_or(if b == 0 { Fault::DivisionByZero } else { Fault::Overflow })
                };
                return self.of_counts::<Int64Type>([left, right], Int64, divide).map(Some);
            }
            _ => return Ok(None),
        };
        let add = move |a: i64, b: i64| kind.fit(i128::from(a) + sign * i128::from(b)).ok_or(Fault::Overflow);
        self.of_counts::<Int64Type>([left, right], kind.data_type(), add).map(Some)
    }

    /// An interval times or divided by a number, rounded half away from zero.
    pub(super) fn scale(self, interval: Expr, number: Expr, kind: Span) -> Result<Expr> {
        let divides = self.operation == Arithmetic::Divide;
        let fit = move |count: Option<i128>| count.and_then(|count| kind.fit(count)).ok_or(Fault::Overflow);
        let exact = move |count: i64, unscaled: i128, one: i128| {
            let (times, by) = if divides { (one, unscaled) } else { (unscaled, one) };
            if by == 0 {
                return Err(Fault::DivisionByZero);
            }
            let (product, by) = (i256::from(count) * i256::from_i128(times), i256::from_i128(by));
            // The truncated quotient of twice the product is odd exactly when the fraction is a half or more.
            let two = i256::from(2);
            let twice = product * two / by;
            fit((twice / two + twice % two).to_i128())
        };
        let scaled = match number.data_type {
            Decimal128(_, scale) => {
                let one = 10_i128.pow(scale as u32);
                self.of_counts::<Decimal128Type>([interval, number], kind.data_type(), move |count, by| {
                    exact(count, by, one)
                })
            }
            _ if number.data_type.is_integer() => {
                let args = [interval, coerce(number, &Int64, self.zone)?];
                self.of_counts::<Int64Type>(args, kind.data_type(), move |count, by| {
                    exact(count, by.into(), 1)
                })
            }
            _ => {
                let args = [interval, coerce(number, &Float64, self.zone)?];
                self.of_counts::<Float64Type>(args, kind.data_type(), move |count, by| {
                    if divides && by == 0.0 {
                        return Err(Fault::DivisionByZero);
                    }
                    let scaled = if divides { count as f64 / by } else { count as f64 * by };
                    fit(scaled.is_finite().then_some(scaled.round() as i128))
                })
            }
        };
        Ok(scaled?.with_interval_span(Some(kind)))
    }

    /// A kernel that sees each interval as its count of months or microseconds.
    fn of_counts<B: ArrowPrimitiveType>(
        self,
        args: [Expr; 2],
        returns: DataType,
        compute: impl Fn(i64, B::Native) -> Result<i64, Fault> + Send + Sync + 'static,
    ) -> Result<Expr> {
        let Self { operation, on_error, .. } = self;
        Expr::kernel(operation.symbol(), returns.clone(), args.into(), move |args| {
            let plain = |array: &ArrayRef| match Span::widest(array.data_type()) {
                Some(_) => Arc::new(counts(array)),
                None => array.clone(),
            };
            let args: &[ArrayRef] = &[plain(&args[0]), plain(&args[1])];
            let result = Pairs { operation, args, on_error, returns: &Int64 }
                .apply::<Int64Type, B, Int64Type>(&compute)?;
            if returns == Int64 { Ok(result) } else { from_counts(result.as_primitive(), &returns) }
        })
    }
}
