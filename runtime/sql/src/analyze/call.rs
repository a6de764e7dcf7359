//! Calls of functions with their clauses, and the operators that stand for one.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use rillway_core::user_code::Function;
use rillway_core::{Error, Result};
use sqlparser::ast::{
    self, Expr as Ast, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments,
    NullTreatment, Spanned, TrimWhereField,
};

use super::expression::{Binder, negated_if};
use crate::expr::{DISTINCT, Expr, Kind, Volatility, call_name};
use crate::functions::conditional::case;
use crate::functions::predicate::{and, condition, or};
use crate::syntax::{located, parts_of, unsupported};
use crate::{functions, same_name};

/// With three arguments, their first is a bare word such as HOUR.
const TAKE_A_UNIT: [&str; 7] =
    ["timestampadd", "timestampdiff", "timediff", "dateadd", "date_add", "datediff", "date_diff"];
const MAY_IGNORE_NULLS: [&str; 5] = ["first", "first_value", "last", "last_value", "any_value"];

impl Binder<'_> {
    pub(super) fn arguments(&self, call: &ast::Function) -> Result<Vec<Expr>> {
        let refuse = |what: &str| {
            Err(located(unsupported(format_args!("{what} in `{}`", call.name)), call.name.span()))
        };
        let list = match &call.args {
            _ if call.over.is_some() => return refuse("OVER"),
            _ if !call.within_group.is_empty() => return refuse("WITHIN GROUP"),
            FunctionArguments::None => return Ok(Vec::new()),
            FunctionArguments::Subquery(_) => return refuse("a subquery"),
            FunctionArguments::List(list) => list,
        };
        let mut args = Vec::new();
        for arg in &list.args {
            match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(Ast::Identifier(unit)))
                    if args.is_empty() && list.args.len() == 3 && is_among(call, &TAKE_A_UNIT) =>
                {
                    args.push(Expr::literal(unit.value.as_str()));
                }
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => args.push(self.bind(value)?),
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard)
                    if is_among(call, &["count"]) && !is_distinct(call) =>
                {
                    args.push(Expr::literal(1));
                }
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => args.extend(self.scope.star(&[])?),
                FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(name)) => {
                    args.extend(self.scope.star(&parts_of(name))?);
                }
                _ => return refuse("a named argument"),
            }
        }
        let nulls = match &list.clauses[..] {
            [] => call.null_treatment.as_ref(),
            [FunctionArgumentClause::IgnoreOrRespectNulls(nulls)] => Some(nulls),
            _ => return refuse("a clause after the arguments"),
        };
        match nulls {
            Some(nulls) if args.len() != 1 || !is_among(call, &MAY_IGNORE_NULLS) => {
                return refuse(&nulls.to_string());
            }
            Some(NullTreatment::IgnoreNulls) => args.push(Expr::literal(true)),
            _ => {}
        }
        Ok(args)
    }

    pub(super) fn users_function(&self, call: &ast::Function) -> Option<&Arc<dyn Function>> {
        let name = parts_of(&call.name).join(".");
        self.functions.iter().find(|function| same_name(function.name(), &name))
    }

    pub(super) fn call(&self, call: &ast::Function, args: Vec<Expr>) -> Result<Expr> {
        let mut value = match self.users_function(call) {
            Some(function) => call_users(function.clone(), args.clone())?,
            None => functions::call(&parts_of(&call.name).join("."), args.clone(), self.zone)?,
        };
        if (call.filter.is_some() || is_distinct(call))
            && (!value.has_fold() || args.iter().any(Expr::has_fold))
        {
            return Err(Error::invalid(format!(
                "DISTINCT and FILTER go with an aggregate function, which `{}` is not.",
                call.name
            )));
        }
        if let Some(filter) = &call.filter {
            let filter = condition("FILTER", self.bind(filter)?)?;
            // Folds pass over nulls, so a row is kept from one by making its inputs null.
            value = with_fold_inputs(
                &value,
                |input| case(vec![(filter.clone(), input)], None, self.zone),
                |name| format!("{name} FILTER (WHERE {})", filter.name),
            )?;
        }
        if is_distinct(call) {
            value = with_fold_inputs(
                &value,
                |input| Expr::mark(DISTINCT, input),
                |name| name.replacen('(', "(DISTINCT ", 1),
            )?;
        }
        Ok(value)
    }

    /// `function` is `like` or `ilike`.
    pub(super) fn like(
        &self,
        function: &str,
        negated: bool,
        any: bool,
        [value, pattern]: [&Ast; 2],
        escape: Option<&Ast>,
    ) -> Result<Expr> {
        let here = |error| located(error, pattern.span());
        let (value, escape) = (self.bind(value)?, self.bind_all(escape)?);
        let matches = |pattern: Expr| {
            let args = [vec![value.clone(), pattern], escape.clone()].concat();
            negated_if(negated, functions::call(function, args, self.zone)).map_err(here)
        };
        // The parser takes `ALL (...)` and `SOME (...)` for calls.
        let (all, patterns) = match pattern {
            Ast::Tuple(patterns) if any => (false, self.bind_all(patterns)?),
            _ if any => (false, vec![self.bind(pattern)?]),
            Ast::Function(call) if is_among(call, &["all", "some"]) => {
                (is_among(call, &["all"]), self.arguments(call)?)
            }
            _ => return matches(self.bind(pattern)?),
        };
        let are_constant = patterns
            .iter()
            .all(|pattern| pattern.constant().is_some() && pattern.data_type == DataType::Utf8);
        let combine = if all { and } else { or };
        let result = patterns.into_iter().map(matches).reduce(|left, right| combine(left?, right?));
        let result =
            result.unwrap_or_else(|| Err(here(Error::invalid("LIKE needs at least one pattern."))))?;
        if !are_constant {
            return Ok(result);
        }
        let shown =
            if function == "ilike" { format!("lower({})", value.name) } else { value.name.to_string() };
        Ok(result.named(format!(
            "{}like{}({shown})",
            if negated { "not" } else { "" },
            if all { "all" } else { "any" }
        )))
    }

    pub(super) fn trim(
        &self,
        side: Option<&TrimWhereField>,
        characters: Option<Expr>,
        text: Expr,
    ) -> Result<Expr> {
        let side = side.unwrap_or(&TrimWhereField::Both);
        let function = match side {
            TrimWhereField::Both => "trim",
            TrimWhereField::Leading => "ltrim",
            TrimWhereField::Trailing => "rtrim",
        };
        let Some(characters) = characters else { return functions::call(function, vec![text], self.zone) };
        let name = format!("TRIM({side} {} FROM {})", characters.name, text.name);
        let trimmed = match side {
            TrimWhereField::Both => functions::call("btrim", vec![text, characters], self.zone),
            _ => functions::call(function, vec![characters, text], self.zone),
        };
        Ok(trimmed?.named(name))
    }
}

