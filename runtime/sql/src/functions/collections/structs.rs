//! Builds structs, and knows their members' names.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StructArray};
use arrow::datatypes::{DataType, Fields};
use rillway_core::{Error, Result, types};

use crate::expr::Expr;
use crate::functions::{ANY, Builtin, Call, builtin};

pub(super) const FUNCTIONS: &[Builtin] = &[builtin("named_struct", 2..=ANY, named_struct)];

pub const MEMBER: &str = "member";
pub const MEMBERS: &str = "members";

fn named_struct(call: Call) -> Result<Expr> {
    if !call.args.len().is_multiple_of(2) {
        return Err(Error::invalid(
            "`named_struct` takes names and values in turn, but its last name has no value.",
        ));
    }
    let member = |index| Ok((call.constant_text(index)?.to_owned(), call.arg(index + 1)));
    build((0..call.args.len()).step_by(2).map(member).collect::<Result<_>>()?)
}

/// Each member has its name, and there is at least one.
pub fn build(members: Vec<(String, Expr)>) -> Result<Expr> {
    let fields: Fields =
        members.iter().map(|(name, value)| types::field(name, value.data_type.clone())).collect();
    let values = members.into_iter().map(|(_, value)| value).collect();
    Expr::kernel("struct", DataType::Struct(fields.clone()), values, move |args| {
        of_columns(&fields, args.to_vec())
    })
}

pub fn of_columns(fields: &Fields, members: Vec<ArrayRef>) -> Result<ArrayRef> {
    let rows = members.first().map_or(1, Array::len);
    Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), members, None, rows)?))
}

/// The name of a column or a struct's member. What is computed has none of its own.
pub fn own_name(value: &Expr) -> Option<&str> {
    match value.as_call(MEMBER).or_else(|| value.as_call(MEMBERS)) {
        Some(args) => value.name.strip_prefix(&*args[0].name)?.strip_prefix('.'),
        None => (value.column_id().is_some() || value.name != value.definition).then_some(&value.name),
    }
}

/// The members of a struct, or of an array's structs.
pub fn fields_of(data_type: &DataType) -> Option<&Fields> {
    let inner = if let DataType::List(element) = data_type { element.data_type() } else { data_type };
    if let DataType::Struct(fields) = inner { Some(fields) } else { None }
}
