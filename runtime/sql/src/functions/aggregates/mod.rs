//! Aggregate functions. Each is an expression over folds, which grouping moves into the aggregate operator.

mod basic;
mod collections;
mod distinct_count;
mod percentiles;
mod statistics;
mod sums;

use arrow::datatypes::DataType;
use datafusion_common::ScalarValue;
use rillway_core::{Result, types};
use rillway_operators::aggregate::FoldKind;

use super::{ANY, Builtin, Call, builtin};
use crate::coercion::is_orderable;
use crate::expr::Expr;

// Placeholders, which grouping sets replace.
pub const GROUPING: &str = "`grouping` call";
pub const GROUPING_ID: &str = "`grouping_id` call";

pub(super) const FAMILY: &[&[Builtin]] = &[
    &[
        builtin("grouping", 1..=1, |call| Expr::placeholder(GROUPING, DataType::Int8, call.args)),
        builtin("grouping_id", 0..=ANY, |call| Expr::placeholder(GROUPING_ID, DataType::Int64, call.args)),
    ],
    basic::FUNCTIONS,
    collections::FUNCTIONS,
    distinct_count::FUNCTIONS,
    percentiles::FUNCTIONS,
    statistics::FUNCTIONS,
    sums::FUNCTIONS,
];

/// Checkpoints store the state as `name(inputs)`, or under the column's name if the fold is a binder's whole
/// result. So that name must differ between folds that differ in meaning.
fn fold(name: &str, kind: FoldKind, inputs: Vec<Expr>) -> Result<Expr> {
    let input_types: Vec<_> = inputs.iter().map(|input| input.data_type.clone()).collect();
    Expr::fold(name, kind, kind.state_type(&input_types), inputs)
}

/// For an input whose type decides what a state means, but does not show in the state's own type.
fn typed_name(value: &Expr) -> String {
    format!("{}: {}", value.name, types::ddl(&value.data_type))
}

fn require_orderable(call: &Call, index: usize) -> Result<()> {
    if is_orderable(call.type_of(index)) {
        Ok(())
    } else {
        Err(call.wants(index, "of a type that can be ordered"))
    }
}

/// An optional argument that is false by default.
fn flag(call: &Call, index: usize) -> Result<bool> {
    match call.args.get(index).map(Expr::constant) {
        None => Ok(false),
        Some(Some(ScalarValue::Boolean(Some(flag)))) => Ok(*flag),
        Some(_) => Err(call.wants(index, "the constant true or false")),
    }
}

/// Leaves all arguments but the first out of the column's name.
fn named_after_first(call: Call) -> Call {
    let name = format!("{}({})", call.name, call.args[0].name);
    call.named(name)
}
