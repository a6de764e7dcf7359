//! Which operators dates, timestamps and intervals have, and those that move or compare times.

use arrow::array::ArrowPrimitiveType;
use arrow::datatypes::DataType::{self, Date32, Duration, Int32, Interval, Null, Timestamp, Utf8};
use arrow::datatypes::{
    Date32Type, DurationMicrosecondType, Int32Type, IntervalYearMonthType, TimestampMicrosecondType,
};
use chrono_tz::Tz;
use rillway_core::text::{MICROS_PER_DAY, to_local};
use rillway_core::{Result, types};

use super::calendar;
use super::shift::counts_days;
use crate::cast::{OnError, cast, coerce};
use crate::expr::Expr;
use crate::functions::operation::Arithmetic::{self, Add, Divide, Multiply, Subtract};
use crate::functions::operation::{Fault, Pairs};
use crate::interval::Span;

#[derive(Clone, Copy)]
pub(super) struct Operator {
    pub operation: Arithmetic,
    pub on_error: OnError,
    pub zone: Tz,
}

/// None if the operation does not take these types.
pub fn arithmetic(
    operation: Arithmetic,
    left: Expr,
    right: Expr,
    on_error: OnError,
    zone: Tz,
) -> Result<Option<Expr>> {
    let result = Operator { operation, on_error, zone }.bind(left, right)?;
    Ok(result.map(|result| result.with_detail(format_args!("{on_error:?}"))))
}

impl Operator {
    fn bind(self, left: Expr, right: Expr) -> Result<Option<Expr>> {
        let bare_name = format!("{} {} {}", left.name, self.operation.symbol(), right.name);
        let name = format!("({bare_name})");
        let is_number = |data_type: &DataType| data_type.is_numeric() || matches!(data_type, Utf8 | Null);
        let kinds = (Span::widest(&left.data_type), Span::widest(&right.data_type));
        let result = match (self.operation, &left.data_type, &right.data_type, kinds) {
            (Multiply | Divide, _, number, (Some(kind), _)) if is_number(number) => {
                self.scale(left, right, kind)?.named(name)
            }
            (Multiply, number, _, (_, Some(_))) if is_number(number) => return self.bind(right, left),
            (Add | Subtract, Null, other, (_, Some(_))) => {
                return self.bind(coerce(left, other, self.zone)?, right);
            }
            (Add | Subtract, other, Null, (Some(_), _)) => {
                let null = coerce(right, other, self.zone)?;
                return self.bind(left, null);
            }
            (_, _, _, (Some(kind), Some(other))) if kind == other => {
                return Ok(self.of_intervals(left, right, kind)?.map(|result| result.named(name)));
            }
            (Add, Duration(_) | Interval(_), Date32 | Timestamp(..) | Utf8, _) => {
                return self.bind(right, left);
            }
            (Add, Null, Date32 | Timestamp(..), _) => return self.bind(right, left),
            (Add, count, Date32, _) if counts_days(count) => return self.bind(right, left),
            (Add, Date32 | Timestamp(..), Null, _) => {
                return self.bind(left, Expr::null(&types::day_time_interval())?);
            }
            (Add | Subtract, Date32, Duration(_), _) if right.interval_span == Some(Span::DAYS) => {
                let days = format!("extractansiintervaldays({})", right.name);
                let days = if self.operation == Add { days } else { format!("(- {days})") };
                let name = format!("date_add({}, {days})", left.name);
                self.move_date(left, coerce(right, &Int32, self.zone)?)?.named(name)
            }
            (Add | Subtract, Date32 | Timestamp(..) | Utf8, Duration(_), _)
            | (Add | Subtract, Date32 | Timestamp(..), Interval(_), _) => {
                self.add_interval(left, right)?.named(bare_name)
            }
            (Subtract, Timestamp(..), Timestamp(..) | Date32 | Utf8 | Null, _)
            | (Subtract, Date32 | Utf8 | Null, Timestamp(..), _) => {
                self.between_times(left, right)?.named(name)
            }
            (Subtract, Date32 | Utf8 | Null, Date32, _) | (Subtract, Date32, Utf8 | Null, _) => {
                self.between_dates(left, right)?.named(name)
            }
            (Add | Subtract, Date32, count, _) if counts_days(count) => {
                let function = if self.operation == Add { "date_add" } else { "date_sub" };
                let name = format!("{function}({}, {})", left.name, right.name);
                self.move_date(left, coerce(right, &Int32, self.zone)?)?.named(name)
            }
            _ => return Ok(None),
        };
        Ok(Some(result))
    }

