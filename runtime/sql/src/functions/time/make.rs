//! Dates, times and intervals from their parts.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::DataType::{Decimal128, Int32, Utf8};
use arrow::datatypes::{Decimal128Type, Int32Type, Int64Type};
use rillway_core::text::{MICROS_PER_DAY, Zone, days_from_civil};
use rillway_core::{Error, Result, types};

use super::arguments::{Named, in_range};
use super::clock::read_zone;
use crate::cast::OnError;
use crate::cast::interval::from_counts;
use crate::expr::rowwise::{self, Date, Int, Long, Micros, SqlType, Timestamp, TimestampNtz, any_null};
use crate::expr::{Expr, call_name};
use crate::functions::operation::Arithmetic;
use crate::functions::{self, Builtin, Call, arithmetic, builtin};
use crate::interval::{Span, Unit};

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("make_date", 3..=3, make_date),
    builtin(
        "make_timestamp make_timestamp_ltz try_make_timestamp try_make_timestamp_ltz",
        6..=7,
        make_timestamp::<Timestamp>,
    ),
    builtin("make_timestamp_ntz try_make_timestamp_ntz", 6..=6, make_timestamp::<TimestampNtz>),
    builtin("make_dt_interval", 0..=4, make_dt_interval),
    builtin("make_interval", 0..=7, make_interval),
    builtin("make_ym_interval", 0..=2, make_ym_interval),
];

fn date(year: i32, month: i32, day: i32) -> Option<i64> {
    days_from_civil(year, month.try_into().ok()?, day.try_into().ok()?)
}

fn make_date(call: Call) -> Result<Expr> {
    call.map::<(Int, Int, Int), Date>(|(year, month, day)| match date(year, month, day) {
        Some(days) => in_range("make_date", days.try_into().ok()),
        None => Err(Error::bad_data(format!(
            "[DATETIME_FIELD_OUT_OF_BOUNDS] there is no date {year}-{month}-{day}."
        ))),
    })
}

/// Computes each row that has no null from its first `N` integers, and the microseconds of the decimal after them.
fn of_parts<const N: usize>(
    args: &[ArrayRef],
    compute: impl Fn([i32; N], i128, usize) -> Result<Option<i64>>,
) -> Result<Vec<Option<i64>>> {
    let integers: [_; N] = std::array::from_fn(|index| args[index].as_primitive::<Int32Type>());
    let (seconds, nulls) = (args[N].as_primitive::<Decimal128Type>(), any_null(args));
    let compute = |row| match &nulls {
        Some(nulls) if nulls.is_null(row) => Ok(None),
        _ => compute(integers.map(|column| column.value(row)), seconds.value(row), row),
    };
    (0..seconds.len()).map(compute).collect()
}

fn make_timestamp<T: SqlType<Owned = i64>>(call: Call) -> Result<Expr> {
    // Spark leaves the zone out of this one's name.
    let short_name = (call.name == "try_make_timestamp").then(|| call_name(call.name, &call.args[..6]));
    let call = short_name.into_iter().fold(call, Call::named);
    let call = call.coerce_all(&[Int32, Int32, Int32, Int32, Int32, Decimal128(16, 6), Utf8])?;
    let (name, on_error) = (call.name, call.on_error());
    let default = if T::data_type() == types::timestamp() { Zone::Region(call.zone) } else { Zone::Fixed(0) };
    let named_zone = (call.args.len() == 7).then(|| Named::of(&call, 6, read_zone)).transpose()?;
    call.kernel(T::data_type(), move |args| {
        let times = of_parts(args, |parts @ [year, month, day, hour, minute], micros, row| {
            let zone = match &named_zone {
                Some(zone) => *zone.get(args[6].as_string::<i32>().value(row))?,
                None => default,
            };
            match wall_clock(parts, micros).and_then(|local| zone.instant(local)) {
                None if on_error == OnError::Fail => Err(Error::bad_data(format!(
                    "[DATETIME_FIELD_OUT_OF_BOUNDS] there is no time {year}-{month}-{day} {hour}:{minute}:{}. Use `try_{name}` to get NULL instead.",
                    micros as f64 / 1e6
                ))),
                time => Ok(time),
            }
        });
        times.map(T::collect)
    })
}

/// A leap second, exactly 60, starts the next minute.
fn wall_clock([year, month, day, hour, minute]: [i32; 5], micros: i128) -> Option<i128> {
    let is_time = (0..24).contains(&hour) && (0..60).contains(&minute) && (0..=60_000_000).contains(&micros);
    is_time.then_some(total_micros(date(year, month, day)?, hour, minute, micros))
}

fn total_micros(days: i64, hours: i32, minutes: i32, micros: i128) -> i128 {
    let minutes = i128::from(hours) * 60 + i128::from(minutes);
    i128::from(days) * i128::from(MICROS_PER_DAY) + minutes * i128::from(Unit::Minute.size()) + micros
}

fn make_dt_interval(call: Call) -> Result<Expr> {
    let call = (0..3).fold(call, |call, index| call.or_default(index, 0));
    let call = call.or_default(3, "0.000000").coerce_all(&[Int32, Int32, Int32, Decimal128(18, 6)])?;
    let name = call.name;
    let interval = call.kernel(Micros::data_type(), move |args| {
        let intervals = of_parts(args, |[days, hours, minutes], micros, _| {
            in_range(name, total_micros(days.into(), hours, minutes, micros).try_into().ok())
        });
        intervals.map(Micros::collect)
    });
    Ok(interval?.with_interval_span(Some(Span::DAY_TO_SECOND)))
}

/// Spark's own result has a legacy type that mixes months and days. This gives whichever of the two is in use.
fn make_interval(call: Call) -> Result<Expr> {
    let call = (0..6).fold(call, |call, index| call.or_default(index, 0)).or_default(6, "0.000000");
    let is_zero = |arg: &Expr| arg.constant().is_some_and(|value| value.to_string().parse() == Ok(0.0));
    let (months, rest) = call.args.split_at(2);
    if months.iter().all(is_zero) {
        let calculate =
            |operation, left, right| arithmetic::binary(operation, left, right, OnError::Fail, call.zone);
        let days = calculate(
            Arithmetic::Add,
            calculate(Arithmetic::Multiply, call.arg(2), Expr::literal(7))?,
            call.arg(3),
        )?;
        return functions::call("make_dt_interval", [&[days], &rest[2..]].concat(), call.zone);
    }
    match rest.iter().all(is_zero) {
        true => functions::call("make_ym_interval", months.to_vec(), call.zone),
        false => Err(Error::invalid(
            "an interval cannot mix months with days or less. Add `make_ym_interval` and `make_dt_interval` in turn.",
        )),
    }
}

fn make_ym_interval(call: Call) -> Result<Expr> {
    const SPAN: Span = Span::YEAR_TO_MONTH;
    let name = call.name;
    let call = call.or_default(0, 0).or_default(1, 0).coerce_all(&[Int32])?;
    let interval = call.kernel(SPAN.data_type(), move |args| {
        let months = rowwise::map::<(Int, Int), Long>(args, |(years, months)| {
            in_range(name, SPAN.fit(i128::from(years) * 12 + i128::from(months)))
        })?;
        from_counts(months.as_primitive::<Int64Type>(), &SPAN.data_type())
    });
    Ok(interval?.with_interval_span(Some(SPAN)))
}
