//! Turns an expression's syntax into a typed [`Expr`].

use std::sync::Arc;

use chrono_tz::Tz;
use datafusion_expr::Operator;
use rillway_core::user_code::Function;
use rillway_core::{Error, Result, types};
use sqlparser::ast::{
    self, AccessExpr, BinaryOperator, Expr as Ast, Spanned, Subscript, UnaryOperator, Value,
};

use super::literal;
use super::scope::Scope;
use super::subquery::Subqueries;
use crate::cast::{OnError, cast};
use crate::ddl::parse_type;
use crate::expr::{Expr, MOST_DEPTH, too_large};
use crate::functions::conditional::case;
use crate::functions::numbers::{combine_bits, invert_bits};
use crate::functions::operation::Arithmetic;
use crate::functions::predicate::{self, and, compare, not};
use crate::functions::window::{SESSION, WINDOW};
use crate::functions::{self, arithmetic, structs};
use crate::placeholder::{EXISTS, SCALAR};
use crate::syntax::{located, parts_of, unsupported};

/// Functions that need no parentheses, where no column has their name.
const BARE_FUNCTIONS: [&str; 3] = ["current_date", "current_timestamp", "current_timezone"];

#[derive(Clone, Copy)]
pub struct Binder<'a> {
    pub scope: &'a Scope,
    /// Names that count only where `scope` has none, such as the aliases of the SELECT list.
    pub fallback: Option<&'a Scope>,
    pub subqueries: &'a Subqueries,
    /// The user's, which come before the built-in ones.
    pub functions: &'a [Arc<dyn Function>],
    pub zone: Tz,
    /// How deep in its expression the syntax in hand is. The parser does not limit `a + b + c + ...`.
    pub depth: u32,
}