/// As in Spark, it counts as deterministic, so a filter that calls it may move.
fn call_users(function: Arc<dyn Function>, args: Vec<Expr>) -> Result<Expr> {
    let (name, returns) = (function.name().to_owned(), function.returns().clone());
    let column_name = call_name(&name, &args);
    let compute = move |args: &[ArrayRef], rows| function.call(args, rows);
    let call = Expr::volatile_kernel("python", Volatility::ByBatch, returns, args, compute)?;
    Ok(call.with_detail(name).named(column_name))
}

fn is_among(call: &ast::Function, names: &[&str]) -> bool {
    let called = parts_of(&call.name).join(".");
    names.iter().any(|name| name.eq_ignore_ascii_case(&called))
}

fn is_distinct(call: &ast::Function) -> bool {
    matches!(&call.args, FunctionArguments::List(list) if list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct))
}

/// Changes each input of an aggregate's folds, and the names of the folds and of the whole.
fn with_fold_inputs(
    aggregate: &Expr,
    change: impl Fn(Expr) -> Result<Expr>,
    rename: impl Fn(&str) -> String,
) -> Result<Expr> {
    let changed = aggregate.rewrite(&mut |part: &Expr| {
        let Kind::Fold(kind, inputs) = &part.kind else { return Ok(None) };
        // A count of constants has none.
        let inputs = if inputs.is_empty() { vec![Expr::literal(true)] } else { inputs.to_vec() };
        let inputs = inputs.into_iter().map(&change).collect::<Result<_>>()?;
        Ok(Some(Expr::fold("", *kind, part.data_type.clone(), inputs)?.named(rename(&part.definition))))
    })?;
    Ok(changed.named(rename(&aggregate.name)))
}
