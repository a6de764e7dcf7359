//! Time windows: tumbling, sliding and sessions.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray, TimestampMicrosecondArray};
use arrow::datatypes::{DataType, DurationMicrosecondType, Fields, TimestampMicrosecondType};
use datafusion_common::ScalarValue;
use rillway_core::{Error, Result, types};
use rillway_crds::interval;
use rillway_operators::expand::Slide;

use super::{Builtin, Call, builtin};
use crate::expr::Expr;
use crate::expr::rowwise::{self, Micros, Text};
use crate::functions::collections::member_of;
use crate::nested;

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin(SESSION, 2..=2, session),
    builtin(WINDOW, 2..=4, window),
    builtin(WINDOW_TIME, 1..=1, |call| window_time(&call)),
];

pub const WINDOW: &str = "window";
pub const SESSION: &str = "session_window";
const WINDOW_TIME: &str = "window_time";
/// Each row goes into this many groups at most.
const MOST_OVERLAPS: i64 = 100_000;

pub(super) fn keeps_event_time(function: &str) -> bool {
    [WINDOW, SESSION, WINDOW_TIME].contains(&function)
}

/// The time by which an event-time column is late or closed: itself, or a window's end.
pub fn instant_of(value: Expr) -> Result<Expr> {
    if matches!(value.data_type, DataType::Struct(_)) { member_of(value, "end") } else { Ok(value) }
}

/// A call of `window`, taken apart. Only a tumbling one can be computed as it stands.
pub struct Window {
    pub time: Expr,
    pub shape: Slide,
}

fn window(call: Call) -> Result<Expr> {
    let micros = |index: usize| match call.args.get(index).map(Expr::constant) {
        None => Ok(None),
        Some(Some(ScalarValue::DurationMicrosecond(Some(micros)))) => Ok(Some(*micros)),
        Some(_) => signed_micros(call.constant_text(index)?).map(Some).map_err(Error::invalid),
    };
    let length = micros(1)?.unwrap_or_default();
    let (slide, offset) = (micros(2)?.unwrap_or(length), micros(3)?.unwrap_or(0));
    if length <= 0 || slide <= 0 || slide > length || offset.unsigned_abs() >= slide.unsigned_abs() {
        return Err(Error::invalid(
            "a window's length and slide must be positive, its slide at most its length, and its start time shorter than its slide.",
        ));
    }
    if length / slide > MOST_OVERLAPS {
        return Err(Error::invalid(format!(
            "a row would be in more than {MOST_OVERLAPS} windows. Give them a longer slide."
        )));
    }
    let shape = Slide { length, slide, offset };
    // A SELECT list that repeats GROUP BY's `window(window, ...)` finds the new window under that name.
    if Window::of(&call.args[0]).is_some_and(|inner| inner.shape == shape) {
        return Ok(call.arg(0));
    }
    let time = time_of(call)?;
    let (event_time, bounds) = (time.event_time, DataType::Struct(bounds_of(&time.data_type)));
    let args = [time].into_iter().chain([length, slide, offset].map(Expr::literal)).collect();
    let window = Expr::kernel(WINDOW, bounds, args, move |args| match slide == length {
        true => with_starts(&ends(&args[0], length, offset), length),
        false => Err(Error::bad_data("a sliding window can stand only in a SELECT list or in GROUP BY.")),
    });
    Ok(window?.with_event_time(event_time))
}

/// The first argument as a timestamp.
fn time_of(call: Call) -> Result<Expr> {
    match call.type_of(0) {
        DataType::Struct(_) => window_time(&call),
        DataType::Timestamp(..) => Ok(call.arg(0)),
        _ => Ok(call.coerce(0, &types::timestamp())?.arg(0)),
    }
}

/// The last instant of a window.
fn window_time(call: &Call) -> Result<Expr> {
    let time_type = match call.type_of(0) {
        DataType::Struct(fields) => {
            fields.first().map(|start| start.data_type()).filter(|time| bounds_of(time) == *fields)
        }
        _ => None,
    };
    let time_type = time_type
        .filter(|time| matches!(time, DataType::Timestamp(..)))
        .ok_or_else(|| call.wants(0, "a window"))?;
    let time = Expr::kernel(WINDOW_TIME, time_type.clone(), vec![call.arg(0)], |args| {
        Ok(earlier(&nested::member(&args[0], 1)?, 1))
    });
    Ok(time?.with_event_time(call.args[0].event_time))
}

