//! Comparisons and three-valued logic.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Datum, RecordBatch, Scalar, make_comparator};
use arrow::buffer::BooleanBuffer;
use arrow::compute::SortOptions;
use arrow::compute::kernels::{boolean, cmp};
use arrow::datatypes::{DataType, FieldRef, Float32Type, Float64Type};
use chrono_tz::Tz;
use datafusion_expr::Operator;
use datafusion_physical_expr::expressions::{Literal, in_list as hashed_in_list};
use rillway_core::{Error, Result, row, types};
use rillway_operators::expression::{Expression, evaluate, from_datafusion};

use super::{Builtin, Call, builtin};
use crate::cast::coerce;
use crate::coercion::{common_type, is_orderable, operand_type, unify};
use crate::expr::Expr;
use crate::expr::guard::{Guard, present};
use crate::expr::rowwise::any_null;

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("equal_null", 2..=2, |call| {
        compare(Operator::IsNotDistinctFrom, call.arg(0), call.arg(1), call.zone)
    }),
    builtin("isnull", 1..=1, |call| as_operator(is_null(call.arg(0))?, call)),
    builtin("isnotnull", 1..=1, |call| as_operator(is_not_null(call.arg(0))?, call)),
];

pub const AND: &str = "AND";

/// Keeps the name that the operator gave its result.
fn as_operator(result: Expr, call: Call) -> Result<Expr> {
    drop(call.named(&*result.name));
    Ok(result)
}

fn symbol_of(operator: Operator) -> &'static str {
    match operator {
        Operator::Lt => "<",
        Operator::LtEq => "<=",
        Operator::Gt => ">",
        Operator::GtEq => ">=",
        Operator::IsNotDistinctFrom => "<=>",
        _ => "=",
    }
}

/// `operator` is one that [`symbol_of`] names.
pub fn compare(operator: Operator, left: Expr, right: Expr, zone: Tz) -> Result<Expr> {
    let symbol = symbol_of(operator);
    let name = format!("({} {symbol} {})", left.name, right.name);
    let right = with_member_names_of(&left.data_type, right)?;
    let common = common_type(&operand_type(&left, &right), &operand_type(&right, &left))
        .filter(is_orderable)
        .ok_or_else(|| {
            Error::invalid(format!(
                "{} and {} cannot be compared, in `{name}`.",
                types::ddl(&left.data_type),
                types::ddl(&right.data_type)
            ))
        })?;
    let common = if common.is_null() { DataType::Boolean } else { common };
    let args = vec![comparable(coerce(left, &common, zone)?)?, comparable(coerce(right, &common, zone)?)?];
    let guard = Guard::default();
    let comparison = Expr::lazy_kernel(symbol, DataType::Boolean, args, move |args, batch| {
        let left = evaluate(&args[0], batch)?;
        if let Some(constant) = args[1].downcast_ref::<Literal>().filter(|_| !left.data_type().is_nested()) {
            let constant = constant.value().to_array().map_err(from_datafusion)?;
            return Ok(Arc::new(match compare_to_double(operator, &left, &constant) {
                Some(results) => results,
                None => compare_plain(operator, &left, &Scalar::new(constant))?,
            }));
        }
        let right = match operator {
            Operator::IsNotDistinctFrom => evaluate(&args[1], batch)?,
            _ => guard.evaluate(&args[1], batch, || present(std::slice::from_ref(&left), left.len()))?,
        };
        Ok(Arc::new(compare_columns(operator, &left, &right)?))
    });
    Ok(comparison?.named(name))
}

/// Structs that differ only in their members' names can be compared.
fn with_member_names_of(model: &DataType, value: Expr) -> Result<Expr> {
    fn renamed(model: &DataType, own: &DataType) -> DataType {
        match (model, own) {
            (DataType::List(model), DataType::List(own)) => {
                types::array(renamed(model.data_type(), own.data_type()))
            }
            (DataType::Struct(model), DataType::Struct(own)) if model.len() == own.len() => {
                let member = |(model, own): (&FieldRef, &FieldRef)| {
                    types::field(model.name(), renamed(model.data_type(), own.data_type()))
                };
                DataType::Struct(model.iter().zip(own).map(member).collect())
            }
            _ => own.clone(),
        }
    }
    if renamed(model, &value.data_type) == *model { coerce(value, model, Tz::UTC) } else { Ok(value) }
}

