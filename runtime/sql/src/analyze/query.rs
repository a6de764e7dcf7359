//! A whole query: its common table expressions and unions.

use rillway_core::{Error, Result, types};
use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier};

use super::Analyzer;
use super::scope::{Relation, Scope};
use crate::cast::coerce;
use crate::coercion::common_type;
use crate::logical::{Plan, Step};
use crate::syntax::unsupported;

impl Analyzer {
    pub(super) fn query(&mut self, query: &ast::Query) -> Result<Plan> {
        let ast::Query { with, body, order_by, limit_clause, fetch, locks, .. } = query;
        if fetch.is_some() || !locks.is_empty() || query.for_clause.is_some() {
            return Err(unsupported("FETCH or FOR"));
        }
        let outer_names = self.catalog.len();
        if with.as_ref().is_some_and(|with| with.recursive) {
            return Err(unsupported("WITH RECURSIVE"));
        }
        for ast::Cte { alias, query, .. } in with.iter().flat_map(|with| &with.cte_tables) {
            let relation = Relation::of(self.query(query)?);
            let relation = self.aliased(relation, alias)?;
            self.catalog.push((alias.name.value.clone(), relation));
        }
        let plan = match &**body {
            SetExpr::Select(select) => self.select(select, order_by.as_ref())?,
            other => self.body(other).and_then(|plan| self.sorted(plan, order_by.as_ref()))?,
        };
        self.catalog.truncate(outer_names);
        super::within_limits(self.limited(plan, limit_clause.as_ref())?)
    }

    fn body(&mut self, body: &SetExpr) -> Result<Plan> {
        match body {
            SetExpr::Select(select) => self.select(select, None),
            SetExpr::Query(query) => self.query(query),
            SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right } => {
                let inputs = vec![self.body(left)?, self.body(right)?];
                let union = super::within_limits(self.union(inputs)?)?;
                match set_quantifier {
                    SetQuantifier::All => Ok(union),
                    SetQuantifier::None | SetQuantifier::Distinct => self.distinct(union),
                    other => Err(unsupported(format_args!("UNION {other}"))),
                }
            }
            SetExpr::Values(values) => {
                let mut rows = Vec::new();
                for row in &values.rows {
                    let value = |(index, value)| {
                        Ok(self.binder(&Scope::default()).bind(value)?.named(format!("col{}", index + 1)))
                    };
                    let values = row.iter().enumerate().map(value).collect::<Result<_>>()?;
                    rows.push(self.project(super::from::one_row(), values));
                }
                self.union(rows)
            }
            SetExpr::SetOperation { op, .. } => Err(unsupported(format_args!("{op}"))),
            _ => Err(Error::invalid("a query is a SELECT from a source or a view.")),
        }
    }

    /// Columns are matched by position, and named as in the first input.
    fn union(&mut self, inputs: Vec<Plan>) -> Result<Plan> {
        let Some(first) = inputs.first() else { return Err(Error::invalid("VALUES has no rows.")) };
        let mut types: Vec<_> = first.columns.iter().map(|column| column.data_type.clone()).collect();
        for input in &inputs {
            if input.is_stream != first.is_stream {
                return Err(Error::invalid("a UNION cannot put a stream together with static rows."));
            }
            if input.columns.len() != types.len() {
                return Err(Error::invalid(format!(
                    "the parts of a UNION have {} and {} columns.",
                    types.len(),
                    input.columns.len()
                )));
            }
            for (common, column) in types.iter_mut().zip(&input.columns) {
                *common = common_type(common, &column.data_type).ok_or_else(|| {
                    let [above, own] = [&*common, &column.data_type].map(types::ddl);
                    Error::invalid(format!(
                        "a UNION puts `{}`, which is {own}, under a column of {above}. Cast one.",
                        column.name
                    ))
                })?;
            }
        }
        let mut widened = Vec::new();
        for input in inputs {
            let values = input
                .columns
                .iter()
                .zip(&types)
                .map(|(own, common)| coerce(own.expr(), common, self.zone))
                .collect::<Result<_>>()?;
            widened.push(self.project(input, values));
        }
        let mut columns: Vec<_> =
            widened[0].columns.iter().map(|column| self.column_for(&column.expr())).collect();
        for (index, column) in columns.iter_mut().enumerate() {
            // The first input's units would cut off another's finer ones.
            column.interval_span.take_if(|span| {
                widened.iter().any(|input| input.columns[index].interval_span != Some(*span))
            });
        }
        Ok(Plan::new(Step::Union, widened, columns))
    }
}