/// A row's own window, which an aggregate merges with its neighbours'.
fn session(call: Call) -> Result<Expr> {
    let gap = match call.type_of(1) {
        DataType::Duration(_) => call.arg(1),
        DataType::Utf8 => {
            call.args[1]
                .constant()
                .map(|_| signed_micros(call.constant_text(1)?).map_err(Error::invalid))
                .transpose()?;
            let read = |args: &[ArrayRef]| {
                rowwise::map::<Text, Micros>(args, |text| {
                    signed_micros(text).map(Some).map_err(Error::bad_data)
                })
            };
            Expr::kernel("gap", types::day_time_interval(), vec![call.arg(1)], read)?
        }
        _ => return Err(call.wants(1, "an interval, or a string such as '5 minutes'")),
    };
    let time = time_of(call)?;
    let (event_time, fields) = (time.event_time, bounds_of(&time.data_type));
    let window = Expr::kernel(SESSION, DataType::Struct(fields.clone()), vec![time, gap], move |args| {
        let (starts, gaps) = (
            args[0].as_primitive::<TimestampMicrosecondType>(),
            args[1].as_primitive::<DurationMicrosecondType>(),
        );
        let ends: TimestampMicrosecondArray = starts
            .iter()
            .zip(gaps)
            .map(|(start, gap)| start?.checked_add(gap.filter(|gap| *gap > 0)?))
            .collect();
        let (nulls, ends) =
            (ends.nulls().cloned(), Arc::new(ends.with_data_type(starts.data_type().clone())));
        Ok(Arc::new(StructArray::try_new(fields.clone(), vec![args[0].clone(), ends], nulls)?))
    });
    Ok(window?.with_event_time(event_time))
}

fn signed_micros(text: &str) -> Result<i64, String> {
    let (sign, text) = text.trim().strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    Ok(sign * interval::parse(text)?.as_micros() as i64)
}

pub fn is_window(value: &Expr) -> bool {
    value.as_call(WINDOW).or_else(|| value.as_call(SESSION)).is_some()
}

impl Window {
    pub fn of(expr: &Expr) -> Option<Self> {
        let [time, length, slide, offset] = expr.as_call(WINDOW)? else { return None };
        let micros = |expr: &Expr| match expr.constant()? {
            ScalarValue::Int64(micros) => *micros,
            _ => None,
        };
        Some(Self {
            time: time.clone(),
            shape: Slide { length: micros(length)?, slide: micros(slide)?, offset: micros(offset)? },
        })
    }

    pub fn is_sliding(&self) -> bool {
        self.shape.slide != self.shape.length
    }

    /// The end of each row's pane, which for a tumbling window is the window: all that a key needs.
    pub fn pane_end(&self) -> Result<Expr> {
        let (Slide { length, slide, offset }, pane) = (self.shape, self.shape.pane());
        let end =
            Expr::kernel("pane_end", self.time.data_type.clone(), vec![self.time.clone()], move |args| {
                Ok(ends(&args[0], pane, offset))
            });
        let name = format!("window({}, {length}us, {slide}us, {offset}us).end", self.time.definition);
        Ok(end?.with_detail(&name).named(name))
    }

    /// The window that ends at `end`.
    pub fn ending_at(&self, end: Expr) -> Result<Expr> {
        let length = self.shape.length;
        let window =
            Expr::kernel("ending_at", DataType::Struct(bounds_of(&end.data_type)), vec![end], move |args| {
                with_starts(&args[0], length)
            });
        Ok(window?.with_event_time(self.time.event_time))
    }
}

fn bounds_of(time: &DataType) -> Fields {
    ["start", "end"].into_iter().map(|name| types::field(name, time.clone())).collect()
}

fn ends(times: &dyn Array, length: i64, offset: i64) -> ArrayRef {
    // Neighbours mostly share a window, which saves the division.
    let mut last = 0..0;
    let ends = times.as_primitive::<TimestampMicrosecondType>().values().iter().map(|time| {
        if !last.contains(time) {
            let start = time.saturating_sub(time.wrapping_sub(offset).rem_euclid(length));
            last = start..start.saturating_add(length);
        }
        last.end
    });
    Arc::new(
        TimestampMicrosecondArray::new(ends.collect(), times.nulls().cloned())
            .with_data_type(times.data_type().clone()),
    )
}

fn earlier(times: &dyn Array, by: i64) -> ArrayRef {
    let shifted: TimestampMicrosecondArray =
        times.as_primitive::<TimestampMicrosecondType>().unary(|time| time.saturating_sub(by));
    Arc::new(shifted.with_data_type(times.data_type().clone()))
}

fn with_starts(ends: &ArrayRef, length: i64) -> Result<ArrayRef> {
    Ok(Arc::new(StructArray::try_new(
        bounds_of(ends.data_type()),
        vec![earlier(ends, length), ends.clone()],
        ends.nulls().cloned(),
    )?))
}