/// Arrow's total order of doubles is slow. Beside a number the processor's will do, if NaN counts as the greater.
fn compare_to_double(operator: Operator, left: &ArrayRef, constant: &ArrayRef) -> Option<BooleanArray> {
    let left = left.as_primitive_opt::<Float64Type>()?;
    let limit = constant.as_primitive_opt::<Float64Type>()?.iter().next()?.filter(|limit| !limit.is_nan())?;
    let results = match operator {
        Operator::Lt => bits_of(left.values(), |value| value < limit),
        Operator::LtEq => bits_of(left.values(), |value| value <= limit),
        Operator::Gt => !&bits_of(left.values(), |value| value <= limit),
        Operator::GtEq => !&bits_of(left.values(), |value| value < limit),
        _ => return None,
    };
    Some(BooleanArray::new(results, left.nulls().cloned()))
}

/// In two steps, so that the first is done by vectors.
fn bits_of(values: &[f64], holds: impl Fn(f64) -> bool) -> BooleanBuffer {
    // Multiplying by this gathers each byte's lowest bit in the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let mut bytes: Vec<u8> = values.iter().map(|value| holds(*value).into()).collect();
    bytes.resize(values.len().next_multiple_of(8), 0);
    let pack = |eight: &[u8; 8]| (u64::from_le_bytes(*eight).wrapping_mul(GATHER) >> 56) as u8;
    BooleanBuffer::new(Vec::from_iter(bytes.as_chunks().0.iter().map(pack)).into(), 0, values.len())
}

fn compare_plain(operator: Operator, left: &dyn Datum, right: &dyn Datum) -> Result<BooleanArray> {
    let kernel = match operator {
        Operator::Lt => cmp::lt,
        Operator::LtEq => cmp::lt_eq,
        Operator::Gt => cmp::gt,
        Operator::GtEq => cmp::gt_eq,
        Operator::IsNotDistinctFrom => cmp::not_distinct,
        _ => cmp::eq,
    };
    Ok(kernel(left, right)?)
}

/// Both are [`comparable`]. Inside an array or a struct, a null equals a null and is less than any value.
pub fn compare_columns(operator: Operator, left: &ArrayRef, right: &ArrayRef) -> Result<BooleanArray> {
    if !left.data_type().is_nested() {
        return compare_plain(operator, left, right);
    }
    let order = make_comparator(left, right, SortOptions::default())?;
    let values = BooleanBuffer::collect_bool(left.len(), |row| match operator {
        Operator::Lt => order(row, row).is_lt(),
        Operator::LtEq => order(row, row).is_le(),
        Operator::Gt => order(row, row).is_gt(),
        Operator::GtEq => order(row, row).is_ge(),
        _ => order(row, row).is_eq(),
    });
    let nulls = any_null(&[left.clone(), right.clone()]).filter(|_| operator != Operator::IsNotDistinctFrom);
    Ok(BooleanArray::new(values, nulls))
}

fn holds_floats(data_type: &DataType) -> bool {
    match data_type {
        DataType::List(element) => holds_floats(element.data_type()),
        DataType::Struct(members) => members.iter().any(|member| holds_floats(member.data_type())),
        other => other.is_floating(),
    }
}

/// Arrow tells `-0.0` from `0.0` and one NaN from another, and Spark does not.
pub fn comparable(value: Expr) -> Result<Expr> {
    if !holds_floats(&value.data_type) {
        return Ok(value);
    }
    let name = value.name.clone();
    Ok(Expr::kernel("comparable", value.data_type.clone(), vec![value], |args| canonical_floats(&args[0]))?
        .named(name))
}

pub fn canonical_floats(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Float32 => Arc::new(
            array
                .as_primitive::<Float32Type>()
                .unary::<_, Float32Type>(|x| if x.is_nan() { f32::NAN } else { x + 0.0 }),
        ),
        DataType::Float64 => Arc::new(
            array
                .as_primitive::<Float64Type>()
                .unary::<_, Float64Type>(|x| if x.is_nan() { f64::NAN } else { x + 0.0 }),
        ),
        other if !holds_floats(other) => array.clone(),
        nested => {
            let keys = row::encode_keys(std::slice::from_ref(array), array.len())?;
            row::decode(std::slice::from_ref(nested), keys.iter().flatten())?.remove(0)
        }
    })
}

