//! The calls that stand for subqueries until filters have moved.
//!
//! Their arguments are the subquery's number, the outer query's columns that it reads, and the operands of an IN.

use crate::expr::Expr;

pub const EXISTS: &str = "EXISTS subquery";
pub const MEMBER: &str = "IN subquery";
pub const NOT_MEMBER: &str = "NOT IN subquery";
pub const SCALAR: &str = "scalar subquery";

pub fn is_placeholder(value: &Expr) -> bool {
    [EXISTS, MEMBER, NOT_MEMBER, SCALAR].iter().any(|question| value.as_call(question).is_some())
}

pub fn has_placeholder(value: &Expr) -> bool {
    value.find(&is_placeholder).is_some()
}

/// Spark makes such a subquery a join after one pass over the filters. So a condition with one stops where it meets
/// another filter, and no condition passes a projection that selects one.
pub fn has_correlated_value(value: &Expr) -> bool {
    value.find(&|part| part.as_call(SCALAR).is_some_and(|args| args.len() > 1)).is_some()
}