impl Binder<'_> {
    /// Names the result as Spark names an item of a SELECT list that has no alias.
    pub fn bind_unaliased(&self, item: &Ast) -> Result<Expr> {
        let value = self.bind(item)?;
        let (inner, is_cast) = match without_brackets(item) {
            Ast::Cast { expr, .. } => (without_brackets(expr), true),
            other => (other, false),
        };
        let name = match inner {
            Ast::Identifier(name) => Some(name).filter(|name| self.name(&[&name.value]).is_ok()),
            // A cast keeps the name of a column, but not of a struct's member.
            Ast::CompoundIdentifier(parts) if !is_cast || self.bind(inner)?.column_id().is_some() => {
                parts.last()
            }
            _ => None,
        };
        Ok(match name {
            Some(name) => value.aliased(name.value.as_str()),
            None if value.as_call(WINDOW).is_some() => value.aliased(WINDOW),
            None if value.as_call(SESSION).is_some() => value.aliased(SESSION),
            None => value,
        })
    }

    pub fn bind(&self, syntax: &Ast) -> Result<Expr> {
        if self.depth >= MOST_DEPTH {
            return Err(too_large());
        }
        Self { depth: self.depth + 1, ..*self }.bind_here(syntax)
    }

    fn bind_here(&self, syntax: &Ast) -> Result<Expr> {
        // Errors from the parts are located by the parts, so `here` wraps only this node's own.
        let here = |result: Result<Expr>| result.map_err(|error| located(error, syntax.span()));
        let zone = self.zone;
        match syntax {
            Ast::Nested(inner) => self.bind(inner),
            Ast::Identifier(name) => here(self.name(&[&name.value]).or_else(|unknown| {
                let is_call = BARE_FUNCTIONS.iter().any(|bare| bare.eq_ignore_ascii_case(&name.value))
                    && matches!(self.scope.lookup(&[&name.value]), Ok(None));
                if is_call { functions::call(&name.value, Vec::new(), zone) } else { Err(unknown) }
            })),
            Ast::CompoundIdentifier(parts) => {
                here(self.name(&parts.iter().map(|part| part.value.as_str()).collect::<Vec<_>>()))
            }
            Ast::Value(value) => here(literal::value(&value.value)),
            Ast::TypedString(ast::TypedString { data_type, value, .. }) => {
                let text = value.value.clone().into_string().unwrap_or_default();
                here(
                    parse_type(&data_type.to_string())
                        .and_then(|data_type| literal::typed(&data_type, &text, zone)),
                )
            }
            Ast::Interval(interval) => {
                here(functions::time::interval_literal(&self.bind(&interval.value)?.name))
            }
            Ast::Cast { kind, expr, data_type, format: None } => {
                here(self.cast(kind, self.bind(expr)?, data_type))
            }
            Ast::UnaryOp { op: UnaryOperator::Minus, expr } => {
                here(arithmetic::negate(self.bind(expr)?, zone))
            }
            Ast::UnaryOp { op: UnaryOperator::Plus, expr } => {
                here(functions::call("positive", vec![self.bind(expr)?], zone))
            }
            Ast::UnaryOp { op: UnaryOperator::BitwiseNot, expr } => here(invert_bits(self.bind(expr)?)),
            Ast::UnaryOp { op: UnaryOperator::Not | UnaryOperator::BangNot, expr } => {
                here(not(self.bind(expr)?))
            }
            Ast::BinaryOp { left, op, right } => here(self.binary(op, self.bind(left)?, self.bind(right)?)),
            Ast::IsNull(value) | Ast::IsUnknown(value) => predicate::is_null(self.bind(value)?),
            Ast::IsNotNull(value) | Ast::IsNotUnknown(value) => predicate::is_not_null(self.bind(value)?),
            Ast::IsTrue(value) => here(self.same(self.bind(value)?, Expr::literal(true))),
            Ast::IsFalse(value) => here(self.same(self.bind(value)?, Expr::literal(false))),
            Ast::IsNotTrue(value) => here(self.same(self.bind(value)?, Expr::literal(true)).and_then(not)),
            Ast::IsNotFalse(value) => here(self.same(self.bind(value)?, Expr::literal(false)).and_then(not)),
            Ast::IsNotDistinctFrom(left, right) => here(self.same(self.bind(left)?, self.bind(right)?)),
            Ast::IsDistinctFrom(left, right) => {
                here(self.same(self.bind(left)?, self.bind(right)?).and_then(not))
            }
            Ast::InList { expr, list, negated } => {
                here(negated_if(*negated, predicate::in_list(self.bind(expr)?, self.bind_all(list)?, zone)))
            }
            Ast::Between { expr, negated, low, high } => here(negated_if(
                *negated,
                self.between([self.bind(expr)?, self.bind(low)?, self.bind(high)?]),
            )),
            Ast::Like { negated, any, expr, pattern, escape_char } => {
                self.like("like", *negated, *any, [expr, pattern], escape_char.as_deref())
            }
            Ast::ILike { negated, any, expr, pattern, escape_char } => {
                self.like("ilike", *negated, *any, [expr, pattern], escape_char.as_deref())
            }
            Ast::RLike { negated, expr, pattern, .. } => {
                here(negated_if(*negated, functions::call("rlike", self.bind_all([&**expr, pattern])?, zone)))
            }
            Ast::Trim { trim_where, trim_what, expr, trim_characters: None } => {
                let characters = trim_what.as_ref().map(|characters| self.bind(characters)).transpose()?;
                here(self.trim(trim_where.as_ref(), characters, self.bind(expr)?))
            }
            Ast::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Ast::Struct { values, .. } if !values.is_empty() => self.structure(values, false),
            Ast::Tuple(values) => self.structure(values, true),
            Ast::Subquery(query) => here(self.subquery(SCALAR, query, Vec::new())),
            Ast::Exists { subquery, negated } => {
                here(negated_if(*negated, self.subquery(EXISTS, subquery, Vec::new())))
            }
            Ast::InSubquery { expr, subquery, negated } => here(self.membership(expr, subquery, *negated)),
            Ast::JsonAccess { .. } => here(Err(Error::invalid(
                "`value:path` is not supported. Use `get_json_object` or `from_json`.",
            ))),
            Ast::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            Ast::Function(call) if self.users_function(call).is_some() => {
                here(self.call(call, self.arguments(call)?))
            }
            Ast::Function(call) => match self.higher_order(call)? {
                Some(value) => Ok(value),
                None => here(self.call(call, self.arguments(call)?)),
            },
            other => here(Err(unsupported(format_args!(
                "`{}`",
                other.to_string().chars().take(100).collect::<String>()
            )))),
        }
    }

    pub(super) fn bind_all<'s>(&self, syntax: impl IntoIterator<Item = &'s Ast>) -> Result<Vec<Expr>> {
        syntax.into_iter().map(|syntax| self.bind(syntax)).collect()
    }

    fn name(&self, parts: &[&str]) -> Result<Expr> {
        match (self.scope.lookup(parts)?, self.fallback) {
            (Some(value), _) => Ok(value),
            (None, Some(fallback)) => fallback.lookup(parts)?.map_or_else(|| self.scope.resolve(parts), Ok),
            (None, None) => self.scope.resolve(parts),
        }
    }

    fn cast(&self, kind: &ast::CastKind, value: Expr, data_type: &ast::DataType) -> Result<Expr> {
        let to = parse_type(&data_type.to_string())?;
        let (word, on_error) = match kind {
            ast::CastKind::Cast | ast::CastKind::DoubleColon => ("CAST", OnError::Fail),
            ast::CastKind::TryCast | ast::CastKind::SafeCast => ("TRY_CAST", OnError::Null),
        };
        let name = match to.is_nested() {
            true => value.name.to_string(),
            false => format!("{word}({} AS {})", value.name, types::ddl(&to)),
        };
        Ok(cast(value, &to, on_error, self.zone)?.named(name).with_event_time(None))
    }

    fn binary(&self, operator: &BinaryOperator, left: Expr, right: Expr) -> Result<Expr> {
        let zone = self.zone;
        let calculate =
            |operation, left, right| arithmetic::binary(operation, left, right, OnError::Fail, zone);
        let shift = |function, left: Expr, right: Expr| {
            let name = format!("({} {operator} {})", left.name, right.name);
            Ok(functions::call(function, vec![left, right], zone)?.named(name))
        };
        match operator {
            BinaryOperator::Plus => calculate(Arithmetic::Add, left, right),
            BinaryOperator::Minus => calculate(Arithmetic::Subtract, left, right),
            BinaryOperator::Multiply => calculate(Arithmetic::Multiply, left, right),
            BinaryOperator::Divide => calculate(Arithmetic::Divide, left, right),
            BinaryOperator::Modulo => calculate(Arithmetic::Remainder, left, right),
            BinaryOperator::MyIntegerDivide => calculate(Arithmetic::IntegerDivide, left, right),
            BinaryOperator::Eq => compare(Operator::Eq, left, right, zone),
            BinaryOperator::NotEq => not(compare(Operator::Eq, left, right, zone)?),
            BinaryOperator::Lt => compare(Operator::Lt, left, right, zone),
            BinaryOperator::LtEq => compare(Operator::LtEq, left, right, zone),
            BinaryOperator::Gt => compare(Operator::Gt, left, right, zone),
            BinaryOperator::GtEq => compare(Operator::GtEq, left, right, zone),
            BinaryOperator::Spaceship => self.same(left, right),
            BinaryOperator::And => and(left, right),
            BinaryOperator::Or => predicate::or(left, right),
            BinaryOperator::BitwiseAnd => combine_bits("&", left, right),
            BinaryOperator::BitwiseOr => combine_bits("|", left, right),
            BinaryOperator::BitwiseXor => combine_bits("^", left, right),
            BinaryOperator::PGBitwiseShiftLeft => shift("shiftleft", left, right),
            BinaryOperator::PGBitwiseShiftRight => shift("shiftright", left, right),
            BinaryOperator::Custom(symbol) if symbol == ">>>" => shift("shiftrightunsigned", left, right),
            BinaryOperator::StringConcat => functions::call("concat", vec![left, right], zone),
            other => Err(unsupported(format_args!("the operator `{other}`"))),
        }
    }

    fn same(&self, left: Expr, right: Expr) -> Result<Expr> {
        compare(Operator::IsNotDistinctFrom, left, right, self.zone)
    }

    fn between(&self, args: [Expr; 3]) -> Result<Expr> {
        let name = crate::expr::call_name("between", &args);
        let is_within = Expr::sharing(args.into(), |args| {
            let bound = |operator, limit: &Expr| compare(operator, args[0].clone(), limit.clone(), self.zone);
            and(bound(Operator::GtEq, &args[1])?, bound(Operator::LtEq, &args[2])?)
        });
        Ok(is_within?.named(name))
    }

    fn case(
        &self,
        operand: Option<&Ast>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&Ast>,
    ) -> Result<Expr> {
        let operand = operand.map(|operand| self.bind(operand)).transpose()?;
        let branch = |branch: &ast::CaseWhen| {
            let when = match (&operand, self.bind(&branch.condition)?) {
                (Some(operand), value) => compare(Operator::Eq, operand.clone(), value, self.zone)?,
                (None, condition) => condition,
            };
            Ok((when, self.bind(&branch.result)?))
        };
        case(
            branches.iter().map(branch).collect::<Result<_>>()?,
            otherwise.map(|value| self.bind(value)).transpose()?,
            self.zone,
        )
    }

    /// A member that is no column and has no alias is named after its place.
    fn structure(&self, values: &[Ast], is_tuple: bool) -> Result<Expr> {
        let mut members = Vec::new();
        let by_own_name = |value: Expr| (value.name.to_string(), value);
        for (index, value) in values.iter().enumerate() {
            match value {
                Ast::Named { expr, name } => {
                    let value = self.bind(expr)?;
                    let shown = format!("{} AS {}", value.name, types::quoted(&name.value));
                    members.push((name.value.clone(), value.aliased(shown)));
                }
                Ast::Wildcard(_) => members.extend(self.scope.star(&[])?.into_iter().map(by_own_name)),
                Ast::QualifiedWildcard(name, _) => {
                    members.extend(self.scope.star(&parts_of(name))?.into_iter().map(by_own_name));
                }
                Ast::Identifier(name) => members.push((name.value.clone(), self.bind(value)?)),
                Ast::CompoundIdentifier(parts) => {
                    let name = parts.last().map(|part| part.value.clone()).unwrap_or_default();
                    members.push((name, self.bind(value)?));
                }
                Ast::CompoundFieldAccess { access_chain, .. } if let Some(name) = last_name(access_chain) => {
                    members.push((name.to_owned(), self.bind(value)?));
                }
                _ => members.push((format!("col{}", index + 1), self.bind(value)?)),
            }
        }
        let pairs: Vec<String> =
            members.iter().map(|(name, value)| format!("{name}, {}", value.name)).collect();
        let value = structs::build(members)?;
        Ok(if is_tuple { value.named(format!("named_struct({})", pairs.join(", "))) } else { value })
    }
}

fn without_brackets(mut syntax: &Ast) -> &Ast {
    while let Ast::Nested(inner) = syntax {
        syntax = inner;
    }
    syntax
}

pub(super) fn negated_if(negated: bool, value: Result<Expr>) -> Result<Expr> {
    if negated { not(value?) } else { value }
}

/// The name at the end of `a[0].name` or `m['name']`.
fn last_name(chain: &[AccessExpr]) -> Option<&str> {
    match chain.last()? {
        AccessExpr::Dot(Ast::Identifier(name)) => Some(&name.value),
        AccessExpr::Subscript(Subscript::Index { index: Ast::Value(literal) }) => match &literal.value {
            Value::SingleQuotedString(name) => Some(name),
            _ => None,
        },
        _ => None,
    }
}