pub fn in_list(value: Expr, list: Vec<Expr>, zone: Tz) -> Result<Expr> {
    let name = format!("({} IN {})", value.name, crate::expr::call_name("", &list));
    let list = list
        .into_iter()
        .map(|item| with_member_names_of(&value.data_type, item))
        .collect::<Result<Vec<_>>>()?;
    let (args, common) = unify("the values of IN", [value].into_iter().chain(list).collect(), zone)?;
    if !is_orderable(&common) {
        return Err(Error::invalid(format!("{} cannot be compared, in `{name}`.", types::ddl(&common))));
    }
    if common.is_null() || common.is_nested() || args[1..].iter().any(|item| item.constant().is_none()) {
        return Ok(Expr::sharing(args, |args| equals_any(&args[0], &args[1..], zone))?.named(name));
    }
    let args = args.into_iter().map(comparable).collect::<Result<_>>()?;
    let membership = Expr::physical("IN", DataType::Boolean, args, |args, schema| {
        hashed_in_list(args[0].clone(), args[1..].to_vec(), &false, schema).map_err(from_datafusion)
    });
    Ok(membership?.named(name))
}

/// There is at least one candidate. Halving keeps a long list from making a deep expression.
fn equals_any(value: &Expr, candidates: &[Expr], zone: Tz) -> Result<Expr> {
    if let [only] = candidates {
        return compare(Operator::Eq, value.clone(), only.clone(), zone);
    }
    let (first, second) = candidates.split_at(candidates.len() / 2);
    or(equals_any(value, first, zone)?, equals_any(value, second, zone)?)
}

/// Refuses anything that is not a condition. `what` says where it stands.
pub fn condition(what: &str, value: Expr) -> Result<Expr> {
    match value.data_type {
        DataType::Boolean | DataType::Null => coerce(value, &DataType::Boolean, Tz::UTC),
        _ => Err(Error::invalid(format!(
            "{what} needs a BOOLEAN, but `{}` is {}.",
            value.name,
            types::ddl(&value.data_type)
        ))),
    }
}

/// AND, OR and NOT also read a string.
fn operand(word: &str, value: Expr) -> Result<Expr> {
    match value.data_type {
        DataType::Utf8 => coerce(value, &DataType::Boolean, Tz::UTC),
        _ => condition(word, value),
    }
}

pub fn and(left: Expr, right: Expr) -> Result<Expr> {
    connective(AND, false, left, right)
}

pub fn or(left: Expr, right: Expr) -> Result<Expr> {
    connective("OR", true, left, right)
}

/// `decisive` is the value of the left side with which the right side does not matter.
fn connective(word: &'static str, decisive: bool, left: Expr, right: Expr) -> Result<Expr> {
    let name = format!("({} {word} {})", left.name, right.name);
    let guard = Guard::default();
    let compute = move |args: &[Expression], batch: &RecordBatch| {
        let left = evaluate(&args[0], batch)?;
        let left = left.as_boolean();
        let is_open = || left.iter().map(|value| Some(value != Some(decisive))).collect();
        let right = guard.evaluate(&args[1], batch, is_open)?;
        let combine = if decisive { boolean::or_kleene } else { boolean::and_kleene };
        Ok(Arc::new(combine(left, right.as_boolean())?) as ArrayRef)
    };
    Ok(Expr::lazy_kernel(
        word,
        DataType::Boolean,
        vec![operand(word, left)?, operand(word, right)?],
        compute,
    )?
    .named(name))
}

/// The parts of a condition between its ANDs, in order.
pub fn conjuncts(condition: &Expr) -> Vec<Expr> {
    match condition.as_call(AND) {
        Some(sides) => sides.iter().flat_map(conjuncts).collect(),
        None => vec![condition.clone()],
    }
}

pub fn not(value: Expr) -> Result<Expr> {
    let name = format!("(NOT {})", value.name);
    let args = vec![operand("NOT", value)?];
    Ok(Expr::kernel("NOT", DataType::Boolean, args, |args| {
        Ok(Arc::new(boolean::not(args[0].as_boolean())?))
    })?
    .named(name))
}

pub fn is_null(value: Expr) -> Result<Expr> {
    let name = format!("({} IS NULL)", value.name);
    Ok(Expr::kernel("IS NULL", DataType::Boolean, vec![value], |args| {
        Ok(Arc::new(boolean::is_null(&args[0])?))
    })?
    .named(name))
}

pub fn is_not_null(value: Expr) -> Result<Expr> {
    let name = format!("({} IS NOT NULL)", value.name);
    Ok(Expr::kernel("IS NOT NULL", DataType::Boolean, vec![value], |args| {
        Ok(Arc::new(boolean::is_not_null(&args[0])?))
    })?
    .named(name))
}