    fn kernel<A: ArrowPrimitiveType, B: ArrowPrimitiveType, O: ArrowPrimitiveType>(
        self,
        args: [Expr; 2],
        returns: DataType,
        compute: impl Fn(A::Native, B::Native) -> Option<O::Native> + Send + Sync + 'static,
    ) -> Result<Expr> {
        let Self { operation, on_error, .. } = self;
        Expr::kernel(operation.symbol(), returns.clone(), args.into(), move |args| {
            Pairs { operation, args, on_error, returns: &returns }
                .apply::<A, B, O>(|a, b| compute(a, b).ok_or(Fault::Overflow))
        })
    }

    fn sign(self) -> i64 {
        if self.operation == Add { 1 } else { -1 }
    }

    fn move_date(self, date: Expr, days: Expr) -> Result<Expr> {
        let shift = if self.operation == Add { i32::checked_add } else { i32::checked_sub };
        self.kernel::<Date32Type, Int32Type, Date32Type>([date, days], Date32, shift)
    }

    /// Joins read their time bounds from this call: its arguments are the time and the interval, as they were given.
    fn add_interval(self, time: Expr, interval: Expr) -> Result<Expr> {
        type Time = TimestampMicrosecondType;
        let (sign, returns) = (self.sign(), time.data_type.clone());
        let zone = if returns == types::timestamp_ntz() { Tz::UTC } else { self.zone };
        match (&returns, &interval.data_type) {
            (Timestamp(..), Duration(_)) => self.kernel::<Time, DurationMicrosecondType, Time>(
                [time, interval],
                returns,
                move |time, by| calendar::add_day_time(time, by.checked_mul(sign)?, zone),
            ),
            (Timestamp(..), _) => self.kernel::<Time, IntervalYearMonthType, Time>(
                [time, interval],
                returns,
                move |time, by| calendar::add_months_to_time(time, i64::from(by) * sign, zone),
            ),
            (Date32, Interval(_)) => self.kernel::<Date32Type, IntervalYearMonthType, Date32Type>(
                [time, interval],
                returns,
                move |days, by| calendar::add_months(days, i64::from(by) * sign),
            ),
            _ => {
                let moved =
                    self.add_interval(cast(time, &types::timestamp(), self.on_error, zone)?, interval)?;
                if returns == Utf8 { coerce(moved, &Utf8, zone) } else { Ok(moved) }
            }
        }
    }

    /// As the wall clock shows it, so that noon to noon is always a day.
    fn between_times(self, end: Expr, start: Expr) -> Result<Expr> {
        type Time = TimestampMicrosecondType;
        let sides = [&end.data_type, &start.data_type];
        let (common, zone) = if sides.contains(&&types::timestamp_ntz()) {
            (types::timestamp_ntz(), Tz::UTC)
        } else {
            (types::timestamp(), self.zone)
        };
        let args =
            [cast(end, &common, self.on_error, self.zone)?, cast(start, &common, self.on_error, self.zone)?];
        let interval = self.kernel::<Time, Time, DurationMicrosecondType>(
            args,
            types::day_time_interval(),
            move |end, start| to_local(end, zone).checked_sub(to_local(start, zone)),
        );
        Ok(interval?.with_interval_span(Some(Span::DAY_TO_SECOND)))
    }

    fn between_dates(self, end: Expr, start: Expr) -> Result<Expr> {
        let args =
            [cast(end, &Date32, self.on_error, self.zone)?, cast(start, &Date32, self.on_error, self.zone)?];
        let interval = self.kernel::<Date32Type, Date32Type, DurationMicrosecondType>(
            args,
            types::day_time_interval(),
            |end, start| (i64::from(end) - i64::from(start)).checked_mul(MICROS_PER_DAY),
        );
        Ok(interval?.with_interval_span(Some(Span::DAYS)))
    }
}
