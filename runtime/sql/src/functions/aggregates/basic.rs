//! Counts, and the aggregates that keep one value.

use arrow::datatypes::DataType::{Boolean, Int32, Null};
use rillway_core::Result;
use rillway_operators::aggregate::FoldKind;

use super::{flag, fold, named_after_first, require_orderable};
use crate::expr::{Expr, call_name};
use crate::functions::collections::member_of;
use crate::functions::conditional::case;
use crate::functions::{ANY, Builtin, Call, builtin};

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("bit_and", 1..=1, |call| bits(call, FoldKind::BitAnd)),
    builtin("bit_or", 1..=1, |call| bits(call, FoldKind::BitOr)),
    builtin("bit_xor", 1..=1, |call| bits(call, FoldKind::BitXor)),
    builtin("bool_and every", 1..=1, |call| extreme(call.coerce(0, &Boolean)?, FoldKind::Min)),
    builtin("bool_or any some", 1..=1, |call| extreme(call.coerce(0, &Boolean)?, FoldKind::Max)),
    builtin("count", 1..=ANY, |call| count(call.args)),
    builtin("count_if", 1..=1, |call| {
        let call = call.coerce(0, &Boolean)?;
        count(vec![case(vec![(call.arg(0), Expr::literal(true))], None, call.zone)?])
    }),
    builtin("first first_value any_value", 1..=2, |call| by_arrival(call, "first", FoldKind::First)),
    builtin("last last_value", 1..=2, |call| by_arrival(call, "last", FoldKind::Last)),
    builtin("max", 1..=1, |call| extreme(call, FoldKind::Max)),
    builtin("max_by", 2..=2, |call| extreme_by(call, FoldKind::MaxBy)),
    builtin("min", 1..=1, |call| extreme(call, FoldKind::Min)),
    builtin("min_by", 2..=2, |call| extreme_by(call, FoldKind::MinBy)),
];

pub(super) fn count(mut args: Vec<Expr>) -> Result<Expr> {
    let name = call_name("count", &args);
    args.retain(|arg| arg.constant().is_none_or(|value| value.is_null()));
    Ok(fold("count", FoldKind::Count, args)?.named(name))
}

fn bits(call: Call, kind: FoldKind) -> Result<Expr> {
    let call = match call.type_of(0) {
        Null => call.coerce(0, &Int32)?,
        integer if integer.is_integer() => call,
        _ => return Err(call.wants(0, "an integer")),
    };
    fold(call.name, kind, call.args)
}

fn extreme(call: Call, kind: FoldKind) -> Result<Expr> {
    require_orderable(&call, 0)?;
    fold(call.name, kind, call.args)
}

fn extreme_by(call: Call, kind: FoldKind) -> Result<Expr> {
    require_orderable(&call, 1)?;
    member_of(fold(call.name, kind, call.args)?, "value")
}

fn by_arrival(call: Call, name: &str, kind: FoldKind) -> Result<Expr> {
    let ignores_nulls = flag(&call, 1)?;
    let value = named_after_first(call).arg(0);
    let state = if ignores_nulls {
        fold(&format!("{name}_not_null"), kind, vec![value])
    } else {
        // The constant tells a null value from a row that FILTER has rejected.
        fold(name, kind, vec![value, Expr::literal(true)])
    };
    member_of(state?, "value")
}
