//! Subqueries inside expressions.
//!
//! Each is planned before its clause is bound, and a placeholder call stands for its answer. So it is grouped,
//! sorted by and pushed down like any value, until [`lookup`](super::lookup) makes it a join where it has settled.

use std::collections::HashMap;
use std::ops::ControlFlow;

use arrow::datatypes::DataType;
use chrono_tz::Tz;
use datafusion_expr::Operator;
use rillway_core::{Error, Result};
use sqlparser::ast::{self, Visit, Visitor};

use super::Analyzer;
use super::scope::Scope;
use crate::expr::{Column, ColumnIds, Expr};
use crate::functions::predicate::compare;
use crate::logical::Plan;
use crate::placeholder::{EXISTS, SCALAR};

/// Planning one tries twice, as a query of its own and as a correlated one, so the work doubles with each level.
const MOST_NESTING: usize = 8;

#[derive(Clone)]
pub struct Subquery {
    pub plan: Plan,
    /// What it selects, over the plan's columns. Where no row matches, those are null.
    pub values: Vec<Expr>,
    /// The part of its WHERE that reads the outer query.
    pub correlation: Vec<Expr>,
    /// The outer query's columns that it reads.
    pub outer: Vec<Expr>,
    pub fit: Fit,
}

/// The uses for which the plan is right.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    Any,
    OnlyExists,
    OnlyScalar,
}

#[derive(Default)]
pub struct Subqueries {
    pub planned: Vec<Subquery>,
    /// The numbers of those in the SQL in hand, by the address of their syntax.
    numbers: Vec<(*const ast::Query, usize)>,
    /// The same by their text and the columns around them, so that one which is written twice is one value.
    twins: HashMap<(String, ColumnIds), usize>,
    nesting: usize,
}

impl Subqueries {
    pub fn add(&mut self, subquery: Subquery) -> usize {
        self.planned.push(subquery);
        self.planned.len() - 1
    }

    pub fn forget_syntax(&mut self) {
        self.numbers.clear();
        self.twins.clear();
    }

    pub fn of(&self, query: &ast::Query) -> Result<(usize, &Subquery)> {
        let found = self.numbers.iter().rfind(|(address, _)| std::ptr::eq(*address, query));
        found
            .map(|(_, number)| (*number, &self.planned[*number]))
            .ok_or_else(|| Error::invalid("a subquery cannot stand here. Write it as a join."))
    }
}

impl Subquery {
    pub fn uncorrelated(plan: Plan) -> Self {
        let values = plan.columns.iter().map(Column::expr).collect();
        Self { plan, values, correlation: Vec::new(), outer: Vec::new(), fit: Fit::Any }
    }

    /// What a row of it must meet to equal the operands of an IN.
    pub fn equalities(&self, operands: &[Expr], zone: Tz) -> Result<Vec<Expr>> {
        if operands.len() != self.values.len() {
            return Err(Error::invalid(format!(
                "IN compares {} values with a subquery of {} columns.",
                operands.len(),
                self.values.len()
            )));
        }
        let equal =
            |(value, member): (&Expr, &Expr)| compare(Operator::Eq, value.clone(), member.clone(), zone);
        operands.iter().zip(&self.values).map(equal).collect()
    }

    pub fn placeholder(&self, question: &'static str, number: usize, operands: Vec<Expr>) -> Result<Expr> {
        let answer = match (question, &self.values[..]) {
            (SCALAR, [value]) => value.data_type.clone(),
            (SCALAR, values) => {
                return Err(Error::invalid(format!(
                    "a subquery that stands for a value selects one column, not {}.",
                    values.len()
                )));
            }
            _ => DataType::Boolean,
        };
        let args = [vec![Expr::literal(number as u64)], self.outer.clone(), operands].concat();
        Expr::placeholder(question, answer, args)
    }

    pub fn check_fit(&self, question: &str) -> Result<()> {
        match (self.fit, question) {
            (Fit::Any, _) | (Fit::OnlyExists, EXISTS) | (Fit::OnlyScalar, SCALAR) => Ok(()),
            (Fit::OnlyExists, _) => Err(Error::invalid(
                "a subquery that reads the outer query takes a LIMIT only under EXISTS. Use an aggregate such as `max_by`.",
            )),
            (Fit::OnlyScalar, _) => Err(Error::invalid(
                "a subquery that reads the outer query and aggregates can only stand for a value. Compare with `=`.",
            )),
        }
    }
}

impl Analyzer {
    /// Plans the outermost subqueries of a clause, which may read the columns of `outer`.
    pub(super) fn plan_subqueries(&mut self, clause: &impl Visit, outer: &Scope) -> Result<()> {
        clause.visit(&mut Finder { analyzer: self, outer, depth: 0 }).break_value().map_or(Ok(()), Err)
    }

    fn plan_subquery(&mut self, query: &ast::Query, outer: &Scope) -> Result<()> {
        if self.subqueries.nesting >= MOST_NESTING {
            return Err(Error::invalid(format!(
                "subqueries in expressions nest at most {MOST_NESTING} deep. Move the inner ones to views."
            )));
        }
        let around: ColumnIds = outer.entries.iter().flat_map(|entry| entry.value.columns()).collect();
        let twin = (format!("{} {query}", self.catalog.len()), around);
        if let Some(number) = self.subqueries.twins.get(&twin) {
            self.subqueries.numbers.push((query, *number));
            return Ok(());
        }
        let (catalog, states) = (self.catalog.len(), self.states.clone());
        self.subqueries.nesting += 1;
        let subquery = self.query(query).map(Subquery::uncorrelated).or_else(|error| {
            self.catalog.truncate(catalog);
            self.states = states;
            self.correlated(query, outer)?.ok_or(error)
        });
        self.subqueries.nesting -= 1;
        let number = self.subqueries.add(subquery?);
        self.subqueries.numbers.push((query, number));
        if !twin.1.is_empty() && !self.subqueries.planned[number].plan.is_stream {
            self.subqueries.twins.insert(twin, number);
        }
        Ok(())
    }
}

struct Finder<'a> {
    analyzer: &'a mut Analyzer,
    outer: &'a Scope,
    depth: usize,
}

impl Visitor for Finder<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<Error> {
        self.depth += 1;
        match (self.depth == 1).then(|| self.analyzer.plan_subquery(query, self.outer)) {
            Some(Err(error)) => ControlFlow::Break(error),
            _ => ControlFlow::Continue(()),
        }
    }

    fn post_visit_query(&mut self, _: &ast::Query) -> ControlFlow<Error> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}
