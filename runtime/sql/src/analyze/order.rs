//! ORDER BY, LIMIT and OFFSET.

use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use datafusion_common::ScalarValue;
use rillway_core::{Error, Result, types};
use sqlparser::ast::{self, LimitClause, OrderByKind, OrderBySort};

use super::Analyzer;
use super::expression::Binder;
use super::scope::Scope;
use crate::coercion::is_orderable;
use crate::expr::{Column, Expr};
use crate::logical::{Plan, Step};
use crate::syntax::unsupported;

pub type SortKeys = Vec<(Expr, SortOptions)>;

impl Analyzer {
    /// Sorts by what the plan shows.
    pub(super) fn sorted(&self, plan: Plan, order_by: Option<&ast::OrderBy>) -> Result<Plan> {
        let Some(order_by) = order_by else { return Ok(plan) };
        let keys =
            self.sort_keys(order_by, &plan.columns.iter().map(Column::expr).collect::<Vec<_>>(), None)?;
        match keys.iter().find(|(key, _)| key.has_fold()) {
            Some((key, _)) => Err(Error::invalid(format!(
                "to sort by `{}` here, select it under an alias and sort by that.",
                key.name
            ))),
            None => Ok(plan.then(Step::Sort(keys))),
        }
    }

    /// A name is an output's if it can be, and else the `input`'s.
    pub(super) fn sort_keys(
        &self,
        order_by: &ast::OrderBy,
        outputs: &[Expr],
        input: Option<&Scope>,
    ) -> Result<SortKeys> {
        let options = |options: &ast::OrderByOptions| {
            let descending = matches!(options.sort, Some(OrderBySort::Desc));
            SortOptions { descending, nulls_first: options.nulls_first.unwrap_or(!descending) }
        };
        let aliases = Scope::of(outputs.to_vec());
        let bind = |key: &ast::Expr| {
            let over_outputs = Binder { fallback: input, ..self.binder(&aliases) }.bind(key);
            over_outputs
                .or_else(|error| input.and_then(|input| self.binder(input).bind(key).ok()).ok_or(error))
        };
        let key = |key: &ast::OrderByExpr| {
            Ok((
                by_position("ORDER BY", &key.expr, outputs).unwrap_or_else(|| bind(&key.expr))?,
                options(&key.options),
            ))
        };
        let keys: SortKeys = match &order_by.kind {
            OrderByKind::All(all) => outputs.iter().map(|output| (output.clone(), options(all))).collect(),
            OrderByKind::Expressions(keys) => keys.iter().map(key).collect::<Result<_>>()?,
        };
        match keys.iter().find(|(key, _)| !is_orderable(&key.data_type)) {
            Some((key, _)) => Err(Error::invalid(format!(
                "`{}` is {}, which has no order.",
                key.name,
                types::ddl(&key.data_type)
            ))),
            None => Ok(keys),
        }
    }

    pub(super) fn limited(&mut self, plan: Plan, clause: Option<&LimitClause>) -> Result<Plan> {
        let Some(clause) = clause else { return Ok(plan) };
        let (count, offset) = self.count_and_offset(clause)?;
        if matches!(clause, LimitClause::LimitOffset { offset: Some(_), .. }) && plan.is_stream {
            return Err(unsupported("OFFSET on a stream"));
        }
        let state = self.state_id("limit", &[&plan]);
        Ok(plan.then(Step::Limit { state, offset, count }))
    }

    pub(super) fn count_and_offset(&self, clause: &LimitClause) -> Result<(u64, u64)> {
        let LimitClause::LimitOffset { limit, offset, .. } = clause else {
            return Err(unsupported(format_args!("`{clause}`")));
        };
        let number = |written: &ast::Expr| {
            let value = self.binder(&Scope::default()).bind(written)?;
            match value
                .constant()
                .filter(|_| value.data_type.is_integer())
                .map(|number| number.cast_to(&DataType::UInt64))
            {
                Some(Ok(ScalarValue::UInt64(Some(number)))) => Ok(number),
                _ => Err(Error::invalid(format!(
                    "LIMIT and OFFSET take a whole number of at least 0, not `{written}`."
                ))),
            }
        };
        Ok((
            limit.as_ref().map_or(Ok(u64::MAX), number)?,
            offset.as_ref().map_or(Ok(0), |offset| number(&offset.value))?,
        ))
    }
}

/// The output that a number stands for, if `key` is a number.
pub fn by_position(clause: &str, key: &ast::Expr, outputs: &[Expr]) -> Option<Result<Expr>> {
    let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) = key else {
        return None;
    };
    let position: usize = digits.parse().ok()?;
    let output = position.checked_sub(1).and_then(|index| outputs.get(index)).cloned();
    Some(output.ok_or_else(|| {
        Error::invalid(format!("{clause} {position} names no column: there are {}.", outputs.len()))
    }))
}
