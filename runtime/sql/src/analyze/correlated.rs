//! Subqueries whose WHERE reads the outer query. That part of it becomes the condition of a join.

use datafusion_expr::Operator;
use rillway_core::{Error, Result};
use sqlparser::ast::{self, LimitClause};

use super::Analyzer;
use super::expression::Binder;
use super::scope::{Relation, Scope};
use super::selection::Selection;
use super::subquery::{Fit, Subquery};
use crate::expr::{Column, ColumnId, Expr};
use crate::functions::conditional::case;
use crate::functions::predicate::{compare, condition, conjuncts};
use crate::logical::{Plan, Step};
use crate::placeholder::SCALAR;

impl Analyzer {
    /// None unless the query is a plain SELECT whose WHERE reads the outer one.
    pub(super) fn correlated(&mut self, query: &ast::Query, outer: &Scope) -> Result<Option<Subquery>> {
        let ast::SetExpr::Select(select) = &*query.body else { return Ok(None) };
        let (Some(filter), None) = (&select.selection, &query.with) else { return Ok(None) };
        let Relation { plan, scope } = self.from(&select.from)?;
        self.plan_subqueries(filter, &scope)?;
        let filter = Binder { fallback: Some(outer), ..self.binder(&scope) }.bind(filter)?;
        let (filter, ids) = (condition("WHERE", filter)?, plan.ids());
        let (own, correlation): (Vec<Expr>, Vec<Expr>) =
            conjuncts(&filter).into_iter().partition(|term| term.columns().is_subset(&ids));
        if correlation.is_empty() {
            return Ok(None);
        }
        let is_grouped =
            !matches!(&select.group_by, ast::GroupByExpr::Expressions(keys, _) if keys.is_empty());
        if is_grouped || select.having.is_some() || filter.has_fold() || !select.lateral_views.is_empty() {
            return Err(Error::invalid(
                "a subquery that reads the outer query takes no GROUP BY, HAVING or LATERAL VIEW. Put those in a view, and read that.",
            ));
        }
        let items = self.items(&select.projection, &scope).map_err(|error| {
            Error::invalid(format!("{error} A subquery sees the outer query's columns only in its WHERE."))
        })?;
        let values: Vec<Expr> = items.into_iter().map(|item| item.value).collect();
        let outer = columns_beyond(&correlation, &|id| ids.contains(&id));
        let (fit, plan) = (self.fit_of(query.limit_clause.as_ref())?, plan.filtered(own));
        let mut subquery = Subquery { plan, values, correlation, outer, fit };
        if subquery.values.iter().any(Expr::has_fold) {
            return self.aggregate_by_correlation(subquery).map(Some);
        }
        if matches!(select.distinct, Some(ast::Distinct::Distinct)) {
            subquery = self.distinct_by_correlation(subquery)?;
        }
        Ok(Some(self.with_values_inside(subquery)))
    }

    fn fit_of(&self, limit: Option<&LimitClause>) -> Result<Fit> {
        match limit.map(|limit| self.count_and_offset(limit)).transpose()? {
            None | Some((u64::MAX, 0)) => Ok(Fit::Any),
            Some((1.., 0)) => Ok(Fit::OnlyExists),
            Some(_) => {
                Err(Error::invalid("a subquery that reads the outer query takes no OFFSET or LIMIT 0."))
            }
        }
    }

    /// So that they are null where no row matches.
    fn with_values_inside(&mut self, subquery: Subquery) -> Subquery {
        let computed: Vec<Column> = subquery.values.iter().map(|value| self.column_for(value)).collect();
        let exprs =
            subquery.values.into_iter().chain(subquery.plan.columns.iter().map(Column::expr)).collect();
        let columns = [computed.clone(), subquery.plan.columns.clone()].concat();
        let plan = Plan::new(Step::Project(exprs), vec![subquery.plan], columns);
        Subquery { plan, values: computed.iter().map(Column::expr).collect(), ..subquery }
    }

    fn distinct_by_correlation(&mut self, subquery: Subquery) -> Result<Subquery> {
        let ids = subquery.plan.ids();
        let read = columns_beyond(&subquery.correlation, &|id| !ids.contains(&id));
        let keys = [read.clone(), subquery.values].concat();
        let plan = self.compute(subquery.plan, Selection { outputs: keys.clone(), keys, having: None })?;
        let mut outputs: Vec<Expr> = plan.columns.iter().map(Column::expr).collect();
        let values = outputs.split_off(read.len());
        let correlation = subquery
            .correlation
            .iter()
            .map(|term| term.substitute(&read, &outputs))
            .collect::<Result<_>>()?;
        Ok(Subquery { plan, values, correlation, ..subquery })
    }

    /// Groups by the subquery's side of each equality. An outer row that finds no group gets the aggregate of no
    /// rows, which for a count is not null.
    fn aggregate_by_correlation(&mut self, subquery: Subquery) -> Result<Subquery> {
        let Subquery { plan: rows, values, correlation, outer, .. } = subquery;
        let ids = rows.ids();
        let sides = |term: &Expr| {
            let (operator, args) = (term.as_call("=").map(|args| (Operator::Eq, args)))
                .or_else(|| Some((Operator::IsNotDistinctFrom, term.as_call("<=>")?)))?;
            let own = args.iter().position(|arg| arg.columns().is_subset(&ids))?;
            let is_apart = args[1 - own].columns().is_disjoint(&ids);
            is_apart.then(|| (args[own].clone(), (operator, args[1 - own].clone())))
        };
        let (keys, probes): (Vec<Expr>, Vec<(Operator, Expr)>) =
            correlation.iter().map(sides).collect::<Option<_>>().ok_or_else(|| {
                Error::invalid("a subquery that aggregates can read the outer query only in equalities. Write it as a join.")
            })?;
        let of_no_rows = Selection { keys: Vec::new(), outputs: values.clone(), having: None };
        let empty = self.compute(rows.clone().filtered(vec![Expr::literal(false)]), of_no_rows)?;
        let empty = Subquery::uncorrelated(empty);
        let otherwise = empty.placeholder(SCALAR, self.subqueries.add(empty.clone()), Vec::new())?;

        let outputs = [vec![Expr::literal(true)], values, keys.clone()].concat();
        let plan = self.compute(rows, Selection { keys, outputs, having: None })?;
        let value = case(vec![(plan.columns[0].expr(), plan.columns[1].expr())], Some(otherwise), self.zone)?;
        let correlation = (probes.into_iter().zip(&plan.columns[2..]))
            .map(|((operator, probe), key)| compare(operator, probe, key.expr(), self.zone))
            .collect::<Result<_>>()?;
        Ok(Subquery { plan, values: vec![value], correlation, outer, fit: Fit::OnlyScalar })
    }
}

/// The columns that the values read and for which `is_own` is false, each once.
fn columns_beyond(values: &[Expr], is_own: &impl Fn(ColumnId) -> bool) -> Vec<Expr> {
    let mut columns = Vec::new();
    for part in values.iter().flat_map(Expr::parts) {
        if part.column_id().is_some_and(|id| !is_own(id)) && !columns.contains(part) {
            columns.push(part.clone());
        }
    }
    columns
}
